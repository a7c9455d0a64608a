"""The tokens of a query that Oxigraph has accepted, with every IRI in full.

Oxigraph does not show its parse tree, and rdflib's parser refuses `-1.5`, respells literals and loses the `^` in
`!(^p)`. Tokens keep a filter as it was written, so the planner's queries mean what the user's does.
"""

import re
from urllib.parse import urljoin

from quadflow.rdf.terms import SCHEME

_SPACE = re.compile(r"(?:\s+|#[^\r\n]*)*")
_LOCAL = r"(?:[\w:\u00b7\u0300-\u036f-]|%[0-9A-Fa-f]{2}|\\[^u\s])"
_TOKEN = re.compile(
    rf"""(?P<iri><[^<>"{{}}|^`\\\s]*>)
    | (?P<variable>[?$][\w\u00b7\u0300-\u036f]+)
    | \"\"\"(?:"{{0,2}}(?:[^"\\]|\\.))*\"\"\" | '''(?:'{{0,2}}(?:[^'\\]|\\.))*'''
    | "(?:[^"\\]|\\.)*" | '(?:[^'\\]|\\.)*'
    | _:\w(?:[\w.-]*[\w-])?
    | (?P<prefix>(?:[^\W\d_](?:[\w.-]*[\w-])?)?):(?P<local>(?!-){_LOCAL}(?:\.*{_LOCAL})*)?
    | (?:[0-9]+\.?[0-9]*|\.[0-9]+)[eE][+-]?[0-9]+ | [0-9]*\.?[0-9]+
    | @[A-Za-z0-9-]+ | [A-Za-z]\w* | \^\^ | && | \|\| | [!<>]= | [-+*/|^!=<>?.,;(){{}}\[\]]""",
    re.VERBOSE | re.DOTALL,
)


class Unreadable(Exception):
    """The query has syntax beyond SPARQL 1.1, so nothing can be said of what it needs."""


class Tokens:
    def __init__(self, text: str, prefixes: dict[str, str]) -> None:
        self._text = text
        self._position = 0
        self._prefixes = dict(prefixes)
        self._base = ""
        while self.peek().upper() in ("BASE", "PREFIX"):
            if self.take().upper() == "BASE":
                self._base = self.take()[1:-1]
            else:
                name = self._match()
                self._position = name.end()
                self._prefixes[name["prefix"]] = self.take()[1:-1]

    def peek(self) -> str:
        """The next token, which is empty at the end."""
        position = self._position
        token = self.take() if self._skip_space() < len(self._text) else ""
        self._position = position
        return token

    def take(self, *, after_operand: bool = False) -> str:
        """After an operand, `<` compares, even where an IRI could be read, as in `?a<?b&&?c>0`."""
        found = self._match()
        if found["iri"] and after_operand:
            operator = "<=" if found[0].startswith("<=") else "<"
            self._position += len(operator)
            return operator
        self._position = found.end()
        if found["iri"]:
            iri = found[0][1:-1]
            return found[0] if SCHEME.match(iri) else f"<{urljoin(self._base, iri)}{'#' * iri.endswith('#')}>"
        if found["prefix"] is None:
            return f"?{found[0][1:]}" if found["variable"] else found[0]
        if found["prefix"] not in self._prefixes:
            raise Unreadable
        return "<" + self._prefixes[found["prefix"]] + (found["local"] or "").replace("\\", "") + ">"

    def accept(self, word: str) -> bool:
        if is_next := self.peek().upper() == word:
            self.take()
        return is_next

    def expect(self, word: str) -> None:
        if not self.accept(word):
            raise Unreadable

    def _skip_space(self) -> int:
        space = _SPACE.match(self._text, self._position)
        assert space
        self._position = space.end()
        return self._position

    def _match(self) -> re.Match[str]:
        if found := _TOKEN.match(self._text, self._skip_space()):
            return found
        raise Unreadable
