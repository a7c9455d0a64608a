"""Reading the state that a map spec committed in storage format 1."""

import hashlib
import json
from dataclasses import replace
from typing import Any

import msgspec
import polars as pl

from quadflow.datasets.version import Version
from quadflow.kinds.map.spec import SourceSpec
from quadflow.kinds.map.state import MapState, PartDetails
from quadflow.records.replica import Replica, Segment
from quadflow.records.watermarks import Watermark


def upgrade(version: Version) -> Version:
    """An incremental source's fetches become the segments of its replica, which the next run joins and indexes."""
    details = [_details(json.loads(text)) for text in version.parts["details"]]
    segments: dict[str, list[Segment]] = {}
    for item in sorted((part.input for part in details), key=lambda item: item.arrival):
        if item.replica and item.stored:
            number = 1 if item.part == item.file + item.fragment else item.arrival
            segments.setdefault(item.replica, []).append(Segment(number, item.stored, item.digest, item.size))
    watermarks = msgspec.convert(version.state.get("watermarks", {}), dict[str, Watermark | None])
    state = MapState({key: Replica(tuple(fetches), watermarks.get(key)) for key, fetches in segments.items()})
    texts = pl.Series([msgspec.json.encode(part).decode() for part in details], dtype=pl.String)
    upgraded = replace(version, state=json.loads(msgspec.json.encode(state)))
    return upgraded.with_parts(version.parts.with_columns(details=texts))


def replica_key(source: SourceSpec) -> str:
    """The key under which format 1 stored an incremental source's watermark."""
    assert source.incremental
    asked = ", ".join(map(repr, [source.url, source.sql, source.connection, source.query, source.records]))
    incremental = f"IncrementalSpec(key={source.incremental.key!r}, parameter={source.incremental.parameter!r})"
    return hashlib.sha256(f"({asked}, {incremental})".encode()).hexdigest()[:32]


def name_suffix(*values: str | dict[str, str] | None) -> str:
    """What tells two fetches from one place apart. It must not change, since a mapping's `files` may hold it."""
    return hashlib.sha256(repr(values).encode()).hexdigest()[:6]


def _details(stored: dict[str, Any]) -> PartDetails:
    item = stored["import"]
    item["fragment"] = item["part"].removeprefix(item["file"]).removesuffix(f" ({item['arrival']})")
    item["replica"] = item["origin"]
    item["options"] |= item["fixed_options"]
    if item["options"].get("quotes"):  # It was the default.
        del item["options"]["quotes"]
    return msgspec.convert(stored, PartDetails)
