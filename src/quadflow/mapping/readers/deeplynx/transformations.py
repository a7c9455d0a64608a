"""One DeepLynx transformation as a rule. Problems are raised as `ValueError`."""

import re
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote

from quadflow.mapping import model
from quadflow.mapping.date_patterns import strptime_format
from quadflow.mapping.ontology import Ontology, Role
from quadflow.mapping.operands import check_operands
from quadflow.mapping.readers.deeplynx.hashing import javascript_text
from quadflow.rdf.vocabulary import PREFIXES, XSD
from quadflow.records.paths import field_path

Json = dict[str, Any]

# The properties by which edges find their ends.
_SOURCE_ID = f"{PREFIXES['dcterms']}identifier"
_DATA_SOURCE = f"{PREFIXES['dcterms']}provenance"
_DATATYPES = {
    **dict.fromkeys(["number", "number64"], "integer"),
    **dict.fromkeys(["float", "float64"], "double"),
    "boolean": "boolean",
    "date": "dateTime",
}
_OPERATORS: dict[str, model.Operator] = {
    **dict.fromkeys(["==", "!="], "equals"),
    **{"<": "less_than", "<=": "at_most", ">": "greater_than", ">=": "at_least"},
    **{"in": "in", "contains": "contains", "exists": "exists"},
}


@dataclass(frozen=True)
class Translator:
    """Translates the transformations of one type mapping."""

    base: str
    ontology: Ontology
    data_source: str  # The id of the data source that the mapping belongs to.
    data_sources: dict[str, str]  # Names by id, of all that have mappings in the export.
    on_error: model.OnError | None
    on_conflict: model.OnConflict | None

    def rule(self, transformation: Json) -> model.Rule:
        is_node = (transformation.get("type") or ("node" if transformation.get("metatype_name") else "edge")) == "node"
        subject, statements = self._node(transformation) if is_node else self._edge(transformation)
        conditions = tuple(map(_condition, transformation.get("conditions") or ()))
        return model.Rule(
            subject,
            tuple(statements),
            each=_field(root).path if (root := transformation.get("root_array")) else None,
            when=model.Junction("any", conditions) if conditions else None,
            on_error=self.on_error or ("fail" if _action(transformation, "conversion") == "fail" else "skip-value"),
            on_conflict=(self.on_conflict or "replace") if is_node else "add",
        )

    def _term(self, role: Role, *names: str) -> str:
        found = (self.ontology.match(name, role) for name in names)
        return next(filter(None, found), self.base + quote(names[0], safe=""))

    def _node(self, transformation: Json) -> tuple[model.Term, list[model.Statement]]:
        name, identifier = transformation.get("metatype_name"), transformation.get("unique_identifier_key")
        if not name:
            raise ValueError("a node transformation needs a metatype_name")
        statements = [
            model.Statement(model.TYPE, model.constant_iri(self._term("class", name))),
            *self._properties(transformation),
        ]
        if len(self.data_sources) > 1:
            origin = model.Literal((self.data_sources[self.data_source],))
            statements.append(model.Statement(model.constant_iri(_DATA_SOURCE), origin))
        if key := transformation.get("created_at_key"):
            moment = _literal(_field(key), "date", transformation.get("created_at_format_string"))
            statements.append(model.Statement(model.constant_iri(f"{PREFIXES['dcterms']}modified"), moment))
        if not identifier:
            return model.Blank(None), statements
        source_id = model.Statement(model.constant_iri(_SOURCE_ID), model.Literal((_field(identifier),)))
        folders = [self.data_sources[self.data_source], name] if len(self.data_sources) > 1 else [name]
        start = self.base + "".join(f"{quote(folder, safe='')}/" for folder in folders)
        return model.Iri((start, _field(identifier))), [*statements, source_id]

    def _edge(self, transformation: Json) -> tuple[model.Term, list[model.Statement]]:
        pair = transformation.get("selected_relationship_pair_name") or transformation.get(
            "metatype_relationship_pair_name"
        )
        names = re.split(r" [-:] ", pair or "")
        if len(names) != 3:
            raise ValueError(f"expected a relationship pair as 'Origin - relationship - Destination', found {pair!r}")
        edge = model.Statement(
            model.constant_iri(self._term("property", names[1])),
            self._end(transformation, "destination", names[2]),
            annotations=tuple(self._properties(transformation)),
        )
        return self._end(transformation, "origin", names[0]), [edge]

    def _end(self, transformation: Json, side: str, metatype: str) -> model.Lookup:
        filters = transformation.get(f"{side}_parameters")
        if not (transformation.get("origin_parameters") and transformation.get("destination_parameters")):
            if not transformation.get(f"{side}_id_key"):
                raise ValueError(f"the edge has neither {side}_parameters nor a {side}_id_key")
            filters = [{"type": "original_id", "key": transformation[f"{side}_id_key"]}]
            metatype = transformation.get(f"{side}_metatype_name") or metatype
        keys: list[tuple[str, model.Text]] = []
        for test in filters or ():
            kind, operator = test.get("type"), test.get("operator") or "=="
            value = (_field(test["key"]),) if test.get("key") else (_constant(test.get("value")),)
            if operator != "==" or kind == "id" or (kind == "metatype_name" and test.get("key")):
                raise ValueError(f"quadflow cannot express the {side} filter `{kind} {operator}`")
            if kind == "metatype_name":
                metatype = test.get("value") or metatype
            elif kind == "property":
                keys.append((self._term("property", test["property"]), value))
            elif kind == "original_id":
                keys.append((_SOURCE_ID, value))
            elif kind == "data_source":
                keys += self._data_source_key(_constant(test.get("value")) or self.data_source)
            elif kind not in ("metatype_id", "metatype_uuid"):  # Exports blank these; the pair names the class.
                raise ValueError(f"quadflow cannot express the {side} filter `{kind}`")
        index = model.Index(self._term("class", metatype), tuple(iri for iri, _ in keys))
        return model.Lookup(index, tuple(value for _, value in keys), many=True)

    def _data_source_key(self, wanted: str) -> list[tuple[str, model.Text]]:
        if wanted in self.data_sources:
            return [(_DATA_SOURCE, (self.data_sources[wanted],))] if len(self.data_sources) > 1 else []
        if self.data_source:
            raise ValueError(
                f"quadflow cannot express an edge to the data source {wanted}, whose mappings are not read"
            )
        return []  # An export of one source's mappings does not say which id that source had.

    def _properties(self, transformation: Json) -> list[model.Statement]:
        statements = []
        for entry in transformation.get("keys") or ():
            target = entry.get("metatype_key") or entry.get("metatype_relationship_key")
            if entry.get("is_metadata_key"):
                iri, target = f"{self.base}metadata/{quote(entry['key'], safe='')}", {}
            elif target:
                iri = self._term("property", *filter(None, [target.get("property_name"), target["name"]]))
            else:
                raise ValueError(
                    f"the key {entry.get('key')!r} names its property only by a database id. "
                    "Export the whole container, with its ontology"
                )
            is_vital = _action(transformation, "key_extraction") == "fail" or (
                bool(target.get("required")) and _action(transformation, "key_extraction") != "ignore"
            )
            value: model.Expression = _constant(entry.get("value"))
            if entry.get("key"):
                value = model.Call("default", (_field(entry["key"]), value)) if value else _field(entry["key"])
            literal = _literal(value, target.get("data_type"), entry.get("date_conversion_format_string"))
            if is_vital and entry.get("key"):
                literal = replace(literal, text=(model.Required(*literal.text),))
            statements.append(model.Statement(model.constant_iri(iri), literal, vital=is_vital))
        tag = model.constant_iri(f"{PREFIXES['schema']}keywords")
        tags = [model.Statement(tag, model.Literal((each["tag_name"],))) for each in transformation.get("tags") or ()]
        return statements + tags


def _action(transformation: Json, stage: str) -> str:
    return (transformation.get("config") or {}).get(f"on_{stage}_error") or "fail on required"


def _constant(value: Any) -> str:
    return "" if value is None else javascript_text(value)


def _field(key: str) -> model.Field:
    """A key as a field. It is optional, because the record shape decides which records a mapping gets."""
    return model.Field(field_path(key.replace(".[]", "[]")), optional=True)


def _literal(value: model.Expression, data_type: str | None, date_format: str | None) -> model.Literal:
    # The editor fills in a default format, whatever the data; that one is among the spellings that are read anyway.
    if data_type == "date" and not isinstance(value, str) and date_format and not date_format.startswith("yyyy-MM-dd"):
        value = model.Call("date", (value, strptime_format(date_format)))
    datatype = _DATATYPES.get(data_type or "")
    return model.Literal((value,), model.constant_iri(XSD + datatype) if datatype else None)


def _condition(condition: Json) -> model.Condition:
    """Subexpressions fold from the left, without precedence."""
    result = _comparison(condition)
    for further in condition.get("subexpressions") or ():
        result = model.Junction(
            "any" if further["expression"].upper() == "OR" else "all", (result, _comparison(further))
        )
    return result


def _comparison(condition: Json) -> model.Condition:
    operator, value = condition["operator"], _constant(condition.get("value"))
    if operator not in _OPERATORS:
        raise ValueError(f"quadflow cannot express the condition operator {operator!r}")
    operands = tuple(item.strip() for item in value.split(",")) if operator == "in" else (value,)
    test = model.Comparison(_field(condition["key"]), _OPERATORS[operator], operands)
    check_operands(test)
    return model.Junction("none", (test,)) if operator == "!=" else test
