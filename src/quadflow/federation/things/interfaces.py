"""What VICINITY's Gateway API Services answer: a TED, a plan, and a resource's description."""

from collections.abc import Iterator
from itertools import count

from pyoxigraph import Literal, RdfFormat, parse, serialize

from quadflow.federation import vocabulary as v
from quadflow.federation.planner.analysis import Analysis
from quadflow.federation.planner.facts import End, QueryPattern, is_iri
from quadflow.federation.planner.graph import QueryGraph, Statement, as_frame
from quadflow.federation.planner.text import path_text
from quadflow.federation.things.library import ThingsView
from quadflow.federation.things.pruning import needs_of
from quadflow.rdf.vocabulary import RDF_TYPE, RDFS, XSD
from quadflow.sparql.algebra import Path, Variable

AGORA = "http://agora.org#"


def document(triples: list[Statement], syntax: RdfFormat) -> bytes:
    parsed = parse("".join(f"{s} {p} {o} .\n" for s, p, o in triples), RdfFormat.N_TRIPLES, lenient=True)
    return serialize(parsed, format=syntax, prefixes=v.PREFIXES | {"agora": AGORA}) or b""


def ted(analysis: Analysis, view: ThingsView) -> list[Statement]:
    """The descriptions of the things that a query concerns. They give the same answer as all descriptions do."""
    things = _relevant(analysis, view)
    return [
        ("_:ted", RDF_TYPE, f"<{v.CORE}ThingEcosystemDescription>"),
        ("_:ted", v.DESCRIBES[0], "_:ecosystem"),
        ("_:ecosystem", RDF_TYPE, f"<{v.CORE}Ecosystem>"),
        *(("_:ecosystem", v.HAS_COMPONENT, thing) for thing in things),
        *view.triples(things),
    ]


def resource(iri: str, view: ThingsView) -> list[Statement]:
    """The whole description of a thing, or the statements of any other node and of its blank nodes."""
    if (node := f"<{iri}>") in view.things:
        return view.triples([node])
    statements: dict[str, list[Statement]] = {}
    for triple in view.triples():
        statements.setdefault(triple[0], []).append(triple)
    found = statements.pop(node, [])
    for _, _, target in found:
        if target.startswith("_:"):
            found += statements.pop(target, [])
    return found


def plan(analysis: Analysis, view: ThingsView) -> list[Statement]:
    """A search space for each group of joined patterns, and a tree of steps from each pattern that starts a chain."""
    seeds = _relevant(analysis, view)
    return list(_AgoraPlan(seeds).triples(analysis)) if seeds else []


def _relevant(analysis: Analysis, view: ThingsView) -> list[str]:
    graph = QueryGraph()
    graph.add(as_frame(view.triples()))
    return needs_of(analysis.scopes, view, graph, has_unmapped=False).things


def _agora(name: str) -> str:
    return f"<{AGORA}{name}>"


class _AgoraPlan:
    def __init__(self, seeds: list[str]) -> None:
        self._seeds = seeds
        self._labels = (f"_:n{number}" for number in count())

    def triples(self, analysis: Analysis) -> Iterator[Statement]:
        for scope in analysis.scopes:
            space, nodes = next(self._labels), {pattern: next(self._labels) for pattern in scope.patterns}
            yield space, RDF_TYPE, _agora("SearchSpace")
            for pattern, node in nodes.items():
                yield space, _agora("definedBy"), node
                yield node, RDF_TYPE, _agora("TriplePattern")
                for role, term in [
                    ("subject", pattern.subject),
                    ("predicate", pattern.path),
                    ("object", pattern.object),
                ]:
                    yield from self._term(node, _agora(role), term)
            objects, left = {pattern.object for pattern in nodes}, dict(nodes)
            while left:
                start = min(left, key=lambda pattern: pattern.subject in objects).subject
                tree, size = next(self._labels), len(left)
                yield from [
                    (tree, RDF_TYPE, _agora("SearchTree")),
                    *((tree, _agora("hasSeed"), seed) for seed in self._seeds),
                ]
                yield from ((tree, _agora("fromType"), cls) for cls in _classes(start, scope.patterns))
                yield from self._steps(tree, start, left, scope.patterns)
                yield tree, _agora("length"), f'"{size - len(left)}"^^<{XSD}integer>'

    def _steps(
        self, node: str, start: End, left: dict[QueryPattern, str], patterns: tuple[QueryPattern, ...]
    ) -> Iterator[Statement]:
        for pattern, answered in [(first, left.pop(first)) for first in list(left) if first.subject == start]:
            step = next(self._labels)
            yield from [(node, _agora("next"), step), (step, _agora("byPattern"), answered)]
            yield from ((step, _agora("onProperty"), predicate) for predicate in sorted(pattern.predicates or ()))
            yield from ((step, _agora("expectedType"), cls) for cls in _classes(start, patterns))
            yield from self._steps(step, pattern.object, left, patterns)

    def _term(self, node: str, role: str, term: Path | Variable) -> Iterator[Statement]:
        if is_iri(term):
            yield node, role, term
            return
        blank = next(self._labels)
        yield node, role, blank
        if isinstance(term, str):
            yield from [(blank, RDF_TYPE, _agora("Literal")), (blank, _agora("value"), term)]
            return
        yield blank, f"<{RDFS}label>", str(Literal(path_text(term)))
        if isinstance(term, Variable):
            yield blank, RDF_TYPE, _agora("Variable")


def _classes(node: End, patterns: tuple[QueryPattern, ...]) -> list[str]:
    stated = (pattern.object for pattern in patterns if (pattern.subject, pattern.path) == (node, RDF_TYPE))
    return [cls for cls in stated if is_iri(cls)]
