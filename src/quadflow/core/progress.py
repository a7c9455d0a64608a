"""Progress of long work. The command line draws bars; everywhere else it goes to the log."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[float], None]

_LOG_EVERY_SECONDS = 5
log = logging.getLogger("quadflow")


class Progress:
    def note(self, message: str) -> None:
        log.info("%s", message)

    def show(self, result: str) -> None:
        """Something that the user asked for, such as a dry run's findings."""
        log.info("%s", result)

    def gate(self, name: str, *, passes: bool) -> None:
        """A gate's verdict, which a dry run reports. One that stops the run must also raise."""

    @contextmanager
    def bar(self, label: str, total: float) -> Iterator[Advance]:
        """Track work of a known size. Call the result with each amount done."""
        done, logged_at = 0.0, time.monotonic()

        def advance(amount: float) -> None:
            nonlocal done, logged_at
            done += amount
            if time.monotonic() - logged_at >= _LOG_EVERY_SECONDS:
                logged_at = time.monotonic()
                self.note(f"{label}: {min(done / max(total, 1), 1):.0%}")

        yield advance


class Silent(Progress):
    """Keeps its notes to itself."""

    def note(self, message: str) -> None:
        pass


def unwatched(amount: float) -> None:
    """An `Advance` for work that nobody follows."""
