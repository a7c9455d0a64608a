"""Patterns of paths as regular expressions."""

import re

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_PIECE = re.compile(r"\*\*/?|\[[!^]?[^\]]+\]|\{[^{}]*,[^{}]*\}|.", re.DOTALL)


def path_regex(pattern: str) -> str:
    """For Polars. A pattern that matches a folder matches all that is in it. Raises `ValueError` for a bad range."""
    return rf"(?is)\A{_translated(pattern.removeprefix('./').strip('/'))}(?:/|\z)"


def _translated(pattern: str) -> str:
    return "".join(map(_piece, _PIECE.findall(pattern)))


def _piece(piece: str) -> str:
    if piece in _WILDCARDS or len(piece) == 1:
        return _WILDCARDS.get(piece) or _literal(piece)
    if piece.startswith("{"):
        return f"(?:{'|'.join(map(_translated, piece[1:-1].split(',')))})"
    is_negated = piece[1] in "!^" and len(piece) > 3
    ranges = [(low, high or low) for low, high in re.findall(r"(?s)(.)(?:-(.))?", piece[1 + is_negated : -1])]
    if any(low > high for low, high in ranges):
        raise ValueError(f"a range in {piece} runs backwards.")
    return f"[{'^/' * is_negated}{''.join(f'{_literal(low)}-{_literal(high)}' for low, high in ranges)}]"


def _literal(character: str) -> str:
    return f"\\x{{{ord(character):X}}}"
