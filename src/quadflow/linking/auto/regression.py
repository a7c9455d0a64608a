"""Logistic regression on features that may be missing."""

import numpy as np

from quadflow.linking.arrays import Array, spread
from quadflow.linking.auto.features import FeatureTable
from quadflow.linking.auto.odds import probability
from quadflow.linking.feature_names import presence_of

_SAMPLE = 2_000


class Centring:
    """Features as differences from those of typical pairs. A missing value is typical: it says nothing."""

    def __init__(self, features: FeatureTable, typical: Array) -> None:
        names, values = features.names, features.matrix(typical[spread(len(typical), _SAMPLE)])
        # Centring is linear, so weights for centred features can be turned into weights for plain ones.
        self._matrix, self._constant = np.eye(len(names)), np.zeros(len(names))
        for column, feature in enumerate(names):
            presence = presence_of(feature)
            if presence == feature:
                self._matrix[column, column] = 0
            elif presence:
                row = names.index(presence)
                self._matrix[row, column] = -(values[:, column].sum() + 0.5) / (values[:, row].sum() + 1)
            else:
                self._constant[column] = -values[:, column].mean()

    def centred(self, values: Array) -> Array:
        return np.asarray(values @ self._matrix + self._constant)

    def plain(self, weights: Array) -> tuple[Array, float]:
        """The weights and the bias that give the same sums from features that are not centred."""
        return self._matrix @ weights, float(self._constant @ weights)


def fit(values: Array, is_match: Array, counts: Array, offsets: Array, penalties: Array) -> Array:
    """The weights to add to the log odds in `offsets`, by Newton's method. A row counts as often as `counts` says."""

    def loss(weights: Array) -> float:
        odds = values @ weights + offsets
        return float(counts @ (np.logaddexp(0, odds) - is_match * odds) + penalties @ weights**2 / 2)

    weights = np.zeros(values.shape[1])
    for _ in range(25):
        expected = probability(values @ weights + offsets)
        curvature = (values.T * (counts * expected * (1 - expected))) @ values + np.diag(penalties)
        step = np.linalg.solve(curvature, values.T @ (counts * (is_match - expected)) - penalties * weights)
        before = loss(weights)
        while loss(weights + step) > before and np.abs(step).max() > 1e-3:
            step /= 2
        weights += step
        if np.abs(step).max() < 1e-2:
            break
    return weights
