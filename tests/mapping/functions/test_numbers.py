"""Arithmetic on columns, against Python's decimals."""

import random
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_UP, Decimal, localcontext

import polars as pl
import pytest

from quadflow.mapping.functions.registry import FUNCTIONS


def numbers(seed, digits):
    generator = random.Random(seed)

    def some():
        return "".join(generator.choices("0012359", k=generator.randint(0, digits)))

    texts = [f"{generator.choice(['', '-', '+'])}{some()}.{some()}" for _ in range(200)]
    return [text.removesuffix(".") if text.strip("+-.") else None for text in texts]


def places(value, count, rounding=ROUND_HALF_UP):
    return value.quantize(Decimal(1).scaleb(-count), rounding)


def quotient(left, right):
    return places(left / right, max(18, 11 - (left / right).adjusted())) if right else None


EXPECTED = {
    "add": lambda left, right: left + right,
    "subtract": lambda left, right: left - right,
    "multiply": lambda left, right: left * right,
    "divide": quotient,
    "remainder": lambda left, right: left % right if right else None,
    "floor": lambda value: places(value, 0, ROUND_FLOOR),
    "ceiling": lambda value: places(value, 0, ROUND_CEILING),
    "absolute": abs,
}


@pytest.mark.parametrize("digits", [2, 8, 17, 45])
@pytest.mark.parametrize("name", EXPECTED)
def test_results_are_exact_and_have_one_spelling(name, digits):
    columns = [numbers(seed, digits) for seed in range(1 if name in ("floor", "ceiling", "absolute") else 2)]
    found = FUNCTIONS[name].apply([pl.Series(column, dtype=pl.String) for column in columns]).values
    with localcontext(prec=500):
        results = [None if None in row else EXPECTED[name](*map(Decimal, row)) for row in zip(*columns, strict=True)]
        assert found.to_list() == [None if r is None else format(r.normalize(), "f") if r else "0" for r in results]


@pytest.mark.parametrize("digits", [3, 45])
def test_rounding_and_sums(digits):
    column = numbers(3, digits)
    lists = [list(filter(None, column[start : start + 4])) for start in range(0, len(column), 4)]
    with localcontext(prec=500):
        rounded = [text and format(places(Decimal(text), 2) + 0, "f") for text in column]
        assert FUNCTIONS["round"].apply([pl.Series(column), "2"]).values.to_list() == rounded
        sums = FUNCTIONS["sum"].apply([pl.Series(lists)]).values
        assert list(map(Decimal, sums)) == [sum(map(Decimal, texts)) for texts in lists]
