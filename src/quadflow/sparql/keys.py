"""Finding equal rows quickly and exactly.

Rows are compared by one integer each: the ids of one or two cached terms, or else a hash. Whatever a hash finds is
checked against the rows themselves, so a collision costs time and never changes a result.
"""

import operator
from dataclasses import dataclass
from functools import reduce
from itertools import count

import polars as pl

from quadflow.core.columns import positions

# A table with a slot for each id is quicker than hashing, unless it is this many times longer than the rows.
_MOST_SLOTS_PER_ROW = 64
_MANY_ROWS = 500_000
_NO_ID = 2**32 - 1


def has_ids(column: pl.Series) -> bool:
    """Whether the column holds terms as ids of a cache's dictionary."""
    return isinstance(column.dtype, pl.Categorical)


def row_keys(rows: pl.DataFrame, seed: int = 0) -> pl.Series:
    """An integer for each row. Equal rows get equal keys, and if `is_exact`, only they do."""
    if rows.width == 2 and all(map(has_ids, rows)):
        first, second = (column.to_physical().fill_null(_NO_ID).cast(pl.UInt64) for column in rows)
        return (first * 2**32 + second).reinterpret(signed=True)
    if rows.width > 1:
        return pl.DataFrame([column.to_physical() for column in rows]).hash_rows(seed)
    column = rows.to_series()
    return column.to_physical() if has_ids(column) else column.hash(seed)


def is_exact(keys: pl.Series) -> bool:
    return keys.dtype != pl.UInt64


def _slots(*columns: pl.Series) -> int | None:
    """The length of a table with a slot for each id in the columns, where that is quicker than hashing them."""
    if not all(column.dtype == pl.UInt32 and len(column) and not column.has_nulls() for column in columns):
        return None
    slots = max(int(column.max()) for column in columns) + 1  # type: ignore[arg-type]
    return slots if slots < _MOST_SLOTS_PER_ROW * sum(map(len, columns)) else None


def _marked(slots: int, ids: pl.Series) -> pl.Series:
    return pl.repeat(False, slots, eager=True).scatter(ids, True)


def is_unique(keys: pl.Series) -> bool:
    start = keys.head(1024)  # Repeats mostly show early.
    if start.n_unique() < len(start):
        return False
    if len(start) == len(keys):
        return True
    slots = _slots(keys)
    return (_marked(slots, keys).sum() if slots else keys.n_unique()) == len(keys)


def is_in(values: pl.Series, others: pl.Series) -> pl.Series:
    if len(others) == 1:
        return values == others
    slots = _slots(values, others)
    return _marked(slots, others).gather(values) if slots else values.is_in(others.implode())


def occurrences(numbers: pl.Series, length: int) -> pl.Series:
    """How often each number below `length` occurs."""
    if len(numbers) < _MANY_ROWS:
        found, counts = numbers.alias("number").value_counts()
        return scattered(length, found, counts).fill_null(0)
    import numpy as np  # It takes longer to load than fewer rows take to count.

    return pl.Series(np.bincount(numbers.to_numpy(), minlength=length), dtype=pl.UInt32)


def find(wanted: pl.Series, keys: pl.Series) -> pl.Series:
    """For each wanted key, its position among the unique `keys`, or null."""
    if len(wanted) == len(keys) and wanted.equals(keys):  # As when two properties of the same subjects meet.
        return positions(len(keys))
    if slots := _slots(wanted, keys):
        return scattered(slots, keys, positions(len(keys))).gather(wanted)
    left = wanted.to_frame("key").lazy().with_row_index("wanted")
    right = keys.to_frame("key").lazy().with_row_index("found")
    pairs = left.join(right, on="key", nulls_equal=True).select("wanted", "found").collect()
    return scattered(len(wanted), pairs["wanted"], pairs["found"])


def same_rows(left: pl.DataFrame, right: pl.DataFrame) -> pl.Series:
    """Whether each row of one frame equals the row beside it. Null equals null."""
    pairs = zip(left, right, strict=True)
    return reduce(operator.and_, (a.to_physical().eq_missing(b.to_physical()) for a, b in pairs))


@dataclass(frozen=True)
class Numbering:
    """The distinct rows of a frame, numbered in the order in which they first appear."""

    firsts: pl.Series  # For each number, the position of its first row.
    numbers: pl.Series  # For each row, its number.


def numbered(rows: pl.DataFrame) -> Numbering:
    if not rows.width:
        return Numbering(positions(min(rows.height, 1)), pl.zeros(rows.height, pl.UInt32, eager=True))
    for seed in count():
        keys = row_keys(rows, seed)
        if is_unique(keys):
            return Numbering(positions(rows.height), positions(rows.height))
        firsts = keys.arg_unique()
        numbers = find(keys, keys.gather(firsts))
        if is_exact(keys) or same_rows(rows, rows.gather(firsts).gather(numbers)).all():
            break
    return Numbering(firsts, numbers)


def distinct(rows: pl.DataFrame) -> pl.DataFrame:
    """The first of each set of equal rows, in their order."""
    if rows.height < 2 or not rows.width:
        return rows.head(1)
    keys = row_keys(rows)
    if is_unique(keys):
        return rows
    is_first = keys.is_first_distinct()
    kept = rows.filter(is_first)
    if is_exact(keys):
        return kept
    originals = kept.gather(find(keys.filter(~is_first), keys.filter(is_first)))
    return kept if same_rows(rows.filter(~is_first), originals).all() else rows.unique(maintain_order=True)


def scattered(length: int, places: pl.Series, values: pl.Series) -> pl.Series:
    return pl.Series(dtype=values.dtype).clear(length).scatter(places, values)
