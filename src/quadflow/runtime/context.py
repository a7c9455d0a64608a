"""What a step is given."""

import math
import secrets
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

import msgspec

from quadflow.core.connections import Connections
from quadflow.core.progress import Progress
from quadflow.core.settings import ONTOLOGIES, Settings
from quadflow.core.storage import Storage
from quadflow.errors import NotBuiltError, QuadflowError, StaleRunError
from quadflow.runtime.guard import Guard
from quadflow.runtime.kind import Kind
from quadflow.runtime.registry import kinds, open_specs
from quadflow.runtime.runs import Dependence, Input, Runs, Success
from quadflow.runtime.start import RunStart, still_staged
from quadflow.specs.folder import SpecFolder
from quadflow.specs.plan import ALLOW_SHRINK, Outcome, P, Parameter, Step
from quadflow.specs.spec import S, Spec

if TYPE_CHECKING:
    import polars as pl

    from quadflow.core.overlay import Overlay
    from quadflow.datasets.catalog import Catalog
    from quadflow.datasets.version import Quads, Version
    from quadflow.runtime.build import Build
    from quadflow.runtime.stand_ins import StandIns

T = TypeVar("T")
MOST_SHARDS = 64
HOW_TO_CALL = "--call-generators finds out"
START_KEY = "run_start"  # In the result of the first step.
TIMINGS_KEY = "timings"  # In each result: those of the step, and of the fan-out before it.


class NotKnownError(QuadflowError):
    """Ends a dry run of a spec that could go on only by calling what it may not. It says what a real run would do."""


class StepResult(msgspec.Struct, kw_only=True):
    """The base of what a step hands to later ones. It travels as JSON in Airflow's XCom, so it must stay small."""

    shards: list[int] = msgspec.field(default_factory=list)  # If the next step fans out, it runs once for each.
    # Set by a step that could finish the build by itself. The steps up to the one that commits are then skipped.
    outcome: Outcome | None = None


@dataclass(frozen=True)
class Context(Generic[S]):
    spec: Spec[S]
    settings: Settings
    connections: Connections
    progress: Progress
    run_id: str
    parameters: Mapping[str, object]  # Read them with `parameter`.
    overlay: "Overlay | None" = None  # In a dry run, it takes the place of storage.
    calls_generators: bool = True  # A dry run does so only if it is asked to.
    stand_ins: "StandIns | None" = None  # In a test, what takes the place of sources.
    results: Mapping[str, Any] = field(default_factory=dict)  # JSON, by earlier step. Read them with `result`.
    shard: int = 0
    step: Step | None = None
    # What this step has handled, shown with its duration. Add to it by plurals, as in `counts.update(records=5)`.
    counts: Counter[str] = field(default_factory=Counter)

    @property
    def kind(self) -> Kind:
        return kinds()[self.spec.model.kind]

    @property
    def dry_run(self) -> bool:
        """If so, write nothing outside storage. Within it, do all that a real run does."""
        return self.overlay is not None

    def parameter(self, parameter: Parameter[P]) -> P:
        return cast(P, self.parameters.get(parameter.name, parameter.default))

    def result(self, step: str, result_type: type[T]) -> T:
        """What an earlier step returned."""
        return msgspec.convert(self.results[step], result_type)

    @property
    def outcome(self) -> Outcome | None:
        """The latest outcome that an earlier step gave."""
        outcomes = [outcome for result in self.results.values() if (outcome := outcome_in(result))]
        return outcomes[-1].copy() if outcomes else None

    @cached_property
    def specs(self) -> SpecFolder:
        """All of the project's."""
        return open_specs(self.settings.project, self.settings.environment)

    @cached_property
    def storage(self) -> Storage:
        return self.overlay or Storage.from_settings(self.settings, self.connections)

    @cached_property
    def catalog(self) -> "Catalog":
        from quadflow.datasets.catalog import Catalog  # Imports Polars, which DAG parsing must not.

        return Catalog(self.storage, self.settings.project)

    def read(self, name: str) -> "Quads":
        """A dataset as it was when the run started. The first step may also read one that the plan does not name."""
        if name not in self.start.inputs:
            self.start.inputs[name] = self._fix_input(name)
        if name not in self._opened:
            read = self.start.inputs[name]
            if read.number == -1:
                raise NotBuiltError.of(name)
            self._opened[name] = self.catalog.read(name, read.number)
            if self._opened[name].data_id != read.data_id:
                raise StaleRunError(f"The dataset {name!r} was replaced during this run. Start a new run.")
        return self._opened[name]

    def depend_on(self, name: str, predicates: Collection[str] | None) -> str:
        """A fingerprint of a dataset's statements with some predicates, or with any. It reads no data.

        `status` then calls the spec behind that dataset only once such statements have changed. So the first or the
        last step of each run must name all that the result depends on, in one call or several.
        """
        from quadflow.datasets.changes import content_id  # Imports Polars, which DAG parsing must not.

        source, known = self.read(name), self.start.dependences.get(name, Dependence([], ""))
        named = None if predicates is None or known.predicates is None else sorted({*known.predicates, *predicates})
        self.start.dependences[name] = Dependence(named, content_id([source], named))
        return content_id([source], predicates)

    @cached_property
    def staging(self) -> Storage:
        """The folder through which this run's steps hand each other files."""
        return self.storage / f"staging/{self.spec.name}/{self.start.id}"

    def staged(self, name: str, value_type: type[T]) -> T:
        """What an earlier step wrote with `staging.put_json`."""
        with still_staged():
            return msgspec.json.decode(self.staging.get(name), type=value_type)

    def staged_frame(self, name: str) -> "pl.DataFrame":
        with still_staged():
            return self.staging.get_frame(name)

    def shard_count(self, work_bytes: float) -> int:
        """Over how many tasks to spread work that takes as long as mapping this many bytes."""
        return min(max(math.ceil(work_bytes / self.settings.shard_bytes), 1), MOST_SHARDS)

    @cached_property
    def guard(self) -> Guard:
        return Guard(self.parameter(ALLOW_SHRINK), self.start.is_same_spec, frozenset(self.start.confirmed_inputs))

    @cached_property
    def build(self) -> "Build":
        """For a spec that writes a dataset."""
        from quadflow.runtime.build import Build  # Imports Polars, which DAG parsing must not.

        start, dataset = self.start, self.catalog.dataset(self.spec.name)
        stored = dataset.at(start.base) if self.results else self._current
        return Build(
            self.kind, start, self.run_id, self.storage, dataset, stored, self.staging, self.guard, self.counts
        )

    @cached_property
    def last_success(self) -> Success | None:
        return Runs(self.storage, self.spec.name).last_success()

    @cached_property
    def start(self) -> RunStart:
        """In the first step it is made; later steps take it from that step's result."""
        if self.results:
            return msgspec.convert(self.results[self.spec.plan.steps[0].name][START_KEY], RunStart)
        last, root = self.last_success, self.settings.project
        base = self._current if self.spec.plan.writes_dataset else None
        inputs = {name: self._fix_input(name) for name in self.spec.plan.reads}
        read_before = base.inputs if base else {}
        if last:  # A run that changed nothing made no version, so its record is the more recent.
            read_before = {name: read.number for name, read in last.inputs.items()}
        return RunStart(
            id=secrets.token_hex(6),
            time=datetime.now(UTC),
            engine=self.kind.engine,
            spec_digest=self.spec.digest(root),
            is_same_spec=last is None or last.definition == self.spec.definition(root),
            base=base.number if base else -1,
            is_restored=bool(base and base.restored is not None),
            is_repair=bool(base and base.damaged_files),
            inputs=inputs,
            confirmed_inputs=[
                name
                for name, number in read_before.items()
                if name in inputs and number is not None and inputs[name].confirmed_at > number
            ],
        )

    @cached_property
    def _current(self) -> "Version":
        return self.catalog.dataset(self.spec.name).current()

    @cached_property
    def _opened(self) -> dict[str, "Quads"]:
        return {}

    def _fix_input(self, name: str) -> Input:
        from quadflow.datasets.version import Version

        try:
            is_committed_first = name == ONTOLOGIES and self.step is not None
            source = self.catalog.commit_ontologies() if is_committed_first else self.catalog.read(name)
        except NotBuiltError:
            return Input(-1, "")
        self._opened[name] = source
        if isinstance(source, Version):
            return Input(source.number, source.data_id, source.confirmed_at)
        return Input(None, source.data_id)


def outcome_in(result: Mapping[str, Any]) -> Outcome | None:
    """The outcome that a step's result is, or holds."""
    if "status" in result:
        return cast(Outcome, {key: value for key, value in result.items() if key not in (START_KEY, TIMINGS_KEY)})
    return result.get("outcome")
