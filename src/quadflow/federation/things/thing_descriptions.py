"""W3C Thing Descriptions 1.0 and 1.1. They are read as JSON, so no context is ever fetched."""

import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urljoin, urlsplit

from quadflow.core.messages import suggest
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
from quadflow.federation.vocabulary import IDENTIFIER, TD
from quadflow.rdf.terms import iri_fault

CONTEXTS = ("https://www.w3.org/2019/wot/td/v1", "https://www.w3.org/2022/wot/td/v1.1")
_DRAFT_CONTEXT = "https://www.w3.org/ns/wot-next/td"
_SCHEMES = {
    "basic": "Basic",
    "digest": "Digest",
    "bearer": "Bearer",
    "apikey": "APIKey",
    "oauth2": "OAuth2",
    "psk": "PSK",
    "auto": "Auto",
}


def is_thing_description(value: Any) -> bool:
    """Raises `DataError` for a Thing Description of a version that is not read."""
    if not isinstance(value, dict):
        return False
    contexts = listed(value.get("@context"))
    if any(context in CONTEXTS for context in contexts):
        return True
    if _DRAFT_CONTEXT in contexts:
        raise DataError("it is a Thing Description 2.0, which is a draft. Only 1.0 and 1.1 are read.")
    if "securityDefinitions" in value:
        raise DataError("its `@context` must name Thing Description 1.0 or 1.1.")
    return False


def described_thing(thing: Node, default_id: str) -> tuple[Node, Node]:
    """A thing as a JSON-LD node for `vocabulary.CONTEXT`, and a document with what it says in other vocabularies.

    The node is in VICINITY's terms as well as W3C's, so that one query spans things of both kinds.
    """
    if "tm:ThingModel" in listed(thing.get("@type")):
        raise DataError("it is a Thing Model: a template, not a thing that can be reached.")
    inline = [context for context in listed(thing["@context"]) if isinstance(context, dict)]
    stated_id = member(thing, "id", str, "the thing", default_id)
    prefix, _, rest = stated_id.partition(":")
    namespaces = [
        context[prefix] for context in inline if isinstance(context.get(prefix), str) and not rest.startswith("//")
    ]
    iri = namespaces[-1] + rest if namespaces else stated_id
    if fault := iri_fault(iri):
        raise DataError(f"the thing's id {iri!r} is not an IRI: {fault}.")
    title, base = member(thing, "title", str, "the thing"), member(thing, "base", str, "the thing", "")
    member(thing, "securityDefinitions", dict, "the thing")
    if not thing.get("security"):
        raise DataError("the thing has no `security`.")
    node: Node = {
        "@id": iri,
        "@type": ["td:Thing", "wot:Thing"],
        IDENTIFIER[1:-1]: stated_id if namespaces else None,
        "td:title": title,
        "wot:thingName": title,
        "td:description": member(thing, "description", str, "the thing", "") or None,
        "td:hasLink": [_link(link, base) for link in member(thing, "links", list, "the thing", [])],
        "wot:providesInteractionPattern": [],
    }
    annotations = [_annotations(iri, thing)]
    for kind, plural in [("Property", "properties"), ("Action", "actions"), ("Event", "events")]:
        for name, stated in member(thing, plural, dict, "the thing", {}).items():
            place, affordance = f"the {kind.lower()} {name!r}", f"{iri}/{plural}/{segment(name)}"
            pattern = {
                "@id": affordance,
                "@type": [f"td:{kind}Affordance", f"wot:{kind}"],
                "td:name": name,
                "wot:interactionName": name,
                "td:title": member(stated, "title", str, place, "") or None,
                "td:description": member(stated, "description", str, place, "") or None,
                "schema:unitCode": member(stated, "unit", str, place, "") or None,
                "core:hasValue": _value(affordance, stated, thing, place) if kind == "Property" else None,
            }
            node["wot:providesInteractionPattern"].append(pattern)
            node.setdefault(f"td:has{kind}Affordance", []).append({"@id": affordance})
            annotations.append(_annotations(affordance, stated))
    context = [{"@vocab": TD, "td": TD}, *inline]
    return node, {"@context": context, "@graph": annotations}


def _annotations(iri: str, stated: Node) -> Node:
    """The types of a thing or affordance, and its members that come from other vocabularies."""
    return {"@id": iri, **{key: value for key, value in stated.items() if ":" in key or key == "@type"}}


def _resolved(base: str, href: str) -> str:
    """`urljoin` leaves an address relative under a scheme that it does not know, such as coap."""
    joined = urljoin(base, href)
    return joined if urlsplit(joined).scheme or not urlsplit(base).scheme else f"{base.rstrip('/')}/{href.lstrip('/')}"


def _link(link: Any, base: str) -> Node:
    target = _resolved(base, member(link, "href", str, "a link"))
    relation = member(link, "rel", str, "a link", "") or None
    return {"hctl:hasTarget": target if iri_fault(target) else {"@id": target}, "hctl:hasRelationType": relation}


@dataclass(frozen=True)
class _Candidate:
    link: Node
    is_http: bool
    is_json: bool


def _value(iri: str, stated: Node, thing: Node, place: str) -> Node | None:
    """A property's live value, read by the first of its forms that has plain HTTP and JSON, or else by the best."""
    variables = member(thing, "uriVariables", dict, place, {}) | member(stated, "uriVariables", dict, place, {})
    links: list[_Candidate] = []
    for form in member(stated, "forms", list, place):
        href = _expanded(member(form, "href", str, f"{place}: a form"), variables)
        operations = listed(form.get("op"))
        is_readable = "readproperty" in operations if operations else not stated.get("writeOnly")
        if not is_readable:
            continue
        media_type = member(form, "contentType", str, place, "application/json")
        link = {
            "@type": "wot:Link",
            "wot:href": _resolved(thing.get("base") or "", href),
            "wot:hasMediaType": member(
                member(form, "response", dict, place, {}), "contentType", str, place, media_type
            ),
            "htv:methodName": member(form, "htv:methodName", str, place, "GET"),
            "td:hasSecurityConfiguration": _security(form.get("security") or thing["security"], thing, ()),
        }
        is_foreign = urlsplit(link["wot:href"]).scheme not in ("http", "https", "") or "subprotocol" in form
        links.append(_Candidate(link, not is_foreign, "json" in link["wot:hasMediaType"]))
    if not links:
        return None
    link = max(links, key=lambda candidate: (candidate.is_http, candidate.is_json)).link
    members = _members(stated, place) if "json" in link["wot:hasMediaType"] else []
    whole = mapping("core:literalValue", None, DATATYPES.get(str(stated.get("type"))))
    if members and stated.get("type") == "array":
        members = [member_mapping("item", None, members) | {"map:key": None}]
    elif stated.get("type") == "array" or not whole["map:targetDatatype"]:
        whole["map:targetDatatype"] = {"@id": "rdf:JSON"}
    return live_value(f"{iri}/value", f"{iri}/description", link, members or [whole])


def _members(schema: Any, place: str) -> list[Node]:
    items = schema.get("items")
    members = member(items if isinstance(items, dict) else schema, "properties", dict, place, {})
    found = []
    for key in members:
        inner = member(members, key, dict, place)
        found.append(member_mapping(key, DATATYPES.get(str(inner.get("type"))), _members(inner, place)))
    return found


def _expanded(href: str, variables: Node) -> str:
    """An RFC 6570 template with its variables' defaults. A path that lacks one keeps its braces, and is not read."""
    schemas = {name: schema for name, schema in variables.items() if isinstance(schema, dict)}
    values = {name: schema[key] for name, schema in schemas.items() for key in ("default", "const") if key in schema}
    texts = {
        name: quote(str(value).lower() if isinstance(value, bool) else str(value), "") for name, value in values.items()
    }

    def expand(found: re.Match[str]) -> str:
        operator, names = found[1], found[2].split(",")
        if not operator:
            return ",".join(map(texts.__getitem__, names)) if texts.keys() >= set(names) else found[0]
        pairs = [f"{name}={texts[name]}" for name in names if name in texts]
        return operator + "&".join(pairs) if pairs else ""

    return re.sub(r"\{([?&]?)([^{}]*)\}", expand, href)


def _security(names: Any, thing: Node, within: tuple[str, ...]) -> list[Node]:
    """The schemes that all apply. Of a choice, it is the one that asks least."""
    definitions, found = thing["securityDefinitions"], []
    for name in map(str, listed(names)):
        if name not in definitions or name in within:
            raise DataError(f"the security scheme {name!r} is not defined.{suggest(name, definitions.keys() - {name})}")
        stated, place = definitions[name], f"the security scheme {name!r}"
        scheme = member(stated, "scheme", str, place)
        if scheme == "combo":
            found += _security(stated.get("allOf"), thing, (*within, name))
            options = [_security(option, thing, (*within, name)) for option in listed(stated.get("oneOf"))]
            fewest = min(options, key=len, default=[])
            found += fewest
        elif scheme != "nosec":
            details = {f"wotsec:{key}": stated.get(key) for key in ("in", "name", "flow", "token", "scopes")}
            found.append({"@type": f"wotsec:{_SCHEMES.get(scheme, segment(scheme))}SecurityScheme", **details})
    return found
