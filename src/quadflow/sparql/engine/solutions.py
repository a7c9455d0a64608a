"""Solutions as a frame: a row for each, and a column for each variable.

A column holds terms, or a cache's ids of terms, or computed integers, decimals or booleans that stand for their
canonical terms. An unbound variable is null, or has no column at all. So a frame may have rows and no columns, which
`is_empty` would call empty: ask for its `height`.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence

import polars as pl

from quadflow.sparql.functions.column import Column
from quadflow.sparql.keys import has_ids, is_in
from quadflow.sparql.limits import Memory

UNIT = pl.DataFrame(height=1)  # One solution that binds nothing.
NOTHING = pl.DataFrame(height=0)
CELL_BYTES = 16
_FAILURE = "!"


def failure_column(variable: str) -> str:
    """The column that says, where asked for, which error left the variable unbound. It goes where the variable goes."""
    return _FAILURE + variable


def variables_of(frame: pl.DataFrame) -> list[str]:
    return [name for name in frame.columns if not name.startswith(_FAILURE)]


def keep(frame: pl.DataFrame, variables: Collection[str]) -> pl.DataFrame:
    unwanted = [name for name in frame.columns if name.removeprefix(_FAILURE) not in variables]
    return frame.drop(unwanted) if unwanted else frame


def table(columns: Iterable[pl.Series], height: int) -> pl.DataFrame:
    """A frame that has its rows even with no columns."""
    present = list(columns)
    return pl.DataFrame(present) if present else pl.DataFrame(height=height)


def select(frame: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    """These columns in this order, with null for those that the frame lacks."""
    return table((column_of(frame, name) for name in names), frame.height)


def column_of(frame: pl.DataFrame, name: str) -> pl.Series:
    return frame[name] if name in frame.columns else pl.Series(name, dtype=pl.String).clear(frame.height)


def stored(column: Column, name: str) -> pl.Series:
    """An expression's values as a column of solutions. Floats are spelled, as -0 and 0 must not be one term."""
    return (column.terms if column.data.dtype.is_float() else column.data).alias(name)


def as_terms(column: pl.Series) -> pl.Series:
    return (column.cast(pl.String) if has_ids(column) else Column(column).terms).alias(column.name)


def alike(columns: Sequence[pl.Series]) -> list[pl.Series]:
    """The columns in one representation, so that they can be compared or appended. Ids win if the longest has them."""
    dtype = max(columns, key=pl.Series.count).dtype
    if not isinstance(dtype, pl.Categorical) and any(column.dtype != dtype and column.count() for column in columns):
        dtype = pl.String()

    def converted(column: pl.Series) -> pl.Series:
        if not column.count():
            return pl.Series(column.name, dtype=dtype).clear(len(column))
        return as_terms(column).cast(dtype)

    return [column if column.dtype == dtype else converted(column) for column in columns]


def is_among(column: pl.Series, allowed: pl.Series) -> pl.Series:
    values, others = (series.to_physical() for series in alike([column, allowed]))
    return is_in(values, others)


def stack(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The solutions of all the frames, in order."""
    if len(frames) == 1:
        return frames[0]
    names = dict.fromkeys(name for frame in frames for name in frame.columns)
    columns = (pl.concat(alike([column_of(frame, name) for frame in frames])) for name in names)
    return table(columns, sum(frame.height for frame in frames))


def collect(pieces: Iterable[pl.DataFrame], memory: Memory, purpose: str, limit: int | None = None) -> pl.DataFrame:
    """Stack pieces as they are made, until there are enough rows or there is no more room."""
    found: list[pl.DataFrame] = []
    rows = 0
    for piece in pieces:
        found.append(piece)
        rows += piece.height
        if limit is not None and rows >= limit:
            break
        memory.reserve(rows * CELL_BYTES * (piece.width + 1), purpose)  # What comes next needs as much again.
    return stack(found)


def by_bound(frame: pl.DataFrame, variables: Iterable[str]) -> Iterator[pl.DataFrame]:
    """The solutions in groups that bind the same of these variables, without the columns of the others."""
    optional = [name for name in variables if name in frame.columns and frame[name].has_nulls()]
    if not optional:
        yield frame
        return
    for is_unbound, group in frame.group_by(
        [pl.col(name).is_null().alias(f"?{name}") for name in optional], maintain_order=True
    ):
        yield group.drop(name for name, unbound in zip(optional, is_unbound, strict=True) if unbound)
