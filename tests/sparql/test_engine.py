"""How queries are evaluated: what is read, in which order it is joined, what is cached, and when a query stops."""

import random

import polars as pl
import pytest

from quadflow.sparql import keys
from quadflow.sparql.engine import joins, paths, statements
from quadflow.sparql.engine.answers import answer, solutions
from quadflow.sparql.engine.cache import Cache
from quadflow.sparql.engine.sources import FrameSource
from quadflow.sparql.engine.trace import Trace
from quadflow.sparql.limits import LimitError
from quadflow.sparql.parser import parse, parse_pattern
from support.sparql import NAMES, Files, ask, quads_of

number = pl.col("n")


def many(count, **objects):
    """Statements about :0, :1 and so on. Each keyword is a predicate, with the number of its object."""
    rows = pl.select(n=pl.int_range(count))

    def iri(name):
        return pl.format("<http://example.org/{}>", name)

    parts = [rows.select(s=iri(number), p=iri(pl.lit(name)), o=iri(value)) for name, value in objects.items()]
    return pl.concat(parts).with_columns(g=pl.lit(None, pl.String))


def largest_step(query, quads):
    trace = Trace(NAMES)
    rows = ask(query, quads, trace=trace)
    return rows, max(step.rows for step in trace.steps)


def test_known_values_narrow_the_scans():
    quads = many(5000, next=number + 1, kind=number % 3)
    assert largest_step("SELECT ?k { ?b :kind ?k . ?a :next ?b FILTER(?a = :7) }", quads) == ([(":2",)], 1)


def test_a_long_list_of_known_values_narrows_too(monkeypatch):
    monkeypatch.setattr(statements, "_FEW_TERMS", 2)
    quads = many(50, next=number + 1, kind=number % 10)
    assert largest_step("SELECT ?b { ?a :kind :0 ; :next ?b }", quads) == ([(f":{n}",) for n in (1, 11, 21, 31, 41)], 5)


def test_a_skewed_key_is_joined_last():
    quads = many(4000, product=number % 2, customer=number // 2, friend=number + 1)
    pattern = "?a :product ?p . ?b :product ?p . ?a :customer ?c . ?b :customer ?f . ?c :friend ?f"
    query = f"SELECT (COUNT(*) AS ?n) {{ {pattern} }}"
    assert largest_step(query, quads) == ([("3998",)], 4000)


@pytest.mark.parametrize(
    "pattern",
    [
        "?a :p ?x . ?b :q ?y FILTER(?x = ?y)",
        "?a :p ?x . ?b :q ?y BIND(STR(?x) AS ?k) BIND(STR(?y) AS ?l) OPTIONAL { ?a :r ?z } FILTER(?k = ?l)",
        "?a :p ?x OPTIONAL { ?b :q ?y FILTER(STR(?x) = STR(?y)) } FILTER(BOUND(?b))",
        "?a :p ?x FILTER EXISTS { ?b :q ?y FILTER(?x = ?y) }",
    ],
)
def test_equality_is_a_join(pattern, monkeypatch):
    monkeypatch.setattr(joins, "MOST_PAIRS", 10_000)
    assert ask(f"SELECT (COUNT(*) AS ?n) {{ {pattern} }}", many(1000, p=number, q=number + 500)) == [("500",)]


def test_a_query_that_cannot_fit_stops():
    quads = many(20_000, p=number + 1)
    with pytest.raises(LimitError, match="a join of 400,000,000 rows would not fit in 4,096 MB"):
        ask("SELECT * { ?a :p ?b . ?c :p ?d }", quads, megabytes=4096)
    with pytest.raises(LimitError, match="a path"):
        ask("SELECT * { ?a :p+ ?b }", many(1000, p=number + 1), megabytes=1)
    assert len(ask("SELECT * { ?a :p ?b . ?c :p ?d } LIMIT 3", quads, megabytes=4096)) == 3


def test_joins_in_pieces_and_pages_give_the_same_rows(monkeypatch):
    quads = many(60, p=number % 4, q=number % 5, r=number)
    queries = ["SELECT * { ?a :p ?x . ?b :q ?x }", "SELECT * { ?s ?p ?o OPTIONAL { ?o :q ?x } }"]
    whole = [ask(query, quads) for query in queries]
    monkeypatch.setattr(joins, "_PIECE_ROWS", 7)
    monkeypatch.setattr(statements, "_BATCH_ROWS", 70)
    for query, rows in zip(queries, whole, strict=True):
        pages = [ask(f"{query} LIMIT 50 OFFSET {start}", quads) for start in range(0, len(rows), 50)]
        assert sorted((row for page in pages for row in page), key=str) == rows


def test_colliding_hashes_change_no_result(monkeypatch):
    quads = many(30, p=number % 7, q=number * 2)
    query = "SELECT ?x (COUNT(DISTINCT ?c) AS ?n) { ?a :p ?x . ?c :q ?a MINUS { ?c :p :1 } } GROUP BY ?x"
    right, row_keys = ask(query, pl.concat([quads, quads])), keys.row_keys

    def weak(rows, seed=0):
        return row_keys(rows, seed) % (40 << 8 * min(seed, 4))

    monkeypatch.setattr(keys, "row_keys", weak)
    monkeypatch.setattr(joins, "row_keys", weak)
    assert ask(query, pl.concat([quads, quads])) == right


@pytest.mark.parametrize("many_edges", [5, 1000])
def test_closures_agree_with_a_search(many_edges, monkeypatch):
    monkeypatch.setattr(paths, "_MANY_EDGES", many_edges)
    choose = random.Random(many_edges)
    edges = [(choose.randrange(40), choose.randrange(40)) for _ in range(55)]
    quads = quads_of("".join(f":{a} :p :{b} ." for a, b in edges))
    for start in range(0, 40, 4):
        reached = set()
        while more := {b for a, b in edges if a in {start, *reached}} - reached:
            reached |= more
        assert ask(f"SELECT ?b {{ :{start} :p+ ?b }}", quads) == sorted([(f":{b}",) for b in reached], key=str)


def test_an_empty_path_matches_only_nodes_between_variables():
    data = ":a :p :b . :c :q 1 ."
    assert ask("SELECT ?y { VALUES ?x { :c :z } ?x :p* ?y }", data) == [(":c",)]
    assert ask("SELECT ?y { :z :p* ?y }", data) == [(":z",)]


def test_a_seed_is_put_in_for_each_row():
    source = FrameSource(quads_of(":a :v 1, 2, 3 . :b :v 4 ."))
    seed = pl.DataFrame({"this": [f"<{NAMES['']}{name}>" for name in "abc"]})
    pattern = parse_pattern("{ SELECT ?this (COUNT(*) AS ?n) { ?this :v ?v } GROUP BY ?this } FILTER(?n > 1)", NAMES)
    assert solutions(pattern, [source], seed=seed)["this"].to_list() == [seed["this"][0]]
    query = "SELECT ?s ?v { VALUES ?s { :a :b } LATERAL { SELECT * { ?s :v ?v } ORDER BY DESC(?v) LIMIT 1 } }"
    assert sorted(ask(query, ":a :v 1, 2, 3 . :b :v 4 .")) == [(":a", "3"), (":b", "4")]


def test_the_default_graph_is_a_set():
    data = ":g { :a :p :b } :h { :a :p :b }"
    assert len(ask("SELECT * { ?s ?p ?o }", data)) == len(ask("SELECT * FROM :g FROM :h { ?s ?p ?o }", data)) == 1
    assert ask("SELECT ?g { GRAPH ?g { ?s ?p ?o } }", data) == [(":g",), (":h",)]


def test_describe_follows_blank_nodes():
    data = ":a :p _:x . _:x :p _:y . _:y :p _:x, :b . :b :p 1 ."
    assert len(ask("DESCRIBE :a", data)) == 4
    assert ask("DESCRIBE ?s { ?s :p 1 }", data) == [(":b", ":p", "1")]


def test_a_cache_takes_in_large_files_on_second_use_and_only_new_ones():
    query, cache = parse("SELECT (COUNT(*) AS ?n) { ?s :p ?o }", NAMES), Cache()
    source = Files({"large": many(60_000, p=number)})

    def count():
        return int(answer(query, [source], cache=cache).frame.item().split('"')[1]), list(source.reads)

    assert [count(), count(), count()] == [(60_000, []), (60_000, ["large"]), (60_000, ["large"])]
    source.frames["small"] = many(10, p=number % 5)
    assert count() == (60_005, ["large", "small"])
    del source.frames["large"]
    assert count() == (10, ["large", "small"])


def test_the_values_that_a_cache_has_parsed_follow_a_commit_and_serve_no_other_terms():
    source, cache = Files({"first": quads_of(":a :p 1, 2.5 ; :q 40 . :b :p 1 .")}), Cache()

    def total(pattern):
        return answer(parse(f"SELECT (SUM(?n) AS ?sum) {{ {pattern} }}", NAMES), [source], cache=cache).frame.item()

    assert total("?s :p ?n").startswith('"4.5"')
    assert total("{ ?s :q ?n } UNION { ?s :p ?n }").startswith('"44.5"')
    source.frames["second"] = quads_of(":c :p 0.125 .")
    assert total("?s :p ?n").startswith('"4.625"')


def test_many_rows_are_counted_as_few_are(monkeypatch):
    query, quads = "SELECT ?o (COUNT(*) AS ?n) { ?s :p ?o } GROUP BY ?o", many(100, p=number * number % 7)
    few = ask(query, quads)
    monkeypatch.setattr(keys, "_MANY_ROWS", 0)
    assert ask(query, quads) == few


def test_a_cache_keeps_to_its_size():
    query, cache, source = parse("ASK { ?s :p :7 }", NAMES), Cache(1), Files({"large": many(60_000, p=number)})
    assert all(answer(query, [source], cache=cache) for _ in range(3))
    assert not source.reads


@pytest.mark.parametrize(
    ("pattern", "calls"),
    [
        ("?s :cost ?c ; :area ?a BIND(?c / ?a AS ?x) BIND(?x + 1 AS ?v)", ["/"]),
        ("?s :cost ?c ; :area ?a BIND(?c / ?a AS ?v) FILTER(?a != 0)", []),
        ("?s :cost ?c ; :area ?a BIND(IF(?a = 0, ?nothing, ?c / ?a) AS ?v)", []),
        ("?s :cost ?c OPTIONAL { ?s :tax ?t } BIND(?c * ?t AS ?v)", []),
        ("{ SELECT ?s (SUM(?n) AS ?v) { ?s :cost|:note ?n } GROUP BY ?s } ?s :area []", ["SUM"]),
        ("?v :note ?s", ["subject"]),
    ],
)
def test_failures_that_leave_no_triple_are_noted(pattern, calls):
    source = FrameSource(quads_of(':a :cost 1 ; :area 0 ; :note "x" . :b :cost 1 ; :area 2 .'))
    result = answer(parse(f"CONSTRUCT {{ ?s :made ?v }} {{ {pattern} }}", NAMES), [source], notes_failures=True)
    assert [call.split("\t")[0] for call in result.failures["call"]] == calls


def test_a_variable_predicate_groups_and_joins_in_large_pieces(monkeypatch):
    monkeypatch.setattr(statements, "_BATCH_ROWS", 2500)
    quads = pl.concat([many(1100, p=number, q=number, r=number), quads_of(":r :a 1 . :q :z 2 .")], how="diagonal")
    query = "SELECT ?p ?v (COUNT(*) AS ?n) { ?s ?p ?o OPTIONAL { ?p :a|:z ?v } } GROUP BY ?p ?v"
    counts = [(":a", None, "1"), (":p", None, "1100"), (":q", "2", "1100"), (":r", "1", "1100"), (":z", None, "1")]
    assert ask(query, quads) == counts
