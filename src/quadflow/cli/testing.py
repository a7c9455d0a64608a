"""The command that runs a project's tests."""

import textwrap
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from quadflow.cli.terminal import BAD_CALL, FAILED, printable, show
from quadflow.cli.workspace import TerminalWorkspace
from quadflow.core.files import replacing

if TYPE_CHECKING:
    from quadflow.testing.running import CaseResult


def test(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]...", help="Tests, or specs for all theirs; by default all.", show_default=False),
    ] = None,
    update: Annotated[bool, typer.Option("--update", help="Record the present result as `triples`.")] = False,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Also write JUnit XML.")] = None,
) -> None:
    """Run the tests in include/tests/. They touch no real storage, source or target."""
    from quadflow.testing.running import Verdict, run_tests

    results = []
    for result in run_tests(TerminalWorkspace().settings.project, names or (), update=update):
        results.append(result)
        show(f"{result.name}: {result.verdict}")
        if result.message:
            show(textwrap.indent(result.message, "  "))
    verdicts = Counter(result.verdict for result in results)
    show(", ".join(f"{verdicts[verdict]:,} {verdict}" for verdict in Verdict if verdicts[verdict]))
    if junit:
        with replacing(junit.resolve()) as file:
            file.write(_junit(results))
    if verdicts[Verdict.BROKEN] or verdicts[Verdict.FAILED]:
        raise typer.Exit(BAD_CALL if verdicts[Verdict.BROKEN] else FAILED)


def _junit(results: list["CaseResult"]) -> bytes:
    from xml.etree.ElementTree import Element, SubElement, tostring

    from quadflow.testing.running import Verdict

    tags = {Verdict.FAILED: "failure", Verdict.BROKEN: "error"}
    totals = {f"{tag}s": str(sum(result.verdict == verdict for result in results)) for verdict, tag in tags.items()}
    suites = Element("testsuites")
    seconds = f"{sum(result.seconds for result in results):.3f}"
    suite = SubElement(suites, "testsuite", totals, name="quadflow", tests=str(len(results)), time=seconds)
    for result in results:
        names = {"name": printable(result.name), "file": printable(result.file)}
        case = SubElement(suite, "testcase", names, classname="quadflow", time=f"{result.seconds:.3f}")
        if result.verdict in tags:
            message = printable(result.message)  # XML has no way to hold a control character.
            SubElement(case, tags[result.verdict], message=message.partition("\n")[0]).text = message
    return bytes(tostring(suites, "utf-8", xml_declaration=True)) + b"\n"
