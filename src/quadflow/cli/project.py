"""Commands for setting up and checking a project."""

import json
from importlib.resources import as_file, files
from pathlib import Path
from typing import Annotated

import typer

from quadflow.cli.terminal import BAD_CALL, show, tell
from quadflow.cli.workspace import TerminalWorkspace
from quadflow.errors import SpecError, UsageError
from quadflow.runtime.registry import dialects
from quadflow.specs.folder import SPECS_FOLDER
from quadflow.specs.schema import json_schema

Names = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[NAME]...",
        help="Specs; by default all. +NAME adds what it reads, and NAME+ what reads it.",
        show_default=False,
    ),
]


def init(
    folder: Annotated[Path | None, typer.Argument(help="Where; by default here.", show_default=False)] = None,
) -> None:
    """Make a project that runs. No file is overwritten."""
    root = folder or TerminalWorkspace().settings.project
    if any((root / SPECS_FOLDER).glob("*")):
        raise UsageError(f"{root} is a project already.")
    contents = {".gitignore": b".quadflow/\nout/\n", "include/spec.schema.json": _schema().encode()}
    with as_file(files("quadflow")) as package:
        for path in sorted((package / "starter").rglob("*.*")):
            if "__pycache__" not in path.parts:
                contents[path.relative_to(package / "starter").as_posix()] = path.read_bytes()
    for name, content in contents.items():
        if not (root / name).exists():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content)
            show(name)
    tell(f"Next: {f'cd {folder}, then ' if folder else ''}`quadflow run`, or `quadflow up` for Airflow.")


def check(names: Names = None) -> None:
    """Validate specs, offline."""
    workspace = TerminalWorkspace()
    is_sound = True
    for name in workspace.selected(names):
        try:
            workspace.specs.compile(name)
        except SpecError as error:
            tell(str(error))
            is_sound = False
        else:
            show(f"{name}: ok")
    if not names:
        _report_ontologies(workspace.settings.project)
    if not names and not workspace.settings.storage.startswith("s3://"):  # That would need a connection.
        for line in workspace.orphans():
            tell(line)
    if not is_sound:
        raise typer.Exit(BAD_CALL)


def _report_ontologies(project: Path) -> None:
    from quadflow.datasets.ontologies import Ontologies

    readable = Ontologies(project).readable
    for note in readable.notes:
        tell(note)
    for error in readable.errors:
        tell(f"{error} Only the specs that need the ontologies are stopped by it.")


def schema() -> None:
    """Print the JSON Schema of spec files, for editors."""
    print(_schema(), end="")


def _schema() -> str:
    return json.dumps(json_schema(dialects()), indent=1) + "\n"
