"""What a kind of spec declares about itself. Everything outside its folder knows it only through this."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any


@dataclass(frozen=True)
class Kind:
    """Functions and classes are named as "module:name", so that declaring a kind imports none of its code."""

    name: str
    model: str  # The `SpecModel`.
    # Raise it with every mend that changes what the kind builds: all its parts are then built again.
    engine: int
    # A function of a spec's model and a test's `StandIns`: the model with those in place of all that it would read or
    # write outside storage. Without it, only a spec that makes a dataset from nothing but others can be tested.
    for_test: str | None = None
    # The layout of the state that it commits with a dataset. `upgrade` takes a `Version` whose state has an older
    # layout, and returns it with this one.
    state_version: int = 1
    upgrade: str | None = None
    # By the ending of its name, the spec that another system's file in `include/specs/` stands for.
    foreign: Mapping[str, Callable[[str], dict[str, Any]]] = field(default_factory=dict)
    # A folder in `include/specs/` that has this file and this subfolder is one spec, for which the file stands.
    foreign_folders: Mapping[str, str] = field(default_factory=dict)
    # Folders of storage in which `FOLDER/NAME` belongs to the spec NAME, and is renamed and dropped with it.
    folders: tuple[str, ...] = ()
    # A function of a spec's model, its `Document` and the project's folder: the `Problem`s that only other files show.
    check: str | None = None
    # A function of the valid specs of this kind, as a list, and the `SpecFolder`: the `Problem`s between them.
    check_together: str | None = None
    # A function of a `Workspace` and a `Spec` that lists the `Notice`s for `quadflow status` and the pages.
    notices: str | None = None
    # An `Explainer`, which tells `quadflow why` how a spec of this kind made a statement.
    explainer: str | None = None
    commands: tuple[str, ...] = ()  # Typer commands, shown in the help under `panel`.
    panel: str = ""
    routes: str | None = None  # A module with a `router`, an `open_router` or both, as in `web/routes/`.
    tabs: tuple[str, ...] = ()  # Views in `frontend/src/spec.tsx` that its specs show, beside those of any dataset.
    # For a kind whose specs add live sources to a query: what serves `quadflow query --federation NAME` (see
    # `cli/query.py`), and the endpoint's `?federation=NAME` (see `web/routes/sparql.py`).
    query_command: str | None = None
    query_route: str | None = None


class State(StrEnum):
    """What `quadflow status` can say of a spec, gravest first."""

    BROKEN = "broken spec"
    UNREADABLE = "unreadable"
    FAILED = "failed"
    RESTORED = "restored"
    HELD = "held"
    NOT_BUILT = "not built"
    NOT_RUN = "not run"
    BEHIND = "behind"
    EMPTY = "empty"
    SKIPPED = "skipped values"
    ATTENTION = "needs attention"
    OK = "ok"


@dataclass(frozen=True)
class Notice:
    """Something about a spec that a person has to look at."""

    text: str
    state: State = State.ATTENTION
