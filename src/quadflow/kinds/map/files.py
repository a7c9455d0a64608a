"""Finding the files that a pattern names, in the project or on S3."""

import glob
import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

from quadflow.connections import Connections
from quadflow.errors import DataError, UsageError
from quadflow.kinds.map.sources import SourceSpec
from quadflow.storage import Storage, StoredFile

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_TOKEN = re.compile(r"\*\*/?|[*?]|\[!?\]?[^\]]*\]|.", re.DOTALL)


def fits(name: str, pattern: str) -> bool:
    """Whether a name is the pattern, lies in its folder, or matches it."""

    def translate(token: re.Match[str]) -> str:
        if len(token[0]) > 2 and token[0].startswith("["):
            return "[" + re.sub(r"\A!", "^", re.sub(r"[\\\[\]^]", r"\\\g<0>", token[0][1:-1])) + "]"
        return _WILDCARDS.get(token[0]) or re.escape(token[0])

    pattern = _normal(pattern)
    # Wildcards side by side match no more than one does, and would be tried in every combination.
    plain = re.sub(r"(?:\*\*/)+", "**/", re.sub(r"\*{3,}", "**", _any_case(pattern)))
    try:
        return f"{name}/".startswith(f"{pattern}/") or bool(re.fullmatch(_TOKEN.sub(translate, plain), name))
    except re.error as error:
        raise UsageError(f"{pattern!r} is not a valid pattern: {error.msg}.") from None


def local_files(root: Path, pattern: str) -> list[str]:
    if (root / pattern).is_file():
        return [_normal(pattern)]
    wanted = f"{glob.escape(pattern)}/**" if (root / pattern).is_dir() else _any_case(pattern)
    found = glob.glob(wanted, root_dir=root, recursive=True)  # noqa: PTH207
    for name in found:
        if re.search("[\udc80-\udcff]", name):
            raise DataError(f"The name of the file {name!a} is not UTF-8. Rename it.")
    return in_natural_order(_normal(name) for name in found if (root / name).is_file() and not _is_litter(name))


def bucket_of(source: SourceSpec, connections: Connections) -> Storage:
    address = "/".join((source.file or "").split("/")[:3])
    return Storage.at(address, connections(source.connection) if source.connection else None)


def s3_files(bucket: Storage, pattern: str) -> dict[str, StoredFile]:
    folder = re.split(r"[*?\[]", pattern.removeprefix(bucket.uri))[0].rpartition("/")[0].strip("/")
    found = {bucket.address(file.name): file for file in bucket.files(folder)}
    # A folder that a console made is an empty object of its own.
    names = (name for name, file in found.items() if file.size or "." in file.name.rpartition("/")[2])
    return {name: found[name] for name in in_natural_order(n for n in names if fits(n, pattern) and not _is_litter(n))}


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def in_natural_order(names: Iterable[str]) -> list[str]:
    """So that `import10.csv` comes after `import9.csv`."""
    return sorted(names, key=lambda name: (re.sub("[0-9]+", lambda digits: digits[0].zfill(30), name), name))


def _normal(name: str) -> str:
    return name.rstrip("/") if "://" in name else os.path.normpath(name)


def _any_case(pattern: str) -> str:
    """`*.csv` must not pass over `EXPORT.CSV`."""

    def either(extension: re.Match[str]) -> str:
        return re.sub("[A-Za-z]", lambda letter: f"[{letter[0].lower()}{letter[0].upper()}]", extension[0])

    return re.sub(r"(?:\.[A-Za-z0-9]+)+\Z", either, pattern)


def _is_litter(name: str) -> bool:
    """Hidden files, and the lock files that Excel leaves beside an open workbook."""
    return name.rpartition("/")[2].startswith((".", "~$"))
