"""Running several specs in this process, for the command line and the Python API alike."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import TypeAdapter, ValidationError

from quadflow.core.messages import suggest
from quadflow.errors import QuadflowError, UsageError
from quadflow.runtime.steps import run_plan
from quadflow.runtime.workspace import Workspace
from quadflow.specs.plan import APPROVED, Outcome
from quadflow.specs.spec import Spec, SpecModel


class NotRunError(QuadflowError):
    """A spec that was left out because one that it reads had failed."""


def run_specs(
    workspace: Workspace,
    specs: Sequence[Spec[SpecModel]],
    parameters: Mapping[str, object] | None = None,
    *,
    dry_run: bool = False,
    approve: bool = False,
    broken: Sequence[str] = (),
) -> Iterator[tuple[str, Outcome | QuadflowError | OSError]]:
    """Each spec's name with how its run ended, in dependency order. What reads a failed or `broken` spec is not run."""
    by_name, failed = {spec.name: spec for spec in specs}, set(broken)
    values = _typed(parameters or {}, specs)
    for name in workspace.specs.in_order(by_name):
        spec = by_name[name]
        given = {key: value for key, value in values.items() if key in spec.plan.defaults()}
        try:
            if missing := [source for source in spec.plan.reads if source in failed]:
                raise NotRunError(f"not run, because {missing[0]} failed.")
            outcome = run_plan(workspace.context(spec, given | {APPROVED.name: approve}, dry_run=dry_run))
        except (QuadflowError, OSError) as error:
            failed.add(name)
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
