"""A dataset's Delta table: opening versions, and making one current.

The table holds only quads. Each commit carries a token, as a Delta application transaction, that names the files
under `_state/` with that version's private state. So state and data change together, and both outlive log clean-up.
"""

import atexit
import json
import re
import secrets
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

from deltalake import DeltaTable, Field, Schema
from deltalake.exceptions import DeltaError, TableNotFoundError
from deltalake.schema import PrimitiveType
from deltalake.transaction import (
    AddAction,
    CommitProperties,
    RemoveAction,
    Transaction,
    create_table_with_add_actions,
)

from quadflow.core.scratch import scratch_folder
from quadflow.core.storage import Storage
from quadflow.datasets.version import ROW_SCHEMA, Version, commit_file, manifest_file, readable_state
from quadflow.errors import ConflictError, DamagedError, QuadflowError, TransientError, UsageError

_APPLICATION = "quadflow"
_DISPLACED = "_pins/.displaced"
_COMMIT_FILE = re.compile(r"_delta_log/([0-9]{20})\.json")
_PERCENT_ESCAPE = re.compile(r"%[0-9A-Fa-f]{2}")
_SCHEMA = Schema([Field(column, PrimitiveType("string"), nullable=column == "g") for column in ROW_SCHEMA])
# Delta's own clean-up would remove versions that are pinned.
_PROPERTIES = {"delta.enableExpiredLogCleanup": "false"}
_aliases = ExitStack()
atexit.register(_aliases.close)


@dataclass(frozen=True)
class HistoryEntry:
    number: int
    token: int
    time: datetime
    run: str
    summary: str
    size: int
    data_id: str


class Dataset:
    def __init__(self, storage: Storage, name: str) -> None:
        self.name = name
        self.storage = storage / "datasets" / name

    def current(self) -> Version:
        # A commit of our own names its state. Opening the table would read every commit since the last checkpoint.
        self.storage.fetch_folder("_delta_log")
        numbers = self._commit_numbers(since=self._last_checkpoint())
        if numbers and (token := self._token_in(numbers[0])) is not None:
            with readable_state(self.name, self.storage, numbers[0]):
                return self._version(numbers[0], token)
        table = self._table()
        if table is None:
            return Version(self.name, self.storage)
        with readable_state(self.name, self.storage, table.version()):
            version = self._load(table)
        if _paths(table) != version.files.keys():
            raise QuadflowError(
                f"Another program has written to the dataset {self.name!r}. "
                "Go back to a version in `quadflow history` with `quadflow restore`."
            )
        return version

    def at(self, number: int) -> Version:
        if number == -1:
            return Version(self.name, self.storage)
        if number < 0 or not self.storage.size(commit_file(number)):
            raise self._no_version(number)
        token = self._token_in(number)
        if token is None and (table := self._table(number)):  # Another program's commit, such as a vacuum's.
            return self._load(table)
        return self._version(number, token)

    def history(self) -> Iterator[HistoryEntry]:
        """The versions that can still be read, newest first."""
        kept = {file.name for file in self.storage.files("_state")}
        # The log is read directly, because `DeltaTable.history` is silently empty in a folder with a name like "a #1".
        for number in self._commit_numbers():
            actions = self._actions(number)
            info: dict[str, Any] = next((action["commitInfo"] for action in actions if "commitInfo" in action), {})
            if _APPLICATION in info:
                moment = datetime.fromtimestamp(info["timestamp"] / 1000, UTC)
                entry = HistoryEntry(number=number, time=moment, **json.loads(info[_APPLICATION]))
                if manifest_file(entry.token) in kept:
                    yield entry

    def committed_by(self, run: str, base: int) -> Version | None:
        """The version that a run made on top of `base`, if its commit landed."""
        table = self._table(base + 1)
        version = self._load(table) if table else None
        return version if version and version.run == run else None

    def advance(self, base: int, draft: Version, summary: str) -> Version:
        """Make `draft` the version after `base`, or raise `ConflictError` if there already is one."""
        version = replace(draft, number=base + 1, token=secrets.randbits(63), known_parts=draft.parts)
        version.save()
        try:
            self._write(self._table(base) if base >= 0 else None, version, summary)
        except (DeltaError, OSError) as error:
            # The commit may stand although its answer was lost.
            if landed := self.committed_by(version.run, base):
                return landed
            if self._table(base + 1):
                raise ConflictError(
                    f"Another run changed the dataset {self.name!r} meanwhile, so this one committed nothing. "
                    "Start a new run."
                ) from error
            raise TransientError(f"Could not commit the dataset {self.name!r}: {error}") from error
        return version

    def restore(self, number: int) -> Version:
        """Make an old version current, and keep runs from changing it until `release`."""
        run = f"restore-{secrets.token_hex(4)}"
        if (table := self._table()) is None or number < 0:
            raise self._no_version(number)
        # The pin comes before the look at `_expiring/`, and retention does the two the other way round.
        # So at least one of them sees the other.
        self.storage.put_json(f"_pins/.{run}", [number])
        try:
            if number in self._numbers_in("_expiring"):
                raise UsageError(f"Version {number} of {self.name!r} has expired, and is being removed.")
            old, current = self.at(number), table.version()
            if old.damaged_files:
                raise DamagedError(f"Version {number} of {self.name!r} has lost {min(old.damaged_files)}.")
            self.storage.put_json(_DISPLACED, sorted({*(self.storage.get_json(_DISPLACED) or ()), current}))
            draft = replace(old, run=run, restored=number, confirmed_at=current + 1)
            return self.advance(current, draft, f"restored version {number}")
        finally:
            self.storage.delete([f"_pins/.{run}"])

    def pins(self) -> set[int]:
        """The versions that retention must keep."""
        return self._numbers_in("_pins")

    @contextmanager
    def expiring(self, numbers: Collection[int]) -> Iterator[None]:
        """Around the removal of versions, so that none of them is restored meanwhile."""
        announcement = f"_expiring/{secrets.token_hex(4)}"
        if numbers:
            self.storage.put_json(announcement, sorted(numbers))
        try:
            yield
        finally:
            self.storage.delete([announcement])

    def _numbers_in(self, folder: str) -> set[int]:
        return {number for file in self.storage.files(folder) for number in self.storage.get_json(file.name) or ()}

    def displaced(self) -> list[Version]:
        """The versions that restores have set aside since the last run. They may hold the only copy of an input."""
        versions = []
        for number in self.storage.get_json(_DISPLACED) or ():
            with suppress(UsageError, DamagedError):  # Damage is one reason to restore.
                version = self.at(number)
                versions.append(version.with_parts(version.parts))
        return versions

    def drop_displaced(self) -> None:
        self.storage.delete([_DISPLACED])

    def release(self) -> Version:
        current = self.current()
        if current.restored is None:
            raise UsageError(f"The dataset {self.name!r} is not restored.")
        draft = replace(current, run=f"release-{secrets.token_hex(4)}", restored=None)
        return self.advance(current.number, draft, "released")

    def _commit_numbers(self, since: int = 0) -> list[int]:
        """The newest comes first."""
        files = self.storage.files("_delta_log", after=commit_file(since - 1) if since else None)
        matches = (_COMMIT_FILE.fullmatch(file.name) for file in files)
        return sorted((int(match[1]) for match in matches if match), reverse=True)

    def _last_checkpoint(self) -> int:
        """Only a hint, which spares listing a long log from its start."""
        try:
            hint = self.storage.get_json("_delta_log/_last_checkpoint")
        except DamagedError:
            return 0
        return hint["version"] if hint else 0

    def _token_in(self, number: int) -> int | None:
        transactions = [action["txn"] for action in self._actions(number) if "txn" in action]
        return next((txn["version"] for txn in transactions if txn["appId"] == _APPLICATION), None)

    def _actions(self, number: int) -> list[dict[str, Any]]:
        with suppress(ValueError):
            if lines := self.storage.get(commit_file(number)).splitlines():
                return list(map(json.loads, lines))
        raise self._damaged_commit(number)

    def _damaged_commit(self, number: int) -> DamagedError:
        is_last = number > 0 and number == self._commit_numbers()[0]
        fix = "delete it to go back one version" if is_last else f"start anew with `quadflow drop {self.name}`"
        address = self.storage.address(commit_file(number))
        return DamagedError(f"{address} is damaged. Put it back from a backup, or {fix}.")

    def _write(self, table: DeltaTable | None, version: Version, summary: str) -> None:
        now = int(time.time() * 1000)
        before = _paths(table) if table else set()
        added = [
            # No minimum or maximum is stated: a wrong one would hide rows from other readers.
            AddAction(path, file.size, {}, now, True, json.dumps({"numRecords": file.rows}))
            for path, file in version.files.items()
            if path not in before
        ]
        for action in added:  # Delta checks nothing, and one bad file would break every read.
            if self.storage.size(action.path) != action.size:
                raise QuadflowError(f"{self.storage.address(action.path)} is missing or cut short. Start a new run.")
        shown = {key: getattr(version, key) for key in ("token", "run", "size", "data_id")} | {"summary": summary}
        properties = CommitProperties(
            custom_metadata={_APPLICATION: json.dumps(shown)},
            max_commit_retries=0,  # With retries, Delta would commit on top of a rival's version.
            app_transactions=[Transaction(_APPLICATION, version.token)],
        )
        if table is None:
            create_table_with_add_actions(
                self._uri,
                _SCHEMA,
                added,
                configuration=_PROPERTIES,
                storage_options=self.storage.options,
                commit_properties=properties,
            )
        else:
            removed = [RemoveAction(path, True, now) for path in before - version.files.keys()]
            table.create_write_transaction([*added, *removed], "append", _SCHEMA, commit_properties=properties)

    @property
    def _uri(self) -> str:
        if not self.storage.is_local:
            return self.storage.uri
        folder = Path(self.storage.uri).resolve()
        if _PERCENT_ESCAPE.search(str(folder)):
            (folder / "_delta_log").mkdir(parents=True, exist_ok=True)
            return _alias(folder).as_uri()
        return folder.as_uri()

    def _table(self, number: int | None = None) -> DeltaTable | None:
        self.storage.fetch_folder("_delta_log")
        if self.storage.is_local and not Path(self.storage.uri, "_delta_log").is_dir():
            return None
        try:
            if number is not None and not self.storage.size(commit_file(number)):
                return None
            table = DeltaTable(self._uri, version=number, storage_options=self.storage.options)
        except TableNotFoundError:
            return None
        except (DeltaError, OSError) as error:
            for commit in self._commit_numbers():
                self._actions(commit)  # Names a damaged one, which no retry would get past.
            raise TransientError(f"Could not open the dataset {self.name!r}: {error}") from error
        # A power cut can leave the last commit empty. Delta then gives the version before it under the new number.
        if number is None and self.storage.size(commit_file(table.version())) == 0:
            raise self._damaged_commit(table.version())
        return table

    def _load(self, table: DeltaTable) -> Version:
        return self._version(table.version(), table.transaction_version(_APPLICATION))

    def _version(self, number: int, token: int | None) -> Version:
        version = None if token is None else Version.load(self.name, self.storage, number, token)
        if version is None:
            raise self._no_version(number)
        return version

    def _no_version(self, number: int) -> UsageError:
        return UsageError(f"The dataset {self.name!r} has no version {number}. `quadflow history` lists those kept.")


@cache
def _alias(folder: Path) -> Path:
    """Another folder with the same log, for a path with something like %20 in it, which Delta would decode.

    A link to the whole folder would not do, because Delta resolves that first.
    """
    alias = _aliases.enter_context(scratch_folder())
    (alias / "_delta_log").symlink_to(folder / "_delta_log")
    return alias


def _paths(table: DeltaTable) -> set[str]:
    actions: Any = table.get_add_actions()
    return set(actions.column("path").to_pylist())
