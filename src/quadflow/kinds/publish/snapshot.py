"""What is published: fixed versions of some datasets, read as one, and the form in which a target gets them."""

from collections.abc import Iterator, Mapping
from functools import cached_property

import msgspec
import polars as pl

from quadflow.core.hashing import fingerprint
from quadflow.core.parallel import ordered_map
from quadflow.datasets.changes import as_triples, changed_lines
from quadflow.datasets.version import Quads, Version
from quadflow.errors import StaleRunError, UsageError
from quadflow.kinds.publish.spec import PublishSpec, TargetSpec
from quadflow.rdf.spelling import QUAD_COLUMNS, lines
from quadflow.runtime.context import Context
from quadflow.runtime.runs import Input

Versions = dict[str, Input]  # By dataset.


def data_fingerprint(versions: Versions) -> str:
    """The same for the same data, under whatever version numbers."""
    return fingerprint(sorted((name, version.data_id) for name, version in versions.items()))


class View(msgspec.Struct, frozen=True):
    """Merged, or with graph names kept. `graph` is the term for triples that are left without one."""

    keeps_graphs: bool
    graph: str | None = None

    @classmethod
    def of(cls, target: TargetSpec) -> "View":
        return cls(target.keeps_graphs, f"<{target.graph}>" if target.graph else None)

    def place(self, quads: pl.DataFrame) -> pl.DataFrame:
        graph = pl.lit(self.graph, pl.String)
        return quads.with_columns(g=pl.col("g").fill_null(graph) if self.keeps_graphs else graph)

    def lines(self, quads: pl.DataFrame) -> pl.Series:
        return lines(self.place(quads), graphs=self.keeps_graphs)


class Snapshot:
    """The datasets are opened only when they are read, so a run with nothing to send does not open them again."""

    def __init__(
        self, context: Context[PublishSpec], versions: Versions, opened: Mapping[str, Quads] | None = None
    ) -> None:
        self._context = context
        self._opened = opened or {}
        self.versions = versions
        self.fingerprint = data_fingerprint(versions)

    @classmethod
    def of_run(cls, context: Context[PublishSpec]) -> "Snapshot":
        """The versions that the run started with."""
        opened = {name: context.read(name) for name in context.spec.plan.reads}
        return cls(context, {name: context.start.inputs[name] for name in opened}, opened)

    @classmethod
    def earlier(cls, context: Context[PublishSpec], versions: Versions) -> "Snapshot | None":
        """None if there was none or it can no longer be read, as when a dataset was dropped and built anew."""
        snapshot = cls(context, versions)
        for source in snapshot._found.values():
            if source is None or (isinstance(source, Version) and source.damaged_files):
                return None
        return snapshot if versions else None

    @cached_property
    def sources(self) -> dict[str, Quads]:
        sources = {}
        for name, source in self._found.items():
            if source is None:
                raise StaleRunError(f"The version of {name!r} that this run began with is gone. Start a new run.")
            sources[name] = source
        return sources

    @property
    def stored(self) -> list[Version]:
        """The sources but for ontologies that were never committed."""
        return [source for source in self.sources.values() if isinstance(source, Version)]

    def frames(self, label: str, columns: list[str] = QUAD_COLUMNS) -> Iterator[pl.DataFrame]:
        readers = [read for source in self.sources.values() for read in source.readers().values()]
        with self._context.progress.bar(label, len(readers)) as advance:
            for read in readers:
                yield read(columns)
                advance(1)

    @cached_property
    def triples(self) -> int:
        return count_distinct(self.frames("Counting", ["s", "p", "o"]))

    def changes(self, before: "Snapshot | None", view: View) -> Iterator[pl.DataFrame]:
        """Sorted frames of `line` and `added`."""
        place = view.place if view.keeps_graphs else as_triples
        return changed_lines(before.sources.values() if before else [], self.sources.values(), place=place)

    @cached_property
    def _found(self) -> dict[str, Quads | None]:
        return {name: self._opened.get(name) or self._open(name, version) for name, version in self.versions.items()}

    def _open(self, name: str, version: Input) -> Quads | None:
        try:
            source = self._context.catalog.read(name, version.number)
        except UsageError:
            return None
        return source if source.data_id == version.data_id else None


def count_distinct(frames: Iterator[pl.DataFrame]) -> int:
    """The number of distinct rows. Counting hashes spares a sort, and is exact enough for a guard."""
    hashes = ordered_map(lambda frame: frame.hash_rows(), frames)
    return pl.concat([pl.Series(dtype=pl.UInt64), *hashes]).n_unique()
