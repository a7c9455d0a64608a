"""Exact arithmetic on columns of decimals.

A column is counted in units of its last decimal place, as integers of 128 bits. Where those could overflow, Python's
fractions give the same result for each distinct value.
"""

import math
import operator
from collections.abc import Callable
from decimal import MAX_PREC, Context, Decimal
from fractions import Fraction
from typing import Any, NamedTuple

import polars as pl

from quadflow.core.columns import where
from quadflow.mapping.functions.function import Computed, like, on_distinct, whole_number
from quadflow.rdf.literals.columns import canonical_numbers, floats
from quadflow.rdf.literals.conventions import reason_where

QUOTIENT_PLACES = 18
MOST_PLACES = 100
_FEWEST_QUOTIENT_DIGITS = 12  # A small quotient gets as many more places as it needs to have these.
_MOST_DIGITS = 37  # One less than 128 bits hold, which leaves room for a carry.
_EXACT = Context(prec=MAX_PREC)


class _Size(NamedTuple):
    """The most digits that a column has before and after the point."""

    whole: int
    places: int


def add(left: pl.Series, right: pl.Series) -> pl.Series:
    return _on_one_scale(operator.add, left, right)


def subtract(left: pl.Series, right: pl.Series) -> pl.Series:
    return _on_one_scale(operator.sub, left, right)


def multiply(left: pl.Series, right: pl.Series) -> pl.Series:
    one, other = _size(left), _size(right)
    places = one.places + other.places
    if one.whole + other.whole + places > _MOST_DIGITS:
        return _by_fractions(operator.mul, places, left, right)
    return _spelled(_units(left, one.places) * _units(right, other.places), places)


def divide(left: pl.Series, right: pl.Series) -> Computed:
    is_zero = ~right.str.contains("[1-9]")
    right = where(~is_zero, right)
    reasons = reason_where(is_zero, "cannot be divided by zero")
    one, other = _size(left), _size(right)
    places = QUOTIENT_PLACES + other.places
    if one.places > places or max(one.whole + places, other.whole + other.places) > _MOST_DIGITS:
        return Computed(on_distinct(_quotient, left, right).values, reasons)
    dividends = _units(left, places)
    units = _rounded_quotient(dividends, _units(right, other.places))
    quotients = _spelled(units, QUOTIENT_PLACES)
    is_small = ((units.abs() <= _power(_FEWEST_QUOTIENT_DIGITS)) & left.str.contains("[1-9]")).fill_null(False)
    if is_small.any():
        quotients = on_distinct(_quotient, where(is_small, left), right).values.fill_null(quotients)
    return Computed(quotients, reasons)


def rounded(values: pl.Series, setting: str) -> pl.Series:
    """Halves go away from zero. The result has exactly that many decimal places."""
    places, size = whole_number(setting), _size(values)
    if not 0 <= places <= MOST_PLACES:
        raise ValueError(f"a number can be rounded to between 0 and {MOST_PLACES} places, not {places}")
    finest = max(places, size.places)
    if size.whole + finest > _MOST_DIGITS:
        return on_distinct(lambda text: format(_to_places(_fraction(text), places), "f"), values).values
    return _spelled(_rounded_quotient(_units(values, finest), _power(finest - places)), places, keeps_zeros=True)


def floor(values: pl.Series) -> pl.Series:
    size = _size(values)
    if size.whole + size.places > _MOST_DIGITS:
        return _by_fractions(lambda value: Fraction(math.floor(value)), 0, values)
    return _spelled(_units(values, size.places) // _power(size.places), 0)


def ceiling(values: pl.Series) -> pl.Series:
    zero = like(values, "0")
    return subtract(zero, floor(subtract(zero, values)))


def absolute(values: pl.Series) -> pl.Series:
    return canonical_numbers(values).str.strip_prefix("-")


def remainder(left: pl.Series, right: pl.Series) -> Computed:
    """It has the sign of the dividend."""

    def compute(dividend: str, divisor: str) -> str:
        if not Decimal(divisor):
            raise ValueError("cannot be divided by zero")
        return _plain(_EXACT.remainder(Decimal(dividend), Decimal(divisor)))

    return on_distinct(compute, left, right)


def is_less(left: pl.Series, right: pl.Series) -> pl.Series:
    return subtract(left, right).str.starts_with("-")


def least(left: pl.Series, right: pl.Series) -> pl.Series:
    return left.zip_with(is_less(left, right).fill_null(False), right)


def greatest(left: pl.Series, right: pl.Series) -> pl.Series:
    return right.zip_with(is_less(left, right).fill_null(False), left)


def is_in_range(values: pl.Series, start: pl.Series, end: pl.Series) -> pl.Series:
    """From `start` on and before `end`, either of which may be missing."""
    return values.is_not_null() & ~is_less(values, start).fill_null(False) & is_less(values, end).fill_null(True)


def total(lists: pl.Series) -> pl.Series:
    """An empty list has no total."""
    rows = lists.to_frame("value").with_row_index("row").explode("value", empty_as_null=True)
    size = _size(rows["value"])
    if size.whole + size.places + len(str(rows.height)) > _MOST_DIGITS:
        return on_distinct(lambda texts: _plain(_to_places(sum(map(_fraction, texts)), size.places)), lists).values
    rows = rows.with_columns(value=_units(rows["value"], size.places))
    sums = rows.group_by("row", maintain_order=True).agg(pl.sum("value"))["value"]
    return _spelled(sums, size.places)


def of_floats(compute: Callable[..., pl.Series], *columns: pl.Series) -> Computed:
    """For the functions whose results cannot be exact, such as logarithms."""
    results = compute(*map(floats, columns))
    is_finite = results.is_finite()
    return Computed(where(is_finite, results), reason_where(~is_finite, "has no finite result"))


def _size(texts: pl.Series) -> _Size:
    point, length = texts.str.find(".", literal=True), texts.str.len_bytes()
    whole: Any = point.fill_null(length).max()
    places: Any = (length - point - 1).max()
    return _Size(whole or 0, places or 0)


def _units(texts: pl.Series, places: int) -> pl.Series:
    return texts.cast(pl.Decimal(38, places)).to_physical()


def _power(exponent: int) -> pl.Series:
    return pl.Series([10**exponent], dtype=pl.Int128)


def _spelled(units: pl.Series, places: int, *, keeps_zeros: bool = False) -> pl.Series:
    if not places:
        return units.cast(pl.String)
    digits = pl.lit(units).abs().cast(pl.String).str.zfill(places + 1)
    sign = pl.when(pl.lit(units) < 0).then(pl.lit("-")).otherwise(pl.lit(""))
    texts = pl.select(pl.concat_str(sign, digits.str.head(-places), pl.lit("."), digits.str.tail(places))).to_series()
    return texts if keeps_zeros else texts.str.strip_chars_end("0").str.strip_suffix(".")


def _on_one_scale(compute: Callable[[Any, Any], Any], left: pl.Series, right: pl.Series) -> pl.Series:
    whole, places = map(max, _size(left), _size(right))
    if whole + places > _MOST_DIGITS:
        return _by_fractions(compute, places, left, right)
    return _spelled(compute(_units(left, places), _units(right, places)), places)


def _rounded_quotient(dividends: pl.Series, divisors: pl.Series) -> pl.Series:
    dividend, divisor = dividends.abs(), divisors.abs()
    sizes = (dividend + dividend + divisor) // (divisor + divisor)
    return sizes * dividends.sign() * divisors.sign()


def _by_fractions(compute: Callable[..., Fraction], places: int, *columns: pl.Series) -> pl.Series:
    return on_distinct(lambda *texts: _plain(_to_places(compute(*map(_fraction, texts)), places)), *columns).values


def _quotient(dividend: str, divisor: str) -> str:
    exact, places = _fraction(dividend) / _fraction(divisor), QUOTIENT_PLACES
    while exact and abs(exact) * 10**places < 10 ** (_FEWEST_QUOTIENT_DIGITS - 1):
        places += 1
    return _plain(_to_places(exact, places))


def _fraction(text: str) -> Fraction:
    return Fraction(Decimal(text))


def _to_places(value: Fraction | int, places: int) -> Decimal:
    units = math.floor(abs(value) * 10**places + Fraction(1, 2))
    return _EXACT.scaleb(Decimal(-units if value < 0 else units), -places)


def _plain(value: Decimal) -> str:
    return format(_EXACT.normalize(value), "f") if value else "0"
