"""Random additions and removals."""

import polars as pl
import pyoxigraph

from quadflow.sparql.change import Change
from support.inference import HEAD
from support.shacl import OnePart


def quads_in(trig):
    """As tuples of g, s, p and o."""
    parsed = pyoxigraph.parse(HEAD + trig, pyoxigraph.RdfFormat.TRIG)
    graphs = {pyoxigraph.DefaultGraph(): None}
    return {(graphs.get(quad.graph_name, str(quad.graph_name)), *map(str, quad.triple)) for quad in parsed}


def frame_of(quads):
    return pl.DataFrame(sorted(quads, key=str), dict.fromkeys("gspo", pl.String), orient="row")


def edited(rng, quads, pool):
    """The quads with a few of the pool's added or removed."""
    present, absent = sorted(quads & pool, key=str), sorted(pool - quads, key=str)
    removed, added = rng.choice([(1, 0), (0, 1), (1, 1), (2, 2)])
    return quads ^ {*rng.sample(present, min(removed, len(present))), *rng.sample(absent, min(added, len(absent)))}


def change_of(before, after):
    added, removed = (frame_of(quads).drop("g").unique() for quads in (after - before, before - after))
    return Change([OnePart(frame_of(before))], [OnePart(frame_of(after))], added, removed, most=1000)
