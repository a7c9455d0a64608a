"""What SemTK's routes and a cache's runs tell each other, through storage. Light enough for the web server."""

import hashlib
import re
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec

from quadflow.core.redaction import masked
from quadflow.core.storage import Storage
from quadflow.errors import UsageError
from quadflow.kinds.cache.spec import CacheSpec
from quadflow.runtime.state import StoredState
from quadflow.specs.spec import Spec

_RUN_PREFIX = "semtk__"
_JOB_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class StoreGraph(msgspec.Struct, frozen=True, order=True, array_like=True):
    """A named graph in a triple store."""

    connection: str
    graph: str


class JobRequest(msgspec.Struct, frozen=True):
    """What a job's run may use beyond its spec. Anyone who can trigger a run sets its parameters, but not this."""

    table: dict[str, Any] | None = None  # The bootstrap, as SemTK writes a table.
    datasets: list[str] = []
    store_graphs: list[StoreGraph] = []  # To read, beside the datasets.
    target_store: str | None = None  # The connection that gets a copy of the cache.


_REQUEST = StoredState("cache", JobRequest)
_TEXT = StoredState("cache", str)


def folder_of(storage: Storage, name: str) -> Storage:
    """What a cache spec keeps beside its dataset."""
    return storage / "caches" / name


def run_id_of(job_id: str) -> str | None:
    return _RUN_PREFIX + job_id.lower() if _JOB_ID.fullmatch(job_id.lower()) else None


class Jobs:
    """The jobs of one spec, by the ids of their runs, and the ids for which clients have turned jobs off."""

    def __init__(self, storage: Storage, spec: Spec[CacheSpec]) -> None:
        self._storage = folder_of(storage, spec.name)
        self._spec = spec

    def save(self, run_id: str, request: JobRequest) -> None:
        _REQUEST.save(self._storage, f"jobs/{run_id}.request", request)

    def request(self, run_id: str) -> JobRequest | None:
        """None for a run that is no job."""
        if not _is_job(run_id):
            return None
        if (request := _REQUEST.load(self._storage, f"jobs/{run_id}.request")) is None:
            raise UsageError("This job's request is no longer kept. Send it again.")
        return request

    def report(self, run_id: str, message: str) -> None:
        if _is_job(run_id):
            _TEXT.save(self._storage, f"jobs/{run_id}.message", masked(message))

    def sweep(self, keep_days: int) -> None:
        cutoff = datetime.now(UTC) - timedelta(days=keep_days)
        self._storage.delete(file.name for file in self._storage.files("jobs") if file.modified < cutoff)

    def disabled(self) -> set[str]:
        marked = (_TEXT.load(self._storage, file.name) for file in self._storage.files("disabled"))
        return {self._spec.model.current_id(self._spec.name, spec_id) for spec_id in marked if spec_id}

    def disable(self, spec_id: str) -> None:
        _TEXT.save(self._storage, f"disabled/{hashlib.sha256(spec_id.encode()).hexdigest()[:32]}", spec_id)

    def enable_all(self) -> None:
        self._storage.clear("disabled")


def job_message(storage: Storage, name: str, run_id: str) -> str | None:
    """What a job's run said last. The spec need not be valid any more."""
    return _TEXT.load(folder_of(storage, name), f"jobs/{run_id}.message")


def _is_job(run_id: str) -> bool:
    return run_id_of(run_id.removeprefix(_RUN_PREFIX)) == run_id
