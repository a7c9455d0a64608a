"""Queries, and the values of each database's types."""

import io

import pytest

from quadflow.airflow.launcher import free_port
from quadflow.core.text import InputFile
from quadflow.errors import DataError, TransientError
from quadflow.records import sql
from quadflow.records.paths import FieldPath
from quadflow.records.sql_rows import read_rows

THING = {"node": "ex:{id}", "properties": {"ex:n": "n"}}


def values_of(project, expressions, source="", **keys):
    """What each SQL expression gives as a plain literal."""
    columns = ", ".join(f"{expression} AS c{number}" for number, expression in enumerate(expressions))
    properties = {f"ex:{number}": f"c{number}" for number in range(len(expressions))}
    query = {"sql": f"SELECT 1 AS id, {columns} {source}", "connection": "db", **keys}
    project.mapping([query], {"node": "ex:{id}", "properties": properties})
    found = {expression: [] for expression in expressions}
    for line in sorted(project.build()):
        _, predicate, value = line.split(" ", 2)
        found[list(expressions)[int(predicate.strip("<>"))]].append(value.strip('"'))
    return {expression: " | ".join(values) for expression, values in found.items()}


def test_a_whole_query_on_sqlite(project, database):
    database("CREATE TABLE t (id, n)", "INSERT INTO t VALUES (1, 7), (2, NULL), (3, '007'), (4, 9e999), (5, 'Zoë')")
    project.mapping([{"sql": "SELECT * FROM t WHERE ':x' LIKE '%x'; ", "connection": "db"}], THING, encoding="cp1252")
    assert project.build() == {'<1> <n> "7"', '<3> <n> "007"', '<4> <n> "INF"', '<5> <n> "Zoë"'}
    project.mapping([{"sql": "SELECT * FROM t WHERE id = 3", "connection": "db", "incremental": "n"}], THING)
    with pytest.raises(DataError, match="CAST"):
        project.run()
    project.mapping([{"sql": "DELETE FROM t RETURNING *", "connection": "db"}], THING)
    with pytest.raises(DataError, match="readonly"):
        project.run()


@pytest.mark.parametrize("incremental", [None, "id"])
@pytest.mark.parametrize("database", ["sqlite", "postgres", "mariadb"], indirect=True)
def test_two_columns_of_one_name_are_refused(project, database, incremental):
    project.mapping([{"sql": "SELECT 1 AS id, 2 AS n, 3 AS n", "connection": "db", "incremental": incremental}], THING)
    with pytest.raises(DataError, match="(two columns|Duplicate column name) 'n'"):
        project.run()


@pytest.mark.parametrize("incremental", [None, "id"])
@pytest.mark.parametrize("database", ["postgres", "psycopg2"], indirect=True)
def test_postgresqls_values_are_spelled_as_xml_schema_does(project, database, incremental):
    database("DROP TYPE IF EXISTS mood", "CREATE TYPE mood AS ENUM ('glad', 'so, so')")
    expected = {
        "'glad'::mood": "glad",
        "ARRAY['so, so', 'glad', NULL]::mood[]": "glad | so, so",
        "'Infinity'::float8": "INF",
        "'-Infinity'::float4": "-INF",
        "'NaN'::float8": "NaN",
        "ARRAY[1.5, 'Infinity']::float8[]": "1.5 | INF",
        "0::numeric(20, 10)": "0.0000000000",
        "1e-9::numeric": "0.000000001",
        "12345678901234567891.50": "12345678901234567891.50",
        "'12345678901234567890.12'::jsonb": "12345678901234567890.12",
        "'[4.50, 1e2]'::json": "1e2 | 4.50",
        "ARRAY['0.10'::jsonb]": "0.10",
        "interval '1 month'": "P1M",
        "interval '-1 year -2 days -0.5 seconds'": "-P1Y2DT0.5S",
        "interval '0'": "PT0S",
        "ARRAY[interval '36 hours']": "PT36H",
        "timestamp '2024-05-06 07:08:09.5'": "2024-05-06T07:08:09.500000",
        "timestamp 'infinity'": "infinity",
        "ARRAY[date '2024-05-06', '-infinity']": "-infinity | 2024-05-06",
        "time '24:00'": "24:00:00",
        "'\\x01'::bytea": "AQ==",
        "B'101'": "101",
        "true": "true",
        "'50%'": "50%",
    }
    assert values_of(project, expected, incremental=incremental) == expected


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_an_array_of_an_enum_is_a_list_where_all_other_columns_could_be_copied(project, database):
    database("CREATE TYPE size AS ENUM ('S', 'M')")
    assert list(values_of(project, ["ARRAY['S', 'M']::size[]"]).values()) == ["M | S"]


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_a_numeric_that_is_no_number_is_a_bad_value(project, database):
    node = {"node": "ex:{id}", "properties": {"ex:n": {"field": "n", "type": "xsd:decimal"}}}
    project.mapping([{"sql": "SELECT 1 AS id, 'NaN'::numeric AS n", "connection": "db"}], node)
    with pytest.raises(DataError, match="record 1, field 'n': 'NaN'"):
        project.run()


@pytest.mark.parametrize("incremental", [None, "id"])
@pytest.mark.parametrize("database", ["mariadb"], indirect=True)
def test_mariadbs_values_are_spelled_as_xml_schema_does(project, database, incremental):
    database(
        "CREATE TABLE t (a TIME, b TIME(3), c BIT(1), d BIT(12), e DECIMAL(20, 10), f DATETIME, g YEAR, h TIME)",
        "INSERT INTO t VALUES ('07:08', '-100:00:01.5', 1, 258, 0, '2024-05-06 07:08:09', 2024, NULL)",
    )
    expected = {
        "a": "07:08:00",
        "b": "-100:00:01.500000",
        "c": "1",
        "d": "258",
        "e": "0.0000000000",
        "f": "2024-05-06T07:08:09",
        "g": "2024",
        "h": "",
        "'50% Zoë'": "50% Zoë",
    }
    assert values_of(project, expected, "FROM t", incremental=incremental) == expected


@pytest.mark.parametrize("database", ["sqlite", "postgres"], indirect=True)
def test_columns_may_have_any_name(project, database):
    sql = 'SELECT 1 AS "the ""id""", 2 AS "a\\b: 5%", 3 AS "at 1"'
    node = {"node": 'ex:{the "id"}', "properties": {"ex:n": "a\\b: 5%"}}
    project.mapping([{"sql": sql, "connection": "db", "incremental": "at 1"}], node)
    assert project.build() == {'<1> <n> "2"'}


def test_a_database_that_is_down_may_come_back(project):
    project.connect("db", conn_type="postgres", host="127.0.0.1", port=free_port())
    project.mapping([{"sql": "SELECT 1", "connection": "db"}], THING)
    with pytest.raises(TransientError):
        project.run()


HARD_TEXTS = ["", " a ", "\\N", "\\\\N", "a\tb\nc\r\\n", '"', "\\.", "\ufeff#", "Zoë 東京\x0b"]
SCALARS = [
    *[
        "1e16::float8",
        "0.1::float4",
        "-0.00001234::float8",
        "12::float8",
        "'-Infinity'::numeric",
        "1.50",
        "-7",
        "false",
    ],
    *["timestamp '2024-05-06 07:08:09.012'", "timestamp '0044-03-15 12:00 BC'", "date 'infinity'", "time '24:00'"],
    *["timestamptz '2024-05-06 07:08:09.5+02'", "timestamptz '1800-01-01 00:00+00'", "timetz '07:08+00'"],
    *[
        "timetz '07:08:09.25-05:30'",
        "interval '-1 day 2 hours'",
        "interval '-2 days'",
        "'\\x00ff'::bytea",
        "'a'::char(3)",
    ],
    *[
        "'10.0.0.0/8'::cidr",
        "'10.0.0.1'::inet",
        "md5('')::uuid",
        "'<a/>'::xml",
        "NULL::int",
        "NULL::json",
        "'null'::json",
    ],
    *[
        """'"a\\u00e9\\n"'::json""",
        "' [1.0, true]'::json",
        "ARRAY['a', NULL, 'b\"']",
        "ARRAY[[1, 2]]::text",
        "'ok'::mood",
    ],
    *(f"'{text}'" for text in HARD_TEXTS),
]


@pytest.mark.parametrize("database", ["postgres", "psycopg2"], indirect=True)
def test_copy_gives_what_the_driver_gives(project, database, monkeypatch):
    database("DROP TYPE IF EXISTS mood", "CREATE TYPE mood AS ENUM ('ok')")
    options = {"options": "-c TimeZone=Europe/Berlin -c bytea_output=escape"}
    project.connect("db", **database.fields | {"extra": database.fields.get("extra", {}) | options})
    as_records = values_of(project, SCALARS, incremental="id")
    assert as_records["timestamptz '2024-05-06 07:08:09.5+02'"] == "2024-05-06T07:08:09.500000+02:00"
    assert values_of(project, [*SCALARS, "int4range(1, 2)"]).items() > as_records.items()  # COPY knows no ranges.
    monkeypatch.setattr(sql, "_mixed_cells", None)
    assert values_of(project, SCALARS) == as_records


@pytest.mark.parametrize("database", ["postgres", "psycopg2"], indirect=True)
def test_a_query_that_fails_midway_loads_nothing(project, database):
    rows = "FROM generate_series(1, 9000) AS id; -- The end."
    project.mapping([{"sql": f"SELECT id, 1 / (id - 8000) AS n {rows}", "connection": "db"}], THING)
    with pytest.raises(DataError, match="division by zero"):
        project.run()
    ending = "CASE WHEN id = 8000 THEN pg_terminate_backend(pg_backend_pid()) END"
    project.mapping([{"sql": f"SELECT id, {ending} AS n {rows}", "connection": "db"}], THING)
    with pytest.raises(TransientError):
        project.run()


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_columns_and_what_is_nested_in_them_in_many_chunks(project, database, monkeypatch):
    monkeypatch.setattr("quadflow.records.chunks.MEAN_BYTES", 2000)
    monkeypatch.setattr("quadflow.core.text.CHUNK_BYTES", 777)
    database("""CREATE TABLE t AS SELECT id, 'é' || id AS n, json_build_array(json_build_object('k', id)) AS parts
                FROM generate_series(1, 300) AS id""")
    parts = {"node": "ex:{id}/{parts.k}", "each": "parts", "properties": {"ex:n": "n"}}
    project.mapping([{"sql": "SELECT * FROM t", "connection": "db"}], THING, parts)
    assert project.build() == {f'<{node}> <n> "é{n}"' for n in range(1, 301) for node in (n, f"{n}/{n}")}
    assert project.run()["status"] == "unchanged"
    database("UPDATE t SET n = 'x' WHERE id = 5")
    assert project.build() == project.build_afresh()
    database("UPDATE t SET id = NULL WHERE id = 5")
    with pytest.raises(DataError, match="record 300, field 'id'"):
        project.run()


def natural_values(project, query):
    """The text and the natural datatype of each column's first value, as R2RML has them."""
    content = io.BytesIO()
    with sql.sql_query(query, project.connection("db")) as rows:
        rows.save(content, canonical=True)
    ((batch,),) = (chunk.read() for chunk in read_rows(InputFile.in_memory("rows", content.getvalue())))
    cells = batch.cells(None, [FieldPath(name, (name.upper(),)) for name in batch.field_names()])
    return [f"{cells.text[path][0]} {cells.type[path][0]}" for path in cells.text]


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
@pytest.mark.parametrize("more", ["", ", int4range(1, 2)"], ids=["copy", "driver"])
def test_canonical_forms_and_natural_datatypes(project, database, more):
    expected = {
        "80.25::float4": "8.025E1 double",
        "100::float8": "1.0E2 double",
        "-0.00014::float8": "-1.4E-4 double",
        "0::float8": "0.0E0 double",
        "1.5e300::float8": "1.5E300 double",
        "'Infinity'::float8": "INF double",
        "-5.900": "-5.9 decimal",
        "10": "10 integer",
        "true": "true boolean",
        "date '2024-05-06'": "2024-05-06 date",
        "timestamp '2024-05-06 07:08:10.50'": "2024-05-06T07:08:10.5 dateTime",
        "timestamptz '2024-05-06 07:08:10+02'": "2024-05-06T05:08:10Z dateTime",
        "timetz '00:30+01'": "23:30:00Z time",
        "'\\x0aff'::bytea": "0AFF hexBinary",
        "'a'::char(3)": "a   string",
        "''": " string",
        "'[1]'::json": "[1] string",
    }
    columns = ", ".join(f"{expression} AS c{number}" for number, expression in enumerate(expected))
    assert natural_values(project, f"SELECT {columns}{more}")[: len(expected)] == list(expected.values())


def test_in_sqlite_each_value_has_its_own_datatype(project, database):
    assert natural_values(project, "SELECT 1 a, 1.5 b, '1' c, x'ff' d") == [
        "1 integer",
        "1.5E0 double",
        "1 string",
        "FF hexBinary",
    ]


@pytest.mark.parametrize("database", ["postgres", "mariadb"], indirect=True)
def test_a_mappings_query_is_standard_sql_and_one_statement(project, database):
    database("CREATE TABLE t (n integer)", "INSERT INTO t VALUES (1)")
    assert natural_values(project, """SELECT "n", ';' AS mark FROM "t"; -- All.""") == ["1 integer", "; string"]
    with pytest.raises(DataError, match="one statement"):
        natural_values(project, "SELECT n FROM t; SELECT 2")
    with pytest.raises(DataError, match=r"(?i)read.only"):
        natural_values(project, "SELECT n FROM t FOR UPDATE")
