"""The pairs that people have rejected, as a version of a dataset of links records them."""

from collections.abc import Collection

import msgspec
import polars as pl

from quadflow.datasets.version import Quads, Version, details_in

_PAIRS = pl.Schema({"source": pl.String, "target": pl.String})


class _Selection(msgspec.Struct):
    predicate: str


class _Linkage(msgspec.Struct):
    """What every layout of `LinkageState` has. Reading the whole would import the engine that scores pairs."""

    selection: _Selection
    links: str


def rejected_in(links: pl.DataFrame) -> pl.DataFrame:
    """The IRIs of the rejected pairs in a linkage's table of links, in order."""
    return links.filter(verdict="reject").select(_PAIRS.names()).sort(_PAIRS.names())


def rejected_pairs(dataset: Quads, predicates: Collection[str]) -> pl.DataFrame:
    """The IRIs of the pairs that must not be linked by these predicates. Only a link spec's dataset has any."""
    pairs = [_PAIRS.to_frame()]
    if isinstance(dataset, Version) and dataset.owner.kind == "link":
        for linkage in details_in(dataset.parts, _Linkage).values():
            if linkage.selection.predicate in predicates:
                pairs.append(rejected_in(dataset.storage.get_frame(linkage.links, [*_PAIRS, "verdict"])))
    return pl.concat(pairs)
