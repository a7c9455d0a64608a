import sqlite3

import psycopg
import pytest

from quadflow.errors import DataError, QuadflowError, SpecError, TransientError
from quadflow.kinds.map import http_sources
from support.postgres import postgres

THING = {"node": "ex:{id}", "properties": {"ex:n": "n"}}
RECORDS = [{"id": number, "n": number} for number in range(7)]
ALL = {f'<{number}> <n> "{number}"' for number in range(7)}


def test_files_on_s3(project, s3):
    project.connect("lake", **s3.connection)
    project.mapping([{"file": f"{s3.uri}/in/*.csv", "connection": "lake"}], THING)
    for name in ("in/a.csv", "in/b c.CSV", "in/deeper/c.csv", "in/d.txt"):
        s3.storage.put(name, f"id,n\n{name[3]},1\n".encode())
    assert project.build() == {'<a> <n> "1"', '<b> <n> "1"'}
    assert project.run()["status"] == "unchanged"
    s3.storage.delete(["in/a.csv"])
    with pytest.raises(DataError, match="in/a.csv vanished"):
        project.run()


def test_a_download_that_shrinks_by_half_needs_confirming(project, http):
    def serve(rows):
        http.routes["/export"] = lambda _: (
            200,
            {"Content-Type": "text/csv"},
            "id,n\n" + "".join(f"{n},{n}\n" for n in range(rows)),
        )

    project.mapping([f"{http.url}/export?key=planted"], THING)
    serve(7)
    assert project.build() == ALL
    assert project.run()["status"] == "unchanged"
    serve(3)
    with pytest.raises(DataError, match="3 records, after 7.*allow_shrink"):
        project.run()
    assert len(project.build(allow_shrink=True)) == 3
    assert "planted" not in str(project.dataset().current().parts.rows())


@pytest.mark.parametrize(
    ("reply", "error", "message"),
    [
        ((200, {"Content-Length": 500}, "id,n\n1,1\n"), TransientError, "broke off"),
        ((200, {"Content-Type": "text/html"}, "id,n\n"), DataError, "a web page"),
        ((200, {"Link": '</a.csv?page=2>; rel="next"'}, "id,n\n"), DataError, "more pages"),
        ((401, {}, ""), QuadflowError, "401"),
    ],
)
def test_a_bad_download_loads_nothing(project, http, reply, error, message):
    http.routes["/a.csv"] = lambda _: reply
    project.mapping([f"{http.url}/a.csv"], THING)
    with pytest.raises(error, match=message):
        project.run()


def api(request):
    """At most three records a page, however they are asked for."""
    query = request.query
    start = int(query.get("offset") or query.get("after") or 3 * (int(query.get("page", 1)) - 1))
    following = start + 3 if start + 3 < len(RECORDS) else None
    url = following and f"/v1/things?after={following}"
    headers = {"Link": f'<{url}>; rel="next"'} if url else {}
    return 200, headers, {"items": RECORDS[start : start + 3], "meta": {"next": following, "url": url, "total": 7}}


@pytest.mark.parametrize(
    "pages",
    [
        "link",
        "offset",
        {"style": "page", "total": "meta.total"},
        {"style": "cursor", "parameter": "after", "next": "meta.next"},
        {"style": "cursor", "next": "meta.url"},
    ],
)
def test_every_page_is_read(project, http, pages):
    http.routes["/v1/things"] = api
    project.connect("api", conn_type="http", host=f"{http.url}/v1", password="token")
    project.mapping(
        [{"url": "/things", "connection": "api", "query": {"limit": 100}, "records": "items", "pages": pages}], THING
    )
    assert project.build() == ALL
    assert {request.headers["Authorization"] for request in http.requests} == {"Bearer token"}


@pytest.mark.parametrize(
    ("route", "pages", "message"),
    [
        (api, {"style": "offset", "parameter": "skip"}, "page 2 repeats"),
        (api, {"style": "cursor", "next": "meta.nxt"}, "'meta.nxt'"),
        (lambda _: {"items": RECORDS, "next": "/v1/things?p=2"}, None, "style: cursor, next: next"),
        (lambda _: {"items": RECORDS, "next": "/v1/things?p=2"}, "link", "style: cursor, next: next"),
        (lambda _: {"items": RECORDS, "total": 9}, {"style": "link", "total": "total"}, "sent 7 records"),
        (lambda _: (200, {"Link": '<http://127.0.0.1:1/>; rel="next"'}, {"items": RECORDS}), "link", "elsewhere"),
    ],
)
def test_paging_that_goes_wrong_is_an_error(project, http, route, pages, message):
    http.routes["/v1/things"] = route
    project.mapping([{"url": f"{http.url}/v1/things", "records": "items", "pages": pages}], THING)
    with pytest.raises(QuadflowError, match=message):
        project.run()


def test_pages_past_the_limit_are_refused(project, http, monkeypatch):
    http.routes["/v1/things"] = api
    project.mapping([{"url": f"{http.url}/v1/things", "records": "items", "pages": "link"}], THING)
    monkeypatch.setattr(http_sources, "MOST_PAGES", 2)
    with pytest.raises(DataError, match="more than 2 pages"):
        project.run()
    assert not project.dataset().current().exists
    monkeypatch.setattr(http_sources, "MOST_PAGES", 3)
    assert project.build() == ALL


def test_an_incremental_api_is_asked_from_the_committed_watermark(project, http):
    records = [{"id": "a", "n": 1, "at": "9"}, {"id": "b", "n": 1, "at": "10"}]
    http.routes["/things"] = lambda request: [
        own for own in records if int(own["at"]) >= int(request.query.get("since", 0))
    ]
    source = {"url": f"{http.url}/things", "incremental": {"key": "at", "parameter": "since"}}
    project.mapping([source], THING, on_conflict="replace")
    project.run()
    assert project.run()["status"] == "unchanged"
    records += [{"id": "late", "n": 1, "at": "10"}, {"id": None, "n": 2, "at": "11"}]
    with pytest.raises(DataError):
        project.run()
    records[-1]["id"] = "a"
    assert project.build() == {'<a> <n> "2"', '<b> <n> "1"', '<late> <n> "1"'}
    project.run()
    assert [request.query.get("since") for request in http.requests] == [None, "10", "10", "10", "11"]


def test_a_login_in_an_address_is_refused(project):
    project.mapping(["https://me:secret@example.org/a.csv"], THING)
    with pytest.raises(SpecError, match="Put it in a connection"):
        project.compile()


def test_a_whole_query_on_sqlite(project):
    with sqlite3.connect(project.root / "a.db") as database:
        database.executescript("CREATE TABLE t (id, n); INSERT INTO t VALUES (1, 7), (2, NULL), (3, '007')")
    project.connect("db", conn_type="sqlite", host=str(project.root / "a.db"))
    project.mapping([{"sql": "SELECT * FROM t WHERE ':x' LIKE '%x'; ", "connection": "db"}], THING)
    assert project.build() == {'<1> <n> "7"', '<3> <n> "007"'}
    project.mapping([{"sql": "SELECT * FROM t WHERE id = 3", "connection": "db", "incremental": "n"}], THING)
    with pytest.raises(DataError, match="CAST"):
        project.run()
    project.mapping([{"sql": "DELETE FROM t RETURNING *", "connection": "db"}], THING)
    with pytest.raises(DataError, match="readonly"):
        project.run()


def test_an_incremental_query_on_postgresql(project):
    with (
        postgres() as fields,
        psycopg.connect(
            host=fields["host"], port=fields["port"], user="test", dbname="postgres", autocommit=True
        ) as database,
    ):
        project.connect("db", **fields)
        database.execute("CREATE TABLE t (id text, n numeric, at timestamptz)")
        database.execute("INSERT INTO t VALUES ('a', 4.50, '2024-01-01'), ('b', 12345678901234567891, '2024-01-02')")
        source = {
            "sql": "SELECT id::text, n, at FROM t WHERE id LIKE '%' -- all",
            "connection": "db",
            "incremental": "at",
        }
        project.mapping([source], THING, on_conflict="replace")
        assert project.build() == {'<a> <n> "4.50"', '<b> <n> "12345678901234567891"'}
        assert project.run()["status"] == "unchanged"
        database.execute("DELETE FROM t WHERE id = 'a'")
        database.execute("UPDATE t SET n = 1, at = '2024-01-03'; INSERT INTO t VALUES ('late', 2, '2024-01-02')")
        assert project.build() == {'<a> <n> "4.50"', '<b> <n> "1"', '<late> <n> "2"'}
        project.write("first.csv", "id,n\n")
        project.mapping(["first.csv", source | {"name": "renamed"}], THING, on_conflict="replace")
        assert '<a> <n> "4.50"' in project.build()
        database.execute("INSERT INTO t VALUES ('undated', 3, NULL)")
        with pytest.raises(DataError, match="None as its incremental key"):
            project.run()
    with pytest.raises(TransientError):
        project.run()
