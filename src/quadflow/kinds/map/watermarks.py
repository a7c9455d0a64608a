"""How far an incremental source has been read."""

import hashlib
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from quadflow.errors import DataError

_TYPES: dict[str, Any] = {
    "int": int,
    "float": float,
    "Decimal": Decimal,
    "str": str,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
}


@dataclass
class Watermark:
    """Fetches start at the greatest key seen, not after it, since more records may have come with that same key."""

    start: Any = None
    _seen: frozenset[str] = frozenset()  # The records that had the key `start`.
    _top: Any = None
    _at_top: set[str] = field(default_factory=set)

    @classmethod
    def from_json(cls, stored: dict[str, Any] | None) -> "Watermark":
        if not stored:
            return cls()
        value = _TYPES[stored["type"]](stored["value"])
        return cls(value, frozenset(stored["seen"]), value, set(stored["seen"]))

    def to_json(self) -> dict[str, Any] | None:
        if self._top is None:
            return None
        return {"type": type(self._top).__name__, "value": str(self._top), "seen": sorted(self._at_top)}

    def admits(self, key: Any, record: bytes) -> bool:
        """Whether a record is new. Moves the mark."""
        if type(key).__name__ not in _TYPES:
            raise DataError(f"a record has {key!r} as its incremental key, which must be a number, date or text")
        try:
            is_old = self.start is not None and _ordered(key) < _ordered(self.start)
            if self._top is None or _ordered(key) > _ordered(self._top):
                self._top, self._at_top = key, set()
        except TypeError:
            raise DataError(f"the incremental keys {key!r} and {self._top!r} cannot be compared") from None
        digest = hashlib.sha256(record).hexdigest()[:16]
        if _ordered(key) == _ordered(self._top):
            self._at_top.add(digest)
        return not is_old and digest not in self._seen


def _ordered(key: Any) -> Any:
    """APIs send numbers and moments as text, whose order as text is not theirs."""
    if not isinstance(key, str):
        return key
    if key.isdecimal():
        return int(key)
    try:
        return datetime.fromisoformat(key)
    except ValueError:
        return key
