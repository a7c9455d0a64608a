"""Turning one import into quads, and all of them into the tables that lookups search."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import groupby
from pathlib import Path

import msgspec
import polars as pl

from quadflow.core.hashing import content_sum, fingerprint
from quadflow.core.parallel import ordered_map
from quadflow.core.progress import Advance, unwatched
from quadflow.core.scratch import scratch_folder
from quadflow.core.text import InputFile, is_gzipped
from quadflow.datasets.version import details_in
from quadflow.datasets.writer import PartWriter
from quadflow.errors import DamagedError, DataError
from quadflow.kinds.map.compile import CompiledSpec
from quadflow.kinds.map.inputs import ChangedMeanwhile, discard_fetched, opened
from quadflow.kinds.map.spec import FileOptions, MapSpec
from quadflow.kinds.map.state import Import, PartDetails
from quadflow.mapping.chunks import Earlier, PartSink
from quadflow.mapping.engine.indexes import Indexes
from quadflow.mapping.engine.statements import REJECT_SCHEMA
from quadflow.mapping.lookups import Load, build_indexes
from quadflow.mapping.model import Index, Rule, Statement, constant_of, find
from quadflow.mapping.record_ids import is_joinable, is_repeatable
from quadflow.mapping.run import MappingJob, MappingReport, MemorySink, Sink, map_import, unknown_shapes
from quadflow.mapping.together import map_together, read_small
from quadflow.rdf.contexts import Contexts
from quadflow.rdf.files import blank_prefix, quad_frames
from quadflow.rdf.formats import RDF_FORMATS
from quadflow.rdf.parser import RdfFile
from quadflow.records.chunks import size_limits
from quadflow.records.reading import Content, contents
from quadflow.runtime.context import Context

# A report for each file of an import, by its name in a zip archive. The import's one file is otherwise under None.
Reports = dict[str | None, MappingReport]
_DEFAULT_OPTIONS = FileOptions.model_construct()  # Made once, since a copy is far quicker than finding each default.
_HANDFUL_FILES, _HANDFUL_BYTES = 100, 1 << 20


class Task(msgspec.Struct):
    """An import to be mapped."""

    input: Import
    fingerprint: str  # Of all that decides what becomes of it.
    made_with: str  # The same, but for its content and what its lookups search.
    keeps_chunks: bool = True


@dataclass
class _SpooledSink:
    """Keeps the quads of one file in an archive on disk, since discarding them must spare the files before it."""

    folder: Path
    files: list[Path] = field(default_factory=list)

    def add(self, quads: pl.DataFrame) -> None:
        self.files.append(self.folder / str(len(self.files)))
        quads.write_ipc(self.files[-1], compression="lz4")

    def discard(self) -> None:
        self.files.clear()

    def move_to(self, sink: Sink) -> None:
        for file in self.files:
            sink.add(pl.read_ipc(file.read_bytes()))


class Importer:
    def __init__(self, compiled: CompiledSpec, context: Context[MapSpec]) -> None:
        self.compiled = compiled
        self.context = context
        # Thousands of files may share their contexts, which are then read once.
        self._contexts: dict[tuple[tuple[str, str], ...], Contexts] = {}
        self._digests_of = cache(Contexts.digests)
        self._index_sums: dict[Index, int] = {}

    @contextmanager
    def contents(self, item: Import, advance: Advance = unwatched) -> Iterator[list[Content]]:
        """The import's file, or the files in it if it is a zip archive."""
        options = _options_of(item)
        with opened(item, self.compiled, self.context) as path:
            yield contents(InputFile(item.file, path, options.encoding, advance), options, item.format)

    def job(self, item: Import, content: Content, most_records: int | None = None) -> MappingJob:
        spec, source = self.compiled.spec, self.compiled.sources[item.source]
        for_either = {*map(id, source.mappings_for(item.file)), *map(id, source.mappings_for(content.file.name))}
        return MappingJob(
            content.file,
            content.format,
            _options_of(item),
            [mapping for mapping in source.mappings if id(mapping) in for_either],
            blank_prefix(self._scope(item, content)),
            self.compiled.shape_options,
            spec.prefixes,
            has_iterator=spec.is_rml,
            shared_blank_prefix=blank_prefix(f"{self.context.spec.name}/") if spec.is_rml else None,
            most_records=most_records,
        )

    def context_digests(self, item: Import) -> dict[str, str]:
        """A digest of each JSON-LD context that the import is read with."""
        return self._digests_of(self._contexts_for(item))

    def load(
        self,
        item: Import,
        sink: Sink,
        indexes: Indexes | None,
        advance: Advance = unwatched,
        most_records: int | None = None,
    ) -> Reports:
        """If any record shape is unknown, the sink is left empty."""
        with self.contents(item, advance) as (first, *others):
            if others and isinstance(sink, PartSink):  # A part has the chunks of one file at most.
                sink = PartSink(sink.writer, sink.part)
            reports = {first.file.member: self.load_file(item, first, sink, indexes, most_records)}
            for content in others:
                with scratch_folder() as folder:
                    spool = _SpooledSink(folder)
                    reports[content.file.member] = self.load_file(item, content, spool, indexes, most_records)
                    spool.move_to(sink)
        if is_held(reports):
            sink.discard()
        return reports

    def load_all(
        self, tasks: list[Task], writer: PartWriter, indexes: Indexes, advance: Advance
    ) -> Iterator[Reports | None]:
        """The reports of each import in turn, or None for one that changed meanwhile."""

        def attempt(item: Import, sink: Sink) -> Reports | None:
            try:
                return self.load(item, sink, indexes, advance)
            except ChangedMeanwhile:
                sink.discard()
                return None
            except DataError:
                discard_fetched([item], self.context)
                raise

        def in_memory(items: list[Import]) -> tuple[list[pl.DataFrame], list[Reports | None]]:
            rows, together = self._load_together(items, indexes)
            advance(sum(item.size for item in items if item.part in together))
            reports: list[Reports | None] = []
            for item in items:
                sink = MemorySink()
                reports.append(together.get(item.part) or attempt(item, sink))
                rows += [quads.with_columns(part=pl.lit(item.part)) for quads in sink.frames]
            return rows, reports

        # A large import keeps all cores busy by itself. Small ones have to be mapped side by side for that.
        for is_small, group in groupby(tasks, lambda task: _is_small(task.input)):
            if not is_small:
                yield from (attempt(task.input, self._part_sink(task, writer, indexes)) for task in group)
                continue
            for rows, reports in ordered_map(in_memory, _handfuls(task.input for task in group)):
                for frame in rows:
                    writer.add_rows(frame)
                yield from reports

    def _load_together(self, items: list[Import], indexes: Indexes) -> tuple[list[pl.DataFrame], dict[str, Reports]]:
        """The rows and the reports of those of the imports that can be mapped as one."""
        files = []
        for item in items if len(items) > 1 else ():
            if item.format in ("csv", "json", "jsonl") and self._is_joinable[item.source]:
                # Such trouble comes up again when the import is loaded by itself.
                with suppress(ChangedMeanwhile, DataError):
                    with self.contents(item) as (content,):
                        file = read_small(item.part, self.job(item, content))
                    files += [file] if file else []
        mapped = map_together(files, indexes)
        done = {part for parts in mapped for part in parts}
        return list(mapped.values()), {file.part: {None: file.report} for file in files if file.part in done}

    @cached_property
    def _is_joinable(self) -> list[bool]:
        """For each source."""
        sources = self.compiled.sources
        return [is_joinable([rule for mapping in source.mappings for rule in mapping.rules]) for source in sources]

    def _part_sink(self, task: Task, writer: PartWriter, indexes: Indexes) -> PartSink:
        item = task.input
        rules = self._rules_for(item)
        if not is_repeatable(rules):
            return PartSink(writer, item.part)
        searched = list(dict.fromkeys(find(Index, rules)))
        for index in searched:
            if index not in self._index_sums:
                self._index_sums[index] = content_sum(indexes[index])
        made_with = fingerprint(task.made_with, [self._index_sums[index] for index in searched])
        return PartSink(writer, item.part, made_with, self._earlier(task))

    def _earlier(self, task: Task) -> Earlier:
        item, base = task.input, self.context.build.base
        part = base.parts.filter(part=item.part)
        details = details_in(part, PartDetails).get(item.part)
        if details is None or details.made_with != task.made_with or not task.keeps_chunks:
            return Earlier()
        files = {path: base.files[path] for path in part["files"][0]}
        earlier = Earlier(details.chunks, files, field_names=details.field_names)
        if not details.rejects:
            return earlier
        try:
            return replace(earlier, rejects=base.storage.get_frame(details.rejects, list(REJECT_SCHEMA)))
        except (FileNotFoundError, DamagedError):
            return Earlier()  # Mapping the whole file lists them again.

    def _rules_for(self, item: Import) -> list[Rule]:
        source = self.compiled.sources[item.source]
        mappings = source.mappings if item.format == "zip" else source.mappings_for(item.file)
        return [rule for mapping in mappings if mapping.enabled for rule in mapping.rules]

    def indexes(self, imports: list[Import]) -> dict[Index, pl.DataFrame]:
        """The tables that the mappings' lookups search."""
        if not self.compiled.looks_inward:
            return build_indexes(self.compiled.rules, [], self._stored_quads)
        imports = list(filter(self._matters_to_indexes, imports))
        with ExitStack() as stack:
            advance = stack.enter_context(self.context.progress.bar("Indexing", sum(item.size for item in imports)))
            loads: list[Load] = []
            for item in imports:
                if item.format == "zip":
                    files = stack.enter_context(self.contents(item, advance))
                    loads += self._archive_index_loads(item, files)
                else:
                    loads.append(partial(self._load_for_index, item, advance))
            return build_indexes(self.compiled.rules, loads, self._stored_quads)

    def _matters_to_indexes(self, item: Import) -> bool:
        """Whether it can state what a lookup into the dataset itself searches."""
        if item.format in (*RDF_FORMATS, "zip"):
            return True
        searched = {iri for index in self.compiled.indexes if index.dataset is None for iri in index.predicates}
        statements = [statement for rule in self._rules_for(item) for statement in find(Statement, rule)]
        if not statements:  # It is held, and keeps the quads that it has.
            return True
        return any(
            statement.annotations or constant_of(statement.predicate.text) in (None, *searched)
            for statement in statements
        )

    def _load_for_index(self, item: Import, advance: Advance, sink: Sink, indexes: Indexes | None) -> None:
        if is_held(self.load(item, sink, indexes, advance)):
            self._add_old_quads(item, sink)

    def _archive_index_loads(self, item: Import, files: list[Content]) -> list[Load]:
        """Each file of an archive numbers its own records, so it needs a sink of its own."""
        if any(unknown_shapes(self.job(item, file)) for file in files if file.format not in RDF_FORMATS):
            return [lambda sink, _: self._add_old_quads(item, sink)]
        return [partial(self.load_file, item, file) for file in files]

    def _add_old_quads(self, item: Import, sink: Sink) -> None:
        """A held part keeps them, so lookups find them."""
        for rows in self.context.build.base.frames_of([item.part]):
            sink.add(rows)

    def _stored_quads(self, index: Index) -> Iterator[pl.DataFrame]:
        predicates = [f"<{iri}>" for iri in index.predicates]
        return (self.context.read(name).scan(predicates).collect() for name in index.datasets)

    def load_file(
        self, item: Import, content: Content, sink: Sink, indexes: Indexes | None, most_records: int | None = None
    ) -> MappingReport:
        if content.format in RDF_FORMATS:
            return self._load_rdf(item, content, sink, most_records)
        return map_import(self.job(item, content, most_records), sink, indexes)

    def _load_rdf(self, item: Import, content: Content, sink: Sink, most_records: int | None) -> MappingReport:
        skips_invalid = self.compiled.spec.on_error in ("skip-value", "skip-record")
        contexts = self._contexts_for(item)
        source = RdfFile(content.file, content.format, item.options.get("base"), contexts, skips_invalid)
        report = MappingReport(unit="statement")
        for quads in quad_frames(source, self._scope(item, content)):
            sink.add(quads.head(most_records or quads.height))
            report.records += quads.height
            if most_records:
                break
        if source.rejects:
            rows = [(term.statement, "", term.value, term.reason, "skip-record") for term in source.rejects]
            report.rejects = pl.DataFrame(rows, schema=report.rejects.schema, orient="row")
        return report

    def _contexts_for(self, item: Import) -> Contexts:
        files = item.options.get("contexts", {})
        return self._contexts.setdefault(tuple(files.items()), Contexts(self.context.settings.project, files))

    def _scope(self, item: Import, content: Content) -> str:
        return "/".join(filter(None, [self.context.spec.name, item.part, content.file.member]))


def _options_of(item: Import) -> FileOptions:
    return _DEFAULT_OPTIONS.model_copy(update=item.options)


def is_held(reports: Reports) -> bool:
    return any(report.unknown for report in reports.values())


def _handfuls(items: Iterable[Import]) -> Iterator[list[Import]]:
    """Consecutive imports that one worker maps at once."""
    handful: list[Import] = []
    size = 0
    for item in items:
        if handful and (len(handful) == _HANDFUL_FILES or size + item.size > _HANDFUL_BYTES):
            yield handful
            handful, size = [], 0
        handful.append(item)
        size += item.size
    yield handful


def _is_small(item: Import) -> bool:
    is_packed = item.format in ("xlsx", "parquet", "zip") or is_gzipped(item.file)
    return item.size <= size_limits()[1] and not is_packed
