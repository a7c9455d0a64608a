"""A rule applied to pairs of entities, in bulk."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from quadflow.linking.arrays import Array
from quadflow.linking.engine import formulas
from quadflow.linking.engine.conditions import AllOf, Condition, Lacking, Near
from quadflow.linking.engine.measures import Constant, DistanceMeasure
from quadflow.linking.engine.quantities import Intervals, Moments, NumberDistance, NumericEquality, Ordering, Places
from quadflow.linking.engine.strings import Edits, Equality, Jaro, SoftJaccard
from quadflow.linking.engine.substrings import CommonSubstrings, Containment
from quadflow.linking.engine.transforms import evaluate
from quadflow.linking.engine.weighted import Cosine, Tokenwise
from quadflow.linking.entities import Entities, Values
from quadflow.linking.model import SIDES, Dialect, Input, LinkRule, Operator, ValueComparison
from quadflow.linking.signatures import SET_METRICS

_MEASURES: dict[str, type[DistanceMeasure]] = {
    **dict.fromkeys(["equality", "inequality", "relaxedEquality"], Equality),
    **dict.fromkeys(["levenshtein", "levenshteinDistance"], Edits),
    **dict.fromkeys(["jaro", "jaroWinkler"], Jaro),
    **dict.fromkeys(["lowerThan", "greaterThan"], Ordering),
    **dict.fromkeys(["date", "dateTime"], Moments),
    **dict.fromkeys(["startsWith", "isSubstring"], Containment),
    **dict.fromkeys(["constantDistance", "constant"], Constant),
    "substring": CommonSubstrings,
    "cosine": Cosine,
    "tokenwiseDistance": Tokenwise,
    "insideNumericInterval": Intervals,
    "softjaccard": SoftJaccard,
    "num": NumberDistance,
    "numericEquality": NumericEquality,
    "wgs84": Places,
}


@dataclass
class Scorer:
    rule: LinkRule
    sides: tuple[Entities, Entities]

    def __post_init__(self) -> None:
        self.sizes = len(self.sides[0]), len(self.sides[1])
        self.values = cache(self._values)
        shared = cache(self._measure)
        self.measures = {compare: shared(compare.unscored) for compare in self.rule.comparisons()}

    @classmethod
    def of_pairs(
        cls, rule: LinkRule, sides: tuple[Entities, Entities], i: Array, j: Array
    ) -> "tuple[Scorer, Array, Array]":
        """A scorer with no more entities than these pairs need, and the pairs' positions in it."""
        if not rule.is_local:
            return cls(rule, sides), i.astype(np.int64), j.astype(np.int64)
        (sources, a), (targets, b) = np.unique(i, return_inverse=True), np.unique(j, return_inverse=True)
        return cls(rule, (sides[0].only(sources.tolist()), sides[1].only(targets.tolist()))), a, b

    def scores(self, i: Array, j: Array) -> Array:
        """The scores of the pairs of the source's entities `i` and the target's `j`."""
        found = np.nan_to_num(self.partial(self.rule.root, i, j), nan=self.rule.floor)
        return np.asarray(found + 0.0)  # Adding zero turns -0.0 into 0.0.

    def partial(self, operator: Operator, i: Array, j: Array) -> Array:
        """The scores of a part of the rule. NaN is missing."""
        if isinstance(operator, ValueComparison):
            return formulas.compared(operator, self.rule, self.measures[operator].distances(i, j))
        children = np.array([self.partial(child, i, j) for child in operator.children])
        return formulas.aggregated(operator, self.rule, children.reshape(len(operator.children), len(i)))

    def may_hold(self, condition: Condition, i: Array, j: Array) -> Array:
        """True for at least the pairs that meet the condition. It costs far less than scoring them."""
        if isinstance(condition, Near):
            return self.measures[condition.compare].may_be_near(i, j, condition.distance)
        if isinstance(condition, Lacking):
            return self.measures[condition.compare].lacking(i, j)
        is_all = isinstance(condition, AllOf)
        undecided = np.arange(len(i))
        result = np.full(len(i), not is_all)
        for inner in sorted(condition.conditions, key=self.cost):
            left = np.flatnonzero(self.may_hold(inner, i, j) == is_all)
            undecided, i, j = undecided[left], i[left], j[left]
        result[undecided] = is_all
        return result

    def cost(self, condition: Condition) -> float:
        """The cost of `may_hold` for a pair that fails it."""
        if isinstance(condition, Lacking):
            return 0.5
        if isinstance(condition, Near):
            measure = self.measures[condition.compare]
            rows = [max(counts.sum() / max(len(counts), 1), 1) for counts in measure.counts]
            return measure.cost * float(rows[0] * rows[1])
        costs = [self.cost(inner) for inner in condition.conditions]
        return min(costs, default=5) if isinstance(condition, AllOf) else sum(costs)

    def _values(self, input: Input, side: int) -> Values:
        return evaluate(input, self.sides[side], self.rule.dialect)

    def _measure(self, compare: ValueComparison) -> DistanceMeasure:
        source, target = (self._compared_values(compare, side) for side in SIDES)
        if not (kind := _MEASURES.get(compare.metric)):
            from quadflow.linking.engine.tokens import Overlap, TfIdf  # These need the compiled kernels.

            kind = TfIdf if compare.metric == "tfidf" else Overlap
        return kind(compare, self.rule.dialect, (source, target), self.sizes)

    def _compared_values(self, compare: ValueComparison, side: int) -> Values:
        quantity, respelled = compare.quantity(side), self.sides[side].quantities
        values = respelled[quantity] if quantity in respelled else self.values(compare.inputs[side], side)
        is_empty = pl.col("v") == ""
        if self.rule.dialect == Dialect.NATIVE:
            values = values.filter(~is_empty)
        elif compare.metric not in SET_METRICS and not compare.has_constants and (values["v"] == "").any():
            # In Silk an empty text is a value, but it must not be what two entities are found to share.
            values = values.filter(~is_empty | is_empty.all().over("e"))
        return values.unique(maintain_order=True) if compare.metric == "softjaccard" else values
