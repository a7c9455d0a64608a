"""How a rule arrives at the score of one pair, as a tree of plain values."""

import math
from dataclasses import dataclass

import polars as pl
from msgspec import Struct

from quadflow.linking.arrays import Array
from quadflow.linking.engine.scorer import Scorer
from quadflow.linking.model import SOURCE, TARGET, Aggregation, Input, Operator, ValueComparison, ValuePath
from quadflow.linking.readers.paths import spell_path
from quadflow.linking.signatures import TRANSFORMS

MOST_VALUES = 50


class InputValues(Struct, frozen=True):
    """What a path or transform gives for one entity."""

    label: str
    values: list[str]
    inputs: "list[InputValues]" = []


class OperatorScore(Struct, frozen=True):
    """An aggregate with its children, or a comparison with its distance and inputs.

    Under a learned rule: a field with its inputs, or a feature with its similarity. `score` is a share in the log odds.
    """

    label: str
    score: float | None  # None is a missing score.
    weight: int
    required: bool
    children: "list[OperatorScore]" = []
    distance: float | None = None
    source: InputValues | None = None
    target: InputValues | None = None
    similarity: float | None = None


class PairExplanation(Struct, frozen=True):
    source: str
    target: str
    score: float
    band: str | None  # None if the pair is no link. Then `reason` says why.
    verdict: str | None
    reason: str | None
    tree: OperatorScore


@dataclass(frozen=True)
class PairExplainer:
    scorer: Scorer
    i: Array  # The position of the source in the scorer, as an array of one.
    j: Array
    prefixes: dict[str, str]

    def score(self) -> float:
        return float(self.scorer.scores(self.i, self.j)[0])

    def tree(self, operator: Operator) -> OperatorScore:
        score = _finite(self.scorer.partial(operator, self.i, self.j))
        if isinstance(operator, Aggregation):
            children = list(map(self.tree, operator.children))
            return OperatorScore(operator.function, score, operator.weight, operator.required, children)
        return OperatorScore(
            self._label(operator),
            score,
            operator.weight,
            operator.required,
            distance=_finite(self.scorer.measures[operator].distances(self.i, self.j)),
            source=self._operand(operator, SOURCE),
            target=self._operand(operator, TARGET),
        )

    def _label(self, compare: ValueComparison) -> str:
        if self.scorer.rule.similarity is None:
            return f"{compare.metric} within {compare.reach:g}"
        return compare.metric if compare.reach == 1 else f"{compare.metric} up to {compare.reach:g}"

    def _operand(self, compare: ValueComparison, side: int) -> InputValues:
        written = self._input(compare.inputs[side], side)
        quantity, respelled = compare.quantity(side), self.scorer.sides[side].quantities
        if quantity is None or quantity not in respelled:
            return written
        return InputValues(f"as a {quantity.kind}", self._of_entity(respelled[quantity], side), [written])

    def _input(self, input: Input, side: int) -> InputValues:
        values = self._of_entity(self.scorer.values(input, side), side)
        if isinstance(input, ValuePath):
            return InputValues(spell_path(input, self.prefixes), values)
        stated = [f"{key}={value!r}" for key, value in input.settings if value != TRANSFORMS[input.function][key]]
        label = f"{input.function}({', '.join(stated)})" if stated else input.function
        return InputValues(label, values, [self._input(inner, side) for inner in input.inputs])

    def _of_entity(self, values: pl.DataFrame, side: int) -> list[str]:
        position = self.i[0] if side == SOURCE else self.j[0]
        return values.filter(e=position)["v"].head(MOST_VALUES).to_list()


def _finite(values: Array) -> float | None:
    return float(values[0]) if math.isfinite(values[0]) else None
