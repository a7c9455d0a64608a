"""Putting the values of `include/quadflow.yaml` in the place of `${name}`.

It happens after the YAML was parsed, and in a query only within one token, so no value can change their structure.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any

from quadflow.core.messages import excerpt
from quadflow.specs.document import Document, Location

# With a second dollar sign before it, a variable stands for itself.
VARIABLE = re.compile(r"(?P<escape>\$?)\$\{(?P<name>\w+)\}")
_QUERY_FILE = re.compile(r"[^\n{]+\.(?:rq|sparql)", re.IGNORECASE)
# The keys below these are named by users, so one that is called `query` or `sql` holds no query.
_FREE_KEYS = {"query", "rows", "values", "options", "columns", "with"}
_SPARQL_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "'": r"\'", "\n": r"\n", "\r": r"\r"})
_SQL_PIECE = re.compile(r"""(?P<comment>--[^\n]*|/\*.*?\*/)|(?P<text>'(?:[^']|'')*')|"[^"]*"|[^-/'"]+|.""", re.DOTALL)


def fill_in(document: Document, variables: Mapping[str, str]) -> dict[str, str]:
    """Replace the variables in a document's values, and return those that it uses. Misuse is added to its problems."""
    filler = _Filler(document, variables)
    document.value = filler.filled(document.value, ())
    return filler.used


class _Filler:
    def __init__(self, document: Document, variables: Mapping[str, str]) -> None:
        self._document = document
        self._variables = variables
        self.used: dict[str, str] = {}

    def filled(self, value: Any, location: Location) -> Any:
        if isinstance(value, list):
            return [self.filled(item, (*location, number)) for number, item in enumerate(value)]
        if isinstance(value, dict):
            for key in value:
                if self._has_variables(key):
                    self._refuse((*location, key), "a variable can stand only in a value, not in a key.")
            return {key: self.filled(item, (*location, key)) for key, item in value.items()}
        if value is None or not self._has_variables(value):
            return value
        *above, key = ["", *(step for step in location if isinstance(step, str))]
        plain = self._replaced(value)
        try:
            if _FREE_KEYS.isdisjoint(above) and key in ("query", "where") and not _QUERY_FILE.fullmatch(plain):
                return self._in_sparql(value)
            if _FREE_KEYS.isdisjoint(above) and key == "sql":
                return _SQL_PIECE.sub(self._in_sql, value)
        except ValueError as error:
            self._refuse(location, str(error))
        return plain

    def _has_variables(self, text: str) -> bool:
        return "${" in text and any(match["name"] in self._variables for match in VARIABLE.finditer(text))

    def _replaced(self, text: str, spell: Callable[[str], str] = str) -> str:
        def replacement(match: re.Match[str]) -> str:
            name = match["name"]
            if name not in self._variables:
                return match[0]
            if match["escape"]:
                return match[0][1:]
            self.used[name] = self._variables[name]
            return spell(self._variables[name])

        return VARIABLE.sub(replacement, text)

    def _in_sparql(self, query: str) -> str:
        from quadflow.sparql.tokens import TokenType, tokenize  # Few specs need it, and DAG parsing would wait.

        # With letters in their place, the variables fall into the tokens that their values will be part of.
        lettered = VARIABLE.sub(lambda match: "x" * len(match[0]), query)
        pieces, end = [], 0
        for token in tokenize(lettered):
            written = query[token.start : token.end]
            if not self._has_variables(written):
                continue
            if token.type == TokenType.STRING:
                text = self._replaced(written, lambda value: value.translate(_SPARQL_ESCAPES))
            else:
                text = self._replaced(written)
            first = next(tokenize(text))
            if token.type == TokenType.WORD and (
                first.text != text or (first.type != TokenType.NUMBER and text not in ("true", "false"))
            ):
                raise ValueError(
                    f"{written} is {excerpt(text)}, which is no number, and a variable is never SPARQL text. "
                    f'Write "{written}" for a text, or <{written}> for an IRI.'
                )
            if token.type != TokenType.WORD and (first.text, first.type) != (text, token.type):
                raise ValueError(f"{written} would become {excerpt(text)}, which is not one valid term.")
            pieces += [query[end : token.start], text]
            end = token.end
        return "".join([*pieces, query[end:]])

    def _in_sql(self, piece: re.Match[str]) -> str:
        if piece["comment"]:
            return piece[0]
        return self._replaced(piece[0], _sql_text if piece["text"] else _sql_word)

    def _refuse(self, location: Location, message: str) -> None:
        self._document.problems.append(self._document.problem(location, message))


def _sql_text(value: str) -> str:
    if "\\" in value:
        raise ValueError(f"{excerpt(value)} has a backslash, which databases do not read alike. Write it in the query.")
    return value.replace("'", "''")


def _sql_word(value: str) -> str:
    if re.fullmatch(r"-[0-9]+(?:\.[0-9]+)?", value):
        return f"({value})"  # After another minus, it would start a comment.
    if not re.fullmatch(r"\w+(?:\.\w+)*", value):
        raise ValueError(
            f"{excerpt(value)} is neither a number nor a name, and a variable is never SQL text. "
            "For a text, put single quotes around the variable."
        )
    return value
