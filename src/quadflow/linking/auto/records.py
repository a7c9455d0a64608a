"""Both sides' entities as one list of records, with the sources first. Within one side, each entity is there once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import polars as pl

from quadflow.linking.arrays import Array
from quadflow.linking.auto import texts
from quadflow.linking.entities import Entities
from quadflow.linking.model import SIDES, SOURCE, TARGET, ValuePath

PathsBySide = Sequence[Sequence[ValuePath]]
_STRANGERS = 20_000


@dataclass
class Records:
    sides: tuple[Entities, Entities]
    within: bool

    def __post_init__(self) -> None:
        self.roles = SIDES[:1] if self.within else SIDES
        self.first_target = 0 if self.within else len(self.sides[SOURCE])
        self.count = self.first_target + len(self.sides[TARGET])
        self.written = cache(self._written)
        self.latin = cache(self._latin)
        self.words = cache(self._words)

    def members(self, side: int) -> Array:
        return np.arange(len(self.sides[side]), dtype=np.int32) + np.int32(self.first_target if side else 0)

    @property
    def all_pairs(self) -> int:
        sources, targets = map(len, self.sides)
        return sources * (sources - 1) // 2 if self.within else sources * targets

    @cached_property
    def strangers(self) -> tuple[Array, Array]:
        """Pairs that are drawn by chance, the same ones every time."""
        rng = np.random.default_rng(0)
        i, j = (rng.choice(self.members(side), _STRANGERS) for side in SIDES)
        return i[i != j], j[i != j]

    def as_written(self, paths: PathsBySide) -> pl.Series:
        return self._stacked([[self.written(side, path) for path in paths[side]] for side in self.roles])

    def in_latin(self, paths: PathsBySide) -> pl.Series:
        return self._stacked([[self.latin(side, path) for path in paths[side]] for side in self.roles])

    def in_words(self, paths: PathsBySide, by_sound: bool) -> pl.Series:
        return self._stacked([[self.words(side, path, by_sound) for path in paths[side]] for side in self.roles])

    def _stacked(self, columns: list[list[pl.Series]]) -> pl.Series:
        return pl.concat(
            texts.joined(found) if found else pl.repeat("", len(entities), dtype=pl.String, eager=True)
            for found, entities in zip(columns, self.sides, strict=False)
        ).alias("text")

    def _written(self, side: int, path: ValuePath) -> pl.Series:
        return texts.written(self.sides[side], path)

    def _latin(self, side: int, path: ValuePath) -> pl.Series:
        return texts.in_latin(self.written(side, path))

    def _words(self, side: int, path: ValuePath, by_sound: bool) -> pl.Series:
        return texts.sounds(self.words(side, path, False)) if by_sound else texts.words(self.latin(side, path))
