"""The rule of a Silk `Interlink`, in any of the three dialects."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal, TypeVar
from urllib.parse import unquote

from lxml import etree

from quadflow.core.messages import suggest
from quadflow.errors import Problem
from quadflow.linking.model import (
    Aggregation,
    Dialect,
    Hop,
    Input,
    LinkRule,
    Operator,
    TransformInput,
    ValueComparison,
    ValuePath,
)
from quadflow.linking.readers.paths import parse_path, split_variable
from quadflow.linking.signatures import UNARY, UNBOUNDED, check_inputs, flag, number, settings_for, whole_number

Element = etree._Element
T = TypeVar("T")

MOST_DEPTH = 100
URI_RULE = ""  # The property of the rule of a transform task that names its entities.
_OPERATORS = ("Aggregate", "Compare")
_INPUTS = ("Input", "TransformInput")
_IGNORED = ("Param", "Filter", "Outputs", "RuleLayout", "UiAnnotations", "MetaData")
_CURVES: dict[str, Literal["linear", "step"]] = {"linear": "linear", "discreet": "step"}


@dataclass
class SilkProblems:
    file: str
    found: list[Problem] = field(default_factory=list)

    def add(self, element: Element, message: str) -> None:
        file = unquote(element.base) if element.base else self.file  # A project's tasks each have their own.
        self.found.append(Problem(file, element.sourceline, str(element.tag), message))  # type: ignore[arg-type]

    @contextmanager
    def at(self, element: Element) -> Iterator[None]:
        """Note a `ValueError` as a problem of the element, and go on after the block."""
        try:
            yield
        except ValueError as error:
            self.add(element, str(error))

    def attribute(self, element: Element, name: str, read: Callable[[str, str], T]) -> T | None:
        with self.at(element):
            return read(name, text) if (text := element.get(name)) else None
        return None


def parameters(element: Element) -> dict[str, str]:
    return {param.get("name", ""): param.get("value", param.text or "") for param in element.iterfind("Param")}


def _is_in_transform(element: Element) -> bool:
    return next(element.iterancestors("TransformRule"), None) is not None


@dataclass
class SilkRuleReader:
    dialect: Dialect
    threshold: float | None  # Of the `Filter`.
    variables: tuple[str, str]
    are_tables: Sequence[bool]
    prefixes: dict[str, str]
    problems: SilkProblems
    # For a side whose input is a transform task: its `TransformRule`s, by the property that each makes.
    transforms: Sequence[Mapping[str, list[Element]] | None] = (None, None)

    def rule(self, element: Element) -> LinkRule | None:
        if any(sum(1 for _ in leaf.iterancestors()) > MOST_DEPTH for leaf in element.iter(*_INPUTS, *_OPERATORS)):
            self.problems.add(element, f"nested more than {MOST_DEPTH} levels deep, which is the limit.")
            return None
        before = len(self.problems.found)
        roots = [self._operator(child) for child in self._children(element, _OPERATORS)]
        if len(roots) != 1:
            self.problems.add(element, f"needs one Aggregate or Compare, but has {len(roots)}.")
        if len(self.problems.found) > before or not roots[0]:
            return None
        return LinkRule(roots[0], self.dialect, self.threshold if self.dialect == Dialect.SIMILARITY else None)

    def _children(self, element: Element, tags: tuple[str, ...]) -> list[Element]:
        for child in element.iterchildren("*"):
            if child.tag not in (*tags, *_IGNORED):
                self.problems.add(child, f"cannot stand in {element.tag!s}, which holds {' and '.join(tags)}.")
        return list(element.iterchildren(*tags))

    def _operator(self, element: Element) -> Operator | None:
        weight = self.problems.attribute(element, "weight", lambda key, text: whole_number(key, text, 1)) or 1
        required = bool(self.problems.attribute(element, "required", flag)) and self.dialect.is_old
        with self.problems.at(element):
            return (self._compare if element.tag == "Compare" else self._aggregate)(element, weight, required)
        return None

    def _aggregate(self, element: Element, weight: int, required: bool) -> Aggregation:
        function = element.get("type", "")
        children = [self._operator(child) for child in self._children(element, _OPERATORS)]
        settings = settings_for("aggregator", function, parameters(element))
        if function in UNARY and self.dialect.is_old:
            raise ValueError(f"{function} came with Silk 3, but this spec is in an older dialect.")
        if function in UNARY and len(children) != 1:
            raise ValueError(f"{function} takes one child, but has {len(children)}.")
        return Aggregation(function, tuple(filter(None, children)), settings, weight, required)

    def _compare(self, element: Element, weight: int, required: bool) -> ValueComparison:
        operands = self._children(element, _INPUTS)
        if len(operands) != 2:
            raise ValueError(f"needs two inputs, but has {len(operands)}.")
        flipped = self._is_flipped(operands)
        if flipped:
            operands.reverse()
        source, target = (self._input(operand, side) for side, operand in enumerate(operands))
        metric, given = element.get("metric", ""), parameters(element)
        if self.dialect == Dialect.SIMILARITY and metric == "wgs84":
            given.setdefault("unit", "m")
        settings = settings_for("metric", metric, given)
        curve: Literal["linear", "logistic", "step"] = "linear"
        if self.dialect != Dialect.SIMILARITY:
            default = 0 if self.threshold is None else 1 - self.threshold
            reach = number("threshold", element.get("threshold") or str(default), 0)
        elif metric == "levenshtein" and number("maxDistance", given.get("maxDistance", "-1")) >= 0:
            metric, reach = "levenshteinDistance", float(given["maxDistance"])
        elif scale := UNBOUNDED.get(metric):
            if scale not in given:
                raise ValueError(f"as a similarity, {metric} needs the Param {scale!r}: the distance that scores 0.")
            reach = number(scale, given[scale], 0)
            curve = _CURVES.get(given.get("curveStyle", "linear"), "logistic") if metric == "wgs84" else "linear"
        else:
            reach = 1.0
        return ValueComparison(metric, (source, target), reach, settings, curve, weight, required, flipped)

    def _is_flipped(self, operands: list[Element]) -> bool:
        """In the old dialects the variables tell the sides; in the current one, the order does."""
        if not self.dialect.is_old:
            return False
        first, second = (
            {split_variable(leaf.get("path", ""))[0] or "" for leaf in operand.iter("Input")} - {""}
            for operand in operands
        )
        source, target = self.variables
        if unknown := (first | second) - {source, target}:
            raise ValueError(f"?{min(unknown)} is neither the source's variable ?{source} nor the target's ?{target}.")
        if first <= {source} and second <= {target}:
            return False
        if first <= {target} and second <= {source}:
            return True
        raise ValueError(f"one input must use only ?{source}, and the other only ?{target}.")

    def made_by(self, rules: list[Element], side: int) -> Input:
        """The values that some rules of a transform task make of its input."""
        inputs = tuple(self._input(child, side) for rule in rules for child in rule.iterchildren(*_INPUTS))
        return inputs[0] if len(inputs) == 1 else TransformInput("merge", inputs)

    def _made(self, path: str, made: Mapping[str, list[Element]], side: int) -> Input:
        """A path into what a transform task makes stands for the rules that make it."""
        steps = parse_path(path, self.prefixes, of_table=True).steps
        if not steps:
            return self.made_by(made[URI_RULE], side) if URI_RULE in made else ValuePath()
        if len(steps) > 1 or not isinstance(steps[0], Hop) or steps[0].backward:
            raise ValueError("its input is a transform task, in which a path is just one of the task's properties.")
        if (name := steps[0].predicate) not in made:
            raise ValueError(f"its transform task makes no {name!r}.{suggest(name, filter(None, made))}")
        return self.made_by(made[name], side)

    def _input(self, element: Element, side: int) -> Input:
        with self.problems.at(element):
            if element.tag == "Input":
                text = split_variable(element.get("path", ""))[1]
                if (made := self.transforms[side]) is not None and not _is_in_transform(element):
                    return self._made(text, made, side)
                return parse_path(text, self.prefixes, of_table=self.are_tables[side])
            function, given = element.get("function", ""), parameters(element)
            inputs = tuple(self._input(child, side) for child in self._children(element, _INPUTS))
            if "glue" in given and not self.dialect.is_old:
                pieces = given["glue"].split("\\\\")
                given["glue"] = "\\".join(piece.replace(r"\n", "\n").replace(r"\t", "\t") for piece in pieces)
            settings = settings_for("transform", function, given)
            check_inputs(function, len(inputs))
            return TransformInput(function, inputs, settings)
        return ValuePath()
