"""Files on S3, downloads, and APIs that answer in pages."""

import gzip
import json

import pytest

from quadflow.core.s3 import S3Access
from quadflow.errors import DataError, QuadflowError, ShrinkError, SpecError, TransientError
from quadflow.records import rest
from quadflow.remote.http import origin_of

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


@pytest.mark.parametrize(
    ("path", "media_type", "body"),
    [
        ("/a.csv.GZ", "application/gzip", gzip.compress(b"id,n\n1,2\n")),
        ("/export", "application/hal+json", '[{"id": 1, "n": 2}]'),
        ("/export", "application/atom+xml", "<all><one><id>1</id><n>2</n></one></all>"),
    ],
    ids=["gzip", "json", "xml"],
)
def test_the_path_or_the_media_type_tells_how_to_read_a_download(project, http, path, media_type, body):
    http.routes[path] = lambda _: (200, {"Content-Type": media_type}, body)
    project.mapping([f"{http.url}{path}?edition=3"], THING)
    assert project.build() == {'<1> <n> "2"'}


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
    with pytest.raises(ShrinkError, match="from 7 records to 3.*allow_shrink"):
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
    monkeypatch.setattr(rest, "MOST_PAGES", 2)
    with pytest.raises(DataError, match="more than 2 pages"):
        project.run()
    assert not project.dataset().current().exists
    monkeypatch.setattr(rest, "MOST_PAGES", 3)
    assert project.build() == ALL


def test_a_login_in_an_address_is_refused(project):
    project.mapping(["https://me:secret@example.org/a.csv"], THING)
    with pytest.raises(SpecError, match="Put it in a connection"):
        project.compile()


def test_odd_keys_and_folder_markers_on_s3_are_passed_over(project, s3):
    project.connect("lake", **s3.connection)
    client = S3Access.of(project.connection("lake")).client()

    def put(key, body):
        client.put_object(Bucket=s3.uri.removeprefix("s3://"), Key=key, Body=body)

    for key in ("in/", "in/v1.2/", "in/old.csv/", "in/v1_$folder$", "in/_SUCCESS"):
        put(key, b"")
    put("in/v1.2/a+b %41#.csv", b"id,n\na,1\n")
    put("logs//today.txt", b"x")
    project.mapping([{"file": f"{s3.uri}/in", "connection": "lake"}], THING)
    assert project.build() == {'<a> <n> "1"'}
    put("in//b.csv", b"id,n\nb,1\n")
    with pytest.raises(DataError, match="in//b.csv' fits.*Rename it"):
        project.run()
    project.mapping([{"file": f"{s3.uri}-not/in", "connection": "lake"}], THING)
    with pytest.raises(QuadflowError, match="Cannot list.*NoSuchBucket"):
        project.run()


def test_an_answer_that_quotes_the_credentials_is_not_stored(project, http):
    http.routes["/a.csv"] = lambda request: f"error,detail\n1,Invalid {request.headers['Authorization']}\n"
    project.connect("api", conn_type="http", host=http.url, password="planted-secret")
    source = {"url": "a.csv", "connection": "api"}
    project.mapping([source], THING)
    with pytest.raises(DataError, match="no column"):
        project.run()
    project.spec("data", kind="map", sources=[source])
    assert project.run()["status"] == "held"
    assert "planted" not in str(project.dataset().current().parts.rows())
    assert not [path for path in project.root.rglob("*") if path.is_file() and b"planted" in path.read_bytes()]


def serve_pages(http, answer):
    """Three pages, at /v1/things with p=0, 3 and 6. `answer` takes a page's records and the next p, or None."""

    def route(request):
        start = int(request.query.get("p", "0").partition(";")[0])
        return answer(RECORDS[start : start + 3], start + 3 if start < 6 else None)

    http.routes["/v1/things"] = route


@pytest.mark.parametrize(
    "header",
    [
        '<?p={}>; rel="next last"',
        "<?p={};a,b>; rel=next",
        '<?p=0>; rel="first"; title="a, <b>; rel=next", <things?p={}>;REL = "Next"',
        '<?p=0>; rel="prev"; rel="next", <?p=0>; rel="next"; anchor="#other", </v1/things?p={}>; x; rel="next"',
        '<?p=0>; title="say \\"; rel=next", <?p={}>; rel="next"',
    ],
)
def test_link_headers_are_read_by_rfc_8288(project, http, header):
    serve_pages(http, lambda items, after: (200, {"Link": header.format(after)} if after else {}, items))
    project.mapping([{"url": f"{http.url}/v1/things", "pages": "link"}], THING)
    assert project.build() == ALL


@pytest.mark.parametrize(
    ("envelope", "pages"),
    [
        (lambda after: {"@odata.nextLink": f"things?p={after}"}, {"style": "cursor", "next": "@odata.nextLink"}),
        (lambda after: {"@odata.nextLink": f"things?p={after}"}, {"style": "cursor", "next": '["@odata.nextLink"]'}),
        (lambda after: {"links": [{"rel": "self", "href": "?"}, {"rel": "next", "href": f"?p={after}"}]}, "link"),
    ],
)
def test_relative_links_in_an_answer_are_followed(project, http, envelope, pages):
    serve_pages(http, lambda items, after: {"items": items} | (envelope(after) if after else {}))
    project.mapping([{"url": f"{http.url}/v1/things", "records": "items", "pages": pages}], THING)
    assert project.build() == ALL


@pytest.mark.parametrize(
    "source", [{"records": "items"}, {}, {"records": "items", "incremental": {"key": "n", "parameter": "since"}}]
)
@pytest.mark.parametrize(
    ("headers", "envelope"),
    [
        ({}, {"has_more": True}),
        ({}, {"links": [{"rel": "next", "href": "?p=3"}]}),
        ({}, {"pageInfo": {"hasNextPage": True}}),
        ({}, {"@odata.nextLink": "things?p=3"}),
        ({}, {"last": False}),
        ({}, {"total": 7}),
        ({}, {"meta": {"totalCount": "7"}}),
        ({}, {"total_pages": 3}),
        ({}, {"current_page": 1, "last_page": 3}),
        ({}, {"hits": {"total": {"value": 7}}}),
        ({}, {"offset": "itr1/rec3"}),
        ({}, {"cursor": "abc"}),
        ({}, {"LastEvaluatedKey": {"id": {"S": "c"}}}),
        ({"Content-Range": "0-2/7"}, {}),
        ({"X-Next-Page": "2"}, {}),
        ({"X-Total-Count": "7"}, {}),
    ],
)
def test_a_sign_of_more_pages_stops_a_source_without_pages(project, http, headers, envelope, source):
    http.routes["/things.json"] = lambda _: (200, headers, {"items": RECORDS[:3]} | envelope)
    project.mapping([{"url": f"{http.url}/things.json", **source}], THING)
    with pytest.raises(DataError, match="has more pages.*`pages: none`"):
        project.run()


@pytest.mark.parametrize(
    "envelope",
    [
        {"has_more": False, "next": None, "total": 7, "total_pages": 1, "links": [{"rel": "self", "href": "?"}]},
        {"id": "an order", "total": 990, "done": False},
        {"next_update": "2030-01-01", "continuous": "yes", "offset": "+01:00", "last_page": 1},
        {"cursor": "abc", "has_more": False},
        {"meta": {"hasNextPage": False, "next_page": 0}},
    ],
)
def test_a_whole_answer_is_not_taken_for_a_page(project, http, envelope):
    items = [record | {"next": "x", "has_more": True} for record in RECORDS]
    http.routes["/things.json"] = lambda _: (
        200,
        {"X-Nextjs-Cache": "HIT"},
        "\ufeff" + json.dumps({"items": items} | envelope),
    )
    for pages in (None, "link"):
        project.mapping([{"url": f"{http.url}/things.json", "records": "items", "pages": pages}], THING)
        assert project.build() == ALL


@pytest.mark.parametrize("status", [404, 416, 204])
@pytest.mark.parametrize("style", ["page", "offset"])
def test_an_absent_page_ends_numbered_pages_unless_more_were_promised(project, http, style, status):
    def serve(records, **envelope):
        def route(request):
            start = int(request.query.get("offset") or 3 * (int(request.query["page"]) - 1))
            return {"items": records[start : start + 3], **envelope} if records[start:] else (status, {}, "")

        http.routes["/things"] = route

    source = {"url": f"{http.url}/things", "records": "items", "pages": style}
    project.mapping([source], THING)
    serve(RECORDS)
    assert project.build() == ALL
    serve(RECORDS[:6], has_more=True)
    with pytest.raises(DataError, match="end after page 2, but has_more is true"):
        project.run()
    serve(RECORDS[:6], total=7)
    with pytest.raises(DataError, match="sent 6 records.* but total is 7.*`total: none`"):
        project.run()
    project.mapping([source | {"pages": {"style": style, "total": "none"}}], THING)
    assert len(project.build()) == 6


@pytest.mark.parametrize(
    ("media_type", "body"), [("text/csv", "id,n\n1,1\n"), ("text/plain", {"id": 1, "n": 1, "tags": [], "next": "b"})]
)
def test_pages_none_accepts_an_answer_as_whole(project, http, media_type, body):
    http.routes["/a"] = lambda _: (200, {"Content-Type": media_type, "Link": "</b>; rel=next"}, body)
    project.mapping([{"url": f"{http.url}/a", "pages": "none"}], THING)
    assert project.build() == {'<1> <n> "1"'}


def test_a_page_that_a_link_promises_must_be_there(project, http):
    http.routes["/things"] = lambda _: (200, {"Link": "</gone>; rel=next"}, RECORDS)
    project.mapping([{"url": f"{http.url}/things", "pages": "link"}], THING)
    with pytest.raises(QuadflowError, match="404"):
        project.run()


def test_a_next_link_may_leave_out_the_default_port(project, http):
    """The test's server stands in for the host as its proxy, since a test cannot listen on port 80 or 443."""
    link = "<HTTP://API.invalid/v1/things?p={}>; rel=next"
    serve_pages(http, lambda items, after: (200, {"Link": link.format(after)} if after else {}, items))
    extra = {"proxies": {"http": http.url}, "trust_env": False}
    project.connect("api", conn_type="http", host="api.invalid", port=80, extra=extra)
    project.mapping([{"url": "/v1/things", "connection": "api", "pages": "link"}], THING)
    assert project.build() == ALL
    assert origin_of("https://api.invalid:443/a") == origin_of("https://api.invalid/b")


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16"])
def test_a_download_in_another_encoding_is_searched_for_signs_of_pages_too(project, http, encoding):
    def serve(**envelope):
        text = json.dumps({"title": "é", "items": RECORDS, **envelope}, ensure_ascii=False)
        http.routes["/a.json"] = lambda _: (200, {}, text.encode(encoding))

    project.mapping([{"url": f"{http.url}/a.json", "records": "items", "encoding": encoding}], THING)
    serve()
    assert project.build() == ALL
    serve(has_more=True)
    with pytest.raises(DataError, match="has more pages"):
        project.run()


def test_an_address_keeps_its_query_as_written_but_for_the_page(project, http):
    http.routes["/v1/things"] = api
    url = f"{http.url}/v1/things?q=caf%E9%20x&all&page=1&a=1;b=2&like=%of"
    project.mapping([{"url": url, "query": {"r": "é &"}, "records": "items", "pages": "page"}], THING)
    assert project.build() == ALL
    assert http.requests[1].query_text == "q=caf%E9%20x&all&a=1;b=2&like=%25of&r=%C3%A9+%26&page=2"


def test_the_keys_of_records_that_are_fetched_one_by_one_are_not_read_as_empty(project, http):
    node = {"node": "ex:{id}", "properties": {"ex:key": "$key"}}
    project.mapping([{"url": f"{http.url}/a", "records": "by_id.*", "pages": "link"}], node)
    with pytest.raises(SpecError, match=r"records: .*without their keys.*`\$key`"):
        project.compile()
