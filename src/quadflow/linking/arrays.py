"""Ragged data in flat arrays."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def starts_of(sizes: Array) -> Array:
    """Where each group starts, and where the last ends."""
    return np.concatenate([np.zeros(1, np.int64), np.cumsum(sizes, dtype=np.int64)])


def spans(starts: Array, sizes: Array) -> Array:
    """The ranges of these sizes from these starts, one after the other."""
    ends = np.cumsum(sizes, dtype=np.int64)
    flat: Array = np.repeat(starts - (ends - sizes), sizes) + np.arange(ends[-1] if len(ends) else 0)
    return flat


def runs(sizes: Array, most: int) -> Iterator[slice]:
    """Stretches whose sizes add up to at most `most`, or that are a single item."""
    starts, start = starts_of(sizes), 0
    while start < len(sizes):
        end = max(int(np.searchsorted(starts, starts[start] + most, "right")) - 1, start + 1)
        yield slice(start, end)
        start = end


def firsts(ordered: Array) -> Array:
    """Which items differ from the one before."""
    return np.concatenate([np.ones(min(len(ordered), 1), bool), ordered[1:] != ordered[:-1]])


def spread(size: int, most: int) -> Array:
    """A sample of positions that is the same every time."""
    return np.arange(size) if size <= most else np.sort(np.random.default_rng(size).choice(size, most, replace=False))
