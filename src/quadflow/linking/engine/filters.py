"""Ways to list candidate pairs. Most are one idea: entities are given keys, and those that share one are candidates."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from quadflow.core.parallel import ordered_map
from quadflow.linking.arrays import Array, firsts, runs, spans, starts_of
from quadflow.linking.engine.measures import DistanceMeasure, RowKeys, mixed
from quadflow.linking.model import SOURCE, TARGET

MOST_PAIRS = 500_000  # At a time, unless one entity has more.
_HALF = np.uint64(32)
_LOW = np.uint64(0xFFFFFFFF)


@dataclass(frozen=True)
class Keys:
    """`of` takes a side and some of its entities, and says which entity has which key."""

    name: str
    of: Callable[[int, Array], tuple[Array, Array]]


@dataclass(frozen=True)
class Probe:
    """`pairs` takes some source entities, and gives their candidates."""

    name: str
    pairs: Callable[[Array], tuple[Array, Array]]


def value_keys(name: str, measure: DistanceMeasure, row_keys: RowKeys) -> Keys:
    def of(side: int, entities: Array) -> tuple[Array, Array]:
        rows, owners = measure.rows_of(side, entities)
        positions, keys = row_keys(side, rows)
        return owners[positions], keys

    return Keys(name, of)


def group_keys(name: str, members: Sequence[Array | None]) -> Keys:
    """Keys that pair all the entities that are marked on each side. None marks all."""

    def of(side: int, entities: Array) -> tuple[Array, Array]:
        marked = members[side]
        chosen = entities if marked is None else entities[marked[entities]]
        return chosen, np.zeros(len(chosen), np.uint64)

    return Keys(name, of)


def either(options: Sequence[Keys]) -> Keys:
    def of(side: int, entities: Array) -> tuple[Array, Array]:
        found = [option.of(side, entities) for option in options]
        keys = [mixed(number, option_keys) for number, (_, option_keys) in enumerate(found)]
        return np.concatenate([owners for owners, _ in found]), np.concatenate(keys)

    return options[0] if len(options) == 1 else Keys(" or ".join(dict.fromkeys(o.name for o in options)), of)


def both(first: Keys, second: Keys) -> Keys:
    """Every combination of an entity's keys, so that a pair shares one only if it shares one of each kind."""

    def of(side: int, entities: Array) -> tuple[Array, Array]:
        (owners, keys), (others, other_keys) = first.of(side, entities), second.of(side, entities)
        if not len(entities):
            return owners, keys
        start = entities[0]
        counts = np.bincount(others - start, minlength=entities[-1] - start + 1)
        ordered = mixed(other_keys[np.argsort(others, kind="stable")])
        sizes, starts = counts[owners - start], starts_of(counts)[owners - start]
        if (sizes == 1).all():
            return owners, mixed(keys) + ordered[starts] * np.uint64(3)
        return np.repeat(owners, sizes), np.repeat(mixed(keys), sizes) + ordered[spans(starts, sizes)] * np.uint64(3)

    names = (f"({name})" if " or " in name else name for name in (first.name, second.name))
    return Keys(" and ".join(names), of)


def packed(keys: Keys, side: int, entities: Array) -> Array:
    """Half of each key above its entity's position: one sort of plain numbers then groups the entities by key."""
    owners, entity_keys = keys.of(side, entities)
    ordered = np.sort(mixed(entity_keys) & ~_LOW | owners.astype(np.uint64))
    distinct: Array = ordered[firsts(ordered)]
    return distinct


class KeyIndex:
    """The target's entities by key."""

    def __init__(self, keys: Keys, blocks: Sequence[Array]) -> None:
        self._keys = keys
        table = np.concatenate([np.zeros(0, np.uint64), *ordered_map(lambda b: packed(keys, TARGET, b), blocks)])
        table.sort()
        self.size = len(table)
        self._targets, halves = table.astype(np.uint32), (table >> _HALF).astype(np.uint32)
        starts = np.flatnonzero(firsts(halves))
        # One more key, without targets, ends every search.
        self._halves = np.append(halves[starts], np.uint32(0xFFFFFFFF))
        self._starts = np.append(starts, [self.size, self.size]).astype(np.uint32)

    def look_up(self, sources: Array) -> tuple[int, Array, Array, Array]:
        """The number of keys tried. For each that was found: its source, and the start and size of its targets."""
        sought = packed(self._keys, SOURCE, sources)
        halves = (sought >> _HALF).astype(np.uint32)
        places = np.searchsorted(self._halves, halves)
        found = np.flatnonzero(self._halves[places] == halves)
        starts, ends = (self._starts[places[found] + step].astype(np.int64) for step in (0, 1))
        return len(sought), (sought[found] & _LOW).astype(np.int64), starts, ends - starts

    def pairs(self, sources: Array) -> Iterator[tuple[Array, Array]]:
        """In bounded pieces: some of these sources, which are in order, and their pairs as `paired` gives them."""
        _, owners, starts, sizes = self.look_up(sources)
        order = pl.Series(owners).arg_sort().to_numpy()
        owners, starts, sizes = owners[order], starts[order], sizes[order]
        pairs_each = np.bincount(owners - sources[0], sizes, sources[-1] - sources[0] + 1)[sources - sources[0]]
        for run in runs(pairs_each.astype(np.int64), MOST_PAIRS):
            some = sources[run]
            keys = slice(*np.searchsorted(owners, [some[0], some[-1] + 1]))
            yield some, paired(np.repeat(owners[keys], sizes[keys]), self._targets[spans(starts[keys], sizes[keys])])


def paired(i: Array, j: Array) -> Array:
    """Each pair of positions as one number, which sorts by source and then by target."""
    return np.asarray(i.astype(np.int64) << 32 | j)


def distinct_pairs(pieces: Sequence[Array]) -> tuple[Array, Array]:
    ordered = np.sort(np.concatenate([np.zeros(0, np.int64), *pieces]))
    ordered = ordered[firsts(ordered)]
    return ordered >> 32, ordered & 0xFFFFFFFF
