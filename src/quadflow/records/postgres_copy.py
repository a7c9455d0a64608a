"""Saving a query's rows by PostgreSQL's COPY, which runs no Python for a row or a value."""

from functools import partial
from itertools import islice
from operator import itemgetter
from typing import IO, Any, NamedTuple

import sqlalchemy
from sqlalchemy.exc import DBAPIError

_DRIVERS = ("psycopg", "psycopg2")
_OLDEST_VERSION = (12,)  # Older servers round floats. Others that speak the protocol, such as Redshift, say they are 8.
FIRST_OWN_TYPE = 16_384  # Types from here on are an extension's or the user's.
_ROWS_AT_ONCE = 1000
_TYPES = {
    **dict.fromkeys(["int2", "int4", "int8", "oid"], "integer"),
    **dict.fromkeys(["float4", "float8"], "double"),
    **dict.fromkeys(["timestamp", "timestamptz"], "dateTime"),
    **dict.fromkeys(["time", "timetz"], "time"),
    **dict.fromkeys(["json", "jsonb"], "json"),
    **dict.fromkeys(["text", "varchar", "bpchar", "char", "name", "uuid", "xml", "bit", "varbit", "money"], "string"),
    **dict.fromkeys(["inet", "cidr", "macaddr", "tsvector", "point"], "string"),
    **{"numeric": "decimal", "bool": "boolean", "date": "date", "interval": "interval", "bytea": "hexBinary"},
}
# The arrays whose items the server's JSON spells as we do.
_ARRAYS = ("_int2", "_int4", "_int8", "_bool", "_text", "_varchar", "_uuid", "_date", "_json", "_jsonb")


class Copy(NamedTuple):
    statement: str
    names: list[str]
    types: list[str]  # As `sql_values.spelled` knows them.


def plan_copy(database: sqlalchemy.Connection, sql: str) -> Copy | None:
    """None if the server has no COPY, or a column has a type that only the driver can take apart, such as a range."""
    dialect = database.dialect
    if dialect.name != "postgresql" or dialect.driver not in _DRIVERS:
        return None
    if (dialect.server_version_info or ()) < _OLDEST_VERSION:
        return None
    as_written = {"no_parameters": True}
    with database.exec_driver_sql(f"SELECT * FROM ({sql}) AS query LIMIT 0", execution_options=as_written) as result:
        names = list(result.keys())
        oids: list[Any] = [column[1] for column in result.cursor.description]
    listed = ", ".join(map(str, [0, *oids]))
    catalog = f"SELECT oid, typname, typcategory FROM pg_catalog.pg_type WHERE oid IN ({listed})"
    known = {oid: (name, category == "A") for oid, name, category in database.exec_driver_sql(catalog)}
    types, selected = [], ["''"]
    for position, oid in enumerate(oids):
        name, is_array = known[oid]
        is_text = oid >= FIRST_OWN_TYPE and name != "hstore" and not is_array
        if not (is_text or name in _TYPES or name in _ARRAYS):
            return None
        types.append("string" if is_text else _TYPES.get(name, "json"))
        selected.append(f"to_json(c{position})" if name in _ARRAYS else f"c{position}")
    aliases = ", ".join(f"c{position}" for position in range(len(oids)))
    rows = f"SELECT {', '.join(selected)} FROM ({sql}) AS query ({aliases})"
    return Copy(f"COPY ({rows}) TO STDOUT (ENCODING 'UTF8')", names, types)


def run_copy(database: sqlalchemy.Connection, copy: Copy, file: IO[bytes]) -> None:
    database.exec_driver_sql("SET LOCAL bytea_output = hex")
    driver: Any = database.connection.driver_connection
    base_error = database.dialect.loaded_dbapi.Error
    try:
        with driver.cursor() as cursor:
            if database.dialect.driver == "psycopg2":
                cursor.copy_expert(copy.statement, file)
            else:
                with cursor.copy(copy.statement):
                    _save_rows(driver.pgconn, file)
    except base_error as error:
        is_lost = bool(driver.closed)
        if is_lost:
            database.invalidate()
        raise DBAPIError.instance(None, None, error, base_error, connection_invalidated=is_lost) from None


def _save_rows(libpq: Any, file: IO[bytes]) -> None:
    """psycopg's own loop over a COPY takes several Python calls for each row."""
    from psycopg import errors, pq

    rows = map(itemgetter(1), iter(partial(libpq.get_copy_data, 0), (-1, b"")))
    while block := b"".join(islice(rows, _ROWS_AT_ONCE)):
        file.write(block)
    for result in list(iter(libpq.get_result, None)):
        if result.status != pq.ExecStatus.COMMAND_OK:
            raise errors.error_from_result(result)
