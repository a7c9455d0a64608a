"""The pieces that messages are made of."""

import difflib
from collections.abc import Iterable

from quadflow.core.redaction import masked


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence, with a space before it, that offers the nearest known word or else lists them."""
    spellings = {option.casefold(): option for option in known}
    if nearest := difflib.get_close_matches(word.casefold(), spellings, n=1):
        return f" Did you mean {spellings[nearest[0]]!r}?"
    return f" Known: {listing(spellings.values(), 20)}." if spellings else ""


def listing(items: Iterable[str], most: int = 5) -> str:
    """The first few items, and how many follow."""
    names = list(items)
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def excerpt(value: object, most: int = 80) -> str:
    """A value quoted for a message, with control characters escaped."""
    return cut(repr(value), most)


def cut(text: str, most: int) -> str:
    """The text, or its start and three dots."""
    text = masked(text)  # Before the cut, which could leave half of a secret.
    return text if len(text) <= most else text[:most] + "..."


def count(number: int, noun: str) -> str:
    """A number with its noun, such as "1 file" or "1,200 files"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
