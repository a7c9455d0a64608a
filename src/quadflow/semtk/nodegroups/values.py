"""The values that an import spec builds from a row: texts, transforms, URIs, typed literals and validations."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from quadflow.core import java_regex as java
from quadflow.core.messages import suggest
from quadflow.errors import DataError
from quadflow.mapping.engine.semtk_typing import ordinal
from quadflow.mapping.model import Check, Clock, Converted, Field, Function, Having, Term
from quadflow.mapping.ontology import split_iri
from quadflow.rdf.terms import iri_fault
from quadflow.records.paths import field_path
from quadflow.records.tables import column_path
from quadflow.semtk.nodegroups.document import Mapped, MappedNode, MappedProperty, MappingItem, Validator
from quadflow.semtk.nodegroups.lookups import EXACTLY
from quadflow.semtk.nodegroups.model import Node, Nodegroup
from quadflow.semtk.nodegroups.schema import Schema

T = TypeVar("T")

DEFAULT_BASE = "uri://semtk"
_CLOCKS = {"%ingestTime": Clock("iso"), "%ingestEpoch": Clock("epoch")}
_TRANSFORMS = {"toUpperCase": Function("upper"), "toLowerCase": Function("lower"), "hashCode": Function("sha1", ("z",))}
_BOUNDS = {"lt": "maxExclusive", "lte": "maxInclusive", "gt": "minExclusive", "gte": "minInclusive", "ne": "notEqual"}


def column(name: str, *, optional: bool = True, functions: tuple[Function, ...] = ()) -> Field:
    return Field(field_path(column_path(name.strip())), functions, optional)


class Values:
    def __init__(self, nodegroup: Nodegroup, schema: Schema) -> None:
        if not nodegroup.import_spec:
            raise DataError(f"{nodegroup.name} cannot ingest: it has no import spec.")
        self.spec = nodegroup.import_spec
        self.namespace = f"{self.spec.base.strip().removesuffix('#') or DEFAULT_BASE}#"
        self._name = nodegroup.name
        self._schema = schema
        if fault := iri_fault(self.namespace):
            raise DataError(f"{self._name}: its baseURI {self.spec.base!r} is not valid: {fault}.")

    def pieces(self, part: Mapped) -> tuple[str | Field | Clock, ...]:
        return tuple(map(self._piece, part.mapping))

    def uri(self, node: Node, spec: MappedNode) -> Term | None:
        if not (pieces := self.pieces(spec)):
            return None
        if members := self._schema.members(node.cls):
            entries = [own for iri in members for name in _names(iri) for own in (name, f"<{iri}>")]
            return Converted(pieces, Function("member", (f"a member of {split_iri(node.cls)[1]}", *entries)))
        # Emptiness is judged before the transforms: a hash of nothing would give all such rows one node.
        cells = tuple(column(own.path.column) for own in pieces if isinstance(own, Field))
        return Converted(pieces, Function("node", (self.namespace,)), needs=cells)

    def subclass(self, node: Node, spec: MappedNode) -> Term | None:
        return self._class(node, spec, "")

    def class_key(self, node: Node, spec: MappedNode) -> Term | None:
        return self._class(node, spec, EXACTLY)

    def value(self, node: Node, spec: MappedProperty) -> Term:
        listed = next((own.types for own in node.properties if own.predicate == spec.predicate), ())
        if not (types := self._schema.value_types(spec.predicate) or listed):
            raise DataError(
                f"{self._name} maps <{spec.predicate}>, but neither it nor an ontology gives that property's type. "
                "Put its ontology into include/ontologies/."
            )
        return self._typed(self.pieces(spec), types, self._schema.facets(spec.predicate))

    def validations(self) -> Iterator[Check | Converted]:
        for own in self.spec.validators:
            cell = column(own.column, optional=not (own.must_exist or own.not_empty))
            if own.not_empty:
                yield Check(Having("none", (cell,)), (cell,), "is empty, which it must not be")
            yield self._typed((cell,), [_validated_type(own)], _limits(own))

    def _typed(
        self, pieces: tuple[str | Field | Clock, ...], types: Sequence[str], facets: list[tuple[str, str]]
    ) -> Converted:
        try:
            for facet, limit in facets:
                if facet in ("pattern", "notPattern"):
                    java.compiled(limit)
                elif facet in _BOUNDS.values():
                    ordinal(limit, types[0])
                elif facet != "enumeration":
                    int(limit)
        except ValueError as error:
            raise DataError(f"{self._name}: a limit on its values cannot be used: {error}.") from None
        return Converted(pieces, Function("value", (" ".join(types), *(own for pair in facets for own in pair))))

    def _class(self, node: Node, spec: MappedNode, mark: str) -> Term | None:
        """`mark` is what becomes of a name's closing "!"."""
        if not (pieces := self.pieces(spec.subclass)):
            return None
        classes = self._schema.subclasses(node.cls)
        table = {name: f"<{iri}>" for iri in classes for name in _names(iri)}
        for name in [name for name in table if sum(name in _names(iri) for iri in classes) > 1]:
            del table[name]  # Only the full IRI tells these apart.
        table |= {name + EXACTLY: f"{term[:-1]}{mark}>" for name, term in table.items()}
        what = f"{split_iri(node.cls)[1]} or one of its subclasses"
        return Converted(pieces, Function("member", (what, *(own for pair in table.items() for own in pair))))

    def _piece(self, item: MappingItem) -> str | Field | Clock:
        if item.column is None:
            text = self._by_id("text", {own.id: own.text for own in self.spec.texts}, item.text or "")
            return _CLOCKS.get(text, text)
        name = self._by_id("column", {own.id: own.name for own in self.spec.columns}, item.column)
        functions = tuple(map(self._transform, item.transforms))
        return column(name, functions=(Function("default", ("",)), *functions) if functions else ())

    def _transform(self, transform_id: str) -> Function:
        own = self._by_id("transform", {own.id: own for own in self.spec.transforms}, transform_id)
        if own.type != "replaceAll":
            return _TRANSFORMS[own.type]
        try:
            java.compiled(own.arg1).replacement(own.arg2)
        except ValueError as error:
            raise DataError(f"{self._name}: the transform {own.id}: {error}") from None
        return Function("java_regex", (own.arg1, own.arg2))

    def _by_id(self, what: str, known: dict[str, T], key: str) -> T:
        if key not in known:
            raise DataError(f"{self._name}: its import spec has no {what} {key!r}.{suggest(key, known)}")
        return known[key]


def _names(iri: str) -> tuple[str, str]:
    return split_iri(iri)[1], iri


def _validated_type(validator: Validator) -> str:
    is_bounded = any(getattr(validator, key) for key in _BOUNDS if key != "ne")
    stated = {"int": "integer", "datetime": "dateTime"}.get(validator.type or "", validator.type)
    return stated or ("float" if is_bounded else "string")


def _limits(validator: Validator) -> list[tuple[str, str]]:
    facets = {"pattern": "pattern", "not_pattern": "notPattern", **_BOUNDS}
    return [(facet, limit) for key, facet in facets.items() if (limit := getattr(validator, key)) is not None]
