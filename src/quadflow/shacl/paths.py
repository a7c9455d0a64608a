"""SHACL's property paths, to and from those of the SPARQL algebra."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import Literal

from quadflow.shacl.graph import FIRST, NIL, REST, IllFormedError, ShapesGraph
from quadflow.shacl.shapes import sh
from quadflow.sparql.algebra import (
    AlternativePath,
    InversePath,
    Path,
    RepeatedPath,
    SequencePath,
    Term,
    may_be_empty,
)

_MODIFIERS: dict[str, Literal["*", "+", "?"]] = {"zeroOrMorePath": "*", "oneOrMorePath": "+", "zeroOrOnePath": "?"}
_FORMS = ("inversePath", "alternativePath", *_MODIFIERS)
_MOST_PARTS = 200


def read_path(graph: ShapesGraph, shape: Term) -> Path | None:
    parts = count(1)

    def refused(reason: str) -> IllFormedError:
        return IllFormedError(f"its sh:path {reason}.", shape, sh("path"))

    def several(subject: Term, name: str, head: Term) -> tuple[Path, ...]:
        members = graph.members(subject, name, head)
        if len(members) < 2:
            raise refused("has a list with fewer than two members")
        return tuple(map(read, members))

    def read(node: Term) -> Path:
        if next(parts) > _MOST_PARTS:
            raise refused(f"contains itself, or has more than {_MOST_PARTS} parts, which is the limit")
        if node.startswith("<") and node != NIL:
            return node
        if node == NIL or graph.objects(node, FIRST):
            return SequencePath(several(shape, "path", node))
        forms = [(name, value) for name in _FORMS for value in graph.objects(node, sh(name))]
        if len(forms) != 1:
            known = ", ".join(f"sh:{name}" for name in _FORMS)
            raise refused(f"has {graph.show(node)} where it needs an IRI, a list, or exactly one of {known}")
        [(name, value)] = forms
        if name == "alternativePath":
            return AlternativePath(several(node, name, value))
        return InversePath(read(value)) if name == "inversePath" else RepeatedPath(read(value), _MODIFIERS[name])

    start = graph.single(shape, "path")
    return None if start is None else read(start)


def path_triples(path: Path) -> tuple[Term, list[tuple[Term, Term, Term]]]:
    """The node that stands for a path in RDF, and the statements that describe it."""
    triples: list[tuple[Term, Term, Term]] = []
    labels = (f"_:p{number}" for number in count())

    def node_with(properties: dict[Term, Term]) -> Term:
        node = next(labels)
        triples.extend((node, predicate, value) for predicate, value in properties.items())
        return node

    def listed(members: tuple[Path, ...]) -> Term:
        rest = NIL
        for member in reversed(members):
            rest = node_with({FIRST: written(member), REST: rest})
        return rest

    def written(part: Path) -> Term:
        match part:
            case SequencePath():
                return listed(part.steps)
            case AlternativePath():
                return node_with({sh("alternativePath"): listed(part.options)})
            case InversePath():
                return node_with({sh("inversePath"): written(part.path)})
            case RepeatedPath():
                name = next(name for name, modifier in _MODIFIERS.items() if modifier == part.modifier)
                return node_with({sh(name): written(part.path)})
        assert isinstance(part, str)
        return part

    return written(path), triples


@dataclass(frozen=True)
class LastStep:
    """A statement by which a path may arrive at a value, after following some paths from the focus node."""

    before: tuple[Path, ...]
    predicate: Term
    backward: bool

    def after(self, *paths: Path) -> "LastStep":
        return replace(self, before=(*paths, *self.before))


def last_steps(path: Path, *, backward: bool = False) -> Iterator[LastStep]:
    def directed(part: Path) -> Path:
        return InversePath(part) if backward else part

    match path:
        case str():
            yield LastStep((), path, backward)
        case InversePath():
            yield from last_steps(path.path, backward=not backward)
        case AlternativePath():
            for option in path.options:
                yield from last_steps(option, backward=backward)
        case RepeatedPath():
            earlier = [] if path.modifier == "?" else [directed(RepeatedPath(path.path, "*"))]
            yield from (step.after(*earlier) for step in last_steps(path.path, backward=backward))
        case SequencePath():
            steps = list(reversed(path.steps) if backward else path.steps)
            while steps:
                last = steps.pop()
                yield from (step.after(*map(directed, steps)) for step in last_steps(last, backward=backward))
                if not may_be_empty(last):
                    break
