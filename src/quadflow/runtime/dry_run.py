"""A dry run: a real run on an overlay of storage, and what it would have changed."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from quadflow.core.overlay import Overlay, overlay_on
from quadflow.core.progress import Advance, Progress
from quadflow.core.redaction import masked
from quadflow.core.scratch import scratch_folder
from quadflow.core.settings import ONTOLOGIES
from quadflow.errors import NotBuiltError, ShrinkError
from quadflow.runtime.context import Context, NotKnownError
from quadflow.runtime.ordered_runs import Ending, run_specs
from quadflow.runtime.workspace import Workspace
from quadflow.specs.plan import Status
from quadflow.specs.spec import Spec, SpecModel

if TYPE_CHECKING:
    from quadflow.datasets.difference import Difference
    from quadflow.datasets.version import Version

GUARD = "shrinking"
_OVERLAY_NAME = "(the dry run's storage)"


@dataclass
class Forecast:
    """What a run of one spec would do."""

    name: str
    status: Status | None = None  # None if it would fail, or not run.
    summary: str = ""
    error: Exception | None = None
    held: tuple[str, ...] = ()
    difference: "Difference | None" = None  # Of its dataset.
    gates: dict[str, bool] = field(default_factory=dict)  # Whether it passes each one that it comes to.
    details: list[str] = field(default_factory=list)  # What the kind adds, such as a publication's changes.
    assumes_unchanged: list[str] = field(default_factory=list)  # The datasets upstream whose change is not known.


def forecasts(
    workspace: Workspace,
    specs: Sequence[Spec[SpecModel]],
    parameters: Mapping[str, object] | None = None,
    *,
    approve: bool = False,
    call_generators: bool = False,
    broken: Collection[str] = (),
) -> Iterator[Forecast]:
    """One for each spec, in dependency order. Each spec reads what those before it would have built."""
    by_name, unknown = {spec.name: spec for spec in specs}, list[str]()
    with overlay_on(workspace.storage) as overlay, scratch_folder() as cache:
        dry = _DryWorkspace(workspace, overlay, str(cache), call_generators)
        for name, ending in run_specs(dry, specs, parameters, approve=approve, broken=broken):
            forecast = dry.forecasts.get(name) or Forecast(name)
            forecast.assumes_unchanged = [other for other in workspace.specs.upstream(name) if other in unknown]
            _complete(forecast, by_name[name], ending, dry)
            if forecast.status == Status.UNKNOWN:
                unknown.append(name)
            yield forecast


class _DryWorkspace(Workspace):
    def __init__(self, real: Workspace, overlay: Overlay, cache: str, calls_generators: bool) -> None:
        # By default the cache of clones lies within storage.
        super().__init__(replace(real.settings, cache=cache), real.connection, specs=real.specs)
        self.storage = self._overlay = overlay
        self._real, self._calls_generators = real, calls_generators
        self.forecasts: dict[str, Forecast] = {}
        self.bases: dict[str, Version] = {}  # The version that each spec's run began with.

    def context(self, spec: Spec[Any], parameters: dict[str, Any] | None = None) -> Context[Any]:
        forecast = self.forecasts[spec.name] = Forecast(spec.name)
        if spec.plan.writes_dataset:
            self.bases[spec.name] = self.catalog.dataset(spec.name).current()
        return replace(
            super().context(spec, parameters),
            progress=_Recording(self._real.progress(spec.name), forecast, self),
            overlay=self._overlay,
            calls_generators=self._calls_generators,
        )

    def worded(self, text: str) -> str:
        """The text without the address of a folder that will be gone by the time that it is read."""
        return masked(text.replace(self._overlay.uri, _OVERLAY_NAME))


class _Recording(Progress):
    def __init__(self, shown: Progress, forecast: Forecast, workspace: _DryWorkspace) -> None:
        self._shown, self._forecast, self._workspace = shown, forecast, workspace

    def note(self, message: str) -> None:
        self._shown.note(self._workspace.worded(message))

    def show(self, result: str) -> None:
        self._forecast.details.append(self._workspace.worded(result))

    def gate(self, name: str, *, passes: bool) -> None:
        self._forecast.gates[name] = passes

    @contextmanager
    def bar(self, label: str, total: float) -> Iterator[Advance]:
        with self._shown.bar(label, total) as advance:
            yield advance


def _complete(forecast: Forecast, spec: Spec[SpecModel], ending: Ending, dry: _DryWorkspace) -> None:
    if isinstance(ending, NotKnownError):
        forecast.status, forecast.summary = Status.UNKNOWN, str(ending)
    elif isinstance(ending, NotBuiltError) and (missing := _never_built(forecast.assumes_unchanged, dry)):
        forecast.status, forecast.summary = Status.UNKNOWN, f"it needs {missing[0]}, which has no version yet"
    elif isinstance(ending, Exception):
        if dry.worded(str(ending)) != str(ending):
            ending.args = (dry.worded(str(ending)),)
        forecast.error = ending
        if isinstance(ending, ShrinkError) and all(forecast.gates.values()):
            forecast.gates[GUARD] = False
    else:
        forecast.status, forecast.summary = Status(ending["status"]), dry.worded(ending["summary"])
        forecast.held = tuple(ending.get("held", ()))
    if spec.name in dry.bases and forecast.status != Status.UNKNOWN:
        _compare(forecast, spec, dry)


def _never_built(names: list[str], dry: _DryWorkspace) -> list[str]:
    return [name for name in names if not dry.catalog.dataset(name).current().exists]


def _compare(forecast: Forecast, spec: Spec[SpecModel], dry: _DryWorkspace) -> None:
    """A run that fails after its commit has changed its dataset too."""
    from quadflow.datasets.difference import Difference, difference  # The public API imports Polars only on use.

    before, after = dry.bases[spec.name], dry.catalog.dataset(spec.name).current()
    is_changed = after.data_id != before.data_id
    if is_changed:
        forecast.gates[GUARD] = True
        inputs = [dry.catalog.read(name) for name in spec.plan.reads if name != ONTOLOGIES]
        forecast.difference = difference(before, after, inputs)
    elif not forecast.error:
        forecast.difference = Difference()
