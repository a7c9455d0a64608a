"""What a SADL file says, before its names are resolved. A name is a `Token` of the kind "word"."""

from dataclasses import dataclass, field
from typing import NamedTuple

from pyoxigraph import BlankNode, Literal, NamedNode

from quadflow.rdf.sadl.tokens import Token

IMPLICIT_MODEL = "http://sadl.org/sadlimplicitmodel"
LIST_MODEL = "http://sadl.org/sadllistmodel#"
MEMBERS = "members"  # In place of a predicate: the subject is the first cell of the list.


@dataclass(frozen=True)
class Combination:
    operator: str  # OWL's unionOf, intersectionOf, complementOf or oneOf.
    members: tuple["Term", ...]


@dataclass(frozen=True)
class Restriction:
    property: Token
    condition: str  # OWL's allValuesFrom, hasValue, maxCardinality and so on.
    operand: "Term"
    counted: "Term | None" = None  # The type of the values that a cardinality counts.


@dataclass(frozen=True)
class Facets:
    base: "Term"
    limits: tuple[tuple[str, Token], ...]  # XML Schema's names, and `enumeration` once for each value.


@dataclass(frozen=True)
class ListType:
    member: "Term"
    lengths: tuple[tuple[str, Token], ...]


@dataclass(frozen=True)
class ListValue:
    members: tuple["Term", ...]


# A token of the kind "text" or "number" is a literal whose datatype follows from its property.
Term = Token | NamedNode | BlankNode | Literal | Combination | Restriction | Facets | ListType | ListValue


class Fact(NamedTuple):
    """Where SADL has one phrase for classes, properties and instances alike, the predicate is the one for classes."""

    subject: Term
    predicate: Token | str  # A name of the file's, or an IRI.
    object: Term


class Import(NamedTuple):
    uri: str
    alias: str | None = None


@dataclass
class Document:
    file: str
    uri: str = ""
    alias: str | None = None
    imports: list[Import] = field(default_factory=list)
    declared: list[Token] = field(default_factory=list)
    facts: list[Fact] = field(default_factory=list)
    passed_over: int = 0  # Rules, queries, commands, equations and defaults.
