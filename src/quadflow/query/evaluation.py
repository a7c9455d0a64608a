"""Answering one query from an index on disk. This runs in a worker, and imports little so that one starts quickly."""

import io
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import IO, Any
from xml.parsers import expat

from pyoxigraph import NamedNode, QueryBoolean, QueryResultsFormat, QuerySolutions, QueryTriples, RdfFormat, Store

from quadflow.errors import UsageError
from quadflow.query.checks import check_query
from quadflow.query.workers import LimitError

STORE = "store"
MOST_ANSWER_BYTES = 2 << 30
# By media type, the preferred one first.
RESULT_FORMATS = {
    "application/sparql-results+json": QueryResultsFormat.JSON,
    "application/sparql-results+xml": QueryResultsFormat.XML,
    "text/csv": QueryResultsFormat.CSV,
    "text/tab-separated-values": QueryResultsFormat.TSV,
    "application/json": QueryResultsFormat.JSON,
    "application/xml": QueryResultsFormat.XML,
}
GRAPH_FORMATS = {
    "text/turtle": RdfFormat.TURTLE,
    "application/n-triples": RdfFormat.N_TRIPLES,
    "application/rdf+xml": RdfFormat.RDF_XML,
    "application/ld+json": RdfFormat.JSON_LD,
    "application/json": RdfFormat.JSON_LD,
    "application/xml": RdfFormat.RDF_XML,
    "text/n3": RdfFormat.TURTLE,
}


class NotAcceptableError(UsageError):
    """An answer cannot be written in any format that the client takes."""


@dataclass(frozen=True)
class Query:
    text: str
    prefixes: dict[str, str] = field(default_factory=dict)
    # The media types for rows and for triples; None where the client takes none.
    result_type: str | None = "application/sparql-results+json"
    graph_type: str | None = "text/turtle"
    # If either is given, the two replace the query's own FROM and FROM NAMED.
    default_graphs: tuple[str, ...] = ()
    named_graphs: tuple[str, ...] = ()

    def media_type(self, kind: type) -> str:
        media_type, offered = (
            (self.graph_type, GRAPH_FORMATS) if kind is QueryTriples else (self.result_type, RESULT_FORMATS)
        )
        if media_type is None:
            raise NotAcceptableError(f"This query's answer can be sent as {', '.join(offered)}.")
        return media_type

    @property
    def options(self) -> dict[str, Any]:
        """For `Store.query`."""
        if not (self.default_graphs or self.named_graphs):
            return {"prefixes": self.prefixes}
        try:
            default, named = (list(map(NamedNode, iris)) for iris in (self.default_graphs, self.named_graphs))
        except ValueError as error:
            raise UsageError(f"A graph's name is not an IRI: {error}.") from None
        return {"prefixes": self.prefixes, "default_graph": default, "named_graphs": named}


def evaluate(query: Query, index: Path, target: Path) -> str:
    """Write the whole answer to a file, so that a failure midway cannot pass for a short result. Returns its type."""
    query.media_type(check_query(query.text, query.prefixes))
    try:
        with _CappedFile(target, "w+") as file:
            return write_answer(query, _opened(index).query(query.text, **query.options), file)
    except RuntimeError as error:
        raise UsageError(f"The query cannot be answered: {error}.") from None


def write_answer(query: Query, answer: QuerySolutions | QueryBoolean | QueryTriples, file: IO[bytes]) -> str:
    """Into an empty file that can be read back. Returns the media type."""
    media_type = query.media_type(type(answer))
    if isinstance(answer, QueryTriples):
        answer.serialize(file, GRAPH_FORMATS[media_type])
    else:
        answer.serialize(file, RESULT_FORMATS[media_type])
    if media_type.endswith("xml"):  # Oxigraph writes even what XML cannot express.
        file.seek(0)
        try:
            expat.ParserCreate(namespace_separator=" ").ParseFile(file)
        except expat.ExpatError:
            raise NotAcceptableError(
                "XML cannot express this answer: it has a control character, or a property that does not end in a "
                "name. Ask for JSON or Turtle."
            ) from None
    return media_type


class _CappedFile(io.FileIO):
    def write(self, content: Any) -> int:
        if self.tell() > MOST_ANSWER_BYTES:
            raise LimitError(f"The answer is larger than {MOST_ANSWER_BYTES >> 30} GB. Use `quadflow export`.")
        return super().write(content)


@lru_cache(maxsize=2)
def _opened(index: Path) -> Store:
    return Store.read_only(str(index / STORE))
