"""The pairs that are worth scoring: each entity with the few that are most like it. Time grows with the entities."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from quadflow.core.parallel import ordered_map
from quadflow.linking.arrays import Array, spread
from quadflow.linking.auto import kernels, texts
from quadflow.linking.engine.filters import distinct_pairs, paired

# How many entries of the index all look-ups together may visit, and the bounds for one.
_VISITS, _LEAST_VISITS, _MOST_VISITS = 30_000_000, 300, 6_000
_TOKENS_WANTED = 10  # A look-up should be able to afford about so many of a typical record's tokens.
_LONGEST_RUN = 8
_SAMPLE = 5_000  # At least. To tell a rare token from a common one, it also has to grow with the records.
_BLOCK = 20_000


def nearest(words: pl.Series, asked: Array, offered: Array, most: int) -> Array:
    """Each record that is asked with the most similar of those offered, as `paired` gives them."""
    budget = int(np.clip(_VISITS // max(len(asked), 1), _LEAST_VISITS, _MOST_VISITS))
    tokens = texts.Tokens(texts.letters(words), _run_length(words, offered, budget))
    index, lengths = kernels.invert(tokens.rows, offered, tokens.size), np.sqrt(tokens.totals)

    def search(start: int) -> Array:
        block = asked[start : start + _BLOCK]
        others = kernels.nearest_rows(tokens.rows, index, tokens.weights, lengths, block, budget, most)
        return paired(np.repeat(block, most)[others.ravel() >= 0], others[others >= 0])

    return np.concatenate([np.zeros(0, np.int64), *ordered_map(search, range(0, len(asked), _BLOCK))])


def halves(pairs: Array) -> tuple[Array, Array]:
    return (pairs >> 32).astype(np.int32), (pairs & 0xFFFFFFFF).astype(np.int32)


def ends_of(pieces: Sequence[Array]) -> tuple[Array, Array]:
    """The distinct pairs in order, each with its lower record first, as the kernels take them."""
    i, j = halves(np.concatenate(pieces))
    i, j = distinct_pairs([paired(np.minimum(i, j), np.maximum(i, j))])
    return i.astype(np.int32), j.astype(np.int32)


def _run_length(words: pl.Series, offered: Array, budget: int) -> int:
    """Short runs of letters survive more typing errors, but among many entities only longer ones are rare enough."""
    sample = texts.letters(words.gather(offered[spread(len(offered), max(_SAMPLE, len(offered) // 50))]))
    for length in range(3, _LONGEST_RUN):
        tokens = texts.Tokens(sample, length)
        others = (tokens.holders[tokens.rows[1]] - 1) * len(offered) / max(tokens.count, 1)
        wanted = min(_TOKENS_WANTED * tokens.count / max(len(others), 1), 0.5)
        if not len(others) or np.quantile(others, wanted) * _TOKENS_WANTED <= budget:
            return length
    return _LONGEST_RUN
