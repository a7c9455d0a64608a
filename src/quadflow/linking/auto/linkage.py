"""Average linkage: two clusters join only if their pairs are likely on the whole, so one look-alike makes no chain."""

import numpy as np

from quadflow.linking.arrays import Array, starts_of
from quadflow.linking.auto.search import ComparedPairs
from quadflow.linking.engine.kernels import compiled

JOINED, APART = 2.0, -1e9  # In place of a probability, for a pair with a verdict.
_MOST_UNSCORED = 10
_MOSTLY_PAIRS = 0.85  # Of the clusters.
_FEWEST_PAIRS = 50
_WEAKEST_PAIRS = 0.1


def clusters_of(pairs: ComparedPairs, probabilities: Array, least: float) -> Array:
    """For each record, one record that stands for its cluster."""
    i, j = pairs.candidates.i, pairs.candidates.j
    likely = np.flatnonzero(probabilities >= least)
    # Accepted pairs go last, or an odd member would keep its partner's likely ones out. But where a rejection may stand
    # in their way, they go first.
    rejected = np.concatenate([i[probabilities == APART], j[probabilities == APART]])
    is_late = (probabilities[likely] == JOINED) & ~np.isin(i[likely], rejected) & ~np.isin(j[likely], rejected)
    likely = likely[np.lexsort((-probabilities[likely], is_late))]
    may_join = np.zeros(pairs.candidates.records, bool)
    may_join[i[likely]] = may_join[j[likely]] = True
    kept = np.flatnonzero(may_join[i] & may_join[j])
    ends, others = np.concatenate([i[kept], j[kept]]), np.concatenate([j[kept], i[kept]])
    order = np.argsort(ends, kind="stable")
    starts = starts_of(np.bincount(ends, minlength=len(may_join)))
    neighbours = starts, others[order], np.tile(probabilities[kept], 2)[order].astype(np.float64)
    joins = i[likely], j[likely], probabilities[likely] == JOINED
    is_distinct = (~pairs.is_copy).astype(np.int64)
    cluster = _join(joins, neighbours, is_distinct.copy(), float(least), float(least))
    sizes = np.bincount(cluster)
    of_pairs = probabilities[(cluster[i] == cluster[j]) & (sizes[cluster[i]] == 2) & (probabilities != JOINED)]
    if len(of_pairs) < max(_FEWEST_PAIRS, _MOSTLY_PAIRS * np.count_nonzero(sizes > 1)):
        return cluster
    # Where things come twice at most, as in two lists that were joined, two clusters that resemble each other are
    # usually look-alikes. So they must be as likely as the members of a pair usually are.
    usual = float(np.quantile(of_pairs, _WEAKEST_PAIRS))
    return _join(joins, neighbours, is_distinct, float(least), max(usual, float(least)))


@compiled
def _join(
    pairs: tuple[Array, Array, Array],
    neighbours: tuple[Array, Array, Array],
    sizes: Array,
    least_for_record: float,
    least_for_cluster: float,
) -> Array:
    """Try the clusters of each pair in turn.

    A pair that was no candidate counts as 0, but only up to a few of them: in large clusters, most pairs are none.
    """
    (i, j, is_accepted), (starts, others, probabilities) = pairs, neighbours
    cluster, members = np.arange(len(sizes)), np.ones(len(sizes), np.int64)
    following = np.arange(len(sizes))  # The members of a cluster form a ring.
    refused = {(0, 0): 0}  # How many members two clusters had when they were last tried.
    for pair in range(len(i)):
        small, large = cluster[i[pair]], cluster[j[pair]]
        if (members[small], small) > (members[large], large):
            small, large = large, small
        both = members[small] + members[large]
        if small == large or ((small, large) in refused and refused[small, large] == both):
            continue
        total, scored, member = 0.0, 0, small
        for _ in range(members[small]):
            for at in range(starts[member], starts[member + 1]):
                if cluster[others[at]] == large:
                    total += probabilities[at]
                    scored += 1
            member = following[member]
        least = least_for_record if members[small] == 1 else least_for_cluster
        if total < (0 if is_accepted[pair] else least * max(scored, min(sizes[small] * sizes[large], _MOST_UNSCORED))):
            refused[small, large] = both
            continue
        for _ in range(members[small]):
            cluster[member], member = large, following[member]
        following[small], following[large] = following[large], following[small]
        members[large], sizes[large] = both, sizes[large] + sizes[small]
    return cluster
