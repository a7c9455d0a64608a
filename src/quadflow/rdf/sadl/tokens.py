"""SADL's words, and a cursor over them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from quadflow.errors import DataError

# A name may hold full stops, as in `H-1.2`, but not end in one. `^` makes a name of a keyword.
_NAME = r"\^?[^\W\d](?:[\w%~.-]*[\w%~-])?"
_TOKEN = re.compile(
    rf"""\s+ | //[^\n]* | /\*.*?\*/
    | (?P<text>"(?:[^"\\]|\\.)*" | '(?:[^'\\]|\\.)*')
    | (?P<number>-?(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)
    | (?P<word>{_NAME}(?::{_NAME})?) | (?P<sign>.)""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"""\\(u(?![dD][89a-fA-F])[0-9a-fA-F]{4}|["'\\ntr])""")
_CONTROLS = {"n": "\n", "t": "\t", "r": "\r"}
_KINDS = {"word": "a name", "text": "quoted text", "number": "a number"}


class Token(NamedTuple):
    kind: str  # text, number, word, sign or end.
    text: str
    line: int


def tokens(text: str) -> Iterator[Token]:
    line = 1
    for match in _TOKEN.finditer(text):
        if match.lastgroup == "text":
            yield Token("text", _ESCAPE.sub(_unescaped, match[0][1:-1]), line)
        elif match.lastgroup:
            yield Token(match.lastgroup, match[0], line)
        line += match[0].count("\n")
    yield Token("end", "", line)


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1][1:], 16)) if escape[1][0] == "u" else _CONTROLS.get(escape[1], escape[1])


class Cursor:
    """A phrase is words with spaces between them, and `|` between the words that may stand in one place."""

    def __init__(self, file: str, text: str) -> None:
        self._file = file
        self._tokens = list(tokens(text))
        self.position = 0

    def peek(self, ahead: int = 0) -> Token:
        return self._tokens[min(self.position + ahead, len(self._tokens) - 1)]

    def sees(self, phrase: str, ahead: int = 0) -> bool:
        return all(
            (token := self.peek(ahead + number)).kind != "text" and token.text in words.split("|")
            for number, words in enumerate(phrase.split())
        )

    def accept(self, phrase: str) -> bool:
        if is_there := self.sees(phrase):
            self.position += len(phrase.split())
        return is_there

    def expect(self, phrase: str) -> None:
        places = phrase.split()
        for number, words in enumerate(places):
            if not self.accept(words):
                raise self.unexpected(repr(" ".join(place.split("|")[0] for place in places[number:])))

    def take(self, *kinds: str) -> Token:
        if (token := self.peek()).kind not in kinds:
            raise self.unexpected(" or ".join(_KINDS[kind] for kind in kinds))
        self.position += 1
        return token._replace(text=token.text.replace("^", "")) if token.kind == "word" else token

    def unexpected(self, wanted: str) -> DataError:
        found = "the end" if self.peek().kind == "end" else repr(self.peek().text)
        return self.error(f"expected {wanted}, found {found}.")

    def error(self, problem: str) -> DataError:
        return DataError(f"{self._file}, line {self.peek().line}: {problem}")
