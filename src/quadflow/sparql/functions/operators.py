"""Operators, casts and the functions of numbers and times, on single values. These are the definitions."""

import math
import operator
from collections.abc import Callable
from dataclasses import replace
from decimal import Context, Decimal
from fractions import Fraction
from functools import partial
from typing import Any

from quadflow.rdf.terms import text_of
from quadflow.rdf.xsd import INTEGER_RANGES
from quadflow.sparql.functions.temporal import Duration, Moment, as_decimal
from quadflow.sparql.functions.values import (
    EXACT,
    Boolean,
    ExpressionError,
    Float32,
    Number,
    Opaque,
    Text,
    Value,
    WrongTypeError,
    canonical_text,
    parse_value,
    shortest_decimal,
    suffix_for,
)
from quadflow.sparql.signatures import DURATION_TYPES, MOMENT_TYPES

# A quotient of exact numbers is rounded to this many places, or if it is smaller than SMALL, to this many digits.
QUOTIENT_PLACES = 18
SMALL = Decimal("0.000001")
COMPARISONS = {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge}
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_EXACT_ARITHMETIC = {"+": EXACT.add, "-": EXACT.subtract, "*": EXACT.multiply}


def equal(left: Value, right: Value) -> Boolean:
    if isinstance(left, Opaque) or isinstance(right, Opaque):
        if left != right and _may_equal_unknown(left) and _may_equal_unknown(right):
            raise ExpressionError  # Two spellings of an unknown type may be one value.
        return Boolean(left == right)
    if isinstance(left, Number) and isinstance(right, Number):
        return Boolean(operator.eq(*_promoted(left, right)))
    if isinstance(left, Moment) and isinstance(right, Moment) and left.type == right.type:
        return Boolean(_order(left, right) == 0)
    if isinstance(left, Duration) and isinstance(right, Duration):
        return Boolean((left.months, left.seconds) == (right.months, right.seconds))
    return Boolean(left == right)


def _may_equal_unknown(value: Value) -> bool:
    if isinstance(value, Opaque):
        return value.term.startswith('"')
    return not (isinstance(value, Text) and value.language)


def compare(sign: str, left: Value, right: Value) -> Boolean:
    holds: Callable[[Any, Any], bool] = COMPARISONS[sign]
    match left, right:
        case (int() | Decimal() | float(), int() | Decimal() | float()):
            return Boolean(holds(*_promoted(left, right)))
        case Text(), Text() if left.language == right.language:
            return Boolean(holds(left.text, right.text))
        case Boolean(), Boolean():
            return Boolean(holds(left.value, right.value))
        case Moment(), Moment() if left.type == right.type:
            return Boolean(holds(_order(left, right), 0))
        case Duration(), Duration():
            return Boolean(holds(_order(left, right), 0))
    raise WrongTypeError


def _order(left: Any, right: Any) -> int:
    order: int | None = left.compare(right)
    if order is None:
        raise ExpressionError
    return order


def _promoted(left: Number, right: Number) -> tuple[Any, Any]:
    """Both as the wider of their two types."""
    widest: Any = next(kind for kind in (float, Float32, Decimal, int) if kind in (type(left), type(right)))
    if widest in (float, Float32):
        return widest(_double(left)), widest(_double(right))
    return widest(left), widest(right)


def _double(number: Number) -> float:
    """A huge `int` would raise rather than give INF, and `Decimal` has a -0 that xsd:decimal lacks."""
    return float(number if isinstance(number, float) else Decimal(number or 0))


def calculate(sign: str, left: Value, right: Value | None = None) -> Value:
    if right is None:
        return _signed(sign, left)
    if not (isinstance(left, Number) and isinstance(right, Number)):
        return _calculate_times(sign, left, right)
    first, second = _promoted(left, right)
    if isinstance(first, float):
        if sign == "/" and second == 0:
            return type(first)(first * math.copysign(math.inf, second))
        return type(first)(ARITHMETIC[sign](first, second))
    if sign == "/":
        return _quotient(Decimal(first), Decimal(second))
    result: Number = (ARITHMETIC if isinstance(first, int) else _EXACT_ARITHMETIC)[sign](first, second)
    return result


def _signed(sign: str, value: Value) -> Value:
    if not isinstance(value, Number | Duration):
        raise WrongTypeError
    if sign == "+":
        return value
    if isinstance(value, Decimal):
        return value.copy_negate()
    return Float32(-value) if isinstance(value, Float32) else -value


def _quotient(dividend: Decimal, divisor: Decimal) -> Decimal:
    if not divisor:
        raise ExpressionError
    places = max(QUOTIENT_PLACES, -int(dividend.normalize(EXACT).as_tuple().exponent))
    quotient = Decimal(round(Fraction(dividend) / Fraction(divisor) * 10**places)).scaleb(-places, EXACT)
    return quotient if quotient.copy_abs() >= SMALL else Context(prec=places).divide(dividend, divisor)


def _calculate_times(sign: str, left: Value, right: Value) -> Value:
    match sign, left, right:
        case "-", Moment(type="dateTime" | "date" | "time") as end, Moment() as start if end.type == start.type:
            return Duration("dayTimeDuration", 0, end.instant - start.instant)
        case "-", Moment() | Duration(), Duration() as duration:
            return _calculate_times("+", left, -duration)
        case "+", Duration(), Moment():
            return _calculate_times("+", right, left)
        case "+", Moment(type="dateTime" | "date" | "time") as moment, Duration() as duration:
            return moment.plus(duration)
        case "+", Duration() as first, Duration() as second:
            months, seconds = first.months + second.months, first.seconds + second.seconds
            if months * seconds < 0:  # No duration has two signs.
                raise ExpressionError
            return Duration(first.type if first.type == second.type else "duration", months, seconds)
    raise WrongTypeError


def absolute(value: Value) -> Value:
    if not isinstance(value, Number):
        raise WrongTypeError
    return value.copy_abs() if isinstance(value, Decimal) else type(value)(abs(value))


def _whole(rounding: Callable[[Fraction], int], value: Value) -> Value:
    if not isinstance(value, Number):
        raise WrongTypeError
    if not isinstance(value, float):
        return type(value)(rounding(Fraction(value)))
    return type(value)(math.copysign(rounding(Fraction(value)), value)) if math.isfinite(value) else value


def field(name: str, value: Value) -> Value:
    if not (isinstance(value, Moment) and value.has(name)):
        raise WrongTypeError
    return as_decimal(value.second) if name == "second" else int(getattr(value, name))


def timezone(value: Value) -> Duration:
    if not isinstance(value, Moment):
        raise WrongTypeError
    if value.zone is None:
        raise ExpressionError
    return Duration("dayTimeDuration", 0, Fraction(60 * value.zone))


def zone_text(value: Value) -> Text:
    if not isinstance(value, Moment):
        raise WrongTypeError
    return Text(value.zone_text)


def adjust(value: Value, zone: Value) -> Moment:
    if not (isinstance(value, Moment) and isinstance(zone, Duration)):
        raise WrongTypeError
    if zone.months or zone.seconds % 60 or abs(zone.seconds) > 14 * 3600:
        raise ExpressionError
    return value.in_zone(zone.seconds // 60)


def cast(name: str, value: Value) -> Value:
    """The value as an XML Schema type, by XPath's table of casts."""
    if name in INTEGER_RANGES and name != "integer":
        whole = cast("integer", value)
        assert isinstance(whole, int)
        if parse_value(name, canonical_text(whole)) is None:
            raise ExpressionError
        return Opaque(f'"{whole}"{suffix_for(name)}')
    match value:
        case Text(language=""):
            parsed = value if name == "string" else parse_value(name, value.text.strip(" \t\r\n"))
            if parsed is None:
                raise ExpressionError
            return parsed
        case Text() if name == "string":
            return Text(value.text)
        case Opaque() if name == "string" and not value.term.startswith("_"):
            return Text(text_of(value.term))
        case Text() | Opaque():
            raise WrongTypeError
        case _ if name == "string":
            return Text(canonical_text(value))
        case Boolean():
            return _cast_number(name, int(value.value))
        case Moment() if name in MOMENT_TYPES:
            if value.type in (name, "dateTime") or (value.type == "date" and name != "time"):
                return value.as_type(name)
        case Duration() if name in DURATION_TYPES:
            months = 0 if name == "dayTimeDuration" else value.months
            return replace(value, type=name, months=months, seconds=Fraction(0) if "Month" in name else value.seconds)
        case int() | Decimal() | float():
            return _cast_number(name, value)
    raise WrongTypeError


def _cast_number(name: str, number: Number) -> Value:
    match name:
        case "boolean":
            return Boolean(number != 0 and number == number)  # NaN is false.
        case "double":
            return _double(number)
        case "float":
            return Float32(_double(number))
        case "integer" | "decimal" if isinstance(number, float) and not math.isfinite(number):
            raise ExpressionError
        case "integer":
            return int(number)
        case "decimal":
            return shortest_decimal(number) if isinstance(number, float) else Decimal(number)
    raise WrongTypeError


ceiling = partial(_whole, math.ceil)
floor = partial(_whole, math.floor)
rounded = partial(_whole, lambda number: math.floor(number + Fraction(1, 2)))
