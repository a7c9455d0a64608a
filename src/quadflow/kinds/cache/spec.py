"""The spec of `kind: cache`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, PrivateAttr, ValidationInfo, field_validator, model_validator

from quadflow.core.messages import count, listing, suggest
from quadflow.core.models import OneOrMore, Scalar
from quadflow.core.settings import ONTOLOGIES
from quadflow.errors import DataError, Problem
from quadflow.kinds.cache.parts import Age, BootstrapSpec, StepGenerator, StepSpec
from quadflow.kinds.cache.semtk_specs import read_specs
from quadflow.semtk.nodegroups.reading import file_of
from quadflow.specs.document import Document
from quadflow.specs.plan import Parameter, Plan, Step
from quadflow.specs.spec import SpecModel
from quadflow.specs.values import DatasetName, Iri

_MODULE = "quadflow.kinds.cache.steps"
PHASES = {
    "query": "Makes the table that the generator is given.",
    "generate": "Calls the generator, and checks its answer.",
    "ingest": "Turns the answer into staged quads, if every row is good.",
}
_BOOTSTRAP = (
    'Another first table: {"rows": [{"COLUMN": ...}]}, {"values": {"COLUMN": [...]}}, or a file, query or nodegroup.'
)


class CacheSpec(SpecModel):
    """Fills named graphs from generators, in steps, and loads one again only when it is stale."""

    kind: Literal["cache"]
    steps: list[StepSpec] | None = Field(None, min_length=1)
    """What to do, in order."""
    semtk: str | None = None
    """A file with SemTK's cache specs, in OWL or SADL, whose steps are used."""
    id: Scalar | None = None
    """The spec's id for SemTK's clients, by default its name. With `semtk`: the one of its specs to use."""
    generators: dict[str, StepGenerator] = Field(default_factory=dict)
    """For a `serviceURL` of the `semtk` file: more about that generator, or another in its place."""
    datasets: OneOrMore[DatasetName] = Field(default_factory=list)
    """The datasets that queries and URI lookups read, beside the ontologies and the cache so far."""
    bootstrap: BootstrapSpec | None = None
    """The first step's table, unless a run is given another. By default the rows of that step's query."""
    max_age: Age = 0
    """How long a cache is fresh: seconds, or a number with s, m, h or d. By default every run loads."""
    graph: Iri | None = None
    """The named graph of the cache with the spec's own bootstrap. By default `urn:quadflow:cache:NAME`."""
    stores: OneOrMore[str] = Field(default_factory=list)
    """The connections of the triple stores that SemTK's clients may name in a `conn`."""
    _stated: dict[str, list[StepSpec]] = PrivateAttr(default_factory=dict)

    @field_validator("generators", mode="before")
    @classmethod
    def _at_their_addresses(cls, value: Any) -> Any:
        def filled(address: str, own: Any) -> Any:
            return {"url": address, **own} if isinstance(own, dict) and "python" not in own else own

        return {key: filled(key, own) for key, own in value.items()} if isinstance(value, dict) else value

    @model_validator(mode="after")
    def _complete(self, info: ValidationInfo) -> Self:
        assert info.context
        self.require_one("steps", "semtk")
        if self.generators and not self.semtk:
            raise ValueError("`generators` belongs to a `semtk` file. A step has its own `generator`.")
        if self.semtk and (info.context.root / self.semtk).is_file():  # The DAG cannot show its steps otherwise.
            self._read(info.context.root, self.semtk)
        for steps in self.specs("").values():
            names = step_names(steps)
            if repeated := [name for name in names if names.count(name) > 1]:
                raise ValueError(f"two steps are called {repeated[0]!r}.")
            if idle := [
                name for name, step in zip(names[1:], steps[1:], strict=True) if not (step.query or step.nodegroup)
            ]:
                raise ValueError(f"{idle[0]} needs a query or a nodegroup: only the first step takes the bootstrap.")
        if self.steps and self.bootstrap and (self.steps[0].query or self.steps[0].nodegroup):
            raise ValueError("the `bootstrap` is the first step's table, so that step takes no query or nodegroup.")
        has_table = self.bootstrap or (self.steps and (self.steps[0].query or self.steps[0].nodegroup))
        return self if has_table or self.schedule else self.model_copy(update={"schedule": "manual"})

    def _read(self, root: Path, file: str) -> None:
        try:
            stated = read_specs(root, file, self.generators)
        except DataError as error:
            raise ValueError(str(error)) from None
        if self.id and self.id not in stated:
            raise ValueError(f"{file} has no spec with the id {self.id!r}.{suggest(self.id, stated)}")
        self._stated = {self.id: stated[self.id]} if self.id else stated

    def specs(self, name: str) -> dict[str, list[StepSpec]]:
        """The steps under each id, the default first. `name` is the spec's own."""
        return {self.id or name: self.steps} if self.steps else self._stated

    def plan(self) -> Plan:
        specs = self.specs("")
        longest = max(specs.values(), key=len, default=[])
        steps = [step for own in specs.values() for step in own]
        looked_up = [name for step in steps for own in step.ingest for name in own.datasets]
        phases = (
            Step(f"{name}_{phase}", f"{_MODULE}:{phase}", text)
            for name in step_names(longest)
            for phase, text in PHASES.items()
        )
        return Plan(
            summary=f"Caches {listing(dict.fromkeys(step.generator.label for step in steps), 3)} in "
            + count(len(longest), "step"),
            steps=(
                Step(
                    "bootstrap", f"{_MODULE}:bootstrap", "Makes the first table, and finds out if its cache is fresh."
                ),
                *phases,
                Step("commit", f"{_MODULE}:commit", "Puts the new cache in the old one's place, as one version."),
            ),
            reads=tuple(dict.fromkeys([*self.datasets, *looked_up, ONTOLOGIES])),
            files=tuple(dict.fromkeys(filter(None, [self.semtk, *files_of(steps)]))),
            writes_dataset=True,
            parameters=(
                Parameter("bootstrap", {}, _BOOTSTRAP),
                Parameter("max_age", self.max_age, "A cache younger than this many seconds is not loaded again."),
                Parameter("graph", "", "The named graph to fill. By default each bootstrap has its own."),
                *[Parameter("spec_id", next(iter(specs), ""), f"One of {listing(specs, 20)}.")] * (len(specs) > 1),
                Parameter("allow_shrink", False, "Accept a generator that returns under half of what it did."),
                Parameter("drop", "", "The graph of a cache to drop. Nothing is loaded."),
            ),
        )

    def check(self, document: Document, root: Path) -> list[Problem]:
        from quadflow.kinds.cache.checks import check  # Imports Polars, which DAG parsing must not.

        return check(self, document, root)


def step_names(steps: list[StepSpec]) -> list[str]:
    return [step.name or f"step{number}" for number, step in enumerate(steps, 1)]


def files_of(steps: list[StepSpec]) -> Iterator[str]:
    """The project's files that the steps use, or would if they were there."""
    for step in steps:
        yield from filter(None, [step.generator.file, *map(file_of, step.nodegroups)])
