"""Where few entities have a partner, a handful of look-alikes can outnumber the matches.

A book's two editions are far more alike than chance, so decoys do not show them. But each side has its own, and
within a side that has no duplicates, whatever would pass for a match is a look-alike.
"""

import numpy as np

from quadflow.linking.arrays import Array, spread
from quadflow.linking.auto.candidates import halves, nearest
from quadflow.linking.auto.features import Codes
from quadflow.linking.auto.odds import Model, probability
from quadflow.linking.auto.rivals import Candidates
from quadflow.linking.auto.search import ComparedPairs
from quadflow.linking.model import LearnedRule

_FEW = 0.2  # The share of asking entities with a partner below which look-alikes are allowed for.
_SAMPLE = 20_000
_LEAST_RIGHT = 0.3


def allowing_for_lookalikes(model: Model, pairs: ComparedPairs) -> tuple[Model, float]:
    """A model that expects no more matches than look-alikes leave, and the share of the old one's links that is."""
    odds, asking = model.odds(pairs), pairs.candidates.asking
    linked, askers = odds[odds > 0], len(pairs.records.sides[asking])
    if not 0 < len(linked) < _FEW * askers:
        return model, 1.0
    right = max(1 - _lookalike_rate(model, pairs) * askers / len(linked), _LEAST_RIGHT)
    if right >= probability(linked).mean():
        return model, right
    # Which of the links are the wrong ones is open, so the model also becomes less sure of their order.
    factor = min(max(right, 0.5), 2 / max(float(linked.std()), 1e-9))
    shifts = np.linspace(0, factor * linked.max() + 3, 200)
    expected: Array = np.array([probability(factor * linked - shift).mean() for shift in shifts])
    return model.scaled(factor).shifted(-float(shifts[np.abs(expected - right).argmin()])), right


def are_mostly_variants(rule: LearnedRule, pairs: ComparedPairs, i: Array, j: Array) -> bool:
    """Whether most of these pairs have different codes in the leading field, as two models of one product have."""
    paths = rule.fields[0].paths
    if rule.fields[0].kind != "text":
        return False
    codes, sample = Codes(pairs.records, paths, paths), spread(len(i), _SAMPLE)
    ours, theirs = codes.found(i[sample], j[sample]), codes.found(j[sample], i[sample])
    return bool(np.mean((ours < 1) & (theirs < 1)) > 0.5)


def _lookalike_rate(model: Model, pairs: ComparedPairs) -> float:
    """The share of the offered side's entities that would be linked to another of that side."""
    offered = pairs.records.members(1 - pairs.candidates.asking)
    asked = offered[spread(len(offered), _SAMPLE)]
    i, j = halves(nearest(pairs.comparer.whole, asked, offered, 4))
    evidence = pairs.comparer.compare(i, j).weighted(model.weights)
    rivals = Candidates(i, j, pairs.records.count, (True, False)).best_rivals(evidence, model.stranger)
    is_linked = (evidence > rivals) & (evidence + model.for_lead(evidence, rivals) + model.bias > 0)
    return float(is_linked.sum() / len(asked))
