"""Metrics on what one string has of another."""

import re
from difflib import SequenceMatcher
from functools import cached_property

import numpy as np
import polars as pl

from quadflow.linking.arrays import Array
from quadflow.linking.engine.measures import DistanceMeasure, PairwiseMeasure, RowKeys
from quadflow.linking.engine.transforms import code_units

_SOUGHT_CHARACTERS = 4  # Of a needle's start, by which its haystacks are found.
_SEPARATORS = "[._ -]"


def _pieces(texts: pl.Series, sizes: list[int], *, anywhere: bool) -> tuple[Array, Array]:
    """The texts' pieces of these sizes, at their starts or anywhere: the position of each one's text, and its key."""
    rows = (
        texts.to_frame("text")
        .with_row_index("row")
        .join(pl.DataFrame({"size": sizes}, {"size": pl.Int64}), how="cross")
    )
    spare = pl.col("text").str.len_chars().cast(pl.Int64) - pl.col("size")
    rows = rows.filter(spare >= 0).with_columns(start=pl.int_ranges(spare + 1) if anywhere else pl.lit([0]))
    keys = rows.explode("start").select("row", key=pl.col("text").str.slice("start", "size").hash())
    return keys["row"].to_numpy(), keys["key"].to_numpy()


class Containment(DistanceMeasure):
    """`startsWith`: the first operand starts with the second. `isSubstring`: the first is somewhere in the second."""

    cost = 3.0

    @property
    def _is_anywhere(self) -> bool:
        return self.compare.metric == "isSubstring"

    @cached_property
    def _needle_side(self) -> int:
        first, second = self.operands
        return first if self._is_anywhere else second

    @cached_property
    def _texts(self) -> list[pl.Series]:
        texts, side = [code_units(side) for side in self.texts], self._needle_side
        needles = texts[side] if self._is_anywhere else texts[side].str.head(self.settings["maxLength"])
        # Every text holds an empty one. Silk's index, and only that, passes over a prefix under `minLength`.
        is_too_short = needles.str.len_chars() < max(self.settings.get("minLength", 1), 1)
        texts[side] = needles.set(is_too_short, None)
        return texts

    def between(self, a: Array, b: Array) -> Array:
        values = [texts.gather(rows) for texts, rows in zip(self._texts, (a, b), strict=True)]
        needles, haystacks = pl.lit(values[self._needle_side]), pl.lit(values[1 - self._needle_side]).str
        holds = haystacks.contains(needles, literal=True) if self._is_anywhere else haystacks.starts_with(needles)
        return np.where(pl.select(holds.fill_null(False)).to_series().to_numpy(), 0.0, 1.0)

    def keys(self, limit: float) -> tuple[str, RowKeys] | None:
        starts = self._texts[self._needle_side]
        starts = starts.str.head(_SOUGHT_CHARACTERS if self._is_anywhere else 4 * _SOUGHT_CHARACTERS)
        sizes = starts.drop_nulls().str.len_chars().unique().to_list()

        def keys(side: int, rows: Array) -> tuple[Array, Array]:
            if side != self._needle_side:
                return _pieces(self._texts[side].gather(rows), sizes, anywhere=self._is_anywhere)
            sought = starts.gather(rows)
            return sought.is_not_null().arg_true().to_numpy(), sought.drop_nulls().hash().to_numpy()

        return "substring join", keys


class CommonSubstrings(PairwiseMeasure):
    """`substring`, after Stoilos, Stamou and Kollias: "A String Metric for Ontology Alignment" (2005)."""

    @property
    def _shortest(self) -> int:
        return max(int(self.settings["granularity"]), 2)

    def distance(self, first: str, second: str) -> float:
        if first and first.lower() == second.lower():
            return 0
        one, other = (re.sub(_SEPARATORS, "", text.lower()) for text in (first, second))
        if not (one and other):
            return 1
        common = self._common(one, other)
        commonality = 2 * common / (len(one) + len(other))
        ours, theirs = 1 - common / len(one), 1 - common / len(other)
        difference = ours * theirs / (0.6 + 0.4 * (ours + theirs - ours * theirs))
        # Where one string is the start of the other, Silk counts one character less.
        prefix = max(n for n in range(min(len(first), len(second), 5)) if first[:n] == second[:n])
        return 1 - max(commonality - difference + 0.1 * prefix * (1 - commonality), 0)

    def keys(self, limit: float) -> tuple[str, RowKeys] | None:
        """Two strings without a common piece score nothing, unless they are equal."""

        def keys(side: int, rows: Array) -> tuple[Array, Array]:
            plain = code_units(self.texts[side].gather(rows)).str.to_lowercase().str.replace_all(_SEPARATORS, "")
            positions, pieces = _pieces(plain, [self._shortest], anywhere=True)
            return np.concatenate([positions, np.arange(len(rows))]), np.concatenate([pieces, plain.hash().to_numpy()])

        return "substring join", keys

    def _common(self, one: str, other: str) -> int:
        """The characters of the longest common pieces, each of which is taken out before the next is sought."""
        common = 0
        while (found := SequenceMatcher(None, one, other, autojunk=False).find_longest_match()).size >= self._shortest:
            common += found.size
            one, other = one[: found.a] + one[found.a + found.size :], other[: found.b] + other[found.b + found.size :]
        return common
