"""The command that checks datasets against SHACL shapes."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from quadflow.cli.terminal import FAILED, show, write
from quadflow.cli.workspace import TerminalWorkspace


def validate(
    shapes: Annotated[list[str], typer.Argument(metavar="SHAPES...", help="RDF files with SHACL shapes.")],
    datasets: Annotated[
        list[str] | None, typer.Option("--dataset", metavar="NAME[@VERSION]", help="Check only this one. Repeatable.")
    ] = None,
    format: Annotated[
        Literal["text", "csv", "turtle"],
        typer.Option(help="A summary, a row for each result, or the standard validation report."),
    ] = "text",
) -> None:
    """Check the union of the datasets against SHACL shapes. Exits with 1 at a violation, and 2 for bad shapes."""
    from quadflow.runtime.validation import validate_datasets

    report = validate_datasets(TerminalWorkspace(), Path.cwd(), shapes, datasets or None)
    if format == "text":
        show(str(report))
    else:
        write(report.csv() if format == "csv" else report.turtle())
    if not report.passed:
        raise typer.Exit(FAILED)
