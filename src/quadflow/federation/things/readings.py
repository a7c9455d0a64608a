"""Access mappings: where a thing's values are read, and which statements they can become."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple
from urllib.parse import unquote, urlsplit

from pyoxigraph import RdfFormat

from quadflow.errors import DataError
from quadflow.federation import vocabulary as v
from quadflow.rdf.terms import text_of
from quadflow.rdf.vocabulary import RDF_TYPE
from quadflow.records.jsonpath import json_path
from quadflow.records.paths import FieldPath, Query

Statements = dict[str, dict[str, list[str]]]  # Objects, by subject and predicate.
MOST_NESTING = 20


@dataclass(frozen=True)
class Scheme:
    """How a credential is sent. The secret itself comes from a connection."""

    kind: str
    place: str | None = None
    name: str | None = None
    token_url: str | None = None  # Only for OAuth's client credentials flow.
    scopes: tuple[str, ...] = ()


@dataclass(frozen=True)
class ThingLink:
    href: str
    media_type: str = "application/json"
    method: str = "GET"
    security: tuple[Scheme, ...] = ()

    @cached_property
    def oid(self) -> str | None:
        """The thing that a gateway would pass this call on to."""
        path = posixpath.normpath(re.sub("%2e", ".", urlsplit(self.href).path, flags=re.IGNORECASE))
        found = re.search(r"(?:^|/)objects/([^/]+)/properties/", path)
        return unquote(found[1]) if found else None

    @property
    def obstacle(self) -> str | None:
        """Why quadflow cannot read this link, if so."""
        if (scheme := urlsplit(self.href).scheme) not in ("http", "https", ""):
            return f"it is reached by {scheme}, not by HTTP"
        if "{" in self.href or self.href.startswith("$"):
            return "its address has a variable without a default"
        return None if self.method in ("GET", "POST") else f"the method {self.method} does not read"


@dataclass(frozen=True)
class ValueMapping:
    """A `map:Mapping`: which values of a reply become objects of which predicates."""

    predicates: tuple[str, ...]
    path: FieldPath | None
    key: str | None
    datatype: str | None
    is_iri: bool
    cls: str | None
    nested: tuple["ValueMapping", ...] | None


class Offer(NamedTuple):
    """A kind of statement that a reply may give: about the described resource, a new node, or any other."""

    about: Literal["resource", "new", "any"]
    predicate: str
    object: str | None = None  # Where it is known beforehand.


@dataclass(frozen=True, eq=False)
class Reading:
    """A live value: the link at which it is read, and how the reply becomes statements about `subject`."""

    subject: str
    nodes: frozenset[str]  # The nodes that describe it. Only who may see them all may read it.
    link: ThingLink
    mappings: tuple[ValueMapping, ...]

    @cached_property
    def syntax(self) -> str | None:
        """The RDF syntax of the reply, if it is merged as it is and so may state anything."""
        is_plain = self.link.media_type in ("application/json", "text/plain")
        syntax = None if self.mappings or is_plain else RdfFormat.from_media_type(self.link.media_type)
        if syntax == RdfFormat.N3:  # Servers label Turtle so.
            return "ttl"
        return syntax.file_extension if syntax else None

    @cached_property
    def offers(self) -> frozenset[Offer]:
        return _offers(self.mappings)


def _offers(mappings: tuple[ValueMapping, ...], about: Literal["resource", "new"] = "resource") -> frozenset[Offer]:
    found = {Offer(about, predicate) for mapping in mappings for predicate in mapping.predicates}
    for mapping in mappings:
        if mapping.nested is not None:
            found |= _offers(mapping.nested, "new")
        if mapping.cls:
            found.add(Offer("any" if mapping.nested is None else "new", RDF_TYPE, mapping.cls))
    return frozenset(found)


class AccessMappings:
    """Reads `map:AccessMapping`s out of the statements of descriptions. Raises `DataError` for a bad one."""

    def __init__(self, statements: Statements) -> None:
        self._statements = statements

    def readings(self, subject: str, description: str) -> Iterator[Reading]:
        for access in self._all(description, v.HAS_ACCESS):
            mappings = self._mappings(access, 0)
            if not (links := self._all(access, v.FROM)):
                raise DataError("an access mapping has no map:mapsResourcesFrom.")
            for node in links:
                reading = Reading(subject, frozenset([subject, description, access, node]), self._link(node), mappings)
                if not mappings and not reading.syntax:
                    raise DataError(f"a link to {reading.link.media_type} needs a map:hasMapping.")
                yield reading

    def _link(self, node: str) -> ThingLink:
        if not (href := self._text(node, v.HREF)):
            raise DataError("a link has no wot:href.")
        try:
            urlsplit(href)
        except ValueError as error:
            raise DataError(f"a wot:href is not an address: {error}.") from None
        media_type = self._text(node, f"<{v.WOT}hasMediaType>") or self._text(node, f"<{v.WOT}mediaType>")
        return ThingLink(
            href,
            (media_type or "application/json").partition(";")[0].strip().lower(),
            (self._text(node, f"<{v.HTV}methodName>") or "GET").upper(),
            tuple(map(self._scheme, self._all(node, v.SECURITY))),
        )

    def _scheme(self, node: str) -> Scheme:
        kind = (self._text(node, RDF_TYPE) or "Auto").removeprefix(v.WOTSEC).removesuffix("SecurityScheme").lower()
        place, name, flow, token = (self._text(node, f"<{v.WOTSEC}{key}>") for key in ("in", "name", "flow", "token"))
        scopes = tuple(map(text_of, self._all(node, f"<{v.WOTSEC}scopes>")))
        return Scheme(kind, place, name, token if flow in ("client", "client_credentials") else None, scopes)

    def _mappings(self, access: str, depth: int) -> tuple[ValueMapping, ...]:
        if depth > MOST_NESTING:
            raise DataError(f"map:valuesTransformedBy leads in a circle, or more than {MOST_NESTING} levels deep.")
        return tuple(self._mapping(node, depth) for node in self._all(access, v.HAS_MAPPING))

    def _mapping(self, node: str, depth: int) -> ValueMapping:
        predicates = self._all(node, f"<{v.MAP}predicate>")
        if not predicates or not all(predicate.startswith("<") for predicate in predicates):
            raise DataError("a mapping needs an IRI as its map:predicate.")
        path, key, datatype, cls = (
            self._text(node, f"<{v.MAP}{name}>") for name in ("jsonPath", "key", "targetDatatype", "targetClass")
        )
        accesses = [
            access
            for description in self._all(node, v.TRANSFORMED_BY)
            for access in self._all(description, v.HAS_ACCESS)
        ]
        if self._all(node, v.TRANSFORMED_BY) and not accesses:
            raise DataError("map:valuesTransformedBy names a description without a map:hasAccessMapping.")
        nested = (
            tuple(inner for access in accesses for inner in self._mappings(access, depth + 1)) if accesses else None
        )
        is_iri = f"<{v.MAP}ObjectPropertyMapping>" in self._all(node, RDF_TYPE)
        try:
            steps = json_path(path) if path else None
        except ValueError as error:
            raise DataError(f"{error}.") from None
        # A description may come from anywhere, and a filter's pattern can take any time.
        if steps and any(isinstance(step, Query) for step in steps.steps):
            raise DataError(f"the map:jsonPath {path!r} goes beyond names, indexes and wildcards.")
        target_class = f"<{cls}>" if cls and (is_iri or accesses) else None
        return ValueMapping(
            tuple(predicates), steps, None if key == "None" else key, datatype, is_iri, target_class, nested
        )

    def _all(self, subject: str, predicate: str) -> list[str]:
        return self._statements.get(subject, {}).get(predicate, [])

    def _text(self, subject: str, predicate: str) -> str | None:
        values = self._all(subject, predicate)
        if len(values) > 1:
            raise DataError(f"a node has {len(values)} values for {predicate}, where only one has a meaning.")
        return text_of(values[0]) if values else None
