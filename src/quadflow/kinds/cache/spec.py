"""The spec of `kind: cache`."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    PrivateAttr,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from quadflow.core.messages import count, listing, suggest
from quadflow.core.models import Model, OneOrMore, Scalar, shorthand
from quadflow.core.redaction import redacted
from quadflow.core.settings import ONTOLOGIES
from quadflow.errors import DataError
from quadflow.generators.spec import GeneratorSpec, Ingest, generator_at
from quadflow.kinds.cache.semtk_specs import Retrieval, read_specs
from quadflow.records.options import ReadOptions
from quadflow.semtk.nodegroups.reading import file_of
from quadflow.specs.plan import Parameter, Plan, Step
from quadflow.specs.spec import SpecModel
from quadflow.specs.values import DatasetName, Iri

BOOTSTRAP = Parameter[dict[str, Any]](
    "bootstrap",
    {},
    'Another first table: {"rows": [{"COLUMN": ...}]}, {"values": {"COLUMN": [...]}}, or a file, query or nodegroup.',
)
GRAPH = Parameter("graph", "", "The named graph to fill. By default each bootstrap has its own.")
SPEC_ID = Parameter("spec_id", "", "The one of a SemTK file's specs to load.")
DROP = Parameter("drop", "", "The graph of a cache to drop. Nothing is loaded.")

_MODULE = "quadflow.kinds.cache.steps"
_PHASES = {
    "query": "Makes the table that the generator is given.",
    "generate": "Calls the generator, and checks its answer.",
    "ingest": "Turns the answer into staged quads, if every row is good.",
}
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}


def _seconds(text: Any) -> int:
    if not (found := re.fullmatch(r"([0-9]{1,12}) ?([smhd]?)", str(text))):
        raise ValueError(f"{text!r} is not an age. Write seconds, or a whole number with s, m, h or d, as in 12h.")
    return int(found[1]) * _SECONDS[found[2]]


def _cell(value: Any) -> Any:
    """The trigger form's JSON has numbers and booleans."""
    return str(value).lower() if isinstance(value, bool | int | float) else value


Age = Annotated[int, BeforeValidator(_seconds, json_schema_input_type=int | str)]
Cell = Annotated[Scalar | None, BeforeValidator(_cell)]


class BootstrapSpec(ReadOptions):
    """The table that the first generator is given. The keys for reading files apply to its `file`."""

    rows: list[dict[str, Cell]] | None = None
    """The rows, each with its cells by column."""
    values: dict[str, OneOrMore[Cell]] | None = Field(None, min_length=1, max_length=1)
    """One column's name, with a list of its values."""
    file: str | None = None
    """A file of flat records below `include/`, such as CSV, a workbook, Parquet or JSON."""
    query: str | None = None
    """A SELECT query on the spec's `datasets`."""
    nodegroup: str | None = None
    """A nodegroup to ask instead: an id in `include/nodegroups/`, or the path of a `.json` file."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self.require_one("rows", "values", "file", "query", "nodegroup")
        unused = {"dates", "decimal", "contexts"} if self.file else set(ReadOptions.model_fields)
        if strays := self.model_fields_set & unused:
            raise ValueError(f"`{min(strays)}` has no effect here.")
        return self


class RowWiseSpec(Model):
    """Declares that what a generator returns for some rows does not depend on the other rows that it is given."""

    key: OneOrMore[Scalar] = Field(min_length=1)
    """The input's columns that the generator returns unchanged, to say which input each of its rows answers."""
    batch: int = Field(100, ge=1)
    """Rows in one call. Rows with the same key stay together."""
    concurrency: int = Field(4, ge=1, le=64)
    """Calls at a time."""
    per_second: float | None = Field(None, gt=0)
    """The most calls to start in a second, retries included."""
    max_age: Age | None = None
    """How long the answer for a row is reused. By default the cache's maximum age."""


class StepGenerator(GeneratorSpec):
    """A service or a function that turns a step's table into another."""

    row_wise: Annotated[RowWiseSpec, shorthand(lambda key: {"key": key}, RowWiseSpec)] | None = None
    """Sends the rows in batches, and only those without a recent answer. Plain text stands for the `key`."""


class StepSpec(Model):
    """A query, a call to a generator with its rows, and the ingestion of the answer."""

    name: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,100}$")] | None = None
    """Names the step's tasks. By default `step1`, `step2` and so on."""
    query: str | None = None
    """A SELECT query on the `datasets` and the cache so far. The first step needs none if there is a bootstrap."""
    nodegroup: str | None = None
    """A nodegroup to ask instead: an id, known to the generator or the store, or the path of a `.json` file."""
    generator: Annotated[StepGenerator, shorthand(generator_at, StepGenerator)]
    """What makes the next table. Plain text stands for its `url` or its `python`."""
    ingest: OneOrMore[Ingest] = Field(min_length=1)
    """How the answer becomes statements. Plain text stands for a `nodegroup`."""

    @model_validator(mode="after")
    def _one_input(self) -> Self:
        if self.has_query:
            self.require_one("query", "nodegroup")
        return self

    @property
    def has_query(self) -> bool:
        return bool(self.query or self.nodegroup)

    @property
    def nodegroups(self) -> list[str]:
        return list(filter(None, [self.nodegroup, *(ingest.nodegroup for ingest in self.ingest)]))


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
        def filled(address: str, stated: Any) -> Any:
            return {"url": address, **stated} if isinstance(stated, dict) and "python" not in stated else stated

        return {key: filled(key, stated) for key, stated in value.items()} if isinstance(value, dict) else value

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
            if idle := [name for name, step in zip(names[1:], steps[1:], strict=True) if not step.has_query]:
                raise ValueError(f"{idle[0]} needs a query or a nodegroup: only the first step takes the bootstrap.")
        starts_with_query = bool(self.steps and self.steps[0].has_query)
        if self.bootstrap and starts_with_query:
            raise ValueError("the `bootstrap` is the first step's table, so that step takes no query or nodegroup.")
        if self.bootstrap or starts_with_query or self.schedule:
            return self
        return self.model_copy(update={"schedule": "manual"})

    def _read(self, root: Path, file: str) -> None:
        try:
            stated = read_specs(root, file)
        except DataError as error:
            raise ValueError(str(error)) from None
        addresses = {retrieval.service_url for steps in stated.values() for retrieval in steps}
        if unused := sorted(self.generators.keys() - addresses):
            raise ValueError(redacted(f"{file} has no serviceURL {unused[0]}.{suggest(unused[0], addresses)}"))
        if self.id and self.id not in stated:
            raise ValueError(f"{file} has no spec with the id {self.id!r}.{suggest(self.id, stated)}")
        wanted = [self.id] if self.id else list(stated)
        self._stated = {spec_id: [self._step(retrieval) for retrieval in stated[spec_id]] for spec_id in wanted}

    def _step(self, retrieval: Retrieval) -> StepSpec:
        address = retrieval.service_url
        try:
            generator = self.generators.get(address) or StepGenerator.model_validate({"url": address})
        except ValidationError as error:
            raise ValueError(f"{retrieval.place}: its serviceURL: {error.errors()[0]['ctx']['error']}") from None
        return StepSpec.model_validate(
            {"nodegroup": retrieval.input_nodegroup, "generator": generator, "ingest": retrieval.ingest_nodegroups}
        )

    def specs(self, name: str) -> dict[str, list[StepSpec]]:
        """The steps under each id, the default first. `name` is the spec's name."""
        return {self.id or name: self.steps} if self.steps else self._stated

    def with_steps(self, change: Callable[[list[StepSpec]], list[StepSpec]]) -> Self:
        """A copy in which the steps under each id are changed."""
        changed = self.model_copy(update={"steps": self.steps and change(self.steps)})
        changed._stated = {spec_id: change(steps) for spec_id, steps in self._stated.items()}
        return changed

    def current_id(self, name: str, stored_id: str) -> str:
        """The id that a stored one stands for now. A YAML spec has only one, whatever it was called before."""
        return (self.id or name) if self.steps else stored_id

    @property
    def max_age_parameter(self) -> Parameter[int]:
        return Parameter("max_age", self.max_age, "A cache younger than this many seconds is not loaded again.")

    def task_names(self, number: int) -> dict[str, str]:
        """The name of the task for each phase of a step."""
        name = step_names(self._longest)[number]
        return {phase: f"{name}_{phase}" for phase in _PHASES}

    @property
    def _longest(self) -> list[StepSpec]:
        """A SemTK file's specs share one DAG, which has the tasks of the longest."""
        return max(self.specs("").values(), key=len, default=[])

    def plan(self) -> Plan:
        specs = self.specs("")
        steps = [step for spec in specs.values() for step in spec]
        looked_up = [name for step in steps for ingest in step.ingest for name in ingest.datasets]
        generators = list(dict.fromkeys(step.generator.label for step in steps))
        phases = [
            Step(task, f"{_MODULE}:{phase}", _PHASES[phase], argument=number)
            for number in range(len(self._longest))
            for phase, task in self.task_names(number).items()
        ]
        parameters: list[Parameter[Any]] = [BOOTSTRAP, self.max_age_parameter, GRAPH]
        if len(specs) > 1:
            parameters.append(Parameter(SPEC_ID.name, next(iter(specs)), f"One of {listing(specs, 20)}."))
        bootstrap_files = [self.bootstrap.file] if self.bootstrap and self.bootstrap.file else []
        return Plan(
            summary=f"Caches {listing(generators, 3)} in {count(len(self._longest), 'step')}",
            steps=(
                Step("bootstrap", f"{_MODULE}:bootstrap", "Makes the first table, and sees if its cache is fresh."),
                *phases,
                Step("commit", f"{_MODULE}:commit", "Puts the new cache in the old one's place, as one version."),
            ),
            reads=tuple(dict.fromkeys([*self.datasets, *looked_up, ONTOLOGIES])),
            files=tuple(dict.fromkeys(filter(None, [self.semtk, *files_of(steps)]))),
            sources=(*generators, *bootstrap_files),
            writes_dataset=True,
            parameters=(*parameters, DROP),
            after_commit=f"{_MODULE}:report",
        )


def step_names(steps: list[StepSpec]) -> list[str]:
    return [step.name or f"step{number}" for number, step in enumerate(steps, 1)]


def files_of(steps: list[StepSpec]) -> Iterator[str]:
    """The project's files that the steps use, or would if they were there."""
    for step in steps:
        yield from filter(None, [step.generator.file, *map(file_of, step.nodegroups)])
