"""What datasets are made of: their classes and properties, and how the classes connect.

Repeats and graph names do not count. Each count is made once for a version, so it does without the engine's cache.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from quadflow.core.batches import batches_by_size
from quadflow.query.resources import LEADS_TO_NODE
from quadflow.rdf.vocabulary import RDF_TYPE
from quadflow.sparql.engine.answers import Rows, answer
from quadflow.sparql.engine.sources import Source, read
from quadflow.sparql.parser import parse

LINKS_A_STEP = 1_000_000
NO_LINKS = pl.DataFrame(schema={**dict.fromkeys(["source", "property", "target"], pl.String()), "count": pl.Int64()})


def classes(sources: Sequence[Source]) -> pl.DataFrame:
    """`term` and `count`."""
    return _counted(sources, "?term", "?node a ?term")


def properties(sources: Sequence[Source]) -> pl.DataFrame:
    """`term` and `count`."""
    return _counted(sources, "?term", "?node ?term ?value")


def link_steps(sources: Sequence[Source]) -> list[tuple[str, ...]]:
    """The properties that lead to nodes, in groups whose links can be counted in about a second."""
    predicates = {name for source in sources for name in source.predicates} - {RDF_TYPE}
    rows = pl.concat(_Links(source).scan(predicates).select("p") for source in sources)
    return batches_by_size(dict(read(rows.group_by("p").len().sort("len", "p")).iter_rows()), LINKS_A_STEP)


def links(sources: Sequence[Source], predicates: Collection[str]) -> pl.DataFrame:
    """`source`, `property`, `target` and `count`. The target is null for nodes that have no class here."""
    pattern = f"""
        VALUES ?property {{ {" ".join(predicates)} }}
        ?node a ?source ; ?property ?other
        OPTIONAL {{ ?other a ?target }}
    """
    return _counted(list(map(_Links, sources)), "?source ?property ?target", pattern)


def ranked(counts: pl.DataFrame) -> pl.DataFrame:
    """The most frequent first."""
    return counts.sort(-pl.col("count"), *counts.drop("count").columns)


def _counted(sources: Sequence[Source], keys: str, pattern: str) -> pl.DataFrame:
    rows = answer(parse(f"SELECT {keys} (COUNT(*) AS ?count) {{ {pattern} }} GROUP BY {keys}"), sources)
    assert isinstance(rows, Rows)
    return rows.frame.with_columns(pl.col("count").str.extract(r"([0-9]+)").cast(pl.Int64))


@dataclass(frozen=True)
class _Links:
    """A source without its literals. Unlike a FILTER, this lets a scan skip the row groups that have nothing else."""

    source: Source

    @property
    def predicates(self) -> Mapping[str, int]:
        return self.source.predicates

    def scan(self, predicates: Collection[str] | None = None) -> pl.LazyFrame:
        return self.source.scan(predicates).filter(LEADS_TO_NODE)
