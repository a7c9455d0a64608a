"""A change to some sources, as those who work from it see it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from quadflow.sparql.engine.sources import FrameSource, Source

NO_TRIPLES = pl.DataFrame(schema=dict.fromkeys("spo", pl.String))
_FEW_TERMS = 1_000


class RecomputeError(Exception):
    """Why a result cannot be worked out from a change. Whoever catches it computes the whole result, and says why."""


class LargeChangeError(RecomputeError):
    """Working from the change would be sound, but slower."""


@dataclass(frozen=True)
class Change:
    """Frames of s, p and o. A triple that only moved to another graph is both added and removed."""

    before: Sequence[Source]
    after: Sequence[Source]
    added: pl.DataFrame
    removed: pl.DataFrame
    most: int  # Once it concerns more statements or nodes than this, computing everything is quicker.

    @cached_property
    def touched(self) -> pl.DataFrame:
        return pl.concat([self.added, self.removed])

    @property
    def either(self) -> list[Source]:
        """All that was there before or is there after."""
        return [*self.after, FrameSource(self.removed)]


def limit(size: int, most: int) -> None:
    if size > most:
        raise LargeChangeError("the change reaches too much of the data")


def narrowed(rows: pl.LazyFrame, column: str, terms: pl.Series) -> pl.LazyFrame:
    """The rows with one of the terms in a column. A short list lets a scan skip row groups; a long one slows it."""
    terms = terms.unique()
    if len(terms) <= _FEW_TERMS:
        return rows.filter(pl.col(column).is_in(terms.implode()))
    return rows.join(terms.to_frame(column).lazy(), on=column, how="semi")


def among(rows: pl.LazyFrame, triples: pl.DataFrame) -> pl.LazyFrame:
    """The rows that state one of the triples."""
    for column in "pso":
        if triples[column].n_unique() <= _FEW_TERMS:
            rows = narrowed(rows, column, triples[column])
    return rows.join(triples.lazy().select("s", "p", "o"), on=["s", "p", "o"], how="semi")


def without(rows: pl.DataFrame, triples: pl.DataFrame) -> pl.DataFrame:
    return rows.join(triples, on=["s", "p", "o"], how="anti", maintain_order="left") if triples.height else rows
