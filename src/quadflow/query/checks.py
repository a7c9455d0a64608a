"""Refusing a query before it runs."""

import re
import secrets
from collections.abc import Collection, Iterator
from itertools import accumulate

from pyoxigraph import QueryBoolean, QuerySolutions, QueryTriples, Store

from quadflow.core.messages import suggest
from quadflow.errors import UsageError

# Oxigraph recurses on each of these, and its stack overflows at some thousands, which would end the process.
MOST_NESTING = 100
MOST_OPERATORS = 2_000
DECIMAL_PLACES = 18  # Those of its decimals.

_NOT_CODE = re.compile(
    r"""<[^<>"{}|^`\\\s]*>|'''.*?'''|\"\"\".*?\"\"\"|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\\[^uU]|#[^\n\r]*""", re.DOTALL
)
_NAMES = re.compile(r"(?<![\w.-])[\w.-]*:[\w.%:-]*|@[\w-]+|\^\^")
_TABLES = re.compile(r"(?<![\w?$])VALUES\s*(?:[?$]\w+|\([\w\s?$]*\))\s*\{[^{}]*\}", re.IGNORECASE)
_SIGNS = re.compile(r"(?:(?<=[(,])\s*|(?<=[0-9.][eE]))[+-](?=[0-9.])")
_OPERATORS = re.compile(r"\|\||&&|!(?!=)|[{(\[|/*+^-]")
_LONG_DECIMAL = rf"\.[0-9]{{{DECIMAL_PLACES}}}0*+[0-9]++"
_SERVICE = re.compile("(?<=serv)(?=ice)", re.IGNORECASE)
_UPDATES = "INSERT|DELETE|LOAD|CLEAR|DROP|CREATE|MOVE|COPY|ADD"
_REASONS = {
    "SERVICE": "The query uses SERVICE, which quadflow does not follow.",
    _UPDATES: "An update is not valid SPARQL here: only specs change datasets.",
}


def check_query(query: str, prefixes: dict[str, str]) -> type[QuerySolutions | QueryBoolean | QueryTriples]:
    """The type of the query's answer. Raises `UsageError` unless it is valid and calls no other endpoint.

    Oxigraph cannot be told to leave SERVICE alone, and a second parser might read the text differently. So Oxigraph
    parses a copy in which that word is broken up wherever it stands: only the keyword does not survive that.
    """
    _refuse_if_too_deep(query)
    _refuse_long_decimals(query)
    gap = f"x{secrets.token_hex(6)}"
    try:
        renamed = {_SERVICE.sub(gap, prefix): namespace for prefix, namespace in prefixes.items()}
        return type(Store().query(_SERVICE.sub(gap, query), prefixes=renamed))
    except SyntaxError as error:
        bare = code_of(query)
        for words, reason in _REASONS.items():
            if re.search(rf"(?<![\w?$:-])(?:{words})(?![\w:-])", bare, re.IGNORECASE):
                raise UsageError(reason) from None
        if prefix := undeclared_prefix(query, prefixes):
            raise UsageError(f"The query's prefix {prefix!r} is not declared.{suggest(prefix, prefixes)}") from None
        raise UsageError(f"The query is not valid SPARQL: {str(error).replace(gap, '')}") from None
    except (RuntimeError, ValueError) as error:
        raise UsageError(f"The query cannot be answered: {str(error).replace(gap, '')}.") from None


def code_of(sparql: str) -> str:
    """Without its strings, IRIs and comments."""
    return _NOT_CODE.sub(" ", sparql)


def depths(code: str) -> Iterator[int]:
    """How many brackets are open after each bracket."""
    return accumulate(1 if bracket in "{([" else -1 for bracket in re.findall(r"[{}()\[\]]", code))


def _refuse_if_too_deep(query: str) -> None:
    code = _NAMES.sub(" ", code_of(query))
    if max(depths(code), default=0) > MOST_NESTING:
        raise UsageError(f"The query is nested more than {MOST_NESTING} levels deep, which is the limit.")
    if len(_OPERATORS.findall(_SIGNS.sub(" ", _TABLES.sub(" ", code)))) > MOST_OPERATORS:
        raise UsageError(
            f"The query has more than {MOST_OPERATORS:,} brackets and operators, which is the limit. "
            "List many values with VALUES or IN."
        )


def _refuse_long_decimals(query: str) -> None:
    is_quoted = re.search(rf"""{_LONG_DECIMAL}["']\s*\^\^\s*\S{{,50}}decimal""", query)
    if is_quoted or re.search(rf"{_LONG_DECIMAL}(?![eE])", _NAMES.sub(" ", code_of(query))):
        raise UsageError(
            f"A decimal in the query has more than {DECIMAL_PLACES} places, which is the limit. Shorten it."
        )


def undeclared_prefix(sparql: str, prefixes: Collection[str]) -> str | None:
    """The first that is neither among these nor declared in the text."""
    code = code_of(sparql)
    declared = {*prefixes, *re.findall(r"(?i)\bPREFIX\s*([\w.-]*):", code)}
    return next((own for own in re.findall(r"(?<![\w:?$-])([^\W\d_][\w-]*):", code) if own not in declared), None)
