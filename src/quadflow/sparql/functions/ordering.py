"""Keys that stand for values: for sorting as ORDER BY does, and for joining on `=`."""

import math
from decimal import Decimal
from fractions import Fraction

import polars as pl

from quadflow.core.columns import per_distinct, where
from quadflow.sparql.functions.column import (
    DATED_TYPES,
    EXACT_TYPES,
    INTEGER_TYPES,
    NUMBER_TYPES,
    Column,
    first_of,
    is_empty,
)
from quadflow.sparql.functions.temporal import Duration, Moment
from quadflow.sparql.functions.values import VALUE_TYPES, Boolean, value_of
from quadflow.sparql.keys import numbered

_OTHER_TYPES = tuple(name for name in VALUE_TYPES if name not in (*NUMBER_TYPES, *DATED_TYPES))
_MEAN_MONTH_SECONDS = 2_629_746


def sort_key(column: Column) -> pl.Series:
    """Values that sort as the terms do, with null for unbound.

    Blank nodes come first, then IRIs, numbers, dates, other values, and last the remaining literals by their text.
    """
    for name in ("integers", "decimals", "instants", "iris"):
        if getattr(column, name).count() == column.is_bound.sum():
            key: pl.Series = getattr(column, name)
            return key
    if len(column.suffixes) == 1 and column.string.count() == column.is_bound.sum():
        return column.string
    if not column.may_have(EXACT_TYPES) and column.doubles.count() == column.is_bound.sum():
        return column.doubles
    numbering = numbered(column.terms.to_frame())
    return where(column.is_bound, _ranks(Column(column.terms.gather(numbering.firsts))).gather(numbering.numbers))


def _ranks(column: Column) -> pl.Series:
    exact = column.decimals if column.may_have(["decimal"]) or not column.may_have(INTEGER_TYPES) else column.integers
    is_exact = column.has_type(EXACT_TYPES) & column.doubles.is_not_null()
    if exact.count() < is_exact.sum():
        exact = _ranks_by_definition(where(is_exact, column.terms))
    instants, is_dated = column.instants, column.has_type(DATED_TYPES)
    if instants.count() < is_dated.sum():
        instants = _ranks_by_definition(where(is_dated, column.terms))
    others = _ranks_by_definition(where(column.has_type(_OTHER_TYPES), column.terms))
    values = [column.iris, column.doubles, instants, others]
    kind = pl.coalesce(
        *(pl.when(key.is_not_null()).then(number) for number, key in enumerate(values, 1)),
        pl.when(column.is_literal).then(len(values) + 1).otherwise(0),
    )
    has_value = pl.any_horizontal(key.is_not_null() for key in values)
    spelling = [pl.when(~has_value).then(texts) for texts in (column.text, column.terms)]
    keys = [kind, *map(pl.lit, [*values, exact]), *spelling]
    return pl.select(pl.struct(key.alias(str(number)) for number, key in enumerate(keys)).rank("dense")).to_series()


def _ranks_by_definition(terms: pl.Series) -> pl.Series:
    """The ranks of terms that no machine type holds. Ill-formed ones have none."""
    if is_empty(terms):
        return terms.cast(pl.UInt32)
    places = {term: place for term in terms.drop_nulls() if (place := _place(term))}
    ranks = {place: rank for rank, place in enumerate(sorted(set(places.values())))}
    return pl.Series([ranks[places[term]] if term in places else None for term in terms], dtype=pl.UInt32)


def _place(term: str) -> tuple[str, Fraction] | None:
    """The scale on which a value lies, and where."""
    match value := value_of(term):
        case int() | Decimal():
            return "number", Fraction(value)
        case Boolean():
            return "boolean", Fraction(value.value)
        case Moment():
            return value.type.removesuffix("Time"), value.instant
        case Duration():
            return "duration", value.months * _MEAN_MONTH_SECONDS + value.seconds
    return None


def equality_keys(left: Column, right: Column) -> tuple[pl.Series, pl.Series]:
    """Texts that are the same wherever two values are equal. Unequal values seldom share one, but may."""
    dtype = pl.Float32 if left.may_have(["float"]) or right.may_have(["float"]) else pl.Float64

    def key(column: Column) -> pl.Series:
        numbers = column.doubles.cast(dtype).cast(pl.String).replace("-0.0", "0.0")
        others = where(column.has_type([*DATED_TYPES, *_OTHER_TYPES]) & column.instants.is_null(), column.terms)
        return first_of([numbers, column.instants.cast(pl.String), per_distinct(others, _billionths), column.terms])

    return key(left), key(right)


def _billionths(term: str) -> str | None:
    place = _place(term)
    return None if place is None else str(math.floor(place[1] * 10**9))
