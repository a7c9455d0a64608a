"""How a learned rule arrives at the score of one pair. The shares of a node's children add up to its own."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from quadflow.core.storage import Storage
from quadflow.linking.arrays import Array
from quadflow.linking.auto.odds import Model
from quadflow.linking.entities import Entities
from quadflow.linking.explanations import MOST_VALUES, InputValues, OperatorScore
from quadflow.linking.feature_names import RECORD, STEPS, features_of
from quadflow.linking.findings import CANDIDATES_FILE
from quadflow.linking.model import SIDES, SOURCE, TARGET, LearnedRule, Selection
from quadflow.linking.readers.paths import spell_field, spell_path

_NOTICEABLE = 2e-4  # Scores are rounded.


@dataclass(frozen=True)
class ShareExplainer:
    rule: LearnedRule
    selection: Selection
    sides: tuple[Entities, Entities]
    storage: Storage  # The folder with the run's candidates.
    prefixes: dict[str, str]

    def explain(self, i: int, j: int, listed: float | None) -> tuple[float, OperatorScore]:
        """The pair's score, and the tree of its log odds. `listed` is the score that the run gave it, if it has one."""
        model, features = Model.of(self.rule), features_of(self.rule)
        steps, rival = self._stored(i, j, model)
        similarities = steps / STEPS
        shares, nodes = model.weights * similarities, []
        for number in [*range(len(self.rule.fields)), RECORD]:
            children = [
                _share(name, shares[row], similarity=round(float(similarities[row]), 3))
                for row, (group, name) in enumerate(features)
                if group == number and shares[row]
            ]
            nodes.append(self._group(number, children, (i, j)))
        evidence, rivals = shares.sum(keepdims=True), np.array([rival])
        if model.lead:
            nodes.append(_share("lead over the best rival", model.for_lead(evidence, rivals)[0]))
        nodes.append(_share("bias", model.bias))
        odds = sum(node.score or 0 for node in nodes)
        score = 1 / (1 + math.exp(min(-odds, 700)))
        if listed is not None and 0 < listed < 1 and abs(listed - score) > _NOTICEABLE:
            label = "the other pairs of its cluster"
            if not self.selection.within:
                label = "a rival that is as good" if abs(evidence[0] - rival) < 1e-3 else "only a date in common"
            nodes.append(_share(label, math.log(listed / (1 - listed)) - odds))
        tree = OperatorScore("log odds", sum(node.score or 0 for node in nodes), 1, False, nodes)
        return round(score, 4) if listed is None else listed, tree

    def _stored(self, i: int, j: int, model: Model) -> tuple[Array, float]:
        """The pair's features and the evidence of its best rival, worked out if it was no candidate."""
        ours, theirs = (min(i, j), max(i, j)) if self.selection.within else (i, j)
        is_ours, is_theirs = pl.col("i") == ours, pl.col("j") == theirs
        near = self.storage.get_frame(CANDIDATES_FILE, where=is_ours | is_theirs)
        if (pair := near.filter(is_ours & is_theirs)).height:
            return pair.select(map(str, range(len(model.weights)))).to_numpy()[0], pair["rival"][0]
        from quadflow.linking.auto.features import Comparer  # Needs the compiled kernels.
        from quadflow.linking.auto.records import Records

        records = Records(self.sides, self.selection.within)
        ends = (np.array([end], np.int32) for end in (ours, theirs + records.first_target))
        rivals = near if self.selection.one_to_one else near.filter(is_ours)
        return Comparer(records, self.rule).compare(*ends).steps[:, 0], max([model.stranger, *rivals["evidence"]])

    def _group(self, number: int, children: list[OperatorScore], pair: tuple[int, int]) -> OperatorScore:
        total = sum(child.score or 0 for child in children)
        if number == RECORD:
            label, paths = "the whole record", self.rule.others
        else:
            label, paths = spell_field(self.rule.fields[number], self.prefixes), self.rule.fields[number].paths
        if not any(paths):
            return OperatorScore(label, total, 1, False, children)
        values = []
        for side in SIDES:
            found = [self.sides[side].values[path].filter(e=pair[side])["v"].head(MOST_VALUES) for path in paths[side]]
            name = " + ".join(spell_path(path, self.prefixes) for path in paths[side]) or "no other path"
            values.append(InputValues(name, [value for texts in found for value in texts]))
        return OperatorScore(label, total, 1, False, children, source=values[SOURCE], target=values[TARGET])


def _share(label: str, share: float, similarity: float | None = None) -> OperatorScore:
    return OperatorScore(label, round(float(share), 4), 1, False, similarity=similarity)
