"""Keeping the statements of data files in memory, as ids and parsed values, for a process that answers many queries."""

import threading
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import polars as pl

from quadflow.core.columns import positions
from quadflow.sparql.engine.sources import Source, read
from quadflow.sparql.functions.column import Column
from quadflow.sparql.keys import distinct, scattered

if TYPE_CHECKING:
    from numpy.typing import NDArray

_ROW_BYTES = 32  # Four ids in its file's rows, and four in a table.
_TERM_BYTES = 48  # Beside its text, in the dictionary.
_VALUE_BYTES = 96  # Beside a second copy of its text, for the views of a `Column`.
_EXPECTED_BYTES_PER_ROW = 72
_QUICK_ROWS = 50_000


class _DataFile(Protocol):
    @property
    def predicates(self) -> Mapping[str, int] | None:
        """How many rows each predicate has, if that was recorded."""


@runtime_checkable
class FileSource(Source, Protocol):
    """A source whose files never change, and whose paths are never used again for other rows."""

    @property
    def name(self) -> str: ...

    @property
    def data_id(self) -> str: ...

    @property
    def files(self) -> Mapping[str, _DataFile]: ...

    def scan_file(self, path: str, predicates: Collection[str] | None = None) -> pl.LazyFrame: ...


@dataclass(frozen=True)
class _Piece:
    """The rows of one predicate in one file."""

    dataset: str
    path: str
    predicate: str


@dataclass(frozen=True)
class _View:
    """One predicate in some datasets, as triples or with the names of their graphs."""

    datasets: tuple[str, ...]
    predicate: str
    has_graphs: bool


@dataclass(frozen=True)
class Objects:
    """The distinct objects of a table. Their `Column` keeps each kind of value that a query has parsed."""

    column: Column
    places: pl.Series  # For each id, its position in the column.
    size: int

    def at(self, ids: pl.Series) -> Column | None:
        """The values of some ids, or None unless all are among the objects."""
        if (ids >= len(self.places)).any():
            return None
        rows = self.places.gather(ids)
        return self.column.gather(rows) if rows.null_count() == ids.null_count() else None


@dataclass
class PredicateTable:
    """The distinct statements of a `_View`."""

    data_ids: list[str]
    pieces: list[_Piece]
    rows: pl.DataFrame
    dictionary: pl.Categories
    objects: Objects | None = None

    def around(self, subject: str) -> pl.DataFrame:
        """Rows among which are all of one subject's. Ids are given out as subjects appear, so mostly they ascend."""
        if subject not in self.dictionary:
            return self.rows.slice(0, 0)
        if (subjects := self._ascending_subjects) is None:
            return self.rows
        wanted = subjects.dtype.type(self.dictionary[subject])
        start, end = (int(subjects.searchsorted(wanted, side)) for side in ("left", "right"))
        return self.rows.slice(start, end - start)

    @cached_property
    def _ascending_subjects(self) -> "NDArray[Any] | None":
        subjects = self.rows["s"].to_physical()
        return subjects.to_numpy() if subjects.is_sorted() else None


class Cache:
    """Turning terms into ids takes longer than most queries do, so a large file is taken in only by the second query
    that reads it. The first answer after a start or a commit is therefore as quick as with no cache.
    """

    def __init__(self, megabytes: int = 1024) -> None:
        self._capacity = megabytes << 20
        self._lock = threading.Lock()
        self._clear()

    def __reduce__(self) -> tuple[type["Cache"], tuple[int]]:
        """A copy starts empty, so that what holds a cache can still be pickled."""
        return Cache, (self._capacity >> 20,)

    def _clear(self) -> None:
        self._ids = pl.Categorical(pl.Categories.random())  # The dictionary lasts as long as any column uses it.
        self._terms = self._size = 0
        self._pieces: dict[_Piece, pl.DataFrame] = {}
        self._tables: dict[_View, PredicateTable] = {}
        self._counts: dict[str, Mapping[str, int]] = {}
        self._first_readers: dict[_Piece, object] = {}

    def tables(
        self, sources: Sequence[FileSource], predicates: Sequence[str], has_graphs: bool, reader: object
    ) -> list[PredicateTable] | None:
        """The distinct statements of each predicate, or None if this query, the `reader`, should scan the files."""
        datasets, data_ids = tuple(source.name for source in sources), [source.data_id for source in sources]
        views = [_View(datasets, predicate, has_graphs) for predicate in predicates]
        with self._lock:
            stale = [view for view in views if view not in self._tables or self._tables[view].data_ids != data_ids]
            if stale:
                pieces = self._pieces_of(sources, {view.predicate for view in stale})
                if not self._take_in(sources, pieces, reader):
                    return None
                by_predicate: dict[str, list[_Piece]] = {}
                for piece in pieces:
                    by_predicate.setdefault(piece.predicate, []).append(piece)
                for view in stale:
                    self._refresh(view, data_ids, by_predicate[view.predicate])
            return [self._tables[view] for view in views]

    def objects(self, table: PredicateTable) -> Objects | None:
        """None if there is no room for them."""
        with self._lock:
            has_room = self._size + table.rows.height * _VALUE_BYTES < self._capacity
            if table.objects is None and has_room and any(table is kept for kept in self._tables.values()):
                terms = distinct(table.rows.select("o")).to_series()
                ids, texts = terms.to_physical(), terms.cast(pl.String)
                places = scattered(self._terms, ids, positions(len(ids)))
                size = int(places.estimated_size() + texts.estimated_size()) + len(ids) * _VALUE_BYTES
                table.objects = Objects(Column(texts), places, size)
                self._size += size
            return table.objects

    def _take_in(self, sources: Sequence[FileSource], pieces: dict[_Piece, int], reader: object) -> bool:
        missing = {piece: rows for piece, rows in pieces.items() if piece not in self._pieces}
        unseen = [rows for piece, rows in missing.items() if self._first_readers.setdefault(piece, reader) is reader]
        if sum(unseen) > _QUICK_ROWS:
            return False
        if self._size + sum(missing.values()) * _EXPECTED_BYTES_PER_ROW > self._capacity:
            files = {source.name: source.files for source in sources}
            if any(piece.dataset in files and piece.path not in files[piece.dataset] for piece in self._pieces):
                self._clear()  # Only a new dictionary frees the terms of replaced files.
            return False
        for source in sources:
            for path in source.files:
                if wanted := [
                    name for name in self._counts_of(source, path) if _Piece(source.name, path, name) in missing
                ]:
                    if self._size > self._capacity:  # The terms are longer than was expected.
                        return False
                    self._load(source, path, wanted)
        return True

    def _load(self, source: FileSource, path: str, predicates: list[str]) -> None:
        quads = read(source.scan_file(path, predicates).select("g", "s", "p", "o"))
        for (predicate,), rows in quads.partition_by("p", as_dict=True, include_key=False).items():
            ids = rows.cast(self._ids)
            ids = ids.insert_column(2, pl.Series("p", [predicate], self._ids).new_from_index(0, ids.height))
            self._pieces[_Piece(source.name, path, str(predicate))] = ids
            terms = max(self._terms, 1 + ids.select(pl.max_horizontal(pl.all().to_physical().max())).item())
            term_bytes = _TERM_BYTES + int(rows["s", "o"].estimated_size()) // (2 * rows.height)
            self._size += rows.height * _ROW_BYTES + (terms - self._terms) * term_bytes
            self._terms = terms

    def _refresh(self, view: _View, data_ids: list[str], pieces: list[_Piece]) -> None:
        if view in self._tables and self._tables[view].pieces == pieces:
            self._tables[view].data_ids = data_ids
            return
        if view in self._tables and (outdated := self._tables[view].objects):
            self._size -= outdated.size
        rows = pl.concat([self._pieces[piece] for piece in pieces], rechunk=True)
        rows = rows.drop_nulls("g") if view.has_graphs else rows.drop("g")
        self._tables[view] = PredicateTable(data_ids, pieces, distinct(rows), self._ids.categories)

    def _pieces_of(self, sources: Sequence[FileSource], predicates: Collection[str]) -> dict[_Piece, int]:
        return {
            _Piece(source.name, path, predicate): rows
            for source in sources
            for path in source.files
            for predicate, rows in self._counts_of(source, path).items()
            if predicate in predicates
        }

    def _counts_of(self, source: FileSource, path: str) -> Mapping[str, int]:
        if (recorded := source.files[path].predicates) is not None:
            return recorded
        if path not in self._counts:
            self._counts[path] = dict(read(source.scan_file(path).group_by("p").len()).iter_rows())
        return self._counts[path]
