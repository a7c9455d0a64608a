"""What a run keeps of one linkage, so that pairs can be listed, explained and judged without reading a source."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
import polars as pl

from quadflow.core.storage import Storage
from quadflow.datasets.version import Version
from quadflow.linking.engine.scorer import Scorer
from quadflow.linking.engine.selection import JUDGED_PAIRS, is_undirected, select
from quadflow.linking.engine.twins import Twins
from quadflow.linking.entities import Entities, located
from quadflow.linking.model import SIDES, LearnedRule, LinkRule, Rule, Selection
from quadflow.linking.reports import LinkReport
from quadflow.linking.verdicts import Verdicts

ENTITY_FILES = ("source.parquet", "target.parquet")
PAIRS_FILE = "pairs.parquet"  # The pairs that reach the threshold.
TWINS_FILE = "twins.parquet"  # Under a written rule.
CANDIDATES_FILE = "candidates.parquet"  # Under a learned one.
_FORMAT_1_TAGS = {
    "Hop": "hop",
    "HasLanguage": "language",
    "HasValue": "value",
    "Path": "path",
    "Transform": "transform",
    "Compare": "compare",
    "Aggregate": "aggregate",
}


class LinkageState(msgspec.Struct, frozen=True):
    """The details of a linkage's part of the dataset."""

    search: str  # The fingerprint of the settings and the data that the pairs depend on.
    rule: LinkRule | None  # If it is written.
    selection: Selection
    prefixes: dict[str, str]
    report: LinkReport
    asked: list[str] = []  # For each side, the fingerprint of what its source was asked for.
    kept_each: int | None = None  # How many pairs the search kept for each source, if not all.
    folder: str = ""  # In the dataset's storage: that of the entities, twins and pairs.
    links: str = ""  # The file with the pairs that were selected or rejected.
    learned: LearnedRule | None = None
    settings: str = ""  # The fingerprint of the settings alone.
    lessons: str = ""  # That of the verdicts that a learned rule's pairs depend on.
    digests: list[list[str]] = []  # For each side, those of what was read. A file's own comes first.

    @property
    def scoring(self) -> Rule:
        rule = self.rule or self.learned
        assert rule
        return rule

    @property
    def files(self) -> tuple[str, ...]:
        """Those in `folder`."""
        return *ENTITY_FILES, TWINS_FILE if self.rule else CANDIDATES_FILE, PAIRS_FILE

    @property
    def is_undirected(self) -> bool:
        return is_undirected(self.scoring, self.selection)


def upgrade_format_1(version: Version) -> Version:
    """Format 1 tagged the pieces of a rule with the names of classes, and kept a filter's number as a float."""

    def upgraded(node: dict[str, Any]) -> dict[str, Any]:
        if node.get("type") in _FORMAT_1_TAGS:
            node["type"] = _FORMAT_1_TAGS[node["type"]]
            if isinstance(node.get("value"), float):
                node |= {"value": f"{node['value']:.15g}", "is_number": True}
        return node

    details = [json.dumps(json.loads(text, object_hook=upgraded)) for text in version.parts["details"]]
    return version.with_parts(version.parts.with_columns(details=pl.Series(details, dtype=pl.String)))


@dataclass(frozen=True)
class LinkFindings:
    state: LinkageState
    storage: Storage  # The folder with the entities, twins and pairs.

    @cached_property
    def sides(self) -> tuple[Entities, Entities]:
        tables = map(self.storage.get_frame, ENTITY_FILES)
        source, target = (
            Entities.from_frame(table, self.state.scoring, side) for side, table in zip(SIDES, tables, strict=True)
        )
        return source, target

    def twins(self) -> Twins:
        source, target = self.sides
        return Twins.from_frame(self.storage.get_frame(TWINS_FILE), (len(source), len(target)))

    def verdicts(self, verdicts: Verdicts) -> pl.DataFrame:
        return verdicts.of(self.state.selection.predicate, undirected=self.state.is_undirected)

    def links(self, pairs: pl.DataFrame, verdicts: pl.DataFrame) -> pl.DataFrame:
        """The selection from the search's pairs. One with a verdict counts even if it does not reach the threshold."""
        rule, selection, (sources, targets) = self.state.scoring, self.state.selection, self.sides
        judged = located(verdicts, self.sides).select("i", "j", "verdict").join(pairs, on=["i", "j"], how="left")
        scored, unscored = judged.drop_nulls("score"), judged.filter(pl.col("score").is_null())
        if isinstance(rule, LearnedRule):  # Its search has scored all but the verdicts that came during the run.
            scored = judged.with_columns(pl.col("score").fill_null(0.5))
        elif unscored.height:
            scorer, i, j = Scorer.of_pairs(rule, self.sides, unscored["i"].to_numpy(), unscored["j"].to_numpy())
            scored = pl.concat([scored, unscored.with_columns(score=pl.Series(scorer.scores(i, j)))])
        twins = self.twins() if selection.matches_groups and self.state.rule else None
        return select(pairs, scored.select(JUDGED_PAIRS.names()), rule, selection, (sources.iris, targets.iris), twins)
