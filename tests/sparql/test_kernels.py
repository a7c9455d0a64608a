"""Each operator on whole columns agrees with its definition on single values."""

import random
from itertools import product

import polars as pl
import pytest

from quadflow.rdf.vocabulary import XSD
from quadflow.sparql.functions.calls import FUNCTIONS, SIGNS, Operator
from quadflow.sparql.functions.column import Column
from quadflow.sparql.functions.ordering import equality_keys, sort_key
from quadflow.sparql.functions.values import ExpressionError, term_of, value_of

TEXTS = {
    "integer": f"0 -0 1 +1 01 -7 3 10 16777217 9007199254740993 {10**19} {-(10**26)} {10**37} {10**50} 1.0 x",
    "int": "1 -7 2147483648",
    "unsignedByte": "255 256 -1",
    "decimal": f"0.0 -0.0 1. 1.10 .5 -.5 2.5 -2.5 0.1 3 0.0000001 0.123456789012345678 0.1234567890123456789 "
    f"{10**19}.5 {10**36}.5 1e3",
    "double": "0 -0.0 1 0.1 2.5 -2.5 -0.3 1e21 1e16 1.5e-7 1E-9 1e308 1e999 INF -INF NaN inf 0.49999999999999994",
    "float": "0 1 0.1 -2.5 16777217 1e14 3e38 1e-6 NaN INF",
    "boolean": "true false 1 0 yes",
    "dateTime": "2020-01-01T00:00:00 2020-01-01T00:00:00Z 2020-01-01T01:00:00+01:00 2019-12-31T24:00:00Z "
    "2020-01-01T00:00:00-00:30 2020-01-01T00:00:00.50+00:00 1969-12-31T23:59:59.9999999 2020-01-01T00:00:00.0000000001 "
    "12020-01-01T00:00:00 -0044-03-15T12:00:00 0000-02-29T00:00:00 2021-02-29T00:00:00 2020-01-01",
    "dateTimeStamp": "2020-01-01T00:00:00Z 2020-01-01T00:00:00",
    "date": "2020-01-01 2020-01-01Z 2020-01-02+14:00 2020-01-03-05:00 1999-12-31 2020-1-1",
    "time": "12:00:00 24:00:00 00:00:00 12:00:00Z",
    "gYear": "2020 2020Z -0001",
    "duration": "P1M P30D P1Y PT0S",
    "dayTimeDuration": "P1D PT24H -PT1.5S",
}
FAMILIES = [[f'"{text}"^^<{XSD}{name}>' for text in texts.split()] for name, texts in TEXTS.items()]
FAMILIES += [
    [
        f'"{text}"'
        for text in ["", "a", "B", "é", "1", " 1 ", "1.50", "1e3", "true", "2020-01-01", "a\\n", 'a\\"', "a!"]
    ],
    ['"2020-01-01T00:00:00+00:00"', '"2020-01-01T10:00:00Z"', '"2020-01-01-00:00"'],
    ['"a"@en', '"b"@en', '"a"@de'],
    ['"a"^^<urn:type>', '"b"^^<urn:type>', "<urn:a>", "<urn:a/b>", "_:a", None],
]
TERMS = [term for family in FAMILIES for term in family]
OPERATORS = {name: function for name, function in FUNCTIONS.items() if isinstance(function, Operator)}
BINARY = ["=", "<", ">", "<=", ">=", "+", "-", "*", "/", "ADJUST"]
UNARY = {name: function for name, function in OPERATORS.items() if name not in BINARY} | SIGNS


def column(terms):
    return Column(pl.Series(terms, dtype=pl.String))


def by_definition(operator, *terms):
    try:
        return None if None in terms else term_of(operator.definition(*map(value_of, terms)))
    except ExpressionError:
        return None


def differences(operator, *arguments):
    found = operator(*arguments).terms
    rows = zip(found, *(argument.terms for argument in arguments), strict=True)
    return [(terms, term, right) for term, *terms in rows if term != (right := by_definition(operator, *terms))][:3]


@pytest.mark.parametrize("name", UNARY)
def test_functions_of_one_value(name):
    for terms in [TERMS, *FAMILIES] if UNARY[name].kernels else [TERMS]:
        assert not differences(UNARY[name], column(terms))


@pytest.mark.parametrize("name", BINARY)
def test_operators_on_pairs(name):
    """Within a family, between numbers, and some others."""
    numbers = [term for family in FAMILIES[:6] for term in family]
    pairs = [(a, b) for family in [numbers, *FAMILIES[6:]] for a in family for b in family]
    left, right = zip(*pairs, *random.Random(name).sample(list(product(TERMS, TERMS)), 1500), strict=True)
    assert not differences(OPERATORS[name], column(left), column(right))


@pytest.mark.parametrize("seed", range(20))
def test_computed_numbers_as_arguments(seed):
    """Columns of few types take other paths than mixed ones, and results are native numbers."""
    choose = random.Random(seed)

    def numbers():
        terms = choose.sample(choose.choice([FAMILIES[0], *FAMILIES[3:6], FAMILIES[3]])[:-1], 3)
        return column(choose.choices(terms, k=12))

    computed = numbers()
    for sign in choose.choices("+-*/", k=3):
        arguments = choose.sample([computed, numbers()], 2)
        for name in (sign, "=", "<"):
            assert not differences(OPERATORS[name], *arguments)
        computed = OPERATORS[sign](*arguments)
        for name in choose.sample([name for name in UNARY if UNARY[name].kernels], 5):
            assert not differences(UNARY[name], computed)


@pytest.mark.parametrize("terms", [TERMS, *FAMILIES, FAMILIES[0][:5] + FAMILIES[4][:5]])
def test_keys_agree_with_the_operators(terms):
    true = f'"true"^^<{XSD}boolean>'
    ranks, (keys, _) = sort_key(column(terms)).rank("dense").to_list(), equality_keys(column(terms), column(terms))
    for a, first in enumerate(terms):
        for b, second in enumerate(terms):
            if by_definition(OPERATORS["<"], first, second) == true:
                assert ranks[a] < ranks[b], (first, second)
            if by_definition(OPERATORS["="], first, second) == true:
                assert keys[a] == keys[b], (first, second)
