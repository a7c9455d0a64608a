"""Which items meet a condition. A field with several values meets a comparison if any of them does."""

import operator
from collections.abc import Callable
from decimal import Decimal
from functools import reduce

import polars as pl

from quadflow.core.columns import matches, per_distinct, where
from quadflow.mapping.engine.scope import RuleScope
from quadflow.mapping.functions.function import without_blanks
from quadflow.mapping.model import Call, Comparison, Condition, Expression, field_names
from quadflow.mapping.operands import stated_number
from quadflow.rdf.literals.columns import floats, instants
from quadflow.rdf.literals.moments import stated_moment
from quadflow.rdf.vocabulary import XSD

_ORDERINGS = {"less_than": operator.lt, "at_most": operator.le, "greater_than": operator.gt, "at_least": operator.ge}


def meeting(scope: RuleScope, condition: Condition, values_of: Callable[[Expression], pl.DataFrame]) -> pl.Series:
    """For each item, whether it is chosen and meets the condition. `values_of` evaluates on the chosen items."""
    if isinstance(condition, Comparison):
        return _passing(scope, condition, values_of)
    # Each is tested only on the items that are still open, so that it shields later ones from bad values.
    undecided = scope.chosen
    for inner in condition.conditions:
        with scope.choosing(undecided):
            met = meeting(scope, inner, values_of)
        undecided = met if condition.quantifier == "all" else undecided & ~met
    return scope.chosen & ~undecided if condition.quantifier == "any" else undecided


def _passing(scope: RuleScope, comparison: Comparison, values_of: Callable[[Expression], pl.DataFrame]) -> pl.Series:
    if not scope.size:
        return scope.chosen
    known = len(scope.rejected)
    is_test = comparison.operator == "is_true"
    rows = values_of(Call("truth", (comparison.expression,)) if is_test else comparison.expression)
    values, name = rows["0"], field_names(comparison.expression)
    match comparison.operator:
        case "exists":
            # An object or a list is no bad value here: it exists.
            scope.rejected[known:] = [rejected.filter("is_ambiguous") for rejected in scope.rejected[known:]]
            holds = values.is_not_null()
            if "type" in rows.columns:
                holds |= rows["type"].is_in(["object", "array"])
        case "is_true":
            holds = values == "true"
        case "contains":
            holds = values.str.contains(comparison.operands[0], literal=True)
        case "matches":
            holds = values.str.contains(comparison.operands[0])
        case "equals" | "in":
            holds = _equals_any(scope, rows, name, comparison.operands)
        case ordering:
            holds = _ORDERINGS[ordering](_compared(scope, rows, name, comparison.operands[0]), 0)
    return scope.among(rows["item"].filter(holds.fill_null(False)))


def _equals_any(scope: RuleScope, rows: pl.DataFrame, name: str, operands: tuple[str, ...]) -> pl.Series:
    """A text that is no number or date is simply unequal to one, and no bad value."""
    values = rows["0"]
    tests = [values.is_in(list(operands))]
    if truths := [operand.lower() for operand in operands if operand.lower() in ("true", "false")]:
        tests.append(values.str.to_lowercase().is_in(truths))
    if wanted_numbers := [number for number in map(stated_number, operands) if number is not None]:
        numbers = _typed(scope, rows, name, "double", rejects_invalid=False)
        is_code = matches(values, "0[0-9]+")
        tests += [(_sign(numbers, number) == 0) & ~is_code for number in wanted_numbers]
    if wanted_moments := list(filter(None, map(stated_moment, operands))):
        moments = instants(_typed(scope, rows, name, "dateTime", rejects_invalid=False))
        tests.append(moments.is_in(instants(pl.Series(wanted_moments)).implode()))
    return reduce(operator.or_, tests)


def _compared(scope: RuleScope, rows: pl.DataFrame, name: str, operand: str) -> pl.Series:
    """Negative, zero or positive for each value: as numbers or moments if the operand is one, or else as text."""
    if (number := stated_number(operand)) is not None:
        return _sign(_typed(scope, rows, name, "double", rejects_invalid=True), number)
    if moment := stated_moment(operand):
        moments = instants(_typed(scope, rows, name, "dateTime", rejects_invalid=True))
        return (moments - instants(pl.Series([moment]))).cast(pl.Int64)
    return (rows["0"] > operand).cast(pl.Int8) - (rows["0"] < operand).cast(pl.Int8)


def _typed(scope: RuleScope, rows: pl.DataFrame, name: str, datatype: str, *, rejects_invalid: bool) -> pl.Series:
    column = scope.typed_column(rows.with_columns(without_blanks(rows["0"])), "0", name, XSD + datatype)
    return scope.typed(rows["item"], column, rejects_invalid=rejects_invalid)


def _sign(numbers: pl.Series, operand: Decimal) -> pl.Series:
    rough = floats(numbers).fill_nan(None)
    sign = (rough > float(operand)).cast(pl.Int8) - (rough < float(operand)).cast(pl.Int8)
    # Floats cannot tell long numbers apart, so ties are looked at again.
    ties = where(sign == 0, numbers)
    return per_distinct(ties, lambda text: str(Decimal(text).compare(operand))).cast(pl.Int8).fill_null(sign)
