"""What a run keeps of one linkage, so that pairs can be listed, explained and judged without reading a source."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import polars as pl

from quadflow.core.storage import Storage
from quadflow.linking.engine.arrays import Array
from quadflow.linking.engine.scorer import Scorer
from quadflow.linking.engine.selection import is_undirected, select
from quadflow.linking.model import SIDES, LinkRule, Selection
from quadflow.linking.sources.entities import Entities
from quadflow.linking.verdicts import Verdicts

ENTITIES = ("source.parquet", "target.parquet")
PAIRS = "pairs.parquet"  # Those that reach the threshold.


class Record(msgspec.Struct, frozen=True):
    """The details of a linkage's part."""

    search: str  # The fingerprint of all that the pairs depend on.
    sources: str  # That of where the sides are read from.
    rule: LinkRule
    selection: Selection
    prefixes: dict[str, str]
    report: dict[str, Any]
    folder: str = ""  # Of the files, in the dataset's storage.
    links: str = ""  # The file with the pairs that were selected or rejected.


@dataclass
class LinkFindings:
    record: Record
    storage: Storage  # The folder with the files.

    @cached_property
    def sides(self) -> tuple[Entities, Entities]:
        source, target = (Entities.load(self.storage, ENTITIES[s], self.record.rule.paths(s)) for s in SIDES)
        return source, target

    def verdicts(self, verdicts: Verdicts) -> pl.DataFrame:
        selection = self.record.selection
        return verdicts.of(selection.predicate, undirected=is_undirected(self.record.rule, selection))

    def located(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Those pairs of IRIs whose entities exist, with their positions as `i` and `j`."""
        for column, position, side in zip(["source", "target"], "ij", self.sides, strict=True):
            pairs = pairs.join(side.iris.to_frame(column).with_row_index(position), on=column, maintain_order="left")
        return pairs

    def scorer_for(self, i: Collection[int], j: Collection[int]) -> tuple[Scorer, Array, Array]:
        """One that can score these pairs, and their positions in it."""
        rule, wanted = self.record.rule, [np.array(list(side), np.int64) for side in (i, j)]
        if any(compare.metric == "tfidf" for compare in rule.comparisons()):  # It weighs by all entities.
            return Scorer(rule, self.sides), wanted[0], wanted[1]
        (sources, a), (targets, b) = (np.unique(side, return_inverse=True) for side in wanted)
        return Scorer(rule, (self.sides[0].only(sources.tolist()), self.sides[1].only(targets.tolist()))), a, b

    def links(self, pairs: pl.DataFrame, verdicts: pl.DataFrame) -> pl.DataFrame:
        """A pair with a verdict counts even if it no longer reaches the threshold."""
        judged = self.located(verdicts).select("i", "j", "verdict")
        others = judged.join(pairs, on=["i", "j"], how="anti")
        if others.height:
            scorer, i, j = self.scorer_for(others["i"], others["j"])
            pairs = pl.concat([pairs, others.select("i", "j", score=pl.Series(scorer.scores(i, j)))])
        pairs = pairs.join(judged, on=["i", "j"], how="left")
        return select(pairs, self.record.rule, self.record.selection, (self.sides[0].iris, self.sides[1].iris))
