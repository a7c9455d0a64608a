"""A query as a client sent it. The web server imports this before it forks, so Polars is imported late."""

from dataclasses import dataclass, field, replace
from typing import IO, TYPE_CHECKING

from quadflow.core.messages import excerpt
from quadflow.errors import UsageError
from quadflow.sparql.algebra import Graphs, Query, Term
from quadflow.sparql.formats import ROW_FORMATS, TRIPLE_FORMATS, NotAcceptableError
from quadflow.sparql.limits import LimitError
from quadflow.sparql.parser import parse, resolve

if TYPE_CHECKING:
    from quadflow.sparql.engine.answers import Answer

MOST_ANSWER_BYTES = 2 << 30


@dataclass(frozen=True)
class QueryRequest:
    text: str
    prefixes: dict[str, str] = field(default_factory=dict)
    # The media types for rows and for triples; None where the client takes none.
    result_type: str | None = "application/sparql-results+json"
    graph_type: str | None = "text/turtle"
    # If either is given, the two replace the query's own FROM and FROM NAMED.
    default_graphs: tuple[str, ...] = ()
    named_graphs: tuple[str, ...] = ()

    def parsed(self) -> Query:
        """Raises `UsageError` if the query is not valid, or if the client takes no format for its answer."""
        query = parse(self.text, self.prefixes)
        self._media_type(makes_triples=query.makes_triples)
        if not (self.default_graphs or self.named_graphs):
            return query
        return replace(query, graphs=Graphs(_graph_terms(self.default_graphs), _graph_terms(self.named_graphs)))

    def write(self, answer: "Answer", file: IO[bytes]) -> str:
        """Returns the media type."""
        from quadflow.sparql.engine.answers import Triples
        from quadflow.sparql.results import serialize

        makes_triples = isinstance(answer, Triples)
        media_type = self._media_type(makes_triples=makes_triples)
        for piece in serialize(answer, (TRIPLE_FORMATS if makes_triples else ROW_FORMATS)[media_type]):
            if file.tell() + len(piece) > MOST_ANSWER_BYTES:
                raise LimitError(f"The answer is larger than {MOST_ANSWER_BYTES >> 30} GB. Use `quadflow export`.")
            file.write(piece)
        return media_type

    def _media_type(self, *, makes_triples: bool) -> str:
        media_type = self.graph_type if makes_triples else self.result_type
        if media_type is None:
            offered = TRIPLE_FORMATS if makes_triples else ROW_FORMATS
            raise NotAcceptableError(f"This query's answer can be sent as {', '.join(offered)}.")
        return media_type


def _graph_terms(iris: tuple[str, ...]) -> tuple[Term, ...]:
    terms = []
    for iri in iris:
        try:
            terms.append(resolve(iri, None))
        except ValueError as error:
            raise UsageError(f"The graph name {excerpt(iri)} is not an IRI: {error}.") from None
    return tuple(terms)
