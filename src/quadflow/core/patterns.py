"""Patterns of paths, such as `data/**/*.{csv,json}`, and the files that they name."""

import glob
import os
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path

from quadflow.errors import DataError, UsageError

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_PIECE = re.compile(r"(?<![^/])\*\*/|\*\*|\[[!^]?\]?[^\]]*\]|\{[^{}]*,[^{}]*\}|.", re.DOTALL)
_EXTENSION = re.compile(r"(?:\.(?:[A-Za-z0-9]+|\{[A-Za-z0-9.,]+\}))*\Z")


@lru_cache(maxsize=256)
def translated(pattern: str) -> str:
    """A regular expression that Python and Polars read alike. Raises `ValueError` for a bad range."""
    # Wildcards side by side match no more than one does, and would be tried in every combination.
    plain = re.sub(r"(?:\*\*/)+", "**/", re.sub(r"\*{3,}", "**", pattern))
    return "".join(map(_piece, _PIECE.findall(plain)))


def fits(name: str, pattern: str) -> bool:
    """Whether a name is the pattern, lies in its folder, or matches it. `*.csv` does not pass over `EXPORT.CSV`."""
    pattern = _normal(pattern)
    stem = _EXTENSION.sub("", pattern, count=1)
    try:
        expression = f"{translated(stem)}(?i:{translated(pattern.removeprefix(stem))})"
    except ValueError as error:
        raise UsageError(f"{pattern!r} is not a valid pattern: {error}") from None
    return f"{name}/".startswith(f"{pattern}/") or bool(re.fullmatch(expression, name, re.DOTALL))


def ends_like(name: str, patterns: Iterable[str]) -> bool:
    """Whether a pattern matches the whole name or its last steps, in any letter case."""
    return any(fnmatchcase(f"/{name}".lower(), f"*/{pattern.lower()}") for pattern in patterns)


def local_files(root: Path, pattern: str) -> list[str]:
    if (root / pattern).is_file():
        return [_normal(pattern)]
    is_folder = (root / pattern).is_dir()
    wider = f"{glob.escape(pattern)}/**" if is_folder else _widened(_normal(pattern))
    found = set(map(_normal, glob.glob(wider, root_dir=root, recursive=True)))  # noqa: PTH207
    names = [name for name in found if is_folder or fits(name, pattern)]
    for name in names:
        if re.search("[\udc80-\udcff]", name):
            raise DataError(f"The name of the file {name!a} is not UTF-8. Rename it.")
    return in_natural_order(name for name in names if (root / name).is_file() and not is_litter(name))


def in_natural_order(names: Iterable[str]) -> list[str]:
    """So that `import10.csv` comes after `import9.csv`."""
    return sorted(names, key=lambda name: (re.sub("[0-9]+", lambda digits: digits[0].zfill(30), name), name))


def is_litter(name: str) -> bool:
    """Hidden files, and the lock files that Excel leaves beside an open workbook."""
    return name.rpartition("/")[2].startswith((".", "~$"))


def _normal(name: str) -> str:
    return name.rstrip("/") if "://" in name else os.path.normpath(name)


def _widened(pattern: str) -> str:
    """For `glob`, which knows no braces and only one letter case."""
    *folders, name = re.sub(r"\{[^{}]*/[^{}]*\}|\*{3,}", "**", pattern).split("/")

    def step(text: str, is_fixed: bool) -> str:
        return text if text == "**" or is_fixed else "**/*" if "**" in text else ".*" if text[:1] == "." else "*"

    return "/".join([*(step(own, not re.search(r"[*?\[{]", own)) for own in folders), step(name, False)])


def _piece(piece: str) -> str:
    if piece in _WILDCARDS:
        return _WILDCARDS[piece]
    if piece.startswith("{") and len(piece) > 1:
        return f"(?:{'|'.join(map(translated, piece[1:-1].split(',')))})"
    if len(piece) < 3:
        return "".join(map(_literal, piece))
    is_negated = piece[1] in "!^" and len(piece) > 3
    ranges = [(low, high or low) for low, high in re.findall(r"(?s)(.)(?:-(.))?", piece[1 + is_negated : -1])]
    if any(low > high for low, high in ranges):
        raise ValueError(f"a range in {piece} runs backwards.")
    return f"[{'^/' * is_negated}{''.join(f'{_literal(low)}-{_literal(high)}' for low, high in ranges)}]"


def _literal(character: str) -> str:
    return f"\\U{ord(character):08X}"
