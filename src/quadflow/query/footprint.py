"""What a SPARQL query can touch, so that only those statements need loading."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl
from pyoxigraph import Store
from rdflib import URIRef
from rdflib.paths import AlternativePath, InvPath, MulPath, SequencePath
from rdflib.plugins.sparql.algebra import translatePath, translatePName, translatePrologue, traverse
from rdflib.plugins.sparql.parser import parseQuery
from rdflib.plugins.sparql.parserutils import CompValue

from quadflow.query.loading import load


@dataclass(frozen=True)
class Footprint:
    predicates: frozenset[str] | None  # None stands for all of them.
    named_graphs: bool

    def load(self, store: Store, quads: pl.DataFrame) -> None:
        """Those of the quads that the query can touch."""
        needed = quads if self.predicates is None else quads.filter(pl.col("p").is_in(list(self.predicates)))
        load(store, needed, named_graphs=self.named_graphs)


def syntax_nodes(query: str, prefixes: dict[str, str]) -> list[CompValue] | None:
    """All nodes of the query's tree, the root first, with IRIs in full. None if rdflib cannot parse it."""
    try:
        declarations, body = parseQuery(query)
        prologue = translatePrologue(declarations, None, {})
        namespaces = prefixes | {
            declaration.prefix or "": str(prologue.absolutize(declaration.iri))
            for declaration in declarations
            if declaration.name == "PrefixDecl"
        }
        body = traverse(body, visitPost=lambda node: _expand(node, namespaces) or translatePName(node, prologue))
        return list(_nodes(traverse(body, visitPost=translatePath)))
    except Exception:  # The engine knows syntax that rdflib does not, and words the error if there is one.
        return None


def footprint(query: str, prefixes: dict[str, str]) -> Footprint:
    if (nodes := syntax_nodes(query, prefixes)) is None:
        return Footprint(None, True)
    kinds = {node.name for node in nodes}
    named_graphs = bool(kinds & {"GraphGraphPattern", "DatasetClause"})
    paths = [path for node in nodes if node.name == "TriplesBlock" for terms in node.triples for path in terms[1::3]]
    found = [iri for path in paths for iri in _predicates(path)]
    # `GRAPH ?g {}` sees a graph through any of its statements.
    needs_all = None in found or "DescribeQuery" in kinds or "GraphGraphPattern" in kinds
    predicates = None if needs_all else frozenset(f"<{iri}>" for iri in found)
    return Footprint(predicates, named_graphs)


def _expand(node: Any, namespaces: dict[str, str]) -> URIRef | None:
    if isinstance(node, CompValue) and node.name == "pname":
        return URIRef(namespaces[node.prefix or ""] + (node.localname or "").replace("\\", ""))
    return None


def _nodes(tree: Any) -> Iterator[CompValue]:
    if isinstance(tree, CompValue):
        yield tree
        tree = list(tree.values())
    if not isinstance(tree, str) and hasattr(tree, "__iter__"):
        for child in tree:
            yield from _nodes(child)


def _predicates(path: Any) -> Iterator[str | None]:
    """None where any statement may matter: a variable, a negation, or a path that can have length zero."""
    if isinstance(path, URIRef):
        yield str(path)
    elif isinstance(path, SequencePath | AlternativePath):
        for step in path.args:
            yield from _predicates(step)
    elif isinstance(path, InvPath):
        yield from _predicates(path.arg)
    elif isinstance(path, MulPath) and not path.zero:
        yield from _predicates(path.path)
    else:
        yield None
