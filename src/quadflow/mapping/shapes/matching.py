"""Which mappings cover a record's shape."""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from quadflow.mapping.model import Mapping, Shape
from quadflow.records.paths import field_path
from quadflow.records.tables import fold

if TYPE_CHECKING:
    from quadflow.records.batch import Leaf

ANY = "any"
Distance = tuple[int, int, int]


@cache
def key_of(path: str, has_header: bool) -> str:
    """A path as shapes compare it. One value and a list of them are mapped alike, so they are alike here."""
    return fold(field_path(path).column) if has_header else path.replace("[]", "").removeprefix(".") or "$"


def is_within(key: str, outer: str) -> bool:
    return key == outer or outer == "$" or key.startswith((f"{outer}.", f"{outer}[", f"{outer}/"))


def digest(leaves: Iterable["Leaf"]) -> str:
    """A short name for a shape: the hash of its keys with their types."""
    return hashlib.sha256(repr(sorted((leaf.path, type_of(leaf)) for leaf in leaves)).encode()).hexdigest()[:10]


def type_of(leaf: "Leaf") -> str:
    """As a shape states it."""
    return f"={leaf.value}" if leaf.value is not None else "string" if leaf.type == "text" else leaf.type


@dataclass(frozen=True)
class Comparison:
    """How a record differs from a shape."""

    new: list["Leaf"]  # Keys with a value that the shape lacks.
    changed: list[tuple["Leaf", tuple[str, ...]]]  # Keys of another type, with the types that the shape has.
    missing: list[str]  # Required keys without a value.
    absent: list[str]  # Optional keys that are not there, even as null.
    distance: Distance

    @property
    def covers(self) -> bool:
        return not (self.new or self.changed or self.missing)


def compare(leaves: Collection["Leaf"], shape: Shape, has_header: bool) -> Comparison:
    allowed: dict[str, tuple[str, ...]] = {}
    for path, types in shape.types:
        allowed[key_of(path, has_header)] = allowed.get(key_of(path, has_header), ()) + types
    open_keys = [key for key, types in allowed.items() if ANY in types]
    filled: set[str] = set()
    empty: set[str] = set()
    new, changed, strange = [], [], 0
    for leaf in sorted(leaves, key=lambda leaf: (leaf.path, type_of(leaf))):
        key = key_of(leaf.path, has_header)
        if leaf.type == "null":
            under = {own for own in allowed if is_within(own, key)}
            empty |= under
            strange += not under and not any(is_within(key, outer) for outer in open_keys)
        elif outer := [own for own in open_keys if is_within(key, own)]:
            filled.update(outer)
        elif key not in allowed:
            new.append(leaf)
        else:
            filled.add(key)
            if not _fits(leaf, allowed[key]):
                changed.append((leaf, allowed[key]))
    spelled = {key_of(path, has_header): path for path, _ in shape.types}
    fixed = [key for key, types in allowed.items() if all(own.startswith("=") for own in types)]
    required = {*fixed, *(key_of(path, has_header) for path in shape.required)}
    missing = [spelled.get(key, key) for key in sorted(required) if not any(is_within(own, key) for own in filled)]
    absent = [spelled[key] for key in allowed if key not in filled | empty | required]
    if has_header and 2 * len(absent) >= len(allowed):  # Records leave keys out, but this is another table.
        missing, absent = [*missing, *absent], []
    # A stated value is closer than its type, and a key that is always null closer than one that is null this time.
    loose = sum(allowed[key] != ("null",) for key in empty - filled) - len(fixed)
    return Comparison(new, changed, missing, absent, (strange, len(absent), loose))


def _fits(leaf: "Leaf", types: tuple[str, ...]) -> bool:
    if leaf.type in types or f"={leaf.value}" in types:
        return True
    return leaf.type == "text" and any(not own.startswith("=") and own != "null" for own in types)


def covering(leaves: Collection["Leaf"], mappings: Sequence[Mapping], has_header: bool) -> list[Mapping]:
    """The mappings with the closest shape that covers the record. Several different shapes mean a tie."""
    comparisons = [(compare(leaves, mapping.shape, has_header), mapping) for mapping in mappings if mapping.shape]
    fitting = [(comparison.distance, mapping) for comparison, mapping in comparisons if comparison.covers]
    closest = min((distance for distance, _ in fitting), default=None)
    return [mapping for distance, mapping in fitting if distance == closest]


def is_tie(mappings: Sequence[Mapping]) -> bool:
    return len({frozenset(mapping.shape.types) for mapping in mappings if mapping.shape}) > 1
