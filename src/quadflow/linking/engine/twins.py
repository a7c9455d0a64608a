"""Entities that a rule cannot tell apart.

A thousand rows named "unknown" on each side make a million pairs with one score. Where only a few of them can become
links, the search scores one pair for the two groups, and the selection hands out their members.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from quadflow.linking.arrays import Array, spans, starts_of
from quadflow.linking.engine.measures import DistanceMeasure, mixed
from quadflow.linking.engine.scorer import Scorer
from quadflow.linking.model import SIDES, SOURCE, TARGET

# Smaller groups cost less to score in full than to find.
SMALLEST_GROUP = 4


@dataclass(frozen=True)
class Twins:
    """For each side, the leader of every entity: the first entity with the same values in all comparisons."""

    leader_of: tuple[Array, Array]

    @classmethod
    def none(cls, sizes: tuple[int, int]) -> Self:
        return cls((np.arange(sizes[SOURCE]), np.arange(sizes[TARGET])))

    @classmethod
    def among(cls, members: tuple[Array, Array], sizes: tuple[int, int]) -> Self:
        """For a search of only some entities: each of them leads itself, and the others have no leader."""
        twins = cls((np.full(sizes[SOURCE], -1), np.full(sizes[TARGET], -1)))
        for side in SIDES:
            twins.leader_of[side][members[side]] = members[side]
        return twins

    @classmethod
    def find(cls, scorer: Scorer) -> Self:
        measures = list(dict.fromkeys(scorer.measures.values()))
        source, target = (_find_leaders(measures, side, scorer.sizes[side]) for side in SIDES)
        return cls((source, target))

    @classmethod
    def from_frame(cls, followers: pl.DataFrame, sizes: tuple[int, int]) -> Self:
        twins = cls.none(sizes)
        for side in SIDES:
            rows = followers.filter(side=side)
            twins.leader_of[side][rows["e"].to_numpy()] = rows["leader"].to_numpy()
        return twins

    def to_frame(self) -> pl.DataFrame:
        """Only the entities that follow another, as `side`, `e` and `leader`."""
        frames = (
            pl.DataFrame({"leader": leaders}).with_row_index("e").with_columns(side=side)
            for side, leaders in enumerate(self.leader_of)
        )
        return pl.concat(frames).filter(pl.col("e") != pl.col("leader"))

    @property
    def sizes(self) -> tuple[int, int]:
        return len(self.leader_of[SOURCE]), len(self.leader_of[TARGET])

    @cached_property
    def leaders(self) -> list[Array]:
        return [np.flatnonzero(leader_of == np.arange(len(leader_of))) for leader_of in self.leader_of]

    def groups(self, side: int) -> tuple[Array, Array]:
        """Where each leader's members start, and all members: by group, and in order within it."""
        leader_of = self.leader_of[side]
        return starts_of(np.bincount(leader_of, minlength=len(leader_of))), np.argsort(leader_of, kind="stable")

    def expand(self, pairs: pl.DataFrame, side: int, most: int | None = None) -> pl.DataFrame:
        """Pairs with one row for each member, or for the first `most`, in place of their leader on this side."""
        if len(self.leaders[side]) == len(self.leader_of[side]):
            return pairs
        column = "ij"[side]
        starts, members = self.groups(side)
        leaders = pairs[column].to_numpy()
        sizes = np.diff(starts)[leaders].clip(max=most)
        rows = pairs[np.repeat(np.arange(pairs.height), sizes)]
        return rows.with_columns(pl.Series(column, members[spans(starts[leaders], sizes)], pl.UInt32))


def _find_leaders(measures: list[DistanceMeasure], side: int, size: int) -> Array:
    """Hashes pick the entities that may have twins, and then the values themselves decide."""
    hashes = np.zeros(size, np.uint64)
    for number, measure in enumerate(measures):
        np.add.at(hashes, measure.owners[side], mixed(number, measure.texts[side].hash().to_numpy()))
    suspects = pl.DataFrame({"hash": hashes}).with_row_index("e").filter(pl.len().over("hash") >= SMALLEST_GROUP)
    leader_of = np.arange(size)
    if suspects.is_empty():
        return leader_of
    for number, measure in enumerate(measures):
        values = pl.DataFrame({"e": measure.owners[side], f"v{number}": measure.texts[side]})
        lists = values.join(suspects, on="e", how="semi", maintain_order="left").group_by("e").agg(f"v{number}")
        suspects = suspects.join(lists, on="e", how="left")
    groups = suspects.group_by(pl.exclude("e")).agg("e", leader=pl.col("e").min()).select("e", "leader").explode("e")
    leader_of[groups["e"].to_numpy()] = groups["leader"].to_numpy()
    return leader_of
