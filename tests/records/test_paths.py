import json
import random

import polars as pl
import pytest

from quadflow.records.jsonpath import json_path
from quadflow.records.paths import field_path, values_at
from quadflow.records.trees import Tree

PATHS = [
    *map(field_path, ["a", "a.b", "a[].b", "a[0]", "a[-1].b", "*.a", "b.*"]),
    *map(json_path, ["$.a", "$.a[*].b", "$.*", "$.b[1]", "$..b", "a[?@ > '5']", "$.*[::-1]"]),
    *(json_path(text, enters_lists=True) for text in ["a.b", "$.a[*]", "$..a"]),
]


def anything(chance, depth):
    form = chance.randrange(3) if depth else 0
    if form == 0:
        return str(chance.randrange(100))
    if form == 1:
        return [anything(chance, depth - 1) for _ in range(chance.randrange(3))]
    return {key: anything(chance, depth - 1) for key in "ab" if chance.random() < 0.8}


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.text)
def test_one_document_is_walked_as_a_batch_is(path):
    chance = random.Random(path.text)
    records = [{key: anything(chance, 3) for key in "ab"} for _ in range(100)]
    batch = Tree("a.json", [json.dumps(record).encode() for record in records], pl.Series(range(100)))
    expected = [value for record in records for value in values_at(record, path) if isinstance(value, str)]
    assert expected
    assert batch.cells(None, [path]).text[path].drop_nulls().to_list() == expected
