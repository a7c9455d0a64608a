"""Commands that run specs: here and now, or under Airflow."""

import signal
from contextlib import suppress
from typing import Annotated, Any

import typer
from pydantic import TypeAdapter, ValidationError

from quadflow.cli.project import Names
from quadflow.cli.terminal import BAD_CALL, FAILED, HELD, exit_status, show, tell
from quadflow.cli.workspace import TerminalWorkspace
from quadflow.core.messages import suggest
from quadflow.errors import QuadflowError, SpecError, UsageError
from quadflow.runtime.steps import run_plan
from quadflow.specs.plan import Status
from quadflow.specs.spec import Spec, SpecModel

_STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run(
    names: Names = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would change, and change nothing.")] = False,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A parameter, as in Airflow's trigger form.")
    ] = None,
    allow_shrink: Annotated[bool, typer.Option("--allow-shrink", help="Short for --set allow_shrink=true.")] = False,
    approve: Annotated[bool, typer.Option("--approve", help="Give the approval that a publication asks for.")] = False,
) -> None:
    """Run specs here and now. With no name: all that write nothing remote, in dependency order."""
    workspace = TerminalWorkspace()
    specs: dict[str, Spec[SpecModel]] = {}
    statuses: dict[str, int] = {}
    for name in names or workspace.specs.names:
        try:
            spec = workspace.specs.compile(name)
        except SpecError as error:
            tell(str(error))
            statuses[name] = BAD_CALL
            continue
        if names or not spec.plan.writes_remote:
            specs[name] = spec
        else:
            tell(f"{name}: left out, because it writes to a remote target. Name it to run it.")
    assignments = [*(assignments or []), *["allow_shrink=true"] * allow_shrink]
    parameters = _parameters(assignments, list(specs.values())) if specs else {}
    for name in workspace.specs.in_order(specs):
        if failed := [source for source in specs[name].plan.reads if statuses.get(source) in (FAILED, BAD_CALL)]:
            tell(f"{name}: not run, because {failed[0]} failed.")
            statuses[name] = FAILED
        else:
            own = {key: value for key, value in parameters.items() if key in specs[name].plan.defaults()}
            # An approval is in no plan's parameters, or the trigger form would offer a way around the question.
            statuses[name] = _run_one(workspace, specs[name], own | ({"approved": True} if approve else {}), dry_run)
    raise typer.Exit(next((status for status in (BAD_CALL, FAILED, HELD) if status in statuses.values()), 0))


def _run_one(workspace: TerminalWorkspace, spec: Spec[SpecModel], parameters: dict[str, Any], dry_run: bool) -> int:
    try:
        outcome = run_plan(workspace.context(spec, parameters, dry_run=dry_run))
    except (QuadflowError, OSError) as error:
        tell(f"{spec.name}: failed\n{error}")
        return exit_status(error)
    is_held = outcome["status"] == Status.HELD
    show(f"{spec.name}: {'parts are held' if is_held else outcome['status']} ({outcome['summary']})")
    for line in outcome.get("held", ()):
        tell(f"  {line}")
    return HELD if is_held else 0


def _parameters(assignments: list[str], specs: list[Spec[SpecModel]]) -> dict[str, Any]:
    defaults = {key: value for spec in specs for key, value in spec.plan.defaults().items()}
    parameters = {}
    for assignment in assignments:
        key, _, text = assignment.partition("=")
        if key not in defaults:
            raise UsageError(f"No spec of this run has a parameter {key!r}.{suggest(key, defaults)}")
        try:
            adapter = TypeAdapter(type(defaults[key]))
            is_json = isinstance(defaults[key], list | dict)
            parameters[key] = adapter.validate_json(text) if is_json else adapter.validate_python(text)
        except ValidationError as error:
            raise UsageError(f"--set {assignment}: {error.errors()[0]['msg']}.") from None
    return parameters


def up(port: Annotated[int, typer.Option(min=1, max=65535, help="The port on 127.0.0.1.")] = 8080) -> None:
    """Start Airflow on loopback with the project's DAGs. Ctrl-C stops it."""
    from quadflow.airflow.launcher import USER, LocalAirflow

    workspace = TerminalWorkspace()
    tell(f"Starting Airflow with {len(workspace.specs.names)} specs...")
    for number in _STOPPING:
        signal.signal(number, _interrupt_once)
    with suppress(KeyboardInterrupt), LocalAirflow(workspace.settings, port) as airflow:
        show(f"Airflow is at {airflow.url}\nLog in as {USER} with the password {airflow.password}")
        tell("Ctrl-C stops it.")
        airflow.serve_forever()
    tell("Airflow has stopped.")


def _interrupt_once(*_: object) -> None:
    """A second interruption would break off the stopping, and leave Airflow's processes behind."""
    for number in _STOPPING:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt
