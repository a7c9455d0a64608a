import random
from collections import Counter

import polars as pl
import pytest
from deltalake import DeltaTable, QueryBuilder

from quadflow.core.storage import Storage
from quadflow.datasets import writer
from quadflow.datasets.commit import commit
from quadflow.datasets.dataset import Dataset
from quadflow.datasets.version import ROW_SCHEMA
from quadflow.datasets.writer import Part, PartWriter

PREDICATES = [f"<http://example.org/{'long/' * 20}{number}>" for number in range(6)]


@pytest.fixture(autouse=True)
def few_files_are_small(monkeypatch):
    monkeypatch.setattr("quadflow.datasets.version.SMALL_FILE_ROWS", 20)


def commit_rows(dataset, part, rows):
    staging = PartWriter(dataset.storage)
    staging.add_rows(pl.DataFrame(rows, schema=ROW_SCHEMA, orient="row"))
    base = dataset.current()
    return commit(dataset, base, f"run {base.number}", staging.finish([Part(part, str(base.number))]))


@pytest.mark.parametrize("is_on_s3", [False, True])
def test_a_scan_gives_what_a_filter_of_all_rows_gives(project, monkeypatch, request, is_on_s3):
    if is_on_s3:
        project.store_on(request.getfixturevalue("s3"))
    monkeypatch.setattr(writer, "FILE_ROWS", 40)
    chance, parts = random.Random(1), {}
    for _ in range(4 if is_on_s3 else 15):
        part, used = chance.choice("abcde"), chance.sample(PREDICATES, 3)
        parts[part] = [(part, None, f"<urn:{n}>", chance.choice(used), '"o"') for n in range(chance.randrange(1, 60))]
        version = commit_rows(project.dataset(), part, parts[part])
        rows = [row for rows in parts.values() for row in rows]
        assert version.predicates == Counter(row[3] for row in rows)
        wanted = chance.sample([*PREDICATES, "<urn:unused>"], chance.randrange(4))
        assert Counter(version.scan(wanted).collect().rows()) == Counter(row for row in rows if row[3] in wanted)
        assert all(frame["p"].is_sorted() for frame in version.frames())


@pytest.mark.parametrize("longest_run", [1, 3000])
def test_grouping_keeps_the_order_within_each_predicate(project, longest_run):
    chance = random.Random(longest_run)
    predicates = [p for _ in range(20) for p in [chance.choice(PREDICATES)] * chance.randint(1, longest_run)]
    rows = [("a", None, f"<urn:{number}>", predicate, '"o"') for number, predicate in enumerate(predicates)]
    (stored,) = commit_rows(project.dataset(), "a", rows).frames()
    assert stored.rows() == sorted(rows, key=lambda row: row[3])


def test_a_file_without_the_predicate_is_not_opened(project):
    for part, predicate in zip("ab", PREDICATES, strict=False):
        version = commit_rows(project.dataset(), part, [(part, None, "<urn:s>", predicate, '"o"')])
    other = next(path for path, file in version.files.items() if PREDICATES[1] in file.predicates)
    version.storage.put(other, bytes(version.files[other].size))
    assert version.scan(PREDICATES[:1]).collect()["part"].to_list() == ["a"]


def test_filters_of_other_readers_find_all_rows_of_a_chunk(tmp_path):
    """Its constant columns are written as enumerations, and a wrong statistic of one would hide rows."""
    dataset = Dataset(Storage.at(str(tmp_path)), "data")
    sizes, staging = {"<p:c>": 20_000, "<p:a>": 3, "<p:b>": 17_000}, PartWriter(dataset.storage)
    quads = pl.DataFrame({"p": [name for name, size in sizes.items() for _ in range(size)]})
    staging.add_chunk("a", "key", quads.with_columns(g=pl.lit(None, pl.String), s=pl.lit("<s:s>"), o=pl.lit('"o"')))
    version = commit(dataset, dataset.current(), "run", staging.finish([Part("a")]))
    rows = pl.scan_parquet([dataset.storage.address(path) for path in version.files])
    assert set(rows.collect_schema().dtypes()) == {pl.String}
    table = QueryBuilder().register("quads", DeltaTable(dataset.storage.uri))
    for name, size in sizes.items():
        assert rows.filter(pl.col("g").is_null(), part="a", p=name).collect().height == size
        found = table.execute(f"SELECT s FROM quads WHERE g IS NULL AND part = 'a' AND p = '{name}'")
        assert found.read_all().num_rows == size
