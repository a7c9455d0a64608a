"""Putting runs in order, so that an older one never undoes the work of a newer one.

No lock is taken, because a run that stalls or is killed would keep it, and no clock is read, because workers' clocks
differ. Each run writes only files that are named after its turn, and the latest turn's file counts.
"""

import secrets
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, TypeVar

import msgspec

from quadflow.core.storage import Storage
from quadflow.errors import ConflictError, QuadflowError

T = TypeVar("T")


@dataclass(frozen=True)
class Turn:
    """A run's place in the order. It is overtaken once `rivals` holds a file of a later turn."""

    name: str
    rivals: Storage

    @classmethod
    def take(cls, folder: Storage) -> "Turn":
        """A turn after all that were taken in this folder before the call."""
        number = int((_latest(folder) or "0").partition("-")[0]) + 1
        name = f"{number:010d}-{secrets.token_hex(4)}"
        _enter(folder, name, b"")
        return cls(name, folder)

    @property
    def is_overtaken(self) -> bool:
        return (_latest(self.rivals) or "") > self.name

    def refuse_if_overtaken(self) -> None:
        if self.is_overtaken:
            raise ConflictError("Another run began later and has taken over, so this one stops.")


class _Envelope(msgspec.Struct):
    version: int
    value: msgspec.Raw


@dataclass(frozen=True)
class TurnRecord(Generic[T]):
    """A value in storage that is always the one written in the latest turn, whichever write came last."""

    folder: Storage
    type: type[T]
    version: int = 1

    def entry(self) -> tuple[Turn, T] | None:
        """The value, with the turn in which it was written."""
        while name := _latest(self.folder):
            with suppress(FileNotFoundError):  # Later turns have replaced it meanwhile.
                return Turn(name, self.folder), self._decode(name, self.folder.get(name))
        return None

    def read(self) -> T | None:
        entry = self.entry()
        return entry[1] if entry else None

    def write(self, turn: Turn, value: T) -> None:
        envelope = _Envelope(self.version, msgspec.Raw(msgspec.json.encode(value)))
        _enter(self.folder, turn.name, msgspec.json.encode(envelope))

    def delete(self) -> None:
        self.folder.delete(_names(self.folder))

    def _decode(self, name: str, content: bytes) -> T:
        try:
            envelope = msgspec.json.decode(content, type=_Envelope)
            if envelope.version > self.version:
                raise QuadflowError(f"{self.folder.address(name)} was written by a newer quadflow. Upgrade to read it.")
            return msgspec.json.decode(envelope.value, type=self.type)
        except msgspec.DecodeError as error:
            raise self.folder.damaged(name) from error


def _names(folder: Storage) -> list[str]:
    return sorted(file.name for file in folder.files() if file.name[0].isdecimal())


def _latest(folder: Storage) -> str | None:
    return max(_names(folder), default=None)


def _enter(folder: Storage, name: str, content: bytes) -> None:
    folder.put(name, content)
    # The last but one stays, or a listing that is under way could miss both the old file and the new.
    folder.delete(_names(folder)[:-2])
