"""The statements that one version has and another lacks."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

import polars as pl

from quadflow.datasets.version import Version
from quadflow.rdf.sorting import sorted_distinct
from quadflow.rdf.spelling import QUAD_COLUMNS, lines

# Readers of some columns of files of quads. The same name means the same rows.
Files = Mapping[str, Callable[[list[str]], pl.DataFrame]]

_BEFORE, _AFTER, _SHARED = "0", "1", "2"


def files_of(version: Version) -> Files:
    return {version.storage.address(path): partial(version.storage.get_frame, path) for path in version.files}


def diff(before: Version, after: Version, *, graphs: bool = True) -> Iterator[pl.DataFrame]:
    """Sorted frames of `line` and `added`. A statement that any part still makes is not removed."""
    if before.data_id != after.data_id:
        yield from diff_files(files_of(before), files_of(after), partial(lines, graphs=graphs))


def diff_files(before: Files, after: Files, spell: Callable[[pl.DataFrame], pl.Series]) -> Iterator[pl.DataFrame]:
    """Likewise for any files. `spell` makes a line of each quad, and must keep its subject."""

    def marked() -> Iterator[pl.Series]:
        shared = before.keys() & after.keys()
        subjects = pl.Series([], dtype=pl.UInt64)
        for files, mark in [(before, _BEFORE), (after, _AFTER)]:
            for name in files.keys() - shared:
                quads = files[name](QUAD_COLUMNS)
                if shared:
                    subjects.append(quads["s"].hash().unique())
                yield spell(quads) + mark
        # A file that both sides have matters only where it speaks of a subject in the others.
        for name in shared if len(subjects) else ():
            if after[name](["s"])["s"].hash().is_in(subjects.implode()).any():
                quads = after[name](QUAD_COLUMNS)
                yield spell(quads.filter(pl.col("s").hash().is_in(subjects.implode()))) + _SHARED

    # Sorting brings a statement's marked copies together; one that stands alone is a change.
    carried = pl.Series("line", [], pl.String)
    for chunk in sorted_distinct(marked()):
        rows = pl.concat([carried, chunk])
        is_last = rows.str.head(-1) == rows[-1][:-1] if len(rows) else rows.is_null()
        carried = rows.filter(is_last)
        yield _changes(rows.filter(~is_last))
    yield _changes(carried)


def _changes(marked: pl.Series) -> pl.DataFrame:
    line, mark = pl.col("line"), pl.col("mark")
    rows = pl.DataFrame({"line": marked.str.head(-1), "mark": marked.str.tail(1)})
    alone = rows.filter(line.ne_missing(line.shift()), line.ne_missing(line.shift(-1)), mark != _SHARED)
    return alone.select(line, added=mark == _AFTER)
