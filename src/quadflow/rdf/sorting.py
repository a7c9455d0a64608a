"""Sorting lines bytewise and dropping repeats, in bounded memory."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

import polars as pl

from quadflow.core.parallel import ordered_map
from quadflow.core.scratch import scratch_folder

# Text that one worker sorts at once. Peak memory is some ten times this.
MEMORY_BYTES = 32 << 20
_BLOCKS_A_RUN = 64


def sorted_distinct(chunks: Iterable[pl.Series]) -> Iterator[pl.Series]:
    """The lines of all chunks, in order and each once. More than fit in memory pass through temporary files."""
    with scratch_folder() as folder:
        runs = list(ordered_map(lambda run: _Run(run[1], folder / str(run[0])), enumerate(_batches(chunks))))

        def merged(limits: tuple[str, str | None]) -> pl.Series:
            return _sort(pl.concat([run.between(*limits) for run in runs]))

        if runs:
            cuts = _cut_points(runs)
            yield from filter(len, ordered_map(merged, zip(["", *cuts], [*cuts, None], strict=True)))


def _sort(lines: pl.Series) -> pl.Series:
    ordered = lines if lines.is_sorted() else lines.sort(multithreaded=False)
    return ordered.filter(ordered.ne_missing(ordered.shift()))


def _batches(chunks: Iterable[pl.Series]) -> Iterator[pl.Series]:
    pending: list[pl.Series] = []
    size = 0
    for chunk in filter(len, chunks):
        pending.append(chunk)
        size += int(_sizes(chunk).sum())
        if size >= MEMORY_BYTES:
            yield pl.concat(pending)
            pending, size = [], 0
    if pending:
        yield pl.concat(pending)


def _sizes(lines: pl.Series) -> pl.Series:
    return lines.str.len_bytes().cast(pl.Int64) + 16


class _Run:
    """Sorted lines on disk, in blocks whose limits and sizes stay in memory."""

    def __init__(self, unsorted: pl.Series, path: Path) -> None:
        lines = _sort(unsorted).rename("line")
        step = -(-len(lines) // _BLOCKS_A_RUN)
        self._starts = [*range(0, len(lines), step), len(lines)]
        self._lasts = [lines[end - 1] for end in self._starts[1:]]
        sizes = _sizes(lines)
        self.blocks = [(lines[start], int(sizes[start:end].sum())) for start, end in pairwise(self._starts)]
        self._path = path
        lines.to_frame().write_ipc(path, compression="lz4", record_batch_size=step)

    def between(self, low: str, high: str | None) -> pl.Series:
        # Python compares text by code point, which is also the order of its UTF-8 bytes.
        first = bisect_left(self._lasts, low)
        end = len(self.blocks) if high is None else bisect_left(self.blocks, (high,))
        if first >= end:
            return pl.Series("line", [], pl.String)
        start = self._starts[first]
        lines = pl.scan_ipc(self._path).slice(start, self._starts[end] - start).collect().to_series()
        return lines[lines.search_sorted(low) : len(lines) if high is None else lines.search_sorted(high)]


def _cut_points(runs: list[_Run]) -> list[str]:
    """Lines that split all runs together into ranges that fit in memory, however skewed the data."""
    cuts, pending = [], 0
    for first, size in sorted(block for run in runs for block in run.blocks):
        if pending >= MEMORY_BYTES:
            cuts.append(first)
            pending = 0
        pending += size
    return cuts
