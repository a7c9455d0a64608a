"""A comparison made ready for two sides' values. It gives distances in bulk, and keys that near pairs share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
import polars as pl

from quadflow.linking.engine.arrays import Array, runs, spans, starts_of
from quadflow.linking.model import SIDES, Dialect, ValueComparison, settings_of
from quadflow.linking.sources.entities import Values

MOST_VALUE_PAIRS = 1_000_000

# For a side and some of its rows: which of those rows, by position, has which key.
RowKeys = Callable[[int, Array], tuple[Array, Array]]


class DistanceMeasure(ABC):
    """A row is one value of an entity, and the nearest two rows of a pair count."""

    cost = 1.0  # Of `may_be_within` for one pair, where 1 is about 15 ns.
    worst = 1.0  # No distance is larger.

    def __init__(
        self, compare: ValueComparison, dialect: Dialect, values: tuple[Values, Values], sizes: tuple[int, int]
    ):
        self.compare = compare
        self.dialect = dialect
        self.settings = settings_of(compare)
        self.owners = [side["e"].to_numpy() for side in values]
        self.texts = [side["v"] for side in values]
        self.counts = [np.bincount(self.owners[side], minlength=sizes[side]) for side in SIDES]

    @abstractmethod
    def between(self, a: Array, b: Array) -> Array:
        """The distances between rows of the source and rows of the target."""

    def may_be_within(self, a: Array, b: Array, limit: float) -> Array:
        """True for at least the rows that are."""
        return self.between(a, b) <= limit

    def keys(self, limit: float) -> tuple[str, RowKeys] | None:
        """Keys of which any two rows within the limit share one, and the method's name."""
        return None

    def unreadable(self, side: int) -> pl.Series:
        """The values that are not of the kind that the metric compares."""
        return self.texts[side].clear()

    def distances(self, i: Array, j: Array) -> Array:
        """Between entities. NaN where one has no value."""
        if self._is_single:
            return self.between(i, j)
        result = np.full(len(i), np.nan)
        for pairs, starts, a, b in self.row_pairs(i, j):
            result[pairs] = np.minimum.reduceat(self.between(a, b), starts)
        return result

    def may_be_near(self, i: Array, j: Array, limit: float) -> Array:
        if limit >= self.worst:
            return ~self.lacking(i, j)
        if self._is_single:
            return self.may_be_within(i, j, limit)
        result = np.zeros(len(i), bool)
        for pairs, starts, a, b in self.row_pairs(i, j):
            result[pairs] = np.logical_or.reduceat(self.may_be_within(a, b, limit), starts)
        return result

    def lacking(self, i: Array, j: Array) -> Array:
        result: Array = (self.counts[0][i] == 0) | (self.counts[1][j] == 0)
        return result

    def rows_of(self, side: int, entities: Array) -> tuple[Array, Array]:
        """The rows of some entities, and whose each is."""
        counts = self.counts[side][entities]
        return spans(self._starts[side][entities], counts), np.repeat(entities, counts)

    def row_pairs(self, i: Array, j: Array) -> Iterator[tuple[Array, Array, Array, Array]]:
        """In bounded pieces: the pairs that have values, where each one's rows start, and those rows."""
        widths = self.counts[1][j]
        sizes = self.counts[0][i] * widths
        present = np.flatnonzero(sizes)
        for run in runs(sizes[present], MOST_VALUE_PAIRS):
            pairs = present[run]
            own, a, b = sizes[pairs], self._starts[0][i[pairs]], self._starts[1][j[pairs]]
            starts = starts_of(own)
            if starts[-1] > len(pairs):
                down, across = np.divmod(spans(np.zeros_like(own), own), np.repeat(widths[pairs], own))
                a, b = np.repeat(a, own) + down, np.repeat(b, own) + across
            yield pairs, starts[:-1], a, b

    @cached_property
    def _starts(self) -> list[Array]:
        return [starts_of(counts) for counts in self.counts]

    @cached_property
    def _is_single(self) -> bool:
        return all((counts == 1).all() for counts in self.counts)


def mixed(*parts: Array | int) -> Array:
    """One key for several. Two that happen to be equal only cost a needless candidate."""
    key = np.zeros(1, np.uint64)
    for part in parts:
        key = (key ^ np.atleast_1d(part).astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(0x632BE59B)
        key ^= key >> np.uint64(29)
    return key * np.uint64(0xBF58476D1CE4E5B9)
