"""The words of a query, a cursor over them, and errors that point at one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from enum import StrEnum

from quadflow.core.messages import excerpt
from quadflow.errors import UsageError


class QueryTextError(UsageError):
    """A query that cannot be read. The line and column, from 1, say where an editor should mark it."""

    def __init__(self, message: str, line: int = 1, column: int = 1) -> None:
        super().__init__(message)
        self.line, self.column = line, column


class UnknownFunctionError(QueryTextError):
    """A query that is valid SPARQL, but calls another engine's extension."""


class TokenType(StrEnum):
    IRI = "iri"
    STRING = "string"
    VARIABLE = "variable"
    BLANK = "blank"
    NAME = "name"  # A prefixed name.
    NUMBER = "number"
    LANGUAGE = "language"
    WORD = "word"
    SIGN = "sign"
    END = "end"


@dataclass(frozen=True, slots=True)
class Token:
    type: TokenType
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def key(self) -> str:
        """What the grammar calls a keyword or sign. Keywords match in any case, except for `a`."""
        if self.type == TokenType.WORD:
            return "a" if self.text == "a" else self.text.upper()
        return self.text if self.type == TokenType.SIGN else ""


# By XML Schema type, the texts that SPARQL and Turtle write without quotes.
BARE_LITERALS = {
    "integer": "[+-]?[0-9]+",
    "decimal": r"[+-]?[0-9]*\.[0-9]+",
    "double": r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)[eE][+-]?[0-9]+",
    "boolean": "true|false",
}
# Listing what is no letter compiles many times faster than the grammar's wide ranges of what is one.
_LETTER = r"[^\x00-@\[-`{-\xbf\xd7\xf7\u2000-\u200b\u200e-\u206f\u3000\ud800-\udfff\ufeff]"
_INNER = rf"(?:{_LETTER}|[_0-9\xb7\u203f\u2040])"
_ESCAPED = r"%[0-9A-Fa-f]{2}|\\[_~.!$&'()*+,;=/?#@%-]"
_LOCAL = rf"(?:{_INNER}|:|{_ESCAPED})(?:\.*+(?:{_INNER}|[:-]|{_ESCAPED}))*+"
_REST = rf"(?:\.*+(?:{_INNER}|-))*+"
_PATTERNS = {
    TokenType.IRI: r'<(?:[^<>"{}|^`\\\x00-\x20]|\\[uU])*+>',
    TokenType.STRING: "|".join(
        rf"{q}{q}{q}(?:{q}{{0,2}}(?:[^{q}\\]|\\.))*+{q}{q}{q}|{q}(?!{q}{q})(?:[^{q}\\\n\r]|\\.)*+{q}" for q in "\"'"
    ),
    TokenType.VARIABLE: rf"[?$]{_INNER}++",
    TokenType.BLANK: rf"_:{_INNER}{_REST}",
    TokenType.NAME: rf"(?:{_LETTER}{_REST})?:(?:{_LOCAL})?",
    TokenType.NUMBER: "|".join(BARE_LITERALS[name] for name in ("double", "decimal", "integer")),
    TokenType.LANGUAGE: r"@[A-Za-z]++(?:-[A-Za-z0-9]++)*+",
    TokenType.WORD: rf"{_LETTER}{_INNER}*+",
    TokenType.SIGN: r"\^\^|\|\||&&|[!<>]=|.",
    TokenType.END: r"\Z",
}
_TOKEN = re.compile(
    r"(?:[\s\ufeff]|#[^\n\r]*+)*+(?:" + "|".join(f"(?P<{name}>{rule})" for name, rule in _PATTERNS.items()) + ")",
    re.DOTALL,
)
_UPDATES = ("INSERT", "DELETE", "LOAD", "CLEAR", "DROP", "CREATE", "MOVE", "COPY", "ADD", "WITH")
_OTHER_LANGUAGES = {"AND": "&&", "OR": "||", "NOT": "!", "LIKE": "CONTAINS or REGEX", "&": "&&", "|": "||"}
_CLOSING = {"{": "}", "(": ")", "[": "]"}


def tokenize(text: str) -> Iterator[Token]:
    """The tokens without space and comments, ending in END. A character that starts no token is a SIGN."""
    for match in _TOKEN.finditer(text):
        name = match.lastgroup or ""
        yield Token(TokenType(name), match[name], match.start(name))
        if name == TokenType.END:
            return


class Cursor:
    """A place among a query's tokens. It remembers what was looked for there, to suggest it after a slip."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = list(tokenize(text))
        self.position = 0
        self._sought: list[str] = []

    @property
    def token(self) -> Token:
        return self.tokens[self.position]

    @property
    def previous(self) -> Token:
        return self.tokens[max(self.position - 1, 0)]

    def take(self) -> Token:
        token = self.token
        self.position = min(self.position + 1, len(self.tokens) - 1)
        self._sought.clear()
        return token

    def at(self, *keys: str) -> bool:
        self._sought += keys
        return self.token.key in keys

    def accept(self, *keys: str) -> str | None:
        """Take the token if it is one of these keywords or signs."""
        return self.take().key if self.at(*keys) else None

    def expect(self, key: str) -> None:
        if not self.accept(key):
            raise self.unexpected(key if key.isalpha() else f"'{key}'")

    def error(self, message: str, token: Token | None = None) -> QueryTextError:
        line, column = self.place(token or self.token)
        return QueryTextError(f"The query is not valid SPARQL at line {line}, column {column}: {message}", line, column)

    def unexpected(self, wanted: str, fix: str = "") -> QueryTextError:
        if self.token.key in _UPDATES:
            return self.error(f"{self.token.key} starts an update, and only specs change datasets.")
        found = "the query ends" if self.token.type == TokenType.END else f"found {excerpt(self.token.text, 40)}"
        return self.error(f"{found} where {wanted} should stand. {self._likely_fix() or fix}".strip())

    def place(self, token: Token) -> tuple[int, int]:
        """The line and column at which a token starts."""
        return self.text.count("\n", 0, token.start) + 1, token.start - self.text.rfind("\n", 0, token.start)

    def _likely_fix(self) -> str | None:
        token, before = self.token, self.tokens[max(self.position - 2, 0) : self.position]
        written = re.split(r"[\s;,{}]", self.text[token.start : token.start + 200])[0]
        if token.type == TokenType.END:
            return self._unclosed_bracket()
        if token.text in ("'", '"'):
            return "A string is not closed on its line."
        if token.text in "“”‘’„":
            return "Use straight quotes."
        if written.startswith("<<"):
            return "RDF 1.2 triple terms are not supported."
        if token.text == "<":
            return 'An IRI ends in ">", and has no spaces or quotes.'
        if token.text == "=" and self.previous.text == "=":
            return 'Compare with a single "=".'
        if token.text == "@prefix":
            return "Write PREFIX, with no dot at the end of the line."
        for name in before:
            rest = self.text[name.end : token.start] + written
            if name.type == TokenType.NAME and re.match(r"/\S", rest):
                if name.text in ("http:", "https:"):
                    return f"Write an IRI in angle brackets: <{name.text}{rest}>."
                escaped = rest.replace("/", r"\/")
                return f'In a prefixed name, "/" needs a backslash: {name.text}{escaped}. Or write the whole <IRI>.'
        if token.key in _OTHER_LANGUAGES and "&&" in self._sought:
            return f"Write {_OTHER_LANGUAGES[token.key]}."
        if token.type == TokenType.WORD:
            keywords = [key for key in self._sought if key[0].isalpha()]
            nearest = get_close_matches(token.key, keywords, n=1, cutoff=0.7)
            return f"Did you mean {nearest[0]}?" if nearest else None
        return None

    def _unclosed_bracket(self) -> str | None:
        opened: list[Token] = []
        for token in self.tokens:
            if token.key in _CLOSING:
                opened.append(token)
            elif opened and token.key == _CLOSING[opened[-1].key]:
                opened.pop()
        return f"The '{opened[-1].text}' of line {self.place(opened[-1])[0]} is not closed." if opened else None
