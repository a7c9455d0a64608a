"""Turning one import into quads, and all of them into the tables that lookups search."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import polars as pl

from quadflow.core.messages import listing
from quadflow.core.parallel import ordered_map
from quadflow.core.progress import Advance, unwatched
from quadflow.core.text import CHUNK_BYTES, InputFile
from quadflow.datasets.writer import PartWriter
from quadflow.kinds.map.imports import ChangedMeanwhile, Import, opened
from quadflow.kinds.map.recipe import Recipe
from quadflow.mapping.engine.indexes import build_index
from quadflow.mapping.engine.terms import Indexes
from quadflow.mapping.model import Index
from quadflow.mapping.run import Job, MemorySink, Report, Sink, map_import
from quadflow.rdf.files import blank_prefix, read_quads
from quadflow.rdf.formats import RDF_FORMATS
from quadflow.runtime.build import Build


@dataclass
class PartSink:
    writer: PartWriter
    part: str

    def add(self, quads: pl.DataFrame) -> None:
        self.writer.add(self.part, quads)

    def discard(self) -> None:
        self.writer.discard(self.part)


@dataclass(frozen=True)
class Loader:
    recipe: Recipe
    build: Build

    def job(self, item: Import, file: InputFile, most_records: int | None = None) -> Job:
        recipe, source = self.recipe, self.recipe.sources[item.source]
        is_split = source.spec.pages or source.spec.incremental or source.spec.sql
        return Job(
            file,
            item.format,
            item.read_as(recipe).model_copy(update={"records": None} if is_split else {}),
            source.mappings_for(item.file),
            # RML's blank nodes are shared by all sources of a mapping.
            blank_prefix(self._scope(None if recipe.spec.rml else item)),
            recipe.shape_options,
            recipe.spec.prefixes,
            json_path=bool(recipe.spec.rml),
            most_records=most_records,
        )

    def load(
        self,
        item: Import,
        sink: Sink,
        indexes: Indexes | None,
        advance: Advance = unwatched,
        most_records: int | None = None,
    ) -> Report:
        source = item.read_as(self.recipe)
        with opened(item, self.recipe, self.build) as path:
            file = InputFile(item.file, path, source.encoding, advance)
            if item.format not in RDF_FORMATS:
                report = map_import(self.job(item, file, most_records), sink, indexes)
                if report.lacking and indexes is not None:
                    self.build.context.progress.note(f"{item.file} lacks {listing(report.lacking)}, read as empty.")
                return report
            report = Report(unit="statement")
            for quads in read_quads(file, self._scope(item), item.format, source.base):
                sink.add(quads.head(most_records or quads.height))
                report.records += quads.height
                if most_records:
                    break
            return report

    def load_all(
        self, imports: list[Import], writer: PartWriter, indexes: Indexes, advance: Advance
    ) -> Iterator[Report | None]:
        """A report for each import in turn, or None for one that changed meanwhile."""

        def attempt(item: Import, sink: Sink) -> Report | None:
            try:
                return self.load(item, sink, indexes, advance)
            except ChangedMeanwhile:
                sink.discard()
                return None

        def in_memory(item: Import) -> tuple[Import, MemorySink, Report | None]:
            return item, (sink := MemorySink()), attempt(item, sink)

        # A large import keeps all cores busy by itself. Small ones have to be mapped side by side for that.
        for is_small, group in groupby(imports, _is_small):
            if not is_small:
                yield from (attempt(item, PartSink(writer, item.part)) for item in group)
                continue
            for item, sink, report in ordered_map(in_memory, group):
                for quads in sink.frames:
                    writer.add(item.part, quads)
                yield report

    def indexes(self, imports: list[Import]) -> dict[Index, pl.DataFrame]:
        """Lookups see every value that any import gives, before conflicts are settled."""
        own = [index for index in self.recipe.indexes if index.dataset is None]
        frames: list[pl.DataFrame] = []
        if own:
            with self.build.context.progress.bar("Indexing", sum(item.size for item in imports)) as advance:
                for item in imports:
                    sink = MemorySink(own)
                    if self.load(item, sink, None, advance).unknown:  # A held part keeps its old quads.
                        for rows in self.build.base.frames_of([item.part]):
                            sink.add(rows)
                    frames += sink.frames
        return {
            index: build_index(index, self._frames_of(index.datasets) if index.dataset else frames)
            for index in self.recipe.indexes
        }

    def _frames_of(self, datasets: tuple[str, ...]) -> Iterator[pl.DataFrame]:
        return (quads for name in datasets for quads in self.build.read(name).frames())

    def _scope(self, item: Import | None) -> str:
        return f"{self.build.dataset.name}/{item.part if item else ''}"


def _is_small(item: Import) -> bool:
    is_packed = item.format in ("xlsx", "parquet") or item.file.lower().endswith(".gz")
    return item.size < CHUNK_BYTES and not is_packed
