"""How a pair stands among the other candidates of its two entities."""

from dataclasses import dataclass

import numpy as np

from quadflow.linking.arrays import Array
from quadflow.linking.model import SOURCE


@dataclass(frozen=True)
class Candidates:
    """Pairs of records, in order."""

    i: Array
    j: Array
    records: int
    # Whether a source has at most one partner, and whether a target has. Only then is another candidate a rival.
    exclusive: tuple[bool, bool]
    asking: int = SOURCE  # The side for whose entities the nearest were sought.

    def __len__(self) -> int:
        return len(self.i)

    def best_rivals(self, scores: Array, floor: float) -> Array:
        """For each pair, the best score of a pair that cannot be a link if this one is. It is at least `floor`."""
        rivals = np.full(len(self), floor, scores.dtype)
        for ends, is_exclusive in zip((self.i, self.j), self.exclusive, strict=True):
            if is_exclusive:
                rivals = np.maximum(rivals, self.best_others(ends, scores))
        return rivals

    def best_others(self, ends: Array, scores: Array) -> Array:
        """For each pair, the best score among the other pairs with the same end."""
        best, second = np.full((2, self.records), -np.inf, scores.dtype)
        np.maximum.at(best, ends, scores)
        others = best[ends]
        is_best = scores == others
        np.maximum.at(second, ends, np.where(is_best, -np.inf, scores))
        winners = ends[is_best]
        is_tied = np.bincount(winners, minlength=self.records)[winners] > 1
        others[is_best] = np.where(is_tied, best[winners], second[winners])
        return np.asarray(others)
