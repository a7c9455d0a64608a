"""What a kind builds on to explain the statements of one version."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from itertools import islice
from typing import Generic

import polars as pl

from quadflow.datasets.version import Quads, Version
from quadflow.errors import QuadflowError, UsageError
from quadflow.runtime.runs import Runs, Success
from quadflow.runtime.why.model import Origin, Place, Reason, Statement
from quadflow.runtime.workspace import Workspace
from quadflow.sparql.engine.sources import read
from quadflow.sparql.notation import Notation
from quadflow.specs.spec import S, Spec


class UntraceableError(QuadflowError):
    """Something that a statement was made from is no longer to be had."""


@dataclass
class Explainer(Generic[S]):
    """A kind's subclass gives `reasons`, or `explain` if many statements cost it no more than one."""

    workspace: Workspace
    spec: Spec[S]
    version: Version  # As the kind sees it. It does not exist for a spec that writes no dataset.
    most: int  # How many rows, premises or reasons to list in one place.
    resources: ExitStack  # Closed when the question is answered.
    inputs: dict[str, Quads] = field(default_factory=dict)  # Those that have been read.

    def explain(self, origins: Sequence[Origin]) -> None:
        """Fill in the reasons. The tracer follows their premises, and makes a warning of a `QuadflowError`."""
        for origin in origins:
            origin.reasons = list(islice(self.reasons(origin), self.most + 1))

    def reasons(self, origin: Origin) -> Iterator[Reason]:
        raise NotImplementedError

    @cached_property
    def show(self) -> Notation:
        return Notation(self.spec.model.all_prefixes)

    def place(self, *location: str | int) -> Place:
        """That of a key of the spec, or of the nearest key above it."""
        problem = self.spec.document.problem(location, "")
        return Place(problem.file, problem.line)

    @cached_property
    def run(self) -> Success | None:
        """The last good run, if it left these quads. It may have found them still right for later inputs."""
        last = Runs(self.workspace.storage, self.spec.name).last_success()
        return last if last and last.data_id == self.version.data_id else None

    @cached_property
    def committed(self) -> datetime:
        return self._time_of(self.version)

    def read(self, name: str) -> Quads:
        """A dataset as it was when this version was built."""
        if name not in self.inputs:
            self.inputs[name] = self._as_it_was(name)
        return self.inputs[name]

    def premises(self, statements: Iterable[Statement], datasets: Sequence[str]) -> list[Origin]:
        """Each statement in the first of these inputs that has it. One that none has is left out."""
        wanted = list(statements)
        holders: dict[int, str] = {}
        for name in datasets:
            if len(holders) < len(wanted):
                rows = stored_rows(self.read(name), wanted)
                holders = {number: name for number, found in enumerate(rows) if found} | holders
        return [Origin(statement, holders[number]) for number, statement in enumerate(wanted) if number in holders]

    def _as_it_was(self, name: str) -> Quads:
        catalog, run = self.workspace.catalog, self.run
        numbers = {name: known.number for name, known in run.inputs.items()} if run else self.version.inputs
        if name not in numbers:
            raise UntraceableError(f"This version was not built from a dataset {name!r}, which the spec now reads.")
        gone = UntraceableError(f"It was built from a version of {name!r} that is no longer kept.")
        try:
            source = catalog.read(name, numbers[name])
        except UsageError:
            raise gone from None
        is_same = source.data_id == run.inputs[name].data_id if run else self._is_older(source)
        if not is_same:
            raise gone
        return source

    def _is_older(self, source: Quads) -> bool:
        """A dataset that was dropped and built again has the same numbers for other versions."""
        if not isinstance(source, Version):  # Ontologies without a version, of which there were no files.
            return not source.size
        return self._time_of(source) <= self.committed

    def _time_of(self, version: Version) -> datetime:
        history = self.workspace.catalog.dataset(version.name).history()
        return next(entry.time for entry in history if entry.number == version.number)


def stored_rows(source: Quads, statements: Collection[Statement]) -> list[list[tuple[str, str | None]]]:
    """For each statement, the parts and graphs that have it."""
    subjects, predicates, objects = ({statement.terms[n] for statement in statements} for n in range(3))
    rows = source.scan(predicates).filter(pl.col("s").is_in(subjects), pl.col("o").is_in(objects))
    found = defaultdict(list)
    for part, graph, *terms in read(rows.select("part", "g", "s", "p", "o").unique()).sort("part", "g").iter_rows():
        found[tuple(terms)].append((part, graph))
    return [[row for row in found[each.terms] if each.graph in (None, row[1])] for each in statements]
