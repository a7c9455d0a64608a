import random

import polars as pl
import pytest

from quadflow.rdf.spelling import QUAD_SCHEMA
from quadflow.remote.payload import payload


@pytest.mark.parametrize("seed", range(20))
def test_batches_hold_each_triple_once_and_never_part_a_blank_node(seed):
    chance = random.Random(seed)

    def node():
        return chance.choice(["_:b{}", "_:b{}", "<a:é{}>"]).format(chance.randrange(80))

    triples = sorted({(node(), "<a:p>", node()) for _ in range(70)})
    frame = pl.DataFrame([(None, *triple) for triple in triples], QUAD_SCHEMA, orient="row")
    most, position, batches = chance.choice([1, 60, 300]), 0, []
    with payload(frame.iter_slices(16)) as whole:
        while position < whole.size:
            upload = whole.upload_at(position, most)
            text = upload.ntriples
            assert upload.has_blanks == (b"_:" in text)
            position += len(text)
            batches.append([tuple(line.split()[:3]) for line in text.decode().splitlines()])
            assert len(text) <= most or is_one_piece(batches[-1])
    assert sorted(triple for batch in batches for triple in batch) == triples
    labels = [label for batch in batches for label in blanks(batch)]
    assert len(labels) == len(set(labels))


def blanks(triples):
    return {term for triple in triples for term in triple if term.startswith("_:")}


def is_one_piece(triples):
    joined = {triples[0]}
    for _ in triples:
        joined |= {triple for triple in triples if blanks([triple]) & blanks(joined)}
    return len(joined) == len(triples)
