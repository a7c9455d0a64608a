"""Which predicates SHACL shapes read, and which focus nodes a change can reach."""

from collections.abc import Iterator

import polars as pl

from quadflow.rdf.vocabulary import RDF_TYPE
from quadflow.shacl.data import DataGraph
from quadflow.shacl.shapes import (
    SUBCLASS_OF,
    ClassConstraint,
    ClosedConstraint,
    PairConstraint,
    PreboundQuery,
    ShaclShape,
    ShaclShapes,
    SparqlConstraint,
)
from quadflow.sparql.algebra import Graph, PathPattern, Term, predicates_of, walk
from quadflow.sparql.change import Change, LargeChangeError, RecomputeError
from quadflow.sparql.engine.sources import FrameSource
from quadflow.sparql.reach import Reach, union_of

_MOST_ROUNDS = 10  # Around a cycle of SHACL shapes. Each takes a scan.


def predicates_read(shapes: ShaclShapes) -> frozenset[Term] | None:
    """The predicates whose statements can change a result, or None if any can."""
    found: set[Term] = set()
    for shape in shapes.by_term.values():
        for predicates in _predicates(shape):
            if predicates is None:
                return None
            found |= predicates
    return frozenset(found)


def reads_graphs(shapes: ShaclShapes) -> bool:
    """Whether it can matter which graph a statement is in."""
    queries: list[PreboundQuery] = []
    for shape in shapes.by_term.values():
        queries += shape.targets.queries
        queries += [constraint.query for constraint in shape.constraints if isinstance(constraint, SparqlConstraint)]
    return any(isinstance(node, Graph) for query in queries for node in walk(query.pattern))


def _predicates(shape: ShaclShape) -> Iterator[frozenset[Term] | None]:
    targets, classes = shape.targets, frozenset([RDF_TYPE, SUBCLASS_OF])
    yield frozenset([*targets.subjects_of, *targets.objects_of])
    yield from (predicates_of(query.pattern) for query in targets.queries)
    if targets.classes:
        yield classes
    if shape.path:
        yield predicates_of(PathPattern("", shape.path, ""))
    for constraint in shape.constraints:
        match constraint:
            case ClassConstraint():
                yield classes
            case PairConstraint():
                yield frozenset([constraint.predicate])
            case ClosedConstraint():
                yield None
            case SparqlConstraint():
                yield predicates_of(constraint.query.pattern)


class FocusReach:
    """The change must leave the class hierarchy as it is."""

    def __init__(self, shapes: ShaclShapes, data: DataGraph, change: Change) -> None:
        self._shapes, self._data = shapes, data
        self._reach = Reach(change.touched, [*change.either, data.hierarchy, FrameSource(shapes.triples)], change.most)
        self._types = change.touched.filter(p=RDF_TYPE)
        self._rejudged: dict[Term, pl.Series] = {}

    def nodes(self, shape: ShaclShape) -> pl.Series:
        """At least the nodes that became or ceased to be its targets, and those whose results may differ."""
        targets, reach = shape.targets, self._reach
        return union_of(
            [
                *map(self.retyped, targets.classes),
                *(reach.starts(predicate) for predicate in targets.subjects_of),
                *(reach.starts(predicate, backward=True) for predicate in targets.objects_of),
                *(reach.values(query.pattern, "this") for query in targets.queries),
                self._judged_anew(shape.term),
            ]
        )

    def retyped(self, cls: Term) -> pl.Series:
        """The nodes that gained or lost a class that makes them instances of this one."""
        if self._types.is_empty():
            return self._types["s"]
        return self._types.filter(pl.col("o").is_in(self._data.subclasses(cls).implode()))["s"]

    def _judged_anew(self, term: Term) -> pl.Series:
        if term in self._rejudged:
            return self._rejudged[term]
        cycle = self._shapes.cycles.get(term, frozenset([term]))
        members = [self._shapes.by_term[member] for member in sorted(cycle)]
        found = frontier = {shape.term: self._from_outside(shape, cycle) for shape in members}
        for _ in range(_MOST_ROUNDS):
            further = {}
            for shape in members:
                holders = self._holders(shape, union_of(frontier[used] for used in shape.uses if used in cycle))
                further[shape.term] = holders.filter(~holders.is_in(found[shape.term].implode()))
            if all(nodes.is_empty() for nodes in further.values()):
                self._rejudged |= found
                return found[term]
            found, frontier = {member: union_of([found[member], further[member]]) for member in cycle}, further
        raise LargeChangeError("the change reaches far along SHACL shapes that use each other")

    def _from_outside(self, shape: ShaclShape, cycle: frozenset[Term]) -> pl.Series:
        """The focus nodes that are reached other than by way of the SHACL shapes in its cycle."""
        focus = [self._reach.starts(shape.path)] if shape.path else []
        values = [self._judged_anew(used) for used in shape.uses if used not in cycle]
        for constraint in shape.constraints:
            match constraint:
                case ClassConstraint():
                    values.append(self.retyped(constraint.cls))
                case ClosedConstraint():
                    values.append(self._reach.touched.filter(~pl.col("p").is_in(list(constraint.allowed)))["s"])
                case PairConstraint():
                    focus.append(self._reach.starts(constraint.predicate))
                case SparqlConstraint():
                    focus.append(self._asked_about(shape, constraint.query))
        return union_of([*focus, self._holders(shape, union_of(values))])

    def _asked_about(self, shape: ShaclShape, query: PreboundQuery) -> pl.Series:
        prebound = ["this", "value"] if query.is_ask else ["this"]
        try:
            return self._reach.values(query.pattern, "this", prebound)
        except RecomputeError:
            if not query.is_ask:
                raise
            return self._holders(shape, self._reach.values(query.pattern, "value", prebound))

    def _holders(self, shape: ShaclShape, values: pl.Series) -> pl.Series:
        """The nodes that have or had one of these values."""
        return values if shape.path is None else self._reach.follow(shape.path, values, backward=True)
