"""Where a publication keeps its records, and the versions that it keeps from retention."""

from dataclasses import dataclass

from quadflow.core.storage import Storage
from quadflow.core.turns import Turn, TurnRecord
from quadflow.datasets import retention
from quadflow.datasets.catalog import Catalog
from quadflow.kinds.publish.format1 import Format1
from quadflow.kinds.publish.snapshot import Content, Snapshot
from quadflow.kinds.publish.spec import PublishSpec, TargetSpec
from quadflow.kinds.publish.state import FileRecord, Passed, StoreRecord
from quadflow.runtime.context import Context
from quadflow.runtime.state import StoredState
from quadflow.specs.spec import Spec

_PINNED = StoredState("publish", list[str])  # The datasets in which it has pins.


def publication_folder(storage: Storage, name: str) -> Storage:
    return storage / "publications" / name


class Ledger:
    """No record holds the spec's name, so all stay true when the spec is renamed.

    A run takes its turn as it fixes its versions, but overtakes older runs only once its data has passed the gates.
    """

    def __init__(self, storage: Storage, spec: Spec[PublishSpec]) -> None:
        self._spec = spec
        self._folder = publication_folder(storage, spec.name)
        self.warnings = self._folder / "warnings"  # Of data that passed the SHACL gate.
        self._passed = TurnRecord(self._folder / "passed", Passed)
        self._format1 = Format1(self._folder, spec.model.to)
        self._present = {target.key for target in spec.model.to}

    def take_turn(self) -> str:
        return Turn.take(self._folder / "turns").name

    def turn(self, name: str) -> Turn:
        return Turn(name, self._passed.folder)

    def passed(self) -> Passed | None:
        return self._passed.read() or self._format1.passed()

    def last_passed(self) -> tuple[Turn, Passed]:
        """The data of the run that has overtaken all others, with its turn."""
        entry = self._passed.entry()
        assert entry
        return entry

    def note_passed(self, turn: Turn, passed: Passed) -> None:
        self._passed.write(turn, passed)
        self._format1.delete_passed()

    def file_record(self, target: TargetSpec) -> FileRecord | None:
        return self._file(target.key).read() or self._format1.file_record(target)

    def store_record(self, key: str) -> StoreRecord | None:
        return self._store(key).read() or self._format1.store_record(key)

    def save(self, turn: Turn, key: str, record: FileRecord | StoreRecord) -> None:
        if isinstance(record, FileRecord):
            self._file(key).write(turn, record)
        else:
            self._store(key).write(turn, record)
        self._format1.delete_target(key)

    def forget(self, key: str) -> None:
        self._file(key).delete()
        self._store(key).delete()
        self._format1.delete_target(key)

    def former_files(self) -> dict[str, FileRecord]:
        """By key, the records of file targets that the spec no longer names."""
        keys = set((self._folder / "files").folders()) - self._present
        return {key: record for key in sorted(keys) if (record := self._file(key).read())}

    def former_stores(self) -> dict[str, StoreRecord]:
        """By key, the records of store targets that the spec no longer names."""
        keys = {*(self._folder / "stores").folders(), *self._format1.keys()} - self._present
        return {key: record for key in sorted(keys) if (record := self.store_record(key))}

    def published(self, target: TargetSpec) -> Content:
        """What a target got at its last success."""
        record = self.file_record(target) if target.file else self.store_record(target.key)
        return record or Content()

    def pin(self, catalog: Catalog, running: Content) -> None:
        """Keep these versions and those that the next run compares with, and let go of the rest."""
        numbers: dict[str, set[int]] = {}
        for content in [running, self.passed() or Content(), *map(self.published, self._spec.model.to)]:
            for name, version in content.inputs.items():
                if version.number is not None:
                    numbers.setdefault(name, set()).add(version.number)
        owner = f"publish-{self._spec.name}"
        for name, kept in numbers.items():
            retention.pin(catalog.dataset(name), owner, kept)
        for name in set(_PINNED.load(self._folder, "pinned.json") or ()) - numbers.keys():
            retention.unpin(catalog.dataset(name), owner)
        _PINNED.save(self._folder, "pinned.json", sorted(numbers))

    def _file(self, key: str) -> TurnRecord[FileRecord]:
        return TurnRecord(self._folder / "files" / key, FileRecord)

    def _store(self, key: str) -> TurnRecord[StoreRecord]:
        return TurnRecord(self._folder / "stores" / key, StoreRecord)


@dataclass(frozen=True)
class Publication:
    """One run's data on its way to the targets."""

    context: Context[PublishSpec]
    ledger: Ledger
    turn: Turn
    snapshot: Snapshot
    triples: int

    @classmethod
    def of(cls, context: Context[PublishSpec], turn: Turn, passed: Passed) -> "Publication":
        ledger = Ledger(context.storage, context.spec)
        return cls(context, ledger, turn, Snapshot(context, passed), passed.triples)
