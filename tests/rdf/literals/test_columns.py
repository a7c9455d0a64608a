"""Columns of numbers and dates beside Python's own parsers."""

import random
from datetime import UTC, datetime
from decimal import Decimal

import polars as pl
import pytest

from quadflow.rdf.literals import columns
from quadflow.rdf.literals.moments import from_format, parse_moment
from quadflow.rdf.literals.numbers import parse_number


def test_instants_agree_with_the_parser_of_single_values():
    rng = random.Random(1)
    texts = [
        f"{rng.choice([1, 1900, 1969, 2000, 2023, 2024]):04}-{rng.randrange(14):02}-{rng.randrange(33):02}"
        + rng.choice(["", "T07:08", " 23:59:59.25", "T00:30:00+01:00", "T12:00:00-05:30", "T01:02:03Z", "T10:61"])
        for _ in range(2000)
    ]
    moments = map(parse_moment, texts)
    expected = [moment and (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() for moment in moments]
    found = columns.instants(pl.Series(texts)).dt.epoch("us").to_list()
    assert found == [None if seconds is None else round(seconds * 4) * 250_000 for seconds in expected]


def test_the_fields_of_partial_dates():
    texts = ["2018", "2018-03", "2003-03-02Z", "1970-01-02 03:04-01:30", "2023-02-29", "2023-13", "45376", None]
    assert columns.moment_fields(pl.Series(texts)).rows() == [
        (2018, None, None, None, None, None, None, 17532),
        (2018, 3, None, None, None, None, None, 17591),
        (2003, 3, 2, None, None, None, 0, 12113),
        (1970, 1, 2, 3, 4, None, -5400, 1),
        (2023, 2, 29, None, None, None, None, None),
        *[(None,) * 8] * 3,
    ]


def test_the_end_of_a_day_is_the_start_of_the_next():
    assert columns.instants(pl.Series(["2024-02-29T24:00:00"]))[0] == datetime(2024, 3, 1, tzinfo=UTC)


def test_numbers_share_a_canonical_spelling_only_if_they_are_equal():
    rng = random.Random(2)
    pieces = [["", "+", "-"], ["0", "00", "3", "30", "030"], ["", ".", ".0", ".30", ".03"], ["", "", "e1", "E-2"]]
    texts = ["".join(map(rng.choice, pieces)) for _ in range(1000)]
    spellings = columns.canonical_numbers(pl.Series(texts))
    assert list(map(Decimal, spellings)) == list(map(parse_number, texts))
    assert spellings.n_unique() == len(set(map(parse_number, texts)))


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["1.23457E+15", "1,23457E+11", "1E+15", "1.23456789012345e+18"], True),
        (["1.23456789012E+11", "1.5E+03", "12E+15", "1e15", "3.0E1", "A1E+15", "", None], False),
    ],
)
def test_numbers_that_a_spreadsheet_rounded(texts, expected):
    assert set(columns.is_rounded(pl.Series(texts))) == {expected}


def test_a_format_keeps_a_zone_that_is_named():
    assert from_format("2024-01-31 10:00 GMT", "%Y-%m-%d %H:%M %Z") == "2024-01-31T10:00:00+00:00"
    assert from_format("2024-01-31 10:00 GMT+0100", "%Y-%m-%d %H:%M %Z%z") == "2024-01-31T10:00:00+01:00"
