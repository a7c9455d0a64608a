"""Fetching the sources that are asked rather than listed: addresses, APIs and queries."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from quadflow.core.hashing import fingerprint
from quadflow.errors import DataError
from quadflow.kinds.map.compile import CompiledSource
from quadflow.kinds.map.inputs import connection_of
from quadflow.kinds.map.spec import MapSpec, SourceSpec
from quadflow.kinds.map.state import ARCHIVE
from quadflow.mapping.record_ids import implied_ids, is_divisible
from quadflow.records.options import SQL_ROWS
from quadflow.records.paths import field_path
from quadflow.records.reading import format_of
from quadflow.records.replica import RecordIds, Replica, Replicator
from quadflow.records.rest import RestSource, Since
from quadflow.remote.hosts import AllowedHosts
from quadflow.runtime.context import Context

if TYPE_CHECKING:
    from quadflow.records.sql import SqlQuery


def fetch(source: CompiledSource, context: Context[MapSpec], target: Path) -> str | None:
    """Save all that a source holds, and return the format of that file, if anything tells it."""
    spec = source.spec
    if not spec.gives_records:
        announced = _rest_source(source, context).download(target)
        return (
            format_of(urlsplit(spec.url or "").path, spec)
            or announced
            or ("json" if spec.pages or spec.graphql else None)
        )
    with _errors_named(source), target.open("wb") as file:
        if spec.sql:
            with _query(source, context) as query:
                query.save(file, canonical=source.canonical)
            return SQL_ROWS
        file.write(b"[")
        for number, batch in enumerate(_rest_source(source, context).fetch(None)):
            file.writelines([b",\n" if number else b"", b",\n".join(batch.records)])
        file.write(b"]")
    return "json"


def replica_key(spec: SourceSpec) -> str:
    """Records that another query fetched say nothing about this one."""
    assert spec.incremental
    asked = [spec.url, spec.sql, spec.connection, sorted(spec.query.items()), spec.records]
    return fingerprint(*asked, spec.incremental.key, spec.incremental.parameter, *spec.asked)


def update_replica(source: CompiledSource, context: Context[MapSpec], replica: Replica) -> Replica:
    incremental = source.spec.incremental
    assert incremental
    rules = [rule for mapping in source.mappings_for(source.name) for rule in mapping.rules]
    is_api = bool(source.spec.url)
    if incremental.id:
        ids = RecordIds([list(map(field_path, incremental.id))], may_replace=True, latest_wins=is_api, is_stated=True)
    else:
        ids = implied_ids(rules, may_list_versions=is_api)
    opened = nullcontext(_rest_source(source, context)) if is_api else _query(source, context)
    with _errors_named(source), opened as feed:
        storage, note = context.build.dataset.storage, context.progress.note
        replicator = Replicator(feed, ids, storage, ARCHIVE, incremental.look_back, is_divisible(rules), note)
        return replicator.update(replica)


@contextmanager
def _errors_named(source: CompiledSource) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        if str(error).startswith(source.name):
            raise
        raise DataError(f"{source.name}: {error}") from error


def _query(source: CompiledSource, context: Context[MapSpec]) -> AbstractContextManager["SqlQuery"]:
    from quadflow.records.sql import sql_query  # SQLAlchemy is slow to import.

    spec, incremental = source.spec, source.spec.incremental
    key, verify = (incremental.key, incremental.verify) if incremental else (None, False)
    return sql_query(spec.sql or "", context.connections(spec.connection or ""), key, verify=verify)


def _rest_source(source: CompiledSource, context: Context[MapSpec]) -> RestSource:
    spec, incremental = source.spec, source.spec.incremental
    return RestSource(
        spec.url or "",
        connection_of(source, context),
        request=spec,
        query=spec.query,
        records=spec.records,
        pages=spec.pages,
        since=Since(incremental.key, incremental.parameter or "", incremental.place) if incremental else None,
        encoding=spec.encoding,
        hosts=None if source.allowed_hosts is None else AllowedHosts(source.allowed_hosts),
    )
