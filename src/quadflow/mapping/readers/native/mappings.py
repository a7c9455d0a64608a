"""How the YAML states mappings and their transformations."""

from dataclasses import replace
from functools import cached_property
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from quadflow.core.messages import suggest
from quadflow.core.models import Model, OneOrMore, Scalar, shorthand
from quadflow.mapping import model
from quadflow.mapping.fingerprints import mapping_fingerprint
from quadflow.mapping.functions.spec import file_of
from quadflow.mapping.readers.native.values import (
    ConditionSpec,
    FunctionSpec,
    LookupSpec,
    Node,
    NodeTemplate,
    ValueSpec,
    all_of,
    node_of,
)
from quadflow.records.paths import field_path
from quadflow.specs.values import Iri

_TYPES = ("string", "number", "boolean", "null", "any")
Value = Annotated[ValueSpec, shorthand(lambda field: {"field": field}, ValueSpec)]


def _shape_type(text: str | None) -> str:
    if text is not None and text not in _TYPES and not text.startswith("="):
        raise ValueError(f"{text!r} is not a type, nor a value such as =pump.{suggest(text, _TYPES)}")
    return text or "null"


class TransformationSpec(Model):
    """Makes a node or an edge from each record, or from each item of one of its lists."""

    node: Node | None = None
    """The node's IRI, as a template such as `ex:airport/{icao}`."""
    classes: OneOrMore[NodeTemplate] = Field(default_factory=list, alias="class")
    """The node's classes. Each may be a template."""
    edge: NodeTemplate | None = None
    """The edge's property."""
    origin: Node | None = Field(None, alias="from")
    """Where the edge starts: a template or a `lookup`."""
    to: Node | None = None
    """Where the edge ends."""
    id: NodeTemplate | None = None
    """The IRI of the `rdf:Statement` that carries an edge's properties. By default it is a blank node."""
    properties: dict[Iri, OneOrMore[Value]] = Field(default_factory=dict)
    """For each property, one or more values."""
    each: str | None = None
    """A list in the record, such as `parts` or `parts[].tags`. Fields still start at the record's root."""
    when: OneOrMore[ConditionSpec] = Field(default_factory=list)
    """Conditions that must all hold."""
    graph: NodeTemplate | None = None
    """The named graph for these statements."""
    on_error: model.OnError | None = None
    """Overrides the spec's `on_error`."""
    on_conflict: model.OnConflict | None = None
    """Overrides the spec's `on_conflict` for this node's properties."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self.require_one("node", "edge")
        if self.edge and not (self.origin and self.to):
            raise ValueError("an `edge` needs `from` and `to`.")
        if self.edge and (self.classes or self.on_conflict):
            raise ValueError("`class` and `on_conflict` belong to a `node`, not to an `edge`.")
        if self.node and (strays := self.given("origin", "to", "id")):
            raise ValueError(f"`{self.spelling(strays[0])}` belongs to an `edge`, not to a `node`.")
        if self.node and not (self.classes or self.properties):
            raise ValueError("a `node` states nothing without a `class` or `properties`.")
        if self.edge and self.edge.startswith("_:"):
            raise ValueError("an `edge` is a property, which cannot be a blank node.")
        return self

    @cached_property
    def parts(self) -> list[Model]:
        """The models within it. Every parse of the DAGs searches these, since compiling them would take too long."""
        parts: list[Model] = []
        pending: list[object] = [self]
        for item in pending:
            if isinstance(item, list | dict):
                pending += item.values() if isinstance(item, dict) else item
            elif isinstance(item, Model):
                parts.append(item)
                pending += [getattr(item, key) for key in sorted(item.model_fields_set)]
        return parts[1:]

    @property
    def lookups(self) -> list[LookupSpec]:
        return [part for part in self.parts if type(part) is LookupSpec]

    @property
    def datasets(self) -> list[str]:
        """The datasets that its lookups name."""
        return [lookup.dataset for lookup in self.lookups if lookup.dataset]

    @property
    def functions(self) -> list[str]:
        """The project's own functions that it calls."""
        return [part.python for part in self.parts if type(part) is FunctionSpec and part.python]

    def compile(self, on_error: model.OnError, on_conflict: model.OnConflict | None) -> model.Rule:
        graphs = (node_of(self.graph) if self.graph else None,)
        statements = tuple(
            model.Statement(model.constant_iri(iri), value.compile(), graphs)
            for iri, values in self.properties.items()
            for value in values
        )
        subject = self.node or self.origin
        assert subject
        rule = model.Rule(
            subject.compile(),
            (*(model.Statement(model.TYPE, node_of(cls), graphs) for cls in self.classes), *statements),
            field_path(self.each) if self.each else None,
            all_of(self.when) if self.when else None,
            self.on_error or on_error,
            self.on_conflict or on_conflict,
        )
        if not (self.edge and self.to):
            return rule
        predicate = node_of(self.edge)
        assert isinstance(predicate, model.Iri)
        edge = model.Statement(predicate, self.to.compile(), graphs, statements, node_of(self.id) if self.id else None)
        is_optional = isinstance(rule.subject, model.Lookup) and rule.subject.optional
        return replace(rule, statements=(edge,), on_conflict="add", needs_subject=not is_optional)


class MappingSpec(Model):
    """Transformations for the records of one record shape."""

    name: Scalar
    """Names the mapping in messages."""
    enabled: bool = True
    """A mapping that is not enabled covers nothing, so the imports with its records are held."""
    files: OneOrMore[str] = Field(default_factory=list)
    """Patterns, such as `pumps*.csv`, for the imports that it applies to. By default all."""
    shape: dict[str, OneOrMore[Annotated[Scalar | None, AfterValidator(_shape_type)]]] | None = None
    """The keys that its records may have, each with its types or with `=value`. Without it, it covers every record."""
    required: list[str] = Field(default_factory=list)
    """Keys of the shape that a record must have a value for. All others may be null or absent."""
    transformations: list[TransformationSpec]
    """An empty list ignores the shape's records on purpose."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for key in self.required:
            if key not in (self.shape or {}):
                raise ValueError(f"`required` names {key!r}, which is not in `shape`.{suggest(key, self.shape or ())}")
        if self.shape is None and not self.transformations and not self.files:
            raise ValueError("without `transformations`, a mapping needs a `shape` or `files` to say what it ignores.")
        return self

    @property
    def python_files(self) -> list[str]:
        return list(filter(None, (file_of(function) for each in self.transformations for function in each.functions)))

    def compile(self, on_error: model.OnError, on_conflict: model.OnConflict | None) -> model.Mapping:
        types = tuple(model.ShapeKey(path, tuple(map(str, types))) for path, types in (self.shape or {}).items())
        return model.Mapping(
            self.name,
            tuple(transformation.compile(on_error, on_conflict) for transformation in self.transformations),
            None if self.shape is None else model.RecordShape(types, tuple(self.required)),
            tuple(self.files),
            self.enabled,
            fingerprint=mapping_fingerprint("yaml", self, on_error, on_conflict),
        )
