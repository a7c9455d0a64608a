"""Reading datasets by name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from quadflow.core.files import digest_of
from quadflow.core.progress import Progress
from quadflow.core.settings import ONTOLOGIES
from quadflow.core.storage import Storage
from quadflow.datasets.commit import commit, without_damaged
from quadflow.datasets.dataset import Dataset
from quadflow.datasets.ontologies import Ontologies
from quadflow.datasets.version import Owner, Quads, Version
from quadflow.datasets.writer import Part, PartWriter
from quadflow.errors import ConflictError, NotBuiltError, TransientError, UsageError
from quadflow.rdf.spelling import QUAD_COLUMNS


@dataclass(frozen=True)
class Catalog:
    storage: Storage
    project: Path

    def dataset(self, name: str) -> Dataset:
        return Dataset(self.storage, name)

    def read(self, name: str, number: int | None = None) -> Quads:
        """A version of a dataset, by default the current one. One that was never built is an error, not empty."""
        if name == ONTOLOGIES and number is None:
            files, version = Ontologies(self.project), self.dataset(name).current()
            return version if _is_current(version, files) else files
        version = self.dataset(name).current() if number is None else self.dataset(name).at(number)
        if not version.exists and number is not None:
            raise UsageError(f"The dataset {name!r} has no version {number}.")
        if not version.exists:
            raise NotBuiltError.of(name)
        return version

    def commit_ontologies(self) -> Quads:
        """Make the dataset `ontologies` equal to the project's files, if it is not, and return it."""
        files, dataset = Ontologies(self.project), self.dataset(ONTOLOGIES)
        base = dataset.current()
        if _is_current(base, files):
            return base
        if not (files.files or base.exists):
            return files
        base = replace(without_damaged(base) if base.damaged_files else base, stated_owner=Owner(ONTOLOGIES))
        writer = PartWriter(dataset.storage)
        writer.add_rows(files.rows)
        staged = writer.finish([Part(file.name, digest_of(file.path)) for file in files.files])
        removed = set(base.parts["part"]) - set(staged.parts["part"])
        try:
            # Runs that start together make the same commit, and so take each other's for their own.
            return commit(dataset, base, files.data_id, staged, removed, {"files": files.data_id})
        except ConflictError as error:
            raise TransientError("The ontologies changed while they were being committed.") from error


def _is_current(version: Version, files: Ontologies) -> bool:
    """Whether a version of the ontologies stands for the files: it was made from them, or a person restored it."""
    return version.restored is not None or (version.state.get("files") == files.data_id and not version.damaged_files)


def all_quads(sources: Sequence[Quads], progress: Progress, label: str) -> Iterator[pl.DataFrame]:
    """The quads of several datasets, with a progress bar."""
    with progress.bar(label, sum(source.size for source in sources)) as advance:
        for source in sources:
            for quads in source.frames(QUAD_COLUMNS):
                yield quads
                advance(quads.height)
