"""Descriptions of things written briefly, and asking a federation in this process."""

from collections import Counter
from dataclasses import dataclass

import polars as pl
from pyoxigraph import QueryBoolean, QueryTriples

from quadflow.core.text import InputFile
from quadflow.federation.answering import FederatedQuery, Federation
from quadflow.federation.report import QueryReport
from quadflow.federation.vocabulary import PREFIXES
from quadflow.rdf.files import quad_frames
from quadflow.rdf.parser import RdfFile
from quadflow.rdf.vocabulary import PREFIXES as COMMON
from quadflow.runtime.registry import open_specs
from quadflow.sparql.engine.answers import Rows, Triples
from quadflow.sparql.engine.sources import FrameSource
from quadflow.sparql.parser import parse
from support.projects import EX, short

HEADER = "".join(f"@prefix {name}: <{iri}> .\n" for name, iri in (COMMON | PREFIXES | {"ex": EX}).items())
VALUES = "SELECT ?t ?x { ?t wot:providesInteractionPattern/core:hasValue/core:literalValue ?x }"
PLAIN = '[ map:key "value" ; map:predicate core:literalValue ]'


def value(oid, pid="temp", mappings=PLAIN, href=None, link=""):
    """A live value in VICINITY's vocabulary, with the property that holds it."""
    return f"""
    ex:{oid} wot:providesInteractionPattern ex:{oid}-{pid} .
    ex:{oid}-{pid} wot:interactionName "{pid}" ; core:hasValue ex:{oid}-{pid}-v .
    ex:{oid}-{pid}-v a core:Value ; core:isDescribedBy ex:{oid}-{pid}-d .
    ex:{oid}-{pid}-d core:describes ex:{oid}-{pid}-v ; map:hasAccessMapping [
      map:mapsResourcesFrom [ wot:href "{href or f"/objects/{oid}/properties/{pid}"}" ; {link} ] ;
      {f"map:hasMapping {mappings}" if mappings else ""} ] .
    """


def federate(project, *descriptions, name="live", **keys):
    """A federation in which `ann` sees everything, unless the keys say otherwise."""
    project.write(f"include/things/{name}.ttl", HEADER + "".join(descriptions))
    project.spec(
        name, kind="federation", **{"things": f"include/things/{name}.ttl", "neighbourhoods": {"ann": "*"}} | keys
    )


def envelope(message, status=200):
    return {"error": status != 200, "statusCode": status, "statusCodeReason": "Reason.", "message": [message]}


def serve(http, oid, reply, pid="temp"):
    http.socket.listen(128)  # Many calls come at once.
    http.routes[f"/objects/{oid}/properties/{pid}"] = reply if callable(reply) else lambda _: reply


def graph_of(turtle):
    quads = quad_frames(RdfFile(InputFile.in_memory("all.ttl", turtle.encode())), "all")
    return FrameSource(pl.concat(quads))


def bag(answer):
    """An answer of quadflow's or of Oxigraph's in a form that can be compared. Blank nodes lose their labels."""

    def spelled(term):
        return None if term is None else "_" if str(term).startswith("_:") else short(str(term))

    if isinstance(answer, bool | QueryBoolean):
        return bool(answer)
    if isinstance(answer, Rows | Triples):
        answer = answer.frame.rows()
    rows = (
        ((triple.subject, triple.predicate, triple.object) for triple in answer)
        if isinstance(answer, QueryTriples)
        else answer
    )
    return Counter(tuple(map(spelled, row)) for row in rows)


@dataclass
class Asked:
    bag: Counter | bool | None
    report: QueryReport

    @property
    def rows(self):
        return sorted(self.bag.elements(), key=str)


def federation(project, name="live"):
    spec = open_specs(project.root).outline(name).model
    return Federation(
        spec, project.root, project.connection, [project.catalog.read(dataset) for dataset in spec.datasets or ()]
    )


def ask(project, text, user="ann", name="live", **options):
    live = project if isinstance(project, Federation) else federation(project, name)
    answer, report = live.ask(FederatedQuery(parse(text, live.spec.query_prefixes({})), user, **options))
    return Asked(None if answer is None else bag(answer), report)
