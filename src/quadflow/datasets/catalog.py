"""Reading datasets by name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from quadflow.core.progress import Progress
from quadflow.core.settings import ONTOLOGIES
from quadflow.core.storage import Storage
from quadflow.datasets.dataset import Dataset
from quadflow.datasets.ontologies import Ontologies
from quadflow.datasets.version import Quads
from quadflow.errors import NotBuiltError, UsageError
from quadflow.rdf.spelling import QUAD_COLUMNS


@dataclass(frozen=True)
class Catalog:
    storage: Storage
    project: Path

    def dataset(self, name: str) -> Dataset:
        return Dataset(self.storage, name)

    def read(self, name: str, number: int | None = None) -> Quads:
        """A version of a dataset, by default the current one. One that was never built is an error, not empty."""
        if name == ONTOLOGIES:
            return Ontologies(self.project)
        version = self.dataset(name).current() if number is None else self.dataset(name).at(number)
        if not version.exists and number is not None:
            raise UsageError(f"The dataset {name!r} has no version {number}.")
        if not version.exists:
            raise NotBuiltError(f"The dataset {name!r} has not been built yet. Run its spec first.")
        return version


def all_quads(sources: Sequence[Quads], progress: Progress, label: str) -> Iterator[pl.DataFrame]:
    """The quads of several datasets, with a progress bar."""
    with progress.bar(label, sum(source.size for source in sources)) as advance:
        for source in sources:
            for quads in source.frames(QUAD_COLUMNS):
                yield quads
                advance(quads.height)
