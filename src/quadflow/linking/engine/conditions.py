"""What a pair must be like to reach a rule's threshold. Every condition here is necessary, so none loses a link."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from quadflow.linking.engine.formulas import compared
from quadflow.linking.model import Aggregation, Dialect, LinkRule, Operator, ValueComparison, settings_of

# Every bound gives way by this much, which is far more than rounding can move a score.
SLACK = 1e-9


@dataclass(frozen=True)
class Near:
    """Both entities have values, at most this far apart."""

    compare: ValueComparison
    distance: float


@dataclass(frozen=True)
class Lacking:
    """One of the entities has no value."""

    compare: ValueComparison


@dataclass(frozen=True)
class AllOf:
    conditions: "tuple[Condition, ...]"


@dataclass(frozen=True)
class AnyOf:
    conditions: "tuple[Condition, ...]"


Condition = Near | Lacking | AllOf | AnyOf
ALWAYS, NEVER = AllOf(()), AnyOf(())


def all_of(conditions: Iterable[Condition]) -> Condition:
    flat = dict.fromkeys(inner for c in conditions for inner in (c.conditions if isinstance(c, AllOf) else [c]))
    if NEVER in flat:
        return NEVER
    return next(iter(flat)) if len(flat) == 1 else AllOf(tuple(flat))


def any_of(conditions: Iterable[Condition]) -> Condition:
    flat = dict.fromkeys(inner for c in conditions for inner in (c.conditions if isinstance(c, AnyOf) else [c]))
    nears = sorted((inner for inner in flat if isinstance(inner, Near)), key=lambda near: near.distance)
    widest = {near.compare.unscored: near for near in nears}.values()
    flat = dict.fromkeys(inner for inner in flat if not isinstance(inner, Near) or inner in widest)
    if ALWAYS in flat:
        return ALWAYS
    return next(iter(flat)) if len(flat) == 1 else AnyOf(tuple(flat))


def necessary(rule: LinkRule, can_lack: Callable[[ValueComparison], bool] = lambda _: True) -> Condition:
    """`can_lack` says whether any entity is without values for a comparison."""
    return ALWAYS if rule.threshold <= rule.floor else _Bounds(rule, can_lack).reaching(rule.root, rule.threshold)


def equal_keys(rule: LinkRule, is_usable: Callable[[ValueComparison], bool]) -> list[ValueComparison] | None:
    """Comparisons of which every link has equal values in at least one, if there are such."""

    def cover(condition: Condition) -> list[ValueComparison] | None:
        if isinstance(condition, Near):
            metric = condition.compare.metric
            is_exact = metric in ("equality", "levenshteinDistance") and condition.distance < 1
            is_exact |= metric == "levenshtein" and condition.distance < 100 * SLACK
            return [condition.compare] if is_exact and is_usable(condition.compare) else None
        if isinstance(condition, Lacking):
            return None
        covers = [found for inner in condition.conditions if (found := cover(inner)) is not None]
        if isinstance(condition, AllOf):
            return min(covers, key=len, default=None)
        return [compare for found in covers for compare in found] if len(covers) == len(condition.conditions) else None

    # Otherwise leaving some entities unread would change scores.
    return cover(necessary(rule)) if rule.is_local else None


@dataclass
class _Bounds:
    rule: LinkRule
    can_lack: Callable[[ValueComparison], bool]
    # A mean asks two things of each child, so deep nests of means are cut off with a condition that always holds.
    budget: int = 2000

    def reaching(self, operator: Operator, low: float) -> Condition:
        """What must hold for the operator to have a score of at least `low`."""
        self.budget -= 1
        low -= SLACK
        if low > 1:
            return NEVER
        if self.budget < 0:
            return ALWAYS
        if isinstance(operator, ValueComparison):
            return Near(operator, self._farthest(operator, low))
        if not operator.children:
            return NEVER
        return ALWAYS if low <= self.rule.floor else self._aggregate(operator, low)

    def missing(self, operator: Operator) -> Condition:
        """What must hold for the operator to have no score."""
        if isinstance(operator, Aggregation):
            return any_of(map(self.missing, operator.children)) if operator.children else ALWAYS
        if operator.required and self.rule.dialect == Dialect.DISTANCE:
            return ALWAYS
        return Lacking(operator) if self.can_lack(operator) else NEVER

    def _aggregate(self, aggregate: Aggregation, low: float) -> Condition:
        children, function = aggregate.children, aggregate.function
        is_signed = self.rule.similarity is None
        match function:
            case "scale":
                factor = settings_of(aggregate)["factor"]
                return self.reaching(children[0], low / factor) if factor else ALWAYS
            case "handleMissingValues":
                is_enough = settings_of(aggregate)["defaultValue"] >= low
                return any_of([self.reaching(children[0], low), self.missing(children[0]) if is_enough else NEVER])
            case "negate":
                return ALWAYS
            case "geometricMean" | "quadraticMean" if is_signed:  # They can turn negative scores into positive ones.
                return ALWAYS
            case "min":
                bounds = [low] * len(children)
            case "max" | "firstNonEmpty":
                bounds = []
            case _:
                total = sum(child.weight for child in children)
                bounds = [_least(function, low, child.weight / total) for child in children]
        # Each child must do well enough for the others to make up for it, and no aggregate exceeds its best child.
        each = [self._counting(child, bound) for child, bound in zip(children, bounds, strict=False)]
        is_implied = function == "min" and self.rule.dialect != Dialect.DISTANCE
        return all_of([*each, ALWAYS if is_implied else any_of(self.reaching(child, low) for child in children)])

    def _counting(self, child: Operator, low: float) -> Condition:
        """What must hold for a child, with a score or without, not to pull its parent below what that needs."""
        if child.required:
            return self.reaching(child, low)
        if low - SLACK <= self.rule.floor:
            return ALWAYS
        is_left_out = self.rule.dialect == Dialect.DISTANCE
        return any_of([self.reaching(child, low), self.missing(child) if is_left_out else NEVER])

    def _farthest(self, compare: ValueComparison, low: float) -> float:
        """The largest distance that scores `low`. Scores only fall with distance, so narrowing in fits every curve."""
        if low <= self.rule.floor:
            return math.inf
        near, far = 0.0, 2.5 * compare.reach
        for _ in range(6):
            distances = np.linspace(near, far, 257)
            passing = max(int((compared(compare, self.rule, distances) >= low).sum()), 1)
            near, far = distances[passing - 1], distances[min(passing, 256)]
        return float(far)


def _least(mean: str, low: float, share: float) -> float:
    """The least that a child with this share of the weight can score if the mean reaches `low` and the others are 1."""
    if mean == "average":
        return 1 - (1 - low) / share
    if mean == "quadraticMean":
        return math.sqrt(max(1 - (1 - low**2) / share, 0))
    return float(low ** (1 / share))
