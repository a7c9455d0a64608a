"""Removing old versions, and what dead runs left behind, from all of storage.

Any run does it as it starts, so it also reaches specs that never succeed again or were deleted.
"""

import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial

import msgspec

from quadflow.core.settings import Settings
from quadflow.core.storage import Storage
from quadflow.errors import DamagedError, QuadflowError
from quadflow.runtime.ownership import drop_pins, is_being_renamed, spec_folders
from quadflow.runtime.registry import open_specs
from quadflow.runtime.start import RunStart
from quadflow.runtime.state import StoredState
from quadflow.runtime.timings import VersionTimings

EVERY = timedelta(hours=12)
MOST_SECONDS = 20  # Of one run's time. The next run goes on from there.
HEARTBEAT = timedelta(hours=1)  # Far below a day, the least that anything is kept.
_RECORD = "cleaned.json"
_RUNNING = "running"
# Storage may be a folder that holds other things too, so only what a run would have named is touched.
_STAGED = re.compile(r"staging/[^/]+/[0-9a-f]{12}/")
_HEARTBEAT_FILE = re.compile(rf"{_RUNNING}/[0-9a-f]{{12}}")


class _Cleaned(msgspec.Struct):
    time: datetime
    after: str = ""  # The last dataset done, if time ran out.


_CLEANED = StoredState("runtime", _Cleaned)
_STARTED = StoredState("runtime", datetime)


@contextmanager
def keeping_alive(storage: Storage, start: RunStart) -> Iterator[None]:
    """Around a step. A long run says every hour that it lives, so that nothing that it reads or staged is removed."""
    ended = threading.Event()

    def beat() -> None:
        with suppress(QuadflowError, OSError):  # One of the next 23 will do.
            _STARTED.save(storage, f"{_RUNNING}/{start.id}", start.time)

    def beat_until_ended() -> None:
        while not ended.wait(HEARTBEAT.total_seconds()):
            beat()

    if datetime.now(UTC) - start.time > HEARTBEAT:
        beat()
    thread = threading.Thread(target=beat_until_ended, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def clean_if_due(storage: Storage, settings: Settings, note: Callable[[str], None]) -> None:
    """A failure is only noted: it is no reason to keep the run's data back."""
    now = datetime.now(UTC)
    try:
        try:
            record = _CLEANED.load(storage, _RECORD)
        except DamagedError:
            record = None
        if record and not record.after and abs(now - record.time) < EVERY:
            return
        # Written first, so that runs which start together do not all do the work.
        _CLEANED.save(storage, _RECORD, _Cleaned(now))
        if record and (after := _clean(storage, settings, record.after, note)):
            _CLEANED.save(storage, _RECORD, _Cleaned(now, after))
    except (QuadflowError, OSError) as error:
        note(f"Could not clean up storage: {error}")


def _clean(storage: Storage, settings: Settings, after: str, note: Callable[[str], None]) -> str | None:
    """Returns the last dataset done, if time ran out."""
    from quadflow.datasets import retention  # Imports Polars, which DAG parsing must not.
    from quadflow.datasets.dataset import Dataset

    deadline = time.monotonic() + MOST_SECONDS
    cutoff = _cutoff(storage, settings.keep_days)
    if not after:
        for folder in spec_folders():
            (storage / folder).drop_unfinished(cutoff)
        storage.delete(f.name for f in storage.files("staging") if f.modified < cutoff and _STAGED.match(f.name))
    specs = open_specs(settings.project).files
    for name in sorted(name for name in (storage / "datasets").folders() if name > after):
        try:
            drop_pins(Dataset(storage, name), lambda owner: owner not in specs)
            retention.sweep(Dataset(storage, name), cutoff, partial(is_being_renamed, storage, name))
            VersionTimings(storage, name).drop_expired({entry.number for entry in Dataset(storage, name).history()})
        except QuadflowError as error:
            note(f"Could not clean up the dataset {name!r}: {error}")
        if time.monotonic() > deadline:
            return name
    return None


def _cutoff(storage: Storage, keep_days: int) -> datetime:
    """What was in use after this moment stays: so many days ago, or when the oldest run that still lives began."""
    cutoff = datetime.now(UTC) - timedelta(days=keep_days)
    heartbeats = [file for file in storage.files(_RUNNING) if _HEARTBEAT_FILE.fullmatch(file.name)]
    storage.delete(file.name for file in heartbeats if file.modified < cutoff)
    starts = [_STARTED.load(storage, file.name) for file in heartbeats if file.modified >= cutoff]
    return min([cutoff, *(start - HEARTBEAT for start in starts if start)])
