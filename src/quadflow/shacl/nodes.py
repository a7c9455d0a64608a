"""Sets of focus nodes, and their values. A node is known by its position, so that counting needs no strings."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np
import polars as pl

from quadflow.core.columns import positions, where
from quadflow.sparql.keys import distinct, find, is_unique, numbered


class NodeSet:
    """Distinct terms."""

    def __init__(self, terms: pl.Series) -> None:
        self.terms = terms

    @classmethod
    def of(cls, columns: Iterable[pl.Series]) -> "NodeSet":
        return cls(distinct(pl.concat([pl.Series(dtype=pl.String), *columns]).to_frame()).to_series())

    def __len__(self) -> int:
        return len(self.terms)

    def find(self, terms: pl.Series) -> pl.Series:
        """The position of each term, or null."""
        seed, keys = self._hashes
        found = find(terms.hash(seed), keys)
        return where(self.terms.gather(found) == terms, found)

    def has(self, terms: pl.Series) -> pl.Series:
        return self.find(terms).is_not_null()

    @cached_property
    def _hashes(self) -> tuple[int, pl.Series]:
        """A seed under which no two terms collide, and their hashes."""
        return next((seed, keys) for seed in count() if is_unique(keys := self.terms.hash(seed)))


@dataclass(frozen=True)
class DistinctValues:
    nodes: NodeSet
    numbers: pl.Series  # For each value, its position among the nodes.


@dataclass(frozen=True)
class ValueNodes:
    """Distinct pairs of a focus node's position and a term."""

    focus: NodeSet
    rows: pl.Series
    terms: pl.Series

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def pairs(self) -> pl.DataFrame:
        return pl.DataFrame({"row": self.rows, "value": self.terms})

    @cached_property
    def distinct(self) -> DistinctValues:
        if self.terms is self.focus.terms:
            return DistinctValues(self.focus, positions(len(self)))
        numbering = numbered(self.terms.to_frame())
        return DistinctValues(NodeSet(self.terms.gather(numbering.firsts)), numbering.numbers)

    def tally(self, counts: pl.Series | None = None) -> pl.Series:
        """For each focus node, how many values it has, or how many of them count."""
        rows = self.rows if counts is None else self.rows.filter(counts)
        return pl.Series(np.bincount(rows.to_numpy(), minlength=len(self.focus)))
