"""The commands. Each imports what it needs when it runs, so that `--help` and small jobs start quickly."""

import atexit
import functools
import gc
import inspect
import os
import sys
from collections.abc import Callable
from pkgutil import resolve_name
from typing import Annotated, Any

import typer

from quadflow.cli import datasets, hooks, project, query, running, testing, validate, why
from quadflow.cli.terminal import exit_status, tell
from quadflow.core.settings import ENVIRONMENT_VARIABLE
from quadflow.errors import QuadflowError
from quadflow.runtime.registry import kinds

app = typer.Typer(
    help="Keeps RDF knowledge graphs up to date with Apache Airflow.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # Those would print local variables, and with them credentials.
)
_PANELS: dict[str, list[Callable[..., None]]] = {
    "Project": [project.init, project.check, project.schema, testing.test, running.run, running.up, hooks.hook],
    "Data": [
        datasets.export,
        query.query,
        validate.validate,
        why.why,
        datasets.status,
        datasets.history,
        datasets.diff,
        datasets.restore,
    ],
    "Stored state": [datasets.rename, datasets.drop, datasets.claim],
}
_Environment = Annotated[
    str | None,
    typer.Option("--env", metavar="NAME", help="An environment of include/quadflow.yaml. By default QUADFLOW_ENV."),
]
_IN_NO_ENVIRONMENT = (project.init, project.schema, testing.test)


@app.callback()
def _choose_environment(env: _Environment = None) -> None:
    if env is not None:
        os.environ[ENVIRONMENT_VARIABLE] = env  # So it also holds in the processes that a command starts.


def _with_environment(command: Callable[..., None]) -> Callable[..., None]:
    """The command with the option `--env`, which may thus stand before or after its name."""

    @functools.wraps(command)
    def in_environment(*, env: str | None, **options: Any) -> None:
        _choose_environment(env)
        command(**options)

    signature = inspect.signature(command)
    option = inspect.Parameter("env", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=_Environment)
    in_environment.__signature__ = signature.replace(parameters=[*signature.parameters.values(), option])  # type: ignore[attr-defined]
    return in_environment


for kind in kinds().values():
    _PANELS.setdefault(kind.panel, []).extend(map(resolve_name, kind.commands))
for panel, commands in _PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command if command in _IN_NO_ENVIRONMENT else _with_environment(command))


def main() -> None:
    _spare_full_collections()
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        app(prog_name="quadflow")
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (QuadflowError, OSError) as error:
        tell(str(error))
        sys.exit(exit_status(error))


def _spare_full_collections() -> None:
    """A full garbage collection walks all that was imported and loaded, which a command keeps until it ends."""
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, 1000)
    atexit.register(gc.freeze)  # Python would collect once more as it exits.
