"""Clusters of entities that links join, directly or through others."""

import numpy as np

from quadflow.linking.arrays import Array


def components(size: int, left: Array, right: Array) -> Array:
    """For each of the nodes 0 to `size - 1`, the lowest node that the edges connect it with."""
    roots = np.arange(size)
    while (is_open := left != right).any():
        left, right = left[is_open], right[is_open]
        # Each root joins its lowest neighbour, which at least halves their number in two rounds.
        np.minimum.at(roots, np.maximum(left, right), np.minimum(left, right))
        while not np.array_equal(further := roots[roots], roots):
            roots = further
        left, right = roots[left], roots[right]
    return roots
