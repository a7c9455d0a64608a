"""Sources that are asked rather than listed: addresses, APIs and queries."""

from typing import IO
from urllib.parse import urlsplit, urlunsplit

from quadflow.core.connections import Connections
from quadflow.core.text import suffix_of
from quadflow.errors import DataError
from quadflow.kinds.map.sources import SourceSpec
from quadflow.kinds.map.watermarks import Watermark
from quadflow.rdf.formats import RDF_FORMATS
from quadflow.records.options import RECORD_FORMATS
from quadflow.runtime.build import fingerprint


def origin_of(source: SourceSpec) -> str:
    """A digest of what is asked."""
    return fingerprint(source.url, source.sql, source.connection, source.query, source.records, source.incremental)


def name_of(source: SourceSpec) -> str:
    """Without the query, which may hold a key; its digest keeps two fetches from one place apart."""
    if source.name or source.sql:
        return source.name or f"{source.connection} query {fingerprint(source.sql)[:6]}"
    address = urlsplit(source.url or "")
    plain = urlunsplit((address.scheme, address.netloc, address.path, "", ""))
    name = f"{source.connection}/{plain.lstrip('/')}" if source.connection else plain
    return f"{name}?{fingerprint(address.query, source.query)[:6]}" if address.query or source.query else name


def fetch(source: SourceSpec, connections: Connections, watermark: Watermark, target: IO[bytes]) -> tuple[str, bool]:
    """Returns the format of what it wrote, and whether that is known to hold no record."""
    if source.sql:
        from quadflow.kinds.map.sql_sources import sql_records

        records = sql_records(source, connections(source.connection or ""), watermark)
    else:
        from quadflow.kinds.map.http_sources import HttpSource

        if not (source.pages or source.incremental):
            stated = HttpSource(source, connections).download(target)
            return format_of(source, urlsplit(source.url or "").path, stated), False
        records = HttpSource(source, connections).records(watermark)
    target.write(b"[")
    written = 0
    try:
        for written, record in enumerate(records, 1):
            target.write(record if written == 1 else b",\n" + record)
    except DataError as error:
        name = name_of(source)
        raise DataError(str(error) if str(error).startswith(name) else f"{name}: {error}") from error
    target.write(b"]")
    return "json", not written


def format_of(source: SourceSpec, name: str, stated: str | None = None) -> str:
    suffix = suffix_of(name)
    if format := source.format or (suffix if suffix in RDF_FORMATS else RECORD_FORMATS.get(suffix)) or stated:
        return format
    fix = "Save it as .xlsx" if suffix in ("xls", "xlsb", "ods") else "Set `format`, or narrow the pattern in `sources`"
    raise DataError(f"{name}: its name does not tell a format that quadflow reads. {fix}.")
