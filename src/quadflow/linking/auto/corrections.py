"""Learning from verdicts, and choosing the pairs whose verdicts would teach most."""

from dataclasses import replace

import numpy as np

from quadflow.linking.arrays import Array, spread
from quadflow.linking.auto.odds import LEAD_WEIGHT, Model, probability
from quadflow.linking.auto.regression import Centring, fit
from quadflow.linking.auto.search import ComparedPairs

_PLAUSIBLE = 2_000
# How far verdicts may be expected to move the log odds: for all pairs, and for a typical difference in one feature.
_BIAS_DOUBT, _FEATURE_DOUBT = 2.0, 0.3
# Without decoys to check it, self-training on several fields makes a model so many times surer than it should be.
_OVERCONFIDENCE = 2.0
_POOL = 1_000
_ORDERED = 60


class Corrections:
    """The small changes to a self-trained model that a few verdicts can pay for."""

    def __init__(self, model: Model, pairs: ComparedPairs) -> None:
        self._model, self._pairs = model, pairs
        self._unit = 1.0 if model.lead or len(pairs.comparer.fields) == 1 else _OVERCONFIDENCE
        self._odds = model.odds(pairs)
        plausible = np.flatnonzero(self._odds >= min(-4.0, np.quantile(self._odds, 0.99)))
        plausible = plausible[spread(len(plausible), _PLAUSIBLE)]
        self._centring = Centring(pairs.features, plausible)
        spreads = self._centring.centred(pairs.features.matrix(plausible)).std(axis=0)
        self._scales = _FEATURE_DOUBT / (spreads + 0.1)
        self._judged = np.flatnonzero(pairs.verdicts)

    def corrected(self) -> Model:
        model, judged = self._model, self._judged
        if not len(judged):
            return model
        is_match, once, design = self._pairs.verdicts[judged] > 0, np.ones(len(judged)), self._design(judged)
        found = self._unit * fit(design, is_match, once, self._odds[judged] / self._unit, np.ones(design.shape[1]))
        weights, _ = self._centring.plain(found[:-1] * self._scales)
        if model.lead:  # A change of weights also changes the lead over rivals.
            weights = weights / (1 + LEAD_WEIGHT / 2)
        stranger = model.stranger + float(np.median(self._pairs.strangers.weighted(weights)))
        model = replace(model, weights=model.weights + weights, stranger=stranger if model.lead else 0)
        # That leaves the bias to be set, so that the judged pairs stand where the fit has put them.
        return model.shifted(float(np.mean(self._odds[judged] + design @ found - model.odds(self._pairs)[judged])))

    def most_telling(self, rows: Array, odds: Array, stakes: Array) -> Array:
        """The positions in `rows` of the pairs to ask about first, in order. `stakes` says how many links each decides.

        Each is the one whose verdict, after those before it, would settle most of the doubt about the others.
        """
        pool = np.argsort(np.abs(odds) - np.log(stakes), kind="stable")[:_POOL]
        design, known = self._design(rows[pool]), self._design(self._judged)
        doubts = probability(odds[pool] / self._unit) * probability(-odds[pool] / self._unit)
        covariance = np.linalg.inv(known.T @ known / 5 + np.eye(design.shape[1]))
        at_stake = (design.T * (doubts * stakes[pool])) @ design
        chosen: list[int] = []
        for _ in range(min(_ORDERED, len(pool))):
            moves = design @ covariance
            damping = 1 + doubts * (moves * design).sum(axis=1)
            # A verdict settles its own pair, and moves the model for all others.
            gains = doubts * (stakes[pool] + ((moves @ at_stake) * moves).sum(axis=1) / damping)
            gains[chosen] = -1
            chosen.append(best := int(np.round(gains, 9).argmax()))
            covariance = covariance - doubts[best] / damping[best] * np.outer(moves[best], moves[best])
        return np.asarray(pool[chosen])

    def _design(self, rows: Array) -> Array:
        features = self._centring.centred(self._pairs.features.matrix(rows)) * self._scales
        return np.column_stack([features, np.full(len(rows), _BIAS_DOUBT)])
