"""The command that answers SPARQL."""

import json
import sys
from collections.abc import Mapping, Sequence
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Literal, Protocol

import typer

from quadflow.cli.terminal import show, show_table, write
from quadflow.cli.workspace import TerminalWorkspace
from quadflow.core.settings import ONTOLOGIES
from quadflow.errors import DataError, UsageError
from quadflow.rdf.terms import text_of
from quadflow.rdf.vocabulary import shorten
from quadflow.runtime.registry import kinds
from quadflow.sparql.formats import ROW_FORMATS, TRIPLE_FORMATS

if TYPE_CHECKING:
    from quadflow.datasets.version import Quads
    from quadflow.sparql.engine.answers import Answer


class LiveSources(Protocol):
    """What a spec adds to a query. Its kind's `query_command` makes one of the workspace, spec, user and `partial`."""

    @property
    def datasets(self) -> list[str] | None:
        """The datasets that its queries read by default. None stands for all that are built."""

    @property
    def prefixes(self) -> dict[str, str]: ...

    def answer(self, text: str, sources: Sequence["Quads"], classes: Mapping[str, str]) -> "Answer":
        """`classes` has the class of each variable, if the query is a nodegroup's."""

    def explain(self, text: str, sources: Sequence["Quads"], classes: Mapping[str, str]) -> str: ...


def query(
    sparql: Annotated[
        str | None, typer.Argument(metavar="[SPARQL]", help="The query, or - to read it from standard input.")
    ] = None,
    format: Annotated[
        Literal["table", "csv", "tsv", "json", "xml", "ntriples", "turtle"] | None,
        typer.Option(help="By default a table, or N-Triples for CONSTRUCT and DESCRIBE.", show_default=False),
    ] = None,
    datasets: Annotated[
        list[str] | None, typer.Option("--dataset", metavar="NAME[@VERSION]", help="Ask only this one. Repeatable.")
    ] = None,
    nodegroup: Annotated[
        str | None, typer.Option(metavar="FILE", help="Ask a SemTK nodegroup: a file, or an id in include/nodegroups/.")
    ] = None,
    constraints: Annotated[
        str | None, typer.Option(metavar="JSON", help="The nodegroup's runtime constraints, as SemTK writes them.")
    ] = None,
    federation: Annotated[
        str | None, typer.Option(metavar="NAME", help="Ask this federation's live sources as well.")
    ] = None,
    user: Annotated[
        str | None, typer.Option("--as", metavar="USER", help="Whose neighbourhood of things to ask.")
    ] = None,
    partial: Annotated[
        bool, typer.Option("--partial", help="Answer without the live sources that fail, and list them.")
    ] = False,
    explain: Annotated[
        bool,
        typer.Option(
            "--explain",
            help="Print the query's steps and their rows in place of the answer. "
            "For a federation print its plan, and for a nodegroup its SPARQL, and ask nothing.",
        ),
    ] = False,
) -> None:
    """Answer a SPARQL query over the union of the datasets. The specs' prefixes need no declaring."""
    from quadflow.query.session import read_datasets

    if (sparql is None) == (nodegroup is None):
        raise UsageError("Give either a SPARQL query or --nodegroup.")
    if constraints and not nodegroup:
        raise UsageError("--constraints belongs to --nodegroup.")
    if not federation and (user or partial):
        raise UsageError("--as and --partial belong to --federation.")
    workspace = TerminalWorkspace()
    live = _live_sources(workspace, federation, user, partial) if federation else None
    prefixes = live.prefixes if live else workspace.prefixes()
    sources = read_datasets(workspace, datasets or (live.datasets if live else None))
    text, classes = sys.stdin.read() if sparql == "-" else sparql or "", dict[str, str]()
    if nodegroup:
        if all(source.name != ONTOLOGIES for source in sources):
            sources.append(workspace.catalog.read(ONTOLOGIES))
        text, classes = _compiled(workspace, nodegroup, constraints, sources)
    if explain and live:
        show(live.explain(text, sources, classes))
    elif explain and nodegroup:
        show(text)
    elif live:
        _write(live.answer(text, sources, classes), format, prefixes)
    else:
        _ask(text, sources, prefixes, format, explain)


def _ask(text: str, sources: list["Quads"], prefixes: dict[str, str], format: str | None, explain: bool) -> None:
    from quadflow.sparql.engine.answers import answer
    from quadflow.sparql.engine.trace import Trace
    from quadflow.sparql.parser import parse

    parsed = parse(text, prefixes)
    _check_format(format, makes_triples=parsed.makes_triples)
    if not explain:
        _write(answer(parsed, sources), format, prefixes)
        return
    trace = Trace(prefixes)
    try:
        answer(parsed, sources, trace=trace)
    finally:  # The steps of a query that was stopped show why.
        show(str(trace))


def _live_sources(workspace: TerminalWorkspace, name: str, user: str | None, partial: bool) -> LiveSources:
    spec = workspace.specs.outline(name).model
    if not (hook := kinds()[spec.kind].query_command):
        raise UsageError(f"The spec {name!r} is of the kind {spec.kind}, not a federation.")
    live: LiveSources = resolve_name(hook)(workspace, spec, user, partial)
    return live


def _compiled(
    workspace: TerminalWorkspace, reference: str, constraints: str | None, sources: list["Quads"]
) -> tuple[str, dict[str, str]]:
    """The nodegroup's SPARQL, and the class of each of its nodes."""
    from quadflow.semtk.nodegroups.constraints import constrained
    from quadflow.semtk.nodegroups.reading import NodegroupStore
    from quadflow.semtk.nodegroups.schema import Schema
    from quadflow.semtk.nodegroups.sparql import query_of

    schema = Schema(sources)
    try:
        nodegroup = NodegroupStore(workspace.settings.project).get(reference)
        text = query_of(constrained(nodegroup, json.loads(constraints or "[]"), schema), schema)
        return text, {node.variable: node.cls for node in nodegroup.nodes}
    except json.JSONDecodeError as error:
        raise UsageError(f"--constraints is not valid JSON: {error}.") from None
    except DataError as error:
        raise UsageError(str(error)) from None


def _check_format(format: str | None, *, makes_triples: bool) -> None:
    formats = dict.fromkeys(TRIPLE_FORMATS.values() if makes_triples else ["table", *ROW_FORMATS.values()])
    if format and format not in formats:
        raise UsageError(f"This query's answer cannot be written as {format}. Choose from {', '.join(formats)}.")


def _write(result: "Answer", format: str | None, prefixes: dict[str, str]) -> None:
    from quadflow.sparql.engine.answers import Triples
    from quadflow.sparql.results import serialize

    _check_format(format, makes_triples=isinstance(result, Triples))
    if isinstance(result, Triples) or format not in (None, "table"):
        write(serialize(result, format or "ntriples"))
    elif isinstance(result, bool):
        show(str(result).lower())
    else:
        show_table(result.frame.columns, ([_cell(term, prefixes) for term in row] for row in result.frame.iter_rows()))


def _cell(term: str | None, prefixes: dict[str, str]) -> str:
    if term is None:
        return ""
    return shorten(term[1:-1], prefixes) if term.startswith("<") else text_of(term)
