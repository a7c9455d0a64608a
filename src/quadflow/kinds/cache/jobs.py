"""What SemTK's routes and a cache's runs tell each other, through storage. Light enough for the web server."""

import hashlib
import re
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from quadflow.core.storage import Storage
from quadflow.errors import UsageError

_RUN_PREFIX = "semtk__"
_JOB_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


@dataclass(frozen=True)
class Request:
    """What a job's run may use beyond its spec. Anyone who can trigger a run sets its parameters, but not this."""

    table: dict[str, Any] | None = None  # The bootstrap, as SemTK writes a table.
    datasets: list[str] = field(default_factory=list)
    store_graphs: list[list[str]] = field(default_factory=list)  # To read: a connection and a graph each.
    target_store: str | None = None  # The connection that gets a copy of the cache.


def folder_of(storage: Storage, name: str) -> Storage:
    """What a cache spec keeps beside its dataset."""
    return storage / "caches" / name


def run_id_of(job_id: str) -> str | None:
    return _RUN_PREFIX + job_id.lower() if _JOB_ID.fullmatch(job_id.lower()) else None


class Jobs:
    """Those of one spec, by the ids of their runs."""

    def __init__(self, storage: Storage, name: str) -> None:
        self._storage = folder_of(storage, name)

    def save(self, run_id: str, request: Request) -> None:
        self._storage.put_json(f"jobs/{run_id}.request", asdict(request))

    def request(self, run_id: str) -> Request | None:
        if not _is_job(run_id):
            return None
        if (saved := self._storage.get_json(f"jobs/{run_id}.request")) is None:
            raise UsageError("This job's request is no longer kept. Send it again.")
        return Request(**saved)

    def report(self, run_id: str, message: str) -> None:
        if _is_job(run_id):
            self._storage.put_json(f"jobs/{run_id}.message", message)

    def message(self, run_id: str) -> str | None:
        message: str | None = self._storage.get_json(f"jobs/{run_id}.message")
        return message

    def sweep(self, keep_days: int) -> None:
        cutoff = datetime.now(UTC) - timedelta(days=keep_days)
        self._storage.delete(file.name for file in self._storage.files("jobs") if file.modified < cutoff)

    def is_disabled(self, spec_id: str) -> bool:
        return self._storage.get_json(_mark(spec_id)) is not None

    def disable(self, spec_id: str) -> None:
        self._storage.put_json(_mark(spec_id), spec_id)

    def enable_all(self) -> None:
        self._storage.clear("disabled")


def _is_job(run_id: str) -> bool:
    return run_id_of(run_id.removeprefix(_RUN_PREFIX)) == run_id


def _mark(spec_id: str) -> str:
    return f"disabled/{hashlib.sha256(spec_id.encode()).hexdigest()[:32]}"
