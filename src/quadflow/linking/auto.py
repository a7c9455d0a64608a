"""`rule: auto`: a rule and a threshold from the two sides alone.

Pairs that are each other's clear best match over all their text serve as examples. They show which paths correspond
and how well each tells a match from its nearest rivals. The threshold comes from what entities score against
strangers, which is what an entity without a partner will score.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
import yaml

from quadflow.errors import DataError
from quadflow.linking.arrays import Array, spread
from quadflow.linking.engine.kernels import greedy_matching
from quadflow.linking.engine.scorer import Scorer
from quadflow.linking.engine.tokens import TfIdf
from quadflow.linking.entities import Entities
from quadflow.linking.model import (
    SIDES,
    Aggregation,
    Dialect,
    Input,
    Linkage,
    LinkRule,
    Operator,
    TransformInput,
    ValueComparison,
    ValuePath,
)
from quadflow.linking.readers.paths import spell_name
from quadflow.linking.readers.restrictions import of_classes
from quadflow.linking.readers.yaml_rules import spell_rule
from quadflow.linking.sources.graphs import GraphReader
from quadflow.linking.sources.sides import SideReader

MOST_PATHS = 12
SAMPLE = 4_000
RIVALS = 20
_EXAMPLES = 300
_LEAST_AGREEMENT = 0.1
_TOTAL_WEIGHT = 20
_ROUNDS = 6
_WIDE_GAP = 0.12
_LEAST_DECOYS = 5
_UNCONTESTED = 0.3

Sides = tuple[Entities, Entities]


def choose_rule(linkage: Linkage, sources: SideReader) -> tuple[LinkRule, Sides, str]:
    """The rule, the entities that it is for, and the keys of a spec that says the same."""
    read = [_read(linkage, sources, side) for side in SIDES[: 1 if linkage.selection.within else 2]]
    sides = read[0][0], read[-1][0]
    rule = learn(sides, within=linkage.selection.within)
    classes = [
        f"# Under `{key}`, add class: [{', '.join(spell_name(name, linkage.prefixes) for name in names)}]\n"
        for key, (_, names) in zip(("source", "target"), read, strict=False)
        if names
    ]
    keys: dict[str, Any] = {"rule": spell_rule(rule.root, linkage.prefixes), "threshold": rule.threshold}
    keys |= {"match": "one-to-one"} if linkage.selection.one_to_one else {}
    text = yaml.safe_dump(keys, sort_keys=False, default_flow_style=None, allow_unicode=True, width=200)
    return rule, sides, "".join(classes) + text


def _read(linkage: Linkage, sources: SideReader, number: int) -> tuple[Entities, list[str]]:
    """A side with the paths that say most about an entity, and the classes that it was narrowed to."""
    side = linkage.sides[number]
    reader = sources.reader(side, linkage.prefixes)
    classes = reader.main_classes() if isinstance(reader, GraphReader) and not side.restriction else []
    if classes:
        reader = sources.reader(replace(side, restriction=of_classes(classes)), linkage.prefixes)
    entities = reader.read(reader.survey())
    variety = {path: min(rows["v"].n_unique(), rows["e"].n_unique()) for path, rows in entities.values.items()}
    paths = sorted(filter(variety.__getitem__, variety), key=lambda path: (-variety[path], len(path.steps)))
    if not paths:
        raise DataError(f"No rule can be chosen: {side.name} has no {'values' if entities else 'entities'} to compare.")
    return replace(entities, values={path: entities.values[path] for path in paths[:MOST_PATHS]}), classes


def learn(sides: Sides, *, within: bool = False) -> LinkRule:
    # Only the smaller side's entities can all have a partner, so chance is judged from there.
    order = -1 if len(sides[0]) > len(sides[1]) else 1
    sides = sides if order == 1 else (sides[1], sides[0])
    whole = _tfidf(*(_merged(list(side.values)) for side in sides))
    by_all_text = _scorer([whole], sides)
    pairs = _NearPairs.nearest(by_all_text, within)
    scores = by_all_text.scores(pairs.i, pairs.j)
    aligned = [_tfidf(p, p) for p in sides[0].values] if within else _aligned(sides, pairs, pairs.clear_bests(scores))
    comparisons = aligned or [whole]
    scorer = _scorer(comparisons, sides)
    # The most telling path may find a partner that all the text together hid.
    pairs = pairs.joined(_NearPairs.nearest(scorer, within))
    scores = by_all_text.scores(pairs.i, pairs.j)
    features = np.array([scorer.partial(compare, pairs.i, pairs.j) for compare in comparisons])
    filled = np.nan_to_num(np.where(np.isnan(features), features[0], features))
    for _ in range(2):
        weights = _weights(filled, pairs, pairs.clear_bests(scores))
        scores = weights @ filled / weights.sum()
    chosen: list[Operator] = []
    oriented = [_tfidf(*compare.inputs[::order]) for compare in comparisons]
    for compare, weight, lacks in zip(oriented, weights.tolist(), np.isnan(features).any(1), strict=True):
        if weight and lacks and compare != oriented[0]:  # Not knowing a value is no sign of a difference.
            chosen.append(Aggregation("firstNonEmpty", (compare, oriented[0]), weight=weight))
        elif weight:
            chosen.append(ValueComparison(compare.metric, compare.inputs, 1.0, weight=weight))
    root = Aggregation("average", tuple(chosen))
    return LinkRule(root, Dialect.NATIVE, _threshold(pairs, scores, len(sides[1])))


@dataclass(frozen=True)
class _NearPairs:
    """Some sources, each with the targets that are most like it."""

    i: Array
    j: Array

    @classmethod
    def nearest(cls, scorer: Scorer, within: bool) -> "_NearPairs":
        measure = next(iter(scorer.measures.values()))
        assert isinstance(measure, TfIdf)
        i, j = measure.similar(spread(scorer.sizes[0], SAMPLE), 0.0, RIVALS)
        return cls(i[i != j], j[i != j]) if within else cls(i, j)

    def joined(self, other: "_NearPairs") -> "_NearPairs":
        both = np.unique(np.concatenate([self.i << 32 | self.j, other.i << 32 | other.j]))
        return _NearPairs(both >> 32, both & 0xFFFFFFFF)

    def clear_bests(self, scores: Array) -> Array:
        """The pairs that lead all others of both their entities: the half of them that leads by most."""
        frame = pl.DataFrame({"i": self.i, "j": self.j, "score": scores}).with_row_index()
        score = pl.col("score")
        second = [pl.when(pl.len().over(end) > 1).then(score.top_k(2).min().over(end)).otherwise(0) for end in "ij"]
        leads = frame.with_columns(lead=score - pl.max_horizontal(second)).filter(pl.col("lead") > 0)
        return leads.filter(pl.col("lead") >= pl.col("lead").median())["index"].to_numpy()


def _tfidf(source: Input, target: Input) -> ValueComparison:
    return ValueComparison("tfidf", (source, target), 1.0)


def _merged(paths: Sequence[ValuePath]) -> Input:
    return paths[0] if len(paths) == 1 else TransformInput("merge", tuple(paths))


def _scorer(comparisons: Sequence[ValueComparison], sides: Sides) -> Scorer:
    return Scorer(LinkRule(Aggregation("max", tuple(comparisons)), Dialect.NATIVE, 0.0), sides)


def _aligned(sides: Sides, pairs: _NearPairs, examples: Array) -> list[ValueComparison]:
    """The paths on which the examples agree more than strangers do, best first, and each only once."""
    examples = examples[spread(len(examples), _EXAMPLES)]
    (sources, i), (targets, j) = (np.unique(ends[examples], return_inverse=True) for ends in (pairs.i, pairs.j))
    if len(examples) < 2:
        return []
    few = sides[0].only(sources.tolist()), sides[1].only(targets.tolist())
    scorer = _scorer([_tfidf(p, q) for p in sides[0].values for q in sides[1].values], few)
    strangers = np.roll(j, len(j) // 2)
    agreement = {
        compare: float(np.nan_to_num(scorer.partial(compare, i, j) - scorer.partial(compare, i, strangers)).mean())
        for compare in scorer.measures
    }
    aligned: list[ValueComparison] = []
    for compare in sorted(agreement, key=agreement.__getitem__, reverse=True):
        is_free = all(compare.inputs[side] != other.inputs[side] for other in aligned for side in SIDES)
        if is_free and agreement[compare] >= _LEAST_AGREEMENT:
            aligned.append(compare)
    return aligned


def _weights(features: Array, pairs: _NearPairs, examples: Array) -> Array:
    """Whole numbers, by how far each comparison sets the examples above their rivals, against how much it varies."""
    is_rival = np.isin(pairs.i, pairs.i[examples])
    is_rival[examples] = False
    if len(examples) < 2 or not is_rival.any():
        return np.ones(len(features), np.int64)
    matches, rivals = features[:, examples], features[:, is_rival]
    gaps = np.maximum(matches.mean(1) - rivals.mean(1), 1e-6)
    strengths = gaps / (matches.var(1) + rivals.var(1) + 0.05)
    weights: Array = np.round(strengths / strengths.sum() * _TOTAL_WEIGHT).astype(np.int64)
    return weights


def _threshold(pairs: _NearPairs, scores: Array, targets: int) -> float:
    """The threshold with the best expected F1. Chance links are estimated from what linked sources could also get."""
    order = np.lexsort((pairs.j, pairs.i, -scores))
    i, j, scores = pairs.i[order], pairs.j[order], scores[order]
    if not len(i):
        return 1.0
    is_matched = greedy_matching(i + targets, j, targets + int(i.max()) + 1)
    matched, grid = scores[is_matched], np.arange(1, 101) / 100
    found = (matched >= grid[:, None]).sum(1)
    threshold = float(np.quantile(matched, 0.9))  # From above, since false links would make poor decoys.
    for round_ in range(_ROUNDS):
        is_link = is_matched & (scores >= threshold)
        # A linked source's best score among the targets still free is what it would get if it had no partner.
        is_decoy = np.isin(i, i[is_link]) & ~np.isin(j, j[is_link]) & (scores > 0)
        decoys = scores[is_decoy][np.unique(i[is_decoy], return_index=True)[1]]
        if len(decoys) < _LEAST_DECOYS:  # Too little competes to show what chance can do.
            threshold = threshold if round_ else _UNCONTESTED
            break
        # Pairs that score no better than most decoys are taken for chance, which tells how many chance pairs there are.
        usual = np.quantile(decoys, 0.9)
        chance = min((matched <= usual).sum() / (decoys <= usual).mean(), len(matched))
        right = found - chance * (decoys >= grid[:, None]).mean(1)
        total = max(right[grid >= min(usual, 1)].max(), 1)
        expected = 2 * np.minimum(right, total) / (found + total)
        threshold = float(np.median(grid[expected >= expected.max() - 0.002]))
    # Decoys show little of chance's very best, so a wide gap in the scores just above is the safer place.
    ordered = np.sort(matched)
    gaps = np.flatnonzero((np.diff(ordered) >= _WIDE_GAP) & (np.abs(ordered[:-1] - threshold) <= _WIDE_GAP / 2))
    return round(max([threshold, *((ordered[gaps] + ordered[gaps + 1]) / 2).tolist()]), 2)
