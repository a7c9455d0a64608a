"""Looking up many terms among many, again and again. A join would index the latter anew each time."""

from itertools import count

import numpy as np
import polars as pl

from quadflow.core.columns import where
from quadflow.linking.arrays import firsts, starts_of


class Entities:
    """Distinct terms, which are known by their positions."""

    def __init__(self, terms: pl.Series) -> None:
        self.terms = terms
        for seed in count():
            hashes = terms.hash(seed)
            order = hashes.arg_sort().to_numpy()
            ordered = hashes.to_numpy()[order]
            if firsts(ordered).all():
                break
        self._seed = seed
        # The first bits of a hash tell where to start looking for it. The last item ends every search.
        bits = len(terms).bit_length() + 1
        self._shift = np.uint64(64 - bits)
        self._starts = starts_of(np.bincount((ordered >> self._shift).view(np.int64), minlength=1 << bits))
        self._hashes = np.append(ordered, ~np.uint64(0))
        self._order = pl.Series(order).extend_constant(None, 1).rechunk()

    def positions_of(self, terms: pl.Series) -> pl.Series:
        """Null for a term that is not among them."""
        hashes = terms.hash(self._seed).to_numpy()
        places = self._starts[(hashes >> self._shift).view(np.int64)]
        behind = np.flatnonzero(self._hashes[places] < hashes)
        while len(behind):
            places[behind] += 1
            behind = behind[self._hashes[places[behind]] < hashes[behind]]
        found = self._order.gather(np.where(self._hashes[places] == hashes, places, len(self.terms)))
        return where(self.terms.gather(found) == terms, found)
