"""What is recorded about a data file's rows, so that most questions about a change need not read them."""

from collections.abc import Collection, Iterable, Sequence
from itertools import accumulate, pairwise

import polars as pl
import polars_hash

from quadflow.core.storage import Storage

SUM_LIMIT = 1 << 64
_INDEX_SCHEMA = {"subject": pl.UInt32, "file": pl.String}


def subject_hashes(subjects: pl.Series) -> pl.Series:
    """The 64 bits that stand for each subject in sums and indexes."""
    hashes = subjects.to_frame("s").select(subject=polars_hash.col("s").nchash.xxh3_64())
    return hashes.to_series()


def run_sums(quads: pl.DataFrame, subjects: pl.Series, lengths: Sequence[int]) -> list[int]:
    """For each run of rows with one predicate, a number for its statements that adds up over files, in any order."""
    # A product ties each object to its subject, and spares joining their texts.
    hashes = subjects * polars_hash.col("o").nchash.xxh3_64(seed=1)
    if quads["g"].null_count() < quads.height:
        hashes *= polars_hash.col("g").nchash.xxh3_64(seed=2).fill_null(1)
    return _sums(quads.select(hashes).to_series(), lengths)


def _sums(hashes: pl.Series, lengths: Sequence[int]) -> list[int]:
    """They wrap around at `SUM_LIMIT`."""
    return [int(hashes.slice(start, end - start).sum()) for start, end in pairwise([0, *accumulate(lengths)])]


def index_file(path: str) -> str:
    """The file that lists a data file's subjects."""
    return f"_subjects/{path}"


def write_index(storage: Storage, path: str, subjects: pl.Series, lengths: Sequence[int]) -> None:
    # Most predicates of a table have the same subjects, and one of those runs will do.
    runs = dict(zip(zip(_sums(subjects, lengths), lengths, strict=True), accumulate(lengths), strict=True))
    short = _shortened(pl.concat(subjects.slice(end - length, length) for (_, length), end in runs.items())).unique()
    storage.put_frame(index_file(path), short.to_frame("subject").with_columns(file=pl.lit(path)))


def indexed_with(storage: Storage, paths: Collection[str], subjects: pl.Series) -> Iterable[str]:
    """Of some data files with an index, all that have one of these `subject_hashes`, and seldom another."""
    if not paths:
        return ()
    entries = storage.scan([index_file(path) for path in paths], _INDEX_SCHEMA)
    found = entries.filter(pl.col("subject").is_in(_shortened(subjects).implode())).select(pl.col("file").unique())
    try:
        return found.collect().to_series()
    except (pl.exceptions.ComputeError, OSError):
        return paths  # An index only saves time, so one that is lost must not stop a run.


def _shortened(hashes: pl.Series) -> pl.Series:
    return hashes.cast(pl.UInt32, wrap_numerical=True)
