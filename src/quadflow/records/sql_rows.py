"""The rows of a query as they are saved, and as batches of typed columns.

The file's first line is its `Header` in JSON. Each further line is a row in the text format of PostgreSQL's COPY, so
that what the server sends can be saved as it comes. A row starts with an empty cell, which keeps it from being blank.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import msgspec
import polars as pl

from quadflow.core.columns import positions, repeated
from quadflow.core.text import InputFile
from quadflow.errors import DataError
from quadflow.records.batch import TYPE, Batch, Cells, Leaf, Presence, ShapeOptions, composed
from quadflow.records.chunks import Chunk, digest_of_bytes, end_of_lines
from quadflow.records.paths import FieldPath, Spread
from quadflow.records.sql_values import Typed, canonical, json_texts, spelled
from quadflow.records.trees import Tree

_NULL = r"\N"
_ESCAPES = {"\\\\": "\\", r"\n": "\n", r"\r": "\r", r"\t": "\t", r"\b": "\b", r"\f": "\f", r"\v": "\v"}


class Header(msgspec.Struct, frozen=True):
    names: list[str]
    types: list[str]  # As `sql_values.spelled` knows them.
    canonical: bool  # Whether the values are wanted as R2RML spells and types them.

    def line(self) -> bytes:
        return msgspec.json.encode(self) + b"\n"


def row_lines(columns: Sequence[pl.Series]) -> bytes:
    """Rows whose cells hold no control characters, as they stand in the file."""
    cells = [pl.lit(column).str.replace_all("\\", "\\\\", literal=True).fill_null(_NULL) for column in columns]
    lines = pl.select(pl.concat_str(pl.lit(""), *cells, separator="\t").str.join("\n") + "\n")
    return bytes(lines.to_series().cast(pl.Binary).item())


def read_rows(file: InputFile) -> Iterator[Chunk]:
    pieces = _pieces(file)
    start, first = next(pieces), 1
    header = msgspec.json.decode(start, type=Header)

    def read(lines: bytes, first: int) -> list[Batch]:
        return [Rows(file.name, header, lines, first)]

    for lines in pieces:
        length = lines.count(b"\n")
        yield Chunk(partial(read, lines, first), digest_of_bytes(start, lines), first, length)
        first += length


def _pieces(file: InputFile) -> Iterator[bytes]:
    """The header's line, and then the lines of each chunk. There is at least one, so that the columns are seen."""
    rest, text, has_header = b"", "", False
    for block in file.byte_chunks():
        lines, line_end, rest = (rest + block).rpartition(b"\n")
        text += (lines + line_end).decode()
        if text and not has_header:
            header, _, text = text.partition("\n")
            has_header = True
            yield header.encode()
        while (end := end_of_lines(text, None)) < len(text):
            yield text[:end].encode()
            text = text[end:]
    if rest or not has_header:
        raise DataError(f"{file.name}: the saved rows are cut off.")
    yield text.encode()


class Rows(Batch):
    """Plain columns are answered as they are. For what is nested in JSON and arrays, the rows become JSON records."""

    def __init__(self, file: str, header: Header, lines: bytes, first: int) -> None:
        self._file = file
        self._header = header
        self._has_escapes = lines.count(b"\\") > lines.count(_NULL.encode())
        schema = dict.fromkeys(map(str, range(-1, len(header.names))), pl.String)
        self._cells = pl.DataFrame(schema=schema)
        if lines:
            self._cells = pl.read_csv(
                lines,
                has_header=False,
                separator="\t",
                quote_char=None,
                schema=schema,
                null_values=_NULL,
                empty_string_is_null=False,
            )
        self._columns: dict[int, Typed] = {}
        self.numbers = pl.int_range(first, first + self._cells.height, eager=True)
        if header.canonical:  # R2RML knows only tables.
            self.unit, self.field_word, self.has_header = "row", "column", True

    def items(self, each: FieldPath | None) -> pl.Series:
        return positions(len(self)) if each is None else self._tree.items(each)

    def cells(self, each: FieldPath | None, paths: Sequence[FieldPath]) -> Cells:
        if each is not None or not all(map(self._is_plain, paths)):
            return self._tree.cells(each, paths)
        cells = Cells(positions(len(self)), {})
        for path in paths:
            if (position := self._find(path)) is None:
                cells.text[path] = repeated(None, len(self))
            else:
                cells.text[path], cells.type[path] = self._column(position)
        return cells

    def documents(self, each: FieldPath | None, path: FieldPath) -> Cells:
        return self.cells(each, [path]) if each is None and self._is_plain(path) else self._tree.documents(each, path)

    def presence(self, each: FieldPath | None, path: FieldPath) -> Presence:
        if not self._is_plain(path):
            return self._tree.presence(each, path)
        if self._find(path) is not None:
            return Presence.FOUND
        return Presence.ABSENT if len(self) or self.has_header else Presence.UNKNOWN

    def unpaired(self, each: FieldPath | None, first: FieldPath, second: FieldPath) -> pl.Series | None:
        return None if self._is_plain(first) or self._is_plain(second) else self._tree.unpaired(each, first, second)

    def shapes(self, options: ShapeOptions) -> tuple[pl.Series, list[frozenset[Leaf]]]:
        return self._tree.shapes(options)

    def sample(self, position: int) -> Any:
        return self._tree.sample(position)

    def field_names(self) -> Collection[str]:
        return self._header.names if self.has_header else self._tree.field_names()

    def _is_plain(self, path: FieldPath) -> bool:
        """Whether a path names a column, which may be absent, and that column holds no list or object."""
        keys = [step for step in path.steps if step != Spread()]
        if len(keys) != 1 or not isinstance(keys[0], str):
            return False
        position = self._find(path)
        return position is None or not self._column(position).types.is_in(["array", "object"]).any()

    def _find(self, path: FieldPath) -> int | None:
        """In R2RML a name without quotes may have any letter case, as in SQL."""
        name, names = next(step for step in path.steps if isinstance(step, str)), self._header.names
        is_quoted = self._header.canonical and len(name) > 2 and name[0] == name[-1] == '"'
        if is_quoted:
            name = name[1:-1].replace('""', '"')
        if name in names:
            return names.index(name)
        if is_quoted or not self._header.canonical:
            return None
        found = [position for position, other in enumerate(names) if other.casefold() == name.casefold()]
        if len(found) > 1:
            first, second = (names[position] for position in found[:2])
            raise DataError(f'{self._file}: {name!r} could be the column "{first}" or "{second}". Put it in quotes.')
        return found[0] if found else None

    def _column(self, position: int) -> Typed:
        if position not in self._columns:
            cells = self._cells[str(position)]
            if self._has_escapes:
                cells = cells.str.replace_many(_ESCAPES)
            column = spelled(cells, self._header.types[position], keeps_datatypes=self._header.canonical)
            texts, types = canonical(column) if self._header.canonical else column
            self._columns[position] = Typed(composed(texts), types.cast(TYPE))
        return self._columns[position]

    @cached_property
    def _tree(self) -> Tree:
        members = [
            f"{msgspec.json.encode(name).decode()}:" + pl.lit(json_texts(self._column(position)))
            for position, name in enumerate(self._header.names)
        ]
        records = pl.select("{" + pl.concat_str(members, separator=",") + "}").to_series()
        return Tree(self._file, records.cast(pl.Binary).to_list(), self.numbers)
