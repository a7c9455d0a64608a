"""Loops that no library has in the form that is needed, compiled on first use. Importing this takes half a second."""

import heapq
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from quadflow.linking.arrays import Array

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    try:
        return cast(F, numba.njit(nogil=True, cache=True)(function))
    except RuntimeError:  # No folder can take the cache, as in a read-only container.
        return cast(F, numba.njit(nogil=True)(function))


@compiled
def _jaro_matches(one: Array, other: Array, window: int, used: Array, matched: Array) -> int:
    used[: len(other)] = False
    found = 0
    for at in range(len(one)):
        for near in range(max(at - window, 0), min(at + window + 1, len(other))):
            if other[near] == one[at] and not used[near]:
                used[near] = True
                matched[found] = one[at]
                found += 1
                break
    return found


@compiled
def jaro(left: Array, left_starts: Array, right: Array, right_starts: Array, a: Array, b: Array, bonus: float) -> Array:
    """Similarities with Silk's window, which is half the shorter length. `bonus` is Winkler's."""
    similarities = np.zeros(len(a))
    used, first, second = np.zeros(64, np.bool_), np.zeros(64, np.uint32), np.zeros(64, np.uint32)
    for pair in range(len(a)):
        one = left[left_starts[a[pair]] : left_starts[a[pair] + 1]]
        other = right[right_starts[b[pair]] : right_starts[b[pair] + 1]]
        size = max(len(one), len(other))
        if size > len(used):
            used, first, second = np.zeros(size, np.bool_), np.zeros(size, np.uint32), np.zeros(size, np.uint32)
        window = (min(len(one), len(other)) + 1) // 2
        ours = _jaro_matches(one, other, window, used, first)
        if ours == 0:
            continue
        theirs = _jaro_matches(other, one, window, used, second)
        swapped = 0
        for at in range(min(ours, theirs)):
            swapped += first[at] != second[at]
        plain = (ours / len(one) + theirs / len(other) + (ours - swapped // 2) / ours) / 3
        prefix = 0
        while prefix < min(4, min(len(one), len(other))) and one[prefix] == other[prefix]:
            prefix += 1
        similarities[pair] = plain + bonus * prefix * (1 - plain)
    return similarities


@compiled
def dot_products(
    left: tuple[Array, Array, Array], right: tuple[Array, Array, Array], size: int, a: Array, b: Array
) -> Array:
    """The dot products of sparse rows, given as starts, columns and weights. Equal `a` should stand together."""
    (starts, columns, weights), (right_starts, right_columns, right_weights) = left, right
    products, dense, spread = np.zeros(len(a)), np.zeros(size), -1
    for pair in range(len(a)):
        if a[pair] != spread:
            if spread >= 0:
                for at in range(starts[spread], starts[spread + 1]):
                    dense[columns[at]] = 0
            spread = a[pair]
            for at in range(starts[spread], starts[spread + 1]):
                dense[columns[at]] = weights[at]
        total = 0.0
        for at in range(right_starts[b[pair]], right_starts[b[pair] + 1]):
            total += dense[right_columns[at]] * right_weights[at]
        products[pair] = total
    return products


@compiled
def reaching_rows(
    left: tuple[Array, Array, Array],
    postings: tuple[Array, Array, Array],
    size: int,
    rows: Array,
    low: float,
) -> tuple[Array, Array]:
    """For each row, the other side's rows whose cosine with it can reach `low`.

    Columns come rarest first. A row's commonest ones are passed over while together they can add under half of `low`.
    """
    (starts, columns, weights), (posting_starts, holders, holder_weights) = left, postings
    sums, a, b, found = np.zeros(size, np.float32), np.empty(size, np.int64), np.empty(size, np.int64), 0
    for row in rows:
        end, rest = starts[row + 1], 0.0
        while end > starts[row] and rest + weights[end - 1] ** 2 < (low / 2) ** 2:
            end -= 1
            rest += weights[end] ** 2
        for at in range(starts[row], end):
            for posting in range(posting_starts[columns[at]], posting_starts[columns[at] + 1]):
                sums[holders[posting]] += weights[at] * holder_weights[posting]
        others = np.flatnonzero(sums > max(low - rest**0.5 - 1e-3, 0.0))  # The margin covers single precision.
        if found + len(others) > len(a):
            a, b = np.concatenate((a, a)), np.concatenate((b, b))
        a[found : found + len(others)], b[found : found + len(others)] = row, others
        found += len(others)
        sums[:] = 0
    return a[:found], b[:found]


@compiled
def greedy_matching(sources: Array, targets: Array, size: int) -> Array:
    """Which pairs, taken in order, find both of their ends still free."""
    taken, chosen = np.zeros(size, np.bool_), np.zeros(len(sources), np.bool_)
    for pair in range(len(sources)):
        if not taken[sources[pair]] and not taken[targets[pair]]:
            taken[sources[pair]] = taken[targets[pair]] = chosen[pair] = True
    return chosen


@compiled
def _first_free(groups: tuple[Array, Array], cursors: Array, leader: int, taken: Array) -> int:
    """The place of a group's first member that is not taken. The cursor spares the next call the same steps."""
    starts, members = groups
    while cursors[leader] < starts[leader + 1] and taken[members[cursors[leader]]]:
        cursors[leader] += 1
    return cursors[leader]  # type: ignore[no-any-return]


@compiled
def _is_barred(barred: Array, source: int, target: int) -> bool:
    pair = source << 32 | target
    place = np.searchsorted(barred, pair)
    return bool(place < len(barred) and barred[place] == pair)


@compiled
def match_groups(
    pairs: tuple[Array, Array, Array],
    sources: tuple[Array, Array],
    targets: tuple[Array, Array],
    taken: tuple[Array, Array],
    barred: Array,
) -> tuple[Array, Array]:
    """Greedy one-to-one matching of the members of groups, as if every pair of members were listed in ranked order.

    `pairs` has source leaders, target leaders and scores, best first and then by source. `sources` and `targets` are
    as `Twins.groups` gives them. `barred` has the sorted pairs that may not link, each as one number.
    The result is each source's target, or -1, and their score.
    """
    (i, j, scores), (source_starts, source_members), (target_starts, target_members) = pairs, sources, targets
    source_taken, target_taken = taken
    source_cursors, target_cursors = source_starts.copy(), target_starts.copy()
    partners, partner_scores = np.full(len(source_members), -1), np.zeros(len(source_members))
    start = 0
    # Among the pairs of one score, sources choose in order. A group waits here with its next member, that member's
    # place, and the group's rows of `pairs`.
    waiting = [(0, 0, 0, 0) for _ in range(0)]
    while start < len(i):
        score = scores[start]
        while start < len(i) and scores[start] == score:
            end = start
            while end < len(i) and scores[end] == score and i[end] == i[start]:
                end += 1
            place = _first_free(sources, source_cursors, i[start], source_taken)
            if place < source_starts[i[start] + 1]:
                heapq.heappush(waiting, (source_members[place], place, start, end))
            start = end
        while waiting:
            source, place, first_row, end_row = heapq.heappop(waiting)
            best, is_any_free = -1, False
            for leader in j[first_row:end_row]:
                free = _first_free(targets, target_cursors, leader, target_taken)
                for target in target_members[free : target_starts[leader + 1]]:
                    is_any_free = True
                    if not target_taken[target] and not _is_barred(barred, source, target):
                        best = target if best < 0 else min(best, target)
                        break
            if best >= 0 and not source_taken[source]:
                source_taken[source] = target_taken[best] = True
                partners[source], partner_scores[source] = best, score
            if is_any_free and place + 1 < source_starts[i[first_row] + 1]:
                heapq.heappush(waiting, (source_members[place + 1], place + 1, first_row, end_row))
    return partners, partner_scores
