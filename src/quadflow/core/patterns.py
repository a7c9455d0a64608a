"""Patterns of paths, such as `data/**/*.{csv,json}`, and the files that they name.

Every key that takes a pattern follows one rule: `*`, `?` and `[a-z]` stay within a folder's or file's name, `**`
crosses folders, and `{a,b}` offers choices. A source is a path, so there letter case counts, except in the extension.
A key that filters names, such as `files` or `exclude`, takes them in any case.
"""

import glob
import os
import re
import stat
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import takewhile
from pathlib import Path

from quadflow.errors import DataError, UsageError

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_PIECE = re.compile(r"(?<![^/])\*\*/|\*\*|\[[!^]?\]?[^\]]*\]|\{[^{}]*,[^{}]*\}|.", re.DOTALL)
_EXTENSION = re.compile(r"(?:\.(?:[A-Za-z0-9]+|\{[A-Za-z0-9.,]+\}))*\Z")
_HAS_WILDCARD = re.compile(r"[*?\[{]")
_CHOICE_OF_PATHS = re.compile(r"\{[^{}]*/[^{}]*\}")


@lru_cache(maxsize=256)
def translated(pattern: str, *, any_case: bool = True) -> str:
    """A regular expression that Python and Polars read alike. Raises `ValueError` for a bad range."""
    # Wildcards side by side match no more than one does, and would be tried in every combination.
    plain = re.sub(r"(?:\*\*/)+", "**/", re.sub(r"\*{3,}", "**", pattern))
    expression = "".join(map(_piece, _PIECE.findall(plain)))
    return f"(?is:{expression})" if any_case else f"(?s:{expression})"


def escaped(path: str) -> str:
    """The pattern that matches only this path."""
    return glob.escape(path).replace("{", "[{]")


def fits(name: str, pattern: str) -> bool:
    """Whether a name is the pattern, lies in the folder that it spells out, or matches it as a source."""
    pattern = _normal(pattern)
    stem = _EXTENSION.sub("", pattern, count=1)
    return f"{name}/".startswith(f"{pattern}/") or _matches(name, pattern.removeprefix(stem), exact_start=stem)


def ends_like(name: str, patterns: Iterable[str]) -> bool:
    """Whether one of the patterns is, or matches, the whole name or its last steps."""
    return any(f"/{name}".endswith(f"/{pattern}") or _matches(name, f"**/{pattern}") for pattern in patterns)


def local_files(root: Path, pattern: str) -> list[str]:
    """The files that a path, folder or pattern names. Raises `DataError` rather than pass over what it cannot read."""
    pattern = _normal(pattern)
    try:
        if (root / pattern).is_file():
            names = [pattern]
        elif (root / pattern).is_dir():
            names = [name for name in _walk(root, pattern, ["**"]) if not is_litter(name)]
        else:
            steps = _CHOICE_OF_PATHS.sub("**", pattern).split("/")
            fixed = list(takewhile(lambda step: not _HAS_WILDCARD.search(step), steps[:-1]))
            folder = "".join(f"{step}/" for step in fixed)
            found = _walk(root, folder, steps[len(fixed) :]) if (root / folder).is_dir() else []
            names = [name for name in found if fits(name, pattern) and not is_litter(name)]
        return in_natural_order(name for name in names if _is_readable_file(root, name))
    except PermissionError as error:
        raise _no_permission(root, Path(error.filename)) from error


def in_natural_order(names: Iterable[str]) -> list[str]:
    """The names sorted so that `import10.csv` comes after `import9.csv`."""
    return sorted(names, key=lambda name: (re.sub("[0-9]+", lambda digits: digits[0].zfill(30), name), name))


def is_litter(name: str) -> bool:
    """Whether a file is hidden, or is one that Excel or Windows leaves beside the user's."""
    last = name.rpartition("/")[2]
    return last.startswith((".", "~$")) or last.lower() in ("thumbs.db", "desktop.ini")


def _matches(name: str, pattern: str, exact_start: str = "") -> bool:
    """Whether the name matches `exact_start` in its own letter case, followed by the pattern in any."""
    try:
        return bool(re.fullmatch(translated(exact_start, any_case=False) + translated(pattern), name))
    except ValueError as error:
        raise UsageError(f"{exact_start + pattern!r} is not a valid pattern: {error}") from None


def _normal(name: str) -> str:
    return name.rstrip("/") if "://" in name else os.path.normpath(name)


def _walk(root: Path, folder: str, steps: list[str], above: tuple[Path, ...] = ()) -> Iterator[str]:
    """The files below a folder that the pattern's remaining steps could match. Other folders are not entered."""
    real = (root / folder).resolve()
    if real in above:  # A link leads back to a folder that is being walked.
        return
    is_deep = "**" in steps[0]
    with os.scandir(root / folder) as scan:
        entries = list(scan)
    for entry in entries:
        name = os.path.normpath(Path(folder, entry.name))
        if not entry.is_dir():
            yield name
            continue
        if entry.name.startswith(".") and not any(step[0] == "." and _matches(entry.name, step) for step in steps):
            continue
        if is_deep:
            yield from _walk(root, name, steps, (*above, real))
        elif len(steps) > 1 and (entry.name == steps[0] or _matches(entry.name, steps[0])):
            yield from _walk(root, name, steps[1:], (*above, real))


def _is_readable_file(root: Path, name: str) -> bool:
    """False for a pipe or device. A file that should be read but cannot be is an error."""
    if re.search("[\udc80-\udcff]", name):
        raise DataError(f"The name of the file {name!a} is not UTF-8. Rename it.")
    path = root / name
    if path.is_symlink() and not path.exists():
        raise DataError(f"{name} is a link to {path.readlink()}, which is not there. Mend or remove the link.")
    if path.is_file() and not os.access(path, os.R_OK, effective_ids=True):
        raise _no_permission(root, path)
    return path.is_file()


def _no_permission(root: Path, path: Path) -> DataError:
    # What lies in a closed folder cannot even be looked at, so the folder is named.
    closed = next(place for place in (path, *path.parents) if os.path.lexists(place))
    name = closed.relative_to(root) if closed.is_relative_to(root) else closed
    status = closed.lstat()
    return DataError(
        f"{name} cannot be read: its permissions are {stat.filemode(status.st_mode)} and its owner is user "
        f"{status.st_uid}, but quadflow runs as user {os.geteuid()}. Let that user read it, or narrow the pattern."
    )


def _piece(piece: str) -> str:
    if piece in _WILDCARDS:
        return _WILDCARDS[piece]
    if piece.startswith("{") and len(piece) > 1:
        return f"(?:{'|'.join(translated(choice, any_case=False) for choice in piece[1:-1].split(','))})"
    if len(piece) < 3:
        return "".join(map(_literal, piece))
    is_negated = piece[1] in "!^" and len(piece) > 3
    listed = piece[2:-1] if is_negated else piece[1:-1]
    ranges = [(low, high or low) for low, high in re.findall(r"(?s)(.)(?:-(.))?", listed)]
    if any(low > high for low, high in ranges):
        raise ValueError(f"a range in {piece} runs backwards.")
    characters = "".join(f"{_literal(low)}-{_literal(high)}" for low, high in ranges)
    return f"[^/{characters}]" if is_negated else f"[{characters}]"


def _literal(character: str) -> str:
    return f"\\U{ord(character):08X}"
