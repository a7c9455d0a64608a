"""How the YAML states a value: a field, a constant, a template, an IRI, a lookup, or what is computed from those.

Values and conditions hold each other, so both are declared here.
"""

import typing
from typing import Annotated, Any, Literal, Self, cast

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from quadflow.core.messages import suggest
from quadflow.core.models import Model, OneOrMore, Scalar, shorthand
from quadflow.mapping import model
from quadflow.mapping.functions.spec import Reference
from quadflow.mapping.operands import check_operands
from quadflow.mapping.templates import parse_template
from quadflow.rdf.literals import numbers
from quadflow.rdf.literals.moments import check_format
from quadflow.rdf.terms import iri_fault, language_fault
from quadflow.rdf.vocabulary import PREFIXES
from quadflow.records.paths import field_path
from quadflow.specs.values import DatasetName, Datatype, Iri, expand

PlainFunction = Literal["lower", "upper", "trim", "slug", "md5", "sha1", "sha256", "sum", "count", "wkt"]
_ARITHMETIC = ("add", "subtract", "multiply", "divide")
_WKT_LITERAL = f"{PREFIXES['geo']}wktLiteral"
_SOURCES = ("field", "value", "template", "iri", "lookup", "first", "of", "point", "members")
_NEGATIONS = {"not_equals": "equals", "not_in": "in"}
_JUNCTIONS: tuple[model.Quantifier, ...] = ("all", "any", "none")
_TESTS = (
    *("equals", "not_equals", "less_than", "at_most", "greater_than", "at_least"),
    *("among", "not_in", "contains", "matches", "exists"),
)


def _field(name: str) -> model.Field:
    return model.Field(field_path(name))


def _template(template: str) -> str:
    parse_template(template, _field)
    return template


def _node_template(template: str, info: ValidationInfo) -> str:
    assert info.context
    if template.startswith(("_:", "{")):
        return _template(template)
    expanded = expand(template, info.context.prefixes)
    if problem := iri_fault("".join(parse_template(expanded, lambda _: "0"))):
        raise ValueError(f"{template!r} does not make valid IRIs: {problem}.")
    return expanded


def _language(template: str) -> str:
    tag = model.constant_of(parse_template(template, _field))
    if tag is not None and (problem := language_fault(tag)):
        raise ValueError(f"{tag!r} is not a language tag: {problem}.")
    return template


def _operand(written: Any) -> Any:
    """A number stands for itself, and any other text for a field."""
    if not isinstance(written, str):
        return written
    if numbers.parse_number(written) is not None:
        return {"value": numbers.as_decimal(written)}
    if numbers.readings(written):
        raise ValueError(f"{written!r} would be taken for a field. Write a number with a point alone: 1234.5")
    return {"field": written}


def _plain_function(name: str) -> dict[str, str]:
    known = typing.get_args(PlainFunction)
    if name not in known:
        raise ValueError(f"{name!r} is not a function without arguments.{suggest(name, known)}")
    return {"name": name}


def _text_only(value: "ValueSpec") -> "ValueSpec":
    if strays := value.given("iri", "lookup", "members", "type", "language"):
        raise ValueError(f"this value is only computed with, so it takes no `{value.spelling(strays[0])}`.")
    if value.otherwise:
        _text_only(value.otherwise)
    return value


def _a_field(written: Any) -> Any:
    return {"field": written} if isinstance(written, str) else written


NodeTemplate = Annotated[str, AfterValidator(_node_template)]
Value = Annotated["ValueSpec", BeforeValidator(_a_field, json_schema_input_type=typing.Union[Scalar, "ValueSpec"])]
Input = Annotated[Value, AfterValidator(_text_only)]
Operand = Annotated[Input, BeforeValidator(_operand, json_schema_input_type=typing.Union[Scalar, "ValueSpec"])]


def node_of(template: str, piece: typing.Callable[[str], model.Expression] = _field) -> model.Iri | model.Blank:
    """The IRI or blank node that a node's template makes. `piece` gives the values of a name in braces."""
    if template.startswith("_:"):
        return model.Blank(parse_template(template[2:], piece) or None)
    text = parse_template(template, piece)
    # A template that is one field and nothing else holds a whole IRI, whose slashes must stay.
    return model.Iri(text, None if len(text) == 1 else "iri")


class FunctionSpec(Model):
    """One step of `apply`."""

    name: PlainFunction | None = None
    """Usually written alone, as in `apply: [trim, lower]`."""
    split: Annotated[Scalar, Field(min_length=1)] | None = None
    """Makes several values of one, at this separator. The pieces are trimmed, and empty ones dropped."""
    join: Scalar | None = None
    """Makes one value of several, with this separator."""
    replace: Annotated[list[Scalar], Field(min_length=2, max_length=2)] | None = None
    """A text, and what replaces it everywhere."""
    regex: Annotated[list[Scalar], Field(min_length=2, max_length=2)] | None = None
    """A regular expression, and what replaces each match; `$1` is its first group."""
    date: Annotated[str, AfterValidator(check_format)] | None = None
    """The `strptime` format that the value is written in, such as `%d.%m.%y`."""
    epoch: Literal["seconds", "milliseconds", "microseconds"] | None = None
    """What the value counts since 1970. The result is a time in UTC."""
    table: Annotated[dict[str, Scalar | None], Field(min_length=1)] | None = None
    """What each value becomes; the key `"*"` stands for all others, which are otherwise bad values."""
    default: Scalar | None = None
    """The value to use where there is none."""
    add: Operand | None = None
    """A number, a field's name, or a value to add."""
    subtract: Operand | None = None
    """What to subtract."""
    multiply: Operand | None = None
    """What to multiply by."""
    divide: Operand | None = None
    """What to divide by. The result is rounded to 18 decimal places."""
    round: int | None = Field(None, ge=0, le=100)
    """How many decimal places to keep. Halves go away from zero."""
    python: Reference | None = None
    """A function of the project, as `path/file.py:name` or `module:name`. The value is its first argument."""
    arguments: dict[str, Input] = Field(default_factory=dict, alias="with")
    """For `python`: its other arguments, by name."""
    columns: bool = False
    """For `python`: whether it takes and returns pandas Series rather than single values."""

    @model_validator(mode="after")
    def _one(self) -> Self:
        self.require_one(*self._names())
        if (self.arguments or self.columns) and not self.python:
            raise ValueError("`with` and `columns` belong to a `python` function.")
        for name in self.given(*_ARITHMETIC):
            constant = getattr(self, name).value
            if constant is not None and numbers.parse_number(constant) is None:
                raise ValueError(f"{constant!r} is not a number. Write one with a point alone: 1234.5")
        return self

    @classmethod
    def _names(cls) -> list[str]:
        return [name for name in cls.model_fields if name not in ("arguments", "columns")]

    def applied_to(self, value: model.Expression) -> model.Expression:
        if self.name == "wkt" and isinstance(value, model.Field):
            value = model.Field(value.path, value.optional, as_json=True)
        if self.name:
            return model.Call(self.name, (value,))
        if self.python:
            function = model.Python(self.python, ("", *self.arguments), self.columns)
            return model.Call(function, (value, *(argument.expression() for argument in self.arguments.values())))
        (name,) = self.given(*self._names())
        stated = getattr(self, name)
        if isinstance(stated, ValueSpec):
            return model.Call(name, (value, stated.expression()))
        if isinstance(stated, dict):
            stated = [text or "" for entry in stated.items() for text in entry]
        return model.Call(name, (value, *stated) if isinstance(stated, list) else (value, str(stated)))


class Applying(Model):
    apply: OneOrMore[Annotated[FunctionSpec, shorthand(_plain_function, FunctionSpec)]] = Field(default_factory=list)
    """Functions applied in turn to each field's value."""

    def applied(self, value: model.Expression) -> model.Expression:
        for function in self.apply:
            value = function.applied_to(value)
        return value


class Templating(Applying):
    named: dict[str, Input] = Field(default_factory=dict, alias="with")
    """Computed values, by the names that the template uses for them in place of fields."""

    def piece(self, name: str, *, optional: bool = False) -> model.Expression:
        """The values of a name in a template."""
        named = self.named.get(name)
        return self.applied(named.expression() if named else model.Field(field_path(name), optional))

    def check_names(self, template: str | None) -> None:
        used = [field.path.text for field in model.find(model.Field, parse_template(template or "", _field))]
        for name in self.named:
            if name not in used:
                raise ValueError(f"`with` names {name!r}, which no template here uses.{suggest(name, used)}")


class ConditionSpec(Applying):
    """Tests on one field, which must all hold; or a group of conditions."""

    field: str | None = None
    """The field to test. If it has several values, one that passes is enough."""
    equals: Scalar | None = None
    """Equal as text, or as numbers if both are numbers."""
    not_equals: Scalar | None = None
    """Also holds where the field has no value."""
    less_than: Scalar | None = None
    """Compared as numbers or dates if this is one, and otherwise as text."""
    at_most: Scalar | None = None
    """Less than or equal."""
    greater_than: Scalar | None = None
    """The opposite of `at_most`."""
    at_least: Scalar | None = None
    """Greater than or equal."""
    among: list[Scalar] | None = Field(None, alias="in")
    """Equal to one of these."""
    not_in: list[Scalar] | None = None
    """Equal to none of these."""
    contains: Scalar | None = None
    """Has this text in it."""
    matches: str | None = None
    """Has a match of this regular expression in it."""
    exists: bool | None = None
    """Whether the field has a value."""
    optional: bool = False
    """Allows input that lacks the field altogether."""
    all: "OneOrMore[ConditionSpec] | None" = None
    """Conditions that must all hold."""
    any: "OneOrMore[ConditionSpec] | None" = None
    """Conditions of which one must hold."""
    none: "OneOrMore[ConditionSpec] | None" = None
    """Conditions of which none may hold."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self.require_one("field", *_JUNCTIONS)
        if bool(self.field) != bool(self.given(*_TESTS)):
            raise ValueError(f"a `field` and a test go together. Tests: {', '.join(map(self.spelling, _TESTS))}.")
        if self.apply and not self.field:
            raise ValueError("`apply` works on a `field`. Put it on the conditions in the group.")
        if self.field:
            for test in model.find(model.Comparison, self.compile()):
                check_operands(test)
        return self

    def compile(self) -> model.Condition:
        for quantifier in _JUNCTIONS:
            if (conditions := getattr(self, quantifier)) is not None:
                return model.Junction(quantifier, tuple(condition.compile() for condition in conditions))
        return model.Junction("all", tuple(map(self._test, self.given(*_TESTS))))

    def _test(self, attribute: str) -> model.Condition:
        key, operand = self.spelling(attribute), getattr(self, attribute)
        field = self.applied(model.Field(field_path(self.field or ""), self.optional))
        if key == "exists":
            test, is_negated = model.Comparison(field, "exists"), not operand
        else:
            operands = tuple(operand) if isinstance(operand, list) else (operand,)
            test = model.Comparison(field, cast(model.Operator, _NEGATIONS.get(key, key)), operands)
            is_negated = key in _NEGATIONS
        return model.Junction("none", (test,)) if is_negated else test


def all_of(conditions: list[ConditionSpec]) -> model.Condition:
    return model.Junction("all", tuple(condition.compile() for condition in conditions))


class LookupSpec(Templating):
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
        self.check_names(self.template)
        return self

    def compile(self, *, may_lack_fields: bool = False, required: bool = False) -> model.Lookup:
        """The two are the `optional` and `required` of the value that this lookup gives."""

        def piece(name: str) -> model.Expression:
            value = self.piece(name, optional=may_lack_fields)
            return model.Required(value) if required else value

        key = parse_template(self.template, piece) if self.template else (piece(self.field or ""),)
        return model.Lookup(model.Index(self.cls, (self.property,), self.dataset), (key,), self.many, self.optional)


class NodeSpec(Templating):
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
        self.check_names(self.iri)
        return self

    def compile(self) -> model.Term:
        return self.lookup.compile() if self.lookup else node_of(self.iri or "", self.piece)


class PointSpec(Model):
    """A place in degrees of WGS 84."""

    latitude: Input
    """A field's name, or a value."""
    longitude: Input
    """A field's name, or a value."""


class ValueSpec(NodeSpec):
    """A property's value. Usually written as a field's name alone."""

    field: Annotated[str, Field(min_length=1)] | None = None
    """A column, or a path such as `spec.count` or `parts[].sn`."""
    value: Scalar | None = None
    """A constant."""
    template: Annotated[str, AfterValidator(_template)] | None = None
    """A text made of fields, such as `"{first} {last}"`."""
    first: Annotated[list[Input], Field(min_length=1)] | None = None
    """The first of these that has a value."""
    of: OneOrMore[Input] | None = None
    """The values of each of these in turn, for `apply` to work on."""
    point: PointSpec | None = None
    """A point, as a `geo:wktLiteral`."""
    members: OneOrMore[Value] | None = Field(None, alias="list")
    """An RDF list of the values of each of these in turn."""
    type: Datatype | None = None
    """The datatype. Values are checked against it if it is one of XML Schema's."""
    language: Annotated[str, AfterValidator(_language)] | None = None
    """A language tag, or a template such as `"{lang}"`."""
    optional: bool = False
    """Allows input that lacks the field altogether. A record without a value never needs this."""
    required: bool = False
    """Makes a record without a value a bad one."""
    when: OneOrMore[ConditionSpec] = Field(default_factory=list)
    """Conditions that must all hold for a record to get this value."""
    otherwise: Value | None = Field(None, alias="else")
    """The value where `when` does not hold. A literal without a `type` or `language` takes this one's."""

    @model_validator(mode="after")
    def _one(self) -> Self:
        self.require_one(*_SOURCES)
        if len(clash := self.given("type", "language", "iri", "lookup", "members")) > 1:
            raise ValueError(f"`{self.spelling(clash[0])}` and `{self.spelling(clash[1])}` do not go together.")
        if self.apply and (self.lookup or self.value is not None):
            raise ValueError("`apply` works on fields. Put it inside the `lookup`, or leave it out for a constant.")
        if self.members is not None and (self.apply or self.required or self.optional):
            raise ValueError("put `apply`, `required` and `optional` on the members of the `list`.")
        if self.optional and (holder := self.given("first", "of", "point")):
            raise ValueError(f"put `optional` on the fields in `{holder[0]}`.")
        if self.otherwise and not self.when:
            raise ValueError("an `else` needs a `when`.")
        self.check_names(self.template or self.iri)
        return self

    def compile(self, around: "ValueSpec | None" = None) -> model.Term:
        """`around` is the value whose `else` this is."""
        typed = self if around is None or self.given("type", "language") else around
        term = self._term(typed)
        if not self.when:
            return term
        return model.When(all_of(self.when), term, self.otherwise.compile(typed) if self.otherwise else None)

    def expression(self) -> model.Expression:
        """Its texts, for another value to be computed from."""
        text = self._text()
        value = text[0] if len(text) == 1 else model.Template(text)
        if not self.when:
            return value
        return model.If(all_of(self.when), value, self.otherwise.expression() if self.otherwise else None)

    def _term(self, typed: "ValueSpec") -> model.Term:
        if self.lookup:
            return self.lookup.compile(may_lack_fields=self.optional, required=self.required)
        if self.members is not None:
            return model.Collection(tuple(member.compile() for member in self.members))
        if self.iri:
            return node_of(self.iri, self._piece)
        language = parse_template(typed.language, _field) if typed.language else None
        is_geometry = self.apply[-1].name == "wkt" if self.apply else self.point is not None
        datatype = typed.type or (_WKT_LITERAL if is_geometry and not language else None)
        return model.Literal(self._text(), model.constant_iri(datatype) if datatype else None, language)

    def _text(self) -> model.Text:
        if self.field:
            return (self._piece(self.field),)
        if self.template:
            return parse_template(self.template, self._piece)
        value: model.Expression
        if self.first:
            value = model.First(tuple(option.expression() for option in self.first))
        elif self.of is not None:
            members = tuple(member.expression() for member in self.of)
            value = members[0] if len(members) == 1 else model.Several(members)
        elif self.point:
            value = model.Call("point", (self.point.latitude.expression(), self.point.longitude.expression()))
        else:
            return (self.value or "",)
        return (self._as_required(self.applied(value)),)

    def _piece(self, name: str) -> model.Expression:
        return self._as_required(self.piece(name, optional=self.optional))

    def _as_required(self, value: model.Expression) -> model.Expression:
        return model.Required(value) if self.required else value


Node = Annotated[NodeSpec, shorthand(lambda template: {"iri": template}, NodeSpec)]
