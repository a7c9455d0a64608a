"""The common cases of `operators`, on whole columns.

A kernel gives a value only for the rows where it is sure to agree with the definition, and null for the others. It
returns None if no row can be its case, which it knows from the datatypes alone.
"""

import operator
from collections.abc import Callable
from typing import Any

import polars as pl

from quadflow.core.columns import matches, where
from quadflow.rdf.xsd import PATTERNS
from quadflow.sparql.functions.column import (
    DATE_TIME_TYPES,
    DATED_TYPES,
    EXACT_TYPES,
    INTEGER_TYPES,
    Column,
    first_of,
    is_empty,
)
from quadflow.sparql.functions.operators import ARITHMETIC, COMPARISONS, QUOTIENT_PLACES, SMALL
from quadflow.sparql.functions.values import suffix_for

_TESTS: dict[str, Callable[[Any, Any], Any]] = {"=": operator.eq, **COMPARISONS}
_MOST_SCALE = 28
_FIELDS = {"year": (0, 4), "month": (5, 2), "day": (8, 2), "hour": (11, 2), "minute": (14, 2)}  # Start and length.


def _all_may_have(names: Any, *columns: Column) -> bool:
    return all(column.may_have(names) for column in columns)


# Comparisons


def equal_terms(left: Column, right: Column) -> Column:
    """Resources, and strings among each other or with a language, are equal only if they are the same term."""
    if not (left.suffixes and right.suffixes) or (left.suffixes | right.suffixes) == {""}:
        return Column(left.terms == right.terms)
    if all(suffix.startswith("^") for suffix in left.suffixes | right.suffixes):
        is_decided = ~left.is_literal | ~right.is_literal
    else:
        has_language = left.suffix.str.starts_with("@") | right.suffix.str.starts_with("@")
        is_decided = ~left.is_literal | ~right.is_literal | has_language | ((left.suffix == "") & (right.suffix == ""))
    return Column(where(is_decided, left.terms == right.terms) if is_decided.any() else left.nulls(pl.Boolean))


def unequal_kinds(left: Column, right: Column) -> Column:
    """A string, a number and a date are never equal to each other."""

    def kind(column: Column) -> pl.Expr:
        views = [column.plain, column.doubles, column.moments, column.booleans]
        return pl.coalesce(pl.when(values.is_not_null()).then(number) for number, values in enumerate(views))

    return Column(pl.select(pl.when(kind(left) != kind(right)).then(False)).to_series())


def compare_strings(sign: str, left: Column, right: Column) -> Column | None:
    if is_empty(left.string) or is_empty(right.string):
        return None
    return Column(where(left.tag == right.tag, _TESTS[sign](left.string, right.string)))


def compare_exact(sign: str, left: Column, right: Column) -> Column | None:
    if not _all_may_have(EXACT_TYPES, left, right):
        return None
    if left.may_have(["decimal"]) or right.may_have(["decimal"]):
        return Column(_TESTS[sign](*_on_one_scale(left.decimals, right.decimals)))
    return Column(_TESTS[sign](left.integers, right.integers))


def compare_floating(name: str, sign: str, left: Column, right: Column) -> Column | None:
    if (numbers := _promoted_to(name, left, right)) is None:
        return None
    first, second = numbers
    return Column(where(first.is_not_nan() & second.is_not_nan(), _TESTS[sign](first, second)))


def compare_moments(sign: str, left: Column, right: Column) -> Column | None:
    if not _all_may_have(DATED_TYPES, left, right):
        return None
    are_times = left.has_type(DATE_TIME_TYPES) & right.has_type(DATE_TIME_TYPES)
    are_dates = left.has_type(["date"]) & right.has_type(["date"]) & (left.zones.is_null() == right.zones.is_null())
    return Column(where(are_times | are_dates, _TESTS[sign](left.instants, right.instants)))


# Arithmetic


def calculate_integers(sign: str, left: Column, right: Column) -> Column | None:
    if sign == "/" or not _all_may_have(INTEGER_TYPES, left, right):
        return None
    first, second = left.integers, right.integers
    if sign == "*":
        first = where((first.cast(pl.Float64) * second.cast(pl.Float64)).abs() < 1e37, first)
    return Column(ARITHMETIC[sign](first, second))


def calculate_decimals(sign: str, left: Column, right: Column) -> Column | None:
    if not _all_may_have(EXACT_TYPES, left, right):
        return None
    first, second = left.decimals, right.decimals
    if sign == "/":
        return _quotients(first, second)
    first = where(left.has_type(["decimal"]) | right.has_type(["decimal"]), first)
    if sign != "*":
        return Column(ARITHMETIC[sign](*_on_one_scale(first, second)))
    scale = _scale(first) + _scale(second)  # With these places a product is exact.
    if scale > _MOST_SCALE:
        return None
    first = where((_roughly(first) * _roughly(second)).abs() < 10.0 ** (37 - scale), first)
    return Column(first.cast(pl.Decimal(38, scale), strict=False) * second)


def _quotients(dividends: pl.Series, divisors: pl.Series) -> Column | None:
    if max(_scale(dividends), _scale(divisors)) > QUOTIENT_PLACES:
        return None
    size = (_roughly(dividends) / _roughly(divisors)).abs()
    fits = (size == 0) | size.is_between(2 * float(SMALL), 10.0 ** (37 - QUOTIENT_PLACES))
    return Column(dividends.cast(pl.Decimal(38, QUOTIENT_PLACES), strict=False) / where(fits, divisors))


def calculate_floating(name: str, sign: str, left: Column, right: Column) -> Column | None:
    if (numbers := _promoted_to(name, left, right)) is None:
        return None
    return Column(ARITHMETIC[sign](*numbers))


def _promoted_to(name: str, left: Column, right: Column) -> tuple[pl.Series, pl.Series] | None:
    """The numbers as floats or doubles, in the rows where that is the wider of their two types."""
    if not (left.may_have([name]) or right.may_have([name])):
        return None
    applies = left.has_type([name]) | right.has_type([name])
    if name == "double":
        return where(applies, left.doubles), right.doubles
    applies &= ~(left.has_type(["double"]) | right.has_type(["double"]))
    return where(applies, left.doubles).cast(pl.Float32), right.doubles.cast(pl.Float32)


def _scale(decimals: pl.Series) -> int:
    assert isinstance(decimals.dtype, pl.Decimal)
    return decimals.dtype.scale


def _roughly(decimals: pl.Series) -> pl.Series:
    return decimals.to_physical().cast(pl.Float64) / 10.0 ** _scale(decimals)


def _on_one_scale(*columns: pl.Series) -> list[pl.Series]:
    """With the same places, and a digit to spare for a sum."""
    scale = max(map(_scale, columns))
    return [values.cast(pl.Decimal(37, scale), strict=False).cast(pl.Decimal(38, scale)) for values in columns]


# Functions of one number


def of_integers(function: str, column: Column) -> Column | None:
    if not column.may_have(INTEGER_TYPES):
        return None
    numbers = pl.lit(column.integers)
    return Column(pl.select({"ABS": numbers.abs(), "-": 0 - numbers}.get(function, numbers)).to_series())


def of_decimals(function: str, column: Column) -> Column | None:
    if not column.may_have(["decimal"]):
        return None
    (decimals,) = _on_one_scale(where(column.has_type(["decimal"]), column.decimals))
    numbers = pl.lit(decimals)
    units, one = numbers.to_physical(), pl.lit(10 ** _scale(decimals), pl.Int128)
    whole = {"FLOOR": units // one, "CEIL": (units + one - 1) // one, "ROUND": (units + one // 2) // one}
    if function in whole:
        return Column(pl.select(whole[function].cast(pl.Decimal(38, 0))).to_series())
    return Column(pl.select({"ABS": numbers.abs(), "-": -numbers, "+": numbers}[function]).to_series())


def of_floating(name: str, function: str, column: Column) -> Column | None:
    if not column.may_have([name]):
        return None
    numbers = pl.lit(where(column.has_type([name]), column.doubles))
    rounded = pl.when(numbers - numbers.floor() >= 0.5).then(numbers.ceil()).otherwise(numbers.floor())
    results = {"FLOOR": numbers.floor(), "CEIL": numbers.ceil(), "ROUND": rounded, "ABS": numbers.abs()}
    result = (results | {"-": -numbers, "+": numbers})[function]
    return Column(pl.select(result.cast(pl.Float32 if name == "float" else pl.Float64)).to_series())


# Dates and casts


def field(name: str, column: Column) -> Column:
    texts = column.moments
    if name in ("hour", "minute", "second"):
        texts = where(column.has_type(DATE_TIME_TYPES), texts)
    if name == "second":
        return Column(_typed(texts.str.extract(r"\A.{17}([0-9.]+)"), "decimal").decimals)
    return Column(texts.str.slice(*_FIELDS[name]).cast(pl.Int128))


def cast_to_number(name: str, column: Column) -> Column:
    text = _typed(column.plain, name)
    if name == "integer":
        units = pl.lit(column.decimals).to_physical()
        truncated = units.abs() // pl.lit(10 ** _scale(column.decimals), pl.Int128) * units.sign()
        floating = where(column.has_type(["float", "double"]), column.doubles).cast(pl.Int128, strict=False)
        return Column(first_of([text.integers, pl.select(truncated).to_series(), floating]))
    if name == "decimal":
        return Column(first_of(_on_one_scale(text.decimals, column.decimals)))
    return Column(first_of([text.doubles, column.doubles]).cast(pl.Float32 if name == "float" else pl.Float64))


def cast_to_string(column: Column) -> Column:
    numbers = Column(column.decimals).lexical
    return Column.of_text(first_of([column.string, column.iris, numbers]))


def cast_to_moment(name: str, column: Column) -> Column:
    """To a date or dateTime, for texts that need no change to be canonical."""
    texts = column.moments
    if name == "date":
        texts = texts.str.replace("T[0-9:.]+", "")
    texts = first_of([texts, column.plain])
    is_canonical = matches(texts, PATTERNS[name]) & ~texts.str.contains(r"\A-|T24|\.|[+-]00:00")
    return _typed(where(is_canonical, texts), name)


def _typed(texts: pl.Series, name: str) -> Column:
    """Texts as literals of a type. One that would need an escape is valid for none of these types anyway."""
    return Column('"' + where(~texts.str.contains('["\\\\]'), texts) + f'"{suffix_for(name)}')
