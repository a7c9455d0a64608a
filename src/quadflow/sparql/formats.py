"""The formats in which answers can be written, by media type with the preferred one first."""

from quadflow.errors import UsageError

ROW_FORMATS = {
    "application/sparql-results+json": "json",
    "application/sparql-results+xml": "xml",
    "text/csv": "csv",
    "text/tab-separated-values": "tsv",
    "application/json": "json",
    "application/xml": "xml",
}
TRIPLE_FORMATS = {
    "text/turtle": "turtle",
    "application/n-triples": "ntriples",
    "application/rdf+xml": "xml",
    "application/ld+json": "json",
    "application/json": "json",
    "application/xml": "xml",
    "text/n3": "turtle",
}


class NotAcceptableError(UsageError):
    """An answer that cannot be written in the format that was asked for."""
