"""The one model that every mapping dialect is read into: filter records, build terms, emit statements."""

import typing
from collections.abc import Iterator
from dataclasses import dataclass, fields, is_dataclass
from typing import TypeVar

from quadflow.rdf.vocabulary import RDF
from quadflow.records.paths import FieldPath

T = TypeVar("T")

OnError = typing.Literal["fail", "skip-value", "skip-record"]
OnConflict = typing.Literal["stop", "add", "replace", "keep"]
Operator = typing.Literal[
    "equals", "less_than", "at_most", "greater_than", "at_least", "in", "contains", "matches", "exists"
]


@dataclass(frozen=True)
class Function:
    name: str  # One of those in `functions.py`.
    arguments: tuple[str, ...] = ()


@dataclass(frozen=True)
class Field:
    path: FieldPath
    functions: tuple[Function, ...] = ()
    optional: bool = False  # Whether the input may lack it altogether.
    required: bool = False  # Whether a record without it is a bad one.


# Constant pieces and fields, joined. It has no value where any field has none.
Text = tuple[str | Field, ...]


@dataclass(frozen=True)
class Iri:
    text: Text
    encoding: typing.Literal["iri", "uri"] | None = "iri"  # How the fields' values are made safe.
    base: str | None = None  # Put before results that are not absolute.


@dataclass(frozen=True)
class Blank:
    text: Text | None  # Equal texts give one node. Without a text, each item has its own.
    owner: str = ""  # Lets several rules mean the same nodes without a text.


@dataclass(frozen=True)
class Literal:
    text: Text
    datatype: Iri | None = None
    language: Text | None = None
    natural: bool = False  # Whether JSON's numbers and booleans bring their own datatypes.


@dataclass(frozen=True)
class Index:
    """The nodes of a class, by their values of some properties."""

    cls: str | None
    properties: tuple[str, ...]
    dataset: str | None = None  # None is the dataset being built.


@dataclass(frozen=True)
class Lookup:
    index: Index
    keys: tuple[Text, ...]  # One for each of the index's properties.
    many: bool = False
    optional: bool = False


Term = Iri | Blank | Literal | Lookup


@dataclass(frozen=True)
class Statement:
    predicate: Iri
    object: Term
    graphs: tuple[Term | None, ...] = (None,)  # None is the default graph.
    # Statements about this statement, made of an rdf:Statement node: `reifier`, or else a blank one.
    annotations: tuple["Statement", ...] = ()
    reifier: Term | None = None
    hidden: bool = False  # Only there for lookups to find.
    vital: bool = False  # Whether a skipped value takes the item's other statements with it.


@dataclass(frozen=True)
class Comparison:
    field: Field
    operator: Operator
    operands: tuple[str, ...] = ()


@dataclass(frozen=True)
class Junction:
    operator: typing.Literal["all", "any", "none"]
    conditions: tuple["Condition", ...]


Condition = Comparison | Junction


@dataclass(frozen=True)
class Rule:
    subject: Term
    statements: tuple[Statement, ...]
    each: FieldPath | None = None  # The list whose items it applies to; by default it applies to the record.
    when: Condition | None = None
    on_error: OnError = "fail"
    on_conflict: OnConflict | None = "add"  # None stops too, but gives way to another rule's choice.
    needs_subject: bool = True  # Whether an item without one is a bad record, rather than none of its business.


@dataclass(frozen=True)
class Shape:
    types: tuple[tuple[str, tuple[str, ...]], ...]  # For each path, the types or "=value" that it may have.
    required: tuple[str, ...] = ()


@dataclass(frozen=True)
class Mapping:
    name: str
    rules: tuple[Rule, ...]
    shape: Shape | None = None  # Without one, it covers every record.
    files: tuple[str, ...] = ()  # Patterns of the imports that it is for; by default all.
    enabled: bool = True


def constant_iri(iri: str) -> Iri:
    return Iri((iri,))


def constant_of(text: Text) -> str | None:
    """The text itself, if no field is in it."""
    pieces = [piece for piece in text if isinstance(piece, str)]
    return "".join(pieces) if len(pieces) == len(text) else None


def find(kind: type[T], within: object) -> Iterator[T]:
    """Every part of one kind in a mapping, a rule, a term or a tuple of them."""
    if isinstance(within, kind):
        yield within
    elif isinstance(within, tuple | list):
        for item in within:
            yield from find(kind, item)
    elif is_dataclass(within):
        for attribute in fields(within):
            yield from find(kind, getattr(within, attribute.name))


TYPE = constant_iri(f"{RDF}type")
