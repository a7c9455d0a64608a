"""The value of a term, and the term of a computed value."""

import decimal
import math
import re
import struct
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache

import pyoxigraph

from quadflow.rdf.terms import text_of
from quadflow.rdf.vocabulary import XSD
from quadflow.rdf.xsd import INTEGER_RANGES, PATTERNS
from quadflow.sparql.algebra import Term
from quadflow.sparql.functions.temporal import Duration, Moment
from quadflow.sparql.limits import LimitError
from quadflow.sparql.signatures import DURATION_TYPES, MOMENT_TYPES

MOST_DIGITS = 4_000
EXACT = decimal.Context(prec=decimal.MAX_PREC, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN)
VALUE_TYPES = (
    *INTEGER_RANGES,
    "decimal",
    "float",
    "double",
    "boolean",
    "dateTimeStamp",
    *MOMENT_TYPES,
    *DURATION_TYPES,
)


class ExpressionError(Exception):
    """What SPARQL calls an error: the expression has no value for this solution."""


class WrongTypeError(ExpressionError):
    """An error that any other values of the same datatypes would cause too."""


class Float32(float):
    """An xsd:float. A plain `float` is an xsd:double."""

    def __new__(cls, number: float) -> "Float32":
        try:
            return super().__new__(cls, struct.unpack("<f", struct.pack("<f", number))[0])
        except OverflowError:
            return super().__new__(cls, math.copysign(math.inf, number))


@dataclass(frozen=True)
class Boolean:
    """Python's own would pass for an integer."""

    value: bool


@dataclass(frozen=True)
class Text:
    text: str
    language: str = ""


@dataclass(frozen=True)
class Opaque:
    """A term that has no other value: an IRI, a blank node, or a literal that is ill-formed or of an unknown type."""

    term: Term


Number = int | Decimal | float
Value = Number | Boolean | Text | Moment | Duration | Opaque


def suffix_for(name: str) -> str:
    """What follows the closing quote of a literal of this XML Schema type."""
    return f"^^<{XSD}{name}>"


_TYPE_NAMES = {suffix_for(name): name for name in VALUE_TYPES}


@lru_cache(maxsize=1024)
def value_of(term: Term) -> Value:
    if not term.startswith('"'):
        return Opaque(term)
    text, _, suffix = term[1:].rpartition('"')
    if not suffix.startswith("^"):
        return Text(text_of(term), suffix[1:])
    value = parse_value(_TYPE_NAMES[suffix], text) if suffix in _TYPE_NAMES else None
    return Opaque(term) if value is None else value


def parse_value(name: str, text: str) -> Value | None:
    """The value of a text in one of `VALUE_TYPES`, or None if the type has no such text."""
    if not re.fullmatch(PATTERNS[name], text):
        return None
    _check_length(text)
    if name in INTEGER_RANGES:
        number, (low, high) = int(text), INTEGER_RANGES[name]
        return number if (low is None or number >= low) and (high is None or number <= high) else None
    if name in DURATION_TYPES:
        return Duration.parse(name, text)
    match name:
        case "decimal":
            return Decimal(text)
        case "double":
            return float(text)
        case "float":
            return Float32(float(text))
        case "boolean":
            return Boolean(text in ("true", "1"))
    return Moment.parse(name.removesuffix("Stamp"), text)


def term_of(value: Value) -> Term:
    if isinstance(value, Opaque):
        return value.term
    if isinstance(value, Text):
        return str(pyoxigraph.Literal(value.text)) + (value.language and f"@{value.language}")
    return f'"{canonical_text(value)}"{suffix_for(type_of(value))}'


def type_of(value: Number | Boolean | Moment | Duration) -> str:
    if isinstance(value, Moment | Duration):
        return value.type
    return {int: "integer", Decimal: "decimal", Float32: "float", float: "double", Boolean: "boolean"}[type(value)]


def canonical_text(value: Number | Boolean | Moment | Duration) -> str:
    match value:
        case Boolean():
            return "true" if value.value else "false"
        case float():
            return _floating_text(value)
        case int() | Decimal():
            return _check_length(f"{Decimal(value).normalize(EXACT):f}") if value else "0"
    return str(value)


def shortest_decimal(number: float) -> Decimal:
    """The decimal with the fewest digits that reads back as this finite number."""
    if isinstance(number, Float32):
        texts = (f"{number:.{digits}e}" for digits in range(9))
        return Decimal(next(text for text in texts if Float32(float(text)) == number)).normalize(EXACT)
    return Decimal(repr(number)).normalize(EXACT)


def _floating_text(number: float) -> str:
    if not math.isfinite(number):
        return {"inf": "INF", "-inf": "-INF", "nan": "NaN"}[str(number)]
    digits = shortest_decimal(number)
    return f"{digits:f}" if -7 <= digits.adjusted() < 21 else f"{digits:E}".replace("+", "")


def _check_length(text: str) -> str:
    if len(text) > MOST_DIGITS:
        raise LimitError(f"The query was stopped at a number of more than {MOST_DIGITS:,} digits, which is the limit.")
    return text
