"""What is kept of a spec's runs: what the last good one was made from, and why a later one failed."""

from datetime import UTC, datetime

import msgspec

from quadflow.core.storage import Storage
from quadflow.errors import DamagedError
from quadflow.runtime.state import StoredState

RUNS_FOLDER = "runs"
SUCCESS_FILE = "success.json"


class Input(msgspec.Struct, frozen=True):
    """The state of a dataset that a run reads."""

    number: int | None  # None for ontologies that were read from their files, and -1 for a dataset that is not built.
    data_id: str
    confirmed_at: int = -1


class Dependence(msgspec.Struct, frozen=True):
    """The statements of a dataset that a run's result depends on."""

    predicates: list[str] | None  # None stands for all.
    content_id: str


class Likeness(msgspec.Struct, frozen=True):
    """Hashes by which a spec is recognised under another name, even with a few edits."""

    settings: frozenset[str]
    sources: frozenset[str]


class Success(msgspec.Struct, frozen=True):
    kind: str
    engine: int
    definition: str  # See `Spec.definition`.
    likeness: Likeness
    inputs: dict[str, Input]
    data_id: str | None  # Of the spec's own dataset, as the run left it.
    time: datetime
    dependences: dict[str, Dependence] = {}  # For those of the inputs for which the kind has stated one.


class Failure(msgspec.Struct, frozen=True):
    run_id: str
    step: str
    message: str
    time: datetime
    is_shrink: bool = False  # Whether a run that is allowed to shrink would get further.


_SUCCESS = StoredState("runtime", Success)
_FAILURE = StoredState("runtime", Failure)


class Runs:
    """The two records are separate files, so that no run has to read one in order to write it."""

    def __init__(self, storage: Storage, name: str) -> None:
        self._storage = storage
        self._success = f"{RUNS_FOLDER}/{name}/{SUCCESS_FILE}"
        self._failure = f"{RUNS_FOLDER}/{name}/failure.json"

    def last_success(self) -> Success | None:
        try:
            return _SUCCESS.load(self._storage, self._success)
        except DamagedError:  # The next run writes it anew, and until then the guards assume the worst.
            return None

    def failure(self) -> Failure | None:
        """The last failure, unless a run has succeeded since."""
        return _FAILURE.load(self._storage, self._failure)

    def note_success(self, success: Success) -> None:
        _SUCCESS.save(self._storage, self._success, success)

    def note_failure(self, run_id: str, step: str, message: str, *, is_shrink: bool) -> None:
        _FAILURE.save(self._storage, self._failure, Failure(run_id, step, message, datetime.now(UTC), is_shrink))

    def forget_failure(self) -> None:
        self._storage.delete([self._failure])
