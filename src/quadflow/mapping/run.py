"""Mapping one whole file: reading it, matching record shapes, and running the engine on its batches."""

import operator
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice
from typing import Protocol

import msgspec
import polars as pl

from quadflow.core.hashing import fingerprint
from quadflow.core.messages import count, excerpt
from quadflow.core.parallel import ordered_map
from quadflow.core.text import InputFile
from quadflow.errors import DataError
from quadflow.mapping.chunks import ChunkNames, ChunkReport, Earlier, PartSink
from quadflow.mapping.engine.indexes import Indexes, is_indexed
from quadflow.mapping.engine.scope import FileContext
from quadflow.mapping.engine.statements import REJECT_SCHEMA, Assignment, MappedBatch, RecordTrace, map_batch
from quadflow.mapping.missing_fields import FieldChecker, absence
from quadflow.mapping.model import Field, Index, Mapping, find
from quadflow.mapping.record_ids import uses_position
from quadflow.mapping.shapes.coverage import Coverage, Covered
from quadflow.mapping.shapes.matching import key_of
from quadflow.mapping.shapes.unknown import UnknownShape
from quadflow.rdf.literals.conventions import Conventions, ConventionSurvey, Sign, SurveyNeeded, needs_survey
from quadflow.rdf.literals.evidence import Evidence
from quadflow.records.batch import Batch, Presence, ShapeOptions
from quadflow.records.chunks import Chunk, Known
from quadflow.records.options import ReadOptions
from quadflow.records.paths import KEY
from quadflow.records.reading import Expectations, read_chunks

_FAILURES_SHOWN = 10
# A preview of fewer records still asks this many how the file writes numbers and dates.
PREVIEWED_RECORDS = 100_000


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

    def coverage(self) -> Coverage:
        nulls = self.options.null_values
        return Coverage(self.mappings, self.shape_options, self.file.name, nulls, is_xml=self.format == "xml")

    def assignments(self, covered: Iterable[Covered]) -> list[Assignment]:
        return [
            Assignment(rule, f"m{self.mappings.index(mapping)}t{number}", records)
            for mapping, records in covered
            for number, rule in enumerate(mapping.rules)
        ]

    def batches(self) -> Iterator[Batch]:
        return (batch for chunk in self.chunks({}) for batch in chunk.read())

    def chunks(self, known: Known) -> Iterator[Chunk]:
        names = {field.path.column for field in find(Field, list(self.mappings))}
        for mapping in self.mappings:
            if mapping.shape:
                names.update(key_of(key.path, has_header=True) for key in mapping.shape.types)
        # One mapping's use of `$key` must not change what the records are for the others.
        if not (self.enabled and all(map(_uses_key, self.enabled))):
            names.discard(KEY)
        expected = Expectations(names, self.prefixes, self.has_iterator)
        return read_chunks(self.file, self.format, self.options, expected, known)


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
    chunks: list[ChunkReport] = field(default_factory=list)  # If the sink took the file chunk by chunk.
    kept_chunks: set[str] = field(default_factory=set)  # The keys of those that were not mapped again.


def unknown_shapes(job: MappingJob) -> list[UnknownShape]:
    """The record shapes for which this file would be held."""
    coverage = job.coverage()
    if coverage.needs_shapes:
        for batch in job.batches():
            coverage.cover(batch)
    return coverage.unknown()


def map_import(job: MappingJob, sink: Sink, indexes: Indexes | None) -> MappingReport:
    """Put a file's quads into the sink. Raises `DataError` for the bad values that no `on_error` skips.

    Without `indexes`, it makes only what they are built from; `lookups.build_indexes` does that for its callers.
    """
    survey = None
    if isinstance(sink, PartSink) and sink.earlier.was_surveyed:
        survey = _FilePass(job, sink, indexes, is_survey=True).survey()
    elif job.most_records is not None and job.most_records < PREVIEWED_RECORDS:
        survey = _FilePass(replace(job, most_records=PREVIEWED_RECORDS), sink, indexes, is_survey=True).survey()
    if survey is None or not needs_survey(survey.signs):
        try:
            return _FilePass(job, sink, indexes).run()
        except SurveyNeeded:
            sink.discard()
    survey = survey or _FilePass(job, sink, indexes, is_survey=True).survey()
    return _FilePass(job, sink, indexes, survey).run()


def _uses_key(mapping: Mapping) -> bool:
    return any(field.path.text == KEY for field in find(Field, mapping))


@dataclass
class _Survey:
    """The evidence of a whole file, and the reports of the chunks that it is from, by their names."""

    evidence: Evidence = field(default_factory=Evidence)
    chunks: dict[str, ChunkReport] = field(default_factory=dict)

    @property
    def signs(self) -> set[Sign]:
        return {sign for chunk in self.chunks.values() for sign in chunk.signs}


@dataclass(frozen=True)
class _ChunkResult:
    report: ChunkReport
    batches: list[MappedBatch]
    earlier: ChunkReport | None = None  # Set if the chunk was not mapped, because its part has it already.


def _after(kept: list[_ChunkResult], work: Callable[[], _ChunkResult]) -> list[_ChunkResult]:
    return [*kept, work()]


class _FilePass:
    """One reading of a file from start to end: without evidence for its conventions, to gather it, or with it."""

    def __init__(
        self,
        job: MappingJob,
        sink: Sink,
        indexes: Indexes | None,
        survey: _Survey | None = None,
        *,
        is_survey: bool = False,
    ) -> None:
        self._job = job
        self._sink = sink
        self._indexes = indexes
        self._survey = survey
        self._is_survey = is_survey
        self._decisions = fingerprint(survey.evidence.decisions()) if survey else ""
        self._file = FileContext(
            job.file.name, job.blank_prefix, Conventions(), job.options.null_values, job.shared_blank_prefix
        )
        self._earlier = sink.earlier if isinstance(sink, PartSink) else Earlier()
        self._chunk_sink: PartSink | None = None  # The sink, once the file has proved to have chunks for it.
        self._coverage = job.coverage()
        self._report = MappingReport()
        self._field_word = Batch.field_word
        self._first_row: int | None = None

    def survey(self) -> _Survey:
        survey = _Survey()
        for result in self._results():
            assert result.report.tallies
            survey.evidence.include(result.report.tallies)
            survey.chunks[result.report.name] = result.report
        return survey

    def run(self) -> MappingReport:
        report, rejects = self._report, [self._report.rejects]
        signs: set[Sign] = set()
        failed: MappedBatch | None = None
        for result in self._results():
            signs.update(result.report.signs)
            if not self._survey and needs_survey(signs):
                raise SurveyNeeded
            if not failed and self._job.stops:
                failed = next((batch for batch in result.batches if (batch.rejects["action"] == "fail").any()), None)
            if not failed:
                rejects += self._hand_over(result)
            elif not self._coverage.needs_shapes:
                break  # Otherwise reading goes on: a later unknown shape holds the file rather than fail the run.
        if unknown := self._coverage.unknown():
            self._sink.discard()
            return MappingReport(report.records, report.unit, unknown=unknown)
        if Presence.ABSENT in report.presence.values() and not report.field_names:
            report.field_names.update(self._earlier.field_names)
        if failed:
            raise DataError(self._describe(failed))
        report.rejects = pl.concat(rejects)
        return report

    def _hand_over(self, result: _ChunkResult) -> list[pl.DataFrame]:
        """Gives the sink a chunk's quads, and returns its rejects."""
        sink, chunk = self._sink, result.report
        if self._chunk_sink:
            self._report.chunks.append(chunk)
            if result.earlier:
                self._chunk_sink.keep_chunk(chunk.key)
                self._report.kept_chunks.add(chunk.key)
                return self._earlier.rejects_of(result.earlier, chunk.first)
            self._chunk_sink.add_chunk(chunk.key, pl.concat(mapped.quads for mapped in result.batches))
        else:
            for mapped in result.batches:
                if isinstance(sink, IndexSink):
                    sink.add(mapped.quads, mapped.trace)
                else:
                    sink.add(mapped.quads)
        return [mapped.rejects for mapped in result.batches]

    def _results(self) -> Iterator[_ChunkResult]:
        return chain.from_iterable(ordered_map(operator.call, self._work()))

    def _work(self) -> Iterator[Callable[[], list[_ChunkResult]]]:
        """Chunks that are kept go in one piece, so that reading passes them while others are being mapped."""
        job, whole = self._job, self._report
        chunks, made_with = job.chunks(self._earlier.extents), ""
        if isinstance(self._sink, PartSink) and self._sink.made_with:
            first = deque(islice(chunks, 2))
            if len(first) > 1 and first[0].digest:
                self._chunk_sink, made_with = self._sink, self._sink.made_with
            chunks = chain((first.popleft() for _ in range(len(first))), chunks)  # Popped, so that they can be freed.
        rules = [rule for mapping in job.enabled for rule in mapping.rules]
        names = ChunkNames(made_with, uses_position=bool(made_with) and uses_position(rules))
        reusable = {chunk.name: chunk for chunk in self._earlier.chunks if self._chunk_sink and self._can_reuse(chunk)}
        kept: list[_ChunkResult] = []
        for chunk in chunks:
            name = names.of(chunk, whole.records)
            if earlier := reusable.get(name):
                report = msgspec.structs.replace(earlier, first=chunk.first)
                kept.append(_ChunkResult(report, [], earlier))
            else:
                report = ChunkReport(
                    name, chunk.digest, chunk.first, chunk.length, chunk.characters, decisions=self._decisions
                )
                work = self._prepare(chunk, report)
            whole.records, whole.unit = whole.records + report.records, report.unit
            whole.lacking = report.lacking or whole.lacking
            for path, presence in report.presence.items():
                whole.presence[path] = max(presence, whole.presence.get(path, presence))
            if not earlier and not self._coverage.has_unknown:
                yield partial(_after, kept, work)
                kept = []
            if job.most_records is not None and whole.records >= job.most_records:
                return
        if kept:
            yield kept.copy

    def _can_reuse(self, chunk: ChunkReport) -> bool:
        return chunk.tallies is not None if self._is_survey else chunk.decisions == self._decisions

    def _prepare(self, chunk: Chunk, report: ChunkReport) -> Callable[[], _ChunkResult]:
        """Reads a chunk and fills in its report, but for what only the returned work can tell."""
        most, options = self._job.most_records, self._job.options
        if self._is_survey:
            conventions: Conventions = ConventionSurvey(options.decimal, options.dates)
        else:
            conventions = Conventions(options.decimal, options.dates, self._survey.evidence if self._survey else None)
        file = replace(self._file, conventions=conventions)
        fields = FieldChecker(file.name, self._report.field_names)
        traces = isinstance(self._sink, IndexSink) and not self._is_survey
        batches = []
        for batch in chunk.read():
            offset = self._report.records + report.records
            report.unit, self._field_word = batch.unit, batch.field_word
            if batch.has_header and len(batch) and not offset:
                self._first_row = batch.numbers[0]
            covered = self._coverage.cover(batch)
            report.records += len(batch)
            if not self._coverage.has_unknown:
                fields.check(batch, [mapping for mapping, _ in covered], is_first=not offset)
                if most is not None:
                    is_early = pl.int_range(len(batch), eager=True) < most - offset
                    covered = [Covered(mapping, is_early if of is None else of & is_early) for mapping, of in covered]
                assignments = self._job.assignments(covered)
                batches.append(partial(map_batch, file, batch, offset, assignments, self._indexes, traces=traces))
        report.presence, report.lacking = fields.presence, fields.lacking
        return partial(self._map, batches, conventions, report)

    def _map(
        self, batches: Sequence[Callable[[], MappedBatch]], conventions: Conventions, report: ChunkReport
    ) -> _ChunkResult:
        mapped = [batch() for batch in batches]
        if isinstance(conventions, ConventionSurvey):
            report.signs, report.tallies = sorted(conventions.signs_without_evidence), conventions.gathered.tallies()
        elif self._survey is None:
            report.signs = sorted(conventions.signs)
        elif surveyed := self._survey.chunks.get(report.name):
            report.signs, report.tallies = surveyed.signs, surveyed.tallies
        return _ChunkResult(report, mapped)

    def _describe(self, mapped: MappedBatch) -> str:
        """The message for a batch's failures. One ambiguous value stands for all of its field."""
        failures = mapped.rejects.with_columns(mapped.is_ambiguous).filter(action="fail")
        is_first = pl.struct("field", "is_ambiguous").is_first_distinct()
        failures = failures.filter(~pl.col("is_ambiguous") | is_first)
        lines = []
        for failure in failures.head(_FAILURES_SHOWN).iter_rows(named=True):
            place = f"{self._job.file.name}, {self._report.unit} {failure['number']}"
            if failure["field"]:
                place += f", {self._field_word} {failure['field']!r}"
            value = "it" if failure["value"] is None else excerpt(failure["value"])
            lines.append(f"{place}: {value} {failure['reason']}.")
        for name in dict.fromkeys(failures["field"]):
            if self._report.presence.get(name) == Presence.ABSENT:
                lines.append(absence(name, self._report.field_names))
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
