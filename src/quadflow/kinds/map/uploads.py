"""Files that were uploaded for a map spec. They live in storage, since the project may be read-only."""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import IO

from quadflow.core.files import digest_of
from quadflow.core.messages import excerpt
from quadflow.core.storage import Storage
from quadflow.errors import DamagedError, UsageError

UPLOADS = "(uploads)"  # The folder that uploads seem to be in.
_LONGEST_NAME = 90


@dataclass(frozen=True)
class Upload:
    name: str
    digest: str
    size: int
    time: datetime


class Uploads:
    """A stored file is named by its name and content together, so it never changes under a run that reads it."""

    def __init__(self, storage: Storage, spec_name: str) -> None:
        self._storage = storage / "uploads" / spec_name

    def all(self) -> list[Upload]:
        """The uploads in the order of their arrival."""
        latest: dict[str, Upload] = {}
        for file in sorted(self._storage.files(), key=lambda file: (file.modified, file.name)):
            spelled, _, digest = file.name.partition("-")
            name = bytes.fromhex(spelled).decode()
            latest.pop(name, None)
            latest[name] = Upload(name, digest, file.size, file.modified)
        return list(latest.values())

    def put(self, name: str, content: IO[bytes]) -> None:
        if not name.isprintable() or "/" in name or not 0 < len(name.encode()) <= _LONGEST_NAME:
            raise UsageError(f"{excerpt(name)} cannot name an upload. Use at most {_LONGEST_NAME} bytes, and no slash.")
        digest = hashlib.file_digest(content, "sha256").hexdigest()  # type: ignore[call-overload]
        key = _key(name, digest)
        # Listed first, so that two uploads at once do not remove each other. Then both stay, and the later one counts.
        replaced = self._keys(name) - {key}
        content.seek(0)
        self._storage.put(key, content)
        self._storage.delete(replaced)
        if key not in self._keys(name):  # The same content was there before, and another upload has just replaced it.
            content.seek(0)
            self._storage.put(key, content)

    def download(self, name: str, digest: str, target: Path) -> None:
        """Raises `FileNotFoundError` if it has been replaced or removed."""
        self._storage.download(_key(name, digest), target)
        if digest_of(target) != digest:
            raise DamagedError(f"The stored upload {name} is damaged. Upload it again, or remove it.")

    def remove(self, name: str) -> None:
        self._storage.delete(self._keys(name))

    def _keys(self, name: str) -> set[str]:
        return {file.name for file in self._storage.files() if file.name.startswith(_key(name, ""))}


def _key(name: str, digest: str) -> str:
    return f"{name.encode().hex()}-{digest}"
