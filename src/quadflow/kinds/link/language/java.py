"""Java's regular expressions, in which Silk's specs are written."""

from typing import Any

import regex

from quadflow.errors import DataError, excerpt
from quadflow.rules.patterns import compile_pattern

SECONDS_PER_VALUE = 5
_CLASSES = {
    "d": "0-9",
    "w": "a-zA-Z0-9_",
    "s": r" \t\n\x0b\f\r",
    "h": r" \t\xa0\u1680\u180e\u2000-\u200a\u202f\u205f\u3000",
    "v": r"\n\x0b\f\r\x85\u2028\u2029",
}
# These names mean ASCII in Java, and all of Unicode elsewhere.
_POSIX = {
    "Lower": "a-z",
    "Upper": "A-Z",
    "Alpha": "a-zA-Z",
    "Digit": "0-9",
    "Alnum": "a-zA-Z0-9",
    "Punct": r"!-/:-@\[-`{-~",
    "Graph": "!-~",
    "Print": " -~",
    "Blank": r" \t",
    "Cntrl": r"\x00-\x1f\x7f",
    "XDigit": "0-9a-fA-F",
    "Space": _CLASSES["s"],
}
_ANCHORS = {"z": r"\Z", "Z": r"(?=\n?\Z)"}
_ESCAPE = regex.compile(
    r"\\(?:Q(?P<quoted>.*?)(?:\\E|\Z)|(?P<letter>k)<(?P<name>\w+)>|(?P<letter>[pPx])\{(?P<name>\w+)\}|(?P<letter>.))",
    regex.S,
)
_REPLACEMENT = regex.compile(r"\\(?P<plain>.)|\$(?P<number>[0-9]+)|\$\{(?P<name>\w+)\}|(?P<plain>[^\\$])|.", regex.S)


class JavaPattern:
    def __init__(self, text: str) -> None:
        self.text = text
        # Without `f`, ignoring case does not make ß match ss.
        self._compiled = compile_pattern("(?-f)" + _ESCAPE.sub(_translated, text), text)

    def template(self, replacement: str) -> str:
        """A replacement with `$1` as one with `\\g<1>`."""
        pieces = []
        for token in _REPLACEMENT.finditer(replacement):
            digits, name = token["number"], token["name"]
            if token["plain"]:
                pieces.append(token["plain"].replace("\\", "\\\\"))
            elif name in self._compiled.groupindex:
                pieces.append(rf"\g<{name}>")
            elif digits and int(digits[0]) <= self._compiled.groups:
                size = max(n for n in range(1, len(digits[:9]) + 1) if int(digits[:n]) <= self._compiled.groups)
                pieces.append(rf"\g<{int(digits[:size])}>{digits[size:]}")
            else:
                raise ValueError(f"{token[0]} in the replacement {replacement!r} names no group of {self.text!r}.")
        return "".join(pieces)

    def replace(self, value: str, template: str) -> str:
        return str(self._run(self._compiled.sub, template, value))

    def matches(self, value: str) -> bool:
        return self._run(self._compiled.fullmatch, value) is not None

    def extract(self, value: str) -> list[str]:
        """Of each match, group 1 if there is one."""
        found = (match[min(self._compiled.groups, 1)] for match in self._run(self._all, value))
        return [text for text in found if text is not None]

    def split(self, value: str) -> list[str]:
        spans = [match.span() for match in self._run(self._all, value) if match.end()]
        starts, ends = [0, *(end for _, end in spans)], [*(start for start, _ in spans), len(value)]
        parts = [value[start:end] for start, end in zip(starts, ends, strict=True)]
        while spans and parts and not parts[-1]:
            parts.pop()
        return parts

    def _all(self, value: str, timeout: float) -> list[Any]:
        return list(self._compiled.finditer(value, timeout=timeout))

    def _run(self, method: Any, *arguments: str) -> Any:
        try:
            return method(*arguments, timeout=SECONDS_PER_VALUE)
        except TimeoutError:
            raise DataError(
                f"The pattern {self.text!r} takes more than {SECONDS_PER_VALUE} s on {excerpt(arguments[-1])}."
            ) from None


def _translated(escape: Any) -> str:
    letter, name = escape["letter"], escape["name"]
    if letter is None:
        return str(regex.escape(escape["quoted"], special_only=False))
    if letter == "x" and name:
        return rf"\U{name:0>8}"
    if letter == "k" and name:
        return f"(?P={name})"
    if members := (_POSIX.get(name) if name else _CLASSES.get(letter.lower())):
        return f"[{'^' * letter.isupper()}{members}]"
    return _ANCHORS.get(letter) or str(escape[0])
