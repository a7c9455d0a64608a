"""How the YAML states a value: a field, a constant, a template, an IRI or a lookup."""

from dataclasses import replace
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, ValidationInfo, model_validator

from quadflow.core.messages import suggest
from quadflow.core.models import Model, OneOrMore, Scalar, shorthand
from quadflow.mapping import model
from quadflow.mapping.templates import escape_template, parse_template
from quadflow.rdf.literals.moments import check_format
from quadflow.rdf.terms import iri_fault, language_fault
from quadflow.records.paths import field_path
from quadflow.specs.values import DatasetName, Datatype, Iri, expand

_PLAIN_FUNCTIONS = ("lower", "upper", "trim")


def _text(template: str, functions: tuple[model.Function, ...] = (), *, optional: bool = False) -> model.Text:
    return parse_template(template, lambda name: model.Field(field_path(name), functions, optional))


def _template(template: str) -> str:
    _text(template)
    return template


def _node_template(template: str, info: ValidationInfo) -> str:
    assert info.context
    if template.startswith(("_:", "{")):
        return _template(template)
    expanded = expand(template, info.context.prefixes)
    sample = "".join(piece if isinstance(piece, str) else "0" for piece in _text(expanded))
    if problem := iri_fault(sample):
        raise ValueError(f"{template!r} does not make valid IRIs: {problem}.")
    return expanded


def _language(template: str) -> str:
    tag = model.constant_of(_text(template))
    if tag is not None and (problem := language_fault(tag)):
        raise ValueError(f"{tag!r} is not a language tag: {problem}.")
    return template


NodeTemplate = Annotated[str, AfterValidator(_node_template)]


def node_of(template: str, functions: tuple[model.Function, ...] = (), *, optional: bool = False) -> model.Term:
    """The IRI or blank node that a node's template makes."""
    if template.startswith("_:"):
        return model.Blank(_text(template[2:], functions, optional=optional) or None)
    text = _text(template, functions, optional=optional)
    # A template that is one field and nothing else holds a whole IRI, whose slashes must stay.
    return model.Iri(text, None if len(text) == 1 else "iri")


class FunctionSpec(Model):
    """One step of `apply`."""

    name: Literal["lower", "upper", "trim"] | None = None
    """Usually written alone, as in `apply: [trim, lower]`."""
    split: Annotated[Scalar, Field(min_length=1)] | None = None
    """Makes several values of one, at this separator. The pieces are trimmed, and empty ones dropped."""
    replace: Annotated[list[Scalar], Field(min_length=2, max_length=2)] | None = None
    """A text, and what replaces it everywhere."""
    regex: Annotated[list[Scalar], Field(min_length=2, max_length=2)] | None = None
    """A regular expression, and what replaces each match; `$1` is its first group."""
    date: Annotated[str, AfterValidator(check_format)] | None = None
    """The `strptime` format that the value is written in, such as `%d.%m.%y`."""
    table: Annotated[dict[str, Scalar | None], Field(min_length=1)] | None = None
    """What each value becomes; the key `"*"` stands for all others, which are otherwise bad values."""
    default: Scalar | None = None
    """The value to use where there is none."""

    @model_validator(mode="after")
    def _one(self) -> Self:
        self.require_one(*type(self).model_fields)
        return self

    def compile(self) -> model.Function:
        if self.name:
            return model.Function(self.name)
        (name,) = self.given(*type(self).model_fields)
        value = getattr(self, name)
        if isinstance(value, dict):
            value = [text or "" for entry in value.items() for text in entry]
        return model.Function(name, tuple(value) if isinstance(value, list) else (value,))


def _plain_function(name: str) -> dict[str, str]:
    if name not in _PLAIN_FUNCTIONS:
        raise ValueError(f"{name!r} is not a function without arguments.{suggest(name, _PLAIN_FUNCTIONS)}")
    return {"name": name}


class Applying(Model):
    apply: OneOrMore[Annotated[FunctionSpec, shorthand(_plain_function, FunctionSpec)]] = Field(default_factory=list)
    """Functions applied in turn to each field's value."""

    @property
    def functions(self) -> tuple[model.Function, ...]:
        return tuple(function.compile() for function in self.apply)


class LookupSpec(Applying):
    """Finds a node by one of its values."""

    cls: Iri | None = Field(None, alias="class")
    """The class of the node."""
    property: Iri
    """The property whose value is compared, as text."""
    field: str | None = None
    """The field that holds the value."""
    template: Annotated[Scalar, AfterValidator(_template)] | None = None
    """The value, made of several fields or none."""
    dataset: DatasetName | None = None
    """Where to look. By default in what this spec builds, from all its imports."""
    many: bool = False
    """Link to every match. Otherwise more than one is a bad value."""
    optional: bool = False
    """Make no link where nothing matches. Otherwise that is a bad value."""

    @model_validator(mode="after")
    def _one(self) -> Self:
        self.require_one("field", "template")
        return self

    def compile(self) -> model.Lookup:
        key = _text(self.template or f"{{{escape_template(self.field or '')}}}", self.functions)
        return model.Lookup(model.Index(self.cls, (self.property,), self.dataset), (key,), self.many, self.optional)


class NodeSpec(Applying):
    """A node. Usually written as its template alone."""

    iri: NodeTemplate | None = None
    """A template such as `ex:airport/{icao}`. `{field}` alone holds a whole IRI; `_:{field}` makes a blank node."""
    lookup: LookupSpec | None = None
    """A node that is found by its class and a value."""

    @model_validator(mode="after")
    def _one(self) -> Self:
        self.require_one("iri", "lookup")
        if self.lookup and self.apply:
            raise ValueError("put `apply` inside the `lookup`.")
        return self

    def compile(self) -> model.Term:
        return self.lookup.compile() if self.lookup else node_of(self.iri or "", self.functions)


class ValueSpec(NodeSpec):
    """A property's value. Usually written as a field's name alone."""

    field: Annotated[str, Field(min_length=1)] | None = None
    """A column, or a path such as `spec.count` or `parts[].sn`."""
    value: Scalar | None = None
    """A constant."""
    template: Annotated[str, AfterValidator(_template)] | None = None
    """A text made of fields, such as `"{first} {last}"`."""
    type: Datatype | None = None
    """The datatype. Values are checked against it if it is one of XML Schema's."""
    language: Annotated[str, AfterValidator(_language)] | None = None
    """A language tag, or a template such as `"{lang}"`."""
    optional: bool = False
    """Allows input that lacks the field altogether. A record without a value never needs this."""
    required: bool = False
    """Makes a record without a value a bad one."""

    @model_validator(mode="after")
    def _one(self) -> Self:
        self.require_one("field", "value", "template", "iri", "lookup")
        if len(clash := self.given("type", "language", "iri", "lookup")) > 1:
            raise ValueError(f"`{clash[0]}` and `{clash[1]}` do not go together.")
        if self.apply and (self.lookup or self.value is not None):
            raise ValueError("`apply` works on fields. Put it inside the `lookup`, or leave it out for a constant.")
        return self

    def compile(self) -> model.Term:
        if self.lookup:
            return self.lookup.compile()
        if self.iri:
            term = node_of(self.iri, self.functions, optional=self.optional)
        else:
            template = f"{{{escape_template(self.field)}}}" if self.field else self.template
            term = model.Literal(
                _text(template, self.functions, optional=self.optional) if template else (self.value or "",),
                model.constant_iri(self.type) if self.type else None,
                _text(self.language) if self.language else None,
            )
        assert isinstance(term, model.Iri | model.Blank | model.Literal)
        if self.required and term.text:
            text = tuple(piece if isinstance(piece, str) else replace(piece, required=True) for piece in term.text)
            return replace(term, text=text)
        return term


Node = Annotated[NodeSpec, shorthand(lambda template: {"iri": template}, NodeSpec)]
Value = Annotated[ValueSpec, shorthand(lambda field: {"field": field}, ValueSpec)]
