"""What a condition's operand is compared as: a number, a moment, or else text. Light enough for DAG parsing."""

import re
from decimal import Decimal

from quadflow.mapping.model import Comparison
from quadflow.rdf.literals import moments, numbers

# Digits after a leading zero are a code, such as a postcode, and not a number.
CODE = r"[+-]?0[0-9].*"
_ORDERINGS = ("less_than", "at_most", "greater_than", "at_least")


def stated_number(operand: str) -> Decimal | None:
    return None if re.fullmatch(CODE, operand) else numbers.parse_number(operand)


def check_operands(comparison: Comparison) -> None:
    """Raises `ValueError` for a day that does not exist, and for a number or date that would be ordered as text."""
    if comparison.operator in ("exists", "contains", "matches"):
        return
    for operand in comparison.operands:
        if moments.stated_moment(operand) or comparison.operator not in _ORDERINGS:
            continue
        if moments.readings(operand):
            raise ValueError(f"{operand!r} would be compared as text. Write a date with its year first: 2024-01-31")
        if numbers.readings(operand) and numbers.parse_number(operand) is None:
            raise ValueError(f"{operand!r} would be compared as text. Write a number with a point alone: 1234.5")
