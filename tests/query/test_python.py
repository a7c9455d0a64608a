"""Answers as pandas tables."""

import pandas as pd
import pytest

from quadflow.query.dataframes import as_dataframe
from quadflow.sparql.engine.answers import answer
from quadflow.sparql.parser import parse
from support.sparql import NAMES


@pytest.mark.parametrize(
    ("values", "dtype", "first"),
    [
        ('"01"^^xsd:int UNDEF', "Int64", 1),
        ("89014103211118510720 1", "object", 89014103211118510720),
        ('1 2.5 "INF"^^xsd:double UNDEF', "float64", 1.0),
        ("true UNDEF", "boolean", True),
        ('"2020-01-01T01:00:00+01:00"^^xsd:dateTime UNDEF', "datetime64", pd.Timestamp("2020-01-01", tz="UTC")),
        ('"2020-01-01"^^xsd:date "2020-01-01T00:00:00Z"^^xsd:dateTime', "string", "2020-01-01"),
        ('1 "x"^^xsd:integer', "string", "1"),
        (r'"a\n"@en :b', "string", "a\n"),
    ],
)
def test_a_column_is_typed_only_if_all_its_values_allow_it(values, dtype, first):
    rows = answer(parse(f"SELECT ?v {{ VALUES ?v {{ {values} }} }}", NAMES), [])
    column = as_dataframe(rows.frame, as_text=False)["v"]
    assert str(column.dtype).startswith(dtype) and column[0] == first
    assert column.isna().sum() == values.count("UNDEF")
