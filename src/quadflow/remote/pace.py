"""Keeping to a service's rate limit."""

import threading
import time


class Pace:
    """Spaces out the calls of all threads, and makes them all wait when the service asks one of them to."""

    def __init__(self, per_second: float | None = None) -> None:
        self._gap = 1 / per_second if per_second else 0.0
        self._next = 0.0
        self._lock = threading.Lock()

    def wait(self) -> None:
        while True:
            with self._lock:
                if (pause := self._next - time.monotonic()) <= 0:
                    self._next = time.monotonic() + self._gap
                    return
            time.sleep(pause)

    def hold(self, seconds: float) -> None:
        with self._lock:
            self._next = max(self._next, time.monotonic() + seconds)
