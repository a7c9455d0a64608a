"""Which items meet a condition. A field with several values meets a comparison if any of them does."""

import operator
from decimal import Decimal
from functools import reduce

import polars as pl

from quadflow.core.columns import matches, per_distinct, where
from quadflow.mapping.engine.scope import RuleScope
from quadflow.mapping.functions import without_blanks
from quadflow.mapping.model import Comparison, Condition
from quadflow.mapping.operands import stated_number
from quadflow.rdf.literals.columns import floats, instants
from quadflow.rdf.literals.moments import stated_moment
from quadflow.rdf.vocabulary import XSD

_ORDERINGS = {"less_than": operator.lt, "at_most": operator.le, "greater_than": operator.gt, "at_least": operator.ge}


def narrow(scope: RuleScope, condition: Condition) -> None:
    """Leave chosen only the items that meet the condition."""
    if isinstance(condition, Comparison):
        scope.chosen = _meeting(scope, condition)
    elif condition.quantifier == "all":  # In turn, so that an earlier test shields a later one from bad values.
        for inner in condition.conditions:
            narrow(scope, inner)
    else:
        before = unmet = scope.chosen
        for inner in condition.conditions:
            narrow(scope, inner)
            scope.chosen = unmet = unmet & ~scope.chosen
        scope.chosen = unmet if condition.quantifier == "none" else before & ~unmet


def _meeting(scope: RuleScope, comparison: Comparison) -> pl.Series:
    known = len(scope.rejected)
    rows = scope.values([comparison.field])
    values, name = rows["0"], comparison.field.path.text
    match comparison.operator:
        case "exists":
            del scope.rejected[known:]  # An object or a list is no bad value here: it exists.
            holds = values.is_not_null()
            if "type" in rows.columns:
                holds |= rows["type"].is_in(["object", "array"])
        case "contains":
            holds = values.str.contains(comparison.operands[0], literal=True)
        case "matches":
            holds = values.str.contains(comparison.operands[0])
        case "equals" | "in":
            holds = _equals_any(scope, rows, name, comparison.operands)
        case ordering:
            holds = _ORDERINGS[ordering](_compared(scope, rows, name, comparison.operands[0]), 0)
    met = rows["item"].filter(holds.fill_null(False))
    return pl.zeros(len(scope.chosen), pl.Boolean, eager=True).scatter(met.unique(), True)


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
