"""Answers as pandas tables."""

from contextlib import suppress

import pandas as pd
import polars as pl

from quadflow.sparql.functions.column import DATE_TIME_TYPES, INTEGER_TYPES, Column
from quadflow.sparql.results import plain_texts


def as_dataframe(terms: pl.DataFrame, *, as_text: bool) -> pd.DataFrame:
    return pd.DataFrame({column.name: _column(column, as_text) for column in terms}, index=range(terms.height))


def _column(terms: pl.Series, as_text: bool) -> pd.Series:
    """A column is typed only if all its values allow it. Otherwise it stays text, so that none is lost."""
    if terms.count() and not as_text:
        with suppress(ValueError, OverflowError):  # A date that pandas has no room for.
            if (typed := _typed(Column(terms), terms.count())) is not None:
                return typed
    return pd.Series(plain_texts(terms).to_list(), dtype="string")


def _typed(column: Column, count: int) -> pd.Series | None:
    if column.doubles.count() == count:
        if column.has_type(INTEGER_TYPES).sum() < count:
            return pd.Series(column.lexical.cast(pl.Float64).to_numpy(writable=True))
        if (numbers := column.integers.cast(pl.Int64, strict=False)).count() == count:
            return pd.Series(
                pd.arrays.IntegerArray(numbers.fill_null(0).to_numpy(writable=True), numbers.is_null().to_numpy())
            )
        return pd.Series([None if text is None else int(text) for text in column.lexical], dtype=object)
    if column.booleans.count() == count:
        return pd.Series(column.booleans.to_list(), dtype="boolean")
    if (
        column.may_have([*DATE_TIME_TYPES, "date"])
        and column.moments.count() == count
        and column.zones.count() in (0, count)
    ):
        return pd.to_datetime(pd.Series(column.moments.to_list()), format="ISO8601", utc=column.zones.count() > 0)
    return None
