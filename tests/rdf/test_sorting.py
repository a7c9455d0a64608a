import random

import polars as pl
import pytest

from quadflow.rdf import sorting


@pytest.mark.parametrize("seed", range(12))
def test_agrees_with_sorting_bytes_in_memory(monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(sorting, "MEMORY_BYTES", rng.choice([200, 2000, 10**6]))
    start = rng.choice(["", "<http://example.org/a-long-common-start/"])
    words = [
        start + "".join(rng.choices("ab Zé\uffff😀", k=rng.randint(1, 5))) for _ in range(rng.choice([1, 20, 400]))
    ]
    chunks = [rng.choices(words, k=rng.randrange(60)) for _ in range(rng.randrange(12))]
    found = [
        line for chunk in sorting.sorted_distinct(pl.Series(own, dtype=pl.String) for own in chunks) for line in chunk
    ]
    assert found == sorted({line for chunk in chunks for line in chunk}, key=str.encode)


def test_skewed_lines_still_come_in_small_pieces(monkeypatch):
    monkeypatch.setattr(sorting, "MEMORY_BYTES", 20_000)
    lines = pl.Series([f"<s> <p> {number}" for number in range(20_000)]).shuffle(1)
    pieces = list(sorting.sorted_distinct(lines[start : start + 500] for start in range(0, len(lines), 500)))
    assert sum(map(len, pieces)) == 20_000
    assert max(map(len, pieces)) < 2000
