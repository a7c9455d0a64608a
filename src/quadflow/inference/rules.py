"""Rules and constraints, and which statements each of them reads and writes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from quadflow.rdf.vocabulary import RDF_TYPE
from quadflow.sparql.algebra import (
    Call,
    Distinct,
    Exists,
    Extend,
    Filter,
    Graph,
    Group,
    Join,
    Lateral,
    LeftJoin,
    Minus,
    Node,
    OrderBy,
    PathPattern,
    Pattern,
    Projection,
    Query,
    Slice,
    Term,
    Triple,
    Union,
    Variable,
    conjuncts,
    predicates_of,
    walk,
)
from quadflow.sparql.signatures import VOLATILE

# In a variant of a rule, this predicate stands for the statements that the rule has not seen yet.
NEW = "<urn:quadflow:inference:new>"


class Statement(NamedTuple):
    subject: Term
    predicate: Term
    object: Term


@dataclass(frozen=True)
class Relation:
    """The statements with one predicate or, for rdf:type, one class. None stands for any."""

    predicate: Term | None = None
    cls: Term | None = None

    @staticmethod
    def of(triple: Triple | Statement) -> "Relation":
        if isinstance(triple.predicate, Variable):
            return ANY
        if triple.predicate == RDF_TYPE and isinstance(triple.object, str):
            return Relation(RDF_TYPE, triple.object)
        return Relation(triple.predicate)

    @property
    def is_single(self) -> bool:
        return self.cls is not None or self.predicate not in (None, RDF_TYPE)

    def covers(self, other: "Relation") -> bool:
        return self.predicate in (None, other.predicate) and self.cls in (None, other.cls)

    def overlaps(self, other: "Relation") -> bool:
        return self.covers(other) or other.covers(self)


ANY = Relation()


class Reading(IntEnum):
    """What more statements in a relation mean for a pattern that reads it."""

    JOINED = 1  # They add solutions, which can be found from the new statements alone.
    WHOLE = 2  # They add solutions, but the pattern must be evaluated again, as for a path.
    COMPLETE = 3  # They may take solutions away, as under MINUS, so the relation must be complete first.


@dataclass(frozen=True)
class Variant:
    """A pattern in which one triple matches only the new statements of its relation."""

    relation: Relation
    pattern: Pattern


@dataclass(frozen=True, eq=False)
class Rule:
    """Each solution of the body makes the triples of the head."""

    name: str  # The standard's name for it, or that of the query.
    head: tuple[Triple, ...]
    body: Pattern
    axioms: tuple[Statement, ...] = ()  # What it was compiled from.
    is_query: bool = False  # Then the blank nodes of its head are made anew for each solution.
    # Rules of one family get nothing from each other's conclusions, as with the two directions of owl:inverseOf.
    family: object = None
    restates: bool = False  # It concludes axioms whose rules would add nothing to those that there are.

    @cached_property
    def reads(self) -> dict[Relation, Reading]:
        return reads_of(self.body)

    @cached_property
    def writes(self) -> frozenset[Relation]:
        return frozenset(map(Relation.of, self.head))

    @cached_property
    def variants(self) -> list[Variant]:
        return list(variants_of(self.body))

    def query(self, body: Pattern) -> Query:
        """The query that makes the head from a variant of the body.

        A blank node in an axiom is that very node, but one in a template would be made anew. So it is bound instead.
        """
        template: list[Triple] = []
        for triple in self.head:
            if is_blank(triple.object) and not self.is_query:
                node = Variable(f"#node{len(template)}")
                body = Extend(body, node, triple.object)
                template.append(replace(triple, object=node))
            else:
                template.append(triple)
        return Query("CONSTRUCT", body, tuple(template))

    @property
    def is_closure(self) -> bool:
        return isinstance(self.body, PathPattern) and not self.is_query

    @cached_property
    def computes_terms(self) -> bool:
        """Whether it may make terms that the data lacks. Only such rules can go on for ever."""
        return self.is_query and any(
            isinstance(node, Extend) and isinstance(node.expression, Call) for node in walk(self.body)
        )

    @cached_property
    def is_repeatable(self) -> bool:
        """Whether a solution that is found twice gives the same triples twice."""
        if not self.is_query:
            return True
        calls = {node.function for node in walk(self.body) if isinstance(node, Call)}
        ends = [end for triple in self.head for end in (triple.subject, triple.object)]
        return calls.isdisjoint({*VOLATILE, "NOW"}) and not any(map(is_blank, ends))


@dataclass(frozen=True, eq=False)
class Constraint:
    """A rule that concludes false: each solution of the body is an inconsistency."""

    name: str
    body: Pattern
    sentence: str  # What is wrong, with {} for each of `terms`. The first is the node that it is about.
    terms: tuple[Term | Variable, ...]
    axioms: tuple[Statement, ...] = ()
    classes: tuple[Term, ...] = ()  # If the body has a variable for a class, those that it may stand for.

    @cached_property
    def reads(self) -> list[Relation]:
        return [Relation(RDF_TYPE, cls) for cls in self.classes] or list(reads_of(self.body))


def is_blank(term: Term | Variable) -> bool:
    return isinstance(term, str) and term.startswith("_:")


def required(pattern: Pattern) -> Iterator[Relation]:
    """Relations that must all have statements for the pattern to have a solution."""
    match pattern:
        case Triple():
            yield Relation.of(pattern)
        case Filter():
            yield from required(pattern.pattern)
        case Join():
            for member in pattern.patterns:
                yield from required(member)


def reads_of(pattern: Pattern) -> dict[Relation, Reading]:
    """The relations whose inferred statements can change the solutions."""
    reads: dict[Relation, Reading] = {}
    for relation, reading in _reads(pattern, Reading.JOINED, frozenset()):
        reads[relation] = max(reading, reads.get(relation, reading))
    return reads


def _reads(node: object, reading: Reading, bound: frozenset[str]) -> Iterator[tuple[Relation, Reading]]:
    """`bound` has the variables to which other patterns give their values."""
    match node:
        case Triple():
            yield Relation.of(node), reading
        case PathPattern():
            # A path of length zero matches every node there is, unless one of its ends is known.
            predicates = predicates_of(node if bound.isdisjoint(node.variables) else replace(node, subject=NEW))
            for relation in [ANY] if predicates is None else map(Relation, sorted(predicates)):
                yield relation, max(reading, Reading.WHOLE)
        case Graph():  # Inferred statements are in no named graph.
            return
        case Join():
            bound = bound.union(*(member.mentioned for member in node.patterns if isinstance(member, Triple)))
            for member in node.patterns:
                yield from _reads(member, reading, bound)
        case LeftJoin() | Minus():
            yield from _reads(node.left, reading, bound)
            for other in list(node.children())[1:]:
                yield from _reads(other, Reading.COMPLETE, node.left.always_bound)
        case Filter():
            yield from _reads(node.pattern, reading, bound)
            for condition in conjuncts(node.condition):
                least = Reading.WHOLE if isinstance(condition, Exists) else Reading.COMPLETE
                yield from _reads(condition, max(reading, least), node.pattern.always_bound)
        case Extend():
            yield from _reads(node.pattern, reading, bound)
            yield from _reads(node.expression, Reading.COMPLETE, node.pattern.always_bound)
        case Group() | Slice():
            for child in node.children():
                yield from _reads(child, Reading.COMPLETE, frozenset())
        case Projection():
            yield from _reads(node.pattern, reading, bound.intersection(node.variables))
        case Node():
            for child in node.children():
                yield from _reads(child, reading, bound)


def variants_of(pattern: Pattern) -> Iterator[Variant]:
    """One for each triple that is read as `Reading.JOINED`."""
    match pattern:
        case Triple():
            yield Variant(Relation.of(pattern), replace(pattern, predicate=NEW))
        case Union():
            for branch in pattern.patterns:
                yield from variants_of(branch)
        case Join(members):
            for place, member in enumerate(members):
                for variant in variants_of(member):
                    yield replace(variant, pattern=Join((*members[:place], variant.pattern, *members[place + 1 :])))
        case Filter() | Extend() | Projection() | Distinct() | OrderBy():
            for variant in variants_of(pattern.pattern):
                yield replace(variant, pattern=replace(pattern, pattern=variant.pattern))
        case LeftJoin() | Minus() | Lateral():
            for variant in variants_of(pattern.left):
                yield replace(variant, pattern=replace(pattern, left=variant.pattern))
            if isinstance(pattern, Lateral):
                for variant in variants_of(pattern.right):
                    yield replace(variant, pattern=replace(pattern, right=variant.pattern))
