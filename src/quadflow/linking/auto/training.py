"""Self-training: the pairs that one model is sure of are the examples for the next."""

from collections.abc import Sequence

import numpy as np

from quadflow.linking.arrays import Array, spread
from quadflow.linking.auto.calibration import at_valley, by_decoys
from quadflow.linking.auto.linkage import clusters_of
from quadflow.linking.auto.odds import Model, probability
from quadflow.linking.auto.regression import Centring, fit
from quadflow.linking.auto.search import ComparedPairs

FEWEST_ENTITIES = 30  # Fewer on a side show too little of chance to learn from.
_SAMPLE = 1_000  # Of each group of examples.
_FEWEST_EXAMPLES = 30
_FEWEST_DUPLICATES = 10
_SIMILARITY_ODDS = 15  # Log odds for a whole unit of similarity, before anything is learned.


def self_trained(pairs: ComparedPairs) -> Model:
    similarity = Model.of_similarity(pairs.features.names)
    has_rivals = any(pairs.candidates.exclusive)
    if is_too_small(pairs):
        if has_rivals:
            return Model(similarity.weights, bias=-0.6, lead=0.15).scaled(_SIMILARITY_ODDS / 2)
        return similarity.shifted(-0.5).scaled(_SIMILARITY_ODDS)
    model = _with_one_partner(similarity, pairs) if has_rivals else _with_many(similarity, pairs)
    # If nothing stands out, the best pairs are put in doubt, where a few verdicts can settle them.
    return model.shifted(max(-0.1 - float(model.odds(pairs).max()), 0))


def is_too_small(pairs: ComparedPairs) -> bool:
    return min(map(len, pairs.records.sides)) < FEWEST_ENTITIES or len(pairs.candidates) < FEWEST_ENTITIES


def _with_one_partner(similarity: Model, pairs: ComparedPairs) -> Model:
    """The matches are the surest of the pairs that lead, and the other candidates of their entities are none."""
    candidates, model = pairs.candidates, by_decoys(similarity, pairs)
    ends = [
        end
        for end, is_exclusive in zip((candidates.i, candidates.j), candidates.exclusive, strict=True)
        if is_exclusive
    ]
    for _ in range(2):
        evidence = pairs.features.weighted(model.weights)
        rivals = model.rivals(pairs, evidence)
        leading = np.flatnonzero(evidence > rivals)
        odds = (evidence + model.for_lead(evidence, rivals))[leading] + model.bias
        wanted = max(int(0.8 * probability(odds).sum()), min(_FEWEST_EXAMPLES, len(leading) // 5))
        matches = leading[np.sort(np.argsort(-odds, kind="stable")[:wanted])]
        matches = matches[spread(len(matches), _SAMPLE)]
        wrong, nearest_wrong = [], []
        for end in ends:
            rows = np.setdiff1d(np.flatnonzero(np.isin(end, end[matches])), matches)
            wrong.append(rows)
            nearest_wrong.append(rows[evidence[rows] >= candidates.best_others(end[rows], evidence[rows])])
        others = [
            (pairs.features.matrix(_sampled(np.unique(np.concatenate(rows)))), 0.5) for rows in (wrong, nearest_wrong)
        ]
        if not len(matches) or not len(others[0][0]):
            break
        model = by_decoys(_fitted(similarity.scaled(10), pairs, matches, others, min(3 * wanted, 300)), pairs)
    return model


def _with_many(similarity: Model, pairs: ComparedPairs) -> Model:
    """The matches are the pairs within clusters, which brings in those that only a third entity connects."""
    candidates, is_one_field = pairs.candidates, len(pairs.comparer.fields) == 1
    # A name alone varies more among its duplicates than a record does, where other fields stay the same.
    expected, doubt = (0.37, 0.1) if is_one_field else (0.52, 0.15)
    model = at_valley(similarity, pairs, expected, doubt).scaled(_SIMILARITY_ODDS)
    strangers = pairs.strangers.matrix(np.arange(pairs.strangers.steps.shape[1]))
    for _ in range(3):
        odds = model.odds(pairs)
        is_match = odds > 0
        if is_match.sum() < 3:
            break
        if pairs.are_clustered:
            cluster = clusters_of(pairs, probability(odds), 0.5)
            is_match = cluster[candidates.i] == cluster[candidates.j]
        is_match |= odds >= np.partition(odds, -_FEWEST_DUPLICATES)[-_FEWEST_DUPLICATES]
        matches, wrong = np.flatnonzero(is_match), np.flatnonzero(~is_match)
        if not len(wrong):
            break
        most = min(max(len(matches), len(pairs.records.sides[0])), len(wrong))
        nearest_wrong = wrong[odds[wrong] >= np.partition(odds[wrong], -most)[-most]]
        others = [
            (pairs.features.matrix(_sampled(rows)), share) for rows, share in [(wrong, 0.5), (nearest_wrong, 0.3)]
        ]
        trust = min(3 * len(matches), 1000)
        model = _fitted(similarity.scaled(5), pairs, _sampled(matches), [*others, (strangers, 0.2)], trust)
        if not is_one_field:  # There the scores have no second group, and the cut would creep upward.
            model = at_valley(model, pairs, -0.5, 2.5)
    return model


def _sampled(rows: Array) -> Array:
    return np.asarray(rows[spread(len(rows), _SAMPLE)])


def _fitted(
    prior: Model, pairs: ComparedPairs, matches: Array, others: Sequence[tuple[Array, float]], trust: int
) -> Model:
    """A model that tells the matches from groups of other pairs, each given as its features and its share.

    The matches count as `trust` examples. The fewer those are, the nearer the weights stay to the prior's.
    """
    groups = [(pairs.features.matrix(matches), 1.0), *others]
    values = np.vstack([group for group, _ in groups])
    counts = np.concatenate([np.full(len(group), trust * share / len(group)) for group, share in groups])
    is_match, centring = np.arange(len(values)) < len(matches), Centring(pairs.features, matches)
    offsets = values @ prior.weights
    typical = float(offsets[is_match].mean())
    design = np.column_stack([centring.centred(values), np.ones(len(values))])
    found = fit(design, is_match, counts, offsets - typical, np.append(np.ones(values.shape[1]), 1e-3))
    weights, bias = centring.plain(found[:-1])
    return Model(prior.weights + weights, bias + found[-1] - typical)
