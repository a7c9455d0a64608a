"""Records that are rows under a header, whether from CSV or a workbook."""

import re
from collections import deque
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import polars as pl

from quadflow.core.columns import positions, repeated
from quadflow.core.hashing import fingerprint
from quadflow.core.messages import count, excerpt
from quadflow.errors import DataError
from quadflow.records.batch import TYPE, Batch, Cells, Leaf, Presence, ShapeOptions, composed
from quadflow.records.chunks import Chunk, Known
from quadflow.records.headers import Header, Row, fold
from quadflow.records.options import ReadOptions
from quadflow.records.paths import FieldPath, spell_key

BATCH_ROWS = 50_000
_TOTALS = r"(?i)\A(?:(?:grand |sub-?)?totals?|totale|sum|summe|gesamt|gesamtergebnis|totaal):?\z"


class TypedCell(str):
    """The text of a workbook's cell that does not hold text."""

    type: str

    @classmethod
    def of(cls, type: str, text: str) -> "TypedCell":
        cell = cls(text)
        cell.type = type
        return cell


class Table(Batch):
    unit = "row"
    field_word = "column"
    has_header = True

    def __init__(
        self,
        file: str,
        names: Sequence[str],
        columns: Sequence[pl.Series],
        numbers: pl.Series,
        types: Sequence[pl.Series] | None = None,
        short_names: Sequence[Collection[str]] = (),
        separator: str | None = None,
    ) -> None:
        self.numbers = numbers
        self.separator = separator
        self._short_names = short_names
        self._file = file
        self._names = names
        self._positions: dict[str, list[int]] = {}
        for position, name in enumerate(names):
            self._positions.setdefault(name, []).append(position)
        self._columns = columns
        self._types = types

    def items(self, each: FieldPath | None) -> pl.Series:
        if each is not None:
            raise DataError(f"{self._file} is a table, so it has no list {each.text!r}. For cells, use `split`.")
        return positions(len(self))

    def cells(self, each: FieldPath | None, paths: Sequence[FieldPath]) -> Cells:
        found = {path: position for path in paths if (position := self._find(path.column)) is not None}
        texts = {path: self._column(path.column) for path in paths}
        texts |= {path: texts[path].fill_null("") for path in found if path.reads_empty}
        types = {path: self._types[position] for path, position in found.items()} if self._types else {}
        return Cells(self.items(each), texts, types)

    def presence(self, each: FieldPath | None, path: FieldPath) -> Presence:
        is_there = path.column in self._names if path.is_exact else self._find(path.column) is not None
        return Presence.FOUND if is_there else Presence.ABSENT

    def shapes(self, options: ShapeOptions) -> tuple[pl.Series, list[frozenset[Leaf]]]:
        stops, value_nodes = set(map(fold, options.stop_nodes)), set(map(fold, options.value_nodes))
        names = [name for name in self._names if fold(name) not in stops]
        valued = list(dict.fromkeys(name for name in names if fold(name) in value_nodes))
        plain = frozenset(Leaf(column_path(name), "text") for name in names if name not in valued)
        if not valued:
            return pl.zeros(len(self), pl.UInt32, eager=True), [plain] if len(self) else []
        values = pl.DataFrame({str(number): self._column(name) for number, name in enumerate(valued)})
        distinct = values.unique(maintain_order=True)
        numbered = values.join(
            distinct.with_row_index("shape"), on=values.columns, nulls_equal=True, maintain_order="left"
        )
        return numbered["shape"], [
            plain | {Leaf(column_path(n), "null" if v is None else "text", v) for n, v in zip(valued, row, strict=True)}
            for row in distinct.iter_rows()
        ]

    def sample(self, position: int) -> dict[str, str]:
        return {name: column[position] or "" for name, column in zip(self._names, self._columns, strict=True)}

    @property
    def kind(self) -> Hashable | None:
        return None if self._types else (tuple(self._names), tuple(map(frozenset, self._short_names)), self.separator)

    def joined(self, others: Sequence["Table"]) -> "Table":
        tables = [self, *others]
        columns = [
            pl.concat(pieces, rechunk=True) for pieces in zip(*(table._columns for table in tables), strict=True)
        ]
        numbers = pl.concat(table.numbers for table in tables)
        return Table(self._file, self._names, columns, numbers, None, self._short_names, self.separator)

    def field_names(self) -> Collection[str]:
        return self._names

    def _column(self, name: str) -> pl.Series:
        position = self._find(name)
        return repeated(None, len(self)) if position is None else self._columns[position]

    def _find(self, name: str) -> int | None:
        """The position of the column with this name: as written, or else folded, or else in one row of its header."""
        folded = fold(name)
        found = (
            self._positions.get(name)
            or [position for position, full in enumerate(self._names) if fold(full) == folded]
            or [position for position, short in enumerate(self._short_names) if folded in map(fold, short)]
        )
        if len(found) < 2:
            return found[0] if found else None
        first, second = (self._names[position] for position in found[:2])
        fix = "Rename one." if fold(first) == fold(second) else f"Write {first!r} or {second!r}."
        raise DataError(f"{self._file}: columns {found[0] + 1} and {found[1] + 1} are both {name!r}. {fix}")


def column_path(name: str) -> str:
    """A column's name as a field in a spec."""
    return spell_key(name).removeprefix(".")


def frame_schema(width: int) -> dict[str, pl.DataType]:
    """Rows on their way to becoming a `Table`: the cells by position, the row's number and its count of cells."""
    return {**{str(n): pl.String() for n in range(width)}, "number": pl.Int64(), "cells": pl.Int64()}


def frames_of(rows: Iterable[Row], width: int, first_number: int, *, typed: bool = False) -> Iterator[pl.DataFrame]:
    numbered = enumerate(rows, first_number)
    while batch := list(islice(numbered, BATCH_ROWS)):
        fitted = [
            (
                *row[:width],
                *[""] * (width - len(row)),
                number,
                len(row) if "".join(row[width:]).strip() else min(len(row), width),
            )
            for number, row in batch
        ]
        frame = pl.DataFrame(fitted, schema=frame_schema(width), orient="row")
        if typed:
            types = [[getattr(cell, "type", "string") for cell in row[:width]] for row in fitted]
            frame = frame.with_columns(types=pl.Series(types).cast(pl.List(TYPE)))
        yield frame


class Stretch(NamedTuple):
    """The rows of one chunk, before the records among them are picked."""

    digest: str
    first: int
    length: int
    frames: Callable[[], Iterable[pl.DataFrame]]
    characters: int = 0


def stretch_digest(content: str, first: int, header: Header, options: ReadOptions) -> str:
    """Of some rows' content, and of what else in their file decides which records they hold."""
    to_skip = max(header.end + options.skip_rows + 1 - first, 0)
    return fingerprint(content, to_skip, header.names, header.rows, list(map(sorted, header.short_names)))


def table_chunks(
    file: str,
    header: Header,
    stretches: Iterable[Stretch],
    options: ReadOptions,
    known: Known,
    separator: str | None = None,
) -> Iterator[Chunk]:
    """A chunk for each stretch, but one for as many of the last as the footer reaches into."""

    def chunk_of(digest: str, joined: Sequence[Stretch], options: ReadOptions) -> Chunk:
        read = partial(_tables, file, header, joined, options, separator)
        return Chunk(read, digest, joined[0].first, sum(stretch.length for stretch in joined), joined[0].characters)

    if not options.footer_rows:
        yield from (chunk_of(stretch.digest, [stretch], options) for stretch in stretches)
        return
    without_footer = options.model_copy(update={"footer_rows": 0})
    waiting: deque[Stretch] = deque()
    records: deque[int] = deque()
    for stretch in stretches:
        waiting.append(stretch)
        if stretch.digest in known:
            records.append(known[stretch.digest].records)
        else:
            records.append(sum(_records(file, frame, header, options).height for frame in stretch.frames()))
        while sum(records) - records[0] >= options.footer_rows:
            records.popleft()
            yield chunk_of(waiting[0].digest, [waiting.popleft()], without_footer)
    yield chunk_of(fingerprint([stretch.digest for stretch in waiting]), waiting, options)


def _tables(
    file: str, header: Header, stretches: Sequence[Stretch], options: ReadOptions, separator: str | None
) -> Iterator[Table]:
    """The records among the rows below a header: always at least one batch, so that the header is seen."""
    width, footer = len(header.names), options.footer_rows or 0
    last = pl.DataFrame(schema=frame_schema(width))
    for frame in (frame for stretch in stretches for frame in stretch.frames()):
        rows = _records(file, frame, header, options)
        if options.footer_rows is None:
            _refuse_totals(file, rows)
        if rows.height > footer and not last.is_empty():
            yield _table(file, header, last, options, separator)
            last = rows
        else:
            last = rows if last.is_empty() else pl.concat([last, rows])
    yield _table(file, header, last.head(max(last.height - footer, 0)), options, separator)


def _records(file: str, frame: pl.DataFrame, header: Header, options: ReadOptions) -> pl.DataFrame:
    cells = pl.col(pl.String)
    if options.trim:
        frame = frame.with_columns(cells.str.strip_chars())
    frame = frame.with_columns(pl.when(cells != "").then(cells))
    is_blank = pl.all_horizontal(cells.is_null()) & (pl.col("cells") <= len(header.names))
    if not options.trim and len(header.names) > 1:  # A line of spaces is no record, though cells keep theirs.
        is_blank |= (pl.col("cells") == 1) & pl.nth(0).str.strip_chars().eq_missing("")
    is_skipped = pl.col("number") <= header.end + options.skip_rows
    repeats = [number for row in header.rows for number in _repeats_of(file, frame, row, len(header.names))]
    return frame.filter(~(is_blank | is_skipped | pl.col("number").is_in(repeats)))


def _repeats_of(file: str, frame: pl.DataFrame, header_row: Row, width: int) -> list[int]:
    """The rows that repeat one of the header, as in exports that were joined, perhaps with a byte order mark."""
    written = [cell.strip() for cell in [*header_row, *[""] * width][:width]]
    probe = next((position for position in range(1, width) if written[position]), None)
    if probe is None:
        return []
    names = list(map(fold, written))
    any_name = "|".join(pl.escape_regex(name).replace(" ", r"\s+") for name in written if name)
    repeats = []
    for row in frame.filter(pl.nth(probe).str.contains(rf"(?i)\A\s*(?:{any_name})\s*\z")).iter_rows(named=True):
        cells = [fold(row[str(position)] or "").strip('"') for position in range(width)]
        if cells == names and row["cells"] <= width:
            repeats.append(row["number"])
        elif cells[0] and cells[0] != cells[probe] and cells[0] in names:
            raise DataError(f"{file}, row {row['number']}: a second header with other columns. Give it its own file.")
    return repeats


def _refuse_totals(file: str, rows: pl.DataFrame) -> None:
    for row in rows.filter(pl.coalesce(pl.col(pl.String)).str.contains(_TOTALS)).iter_rows(named=True):
        label, *rest = (cell for cell in row.values() if isinstance(cell, str))
        if rest and not any(re.search(r"[^\W\d]{4}", cell) for cell in rest):
            raise DataError(
                f"{file}, row {row['number']}: it starts with {excerpt(label)} and looks like totals. Set "
                "`footer_rows: 1` (or more) to leave out the last rows, or `footer_rows: 0` to read every row."
            )


def _table(file: str, header: Header, rows: pl.DataFrame, options: ReadOptions, separator: str | None) -> Table:
    width = len(header.names)
    misfits = rows.filter(pl.col("cells") > width if options.short_rows == "pad" else pl.col("cells") != width)
    if not misfits.is_empty():
        number, cells = misfits.select("number", "cells").row(0)
        usual = f"under a header of {width}" if header.rows else f"in a table of {count(width, 'column')}"
        fix = _fix_for_misfit(cells > width, header, separator)
        raise DataError(f"{file}, row {number}: {count(cells, 'cell')} {usual}. {fix}")
    cells = pl.col(pl.String)
    is_ascii = rows.select((cells.str.len_bytes() == cells.str.len_chars()).all()).row(0)  # Quicker than `composed`.
    columns = [column if is_ascii[at] else composed(column) for at, column in enumerate(rows.get_columns()[:width])]
    types = [rows["types"].list.get(position) for position in range(width)] if "types" in rows.columns else None
    return Table(file, header.names, columns, rows["number"], types, header.short_names, separator)


def _fix_for_misfit(is_long: bool, header: Header, separator: str | None) -> str:
    if not is_long:
        return (
            "If the file was cut off, copy it again. Otherwise mend the row, or set `short_rows: pad` if its last "
            "cells are empty, or `footer_rows` if it is a note."
        )
    keys = "`header_row` or `header_rows`" if header.rows else "`columns`"
    if separator:
        return f"Put quotes around cells that hold the separator, or set `separator`, or {keys}."
    return f"Give each filled column a name or clear it, or set {keys}."
