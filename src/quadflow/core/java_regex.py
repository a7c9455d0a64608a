"""Java's regular expressions, in which the specs of Silk and SemTK are written. Light enough for DAG parsing."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import regex

from quadflow.core.messages import excerpt
from quadflow.errors import DataError

if TYPE_CHECKING:
    import polars as pl

SECONDS_PER_VALUE = 5
# The library spells out every repeat that must match, so `a{999999999}` would take all memory.
MOST_SPELLED_OUT = 100_000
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
_ESCAPE = re.compile(
    r"\\(?:Q(?P<quoted>.*?)(?:\\E|\Z)|(?P<p>[pP])\{(?P<name>\w+)\}|k<(?P<group>\w+)>"
    r"|x\{(?P<code>[0-9A-Fa-f]+)\}|(?P<one>.))",
    re.S,
)
_REPLACEMENT = re.compile(r"\\(?P<escaped>.)|\$\{(?P<name>\w+)\}|\$(?P<digits>[0-9]+)|(?P<plain>[^\\$]+)|.", re.S)
# Rust reads a possessive quantifier as a nested one, and treats empty matches beside others differently.
_NOT_FOR_RUST = re.compile(r"[*+?}]\+|\\[bB]")
_PIECE = regex.compile(r"\\[pPxN]\{\w*\}|\\.|\[(?:[^\]\[\\]|\\.)*+\]|\{(?P<least>[0-9]+)(?:,[0-9]*)?\}|.", regex.S)


class JavaPattern:
    """A regular expression as Java reads it. Making one raises `ValueError` if the text is not valid."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._translated = _ESCAPE.sub(_translated, text)
        if _is_too_large(self._translated):
            raise ValueError(
                f"{text!r} has more than {MOST_SPELLED_OUT:,} pieces with its repeats, which is the limit."
            )
        try:
            # Without `f`, ignoring case does not make ß match ss.
            self._compiled = regex.compile(f"(?-f){self._translated}", regex.V1, cache_pattern=False)
        except RecursionError:
            raise ValueError(f"{text!r} is nested too deeply.") from None
        except Exception as error:  # Some malformed patterns give the library's inner errors rather than its own.
            raise ValueError(f"{text!r} is not a regular expression: {getattr(error, 'msg', 'malformed')}.") from None

    def replacement(self, text: str) -> list[str | int]:
        """A replacement as plain texts and groups' numbers. Raises `ValueError` for what Java refuses."""
        groups, names = self._compiled.groups, self._compiled.groupindex
        pieces: list[str | int] = []
        for token in _REPLACEMENT.finditer(text):
            digits = token["digits"]
            if digits and int(digits[0]) <= groups:  # Java takes as many digits as still name a group.
                size = max(n for n in range(1, len(digits[:9]) + 1) if int(digits[:n]) <= groups)
                pieces += [int(digits[:size]), digits[size:]]
            elif token["name"] in names:
                pieces.append(names[token["name"]])
            elif plain := token["escaped"] or token["plain"]:
                pieces.append(plain)
            else:
                raise ValueError(f"{token[0]} in the replacement {text!r} names no group of {self.text!r}.")
        return pieces

    def replace(self, value: str, pieces: list[str | int]) -> str:
        def filled(match: Any) -> str:
            return "".join(match[piece] or "" if isinstance(piece, int) else piece for piece in pieces)

        return str(self._run(self._compiled.sub, filled, value))

    def replace_all(self, values: "pl.Series", new: str) -> "pl.Series":
        """Java's `replaceAll`: by Polars where that means the same, and else once for each distinct value."""
        import polars as pl

        from quadflow.core.columns import per_distinct

        pieces = self.replacement(new)
        # Java's $ also matches before a closing line feed.
        ends_early = "$" in self.text and values.str.ends_with("\n").any()
        if not (ends_early or _NOT_FOR_RUST.search(self.text) or self._all("", SECONDS_PER_VALUE)):
            template = "".join(
                f"${{{piece}}}" if isinstance(piece, int) else piece.replace("$", "$$") for piece in pieces
            )
            with suppress(pl.exceptions.PolarsError):  # Look-around or a back-reference.
                return values.str.replace_all(f"(?:{self._translated})", template)
        return per_distinct(values, lambda value: self.replace(value, pieces))

    def matches(self, value: str) -> bool:
        return self._run(self._compiled.fullmatch, value) is not None

    def occurs_in(self, value: str) -> bool:
        return self._run(self._compiled.search, value) is not None

    def groups(self, value: str) -> list[str] | None:
        """The text of each group, if the whole value matches."""
        match = self._run(self._compiled.fullmatch, value)
        return list(match.groups("")) if match else None

    def extract(self, value: str) -> list[str]:
        """The text of each match, or of its group 1 if the pattern has groups."""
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

    def _run(self, method: Any, *arguments: Any) -> Any:
        try:
            return method(*arguments, timeout=SECONDS_PER_VALUE)
        except TimeoutError:
            raise DataError(
                f"The pattern {self.text!r} takes more than {SECONDS_PER_VALUE} s on {excerpt(arguments[-1])}."
            ) from None


@lru_cache(maxsize=256)
def compiled(text: str) -> JavaPattern:
    return JavaPattern(text)


def _translated(token: re.Match[str]) -> str:
    """One of Java's escapes in a spelling that means the same to `regex` and to Polars."""
    if token["quoted"] is not None:
        return "".join(map(_plain, token["quoted"]))
    if token["group"]:
        return f"(?P={token['group']})"
    if token["code"]:
        return rf"\U{token['code']:0>8}"
    letter = token["p"] or token["one"]
    members = _POSIX.get(token["name"]) if token["p"] else _CLASSES.get(letter.lower())
    if members:
        return f"[^{members}]" if letter.isupper() else f"[{members}]"
    return _ANCHORS.get(letter, token[0]) if letter.isalnum() else _plain(letter)


def _plain(character: str) -> str:
    """Rust would read an escaped < or > as the edge of a word."""
    return rf"\x{ord(character):02X}" if character.isascii() else character


def _is_too_large(pattern: str) -> bool:
    """Whether a pattern has too many pieces once every repeat that must match is spelled out."""
    total = last = 0
    starts: list[int] = []
    for piece in _PIECE.finditer(pattern):
        if piece["least"] or piece[0] == "+":
            added = last * int((piece["least"] or "1").lstrip("0")[:9] or 0)
            total, last = total + added, last + added
        elif piece[0] == "(":
            starts.append(total)
        elif piece[0] == ")" and starts:
            last = total - starts.pop()
        else:
            total, last = total + 1, 1
        if total > MOST_SPELLED_OUT:
            return True
    return False
