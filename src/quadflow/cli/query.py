"""The command that answers SPARQL."""

import json
import sys
from collections.abc import Mapping, Sequence
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Literal, Protocol

import typer
from pyoxigraph import Literal as RdfLiteral
from pyoxigraph import NamedNode, QueryBoolean, QueryResultsFormat, QueryTriples, RdfFormat

from quadflow.cli.terminal import TerminalProgress, show, show_table
from quadflow.cli.workspace import TerminalWorkspace
from quadflow.core.settings import ONTOLOGIES
from quadflow.errors import DataError, UsageError
from quadflow.rdf.vocabulary import shorten
from quadflow.runtime.registry import kinds

if TYPE_CHECKING:
    from quadflow.datasets.version import Quads
    from quadflow.query.local import Answer

_RESULT_FORMATS = {
    "csv": QueryResultsFormat.CSV,
    "tsv": QueryResultsFormat.TSV,
    "json": QueryResultsFormat.JSON,
    "xml": QueryResultsFormat.XML,
}
_GRAPH_FORMATS = {
    "ntriples": RdfFormat.N_TRIPLES,
    "turtle": RdfFormat.TURTLE,
    "json": RdfFormat.JSON_LD,
    "xml": RdfFormat.RDF_XML,
}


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
        list[str] | None, typer.Option("--dataset", metavar="NAME", help="Ask only this one. Repeatable.")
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
        bool, typer.Option("--explain", help="Print the federation's plan or the nodegroup's SPARQL, and ask nothing.")
    ] = False,
) -> None:
    """Answer a SPARQL query over the union of the datasets. The specs' prefixes need no declaring."""
    if (sparql is None) == (nodegroup is None):
        raise UsageError("Give either a SPARQL query or --nodegroup.")
    if constraints and not nodegroup:
        raise UsageError("--constraints belongs to --nodegroup.")
    if not federation and (user or partial):
        raise UsageError("--as and --partial belong to --federation.")
    if explain and not (federation or nodegroup):
        raise UsageError("--explain belongs to --federation or --nodegroup.")
    workspace = TerminalWorkspace()
    live = _live_sources(workspace, federation, user, partial) if federation else None
    wanted = datasets or (live.datasets if live else None)
    names = workspace.built_names() if wanted is None else [workspace.dataset_name(name) for name in wanted]
    prefixes = live.prefixes if live else workspace.prefixes()
    sources = [workspace.catalog.read(name) for name in dict.fromkeys([*names, *[ONTOLOGIES] * bool(nodegroup)])]
    text, classes = sys.stdin.read() if sparql == "-" else sparql or "", dict[str, str]()
    if nodegroup:
        text, classes = _compiled(workspace, nodegroup, constraints, sources)
    if explain:
        show(live.explain(text, sources, classes) if live else text)
    elif live:
        _write(live.answer(text, sources, classes), format, prefixes)
    else:
        from quadflow.query.local import answer

        _write(answer(text, sources, prefixes, TerminalProgress()), format, prefixes)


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
    from quadflow.semtk.nodegroups.sparql import select_query

    schema = Schema(sources)
    try:
        nodegroup = NodegroupStore(workspace.settings.project).get(reference)
        text = select_query(constrained(nodegroup, json.loads(constraints or "[]"), schema), schema)
        return text, {node.variable: node.cls for node in nodegroup.nodes}
    except json.JSONDecodeError as error:
        raise UsageError(f"--constraints is not valid JSON: {error}.") from None
    except DataError as error:
        raise UsageError(str(error)) from None


def _write(result: "Answer", format: str | None, prefixes: dict[str, str]) -> None:
    formats = _GRAPH_FORMATS if isinstance(result, QueryTriples) else {"table": None, **_RESULT_FORMATS}
    if format and format not in formats:
        raise UsageError(f"This query's answer cannot be written as {format}. Choose from {', '.join(formats)}.")
    if isinstance(result, QueryTriples):
        result.serialize(sys.stdout.buffer, _GRAPH_FORMATS[format or "ntriples"])
    elif format and format != "table":
        result.serialize(sys.stdout.buffer, _RESULT_FORMATS[format])
    elif isinstance(result, QueryBoolean):
        show(str(bool(result)).lower())
    else:
        header = [variable.value for variable in result.variables]
        show_table(header, ([_shown(term, prefixes) for term in solution] for solution in result))


def _shown(term: object, prefixes: dict[str, str]) -> str:
    if isinstance(term, NamedNode):
        return shorten(term.value, prefixes)
    return term.value if isinstance(term, RdfLiteral) else str(term or "")
