"""Small operations on whole columns, which Polars has no single call for."""

from collections.abc import Callable

import polars as pl


def per_distinct(values: pl.Series, function: Callable[[str], str | None]) -> pl.Series:
    """Apply a Python function once for each distinct value. Nulls stay null."""
    distinct = values.drop_nulls().unique()
    results = pl.Series([function(value) for value in distinct], dtype=pl.String)
    return values.replace_strict(distinct, results, default=None, return_dtype=pl.String)


def matches(values: pl.Series, pattern: str) -> pl.Series:
    """Whether each whole value fits the pattern."""
    return values.str.contains(rf"\A(?:{pattern})\z")


def positions(length: int) -> pl.Series:
    return pl.int_range(length, dtype=pl.UInt32, eager=True)


def repeated(text: str | None, length: int) -> pl.Series:
    return pl.repeat(text, length, dtype=pl.String, eager=True)


def where(holds: pl.Series, values: pl.Series) -> pl.Series:
    """The values, with null wherever the condition does not hold."""
    return pl.select(pl.when(holds).then(values)).to_series()
