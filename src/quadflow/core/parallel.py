"""Keeping every core busy. Threads are enough, since Polars works outside the interpreter's lock."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

A = TypeVar("A")
B = TypeVar("B")

# Each holds a batch in memory, so more cores must not mean more workers without end.
WORKERS = min(os.cpu_count() or 1, 4)


def side_by_side(first: Callable[[], A], second: Callable[[], B]) -> tuple[A, B]:
    """The results of two jobs that run at once."""
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(second)
        return first(), other.result()


def one_ahead(items: Iterator[A]) -> Iterator[A]:
    """The items, of which none may be None. Each is made while the one before is in use."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def ordered_map(function: Callable[[A], B], items: Iterable[A]) -> Iterator[B]:
    """Like `map`, but a few items are worked on ahead."""
    items = iter(items)
    first = deque(islice(items, 2))
    if len(first) < 2:
        # Polars compiles regular expressions anew in each thread, which takes longer than mapping a small file.
        yield from map(function, first)
        return
    running: deque[Future[B]] = deque()
    with ThreadPoolExecutor(WORKERS) as pool:
        for item in chain((first.popleft() for _ in range(2)), items):  # Popped, so that they can be freed.
            running.append(pool.submit(function, item))
            if len(running) > WORKERS:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
