"""Turning a table in memory into quads, by a nodegroup's import spec or by transformations."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from quadflow.core.messages import count, excerpt
from quadflow.core.text import InputFile
from quadflow.datasets.version import Quads
from quadflow.errors import DataError
from quadflow.generators.spec import IngestSpec
from quadflow.mapping import model
from quadflow.mapping.engine.indexes import build_index, relevant
from quadflow.mapping.run import Job, MemorySink, map_import
from quadflow.rdf.files import blank_prefix
from quadflow.rdf.spelling import QUAD_SCHEMA
from quadflow.records.batch import Batch, composed
from quadflow.records.options import ReadOptions
from quadflow.records.paths import FACTS, KEY
from quadflow.records.tables import BATCH_ROWS, Table, fold
from quadflow.semtk.nodegroups.import_specs import ImportOptions, read_import_spec
from quadflow.semtk.nodegroups.model import Nodegroup
from quadflow.semtk.nodegroups.schema import Schema

CAUSE, NUMBER = "Failure Cause", "Failure Record Number"
_FAULTS_SHOWN = 10


class PrecheckError(DataError):
    """Bad rows. `table` has them all: their cells, their causes, and their numbers from 1."""

    def __init__(self, name: str, table: pl.DataFrame) -> None:
        self.table = table
        lines = [f"row {number}: {cause}" for cause, number in table[CAUSE, NUMBER].head(_FAULTS_SHOWN).iter_rows()]
        super().__init__("\n".join([f"{count(table.height, 'row')} of {name} cannot be ingested, so none is.", *lines]))


@dataclass(frozen=True)
class Ingested:
    quads: pl.DataFrame
    lacking: list[str]  # Columns that an import spec maps and the table does not have.
    skipped: pl.DataFrame  # Like `PrecheckError.table`, for the rows where an `on_error` passed over something.


@dataclass(frozen=True)
class Ingestion:
    mapping: model.Mapping

    @classmethod
    def of_nodegroup(cls, nodegroup: Nodegroup, schema: Schema, on_error: model.OnError = "fail") -> "Ingestion":
        return cls(read_import_spec(nodegroup, schema, ImportOptions(on_error=on_error, ordinal=KEY)))

    @classmethod
    def of(cls, spec: IngestSpec, nodegroup: Callable[[str], Nodegroup], schema: Schema) -> "Ingestion":
        """`nodegroup` finds one by its id or path."""
        if spec.nodegroup:
            return cls.of_nodegroup(nodegroup(spec.nodegroup), schema)
        rules = tuple(transformation.compile("fail", "add") for transformation in spec.transformations or ())
        return cls(model.Mapping("transformations", rules))

    @property
    def columns(self) -> list[str]:
        """Those that a generator must return."""
        fields = model.find(model.Field, self.mapping)
        names = (used.path.column for used in fields if self.mapping.minds_absence or not used.optional)
        return [name for name in dict.fromkeys(names) if name not in FACTS]

    def apply(
        self,
        table: pl.DataFrame,
        name: str,
        scope: str,
        searched: Mapping[str, Quads],
        so_far: Sequence[pl.DataFrame] = (),
    ) -> Ingested:
        """Raises `PrecheckError` if any row is bad. `name` is the table's, for messages.

        The same row in the same `scope` gets the same generated IRIs, wherever it stands. URI lookups search all of
        `searched` and `so_far`. A transformation's lookup searches the dataset that it names, or else `so_far` and
        the table itself.
        """
        file = InputFile(name, Path())
        job = _TableJob(
            file, "csv", ReadOptions.model_construct(), [self.mapping], blank_prefix(scope), stops=False, table=table
        )
        indexes = list(dict.fromkeys(model.find(model.Index, self.mapping)))
        first, second = MemorySink(), MemorySink()
        if any(index.dataset is None for index in indexes):
            map_import(job, first, None)

        def pieces(index: model.Index) -> list[pl.DataFrame]:
            if not index.dataset:
                return [*so_far, *first.frames]
            if isinstance(index, model.Search):
                return [*so_far, *_relevant(searched.values(), index)]
            return _relevant([searched[index.dataset]], index)

        report = map_import(job, second, {index: build_index(index, pieces(index)) for index in indexes})
        if not (failures := report.rejects.filter(pl.col("action") == "fail")).is_empty():
            raise PrecheckError(name, _error_table(table, failures))
        quads = pl.concat([pl.DataFrame(schema=QUAD_SCHEMA), *second.frames])
        return Ingested(quads, report.lacking, _error_table(table, report.rejects))


def _relevant(sources: Iterable[Quads], index: model.Index) -> list[pl.DataFrame]:
    return [relevant(quads, [index]) for source in sources for quads in source.frames(["s", "p", "o"])]


def _error_table(table: pl.DataFrame, rejects: pl.DataFrame) -> pl.DataFrame:
    causes: dict[int, list[str]] = {}
    for number, name, value, reason, _ in rejects.iter_rows():
        place = f"column {name!r}: " if name else ""
        causes.setdefault(number, []).append(f"{place}{'it' if value is None else excerpt(value)} {reason}.")
    return table[[number - 1 for number in causes], :].with_columns(
        pl.Series(CAUSE, [" ".join(found) for found in causes.values()], pl.String),
        pl.Series(NUMBER, list(causes), pl.Int64),
    )


@dataclass(frozen=True)
class _TableJob(Job):
    table: pl.DataFrame = field(default_factory=pl.DataFrame)

    def batches(self) -> Iterator[Batch]:
        names, size = self.table.columns, self.table.height
        columns = [composed(column.str.strip_chars().replace("", None)) for column in self.table]
        numbers, repeats = pl.int_range(1, size + 1, eager=True), self._repeats(columns)
        for start in range(0, size, BATCH_ROWS):
            cells = [column.slice(start, BATCH_ROWS) for column in columns]
            batch = Table(self.file.name, names, cells, numbers.slice(start, BATCH_ROWS))
            batch.keys = None if repeats is None else repeats.slice(start, BATCH_ROWS)
            yield batch

    def _repeats(self, columns: list[pl.Series]) -> pl.Series | None:
        """For each row, how many before it have the same values in the columns that its generated IRIs depend on."""
        minted = [term for term in model.find(model.Minted, list(self.mappings)) if term.per_import]
        used = {fold(read.path.column) for read in model.find(model.Field, minted)}
        if not used:
            return None
        keys = pl.DataFrame({str(n): column for n, column in enumerate(columns) if fold(column.name) in used})
        if not keys.width:
            return pl.int_range(self.table.height, eager=True).cast(pl.String)
        return keys.select(pl.int_range(pl.len()).over(keys.columns).cast(pl.String)).to_series()
