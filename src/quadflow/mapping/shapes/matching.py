"""Comparing a record with a record shape, and finding the mappings that cover it."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from quadflow.core.hashing import fingerprint
from quadflow.mapping.model import Mapping, RecordShape
from quadflow.records.batch import Leaf
from quadflow.records.headers import fold
from quadflow.records.paths import field_path

ANY = "any"


class Distance(NamedTuple):
    """How loosely a record shape covers a record. The fields are compared in this order."""

    strange_nulls: int  # Keys that are null in the record, and unknown to the shape.
    absent: int
    looseness: int  # A stated value is closer than its type, and a key that is always null closer than another.


class ChangedKey(NamedTuple):
    leaf: Leaf
    allowed: tuple[str, ...]  # The types that the shape has for the key.


@dataclass(frozen=True)
class ShapeDifference:
    """How a record differs from a record shape."""

    new: list[Leaf]  # Keys with a value that the shape lacks.
    changed: list[ChangedKey]  # Keys with a value of another type.
    missing: list[str]  # Required keys without a value.
    absent: list[str]  # Optional keys that are not there, even as null.
    distance: Distance

    @property
    def covers(self) -> bool:
        return not (self.new or self.changed or self.missing)


@cache
def key_of(path: str, has_header: bool) -> str:
    """A path as record shapes compare it. One value and a list of them are mapped alike, so they are alike here."""
    return fold(field_path(path).column) if has_header else path.replace("[]", "").removeprefix(".") or "$"


def is_within(key: str, outer: str) -> bool:
    return key == outer or outer == "$" or key.startswith((f"{outer}.", f"{outer}[", f"{outer}/"))


def short_name(leaves: Iterable[Leaf]) -> str:
    """A name for a record shape: the hash of its keys with their types."""
    return fingerprint(sorted(map(sort_key, leaves)))[:10]


def sort_key(leaf: Leaf) -> tuple[str, str]:
    return leaf.path, type_of(leaf)


def type_of(leaf: Leaf) -> str:
    """A key's type as a record shape states it."""
    if leaf.value is not None:
        return f"={leaf.value}"
    return "string" if leaf.type == "text" else leaf.type


def compare(leaves: Collection[Leaf], shape: RecordShape, has_header: bool) -> ShapeDifference:
    allowed: dict[str, tuple[str, ...]] = {}
    for path, types in shape.types:
        allowed[key_of(path, has_header)] = allowed.get(key_of(path, has_header), ()) + types
    open_keys = [key for key, types in allowed.items() if ANY in types]
    filled: set[str] = set()
    empty: set[str] = set()
    new, changed, strange_nulls = [], [], 0
    for leaf in sorted(leaves, key=sort_key):
        key = key_of(leaf.path, has_header)
        open_above = [outer for outer in open_keys if is_within(key, outer)]
        if leaf.type == "null":
            below = {inner for inner in allowed if is_within(inner, key)}
            empty |= below
            if not below and not open_above:
                strange_nulls += 1
        elif open_above:
            filled.update(open_above)
        elif key not in allowed:
            new.append(leaf)
        else:
            filled.add(key)
            if not _fits(leaf, allowed[key]):
                changed.append(ChangedKey(leaf, allowed[key]))
    spelled = {key_of(path, has_header): path for path, _ in shape.types}
    fixed = [key for key, types in allowed.items() if all(name.startswith("=") for name in types)]
    required = {*fixed, *(key_of(path, has_header) for path in shape.required)}
    missing = [spelled.get(key, key) for key in sorted(required) if not any(is_within(found, key) for found in filled)]
    absent = [spelled[key] for key in allowed if key not in filled | empty | required]
    if has_header and 2 * len(absent) >= len(allowed):  # Records leave keys out, but this is another table.
        missing, absent = [*missing, *absent], []
    null_this_time = [key for key in empty - filled if allowed[key] != ("null",)]
    distance = Distance(strange_nulls, len(absent), len(null_this_time) - len(fixed))
    return ShapeDifference(new, changed, missing, absent, distance)


def _fits(leaf: Leaf, types: tuple[str, ...]) -> bool:
    if leaf.type in types or f"={leaf.value}" in types:
        return True
    return leaf.type == "text" and any(not name.startswith("=") and name != "null" for name in types)


def covering(leaves: Collection[Leaf], mappings: Sequence[Mapping], has_header: bool) -> list[Mapping]:
    """The mappings with the closest record shape that covers the record. Several different shapes mean a tie."""
    differences = [(compare(leaves, mapping.shape, has_header), mapping) for mapping in mappings if mapping.shape]
    fitting = [(difference.distance, mapping) for difference, mapping in differences if difference.covers]
    closest = min((distance for distance, _ in fitting), default=None)
    return [mapping for distance, mapping in fitting if distance == closest]


def is_tie(mappings: Sequence[Mapping]) -> bool:
    return len({frozenset(mapping.shape.types) for mapping in mappings if mapping.shape}) > 1
