"""The caches in a dataset. Each is one part, named after its graph."""

import json
from dataclasses import dataclass
from urllib.parse import quote

import polars as pl

from quadflow.datasets.catalog import Catalog
from quadflow.datasets.version import Version
from quadflow.errors import UsageError

# Stands for a spec's own bootstrap, whose cache stays the same one while its table changes.
OWN = "own"


@dataclass(frozen=True)
class Cache:
    graph: str
    spec_id: str
    bootstrap: str  # `OWN`, or else the digest of the table that a run was given.
    spec_digest: str
    fingerprint: str  # Of the spec, the bootstrap's table, and what later queries read of the datasets.
    loaded: float  # In seconds since 1970.
    sample: str  # The bootstrap's first cells.
    rows: list[list[int]]  # How many each generator was given, and how many it returned.
    is_the_specs: bool  # Whether the spec alone, and no parameter, chose its bootstrap and its graph.
    quads: int = 0


def caches_in(version: Version) -> dict[str, Cache]:
    """By their graphs. A part that another kind of spec left is none of them."""
    parts = ((json.loads(details), quads) for details, quads in version.parts["details", "quads"].iter_rows())
    return {own["cache"]["graph"]: Cache(**own["cache"] | {"quads": quads}) for own, quads in parts if "cache" in own}


def default_graph(name: str, spec_id: str | None, bootstrap: str) -> str:
    steps = [name, spec_id and quote(spec_id, safe=""), None if bootstrap == OWN else bootstrap[:16]]
    return ":".join(["urn:quadflow:cache", *filter(None, steps)])


def refuse_if_taken(graph: str, catalog: Catalog, own: str) -> None:
    """A query sees a named graph across all datasets, so another's quads would mix with the cache."""
    for name in sorted(set((catalog.storage / "datasets").folders()) - {own}):
        if any(
            quads.select((pl.col("g") == f"<{graph}>").any()).item()
            for quads in catalog.dataset(name).current().frames(["g"])
        ):
            raise UsageError(f"The graph <{graph}> is not empty: the dataset {name!r} has quads in it. Name another.")
