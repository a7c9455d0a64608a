"""Trying an edit that is not saved yet on the spec's own files, by the code of a run. Nothing is fetched or stored."""

import csv
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import IO, Any

import msgspec
import polars as pl

from quadflow.core.files import digest_of
from quadflow.core.patterns import local_files
from quadflow.core.scratch import scratch_file
from quadflow.core.text import InputFile, unpacked_name
from quadflow.datasets.version import details_in
from quadflow.errors import DataError
from quadflow.kinds.map.authoring import held_shapes
from quadflow.kinds.map.compile import compile_spec
from quadflow.kinds.map.importer import Importer
from quadflow.kinds.map.inputs import ChangedMeanwhile, connection_of, file_import, upload_import
from quadflow.kinds.map.spec import MapSpec
from quadflow.kinds.map.state import Import, PartDetails
from quadflow.kinds.map.uploads import Uploads
from quadflow.mapping.engine.indexes import Indexes
from quadflow.mapping.missing_fields import absence
from quadflow.mapping.model import Index, Mapping, find
from quadflow.mapping.run import PREVIEWED_RECORDS, MappingJob, map_import
from quadflow.mapping.shapes.unknown import UnknownShape
from quadflow.rdf.formats import RDF_FORMATS
from quadflow.rdf.spelling import QUAD_SCHEMA
from quadflow.rdf.vocabulary import RDF_TYPE
from quadflow.records.batch import Batch, Presence
from quadflow.records.options import ReadOptions
from quadflow.records.reading import Content
from quadflow.records.tables import column_path
from quadflow.remote.buckets import bucket_files
from quadflow.runtime.workspace import Workspace
from quadflow.specs.spec import Spec

_MOST_FILES = 10
_MOST_SHOWN = 8  # Of records, and of the nodes that have each property.
_MOST_QUADS = 300
_MOST_REJECTS = 20
_SAMPLE_FORMATS = {"table": "csv", "tree": "json", "xml": "xml"}
# Covers the records of other shapes, for which the file would be held before any of it is mapped.
_ALL_OTHERS = Mapping("", ())


@dataclass
class FirstRecords:
    file: str
    count: int  # As far as the file was read.
    is_whole: bool
    fields: list[str]
    samples: list[Any]  # Each is a row's cells by column, or else a record's text.


@dataclass
class Trial:
    """What a mapping makes of some files."""

    has_files: bool = False  # Whether any was at hand.
    files: list[str] = field(default_factory=list)  # Those of which it makes something.
    records: int = 0
    is_whole: bool = True  # Whether these are all records that a run would give it.
    quads: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=QUAD_SCHEMA))  # Of the first nodes.
    classes: list[tuple[str, int]] = field(default_factory=list)  # Each with its number of nodes.
    rejects: list[dict[str, Any]] = field(default_factory=list)  # The first, those that stop a run before the others.
    failing: int = 0
    skipped: int = 0
    problems: list[str] = field(default_factory=list)  # What else would stop or hold a run.


def first_records(
    workspace: Workspace, name: str, text: str, source: int | None, upload: str | None, mapping: str | None
) -> FirstRecords | None:
    """Of the first file of a source, of one upload, or of the first file with records that a mapping covers."""
    files = _Files(workspace, name, text)
    wanted = [item for item in files.imports if upload in (None, item.upload) and source in (None, item.source)]
    if mapping is not None:
        wanted = files.for_mapping(mapping, wanted)
    for item in wanted[:_MOST_FILES]:
        with files.jobs(item) as jobs:
            if found := next(filter(None, (_first_records(job, mapping) for job in jobs)), None):
                return found
    return None


def try_mapping(workspace: Workspace, name: str, text: str, mapping: str, shape_name: str | None) -> Trial:
    """`shape_name` is that of the held records for which the mapping is made. Their files come first."""
    files, trial, sink = _Files(workspace, name, text, enable=[mapping]), Trial(), _TrialSink()
    shape = next((shape for shape in held_shapes(workspace.version(name)) if shape.name == shape_name), None)
    waiting = shape.imports if shape else []
    imports = sorted(files.for_mapping(mapping, files.imports), key=lambda item: item.file not in waiting)
    indexes = files.indexes_for(mapping)
    if shape and not any(item.file in waiting for item in imports):
        with files.sample_job(shape) as job:
            _try(job, mapping, indexes, sink, trial)
        trial.is_whole = False
    for number, item in enumerate(imports):
        if number == _MOST_FILES or trial.records >= PREVIEWED_RECORDS:
            trial.is_whole = False
            break
        try:
            with files.jobs(item) as jobs:
                for job in jobs:
                    _try(job, mapping, indexes, sink, trial)
        except DataError as error:
            trial.problems.append(str(error))
    trial.quads, trial.classes = sink.first_quads(), sink.classes()
    trial.rejects = sorted(trial.rejects, key=lambda reject: reject["action"] != "fail")[:_MOST_REJECTS]
    return trial


class _Files:
    """The imports that can be read without asking a database or a service."""

    def __init__(self, workspace: Workspace, name: str, text: str, enable: Sequence[str] = ()) -> None:
        spec: Spec[Any] = workspace.specs.from_text(name, text)
        model: MapSpec = spec.model
        self._workspace, self._context = workspace, workspace.context(spec)
        self._compiled = compile_spec(model, workspace.settings.project).with_enabled(enable)
        self._importer = Importer(self._compiled, self._context)
        parts = details_in(workspace.version(name).parts, PartDetails).values()
        self._stored = [details.input for details in parts]
        self.imports = list(self._list(name))

    def for_mapping(self, name: str, imports: list[Import]) -> list[Import]:
        def is_for(item: Import) -> bool:
            mappings = self._compiled.sources[item.source].mappings_for(item.file)
            return item.format == "zip" or any(mapping.name == name for mapping in mappings)

        return [item for item in imports if item.format not in RDF_FORMATS and is_for(item)]

    def indexes_for(self, name: str) -> Indexes:
        if not any(find(Index, [mapping for mapping in self._compiled.mappings if mapping.name == name])):
            return {}
        return self._importer.indexes(list(map(self._with_digest, self.imports)) if self._compiled.looks_inward else [])

    @contextmanager
    def jobs(self, item: Import) -> Iterator[list[MappingJob]]:
        try:
            with self._importer.contents(self._with_digest(item)) as files:
                yield [self._importer.job(item, file) for file in files if file.format not in RDF_FORMATS]
        except ChangedMeanwhile as changed:
            raise DataError(f"{changed} Try again.") from None

    @contextmanager
    def sample_job(self, shape: UnknownShape) -> Iterator[MappingJob]:
        """What was fetched is not kept, so the samples that the last run took stand in for it."""
        item = next((item for item in self._stored if item.file == shape.imports[0]), None)
        source = (item and self._compiled.source_of(item)) or self._compiled.sources[0]
        meaning = source.spec.model_dump(include={"decimal", "dates", "null_values"})
        records = {"tree": "*", "xml": "/samples/*"}.get(shape.format)
        options = ReadOptions(**meaning, separator=",", header_row=1, footer_rows=0, records=records)
        with scratch_file() as path:
            with path.open("w", encoding="utf-8", newline="") as file:
                _write_samples(shape, file)
            content = Content(InputFile(unpacked_name(shape.imports[0]), path), _SAMPLE_FORMATS[shape.format])
            samples = file_import(source, shape.imports[0], "", 0, content.format)
            yield replace(self._importer.job(samples, content), options=options)

    def _list(self, name: str) -> Iterator[Import]:
        root = self._workspace.settings.project
        for upload in reversed(Uploads(self._workspace.storage, name).all()):
            yield upload_import(self._compiled, upload.name, upload.digest, upload.size)
        for source in self._compiled.sources:
            found: list[tuple[str, str, int]] = []
            if source.spec.is_local:
                found = [(file, "", (root / file).stat().st_size) for file in local_files(root, source.name)]
            elif source.spec.file and not source.spec.is_for_uploads:
                listed = bucket_files(source.name, connection_of(source, self._context))
                found = [(file.address, file.etag, file.size) for file in listed]
            for file in found:
                with suppress(DataError):  # Its format is unknown, which the run's own failure says.
                    yield file_import(source, *file)
            names = {file for file, _, _ in found}
            for item in self._stored:
                if item.is_kept and not item.upload and item.file not in names and source.asks_for(item):
                    yield msgspec.structs.replace(item, source=source.number, options=source.options)

    def _with_digest(self, item: Import) -> Import:
        """Only the local files that are read get hashed."""
        if item.digest:
            return item
        return msgspec.structs.replace(item, digest=digest_of(self._workspace.settings.project / item.file))


class _TrialSink:
    def __init__(self) -> None:
        self._first = [pl.DataFrame(schema=QUAD_SCHEMA)]
        self._types = [pl.DataFrame(schema=QUAD_SCHEMA)]
        self._settled = 1  # How many frames of each are from earlier files.

    def add(self, quads: pl.DataFrame) -> None:
        subjects = quads.group_by("p", maintain_order=True).head(_MOST_SHOWN)["s"]
        self._first.append(quads.filter(pl.col("s").is_in(subjects.implode())).select(QUAD_SCHEMA.keys()))
        self._types.append(quads.filter(p=RDF_TYPE).select(QUAD_SCHEMA.keys()))

    def discard(self) -> None:
        del self._first[self._settled :], self._types[self._settled :]

    def next_file(self) -> None:
        self._settled = len(self._first)

    @property
    def has_new(self) -> bool:
        return any(quads.height for quads in self._first[self._settled :])

    def first_quads(self) -> pl.DataFrame:
        quads = pl.concat(self._first).unique(maintain_order=True).with_row_index()
        return quads.sort(pl.col("index").min().over("s"), "index").drop("index").head(_MOST_QUADS)

    def classes(self) -> list[tuple[str, int]]:
        return pl.concat(self._types).group_by("o", maintain_order=True).agg(pl.col("s").n_unique()).rows()


def _try(job: MappingJob, name: str, indexes: Indexes, sink: _TrialSink, trial: Trial) -> None:
    """The other mappings still claim their records, but make nothing of them."""
    mappings = [mapping if mapping.name == name else replace(mapping, rules=()) for mapping in job.mappings]
    most = max(PREVIEWED_RECORDS - trial.records, 1)
    sink.next_file()
    trial.has_files = True
    report = map_import(replace(job, mappings=[*mappings, _ALL_OTHERS], most_records=most, stops=False), sink, indexes)
    trial.is_whole &= report.records < most
    if not (sink.has_new or report.rejects.height or report.unknown or report.presence):
        return  # Its records are all for other mappings.
    trial.files.append(job.file.name)
    trial.records += min(report.records, most)
    failing = report.rejects.filter(action="fail")
    trial.failing += failing.height
    trial.skipped += report.rejects.height - failing.height
    first = pl.concat([failing, report.rejects.filter(pl.col("action") != "fail")]).head(_MOST_REJECTS)
    place = pl.format("{}, {} {}", pl.lit(job.file.name), pl.lit(report.unit), "number")
    trial.rejects += first.select("field", "value", "reason", "action", place=place).to_dicts()
    if report.unknown:
        trial.problems.append(f"{report.unknown[0].place} fits two mappings equally well, so its file would be held.")
    if len(trial.files) == 1:
        absent = [path for path, presence in report.presence.items() if presence == Presence.ABSENT]
        trial.problems += [absence(path, report.field_names) for path in absent]


def _first_records(job: MappingJob, mapping: str | None) -> FirstRecords | None:
    job = replace(
        job, mappings=[replace(other, enabled=other.enabled or other.name == mapping) for other in job.mappings]
    )
    found, coverage = FirstRecords(job.file.name, 0, is_whole=True, fields=[], samples=[]), job.coverage()
    for batch in job.batches():
        if found.count >= PREVIEWED_RECORDS:
            found.is_whole = False
            break
        found.count += len(batch)
        if not found.samples:
            positions: Sequence[int] = range(len(batch))
            if mapping is not None:
                covered = {other.name: records for other, records in coverage.cover(batch)}
                records = covered.get(mapping, pl.Series(dtype=pl.Boolean))
                positions = positions if records is None else records.arg_true().to_list()
            found.fields, found.samples = _fields_of(batch), list(map(batch.sample, islice(positions, _MOST_SHOWN)))
    return found if found.samples or mapping is None else None


def _fields_of(batch: Batch) -> list[str]:
    return [column_path(name) if batch.has_header else name for name in batch.field_names()]


def _write_samples(shape: UnknownShape, file: IO[str]) -> None:
    if shape.format == "table":
        writer = csv.DictWriter(file, list(dict.fromkeys(key for row in shape.samples[:1] for key in row)))
        writer.writeheader()
        writer.writerows(row for row in shape.samples if row.keys() == shape.samples[0].keys())
    elif shape.format == "xml":
        file.write(f"<samples>{''.join(shape.samples)}</samples>")
    elif shape.key is not None and shape.samples:
        file.write(f"{{{json.dumps(shape.key)}: {shape.samples[0]}}}")
    else:
        file.write(f"[{','.join(shape.samples)}]")
