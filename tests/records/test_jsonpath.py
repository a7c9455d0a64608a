import json

import polars as pl
import pytest
from msgspec import Raw

from quadflow.records.json_files import find_records
from quadflow.records.jsonpath import json_iterator, json_path
from quadflow.records.trees import Tree
from support.needs import corpus

RECORD = b"""{"first name": "Ada", "@id": 7, "a": {"b-c": true},
  "prices": [{"kind": "net", "amount": 4.50}, {"kind": "gross", "amount": 12345678901234567891}]}"""
# RFC 9535 refuses it. It is read as a name, as `$.first-name` and `$.@id` are.
LOOSER = {"$.&"}


def texts(text, **options):
    path = json_path(text, **options)
    return Tree("a.json", [RECORD], pl.Series([1])).cells(None, [path]).text[path].to_list()


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("first name", ["Ada"]),
        ("@id", ["7"]),
        ("@.a.b-c", ["true"]),
        ("$.['a'].['b-c']", ["true"]),
        ("$.prices.[0].amount", ["4.50"]),
        ("prices[?(@.kind == 'net')].amount", ["4.50"]),
        ("$.prices[?@.amount > 5 && match(@.kind, 'g.*')].amount", ["12345678901234567891"]),
        ("$..kind", ["net", "gross"]),
        ("$..b-c", ["true"]),
        ("$.prices[?@.amount < 0].kind", [None]),
    ],
)
def test_values_keep_their_spelling_whatever_finds_them(path, expected):
    assert texts(path) == expected


@pytest.mark.parametrize("path", ["$.prices.length()", "$.prices[", "$[?@.a = 1]", "prices[(@.length-1)]"])
def test_the_extensions_of_other_libraries_are_refused(path):
    with pytest.raises(ValueError, match="is not a JSONPath"):
        json_path(path)


def test_the_compliance_suite():
    wrong = set()
    for case in json.loads(corpus("mappings/jsonpath/cts.json").read_text())["tests"]:
        try:
            json_path(case["selector"])
        except ValueError:
            is_right = case.get("invalid_selector")
        else:
            document = Raw(json.dumps(case.get("document")).encode())
            found = [json.loads(bytes(raw)) for _, raw in find_records("", document, json_iterator(case["selector"]))]
            is_right = found in case.get("results", [case.get("result")])
        if not is_right:
            wrong.add(case["selector"])
    assert wrong == LOOSER
