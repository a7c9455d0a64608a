import random

import polars as pl
import pytest

from quadflow.core.patterns import fits, local_files, translated

FILES = [
    "a.csv",
    "B.CSV",
    "a.json",
    "d/a.csv",
    "d/e/a.csv",
    "d/e/b.txt",
    "e/a.csv",
    "d/.a.csv",
    "d/~$a.csv",
    "x[1].csv",
]


@pytest.fixture
def root(tmp_path):
    for name in FILES:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    return tmp_path


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("?.csv", ["B.CSV", "a.csv"]),
        ("./a.{csv,JSON}", ["a.csv", "a.json"]),
        ("{d/e,e}/*.csv", ["d/e/a.csv", "e/a.csv"]),
        ("d", ["d/a.csv", "d/e/a.csv", "d/e/b.txt"]),
        ("d/*", ["d/a.csv"]),
        ("d/**.csv", ["d/a.csv", "d/e/a.csv"]),
        ("**/e/[!a].*", ["d/e/b.txt"]),
        ("x[1].csv", ["x[1].csv"]),
        ("b.*", ["B.CSV"]),
    ],
)
def test_a_pattern_names_its_files(root, pattern, names):
    assert local_files(root, pattern) == names


def test_the_disk_a_listing_and_polars_agree(root):
    chance, visible = random.Random(1), [name for name in FILES if "/." not in name and "~" not in name]
    pieces = ["*", "**", "**/", "d/", "e/", "*/", "?", "a", "[a-d]", "{a,d/a}", ".*", "*.txt"]
    for _ in range(500):
        pattern = "".join(chance.choices(pieces, k=chance.randrange(1, 5))) + chance.choice(["*", "v"])
        listed = [name for name in visible if fits(name, pattern)]
        by_polars = pl.Series(visible).filter(pl.Series(visible).str.contains(rf"\A{translated(pattern)}\z"))
        assert sorted(local_files(root, pattern)) == sorted(listed) == sorted(by_polars), pattern
