"""Answering one query from an index on disk. This runs in a worker, and imports little so that one starts quickly."""

from dataclasses import dataclass
from typing import IO, Any
from xml.parsers import expat

from pyoxigraph import NamedNode, QueryBoolean, QueryResultsFormat, QuerySolutions, QueryTriples, RdfFormat

from quadflow.errors import UsageError
from quadflow.query.request import QueryRequest
from quadflow.sparql.formats import NotAcceptableError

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


@dataclass(frozen=True)
class Query(QueryRequest):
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
