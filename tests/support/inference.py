"""Inference over statements in memory, written as Turtle and compared as short lines."""

import polars as pl
import pyoxigraph

from quadflow.core.progress import Progress
from quadflow.inference.reasoner import infer
from quadflow.inference.rules import Rule
from quadflow.rdf.vocabulary import PREFIXES
from quadflow.sparql.notation import Notation
from quadflow.sparql.parser import parse
from support.projects import EX

NAMESPACES = {**PREFIXES, "": EX}
HEAD = "".join(f"@prefix {prefix}: <{iri}> .\n" for prefix, iri in NAMESPACES.items())
SHOW = Notation(NAMESPACES)


class Stated:
    """A dataset of one part."""

    name = "data"

    def __init__(self, triples):
        rows = [("file", None, *triple) for triple in triples]
        self._rows = pl.DataFrame(rows, dict.fromkeys(["part", "g", "s", "p", "o"], pl.String), orient="row")
        self.predicates = dict(self._rows["p"].value_counts().iter_rows())

    def scan(self, predicates=None):
        rows = self._rows.lazy()
        return rows if predicates is None else rows.filter(pl.col("p").is_in(list(predicates)))


def triples_of(turtle):
    quads = pyoxigraph.parse(HEAD + turtle, pyoxigraph.RdfFormat.TURTLE)
    return {(str(quad.subject), str(quad.predicate), str(quad.object)) for quad in quads}


def lines(triples):
    return sorted(" ".join(map(SHOW, triple)) for triple in triples)


def reasoning(turtle, profile, queries=(), max_rounds=1000):
    parsed = [parse(query, NAMESPACES) for query in queries]
    rules = [Rule(f"query {n}", query.template, query.pattern, is_query=True) for n, query in enumerate(parsed, 1)]
    stated = [Stated(sorted(triples_of(turtle)))]
    return infer(stated, profile, rules, show=SHOW, progress=Progress(), scope="test", max_rounds=max_rounds)


def inferred(turtle, profile="owl-rl", queries=(), **options):
    """The new triples as sorted lines, in which a repeat would show."""
    with reasoning(turtle, profile, queries, **options) as result:
        return lines(row for frame in result.frames("inferred") for row in frame.select("s", "p", "o").iter_rows())
