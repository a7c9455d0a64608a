"""The candidates of a linkage, with their features."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from quadflow.linking.arrays import Array
from quadflow.linking.auto import texts
from quadflow.linking.auto.candidates import ends_of, nearest
from quadflow.linking.auto.features import Comparer, FeatureTable
from quadflow.linking.auto.records import Records
from quadflow.linking.auto.rivals import Candidates
from quadflow.linking.engine.filters import paired
from quadflow.linking.engine.selection import ACCEPT
from quadflow.linking.entities import located
from quadflow.linking.model import SIDES, SOURCE, TARGET, LearnedRule, Selection

_PAIRS = 300_000  # Up to so many in all, entities get more than the fewest candidates.
_WITH_ONE_PARTNER = (3, 10)
_WITH_MANY = (8, 30)
_STRANGERS = 300


@dataclass(frozen=True)
class ComparedPairs:
    records: Records
    comparer: Comparer
    candidates: Candidates
    features: FeatureTable
    verdicts: Array  # For each candidate: 1 if it was accepted, -1 if it was rejected, and otherwise 0.
    is_copy: Array  # For each record, whether an earlier one has the same text and stands for it in the search.
    are_clustered: bool

    @cached_property
    def strangers(self) -> FeatureTable:
        """The features of some pairs that were drawn by chance."""
        return self.comparer.compare(*(ends[:_STRANGERS] for ends in self.records.strangers))


def compare_nearest(records: Records, rule: LearnedRule, selection: Selection, verdicts: pl.DataFrame) -> ComparedPairs:
    """Pairs with a verdict are candidates whatever they are like."""
    comparer = Comparer(records, rule)
    has_one = not records.within and (selection.one_to_one or selection.limit == 1)
    asking = _asking_side(records, selection)
    asked, offered = records.members(asking), records.members(1 - asking)
    judged = located(verdicts, records.sides)
    accepted, rejected = (
        paired(rows["i"].to_numpy(), rows["j"].to_numpy() + records.first_target)
        for rows in (judged.filter(verdict=ACCEPT), judged.remove(verdict=ACCEPT))
    )
    whole, leading = comparer.whole, comparer.fields[0].words
    pieces, is_copy = [accepted, rejected], np.zeros(records.count, bool)
    if records.within:
        # A thousand equal rows would be each other's nearest, and hide all that is only similar.
        first = whole.to_frame("text").with_row_index().select(pl.col("index").first().over("text"))["index"].to_numpy()
        is_copy = first != asked
        copies = np.flatnonzero(is_copy & (whole != "").to_numpy())
        pieces.append(paired(first[copies], copies))
        asked = offered = asked[~is_copy]
    each = int(np.clip(_PAIRS // len(asked), *(_WITH_ONE_PARTNER if has_one else _WITH_MANY)))
    each = max(each, min(selection.limit or 0, len(offered)))
    pieces.append(nearest(whole, asked, offered, each))
    if leading.str.len_bytes().sum() < whole.str.len_bytes().sum() / 2:  # The other fields could drown it.
        pieces.append(nearest(leading, asked, offered, each // 2))
    if rule.by_sound:
        pieces.append(nearest(texts.consonants(whole), asked, offered, each))
    i, j = ends_of(pieces)
    sources, targets = (side.iris for side in records.sides)
    is_other = (sources.gather(i) != targets.gather(j - records.first_target)).to_numpy()
    i, j = i[is_other], j[is_other]
    given = np.isin(paired(i, j), accepted).astype(np.int8) - np.isin(paired(i, j), rejected)
    candidates = Candidates(i, j, records.count, (has_one, has_one and selection.one_to_one), asking)
    are_clustered = records.within and not (selection.one_to_one or selection.limit)
    return ComparedPairs(records, comparer, candidates, comparer.compare(i, j), given, is_copy, are_clustered)


def _asking_side(records: Records, selection: Selection) -> int:
    """The side whose entities have at most one partner, or else the fewest each. Of two such, the smaller."""
    if selection.limit and not selection.one_to_one:
        return SOURCE
    smaller = min(SIDES, key=lambda side: len(records.sides[side]))
    return smaller if selection.one_to_one else TARGET - smaller
