"""Turning files of a repository into parts. A file that cannot be read is held, and stops no other."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import polars as pl

from quadflow.core.messages import count
from quadflow.core.scratch import scratch_file
from quadflow.core.text import InputFile, suffix_of
from quadflow.datasets.writer import Part, Staged
from quadflow.errors import DataError
from quadflow.kinds.sync.clones import MOST_FILE_BYTES, Clone
from quadflow.kinds.sync.converters import converter_for
from quadflow.kinds.sync.sinks import FileSink, SmallFiles
from quadflow.kinds.sync.spec import DEFAULT_GRAPH, SyncSpec
from quadflow.mapping.engine.indexes import build_index
from quadflow.mapping.model import Index, find
from quadflow.mapping.run import Job, map_import
from quadflow.rdf.files import blank_prefix, read_quads
from quadflow.rdf.formats import RDF_FORMATS
from quadflow.rdf.spelling import percent_encode
from quadflow.rdf.terms import iri_fault
from quadflow.records.batch import Presence
from quadflow.records.options import RECORD_FORMATS, ReadOptions
from quadflow.runtime.build import Build, fingerprint

# Raise it when the same file and spec start to give other quads, so that stored parts are rebuilt.
_ENGINE = 1
_NO_BASE = "http://no-base.invalid/"
_LINK = "120000"
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_LEAVES_ITS_FOLDER = re.compile(r"(?i)(?:\A|/)(?:\.\.?|\.git|)(?:/|\Z)")


class Loader:
    def __init__(self, spec: SyncSpec, build: Build) -> None:
        self._spec = spec
        self._build = build
        self._converter = converter_for(spec, build.context.settings.project)
        # With only RDF among `files`, a converter can be meant for nothing else.
        self._converts_rdf = bool(self._converter) and all(suffix_of(own) in RDF_FORMATS for own in spec.files)
        self._mappings = [mapping.compile(spec.on_error or "fail", "add") for mapping in spec.mappings or ()]
        self._graph = spec.graph or f"urn:quadflow:{build.dataset.name}:{{path}}"

    @cached_property
    def recipe(self) -> str:
        """Covers all that decides what becomes of a file, other than its path and content."""
        spec = self._spec
        return fingerprint(
            _ENGINE,
            self._graph,
            spec.model_dump(include={*ReadOptions.model_fields, "base"}, exclude_defaults=True),
            self._converter and (self._converter.code, self._converts_rdf),
            self._mappings and (self._mappings, sorted(spec.prefixes.items())),
            [self._build.read(name).data_id for name in self._build.inputs],
        )

    def load(self, clone: Clone, files: pl.DataFrame) -> Staged:
        writer, parts = self._build.writer(), []
        small = SmallFiles(writer)
        with (
            scratch_file() as copy,
            self._build.context.progress.bar("Loading", files.height) as advance,
        ):
            contents = clone.contents(files["blob"].to_list())
            rows = zip(files["path", "mode", "fingerprint"].iter_rows(), _placeholders(files), contents, strict=True)
            for (path, mode, own_fingerprint), names, content in rows:
                graph = None if self._graph == DEFAULT_GRAPH else self._graph.format_map(names)
                sink = FileSink(writer, small, path, f"{self._build.dataset.name}/{path}", graph)
                base = self._spec.base.format_map(names) if self._spec.base else None
                try:
                    usable = _usable(path, mode, content, [graph, base])
                    details = self._load(InputFile(path, copy, self._spec.encoding), usable, base, sink)
                    sink.close()
                    parts.append(Part(path, own_fingerprint, details))
                except DataError as error:
                    sink.discard()
                    parts.append(Part(path, own_fingerprint, held=_reason(path, error)))
                advance(1)
        small.flush()
        return writer.finish(parts)

    def _load(self, file: InputFile, content: bytes, base: str | None, sink: FileSink) -> dict[str, Any]:
        extension = self._spec.format if self._spec.format in RDF_FORMATS else suffix_of(file.name)
        if extension in RDF_FORMATS and not self._converts_rdf:
            _read_rdf(file, content, extension, base, sink)
            return {"unconverted": True} if self._converter else {}
        file.path.write_bytes(content)
        if self._converter:
            text, extension = self._converter.convert(file)
            _read_rdf(InputFile("its conversion", file.path), text, extension, base, sink)
            return {}
        if not self._mappings:
            raise DataError("not RDF. Convert it with `mappings`, `xslt` or `python`, or leave it out with `exclude`.")
        if not (format := self._spec.format or RECORD_FORMATS.get(suffix_of(file.name))):
            raise DataError("its extension tells no format. Name the `format`, or leave it out with `exclude`.")
        return self._map(file, format, sink)

    def _map(self, file: InputFile, format: str, sink: FileSink) -> dict[str, Any]:
        mappings = [mapping for mapping in self._mappings if mapping.is_for(file.name)]
        job = Job(file, format, self._spec, mappings, blank_prefix(sink.scope), prefixes=self._spec.prefixes)
        report = map_import(job, sink, self._indexes)
        if report.unknown:
            records = count(sum(shape.count for shape in report.unknown), "record")
            raise DataError(f"no mapping covers {records}, as at {report.unknown[0].place}.")
        return {
            "skipped": report.rejects.height,
            "found": sorted(path for path, own in report.presence.items() if own == Presence.FOUND),
            "absent": sorted(path for path, own in report.presence.items() if own == Presence.ABSENT),
        }

    @cached_property
    def _indexes(self) -> dict[Index, pl.DataFrame]:
        wanted = dict.fromkeys(find(Index, [mapping for mapping in self._mappings if mapping.enabled]))
        return {
            index: build_index(index, self._build.read(index.dataset).frames()) for index in wanted if index.dataset
        }


def _placeholders(files: pl.DataFrame) -> Iterator[dict[str, str]]:
    for path in percent_encode(files["path"]).str.replace_all("%2F", "/", literal=True):
        folder, _, name = path.rpartition("/")
        plain = name[:-3] if name.lower().endswith(".gz") else name
        yield {"path": path, "folder": folder, "name": name, "stem": plain.rpartition(".")[0] or plain}


def _usable(path: str, mode: str, content: bytes | None, iris: list[str | None]) -> bytes:
    if mode == _LINK:
        raise DataError("a symbolic link, which is not followed. Leave it out with `exclude`.")
    if _LEAVES_ITS_FOLDER.search(path):
        raise DataError("a path that git would not check out.")
    if content is None:
        raise DataError(f"larger than {MOST_FILE_BYTES >> 20} MB, the limit for a file. Split it.")
    if content.startswith(_LFS_POINTER):
        raise DataError("kept in Git LFS, which is not read. Commit the file itself.")
    for iri in filter(None, iris):
        if fault := iri_fault(iri):
            raise DataError(f"its name makes {iri!r}, which is not an IRI: {fault}.")
    return content


def _read_rdf(file: InputFile, content: bytes, extension: str, base: str | None, sink: FileSink) -> None:
    if extension == "jsonld":
        file.path.write_bytes(content)
        _check_json_ld(file, base)
    if not sink.add_small(file, content, extension, base):
        file.path.write_bytes(content)
        for quads in read_quads(file, sink.scope, extension, base):
            sink.add(quads)


def _check_json_ld(file: InputFile, base: str | None) -> None:
    """JSON-LD's rules drop relative IRIs and unknown keys without a word."""
    size = 0
    for quads in read_quads(file, "", "jsonld", base or _NO_BASE):
        size += quads.height
        if quads.select(pl.any_horizontal(pl.all().str.starts_with(f"<{_NO_BASE[:-1]}")).any()).item():
            raise DataError("it has a relative IRI. Give those a `base` in the spec.")
    if not size and re.search(r'"[^@"][^"]*"\s*:', file.text()):
        raise DataError("JSON-LD that states nothing. Does its `@context` define its keys?")


def _reason(path: str, error: DataError) -> str:
    """On one line, and without the name that reports put before it."""
    text = str(error)
    return " ".join((text[len(path) :].lstrip(",: ") if text.startswith(path) else text).split())
