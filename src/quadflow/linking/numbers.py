"""Differences between numbers, with every digit counted. Floats alone would take two ids of 17 digits for one."""

from decimal import Context, Decimal

import numpy as np
import polars as pl

from quadflow.linking.arrays import Array
from quadflow.rdf.literals import columns

EXACT = Context(prec=1000)  # More digits than any finite float has.
_FLOAT_DIGITS = 15  # A float tells apart all numbers of so many digits.
_SMALLEST = 1e-280  # Below this, the power of ten that a difference is rounded with would overflow.


def finite_floats(texts: pl.Series) -> Array:
    """NaN for a text that is no finite number."""
    parsed = columns.floats(texts).to_numpy()
    return np.where(np.isfinite(parsed), parsed, np.nan)


class NumberColumn:
    """Numbers as floats, with their texts at hand for the differences that floats get wrong."""

    def __init__(self, texts: pl.Series) -> None:
        self.texts = texts.str.strip_chars()
        self.floats = finite_floats(self.texts)
        self.is_long = (self.texts.str.len_bytes() > _FLOAT_DIGITS).to_numpy()

    def minus(self, other: "NumberColumn", a: Array, b: Array) -> Array:
        """The differences between rows `a` of this column and `b` of the other, as if no digit had been rounded."""
        ours, theirs = self.floats[a], other.floats[b]
        with np.errstate(over="ignore"):
            differences: Array = ours - theirs
        # Only between close numbers does the rounding of each show in their difference.
        is_close = np.abs(differences) <= np.abs(ours) / 100
        is_long = self.is_long[a] | other.is_long[b]
        short = np.flatnonzero(is_close & ~is_long & (np.abs(differences) > _SMALLEST))
        last_digit = np.floor(np.log10(np.minimum(np.abs(ours[short]), np.abs(theirs[short])))) - _FLOAT_DIGITS + 1
        scale = 10.0 ** np.abs(last_digit)  # Whole powers of ten are exact, and their reciprocals are not.
        gaps = differences[short]
        differences[short] = np.where(last_digit < 0, np.round(gaps * scale) / scale, np.round(gaps / scale) * scale)
        long = np.flatnonzero(is_close & is_long)
        long = long[(self.texts.gather(a[long]) != other.texts.gather(b[long])).to_numpy()]
        pairs = zip(self.texts.gather(a[long]), other.texts.gather(b[long]), strict=True)
        differences[long] = [float(EXACT.subtract(Decimal(one), Decimal(two))) for one, two in pairs]
        return differences
