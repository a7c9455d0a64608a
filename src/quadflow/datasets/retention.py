"""Removing versions that nobody needs any more. It never commits, so it cannot make a run in flight lose."""

import re
from collections.abc import Callable, Iterable
from datetime import datetime

from quadflow.datasets.dataset import Dataset, HistoryEntry
from quadflow.datasets.version import Version, manifest_file, parts_file, stored_names

KEPT_DATA_VERSIONS = 10
_OWN_FILE = re.compile(r"[0-9a-f]{32}\.parquet|_state/|_subjects/|_files/|_expiring/|_pins/\.restore-")
_LOG_FILE = re.compile(r"_delta_log/([0-9]{20})\.(checkpoint\.)?")


def pin(dataset: Dataset, owner: str, numbers: Iterable[int]) -> None:
    """Keep these versions, in place of those that the owner pinned before. A spec pins as KIND-NAME."""
    dataset.storage.put_json(f"_pins/{owner}", sorted(numbers))


def unpin(dataset: Dataset, owner: str) -> None:
    dataset.storage.delete([f"_pins/{owner}"])


def sweep(dataset: Dataset, cutoff: datetime, is_moving: Callable[[], bool] = lambda: False) -> None:
    """Delete every file older than the cutoff that no kept version refers to.

    While a rename moves the dataset, its versions may lie under one name and their files under the other.
    """
    if is_moving():
        return
    storage = dataset.storage
    files = storage.files()
    dataset.current()  # Fails if another program has written to the table, whose files must then stay.
    storage.drop_unfinished(cutoff)
    history = list(dataset.history())
    expired = {entry.number for entry in history} - {entry.number for entry in _kept(history, dataset.pins(), cutoff)}
    with dataset.expiring(expired):
        # A restore that began before the announcement has pinned its version by now, or has committed.
        pinned = dataset.pins()
        kept = [entry for entry in dataset.history() if entry.number not in expired or entry.number in pinned]
        needed = {name for entry in kept for name in _files_of(dataset, entry)}
        unneeded = [f.name for f in files if f.modified < cutoff and f.name not in needed and _OWN_FILE.match(f.name)]
        if is_moving():
            return
        # Manifests go first, whatever their age, so that no version is left that opens but cannot be read.
        storage.delete(name for entry in history if (name := manifest_file(entry.token)) not in needed)
        storage.delete(unneeded)
    storage.delete(_unneeded_log([file.name for file in files], oldest=kept[-1].number if kept else 0))


def _kept(history: Iterable[HistoryEntry], pinned: set[int], cutoff: datetime) -> list[HistoryEntry]:
    """Versions that were current after the cutoff, are pinned, or hold one of the latest states of the data."""
    kept: list[HistoryEntry] = []
    data_ids: set[str] = set()
    was_current = True
    for entry in history:
        is_latest_data = entry.data_id not in data_ids and len(data_ids) < KEPT_DATA_VERSIONS
        if was_current or is_latest_data or entry.number in pinned:
            kept.append(entry)
        data_ids.add(entry.data_id)
        was_current = was_current and entry.time > cutoff
    return kept


def _files_of(dataset: Dataset, entry: HistoryEntry) -> list[str]:
    version = Version.load(dataset.name, dataset.storage, entry.number, entry.token)
    if version is None:
        return []
    attachments = dataset.storage.get_frame(parts_file(entry.token), ["attachments"])["attachments"].explode()
    return [manifest_file(entry.token), parts_file(entry.token), *stored_names(version.files), *attachments]


def _unneeded_log(names: list[str], oldest: int) -> list[str]:
    """Delta reads a version from the last checkpoint at or before it, so anything earlier can go."""
    log = [(name, int(match[1]), bool(match[2])) for name in names if (match := _LOG_FILE.match(name))]
    start = max((number for _, number, is_checkpoint in log if is_checkpoint and number <= oldest), default=0)
    return sorted(name for name, number, _ in log if number < start)
