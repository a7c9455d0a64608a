"""A search under `rule: auto` or a pinned model, from the two sides to scored pairs."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from quadflow.core.messages import count
from quadflow.linking.arrays import Array
from quadflow.linking.auto.corrections import Corrections
from quadflow.linking.auto.decision import likely_pairs
from quadflow.linking.auto.features import FeatureTable
from quadflow.linking.auto.fields import choose_fields
from quadflow.linking.auto.lookalikes import allowing_for_lookalikes, are_mostly_variants
from quadflow.linking.auto.odds import Model, probability
from quadflow.linking.auto.records import Records
from quadflow.linking.auto.search import ComparedPairs, compare_nearest
from quadflow.linking.auto.training import is_too_small, self_trained
from quadflow.linking.engine.search import PAIRS
from quadflow.linking.entities import Entities
from quadflow.linking.feature_names import RECORD, STEPS
from quadflow.linking.model import LearnedRule, Selection

LEAST_PRECISION = 0.8
_LEAST_BY_DECOYS = 0.65  # Decoys err on the safe side, and most where the scores overlap.
ENOUGH_VERDICTS = 20
_SOME_AGREEMENT = 0.25
_FEWEST_TO_ASK = 100  # Candidates that are listed, however unlikely, if there is no confident model.


@dataclass(frozen=True)
class LearnedPairs:
    rule: LearnedRule
    pairs: pl.DataFrame  # As the search of a written rule gives them.
    # Every candidate's `i` and `j`, `evidence`, best `rival`, features by number, and place as a `question`.
    candidates: pl.DataFrame
    doubt: str | None  # Why the pairs should not be committed, if they should not.


def find_pairs(
    sides: tuple[Entities, Entities], selection: Selection, verdicts: pl.DataFrame, stated: LearnedRule | None
) -> LearnedPairs:
    """`verdicts` has `source`, `target` and `verdict`. A stated rule with weights is used as it is, never doubted."""
    assert selection.accept is not None
    records = Records(sides, selection.within)
    rule = stated or choose_fields(records)
    pinned = rule.has_weights
    pairs = compare_nearest(records, rule, selection, verdicts)
    model, right = Model.of(rule), 1.0
    if not pinned:
        model = self_trained(pairs)
        if model.lead and not is_too_small(pairs):
            model, right = allowing_for_lookalikes(model, pairs)
    corrections = Corrections(model, pairs) if len(pairs.candidates) else None
    if corrections and not pinned:
        model = corrections.corrected()
    rule = model.in_rule(rule)
    model = Model.of(rule)  # Rounded, so that the rule gives the same links when it is pinned.

    evidence = pairs.features.weighted(model.weights)
    rivals = model.rivals(pairs, evidence)
    probabilities = _probabilities(rule, pairs, evidence, rivals)
    found = likely_pairs(pairs, probabilities, selection.accept, min(rule.threshold, selection.accept))
    doubt = None if pinned else _doubt(rule, pairs, found, right)
    if doubt:
        least = min(rule.threshold, float(np.sort(probabilities)[-_FEWEST_TO_ASK:][0]) - 1e-4)
        found = likely_pairs(pairs, probabilities, selection.accept, max(least, 0))
    questions = np.zeros(0, np.int64)
    if corrections:
        questions = _questions(corrections, pairs, found if doubt else found.filter(pl.col("score") < selection.accept))
    if doubt and not len(questions):
        doubt = None  # There is nothing left to ask.
    scored = found.select("i", pl.col("j") - records.first_target, "score").cast(PAIRS)
    return LearnedPairs(rule, scored, _candidate_table(pairs, evidence, rivals, questions), doubt)


def _probabilities(rule: LearnedRule, pairs: ComparedPairs, evidence: Array, rivals: Array) -> Array:
    model = Model.of(rule)
    probabilities = probability((evidence + model.for_lead(evidence, rivals)).astype(np.float64) + model.bias)
    # Of two rivals that nothing tells apart, either is less likely than not.
    is_doubtful = ((evidence == rivals) & bool(model.lead)) | _share_only_a_date(rule, pairs.features)
    return np.where(is_doubtful, probabilities.clip(max=0.49), probabilities)


def _share_only_a_date(rule: LearnedRule, features: FeatureTable) -> Array:
    """Which pairs have texts that differ altogether, and nothing but dates for them. Much happens on the same day."""
    differ, agree = np.zeros((2, features.steps.shape[1]), bool)
    if all(field.kind != "date" for field in rule.fields):
        return np.asarray(differ)
    signs = {"text": "trigrams", "number": "equal", "place": "near"}
    for (number, name), steps in zip(features.names, features.steps, strict=True):
        kind = "record" if number == RECORD else rule.fields[number].kind
        if (kind, name) == ("text", "present"):
            differ |= steps > 0
        elif name == signs.get(kind) or (kind, name) == ("record", "contained"):
            agree |= steps > _SOME_AGREEMENT * STEPS
    return np.asarray(differ & ~agree)


def _doubt(rule: LearnedRule, pairs: ComparedPairs, found: pl.DataFrame, right: float) -> str | None:
    """`right` is the share of links that look-alikes leave."""
    missing = ENOUGH_VERDICTS - int(np.count_nonzero(pairs.verdicts))
    if missing <= 0 or is_too_small(pairs):
        return None
    i, j, likely = (column.to_numpy() for column in found.filter(pl.col("score") >= 0.5).select("i", "j", "score"))
    has_decoys = any(pairs.candidates.exclusive)
    least = _LEAST_BY_DECOYS if has_decoys else LEAST_PRECISION
    if right < LEAST_PRECISION:
        reason = "few entities seem to have a partner, and too many have a look-alike on their own side"
    elif not len(likely):
        reason = "no pair stands out from chance"
    elif likely.mean() < least:
        reason = f"only about {likely.mean():.0%} of its links would be right"
    elif not has_decoys and are_mostly_variants(rule, pairs, i, j):
        reason = "most of the pairs that stand out have different codes, as the variants of a product do"
    else:
        return None
    return f"`rule: auto` has no confident model: {reason}. It needs {count(missing, 'more verdict')}"


def _questions(corrections: Corrections, pairs: ComparedPairs, undecided: pl.DataFrame) -> Array:
    """The rows of the candidates to ask about first, in order."""
    undecided = undecided.drop_nulls("row")
    undecided = undecided.filter(pairs.verdicts[undecided["row"].to_numpy()] == 0)
    rows, scores = undecided["row"].to_numpy(), undecided["score"].to_numpy().clip(1e-4)
    return np.asarray(
        rows[corrections.most_telling(rows, np.log(scores / (1 - scores)), undecided["stake"].to_numpy())]
    )


def _candidate_table(pairs: ComparedPairs, evidence: Array, rivals: Array, questions: Array) -> pl.DataFrame:
    candidates = pairs.candidates
    places = pl.repeat(None, len(candidates), dtype=pl.UInt16, eager=True).scatter(questions, np.arange(len(questions)))
    ends = {"i": candidates.i, "j": candidates.j - pairs.records.first_target}
    features = {str(number): row for number, row in enumerate(pairs.features.steps)}
    table = pl.DataFrame(ends | {"evidence": evidence, "rival": rivals, "question": places} | features)
    return table.cast({"i": pl.UInt32, "j": pl.UInt32})
