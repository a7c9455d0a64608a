"""Tables from queries and from files."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl
from pyoxigraph import QueryResultsFormat, QuerySolutions

from quadflow.core.columns import content_sum
from quadflow.core.progress import Progress
from quadflow.core.text import InputFile
from quadflow.datasets.version import Quads
from quadflow.errors import DataError
from quadflow.query.local import answer
from quadflow.records.options import ReadOptions
from quadflow.records.paths import field_path
from quadflow.records.reading import Expectations, only_content, read_records
from quadflow.records.tables import column_path
from quadflow.semtk.nodegroups.model import Nodegroup
from quadflow.semtk.nodegroups.schema import Schema
from quadflow.semtk.nodegroups.sparql import select_query
from quadflow.semtk.protocol import text_table


@dataclass(frozen=True)
class Frames:
    """Quads in memory, readable as a dataset."""

    name: str
    pieces: Sequence[pl.DataFrame]

    @property
    def data_id(self) -> str:
        return str(sum(content_sum(quads) for quads in self.pieces))

    @property
    def size(self) -> int:
        return sum(quads.height for quads in self.pieces)

    def frames(self, columns: list[str] | None = None) -> Iterator[pl.DataFrame]:
        return (quads.select(columns or pl.all()) for quads in self.pieces)


def select(
    query: str | Nodegroup, sources: Sequence[Quads], prefixes: dict[str, str], progress: Progress
) -> pl.DataFrame:
    """The rows of a SELECT query as plain text: IRIs without brackets, and literals without their types."""
    text = query if isinstance(query, str) else select_query(query, Schema(sources))
    solutions = answer(text, sources, prefixes, progress)
    if not isinstance(solutions, QuerySolutions) or not solutions.variables:
        raise DataError("A table needs a SELECT query with at least one variable.")
    content = solutions.serialize(format=QueryResultsFormat.CSV)
    del solutions  # They must be freed by this thread, and the parser's exceptions keep this frame alive.
    assert content
    return text_table(pl.read_csv(content, infer_schema=False))


def read_file(file: InputFile, expected: Collection[str] = (), options: ReadOptions | None = None) -> pl.DataFrame:
    """A file of flat records as a table of texts. `expected` names columns by which a header is recognised."""
    options = options or ReadOptions.model_construct()
    content = only_content(replace(file, encoding=options.encoding), options)
    pieces = []
    for batch in read_records(content.file, content.format, options, Expectations(expected)):
        paths = {name: field_path(column_path(name) if batch.has_header else name) for name in batch.field_names()}
        cells = batch.cells(None, list(paths.values()))
        if len(cells.item) > len(batch):
            raise DataError(f"{file.name} is not a table: its records hold lists.")
        pieces.append(pl.DataFrame({name: cells.text[path] for name, path in paths.items()}))
    table = pl.concat(pieces, how="diagonal") if pieces else pl.DataFrame()
    return text_table(pl.DataFrame([column.replace(options.null_values, None) for column in table]))
