"""Parquet files. Polars reads the rows, and Arrow's reader tells the types that Polars does not know."""

import io
import json
from collections.abc import Iterator
from functools import partial
from typing import Any

import polars as pl
from arro3.core import DataType
from arro3.io import read_parquet as open_parquet

from quadflow.core.hashing import fingerprint
from quadflow.core.text import InputFile
from quadflow.errors import DataError
from quadflow.records.batch import TYPE, Batch, composed
from quadflow.records.chunks import Chunk, cut_frames
from quadflow.records.tables import BATCH_ROWS, Table
from quadflow.records.trees import Tree

_UUID_GROUPS = r"\A(.{8})(.{4})(.{4})(.{4})(.{12})\z"
# JSON has no infinity, and Polars would write null. So nested floats travel as text behind this mark.
_FLOAT_MARK = "\ufdd0"


def read_parquet(file: InputFile) -> Iterator[Chunk]:
    source = file.path if file.is_plain else file.content()
    try:
        arrow_types = _arrow_types(file.name, source)
        scan = pl.scan_parquet(source, glob=False, hive_partitioning=False)
        schema, present, read = scan.collect_schema(), scan.select(pl.len()).collect().item(), 0
        # The columns are checked even if there are no rows.
        frames = scan.collect_batches(chunk_size=BATCH_ROWS) if present else [scan.collect()]
        header = schema.names(), [dtype.is_numeric() for dtype in schema.dtypes()]
        for digest, texts in cut_frames((_texts(frame, arrow_types) for frame in frames), pl.all()):
            batches = partial(_batches, file.name, texts, schema, read + 1)
            yield Chunk(batches, fingerprint(digest, header, texts.columns), read + 1, texts.height)
            read += texts.height
    except BaseException as error:
        # Each library written in Rust has a class of its own for a panic, and none of them is an `Exception`.
        if isinstance(error, pl.exceptions.PolarsError | OSError) or type(error).__name__ == "PanicException":
            raise DataError(f"{file.name} is not a readable Parquet file, or was cut off: {error}") from error
        raise
    if read != present:  # When a thread of Polars panics, the batches just end.
        raise DataError(f"{file.name} has {present:,} rows, but only {read:,} could be read. It may be damaged.")


def _arrow_types(file: str, source: Any) -> dict[str, DataType]:
    """The columns' types by Arrow's reader, where they may say more. Each library panics at some of the other's."""
    has_arrow_schema = "ARROW:schema" in pl.read_parquet_metadata(source)
    if has_arrow_schema and not any(map(_holds_bytes, pl.read_parquet_schema(source).values())):
        return {}
    schema = open_parquet(io.BytesIO(source) if isinstance(source, bytes) else str(source)).schema
    fields = [schema.field(position) for position in range(len(schema))]
    for field in fields:
        if name := _unreadable_type(field.type):
            raise DataError(
                f"{file}: its column {field.name!r} holds {name}, which cannot be read. "
                "Export the file again without that column, or with it cast to text."
            )
    return {field.name: field.type for field in fields}


def _holds_bytes(dtype: Any) -> bool:
    if isinstance(dtype, pl.BaseExtension):
        return _holds_bytes(dtype.ext_storage())
    if dtype == pl.Struct:
        return any(_holds_bytes(field.dtype) for field in dtype.fields)
    return _holds_bytes(dtype.inner) if dtype in (pl.List, pl.Array) else bool(dtype == pl.Binary)


def _unreadable_type(arrow: DataType) -> str | None:
    if DataType.is_interval(arrow):
        return "intervals"
    if DataType.is_decimal256(arrow):
        return "decimals of more than 38 digits"
    return next(filter(None, map(_unreadable_type, _inner_types(arrow))), None)


def _inner_types(arrow: DataType) -> list[DataType]:
    """The types of a struct's fields, or that of a list's items."""
    if DataType.is_struct(arrow):
        return [field.type for field in arrow.fields]
    return [arrow.value_type] if DataType.is_nested(arrow) and arrow.value_type else []


def _texts(frame: pl.DataFrame, arrow_types: dict[str, DataType]) -> pl.DataFrame:
    """The cells by position, or if any is nested, each row as JSON."""
    columns = enumerate(frame.schema.items())
    plain = frame.select(_plain(pl.nth(n), dtype, arrow_types.get(name)).alias(name) for n, (name, dtype) in columns)
    if any(dtype.is_nested() for dtype in plain.dtypes):
        return pl.select(record="{" + pl.concat_str(map(_member, plain), separator=",") + "}")
    return pl.DataFrame({str(position): _text(column) for position, column in enumerate(plain)})


def _batches(file: str, texts: pl.DataFrame, schema: pl.Schema, first: int) -> list[Batch]:
    numbers = pl.int_range(first, first + texts.height, eager=True)
    if "record" in texts.columns:
        return [Tree(file, texts["record"].cast(pl.Binary).to_list(), numbers)]
    types = [
        pl.repeat("number" if dtype.is_numeric() else "string", texts.height, dtype=TYPE, eager=True)
        for dtype in schema.dtypes()
    ]
    return [Table(file, schema.names(), list(map(composed, texts)), numbers, types)]


def _plain(values: pl.Expr, dtype: Any, arrow: DataType | None, *, is_inner: bool = False) -> pl.Expr:
    """The values, with those that JSON has no type for as text in XML Schema's spelling, at any depth."""
    if isinstance(dtype, pl.BaseExtension):
        return _plain(values.ext.storage(), dtype.ext_storage(), arrow, is_inner=is_inner)
    inner: list[DataType | None] = [*_inner_types(arrow)] if arrow else []
    if dtype in (pl.List, pl.Array):
        item = _plain(pl.element(), dtype.inner, inner[0] if inner else None, is_inner=True)
        return values.cast(pl.List(dtype.inner)).list.eval(item)
    if dtype == pl.Struct:
        members = zip(dtype.fields, inner or [None] * len(dtype.fields), strict=True)
        return values.struct.with_fields(
            _plain(pl.field(field.name), field.dtype, type, is_inner=True).alias(field.name) for field, type in members
        )
    if dtype == pl.Datetime:
        return values.dt.to_string("%Y-%m-%dT%H:%M:%S%.f%:z" if dtype.time_zone else "%Y-%m-%dT%H:%M:%S%.f")
    if dtype in (pl.Time, pl.Duration):
        return values.dt.to_string("%H:%M:%S%.f" if dtype == pl.Time else "iso")
    if dtype == pl.Binary:
        return _binary_text(values, arrow)
    if dtype.is_float() and is_inner:
        return _FLOAT_MARK + values.cast(pl.String).str.replace("inf", "INF")
    return values


def _binary_text(values: pl.Expr, arrow: DataType | None) -> pl.Expr:
    """Polars gives JSON, enums and UUIDs as bytes too."""
    if arrow and DataType.is_string(arrow):
        return values.cast(pl.String)
    if arrow == DataType.binary(16):
        return values.bin.encode("hex").str.replace(_UUID_GROUPS, "$1-$2-$3-$4-$5")
    return values.bin.encode("base64")


def _text(column: pl.Series) -> pl.Series:
    text = column.cast(pl.String)
    # pandas turns whole numbers into floats as soon as one is missing.
    return text.str.strip_suffix(".0").str.replace("inf", "INF") if column.dtype.is_float() else text


def _member(column: pl.Series) -> pl.Expr:
    """A column as a member of each record's JSON object. JSON has no infinity, so that becomes a string."""
    if column.dtype.is_float() or column.dtype.is_decimal():
        value = pl.lit(_text(column).str.replace(r"\A(-?INF|NaN)\z", '"$1"').fill_null("null"))
    else:
        value = pl.struct(v=column).struct.json_encode().str.strip_prefix('{"v":').str.strip_suffix("}")
    if column.dtype.is_nested():
        value = value.str.replace_all(rf'"{_FLOAT_MARK}(-?[0-9][0-9.e+-]*)"', "$1")
        value = value.str.replace_all(rf'"{_FLOAT_MARK}(-?INF|NaN)"', '"$1"')
    return f"{json.dumps(column.name)}:" + value
