"""Silk's path language, such as `?a/ex:address/ex:city[@lang = 'en']`."""

import re
import unicodedata
from dataclasses import dataclass
from urllib.parse import unquote_plus

from quadflow.core.messages import suggest
from quadflow.linking.model import (
    ComparedField,
    HasLanguage,
    HasValue,
    Hop,
    Input,
    ValueComparison,
    ValuePath,
    paths_in,
)
from quadflow.mapping.model import Field
from quadflow.mapping.templates import parse_template
from quadflow.rdf.literals.numbers import parse_number
from quadflow.rdf.terms import iri_fault
from quadflow.rdf.vocabulary import expand_prefix, shorten
from quadflow.records.paths import field_path

MOST_STEPS = 32
_NAME = r"<[^<>]*>|[^\s/\\\[\]<>@=!]+"
_TAG = r"[A-Za-z]+(?:-[A-Za-z0-9]+)*"
_VARIABLE = re.compile(r"\s*\?([\w-]+)")
_STEP = re.compile(
    rf"""\s*(?:
        (?P<direction>[/\\]?)\s*(?P<name>{_NAME})
        | @(?P<tag>{_TAG})
        | \[\s*@lang\s*(?P<is>!?=)\s*(?P<quote>['"]?)(?P<language>{_TAG}|)(?P=quote)\s*\]
        | \[\s*(?P<property>{_NAME})\s*(?P<operator>[<>!]=|[=<>])\s*(?P<value>"[^"]*"|'[^']*'|<[^<>]*>|[^\s\]]+)\s*\]
    )\s*""",
    re.VERBOSE,
)


def split_variable(text: str) -> tuple[str | None, str]:
    """The variable that a path starts with, if any, and the rest."""
    found = _VARIABLE.match(text)
    return (found[1], text[found.end() :]) if found else (None, text)


def parse_path(text: str, prefixes: dict[str, str], *, of_table: bool = False) -> ValuePath:
    """A path without its variable. In a table, a name is a column's."""
    steps: list[Hop | HasLanguage | HasValue] = []
    text, position = text.strip(), 0
    if "://" in re.sub(r"<[^<>]*>|\"[^\"]*\"|'[^']*'", "", text):
        raise ValueError(f"the path {text!r} holds a full IRI. Put it in angle brackets.")
    while position < len(text):
        step = _STEP.match(text, position)
        if not step or (step["name"] and position and not step["direction"]):
            raise ValueError(f"the path {text!r} cannot be read from {text[position:]!r} on.")
        if step["name"]:
            steps.append(Hop(_predicate(step["name"], prefixes, of_table), step["direction"] == "\\"))
        elif step["property"]:
            is_number = parse_number(step["value"]) is not None
            predicate = _predicate(step["property"], prefixes, of_table)
            steps.append(HasValue(predicate, step["operator"], _value(step["value"], prefixes), is_number))
        else:
            steps.append(HasLanguage((step["tag"] or step["language"]).lower(), step["is"] == "!="))
        position = step.end()
    if len(steps) > MOST_STEPS:
        raise ValueError(f"the path has more than {MOST_STEPS} steps, which is the limit.")
    return ValuePath(tuple(steps))


def iri(name: str, prefixes: dict[str, str]) -> str:
    """A prefixed name, or an IRI in angle brackets."""
    full = _expanded(name, prefixes)
    if reason := iri_fault(full):
        raise ValueError(f"{name!r} is not a valid IRI: {reason}.")
    return full


def spell_path(path: ValuePath, prefixes: dict[str, str]) -> str:
    """A path as a spec would write it. The entity's own IRI is `.`."""
    pieces = []
    for step in path.steps:
        if isinstance(step, Hop):
            pieces.append(("\\" if step.backward else "/") + spell_name(step.predicate, prefixes))
        elif isinstance(step, HasLanguage):
            pieces.append(f"[@lang {'!=' if step.negated else '='} '{step.tag}']")
        else:
            value = step.value if step.is_number else f'"{step.value}"'
            pieces.append(f"[{spell_name(step.predicate, prefixes)} {step.operator} {value}]")
    return "".join(pieces).removeprefix("/") or "."


def spell_input(input: Input, prefixes: dict[str, str]) -> str:
    """The paths that an input reads, for messages."""
    return " + ".join(dict.fromkeys(spell_path(path, prefixes) for path in paths_in(input))) or "a constant"


def spell_compare(compare: ValueComparison, prefixes: dict[str, str]) -> str:
    """A comparison's metric and the paths that it reads, for messages."""
    inputs = dict.fromkeys(spell_input(input, prefixes) for input in compare.inputs)
    return f"{compare.metric}({', '.join(inputs)})"


def spell_field(field: ComparedField, prefixes: dict[str, str]) -> str:
    """The paths of a learned rule's field, for messages."""
    sides = (" + ".join(spell_path(path, prefixes) for path in paths) for paths in field.paths)
    return " with ".join(dict.fromkeys(sides))


def spell_name(name: str, prefixes: dict[str, str]) -> str:
    if iri_fault(name):  # Then it is a column's.
        return name
    short = shorten(name, prefixes)
    return short if short != name and re.fullmatch(r"[\w-]*:\w[\w-]*", short) else f"<{name}>"


def _predicate(name: str, prefixes: dict[str, str], of_table: bool) -> str:
    if not of_table:
        return iri(name, prefixes)
    return unquote_plus(_expanded(name, prefixes) if name[0] == "<" or ":" in name else name)


def _expanded(name: str, prefixes: dict[str, str]) -> str:
    if name.startswith("<") and name.endswith(">"):
        return name[1:-1]
    if (full := expand_prefix(name, prefixes)) is not None:
        return full
    prefix, colon, _ = name.partition(":")
    if not colon:
        raise ValueError(f"{name!r} is not an IRI. Write it with a prefix as in ex:name, or in angle brackets.")
    raise ValueError(f"the prefix {prefix!r} of {name!r} is not declared.{suggest(prefix, prefixes)}")


def _value(text: str, prefixes: dict[str, str]) -> str:
    if text[0] in "\"'":
        return unicodedata.normalize("NFC", text[1:-1])
    return iri(text, prefixes) if ":" in text else unicodedata.normalize("NFC", text)


@dataclass(frozen=True)
class NodeTemplate:
    """The IRI of each row of a table, such as `http://example.org/{id}`. Each column stands between two constants."""

    constants: tuple[str, ...]
    columns: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> "NodeTemplate":
        """Raises `ValueError` unless the text makes IRIs."""
        constants, columns = [""], []

        def column(name: str) -> Field:
            columns.append(name)
            return Field(field_path(name))

        for piece in parse_template(text, column):
            if isinstance(piece, str):
                constants[-1] += piece
            else:
                constants.append("")
        iri(f"<{'x'.join(constants)}>", {})
        return cls(tuple(constants), tuple(columns))
