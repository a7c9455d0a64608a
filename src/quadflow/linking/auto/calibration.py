"""Turning evidence into log odds, with no known links to go by."""

from dataclasses import replace

import numpy as np

from quadflow.linking.arrays import Array, firsts, spread
from quadflow.linking.auto.odds import LEAD_WEIGHT, Model, probability
from quadflow.linking.auto.search import ComparedPairs

_SAMPLE = 50_000
_FULL_LEAD = 3  # In typical gaps between two candidates that are both wrong.
# Among chance scores, the first is about twice as far ahead of the second as the second is of the third.
_FIRST_GAP = 1.9
_SLOPES = np.array([1, 1.25, 1.5, 2, 3])  # Chance thins out by about 1 for each typical gap, so none is lower.
_USUAL_SLOPE = 1.5


def by_decoys(model: Model, pairs: ComparedPairs) -> Model:
    """For entities with at most one partner. It needs no assumption on how many have one.

    An entity's second and third candidates are wrong in any case. They show what its best would score if that were
    wrong too: a decoy. Where real best scores are commoner than the decoys', the surplus is the matches.
    """
    evidence = pairs.features.weighted(model.weights)
    stranger = float(np.median(pairs.strangers.weighted(model.weights)))
    (first, second, third), (first_rival, second_rival) = _best_three(pairs, evidence, stranger)
    gap = max(1.5 * float(np.mean(second - third)), 0.02 * float(first.max() - stranger), 1e-3)
    model = Model(model.weights, 0, _FULL_LEAD * gap, stranger)
    unit = gap * (1 + LEAD_WEIGHT)

    def score(best: Array, *rivals: Array) -> Array:
        return np.asarray((best + model.for_lead(best, np.maximum(*rivals))) / np.float32(unit))

    real = score(first, second, first_rival)
    if_matched = score(second, third, second_rival)
    if_alone = score(second + _FIRST_GAP * (second - third), second, first_rival)
    cut, slope = _surplus(real, if_matched, if_alone)
    return model.scaled(slope / unit).shifted(-slope * cut)


def _best_three(pairs: ComparedPairs, evidence: Array, floor: float) -> tuple[list[Array], list[Array]]:
    """For some asking entities, their three best evidences. For the first two, also the best rival at the other end."""
    candidates = pairs.candidates
    asking, other = (candidates.j, candidates.i) if candidates.asking else (candidates.i, candidates.j)
    rivals = np.full_like(evidence, floor)
    if all(candidates.exclusive):
        rivals = np.maximum(rivals, candidates.best_others(other, evidence))
    members = pairs.records.members(candidates.asking)
    rows = np.flatnonzero(np.isin(asking, members[spread(len(members), _SAMPLE)]))
    rows = rows[np.lexsort((-evidence[rows], asking[rows]))]
    starts = np.flatnonzero(firsts(asking[rows]))
    counts = np.diff(starts, append=len(rows))

    def nth(values: Array, rank: int) -> Array:
        return np.where(counts > rank, values[rows[np.minimum(starts + rank, len(rows) - 1)]], floor).clip(floor)

    return [nth(evidence, rank) for rank in range(3)], [nth(rivals, rank) for rank in range(2)]


def _surplus(real: Array, if_matched: Array, if_alone: Array) -> tuple[float, float]:
    """The score at which half of the real ones are matches, and how fast their log odds rise from there.

    Each entity has two decoys, which count by how likely it is to have a partner.
    """
    edges = np.linspace(min(real.min(), if_matched.min()), max(real.max(), if_alone.max()) + 1e-3, 81)
    middles, reals = (edges[1:] + edges[:-1]) / 2, np.histogram(real, edges)[0]
    cuts = np.linspace(middles[0], middles[-1] + 3, 120)
    odds = np.exp(np.clip(_SLOPES[:, None] * (middles - cuts[:, None, None]), -30, 30))  # By cut, slope and bin.
    cut, slope = float(np.quantile(if_matched, 0.95)) + 1, 2.0
    for _ in range(4):
        is_matched = probability(slope * (real - cut)).astype(np.float64)
        decoys = np.histogram(if_matched, edges, weights=is_matched)[0]
        decoys += np.histogram(if_alone, edges, weights=1 - is_matched)[0]
        # Low scores are nearly all chance, so they tell the share of entities without a partner.
        is_low = np.cumsum(decoys) <= 0.6 * len(real)
        alone = np.clip((reals[is_low].sum() + 1) / (decoys[is_low].sum() + 1), 0.01, 1)
        ratios = alone * (1 + odds)
        likelihoods = (reals * np.log(ratios) - (reals + decoys) * np.log1p(ratios)).sum(axis=-1)
        best_cut, best_slope = divmod(int((likelihoods - np.log(_SLOPES / _USUAL_SLOPE) ** 2).argmax()), len(_SLOPES))
        cut, slope = float(cuts[best_cut]), float(_SLOPES[best_slope])
    return cut, slope


def at_valley(model: Model, pairs: ComparedPairs, expected: float, doubt: float) -> Model:
    """For entities with any number of partners: log odds of 0 where scores are sparsest, between two groups.

    A cut must be the sparser, the more times `doubt` it lies from the `expected` one.
    """
    step, reach = doubt / 20, 20
    distances = np.arange(-60, 61)
    edges = expected + (np.arange(-60 - reach, 62 + reach) - 0.5) * step
    blur = np.exp(-0.5 * (np.arange(-reach, reach + 1) / 5.5) ** 2)
    densities = np.convolve(np.histogram(model.odds(pairs), edges)[0], blur, "valid")
    cut = expected + step * distances[(np.log(densities + 2) + 0.5 * (distances / 20) ** 2).argmin()]
    return replace(model, bias=model.bias - float(cut))
