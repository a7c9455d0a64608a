"""Sorting quads and dropping repeats, in bounded memory.

A space sorts before anything that can continue a term, so rows ordered by their terms make lines in bytewise order.
Each batch is sorted and put on disk with one row for each subject. Merging then compares only subjects, unless two
batches speak of the same one.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import accumulate, chain, islice, pairwise
from pathlib import Path

import polars as pl

from quadflow.core.parallel import ordered_map
from quadflow.core.scratch import scratch_folder

BATCH_BYTES = 32 << 20  # The terms that one worker sorts at once.
_BLOCKS_A_RUN = 64
_PLAIN_RUNS = 32  # Later ones are compressed, which takes a tenth more time and a quarter of the space.
_MOST_ROWS = 500_000
_TERMS = ["s", "p", "o"]


def sorted_quads(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Distinct rows in the order of s, p, o and then any other columns. No frame is empty, or splits a subject."""
    batches = _batches(frames)
    first = list(islice(batches, 2))
    if len(first) < 2:
        yield from map(_sort, first)
        return
    batches = chain(iter(first), batches)
    del first
    with scratch_folder() as folder:
        runs = list(ordered_map(lambda numbered: _Run(*numbered, folder), enumerate(batches)))
        predicates = pl.concat(run.predicates for run in runs)
        offsets = list(accumulate((len(run.predicates) for run in runs[:-1]), initial=0))

        def merged(limits: tuple[str, str | None]) -> pl.DataFrame:
            pieces = (run.between(*limits, offset) for run, offset in zip(runs, offsets, strict=True))
            return _merge([piece for piece in pieces if piece is not None], predicates)

        starts = _range_starts([block for run in runs for block in run.blocks])
        yield from ordered_map(merged, zip(starts, [*starts[1:], None], strict=True))


def sorted_by_graph(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Like `sorted_quads`, but one graph after another, the default graph first."""
    graph = pl.col("g").fill_null("") + " "
    for quads in sorted_quads(frame.select("g", "p", "o", s=graph + pl.col("s")) for frame in frames):
        yield quads.with_columns(pl.col("s").str.strip_prefix(graph))


def _batches(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    pending: list[pl.DataFrame] = []
    size = 0
    for frame in frames:
        for rows in frame.select(*_TERMS, pl.exclude(_TERMS)).iter_slices(_MOST_ROWS):
            if pending and size + rows.estimated_size() > BATCH_BYTES:
                yield pl.concat(pending)
                pending, size = [], 0
            pending.append(rows)
            size += int(rows.estimated_size())
    if pending:
        yield pl.concat(pending)


def _sort(rows: pl.DataFrame) -> pl.DataFrame:
    ranked, subjects, predicates = _sort_as_ranks(rows)
    return ranked.with_columns(s=subjects.gather(ranked["s"]), p=predicates.gather(ranked["p"]))


def _sort_as_ranks(rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series, pl.Series]:
    """The sorted, distinct rows with numbers for s and p, and the terms that those numbers stand for.

    Numbers sort far faster than IRIs with their long common beginnings, and objects only have to break ties.
    """
    rows = rows.rechunk()
    (subjects, s), (predicates, p) = _ranks(rows["s"]), _ranks(rows["p"])
    ranked, key = rows.with_columns(s=s, p=p), s.cast(pl.UInt64) * len(predicates) + p
    order = key.arg_sort()
    if _differs(key.gather(order)).all():
        return ranked[order], subjects, predicates
    deciding = ranked.drop("p").with_columns(s=key)
    ranked = ranked[deciding.select(pl.arg_sort_by(deciding.columns, multithreaded=False)).to_series()]
    return ranked.filter(pl.any_horizontal(map(_differs, ranked))), subjects, predicates


def _ranks(terms: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The distinct terms in order, and the position of each row's term among them."""
    differs = _differs(terms)
    heads = terms.filter(differs)
    # Categories of their own number the terms in one pass, so that only the distinct ones have to be compared.
    coded = heads.cast(pl.Categorical(pl.Categories.random()))
    distinct = coded.unique(maintain_order=True)
    distinct = distinct.gather(distinct.cast(pl.String).arg_sort())
    codes = distinct.to_physical()
    ranks = pl.zeros(codes.to_frame().max().item() + 1, pl.UInt32, eager=True)
    ranks.scatter(codes, pl.int_range(len(codes), dtype=pl.UInt32, eager=True))
    ranks = ranks.gather(coded.to_physical())
    return distinct.cast(pl.String), ranks if len(heads) == len(terms) else ranks.gather(differs.cum_sum() - 1)


def _differs(column: pl.Series) -> pl.Series:
    """Whether each value differs from the one before."""
    return column.ne_missing(column.shift())


@dataclass(frozen=True, order=True)
class _Block:
    """The subjects of a run that are read together."""

    first: str
    last: str
    size: int


class _Run:
    """A sorted batch on disk: a row for each subject, with a list in each other column."""

    def __init__(self, number: int, rows: pl.DataFrame, folder: Path) -> None:
        ranked, subjects, self.predicates = _sort_as_ranks(rows)
        lists = ranked.set_sorted("s").lazy().group_by("s", maintain_order=True).agg(pl.all())
        nested = lists.collect(engine="in-memory").with_columns(s=subjects)
        self._path, self._step = folder / str(number), -(-nested.height // _BLOCKS_A_RUN)
        is_plain = number < _PLAIN_RUNS
        nested.write_ipc(self._path, compression="uncompressed" if is_plain else "lz4", record_batch_size=self._step)
        starts = pl.Series([*range(0, nested.height, self._step), nested.height], dtype=pl.UInt32)
        # Objects are what varies in length. The rest of a row counts as the batch's average.
        rest = int(rows.drop("o").estimated_size()) // rows.height
        sizes = (ranked["o"].str.len_bytes().cast(pl.Int64) + rest).cum_sum()
        ends = sizes.gather(ranked["s"].search_sorted(starts[1:]) - 1)
        limits = zip(subjects.gather(starts[:-1]), subjects.gather(starts[1:] - 1), pairwise([0, *ends]), strict=True)
        self.blocks = [_Block(first, last, end - start) for first, last, (start, end) in limits]

    def between(self, low: str, high: str | None, offset: int) -> pl.DataFrame | None:
        """The subjects from `low` up to `high`, with `offset` added to the numbers of their predicates."""
        # Python compares text by code point, which is also the order of its UTF-8 bytes.
        first = bisect_left(self.blocks, low, key=lambda block: block.last)
        end = len(self.blocks) if high is None else bisect_left(self.blocks, high, key=lambda block: block.first)
        if first >= end:
            return None
        nested = pl.scan_ipc(self._path, glob=False).slice(first * self._step, (end - first) * self._step).collect()
        stop = nested.height if high is None else nested["s"].search_sorted(high)
        return nested[nested["s"].search_sorted(low) : stop].with_columns(pl.col("p") + offset)


def _range_starts(blocks: list[_Block]) -> list[str]:
    """Subjects that split all runs together into ranges that fit in memory.

    A block that reaches over a start is read on both sides of it. A range is at least as large as such blocks, so that
    the time stays in proportion to the data even if each batch has subjects from all over.
    """
    blocks = sorted(blocks)
    starts, pending = [blocks[0].first], 0
    reaching: list[tuple[str, int]] = []
    reaching_size = 0
    for block in blocks:
        while reaching and reaching[0][0] < block.first:
            reaching_size -= heappop(reaching)[1]
        if pending >= max(BATCH_BYTES // 2, reaching_size) and block.first > starts[-1]:
            starts.append(block.first)
            pending = 0
        pending += block.size
        reaching_size += block.size
        heappush(reaching, (block.last, block.size))
    return starts


def _merge(pieces: list[pl.DataFrame], predicates: pl.Series) -> pl.DataFrame:
    nested = pl.concat(sorted(filter(len, pieces), key=lambda piece: piece["s"][0]))
    if not nested["s"].is_sorted():
        nested = nested.sort("s", multithreaded=False)
    rows = nested.lazy().explode(nested.drop("s").columns).collect(engine="in-memory")
    rows = rows.with_columns(p=predicates.gather(rows["p"]))
    return rows if _differs(nested["s"]).all() else _sort(rows)
