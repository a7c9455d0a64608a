"""Turning files of a repository into parts. A file that cannot be read is held, and stops no other."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl
from msgspec.structs import replace

from quadflow.core.messages import count, excerpt
from quadflow.core.text import InputFile, is_gzipped, suffix_of, unpacked_name
from quadflow.datasets import writer as writers
from quadflow.datasets.writer import Part, PartWriter, Staged
from quadflow.errors import DataError
from quadflow.kinds.sync.converters import converter_for
from quadflow.kinds.sync.spec import DEFAULT_GRAPH, SyncSpec
from quadflow.kinds.sync.state import FileDetails
from quadflow.mapping.functions.python import in_project
from quadflow.mapping.lookups import build_indexes
from quadflow.mapping.model import Index, find
from quadflow.mapping.run import MappingJob, MemorySink, Sink, map_import
from quadflow.rdf.contexts import Contexts
from quadflow.rdf.files import QuadBuffer, blank_prefix, quad_frames
from quadflow.rdf.formats import RDF_FORMATS
from quadflow.rdf.parser import RdfFile
from quadflow.rdf.spelling import percent_encode
from quadflow.rdf.terms import iri_fault
from quadflow.records.batch import Presence
from quadflow.records.options import ReadOptions
from quadflow.records.reading import Content, contents, format_of
from quadflow.remote.clone import LINK_MODE, MOST_FILE_BYTES, Clone
from quadflow.runtime.context import Context

SMALL_BYTES = 1 << 20  # RDF files up to this size are gathered into one frame.
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_LEAVES_ITS_FOLDER = re.compile(r"(?i)(?:\A|/)(?:\.\.?|\.git|)(?:/|\Z)")


@dataclass
class _FileSink:
    """One file's quads. They reach the writer early only if there are many, since taking them back is slow."""

    writer: PartWriter
    buffer: QuadBuffer
    part: str
    graph: str | None  # The term for statements that name no graph.
    _frames: list[pl.DataFrame] = field(default_factory=list)
    _has_written: bool = False

    def add(self, quads: pl.DataFrame) -> None:
        self._frames.append(quads.with_columns(g=pl.coalesce("g", pl.lit(self.graph, pl.String))))
        if sum(frame.height for frame in self._frames) >= writers.FILE_ROWS:
            self.flush()

    def flush(self) -> None:
        if self._frames:
            self.writer.add(self.part, pl.concat(self._frames).rechunk())
            self._frames.clear()
            self._has_written = True

    def discard(self) -> None:
        self._frames.clear()
        if self._has_written:
            self.writer.discard(self.part)


class Loader:
    def __init__(self, context: Context[SyncSpec]) -> None:
        self._context = context
        self._spec = spec = context.spec.model
        self._converter = converter_for(spec, context.settings.project)
        # With only RDF among `files`, a converter can be meant for nothing else.
        suffixes = {suffix_of(choice) for pattern in spec.files for choice in _choices(pattern)}
        self._converts_rdf = bool(self._converter) and suffixes.issubset(RDF_FORMATS)
        mappings = (mapping.compile(spec.on_error or "fail", "add") for mapping in spec.mappings or ())
        self._mappings = [in_project(mapping, context.settings.project) for mapping in mappings]
        self._rules = [rule for mapping in self._mappings if mapping.enabled for rule in mapping.rules]
        self._contexts = Contexts(context.settings.project, spec.contexts)
        self._graph = spec.graph or f"urn:quadflow:{context.spec.name}:{{path}}"

    @cached_property
    def fingerprint(self) -> str:
        """Covers all that decides what becomes of a file, other than its path and content."""
        spec, context = self._spec, self._context
        return context.build.fingerprint(
            self._graph,
            spec.model_dump(include={*ReadOptions.model_fields, "base", "on_error"}, exclude_defaults=True),
            self._contexts.digests(),
            [self._converter.code, self._converts_rdf] if self._converter else None,
            [mapping.fingerprint for mapping in self._mappings],
            sorted(spec.prefixes.items()) if self._mappings else None,
            [
                context.depend_on(name, [f"<{iri}>" for iri in index.predicates])
                for index in find(Index, self._rules)
                for name in index.datasets
            ],
        )

    def load(self, clone: Clone, files: pl.DataFrame) -> Staged:
        """`files` has the columns path, mode, blob and fingerprint."""
        writer, buffer, parts = self._context.build.writer(), QuadBuffer(), []
        blobs = clone.contents(files["blob"].to_list())
        rows = zip(files["path", "mode", "fingerprint"].iter_rows(), _placeholders(files), blobs, strict=True)
        with self._context.progress.bar("Loading", files.height) as advance:
            for (path, mode, fingerprint), placeholders, blob in rows:
                graph = None if self._graph == DEFAULT_GRAPH else self._graph.format_map(placeholders)
                base = self._spec.base.format_map(placeholders) if self._spec.base else None
                sink = _FileSink(writer, buffer, path, f"<{graph}>" if graph else None)
                try:
                    file = InputFile.in_memory(path, _usable(path, mode, blob, [graph, base]), self._spec.encoding)
                    parts.append(Part(path, fingerprint, self._load(file, base, sink)))
                    sink.flush()
                except DataError as error:
                    sink.discard()
                    parts.append(Part(path, fingerprint, held=_reason(path, error)))
                if len(buffer) >= writers.FILE_ROWS:
                    writer.add_rows(buffer.take())
                advance(1)
        if len(buffer):
            writer.add_rows(buffer.take())
        return writer.finish(parts)

    def _load(self, file: InputFile, base: str | None, sink: _FileSink) -> FileDetails:
        format = self._format_of(file.name)
        if self._converter and (self._converts_rdf or format not in RDF_FORMATS):
            text, syntax = self._converter.convert(file)
            return self._read_rdf(Content(InputFile.in_memory("its conversion", text), syntax), base, sink)
        if format in RDF_FORMATS:
            details = self._read_rdf(Content(file, format), base, sink)
            return replace(details, unconverted=True) if self._converter else details
        if format is None and self._mappings:
            raise DataError("its extension tells no format. Name the `format`, or leave it out with `exclude`.")
        if format != "zip":
            return self._map(Content(file, format or ""), sink.part, sink)
        return _combined([self._load_member(member, base, sink) for member in contents(file, self._spec)])

    def _format_of(self, name: str) -> str | None:
        """A `format` for records does not concern the RDF files that stand among them."""
        suffix = suffix_of(name)
        if suffix in RDF_FORMATS and self._spec.format not in RDF_FORMATS:
            return suffix
        return format_of(name, self._spec)

    def _load_member(self, member: Content, base: str | None, sink: _FileSink) -> FileDetails:
        if member.format in RDF_FORMATS:
            return self._read_rdf(member, base, sink)
        memory = MemorySink()  # A mapping may take back what it has added, which must spare the earlier members.
        details = self._map(member, sink.part, memory)
        for quads in memory.frames:
            sink.add(quads)
        return details

    def _read_rdf(self, content: Content, base: str | None, sink: _FileSink) -> FileDetails:
        file, scope = content.file, self._scope(sink.part, content)
        skips_invalid = self._spec.on_error in ("skip-value", "skip-record")
        source = RdfFile(file, content.format, base, self._contexts, skips_invalid)
        is_packed = file.member is not None or is_gzipped(file.name)
        if file.data is not None and len(file.data) <= SMALL_BYTES and not is_packed:
            sink.buffer.add(source, scope, sink.part, sink.graph)
        else:
            for quads in quad_frames(source, scope):
                sink.add(quads)
        if not source.rejects:
            return FileDetails()
        first = source.rejects[0]
        example = f"statement {first.statement}: {excerpt(first.value)} {first.reason}"
        return FileDetails(skipped=len(source.rejects), first_skipped=example)

    def _map(self, content: Content, part: str, sink: Sink) -> FileDetails:
        if not self._mappings:
            raise DataError("not RDF. Convert it with `mappings`, `xslt` or `python`, or leave it out with `exclude`.")
        file, spec = content.file, self._spec
        mappings = [mapping for mapping in self._mappings if mapping.is_for(part) or mapping.is_for(file.name)]
        prefix = blank_prefix(self._scope(part, content))
        job = MappingJob(file, content.format, spec, mappings, prefix, prefixes=spec.prefixes)
        report = map_import(job, sink, self._indexes)
        if report.unknown:
            records = count(sum(shape.count for shape in report.unknown), "record")
            raise DataError(f"no mapping covers {records}, as at {report.unknown[0].place}.")
        example = None
        if report.rejects.height:
            first = report.rejects.row(0, named=True)
            example = f"{report.unit} {first['number']}, {first['field']}: {excerpt(first['value'])} {first['reason']}"
        return FileDetails(
            skipped=report.rejects.height,
            first_skipped=example,
            found=tuple(sorted(path for path, presence in report.presence.items() if presence == Presence.FOUND)),
            absent=tuple(sorted(path for path, presence in report.presence.items() if presence == Presence.ABSENT)),
        )

    def _scope(self, part: str, content: Content) -> str:
        """What keeps a file's blank nodes apart from all others."""
        return "/".join(filter(None, [self._context.spec.name, part, content.file.member]))

    @cached_property
    def _indexes(self) -> dict[Index, pl.DataFrame]:
        return build_indexes(self._rules, [], self._stored_quads)

    def _stored_quads(self, index: Index) -> Iterator[pl.DataFrame]:
        predicates = [f"<{iri}>" for iri in index.predicates]
        return (self._context.read(name).scan(predicates).collect() for name in index.datasets)


def _choices(pattern: str) -> list[str]:
    """The patterns without braces that one such as `*.{ttl,nt}` stands for."""
    if not (braces := re.search(r"\{([^{}]*,[^{}]*)\}", pattern)):
        return [pattern]
    endings = _choices(pattern[braces.end() :])
    return [pattern[: braces.start()] + choice + ending for choice in braces[1].split(",") for ending in endings]


def _combined(members: list[FileDetails]) -> FileDetails:
    return FileDetails(
        skipped=sum(member.skipped for member in members),
        first_skipped=next((member.first_skipped for member in members if member.skipped), None),
        found=tuple(sorted({path for member in members for path in member.found})),
        absent=tuple(sorted({path for member in members for path in member.absent})),
    )


def _placeholders(files: pl.DataFrame) -> Iterator[dict[str, str]]:
    """For each file, the values that `graph` and `base` can name."""
    for path in percent_encode(files["path"]).str.replace_all("%2F", "/", literal=True):
        folder, _, name = path.rpartition("/")
        plain = unpacked_name(name)
        yield {"path": path, "folder": folder, "name": name, "stem": plain.rpartition(".")[0] or plain}


def _usable(path: str, mode: str, content: bytes | None, iris: list[str | None]) -> bytes:
    """The content, if it is that of a plain file whose name makes valid IRIs."""
    if mode == LINK_MODE:
        raise DataError("a symbolic link, which is not followed. Leave it out with `exclude`.")
    if _LEAVES_ITS_FOLDER.search(path):
        raise DataError("a path that git would not check out.")
    if content is None:
        raise DataError(f"larger than {MOST_FILE_BYTES >> 20} MB, the limit for a file. Split it.")
    if content.startswith(_LFS_POINTER):
        raise DataError("kept in Git LFS, which is not read. Commit the file itself.")
    for iri in filter(None, iris):
        if problem := iri_fault(iri):
            raise DataError(f"its name makes {iri!r}, which is not an IRI: {problem}.")
    return content


def _reason(path: str, error: DataError) -> str:
    """An error on one line, and without the file's name, which reports put before it."""
    text = str(error)
    return " ".join((text[len(path) :].lstrip(",: ") if text.startswith(path) else text).split())
