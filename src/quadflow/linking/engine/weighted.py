"""Metrics on a value's weighted words."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import combinations

import numpy as np
import polars as pl

from quadflow.core import java_regex as java
from quadflow.linking.arrays import Array
from quadflow.linking.engine.measures import DistanceMeasure, PairwiseMeasure, RowKeys
from quadflow.linking.engine.strings import Edits, Jaro
from quadflow.linking.model import ValueComparison

_Match = tuple[float, int, int]  # The similarity of two words, and the place of each in its value.


class Cosine(PairwiseMeasure):
    """`cosine`: one minus the dot product of two vectors that are written as `term weight;term weight`."""

    worst = math.inf

    def distance(self, first: str, second: str) -> float:
        ours, theirs = dict(_terms(first)), dict(_terms(second))
        return max(1 - sum(weight * theirs.get(term, 0) for term, weight in ours.items()), 0)

    def keys(self, limit: float) -> tuple[str, RowKeys] | None:
        def keys(side: int, rows: Array) -> tuple[Array, Array]:
            texts = self.texts[side].gather(rows).to_frame("term").with_row_index("row")
            terms = texts.with_columns(pl.col("term").str.split(";")).explode("term")
            return terms["row"].to_numpy(), terms["term"].str.splitn(" ", 2).struct[0].hash().to_numpy()

        return ("common term", keys) if limit < 1 else None


def _terms(vector: str) -> Iterator[tuple[str, float]]:
    for item in vector.split(";"):
        with suppress(ValueError):  # As in Silk, what is not a term with its weight is passed over.
            term, weight = item.split(" ")[:2]
            if math.isfinite(float(weight)):
                yield term, float(weight)


class Tokenwise(DistanceMeasure):
    """`tokenwiseDistance`: Jaccard on weighted words, each of which is matched in part with its most similar one."""

    cost = 2000.0

    def between(self, a: Array, b: Array) -> Array:
        """All pairs of words are compared in bulk first."""
        first, second = ([self._words[side][row] for row in (a, b)[side]] for side in self.operands)
        values = list(zip(first, second, strict=True))
        pairs = list({(one, other) for ours, theirs in values for one in ours for other in theirs})
        similar = dict(zip(pairs, self._similarities(pairs), strict=True))
        return np.array([self._distance(ours, theirs, similar) for ours, theirs in values], np.float64)

    @cached_property
    def _words(self) -> list[list[list[str]]]:
        """For each side and row."""
        split = java.compiled(self.settings["splitRegex"]).split
        return [[list(map(self._folded, filter(None, split(text)))) for text in texts] for texts in self.texts]

    @cached_property
    def _stopwords(self) -> set[str]:
        return set(map(self._folded, re.split(r"[,\s]+", self.settings["stopwords"])))

    def _folded(self, word: str) -> str:
        return word.lower() if self.settings["ignoreCase"] else word

    def _similarities(self, pairs: list[tuple[str, str]]) -> list[float]:
        if not pairs:
            return []
        metric, rows = self.settings["metricName"], np.arange(len(pairs))
        source, target = (pl.DataFrame({"e": rows, "v": words}) for words in zip(*pairs, strict=True))
        compare, sizes = ValueComparison(metric, self.compare.inputs, 0.0), (len(pairs), len(pairs))
        measure = (Edits if metric == "levenshtein" else Jaro)(compare, self.dialect, (source, target), sizes)
        return list(1 - measure.between(rows, rows))

    def _distance(self, ours: list[str], theirs: list[str], similar: dict[tuple[str, str], float]) -> float:
        if not (ours and theirs):
            return 1
        matches = self._matches(ours, theirs, similar)
        our_weights, their_weights = self._weights(ours), self._weights(theirs)
        shared = sum(score * our_weights[a] * their_weights[b] for score, a, b in matches)
        matched = sum(score * (our_weights[a] ** 2 + their_weights[b] ** 2) for score, a, b in matches)
        union = shared + sum(weight**2 for weight in [*our_weights, *their_weights]) - matched
        score = shared / union if union else 1
        return float(max(1 - score * (1 - self.settings["orderingImpact"] * (1 - _share_in_order(matches))), 0))

    def _matches(self, ours: list[str], theirs: list[str], similar: dict[tuple[str, str], float]) -> list[_Match]:
        """The best first, and each word in one at most."""
        scored = [(similar[one, other], a, b) for a, one in enumerate(ours) for b, other in enumerate(theirs)]
        matches: list[_Match] = []
        for score, a, b in sorted(scored, key=lambda match: -match[0]):
            if score < self.settings["matchThreshold"] or (matches and not matches[-1][0]):
                break
            if all(a != our and b != their for _, our, their in matches):
                matches.append((score, a, b))
        return matches

    def _weights(self, words: list[str]) -> list[float]:
        longest, by_length = max(map(len, words)), self.settings["adjustByTokenLength"]
        return [
            self.settings["stopwordWeight" if word in self._stopwords else "nonStopwordWeight"]
            * (len(word) / longest if by_length else 1)
            for word in words
        ]


def _share_in_order(matches: list[_Match]) -> float:
    """Kendall's tau, from 0 to 1, of the matches' ranks from the end of each value."""
    if len(matches) < 2:
        return 1
    ours, theirs = (sorted(range(len(matches)), key=lambda n: -matches[n][place]) for place in (1, 2))
    agreeing = [(ours[a] < ours[b]) == (theirs[a] < theirs[b]) for a, b in combinations(range(len(matches)), 2)]
    return sum(agreeing) / len(agreeing)
