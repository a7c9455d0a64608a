"""Failures that users are meant to read. The type says whether trying again can help."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass


class QuadflowError(Exception):
    """A failure that stays until someone changes something."""


class TransientError(QuadflowError):
    """A failure that may pass, such as a service that is down."""


class UsageError(QuadflowError):
    """A call that names something unknown or combines options wrongly."""


class DataError(QuadflowError):
    """Input that cannot be read or mapped as it stands."""


class NotBuiltError(QuadflowError):
    """A dataset that is needed has no version yet."""


class ConflictError(QuadflowError):
    """Another run committed first."""


@dataclass(frozen=True)
class Problem:
    """One fault in a spec file."""

    file: str
    line: int | None
    key: str
    message: str

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        return ": ".join(filter(None, [place, self.key, self.message]))


class SpecError(UsageError):
    """Everything that is wrong with a spec."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = sorted(dict.fromkeys(problems), key=lambda problem: (problem.file, problem.line or 0))
        super().__init__("\n".join(map(str, self.problems)))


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
    text = repr(value)
    return text if len(text) <= most else text[:most] + "..."


def count(number: int, noun: str) -> str:
    """A number with its noun, such as "1 file" or "1,200 files"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
