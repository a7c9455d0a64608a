"""Entities in a table: one for each row, with its cells as values."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from quadflow.core.messages import excerpt, suggest
from quadflow.core.text import InputFile
from quadflow.errors import DataError
from quadflow.linking.model import Hop, TableSource, ValuePath
from quadflow.linking.sources.entities import Entities
from quadflow.rdf.spelling import percent_encode
from quadflow.rdf.terms import iri_fault
from quadflow.records.batch import Batch, Presence, composed
from quadflow.records.paths import field_path
from quadflow.records.reading import Expectations, read_records
from quadflow.records.tables import Table

_INDEX = "$index"


@dataclass
class TableReader:
    source: TableSource

    def read(self, paths: Sequence[ValuePath]) -> Entities:
        return Entities.of(*self.rows(paths))

    def rows(self, paths: Sequence[ValuePath]) -> tuple[pl.Series, dict[ValuePath, pl.DataFrame]]:
        """Each row's IRI, and each path's values as `iri`, `v` and `is_number`, for formats that have numbers."""
        columns = {path: self._column(path) for path in paths if path.steps}
        iris = [pl.Series("iri", dtype=pl.String)]
        found = {
            path: [pl.DataFrame(schema={"iri": pl.String, "v": pl.String, "is_number": pl.Boolean})] for path in columns
        }
        wanted = [*self._keys, *columns.values()]
        lacking, names = set(wanted), set[str]()
        for batch in self._batches(wanted):
            lacking = {name for name in lacking if batch.presence(None, field_path(name)) != Presence.FOUND}
            if lacking:
                names.update(batch.field_names())
                if batch.has_header:
                    break
            iris.append(self._iris(batch, sum(map(len, iris))))
            for path, name in columns.items():
                cells = self._cells(batch, name)
                found[path].append(cells.select(iris[-1].gather(cells["item"]), "v", "is_number"))
        if lacking and names:
            problems = (f"{self.source.name} has no column {name!r}.{suggest(name, names)}" for name in sorted(lacking))
            raise DataError("\n".join(problems))
        every = pl.concat(iris)
        own = pl.DataFrame({"iri": every, "v": every}).with_columns(is_number=False)
        return every, {path: pl.concat(found[path]) if path.steps else own for path in paths}

    def survey(self) -> list[ValuePath]:
        """Every column but those that make up the IRI, since two tables' ids have nothing to do with each other."""
        keys = {key.casefold() for key in self._keys}
        names = dict.fromkeys(name for batch in self._batches(self._keys) for name in batch.field_names())
        return [ValuePath((Hop(name),)) for name in names if name.casefold() not in keys]

    @property
    def _pieces(self) -> list[str]:
        """The template's text, with a column's name at every odd position."""
        return re.split(r"\{([^{}]+)\}", self.source.node)

    @property
    def _keys(self) -> list[str]:
        return [name for name in self._pieces[1::2] if name != _INDEX]

    def _column(self, path: ValuePath) -> str:
        step, *others = path.steps
        if others or not isinstance(step, Hop) or step.backward:
            raise DataError(f"{self.source.name} is a table, so a path in it is just a column's name.")
        return step.predicate

    def _cells(self, batch: Batch, name: str) -> pl.DataFrame:
        cells = batch.cells(None, [path := field_path(name)])
        values = cells.text[path].replace(["", *self.source.options.null_values], None)
        is_number = cells.type[path].eq_missing("number") if path in cells.type else False
        return pl.DataFrame({"item": cells.item, "v": values}).with_columns(is_number=is_number)

    def _iris(self, batch: Batch, start: int) -> pl.Series:
        iris = pl.repeat(self._pieces[0], len(batch), dtype=pl.String, eager=True)
        for name, after in zip(self._pieces[1::2], self._pieces[2::2], strict=True):
            if name == _INDEX:
                keys = pl.int_range(start, start + len(batch), eager=True).cast(pl.String)
            elif len(keys := self._cells(batch, name)["v"]) != len(batch):
                raise DataError(f"{self.source.name}: {name!r} has several values, so it cannot name an entity.")
            if keys.has_nulls():
                number = batch.numbers[keys.is_null().arg_true()[0]]
                raise DataError(f"{self.source.name}, {batch.unit} {number}: {name!r} is empty, so it has no IRI.")
            iris = iris + percent_encode(composed(keys)) + after
        if len(iris) and (fault := iri_fault(iris[0])):
            raise DataError(f"{self.source.name}: {excerpt(iris[0])} is not a valid IRI: {fault}.")
        return iris.alias("iri")

    def _batches(self, wanted: Sequence[str]) -> Iterator[Batch]:
        source = self.source
        file = InputFile(source.name, source.file, source.options.encoding)
        if not source.columns:
            return read_records(file, source.format, source.options, Expectations(wanted))
        # Silk's `properties` name the columns of a file that has no header.
        text = io.StringIO(file.text(), newline=None)
        try:
            rows = list(csv.reader(text, delimiter=source.options.separator or ",", strict=True))
        except csv.Error as error:
            raise DataError(f"{source.name} is not valid CSV: {error}.") from error
        width = len(source.columns)
        for number, row in enumerate(rows, 1):
            if any(row[width:]):
                raise DataError(f"{source.name}, row {number}: {len(row)} cells, but `properties` names {width}.")
        columns = [pl.Series([row[n] if n < len(row) else None for row in rows], dtype=pl.String) for n in range(width)]
        return iter([Table(source.name, source.columns, columns, pl.int_range(1, len(rows) + 1, eager=True))])
