"""Records that are rows under a header, whether from CSV or a workbook."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import polars as pl

from quadflow.core.columns import positions, repeated
from quadflow.core.messages import count, excerpt
from quadflow.errors import DataError
from quadflow.records.batch import TYPE, Batch, Cells, Leaf, Presence, ShapeOptions, composed
from quadflow.records.options import ReadOptions
from quadflow.records.paths import FieldPath, spell_key

HEADER_WITHIN_ROWS = 100
BATCH_ROWS = 50_000
_TOTALS = r"(?i)\A(?:(?:grand |sub-?)?totals?|totale|sum|summe|gesamt|gesamtergebnis|totaal):?\z"

Row = Sequence[str]


class TypedCell(str):
    """The text of a workbook's cell that does not hold text."""

    type: str

    @classmethod
    def of(cls, type: str, text: str) -> "TypedCell":
        cell = cls(text)
        cell.type = type
        return cell


def fold(name: str) -> str:
    """A column's name without what people vary: letter case, spacing and the storage of accents."""
    return " ".join(unicodedata.normalize("NFC", name).removeprefix("\ufeff").casefold().split())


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
    ) -> None:
        self.numbers = numbers
        self._file = file
        self._names = names
        self._columns = columns
        self._types = types

    def items(self, each: FieldPath | None) -> pl.Series:
        if each is not None:
            raise DataError(f"{self._file} is a table, so it has no list {each.text!r}. For cells, use `split`.")
        return positions(len(self))

    def cells(self, each: FieldPath | None, paths: Sequence[FieldPath]) -> Cells:
        found = {path: position for path in paths if (position := self._find(path.column)) is not None}
        types = {path: self._types[position] for path, position in found.items()} if self._types else {}
        return Cells(self.items(each), {path: self._column(path.column) for path in paths}, types)

    def presence(self, each: FieldPath | None, path: FieldPath) -> Presence:
        return Presence.ABSENT if self._find(path.column) is None else Presence.FOUND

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

    def field_names(self) -> Collection[str]:
        return self._names

    def _column(self, name: str) -> pl.Series:
        position = self._find(name)
        return repeated(None, len(self)) if position is None else self._columns[position]

    def _find(self, name: str) -> int | None:
        found = [position for position, own in enumerate(self._names) if own == name] or [
            position for position, own in enumerate(self._names) if fold(own) == fold(name)
        ]
        if len(found) > 1:
            raise DataError(f"{self._file}: columns {found[0] + 1} and {found[1] + 1} are both {name!r}. Rename one.")
        return found[0] if found else None


def column_path(name: str) -> str:
    """A column's name as a field in a spec."""
    return spell_key(name).removeprefix(".")


@dataclass(frozen=True)
class Header:
    position: int  # Among the file's rows, from 0.
    names: list[str]
    known: int  # How many of the mapping's columns it has.


def find_header(rows: Sequence[Row], wanted: Collection[str], options: ReadOptions) -> Header | None:
    """The row with the most wanted names, or else the first that is about as full as any. None if all are empty."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    folded = set(map(fold, wanted))
    known = [len(folded.intersection(map(fold, row))) for row in rows]
    if options.header_row:
        position = options.header_row - 1
        if position >= len(rows) or not filled[position]:
            return None
    elif not any(filled):
        return None
    else:
        # A spreadsheet's top left cell is often left empty, so it counts as filled.
        fullness = [number + (number > 0 and not row[0].strip()) for number, row in zip(filled, rows, strict=True)]
        usual = sorted(number for number in filled if number)[sum(map(bool, filled)) // 2]
        first_full = next(position for position, number in enumerate(fullness) if number > 0.75 * usual)
        position = max(range(len(rows)), key=lambda at: (known[at], at == first_full, filled[at], -at))
        # An earlier row of the same names is the header of an earlier export, whose records are no title.
        same = {*map(fold, rows[position]), ""}
        position = next(
            (at for at in range(position - 1) if filled[at] > 1 and same.issuperset(map(fold, rows[at]))), position
        )
    names = [unicodedata.normalize("NFC", cell.strip()) for cell in rows[position]]
    while not names[-1]:
        names.pop()
    return Header(position, [name or f"column {n}" for n, name in enumerate(names, 1)], known[position])


def no_header(file: str, options: ReadOptions) -> DataError:
    if options.header_row:
        return DataError(f"{file}: row {options.header_row}, the `header_row`, is empty.")
    return DataError(f"{file} is empty: it has no header.")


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


def tables(file: str, header: Header, frames: Iterable[pl.DataFrame], options: ReadOptions) -> Iterator[Table]:
    """The records among the rows below a header: always at least one batch, so that the header is seen."""
    width, footer = len(header.names), options.footer_rows or 0
    last = pl.DataFrame(schema=frame_schema(width))
    for frame in frames:
        rows = _records(file, frame, header, options)
        if options.footer_rows is None:
            _refuse_totals(file, rows)
        if rows.height > footer and not last.is_empty():
            yield _table(file, header, last, options)
            last = rows
        else:
            last = pl.concat([last, rows], how="diagonal")
    yield _table(file, header, last.head(max(last.height - footer, 0)), options)


def _records(file: str, frame: pl.DataFrame, header: Header, options: ReadOptions) -> pl.DataFrame:
    cells = pl.col(pl.String)
    if options.trim:
        frame = frame.with_columns(cells.str.strip_chars())
    frame = frame.with_columns(pl.when(cells != "").then(cells))
    is_blank = pl.all_horizontal(cells.is_null()) & (pl.col("cells") <= len(header.names))
    is_skipped = pl.col("number") <= header.position + 1 + options.skip_rows
    return frame.filter(~(is_blank | is_skipped | pl.col("number").is_in(_repeated_headers(file, frame, header))))


def _repeated_headers(file: str, frame: pl.DataFrame, header: Header) -> list[int]:
    """Exports that were joined into one file have their header again, perhaps with a byte order mark before it."""
    names = list(map(fold, header.names))
    if len(names) < 2:
        return []
    any_name = "|".join(pl.escape_regex(name).replace(" ", r"\s+") for name in header.names)
    repeats = []
    for row in frame.filter(pl.col("1").str.contains(rf"(?i)\A\s*(?:{any_name})\s*\z")).iter_rows(named=True):
        own = [fold(row[str(n)] or f"column {n + 1}").strip('"') for n in range(len(names))]
        if own == names and row["cells"] <= len(names):
            repeats.append(row["number"])
        elif own[0] != own[1] and own[0] in names:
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


def _table(file: str, header: Header, rows: pl.DataFrame, options: ReadOptions) -> Table:
    width = len(header.names)
    misfits = rows.filter(pl.col("cells") > width if options.short_rows == "pad" else pl.col("cells") != width)
    if not misfits.is_empty():
        number, cells = misfits.select("number", "cells").row(0)
        fix = (
            "Put quotes around cells that hold the separator, or set `separator` or `header_row`."
            if cells > width
            else "Mend the row, or set `short_rows: pad` if its last cells are empty, or `footer_rows` if it is a note."
        )
        raise DataError(f"{file}, row {number}: {count(cells, 'cell')} under a header of {width}. {fix}")
    types = [rows["types"].list.get(n) for n in range(width)] if "types" in rows.columns else None
    return Table(file, header.names, [composed(rows[str(n)]) for n in range(width)], rows["number"], types)
