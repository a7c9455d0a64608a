"""Random queries on random graphs, beside Oxigraph.

The generator keeps to what Oxigraph gets right: canonical values, exact arithmetic, and no empty path from a term
that is not in the graph. About one query in 12,000 still differs: in a nested group, Oxigraph lets EXISTS see a
variable that only the outer group binds.
"""

from collections import Counter

import pyoxigraph as ox
import pytest

from quadflow.sparql.engine.answers import answer
from quadflow.sparql.engine.cache import Cache
from quadflow.sparql.parser import parse
from support.depth import DEPTH
from support.random_queries import Generator
from support.sparql import NAMES, Files, by_value, frame_of

QUERIES = 200 * DEPTH
QUERIES_PER_GRAPH = 50


def comparable(rows):
    return Counter(tuple(by_value(term and str(term)) for term in row) for row in rows)


def theirs(store, text):
    result = store.query(text, prefixes=NAMES)
    if isinstance(result, ox.QueryBoolean):
        return bool(result)
    rows = [[None if term is None else str(term) for term in row] for row in result]
    return comparable(set(map(tuple, rows)) if isinstance(result, ox.QueryTriples) else rows)


@pytest.mark.parametrize("seed", range(QUERIES // QUERIES_PER_GRAPH))
def test_agrees_with_oxigraph(seed):
    generator = Generator(seed)
    store, cache = ox.Store(), Cache()
    store.load(generator.data(), ox.RdfFormat.TRIG)
    quads = frame_of(store).sort("g", "s", "p", "o")
    source = Files({"first": quads, "repeated": quads.head(9)})
    for _ in range(QUERIES_PER_GRAPH):
        text = generator.query()
        cold, warm = (answer(parse(text, NAMES), [source], cache=cache) for cache in (None, cache))
        if isinstance(cold, bool):
            assert cold == warm == theirs(store, text), text
        else:
            assert comparable(cold.frame.rows()) == theirs(store, text), text
            assert cold.frame.rows() == warm.frame.rows(), text  # In one order, so that pages fit together.
