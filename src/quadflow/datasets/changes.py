"""What changed between versions: which predicates, which statements, and in which parts.

A *piece* is the rows of one predicate in one file. The manifests tell which pieces two versions have in common, so only
the others are compared. The common ones are then asked just about the statements that seem to have come or gone.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import polars as pl

from quadflow.core.hashing import fingerprint
from quadflow.core.parallel import ordered_map
from quadflow.core.storage import Storage
from quadflow.datasets.summaries import SUM_LIMIT, subject_hashes
from quadflow.datasets.version import ROW_SCHEMA, Quads, Version, placed_frames, placements_of
from quadflow.rdf.spelling import QUAD_COLUMNS

# Gives quads the graph that they are to count in. It keeps their order and their other terms.
Place = Callable[[pl.DataFrame], pl.DataFrame]

# Predicates are compared together until they have this many rows. A row takes some 60 bytes meanwhile.
BATCH_ROWS = 4_000_000
SMALL_DATASET_ROWS = 10_000  # Comparing has a cost for each file, which in such a dataset is most of it.
_KEY = ["subject", "rest"]  # A statement's 128 bits.
_KEYED_SCHEMA = {"subject": pl.UInt64, "rest": pl.UInt64, "bundle": pl.UInt32, "row": pl.UInt32}


@dataclass(frozen=True, eq=False)
class _File:
    source: Quads
    key: str
    read_columns: Callable[[list[str]], pl.DataFrame]

    def read(self, predicates: list[str]) -> pl.DataFrame:
        if isinstance(self.source, Version):
            return self.source.read_file(self.key, QUAD_COLUMNS, predicates)
        return self.read_columns(QUAD_COLUMNS).filter(pl.col("p").is_in(predicates))


class _Piece(NamedTuple):
    file: _File
    rows: int
    sum: int | None  # Without a sum, `rows` is an estimate.

    @property
    def content(self) -> object:
        """Equal for pieces of one predicate that have the same rows."""
        return self.file.key if self.sum is None else (self.rows, self.sum)


class _Comparison(NamedTuple):
    """The pieces of one predicate, by which versions have them."""

    predicate: str
    old: list[_Piece]
    new: list[_Piece]
    common: list[_Piece]

    @property
    def rows(self) -> int:
        return sum(piece.rows for piece in (*self.old, *self.new))


def content_id(sources: Iterable[Quads], predicates: Collection[str] | None = None) -> str:
    """A fingerprint of the rows with these predicates, or of all rows, whichever parts and files hold them."""
    pieces = _pieces(sources, predicates)
    return fingerprint([(predicate, _total(pieces[predicate])) for predicate in sorted(pieces)])


def changed_predicates(before: Iterable[Quads], after: Iterable[Quads]) -> set[str]:
    """The predicates whose statements may differ."""
    return {comparison.predicate for comparison in _comparisons(before, after, None)}


def rows_to_compare(before: Iterable[Quads], after: Iterable[Quads], predicates: Collection[str] | None = None) -> int:
    """About how many rows `changes` would have to read."""
    return sum(comparison.rows for comparison in _comparisons(before, after, predicates))


def changes(
    before: Iterable[Quads],
    after: Iterable[Quads],
    predicates: Collection[str] | None = None,
    *,
    place: Place | None = None,
) -> Iterator[pl.DataFrame]:
    """The statements that the union of some datasets gained and lost, each once: `g`, `s`, `p`, `o` and `added`.

    A statement that any part still makes is not removed, and one that any part made before is not added.
    """
    batch: list[_Comparison] = []
    rows = 0
    for comparison in _comparisons(before, after, predicates):
        if batch and rows + comparison.rows > BATCH_ROWS:
            yield from _differences(batch, place)
            batch, rows = [], 0
        batch.append(comparison)
        rows += comparison.rows
    if batch:
        yield from _differences(batch, place)


def _pieces(sources: Iterable[Quads], predicates: Collection[str] | None) -> dict[str, list[_Piece]]:
    wanted = None if predicates is None else set(predicates)
    pieces: dict[str, list[_Piece]] = defaultdict(list)
    for source in sources:
        readers = source.readers()
        for key, read in readers.items():
            file = _File(source, key, read)
            recorded = source.files[key] if isinstance(source, Version) else None
            if recorded and recorded.predicates and recorded.sums:
                for (predicate, rows), total in zip(recorded.predicates.items(), recorded.sums, strict=True):
                    if wanted is None or predicate in wanted:
                        pieces[predicate].append(_Piece(file, rows, total))
            else:  # It may have any of its source's predicates.
                for predicate, rows in source.predicates.items():
                    if wanted is None or predicate in wanted:
                        pieces[predicate].append(_Piece(file, -(-rows // len(readers)), None))
    return pieces


def _total(pieces: list[_Piece]) -> tuple[int, int, list[str]]:
    """Equal for pieces of one predicate that together have the same rows."""
    rows = sum(piece.rows for piece in pieces if piece.sum is not None)
    total = sum(piece.sum or 0 for piece in pieces) % SUM_LIMIT
    return rows, total, sorted(piece.file.key for piece in pieces if piece.sum is None)


def _comparisons(
    before: Iterable[Quads], after: Iterable[Quads], predicates: Collection[str] | None
) -> Iterator[_Comparison]:
    """One for each predicate that may have changed."""
    before, after = list(before), list(after)
    if {source.data_id for source in before} == {source.data_id for source in after}:
        return
    then, now = _pieces(before, predicates), _pieces(after, predicates)
    for predicate in sorted(then.keys() | now.keys()):
        old, new = ({piece.content: piece for piece in side[predicate]} for side in (then, now))
        if old.keys() != new.keys() and _total(then[predicate]) != _total(now[predicate]):
            yield _Comparison(
                predicate,
                old=[piece for content, piece in old.items() if content not in new],
                new=[piece for content, piece in new.items() if content not in old],
                common=[piece for content, piece in new.items() if content in old],
            )


def _differences(batch: list[_Comparison], place: Place | None) -> Iterator[pl.DataFrame]:
    """Statements are compared by their hashes, and only those that changed are read a second time."""
    old = _Side({comparison.predicate: comparison.old for comparison in batch}, place)
    new = _Side({comparison.predicate: comparison.new for comparison in batch}, place)
    common = _Side({comparison.predicate: comparison.common for comparison in batch}, place)
    old_keys, new_keys = old.keys(), new.keys()
    sides = [(old_keys, new_keys, False), (new_keys, old_keys, True)]
    lone = pl.concat(
        keys.join(others, on=_KEY, how="anti").unique(_KEY).with_columns(added=added) for keys, others, added in sides
    )
    del old_keys, new_keys, sides
    if lone.height:
        lone = lone.join(common.keys(among=lone["subject"]), on=_KEY, how="anti")
    for side, added in [(old, False), (new, True)]:
        for quads in side.quads(lone.filter(added=added)):
            yield quads.with_columns(added=added)


class _Side:
    """Some pieces, read in bundles: one for each file of a large dataset, and one for all small datasets."""

    def __init__(self, pieces: dict[str, list[_Piece]], place: Place | None) -> None:
        self._place = place
        self._predicates: dict[_File, list[str]] = defaultdict(list)
        for predicate, of_predicate in pieces.items():
            for piece in of_predicate:
                self._predicates[piece.file].append(predicate)
        sizes = {id(source): source.size for source in _sources_of(self._predicates)}
        small = [file for file in self._predicates if sizes[id(file.source)] <= SMALL_DATASET_ROWS]
        self._large = [file for file in self._predicates if sizes[id(file.source)] > SMALL_DATASET_ROWS]
        self._bundles = [[file] for file in self._large] + ([small] if small else [])

    def keys(self, among: pl.Series | None = None) -> pl.DataFrame:
        """The key of each row, and where it stands. With `among`, only of the rows with these `subject_hashes`."""
        numbers: Iterable[int] = range(len(self._bundles))
        if among is not None and self._bundles:
            among = among.unique().sort()
            numbers = self._about(among)
        return pl.concat([pl.DataFrame(schema=_KEYED_SCHEMA), *ordered_map(partial(self._keys_of, among), numbers)])

    def quads(self, keys: pl.DataFrame) -> Iterator[pl.DataFrame]:
        by_bundle = keys.select("bundle", "row").sort("bundle", "row").partition_by("bundle")
        return ordered_map(lambda found: self._read(found["bundle"][0])[found["row"]], by_bundle)

    def _about(self, subjects: pl.Series) -> list[int]:
        """The bundles that may have one of the subjects."""
        spared: set[str] = set()
        for source in _sources_of(self._large):
            if isinstance(source, Version):
                keys = {file.key for file in self._large if file.source is source}
                spared |= keys.difference(source.files_about(subjects, keys))
        return [number for number, files in enumerate(self._bundles) if any(file.key not in spared for file in files)]

    def _keys_of(self, among: pl.Series | None, number: int) -> pl.DataFrame:
        quads = self._read(number).with_row_index("row")
        quads = quads.with_columns(subject_hashes(quads["s"]))
        if among is not None:  # Unlike `is_in`, a search does not build a set anew for each file.
            nearest = among.search_sorted(quads["subject"]).clip(upper_bound=len(among) - 1)
            quads = quads.filter(quads["subject"] == among.gather(nearest))
        rest = quads.select("g", "p", "o").hash_rows()
        return quads.select("subject", rest=rest, bundle=pl.lit(number, pl.UInt32), row="row")

    def _read(self, number: int) -> pl.DataFrame:
        quads = pl.concat(file.read(self._predicates[file]) for file in self._bundles[number])
        return self._place(quads) if self._place else quads


def _sources_of(files: Iterable[_File]) -> Iterable[Quads]:
    return {id(file.source): file.source for file in files}.values()


def differing_parts(storage: Storage, before: pl.DataFrame, after: pl.DataFrame) -> Iterator[str]:
    """The parts whose rows differ between two tables of parts. Those that the counts give away come first."""
    old, new = (parts.filter(pl.col("quads") > 0).select("part", "quads", "files") for parts in (before, after))
    both = old.join(new, on="part", how="full", coalesce=True, suffix="_after")
    yield from both.filter(pl.col("quads").ne_missing(pl.col("quads_after")))["part"].sort()
    moved = both.filter(pl.col("quads") == pl.col("quads_after"), pl.col("files") != pl.col("files_after"))
    then, now = (placements_of(parts.join(moved, on="part", how="semi")) for parts in (old, new))
    sums = [pl.DataFrame(schema={"part": pl.String, "sum": pl.Int128})]
    for placed, others, sign in [(then, now, -1), (now, then, 1)]:
        for _, rows in placed_frames(storage, placed.join(others, on=placed.columns, how="anti"), list(ROW_SCHEMA)):
            hashes = rows.select("part", sum=rows.hash_rows().cast(pl.Int128))
            sums.append(hashes.group_by("part").agg(pl.col("sum").sum() * sign))
    yield from pl.concat(sums).group_by("part").sum().filter(pl.col("sum") != 0)["part"].sort()
