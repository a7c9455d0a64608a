"""How a spec is doing, for the command line and the pages alike."""

from dataclasses import dataclass, field
from itertools import islice
from pkgutil import resolve_name

from quadflow.core.redaction import redacted
from quadflow.datasets.catalog import Catalog
from quadflow.datasets.dataset import HistoryEntry
from quadflow.errors import QuadflowError, SpecError
from quadflow.runtime.registry import kinds
from quadflow.specs.folder import SpecFolder

_MOST_HELD_SHOWN = 20


@dataclass
class SpecStatus:
    name: str
    kind: str = ""
    summary: str = ""
    state: str = "broken spec"
    has_dataset: bool = False
    parts: int = 0
    held: int = 0
    versions: list[HistoryEntry] = field(default_factory=list)  # The latest, newest first.
    attention: list[str] = field(default_factory=list)  # What a person has to look at.


def status_of(specs: SpecFolder, catalog: Catalog, name: str, versions: int = 1) -> SpecStatus:
    status = SpecStatus(name)
    try:
        spec = specs.outline(name)
    except SpecError as error:
        status.attention += [redacted(str(problem)) for problem in error.problems]
    else:
        status.kind, status.has_dataset = spec.model.kind, spec.plan.writes_dataset
        status.summary, status.state = spec.model.description or spec.plan.summary, "ok"
    try:
        _add_stored_state(status, catalog, versions)
        if function := status.kind and kinds()[status.kind].notices:
            status.attention += resolve_name(function)(catalog, name)
    except QuadflowError as error:  # One unreadable dataset must not hide all the others.
        status.state = "unreadable"
        status.attention.append(str(error))
    if status.attention and status.state == "ok":
        status.state = "needs attention"
    return status


def _add_stored_state(status: SpecStatus, catalog: Catalog, versions: int) -> None:
    dataset = catalog.dataset(status.name)
    current = dataset.current()
    held = current.held
    status.has_dataset |= current.exists
    status.parts, status.held = current.parts.height, len(held)
    status.versions = list(islice(dataset.history(), versions))
    status.attention += [f"{part}: {reason}" for part, reason in islice(held.items(), _MOST_HELD_SHOWN)]
    if len(held) > _MOST_HELD_SHOWN:
        status.attention.append(f"{len(held) - _MOST_HELD_SHOWN:,} more parts are held.")
    if current.restored is not None:
        status.attention.append(f"Runs change nothing until `quadflow restore {status.name} --release`.")
    if status.state != "ok":
        return
    if current.restored is not None:
        status.state = f"restored from {current.restored}"
    elif held:
        status.state = f"{len(held):,} held"
    elif status.has_dataset and not current.exists:
        status.state = "not built"
