"""Where the next fetch of an incremental source starts.

Records do not become visible in the order of their keys: a slow transaction commits an early key late, and a typo
puts a key far ahead. So a fetch starts some way before the greatest key, and never in the future.
"""

import math
import time
from bisect import bisect_right
from collections.abc import Callable, Collection
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any, Literal, NamedTuple

import msgspec

from quadflow.core.messages import excerpt
from quadflow.errors import DataError
from quadflow.rdf.literals.moments import parse_moment
from quadflow.rdf.literals.numbers import parse_number

Key = int | float | Decimal | str | date | datetime

LOOK_BACK_SECONDS = 3600
LOOK_BACK_KEYS = 1000
_HOURS_SINCE_1970 = 500_000  # Roughly. A Unix time divided by it is an hour, whether it counts seconds or less.
# By the tag that is stored. A datetime is also a date, so it comes first.
_TYPES = {"int": int, "float": float, "Decimal": Decimal, "str": str, "datetime": datetime, "date": date}
_PARSERS: dict[str, Callable[[str], Key]] = {
    "int": int,
    "float": float,
    "Decimal": Decimal,
    "str": str,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
}


class Watermark(msgspec.Struct, frozen=True):
    """A key as the source gave it, so that the source can read it back."""

    type: str
    value: str

    @classmethod
    def at(cls, key: Key) -> "Watermark":
        return cls(next(tag for tag, key_type in _TYPES.items() if isinstance(key, key_type)), str(key))

    @property
    def key(self) -> Key:
        return _PARSERS[self.type](self.value)

    @property
    def is_future(self) -> bool:
        position = position_of(self.key)
        return position.scale == "time" and bool(position.value > time.time())


class Position(NamedTuple):
    """What a key is ordered by. APIs send numbers and times as text, whose order as text is not theirs."""

    scale: Literal["number", "time", "text"]
    value: Any


def position_of(key: object) -> Position:
    if isinstance(key, str):
        if (number := parse_number(key)) is not None:
            return Position("number", number)
        if (moment := _moment(key)) is None:
            return Position("text", key)
        key = moment
    if isinstance(key, datetime):
        return Position("time", (key if key.tzinfo else key.replace(tzinfo=UTC)).timestamp())
    if isinstance(key, date):
        return Position("time", datetime(key.year, key.month, key.day, tzinfo=UTC).timestamp())
    if isinstance(key, int | float | Decimal) and not isinstance(key, bool) and math.isfinite(key):
        return Position("number", key)
    raise DataError(f"a record has {excerpt(key)} as its incremental key, which must be a number, date or text")


def _moment(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text)  # Nearly all keys are ISO 8601, and this is far quicker.
    except ValueError:
        return parse_moment(text)


def _greatest_first(keys: Collection[Any]) -> list[Any] | None:
    """The distinct keys, if they are so alike that Python's order is theirs, offsets aside."""
    types = set(map(type, keys))
    if len(types) > 1 or not types <= {int, str, date, datetime} or (str in types and len(set(map(len, keys))) > 1):
        return None
    return sorted(dict.fromkeys(keys), reverse=True)


class RecentKeys:
    """The greatest keys of one fetch: those within the look-back, and the last one before it."""

    def __init__(self, look_back: int | None) -> None:
        self._look_back = look_back
        self._now = time.time()
        self._scale: str | None = None
        self._example: Key | None = None
        self._keys: dict[Any, Key] = {}  # By the value of their position.

    def add(self, keys: Collection[Key]) -> None:
        ordered = _greatest_first(keys)
        greatest = None
        for number, key in enumerate(ordered or keys):
            scale, value = position_of(key)
            if self._scale is None:
                self._scale, self._example = scale, key
            if scale != self._scale:
                raise DataError(f"the incremental keys {excerpt(key)} and {excerpt(self._example)} cannot be compared")
            if scale == "time" and value > self._now:
                continue
            self._keys[value] = key
            greatest = value if greatest is None else greatest
            # Parsing every key would take as long as fetching it. One that is missed only makes the next fetch longer.
            if ordered and (number if scale == "text" else greatest - value) > self._look_back_from(greatest):
                break
        before, within = self._split()
        self._keys = {value: self._keys[value] for value in [*before[-1:], *within]}

    def last_before_look_back(self) -> Watermark | None:
        before, _ = self._split()
        return Watermark.at(self._keys[before[-1]]) if before else None

    def first_within_look_back(self) -> Watermark | None:
        before, within = self._split()
        values = within or before[-1:]
        return Watermark.at(self._keys[values[0]]) if values else None

    def _split(self) -> tuple[list[Any], list[Any]]:
        values = sorted(self._keys)
        if not values:
            return [], []
        look_back = self._look_back_from(values[-1])
        if self._scale == "text":
            edge = max(len(values) - look_back, 0)
        else:
            edge = bisect_right(values, values[-1] - look_back)
        return values[:edge], values[edge:]

    def _look_back_from(self, greatest: Any) -> int:
        if self._look_back is not None:
            return self._look_back
        if self._scale == "time":
            return LOOK_BACK_SECONDS
        if self._scale == "number":
            return max(LOOK_BACK_KEYS, int(greatest) // _HOURS_SINCE_1970)
        return LOOK_BACK_KEYS
