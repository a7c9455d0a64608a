"""Mapping one whole file: reading it, matching record shapes, and running the engine on its batches."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

import polars as pl

from quadflow.core.messages import count, excerpt
from quadflow.core.parallel import ordered_map
from quadflow.core.text import InputFile
from quadflow.errors import DataError
from quadflow.mapping.engine.indexes import Indexes, is_indexed
from quadflow.mapping.engine.scope import FileContext
from quadflow.mapping.engine.statements import REJECT_SCHEMA, Assignment, MappedBatch, RecordTrace, map_batch
from quadflow.mapping.missing_fields import FieldChecker, absence
from quadflow.mapping.model import Field, Index, Mapping, find
from quadflow.mapping.shapes.coverage import Coverage
from quadflow.mapping.shapes.matching import key_of
from quadflow.mapping.shapes.unknown import UnknownShape
from quadflow.rdf.literals.conventions import Conventions, ConventionSurvey, SurveyNeeded
from quadflow.records.batch import Batch, Presence, ShapeOptions
from quadflow.records.options import ReadOptions
from quadflow.records.paths import KEY
from quadflow.records.reading import Expectations, read_records

_FAILURES_SHOWN = 10


class Sink(Protocol):
    """Takes the quads of one file."""

    def add(self, quads: pl.DataFrame) -> None: ...

    def discard(self) -> None:
        """Forget all that was added."""


@dataclass
class MemorySink:
    frames: list[pl.DataFrame] = field(default_factory=list)

    def add(self, quads: pl.DataFrame) -> None:
        self.frames.append(quads)

    def discard(self) -> None:
        self.frames.clear()


class IndexSink:
    """Keeps the statements that some indexes are made from, and how the file's records depend on each other."""

    def __init__(self, indexes: Sequence[Index]) -> None:
        self._is_indexed = is_indexed(indexes)
        self.discard()

    def add(self, quads: pl.DataFrame, trace: RecordTrace | None = None) -> None:
        records = trace.records if trace else pl.repeat(None, quads.height, dtype=pl.Int64, eager=True)
        self.statements.append(quads.select("s", "p", "o", record=records).filter(self._is_indexed))
        if trace:
            self.skipped.append(trace.skipped)
            self.needs += trace.needs
            self.size = trace.end

    def discard(self) -> None:
        empty = pl.DataFrame(schema={"s": pl.String, "p": pl.String, "o": pl.String, "record": pl.Int64})
        self.statements = [empty]  # The `record` is null for quads that no record of this run made.
        self.skipped: list[pl.Series] = []
        self.needs: list[tuple[Index, pl.DataFrame]] = []
        self.size = 0  # How many records the file has.


@dataclass(frozen=True)
class MappingJob:
    """One file of records, how to read it, and the mappings that are for it."""

    file: InputFile
    format: str
    options: ReadOptions
    mappings: Sequence[Mapping]
    blank_prefix: str
    shape_options: ShapeOptions = field(default_factory=ShapeOptions)
    prefixes: dict[str, str] = field(default_factory=dict)
    has_iterator: bool = False
    shared_blank_prefix: str | None = None  # See `FileContext`.
    most_records: int | None = None
    stops: bool = True  # Whether a bad value that no `on_error` skips raises, or is reported like the others.

    @property
    def enabled(self) -> list[Mapping]:
        return [mapping for mapping in self.mappings if mapping.enabled]

    def batches(self) -> Iterator[Batch]:
        names = {field.path.column for field in find(Field, list(self.mappings))}
        for mapping in self.mappings:
            if mapping.shape:
                names.update(key_of(key.path, has_header=True) for key in mapping.shape.types)
        # One mapping's use of `$key` must not change what the records are for the others.
        if not (self.enabled and all(map(_uses_key, self.enabled))):
            names.discard(KEY)
        return read_records(self.file, self.format, self.options, Expectations(names, self.prefixes, self.has_iterator))


@dataclass
class MappingReport:
    """What mapping a file found. If any record shape is unknown, the sink is left empty."""

    records: int = 0
    unit: str = "record"
    rejects: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=REJECT_SCHEMA))
    unknown: list[UnknownShape] = field(default_factory=list)
    presence: dict[str, Presence] = field(default_factory=dict)  # Of each field that some file must have.
    field_names: set[str] = field(default_factory=set)  # Gathered only where a field is absent.
    lacking: list[str] = field(default_factory=list)  # Columns that were read as empty; see `Mapping.minds_absence`.


def unknown_shapes(job: MappingJob) -> list[UnknownShape]:
    """The record shapes for which this file would be held."""
    coverage = _coverage(job)
    if coverage.needs_shapes:
        for batch in job.batches():
            coverage.cover(batch)
    return coverage.unknown()


def map_import(job: MappingJob, sink: Sink, indexes: Indexes | None) -> MappingReport:
    """Put a file's quads into the sink. Raises `DataError` for the bad values that no `on_error` skips.

    Without `indexes`, it makes only what they are built from; `lookups.build_indexes` does that for its callers.
    """
    decimal, dates = job.options.decimal, job.options.dates
    try:
        return _FilePass(job, Conventions(decimal, dates), indexes).run(sink)
    except SurveyNeeded:
        sink.discard()
    survey = ConventionSurvey(decimal, dates)
    for _ in _FilePass(job, survey, indexes).results(traces=False):
        pass
    return _FilePass(job, survey.conventions(), indexes).run(sink)


def _coverage(job: MappingJob) -> Coverage:
    return Coverage(job.enabled, job.shape_options, job.file.name, is_xml=job.format == "xml")


def _uses_key(mapping: Mapping) -> bool:
    return any(field.path.text == KEY for field in find(Field, mapping))


class _FilePass:
    """One reading of a file from start to end."""

    def __init__(self, job: MappingJob, conventions: Conventions, indexes: Indexes | None) -> None:
        self._job = job
        self._indexes = indexes
        self._file = FileContext(
            job.file.name, job.blank_prefix, conventions, job.options.null_values, job.shared_blank_prefix
        )
        self._coverage = _coverage(job)
        self._fields = FieldChecker(job.file.name)
        self._records = 0
        self._unit, self._field_word = Batch.unit, Batch.field_word
        self._first_row: int | None = None

    def run(self, sink: Sink) -> MappingReport:
        rejects = [pl.DataFrame(schema=REJECT_SCHEMA)]
        failed: MappedBatch | None = None
        for mapped in self.results(traces=isinstance(sink, IndexSink)):
            if not failed and self._job.stops and (mapped.rejects["action"] == "fail").any():
                failed = mapped
            if not failed:
                rejects.append(mapped.rejects)
                if isinstance(sink, IndexSink):
                    sink.add(mapped.quads, mapped.trace)
                else:
                    sink.add(mapped.quads)
            elif not self._coverage.needs_shapes:
                break  # Otherwise reading goes on: a later unknown shape holds the file rather than fail the run.
        if unknown := self._coverage.unknown():
            sink.discard()
            return MappingReport(self._records, self._unit, unknown=unknown)
        if failed:
            raise DataError(self._describe(failed))
        fields = self._fields
        return MappingReport(
            self._records, self._unit, pl.concat(rejects), [], fields.presence, fields.known_names, fields.lacking
        )

    def results(self, *, traces: bool) -> Iterator[MappedBatch]:
        return ordered_map(operator.call, self._work(traces))

    def _work(self, traces: bool) -> Iterator[Callable[[], MappedBatch]]:
        most = self._job.most_records
        for batch in self._job.batches():
            self._unit, self._field_word = batch.unit, batch.field_word
            if batch.has_header and len(batch) and not self._records:
                self._first_row = batch.numbers[0]
            offset, covered = self._records, self._coverage.cover(batch)
            self._records += len(batch)
            if not self._coverage.has_unknown:
                self._fields.check(batch, [mapping for mapping, _ in covered], is_first=not offset)
                assignments = []
                for mapping, records in covered:
                    if most is not None:
                        is_early = pl.int_range(len(batch), eager=True) < most - offset
                        records = is_early if records is None else records & is_early
                    label = f"m{self._job.mappings.index(mapping)}"
                    assignments += [Assignment(rule, f"{label}t{n}", records) for n, rule in enumerate(mapping.rules)]
                yield partial(map_batch, self._file, batch, offset, assignments, self._indexes, traces=traces)
            if most is not None and self._records >= most:
                return

    def _describe(self, mapped: MappedBatch) -> str:
        """The message for a batch's failures. One ambiguous value stands for all of its field."""
        failures = mapped.rejects.with_columns(mapped.is_ambiguous).filter(action="fail")
        is_first = pl.struct("field", "is_ambiguous").is_first_distinct()
        failures = failures.filter(~pl.col("is_ambiguous") | is_first)
        lines = []
        for failure in failures.head(_FAILURES_SHOWN).iter_rows(named=True):
            place = f"{self._job.file.name}, {self._unit} {failure['number']}"
            if failure["field"]:
                place += f", {self._field_word} {failure['field']!r}"
            value = "it" if failure["value"] is None else excerpt(failure["value"])
            lines.append(f"{place}: {value} {failure['reason']}.")
        for name in dict.fromkeys(failures["field"]):
            if self._fields.presence.get(name) == Presence.ABSENT:
                lines.append(absence(name, self._fields.known_names))
        if failures.height > _FAILURES_SHOWN:
            lines.append(f"At least {count(failures.height - _FAILURES_SHOWN, 'more value')} failed.")
        bad = failures.filter(~pl.col("is_ambiguous"))
        if bad.height > 1 and bad["number"].max() == self._first_row:
            lines.append("If that row holds units or notes, set `skip_rows: 1`.")
        if bad.height:
            ways = "`on_error: skip-record`"
            if not any(rule.checks for mapping in self._job.enabled for rule in mapping.rules):
                ways = f"`on_error: skip-value` or {ways}"
            lines.append(f"Mend the data, or set {ways}.")
        return "\n".join(lines)
