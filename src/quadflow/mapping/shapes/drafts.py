"""A first mapping for an unknown record shape, in the YAML dialect, for a person to check and enable."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import polars as pl
import yaml
from lxml import etree

from quadflow.mapping.ontology import Ontology, Role, name_key
from quadflow.mapping.shapes.unknown import UnknownShape
from quadflow.mapping.templates import escape_template
from quadflow.rdf.datatypes import is_valid
from quadflow.rdf.literals import moments, numbers
from quadflow.rdf.vocabulary import XSD, shorten
from quadflow.records.paths import FILE, INDEX, KEY, ROW, field_path, values_at

_IDENTIFIERS = ["id", "identifier", "uuid", "guid", "key", "code", "tag", "serial", "serialnumber", "sn", "sku", "no"]
_CODES = re.compile(r"(?:^|[\W_])(?:id|zip|postcode|code|phone|sku|isbn|no)$", re.IGNORECASE)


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
        lists = sorted({_list_of(path) for path in types} - {""}, key=lambda path: (path.count("[]"), path))
        # A member such as "pumps": [...] is not itself a thing, and its key says what its items are.
        is_wrapper = bool(types) and all(map(_list_of, types)) and "[]" in lists
        key = unknown.key if is_wrapper else None
        noun = _singular(values[0] if values else key or stem) or "record"
        if _slug(noun) in taken:  # Two shapes must not share their nodes, whose ids may overlap.
            noun = f"{noun} {unknown.name[:4]}"
        nodes: dict[str, dict[str, Any]] = {}
        edges = []
        if not is_wrapper:
            lists.insert(0, "")  # The record itself.
        for each in lists:
            item_noun = _singular(_last_key(each)) or (noun if not nodes else "item")
            paths = [path for path in types if _list_of(path) == each]
            above = max((outer for outer in nodes if each.startswith(outer)), key=len, default=None)
            nodes[each] = self._node(unknown, item_noun, each, paths)
            if above is not None:
                link = self._term(_last_key(each) or "item", "property")
                edges.append({"edge": link, "each": each, "from": nodes[above]["node"], "to": nodes[each]["node"]})
        return {
            "name": _slug(noun),
            "enabled": False,
            "shape": {path: options[0] if len(options) == 1 else list(options) for path, options in types.items()},
            "transformations": [*nodes.values(), *edges],
        }

    def _node(self, unknown: UnknownShape, noun: str, each: str, paths: list[str]) -> dict[str, Any]:
        types = dict(unknown.shape.types)
        samples = {
            path: [value for record in unknown.records for value in _values(record, path, unknown)] for path in paths
        }
        identifier = _identifier(noun, {p: v for p, v in samples.items() if not p.endswith("[]")}, unknown, each)
        start = escape_template(shorten(self.namespace, self.prefixes)) + _slug(noun)
        if identifier:
            node = f"{start}/{{{escape_template(identifier)}}}"
        else:
            node = f"{start}/{{{FILE}}}/{{{ROW}}}" + (f"/{{{each}.{INDEX}}}" if each else "")
        properties: dict[str, Any] = {}
        for path in paths:
            term = self._term(_last_key(path) or "value", "property")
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
        stated = self.ontology.ranges.get(self.ontology.match(_last_key(path), "property") or "", "")
        return stated.removeprefix(XSD) if stated.startswith(XSD) else None


def as_yaml(mapping: dict[str, Any]) -> str:
    """The draft as one item of a list."""
    return yaml.dump([mapping], Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def represent_mapping(self, tag: str, mapping: Any, flow_style: bool | None = None) -> yaml.MappingNode:
        return super().represent_mapping(tag, mapping, list(mapping) == ["field", "type"])


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))


def _slug(noun: str) -> str:
    return "-".join(_words(noun)).lower() or "record"


def _singular(noun: str) -> str:
    return re.sub(r"(?<=\w{2})(?:(ies)|(?<=ss|sh|ch)es|(?<![sui])s)$", lambda end: "y" if end[1] else "", noun)


def _list_of(path: str) -> str:
    """The innermost list of objects that a path goes through."""
    lists = list(re.finditer(r"\[\](?=\.|\[\")", path))
    return path[: lists[-1].end()] if lists else ""


def _last_key(path: str) -> str:
    keys = [step for step in field_path(path).steps if isinstance(step, str)]
    return keys[-1].rpartition("/@")[2] if keys else ""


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


def _identifier(noun: str, samples: dict[str, list[str]], unknown: UnknownShape, each: str) -> str | None:
    """A key that is named like an identifier, or else the record's key in its object, or else a distinct name."""
    nullable = {leaf.path for leaf in unknown.leaves if leaf.type == "null"}
    distinct = [
        path
        for path, values in samples.items()
        if values
        and len(set(values)) == len(values)
        and path not in nullable
        and (each or len(values) == len(unknown.samples))
    ]
    for name in [f"{name_key(noun)}id", *_IDENTIFIERS]:
        if named := [path for path in distinct if name_key(_last_key(path)) == name]:
            return min(named, key=len)
    if unknown.key and not each:
        return KEY
    # Other keys may be distinct in the samples alone, and `customer_id` does not identify an order.
    is_all_seen = unknown.count <= len(unknown.samples)
    return next((path for path in distinct if is_all_seen and name_key(path) == "name"), None)


def _datatype(path: str, types: tuple[str, ...], samples: list[str]) -> str | None:
    """The local name of the datatype that all samples fit. Codes such as postcodes stay text."""
    if types == ("boolean",):
        return "boolean"
    values = pl.Series(samples, dtype=pl.String)
    if not samples or (types != ("number",) and _CODES.search(" ".join(_words(path)))):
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
