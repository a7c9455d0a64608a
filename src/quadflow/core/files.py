"""Files on this machine's disk: naming one that is absent, and replacing one whole."""

import fcntl
import glob
import hashlib
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from quadflow.core.messages import suggest
from quadflow.errors import ConflictError


def nearby(path: Path) -> str:
    """Like `suggest`, from the names in the same folder."""
    return suggest(path.name, sorted(other.name for other in path.parent.glob("*")))


def missing_file(root: Path, name: str) -> str | None:
    """The problem of a spec that names this file, if it is not there."""
    return None if (root / name).is_file() else f"there is no file {name}.{nearby(root / name)}"


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the path's place in one step, with its permissions, if the block ends well.

    Another process can prevent that by deleting the draft, which raises `ConflictError` here.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    for other in drafts_of(path):
        with suppress(OSError), other.open("r+b") as lock:  # One that can be locked was left by a killed process.
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            other.unlink()
    with _new_draft(path) as draft:
        with draft.open("wb") as file:
            with suppress(FileNotFoundError):
                os.fchmod(file.fileno(), stat.S_IMODE(path.stat().st_mode))
            yield file
        try:
            draft.replace(path)
        except FileNotFoundError:
            raise ConflictError(f"Another run has begun to write {path.name}, so this one stops.") from None


def drafts_of(path: Path) -> list[Path]:
    """The files that are being written to replace this one."""
    return list(path.parent.glob(f"{glob.escape(_draft_prefix(path))}*"))


def _draft_prefix(path: Path) -> str:
    return f".{path.name}.quadflow-"  # Hidden, so that nothing takes a draft for a spec or for input.


@contextmanager
def _new_draft(path: Path) -> Iterator[Path]:
    """An empty file that is locked for as long as it exists."""
    while True:
        draft = path.with_name(_draft_prefix(path) + secrets.token_hex(6))
        try:
            with draft.open("wb") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if draft.exists():  # Until it was locked, another process could take it for a killed one's.
                    yield draft
                    return
        finally:
            draft.unlink(missing_ok=True)
