"""Files on this machine's disk: naming one that is absent, and replacing one whole."""

import fcntl
import hashlib
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from quadflow.core.messages import suggest


def nearby(path: Path) -> str:
    """Like `suggest`, from the names in the same folder."""
    return suggest(path.name, sorted(other.name for other in path.parent.glob("*")))


def missing_file(root: Path, name: str) -> str | None:
    """The fault of a spec that names this file, if it is not there."""
    return None if (root / name).is_file() else f"there is no file {name}.{nearby(root / name)}"


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the path's place in one step, with its permissions, if the block ends well."""
    # Hidden, so that nothing takes it for a spec or for input.
    prefix = f".{path.name}.quadflow-"
    path.parent.mkdir(parents=True, exist_ok=True)
    for other in [own for own in path.parent.iterdir() if own.name.startswith(prefix)]:
        with suppress(OSError), other.open("r+b") as lock:  # One that can be locked was left by a killed process.
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            other.unlink()
    draft = path.with_name(prefix + secrets.token_hex(6))
    try:
        with draft.open("wb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            with draft.open("wb") as file:
                if path.is_file():
                    shutil.copymode(path, draft)
                yield file
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
