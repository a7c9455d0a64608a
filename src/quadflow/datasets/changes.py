"""What changed between versions: which statements, and in which parts."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import polars as pl

from quadflow.core.storage import Storage
from quadflow.datasets.version import ROW_SCHEMA, Quads, part_frames
from quadflow.rdf.sorting import sorted_distinct
from quadflow.rdf.spelling import QUAD_COLUMNS, lines

_BEFORE, _AFTER, _SHARED = "0", "1", "2"
_as_nquads = partial(lines, graphs=True)


def changes(
    before: Iterable[Quads], after: Iterable[Quads], spell: Callable[[pl.DataFrame], pl.Series] = _as_nquads
) -> Iterator[pl.DataFrame]:
    """The statements that the union of some datasets gained and lost, as sorted frames of `line` and `added`.

    A statement that any part still makes is not removed. `spell` makes a line of each quad, and must keep its subject.
    """
    old, new = list(before), list(after)
    if {source.data_id for source in old} == {source.data_id for source in new}:
        return
    # Sorting brings a statement's marked copies together; one that stands alone is a change.
    carried = pl.Series("line", [], pl.String)
    for chunk in sorted_distinct(_marked_lines(old, new, spell)):
        rows = pl.concat([carried, chunk])
        is_last = rows.str.head(-1) == rows[-1][:-1] if len(rows) else rows.is_null()
        carried = rows.filter(is_last)
        yield _standing_alone(rows.filter(~is_last))
    yield _standing_alone(carried)


def _marked_lines(
    old: list[Quads], new: list[Quads], spell: Callable[[pl.DataFrame], pl.Series]
) -> Iterator[pl.Series]:
    """The lines that can have changed, each ending in a mark that says which side has it."""
    before, after = ({key: read for source in side for key, read in source.readers().items()} for side in (old, new))
    shared = before.keys() & after.keys()
    subjects = pl.Series([], dtype=pl.UInt64)
    for readers, mark in [(before, _BEFORE), (after, _AFTER)]:
        for key in readers.keys() - shared:
            quads = readers[key](QUAD_COLUMNS)
            if shared:
                subjects.append(quads["s"].hash().unique())
            yield spell(quads) + mark
    if subjects.is_empty():
        return
    # A file that both sides have matters only where it speaks of a subject in the others.
    for key in shared:
        if after[key](["s"])["s"].hash().is_in(subjects.implode()).any():
            quads = after[key](QUAD_COLUMNS)
            yield spell(quads.filter(pl.col("s").hash().is_in(subjects.implode()))) + _SHARED


def _standing_alone(marked: pl.Series) -> pl.DataFrame:
    line, mark = pl.col("line"), pl.col("mark")
    rows = pl.DataFrame({"line": marked.str.head(-1), "mark": marked.str.tail(1)})
    alone = rows.filter(line.ne_missing(line.shift()), line.ne_missing(line.shift(-1)), mark != _SHARED)
    return alone.select(line, added=mark == _AFTER)


def differing_parts(storage: Storage, before: pl.DataFrame, after: pl.DataFrame) -> Iterator[str]:
    """The parts whose rows differ between two tables of parts. Those that the counts give away come first."""
    old, new = (parts.filter(pl.col("quads") > 0).select("part", "quads", "files") for parts in (before, after))
    both = old.join(new, on="part", how="full", coalesce=True, suffix="_after")
    yield from both.filter(pl.col("quads").ne_missing(pl.col("quads_after")))["part"].sort()
    moved = both.filter(pl.col("quads") == pl.col("quads_after"), pl.col("files") != pl.col("files_after"))
    sums = [pl.DataFrame(schema={"part": pl.String, "sum": pl.Int128})]
    for parts, sign in [(old, -1), (new, 1)]:
        for rows in part_frames(storage, parts.join(moved, on="part", how="semi"), list(ROW_SCHEMA)):
            hashes = rows.select("part", sum=rows.hash_rows().cast(pl.Int128))
            sums.append(hashes.group_by("part").agg(pl.col("sum").sum() * sign))
    yield from pl.concat(sums).group_by("part").sum().filter(pl.col("sum") != 0)["part"].sort()
