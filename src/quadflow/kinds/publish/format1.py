"""Reading the records of storage format 1. Each is deleted once its successor is written."""

import hashlib
from pathlib import PurePosixPath
from typing import Any

import msgspec

from quadflow.core.storage import Storage
from quadflow.kinds.publish.snapshot import Versions, View
from quadflow.kinds.publish.spec import TargetSpec
from quadflow.kinds.publish.state import FileMark, FileRecord, Passed, StoreRecord
from quadflow.remote.ownership import Holding, Measure, Ownership


class Format1:
    """Targets are asked for by today's keys. One that the spec no longer names goes by its old key."""

    def __init__(self, folder: Storage, targets: list[TargetSpec]) -> None:
        self._folder = folder
        self._old_keys = {target.key: _old_key(target) for target in targets}
        self._new_keys = {old: new for new, old in self._old_keys.items()}

    def passed(self) -> Passed | None:
        if not (stored := self._folder.get_json("passed.json")):
            return None
        entries = (entry.split() for entry in stored["targets"])
        targets = {self._new_keys.get(key, key): keeps_graphs == "True" for key, keeps_graphs in entries}
        return Passed(stored["triples"], stored["shapes"], targets, versions=_versions(stored))

    def file_record(self, target: TargetSpec) -> FileRecord | None:
        if not (stored := self._stored(target.key)):
            return None
        assert target.file
        # A record was written before its file, so that file is the spec's even without a mark.
        marks: dict[str, FileMark | None] = {PurePosixPath(target.file).name: None}
        marks |= {name: FileMark(size, etag) for name, (size, etag) in stored["stamps"].items()}
        return FileRecord(target.file, target.connection, marks, versions=_versions(stored))

    def store_record(self, key: str) -> StoreRecord | None:
        stored = self._stored(key)
        if not stored or "graphs" not in stored:
            return None
        graphs = {graph: _holding(*entry) if entry else None for graph, entry in stored["graphs"].items()}
        view = View(*stored["view"]) if "view" in stored else None
        ownership = Ownership(stored["address"], graphs, stored.get("staging"))
        return StoreRecord(None, ownership, view, versions=_versions(stored))

    def keys(self) -> list[str]:
        names = (name.removesuffix(".json") for name in (self._folder / "targets").sizes() if name.endswith(".json"))
        return [self._new_keys.get(name, name) for name in names]

    def delete_target(self, key: str) -> None:
        self._folder.delete(f"targets/{self._old_keys.get(key, key)}.{ending}" for ending in ("json", "lease"))

    def delete_passed(self) -> None:
        self._folder.clear("ontologies")
        self._folder.delete(["trouble.json", "passed.json"])

    def _stored(self, key: str) -> Any:
        return self._folder.get_json(f"targets/{self._old_keys.get(key, key)}.json")


def _old_key(target: TargetSpec) -> str:
    """Format 1 hashed the `repr` of a tuple of strings and None, which Python itself keeps stable."""
    place: tuple[str | None, ...]
    if target.file:
        place = (str(PurePosixPath(target.file)), target.connection)
    else:
        place = (None, target.store, None if target.keeps_graphs else target.graph)
    return hashlib.sha256(repr((place,)).encode()).hexdigest()[:32]


def _versions(stored: dict[str, Any]) -> Versions:
    return msgspec.convert(stored.get("content") or {}, Versions)


def _holding(sent: int, triples: int, checksum: int | None) -> Holding:
    return Holding(sent, Measure(triples, checksum))
