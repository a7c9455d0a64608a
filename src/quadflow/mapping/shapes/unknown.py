"""Gathering the records that no mapping covers into as few record shapes as can each have one mapping."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, reduce
from itertools import product
from operator import or_
from typing import Any

from quadflow.mapping.model import RecordShape, ShapeKey
from quadflow.mapping.shapes.identifiers import Distinct
from quadflow.mapping.shapes.matching import compare, is_within, key_of, short_name, sort_key, type_of
from quadflow.records.batch import Leaf
from quadflow.records.paths import field_path

MOST_SHAPES = 50
MOST_SAMPLES = 20
LONGEST_SAMPLE = 20_000


@dataclass
class UnknownShape:
    """Records of one record shape that no mapping covers. A held part stores them by `to_json`."""

    leaves: frozenset[Leaf]
    count: int
    place: str  # Where the first record stands.
    samples: list[Any]
    format: str  # "table", "tree" or "xml".
    imports: list[str]
    key: str | None = None  # The first record's key, if the records are the members of an object.
    distinct: dict[str, Distinct] = field(default_factory=dict)  # The keys that could identify its records or items.
    awaits: list[str] = field(default_factory=list)  # The disabled mappings that would cover it.
    variants: frozenset[int] = frozenset()  # While one file is read: the numbers of the shapes that were merged in it.

    @property
    def name(self) -> str:
        return short_name(self.leaves)

    @property
    def has_header(self) -> bool:
        return self.format == "table"

    @property
    def shape(self) -> RecordShape:
        """A key that is null in some records and has a type in others has just that type."""
        filled = {key_of(leaf.path, self.has_header) for leaf in self.leaves if leaf.type != "null"}
        types: dict[str, set[str]] = {}
        for leaf in self.leaves:
            key = key_of(leaf.path, self.has_header)
            if leaf.type != "null" or not any(is_within(inner, key) for inner in filled):
                types.setdefault(leaf.path, set()).add(type_of(leaf))
        return RecordShape(tuple(ShapeKey(path, tuple(sorted(types[path]))) for path in sorted(types)))

    @property
    def fields(self) -> list[str]:
        """The paths of its keys. A table's are in the order of its columns."""
        paths = [path for path, _ in self.shape.types]
        columns = (
            {name: place for place, name in enumerate(self.samples[0])} if self.has_header and self.samples else {}
        )
        return sorted(paths, key=lambda path: columns.get(field_path(path).column, 0))

    @property
    def records(self) -> list[Any]:
        """The samples, with JSON parsed."""
        return list(map(json.loads, self.samples)) if self.format == "tree" else self.samples

    def to_json(self) -> dict[str, Any]:
        return {
            "leaves": [[leaf.path, leaf.type, leaf.value] for leaf in sorted(self.leaves, key=sort_key)],
            "count": self.count,
            "place": self.place,
            "samples": [sample for sample in self.samples if len(json.dumps(sample)) <= LONGEST_SAMPLE],
            "format": self.format,
            "imports": self.imports,
            "key": self.key,
            "distinct": self.distinct,
            "awaits": self.awaits,
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "UnknownShape":
        return cls(
            frozenset(Leaf(path, kind, value) for path, kind, value in stored["leaves"]),
            stored["count"],
            stored["place"],
            stored["samples"],
            stored["format"],
            stored["imports"],
            stored.get("key"),
            stored.get("distinct", {}),
            stored.get("awaits", []),
        )


def merge(shapes: Iterable[UnknownShape]) -> list[UnknownShape]:
    """Record shapes that differ only in nulls, empty lists and optional keys become one, the fullest first."""
    shapes = sorted(shapes, key=_fullest_first)
    merged: list[UnknownShape] = []
    markers = _Markers(shapes)
    for shape in shapes:
        home = _home(shape, merged, markers)
        if home:
            home.leaves |= shape.leaves
            home.count += shape.count
            home.variants |= shape.variants
            home.distinct = {
                path: "file" if within == shape.distinct[path] == "file" else "record"
                for path, within in home.distinct.items()
                if path in shape.distinct
            }
            home.samples = [*home.samples, *shape.samples][:MOST_SAMPLES]
            home.imports = list(dict.fromkeys([*home.imports, *shape.imports]))
        elif len(merged) < MOST_SHAPES:
            merged.append(replace(shape))
    return sorted(merged, key=lambda shape: -shape.count)


def _fullest_first(shape: UnknownShape) -> tuple[int, str]:
    return -len([leaf for leaf in shape.leaves if leaf.type != "null"]), shape.name


class _Markers:
    """Tells keys that say what a record is, as `Cow` and `Hen` do, from keys that records have or lack by chance."""

    def __init__(self, shapes: Sequence[UnknownShape]) -> None:
        self._all = (1 << len(shapes)) - 1
        self._holders: dict[str, int] = defaultdict(int)  # For each key, a bit for each shape that has it.
        for number, shape in enumerate(shapes):
            for leaf in shape.leaves:
                self._holders[key_of(leaf.path, shape.has_header)] |= 1 << number
        self.are_alternatives = cache(self._are_alternatives)

    def _are_alternatives(self, one: str, other: str) -> bool:
        """Whether no record has both, and each that has neither has a third key that never stands beside them."""
        ours, theirs = self._holders[one], self._holders[other]
        if ours & theirs:
            return False
        thirds = (holders for holders in self._holders.values() if not holders & (ours | theirs))
        return reduce(or_, thirds, ours | theirs) == self._all


def _home(shape: UnknownShape, merged: Sequence[UnknownShape], markers: _Markers) -> UnknownShape | None:
    """The one merged shape that is closest. A tie has none, since its mappings would tie as well."""
    ranked = []
    for other in merged:
        if other.format != shape.format or (other.awaits and shape.awaits and other.awaits != shape.awaits):
            continue
        known = other.shape
        difference = compare(shape.leaves, known, shape.has_header)
        clashes = any(types != ("null",) for _, types in difference.changed) or difference.missing
        shared = len(known.types) - len(difference.absent)
        own_keys = product((leaf.path for leaf in difference.new), difference.absent)
        # A table's header is no accident, but records often leave keys out.
        is_alike = not difference.new or (
            not shape.has_header
            and shared > len(difference.new) + len(difference.absent)
            and not any(
                markers.are_alternatives(key_of(ours, False), key_of(theirs, False)) for ours, theirs in own_keys
            )
        )
        if is_alike and not clashes and (shared or not shape.leaves):
            ranked.append(((len(difference.new), difference.distance), other))
    ranked.sort(key=lambda entry: entry[0])
    is_clear = len(ranked) == 1 or (len(ranked) > 1 and ranked[0][0] < ranked[1][0])
    return ranked[0][1] if is_clear else None
