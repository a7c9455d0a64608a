"""Temporary files that have names. Those of a process that was killed are removed by the next that needs one."""

import fcntl
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

_PREFIX = "quadflow-scratch-"


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """An empty folder that only this user can read, by default among the system's temporary files."""
    parent = parent or Path(tempfile.gettempdir())
    parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    _remove_abandoned(parent)
    # It gets the name that others look for only once it is locked.
    hidden = Path(tempfile.mkdtemp(prefix=f".{_PREFIX}", dir=parent))
    with (hidden / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        (hidden / "files").mkdir()
        folder = hidden.rename(parent / hidden.name.removeprefix("."))
        try:
            yield folder / "files"
        finally:
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def scratch_file(content: bytes = b"") -> Iterator[Path]:
    with scratch_folder() as folder:
        (folder / "file").write_bytes(content)
        yield folder / "file"


@cache
def _remove_abandoned(parent: Path) -> None:
    for folder in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError), (folder / "lock").open("r+") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(folder)
