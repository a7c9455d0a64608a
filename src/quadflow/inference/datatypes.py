"""Conditions on the values of literals, for the rules dt-type2, dt-eq, dt-diff and dt-not-type."""

from quadflow.inference.vocabulary import LITERAL
from quadflow.rdf.vocabulary import RDF, XSD
from quadflow.rdf.xsd import INTEGER_RANGES, PATTERNS
from quadflow.sparql.algebra import Call, Expression, Term, Variable
from quadflow.sparql.functions.values import Boolean, Text, term_of

_TAGGED, _PLAIN = f"<{RDF}langString>", f"<{RDF}PlainLiteral>"
_NARROW_STRINGS = ("normalizedString", "token", "language")
_STRINGS = ("string", *_NARROW_STRINGS, "Name", "NCName", "NMTOKEN")
_EXACT = ("decimal", *INTEGER_RANGES)
_INSTANTS = ("dateTime", "dateTimeStamp")
_OTHERS = ("float", "double", "boolean", "anyURI", "hexBinary", "base64Binary")
_IN_PROFILE = (*_STRINGS, *_EXACT, *_INSTANTS, *_OTHERS)
# The datatypes for which `is_value_of` knows every value, however it is written.
CHECKED = frozenset(
    [_PLAIN, *(f"<{XSD}{name}>" for name in ("string", *_NARROW_STRINGS, *_EXACT, *_INSTANTS, *_OTHERS))]
)


def call(function: str, *arguments: Expression) -> Call:
    return Call(function, arguments)


def is_datatype(term: Term) -> bool:
    return term.startswith(f"<{XSD}") or term in (LITERAL, _TAGGED, _PLAIN, f"<{RDF}XMLLiteral>", f"<{RDF}HTML>")


def is_value_of(value: Variable, datatype: Term) -> Expression:
    """Whether the value is in the datatype's value space, as 1.0 is in that of xsd:byte."""
    name = datatype.removeprefix(f"<{XSD}").removesuffix(">")
    if datatype == LITERAL:
        return call("ISLITERAL", value)
    if datatype == _PLAIN:
        return _has_type(value, _STRINGS, _TAGGED)
    if name in _EXACT:
        conditions = [_has_type(value, _EXACT), call("ISNUMERIC", value)]
        if name in INTEGER_RANGES:
            limits = zip([">=", "<="], INTEGER_RANGES[name], strict=True)
            conditions.append(call("=", value, call("FLOOR", value)))
            conditions += [call(sign, value, term_of(limit)) for sign, limit in limits if limit is not None]
        return call("&&", *conditions)
    if name == "string":
        return _has_type(value, _STRINGS)
    if name in _NARROW_STRINGS:
        return call("&&", _has_type(value, _STRINGS), _is_written_as(value, name))
    if name in _INSTANTS:
        return call("&&", _has_type(value, _INSTANTS), _is_written_as(value, name))
    if name in ("float", "double", "boolean"):
        return call("&&", _has_type(value, (name,)), _is_written_as(value, name))
    return _has_type(value, (), datatype)


def is_no_value_of(value: Variable, datatype: Term) -> Expression:
    """For a datatype in `CHECKED`. Nothing is known of the values of datatypes that the profile lacks."""
    return call("&&", _has_type(value, _IN_PROFILE, _TAGGED), _fails(is_value_of(value, datatype)))


def differ(first: Variable, second: Variable) -> Expression:
    """Whether two literals stand for different values."""
    same_text = call("=", call("STR", first), call("STR", second))
    are_one_string = call("&&", _has_type(first, _STRINGS), _has_type(second, _STRINGS), same_text)
    return call("&&", are_distinct(first, second), _fails(call("=", first, second)), _fails(are_one_string))


def are_distinct(first: Variable, second: Variable) -> Expression:
    return call("!", call("SAMETERM", first, second))


def _fails(condition: Expression) -> Expression:
    return call("!", call("COALESCE", condition, term_of(Boolean(False))))


def _has_type(value: Variable, names: tuple[str, ...], *others: Term) -> Expression:
    return call("IN", call("DATATYPE", value), *(f"<{XSD}{name}>" for name in names), *others)


def _is_written_as(value: Variable, name: str) -> Expression:
    return call("REGEX", call("STR", value), term_of(Text(f"^({PATTERNS[name].replace('(?:', '(')})$")))
