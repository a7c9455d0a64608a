"""Gathering the records that no mapping covers into as few shapes as can each have one mapping."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from quadflow.mapping.model import Shape
from quadflow.mapping.shapes.matching import compare, digest, is_within, key_of, type_of
from quadflow.records.batch import Leaf

MOST_SHAPES = 50
MOST_SAMPLES = 20
LONGEST_SAMPLE = 20_000


@dataclass
class UnknownShape:
    leaves: frozenset[Leaf]
    count: int
    place: str  # Of its first record.
    samples: list[Any]
    format: str  # "table", "tree" or "xml".
    imports: list[str]
    key: str | None = None  # That of its first record, if the records are the members of an object.

    @property
    def name(self) -> str:
        return digest(self.leaves)

    @property
    def has_header(self) -> bool:
        return self.format == "table"

    @property
    def shape(self) -> Shape:
        """A key that is null in some records and has a type in others has just that type."""
        filled = {key_of(leaf.path, self.has_header) for leaf in self.leaves if leaf.type != "null"}
        types: dict[str, set[str]] = {}
        for leaf in self.leaves:
            key = key_of(leaf.path, self.has_header)
            if leaf.type != "null" or not any(is_within(own, key) for own in filled):
                types.setdefault(leaf.path, set()).add(type_of(leaf))
        return Shape(tuple((path, tuple(sorted(types[path]))) for path in sorted(types)))

    @property
    def records(self) -> list[Any]:
        """The samples, with JSON parsed."""
        return list(map(json.loads, self.samples)) if self.format == "tree" else self.samples

    def to_json(self) -> dict[str, Any]:
        fitting = [sample for sample in self.samples if len(json.dumps(sample)) <= LONGEST_SAMPLE]
        return asdict(self) | {"leaves": sorted(self.leaves, key=repr), "samples": fitting}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "UnknownShape":
        return replace(cls(**stored), leaves=frozenset(Leaf(*leaf) for leaf in stored["leaves"]))


def merge(shapes: Iterable[UnknownShape]) -> list[UnknownShape]:
    """Shapes that differ only in nulls, empty lists and absent keys become one, the fullest first."""
    merged: list[UnknownShape] = []
    for shape in sorted(shapes, key=lambda own: (-sum(leaf.type != "null" for leaf in own.leaves), own.name)):
        home = _home(shape, merged)
        if home:
            home.leaves |= shape.leaves
            home.count += shape.count
            home.samples = [*home.samples, *shape.samples][:MOST_SAMPLES]
            home.imports = list(dict.fromkeys([*home.imports, *shape.imports]))
        elif len(merged) < MOST_SHAPES:
            merged.append(replace(shape))
    return sorted(merged, key=lambda own: -own.count)


def _home(shape: UnknownShape, merged: Sequence[UnknownShape]) -> UnknownShape | None:
    """The one merged shape that is closest. A tie has none, since its mappings would tie as well."""
    ranked = []
    for other in merged:
        if other.format != shape.format:
            continue
        known = other.shape
        difference = compare(shape.leaves, known, shape.has_header)
        clashes = any(types != ("null",) for _, types in difference.changed) or difference.missing
        shared = len(known.types) - len(difference.absent)
        # A table's header is no accident, but records often leave keys out.
        is_alike = not difference.new or (
            not shape.has_header and shared > len(difference.new) + len(difference.absent)
        )
        if is_alike and not clashes and (shared or not shape.leaves):
            ranked.append(((len(difference.new), difference.distance), other))
    ranked.sort(key=lambda entry: entry[0])
    is_clear = len(ranked) == 1 or (len(ranked) > 1 and ranked[0][0] < ranked[1][0])
    return ranked[0][1] if is_clear else None
