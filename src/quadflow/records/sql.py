"""The rows of a SQL query, saved as columns or, for an incremental source, fetched as JSON objects."""

import math
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cached_property
from importlib import import_module
from itertools import repeat
from typing import IO, Any
from urllib.parse import quote

import msgspec
import polars as pl
import sqlalchemy
from sqlalchemy.exc import DBAPIError, NoSuchModuleError, OperationalError, SQLAlchemyError

from quadflow.core.connections import Connection
from quadflow.core.messages import suggest
from quadflow.core.redaction import masked
from quadflow.errors import DataError, QuadflowError, TransientError
from quadflow.records.postgres_copy import FIRST_OWN_TYPE, plan_copy, run_copy
from quadflow.records.replica import Checksum, Fetched, compact
from quadflow.records.sql_rows import Header, row_lines
from quadflow.records.sql_values import LETTERS, MIXED, duration
from quadflow.records.watermarks import Key

_BATCH_ROWS = 10_000
_SCHEMES = {"postgres": "postgresql", "mssql": "mssql+pymssql", "oracle": "oracle+oracledb"}
_DRIVER_OPTIONS = ("sslmode", "sslrootcert", "sslcert", "sslkey", "options", "charset", "service_name")
_MYSQL = ("mysql", "mariadb")
_MYSQL_TIME, _MYSQL_BIT = 11, 16  # Type codes of its protocol.
_ROWS = "quadflow_rows"  # What the user's query is called inside ours.
_ENCODER = msgspec.json.Encoder(enc_hook=str)
_FINAL_SEMICOLON = re.compile(r";(?:\s|--[^\n']*+)*+\Z")
_QUOTED_OR_COMMENT = re.compile(r"""'[^']*'|"[^"]*"|--[^\r\n]*""")
_DATATYPES: dict[type, str] = {
    **{bool: "boolean", int: "integer", Decimal: "decimal", float: "double"},
    **{date: "date", time: "time", datetime: "dateTime", bytes: "hexBinary", memoryview: "hexBinary"},
    **dict.fromkeys([list, dict, tuple, msgspec.Raw], "json"),
}


@contextmanager
def sql_query(sql: str, connection: Connection, key: str | None = None, *, verify: bool = True) -> Iterator["SqlQuery"]:
    """A query in one transaction, which is never committed. `key` is the column that an incremental source goes by."""
    is_connected = False
    try:
        with _engine(connection).connect() as database:
            is_connected = True
            _prepare(database)
            yield SqlQuery(database, sql, key, verify)
    except SQLAlchemyError as error:
        cause = " ".join(str(error.orig if isinstance(error, DBAPIError) else error).split())
        may_pass = isinstance(error, OperationalError) and (not is_connected or error.connection_invalidated)
        failure = TransientError if may_pass else DataError
        raise failure(f"The query on {connection.conn_id!r} failed: {masked(cause)}") from None


class SqlQuery:
    def __init__(self, database: sqlalchemy.Connection, sql: str, key: str | None, verify: bool) -> None:
        self._database = database
        self._key = key
        self._is_verified = verify and key is not None
        # The line feed ends a final comment.
        self._sql = _FINAL_SEMICOLON.sub("", sql.strip()) + "\n"
        self._query = _text(self._sql)

    def save(self, file: IO[bytes], *, canonical: bool) -> None:
        """Write all rows as `sql_rows` reads them. A `canonical` query is one of an R2RML mapping."""
        if canonical:
            self._prepare_for_r2rml()
        if copy := plan_copy(self._database, self._sql):
            _check_columns(copy.names, None)
            file.write(Header(copy.names, copy.types, canonical).line())
            run_copy(self._database, copy, file)
            return
        with self._database.execute(self._query, execution_options={"yield_per": _BATCH_ROWS}) as result:
            names = list(result.keys())
            _check_columns(names, None)
            file.write(Header(names, [MIXED] * len(names), canonical).line())
            spellings = self._column_spellings(result)
            for rows in result.partitions(_BATCH_ROWS):
                columns = enumerate(zip(*rows, strict=True))
                file.write(row_lines([_mixed_cells(values, spellings.get(number)) for number, values in columns]))

    def fetch(self, start: Key | None = None) -> Iterator[Fetched]:
        with self._database.execute(self._statement(start), execution_options={"yield_per": _BATCH_ROWS}) as result:
            names = list(result.keys())[: -1 if self._is_verified else None]
            _check_columns(names, self._key)
            spellings = self._column_spellings(result)
            for rows in result.partitions(_BATCH_ROWS):
                columns: list[Sequence[Any]] = list(zip(*rows, strict=True))
                hashes = columns.pop() if self._is_verified else None
                keys = self._checked_keys(columns[names.index(self._key)]) if self._key else ()
                spelled = [_spelled_column(values, spellings.get(number)) for number, values in enumerate(columns)]
                records = map(dict, map(zip, repeat(names), zip(*spelled, strict=True)))
                yield Fetched(list(map(_ENCODER.encode, records)), keys, hashes)

    def checksum(self) -> Checksum | None:
        if not self._is_verified:
            return None
        total = sqlalchemy.select(sqlalchemy.func.sum(self._hash_column)).select_from(self._subquery)
        return Checksum(int(self._database.scalar(total) or 0), covers_content=self._row_hash is not None)

    def _prepare_for_r2rml(self) -> None:
        """Its query is standard SQL, and may come from elsewhere, so it must not be able to write."""
        # Databases differ in where a quote or comment ends, so beside anything unusual each semicolon counts.
        is_plain = not re.search(r"[\\$`#[]|/\*|--\S", self._sql)
        if ";" in (_QUOTED_OR_COMMENT.sub("", self._sql) if is_plain else self._sql):
            raise DataError("the query has a semicolon before its end. A mapping's query must be one statement.")
        dialect = self._database.dialect.name
        if dialect in _MYSQL:
            self._database.execute(_text("SET SESSION sql_mode = CONCAT(@@sql_mode, ',ANSI_QUOTES')"))
            self._database.execute(_text("START TRANSACTION READ ONLY"))
        elif dialect == "postgresql":
            self._database.execute(_text("SET TRANSACTION READ ONLY"))

    def _statement(self, start: Key | None) -> sqlalchemy.Executable:
        if self._key is None:
            return self._query
        statement = sqlalchemy.select(sqlalchemy.text(f"{_ROWS}.*")).select_from(self._subquery)
        if self._is_verified:
            statement = statement.add_columns(self._hash_column.label("quadflow_hash"))
        if start is None:
            return statement
        key = self._subquery.c[self._key]
        return statement.where((key >= start) | key.is_(None))  # A null must be refused, not passed over.

    @cached_property
    def _subquery(self) -> sqlalchemy.Subquery:
        return self._query.columns(sqlalchemy.column(self._key or "")).subquery(_ROWS)

    @property
    def _hash_column(self) -> sqlalchemy.ColumnElement[int]:
        return sqlalchemy.literal_column("1") if self._row_hash is None else self._row_hash

    @cached_property
    def _row_hash(self) -> sqlalchemy.ColumnElement[int] | None:
        """A number that the database works out from a whole row. None where we know of no way."""
        dialect, func = self._database.dialect.name, sqlalchemy.func
        if dialect == "postgresql":
            return sqlalchemy.literal_column(f"hashtext(CAST({_ROWS} AS text))")
        if dialect not in ("sqlite", *_MYSQL):
            return None
        no_rows = sqlalchemy.select(sqlalchemy.text("*")).select_from(self._subquery).where(sqlalchemy.false())
        with self._database.execute(no_rows) as result:
            names = list(result.keys())
        if dialect in _MYSQL:
            columns: list[Any] = [sqlalchemy.column(sqlalchemy.quoted_name(name, True)) for name in names]
            return func.crc32(func.concat_ws(",", *(func.crc32(func.quote(column)) for column in columns)))
        # SQLite renames a subquery's second column `id` to `id:1`, where other databases refuse it or keep both.
        _check_columns([name.removesuffix(":1") for name in names], self._key)
        quoted = map(self._database.dialect.identifier_preparer.quote_identifier, names)
        text = " || ',' || ".join(f"ifnull({name}, char(1))" for name in quoted)
        return sqlalchemy.literal_column(f"crc32(CAST({text} AS BLOB))")

    def _column_spellings(self, result: sqlalchemy.CursorResult[Any]) -> dict[int, Callable[[Any], Any]]:
        """MySQL's drivers give a time of day as a duration, and bits as bytes."""
        if self._database.dialect.name not in _MYSQL:
            return {}
        by_code: dict[Any, Callable[[Any], Any]] = {_MYSQL_TIME: _clock_time, _MYSQL_BIT: int.from_bytes}
        codes = [column[1] for column in result.cursor.description]
        return {number: by_code[code] for number, code in enumerate(codes) if code in by_code}

    def _checked_keys(self, keys: Sequence[Any]) -> Sequence[Key]:
        if any(key.isdecimal() for key in keys if type(key) is str):
            raise DataError(f"{self._key!r} holds numbers as text, where '10' comes before '9'. CAST it to a number")
        return keys


def _text(sql: str) -> sqlalchemy.TextClause:
    return sqlalchemy.text(sql.replace(":", r"\:"))  # Otherwise a colon would start a parameter.


def _check_columns(columns: list[str], key: str | None) -> None:
    for name, times in Counter(columns).items():
        if times > 1:
            raise DataError(f"the query has two columns {name!r}. Rename one with AS")
    if key is not None and key not in columns:
        raise DataError(f"the query has no column {key!r}.{suggest(key, columns)}")


def _engine(connection: Connection) -> sqlalchemy.Engine:
    url, options = _url(connection), {}
    if url.get_backend_name() == "postgresql":
        # JSON stays text, since Python's floats would round its numbers.
        options["json_deserializer"] = lambda text: msgspec.Raw(compact(text))
    try:
        return sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool, hide_parameters=True, **options)
    except (ImportError, NoSuchModuleError) as error:
        raise QuadflowError(f"No driver for the connection {connection.conn_id!r} is installed: {error}.") from None


def _url(connection: Connection) -> sqlalchemy.URL:
    if connection.conn_type == "sqlite":
        path = connection.host or f"/{(connection.schema or '').lstrip('/')}"
        return sqlalchemy.URL.create("sqlite", database=f"file:{quote(path)}", query={"mode": "ro", "uri": "true"})
    kind = connection.conn_type or ""
    query = {key: str(connection.extra[key]) for key in _DRIVER_OPTIONS if key in connection.extra}
    if kind in ("postgres", "postgresql", *_MYSQL):
        query["connect_timeout"] = "10"
    return sqlalchemy.URL.create(
        connection.extra.get("sqlalchemy_scheme") or _SCHEMES.get(kind, kind),
        connection.login,
        connection.password,
        connection.host,
        connection.port,
        connection.schema,
        query,
    )


def _prepare(database: sqlalchemy.Connection) -> None:
    driver: Any = database.connection.driver_connection
    if database.dialect.name == "sqlite":
        driver.create_function("crc32", 1, zlib.crc32, deterministic=True)
    elif database.dialect.name == "postgresql":
        database.execution_options(isolation_level="REPEATABLE READ")  # The checksum and the rows are of one moment.
        database.execute(_text("SET LOCAL IntervalStyle = iso_8601"))
        database.execute(_text("SET LOCAL DateStyle = ISO"))
        for postgres_type in _POSTGRES_TYPES:
            postgres_type.register(driver, database.dialect.driver)
        _register_own_arrays(database, driver)


def _register_own_arrays(database: sqlalchemy.Connection, driver: Any) -> None:
    """The drivers give an array of an enum, or of another added type, as one text such as `{a,b}`."""
    if (database.dialect.server_version_info or ()) < (9,):  # Such as Redshift, whose catalog lists no arrays.
        return
    own_types = (
        "SELECT typname, oid, typarray FROM pg_catalog.pg_type "
        f"WHERE oid >= {FIRST_OWN_TYPE} AND typarray <> 0 AND typtype <> 'c' AND typdelim = ',' AND typname <> 'hstore'"
    )
    for name, oid, array_oid in database.exec_driver_sql(own_types):
        if database.dialect.driver == "psycopg":
            import_module("psycopg.types").TypeInfo(name, oid, array_oid).register(driver)
        elif database.dialect.driver == "psycopg2":
            extensions = import_module("psycopg2.extensions")
            extensions.register_type(extensions.new_array_type((array_oid,), "TEXTS", extensions.UNICODE), driver)


@dataclass(frozen=True)
class _PostgresType:
    """A type with values that Python lacks, such as `1 month` or `infinity`, which the drivers change or refuse."""

    oid: int
    array_oid: int
    parse: Callable[[str], Any]

    def read(self, text: str) -> Any:
        try:
            return self.parse(text)
        except ValueError:
            return text  # A mapping that gives it a datatype reports it as a bad value.

    def register(self, connection: Any, driver: str) -> None:
        read = self.read
        if driver == "psycopg":
            from psycopg.adapt import Loader

            class TextLoader(Loader):
                def load(self, data: Any) -> Any:
                    return read(str(data, "ascii"))

            connection.adapters.register_loader(self.oid, TextLoader)
        elif driver == "psycopg2":
            extensions = import_module("psycopg2.extensions")
            single = extensions.new_type((self.oid,), "TEXT", lambda text, _: text and read(text))
            extensions.register_type(single, connection)
            extensions.register_type(extensions.new_array_type((self.array_oid,), "TEXTS", single), connection)


_POSTGRES_TYPES = (
    _PostgresType(1082, 1182, date.fromisoformat),
    _PostgresType(1083, 1183, time.fromisoformat),
    _PostgresType(1114, 1115, datetime.fromisoformat),
    _PostgresType(1184, 1185, datetime.fromisoformat),
    _PostgresType(1186, 1187, duration),
)


def _clock_time(span: timedelta) -> str:
    seconds, fraction = divmod(abs(span), timedelta(seconds=1))
    text = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    if fraction:
        text += f".{fraction.microseconds:06}"
    return f"-{text}" if span < timedelta(0) else text


def _mixed_cells(values: Sequence[Any], spell: Callable[[Any], Any] | None) -> pl.Series:
    """Each value with its own type, since drivers tell no column's, and in SQLite a column has none."""
    texts = pl.Series(list(map(_ENCODER.encode, _spelled_column(values, spell))), dtype=pl.Binary).cast(pl.String)
    if spell:
        return LETTERS["time" if spell is _clock_time else "integer"] + texts.replace("null", None)
    letters = {kind: LETTERS[_DATATYPES.get(kind, "string")] for kind in set(map(type, values))}
    return pl.Series(list(map(letters.get, map(type, values))), dtype=pl.String) + texts.replace("null", None)


def _spelled_column(values: Sequence[Any], spell: Callable[[Any], Any] | None) -> Sequence[Any]:
    types = set(map(type, values))
    if spell is None and types.isdisjoint((Decimal, list)):
        is_finite = float not in types or math.isfinite(sum(value for value in values if type(value) is float))
        if is_finite:
            return values
    spell = spell or _spelled
    return [None if value is None else spell(value) for value in values]


def _spelled(value: Any) -> Any:
    """JSON has no infinite numbers, and `xsd:decimal` no exponents."""
    if isinstance(value, list):
        return list(map(_spelled, value))
    if isinstance(value, Decimal) and value.is_finite():
        return msgspec.Raw(format(value, "f").encode())
    if isinstance(value, float | Decimal) and not math.isfinite(value):
        if math.isnan(value):
            return "NaN"
        return "INF" if value > 0 else "-INF"
    return value
