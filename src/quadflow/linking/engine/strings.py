"""Metrics on the characters of strings."""

import math
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cpdist

from quadflow.linking.arrays import Array, firsts, runs, starts_of
from quadflow.linking.engine.measures import DistanceMeasure, RowKeys
from quadflow.linking.engine.transforms import code_units, plain_letters
from quadflow.linking.model import SOURCE, TARGET

# A string that allows more edits than this would have too many keys, so only its length is one.
MOST_EDITS = 6


class Strings:
    """One side's values, in the forms that the metrics work on."""

    def __init__(self, texts: pl.Series) -> None:
        self.texts = code_units(texts).rechunk()
        self.lengths = self.texts.str.len_chars().to_numpy().astype(np.int64)
        self.starts = starts_of(self.lengths)

    @cached_property
    def codes(self) -> Array:
        return np.frombuffer(self.texts.str.join("").item().encode("utf-32-le"), "<u4")

    @cached_property
    def sketches(self) -> Array:
        """For each of 32 classes of characters, a bit if the string has one of them, and another if it has two."""
        sketches = np.zeros((len(self.lengths), 8), np.uint8)
        for run in runs(self.lengths + 32, 2_000_000):
            cells = np.repeat(np.arange(run.stop - run.start) * 32, self.lengths[run])
            cells += self.codes[self.starts[run.start] : self.starts[run.stop]] & 31
            counts = np.bincount(cells, minlength=(run.stop - run.start) * 32)
            sketches[run] = np.hstack([np.packbits(counts > most).reshape(-1, 4) for most in (0, 1)])
        return sketches.view(np.uint64)[:, 0]


class Equality(DistanceMeasure):
    @cached_property
    def _ids(self) -> list[Array]:
        texts = pl.concat(self.texts)
        if self.compare.metric == "relaxedEquality":
            texts = plain_letters(texts.str.to_lowercase())
        return np.split(texts.rank("dense").to_numpy(), [len(self.texts[0])])

    def between(self, a: Array, b: Array) -> Array:
        is_equal = self._ids[0][a] == self._ids[1][b]
        return np.where(is_equal == (self.compare.metric == "inequality"), 1.0, 0.0)

    def keys(self, limit: float) -> tuple[str, RowKeys] | None:
        if self.compare.metric == "inequality":
            return None
        return "equality join", lambda side, rows: (np.arange(len(rows)), self._ids[side][rows])


class Characters(DistanceMeasure):
    cost = 2.0

    @cached_property
    def strings(self) -> list[Strings]:
        return [Strings(texts) for texts in self.texts]

    def most_shared(self, a: Array, b: Array) -> tuple[Array, Array, Array]:
        """At least as many characters as two strings have in common, and their lengths."""
        left, right = self.strings
        ours, theirs, our_length, their_length = left.sketches[a], right.sketches[b], left.lengths[a], right.lengths[b]
        shared = np.minimum(
            our_length - np.bitwise_count(ours & ~theirs), their_length - np.bitwise_count(theirs & ~ours)
        )
        return shared, our_length, their_length


class Jaro(Characters):
    @property
    def _bonus(self) -> float:
        return 0.1 if self.compare.metric == "jaroWinkler" else 0.0

    def between(self, a: Array, b: Array) -> Array:
        from quadflow.linking.engine.kernels import jaro

        left, right = self.strings
        return 1 - jaro(left.codes, left.starts, right.codes, right.starts, a, b, self._bonus)

    def may_be_within(self, a: Array, b: Array, limit: float) -> Array:
        """The bound takes every shared character to match, in order."""
        shared, ours, theirs = self.most_shared(a, b)
        gap = limit / (1 - 4 * self._bonus)
        result: Array = shared * (ours + theirs) >= (2 - 3 * gap) * ours * theirs
        return result

    def keys(self, limit: float) -> tuple[str, RowKeys] | None:
        from quadflow.linking.engine.tokens import Bags, grams

        # Even if all of the other string matches, this share of each must.
        share = 1 - 3 * limit / (1 - 4 * self._bonus)
        if share < 0.5:
            return None
        bags = Bags.of([grams(side.texts, 1) for side in self.strings], list(map(len, self.texts)), repeats=True)
        return "prefix filter", bags.prefixes(share)


class Edits(Characters):
    """`levenshteinDistance` counts edits, and `levenshtein` divides them by the longer length."""

    @property
    def _is_relative(self) -> bool:
        return self.compare.metric == "levenshtein"

    @property
    def worst(self) -> float:  # type: ignore[override]
        return 1.0 if self._is_relative else math.inf

    def between(self, a: Array, b: Array) -> Array:
        left, right = self.strings
        edits: Array = cpdist(
            left.texts.gather(a).to_list(),
            right.texts.gather(b).to_list(),
            scorer=Levenshtein.distance,
            dtype=np.float64,
        )
        return edits / np.maximum(np.maximum(left.lengths[a], right.lengths[b]), 1) if self._is_relative else edits

    def may_be_within(self, a: Array, b: Array, limit: float) -> Array:
        shared, ours, theirs = self.most_shared(a, b)
        longer = np.maximum(ours, theirs)
        result: Array = longer - shared <= (limit * longer if self._is_relative else limit)
        return result

    def keys(self, limit: float) -> tuple[str, RowKeys] | None:
        """PassJoin: cut a target into one segment more than it may have edits, and a near source holds one whole."""
        lengths = [np.unique(side.lengths).tolist() for side in self.strings]
        if len(lengths[SOURCE]) * len(lengths[TARGET]) > 1_000_000:
            return None
        cuts = {length: self._segments(length, limit) for length in lengths[TARGET]}
        offered = [
            (length, start, size, length, n)
            for length, pieces in cuts.items()
            for n, (start, size) in enumerate(pieces)
        ]
        sought = [
            (length, start + shift, size, other, n)
            for length in lengths[SOURCE]
            for other, pieces in cuts.items()
            if abs(length - other) <= (edits := self._edits(max(length, other), limit))
            for n, (start, size) in enumerate(pieces[: edits + 1])
            for shift in _shifts(length, other, edits, n, start, size)
        ]
        columns = dict.fromkeys(["length", "start", "size", "whole", "segment"], pl.Int64)
        tables = [pl.DataFrame(rows, columns, orient="row") for rows in (sought, offered)]

        def keys(side: int, rows: Array) -> tuple[Array, Array]:
            strings = self.strings[side]
            values = pl.DataFrame({"text": strings.texts.gather(rows), "length": strings.lengths[rows]})
            piece = pl.col("text").str.slice(pl.col("start"), pl.col("size")).hash()
            joined = values.lazy().with_row_index("row").join(tables[side].lazy(), on="length")
            found = joined.select("row", key=piece ^ (pl.col("whole") * 64 + pl.col("segment")).hash()).collect()
            return found["row"].to_numpy(), found["key"].to_numpy()

        return "segment filter", keys

    def _edits(self, longer: int, limit: float) -> int:
        return math.floor(limit * longer + 1e-9 if self._is_relative else limit)

    def _segments(self, length: int, limit: float) -> list[tuple[int, int]]:
        """The starts and sizes of a target's segments. A longer source allows more edits, so it takes more."""
        edits = math.floor(limit * length / (1 - limit) + 1e-6 if self._is_relative else limit)
        if edits >= length or edits > MOST_EDITS:
            return [(0, 0)]
        ends = [length * n // (edits + 1) for n in range(edits + 2)]
        return [(start, end - start) for start, end in pairwise(ends)]


def _shifts(length: int, other_length: int, edits: int, segment: int, start: int, size: int) -> list[int]:
    """How far from its place in a target the first whole segment can stand in a source of this length.

    It has at most as many edits before it as there are segments before it, and the rest after it.
    """
    if not size:
        return [0]
    return [
        shift
        for shift in range(-segment, segment + 1)
        if abs(length - other_length - shift) <= edits - segment and 0 <= start + shift <= length - size
    ]


class SoftJaccard(Edits):
    """Jaccard, after each value of the first operand gave way to the values of the second within some edits."""

    cost = 20.0
    worst = 1.0

    def nearest(self, i: Array, j: Array) -> Array:
        first, second = self.operands
        result = np.full(len(i), np.nan)
        for pairs, starts, *rows in self.row_pairs(i, j):
            close = np.flatnonzero(self.between(*rows) <= self.settings["maxDistance"])
            owners = np.searchsorted(starts, close, "right") - 1
            sizes = [self.counts[SOURCE][i[pairs]], self.counts[TARGET][j[pairs]]]
            matched = []
            for side in rows:
                ordered = np.sort(owners << 32 | side[close])
                matched.append(np.bincount(ordered[firsts(ordered)] >> 32, minlength=len(pairs)))
            result[pairs] = 1 - matched[second] / (sizes[second] + sizes[first] - matched[first])
        return result

    def may_be_within(self, a: Array, b: Array, limit: float) -> Array:
        return super().may_be_within(a, b, self.settings["maxDistance"])

    def keys(self, limit: float) -> tuple[str, RowKeys] | None:
        return super().keys(self.settings["maxDistance"])
