"""The hash by which DeepLynx names a record shape. It is only shown, since unlike shapes can share one."""

import base64
import hashlib
from collections.abc import Collection, Iterator
from decimal import Decimal
from typing import Any


def shape_hash(record: Any, stop_nodes: Collection[str] = (), value_nodes: Collection[str] = ()) -> str:
    members = dict(_flattened(_members(_without(record, stop_nodes)), ""))
    tokens = sorted(token.encode("utf-16-be", "surrogatepass") for token in _tokens(members, value_nodes))
    text = b"".join(tokens).decode("utf-16-be", "replace")
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _without(value: Any, names: Collection[str]) -> Any:
    if isinstance(value, dict):
        return {key: _without(member, names) for key, member in value.items() if key not in names}
    return [_without(item, names) for item in value] if isinstance(value, list) else value


def _members(value: Any) -> dict[str, Any]:
    """The members of a value, as JavaScript enumerates them."""
    if isinstance(value, list | str):
        return {str(index): item for index, item in enumerate(value)}
    return value if isinstance(value, dict) else {}


def _flattened(members: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in members.items():
        if isinstance(value, dict) and value:
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _tokens(members: dict[str, Any], value_nodes: Collection[str]) -> Iterator[str]:
    for key, value in members.items():
        kind = {bool: "boolean", int: "number", float: "number", str: "string"}.get(type(value), "object")
        yield f"{key}:{javascript_text(value) if key in value_nodes else kind}"
        if isinstance(value, list) and value and isinstance(value[0], dict | list):
            yield from _tokens({name: member for item in value for name, member in _members(item).items()}, value_nodes)


def javascript_text(value: Any) -> str:
    """What JavaScript's `String(value)` gives."""
    if isinstance(value, list):
        return ",".join("" if item is None else javascript_text(item) for item in value)
    if isinstance(value, float):
        number = Decimal(repr(value)).normalize()
        return format(number + 0, "f" if not value or 1e-6 <= abs(value) < 1e21 else "e")
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return "[object Object]" if isinstance(value, dict) else str(value)
