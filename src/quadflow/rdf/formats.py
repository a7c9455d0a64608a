"""The RDF syntaxes that quadflow reads and writes, by file extension."""

from typing import Literal

from pyoxigraph import RdfFormat

RDF_FORMATS = {
    "ttl": RdfFormat.TURTLE,
    "nt": RdfFormat.N_TRIPLES,
    "nq": RdfFormat.N_QUADS,
    "trig": RdfFormat.TRIG,
    "rdf": RdfFormat.RDF_XML,
    "owl": RdfFormat.RDF_XML,
    "jsonld": RdfFormat.JSON_LD,
}

Syntax = Literal["ntriples", "nquads", "turtle", "trig", "jsonld"]
SYNTAXES: dict[str, Syntax] = {"nt": "ntriples", "nq": "nquads", "ttl": "turtle", "trig": "trig", "jsonld": "jsonld"}
LINE_SYNTAXES = ("ntriples", "nquads")  # The others abbreviate with prefixes.
GRAPH_SYNTAXES = ("nquads", "trig", "jsonld")  # The others drop graph names.
