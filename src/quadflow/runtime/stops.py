"""What stops a run of any kind, in the same words everywhere."""

from collections.abc import Iterator
from contextlib import contextmanager

from quadflow.errors import QuadflowError

ALLOW_SHRINK = "If that is right, run once with --allow-shrink, or with allow_shrink in Airflow's trigger form."


def spec_edited() -> QuadflowError:
    return QuadflowError("The spec was edited during this run, so it goes no further. Start a new run.")


@contextmanager
def still_staged() -> Iterator[None]:
    """Around reading what an earlier step has left."""
    try:
        yield
    except FileNotFoundError:
        raise QuadflowError(
            "This run's staged files are gone: it has ended before, or is older than QUADFLOW_KEEP_DAYS. "
            "Clear it from its first task, or start a new run."
        ) from None
