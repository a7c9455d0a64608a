"""What a run fixes as it starts, so that all its steps work on the same spec and the same data."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

import msgspec

from quadflow.errors import StaleRunError
from quadflow.runtime.runs import Dependence, Input


class RunStart(msgspec.Struct):
    # A cleared Airflow run keeps its run id but starts from a new base, so each start has an id of its own.
    id: str
    time: datetime
    engine: int
    spec_digest: str
    is_same_spec: bool  # Whether the spec's definition is that of the last good run.
    base: int  # The version of the spec's own dataset, or -1.
    is_restored: bool
    is_repair: bool  # Whether that version has damaged files.
    inputs: dict[str, Input]
    confirmed_inputs: list[str]
    dependences: dict[str, Dependence] = {}


def spec_edited() -> StaleRunError:
    return StaleRunError("The spec was edited during this run, so it goes no further. Start a new run.")


@contextmanager
def still_staged() -> Iterator[None]:
    """Around reading what an earlier step has left."""
    try:
        yield
    except FileNotFoundError:
        raise StaleRunError(
            "This run's staged files are gone: it has ended before, or has waited for over QUADFLOW_KEEP_DAYS. "
            "Clear it from its first task, or start a new run."
        ) from None
