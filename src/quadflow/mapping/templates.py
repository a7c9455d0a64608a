"""The one parser of templates such as `ex:airport/{icao}`, in R2RML's syntax."""

import re
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

_PIECE = re.compile(r"(?P<constant>(?:[^\\{}]|\\[\\{}])+)|\{(?P<field>(?:[^\\{}]|\\[\\{}])+)\}")


def parse_template(template: str, field: Callable[[str], T]) -> tuple[str | T, ...]:
    """The constant pieces, and what `field` makes of each name in braces. Raises `ValueError` if it is malformed."""
    pieces: list[str | T] = []
    position = 0
    while position < len(template):
        piece = _PIECE.match(template, position)
        if not piece:
            raise ValueError(
                f"the template {template!r} is malformed at character {position + 1}. "
                r"A field stands in one pair of braces; write \{, \} and \\ for those characters themselves."
            )
        text = re.sub(r"\\(.)", r"\1", piece["constant"] or piece["field"])
        pieces.append(text if piece["constant"] else field(text))
        position = piece.end()
    return tuple(pieces)


def escape_template(text: str) -> str:
    """A text as a template's constant piece, or as the name of one of its fields."""
    return re.sub(r"[\\{}]", r"\\\g<0>", text)
