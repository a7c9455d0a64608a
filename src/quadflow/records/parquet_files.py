"""Parquet files."""

import json
from collections.abc import Iterator
from typing import Any

import polars as pl

from quadflow.core.text import InputFile
from quadflow.errors import DataError
from quadflow.records.batch import TYPE, Batch, composed
from quadflow.records.tables import BATCH_ROWS, Table
from quadflow.records.trees import Tree


def read_parquet(file: InputFile) -> Iterator[Batch]:
    try:
        source = file.path if file.is_plain else file.content()
        scan = pl.scan_parquet(source, glob=False, hive_partitioning=False)
        first = 1
        for frame in scan.collect_batches(chunk_size=BATCH_ROWS):
            yield _batch(file.name, frame, first)
            first += frame.height
    except pl.exceptions.PolarsError as error:
        raise DataError(f"{file.name} is not a readable Parquet file: {error}") from error


def _batch(file: str, frame: pl.DataFrame, first: int) -> Batch:
    numbers = pl.int_range(first, first + frame.height, eager=True)
    plain = frame.select(_plain(pl.nth(n), dtype).alias(name) for n, (name, dtype) in enumerate(frame.schema.items()))
    if any(dtype.is_nested() for dtype in frame.dtypes):
        members = (_member(column, frame.schema[column.name]) for column in plain)
        records = pl.select("{" + pl.concat_str(members, separator=",") + "}").to_series()
        return Tree(file, records.cast(pl.Binary).to_list(), numbers)
    types = [
        pl.repeat("number" if own.is_numeric() else "string", frame.height, dtype=TYPE, eager=True)
        for own in frame.dtypes
    ]
    return Table(file, frame.columns, [composed(_text(column)) for column in plain], numbers, types)


def _plain(values: pl.Expr, dtype: Any) -> pl.Expr:
    """With what JSON has no type for as text in XML Schema's spelling, at any depth."""
    if dtype == pl.List:
        return values.list.eval(_plain(pl.element(), dtype.inner))
    if dtype == pl.Struct:
        return values.struct.with_fields(_plain(pl.field(own.name), own.dtype).alias(own.name) for own in dtype.fields)
    if dtype == pl.Datetime:
        return values.dt.to_string("%Y-%m-%dT%H:%M:%S%.f" + "%:z" * bool(dtype.time_zone))
    if dtype in (pl.Time, pl.Duration):
        return values.dt.to_string("%H:%M:%S%.f" if dtype == pl.Time else "iso")
    return values.bin.encode("base64") if dtype == pl.Binary else values


def _text(column: pl.Series) -> pl.Series:
    text = column.cast(pl.String)
    # pandas turns whole numbers into floats as soon as one is missing.
    return text.str.strip_suffix(".0").str.replace("inf", "INF") if column.dtype.is_float() else text


def _member(column: pl.Series, dtype: pl.DataType) -> pl.Expr:
    """A column as a member of each record's JSON object. JSON has no infinity, so that becomes a string."""
    if dtype.is_float() or dtype.is_decimal():
        value = pl.lit(_text(column).str.replace(r"\A(-?INF|NaN)\z", '"$1"').fill_null("null"))
    else:
        value = pl.struct(v=column).struct.json_encode().str.strip_prefix('{"v":').str.strip_suffix("}")
    return f"{json.dumps(column.name)}:" + value
