"""State that is kept between runs. All of it has a type, an owner and a version."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import msgspec

from quadflow.core.storage import Storage
from quadflow.errors import QuadflowError
from quadflow.runtime.kind import Kind

if TYPE_CHECKING:
    from quadflow.datasets.version import Version

T = TypeVar("T")


@dataclass(frozen=True)
class StoredState(Generic[T]):
    """A type of JSON file in storage. A file of storage format 1, which names no version, counts as version 0."""

    owner: str
    state_type: type[T]
    version: int = 1
    # Turns the JSON of an older version, given with that version, into this one's. Without it, the layouts are alike.
    upgrade: Callable[[Any, int], Any] | None = None

    def load(self, storage: Storage, name: str) -> T | None:
        stored = storage.get_json(name)
        if stored is None:
            return None
        state, version = stored, 0
        if isinstance(stored, dict) and stored.keys() == {"owner", "version", "state"}:
            if stored["owner"] != self.owner:
                return None
            state, version = stored["state"], stored["version"]
        if version > self.version:
            raise _too_new(storage.address(name))
        if version < self.version and self.upgrade:
            state = self.upgrade(state, version)
        try:
            return msgspec.convert(state, self.state_type)
        except msgspec.ValidationError as error:
            raise storage.damaged(name) from error

    def save(self, storage: Storage, name: str, state: T) -> None:
        storage.put_json(name, {"owner": self.owner, "version": self.version, "state": state})


def as_seen_by(kind: Kind, version: "Version") -> "Version":
    """The version with its state in the kind's present layout. What another kind built is hidden, as if empty."""
    from quadflow.datasets.version import Owner  # Imports Polars, which DAG parsing must not.

    owner = Owner(kind.name, kind.state_version)
    if version.owner.kind != kind.name:
        version = replace(version, data_id="", files={}, state={}, known_parts=version.parts.clear())
    elif version.owner.state_version > kind.state_version:
        raise _too_new(f"The dataset {version.name!r}")
    elif version.owner.state_version < kind.state_version and kind.upgrade:
        version = resolve_name(kind.upgrade)(version)
    return replace(version, stated_owner=owner, known_parts=version.parts)


def _too_new(what: str) -> QuadflowError:
    return QuadflowError(f"{what} was written by a newer quadflow. Upgrade to read it.")
