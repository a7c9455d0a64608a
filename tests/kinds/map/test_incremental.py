"""An incremental source equals a fresh build, deletions aside, or stops."""

import json
import random
from datetime import UTC, datetime, timedelta, timezone

import pytest

from quadflow.errors import DataError, QuadflowError, ShrinkError
from quadflow.kinds.map import steps
from quadflow.records import replica
from quadflow.records.paths import field_path
from quadflow.records.sql import sql_query
from quadflow.records.watermarks import Watermark
from support.depth import DEPTH

THING = {"node": "ex:{id}", "properties": {"ex:n": "n"}}
NOON = datetime(2024, 10, 26, 12, tzinfo=UTC)


def query(key="at", sql="SELECT * FROM t", **keys):
    return {"sql": sql, "connection": "db", "incremental": {"key": key, **keys}}


def things(**values):
    return {f'<{name}> <n> "{value}"' for name, value in values.items()}


@pytest.fixture
def table(database):
    database("CREATE TABLE t (id, n, at)")
    return database


@pytest.fixture
def fetched(monkeypatch):
    """The number of records in each fetch."""
    counts, original = [], replica._Update._fetch

    def counting(self, start):
        rows, recent = original(self, start)
        counts.append(rows.height)
        return rows, recent

    monkeypatch.setattr(replica._Update, "_fetch", counting)
    return counts


class Api:
    """Lists its records from `since` on, comparing keys by `order`."""

    def __init__(self, http, order=lambda key: key):
        self.records = []
        self._http = http
        http.routes["/things"] = lambda request: [
            record
            for record in self.records
            if "since" not in request.query or order(record["at"]) >= order(request.query["since"])
        ]

    def source(self, **keys):
        return {"url": f"{self._http.url}/things", "incremental": {"key": "at", "parameter": "since", **keys}}

    @property
    def asked_since(self):
        return [request.query.get("since") for request in self._http.requests]


HISTORIES = {
    "a value becomes null": (
        ["INSERT INTO t VALUES ('a', 1, '2024-01-01')", "UPDATE t SET n = NULL, at = '2024-02-01' WHERE id = 'a'"],
        things(z=0),
    ),
    "a value returns": (
        [
            "INSERT INTO t VALUES ('a', 1, '2024-01-01')",
            "UPDATE t SET n = 2 WHERE id = 'a'",
            "UPDATE t SET n = 1 WHERE id = 'a'",
        ],
        things(a=1, z=0),
    ),
    "a key lies in the future": (
        [
            "INSERT INTO t VALUES ('a', 1, '2204-01-01')",
            "INSERT INTO t VALUES ('b', 2, '2024-03-01')",
            "UPDATE t SET n = 3, at = '2024-01-01' WHERE id = 'a'",
        ],
        things(a=3, b=2, z=0),
    ),
    "the clocks go back": (
        [
            "INSERT INTO t VALUES ('a', 1, '2024-10-27T02:30:00+02:00')",
            "INSERT INTO t VALUES ('b', 2, '2024-10-27T02:10:00+01:00')",
        ],
        things(a=1, b=2, z=0),
    ),
    "a row is backdated": (
        ["INSERT INTO t VALUES ('a', 1, '2024-01-01')", "INSERT INTO t VALUES ('b', 2, '1999-01-01')"],
        things(a=1, b=2, z=0),
    ),
    "a row changes, but not its key": (
        ["INSERT INTO t VALUES ('a', 1, '2024-01-01')", "UPDATE t SET n = 5 WHERE id = 'z'"],
        things(a=1, z=5),
    ),
    "a node gets a second row": (
        ["INSERT INTO t VALUES ('a', 1, '2024-01-01')", "INSERT INTO t VALUES ('z', 1, '2024-02-01')"],
        things(a=1, z=0) | things(z=1),
    ),
}


@pytest.mark.parametrize("history", HISTORIES)
def test_a_query_equals_a_fresh_build(project, table, history):
    statements, expected = HISTORIES[history]
    table("INSERT INTO t VALUES ('z', 0, '2020-01-01')")
    project.mapping([query()], THING, on_conflict="replace")
    for statement in statements:
        table(statement)
        project.run()
    assert project.quads() == expected


@pytest.mark.parametrize("verify", [True, False])
@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_a_late_commit_is_loaded(project, database, verify):
    database("CREATE TABLE t (id text, n numeric, at timestamptz DEFAULT now())")
    database("INSERT INTO t VALUES ('old', 4.50, '2024-01-01')")
    project.mapping([query(sql="SELECT id::text, n, at FROM t WHERE id LIKE '%' -- all", verify=verify)], THING)
    slow = database.session()
    with slow.transaction():
        slow.execute("INSERT INTO t VALUES ('a', 1)")
        database("INSERT INTO t VALUES ('b', 2)")
        assert project.build() == things(old="4.50", b=2)
    assert project.build() == things(old="4.50", a=1, b=2)
    assert project.run()["status"] == "unchanged"
    database("INSERT INTO t VALUES ('undated', 3, NULL)")
    with pytest.raises(DataError, match="None as its incremental key"):
        project.run()


@pytest.mark.parametrize("database", ["sqlite", "postgres", "mariadb"], indirect=True)
def test_work_follows_the_change(project, database, fetched, monkeypatch):
    monkeypatch.setattr(replica, "SEGMENT_RECORDS", 20)
    mapped, original = [], steps._part
    monkeypatch.setattr(steps, "_part", lambda *given: mapped.append(given[2][None]) or original(*given))
    database("CREATE TABLE t (id int, n int, at int)")
    database("INSERT INTO t VALUES " + ", ".join(f"({number}, 0, {number})" for number in range(100)))
    project.mapping([query(look_back=3)], THING, on_conflict="replace")
    project.run()
    assert project.run()["status"] == "unchanged"
    mapped.clear()
    database("UPDATE t SET n = 1, at = 100 WHERE id = 30")
    assert project.build() == things(**{str(number): int(number == 30) for number in range(100)})
    assert fetched == [100, 4]
    assert sum(report.records for report in mapped) == 40  # The segment that had the row, and the last one.


def test_deleted_rows_stay_until_a_full_fetch(project, table):
    table("INSERT INTO t VALUES ('a', 1, 1), ('b', 1, 2)")
    project.mapping([query()], THING)
    project.run()
    table("DELETE FROM t WHERE id = 'a'", "INSERT INTO t VALUES ('c', 1, 3)")
    assert project.build() == things(a=1, b=1, c=1)
    project.write("first.csv", "id,n\n")
    other = {"node": "ex:x/{id}", "properties": {"ex:n": "n"}}
    project.mapping(["first.csv", query(id="id", look_back=5) | {"name": "renamed"}], other)
    assert project.build() == things(**{"x/a": 1, "x/b": 1, "x/c": 1})
    assert project.build(full=True) == things(**{"x/b": 1, "x/c": 1})
    table("DELETE FROM t")
    assert project.run()["status"] == "unchanged"
    with pytest.raises(ShrinkError, match="renamed has no records"):
        project.run(full=True)


@pytest.mark.parametrize(
    ("transformations", "policy"),
    [
        ([THING], None),
        ([THING], "add"),
        ([{"node": "_:", "properties": {"ex:n": "n"}}], "replace"),
        ([{"node": "ex:n/{n}", "class": "ex:N"}, THING], "replace"),
    ],
)
def test_a_changed_row_that_nothing_identifies_stops_the_run(project, table, transformations, policy):
    table("INSERT INTO t VALUES ('a', 1, 1)")
    project.mapping([query()], *transformations, on_conflict=policy)
    before = project.build()
    table("UPDATE t SET n = 2, at = 2")
    with pytest.raises(DataError, match='"id":"a".* is gone.*`incremental: {key: .*, id: '):
        project.run()
    assert project.quads() == before
    project.mapping([query(id="id")], *transformations, on_conflict=policy)
    assert project.build() == project.build_afresh()


def test_an_id_that_a_record_lacks_stops_the_run(project, table):
    table("INSERT INTO t VALUES ('a', 1, 1)")
    project.mapping([query(id="idd")], THING)
    with pytest.raises(DataError, match="no value for its `id`, 'idd'"):
        project.run()


def test_an_edge_follows_its_row(project, table):
    table("INSERT INTO t VALUES ('a', 'x', 1), ('b', 'x', 2)")
    edge = {"edge": "ex:in", "from": "ex:{id}", "to": "ex:{n}"}
    project.mapping([query()], {"node": "ex:{n}", "class": "ex:Team"}, edge, on_conflict="replace")
    project.run()
    table("UPDATE t SET n = 'y', at = 3 WHERE id = 'a'")
    assert project.build() == {"<a> <in> <y>", "<b> <in> <x>", "<x> a <Team>", "<y> a <Team>"}


def test_a_held_segment_loses_no_quads(project, table, monkeypatch):
    monkeypatch.setattr(replica, "SEGMENT_RECORDS", 2)
    mapping = {"name": "m", "shape": {"id": "string", "n": "number", "at": "number"}, "transformations": [THING]}
    project.spec("data", kind="map", sources=[query(id="id")], mappings=[mapping])
    table("INSERT INTO t VALUES ('a', 1, 1), ('b', 1, 2), ('c', 1, 3)")
    before = project.build()
    table("UPDATE t SET n = 'text', at = 4 WHERE id <> 'c'", "DELETE FROM t WHERE id = 'b'")
    assert project.run()["status"] == "held"
    assert project.quads() >= before - things(a=1)
    table("UPDATE t SET n = 2, at = 5 WHERE id = 'a'")
    assert project.build() == things(a=2, b=1, c=1)
    assert project.run()["status"] == "unchanged"


def test_the_fetches_of_format_1_lose_their_old_versions_and_nothing_else(project, table):
    storage = project.catalog.storage
    fetches = [
        [("returned", "open", 1), ("deleted", 1, 1), ("emptied", 1, 1)],
        [("returned", "closed", 1), ("deleted", 2, 2)],
        [("emptied", None, 3)],
    ]
    segments = []
    for number, rows in enumerate(fetches, 1):
        storage.put_json(f"fetch-{number}", [dict(zip(("id", "n", "at"), row, strict=True)) for row in rows])
        segments.append(replica.Segment(number, f"fetch-{number}", "", 0))
    table("INSERT INTO t VALUES ('returned', 'open', 1), ('emptied', NULL, 3), ('missed', 1, 0)")
    ids = replica.RecordIds([[field_path("id")]], may_replace=True)
    with sql_query("SELECT * FROM t", project.connection("db"), "at") as feed:
        replicator = replica.Replicator(feed, ids, storage, "new", None, True, print)
        (joined,) = replicator.update(replica.Replica(tuple(segments), Watermark("int", "3"))).segments
    records = [(record["id"], record["n"]) for record in json.loads(storage.get(joined.file))]
    assert records == [("returned", "open"), ("deleted", 2), ("emptied", None), ("missed", 1)]


def test_an_api_is_asked_from_the_committed_watermark(project, http):
    api = Api(http, int)
    api.records += [{"id": "a", "n": 1, "at": "9000"}, {"id": "b", "n": 1, "at": "10000"}]
    project.mapping([api.source()], THING, on_conflict="replace")
    project.run()
    assert project.run()["status"] == "unchanged"
    api.records += [{"id": "late", "n": 1, "at": "9999"}, {"id": None, "n": 2, "at": "11000"}]
    with pytest.raises(DataError):
        project.run()
    api.records[-1]["id"] = "a"  # The API lists both versions of it.
    assert project.build() == things(a=2, b=1, late=1)
    project.run()
    assert api.asked_since == [None, "9000", "9000", "9000", "10000"]
    assert project.build_afresh() == things(a=2, b=1, late=1)


def test_an_id_that_is_added_later_leaves_only_the_latest_versions(project, http):
    api = Api(http, int)
    api.records += [{"id": name, "n": number, "at": 10_000 * number} for number, name in enumerate("aabc")]
    project.mapping([api.source()], THING)
    assert project.build() == things(a=0) | things(a=1, b=2, c=3)
    project.mapping([api.source(id="id")], THING)
    assert project.build() == things(a=1, b=2, c=3)


def test_an_apis_mistyped_number_hides_nothing(project, http):
    api = Api(http, int)
    api.records += [{"id": "a", "n": 1, "at": 5}, {"id": "typo", "n": 1, "at": 99999}]
    project.mapping([api.source(id="id")], THING)
    project.run()
    api.records += [{"id": "b", "n": 1, "at": 6}, {"id": "worse", "n": 1, "at": 999999}]
    assert project.build() == things(a=1, typo=1, b=1, worse=1)
    api.records = [record | {"at": 7} for record in api.records] + [{"id": "c", "n": 1, "at": 8}]
    assert project.build() == things(a=1, typo=1, b=1, worse=1, c=1)


def test_an_api_without_an_id_is_compared_in_full_when_a_node_comes_again(project, http):
    api = Api(http, int)
    api.records += [{"id": name, "n": 1, "at": 10_000 * number} for number, name in enumerate("abc")]
    project.mapping([api.source()], THING)
    project.run()
    api.records.append({"id": "a", "n": 2, "at": 30_000})
    assert project.build() == things(a=1, b=1, c=1) | things(a=2)
    api.records[0] |= {"n": 3, "at": 40_000}
    with pytest.raises(QuadflowError, match="is gone.*id:"):
        project.run()


class History:
    """Random changes to a table of `id`, `n` and `at`, which also knows what has been committed."""

    def __init__(self, seed, spell, has_unique_ids):
        self._rng = random.Random(seed)
        self._spell = spell
        self._has_unique_ids = has_unique_ids
        self._minute = 0
        self._pending = {}
        self.rows = {}

    def advance(self):
        rng = self._rng
        late, self._pending = self._pending, {}
        self.rows |= late
        self._minute += rng.choice([0, 1, 20, 600])
        for _ in range(rng.randrange(1, 5)):
            number = rng.randrange(14)
            self._minute += rng.choice([0, 0, 1, 5])
            minute = 100_000_000 if rng.random() < 0.08 else self._minute  # Some 190 years ahead.
            node = number if self._has_unique_ids else number % 5
            row = {"id": f"r{node}", "n": rng.choice(["open", "closed", None]), "at": self._spell(minute, rng)}
            if rng.random() < 0.25:
                self._pending[number] = row
            elif number not in self._pending:
                self.rows[number] = row

    @property
    def quads(self):
        return {f'<{row["id"]}> <n> "{row["n"]}"' for row in self.rows.values() if row["n"]} | {
            f"<{row['id']}> a <T>" for row in self.rows.values()
        }


def with_offset(minute, rng):
    return (NOON + timedelta(minutes=minute)).astimezone(timezone(timedelta(hours=rng.choice([-8, 1, 2])))).isoformat()


def in_utc(minute, _):
    return (NOON + timedelta(minutes=minute)).strftime("%Y-%m-%d %H:%M:%S")


def as_date(minute, rng):
    return in_utc(minute, rng)[:10]


def as_number(minute, _):
    return minute


@pytest.mark.parametrize(
    ("database", "column", "spell", "has_unique_ids", "keys"),
    [
        ("sqlite", "text", with_offset, True, {}),
        ("sqlite", "text", as_date, False, {}),
        ("sqlite", "int", as_number, True, {"look_back": 0}),
        ("sqlite", "text", in_utc, True, {"verify": False}),
        ("postgres", "timestamptz", with_offset, False, {"id": "pk"}),
        ("psycopg2", "date", as_date, True, {}),
        ("mariadb", "datetime", in_utc, True, {}),
    ],
    indirect=["database"],
)
def test_a_random_history_of_a_table_equals_a_fresh_build(
    project, database, monkeypatch, column, spell, has_unique_ids, keys
):
    monkeypatch.setattr(replica, "SEGMENT_RECORDS", 4)
    database(f"CREATE TABLE t (pk int, id varchar(9), n varchar(9), at {column})")
    project.mapping([query(**keys)], THING | {"class": "ex:T"}, on_conflict="replace")
    history = History(f"{column}{spell.__name__}", spell, has_unique_ids)
    for _ in range(7 * DEPTH):
        history.advance()
        database("DELETE FROM t")
        for number, row in history.rows.items():
            values = ", ".join("NULL" if value is None else repr(value) for value in row.values())
            database(f"INSERT INTO t VALUES ({number}, {values})")
        assert project.build() == history.quads


@pytest.mark.parametrize(
    ("spell", "order", "has_unique_ids", "keys"),
    [
        (with_offset, datetime.fromisoformat, True, {}),
        (as_date, str, True, {"id": "id"}),
        (in_utc, str, False, {"id": "pk"}),
    ],
)
def test_a_random_history_of_an_api_equals_a_fresh_build(
    project, http, monkeypatch, spell, order, has_unique_ids, keys
):
    monkeypatch.setattr(replica, "SEGMENT_RECORDS", 4)
    api = Api(http, order)
    project.mapping([api.source(**keys)], THING | {"class": "ex:T"}, on_conflict="replace")
    history = History(spell.__name__, spell, has_unique_ids)
    for _ in range(14 + 2 * DEPTH):
        history.advance()
        api.records = [row | {"pk": number} for number, row in history.rows.items()]
        assert project.build() == history.quads
    assert any(api.asked_since)
