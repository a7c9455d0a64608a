"""Mapping one whole import: reading it, matching shapes, and running the engine on its batches."""

import operator
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import partial
from typing import Protocol

import polars as pl

from quadflow.core.messages import count, excerpt, suggest
from quadflow.core.parallel import ordered_map
from quadflow.core.text import InputFile
from quadflow.errors import DataError
from quadflow.mapping.engine.indexes import relevant
from quadflow.mapping.engine.scope import Import
from quadflow.mapping.engine.statements import REJECT_SCHEMA, Assignment, Mapped, map_batch
from quadflow.mapping.engine.terms import Indexes
from quadflow.mapping.model import Comparison, Field, Index, Mapping, find
from quadflow.mapping.shapes import matching as shapes
from quadflow.mapping.shapes.unknown import MOST_SAMPLES, UnknownShape, merge
from quadflow.rdf.literals.conventions import Conventions, Survey, SurveyNeeded
from quadflow.records.batch import Batch, Leaf, Presence, ShapeOptions
from quadflow.records.options import ReadOptions
from quadflow.records.paths import FACTS, KEY, FieldPath
from quadflow.records.reading import Expectations, read_records
from quadflow.records.tables import HEADER_WITHIN_ROWS, fold

_FAULTS_SHOWN = 10


class Sink(Protocol):
    def add(self, quads: pl.DataFrame) -> None: ...

    def discard(self) -> None:
        """Forget all that was added."""


@dataclass
class MemorySink:
    """Keeps everything, or only what some indexes need."""

    indexes: list[Index] | None = None
    frames: list[pl.DataFrame] = field(default_factory=list)

    def add(self, quads: pl.DataFrame) -> None:
        self.frames.append(quads if self.indexes is None else relevant(quads, self.indexes))

    def discard(self) -> None:
        self.frames.clear()


@dataclass(frozen=True)
class Job:
    file: InputFile
    format: str
    options: ReadOptions
    mappings: Sequence[Mapping]
    blank_prefix: str
    shape_options: ShapeOptions = field(default_factory=ShapeOptions)
    prefixes: dict[str, str] = field(default_factory=dict)
    json_path: bool = False
    most_records: int | None = None
    stops: bool = True  # Whether a bad value that no `on_error` skips ends the import, or is reported like the others.

    def batches(self) -> Iterator[Batch]:
        names = {own.path.column for own in find(Field, list(self.mappings))}
        names |= {shapes.key_of(path, True) for own in self.mappings if own.shape for path, _ in own.shape.types}
        # One mapping's use of `$key` must not change what the records are for the others.
        if not all(any(own.path.text == KEY for own in find(Field, m)) for m in self.mappings if m.enabled) or not any(
            m.enabled for m in self.mappings
        ):
            names.discard(KEY)
        return read_records(self.file, self.format, self.options, Expectations(names, self.prefixes, self.json_path))


@dataclass
class Report:
    """What mapping an import found. If any shape is unknown, the sink is left empty."""

    records: int = 0
    unit: str = "record"
    rejects: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=REJECT_SCHEMA))
    unknown: list[UnknownShape] = field(default_factory=list)
    presence: dict[str, Presence] = field(default_factory=dict)  # Of each field that must occur in some import.
    field_names: set[str] = field(default_factory=set)  # Gathered only where a field is absent.
    lacking: list[str] = field(default_factory=list)  # Columns that were read as empty; see `Mapping.minds_absence`.


def unknown_shapes(job: Job) -> list[UnknownShape]:
    """The shapes that would hold this import back."""
    return _Pass(job, Conventions(), None).unknown_shapes()


def map_import(job: Job, sink: Sink, indexes: Indexes | None) -> Report:
    """Raises `DataError` for the bad values that no `on_error` skips."""
    conventions = Conventions(job.options.decimal, job.options.dates)
    try:
        return _Pass(job, conventions, indexes).run(sink)
    except SurveyNeeded:
        sink.discard()
    survey = Survey(job.options.decimal, job.options.dates)
    for _ in _Pass(job, survey, indexes).results():
        pass
    return _Pass(job, survey.conventions(), indexes).run(sink)


class _Pass:
    def __init__(self, job: Job, conventions: Conventions, indexes: Indexes | None) -> None:
        self._job = job
        self._indexes = indexes
        self._source = Import(job.file.name, job.blank_prefix, conventions, job.options.null_values)
        self._enabled = [mapping for mapping in job.mappings if mapping.enabled]
        self._report = Report()
        self._field_word = "field"
        self._first_row: int | None = None
        self._covering: dict[frozenset[Leaf], list[Mapping]] = {}
        self._unknown: dict[frozenset[Leaf], UnknownShape] = {}

    def run(self, sink: Sink) -> Report:
        report = self._report
        rejects, failures = [report.rejects], report.rejects
        for mapped in self.results():
            is_fatal = (pl.col("action") == "fail") & self._job.stops
            failures = failures if failures.height else mapped.rejects.filter(is_fatal)
            # With shapes to match, reading goes on: a later unknown shape holds the import rather than fail the run.
            if failures.height and not self._needs_shapes:
                break
            rejects.append(mapped.rejects)
            if not failures.height:
                sink.add(mapped.quads)
        if self._unknown:
            sink.discard()
            return Report(report.records, report.unit, unknown=merge(self._unknown.values()))
        if failures.height:
            raise DataError(self._describe(failures))
        report.rejects = pl.concat(rejects)
        return report

    def unknown_shapes(self) -> list[UnknownShape]:
        for batch in self._job.batches() if self._needs_shapes else ():
            self._cover(batch)
        return merge(self._unknown.values())

    def results(self) -> Iterator[Mapped]:
        return ordered_map(operator.call, self._work())

    @property
    def _needs_shapes(self) -> bool:
        return not self._enabled or any(mapping.shape for mapping in self._enabled)

    def _work(self) -> Iterator[Callable[[], Mapped]]:
        report, most = self._report, self._job.most_records
        for batch in self._job.batches():
            report.unit, self._field_word = batch.unit, batch.field_word
            if batch.has_header and len(batch) and not report.records:
                self._first_row = batch.numbers[0]
            offset, covered = report.records, self._cover(batch)
            report.records += len(batch)
            if most is not None:
                is_early = pl.int_range(len(batch), eager=True) < most - offset
                covered = [(mapping, is_early if mask is None else mask & is_early) for mapping, mask in covered]
            if not self._unknown:
                self._check_fields(batch, [mapping for mapping, _ in covered])
                assignments = [
                    Assignment(rule, f"m{self._job.mappings.index(mapping)}t{number}", mask)
                    for mapping, mask in covered
                    for number, rule in enumerate(mapping.rules)
                ]
                yield partial(map_batch, self._source, batch, offset, assignments, self._indexes)
            if most is not None and report.records >= most:
                return

    def _cover(self, batch: Batch) -> list[tuple[Mapping, pl.Series | None]]:
        """Each mapping that covers some of the records, and which. Notes the records that none covers."""
        general = [mapping for mapping in self._enabled if not mapping.shape]
        covered: list[tuple[Mapping, pl.Series | None]] = [(mapping, None) for mapping in general]
        if not self._needs_shapes:
            return covered
        numbered, distinct = batch.shapes(self._job.shape_options)
        unknown = []
        for number, leaves in enumerate(distinct):
            if leaves not in self._covering:
                self._covering[leaves] = shapes.covering(leaves, self._enabled, batch.has_header)
            if shapes.is_tie(self._covering[leaves]) or not (general or self._covering[leaves]):
                unknown.append(number)
        if unknown:
            self._note_unknown(batch, numbered, distinct, unknown)
        for mapping in self._enabled:
            own = [n for n, leaves in enumerate(distinct) if any(m is mapping for m in self._covering[leaves])]
            if own:
                covered.append((mapping, numbered.is_in(own)))
        return covered

    def _note_unknown(
        self, batch: Batch, numbered: pl.Series, distinct: list[frozenset[Leaf]], unknown: list[int]
    ) -> None:
        records = numbered.to_frame("shape").with_row_index().filter(pl.col("shape").is_in(unknown))
        groups = records.group_by("shape", maintain_order=True).agg(pl.len(), pl.col("index").head(MOST_SAMPLES))
        name, form = (
            self._job.file.name,
            "table" if batch.has_header else "xml" if self._job.format == "xml" else "tree",
        )
        for number, size, firsts in groups.iter_rows():
            leaves = distinct[number]
            if leaves not in self._unknown:
                wanted = firsts if len(self._unknown) < 200 else firsts[:1]
                place = f"{name}, {batch.unit} {batch.numbers[firsts[0]]}"
                key = None if batch.keys is None else batch.keys[firsts[0]]
                self._unknown[leaves] = UnknownShape(
                    leaves, 0, place, list(map(batch.sample, wanted)), form, [name], key
                )
            self._unknown[leaves].count += size

    def _check_fields(self, batch: Batch, mappings: Sequence[Mapping]) -> None:
        report, absent = self._report, []
        for each, path in dict.fromkeys(use for mapping in mappings for use in _expected(mapping, batch.has_header)):
            if report.presence.get(path.text) != Presence.FOUND or batch.has_header:
                presence = batch.presence(each, path)
                report.presence[path.text] = max(presence, report.presence.get(path.text, presence))
                absent += [path] if presence == Presence.ABSENT else []
        # A test for a column's existence is there for files without it, so only all imports together must have it.
        tested = {test.field.path for test in find(Comparison, list(mappings)) if test.operator == "exists"}
        if batch.has_header and (needed := [path for path in absent if path not in tested]):
            names = batch.field_names()
            lines = [
                f"{self._job.file.name} has no column {path.column!r}.{suggest(path.column, names)}" for path in needed
            ]
            if Presence.FOUND not in report.presence.values() and (batch.numbers > HEADER_WITHIN_ROWS).any():
                lines.append(f"If its header is below row {HEADER_WITHIN_ROWS}, set `header_row`.")
            raise DataError("\n".join(dict.fromkeys(lines)))
        if absent and not report.field_names:
            report.field_names.update(batch.field_names())
        if batch.has_header and report.records == len(batch):
            self._mind_absence(batch, [mapping for mapping in mappings if mapping.minds_absence])

    def _mind_absence(self, batch: Batch, mappings: Sequence[Mapping]) -> None:
        paths = list(dict.fromkeys(own.path for own in find(Field, mappings) if own.path.text not in FACTS))
        used = {fold(path.column) for path in paths}
        unused = {fold(name): name for name in batch.field_names() if fold(name) not in used}
        self._report.lacking = [path.column for path in paths if batch.presence(None, path) == Presence.ABSENT]
        for name in self._report.lacking:
            if similar := get_close_matches(fold(name), unused, n=1, cutoff=0.8):
                raise DataError(f"{self._job.file.name} has no column {name!r}. Did you mean {unused[similar[0]]!r}?")

    def _describe(self, failures: pl.DataFrame) -> str:
        lines = [
            f"{self._job.file.name}, {self._report.unit} {number}"
            + (f", {self._field_word} {name!r}" if name else "")
            + f": {'it' if value is None else excerpt(value)} {reason}."
            for number, name, value, reason, _ in failures.head(_FAULTS_SHOWN).iter_rows()
        ]
        for name in dict.fromkeys(failures["field"]):
            if self._report.presence.get(name) == Presence.ABSENT:
                lines.append(absence(name, self._report.field_names))
        if failures.height > _FAULTS_SHOWN:
            lines.append(f"At least {count(failures.height - _FAULTS_SHOWN, 'more value')} failed.")
        if failures["number"].max() == self._first_row and failures.height > 1:
            lines.append("If that row holds units or notes, set `skip_rows: 1`.")
        takes_whole_rows = any(rule.checks for mapping in self._enabled for rule in mapping.rules)
        ways = "`on_error: skip-record`" if takes_whole_rows else "`on_error: skip-value` or `on_error: skip-record`"
        return "\n".join([*lines, f"Mend the data, or set {ways}."])


def absence(path: str, known: Collection[str]) -> str:
    """Says that no record has a field, and which one may be meant."""
    deeper = [name for name in sorted(known) if name.endswith((f".{path}", f"/{path}"))]
    hint = f" Did you mean {deeper[0]!r}?" if deeper else suggest(path.removeprefix("$."), sorted(known))
    return f"No record has the field {path!r}.{hint}"


def _expected(mapping: Mapping, has_header: bool) -> Iterator[tuple[FieldPath | None, FieldPath]]:
    """The paths that would be typos if no record had them. A shape vouches for its own keys."""
    declared = [shapes.key_of(path, has_header) for path, _ in mapping.shape.types] if mapping.shape else []
    for rule in mapping.rules:
        fields = [(rule.each, own.path.counted or own.path) for own in find(Field, rule) if not own.optional]
        for each, path in [(None, rule.each), *fields] if rule.each else fields:
            key = shapes.key_of(path.text, has_header)
            if path.text not in FACTS and not any(shapes.is_within(own, key) for own in declared):
                yield each, path
