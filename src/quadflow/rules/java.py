"""Java's regular expressions: by Polars where that means the same, and else once for each distinct value."""

import re
from functools import lru_cache

import polars as pl
import regex

from quadflow.rdf.spelling import per_distinct
from quadflow.rules.patterns import compile_pattern

# In Java these classes hold only ASCII.
_SHORT = {"d": "0-9", "s": r" \t\n\x0B\f\r", "w": "0-9A-Za-z_"}
_POSIX = {
    "Alpha": "A-Za-z",
    "Alnum": "0-9A-Za-z",
    "Blank": r" \t",
    "Cntrl": r"\x00-\x1F\x7F",
    "Digit": _SHORT["d"],
    "Graph": "!-~",
    "Lower": "a-z",
    "Print": " -~",
    "Punct": r"!-/:-@\[-`{-~",
    "Space": _SHORT["s"],
    "Upper": "A-Z",
    "XDigit": "0-9A-Fa-f",
}
_ESCAPE = re.compile(
    r"\\(?:Q(?P<quoted>.*?)(?:\\E|\Z)|(?P<p>[pP])\{(?P<name>\w+)\}|k<(?P<group>\w+)>"
    r"|x\{(?P<code>[0-9A-Fa-f]+)\}|(?P<one>.))",
    re.S,
)
_REPLACEMENT = re.compile(r"\\(?P<escaped>.)|\$\{(?P<name>\w+)\}|\$(?P<digits>[0-9]+)|(?P<plain>[^\\$]+)|.", re.S)
# Rust reads a possessive quantifier as a nested one, and treats empty matches beside others differently.
_NOT_FOR_RUST = re.compile(r"[*+?}]\+")


@lru_cache(maxsize=256)
def compiled(pattern: str) -> "regex.Pattern[str]":
    """Raises `ValueError` for one that is not valid."""
    return compile_pattern(_translated(pattern), pattern)


def replacement(pattern: str, text: str) -> list[str | int]:
    """Plain texts and groups' numbers. Raises `ValueError` for what Java refuses."""
    own = compiled(pattern)
    pieces: list[str | int] = []
    for token in _REPLACEMENT.finditer(text):
        if digits := token["digits"]:  # Java takes as many digits as still name a group.
            size = max((n for n in range(1, len(digits[:9]) + 1) if int(digits[:n]) <= own.groups), default=0)
            if not size:
                raise ValueError(f"{text!r} names the group {digits[0]}, which {pattern!r} does not have")
            pieces += [int(digits[:size]), digits[size:]]
        elif token["name"] in own.groupindex:
            pieces.append(own.groupindex[token["name"]])
        elif plain := token["escaped"] or token["plain"]:
            pieces.append(plain)
        else:
            raise ValueError(f"{text!r} has a $ or \\ that stands for nothing. Put a \\ before it")
    return pieces


def replace_all(values: pl.Series, pattern: str, new: str) -> pl.Series:
    own, pieces = compiled(pattern), replacement(pattern, new)
    if not (_NOT_FOR_RUST.search(pattern) or own.search("") or r"\b" in pattern.lower()):
        template = "".join(f"${{{piece}}}" if isinstance(piece, int) else piece.replace("$", "$$") for piece in pieces)
        try:
            return values.str.replace_all(f"(?:{own.pattern})", template)
        except pl.exceptions.PolarsError:
            pass  # Look-around or a back-reference.

    def filled(match: "regex.Match[str]") -> str:
        return "".join(match[piece] or "" if isinstance(piece, int) else piece for piece in pieces)

    return per_distinct(values, lambda value: own.sub(filled, value))


def _translated(pattern: str) -> str:
    def escape(token: re.Match[str]) -> str:
        if token["quoted"] is not None:
            return "".join(map(_plain, token["quoted"]))
        if token["group"]:
            return f"(?P={token['group']})"
        if token["code"]:
            return rf"\U{token['code']:0>8}"
        if token["p"]:
            members = _POSIX.get(token["name"])
            return f"[{'^' * token['p'].isupper()}{members}]" if members else str(token[0])
        if members := _SHORT.get(token["one"].lower()):
            return f"[{'^' * token['one'].isupper()}{members}]"
        return str(token[0]) if token["one"].isalnum() else _plain(token["one"])

    return _ESCAPE.sub(escape, pattern)


def _plain(character: str) -> str:
    """Rust would read an escaped < or > as the edge of a word."""
    return rf"\x{ord(character):02X}" if character.isascii() else character
