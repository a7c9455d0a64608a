"""Metrics on sets of tokens: q-grams, whole values, and TF-IDF."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from quadflow.linking.arrays import Array, firsts, spans, starts_of
from quadflow.linking.engine import kernels
from quadflow.linking.engine.measures import DistanceMeasure, RowKeys
from quadflow.linking.engine.transforms import code_units, plain_letters
from quadflow.linking.entities import Values
from quadflow.linking.model import SIDES, SOURCE, TARGET, Dialect, ValueComparison

Sparse = tuple[Array, Array, Array]  # Where each row starts, its tokens, and their weights.


def grams(texts: pl.Series, size: int) -> pl.DataFrame:
    """Every run of `size` characters of the texts, as the columns `row` and `token`."""
    counts = np.maximum(texts.str.len_chars().to_numpy().astype(np.int64) - size + 1, 0)
    rows = np.repeat(np.arange(len(texts), dtype=np.uint32), counts)
    codes = np.frombuffer(texts.str.join("").item().encode("utf-32-le"), "<u4")
    starts = spans(starts_of(texts.str.len_chars().to_numpy())[:-1], counts)
    if size > 3:
        pieces = pl.select(
            token=pl.lit(texts.gather(rows)).str.slice(pl.Series(spans(np.zeros_like(counts), counts)), size)
        )
        return pieces.select(row=rows, token="token")
    # Three characters fit into one number.
    tokens = sum((codes[starts + n].astype(np.int64) << 21 * n for n in range(size)), np.zeros(len(rows), np.int64))
    return pl.DataFrame({"row": rows, "token": tokens})


@dataclass(frozen=True)
class Bags:
    """Both sides' rows as sets of tokens, which are numbered from the rarest."""

    sides: list[Sparse]
    size: int

    @classmethod
    def of(
        cls, found: Sequence[pl.DataFrame], rows: Sequence[int], *, repeats: bool = False, idf: bool = False
    ) -> Self:
        """With `repeats`, a token's second time in a row is another token. With `idf`, rows are unit vectors."""
        both = pl.concat(
            frame.with_columns(pl.col("row") + offset) for frame, offset in zip(found, (0, rows[0]), strict=True)
        )
        nth = pl.int_range(pl.len()).over("row", "token") if repeats else pl.lit(0)
        both = both.with_columns(nth=nth).unique()
        vocabulary = both.group_by("token", "nth").len().sort("len", "token", "nth").with_row_index("id")
        numbered = both.join(vocabulary, on=["token", "nth"])
        packed = np.sort(numbered["row"].to_numpy().astype(np.int64) << 32 | numbered["id"].to_numpy())
        owners, tokens = packed >> 32, (packed & 0xFFFFFFFF).astype(np.uint32)
        weights = np.ones(len(tokens))
        if idf:
            weights = np.log((sum(rows) + 1) / vocabulary["len"].to_numpy())[tokens]
            weights /= np.sqrt(np.bincount(owners, weights**2))[owners]
        starts = starts_of(np.bincount(owners, minlength=sum(rows)))
        cut = starts[rows[0]]
        source, target = (
            (starts[: rows[0] + 1], tokens[:cut], weights[:cut]),
            (starts[rows[0] :] - cut, tokens[cut:], weights[cut:]),
        )
        return cls([source, target], vocabulary.height)

    def sizes(self, side: int, rows: Array) -> Array:
        starts = self.sides[side][0]
        sizes: Array = starts[rows + 1] - starts[rows]
        return sizes

    def shared(self, a: Array, b: Array) -> Array:
        return kernels.dot_products(self.sides[SOURCE], self.sides[TARGET], self.size, a, b)

    def prefixes(self, share: float) -> RowKeys:
        """Two rows that have at least this share of each one's squared weights in common share a rare token."""

        def keys(side: int, rows: Array) -> tuple[Array, Array]:
            starts, tokens, weights = self.sides[side]
            sizes = self.sizes(side, rows)
            places, owners = spans(starts[rows], sizes), np.repeat(np.arange(len(rows)), sizes)
            sums = np.concatenate([[0], np.cumsum(weights[places] ** 2)])
            bounds = sums[starts_of(sizes)]
            from_here = bounds[owners + 1] - sums[:-1]
            kept = from_here >= share * np.diff(bounds)[owners] - 1e-6
            empty = np.flatnonzero(sizes == 0)  # They are equal to each other.
            return np.concatenate([owners[kept], empty]), np.concatenate(
                [tokens[places[kept]], np.full_like(empty, self.size)]
            )

        return keys


class Overlap(DistanceMeasure):
    """`qGrams` compares the grams of two values; `jaccard` and `dice` compare two entities' values as sets."""

    cost = 3.0

    def __init__(
        self, compare: ValueComparison, dialect: Dialect, values: tuple[Values, Values], sizes: tuple[int, int]
    ):
        super().__init__(compare, dialect, values, sizes)
        if compare.metric != "qGrams":
            self.counts = [np.minimum(counts, 1) for counts in self.counts]
        self._is_dice = compare.metric == "dice" or (compare.metric == "qGrams" and dialect == Dialect.SIMILARITY)

    @cached_property
    def bags(self) -> Bags:
        rows = [int(counts.sum()) for counts in self.counts]
        if self.compare.metric == "qGrams":
            padding = "#" * (self.settings["q"] - 1)
            found = [grams(padding + code_units(texts) + padding, self.settings["q"]) for texts in self.texts]
            return Bags.of(found, rows, repeats=self._is_dice)
        return Bags.of([pl.DataFrame({"row": self.row_of_values(s), "token": self.texts[s]}) for s in SIDES], rows)

    def row_of_values(self, side: int) -> Array:
        """The row of each value, for metrics under which all of an entity's values make one row."""
        return np.asarray(np.cumsum(firsts(self.owners[side])) - 1, np.uint32)

    def between(self, a: Array, b: Array) -> Array:
        shared, total = self.bags.shared(a, b), self.bags.sizes(SOURCE, a) + self.bags.sizes(TARGET, b)
        distances: Array = (total - 2 * shared) / np.maximum(total if self._is_dice else total - shared, 1)
        return distances

    def keys(self, limit: float) -> tuple[str, RowKeys] | None:
        return "prefix filter", self.bags.prefixes((1 - limit) / (1 + limit) if self._is_dice else 1 - limit)


class TfIdf(Overlap):
    """The cosine of two entities' character trigrams, each weighted by how rare it is among both sides' entities."""

    cost = 6.0

    @cached_property
    def bags(self) -> Bags:
        found = []
        for side in SIDES:
            tokens = grams(" " + words(self.texts[side]) + " ", 3)
            found.append(tokens.with_columns(row=self.row_of_values(side)[tokens["row"].to_numpy()]))
        return Bags.of(found, [int(counts.sum()) for counts in self.counts], idf=True)

    def between(self, a: Array, b: Array) -> Array:
        return np.asarray(np.maximum(np.round(1 - self.bags.shared(a, b), 13), 0))

    def keys(self, limit: float) -> tuple[str, RowKeys] | None:
        return "prefix filter", self.bags.prefixes((1 - limit) ** 2)

    def similar(self, sources: Array, low: float) -> tuple[Array, Array]:
        """The pairs of these entities whose similarity may reach `low`, from an inverted index."""
        rows, targets = self.rows_of(SOURCE, sources)[0], len(self._entities[TARGET])
        a, b = kernels.reaching_rows(self.bags.sides[SOURCE], self._postings, targets, rows, low)
        return self._entities[SOURCE][a], self._entities[TARGET][b]

    @cached_property
    def _entities(self) -> list[Array]:
        return [np.flatnonzero(counts) for counts in self.counts]

    @cached_property
    def _postings(self) -> Sparse:
        starts, tokens, weights = self.bags.sides[TARGET]
        order = np.argsort(tokens, kind="stable")
        holders = np.repeat(np.arange(len(starts) - 1, dtype=np.uint32), np.diff(starts))
        return (
            starts_of(np.bincount(tokens, minlength=self.bags.size)),
            holders[order],
            weights[order].astype(np.float32),
        )


def words(texts: pl.Series) -> pl.Series:
    """The texts without letter case, accents and punctuation, so that `KX-TG 10` and `kxtg 10` are the same."""
    plain = plain_letters(texts.str.normalize("NFKC").str.to_lowercase())
    return plain.str.replace_all(r"[^\p{L}\p{N}\p{M}\s]", "").str.replace_all(r"\s+", " ").str.strip_chars()
