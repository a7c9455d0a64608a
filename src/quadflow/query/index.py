"""An Oxigraph index on disk for some datasets. None is changed once it is made: the next one starts as a copy."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

import polars as pl
from pyoxigraph import Store

from quadflow.datasets.version import Quads, Version, differing_parts
from quadflow.query.evaluation import STORE
from quadflow.query.loading import as_quads, load, statements
from quadflow.rdf.spelling import QUAD_COLUMNS, QUAD_SCHEMA, lines

# Removing a statement costs about as much as loading twenty, and the rows of changed parts are compared in memory.
MOST_REMOVED = 5_000
_REMOVAL_COST = 20
_MOST_COMPARED = 2_000_000
_MOST_ADDED_SINGLY = 20_000
_SUBJECTS = "subjects"  # For each data file, the hashes of its subjects.


def build(folder: Path, sources: Sequence[Quads], old_folder: Path | None, old_sources: Sequence[Quads]) -> bool:
    """Make the index of `sources` in an empty folder. Returns whether catching up from the old one was enough."""
    change = None
    if old_folder and (old_folder / STORE).is_dir():
        with suppress(FileNotFoundError):  # Retention has removed the old version.
            change = _change(old_sources, sources)
    if old_folder and change:
        shutil.copytree(
            old_folder, folder, ignore=shutil.ignore_patterns("LOG*"), copy_function=_share, dirs_exist_ok=True
        )
    (folder / _SUBJECTS).mkdir(exist_ok=True)
    store = Store(folder / STORE)
    _note_subjects(folder, sources)
    if change:
        _apply(store, *change, _mentioning(folder, sources, change[0]["s"]))
    else:
        for source in sources:
            for quads in source.frames(QUAD_COLUMNS):
                load(store, quads, named_graphs=True)
    store.flush()
    return change is not None


def _change(before: Sequence[Quads], after: Sequence[Quads]) -> tuple[pl.DataFrame, pl.DataFrame] | None:
    """The rows that changed parts have lost and gained, unless a fresh index is the quicker way."""
    old_by_name = {source.name: source for source in before}
    if old_by_name.keys() != {source.name for source in after}:
        return None
    old_rows, new_rows = [pl.DataFrame(schema=QUAD_SCHEMA)], [pl.DataFrame(schema=QUAD_SCHEMA)]
    compared = 0
    for new in after:
        old = old_by_name[new.name]
        if old.data_id == new.data_id:
            continue
        if not (isinstance(old, Version) and isinstance(new, Version)):
            return None
        parts = differing_parts(old, new)
        for version, rows in [(old, old_rows), (new, new_rows)]:
            for frame in version.frames_of(parts):
                rows.append(frame.select(QUAD_COLUMNS))
                if (compared := compared + frame.height) > _MOST_COMPARED:
                    return None
    was, now = pl.concat(old_rows), pl.concat(new_rows)
    lost = was.join(now, on=QUAD_COLUMNS, how="anti", nulls_equal=True).unique()
    if lost.height > max(MOST_REMOVED, sum(source.size for source in after) // _REMOVAL_COST):
        return None
    return lost, now.join(was, on=QUAD_COLUMNS, how="anti", nulls_equal=True)


def _apply(store: Store, lost: pl.DataFrame, gained: pl.DataFrame, neighbours: Iterator[pl.DataFrame]) -> None:
    for quad in as_quads(statements(lost, named_graphs=True)):
        store.remove(quad)
    # Another part may still state what was lost, even in a spelling such as 01 for 1, which Oxigraph takes as equal.
    value = pl.when(pl.col("o").str.starts_with('"') & ~pl.col("o").str.ends_with('"')).then(pl.lit("")).otherwise("o")
    kept = (rows.join(lost, on=["s", "p", value], how="semi").unique() for rows in neighbours)
    for rows in chain([gained], kept):
        if rows.height > _MOST_ADDED_SINGLY:
            store.flush()
            load(store, rows, named_graphs=True)
        else:
            store.extend(as_quads(statements(rows, named_graphs=True)))
    for quad in as_quads(lines(lost.drop_nulls("g").unique("g"), graphs=True)):
        if next(store.quads_for_pattern(None, None, None, quad.graph_name), None) is None:
            store.remove_graph(quad.graph_name)


def _note_subjects(folder: Path, sources: Sequence[Quads]) -> None:
    stale = set((folder / _SUBJECTS).iterdir())
    for source in sources:
        if isinstance(source, Version):
            for path in source.files:
                if (note := folder / _SUBJECTS / path) not in stale:
                    source.storage.get_frame(path, ["s"]).select(pl.col("s").hash().unique()).write_ipc(note)
                stale.discard(note)
    for note in stale:
        note.unlink()


def _mentioning(folder: Path, sources: Sequence[Quads], subjects: pl.Series) -> Iterator[pl.DataFrame]:
    """The rows of only those files that speak of one of the subjects."""
    hashes = subjects.hash().unique().implode()
    for source in sources if len(subjects) else ():
        if not isinstance(source, Version):
            yield from source.frames(QUAD_COLUMNS)
            continue
        for path in source.files:
            if pl.read_ipc(folder / _SUBJECTS / path)["s"].is_in(hashes).any():
                yield source.storage.get_frame(path, QUAD_COLUMNS)


def _share(source: str, target: str) -> None:
    """RocksDB never changes a table file, so two indexes can have the same one."""
    if source.endswith((".sst", ".parquet")):
        with suppress(OSError):  # Not every file system has links.
            return os.link(source, target)
    shutil.copyfile(source, target)
    return None
