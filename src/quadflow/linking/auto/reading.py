"""Reading the sides for a learned rule. Without one yet, the paths that say most about an entity are read."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from quadflow.core.parallel import ordered_map, side_by_side
from quadflow.errors import DataError
from quadflow.linking.auto.quantities import respelled
from quadflow.linking.entities import Entities
from quadflow.linking.model import SIDES, SOURCE, TARGET, LearnedRule, Linkage, ValuePath
from quadflow.linking.readers.restrictions import of_classes
from quadflow.linking.sources.graphs import GraphReader
from quadflow.linking.sources.sides import SideReader, without_null_values

MOST_PATHS = 12


def read_sides(linkage: Linkage, sources: SideReader, pinned: LearnedRule | None) -> tuple[Entities, Entities]:
    return side_by_side(lambda: _read_both(linkage, sources, pinned), _load_kernels)[0]


def _load_kernels() -> None:
    """Starting the compiler takes most of a second, which can pass while the sides are read."""
    from quadflow.linking.auto import texts

    texts.Tokens(texts.letters(pl.Series(["a"])))


def _read_both(linkage: Linkage, sources: SideReader, pinned: LearnedRule | None) -> tuple[Entities, Entities]:
    paths = [pinned.paths(role) if pinned else [] for role in SIDES]
    if linkage.selection.within:
        both = _read(linkage, sources, SOURCE, list(dict.fromkeys([*paths[SOURCE], *paths[TARGET]])))
        return both, both
    source, target = ordered_map(lambda role: _read(linkage, sources, role, paths[role]), SIDES)
    return source, target


def _read(linkage: Linkage, sources: SideReader, role: int, paths: Sequence[ValuePath]) -> Entities:
    side = linkage.sides[role]
    reader = sources.reader(side, linkage.prefixes)
    if isinstance(reader, GraphReader):
        reader = reader.in_memory()
        if not side.restriction and (classes := reader.main_classes()):
            reader = replace(reader, side=replace(side, restriction=of_classes(classes)))
    entities = without_null_values(reader.read(paths or reader.survey()), side)
    variety = {path: min(rows["v"].n_unique(), rows["e"].n_unique()) for path, rows in entities.values.items()}
    if not any(variety.values()):
        raise DataError(f"{side.name} has no {'values' if entities else 'entities'} to compare.")
    if not paths:
        best = sorted(filter(variety.__getitem__, variety), key=lambda path: (-variety[path], len(path.steps)))
        paths = [path for path in variety if path in best[:MOST_PATHS]]
    return respelled(replace(entities, values={path: entities.values[path] for path in paths}), side.source.options)
