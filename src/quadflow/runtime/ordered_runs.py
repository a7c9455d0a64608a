"""Running several specs in this process, for the command line and the Python API alike."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter, ValidationError

from quadflow.core.messages import suggest
from quadflow.errors import NotBuiltError, QuadflowError, SpecError, UsageError
from quadflow.runtime.context import NotKnownError
from quadflow.runtime.steps import run_plan
from quadflow.runtime.workspace import Workspace
from quadflow.specs.folder import SpecFolder
from quadflow.specs.plan import APPROVED, Outcome
from quadflow.specs.spec import Spec, SpecModel

Ending = Outcome | QuadflowError | OSError


class NotRunError(QuadflowError):
    """A spec that was left out because one that it reads had failed."""

    def __init__(self, source: str) -> None:
        super().__init__(f"not run, because {source} failed.")
        self.source = source


@dataclass
class Selection:
    """The specs of one call."""

    specs: list[Spec[SpecModel]] = field(default_factory=list)
    broken: dict[str, SpecError] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)  # They write to a remote target, and were not asked for.

    @classmethod
    def of(cls, folder: SpecFolder, selectors: Sequence[str], *, with_downstream: bool = False) -> "Selection":
        """Without selectors, all specs that write nothing remote."""
        folder.require_shared()
        selection = cls()
        if with_downstream:
            selectors = [selector.removesuffix("+") + "+" for selector in selectors]
        for name in folder.select(selectors) or folder.names:
            try:
                spec = folder.compile(name)
            except SpecError as error:
                selection.broken[name] = error
                continue
            if selectors or not spec.plan.writes_remote:
                selection.specs.append(spec)
            else:
                selection.left_out.append(name)
        return selection

    def refuse_broken(self) -> None:
        if self.broken:
            raise SpecError(problem for error in self.broken.values() for problem in error.problems)


def run_specs(
    workspace: Workspace,
    specs: Sequence[Spec[SpecModel]],
    parameters: Mapping[str, object] | None = None,
    *,
    approve: bool = False,
    broken: Collection[str] = (),
) -> Iterator[tuple[str, Ending]]:
    """Each spec's name with how its run ended, in dependency order. What reads a failed or `broken` spec is not run."""
    by_name, failed = {spec.name: spec for spec in specs}, set(broken)
    unknown: set[str] = set()
    values = _typed(parameters or {}, specs) if specs else {}
    for name in workspace.specs.in_order(by_name):
        spec = by_name[name]
        given = {key: value for key, value in values.items() if key in spec.plan.defaults()}
        try:
            if missing := [source for source in spec.plan.reads if source in failed]:
                raise NotRunError(missing[0])
            outcome = run_plan(workspace.context(spec, given | {APPROVED.name: approve}))
        except (QuadflowError, OSError) as error:
            # What is downstream of a change that a dry run cannot know goes on from the current version.
            is_unbuilt = isinstance(error, NotBuiltError) and not unknown.isdisjoint(spec.plan.reads)
            (unknown if is_unbuilt or isinstance(error, NotKnownError) else failed).add(name)
            yield name, error
        else:
            yield name, outcome


def _typed(parameters: Mapping[str, object], specs: Sequence[Spec[SpecModel]]) -> dict[str, Any]:
    """The values in the types of their defaults. Text stands for a number or a boolean, and JSON for a list or keys."""
    defaults = {key: value for spec in specs for key, value in spec.plan.defaults().items()}
    values = {}
    for key, value in parameters.items():
        if key not in defaults:
            raise UsageError(f"No spec of this run has a parameter {key!r}.{suggest(key, defaults)}")
        adapter = TypeAdapter(type(defaults[key]))
        try:
            if isinstance(value, str) and isinstance(defaults[key], list | dict):
                values[key] = adapter.validate_json(value)
            else:
                values[key] = adapter.validate_python(value)
        except ValidationError as error:
            raise UsageError(f"The parameter {key!r}: {error.errors()[0]['msg']}.") from None
    return values
