"""Single resources across datasets: what they are called, and the statements that they are in."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

from quadflow.datasets.version import Quads, Version
from quadflow.rdf.spelling import QUAD_COLUMNS
from quadflow.sparql.engine.sources import read
from quadflow.sparql.keys import distinct

# A literal's quote sorts before the first character of any node. Row groups' statistics can answer a comparison.
LEADS_TO_NODE = pl.col("o") >= "<"

# The local names of the properties by which people know a resource. The earlier one makes the better title.
_NAMING = ["preflabel", "label", "name|title", "(?!alt|hidden).*(label|name|title)", "alt.*(label|name|title)"]
_NAMING += ["id|identifier|code|notation"]
_TITLE_RANKS = len(_NAMING)
_NAMING += [".*(label|name|title|identifier|code)"]  # Such as a hidden label or a country's code, which titles nothing.
_LONGEST_NAME = 300


@dataclass(frozen=True)
class Statements:
    rows: pl.DataFrame  # g, s, p, o and stated_by, which lists each `dataset` with its `parts`.
    names: dict[str, str]
    has_more: bool


def naming_ranks(sources: Sequence[Quads]) -> dict[str, int]:
    """The properties whose values name or identify their subjects. A better one has a lower number."""
    ranks = {}
    for predicate in {name for source in sources for name in source.predicates}:
        local_name = re.split("[#/:]", predicate[:-1])[-1].lower()
        if fitting := [rank for rank, pattern in enumerate(_NAMING) if re.fullmatch(pattern, local_name)]:
            ranks[predicate] = fitting[0]
    return ranks


def names_of(sources: Sequence[Quads], nodes: pl.Series) -> dict[str, str]:
    """The best name of each node that has one, as a literal."""
    ranks = {predicate: rank for predicate, rank in naming_ranks(sources).items() if rank < _TITLE_RANKS}
    if not ranks or nodes.is_empty():
        return {}
    name = pl.col("o")
    rows = pl.concat(_about(source, nodes.unique(), ranks).select("s", "p", "o") for source in sources)
    found = read(rows.filter(~LEADS_TO_NODE, name.str.len_chars() <= _LONGEST_NAME, ~name.str.starts_with('""')))
    is_foreign = name.str.contains(r'"@[\w-]+\z') & ~name.str.contains(r'"@en(-[\w-]+)?\z')
    best = found.sort(pl.col("p").replace_strict(ranks, return_dtype=pl.UInt8), is_foreign, name)
    return dict(best.unique("s", keep="first").select("s", "o").iter_rows())


def statements(sources: Sequence[Quads], node: str, position: str, offset: int, most: int) -> Statements:
    """A page of the statements with the node as "s" or as "o". The properties take turns, so none is crowded out."""
    if not sources:
        return Statements(pl.DataFrame(), {}, has_more=False)

    def stated_in(source: Quads) -> pl.LazyFrame:
        rows = _about(source, pl.Series([node])) if position == "s" else source.scan().filter(pl.col("o") == node)
        return rows.select(*QUAD_COLUMNS, "part", dataset=pl.lit(source.name))

    stated = read(pl.concat(map(stated_in, sources)))
    quads = distinct(stated.select(QUAD_COLUMNS).drop(position))
    turns = quads.with_columns(turn=pl.int_range(pl.len()).over("p")).filter(pl.col("turn") < offset + most)
    page = turns.sort("turn", "p").slice(offset, most)
    other = "o" if position == "s" else "s"
    rows = (
        stated.filter(pl.col(other).is_in(page[other].implode()))
        .join(page, on=quads.columns, how="semi", nulls_equal=True)
        .group_by(*QUAD_COLUMNS, "dataset")
        .agg(parts=pl.col("part").unique().sort())
        .group_by(QUAD_COLUMNS)
        .agg(stated_by=pl.struct("dataset", "parts").sort_by("dataset"))
        .sort("p", other, "g")
    )
    nodes = pl.Series([node, *(term for term in rows[other] if not term.startswith('"'))])
    return Statements(rows, names_of(sources, nodes), quads.height > offset + most)


def _about(source: Quads, subjects: pl.Series, predicates: Collection[str] | None = None) -> pl.LazyFrame:
    if isinstance(source, Version):
        return source.scan_about(subjects, predicates)
    return source.scan(predicates).filter(pl.col("s").is_in(subjects.implode()))
