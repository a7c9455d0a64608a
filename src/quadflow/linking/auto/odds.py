"""A learned rule as numbers that can be computed with, and the log odds that it gives."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import msgspec
import numpy as np

from quadflow.linking.arrays import Array
from quadflow.linking.feature_names import RECORD, Feature, features_of
from quadflow.linking.model import LearnedRule

if TYPE_CHECKING:
    from quadflow.linking.auto.search import ComparedPairs

LEAD_WEIGHT = 1.5  # How much a small lead over the best rival counts, beside as much more of the evidence itself.
_DIGITS = 3


def probability(odds: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-np.clip(odds, -30, 30))))


@dataclass(frozen=True)
class Model:
    """`LearnedRule` explains the fields. A pair's *evidence* is the sum of its weighted features."""

    weights: Array
    bias: float = 0
    lead: float = 0
    stranger: float = 0

    @classmethod
    def of(cls, rule: LearnedRule) -> Self:
        groups = {RECORD: rule.record} | {number: field.weights for number, field in enumerate(rule.fields)}
        weights = [groups[number].get(name, 0.0) for number, name in features_of(rule)]
        return cls(np.array(weights), rule.bias, rule.lead, rule.stranger)

    @classmethod
    def of_similarity(cls, features: list[Feature]) -> Self:
        """Where learning starts: how alike two records are, from 0 to 1."""
        return cls(np.array([0.5 * (feature in [(RECORD, "fields"), (RECORD, "trigrams")]) for feature in features]))

    def in_rule(self, rule: LearnedRule) -> LearnedRule:
        """The rule with these numbers, rounded as a spec would state them."""
        rounded = dict(zip(features_of(rule), np.round(self.weights, _DIGITS).tolist(), strict=True))

        def of_group(group: int) -> dict[str, float]:
            return {name: weight for (number, name), weight in rounded.items() if number == group and weight}

        fields = tuple(msgspec.structs.replace(field, weights=of_group(n)) for n, field in enumerate(rule.fields))
        lead, stranger, bias = (round(float(number), _DIGITS) for number in (self.lead, self.stranger, self.bias))
        return LearnedRule(fields, rule.others, rule.by_sound, of_group(RECORD), lead, stranger, bias)

    def scaled(self, factor: float) -> "Model":
        return Model(self.weights * factor, self.bias * factor, self.lead * factor, self.stranger * factor)

    def shifted(self, odds: float) -> "Model":
        return replace(self, bias=self.bias + odds)

    def for_lead(self, evidence: Array, rivals: Array) -> Array:
        """What a pair gains by being ahead of its best rival, or loses by being behind."""
        if not self.lead:
            return np.zeros_like(evidence)
        return np.asarray(np.float32(LEAD_WEIGHT * self.lead) * np.tanh((evidence - rivals) / np.float32(self.lead)))

    def rivals(self, pairs: "ComparedPairs", evidence: Array) -> Array:
        """The evidence of each pair's best rival. A rejected pair is none."""
        return pairs.candidates.best_rivals(np.where(pairs.verdicts < 0, -np.inf, evidence), self.stranger)

    def odds(self, pairs: "ComparedPairs") -> Array:
        evidence = pairs.features.weighted(self.weights)
        return np.asarray(evidence + self.for_lead(evidence, self.rivals(pairs, evidence)) + np.float32(self.bias))
