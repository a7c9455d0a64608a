"""What is published: fixed versions of some datasets, read as one, and the form in which a target gets them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import polars as pl

from quadflow.core.parallel import ordered_map
from quadflow.core.settings import ONTOLOGIES
from quadflow.core.storage import Storage
from quadflow.datasets.diff import Files, diff_files, files_of
from quadflow.datasets.ontologies import Ontologies
from quadflow.datasets.version import Version, number_of
from quadflow.errors import QuadflowError, UsageError
from quadflow.kinds.publish.spec import PublishSpec, TargetSpec
from quadflow.rdf.spelling import QUAD_COLUMNS, lines
from quadflow.runtime.build import fingerprint
from quadflow.runtime.context import Context

# For each dataset, the version's "number" and "data_id". The ontologies have no number.
Ticket = dict[str, dict[str, Any]]


def identity(ticket: Ticket) -> str:
    """The same for the same data, under whatever version numbers."""
    return fingerprint(sorted((name, entry["data_id"]) for name, entry in ticket.items()))


def folder_of(storage: Storage, name: str) -> Storage:
    return storage / "publications" / name


def copy_name(ontologies: dict[str, Any]) -> str:
    return f"{ONTOLOGIES}/{ontologies['data_id']}.parquet"


@dataclass(frozen=True)
class View:
    """Merged, or with graph names kept. `graph` is the term for triples that are left without one."""

    keeps_graphs: bool
    graph: str | None = None

    @classmethod
    def of(cls, target: TargetSpec) -> "View":
        return cls(target.keeps_graphs, target.graph and f"<{target.graph}>")

    def place(self, quads: pl.DataFrame) -> pl.DataFrame:
        graph = pl.lit(self.graph, pl.String)
        return quads.with_columns(g=pl.col("g").fill_null(graph) if self.keeps_graphs else graph)

    def lines(self, quads: pl.DataFrame) -> pl.Series:
        return lines(self.place(quads), graphs=self.keeps_graphs)


class Content:
    def __init__(self, context: Context[PublishSpec], ticket: Ticket) -> None:
        self._context = context
        self.ticket = ticket
        self.id = identity(ticket)

    @classmethod
    def current(cls, context: Context[PublishSpec]) -> "Content":
        sources = [context.catalog.read(name) for name in context.spec.plan.reads]
        ticket = {s.name: {"number": number_of(s), "data_id": s.data_id} for s in sources}
        for source in sources:
            # They have no versions, and later runs compare with what this one published.
            if isinstance(source, Ontologies) and not context.dry_run:
                folder_of(context.storage, context.spec.name).put_frame(copy_name(ticket[source.name]), source.rows)
        return cls(context, ticket)

    @classmethod
    def earlier(cls, context: Context[PublishSpec], ticket: Ticket | None) -> "Content | None":
        """None if it can no longer be read, as when a dataset was deleted and built anew."""
        content = cls(context, ticket) if ticket else None
        return content if content and all(source is not None for source in content._sources.values()) else None

    @property
    def restored(self) -> set[str]:
        """The datasets that are held at an older version."""
        return {name for name, source in self._sources.items() if getattr(source, "restored", None) is not None}

    @property
    def empty(self) -> set[str]:
        """The datasets that have no triples."""
        return {name for name, source in self._sources.items() if isinstance(source, Version) and not source.size}

    @property
    def held(self) -> list[str]:
        """The parts that have their old triples, or none, because their input is held."""
        versions = (source for source in self._sources.values() if isinstance(source, Version))
        return [f"{part} of {version.name}" for version in versions for part in version.held]

    def frames(self, label: str, columns: list[str] = QUAD_COLUMNS) -> Iterator[pl.DataFrame]:
        files = self._files
        with self._context.progress.bar(label, len(files)) as advance:
            for read in files.values():
                yield read(columns)
                advance(1)

    @cached_property
    def triples(self) -> int:
        """The number of distinct triples. Counting hashes spares a sort, and is exact enough for a guard."""
        hashes = ordered_map(lambda frame: frame.hash_rows(), self.frames("Counting", ["s", "p", "o"]))
        return pl.concat([pl.Series(dtype=pl.UInt64), *hashes]).n_unique()

    def changes(self, before: "Content | None", view: View) -> Iterator[pl.DataFrame]:
        """Sorted frames of `line` and `added`."""
        return diff_files(before._files if before else {}, self._files, view.lines)

    @cached_property
    def _sources(self) -> dict[str, Version | pl.DataFrame | None]:
        return {name: self._open(name, entry) for name, entry in self.ticket.items()}

    def _open(self, name: str, entry: dict[str, Any]) -> Version | pl.DataFrame | None:
        try:
            source = self._context.catalog.read(name, entry["number"])
            if source.data_id == entry["data_id"]:
                return source.rows if isinstance(source, Ontologies) else source  # type: ignore[return-value]
            folder = folder_of(self._context.storage, self._context.spec.name)
            return folder.get_frame(copy_name(entry)) if name == ONTOLOGIES else None
        except (UsageError, FileNotFoundError):
            return None

    @cached_property
    def _files(self) -> Files:
        files: dict[str, Any] = {}
        for name, source in self._sources.items():
            if source is None:
                raise QuadflowError(f"The version of {name!r} that this run began with is gone. Start a new run.")
            if isinstance(source, Version):
                for (address, read), file in zip(files_of(source).items(), source.files.values(), strict=True):
                    files[address] = partial(_whole, read, address, file.rows)
            else:
                files[copy_name(self.ticket[name])] = source.select
        return files


def _whole(read: Any, address: str, rows: int, columns: list[str]) -> pl.DataFrame:
    try:
        frame: pl.DataFrame = read(columns)
    except (FileNotFoundError, pl.exceptions.ComputeError) as error:
        raise QuadflowError(f"{address} is missing or damaged, so nothing is published from it.") from error
    if frame.height != rows:
        raise QuadflowError(f"{address} has {frame.height:,} of its {rows:,} rows, so nothing is published from it.")
    return frame
