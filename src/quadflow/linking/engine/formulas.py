"""From distances to scores, and from children's scores to their aggregate's. NaN is a missing score."""

import numpy as np

from quadflow.linking.arrays import Array
from quadflow.linking.model import Aggregation, Dialect, LinkRule, ValueComparison, settings_of

# Scores are rounded to this, so that 1.1 - 1.0 is within 0.1 although binary fractions say otherwise.
DECIMALS = 12


def compared(compare: ValueComparison, rule: LinkRule, distances: Array) -> Array:
    if compare.reach:
        share = np.round(np.minimum(distances, 3 * compare.reach) / compare.reach, DECIMALS)
    else:
        share = np.sign(distances) * 3
    if rule.similarity is None:
        scores = np.maximum(1 - share, -1)
        if compare.required and rule.dialect == Dialect.DISTANCE:
            scores[share > 2] = np.nan
    elif compare.curve == "linear":
        scores = np.maximum(1 - share, 0)
    else:
        between = 1 / (1 + np.exp(10 * share - 5)) if compare.curve == "logistic" else np.where(share >= 0, 1, np.nan)
        scores = np.where(share == 0, 1, np.where(share >= 1, 0, between))
    rounded: Array = np.round(scores, DECIMALS)
    return rounded


def aggregated(aggregate: Aggregation, rule: LinkRule, children: Array) -> Array:
    """`children` has a row for each child and a column for each pair."""
    if not aggregate.children:
        return np.full(children.shape[1], np.nan)
    missing, function = np.isnan(children), aggregate.function
    match function:
        case "negate":
            return np.asarray(np.where(missing[0], 1, -children[0]))
        case "scale":
            return np.asarray(np.round(children[0] * settings_of(aggregate)["factor"], DECIMALS))
        case "handleMissingValues":
            return np.asarray(np.where(missing[0], settings_of(aggregate)["defaultValue"], children[0]))
    is_missing = missing.all(0) | missing[[child.required for child in aggregate.children]].any(0)
    weights = np.array([[child.weight] for child in aggregate.children], np.float64) * np.ones_like(children)
    if function == "firstNonEmpty":
        scores = np.take_along_axis(children, missing.argmin(0)[None], 0)[0]
    elif rule.similarity is not None:
        scores = _combined(function, np.where(missing, 0, children), weights)
    elif rule.dialect == Dialect.DISTANCE:
        if function == "average":
            weights *= np.where(children < 0, 10, 9)
        neutral = 1 if function == "min" else -1
        scores = _combined(function, np.where(missing, neutral, children), np.where(missing, 0, weights))
    else:
        scores = _combined(function, np.where(missing, -1, children), weights)
        if function == "min":
            scores[scores < 0] = -1
        is_missing = np.zeros_like(is_missing) if function in ("min", "max") else missing.any(0)
    return np.where(is_missing, np.nan, np.round(scores, DECIMALS))


def _combined(function: str, scores: Array, weights: Array) -> Array:
    total = np.maximum(weights.sum(0), 1)
    result: Array
    match function:
        case "min":
            result = scores.min(0)
        case "max":
            result = scores.max(0)
        case "average":
            result = (weights * scores).sum(0) / total
        case "quadraticMean":
            result = np.sqrt((weights * scores**2).sum(0) / total)
        case _:
            size = (np.abs(scores) ** (weights / total)).prod(0)
            is_negative = ((weights * (scores < 0)).sum(0) % 2 == 1) & (size > 0)
            # A negative product has no root, unless it is a single score.
            result = np.where(is_negative, np.where(total == 1, -size, -1), size)
    return result
