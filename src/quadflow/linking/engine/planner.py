"""Choosing the cheapest filter that the rule's conditions allow, by trying each on a sample. All are lossless."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from quadflow.linking.arrays import Array, spread
from quadflow.linking.engine.conditions import AllOf, Condition, Lacking, Near, necessary
from quadflow.linking.engine.filters import KeyIndex, Keys, Probe, both, either, group_keys, value_keys
from quadflow.linking.engine.scorer import Scorer
from quadflow.linking.engine.twins import Twins
from quadflow.linking.model import SIDES, SOURCE, TARGET, ValueComparison
from quadflow.linking.readers.paths import spell_compare
from quadflow.rdf.vocabulary import PREFIXES

# Costs are in units of about 15 ns of one core.
KEY_COST = 8.0
JOIN_COST = 2.0
SCAN_COST = 0.3  # For each pair, of an inverted index.
MOST_INDEXED_KEYS = 80_000_000
MOST_KEYS_EACH = 2_000
_SAMPLES = (500, 5_000)


@dataclass(frozen=True)
class Cover:
    """Filters whose candidates, taken together, hold every pair that meets a condition. Its figures are estimates."""

    keys: Keys | None = None
    probes: tuple[Probe, ...] = ()
    pairs: float = 0
    overhead: float = 0
    keys_each: tuple[float, float] = (0, 0)

    @property
    def name(self) -> str:
        return " or ".join(way.name for way in [self.keys, *self.probes] if way) or "no pair can reach the threshold"


@dataclass(frozen=True)
class SearchPlan:
    condition: Condition
    cover: Cover | None  # None compares all pairs.
    cost: float
    summary: str
    twins: Twins  # Only their leaders are searched.


def plan_search(scorer: Scorer, prefixes: dict[str, str] = PREFIXES, twins: Twins | None = None) -> SearchPlan:
    twins = twins or Twins.none(scorer.sizes)
    condition = necessary(scorer.rule, lambda compare: not all(c.all() for c in scorer.measures[compare].counts))
    planner = _Planner(scorer, twins, partial(spell_compare, prefixes=prefixes), scorer.cost(condition))
    total = planner.sizes[SOURCE] * planner.sizes[TARGET]
    if not total:
        return SearchPlan(condition, Cover(), 0, "no pairs", twins)
    pairs = f"{total:,} pairs"
    if total < scorer.sizes[SOURCE] * scorer.sizes[TARGET]:
        pairs += " (entities with the same values count once)"
    cover, cost_of_all = planner.cover(condition), total * planner.check_cost
    if cover is None or planner.cost(cover) > cost_of_all:
        reason = "no filter is sound for this rule" if cover is None else "no sound filter would be quicker"
        return SearchPlan(condition, None, cost_of_all, f"comparing all {pairs}, since {reason}", twins)
    summary = f"about {min(cover.pairs, total):,.0f} of {pairs}, by {cover.name}"
    return SearchPlan(condition, cover, planner.cost(cover), summary, twins)


class _Planner:
    def __init__(
        self, scorer: Scorer, twins: Twins, describe: Callable[[ValueComparison], str], check_cost: float
    ) -> None:
        self.scorer = scorer
        self.describe = describe
        self.check_cost = check_cost
        self.twins = twins
        self.sizes = [len(leaders) for leaders in twins.leaders]
        self.samples = [twins.leaders[side][spread(self.sizes[side], _SAMPLES[side])] for side in SIDES]
        self.cover = cache(self._cover)

    def cost(self, cover: Cover) -> float:
        return cover.overhead + cover.pairs * JOIN_COST * (1 + self.check_cost / 2)

    def _cover(self, condition: Condition) -> Cover | None:
        if isinstance(condition, Near):
            return self._near(condition)
        if isinstance(condition, Lacking):
            source, target = (counts == 0 for counts in self.scorer.measures[condition.compare].counts)
            name = f"no value for {self.describe(condition.compare)}"
            return self._tried(either([group_keys(name, [source, None]), group_keys(name, [None, target])]))
        covers = [cover for inner in condition.conditions if (cover := self.cover(inner))]
        if isinstance(condition, AllOf):
            return self._intersection(sorted(covers, key=self.cost))
        return self._union(covers) if len(covers) == len(condition.conditions) else None

    def _near(self, near: Near) -> Cover | None:
        measure, label = self.scorer.measures[near.compare], self.describe(near.compare)
        options = []
        if not all(counts.all() for counts in measure.counts):
            options.append(self._tried(group_keys(f"any value for {label}", [c > 0 for c in measure.counts])))
        if near.distance < measure.worst:
            if found := measure.keys(near.distance):
                name = f"{found[0]} on {label} within {round(near.distance, 6):g}"
                options.append(self._tried(value_keys(name, measure, found[1])))
            if similar := getattr(measure, "similar", None):
                name = f"inverted index on {label} within {round(near.distance, 6):g}"
                options.append(self._probed(Probe(name, partial(similar, low=1 - near.distance))))
        return min(filter(None, options), key=self.cost, default=None)

    def _union(self, covers: list[Cover]) -> Cover | None:
        keys = [cover.keys for cover in covers if cover.keys]
        source, target = (sum(cover.keys_each[side] for cover in covers) for side in SIDES)
        if not self._fits((source, target)):
            return None
        probes = tuple(dict.fromkeys(probe for cover in covers for probe in cover.probes))
        pairs, overhead = sum(cover.pairs for cover in covers), sum(cover.overhead for cover in covers)
        return Cover(either(keys) if keys else None, probes, pairs, overhead, (source, target))

    def _intersection(self, covers: list[Cover]) -> Cover | None:
        """The cheapest cover, narrowed by each other one that saves more in pairs than it adds in keys."""
        if not covers:
            return None
        best, *others = covers
        for other in others[:4]:
            source, target = (best.keys_each[side] * other.keys_each[side] for side in SIDES)
            if best.keys and other.keys and not best.probes and not other.probes and self._fits((source, target)):
                if self._overhead((source, target)) > self.cost(best):
                    continue
                narrowed = self._tried(both(best.keys, other.keys))
                best = narrowed if narrowed and self.cost(narrowed) < self.cost(best) else best
        return best

    def _tried(self, keys: Keys) -> Cover | None:
        sources, targets = self.samples
        few = [sample[:: len(sample) // 20 + 1] for sample in self.samples]
        if any(len(keys.of(side, few[side])[0]) > MOST_KEYS_EACH * len(few[side]) for side in SIDES):
            return None
        index = KeyIndex(keys, [targets])
        sought, _, _, sizes = index.look_up(sources)
        each = sought / len(sources), index.size / len(targets)
        pairs = self._scaled(int(sizes.sum()), sources) * self.sizes[TARGET] / len(targets)
        return Cover(keys, (), pairs, self._overhead(each), each) if self._fits(each) else None

    def _probed(self, probe: Probe) -> Cover:
        sources = self.samples[SOURCE][::5]
        scan = SCAN_COST * self.sizes[SOURCE] * self.scorer.sizes[TARGET]
        targets = probe.pairs(sources)[1]
        found = int((self.twins.leader_of[TARGET][targets] == targets).sum())
        return Cover(probes=(probe,), pairs=self._scaled(found, sources), overhead=scan)

    def _scaled(self, number: int, sources: Array) -> float:
        return number * self.sizes[SOURCE] / len(sources)

    def _overhead(self, keys_each: tuple[float, float]) -> float:
        return KEY_COST * float(np.dot(keys_each, self.sizes))

    def _fits(self, keys_each: tuple[float, float]) -> bool:
        return max(keys_each) <= MOST_KEYS_EACH and keys_each[TARGET] * self.sizes[TARGET] <= MOST_INDEXED_KEYS
