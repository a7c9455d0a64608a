"""Queries that read their own results."""

import random
import re

import pytest

from quadflow.inference import fixpoint
from quadflow.inference.consistency import InconsistencyError
from quadflow.inference.fixpoint import UnsettledError
from quadflow.inference.strata import CycleError
from quadflow.sparql.engine.answers import answer
from quadflow.sparql.parser import parse
from support.depth import DEPTH
from support.inference import NAMESPACES, Stated, inferred, lines, triples_of

MONOTONE = [
    "CONSTRUCT { ?a P ?b } { ?a Q ?b }",
    "CONSTRUCT { ?a P ?c } { ?a P ?b . ?b P ?c }",
    "CONSTRUCT { ?a P ?c . ?c a :C } { ?a Q ?b . ?b R ?c FILTER(?a != ?c) }",
    "CONSTRUCT { ?a P ?b } { { ?b Q ?a } UNION { ?a R ?b . ?a a :C } }",
    "CONSTRUCT { ?a P ?b } { ?a Q+ ?b . ?b a :D }",
    "CONSTRUCT { ?a P ?c } { ?a a :C ; Q*/R ?c }",
    "CONSTRUCT { ?a a :D } { ?a Q [] FILTER EXISTS { ?a R ?b . ?b a :C } }",
    "CONSTRUCT { ?b a ?c } { ?a a ?c ; Q ?b }",
    "CONSTRUCT { ?b ?p ?a } { ?a ?p ?b . ?a a :D . ?b a :D }",
    "CONSTRUCT { ?a P ?b } { { SELECT DISTINCT ?a { ?a Q ?x } } ?b R ?a }",
    "CONSTRUCT { ?b :depth ?m } { ?a :depth ?n ; Q ?b BIND(?n + 1 AS ?m) FILTER(?m < 4) }",
    "CONSTRUCT { ?a P ?c } { ?a Q ?b . { ?b R ?c FILTER(!BOUND(?a)) } }",
    "CONSTRUCT { ?a P ?c } { ?a Q ?b LATERAL { ?b R ?c } }",
]


def with_predicates(query, predicates):
    return re.sub(r"\b[PQR]\b", lambda match: predicates["PQR".index(match[0])], query)


def naively(triples, queries):
    while True:
        sources = [Stated(triples)]
        found = {row for query in queries for row in answer(parse(query, NAMESPACES), sources).frame.iter_rows()}
        if found <= triples:
            return triples
        triples = triples | found


@pytest.mark.parametrize("seed", range(7 * DEPTH))
def test_semi_naive_evaluation_gives_what_naive_evaluation_does(seed):
    rng = random.Random(seed)
    properties, nodes = [":p", ":q", ":r"], [f":n{number}" for number in range(9)]
    turtle = ":n0 a :C ; :depth 0 . :n1 a :D . :n2 a :D ."
    turtle += "".join(f"{rng.choice(nodes)} {rng.choice(properties)} {rng.choice(nodes)} ." for _ in range(13))
    queries = [with_predicates(query, rng.choices(properties, k=3)) for query in rng.sample(MONOTONE, 5)]
    stated = triples_of(turtle)
    assert inferred(turtle, None, queries) == lines(naively(stated, queries) - stated)


REACHES = [
    "CONSTRUCT { ?a :reaches ?c } { ?a :reaches ?b . ?b :next ?c }",
    "CONSTRUCT { ?a :reaches ?b } { ?a :next ?b }",
]


def test_negation_and_aggregates_wait_for_what_they_read():
    queries = [
        "CONSTRUCT { ?a :misses :d } { ?a :next [] FILTER NOT EXISTS { ?a :reaches :d } }",
        "CONSTRUCT { ?a :count [ :is ?n ] } "
        "{ SELECT ?a (COUNT(*) AS ?n) { ?a :reaches [] ; a/rdfs:subClassOf* :S } GROUP BY ?a }",
        *REACHES,
    ]
    stated = ":a :next :b ; a :S . :b :next :c . :c :next :d . :e :next :f ."
    found = inferred(stated, None, queries)
    assert [line for line in found if ":misses" in line] == [":e :misses :d"]
    assert [line.split()[-1] for line in found if ":is" in line] == ["3"]
    assert found == inferred(stated, None, queries)


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ("CONSTRUCT { ?a :next :z } { ?a a :S FILTER NOT EXISTS { ?a :reaches [] } }", "reaches> under"),
        ("CONSTRUCT { ?a :next :z } { ?a a :S MINUS { ?a ?p :z } }", "a variable predicate under"),
        ("CONSTRUCT { ?a :next ?b } { ?a a :S OPTIONAL { ?a :reaches ?b } }", "order of work"),
        ("CONSTRUCT { ?a :next ?n } { SELECT ?a (COUNT(*) AS ?n) { ?a :reaches [] } GROUP BY ?a }", "order of work"),
        ("CONSTRUCT { ?b :next [] } { ?a :reaches ?b }", "blank nodes"),
        ("CONSTRUCT { ?b :next ?c } { ?a :reaches ?b BIND(UUID() AS ?c) }", "UUID"),
    ],
)
def test_recursion_with_no_single_outcome_is_refused(query, reason):
    with pytest.raises(CycleError, match=f"query 3 .*{reason}"):
        inferred(":a :next :b .", None, [*REACHES, query])


def test_rules_that_never_settle_are_stopped_and_long_ones_that_do_are_not(monkeypatch):
    count = "CONSTRUCT { ?b :depth ?m } { ?a :depth ?n ; :next ?b BIND(?n + 1 AS ?m) }"
    chain = ":n0 :depth 0 ." + "".join(f":n{n} :next :n{n + 1} ." for n in range(6))
    assert len(inferred(chain, None, [count], max_rounds=6)) == 6
    assert len(inferred(chain, None, REACHES, max_rounds=1)) == 21
    with pytest.raises(UnsettledError, match=r"After 9 rounds, .* query 1, such as: :n3 :depth 10\. .*`max_rounds`"):
        inferred(f"{chain} :n6 :next :n0 .", None, [count], max_rounds=9)
    monkeypatch.setattr(fixpoint, "MOST_COMPUTED_BYTES", 1_000_000)
    with pytest.raises(UnsettledError, match=r"After 19 rounds and 1 MB.*xxx\.\.\."):
        inferred(":a :p 'x' .", None, ["CONSTRUCT { ?a :p ?w } { ?a :p ?v BIND(CONCAT(?v, ?v) AS ?w) }"])


def test_queries_and_the_ontology_feed_each_other():
    stated = ":Hub rdfs:subClassOf :Busy . :a :next :b . :b :next :c . :a a :Hub ."
    spread = "CONSTRUCT { ?b a :Hub } { ?a a :Busy ; :next ?b }"
    assert inferred(stated, "rdfs", [spread]) == lines(triples_of(":a a :Busy . :b a :Hub, :Busy . :c a :Hub, :Busy ."))
    with pytest.raises(InconsistencyError, match=r"(?s)the rule of query 1\n.*:b :next :c .*:a :next :b .*:a a :Hub"):
        inferred(f"{stated} :Busy owl:disjointWith :Calm . :c a :Calm .", "owl-rl", [spread])


def test_negation_waits_for_axioms_that_come_from_data():
    stated = ":broader rdfs:subPropertyOf rdfs:subClassOf . :A :broader :B . :a a :A ; :p 1 . :b :p 1 ."
    found = inferred(stated, "rdfs", ["CONSTRUCT { ?x a :Other } { ?x :p 1 MINUS { ?x a :B } }"])
    assert found == lines(triples_of(":A rdfs:subClassOf :B . :a a :B . :b a :Other ."))
