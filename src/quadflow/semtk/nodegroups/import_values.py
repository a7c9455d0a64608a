"""The values that an import spec builds from a row: texts, transforms, URIs, typed literals and validations."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from quadflow.core import java_regex as java
from quadflow.core.messages import suggest
from quadflow.errors import DataError
from quadflow.mapping.engine.semtk_typing import check_facet
from quadflow.mapping.model import (
    AsMember,
    AsNode,
    AsValue,
    Call,
    Check,
    Clock,
    Converted,
    Expression,
    Facet,
    Field,
    Having,
    NamedTerm,
    Template,
    Term,
    find,
)
from quadflow.mapping.ontology import split_iri
from quadflow.rdf.terms import iri_fault
from quadflow.records.paths import field_path
from quadflow.records.tables import column_path
from quadflow.semtk.nodegroups.document import ColumnValidator, MappedNode, MappedProperty, MappedValue, MappingItem
from quadflow.semtk.nodegroups.model import Nodegroup, NodegroupNode
from quadflow.semtk.nodegroups.schema import Schema
from quadflow.semtk.nodegroups.uri_lookups import EXACTLY

T = TypeVar("T")

DEFAULT_BASE = "uri://semtk"
_CLOCKS = {"%ingestTime": Clock("iso"), "%ingestEpoch": Clock("epoch")}
_TRANSFORMS = {"toUpperCase": "upper", "toLowerCase": "lower"}
_BOUNDS = {"lt": "maxExclusive", "lte": "maxInclusive", "gt": "minExclusive", "gte": "minInclusive", "ne": "notEqual"}


def _column(name: str, *, optional: bool = True) -> Field:
    return Field(field_path(column_path(name.strip())), optional)


class ImportValues:
    """The terms that a nodegroup's import spec makes of a row. Raises `DataError` for what cannot be made."""

    def __init__(self, nodegroup: Nodegroup, schema: Schema) -> None:
        if not nodegroup.import_spec:
            raise DataError(f"{nodegroup.name} cannot ingest: it has no import spec.")
        self.spec = nodegroup.import_spec
        self.namespace = f"{self.spec.base.strip().removesuffix('#') or DEFAULT_BASE}#"
        self._name = nodegroup.name
        self._schema = schema
        if problem := iri_fault(self.namespace):
            raise DataError(f"{self._name}: its baseURI {self.spec.base!r} is not valid: {problem}.")

    def pieces(self, value: MappedValue) -> tuple[Expression | Clock, ...]:
        return tuple(map(self._piece, value.mapping))

    def uri(self, node: NodegroupNode, spec: MappedNode) -> Term | None:
        if not (pieces := self.pieces(spec)):
            return None
        if members := self._schema.members(node.cls):
            named = tuple(NamedTerm(name, f"<{iri}>") for iri in members for name in _names(iri))
            return Converted(pieces, AsMember(f"a member of {split_iri(node.cls)[1]}", named))
        # Emptiness is judged before the transforms: a hash of nothing would give all such rows one node.
        cells = tuple(find(Field, pieces))
        return Converted(pieces, AsNode(self.namespace), needs=cells)

    def subclass(self, node: NodegroupNode, spec: MappedNode) -> Term | None:
        return self._class(node, spec, "")

    def class_key(self, node: NodegroupNode, spec: MappedNode) -> Term | None:
        """The class that a row names, as the key of a URI lookup."""
        return self._class(node, spec, EXACTLY)

    def value(self, node: NodegroupNode, spec: MappedProperty) -> Term:
        listed = next((item.types for item in node.properties if item.predicate == spec.predicate), ())
        if not (types := self._schema.value_types(spec.predicate) or listed):
            raise DataError(
                f"{self._name} maps <{spec.predicate}>, but neither it nor an ontology gives that property's type. "
                "Put its ontology into include/ontologies/."
            )
        return self._typed(self.pieces(spec), types, self._schema.facets(spec.predicate))

    def validations(self) -> Iterator[Check | Converted]:
        for validator in self.spec.validators:
            cell = _column(validator.column, optional=not (validator.must_exist or validator.not_empty))
            if validator.not_empty:
                yield Check(Having("none", (cell,)), (cell,), "is empty, which it must not be")
            yield self._typed((cell,), [_validated_type(validator)], _limits(validator))

    def _typed(self, pieces: tuple[Expression | Clock, ...], types: Sequence[str], facets: list[Facet]) -> Converted:
        try:
            for facet in facets:
                check_facet(facet, types[0])
        except ValueError as error:
            raise DataError(f"{self._name}: a limit on its values cannot be used: {error}.") from None
        return Converted(pieces, AsValue(tuple(types), tuple(facets)))

    def _class(self, node: NodegroupNode, spec: MappedNode, mark: str) -> Term | None:
        """The class that a row names. A name that ends in "!" gives the class's IRI with `mark` after it."""
        if not (pieces := self.pieces(spec.subclass)):
            return None
        classes = self._schema.subclasses(node.cls)
        table = {name: f"<{iri}>" for iri in classes for name in _names(iri)}
        for name in [name for name in table if sum(name in _names(iri) for iri in classes) > 1]:
            del table[name]  # Only the full IRI tells these apart.
        table |= {name + EXACTLY: f"{term[:-1]}{mark}>" for name, term in table.items()}
        what = f"{split_iri(node.cls)[1]} or one of its subclasses"
        return Converted(pieces, AsMember(what, tuple(NamedTerm(name, term) for name, term in table.items())))

    def _piece(self, item: MappingItem) -> Expression | Clock:
        if item.column is None:
            text = self._by_id("text", {each.id: each.text for each in self.spec.texts}, item.text or "")
            return _CLOCKS.get(text, text)
        name = self._by_id("column", {each.id: each.name for each in self.spec.columns}, item.column)
        if not item.transforms:
            return _column(name)
        value: Expression = Call("default", (_column(name), ""))
        for transform_id in item.transforms:
            value = self._transformed(value, transform_id)
        return value

    def _transformed(self, value: Expression, transform_id: str) -> Expression:
        transform = self._by_id("transform", {each.id: each for each in self.spec.transforms}, transform_id)
        if transform.type == "hashCode":
            return Template(("z", Call("sha1", (value,))))
        if transform.type != "replaceAll":
            return Call(_TRANSFORMS[transform.type], (value,))
        try:
            java.compiled(transform.arg1).replacement(transform.arg2)
        except ValueError as error:
            raise DataError(f"{self._name}: the transform {transform.id}: {error}") from None
        return Call("java_regex", (value, transform.arg1, transform.arg2))

    def _by_id(self, what: str, known: dict[str, T], key: str) -> T:
        if key not in known:
            raise DataError(f"{self._name}: its import spec has no {what} {key!r}.{suggest(key, known)}")
        return known[key]


def _names(iri: str) -> tuple[str, str]:
    """What a cell may call a class or a member: its local name, or its IRI."""
    return split_iri(iri)[1], iri


def _validated_type(validator: ColumnValidator) -> str:
    is_bounded = any(getattr(validator, key) for key in _BOUNDS if key != "ne")
    stated = {"int": "integer", "datetime": "dateTime"}.get(validator.type or "", validator.type)
    return stated or ("float" if is_bounded else "string")


def _limits(validator: ColumnValidator) -> list[Facet]:
    facets = {"pattern": "pattern", "not_pattern": "notPattern", **_BOUNDS}
    return [Facet(facet, limit) for key, facet in facets.items() if (limit := getattr(validator, key)) is not None]
