"""Link rules in YAML: reading them into the model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from quadflow.core.models import Model, OneOrMore, Scalar, shorthand
from quadflow.linking.model import (
    SIDES,
    Aggregation,
    Dialect,
    Hop,
    Input,
    LinkRule,
    Operator,
    Settings,
    TransformInput,
    ValueComparison,
    ValuePath,
)
from quadflow.linking.readers.paths import parse_path
from quadflow.linking.signatures import TRANSFORMS, UNBOUNDED, check_inputs, settings_for
from quadflow.specs.document import Location

_AGGREGATORS = {
    "average": "average",
    "min": "min",
    "max": "max",
    "geometric_mean": "geometricMean",
    "quadratic_mean": "quadraticMean",
    "first": "firstNonEmpty",
}


def _function(step: dict[str, Any]) -> tuple[str, Settings]:
    """`{stripPrefix: x}` is short for `{stripPrefix: {prefix: x}}`."""
    if len(step) != 1:
        raise ValueError("give one transform for each item, such as `lowerCase` or `{stripPrefix: {prefix: the}}`.")
    ((name, given),) = step.items()
    if isinstance(given, str):
        given = {next(iter(TRANSFORMS.get(name) or ["value"])): given}
    settings = settings_for("transform", name, given or {}, strict=True)
    check_inputs(name, 1)
    return name, settings


def _checked(step: dict[str, Any]) -> dict[str, Any]:
    _function(step)
    return step


_Step = dict[str, dict[str, Scalar] | Scalar | None]
Function = Annotated[_Step, shorthand(lambda name: {name: None}, _Step), AfterValidator(_checked)]


class OperandSpec(Model):
    """The values of one side of a comparison."""

    path: Annotated[OneOrMore[Scalar], Field(min_length=1)]
    """A path or column, or `.` for the entity's IRI. The values of several are joined with a space."""
    combine: Literal["concat", "merge"] = "concat"
    """With `merge`, several paths give all their values side by side instead."""
    apply: OneOrMore[Function] = Field(default_factory=list)
    """Transforms for this side only."""


Operand = Annotated[
    OperandSpec,
    BeforeValidator(
        lambda value: value if isinstance(value, dict) else {"path": value},
        json_schema_input_type=Scalar | list[Scalar] | OperandSpec,
    ),
]


class RuleSpec(Model):
    """A comparison, or an aggregate of rules."""

    metric: str | None = None
    """How two values are compared, such as `levenshtein`, `tfidf` or `wgs84`."""
    path: Operand | None = None
    """What is compared, if it is the same on both sides."""
    source: Operand | None = None
    """What is compared on the source's side."""
    target: Operand | None = None
    """What is compared on the target's side."""
    apply: OneOrMore[Function] = Field(default_factory=list)
    """Transforms for both sides, in order."""
    settings: dict[str, Scalar] = Field(default_factory=dict)
    """The metric's settings, such as `{q: 3}` or `{unit: m}`."""
    within: float | None = Field(None, ge=0, allow_inf_nan=False)
    """In a spec without `threshold`: the largest distance that still links. By default 0."""
    scale: float | None = Field(None, ge=0, allow_inf_nan=False)
    """In a spec with `threshold`: the distance at which the similarity falls to 0."""
    average: "list[RuleSpec] | None" = None
    """The weighted mean of these rules' scores."""
    min: "list[RuleSpec] | None" = None
    """The lowest score: all of these rules must hold."""
    max: "list[RuleSpec] | None" = None
    """The highest score: one of these rules must hold."""
    geometric_mean: "list[RuleSpec] | None" = None
    """The weighted geometric mean."""
    quadratic_mean: "list[RuleSpec] | None" = None
    """The weighted quadratic mean."""
    first: "list[RuleSpec] | None" = None
    """The score of the first of these rules that has values on both sides."""
    weight: int = Field(1, ge=1, le=1_000_000)
    """The share of this rule in the mean around it."""
    required: bool = False
    """In a spec with `threshold`: if this rule lacks values, so does the aggregate around it."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self.require_one("metric", *_AGGREGATORS)
        if self.metric:
            settings_for("metric", self.metric, self.settings, strict=True)
            if self.given("path", "source", "target") not in (["path"], ["source", "target"]):
                raise ValueError("give `path`, or both `source` and `target`.")
        elif stray := self.model_fields_set - {*_AGGREGATORS, "weight", "required"}:
            raise ValueError(f"`{min(stray)}` belongs to a comparison, beside its `metric`.")
        elif not getattr(self, self.given(*_AGGREGATORS)[0]):
            raise ValueError("an aggregate needs at least one rule.")
        return self


@dataclass
class YamlRuleReader:
    threshold: float | None
    are_tables: Sequence[bool]
    prefixes: dict[str, str]
    problems: list[tuple[Location, str]] = field(default_factory=list)

    def rule(self, spec: RuleSpec) -> LinkRule:
        return LinkRule(self._operator(spec, ("rule",)), Dialect.NATIVE, self.threshold)

    def _operator(self, spec: RuleSpec, place: Location) -> Operator:
        required = spec.required and self.threshold is not None
        if not spec.metric:
            (key,) = spec.given(*_AGGREGATORS)
            if self.threshold is None and key.endswith("_mean"):
                self.problems.append(((*place, key), "this mean loses the sign of scores, so it needs a `threshold`."))
            children = (self._operator(child, (*place, key, n)) for n, child in enumerate(getattr(spec, key)))
            return Aggregation(_AGGREGATORS[key], tuple(children), (), spec.weight, required)
        if self.threshold is None and spec.scale is not None:
            self.problems.append(((*place, "scale"), "`scale` needs a `threshold` beside `rule`. Or say `within`."))
        elif self.threshold is not None and spec.within is not None:
            self.problems.append(((*place, "within"), "`within` is for a spec without `threshold`. Say `scale`."))
        elif self.threshold is not None and spec.scale is None and spec.metric in UNBOUNDED:
            self.problems.append(((*place, "metric"), f"{spec.metric} needs a `scale`: the distance that scores 0."))
        elif (spec.within or 0) >= 1 and spec.metric not in UNBOUNDED:
            hint = " To count edits, use levenshteinDistance." if spec.metric == "levenshtein" else ""
            self.problems.append(((*place, "within"), f"{spec.metric} is at most 1, so every pair would link.{hint}"))
        reach = spec.within or 0.0
        if self.threshold is not None:
            reach = 1.0 if spec.scale is None else spec.scale
        source, target = (self._input(spec, side, place) for side in SIDES)
        settings = settings_for("metric", spec.metric, spec.settings)
        return ValueComparison(spec.metric, (source, target), reach, settings, "linear", spec.weight, required)

    def _input(self, spec: RuleSpec, side: int, place: Location) -> Input:
        key = "path" if spec.path else ("source", "target")[side]
        operand: OperandSpec = getattr(spec, key)
        paths = tuple(self.path(text, side, (*place, key)) for text in operand.path)
        settings = settings_for("transform", operand.combine, {"glue": " "})
        input: Input = paths[0] if len(paths) == 1 else TransformInput(operand.combine, paths, settings)
        for name, settings in map(_function, [*operand.apply, *spec.apply]):
            input = TransformInput(name, (input,), settings)
        return input

    def path(self, text: str, side: int, place: Location) -> ValuePath:
        if text == ".":
            return ValuePath()
        try:
            return ValuePath((Hop(text),)) if self.are_tables[side] else parse_path(text, self.prefixes)
        except ValueError as error:
            self.problems.append((place, str(error)))
            return ValuePath()
