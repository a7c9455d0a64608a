"""The rows of a SQL query, as JSON objects."""

from collections import Counter
from collections.abc import Iterator

import msgspec
import sqlalchemy
from sqlalchemy.exc import DBAPIError, NoSuchModuleError, OperationalError, SQLAlchemyError

from quadflow.core.connections import Connection
from quadflow.core.messages import suggest
from quadflow.errors import DataError, QuadflowError, TransientError
from quadflow.kinds.map.sources import SourceSpec
from quadflow.kinds.map.watermarks import Watermark

_SCHEMES = {"postgres": "postgresql", "mssql": "mssql+pymssql", "oracle": "oracle+oracledb"}
_DRIVER_OPTIONS = ("sslmode", "sslrootcert", "sslcert", "sslkey", "options", "charset", "service_name")
_ENCODER = msgspec.json.Encoder(decimal_format="number", enc_hook=str)


def sql_records(source: SourceSpec, connection: Connection, watermark: Watermark) -> Iterator[bytes]:
    """The transaction is never committed."""
    key = source.incremental.key if source.incremental else None
    is_connected = False
    try:
        engine = sqlalchemy.create_engine(_url(connection), poolclass=sqlalchemy.NullPool, hide_parameters=True)
        with engine.connect().execution_options(yield_per=10_000) as database:
            is_connected = True
            result = database.execute(_statement(source.sql or "", key, watermark))
            columns = list(result.keys())
            _check_columns(columns, key)
            for row in result:
                values = dict(zip(columns, row, strict=True))
                record = _ENCODER.encode(values)
                if key and isinstance(values[key], str) and values[key].isdecimal():
                    raise DataError(f"{key!r} holds numbers as text, where '10' comes before '9'. CAST it to a number")
                if key is None or watermark.admits(values[key], record):
                    yield record
    except (ImportError, NoSuchModuleError) as error:
        raise QuadflowError(f"No driver for the connection {connection.conn_id!r} is installed: {error}.") from None
    except SQLAlchemyError as error:
        cause = " ".join(str(error.orig if isinstance(error, DBAPIError) else error).split())
        cause = cause.replace(connection.password, "***") if connection.password else cause
        may_pass = isinstance(error, OperationalError) and (not is_connected or error.connection_invalidated)
        raise (TransientError if may_pass else DataError)(
            f"The query on {connection.conn_id!r} failed: {cause}"
        ) from None


def _url(connection: Connection) -> sqlalchemy.URL:
    if connection.conn_type == "sqlite":
        path = connection.host or f"/{(connection.schema or '').lstrip('/')}"
        return sqlalchemy.URL.create("sqlite", database=f"file:{path}", query={"mode": "ro", "uri": "true"})
    kind = connection.conn_type or ""
    query = {key: str(connection.extra[key]) for key in _DRIVER_OPTIONS if key in connection.extra}
    return sqlalchemy.URL.create(
        connection.extra.get("sqlalchemy_scheme") or _SCHEMES.get(kind, kind),
        connection.login,
        connection.password,
        connection.host,
        connection.port,
        connection.schema,
        query | ({"connect_timeout": "10"} if kind in ("postgres", "postgresql", "mysql") else {}),
    )


def _statement(sql: str, key: str | None, watermark: Watermark) -> sqlalchemy.Executable:
    # The line feed ends a final comment, and the backslashes keep colons from being read as parameters.
    query = sqlalchemy.text(sql.strip().removesuffix(";").replace(":", r"\:") + "\n")
    if key is None or watermark.start is None:
        return query
    rows = query.columns(sqlalchemy.column(key)).subquery("source")
    is_new = (rows.c[key] >= watermark.start) | rows.c[key].is_(None)  # A null must be refused, not passed over.
    return sqlalchemy.select(sqlalchemy.text("*")).select_from(rows).where(is_new)


def _check_columns(columns: list[str], key: str | None) -> None:
    for name, times in Counter(columns).items():
        if times > 1:
            raise DataError(f"the query has two columns {name!r}. Rename one with AS")
    if key is not None and key not in columns:
        raise DataError(f"the query has no column {key!r}.{suggest(key, columns)}")
