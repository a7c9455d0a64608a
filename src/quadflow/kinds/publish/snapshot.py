"""What is published: fixed versions of some datasets, read as one, and the form in which a target gets them."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

import msgspec
import polars as pl

from quadflow.core.hashing import fingerprint
from quadflow.core.parallel import ordered_map
from quadflow.core.settings import ONTOLOGIES
from quadflow.datasets.changes import changes, rows_to_compare
from quadflow.datasets.version import Quads, Version
from quadflow.errors import StaleRunError, UsageError
from quadflow.kinds.publish.spec import PublishSpec, TargetSpec
from quadflow.rdf.spelling import QUAD_COLUMNS, QUAD_SCHEMA
from quadflow.runtime.context import Context
from quadflow.runtime.runs import Input

if TYPE_CHECKING:
    from quadflow.kinds.publish.exclusion import LeftOut

MOST_CHANGES = 2_000_000  # Held in memory. After more, files and the graphs that they are in are written whole.
CHANGE_SCHEMA = QUAD_SCHEMA | {"added": pl.Boolean}
DIFFERENCES = "differences"  # The folder in staging through which the steps of a run share them.
_ALWAYS_COMPARED_ROWS = 100_000

Versions = dict[str, Input]  # By dataset.


class Exclusion(msgspec.Struct, frozen=True):
    """The classes and properties that are left out, as terms, and the ontologies that say what lies below them."""

    classes: list[str]
    properties: list[str]
    ontologies: Input


class Content(msgspec.Struct, frozen=True, kw_only=True):
    """All that it takes to read a publication again."""

    versions: Versions = {}
    exclusion: Exclusion | None = None

    @property
    def inputs(self) -> Versions:
        return {ONTOLOGIES: self.exclusion.ontologies} | self.versions if self.exclusion else self.versions


def data_fingerprint(content: Content) -> str:
    """The same for the same data, under whatever version numbers."""
    datasets = sorted((name, version.data_id) for name, version in content.versions.items())
    if exclusion := content.exclusion:
        return fingerprint(datasets, exclusion.classes, exclusion.properties, exclusion.ontologies.data_id)
    return fingerprint(datasets)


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


MERGED = View(keeps_graphs=False)


class Snapshot:
    """The datasets are opened only when they are read, so a run with nothing to send does not open them again."""

    def __init__(
        self, context: Context[PublishSpec], content: Content, opened: Mapping[str, Quads] | None = None
    ) -> None:
        self._context = context
        self._opened = opened or {}
        self.versions, self.exclusion = content.versions, content.exclusion
        self.content = Content(versions=self.versions, exclusion=self.exclusion)
        self.fingerprint = data_fingerprint(content)

    @classmethod
    def of_run(cls, context: Context[PublishSpec]) -> "Snapshot":
        """The versions that the run started with."""
        model, inputs, exclusion = context.spec.model, context.start.inputs, None
        opened = {name: context.read(name) for name in context.spec.plan.reads}
        if model.exclude:
            classes = sorted({f"<{iri}>" for iri in model.exclude.classes})
            exclusion = Exclusion(classes, sorted({f"<{iri}>" for iri in model.exclude.properties}), inputs[ONTOLOGIES])
        versions = {name: inputs[name] for name in model.datasets}
        return cls(context, Content(versions=versions, exclusion=exclusion), opened)

    @classmethod
    def earlier(cls, context: Context[PublishSpec], content: Content) -> "Snapshot | None":
        """None if there was none or it can no longer be read, as when a dataset was dropped and built anew."""
        snapshot = cls(context, content)
        for source in snapshot._found.values():
            if source is None or (isinstance(source, Version) and source.damaged_files):
                return None
        return snapshot if content.versions else None

    @cached_property
    def sources(self) -> dict[str, Quads]:
        """What is published of each dataset."""
        if not self.left_out:
            return self._inputs
        from quadflow.kinds.publish.exclusion import Remainder

        return {name: Remainder(self._inputs[name], self.left_out) for name in self.versions}

    @cached_property
    def left_out(self) -> "LeftOut | None":
        if not self.exclusion:
            return None
        from quadflow.kinds.publish.exclusion import LeftOut  # Only this needs NumPy.

        datasets = [self._inputs[name] for name in self.versions]
        return LeftOut(self.exclusion.classes, self.exclusion.properties, datasets, self._inputs[ONTOLOGIES])

    @property
    def stored(self) -> list[Version]:
        """The versions that are read, but for ontologies that were never committed."""
        return [source for source in self._inputs.values() if isinstance(source, Version)]

    def frames(self, label: str, columns: list[str] = QUAD_COLUMNS) -> Iterator[pl.DataFrame]:
        readers = [read for source in self.sources.values() for read in source.readers().values()]
        with self._context.progress.bar(label, len(readers)) as advance:
            for read in readers:
                yield read(columns)
                advance(1)

    def count_triples(self, earlier: Content | None = None, earlier_triples: int = 0) -> int:
        """The number of distinct triples. Given that of earlier content, it costs only the difference."""
        before = Snapshot.earlier(self._context, earlier) if earlier else None
        if before and (difference := self.difference(before)) is not None:
            added = int(difference["added"].sum())
            return earlier_triples + added - (difference.height - added)
        return count_distinct(self.frames("Counting", ["s", "p", "o"]))

    def changes(self, before: "Snapshot | None", view: View) -> Iterator[pl.DataFrame]:
        """The quads that came and went, as the view places them, with `added`."""
        if before and (difference := self.difference(before, view)) is not None:
            return iter([difference])
        return changes(before.sources.values() if before else [], self.sources.values(), place=view.place)

    def difference(self, before: "Snapshot", view: View = MERGED) -> pl.DataFrame | None:
        """`changes` in one frame, or None if reading everything is about as quick. A run works it out once."""
        staging, compared_as = self._context.staging, view if view.keeps_graphs else MERGED
        name = f"{DIFFERENCES}/{fingerprint(before.fingerprint, self.fingerprint, compared_as)}.parquet"
        with suppress(FileNotFoundError):
            return view.place(staging.get_frame(name))
        old, new = before.sources.values(), self.sources.values()
        if rows_to_compare(old, new) > max(sum(source.size for source in new) // 2, _ALWAYS_COMPARED_ROWS):
            return None
        difference = pl.DataFrame(schema=CHANGE_SCHEMA)
        for frame in changes(old, new, place=compared_as.place):
            if difference.vstack(frame.select(list(CHANGE_SCHEMA)), in_place=True).height > MOST_CHANGES:
                return None
        staging.put_frame(name, difference)
        return view.place(difference)

    @cached_property
    def _inputs(self) -> dict[str, Quads]:
        inputs = {}
        for name, source in self._found.items():
            if source is None:
                raise StaleRunError(f"The version of {name!r} that this run began with is gone. Start a new run.")
            inputs[name] = source
        return inputs

    @cached_property
    def _found(self) -> dict[str, Quads | None]:
        inputs = self.content.inputs
        return {name: self._opened.get(name) or self._open(name, version) for name, version in inputs.items()}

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
