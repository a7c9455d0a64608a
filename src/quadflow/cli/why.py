"""The command that traces a statement."""

from typing import Annotated, Literal

import typer

from quadflow.cli.terminal import FAILED, show, write
from quadflow.cli.workspace import TerminalWorkspace


def why(
    subject: Annotated[str, typer.Argument(metavar="S", help="An IRI or a prefixed name.", show_default=False)],
    predicate: Annotated[str, typer.Argument(metavar="P", help="The same, or `a`.", show_default=False)],
    value: Annotated[str, typer.Argument(metavar="O", help="The same, or a literal or its text.", show_default=False)],
    datasets: Annotated[
        list[str] | None, typer.Option("--dataset", metavar="NAME[@VERSION]", help="Look only in this one. Repeatable.")
    ] = None,
    limit: Annotated[int, typer.Option(help="The most statements to explain.")] = 50,
    format: Annotated[Literal["text", "json"], typer.Option(help="A tree to read, or the same as data.")] = "text",
) -> None:
    """Trace a statement to the files, rows and rules that made it. Exits with 1 if no dataset has it."""
    import msgspec

    from quadflow.runtime.why import tracer

    explanation = tracer.why(TerminalWorkspace(), [subject, predicate, value], datasets or None, limit)
    if format == "text":
        show(str(explanation))
    else:
        write([msgspec.json.format(msgspec.json.encode(explanation)), b"\n"])
    if not explanation.found:
        raise typer.Exit(FAILED)
