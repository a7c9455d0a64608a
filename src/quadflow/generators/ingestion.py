"""Turning a table in memory into quads, by a nodegroup's import spec or by transformations."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import polars as pl

from quadflow.core.messages import count, excerpt
from quadflow.core.text import InputFile
from quadflow.datasets.version import Quads
from quadflow.errors import DataError
from quadflow.generators.spec import IngestSpec
from quadflow.mapping import model
from quadflow.mapping.engine.indexes import Indexes
from quadflow.mapping.lookups import build_indexes
from quadflow.mapping.run import MappingJob, MemorySink, Sink, map_import
from quadflow.rdf.files import blank_prefix
from quadflow.rdf.spelling import QUAD_SCHEMA
from quadflow.records.batch import Batch, composed
from quadflow.records.chunks import Chunk, Known, as_they_come
from quadflow.records.headers import fold
from quadflow.records.options import ReadOptions
from quadflow.records.paths import FACTS, KEY
from quadflow.records.tables import BATCH_ROWS, Table
from quadflow.semtk.nodegroups.import_specs import ImportOptions, read_import_spec
from quadflow.semtk.nodegroups.model import Nodegroup
from quadflow.semtk.nodegroups.schema import Schema

CAUSE, NUMBER = "Failure Cause", "Failure Record Number"
_ROWS_SHOWN = 10


class PrecheckError(DataError):
    """Bad rows. `table` has them all: their cells, their causes, and their numbers from 1."""

    def __init__(self, name: str, table: pl.DataFrame) -> None:
        self.table = table
        lines = [f"row {number}: {cause}" for cause, number in table[CAUSE, NUMBER].head(_ROWS_SHOWN).iter_rows()]
        super().__init__("\n".join([f"{count(table.height, 'row')} of {name} cannot be ingested, so none is.", *lines]))


@dataclass(frozen=True)
class Ingested:
    quads: pl.DataFrame
    lacking: list[str]  # Columns that an import spec maps and the table does not have.
    skipped: pl.DataFrame  # Like `PrecheckError.table`, for the rows where an `on_error` passed over something.


@dataclass(frozen=True)
class Ingestion:
    mapping: model.Mapping
    options: ReadOptions = field(default_factory=ReadOptions.model_construct)

    @classmethod
    def of_nodegroup(cls, nodegroup: Nodegroup, schema: Schema, on_error: model.OnError = "fail") -> "Ingestion":
        return cls(read_import_spec(nodegroup, schema, ImportOptions(on_error=on_error, ordinal=KEY)))

    @classmethod
    def of(cls, spec: IngestSpec, nodegroup: Callable[[str], Nodegroup], schema: Schema) -> "Ingestion":
        """The ingestion that a spec states. `nodegroup` finds a nodegroup by its id or path."""
        options = ReadOptions.model_construct(decimal=spec.decimal, dates=spec.dates)
        if spec.nodegroup:
            return cls(cls.of_nodegroup(nodegroup(spec.nodegroup), schema).mapping, options)
        rules = tuple(transformation.compile("fail", "add") for transformation in spec.transformations or ())
        return cls(model.Mapping("transformations", rules), options)

    @property
    def columns(self) -> list[str]:
        """The columns that a generator must return."""
        fields = model.find(model.Field, self.mapping)
        names = (used.path.column for used in fields if self.mapping.minds_absence or not used.optional)
        return [name for name in dict.fromkeys(names) if name not in FACTS]

    def looked_up(self, searched: Collection[str]) -> dict[str, set[str]]:
        """The predicates that its lookups read of each dataset, if `apply` is given these to search."""
        found: dict[str, set[str]] = {}
        for index in model.find(model.Index, self.mapping):
            for name in _datasets_of(index, searched):
                found.setdefault(name, set()).update(_predicates_of(index))
        return found

    def apply(
        self,
        table: pl.DataFrame,
        name: str,
        scope: str,
        searched: Mapping[str, Quads],
        so_far: Sequence[pl.DataFrame] = (),
    ) -> Ingested:
        """Turn a table into quads. Raises `PrecheckError` if any row is bad. `name` is the table's, for messages.

        The same row in the same `scope` gets the same generated IRIs, wherever it stands. URI lookups search all of
        `searched` and `so_far`. A transformation's lookup searches the dataset that it names, or else `so_far` and
        the table itself.
        """
        job = _TableJob(
            InputFile(name, Path()), "csv", self.options, [self.mapping], blank_prefix(scope), stops=False, table=table
        )

        def add_earlier(sink: Sink, _: Indexes | None) -> None:
            for quads in so_far:
                sink.add(quads)

        def stored(index: model.Index) -> list[pl.DataFrame]:
            scans = (searched[dataset].scan(_predicates_of(index)) for dataset in _datasets_of(index, searched))
            found = [scan.select("s", "p", "o").collect() for scan in scans]
            return [*so_far, *found] if isinstance(index, model.PatternIndex) else found

        made = MemorySink()
        report = map_import(
            job, made, build_indexes(self.mapping.rules, [add_earlier, partial(map_import, job)], stored)
        )
        if not (failures := report.rejects.filter(pl.col("action") == "fail")).is_empty():
            raise PrecheckError(name, _error_table(table, failures))
        quads = pl.concat([pl.DataFrame(schema=QUAD_SCHEMA), *made.frames])
        return Ingested(quads, report.lacking, _error_table(table, report.rejects))


def _datasets_of(index: model.Index, searched: Collection[str]) -> Collection[str]:
    return searched if isinstance(index, model.PatternIndex) else index.datasets


def _predicates_of(index: model.Index) -> set[str]:
    return {f"<{iri}>" for iri in index.predicates}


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
class _TableJob(MappingJob):
    table: pl.DataFrame = field(default_factory=pl.DataFrame)

    def chunks(self, known: Known) -> Iterator[Chunk]:
        return as_they_come(self._tables())

    def _tables(self) -> Iterator[Batch]:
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
