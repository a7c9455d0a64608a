"""Scoring only the entities that have changed, where a pair's score depends on nothing but its own two."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from quadflow.core.progress import Advance, unwatched
from quadflow.linking.arrays import Array
from quadflow.linking.engine.measures import mixed
from quadflow.linking.engine.planner import plan_search
from quadflow.linking.engine.scorer import Scorer
from quadflow.linking.engine.search import PAIRS, FoundPairs, PairSearch, best_of_each
from quadflow.linking.engine.twins import Twins
from quadflow.linking.entities import Entities
from quadflow.linking.model import SIDES, SOURCE, TARGET, LinkRule


@dataclass(frozen=True)
class EarlierSearch:
    """What a search with the same rule and selection has found."""

    sides: tuple[Entities, Entities]
    twins: Twins
    pairs: pl.DataFrame


class SearchUpdate:
    """The pairs of an earlier search that still hold, and the searches for the rest."""

    def __init__(self, scorer: Scorer, twins: Twins, best: int | None, earlier: EarlierSearch) -> None:
        self._best = best
        # Under a limit, pairs are stored for each member. Otherwise a pair of leaders stands for their twins.
        before, now = (Twins.none(earlier.twins.sizes), Twins.none(scorer.sizes)) if best else (earlier.twins, twins)
        moved = [_positions_now(earlier.sides[side], scorer.sides[side], scorer.rule, side) for side in SIDES]
        for side in SIDES:
            is_leader = np.isin(np.arange(len(moved[side])), before.leaders[side])
            moved[side][~is_leader | ~np.isin(moved[side], now.leaders[side])] = -1
        old_i, old_j = (earlier.pairs[end].to_numpy() for end in "ij")
        if best:  # A full list that loses a pair needs the next best, which was not kept.
            moved[SOURCE][old_i[(moved[TARGET][old_j] < 0) & (np.bincount(old_i)[old_i] >= best)]] = -1
        i, j = moved[SOURCE][old_i], moved[TARGET][old_j]
        self._kept = earlier.pairs.with_columns(i=i, j=j).filter((i >= 0) & (j >= 0)).cast(PAIRS)
        self.changed = [now.leaders[side][~np.isin(now.leaders[side], moved[side])] for side in SIDES]
        unchanged_sources = moved[SOURCE][moved[SOURCE] >= 0]
        self._scorer = scorer
        self._subsets = [(self.changed[SOURCE], now.leaders[TARGET]), (unchanged_sources, self.changed[TARGET])]

    @property
    def share(self) -> float:
        """About how much of a whole search it is."""
        return sum(len(self.changed[side]) / max(self._scorer.sizes[side], 1) for side in SIDES)

    def planned(self) -> list[PairSearch]:
        twins = (Twins.among(subset, self._scorer.sizes) for subset in self._subsets)
        return [PairSearch(self._scorer, plan_search(self._scorer, twins=some), self._best) for some in twins]

    def run(self, searches: list[PairSearch], advance: Advance = unwatched) -> FoundPairs:
        found = [search.of_leaders(range(self._scorer.sizes[SOURCE]), advance) for search in searches]
        pairs = pl.concat([self._kept, *(piece.pairs for piece in found)])
        return FoundPairs(best_of_each(pairs, self._best) if self._best else pairs, sum(f.candidates for f in found))


def _positions_now(before: Entities, now: Entities, rule: LinkRule, side: int) -> Array:
    """For each earlier entity, its position if it is still there with the same values, and otherwise -1."""
    old, new = (
        _signatures(entities, rule, side).to_frame("signature").with_row_index("e") for entities in (before, now)
    )
    same = old.join(new.unique("signature"), on="signature")
    same = same.filter(before.iris.gather(same["e"]) == now.iris.gather(same["e_right"]))
    positions = np.full(len(before), -1)
    positions[same["e"].to_numpy()] = same["e_right"].to_numpy()
    return positions


def _signatures(entities: Entities, rule: LinkRule, side: int) -> pl.Series:
    """A hash of each entity's IRI and values. It is never stored."""
    rows, sums = entities.to_frame(rule, side), np.zeros(len(entities), np.uint64)
    np.add.at(sums, rows["e"].to_numpy(), mixed(rows["path"].to_numpy(), rows["v"].hash().to_numpy()))
    return pl.Series(sums)
