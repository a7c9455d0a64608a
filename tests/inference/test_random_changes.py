"""Random ontologies and rules on random histories: what is worked out from each change is what inferring anew gives."""

import random

import polars as pl
import pytest

from quadflow.core.progress import Progress
from quadflow.inference.consistency import InconsistencyError
from quadflow.inference.maintenance import NO_ROWS, amend
from quadflow.inference.reasoner import HIDDEN, infer
from quadflow.inference.rules import Rule
from quadflow.inference.strata import CycleError
from quadflow.sparql.change import RecomputeError
from quadflow.sparql.engine.sources import FrameSource
from quadflow.sparql.parser import parse
from support.depth import DEPTH
from support.histories import change_of, edited, quads_in
from support.inference import NAMESPACES, SHOW
from support.random_ontologies import NODES, filled, random_graph

STEPS = 3
EQUALITIES = ["{p} a owl:FunctionalProperty", "{p} a owl:InverseFunctionalProperty", "{C} owl:hasKey ({p})"]
QUERIES = [
    "?a {p} ?c }} {{ ?a {q} ?b . ?b {p} ?c",
    "?b {p} ?a ; a {C} }} {{ {{ ?a {q} ?b }} UNION {{ ?a {r} ?b FILTER (?a != ?b) }}",
    "?a {p} ?b }} {{ ?a ({q}|^{r})+ ?b",
    "?a a {C} }} {{ ?a {p} ?b FILTER EXISTS {{ ?b a {D} }}",
    "?a :lone ?b }} {{ ?a {p} ?b FILTER NOT EXISTS {{ ?b {q} ?c }}",
    "?a :lone ?c }} {{ ?a :lone ?b . ?b {p} ?c OPTIONAL {{ ?c {q} ?d }} FILTER (!BOUND(?d))",
    "?a :size ?n }} {{ SELECT ?a (COUNT(*) AS ?n) {{ ?a {p} ?b }} GROUP BY ?a",
    "?a {p} ?b }} {{ GRAPH :g {{ ?a {q} ?b }}",
]


def fresh(sources, profile, rules):
    """The rows, with the axioms. None if the data is inconsistent."""
    try:
        with infer(sources, profile, rules, show=SHOW, progress=Progress(), scope="test", max_rounds=100) as result:
            frames = [NO_ROWS, *result.frames("inferred"), *result.hidden()]
            return pl.concat(frame.select(NO_ROWS.columns) for frame in frames), result.axioms
    except InconsistencyError:
        return None


def comparable(rows):
    return sorted(rows.select("s", "p", "o", is_hidden=pl.col("part") == HIDDEN).iter_rows())


def amended_steps(seed, profile, queries):
    """How many steps of a history were worked out from their change, and changed the result."""
    rng = random.Random(seed)
    graphs = [random_graph(seed + number, profile or "rdfs") for number in (0, 1000, 2000)]
    quads = quads_in(graphs[0] + (f"{filled(rng, EQUALITIES)} ." if profile == "owl-rl" else ""))
    pool = {quad for graph in graphs for quad in quads_in(graph) if SHOW(quad[1]) in NODES}
    pool |= {(f"<{NAMESPACES['']}g>", *quad[1:]) for quad in rng.sample(sorted(pool, key=str), 10)}
    parsed = [parse(f"CONSTRUCT {{ {filled(rng, [text])} }}", NAMESPACES) for text in rng.sample(QUERIES, queries)]
    rules = [Rule(f"query {n}", query.template, query.pattern, is_query=True) for n, query in enumerate(parsed)]
    old, amended = fresh(change_of(quads, quads).after, profile, rules), 0
    for _ in range(STEPS):
        change = change_of(quads, quads := edited(rng, quads, pool))
        new = fresh(change.after, profile, rules)
        if old:
            stored = {part: FrameSource(rows) for (part,), rows in old[0].group_by("part")}
            try:
                rows = amend(stored, change, profile, old[1], rules, "inferred").scan().drop("g").collect()
            except RecomputeError as reason:
                assert new is None or "inconsistent" not in str(reason)
            else:
                assert new and comparable(rows) == comparable(new[0]), (seed, change.touched.rows())
                amended += comparable(rows) != comparable(old[0])
                new = rows, new[1]
        old = new
    return amended


@pytest.mark.parametrize(("profile", "queries"), [("rdfs", 0), ("owl-rl", 0), (None, 5), ("owl-rl", 3)])
def test_amending_gives_what_inferring_anew_does(profile, queries):
    amended = 0
    for seed in range(DEPTH):
        try:
            amended += amended_steps(seed, profile, queries)
        except CycleError:
            assert queries
    assert amended > DEPTH // 2
