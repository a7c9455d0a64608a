"""Stopping a query before it takes more memory than it may."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path

import psutil

from quadflow.errors import QuadflowError

_SHARE_OF_FREE_MEMORY = 0.7
_SMALL_BYTES = 1 << 20
_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


class LimitError(QuadflowError):
    """Work that was stopped because it took too much."""


class Memory:
    """The memory of this process, with a limit that by default leaves some of what is free to others."""

    def __init__(self, megabytes: int | None = None) -> None:
        self._megabytes = megabytes

    @cached_property
    def limit(self) -> int:
        if self._megabytes:
            return self._megabytes << 20
        free = psutil.virtual_memory().available
        for file in _CONTAINER_LIMITS:
            with suppress(OSError, ValueError):  # There is no such file, or it says "max".
                free = min(free, int(file.read_text()) - _used())
        return _used() + int(free * _SHARE_OF_FREE_MEMORY)

    def reserve(self, size: int, purpose: str) -> None:
        """Raise `LimitError` unless there is room for this many more bytes."""
        if size > _SMALL_BYTES and _used() + size > self.limit:
            raise LimitError(
                f"The query was stopped, as {purpose} would not fit in {self.limit >> 20:,} MB of memory. "
                "Narrow its patterns, and check that they share variables."
            )


def _used() -> int:
    return int(psutil.Process().memory_info().rss)
