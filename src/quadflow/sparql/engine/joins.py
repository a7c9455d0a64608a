"""Joining two frames of solutions."""

import random
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache

import polars as pl

from quadflow.core.columns import positions
from quadflow.sparql.engine.solutions import CELL_BYTES, alike, by_bound, keep, select, table, variables_of
from quadflow.sparql.keys import distinct, find, is_exact, is_unique, numbered, row_keys, same_rows
from quadflow.sparql.limits import LimitError, Memory

MOST_PAIRS = 2_000_000_000
_PIECE_ROWS = 500_000
_SAMPLE_ROWS = 2_048


@dataclass(frozen=True)
class _Pairs:
    """The positions of rows that have the same key."""

    left: pl.Series
    right: pl.Series

    def swapped(self) -> "_Pairs":
        return _Pairs(self.right, self.left)


@dataclass(frozen=True)
class Use:
    """What the caller does with a join's pieces, which decides how many pairs are too many."""

    thins_out: bool = False  # It filters them, or removes repeats.
    stops_early: bool = False
    ignores_repeats: bool = False


def shared_variables(left: pl.DataFrame, right: pl.DataFrame) -> list[str]:
    return [name for name in variables_of(left) if name in right.columns]


def join(
    left: pl.DataFrame, right: pl.DataFrame, needed: Collection[str], memory: Memory, use: Use
) -> Iterator[pl.DataFrame]:
    """The merged compatible solutions, in pieces. Their order depends only on the rows, not on ids or hashes."""
    shared = shared_variables(left, right)
    for left_part in by_bound(left, shared):
        for right_part in by_bound(right, shared):
            larger, smaller = sorted([left_part, right_part], key=len, reverse=True)
            yield from _join_bound(larger, smaller, needed, memory, use)


def has_match(left: pl.DataFrame, right: pl.DataFrame) -> pl.Series:
    """Whether each row on the left is also on the right. Both have the same columns, and no nulls."""
    left_keys, right_keys = _key_columns(left, right, left.columns)
    both = pl.concat([distinct(right_keys), left_keys])
    return numbered(both).numbers.tail(left.height) < both.height - left.height


def expected_rows(left: pl.DataFrame, right: pl.DataFrame) -> float:
    """The size of a join, judged from the matches between two samples. It shows a skewed key that counts hide."""
    shared, pairs = shared_variables(left, right), left.height * right.height
    if not shared or not pairs:
        return pairs
    samples = [select(frame, shared).gather(_sample(frame.height, seed)) for seed, frame in enumerate([left, right])]
    first, second = (row_keys(keys).alias("key").to_frame() for keys in _key_columns(samples[0], samples[1], shared))
    matches = int(first.join(second["key"].value_counts(), on="key")["count"].sum())
    return (matches + 0.5) * pairs / (first.height * second.height)


@lru_cache(maxsize=64)
def _sample(height: int, seed: int) -> pl.Series:
    if height <= _SAMPLE_ROWS:
        return positions(height)
    return pl.Series(random.Random(seed).choices(range(height), k=_SAMPLE_ROWS), dtype=pl.UInt32)


def _key_columns(left: pl.DataFrame, right: pl.DataFrame, names: list[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    pairs = [alike([left[name], right[name]]) for name in names]
    return table((first for first, _ in pairs), left.height), table((second for _, second in pairs), right.height)


def _join_bound(
    left: pl.DataFrame, right: pl.DataFrame, needed: Collection[str], memory: Memory, use: Use
) -> Iterator[pl.DataFrame]:
    shared = shared_variables(left, right)
    left_terms, right_terms = _key_columns(left, right, shared)
    left_keys, right_keys = (
        row_keys(terms) if shared else pl.zeros(terms.height, pl.UInt32, eager=True)
        for terms in (left_terms, right_terms)
    )
    left_rest = keep(left, needed)
    right_rest = keep(right, needed).drop(left.columns, strict=False)
    if is_unique(right_keys):
        pieces = iter([_lookups(left_keys, right_keys)])
    elif is_unique(left_keys):
        pieces = iter([_lookups(right_keys, left_keys).swapped()])
    elif use.ignores_repeats:  # Without repeats one side may be unique, and the join is smaller in any case.
        wanted = {*needed, *shared}
        left, right = (distinct(keep(frame, wanted)) for frame in (left, right))
        yield from join(left, right, needed, memory, Use(thins_out=True, stops_early=use.stops_early))
        return
    else:
        pieces = _many_to_many(left_keys, right_keys, left_rest.width + right_rest.width, memory, use)
    for pairs in pieces:
        if not is_exact(left_keys):
            is_true = same_rows(_rows(left_terms, pairs.left), _rows(right_terms, pairs.right))
            pairs = pairs if is_true.all() else _Pairs(pairs.left.filter(is_true), pairs.right.filter(is_true))
        yield table([*_rows(left_rest, pairs.left), *_rows(right_rest, pairs.right)], len(pairs.left))


def _rows(frame: pl.DataFrame, rows: pl.Series) -> pl.DataFrame:
    return frame if len(rows) == frame.height and rows.equals(positions(frame.height)) else frame.gather(rows)


def _lookups(wanted: pl.Series, unique: pl.Series) -> _Pairs:
    found = find(wanted, unique)
    if not found.has_nulls():
        return _Pairs(positions(len(found)), found)
    return _Pairs(found.is_not_null().arg_true(), found.drop_nulls())


def _many_to_many(left: pl.Series, right: pl.Series, width: int, memory: Memory, use: Use) -> Iterator[_Pairs]:
    numbering = numbered(right.to_frame())
    by_key = numbering.numbers.to_frame("key").with_row_index("row").sort("key", maintain_order=True)
    sizes = by_key["key"].rle().struct.field("len").cast(pl.Int64)
    ends = sizes.cum_sum()
    groups = _lookups(left, right.gather(numbering.firsts))
    ranges = pl.DataFrame({"left": groups.left, "size": sizes.gather(groups.right), "end": ends.gather(groups.right)})
    total = int(ranges["size"].sum())
    if not use.stops_early:
        if total > MOST_PAIRS:
            raise LimitError(
                f"The query was stopped, as a join would make {total:,} pairs of rows. Check that its patterns share "
                "variables."
            )
        if not use.thins_out:
            memory.reserve(2 * total * CELL_BYTES * (width + 1), f"a join of {total:,} rows")
    reached, start = ranges["size"].cum_sum(), 0
    while start < ranges.height:
        stop = int(reached.search_sorted(reached[start] + _PIECE_ROWS, side="right"))
        spans = ranges[start:stop].select("left", right=pl.int_ranges(pl.col("end") - pl.col("size"), "end"))
        pairs = spans.explode("right")
        yield _Pairs(pairs["left"], by_key["row"].gather(pairs["right"]))
        start = stop
