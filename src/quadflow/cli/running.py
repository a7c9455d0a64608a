"""Commands that run specs: here and now, or under Airflow."""

import signal
from contextlib import suppress
from typing import Annotated, Literal

import typer

from quadflow.cli.project import Names
from quadflow.cli.terminal import BAD_CALL, FAILED, HELD, exit_status, show, tell
from quadflow.cli.workspace import TerminalWorkspace
from quadflow.errors import UsageError
from quadflow.runtime.ordered_runs import NotRunError, Selection, run_specs
from quadflow.specs.plan import ALLOW_SHRINK, Outcome, Status

_STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run(
    names: Names = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would change, also downstream, and change nothing.")
    ] = False,
    format: Annotated[
        Literal["text", "markdown"], typer.Option(help="For a dry run. Markdown suits a pull request.")
    ] = "text",
    call_generators: Annotated[
        bool, typer.Option("--call-generators", help="Let a dry run call generators and things.")
    ] = False,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A parameter, as in Airflow's trigger form.")
    ] = None,
    allow_shrink: Annotated[bool, typer.Option("--allow-shrink", help="Short for --set allow_shrink=true.")] = False,
    approve: Annotated[bool, typer.Option("--approve", help="Give the approval that a publication asks for.")] = False,
) -> None:
    """Run specs here and now. With no name: all that write nothing remote, in dependency order."""
    if not dry_run and (call_generators or format != "text"):
        raise UsageError("--format and --call-generators belong to --dry-run.")
    workspace = TerminalWorkspace()
    selection = Selection.of(workspace.specs, names or (), with_downstream=dry_run)
    for error in selection.broken.values():
        tell(str(error))
    for name in selection.left_out:
        tell(f"{name}: left out, because it writes to a remote target. Name it to run it.")
    parameters = dict(assignment.partition("=")[::2] for assignment in assignments or ())
    if allow_shrink:
        parameters[ALLOW_SHRINK.name] = "true"
    statuses = {BAD_CALL} if selection.broken else set()
    if dry_run:
        statuses |= _dry_run(workspace, selection, parameters, approve, call_generators, format)
    else:
        endings = run_specs(workspace, selection.specs, parameters, approve=approve, broken=selection.broken)
        statuses.update(_report(name, ending) for name, ending in endings)
    raise typer.Exit(next((status for status in (BAD_CALL, FAILED, HELD) if status in statuses), 0))


def _dry_run(
    workspace: TerminalWorkspace,
    selection: Selection,
    parameters: dict[str, str],
    approve: bool,
    call_generators: bool,
    format: str,
) -> set[int]:
    """Show the findings, and return the exit status of each spec's real run."""
    from quadflow.cli.forecasts import as_markdown, show_forecast
    from quadflow.runtime.dry_run import forecasts
    from quadflow.sparql.notation import Notation

    notation, found = Notation(workspace.prefixes()), []
    for forecast in forecasts(
        workspace,
        selection.specs,
        parameters,
        approve=approve,
        call_generators=call_generators,
        broken=selection.broken,
    ):
        found.append(forecast)
        if format == "text":
            show_forecast(forecast, notation)
    if format == "markdown":
        show(as_markdown(found, selection.broken, selection.left_out, notation))
    failures = {exit_status(forecast.error) for forecast in found if forecast.error}
    return failures | {HELD for forecast in found if forecast.status == Status.HELD}


def _report(name: str, ending: Outcome | Exception) -> int:
    """Say how a run ended, and return the exit status for that."""
    if isinstance(ending, Exception):
        tell(f"{name}: {ending}" if isinstance(ending, NotRunError) else f"{name}: failed\n{ending}")
        return exit_status(ending)
    is_held = ending["status"] == Status.HELD
    show(f"{name}: {'parts are held' if is_held else ending['status']} ({ending['summary']})")
    for line in ending.get("held", ()):
        tell(f"  {line}")
    return HELD if is_held else 0


def up(port: Annotated[int, typer.Option(min=1, max=65535, help="The port on 127.0.0.1.")] = 8080) -> None:
    """Start Airflow on loopback with the project's DAGs. Ctrl-C stops it."""
    from quadflow.airflow.launcher import USER, LocalAirflow

    workspace = TerminalWorkspace()
    tell(f"Starting Airflow with {len(workspace.selected(None))} specs...")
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
