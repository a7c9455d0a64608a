"""Numbers are compared with all their digits."""

import random
from decimal import Decimal
from fractions import Fraction

import numpy as np
import polars as pl
import pytest

from quadflow.kinds.link.review import Review
from quadflow.linking.numbers import NumberColumn
from support.links import link_values

ID = 12345678901234567


def test_differences_equal_those_of_fractions():
    rng = random.Random(1)
    pairs = []
    for _ in range(3000):
        digits, scale = rng.choice([1, 5, 9, 13, 14, 15, 17, 40]), rng.choice([0, 0, 1, 3, 9])
        number = rng.choice([10**digits, rng.randrange(10**digits)]) * rng.choice([1, -1])
        pairs.append([format(Decimal(f"{n}e-{scale}"), "f") for n in (number, number + rng.choice([0, 1, -1, 7, 300]))])
    left, right = (NumberColumn(pl.Series(texts)) for texts in zip(*pairs, strict=True))
    rows = np.arange(len(pairs))
    expected = [float(Fraction(one) - Fraction(other)) for one, other in pairs]
    assert left.minus(right, rows, rows).tolist() == pytest.approx(expected, rel=1e-13, abs=0)


@pytest.mark.parametrize("format", ["csv", "json", "nt"])
@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({"metric": "num"}, {"a0b0"}),
        ({"metric": "num", "within": 1}, {"a0b0", "a0b1"}),
        ({"metric": "numericEquality"}, {"a0b0"}),
        ({"metric": "lowerThan"}, {"a0b1", "a0b2"}),
    ],
)
def test_long_ids_that_are_one_float_differ(project, rule, expected, format):
    assert link_values(project, rule, [ID], [ID, ID + 1, ID + 2], format) == expected


def test_a_filter_in_a_path_has_all_its_digits(project):
    rule = {"metric": "inequality", "path": None, "source": f"[ex:v = {ID}]/ex:v", "target": "ex:v"}
    assert link_values(project, rule, [ID, ID + 1], ["x"], "nt") == {"a0b0"}


def test_a_tenth_is_a_tenth_between_large_numbers(project):
    assert link_values(project, {"metric": "num", "within": 0.1}, ["100000.1"], ["100000", "99999.99"]) == {"a0b0"}


@pytest.mark.parametrize("within", [0, 2])
def test_consecutive_long_ids_make_few_candidates(project, within):
    ids = [ID + 3 * n for n in range(600)]
    links = link_values(project, {"metric": "num", "within": within}, ids, [f"0{number}.0" for number in ids])
    assert links == {f"a{n}b{n}" for n in range(600)}
    assert Review(project.catalog, "links").reports()[0].candidates < 4 * 600
