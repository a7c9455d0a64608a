"""How a spec is doing, for the command line and the pages alike."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from pkgutil import resolve_name

from quadflow.core.messages import listing
from quadflow.core.redaction import redacted
from quadflow.core.settings import ONTOLOGIES
from quadflow.datasets.catalog import Catalog
from quadflow.datasets.changes import content_id
from quadflow.datasets.dataset import HistoryEntry
from quadflow.datasets.version import Version
from quadflow.errors import NotBuiltError, QuadflowError, SpecError
from quadflow.runtime.context import Context
from quadflow.runtime.kind import Notice, State
from quadflow.runtime.registry import kinds
from quadflow.runtime.runs import Failure, Runs, Success
from quadflow.runtime.workspace import Workspace
from quadflow.specs.spec import Spec, SpecModel

_MOST_HELD_SHOWN = 20
_MOST_LINES_OF_A_FAILURE = 6


@dataclass
class SpecStatus:
    name: str
    kind: str = ""
    summary: str = ""
    has_dataset: bool = False
    parts: int = 0
    held: int = 0
    restored: int | None = None
    versions: list[HistoryEntry] = field(default_factory=list)  # The latest, newest first.
    notices: list[Notice] = field(default_factory=list)
    failure: Failure | None = None
    last_success: datetime | None = None  # When that run began.

    @property
    def gravest(self) -> State:
        return min((notice.state for notice in self.notices), key=list(State).index, default=State.OK)

    @property
    def state(self) -> str:
        """The gravest of the notices' states, in words."""
        gravest = self.gravest
        if gravest == State.RESTORED:
            return f"restored from {self.restored}"
        return f"{self.held:,} held" if gravest == State.HELD else gravest.value

    @property
    def attention(self) -> list[str]:
        """What a person has to look at."""
        return [notice.text for notice in self.notices if notice.text]


def status_of(workspace: Workspace, name: str, versions: int = 1) -> SpecStatus:
    status, spec = SpecStatus(name), None
    try:
        spec = workspace.specs.outline(name)
        status.kind, status.has_dataset = spec.model.kind, spec.plan.writes_dataset
        status.summary = redacted(spec.model.description or spec.plan.summary)
        workspace.specs.compile(name)
    except SpecError as error:
        status.notices += [Notice(redacted(str(problem)), State.BROKEN) for problem in error.problems]
    except QuadflowError as error:
        if spec is None:
            raise
        status.notices.append(Notice(str(error), State.BROKEN))
    try:
        _add_stored_state(status, workspace, spec, versions)
    except QuadflowError as error:  # One unreadable dataset must not hide all the others.
        status.notices.append(Notice(str(error), State.UNREADABLE))
    return status


def inputs_behind(context: Context[SpecModel]) -> list[str]:
    """The specs upstream of this one, at any distance, that are behind their own inputs or text."""
    specs, catalog, spec = context.specs, context.catalog, context.spec
    upstream = [specs.valid[name] for name in specs.upstream(spec.name) if name in specs.valid]
    behind = []
    for other in upstream:
        current, last = catalog.dataset(other.name).current(), Runs(catalog.storage, other.name).last_success()
        if _why_behind(catalog, other, current, last):
            behind.append(other.name)
    return behind


def _add_stored_state(status: SpecStatus, workspace: Workspace, spec: Spec[SpecModel] | None, versions: int) -> None:
    catalog, runs = workspace.catalog, Runs(workspace.storage, status.name)
    status.failure, success = runs.failure(), runs.last_success()
    status.last_success = success.time if success else None
    if failure := status.failure:
        lines = failure.message.splitlines()
        cause = "\n  ".join(lines[:_MOST_LINES_OF_A_FAILURE]) + (" ..." if lines[_MOST_LINES_OF_A_FAILURE:] else "")
        text = f"The last run failed in its step {failure.step}, at {failure.time:%Y-%m-%d %H:%M:%S} UTC: {cause}"
        status.notices.append(Notice(text, State.FAILED))
    dataset = catalog.dataset(status.name)
    current = dataset.current()
    status.has_dataset |= current.exists
    status.parts, status.held, status.restored = current.parts.height, len(current.held), current.restored
    status.versions = list(islice(dataset.history(), versions))
    status.notices += _dataset_notices(current)
    if spec is None:
        return
    if spec.plan.writes_dataset and not current.exists:
        status.notices.append(Notice("", State.NOT_BUILT))
    elif reasons := _why_behind(catalog, spec, current, success):
        status.notices += [Notice(reason, State.BEHIND) for reason in reasons]
    elif not current.exists and spec.plan.keeps_result and not success:
        status.notices.append(Notice("", State.NOT_RUN))
    if function := kinds()[spec.model.kind].notices:
        status.notices += resolve_name(function)(workspace, spec)


def _dataset_notices(version: Version) -> Iterator[Notice]:
    if version.damaged_files:
        address = version.storage.address(min(version.damaged_files))
        yield Notice(f"{address} is missing or damaged. The next run builds the dataset again.", State.UNREADABLE)
    held = version.held
    for part, reason in islice(held.items(), _MOST_HELD_SHOWN):
        yield Notice(f"{part}: {reason}", State.HELD)
    if len(held) > _MOST_HELD_SHOWN:
        yield Notice(f"{len(held) - _MOST_HELD_SHOWN:,} more parts are held.", State.HELD)
    if version.restored is not None:
        yield Notice(f"Runs change nothing until `quadflow restore {version.name} --release`.", State.RESTORED)
    if version.exists and not version.size and not held:
        yield Notice("The dataset has no quads.", State.EMPTY)


def _why_behind(catalog: Catalog, spec: Spec[SpecModel], current: Version, last: Success | None) -> list[str]:
    """Why a run would now give another result than the last one did, as far as that shows without running."""
    if current.restored is not None or not spec.plan.keeps_result:
        return []
    if last is None:
        return ["It has not run to its end under this release of quadflow."] if current.exists else []
    reasons = []
    if last.definition != spec.definition(catalog.project):
        reasons.append("The spec has been edited since its last run.")
    elif last.engine != kinds()[spec.model.kind].engine:
        reasons.append("It was built by another release of quadflow.")
    if last.data_id and last.data_id != current.data_id:
        reasons.append("The dataset is not as its last run left it.")
    changed = [
        name if name != ONTOLOGIES else f"include/{ONTOLOGIES}/"
        for name in spec.plan.reads
        if name in last.inputs and _has_changed(catalog, name, last)
    ]
    if changed:
        reasons.append(f"It is behind {listing(changed)}, which changed after its last run.")
    return reasons


def _has_changed(catalog: Catalog, name: str, last: Success) -> bool:
    """Whether a dataset is other than a run found it, in what that run depended on."""
    try:
        source = catalog.read(name)
    except NotBuiltError:
        return bool(last.inputs[name].data_id)
    if source.data_id == last.inputs[name].data_id:
        return False
    dependence = last.dependences.get(name)
    return dependence is None or dependence.content_id != content_id([source], dependence.predicates)
