import random

import polars as pl
import pytest

from quadflow.rdf import sorting
from quadflow.rdf.spelling import QUAD_SCHEMA, lines


@pytest.mark.parametrize("seed", range(16))
def test_agrees_with_sorting_the_bytes_of_lines(monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(sorting, "BATCH_BYTES", rng.choice([200, 2000, 10**6]))
    monkeypatch.setattr(sorting, "_BLOCKS_A_RUN", rng.choice([2, 64]))
    monkeypatch.setattr(sorting, "_PLAIN_RUNS", 2)
    start = rng.choice(["", "http://example.org/a-long-common-start/"])
    size = rng.choice([1, 20, 4000])
    nodes = [f"<{start}{''.join(rng.choices('ab!Zé豈😀', k=rng.randint(1, 5)))}>" for _ in range(size)]
    columns = [[None, "<g>", "<g/h>"], [*nodes, "_:x", "_:x1"], nodes[:4], ['"a"', '"a"@en', '"a b"', nodes[0]]]
    chunks = [[tuple(map(rng.choice, columns)) for _ in range(rng.randrange(60))] for _ in range(rng.randrange(12))]
    frames = [pl.DataFrame(rows, QUAD_SCHEMA, orient="row") for rows in chunks]

    pieces = list(sorting.sorted_quads(frames))
    expected = {line for frame in frames for line in lines(frame, graphs=True)}
    assert [line for piece in pieces for line in lines(piece, graphs=True)] == sorted(expected, key=str.encode)
    assert sum(piece["s"].n_unique() for piece in pieces) == len({row[1] for rows in chunks for row in rows})

    by_graph = [row for piece in sorting.sorted_by_graph(frames) for row in piece.select(*"gspo").rows()]
    assert by_graph == sorted({row for rows in chunks for row in rows}, key=lambda row: (row[0] or "", *row[1:]))


def test_subjects_from_all_over_still_come_in_small_pieces(monkeypatch):
    monkeypatch.setattr(sorting, "BATCH_BYTES", 20_000)
    rows = pl.DataFrame({"s": [f"<s{number}>" for number in range(20_000)], "p": "<p>", "o": "<o>"})
    pieces = list(sorting.sorted_quads(rows.sample(fraction=1, shuffle=True, seed=1).iter_slices(500)))
    assert sum(map(len, pieces)) == 20_000
    assert max(map(len, pieces)) < 2000
