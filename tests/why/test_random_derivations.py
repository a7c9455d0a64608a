"""The statements that are named for a solution or an inference are in the data, and are enough to give it again."""

import polars as pl

from quadflow.errors import DataError
from quadflow.rdf.spelling import QUAD_SCHEMA
from quadflow.sparql.algebra import Graph, LeftJoin, PathPattern, Slice, may_be_empty, walk
from quadflow.sparql.engine.answers import solutions
from quadflow.sparql.engine.sources import FrameSource
from quadflow.sparql.engine.support import Support, rows_of, unsteady_variables
from quadflow.sparql.parser import parse
from support.depth import DEPTH
from support.inference import HEAD, inferred, lines
from support.random_ontologies import random_graph
from support.random_queries import Generator
from support.sparql import NAMES, quads_of

SEEDS = 20 * DEPTH


def source_of(quads):
    return FrameSource(pl.DataFrame(list(quads), QUAD_SCHEMA, orient="row"))


def depends_on_the_rest(node):
    """Whether it looks at what else there is: other solutions, or which graphs and nodes exist."""
    return isinstance(node, LeftJoin | Slice | Graph) or (isinstance(node, PathPattern) and may_be_empty(node.path))


def test_random_queries():
    checked = 0
    for seed in range(SEEDS):
        chance = Generator(seed)
        quads = quads_of(chance.data()).select(list(QUAD_SCHEMA)).rows()
        pattern, data = parse(chance.query(), NAMES).pattern, source_of(quads)
        support = Support([data], 10**6, unsteady=unsteady_variables(pattern))
        found = list(rows_of(support.matching(pattern, {})))
        for solution in chance.sample(found, min(len(found), 1)):
            support.add(pattern, solution)
            named = [
                [quad for quad in quads if quad[1:] == (*spo,) and g in (None, quad[0])] for *spo, g in support.quads
            ]
            assert all(named), seed
            if not (support.needs_absence or support.unsteady or any(map(depends_on_the_rest, walk(pattern)))):
                again = solutions(pattern, [source_of(quad for copies in named for quad in copies)])
                assert solution in list(rows_of(again)), seed
                checked += 1
    assert checked


def test_random_ontologies(project, api):
    project.spec("stated", kind="map", sources=["stated.ttl"])
    project.spec("data", kind="derive", datasets="stated", infer="owl-rl")
    checked = 0
    for seed in range(0, SEEDS // 10, 2):
        project.write("stated.ttl", HEAD + random_graph(seed, "owl-rl"))
        project.run("stated", allow_shrink=True)
        try:
            project.run(allow_shrink=True)
        except DataError:  # It is inconsistent.
            continue
        stored = project.catalog.read("data").scan().select("s", "p", "o").collect().sort(pl.all()).rows()
        stated = project.catalog.read("stated").scan().select("s", "p", "o").collect().rows()
        # An axiom is named by one of its statements, which stands for all that its blank nodes lead to.
        anatomy = {terms for terms in stated if terms[0].startswith("_:") and "rdf-schema#sub" not in terms[1]}
        terms = Generator(seed).choice([terms for terms in stored if "_:" not in "".join(terms)])
        origins = list(api.why(*terms, "data", limit=1000).walk())
        assert not any(origin.warnings or origin.is_cut_off for origin in origins), seed
        named = {origin.statement.terms for origin in origins if origin.dataset == "stated"}
        assert lines([terms])[0] in inferred("".join(f"{' '.join(each)} .\n" for each in named | anatomy)), seed
        checked += 1
    assert checked
