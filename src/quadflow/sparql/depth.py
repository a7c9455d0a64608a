"""How large a query may be, and room on the call stack for one that large."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

MOST_NESTING = 100
MOST_OPERATORS = 2_000
# A chain of operators or OPTIONALs is a tree as deep as it is long, and each level takes a few calls.
_MOST_CALLS = 10 * MOST_OPERATORS

_lock = threading.Lock()
_limits_before: list[int] = []


@contextmanager
def room_to_recurse() -> Iterator[None]:
    """Around whatever follows a query's tree. Python's limit is put back, as readers of other formats rely on it."""
    with _lock:
        _limits_before.append(sys.getrecursionlimit())
        sys.setrecursionlimit(max(_limits_before[-1], _MOST_CALLS))
    try:
        yield
    finally:
        with _lock:  # Whichever thread leaves last finds the first one's limit.
            sys.setrecursionlimit(_limits_before.pop())
