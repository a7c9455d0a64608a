"""Tables from queries and from files."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import polars as pl

from quadflow.core.hashing import content_sum
from quadflow.core.text import InputFile
from quadflow.datasets.version import FileReaders, Quads
from quadflow.errors import DataError
from quadflow.rdf.spelling import QUAD_SCHEMA
from quadflow.records.batch import refuse_error_cells
from quadflow.records.options import ReadOptions
from quadflow.records.paths import field_path
from quadflow.records.reading import Expectations, only_content, read_records
from quadflow.records.tables import column_path
from quadflow.semtk.nodegroups.model import Nodegroup
from quadflow.semtk.nodegroups.schema import Schema
from quadflow.semtk.nodegroups.sparql import select_query
from quadflow.semtk.protocol import text_table
from quadflow.sparql.engine.answers import Rows, answer
from quadflow.sparql.engine.sources import FrameSource
from quadflow.sparql.parser import parse
from quadflow.sparql.results import plain_texts


class Frames(FrameSource):
    """Quads in memory, readable as a dataset."""

    def __init__(self, name: str, pieces: Sequence[pl.DataFrame]) -> None:
        self.name = name
        self._rows = pl.concat([pl.DataFrame(schema=QUAD_SCHEMA), *(quads.select(*QUAD_SCHEMA) for quads in pieces)])
        super().__init__(self._rows)

    @cached_property
    def data_id(self) -> str:
        return str(content_sum(self._rows))

    @property
    def size(self) -> int:
        return self._rows.height

    def frames(self, columns: list[str] | None = None) -> Iterator[pl.DataFrame]:
        yield self._rows.select(columns or pl.all())

    def readers(self) -> FileReaders:
        return {self.data_id: self._rows.select}


def select(query: str | Nodegroup, sources: Sequence[Quads], prefixes: dict[str, str]) -> pl.DataFrame:
    """The rows of a SELECT query or a nodegroup, as a generator gets them."""
    rows = answer(parse(query if isinstance(query, str) else select_query(query, Schema(sources)), prefixes), sources)
    if not isinstance(rows, Rows) or not rows.frame.width:
        raise DataError("A table needs a SELECT query with at least one variable.")
    return plain_table(rows.frame)


def plain_table(terms: pl.DataFrame) -> pl.DataFrame:
    """Terms as plain text: IRIs without brackets, and literals as they are spelled, without their types."""
    return text_table(pl.DataFrame([plain_texts(column) for column in terms]))


def read_file(file: InputFile, expected: Collection[str] = (), options: ReadOptions | None = None) -> pl.DataFrame:
    """A file of flat records as a table of texts. `expected` names columns by which a header is recognised."""
    options = options or ReadOptions.model_construct()
    content = only_content(replace(file, encoding=options.encoding), options)
    pieces = []
    for batch in read_records(content.file, content.format, options, Expectations(expected)):
        paths = {name: field_path(column_path(name) if batch.has_header else name) for name in batch.field_names()}
        cells = batch.cells(None, list(paths.values()))
        refuse_error_cells(file.name, batch, cells, options.null_values)
        if len(cells.item) > len(batch):
            raise DataError(f"{file.name} is not a table: its records hold lists.")
        pieces.append(pl.DataFrame({name: cells.text[path] for name, path in paths.items()}))
    table = pl.concat(pieces, how="diagonal") if pieces else pl.DataFrame()
    return text_table(pl.DataFrame([column.replace(options.null_values, None) for column in table]))
