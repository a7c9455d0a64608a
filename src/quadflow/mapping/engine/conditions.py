"""Which items meet a condition. A field with several values meets a comparison if any of them does."""

import operator
import re
from decimal import Decimal
from functools import reduce

import polars as pl

from quadflow.core.columns import matches, per_distinct, where
from quadflow.mapping.engine.scope import Scope
from quadflow.mapping.model import Comparison, Condition
from quadflow.rdf.literals.columns import instants
from quadflow.rdf.literals.moments import stated_moment
from quadflow.rdf.vocabulary import XSD

_ORDERINGS = {"less_than": operator.lt, "at_most": operator.le, "greater_than": operator.gt, "at_least": operator.ge}
# Digits after a leading zero are a code, such as a postcode, and not a number.
_NUMBER = re.compile(r"[+-]?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?")


def narrow(scope: Scope, condition: Condition) -> None:
    """Leave chosen only the items that meet the condition."""
    if isinstance(condition, Comparison):
        scope.chosen = _meeting(scope, condition)
    elif condition.operator == "all":  # In turn, so that an earlier test shields a later one from bad values.
        for part in condition.conditions:
            narrow(scope, part)
    else:
        before = unmet = scope.chosen
        for part in condition.conditions:
            narrow(scope, part)
            scope.chosen = unmet = unmet & ~scope.chosen
        scope.chosen = unmet if condition.operator == "none" else before & ~unmet


def _meeting(scope: Scope, comparison: Comparison) -> pl.Series:
    rows = scope.values([comparison.field]) if comparison.operator != "exists" else _presence(scope, comparison)
    values, name = rows["0"], comparison.field.path.text
    match comparison.operator:
        case "exists":
            holds = values.is_not_null()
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


def _presence(scope: Scope, comparison: Comparison) -> pl.DataFrame:
    """Like `Scope.values`, but an object counts as a value and nothing is a fault."""
    known = len(scope.faults)
    rows = scope.values([comparison.field])
    del scope.faults[known:]
    if "type" not in rows.columns:
        return rows
    return rows.with_columns(
        pl.when(pl.col("type").is_in(["object", "array"])).then(pl.lit("")).otherwise("0").alias("0")
    )


def _equals_any(scope: Scope, rows: pl.DataFrame, name: str, operands: tuple[str, ...]) -> pl.Series:
    values = rows["0"]
    tests = [values.is_in(list(operands))]
    if truths := [operand.lower() for operand in operands if operand.lower() in ("true", "false")]:
        tests.append(values.str.to_lowercase().is_in(truths))
    if numbers := list(filter(_NUMBER.fullmatch, operands)):
        read = _typed(scope, rows, name, "double", report=False)
        tests += [(_sign(read, number) == 0) & ~matches(values, "0[0-9]+") for number in numbers]
    if moments := list(filter(None, map(stated_moment, operands))):
        tests.append(
            instants(_typed(scope, rows, name, "dateTime", report=False)).is_in(instants(pl.Series(moments)).implode())
        )
    return reduce(operator.or_, tests)


def _compared(scope: Scope, rows: pl.DataFrame, name: str, operand: str) -> pl.Series:
    """Negative, zero or positive for each value: as numbers or moments if the operand is one, or else as text."""
    if _NUMBER.fullmatch(operand):
        return _sign(_typed(scope, rows, name, "double", report=True), operand)
    if moment := stated_moment(operand):
        return (instants(_typed(scope, rows, name, "dateTime", report=True)) - instants(pl.Series([moment]))).cast(
            pl.Int64
        )
    return (rows["0"] > operand).cast(pl.Int8) - (rows["0"] < operand).cast(pl.Int8)


def _typed(scope: Scope, rows: pl.DataFrame, name: str, datatype: str, *, report: bool) -> pl.Series:
    return scope.typed(rows, rows["0"].replace("", None), name, XSD + datatype, rejects=report)


def _sign(numbers: pl.Series, operand: str) -> pl.Series:
    floats = numbers.cast(pl.Float64, strict=False).fill_nan(None)
    sign = (floats > float(operand)).cast(pl.Int8) - (floats < float(operand)).cast(pl.Int8)
    # Floats cannot tell long numbers apart, so ties are looked at again.
    ties = where(sign == 0, numbers)
    return per_distinct(ties, lambda text: str(Decimal(text).compare(Decimal(operand)))).cast(pl.Int8).fill_null(sign)
