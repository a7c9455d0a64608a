"""The one model that every mapping dialect is read into: filter records, build terms, emit statements.

Nothing of it is stored, so its classes and fields can be renamed freely. See `Mapping.fingerprint`.
"""

import dataclasses
import typing
from collections.abc import Iterator
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar

from quadflow.core.patterns import ends_like
from quadflow.rdf.vocabulary import RDF
from quadflow.records.paths import FieldPath

T = TypeVar("T")

OnError = typing.Literal["fail", "skip-value", "skip-record"]
OnConflict = typing.Literal["stop", "add", "replace", "keep"]
Quantifier = typing.Literal["all", "any", "none"]
Operator = typing.Literal[
    "equals", "less_than", "at_most", "greater_than", "at_least", "in", "contains", "matches", "exists", "is_true"
]
Encoding = typing.Literal["iri", "uri"]


# Expressions. Each gives an item any number of texts.


@dataclass(frozen=True)
class Field:
    """The values at a path of a record."""

    path: FieldPath
    optional: bool = False  # Whether the input may lack the field altogether.
    as_json: bool = False  # Whether an object is given as its JSON text. Otherwise it is a bad value.


@dataclass(frozen=True)
class Python:
    """A function of the project's own."""

    reference: str  # As in `include/functions.py:name`.
    keywords: tuple[str, ...]  # For each argument its parameter's name, or "" if it is passed by position.
    takes_columns: bool = False
    # These two are set by `functions.python.in_project`.
    project: Path | None = None
    digest: str = ""


@dataclass(frozen=True)
class Call:
    """A function's results. `functions/registry.py` has the names, and what each argument must be."""

    function: str | Python
    arguments: tuple["Expression", ...]


@dataclass(frozen=True)
class Template:
    """Pieces, joined. It has no value where one of them has none."""

    pieces: "Text"
    encoding: Encoding | None = None  # How the pieces that are not constant are percent-encoded.


@dataclass(frozen=True)
class Several:
    """The values of each member in turn."""

    members: tuple["Expression", ...]


@dataclass(frozen=True)
class First:
    """The values of the first option that has one that is not blank. Later options are not evaluated."""

    options: tuple["Expression", ...]


@dataclass(frozen=True)
class If:
    """One of two expressions; the other is not evaluated.

    A condition decides for a whole item. An expression, which gives "true" or not, decides for each of its values.
    """

    test: "Condition | Expression"
    then: "Expression"
    otherwise: "Expression | None" = None


@dataclass(frozen=True)
class Required:
    """Makes a record that has no value for the expression a bad record."""

    expression: "Expression"


Computation = Call | Template | Several | First | If | Required
Expression = str | Field | Computation
# Pieces that are joined, as in a `Template`.
Text = tuple[Expression, ...]


# Terms that can have several values for one item


@dataclass(frozen=True)
class Iri:
    text: Text
    encoding: Encoding | None = "iri"  # How the fields' values are percent-encoded.
    base: str | None = None  # Put before results that are not absolute.


@dataclass(frozen=True)
class Blank:
    text: Text | None  # Equal texts give one node. Without a text, each item gets a new node.
    owner: str = ""  # Lets several rules mean the same new nodes.


@dataclass(frozen=True)
class Literal:
    text: Text
    datatype: Iri | None = None
    language: Text | None = None
    natural: bool = False  # Whether the values of JSON, SQL and functions bring their datatypes with them.


@dataclass(frozen=True)
class Index:
    """The nodes of a class, found by their values of some properties."""

    cls: str | None
    properties: tuple[str, ...]
    dataset: str | None = None  # None is the dataset being built.

    @property
    def datasets(self) -> tuple[str, ...]:
        return (self.dataset,) if self.dataset else ()

    @property
    def predicates(self) -> tuple[str, ...]:
        """The predicates of all statements that the index is made from."""
        return (*self.properties, f"{RDF}type") if self.cls else self.properties


@dataclass(frozen=True)
class Lookup:
    """The nodes that an index has under some keys, which are compared as text."""

    index: Index
    keys: tuple[Text, ...]  # One for each of the index's properties.
    many: bool = False
    optional: bool = False


@dataclass(frozen=True)
class When:
    """One term for the items that meet a condition, and another or none for the rest."""

    condition: "Condition"
    then: "Term"
    otherwise: "Term | None" = None


@dataclass(frozen=True)
class Collection:
    """An RDF list of the values of each member in turn. An item without any has no list."""

    members: tuple["Term", ...]
    cell: Blank = Blank(None)  # What each of the list's nodes is, for those who search a rule for blank nodes.


# Scalar terms, of which SemTK's import specs are made. Each gives an item at most one value, so they can be nested.


class Facet(NamedTuple):
    """A limit on values, named as in XML Schema, such as `maxInclusive`."""

    name: str
    limit: str


class NamedTerm(NamedTuple):
    """A name that a cell may hold, and the term in N-Triples spelling that it stands for."""

    name: str
    term: str


@dataclass(frozen=True)
class AsNode:
    """Makes an IRI of a text: in the namespace, unless the text is a whole IRI."""

    namespace: str


@dataclass(frozen=True)
class AsMember:
    """Makes a term of a text that names one of a closed set, such as a class's subclasses."""

    description: str  # Ends the sentence "The value is not ...".
    members: tuple[NamedTerm, ...]


@dataclass(frozen=True)
class AsValue:
    """Makes a literal of the first type that accepts a text."""

    types: tuple[str, ...]  # Local names in XML Schema; any other name stands for an IRI.
    facets: tuple[Facet, ...] = ()


Conversion = AsNode | AsMember | AsValue


@dataclass(frozen=True)
class Clock:
    """The time at which mapping the file started."""

    format: typing.Literal["iso", "epoch"]


@dataclass(frozen=True)
class Converted:
    """Pieces that are joined even where some are empty, and then converted to a term."""

    pieces: tuple[Expression | Clock, ...]
    conversion: Conversion
    needs: tuple[Field, ...] = ()  # The term has no value where one of these is empty.


@dataclass(frozen=True)
class PatternValue:
    """A key that a node has as its value of one of the properties."""

    key: int
    properties: tuple[str, ...]


@dataclass(frozen=True)
class PatternLink:
    """A link, by one of the properties, between a node and a neighbour that fits another pattern."""

    properties: tuple[str, ...]
    is_inward: bool  # Whether the neighbour is the link's subject.
    neighbour: "NodePattern"


class ClassName(NamedTuple):
    """A value of a pattern's `class_key` that finds the nodes of a class."""

    cls: str
    name: str


@dataclass(frozen=True)
class NodePattern:
    """A node to search for, with the keys that it and its neighbours have. Keys are positions in `Match.keys`."""

    classes: tuple[str, ...] = ()  # The node has one of these, if any are given.
    values: tuple[PatternValue, ...] = ()
    iri_key: int | None = None
    class_key: int | None = None
    class_names: tuple[ClassName, ...] = ()
    links: tuple[PatternLink, ...] = ()


@dataclass(frozen=True)
class PatternIndex(Index):
    """The nodes that fit a pattern, found by its keys. `properties` lists all that the pattern uses."""

    pattern: NodePattern = NodePattern()
    also_in: tuple[str, ...] = ()

    @property
    def datasets(self) -> tuple[str, ...]:
        return (*super().datasets, *self.also_in)


@dataclass(frozen=True)
class Match:
    """The one node that has these keys, compared by value. Finding none is no error, but finding several is."""

    index: PatternIndex
    keys: tuple["Term", ...]
    reason: str  # What is said of keys that several nodes have.


@dataclass(frozen=True)
class Minted:
    """An IRI that ends in a UUID, which the name and the keys' values decide."""

    namespace: str
    name: str
    keys: tuple["Term | Field", ...]
    per_import: bool = False  # Whether other imports get other IRIs for the same keys.


@dataclass(frozen=True)
class Having:
    """A test that all, any or none of the operands have a value, or hold if they are tests themselves."""

    quantifier: Quantifier
    operands: tuple["Term | Field | Having", ...]


@dataclass(frozen=True)
class Choice:
    """The first of the terms that has a value, where `when` holds."""

    terms: tuple["Term", ...]
    when: Having | None = None


@dataclass(frozen=True)
class Check:
    """Rejects the records for which `when` holds, unless they were already rejected."""

    when: Having
    shown: tuple[Field, ...]  # The values that the reason speaks of.
    reason: str


ScalarTerm = Converted | Match | Minted | Choice
Term = Iri | Blank | Literal | Lookup | When | Collection | ScalarTerm


# Rules and mappings


class Origin(NamedTuple):
    """Where a rule or a statement is written."""

    file: str
    line: int | None


@dataclass(frozen=True)
class Statement:
    predicate: Iri
    object: Term
    graphs: tuple[Term | None, ...] = (None,)  # None is the default graph.
    # Statements about this one. Their subject is an rdf:Statement: `reifier`, or else a blank node.
    annotations: tuple["Statement", ...] = ()
    reifier: Term | None = None
    hidden: bool = False  # Whether it is only there for lookups to find, and is never stored.
    vital: bool = False  # Whether an item that has no value for it loses its other statements too.
    subject: ScalarTerm | None = None  # By default the rule's.
    origin: Origin | None = dataclasses.field(default=None, compare=False)


@dataclass(frozen=True)
class Comparison:
    expression: Expression
    operator: Operator
    operands: tuple[str, ...] = ()


@dataclass(frozen=True)
class Junction:
    quantifier: Quantifier
    conditions: tuple["Condition", ...]


Condition = Comparison | Junction


@dataclass(frozen=True)
class Rule:
    """The statements to make of each item. An item is a record, or an element of the list that `each` names."""

    subject: Term
    statements: tuple[Statement, ...]
    each: FieldPath | None = None
    when: Condition | None = None
    on_error: OnError = "fail"
    # None means that the spec states no policy: a conflict stops the run, unless another rule states one.
    on_conflict: OnConflict | None = "add"
    needs_subject: bool = True  # Whether an item without a subject is a bad record. Otherwise it is passed over.
    # These run in order, before the statements. A conversion is made here only for the values that it rejects.
    checks: tuple[Check | Converted, ...] = ()
    affects_indexes: bool = True  # If not, only its hidden statements have any bearing on what lookups find.
    origin: Origin | None = dataclasses.field(default=None, compare=False)


class ShapeKey(NamedTuple):
    """A key of a record shape, with the types or the "=value" that it may have."""

    path: str
    types: tuple[str, ...]


@dataclass(frozen=True)
class RecordShape:
    types: tuple[ShapeKey, ...]
    required: tuple[str, ...] = ()


@dataclass(frozen=True)
class Mapping:
    """Rules for the records of one record shape, or for all records if there is no `shape`."""

    name: str
    rules: tuple[Rule, ...]
    shape: RecordShape | None = None
    files: tuple[str, ...] = ()  # Patterns of the files that it is for; by default all.
    enabled: bool = True
    # Whether an optional column that a table lacks is remarked on, and refused if an unused one has a similar name.
    minds_absence: bool = False
    # Changes whenever the rules or the record shape may have. Its reader makes it with `mapping_fingerprint`.
    fingerprint: str = ""

    def is_for(self, file: str) -> bool:
        return not self.files or ends_like(file, self.files)


def constant_iri(iri: str) -> Iri:
    return Iri((iri,))


def constant_of(text: Text) -> str | None:
    """The text itself, if all its pieces are constant."""
    pieces = [piece for piece in text if isinstance(piece, str)]
    return "".join(pieces) if len(pieces) == len(text) else None


def find(kind: type[T], within: object) -> Iterator[T]:
    """Every instance of one class in a mapping, a rule, a term or a list of them."""
    return (item for item in walk(within, not_into=kind) if isinstance(item, kind))


def walk(within: object, not_into: type | tuple[()] = ()) -> Iterator[object]:
    """Every object of the model in a part of a mapping, each before those inside it."""
    pending = [within]
    while pending:
        item = pending.pop()
        if isinstance(item, not_into):
            yield item
        elif (names := _attributes(typing.cast(type, type(item)))) is not None:
            yield item
            pending += [getattr(item, name) for name in names]
        elif isinstance(item, tuple | list):
            pending += reversed(item)


@cache
def _attributes(cls: type) -> list[str] | None:
    """Those of a dataclass, the last first."""
    return [attribute.name for attribute in reversed(fields(cls))] if is_dataclass(cls) else None


def uses_index(within: object) -> bool:
    """Whether a rule, a term or a list of them looks anything up."""
    return next(find(Index, within), None) is not None


def field_names(within: object) -> str:
    """The paths of the fields in a term or a text, as a message names them."""
    return ", ".join(dict.fromkeys(field.path.text for field in find(Field, within)))


TYPE = constant_iri(f"{RDF}type")
