"""The caches in a dataset. Each is one part, named after its graph."""

import re
from dataclasses import dataclass, replace
from urllib.parse import quote

import msgspec
import polars as pl

from quadflow.datasets.catalog import Catalog
from quadflow.datasets.version import Version
from quadflow.errors import UsageError
from quadflow.kinds.cache.spec import CacheSpec
from quadflow.specs.spec import Spec

# Stands for a spec's own bootstrap, whose cache stays the same one while its table changes.
OWN = "own"
_GRAPHS = "urn:quadflow:cache"
_DEFAULT_GRAPH = re.compile(rf"{_GRAPHS}:[^:]+(?P<rest>.*)")


class StepRecord(msgspec.Struct, frozen=True):
    """What one step of a load did."""

    generator: str | None  # The fingerprint of its address. None if storage format 1 did not say.
    given: int
    returned: int
    skipped: int = 0  # The rows in which an `on_error` skipped a value.
    rejects: str | None = None  # The file that lists them, in the dataset's folder.


class DatasetRead(msgspec.Struct, frozen=True):
    """What a load's queries, nodegroups and lookups read of one dataset."""

    data_id: str
    predicates: list[str] | None  # None stands for all of them.
    digest: str  # Of the statements with those predicates.


class CacheRecord(msgspec.Struct, frozen=True, kw_only=True):
    """What is recorded about a cache, as the details of its part."""

    spec_id: str
    bootstrap: str  # `OWN`, or else the digest of the table that a run was given.
    has_named_graph: bool  # Whether a run's parameter chose its graph.
    loaded: float  # In seconds since 1970.
    sample: str  # The bootstrap's size and first cells.
    stated: str | None = None  # The fingerprint of how the spec states the bootstrap, without comments.
    steps: list[StepRecord] = []
    reads: dict[str, DatasetRead] = {}

    @property
    def is_the_specs(self) -> bool:
        """Whether the spec alone, and no parameter, chose its bootstrap and its graph."""
        return self.bootstrap == OWN and not self.has_named_graph

    def as_json(self) -> str:
        return msgspec.json.encode(self).decode()


@dataclass(frozen=True)
class StoredCache:
    part: str  # The graph that its quads are in.
    fingerprint: str | None  # Of the steps, the ontologies and the bootstrap. None if its files were damaged.
    quads: int
    details: CacheRecord


def caches_in(version: Version) -> dict[str, StoredCache]:
    """The caches by their graphs. The version must be as the kind sees it."""
    rows = version.parts.select("part", "fingerprint", "quads", "details").iter_rows()
    return {
        part: StoredCache(part, fingerprint, quads, msgspec.json.decode(details, type=CacheRecord))
        for part, fingerprint, quads, details in rows
    }


def caches_of(spec: Spec[CacheSpec], version: Version) -> dict[str, StoredCache]:
    """The caches by the graphs that they belong in. A default graph has the spec's name, so a rename moves it."""
    stored, found = caches_in(version), {}
    for graph, cache in stored.items():
        spec_id = spec.model.current_id(spec.name, cache.details.spec_id)
        default = _DEFAULT_GRAPH.fullmatch(graph)
        is_chosen = cache.details.has_named_graph or graph == spec.model.graph
        home = graph if is_chosen or not default else f"{_GRAPHS}:{spec.name}{default['rest']}"
        if home in stored or home in found or version.damaged_files:
            home = graph
        found[home] = replace(cache, details=msgspec.structs.replace(cache.details, spec_id=spec_id))
    return found


def default_graph(name: str, spec_id: str | None, bootstrap: str) -> str:
    """`spec_id` is None for a file's first or only spec."""
    segments = [_GRAPHS, name]
    if spec_id:
        segments.append(quote(spec_id, safe=""))
    if bootstrap != OWN:
        segments.append(bootstrap[:16])
    return ":".join(segments)


def refuse_if_taken(graph: str, catalog: Catalog, name: str) -> None:
    """A query sees a named graph across all datasets, so another's quads in it would mix with the cache."""
    for other in sorted(set((catalog.storage / "datasets").folders()) - {name}):
        in_graph = catalog.dataset(other).current().scan().filter(pl.col("g") == f"<{graph}>")
        if in_graph.select("g").head(1).collect().height:
            raise UsageError(f"The graph <{graph}> is not empty: the dataset {other!r} has quads in it. Name another.")
