"""Parquet files."""

from collections.abc import Iterator

import polars as pl
import polars.selectors as cs

from quadflow.errors import DataError
from quadflow.records.batch import Batch, composed
from quadflow.records.tables import BATCH_ROWS, Table
from quadflow.records.trees import Tree
from quadflow.text import InputFile


def read_parquet(file: InputFile) -> Iterator[Batch]:
    try:
        source = b"".join(file.byte_chunks()) if file.name.lower().endswith(".gz") else file.path
        scan = pl.scan_parquet(source, glob=False, hive_partitioning=False)
        first = 1
        for frame in scan.collect_batches(chunk_size=BATCH_ROWS):
            yield _batch(file.name, frame, first)
            first += frame.height
    except pl.exceptions.PolarsError as error:
        raise DataError(f"{file.name} is not a readable Parquet file: {error}") from error


def _batch(file: str, frame: pl.DataFrame, first: int) -> Batch:
    numbers = pl.int_range(first, first + frame.height, eager=True)
    frame = frame.with_columns(
        cs.binary().bin.encode("base64"),
        cs.datetime(time_zone=None).dt.to_string("%Y-%m-%dT%H:%M:%S%.f"),
        cs.datetime(time_zone="*").dt.to_string("%Y-%m-%dT%H:%M:%S%.f%:z"),
        cs.time().dt.to_string("%H:%M:%S%.f"),
        cs.duration().dt.to_string("iso"),
    )
    if any(dtype.is_nested() for dtype in frame.dtypes):
        return Tree(file, frame.write_ndjson().encode().splitlines(), numbers)
    return Table(file, frame.columns, [composed(column.cast(pl.String)) for column in frame], numbers)
