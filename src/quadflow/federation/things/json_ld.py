"""What the two JSON forms of description have in common. Both become JSON-LD in VICINITY's vocabulary."""

import re
from functools import lru_cache
from typing import Any
from urllib.parse import quote

from quadflow.core.messages import excerpt
from quadflow.errors import DataError
from quadflow.federation.vocabulary import KEY

Node = dict[str, Any]

DATATYPES = {"string": "xsd:string", "integer": "xsd:integer", "number": "xsd:double", "boolean": "xsd:boolean"}


def segment(name: str) -> str:
    """A name as one step of a path."""
    return quote(name, safe="").replace(".", "%2E") if not name.strip(".") else quote(name, safe="")


def listed(value: Any) -> list[Any]:
    return [] if value is None else value if isinstance(value, list) else [value]


def member(holder: Any, key: str, kind: type, place: str, default: Any = None) -> Any:
    """Raises `DataError` unless the member is of that kind, or is absent and has a default."""
    if not isinstance(holder, dict):
        raise DataError(f"{place} must be an object, not {excerpt(holder)}.")
    if (value := holder.get(key)) is None:
        if alike := [name for name in holder if name != key and _folded(name) == _folded(key)]:
            raise DataError(f"{place} has `{alike[0]}`. Write it as `{key}`.")
        if default is None:
            raise DataError(f"{place} has no `{key}`.")
        return default
    if not isinstance(value, kind):
        wanted = {"str": "a text", "list": "a list", "dict": "an object"}[kind.__name__]
        raise DataError(f"{place}: `{key}` must be {wanted}, not {excerpt(value)}.")
    return value


def mapping(predicate: str, key: str | None, datatype: str | None = None, path: str | None = None) -> Node:
    """VICINITY reads the key `None` as no key, so a member of that name goes into the path."""
    if key == "None":
        key, path = None, f"{path or '$'}.None"
    return {
        "@type": "map:Mapping",
        "map:predicate": {"@id": predicate},
        "map:key": key,
        "map:jsonPath": path,
        "map:targetDatatype": {"@id": datatype} if datatype else None,
    }


def member_mapping(key: str, datatype: str | None, nested: list[Node]) -> Node:
    """A member under the predicate `key:NAME`. One with members of its own is a node, or one for each item."""
    mapped = mapping(KEY + quote(key, safe=""), key, None if nested else datatype)
    return mapped | {"map:valuesTransformedBy": _description(nested, None)} if nested else mapped


def live_value(iri: str, description: str, link: Node, mappings: list[Node]) -> Node:
    described = {"@id": description, "core:describes": {"@id": iri}, **_description(mappings, link)}
    return {"@id": iri, "@type": "core:Value", "core:isDescribedBy": described}


def _description(mappings: list[Node], link: Node | None) -> Node:
    access = {"@type": "map:AccessMapping", "map:mapsResourcesFrom": link, "map:hasMapping": mappings}
    return {"@type": "core:ThingDescription", "map:hasAccessMapping": access}


@lru_cache(maxsize=1024)  # Descriptions repeat a few keys thousands of times.
def _folded(key: str) -> str:
    return re.sub(r"(?<=.)[_-]", "", key.lower())  # `_id` and `_links` are other systems' own.
