"""Running a plan: listing candidates block by block, checking them cheaply, and scoring those that are left."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from quadflow.core.parallel import ordered_map
from quadflow.core.progress import Advance, unwatched
from quadflow.errors import QuadflowError
from quadflow.linking.engine import filters
from quadflow.linking.engine.arrays import Array
from quadflow.linking.engine.filters import KeyIndex, distinct_pairs, paired
from quadflow.linking.engine.planner import SearchPlan
from quadflow.linking.engine.scorer import Scorer
from quadflow.linking.model import SOURCE, TARGET

MOST_LINKS = 30_000_000
KEYS_PER_BLOCK = 400_000
# The positions of a source and a target entity, and their score.
PAIRS = pl.Schema({"i": pl.UInt32, "j": pl.UInt32, "score": pl.Float64})


@dataclass(frozen=True)
class Found:
    pairs: pl.DataFrame
    candidates: int


@dataclass
class PairSearch:
    scorer: Scorer
    plan: SearchPlan
    best: int | None = None  # If given, each source keeps only so many pairs.

    def run(self, sources: range, advance: Advance = unwatched) -> Found:
        """The pairs of these sources that reach the threshold."""
        cover, targets = self.plan.cover, self.scorer.sizes[TARGET]
        if not targets or not sources:
            return Found(PAIRS.to_frame(), 0)
        index, size = None, filters.MOST_PAIRS // 4 // targets
        if cover and cover.keys:
            index = KeyIndex(cover.keys, _blocks(range(targets), KEYS_PER_BLOCK / (cover.keys_each[TARGET] + 1)))
            pairs_each = cover.pairs / self.scorer.sizes[SOURCE]
            size = int(KEYS_PER_BLOCK / (cover.keys_each[SOURCE] + pairs_each / 10 + 1))
        if cover and cover.probes:  # What they give is bounded only by all pairs.
            size = 10 * filters.MOST_PAIRS // targets
        kept, candidates, links = [PAIRS.to_frame()], 0, 0
        blocks = _blocks(sources, size)
        # The first source goes alone, so that the threads find all that is worked out on first use.
        first, blocks[0] = blocks[0][:1], blocks[0][1:]
        for group in ([first], [block for block in blocks if len(block)]):
            for block, found in zip(group, ordered_map(lambda b: self._block(b, index), group), strict=True):
                kept.append(found.pairs)
                candidates += found.candidates
                links += found.pairs.height
                check_size(links)
                advance(len(block))
        return Found(pl.concat(kept), candidates)

    def _block(self, sources: Array, index: KeyIndex | None) -> Found:
        kept, candidates = [], 0
        for i, j in self._candidates(sources, index):
            candidates += len(i)
            likely = np.flatnonzero(self.scorer.may_hold(self.plan.condition, i, j))
            i, j = i[likely], j[likely]
            scores = self.scorer.scores(i, j)
            good = np.flatnonzero(scores >= self.scorer.rule.threshold)
            pairs = pl.DataFrame([i[good], j[good], scores[good]], PAIRS)
            if self.best and pairs.height > self.best:
                pairs = ranked(pairs).filter(pl.int_range(pl.len()).over("i") < self.best)
            kept.append(pairs)
            check_size(sum(piece.height for piece in kept))
        return Found(pl.concat(kept), candidates)

    def _candidates(self, sources: Array, index: KeyIndex | None) -> Iterator[tuple[Array, Array]]:
        """All of a source's candidates come together, each once."""
        if self.plan.cover is None:
            targets = np.arange(self.scorer.sizes[TARGET])
            yield np.repeat(sources, len(targets)), np.tile(targets, len(sources))
            return
        for some, joined in index.pairs(sources) if index else [(sources, np.zeros(0, np.int64))]:
            yield distinct_pairs([joined, *(paired(*probe.pairs(some)) for probe in self.plan.cover.probes)])


def ranked(pairs: pl.DataFrame) -> pl.DataFrame:
    """Best first; ties in the order of the IRIs."""
    return pairs.sort("score", "i", "j", descending=[True, False, False])


def check_size(links: int) -> None:
    if links > MOST_LINKS:
        raise QuadflowError(
            f"More than {MOST_LINKS:,} pairs reach the threshold, which is the limit. Raise it, or set a `limit`."
        )


def _blocks(entities: range, size: float) -> list[Array]:
    step = max(int(size), 1)
    return [np.arange(start, min(start + step, entities.stop)) for start in entities[::step]]
