"""The commands. Each imports what it needs when it runs, so that `--help` and small jobs start quickly."""

import os
import sys
from collections.abc import Callable

import typer

from quadflow.cli import datasets, hooks, project, query, running
from quadflow.cli.terminal import exit_status, tell
from quadflow.errors import QuadflowError
from quadflow.kinds.cache import commands as caches
from quadflow.kinds.link import commands as links
from quadflow.kinds.map import commands as mapping

app = typer.Typer(
    help="Keeps RDF knowledge graphs up to date with Apache Airflow.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # Those would print local variables, and with them credentials.
)
_PANELS: dict[str, list[Callable[..., None]]] = {
    "Project": [project.init, project.check, project.schema, running.run, running.up, hooks.hook],
    "Data": [datasets.export, query.query, datasets.status, datasets.history, datasets.diff, datasets.restore],
    "Mapping": [mapping.shapes, mapping.preview, mapping.rejects, caches.precheck],
    "Caches": [caches.caches, caches.serve_generators],
    "Links": [links.explain, links.links, links.verdicts],
}
for panel, commands in _PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)


def main() -> None:
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        app(prog_name="quadflow")
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (QuadflowError, OSError) as error:
        tell(str(error))
        sys.exit(exit_status(error))
