"""Running a plan: listing candidates block by block, checking them cheaply, and scoring those that are left."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from quadflow.core.parallel import ordered_map
from quadflow.core.progress import Advance, unwatched
from quadflow.errors import QuadflowError
from quadflow.linking.arrays import Array
from quadflow.linking.engine import filters
from quadflow.linking.engine.filters import KeyIndex, Probe, distinct_pairs, paired
from quadflow.linking.engine.planner import SearchPlan, plan_search
from quadflow.linking.engine.scorer import Scorer
from quadflow.linking.engine.twins import Twins
from quadflow.linking.model import SOURCE, TARGET, Selection

MOST_LINKS = 30_000_000
KEYS_PER_BLOCK = 400_000
_SPARE_PAIRS = 10
# The positions of a source and a target entity, and their score.
PAIRS = pl.Schema({"i": pl.UInt32, "j": pl.UInt32, "score": pl.Float64})


@dataclass(frozen=True)
class FoundPairs:
    pairs: pl.DataFrame
    candidates: int


def pairs_to_keep(selection: Selection, most_rejections: int = 0) -> int | None:
    """How many pairs of each source the selection can need, if that is known before they are scored.

    The number rises in steps, so that few rejections call for a new search.
    """
    if not selection.limit or selection.matches_groups:
        return None
    return selection.limit + 2 + _SPARE_PAIRS * (most_rejections // _SPARE_PAIRS + 1)


def twins_for(scorer: Scorer, selection: Selection, best: int | None) -> Twins:
    """Twins are looked for only where the selection keeps few of their pairs."""
    return Twins.find(scorer) if best or selection.matches_groups else Twins.none(scorer.sizes)


@dataclass
class PairSearch:
    scorer: Scorer
    plan: SearchPlan
    # If given, each source keeps only so many pairs. If not, a pair of twins' leaders stands for all their members.
    best: int | None = None

    @classmethod
    def planned(cls, scorer: Scorer, twins: Twins, prefixes: dict[str, str], best: int | None) -> Self:
        return cls(scorer, plan_search(scorer, prefixes, twins), best)

    def run(self, sources: range, advance: Advance = unwatched) -> FoundPairs:
        """The pairs that reach the threshold, of the sources whose leader is in the range."""
        found = self.of_leaders(sources, advance)
        return FoundPairs(self._of_members(found.pairs, self.best), found.candidates) if self.best else found

    def of_leaders(self, sources: range, advance: Advance = unwatched) -> FoundPairs:
        all_sources, targets = self.plan.twins.leaders
        leaders = all_sources[slice(*np.searchsorted(all_sources, [sources.start, sources.stop]))]
        if not len(targets) or not len(leaders):
            return FoundPairs(PAIRS.to_frame(), 0)
        cover, index, size = self.plan.cover, None, filters.MOST_PAIRS // 4 // len(targets)
        if cover and cover.keys:
            index = KeyIndex(cover.keys, _blocks(targets, KEYS_PER_BLOCK / (cover.keys_each[TARGET] + 1)))
            pairs_each = cover.pairs / len(all_sources)
            size = int(KEYS_PER_BLOCK / (cover.keys_each[SOURCE] + pairs_each / 10 + 1))
        if cover and cover.probes:  # What they give is bounded only by all pairs.
            size = 10 * filters.MOST_PAIRS // self.scorer.sizes[TARGET]
        kept, candidates, links = [PAIRS.to_frame()], 0, 0
        # The first source goes alone, so that the threads find all that is worked out on first use.
        for blocks in ([leaders[:1]], _blocks(leaders[1:], size)):
            for block, found in zip(blocks, ordered_map(lambda b: self._block(b, index), blocks), strict=True):
                kept.append(found.pairs)
                candidates += found.candidates
                links += found.pairs.height
                check_size(links)
                advance(len(block) * len(sources) / len(leaders))
        return FoundPairs(pl.concat(kept), candidates)

    def _block(self, sources: Array, index: KeyIndex | None) -> FoundPairs:
        kept, candidates = [], 0
        for i, j in self._candidates(sources, index):
            candidates += len(i)
            likely = np.flatnonzero(self.scorer.may_hold(self.plan.condition, i, j))
            i, j = i[likely], j[likely]
            scores = self.scorer.scores(i, j)
            good = np.flatnonzero(scores >= self.scorer.rule.threshold)
            pairs = pl.DataFrame([i[good], j[good], scores[good]], PAIRS)
            kept.append(best_of_each(pairs, self.best) if self.best else pairs)
            check_size(sum(piece.height for piece in kept))
        return FoundPairs(pl.concat(kept), candidates)

    def _candidates(self, sources: Array, index: KeyIndex | None) -> Iterator[tuple[Array, Array]]:
        """All of a source's candidates come together, each once."""
        if self.plan.cover is None:
            targets = self.plan.twins.leaders[TARGET]
            yield np.repeat(sources, len(targets)), np.tile(targets, len(sources))
            return
        pieces = index.pairs(sources) if index else [(sources, np.zeros(0, np.int64))]
        for some, joined in pieces:
            yield distinct_pairs([joined, *(self._probed(probe, some) for probe in self.plan.cover.probes)])

    def _probed(self, probe: Probe, sources: Array) -> Array:
        i, j = probe.pairs(sources)
        is_leader = self.plan.twins.leader_of[TARGET][j] == j
        return paired(i[is_leader], j[is_leader])

    def _of_members(self, pairs: pl.DataFrame, best: int) -> pl.DataFrame:
        """A leader ranks before its twins, so a source's best targets are all in the groups of its best leaders."""
        expanded = self.plan.twins.expand(pairs, TARGET, best)
        if expanded.height > pairs.height:
            expanded = best_of_each(expanded, best)
        return self.plan.twins.expand(expanded, SOURCE)


def best_of_each(pairs: pl.DataFrame, best: int) -> pl.DataFrame:
    return pairs if pairs.height <= best else ranked(pairs).filter(pl.int_range(pl.len()).over("i") < best)


def ranked(pairs: pl.DataFrame) -> pl.DataFrame:
    """The pairs, best first, with ties in the order of the IRIs."""
    return pairs.sort("score", "i", "j", descending=[True, False, False])


def check_size(links: int) -> None:
    if links > MOST_LINKS:
        raise QuadflowError(
            f"More than {MOST_LINKS:,} pairs reach the threshold, which is the limit. "
            "Raise the threshold, or set a `limit`."
        )


def _blocks(entities: Array, size: float) -> list[Array]:
    step = max(int(size), 1)
    return [entities[start : start + step] for start in range(0, len(entities), step)]
