"""A first mapping for an unknown record shape, in the YAML dialect, for a person to check and enable."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import polars as pl
from lxml import etree

from quadflow.mapping.ontology import Ontology, Role, name_key
from quadflow.mapping.shapes.identifiers import best_identifier, is_named_like_identifier, last_key, list_of
from quadflow.mapping.shapes.unknown import MOST_SAMPLES, UnknownShape
from quadflow.mapping.templates import escape_template
from quadflow.rdf.datatypes import is_valid
from quadflow.rdf.literals import moments, numbers
from quadflow.rdf.vocabulary import XSD, shorten
from quadflow.records.paths import FILE, INDEX, KEY, ROW, field_path, values_at

_CODE = re.compile(r"(?=.*[A-Z0-9])(?![0-9]{4}-[0-9]{2}-|[A-Z][a-z]+\Z)[\w-]{1,40}")  # Not a word or a date.
_NAMES_OF_CODES = re.compile(r"(?:^|[\W_])(?:id|zip|postcode|code|phone|sku|isbn|no|nr)$", re.IGNORECASE)


@dataclass(frozen=True)
class Drafter:
    ontology: Ontology
    prefixes: dict[str, str]
    namespace: str  # For nodes, and for the terms that no ontology has.

    def draft(self, unknown: UnknownShape, taken: Collection[str]) -> dict[str, Any]:
        """A disabled mapping, as plain values. `taken` has the names of the spec's other mappings."""
        types = dict(unknown.shape.types)
        values = [name[1:] for options in types.values() for name in options if name.startswith("=")]
        stem = re.sub(r"[\W_\d]+$", "", PurePosixPath(unknown.imports[0]).name.partition(".")[0])
        lists = sorted({list_of(path) for path in types} - {""}, key=lambda path: (path.count("[]"), path))
        # A member such as "pumps": [...] is not itself a thing, and its key says what its items are.
        is_wrapper = bool(types) and all(map(list_of, types)) and "[]" in lists
        key = unknown.key if is_wrapper else None
        noun = _singular(values[0] if values else key or stem) or "record"
        if _slug(noun) in taken:  # Two shapes must not share their nodes, whose ids may overlap.
            noun = f"{noun} {unknown.name[:4]}"
        nodes: dict[str, dict[str, Any]] = {}
        edges = []
        if not is_wrapper:
            lists.insert(0, "")  # The record itself.
        for each in lists:
            item_noun = _singular(last_key(each)) or (noun if not nodes else "item")
            paths = [path for path in unknown.fields if list_of(path) == each]
            above = max((outer for outer in nodes if each.startswith(outer)), key=len, default=None)
            nodes[each] = self._node(unknown, item_noun, each, paths, None if above is None else nodes[above]["node"])
            if above is not None:
                link = self._term(last_key(each) or "item", "property")
                edges.append({"edge": link, "each": each, "from": nodes[above]["node"], "to": nodes[each]["node"]})
        return {
            "name": _slug(noun),
            "enabled": False,
            "shape": {path: options[0] if len(options) == 1 else list(options) for path, options in types.items()},
            "transformations": [*nodes.values(), *edges],
        }

    def _node(
        self, unknown: UnknownShape, noun: str, each: str, paths: list[str], parent: str | None
    ) -> dict[str, Any]:
        types = dict(unknown.shape.types)
        samples = {
            path: [value for record in unknown.records for value in _values(record, path, unknown)] for path in paths
        }
        if parent:  # Two orders may each have a line for the same article, in this file or in the next.
            identifier = best_identifier(noun, unknown.distinct.keys() & paths) or f"{each}.{INDEX}"
            node = f"{parent}/{_slug(noun)}/{{{escape_template(identifier)}}}"
        else:
            start = escape_template(shorten(self.namespace, self.prefixes)) + _slug(noun)
            holes = (f"{{{escape_template(field)}}}" for field in _identifying(unknown, noun, each, paths))
            node = "/".join([start, *holes])
        properties: dict[str, Any] = {}
        for path in paths:
            term = self._term(last_key(path) or "value", "property")
            if term in properties:
                term = self._term(" ".join(_words(path)), "property")
            while term in properties:
                term += "_"
            datatype = self._range(path) or _datatype(path, types[path], samples[path])
            properties[term] = path if datatype in (None, "string") else {"field": path, "type": f"xsd:{datatype}"}
        return {
            "node": node,
            **({"each": each} if each else {}),
            "class": self._term(noun, "class"),
            "properties": properties,
        }

    def _term(self, name: str, role: Role) -> str:
        first, *rest = _words(name) or [role]
        local = (first.capitalize() if role == "class" else first.lower()) + "".join(map(str.capitalize, rest))
        return shorten(self.ontology.match(name, role) or self.namespace + local, self.prefixes)

    def _range(self, path: str) -> str | None:
        stated = self.ontology.ranges.get(self.ontology.match(last_key(path), "property") or "", "")
        return stated.removeprefix(XSD) if stated.startswith(XSD) else None


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))


def _slug(noun: str) -> str:
    return "-".join(_words(noun)).lower() or "record"


def _singular(noun: str) -> str:
    return re.sub(r"(?<=\w{2})(?:(ies)|(?<=ss|sh|ch)es|(?<![sui])s)$", lambda end: "y" if end[1] else "", noun)


def _values(record: Any, path: str, unknown: UnknownShape) -> list[str]:
    """The texts that a sample record has at a path."""
    if unknown.format == "xml":
        names = "/".join(map(_xpath_step, path.split("/")))
        found: Any = etree.fromstring(record).xpath(names)
        return [text for item in found if (text := (item if isinstance(item, str) else item.text or "").strip())]
    values = [record.get(field_path(path).column)] if unknown.has_header else values_at(record, field_path(path))
    return [
        str(value).lower() if isinstance(value, bool) else str(value) for value in values if value not in (None, "")
    ]


def _xpath_step(name: str) -> str:
    """A step to an element or attribute by its name as written, which needs no namespaces declared."""
    return f"@*[name()='{name[1:]}']" if name.startswith("@") else f"*[name()='{name}']"


def _identifying(unknown: UnknownShape, noun: str, each: str, paths: list[str]) -> list[str]:
    """An identifier of the record's own, or else its key in its object, its name, or its place."""
    distinct = [path for path in paths if unknown.distinct.get(path) == "file"]
    if identifier := best_identifier(noun, distinct) or _leading_code(unknown, distinct):
        return [identifier]
    if unknown.key and not each:
        return [KEY]
    names = [path for path in distinct if name_key(path) == "name"]
    return names[:1] or [FILE, ROW, *([f"{each}.{INDEX}"] if each else [])]


def _leading_code(unknown: UnknownShape, distinct: list[str]) -> str | None:
    """The key that records start with is their own, whatever it is named after. A few may differ in it by chance."""
    first = next((key for record in unknown.records[:1] if isinstance(record, dict) for key in record), None)
    path = next((path for path in distinct if field_path(path).column == first), None)
    if path is None or is_named_like_identifier(path):
        return path
    values = [value for record in unknown.records for value in _values(record, path, unknown)]
    return path if unknown.count >= MOST_SAMPLES and all(map(_CODE.fullmatch, values)) else None


def _datatype(path: str, types: tuple[str, ...], samples: list[str]) -> str | None:
    """The local name of the datatype that all samples fit. Codes such as postcodes stay text."""
    if types == ("boolean",):
        return "boolean"
    values = pl.Series(samples, dtype=pl.String)
    if not samples or (types != ("number",) and _NAMES_OF_CODES.search(" ".join(_words(path)))):
        return None
    if all(sample.lower() in ("true", "false") for sample in samples):
        return "boolean"
    if all(map(numbers.readings, samples)) and not values.str.contains(r"\A(?:\+|0[0-9])").any():
        if is_valid(values, f"{XSD}integer").all():
            return "integer"
        return "double" if values.str.contains("[eE]").any() else "decimal"
    dates = [next(iter(moments.readings(sample).values()), None) for sample in samples]
    if not all(dates):
        return None
    return "dateTime" if any("T" in str(date) for date in dates) else "date"
