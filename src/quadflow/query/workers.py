"""Calling functions in other processes, where a limit on time or memory can stop them without harm to the caller."""

import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe
from typing import Any, TypeVar

import psutil

from quadflow.errors import QuadflowError, TransientError
from quadflow.sparql.limits import LimitError

T = TypeVar("T")

_WATCH_SECONDS = 0.05
_SERVE = f"import sys, {__name__} as workers; workers.serve(int(sys.argv[1]))"


@dataclass(frozen=True)
class Limits:
    seconds: int
    megabytes: int


class Workers:
    """Processes are started when they are needed, and kept for later calls."""

    def __init__(self, most: int, idle_megabytes: int = 512) -> None:
        self._idle_megabytes = idle_megabytes
        self._places = threading.BoundedSemaphore(most)
        self._idle: list[_Worker] = []
        self._lock = threading.Lock()

    def call(self, function: Callable[..., T], *arguments: Any, limits: Limits) -> T:
        """The function and its arguments are pickled. What it raises is raised here."""
        if not self._places.acquire(timeout=2 * limits.seconds):
            raise TransientError("Too many queries are running. Try again shortly.")
        try:
            with self._lock:
                self._idle = [worker for worker in self._idle if worker.is_alive]
                worker = self._idle.pop() if self._idle else _Worker()
            result: T | Exception = worker.call(function, arguments, limits)
            if worker.memory() > self._idle_megabytes << 20:  # Freed memory is seldom given back to the system.
                worker.stop()
            with self._lock:
                self._idle.append(worker)
        finally:
            self._places.release()
        if isinstance(result, Exception):
            raise result
        return result

    def close(self) -> None:
        while self._idle:
            self._idle.pop().stop()


class _Worker:
    def __init__(self) -> None:
        self._pipe, theirs = Pipe()
        with theirs:
            command = [sys.executable, "-P", "-c", _SERVE, str(theirs.fileno())]
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()])

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def call(self, function: Callable[..., Any], arguments: tuple[Any, ...], limits: Limits) -> Any:
        started = time.monotonic()
        try:
            self._pipe.send((function, arguments, limits))
            while not self._pipe.poll(_WATCH_SECONDS):
                if time.monotonic() - started > limits.seconds:
                    raise LimitError(f"The query was stopped after {limits.seconds} seconds, the limit here.")
                if self.memory() > limits.megabytes << 20:
                    raise LimitError(f"The query was stopped at {limits.megabytes:,} MB of memory, the limit here.")
            result = self._pipe.recv()
        except (EOFError, OSError):
            self.stop()
            raise QuadflowError(
                "The process that answered the query has ended. Is the server short of memory?"
            ) from None
        except BaseException:
            self.stop()
            raise
        return result

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._pipe.close()

    def memory(self) -> int:
        with suppress(psutil.NoSuchProcess):
            return int(psutil.Process(self._process.pid).memory_info().rss)
        return 0


def serve(descriptor: int) -> None:
    """A worker's life, which ends when its caller's does."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    pipe = Connection(descriptor)
    with suppress(EOFError, ConnectionError):
        while True:
            function, arguments, limits = pipe.recv()
            signal.alarm(limits.seconds + 5)  # In case the caller is no longer there to stop it.
            try:
                result = function(*arguments)
            except Exception as error:
                result = error
            signal.alarm(0)
            pipe.send(result)
