"""Dividing work by its size."""

from collections.abc import Mapping


def batches_by_size(sizes: Mapping[str, int], most: int) -> list[tuple[str, ...]]:
    """The keys in their order, in batches of at most that size together. A larger one is a batch by itself."""
    batches: list[list[str]] = []
    total = 0
    for key, size in sizes.items():
        if not batches or total + size > most:
            batches.append([])
            total = 0
        batches[-1].append(key)
        total += size
    return list(map(tuple, batches))
