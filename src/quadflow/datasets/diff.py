"""The statements that one version has and another lacks."""

from collections.abc import Iterator

import polars as pl

from quadflow.datasets.version import Version
from quadflow.rdf.sorting import sorted_distinct
from quadflow.rdf.spelling import QUAD_COLUMNS, lines

_BEFORE, _AFTER, _SHARED = "0", "1", "2"


def diff(before: Version, after: Version, *, graphs: bool = True) -> Iterator[pl.DataFrame]:
    """Sorted frames of `line` and `added`. A statement that any part still makes is not removed."""
    if before.data_id == after.data_id:
        return

    def marked() -> Iterator[pl.Series]:
        shared = before.files.keys() & after.files.keys()
        subjects = pl.Series([], dtype=pl.UInt64)
        for version, mark in [(before, _BEFORE), (after, _AFTER)]:
            for path in version.files.keys() - shared:
                quads = version.storage.get_frame(path, QUAD_COLUMNS)
                if shared:
                    subjects.append(quads["s"].hash().unique())
                yield lines(quads, graphs=graphs) + mark
        # A file that both versions have matters only where it speaks of a subject in the others.
        for path in shared:
            if after.storage.get_frame(path, ["s"])["s"].hash().is_in(subjects.implode()).any():
                quads = after.storage.get_frame(path, QUAD_COLUMNS)
                yield lines(quads.filter(pl.col("s").hash().is_in(subjects.implode())), graphs=graphs) + _SHARED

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
