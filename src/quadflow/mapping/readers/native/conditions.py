"""How the YAML states a condition."""

from typing import Self, cast

from pydantic import Field, model_validator

from quadflow.core.models import OneOrMore, Scalar
from quadflow.mapping import model
from quadflow.mapping.operands import check_operands
from quadflow.mapping.readers.native.values import Applying
from quadflow.records.paths import field_path

_NEGATIONS = {"not_equals": "equals", "not_in": "in"}
_JUNCTIONS: tuple[model.Quantifier, ...] = ("all", "any", "none")
_TESTS = (
    *("equals", "not_equals", "less_than", "at_most", "greater_than", "at_least"),
    *("among", "not_in", "contains", "matches", "exists"),
)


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
        field = model.Field(field_path(self.field or ""), self.functions, self.optional)
        if key == "exists":
            test, is_negated = model.Comparison(field, "exists"), not operand
        else:
            operands = tuple(operand) if isinstance(operand, list) else (operand,)
            test = model.Comparison(field, cast(model.Operator, _NEGATIONS.get(key, key)), operands)
            is_negated = key in _NEGATIONS
        return model.Junction("none", (test,)) if is_negated else test
