"""Answers as pandas tables."""

from contextlib import suppress

import pandas as pd
import polars as pl

from quadflow.sparql.functions.column import DATED_TYPES, INTEGER_TYPES, NUMBER_TYPES, Column


def as_dataframe(terms: pl.DataFrame, *, as_text: bool) -> pd.DataFrame:
    return pd.DataFrame({column.name: _column(column, as_text) for column in terms}, index=range(terms.height))


def _column(terms: pl.Series, as_text: bool) -> pd.Series:
    """A column is typed only if all its values allow it. Otherwise it stays text, so that none is lost."""
    column = Column(terms)
    if not as_text:
        with suppress(ValueError, OverflowError):  # A date that pandas has no room for.
            if (typed := _typed(column, terms.count())) is not None:
                return typed
    return pd.Series(column.text_or_label.to_list(), dtype="string")


def _typed(column: Column, count: int) -> pd.Series | None:
    if column.has_only(NUMBER_TYPES) and column.doubles.count() == count:
        return _integers(column) if column.has_only(INTEGER_TYPES) else _floats(column)
    if column.has_only(["boolean"]) and column.booleans.count() == count:
        return pd.Series(column.booleans.to_list(), dtype="boolean")
    if column.has_only(DATED_TYPES) and column.moments.count() == count and column.zones.count() in (0, count):
        return pd.to_datetime(pd.Series(column.moments.to_list()), format="ISO8601", utc=column.zones.count() > 0)
    return None


def _integers(column: Column) -> pd.Series:
    numbers = column.integers.cast(pl.Int64, strict=False)
    if numbers.count() < column.lexical.count():
        return pd.Series([None if text is None else int(text) for text in column.lexical], dtype=object)
    return pd.Series(pd.arrays.IntegerArray(numbers.fill_null(0).to_numpy(writable=True), numbers.is_null().to_numpy()))


def _floats(column: Column) -> pd.Series:
    """From the digits, so that an xsd:float of 0.1 is 0.1 and not the nearest number of 32 bits."""
    return pd.Series(column.lexical.cast(pl.Float64).to_numpy(writable=True))
