"""A comparison made ready for two sides' values. It gives distances in bulk, and keys that near pairs share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cache, cached_property

import numpy as np

from quadflow.linking.arrays import Array, runs, spans, starts_of
from quadflow.linking.engine.transforms import code_units
from quadflow.linking.entities import Values
from quadflow.linking.model import SIDES, SOURCE, TARGET, Dialect, ValueComparison, settings_of

MOST_VALUE_PAIRS = 1_000_000

# For a side and some of its rows: which of those rows, by position, has which key.
RowKeys = Callable[[int, Array], tuple[Array, Array]]


class DistanceMeasure(ABC):
    """The base of all metrics. A row is one value of an entity, and the nearest two rows of a pair count."""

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

    @property
    def operands(self) -> tuple[int, int]:
        """The sides whose values are the metric's first and second operand."""
        return (TARGET, SOURCE) if self.compare.flipped != self.settings.get("reverse", False) else (SOURCE, TARGET)

    @abstractmethod
    def between(self, a: Array, b: Array) -> Array:
        """The distances between rows of the source and rows of the target."""

    def may_be_within(self, a: Array, b: Array, limit: float) -> Array:
        """A cheap test that is true for at least those pairs of rows whose distance is within the limit."""
        return self.between(a, b) <= limit

    def keys(self, limit: float) -> tuple[str, RowKeys] | None:
        """Keys of which any two rows within the limit share one, and the method's name."""
        return None

    def unreadable(self, side: int) -> Array:
        """The rows whose values are not of the kind that the metric compares."""
        return np.zeros(0, np.int64)

    def distances(self, i: Array, j: Array) -> Array:
        """The distances between entities, with NaN where one has no value."""
        distances = self.nearest(i, j)
        if self._blank:
            distances[self._blank[SOURCE][i] & self._blank[TARGET][j]] = self.worst
        return distances

    def nearest(self, i: Array, j: Array) -> Array:
        """The distance of the nearest two rows of each pair of entities."""
        if self._is_single:
            return self.between(i, j)
        result = np.full(len(i), np.nan)
        for pairs, starts, a, b in self.row_pairs(i, j):
            result[pairs] = np.minimum.reduceat(self.between(a, b), starts)
        return result

    def may_be_near(self, i: Array, j: Array, limit: float) -> Array:
        """`may_be_within` for pairs of entities."""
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
            rows, a, b = sizes[pairs], self._starts[0][i[pairs]], self._starts[1][j[pairs]]
            starts = starts_of(rows)
            if starts[-1] > len(pairs):
                down, across = np.divmod(spans(np.zeros_like(rows), rows), np.repeat(widths[pairs], rows))
                a, b = np.repeat(a, rows) + down, np.repeat(b, rows) + across
            yield pairs, starts[:-1], a, b

    @cached_property
    def _blank(self) -> list[Array] | None:
        """For each side, the entities with only empty values, if both have some. Two of them have nothing in common."""
        if self.compare.has_constants or not all((texts == "").any() for texts in self.texts):
            return None
        blank = [counts > 0 for counts in self.counts]
        for side in SIDES:
            blank[side][self.owners[side][(self.texts[side] != "").to_numpy()]] = False
        return blank

    @cached_property
    def _starts(self) -> list[Array]:
        return [starts_of(counts) for counts in self.counts]

    @cached_property
    def _is_single(self) -> bool:
        return all((counts == 1).all() for counts in self.counts)


class PairwiseMeasure(DistanceMeasure):
    """For a rare metric that has no form for whole columns. It is computed once for each distinct pair of texts."""

    cost = 1000.0

    @abstractmethod
    def distance(self, first: str, second: str) -> float: ...

    def between(self, a: Array, b: Array) -> Array:
        first, second = (code_units(self.texts[side].gather((a, b)[side])) for side in self.operands)
        return np.fromiter(map(cache(self.distance), first, second), np.float64, len(a))


class Constant(DistanceMeasure):
    worst = math.inf

    def between(self, a: Array, b: Array) -> Array:
        return np.full(len(a), float(self.settings["value"]))


def mixed(*parts: Array | int) -> Array:
    """One key for several. Two that happen to be equal only cost a needless candidate."""
    key = np.zeros(1, np.uint64)
    for part in parts:
        key = (key ^ np.atleast_1d(part).astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(0x632BE59B)
        key ^= key >> np.uint64(29)
    return key * np.uint64(0xBF58476D1CE4E5B9)
