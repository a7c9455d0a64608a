"""Commands for datasets and their versions."""

import sys
from typing import Annotated

import typer

from quadflow.cli.project import Names
from quadflow.cli.terminal import HELD, show, show_table, tell, write
from quadflow.cli.workspace import TerminalWorkspace
from quadflow.errors import NotBuiltError, UsageError
from quadflow.rdf.formats import Syntax
from quadflow.runtime import ownership
from quadflow.runtime.timings import VersionTimings, described

Name = Annotated[str, typer.Argument(metavar="NAME", help="A dataset.", show_default=False)]
_TIME = "%Y-%m-%d %H:%M:%S"


def export(
    names: Annotated[list[str], typer.Argument(metavar="NAME...", help="Datasets.", show_default=False)],
    format: Annotated[Syntax, typer.Option(help="N-Triples and Turtle drop graph names.")] = "ntriples",
    version: Annotated[int | None, typer.Option(min=0, help="An older version of one dataset.")] = None,
) -> None:
    """Print datasets, sorted and distinct."""
    write(TerminalWorkspace().export(names, format, version))


def status(names: Names = None) -> None:
    """Show each spec's dataset, and what needs attention."""
    from quadflow.runtime.status import status_of

    workspace = TerminalWorkspace()
    statuses = [status_of(workspace, name) for name in workspace.selected(names)]
    rows = []
    for spec in statuses:
        figures = [[latest.number, spec.parts, latest.size, f"{latest.time:{_TIME}}"] for latest in spec.versions]
        rows.append([spec.name, spec.kind, spec.state, *(figures[0] if figures else [""] * 4)])
    show_table(["spec", "kind", "state", "version", "parts", "quads", "committed (UTC)"], rows)
    for spec in statuses:
        for note in spec.attention:
            show(f"{spec.name}: {note}")
    if not names:
        for line in workspace.orphans():
            show(line)
    if any(spec.held for spec in statuses):
        raise typer.Exit(HELD)


def history(name: Name) -> None:
    """List a dataset's versions, newest first, with the duration and counts of the steps that made each."""
    workspace = TerminalWorkspace()
    entries = workspace.catalog.dataset(workspace.dataset_name(name)).history()
    timings, rows = VersionTimings(workspace.storage, name), []
    for entry in entries:
        steps = described(timings.load(entry.number))
        rows.append([entry.number, f"{entry.time:{_TIME}}", entry.size, entry.summary, entry.run, steps])
    show_table(["version", "committed (UTC)", "quads", "change", "run", "steps"], rows)


def diff(
    name: Name,
    old: Annotated[int | None, typer.Argument(min=0, help="By default the version before the last change.")] = None,
    new: Annotated[int | None, typer.Argument(min=0, help="By default the current version.")] = None,
) -> None:
    """Print the statements removed (-) and added (+) between two versions."""
    import polars as pl

    from quadflow.datasets.changes import changes
    from quadflow.rdf.sorting import sorted_quads
    from quadflow.rdf.spelling import line_bytes, lines

    workspace = TerminalWorkspace()
    dataset = workspace.catalog.dataset(workspace.dataset_name(name))
    after = dataset.current() if new is None else dataset.at(new)
    if not after.exists:
        raise NotBuiltError.of(name)
    if old is None:
        old = next((entry.number for entry in dataset.history() if entry.data_id != after.data_id), -1)
    added = total = 0
    for frame in sorted_quads(changes([dataset.at(old)], [after])):
        signs = frame["added"].replace_strict({True: "+ ", False: "- "}, return_dtype=pl.String)
        write([line_bytes(signs + lines(frame, graphs=True))])
        added, total = added + int(frame["added"].sum()), total + frame.height
    tell(f"{'Nothing' if old < 0 else f'Version {old}'} to {after.number}: {added:,} added, {total - added:,} removed")


def restore(
    name: Name,
    version: Annotated[int | None, typer.Argument(min=0, help="From `quadflow history`.", show_default=False)] = None,
    release: Annotated[bool, typer.Option("--release", help="Let runs change the dataset again.")] = False,
) -> None:
    """Make an old version current, and keep the dataset there until it is released."""
    if release == (version is not None):
        raise UsageError("Give either a version or --release.")
    workspace = TerminalWorkspace()
    dataset = workspace.catalog.dataset(workspace.dataset_name(name))
    if version is None:
        dataset.release()
        show(f"{name}: released; its next run brings it up to date")
    else:
        restored = dataset.restore(version)
        show(f"{name}: version {restored.number} is a copy of version {version}")
        tell(
            f"Runs leave it so until `quadflow restore {name} --release`. Its next run in Airflow wakes what reads it."
        )


def rename(
    old: Annotated[str, typer.Argument(help="The name that the spec had.", show_default=False)],
    new: Annotated[str, typer.Argument(help="The name that it has now, or is about to get.", show_default=False)],
) -> None:
    """Give a spec's stored state to its new name: its dataset with all versions, verdicts, archives and records."""
    workspace = TerminalWorkspace()
    folders = ownership.rename(workspace.catalog, old, new)
    show(f"{new}: has taken over the {ownership.describe_state(folders)} of {old}")
    if old in workspace.specs.files:
        tell(f"Now rename {workspace.specs.files[old][0]} too, and change the name in the specs that read it.")


def drop(
    name: Annotated[str, typer.Argument(help="A spec, whether or not its file still exists.", show_default=False)],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first, even in a terminal.")] = False,
) -> None:
    """Remove a spec's stored state for good: its dataset with all versions, verdicts, archives and records."""
    workspace = TerminalWorkspace()
    what = ownership.describe_state(ownership.state_of(workspace.catalog, name))
    if sys.stdin.isatty() and not yes:
        typer.confirm(f"Remove the {what} of {name} for good?", abort=True, err=True)
    ownership.drop(workspace.catalog, name)
    show(f"{name}: dropped its {what}")


def claim() -> None:
    """Hand the storage over to the chosen environment. Runs in any other are then refused."""
    workspace = TerminalWorkspace()
    workspace.specs.require_shared()
    assert workspace.storage.claim
    workspace.storage.claim.take()
    name = workspace.settings.environment
    show(f"{workspace.storage.uri} belongs to {f'the environment {name!r}' if name else 'the default environment'}")
