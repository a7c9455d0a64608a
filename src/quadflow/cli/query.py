"""The command that answers SPARQL."""

import sys
from typing import Annotated, Literal

import typer
from pyoxigraph import Literal as RdfLiteral
from pyoxigraph import NamedNode, QueryBoolean, QueryResultsFormat, QueryTriples, RdfFormat

from quadflow.cli.terminal import TerminalProgress, show, show_table, tell
from quadflow.cli.workspace import Workspace
from quadflow.errors import UsageError
from quadflow.rdf.vocabulary import shorten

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


def query(
    sparql: Annotated[str, typer.Argument(metavar="SPARQL", help="The query, or - to read it from standard input.")],
    format: Annotated[
        Literal["table", "csv", "tsv", "json", "xml", "ntriples", "turtle"] | None,
        typer.Option(help="By default a table, or N-Triples for CONSTRUCT and DESCRIBE.", show_default=False),
    ] = None,
    datasets: Annotated[
        list[str] | None, typer.Option("--dataset", metavar="NAME", help="Ask only this one. Repeatable.")
    ] = None,
) -> None:
    """Answer a SPARQL query over the union of the datasets. The specs' prefixes need no declaring."""
    from quadflow.query.local import answer

    workspace = Workspace()
    names = [workspace.dataset_name(name) for name in datasets] if datasets else _built(workspace)
    prefixes = workspace.prefixes()
    text = sys.stdin.read() if sparql == "-" else sparql
    result = answer(text, [workspace.catalog.read(name) for name in names], prefixes, TerminalProgress())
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


def _built(workspace: Workspace) -> list[str]:
    names = workspace.dataset_names
    built = [name for name in names if workspace.catalog.dataset(name).current().exists]
    for name in sorted({*names} - {*built}):
        tell(f"The dataset {name!r} has not been built yet, so it is no part of the answer.")
    return built


def _shown(term: object, prefixes: dict[str, str]) -> str:
    if isinstance(term, NamedNode):
        return shorten(term.value, prefixes)
    return term.value if isinstance(term, RdfLiteral) else str(term or "")
