"""SHACL shapes as the validator needs them. A SHACL shape refers to another by its term, so they may form cycles."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from quadflow.rdf.vocabulary import PREFIXES, RDFS, XSD
from quadflow.sparql.algebra import Path, Pattern, Term
from quadflow.sparql.functions.column import Column
from quadflow.sparql.notation import Notation

SH = PREFIXES["sh"]
SUBCLASS_OF = f"<{RDFS}subClassOf>"
TRUE = f'"true"^^<{XSD}boolean>'
SHAPES_GRAPH = "<urn:quadflow:shapes>"  # The value of $shapesGraph.
UNBOUNDED = 2**31 - 1  # No node has more values.


def sh(name: str) -> Term:
    return f"<{SH}{name}>"


@dataclass(frozen=True)
class PreboundQuery:
    pattern: Pattern
    bindings: dict[str, Term]  # The variables that have one value for all focus nodes.
    is_ask: bool


@dataclass(frozen=True)
class Constraint:
    component: Term
    explanation: str  # What a result says if nothing gives it a message.


@dataclass(frozen=True)
class ValueConstraint(Constraint):
    """One that a value meets or fails by its term alone. Null counts as failing."""

    holds: Callable[[Column], pl.Series]


@dataclass(frozen=True)
class ClassConstraint(Constraint):
    cls: Term


@dataclass(frozen=True)
class CountConstraint(Constraint):
    least: int = 0
    most: int = UNBOUNDED


@dataclass(frozen=True)
class HasValueConstraint(Constraint):
    value: Term


@dataclass(frozen=True)
class UniqueLanguageConstraint(Constraint):
    pass


@dataclass(frozen=True)
class PairConstraint(Constraint):
    """How the values must stand to those of another property of the focus node."""

    predicate: Term
    relation: Literal["equals", "disjoint", "<", "<="]


@dataclass(frozen=True)
class ClosedConstraint(Constraint):
    allowed: frozenset[Term]


@dataclass(frozen=True)
class ConformanceConstraint(Constraint):
    """Each value conforms to so many of some SHACL shapes: sh:node, sh:not, sh:and, sh:or and sh:xone."""

    shapes: tuple[Term, ...]
    least: int
    most: int


@dataclass(frozen=True)
class PropertyConstraint(ConformanceConstraint):
    """Like sh:node, but the results are those of the property shape itself."""


@dataclass(frozen=True)
class QualifiedConstraint(Constraint):
    """So many values conform to a SHACL shape and to none of its siblings."""

    shape: Term
    siblings: tuple[Term, ...]
    least: int = 0
    most: int = UNBOUNDED


@dataclass(frozen=True)
class SparqlConstraint(Constraint):
    query: PreboundQuery
    templates: tuple[Term, ...]  # Messages, in which {?name} stands for a variable.
    source: Term | None = None  # The value of sh:sparql.


def shapes_used_by(constraint: Constraint) -> tuple[Term, ...]:
    if isinstance(constraint, QualifiedConstraint):
        return (constraint.shape, *constraint.siblings)
    return constraint.shapes if isinstance(constraint, ConformanceConstraint) else ()


@dataclass(frozen=True)
class Targets:
    nodes: tuple[Term, ...] = ()
    classes: tuple[Term, ...] = ()
    subjects_of: tuple[Term, ...] = ()
    objects_of: tuple[Term, ...] = ()
    queries: tuple[PreboundQuery, ...] = ()

    def __bool__(self) -> bool:
        return any([self.nodes, self.classes, self.subjects_of, self.objects_of, self.queries])


@dataclass(frozen=True)
class ShaclShape:
    term: Term
    name: str  # For people. A blank node goes by the name of the SHACL shape that it is written in.
    path: Path | None = None
    targets: Targets = field(default_factory=Targets)
    constraints: tuple[Constraint, ...] = ()
    severity: Term = f"<{SH}Violation>"
    messages: tuple[Term, ...] = ()

    @property
    def uses(self) -> list[Term]:
        return list(dict.fromkeys(term for constraint in self.constraints for term in shapes_used_by(constraint)))


@dataclass(frozen=True)
class ShaclShapes:
    files: list[str]
    by_term: dict[Term, ShaclShape]
    cycles: dict[Term, frozenset[Term]]  # For each recursive SHACL shape, those that use it and that it uses.
    triples: pl.DataFrame
    notation: Notation
    remarks: list[str]  # About what is well-formed but checks nothing.
