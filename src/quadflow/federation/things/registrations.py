"""The JSON with which adapters register things with VICINITY."""

import json
from collections.abc import Iterator
from typing import Any

from quadflow.errors import DataError
from quadflow.federation.things.json_ld import (
    DATATYPES,
    Node,
    listed,
    live_value,
    mapping,
    member,
    member_mapping,
    segment,
)
from quadflow.federation.vocabulary import ADAPTERS, DESCRIPTIONS, THINGS
from quadflow.rdf.terms import iri_fault

_MARKS = {"core:value": "core:literalValue", "core:timestamp": "core:timeStamp"}


def registrations_in(document: Any) -> Any:
    """What a gateway's list of objects or an adapter's `thing-descriptions` holds. Any other document is as it is."""
    if not isinstance(document, dict):
        return document
    if "error" in document and isinstance(document.get("message"), list):
        return [
            member(member(entry, "id", dict, "an object"), "info", dict, "its `id`") for entry in document["message"]
        ]
    return document.get("thing-descriptions", document)


def registered_thing(thing: Any) -> Node:
    """A thing as a JSON-LD node, for `vocabulary.CONTEXT`."""
    oid = member(thing, "oid", str, "a thing")
    if not oid:
        raise DataError("a thing has an empty `oid`.")
    iri, place = THINGS + segment(oid), f"the thing {oid!r}"
    patterns = [_property(stated, oid, place) for stated in member(thing, "properties", list, place, [])]
    for kind, plural, key in [("wot:Action", "actions", "aid"), ("wot:Event", "events", "eid")]:
        for stated in member(thing, plural, list, place, []):
            name = member(stated, key, str, f"{place}: one of its {plural}")
            patterns.append({"@id": f"{iri}/{plural}/{segment(name)}", "@type": kind, "wot:interactionName": name})
    return {
        "@id": iri,
        "@type": ["wot:Thing", *_terms(thing.get("type"))],
        "wot:thingName": member(thing, "name", str, place, oid),
        "wot:providesInteractionPattern": patterns,
    }


def _terms(names: Any) -> list[str]:
    terms = [str(name) if ":" in str(name) else ADAPTERS + segment(str(name)) for name in listed(names)]
    for term in terms:
        if iri_fault(term):
            raise DataError(f"{term!r} is not the name of a class.")
    return terms


def _property(stated: Any, oid: str, place: str) -> Node:
    pid = member(stated, "pid", str, f"{place}: a property")
    path, place = f"{segment(oid)}/properties/{segment(pid)}", f"{place}, property {pid!r}"
    node: Node = {
        "@id": THINGS + path,
        "@type": "wot:Property",
        "wot:interactionName": pid,
        "sosa:observes": [{"@id": iri} for iri in _terms(stated.get("monitors"))],
    }
    if not ((read_link := member(stated, "read_link", dict, place, {})) or stated.get("read_links")):
        return node
    fields = _fields(member(read_link, "output", dict, place, {}), place)
    # The `href` of a registration is the adapter's own. Everyone else reads through the gateway.
    link = {"@type": "wot:Link", "wot:href": f"/objects/{path}", "wot:hasMediaType": "application/json"}
    marked = list(_marked(fields, "$", place))
    if not any(found["map:predicate"]["@id"] == "core:literalValue" for found in marked):
        named = [field for field in fields if field["name"] == "value"]
        marked += [mapping("core:literalValue", "value", _datatype(field, place)) for field in named[:1]]
    mappings = [*marked, *_members(fields, place)] or [mapping("core:literalValue", "value")]
    return node | {"core:hasValue": live_value(f"{THINGS}{path}/value", DESCRIPTIONS + path, link, mappings)}


def _fields(schema: Node, place: str) -> list[Node]:
    fields: list[Node] = member(member(schema, "item", dict, place, schema), "field", list, place, [])
    for field in fields:
        member(field, "name", str, f"{place}: a field")
    return fields


def _inner(field: Node, place: str) -> list[Node]:
    return _fields(member(field, "schema", dict, place, {}), place)


def _datatype(field: Node, place: str) -> str | None:
    kind = member(member(field, "schema", dict, place, {}), "type", str, place, "")
    return "xsd:double" if kind == "double" else DATATYPES.get(kind)


def _marked(fields: list[Node], path: str, place: str) -> Iterator[Node]:
    for field in fields:
        if predicate := _MARKS.get(member(field, "predicate", str, place, "")):
            yield mapping(predicate, field["name"], _datatype(field, place), path)
        inner = _inner(field, place)
        inner_path = f"{path}[{json.dumps(field['name'])}]"
        if inner and field["schema"].get("type") == "array":
            inner_path += "[*]"
        yield from _marked(inner, inner_path, place)


def _members(fields: list[Node], place: str) -> list[Node]:
    return [
        member_mapping(field["name"], _datatype(field, place), _members(_inner(field, place), place))
        for field in fields
    ]
