"""Entities in a table: one for each row, with its cells as values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from quadflow.core.columns import where
from quadflow.core.messages import excerpt, suggest
from quadflow.core.text import InputFile
from quadflow.errors import DataError
from quadflow.linking.entities import Entities
from quadflow.linking.model import Hop, LocalFileSource, ValuePath
from quadflow.linking.readers.paths import NodeTemplate
from quadflow.rdf.literals.columns import ROUNDED_IDENTIFIER, is_rounded, is_spreadsheet_error
from quadflow.rdf.spelling import percent_encode
from quadflow.rdf.terms import iri_fault
from quadflow.records.batch import Batch, Presence, composed, refuse_error_cells
from quadflow.records.paths import field_path
from quadflow.records.reading import Expectations, only_content, read_records

_INDEX = "$index"
_CELLS = pl.Schema({"iri": pl.String, "v": pl.String, "is_number": pl.Boolean})


@dataclass(frozen=True)
class TableEntities:
    """A table's entities, with what the file shows of how it spells numbers."""

    entities: Entities
    numbers: pl.DataFrame  # The `iri` and `v` of the cells that are numbers by their type, as in JSON or a workbook.
    separator: str | None


class TableReader:
    def __init__(self, source: LocalFileSource, node: str) -> None:
        self._source = source
        self._template = NodeTemplate.parse(node)
        self._keys = [name for name in self._template.columns if name != _INDEX]

    def read(self, paths: Sequence[ValuePath]) -> Entities:
        return self.read_table(paths).entities

    def read_table(self, paths: Sequence[ValuePath]) -> TableEntities:
        columns = {path: self._column(path) for path in paths if path.steps}
        iris, separator = [pl.Series("iri", dtype=pl.String)], None
        pieces = {path: [_CELLS.to_frame()] for path in columns}
        wanted = [*self._keys, *columns.values()]
        lacking, names = set(wanted), set[str]()
        for batch in self._batches(wanted):
            lacking = {name for name in lacking if batch.presence(None, field_path(name)) != Presence.FOUND}
            if lacking:
                names.update(batch.field_names())
                if batch.has_header:
                    break
            separator = batch.separator
            iris.append(self._iris(batch, sum(map(len, iris))))
            for path, name in columns.items():
                cells = self._cells(batch, name)
                pieces[path].append(cells.select(iris[-1].gather(cells["item"]), "v", "is_number"))
        if lacking and names:
            lines = (f"{self._source.name} has no column {name!r}.{suggest(name, names)}" for name in sorted(lacking))
            raise DataError("\n".join(lines))
        all_iris = pl.concat(iris)
        iris_as_cells = pl.DataFrame({"iri": all_iris, "v": all_iris}).with_columns(is_number=False)
        found = {path: pl.concat(pieces[path]) if path.steps else iris_as_cells for path in paths}
        numbers = pl.concat([_CELLS.to_frame(), *found.values()]).filter("is_number").drop("is_number")
        return TableEntities(Entities.of(all_iris, found), numbers, separator)

    def rows_of(self, iri: str) -> tuple[str, list[int]]:
        """What the file's records are called, and the numbers of those that make up an entity."""
        unit, numbers, start = Batch.unit, [], 0
        for batch in self._batches(self._keys):
            numbers += batch.numbers.filter(self._iris(batch, start) == iri).to_list()
            unit, start = batch.unit, start + len(batch)
        return unit, numbers

    def survey(self) -> list[ValuePath]:
        """Every column but those that make up the IRI, since two tables' ids have nothing to do with each other."""
        keys = {key.casefold() for key in self._keys}
        names = dict.fromkeys(name for batch in self._batches(self._keys) for name in batch.field_names())
        return [ValuePath((Hop(name),)) for name in names if name.casefold() not in keys]

    def _column(self, path: ValuePath) -> str:
        step, *others = path.steps
        if others or not isinstance(step, Hop) or step.backward:
            raise DataError(f"{self._source.name} is a table, so a path in it is just a column's name.")
        return step.predicate

    def _cells(self, batch: Batch, name: str) -> pl.DataFrame:
        cells = batch.cells(None, [path := field_path(name)])
        refuse_error_cells(self._source.name, batch, cells, self._source.options.null_values)
        values = cells.text[path].replace(["", *self._source.options.null_values], None)
        values = where(values.str.contains(r"\S"), values)
        if len(rows := is_spreadsheet_error(values).arg_true()):  # CSV does not mark them, and all would be equal.
            raise DataError(
                f"{self._source.name}, {batch.unit} {batch.numbers[cells.item[rows[0]]]}: {name!r} has "
                f"{values[rows[0]]}, a spreadsheet's error. Mend the cell, or list it under `null_values`."
            )
        is_number = cells.type[path].eq_missing("number") if path in cells.type else False
        return pl.DataFrame({"item": cells.item, "v": values}).with_columns(is_number=is_number)

    def _iris(self, batch: Batch, start: int) -> pl.Series:
        first, *constants = self._template.constants
        iris = pl.repeat(first, len(batch), dtype=pl.String, eager=True)
        for name, constant in zip(self._template.columns, constants, strict=True):
            if name == _INDEX:
                keys = pl.int_range(start, start + len(batch), eager=True).cast(pl.String)
            else:
                keys = self._key_cells(batch, name)
            iris = iris + percent_encode(composed(keys)) + constant
        if len(iris) and (reason := iri_fault(iris[0])):
            raise DataError(f"{self._source.name}: {excerpt(iris[0])} is not a valid IRI: {reason}.")
        return iris.alias("iri")

    def _key_cells(self, batch: Batch, name: str) -> pl.Series:
        keys = self._cells(batch, name)["v"]
        if len(keys) != len(batch):
            raise DataError(f"{self._source.name}: {name!r} has several values, so it cannot name an entity.")
        is_empty = keys.is_null()
        row = (is_empty | is_rounded(keys)).arg_true().first()
        if isinstance(row, int):
            reason = "is empty, so it has no IRI" if is_empty[row] else ROUNDED_IDENTIFIER
            if is_empty[row] and row == 0 and batch.has_header:
                reason += ". If the row below the header holds units, set `skip_rows: 1`"
            raise DataError(f"{self._source.name}, {batch.unit} {batch.numbers[row]}: {name!r} {reason}.")
        return keys

    def _batches(self, wanted: Sequence[str]) -> Iterator[Batch]:
        source = self._source
        content = only_content(InputFile(source.name, source.file, source.options.encoding), source.options)
        return read_records(content.file, content.format, source.options, Expectations(wanted))
