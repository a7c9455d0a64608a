"""The state of caches in storage format 1, and how it is found again.

That format named things after hashes of Python's `repr`. They are computed here only to recognise what it stored.
"""

import hashlib
import json
from collections.abc import Collection
from typing import Any

import polars as pl

from quadflow.datasets.version import Version
from quadflow.kinds.cache.caches import OWN, CacheRecord, StepRecord
from quadflow.kinds.cache.spec import StepGenerator


def upgrade(version: Version) -> Version:
    """The version with each part's details as a `CacheRecord`. None is fresh, since nothing says what its load read."""
    details = [_cache(json.loads(text)["cache"]).as_json() for text in version.parts["details"]]
    return version.with_parts(version.parts.with_columns(details=pl.Series(details, dtype=pl.String)))


def _cache(stored: dict[str, Any]) -> CacheRecord:
    graph, bootstrap = stored["graph"], stored["bootstrap"]
    return CacheRecord(
        spec_id=stored["spec_id"],
        bootstrap=bootstrap,
        has_named_graph=not (stored["is_the_specs"] if bootstrap == OWN else graph.endswith(f":{bootstrap[:16]}")),
        loaded=stored["loaded"],
        sample=stored["sample"],
        steps=[StepRecord(None, given, returned) for given, returned in stored["rows"]],
    )


def table_digest(columns: Collection[str], sorted_rows: str) -> str:
    """What stood for a bootstrap that a run was given. It is also in the name of that cache's graph."""
    return hashlib.sha256((repr(sorted(columns)) + sorted_rows).encode()).hexdigest()[:32]


def answers_folder(generator: StepGenerator, code: list[bytes]) -> str:
    key = generator.row_wise and generator.row_wise.key
    return _name(generator.url, generator.connection, generator.python, code, key)


def input_header(columns: Collection[str], wanted: Collection[str]) -> str:
    """What came before a key's rows in the digest under which their answer was saved."""
    return repr([sorted(columns), sorted(wanted)])


def copy_mark(address: str, graph: str) -> str:
    """The file which said that a store's graph is this spec's."""
    return f"copies/{_name(address, graph)}"


def _name(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:32]
