"""What holds for every store. Each test runs on a real Oxigraph, Virtuoso and Jena."""

import json
import random
from dataclasses import replace
from itertools import count, product

import pytest
import requests

from quadflow.errors import QuadflowError
from quadflow.kinds.publish import differences
from quadflow.remote import graph_store, graph_writer, owned_graphs
from quadflow.remote.stores import PRODUCTS
from support.depth import DEPTH
from support.projects import EX
from support.repositories import Repository
from support.runs import Run
from support.stores import canonical, hold, numbered, publish_to

REFUSED = (403, {}, "no")


@pytest.fixture
def graph(project, store):
    """The graph that the spec `out` writes."""
    graph = store.graph("g?a=b&c#é")
    publish_to(project, {"store": "store", "graph": graph})
    return graph


def publish(project, trig, **parameters):
    hold(project, trig, **parameters)
    return project.run("out", **parameters)


def expected(project):
    return canonical(project.export(syntax="ntriples"))


def test_only_the_difference_is_sent_and_no_change_sends_nothing(project, store, graph):
    text = numbered(range(2000)) + ':a :p "é😀 \\"} \\\\u0041 \\n", "x"@en, :b .'
    assert publish(project, text)["status"] == "committed"
    assert store.triples(graph) == expected(project)
    whole = store.written()
    assert (project.run("out")["summary"], store.written()) == ("up to date", "")

    outcome = publish(project, numbered(range(20, 2020)) + ':a :p "x"@de, :b .')
    assert "21 triples added and 22 removed" in outcome["summary"]
    assert store.triples(graph) == expected(project)
    assert 0 < len(store.written()) < 0.05 * len(whole)

    publish(project, numbered(range(20, 2020)) + ':other { :a :p "x"@de, :b }')
    assert store.written() == ""


def test_the_whole_is_sent_when_that_is_cheaper_or_asked_for(project, store, graph, monkeypatch):
    publish(project, numbered(range(10)))
    assert publish(project, numbered(range(10), "new"))["summary"].startswith("10 triples for")
    assert project.run("out", resend=True)["summary"].startswith("10 triples for")
    monkeypatch.setattr(differences, "MOST_CHANGES", 1)
    assert publish(project, numbered(range(12), "new"))["summary"].startswith("12 triples for")
    assert store.triples(graph) == expected(project)
    publish(project, "", allow_shrink=True)
    assert (store.triples(graph), project.run("out")["status"]) == (set(), "unchanged")


@pytest.mark.parametrize("store", ["oxigraph", "virtuoso"], indirect=True)
def test_more_triples_than_a_store_returns_or_takes_in_an_update(project, store, graph, monkeypatch):
    monkeypatch.setattr(owned_graphs, "MOST_CHECKSUMMED", 100)
    publish(project, numbered(range(12_000)))
    assert "2,000 triples added" in publish(project, numbered(range(2_000, 14_000)))["summary"]
    numbers = f"SELECT (COUNT(*) AS ?n) (MIN(STRLEN(?o)) AS ?m) {{ GRAPH <{graph}> {{ ?s ?p ?o }} }}"
    assert store.select(numbers) == [("12000", "5")]
    store.add(graph, numbered([1]))
    assert project.run("out")["summary"].startswith("12,000 triples for")


@pytest.mark.parametrize("most_swapped", [None, 100])
def test_a_first_publication_goes_in_batches(project, store, graph, monkeypatch, most_swapped):
    monkeypatch.setattr(graph_writer, "UPLOAD_BYTES", 3000)
    monkeypatch.setitem(PRODUCTS, store.product, replace(PRODUCTS[store.product], most_swapped=most_swapped))
    uploads, seen = count(), set()

    def refuse_the_third(call):
        seen.add(len(store.triples(graph)))
        return call.kind == "upload" and next(uploads) == 2 and REFUSED

    store.fault = refuse_the_third
    with pytest.raises(QuadflowError, match="403"):
        publish(project, numbered(range(200)))
    publish(project, numbered(range(1, 201)) + ':a :p [ :q "1" ] .')
    assert store.triples(graph) == expected(project)
    assert max(len(call.text) for call in store.calls if call.kind == "upload") <= 3000
    assert (seen == {0, 202}) == (most_swapped is None)

    seen.clear()  # Now readers rely on the graph.
    publish(project, numbered(range(200), "new"))
    assert seen == {202, 200}


def test_the_wait_for_a_swap_grows_with_the_graph(project, one_store, monkeypatch):
    monkeypatch.setattr(graph_writer, "UPLOAD_BYTES", 3000)
    monkeypatch.setattr(graph_store, "TRIPLES_A_TIMEOUT", 1)
    project.connect("store", **one_store.connection(timeout=7))
    publish_to(project, {"store": "store", "graph": one_store.graph()})
    waits, send = {}, requests.Session.send

    def noting(session, request, **options):
        if request.url.startswith(one_store.url):
            waits[request.path_url.partition("?")[0]] = options["timeout"][1]
        return send(session, request, **options)

    monkeypatch.setattr(requests.Session, "send", noting)
    publish(project, numbered(range(100)))
    assert waits == {"/store": 7, "/update": 700, "/query": 700}


def test_someone_elses_graph_is_replaced_only_when_adopted(project, store, graph):
    store.add(graph, numbered([7]))
    hold(project, numbered(range(3)))
    for dry_run in (True, False, False):
        with pytest.raises(QuadflowError, match="did not write.*adopt: true"):
            project.run("out", dry_run=dry_run)
    assert (store.written(), store.triples(graph)) == ("", canonical(numbered([7])))
    publish_to(project, {"store": "store", "graph": graph, "adopt": True})
    project.run("out")
    assert store.triples(graph) == expected(project)


def test_a_refused_first_write_claims_nothing(project, store, graph):
    store.fault = lambda call: call.kind == "upload" and REFUSED
    with pytest.raises(QuadflowError, match="403"):
        publish(project, numbered(range(3)))
    store.add(graph, numbered([7]))
    with pytest.raises(QuadflowError, match="did not write"):
        project.run("out")


@pytest.mark.parametrize(
    "meddling",
    [
        "DROP SILENT GRAPH <{0}>",
        "INSERT DATA {{ GRAPH <{0}> {{ <a:a> <a:a> <a:a> }} }}",
        'DELETE DATA {{ GRAPH <{0}> {{ {1} "v1" }} }} ; INSERT DATA {{ GRAPH <{0}> {{ {1} "v2" }} }}',
    ],
)
def test_drift_is_repaired(project, store, graph, meddling):
    publish(project, numbered(range(10)))
    store.update(meddling.format(graph, f"<{EX}s1> <{EX}p>"))
    assert store.triples(graph) != expected(project)
    assert "would replace" in project.run("out", dry_run=True)["summary"]
    assert project.run("out")["status"] == "committed"
    assert store.triples(graph) == expected(project)


def test_named_graphs_are_kept_and_only_our_own_are_dropped(project, store):
    a, b, c, rest, theirs = map(store.graph, ["a", "b", "c", "rest", "theirs"])
    store.add(theirs, numbered([99]))
    publish_to(project, {"store": "store", "graphs": "keep", "graph": rest}, max_shrink="100%")
    publish(project, f"<{a}> {{ {numbered(range(9))} }} <{b}> {{ {numbered([1])} }} {numbered([2])}")
    assert [store.triples(g) for g in (a, b, rest)] == [canonical(numbered(n)) for n in (range(9), [1], [2])]
    store.written()

    publish(project, f"<{a}> {{ {numbered(range(10))} }} <{c}> {{ {numbered([1])} }} {numbered([2])}")
    assert [store.triples(g) for g in (a, b, c)] == [canonical(numbered(n)) for n in (range(10), [], [1])]
    assert '"v2"' not in store.written()

    store.add(b, numbered([98]))  # It is no longer ours.
    with pytest.raises(QuadflowError, match=f"<{b}>, <{theirs}> hold triples"):
        publish(project, f"<{b}> {{ {numbered([1])} }} <{theirs}> {{ {numbered([1])} }}")
    assert store.written() == ""

    publish_to(project, {"store": "store", "graphs": "keep", "graph": c}, max_shrink="100%")
    publish(project, numbered([3]))
    assert [store.triples(g) for g in (a, c, rest, b, theirs)] == [
        canonical(numbered(n)) for n in ([], [3], [], [98], [99])
    ]


@pytest.mark.parametrize(
    ("trig", "message"),
    [
        (":a :p :b .", "in no named graph"),
        ("_:g { :a :p :b }", "named by a blank node"),
        (":g { :a :p _:x } :h { _:x :p :b }", "share a blank node"),
    ],
)
def test_graphs_that_cannot_be_kept_are_refused(project, store, trig, message):
    publish_to(project, {"store": "store", "graphs": "keep"})
    with pytest.raises(QuadflowError, match=message):
        publish(project, trig)
    assert store.written() == ""


def test_seven_graphs_behind_an_endpoint_that_returns_three_rows(project, store):
    def cap(call):
        if call.kind == "query":
            answer = json.loads(call.forward()[2])
            del answer["results"]["bindings"][3:]
            return answer
        return None

    store.fault = cap
    graphs = [store.graph(str(number)) for number in range(7)]
    publish_to(project, {"store": "store", "graphs": "keep"})
    publish(project, "".join(f"<{graph}> {{ {numbered([1])} }}" for graph in graphs))
    for graph in graphs:
        store.add(graph, numbered([2]))
    project.run("out")
    assert [store.triples(graph) for graph in graphs] == [canonical(numbered([1]))] * 7


def test_blank_nodes_stay_joined_in_batches_of_one_and_across_changes(project, store, graph):
    project.connect("store", **store.connection(max_request_bytes=1))
    publish(project, numbered(range(12)) + ':a :p _:x . _:x :q "1" . :b :p [ :q "2" ] .')
    assert len([call for call in store.calls if call.kind == "upload"]) == 14
    assert store.triples(graph) == expected(project)
    for trig in [':a :p [ :q "1", "3" ] . :b :p [ :q "2" ] .', ':a :p ( "1" "2" ) .', ""]:
        assert "added" in publish(project, numbered(range(12)) + trig, allow_shrink=True)["summary"]
        assert store.triples(graph) == expected(project)


def test_a_literal_that_the_store_merged_with_a_removed_one_stays(project, store, graph):
    values = f"SELECT (?o + 0 AS ?v) {{ GRAPH <{graph}> {{ <{EX}a> ?p ?o }} }}"
    for literals in ['"01"^^xsd:integer, 1', "1", '1, "+1"^^xsd:integer', '"01"^^xsd:integer']:
        outcome = publish(project, f"{numbered(range(20))} :a :n {literals} .")
        assert store.select(values) == [("1",)]
    assert "added" in outcome["summary"]
    assert project.run("out")["status"] == "unchanged"


AWKWARD = [
    *(f'"{text}"^^xsd:{datatype}' for text, datatype in [("19.50", "double"), ("NaN", "double"), ("0.1", "float")]),
    *(f'"{text}"^^xsd:{datatype}' for text, datatype in [("5", "unsignedByte"), ("P1D", "duration"), ("1", "boolean")]),
    *(f'"{text}"^^xsd:integer' for text in ["abc", "12345678901234567891234"]),
    '"0.12345678901234567890123456"^^xsd:decimal',
    '"2024-05-06T07:08:09.120+02:00"^^xsd:dateTime',
    '"07:08:09"^^xsd:time',
    '"-0044-03-15"^^xsd:date',
    '"POINT(1 2)"^^<http://www.opengis.net/ont/geosparql#wktLiteral>',
    '"é"@fr-CH',
    '""',
    '"\\u0000\\u007F"',
    f'"{"long é " * 3000}"',
]


def test_literals_that_stores_respell_come_and_go(project, store, graph):
    awkward = "".join(f":a{number} :p {literal} ." for number, literal in enumerate(AWKWARD))
    for step, extra in enumerate([awkward, "", awkward, ""]):
        summary = publish(project, numbered(range(200)) + extra)["summary"]
        assert ("added" in summary) == (step > 0)
        subjects = store.select(f"SELECT ?s {{ GRAPH <{graph}> {{ ?s ?p ?o }} }}")
        assert len(subjects) == 200 + len(AWKWARD) * bool(extra)
        assert project.run("out")["status"] == "unchanged"


def test_a_literal_that_virtuoso_cannot_delete_goes_with_the_whole_graph(project, store, graph):
    publish(project, numbered(range(20)) + ':a :p "<a/>"^^<http://www.w3.org/1999/02/22-rdf-syntax-ns#XMLLiteral> .')
    publish(project, numbered(range(20)))
    assert store.triples(graph) == expected(project)


def test_a_store_that_infers_triples(project, store, graph):
    def infer(call):
        dogs = [line for line in call.text.splitlines(keepends=True) if line.endswith("Dog> .\n")]
        return call.forward(call.text + "".join(dogs).replace("Dog", "Animal")) if dogs else None

    store.fault = infer
    publish(project, numbered(range(20)) + ":a a :Dog . :b a :Dog, :Animal .")
    assert len(store.triples(graph)) == 24
    assert project.run("out")["status"] == "unchanged"
    publish(project, numbered(range(20)) + ":b a :Animal .")
    assert store.triples(graph) == expected(project)


def test_a_store_that_refuses_large_requests_gets_batches_and_a_failure_midway_is_repaired(project, store, graph):
    publish(project, numbered(range(200), "old"))
    old, accepted, leftovers = store.triples(graph), count(), store.staging_graphs()

    def limit(call, most=float("inf")):
        if call.kind == "upload" and len(call.text) > 2000:
            return 413, {}, ""
        return REFUSED if call.kind == "upload" and next(accepted) >= most else None

    store.fault = lambda call: limit(call, most=3)
    with pytest.raises(QuadflowError, match="403"):
        publish(project, numbered(range(200)))
    assert (store.triples(graph), store.staging_graphs()) == (old, leftovers)
    store.fault = limit
    project.run("out")
    assert store.triples(graph) == expected(project)
    with pytest.raises(QuadflowError, match="cannot be split, as it holds one triple"):
        publish(project, f'{numbered(range(200))} :a :p "{"x" * 3000}" .')


def test_five_triples_of_which_three_arrive_with_status_200(project, store, graph):
    project.connect("store", **store.connection(max_request_bytes=280))
    publish(project, numbered(range(5), "a"))
    old = store.triples(graph)
    store.fault = lambda call: call.kind == "upload" and call.forward("".join(call.text.splitlines(True)[:3]))
    with pytest.raises(QuadflowError, match="sent 5 triples, but shows only"):
        publish(project, numbered(range(5), "a longer value "))
    assert store.triples(graph) == old


@pytest.mark.parametrize("changed", [1, 10])
def test_a_write_that_is_accepted_and_ignored_fails_the_run(project, store, graph, changed):
    publish(project, numbered(range(10)))
    store.fault = lambda call: call.is_write and (200, {}, "")
    with pytest.raises(QuadflowError, match="shows only 0"):
        publish(project, numbered(range(changed), "new") + numbered(range(changed, 10)))


def test_old_then_new_then_a_refusal(project, store, graph):
    publish_to(project, {"store": "store", "graph": graph}, {"file": "all.nt"})
    publish(project, ':a :p "old" .')
    publish(project, ':a :p "new" .')
    store.fault = lambda call: call.is_write and REFUSED
    with pytest.raises(QuadflowError, match="1 of 2 targets failed"):
        publish(project, ':a :p "newest" .')
    assert store.triples(graph) == canonical(f'<{EX}a> <{EX}p> "new" .')
    assert "newest" in (project.root / "all.nt").read_text()
    store.fault = lambda call: None
    assert "all.nt" not in project.run("out")["summary"]
    assert store.triples(graph) == expected(project)


def follow(project, repository, files=None):
    """Push, and then do what a delivery starts."""
    if files:
        repository.commit(files)
    project.spec("data", kind="sync", repository=str(repository.path))
    return project.run(), project.run("out")


def test_a_removal_delivered_twice_keeps_the_triple_that_another_file_states(project, store, graph, tmp_path):
    repository = Repository(tmp_path / "repository")
    follow(project, repository, {"a.ttl": numbered([0, 1]), "b.ttl": numbered(range(1, 20))})
    assert "0 triples added and 1 removed" in follow(project, repository, {"a.ttl": None})[1]["summary"]
    assert [outcome["status"] for outcome in follow(project, repository)] == ["unchanged", "unchanged"]
    assert store.triples(graph) == canonical(numbered(range(1, 20)))
    assert len(store.select(f"SELECT ?o {{ GRAPH <{graph}> {{ <{EX}s1> ?p ?o }} }}")) == 1


def test_a_broken_pushed_file_keeps_its_old_triples_in_the_store(project, store, graph, tmp_path):
    repository = Repository(tmp_path / "repository")
    follow(project, repository, {"a.ttl": numbered([0]), "b.ttl": numbered([1])})
    broken = f"{numbered([2])}<{EX}a b> <{EX}p> 1 .\n"
    loaded, published = follow(project, repository, {"a.ttl": broken, "b.ttl": numbered([3])})
    assert "a.ttl: line 2" in loaded["held"][0]
    assert published["summary"].endswith("held, so out of date: a.ttl of data")
    assert store.triples(graph) == canonical(numbered([0, 3]))


def test_restore_and_a_run_roll_back(project, store, graph):
    publish(project, numbered(range(10)))
    publish(project, numbered(range(5, 100)))
    project.dataset().restore(0)
    project.run("out")
    assert store.triples(graph) == canonical(numbered(range(10)))


@pytest.mark.parametrize(("kind", "changed"), [("upload", 100), ("update", 100), ("update", 5)])
def test_a_kill_midway_leaves_a_whole_graph_and_the_next_run_repairs(project, store, graph, kind, changed):
    project.connect("store", **store.connection(max_request_bytes=2000))
    publish(project, numbered(range(100)))
    old, leftovers = store.triples(graph), store.staging_graphs()
    hold(project, numbered(range(changed), "new") + numbered(range(changed, 100)))

    def kill(call):
        if call.kind != kind:
            return None
        answer = call.forward()
        process.kill()
        return answer

    store.fault = kill
    process = Run(project, "run", "out")
    assert process.wait() == -9
    assert store.triples(graph) == (old if kind == "upload" else expected(project))
    assert (store.staging_graphs() != leftovers) == (kind == "upload")
    store.fault = lambda call: None
    # Back to the data of the last success, which the store may no longer hold.
    publish(project, numbered(range(100)))
    assert (store.triples(graph), store.staging_graphs()) == (old, leftovers)


def test_a_run_that_is_overtaken_stops(project, store, graph):
    publish(project, numbered(range(20)))

    def overtake(call):
        if call.kind == "upload":
            store.fault = lambda call: None
            publish(project, numbered(range(22)))

    store.fault = overtake
    with pytest.raises(QuadflowError, match="Another run"):
        publish(project, numbered(range(21)))
    assert store.triples(graph) == canonical(numbered(range(22)))
    assert project.run("out")["status"] == "unchanged"


@pytest.mark.parametrize(
    ("store", "seed"), [*product(["oxigraph", "virtuoso"], range(2 * DEPTH - 1)), ("fuseki", 1)], indirect=["store"]
)
def test_after_random_changes_and_failures_each_success_leaves_the_store_equal(project, store, seed, monkeypatch):
    chance = random.Random(seed)
    keeps, names = seed % 2, [store.graph(name) for name in "abc"]
    monkeypatch.setattr(owned_graphs, "MOST_CHECKSUMMED", 0 if seed == 3 else 1000)
    project.connect("store", **store.connection(max_request_bytes=[None, 1500, 700][seed % 3]))
    target = {"store": "store", "graph": names[0], "graphs": "keep" if keeps else "merge"}
    publish_to(project, target, datasets=["one", "two"], max_shrink="100%")

    def statement():
        number = chance.randrange(5)
        value = chance.choice([f'"t{number}"', f'"t{number}"@en', number + 2, f"<{EX}o{number}>"] * 5 + ["[ <a:q> 7 ]"])
        return chance.choice(names), f"<{EX}s{chance.randrange(12)}> <{EX}p{chance.randrange(3)}> {value} ."

    def unreliable(call):
        mishap = chance.choice(["refuse", "lose the answer", "ignore"]) if chance.random() < failure_rate else None
        if mishap == "lose the answer":
            call.forward()
            return 504, {}, ""
        return {"refuse": REFUSED, "ignore": call.is_write and (200, {}, "")}.get(mishap)

    data = {name: [statement() for _ in range(50)] for name in ("one", "two")}
    stale, outcomes, store.fault = set(data), [], unreliable
    for turn in range(20):
        name = chance.choice(list(data))
        kept = [row for row in data[name] if chance.random() > 0.04 and (turn % 7 != 6 or row[0] != names[2])]
        data[name] = kept + [statement() for _ in range(chance.choice([0, 2, 2, 4, 20]))]
        for edited in sorted(stale | {name}):
            hold(project, "".join(f"<{graph}> {{ {triple} }}" for graph, triple in data[edited]), edited)
        stale = set()
        if chance.random() < 0.15 and "success" in outcomes:
            store.add(names[0], numbered([turn]))
        failure_rate = chance.choice([0, 0.1, 0.3]) if turn else 0
        try:
            outcomes += ["success", *["difference"] * ("added" in project.run("out")["summary"])]
        except QuadflowError:
            outcomes.append("failure")
            continue
        for graph in names:
            stated = [triple for rows in data.values() for g, triple in rows if (g if keeps else names[0]) == graph]
            assert store.triples(graph) == canonical("\n".join(stated)), f"turn {turn}"
    assert set(outcomes) == {"success", "difference", "failure"}


@pytest.mark.parametrize("size", [100, 2000])
def test_no_triple_is_lost_on_the_way_out_of_staging(project, store, graph, size):
    project.connect("store", **store.connection(max_request_bytes=size * 20))
    assert publish(project, numbered(range(size)))["summary"].startswith(f"{size:,} triples for")
    assert store.triples(graph) == expected(project)
    assert f"{size:,} triples added" in publish(project, numbered(range(2 * size)))["summary"]
    assert store.triples(graph) == expected(project)


def test_an_upload_of_blank_nodes_whose_answer_is_lost_is_not_doubled(project, store, graph):
    project.connect("store", **store.connection(max_request_bytes=200))
    lost = count()

    def lose_one(call):
        if call.kind == "upload" and "_:" in call.text and next(lost) == 0:
            call.forward()
            return 504, {}, ""
        return None

    store.fault = lose_one
    publish(project, numbered(range(5)) + ':a :p [ :q "1" ] .')
    assert store.triples(graph) == expected(project)
