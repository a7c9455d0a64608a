"""The one model that every mapping dialect is read into: filter records, build terms, emit statements."""

import typing
from collections.abc import Iterator
from dataclasses import dataclass, fields, is_dataclass
from typing import TypeVar

from quadflow.core.patterns import ends_like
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

    @property
    def datasets(self) -> tuple[str, ...]:
        return (self.dataset,) if self.dataset else ()


@dataclass(frozen=True)
class Pattern:
    """A node to search for, with the keys that it and its neighbours have. Keys are numbered by `Match.keys`."""

    classes: tuple[str, ...] = ()  # It has one of these, if any are given.
    values: tuple[tuple[int, tuple[str, ...]], ...] = ()  # For each key, the properties of which one has it.
    iri_key: int | None = None
    class_key: int | None = None
    class_names: tuple[tuple[str, str], ...] = ()  # For each class, the values of `class_key` that find its nodes.
    links: tuple[tuple[tuple[str, ...], bool, "Pattern"], ...] = ()  # Properties, whether they point here, neighbour.


@dataclass(frozen=True)
class Search(Index):
    """The nodes that fit a pattern, by its keys. `properties` lists all that the pattern uses."""

    pattern: Pattern = Pattern()
    also_in: tuple[str, ...] = ()

    @property
    def datasets(self) -> tuple[str, ...]:
        return (*super().datasets, *self.also_in)


@dataclass(frozen=True)
class Lookup:
    index: Index
    keys: tuple[Text, ...]  # One for each of the index's properties.
    many: bool = False
    optional: bool = False


@dataclass(frozen=True)
class Clock:
    """When the import started."""

    format: typing.Literal["iso", "epoch"]


@dataclass(frozen=True)
class Converted:
    """Pieces, joined even where some are empty, and made a term by one of the functions in `conversions.py`."""

    pieces: tuple[str | Field | Clock, ...]
    conversion: Function
    needs: tuple[Field, ...] = ()  # It has no value where one of these is empty.


@dataclass(frozen=True)
class Match:
    """The one node that has these keys, compared by value. Several are a fault; none is not."""

    search: Search
    keys: tuple["Term", ...]
    fault: str  # What is said of keys that several nodes have.


@dataclass(frozen=True)
class Minted:
    """An IRI that ends in a UUID, which the name and the keys' values decide."""

    namespace: str
    name: str
    keys: tuple["Term | Field", ...]
    per_import: bool = False  # Whether other imports get other IRIs for the same keys.


@dataclass(frozen=True)
class Having:
    """Holds where all, any or none of its parts hold or have a value."""

    operator: typing.Literal["all", "any", "none"]
    parts: tuple["Term | Field | Having", ...]


@dataclass(frozen=True)
class Choice:
    """The first of the terms that has a value, where `when` holds."""

    terms: tuple["Term", ...]
    when: Having | None = None


@dataclass(frozen=True)
class Check:
    """Makes a record a bad one where `when` holds, unless it already is one."""

    when: Having
    shown: tuple[Field, ...]  # The values that the fault is said of.
    fault: str


# These give each item at most one value, so that they can depend on each other.
Single = Converted | Match | Minted | Choice
Term = Iri | Blank | Literal | Lookup | Single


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
    subject: Single | None = None  # Where it is not the rule's.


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
    checks: tuple[Check | Converted, ...] = ()  # Before the statements, in order. A conversion is made for its faults.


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
    # Whether an optional column that a table lacks is remarked on, and refused if an unused one has a similar name.
    minds_absence: bool = False

    def is_for(self, file: str) -> bool:
        return not self.files or ends_like(file, self.files)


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


def searches(within: object) -> bool:
    return next(find(Index, within), None) is not None


TYPE = constant_iri(f"{RDF}type")
