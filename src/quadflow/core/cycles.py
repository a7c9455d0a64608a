"""Which rules or shapes depend on each other in a circle."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

T = TypeVar("T")


def strong_components(edges: Mapping[T, Sequence[T]]) -> list[list[T]]:
    """The strongly connected components, each before those that it leads to (Kosaraju's algorithm)."""
    backward: dict[T, list[T]] = {node: [] for node in edges}
    for node, targets in edges.items():
        for target in targets:
            backward[target].append(node)
    seen: set[T] = set()
    finished = [node for start in edges for node in _depth_first(start, edges, seen)]
    seen.clear()
    return [component for start in reversed(finished) if (component := _depth_first(start, backward, seen))]


def _depth_first(start: T, edges: Mapping[T, Sequence[T]], seen: set[T]) -> list[T]:
    """The nodes that are reached for the first time, each after all that it leads to."""
    if start in seen:
        return []
    seen.add(start)
    finished, trail = [], [(start, iter(edges[start]))]
    while trail:
        node, targets = trail[-1]
        target = next((target for target in targets if target not in seen), None)
        if target is None:
            finished.append(node)
            trail.pop()
        else:
            seen.add(target)
            trail.append((target, iter(edges[target])))
    return finished
