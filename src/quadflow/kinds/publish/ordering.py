"""Sorting quads that fit in memory, which spares making a line of each and passing it through the disk.

A space sorts before anything that can continue a term, so rows ordered by their terms make lines in bytewise order.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import polars as pl

from quadflow.core.parallel import ordered_map

MEMORY_BYTES = 750 << 20
ROWS_A_PIECE = 100_000
_BYTES_A_CELL = 16
_SAMPLE_EVERY = 100


def sorted_in_memory(frames: Iterable[pl.DataFrame]) -> Iterator[list[pl.DataFrame]] | None:
    """Ranges of subjects in order, each to be passed to `merge`. None if they would take too much memory.

    The frames have the columns s, p and o, and perhaps g.
    """
    runs, size = [], 0
    for run, run_size in ordered_map(_sized_run, filter(len, frames)):
        runs.append(run)
        size += run_size
        if size > MEMORY_BYTES:
            return None
    return _ranges(runs)


def merge(slices: list[pl.DataFrame]) -> pl.DataFrame:
    """Sorted, distinct slices as one."""
    ordered = sorted(slices, key=lambda rows: rows["s"][0])
    overlap = any(first["s"][-1] >= second["s"][0] for first, second in pairwise(ordered))
    return _sort(pl.concat(ordered)) if overlap else pl.concat(ordered)


def _sized_run(frame: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    run = _sort(frame)
    # Rows with the same subject, predicate or graph share its text.
    texts = [run["o"], run["s"].filter(run["s"].ne_missing(run["s"].shift()))]
    return run, run.height * run.width * _BYTES_A_CELL + sum(int(text.estimated_size()) for text in texts)


def _sort(rows: pl.DataFrame) -> pl.DataFrame:
    """Numbers sort far faster than IRIs with their long common beginnings, and objects only have to break ties."""
    rows = rows.rechunk()
    subject_ranks = rows["s"].rank("dense")
    key = subject_ranks.cast(pl.UInt64) * 2**32 + rows["p"].rank("dense").cast(pl.UInt64)
    deciding = rows.select(key.alias("key"), pl.exclude("s", "p"))
    order = deciding.select(pl.arg_sort_by(deciding.columns, multithreaded=False)).to_series()
    # A data file spells a subject anew for each predicate. With one copy, later steps touch far less memory.
    ranks = subject_ranks.gather(order)
    subjects = rows["s"].gather(order.filter(ranks.ne_missing(ranks.shift())))
    ordered = rows.drop("s")[order].insert_column(0, subjects.gather(ranks - 1))
    columns = [key.gather(order), *ordered.drop("s", "p")]
    return ordered.filter(pl.any_horizontal(column.ne_missing(column.shift()) for column in columns))


def _ranges(runs: list[pl.DataFrame]) -> Iterator[list[pl.DataFrame]]:
    if not runs:
        return
    sample = pl.concat([run["s"].gather_every(_SAMPLE_EVERY) for run in runs]).sort()
    cuts = sample.gather_every(max(ROWS_A_PIECE // _SAMPLE_EVERY, 1)).unique(maintain_order=True)
    bounds = [[*run["s"].search_sorted(cuts), run.height] for run in runs]
    for number in range(len(cuts)):
        spans = ((run, ends[number], ends[number + 1]) for run, ends in zip(runs, bounds, strict=True))
        yield [run[start:end] for run, start, end in spans if start < end]
