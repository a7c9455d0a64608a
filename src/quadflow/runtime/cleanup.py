"""Removing old versions, and what dead runs left behind, from all of storage.

Any run does it as it starts, so it also reaches specs that never succeed again or were deleted.
"""

import re
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from quadflow.core.storage import Storage
from quadflow.errors import QuadflowError

EVERY = timedelta(hours=12)
MOST_SECONDS = 20  # Of one run's time. The next run goes on from there.
_RECORD = "cleaned.json"
# Storage may be a folder that holds other things too, so only what a run would have named is touched.
_STAGED = re.compile(r"staging/[^/]+/[0-9a-f]{12}/")
_FOLDERS = (
    "answers",
    "caches",
    "mirrors",
    "outputs",
    "publications",
    "pushes",
    "staging",
    "uploads",
    "verdicts",
    "waiting",
)


def clean_if_due(storage: Storage, keep_days: int, note: Callable[[str], None]) -> None:
    """A failure is only noted: it is no reason to keep the run's data back."""
    now = datetime.now(UTC)
    try:
        record = storage.get_json(_RECORD)
        if record and not record["after"] and abs(now - datetime.fromisoformat(record["time"])) < EVERY:
            return
        # Written first, so that runs which start together do not all do the work.
        storage.put_json(_RECORD, {"time": now.isoformat(), "after": ""})
        if record and (after := _clean(storage, now - timedelta(days=keep_days), record["after"], note)):
            storage.put_json(_RECORD, {"time": now.isoformat(), "after": after})
    except (QuadflowError, OSError) as error:
        note(f"Could not clean up storage: {error}")


def _clean(storage: Storage, cutoff: datetime, after: str, note: Callable[[str], None]) -> str | None:
    """Returns the last dataset done, if time ran out."""
    from quadflow.datasets import retention  # Imports Polars, which DAG parsing must not.
    from quadflow.datasets.dataset import Dataset

    deadline = time.monotonic() + MOST_SECONDS
    if not after:
        for folder in _FOLDERS:
            (storage / folder).drop_unfinished(cutoff)
        storage.delete(f.name for f in storage.files("staging") if f.modified < cutoff and _STAGED.match(f.name))
    for name in sorted(name for name in (storage / "datasets").folders() if name > after):
        try:
            retention.sweep(Dataset(storage, name), cutoff)
        except QuadflowError as error:
            note(f"Could not clean up the dataset {name!r}: {error}")
        if time.monotonic() > deadline:
            return name
    return None
