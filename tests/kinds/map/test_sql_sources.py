"""Queries, and the values of each database's types."""

import pytest

from quadflow.airflow.launcher import free_port
from quadflow.errors import DataError, TransientError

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
    expected = {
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
