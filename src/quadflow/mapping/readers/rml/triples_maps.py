"""What RML, R2RML and YARRRML all state, in RML's words."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum
from typing import Literal, NamedTuple

from quadflow.errors import Problem
from quadflow.mapping.functions.fno import IDLAB

Position = Literal["subject", "predicate", "object", "graph", "datatype"]
TermType = Literal["iri", "blank", "literal"]
DEEPEST_CALL = 40


class Dialect(Enum):
    CURRENT = "current"  # The vocabulary at http://w3id.org/rml/.
    OLDER = "older"  # The RML that builds on R2RML, and YARRRML, which is defined by its translation into that.
    R2RML = "r2rml"


class Place(NamedTuple):
    file: str
    line: int | None
    key: str  # The triples map's name, or the path to a value in YAML.

    def problem(self, message: str) -> Problem:
        return Problem(self.file, self.line, self.key, message if message.endswith((".", "?")) else f"{message}.")


class Invalid(Exception):
    """A problem that ends the reading of one part of a mapping. The other parts are still read."""

    def __init__(self, place: Place, message: str) -> None:
        self.problem = place.problem(message)


@contextmanager
def noted_in(problems: list[Problem]) -> Iterator[None]:
    try:
        yield
    except Invalid as invalid:
        problems.append(invalid.problem)


@dataclass(frozen=True)
class LogicalSource:
    """Two are equal if they give the same records, however each was written."""

    stated: str = field(compare=False)  # The path, address or table as the mapping has it, or a name for its query.
    place: Place = field(compare=False)
    format: Literal["csv", "json", "xml", "sql"]
    address: str  # A path from the project, an address, or the SQL.
    iterator: str | None = None
    database: str = ""  # Its address in the mapping, without a login. That only tells it from others.
    options: tuple[tuple[str, object], ...] = ()  # Keys of `ReadOptions`.
    namespaces: tuple[tuple[str, str], ...] = ()  # For XPath.
    keeps_spaces: bool = False  # Whether cells are left untrimmed, unless the spec says otherwise.
    is_to_the_letter: bool = False  # Whether a column's letter case counts, and an empty cell is an empty text.


@dataclass(frozen=True)
class Reference:
    text: str
    of_parent: bool = False  # Within a join condition: whether it is read in the parent's record.


@dataclass(frozen=True)
class Template:
    pieces: tuple[str | Reference, ...]
    encoding: Literal["iri", "uri"] | None = None


@dataclass(frozen=True)
class Call:
    function: str
    arguments: tuple[tuple[str, "Value"], ...]  # By the parameter's IRI. One that is repeated makes a list.
    place: Place
    site: str = ""  # Differs between all calls of a mapping.
    output: str | None = None


Value = str | Reference | Template | Call


@dataclass(frozen=True)
class TermMap:
    value: Value | None  # None for a new blank node for each record.
    type: TermType
    place: Place
    conditions: tuple[Value, ...] = ()
    datatype: "TermMap | None" = None
    language: Value | None = None
    owner: str = ""  # Tells its new blank nodes from those of other term maps. It is fit for their labels.


@dataclass(frozen=True)
class Join:
    parent: str  # The `id` of some triples maps.
    conditions: tuple[Value, ...]
    place: Place


@dataclass(frozen=True)
class PredicateObjectMap:
    predicates: tuple[TermMap, ...]
    objects: tuple[TermMap | Join, ...]
    graphs: tuple[TermMap | None, ...] = ()  # None is the default graph.
    inverse_predicates: tuple[TermMap, ...] = ()


@dataclass(frozen=True)
class TriplesMap:
    id: str  # A YARRRML mapping with several sources or subjects gives several triples maps of one id.
    place: Place
    dialect: Dialect
    source: LogicalSource
    subject: TermMap
    pairs: tuple[PredicateObjectMap, ...]
    graphs: tuple[TermMap | None, ...] = ()
    base: str | None = None  # Its own, which counts before the spec's.
    document_base: str | None = None


@dataclass(frozen=True)
class Reading:
    """What a reader made of some files."""

    triples_maps: list[TriplesMap]
    written: object  # All that they state, as plain values for a fingerprint.
    problems: list[Problem]


def references(value: Value) -> Iterator[Reference]:
    match value:
        case Reference():
            yield value
        case Template():
            yield from (piece for piece in value.pieces if isinstance(piece, Reference))
        case Call():
            for _, argument in value.arguments:
                yield from references(argument)


def only_if(condition: Value, value: Value, place: Place) -> Call:
    return Call(f"{IDLAB}trueCondition", ((f"{IDLAB}strBoolean", condition), (f"{IDLAB}str", value)), place)


def unsupported(feature: str, word: str) -> str:
    return f"{feature} are not supported ({word})"
