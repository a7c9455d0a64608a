import json
import random
import subprocess
import sys
import threading
import time

import pytest

from quadflow.errors import DataError, QuadflowError, SpecError, TransientError, UsageError
from quadflow.generators import envelopes, protocol
from quadflow.kinds.cache.caches import caches_in
from quadflow.remote import http as remote
from quadflow.specs.context import run_step
from support.semtk import ZOO_SADL, document, node, prop, table

OWN = "urn:quadflow:cache:data"
SIZE = {"node": "ex:{id}", "properties": {"ex:size": {"field": "size", "type": "xsd:integer"}}}
DOUBLE = {"node": "{thing}", "properties": {"ex:double": "double"}}


class Service:
    """`/s/size` measures each id, and `/s/double` doubles each size. `fault` may answer instead."""

    def __init__(self, http):
        self.url, self.calls, self.fault = f"{http.url}/s", [], lambda name, rows: None
        http.routes["/s/size"] = self._route("size", lambda row: {"id": row["id"], "size": len(row["id"])})
        http.routes["/s/double"] = self._route("double", lambda row: {**row, "double": 2 * int(row["size"])})
        self._columns = {"size": ["id", "size"], "double": ["thing", "double"]}

    def sent(self, name="size"):
        """The first cells of the rows sent since the last look."""
        found = sorted(next(iter(row.values())) for own, rows in self.calls if own == name for row in rows)
        self.calls = [call for call in self.calls if call[0] != name]
        return found

    def _route(self, name, answer):
        def route(request):
            rows = protocol.read_request(json.loads(request.body))[1].to_dicts()
            self.calls.append((name, rows))
            names = self._columns[name]
            cells = [[str(answer(row)[column]) for column in names] for row in rows]
            return self.fault(name, rows) or envelopes.table_success(names, cells)

        return route


@pytest.fixture
def service(http, monkeypatch):
    monkeypatch.setattr(remote, "BACKOFF_SECONDS", 0.001)
    return Service(http)


@pytest.fixture
def cache(project, service):
    def write(ids=("a", "bb"), first=None, second=None, **keys):
        steps = [
            {
                "name": "measure",
                "generator": {"url": f"{service.url}/size", **(first or {})},
                "ingest": {"transformations": [SIZE]},
            },
            {
                "name": "double",
                "query": "SELECT ?thing ?size { ?thing ex:size ?size }",
                "generator": {"url": f"{service.url}/double", **(second or {})},
                "ingest": {"transformations": [DOUBLE]},
            },
        ]
        project.spec(
            "data",
            **{"kind": "cache", "bootstrap": {"values": {"id": list(ids)}}, "steps": steps, "max_age": "1h"} | keys,
        )

    write()
    return write


@pytest.fixture
def clock(monkeypatch):
    """Moves the time of day forward."""
    now, ahead = time.time, [0]
    monkeypatch.setattr(time, "time", lambda: now() + ahead[0])
    return lambda seconds: ahead.__setitem__(0, ahead[0] + seconds)


def expected(ids, graph=OWN):
    sizes = {f'<{own}> <size> "{len(own)}"^^<integer> <{graph}>' for own in ids}
    return sizes | {f'<{own}> <double> "{2 * len(own)}" <{graph}>' for own in ids}


def test_each_step_builds_on_the_last(project, cache):
    names = [step.name for step in project.compile().plan.steps]
    assert names[:4] == ["bootstrap", "measure_query", "measure_generate", "measure_ingest"] and len(names) == 8
    assert project.build() == expected(["a", "bb"])


def test_a_cache_is_fresh_until_it_ages_or_its_spec_or_bootstrap_changes(project, cache, service, http, clock):
    assert "Successfully cached data" in project.run()["summary"]
    cache(["bb", "a"], schedule="@daily", description="Neither the order of rows nor the schedule matters.")
    clock(3000)
    http.requests.clear()
    outcome = project.run()
    assert "previously cached 3,00" in outcome["summary"] and outcome["status"] == "unchanged" and not http.requests
    edits = [lambda: clock(601), lambda: cache(["a", "c"]), lambda: cache(["a", "c"], second={"returns": "double"})]
    for edit in [*edits, lambda: project.write("include/ontologies/zoo.sadl", ZOO_SADL)]:
        edit()
        assert "Successfully" in project.run()["summary"] and "previously" in project.run()["summary"]
    assert project.quads() == expected("ac")
    reloaded = project.run(max_age=0)
    assert "Successfully" in reloaded["summary"] and reloaded["status"] == "unchanged"


@pytest.mark.parametrize(
    ("fault", "kind", "cause"),
    [
        (lambda: time.sleep(1), TransientError, "timed out"),
        (lambda: (500, {}, "boom"), TransientError, "answered 500"),
        (lambda: (429, {"Retry-After": "0"}, ""), TransientError, "answered 429"),
        (lambda: envelopes.failure("out of fuel"), QuadflowError, "out of fuel"),
        (lambda: "<html>", TransientError, "not JSON"),
        (lambda: envelopes.table_success(["thing", "duble"], [["a", "1"]]), DataError, "no column 'double'"),
        (lambda: envelopes.table_success(["thing", "double"], [["a b", "1"]]), DataError, "row 1: column 'thing'"),
    ],
)
def test_a_failed_load_names_its_step_and_leaves_the_old_cache(project, cache, service, fault, kind, cause):
    options = {"retries": 1, "timeout": 0.4 if cause == "timed out" else 60}
    cache(["a"], second=options)
    old = project.build()
    cache(["ccc"], second=options)
    service.fault = lambda name, rows: name == "double" and fault()
    with pytest.raises(kind, match=f"(?s)^In double: .*{cause}") as caught:
        project.run()
    assert isinstance(caught.value, TransientError) == (kind is TransientError)
    assert project.quads() == old
    service.fault = lambda name, rows: None
    assert project.build() == expected(["ccc"])


def test_bad_rows_are_listed_in_an_error_table(project, cache, service):
    service.fault = lambda name, rows: envelopes.table_success(["id", "size"], [["a", "-1"], ["=b", "x"]])
    with pytest.raises(DataError) as caught:
        project.run()
    with open(str(caught.value).partition("The error table is ")[2]) as file:  # noqa: PTH123
        assert file.read().splitlines() == [
            "id,size,Failure Cause,Failure Record Number",
            "'=b,x,column 'size': 'x' is not a valid xsd:integer.,2",
        ]


def test_caches_of_other_bootstraps_live_side_by_side(project, cache):
    project.write("include/data/ids.csv", "Our ids\nid;note\ny;1\nx;2\n")
    project.run()
    project.run(bootstrap={"values": {"id": [7]}})
    project.run(bootstrap={"file": "include/data/ids.csv"})
    assert (
        "previously" in project.run(bootstrap={"rows": [{"note": 2, "id": "x"}, {"id": "y", "note": "1"}]})["summary"]
    )
    assert "previously" in project.run(bootstrap={"query": "SELECT (7 AS ?id) {}"})["summary"]
    graphs = {own.sample: graph for graph, own in caches_in(project.dataset().current()).items()}
    seven, pair = graphs["1 row: 7"], graphs["2 rows: y, x"]
    assert project.quads() == expected(["a", "bb"]) | expected("7", seven) | expected("xy", pair)
    assert len(project.cli("caches", "data").stdout.splitlines()) == 4
    assert seven not in project.cli("caches", "data", "--drop", seven).stdout
    assert project.quads() == expected(["a", "bb"]) | expected("xy", pair)


def test_a_named_graph_that_holds_something_else_is_refused(project, cache):
    project.write("other.trig", "<urn:g:taken> { <urn:a> <urn:b> <urn:c> }")
    project.spec("other", kind="map", sources="other.trig")
    project.run("other")
    with pytest.raises(UsageError, match="not empty: the dataset 'other'"):
        project.run(graph="urn:g:taken")
    project.run(graph="ex:mine", bootstrap={"values": {"id": "x"}})
    for bootstrap in [{}, {"values": {"id": "y"}}]:
        with pytest.raises(UsageError, match="holds a different cache: that of data for 1 row: x"):
            project.run(graph="ex:mine", bootstrap=bootstrap, max_age=0)
    assert project.quads() == expected("x", "mine")


def test_the_specs_own_cache_moves_with_its_graph(project, cache):
    project.run()
    cache(graph="ex:new")
    assert project.build() == expected(["a", "bb"], "new")


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"bootstrap": {"file": "include/../.env.csv"}}, "must be below include/"),
        ({"bootstrap": {"nodegroup": "/tmp/any.json"}}, "must be below include/"),
        ({"bootstrap": {"row": []}}, "Did you mean 'rows'"),
        ({"bootstrap": {"rows": []}}, "has no columns"),
        ({"graph": "a b"}, "not a graph's IRI"),
        ({"drop": "urn:g:none"}, "No cache is in"),
    ],
)
def test_bad_parameters(project, cache, http, parameters, message):
    with pytest.raises(UsageError, match=message):
        project.run(**parameters)
    assert not http.requests


def test_a_dry_run_calls_nothing(project, cache, http):
    assert f"would load <{OWN}> from 2 rows" in project.run(dry_run=True)["summary"]
    assert not http.requests and not project.dataset().current().exists


def test_an_answer_that_shrinks_needs_confirming(project, cache, service):
    old = project.build()
    service.fault = lambda name, rows: name == "size" and envelopes.table_success([], [])
    for ids in [["a", "bb"], ["a", "bb", "c"], ["a"]]:
        cache(ids)
        with pytest.raises(DataError, match="returned 0 rows, after 2"):
            project.run(max_age=0)
    assert project.quads() == old
    assert project.build(max_age=0, allow_shrink=True) == set()


def test_an_answer_may_shrink_with_its_input(project, cache):
    cache("abcde")
    project.run()
    cache("a")
    assert project.build() == expected("a")


def test_a_change_to_what_a_later_query_reads_makes_the_cache_stale(project, cache):
    def run_with(size, colour):
        project.write("more.ttl", f'@prefix : <http://example.org/> . :z :size {size} ; :colour "{colour}" .')
        project.run("more")
        return project.run()["summary"]

    project.spec("more", kind="map", sources="more.ttl")
    cache(datasets="more")
    run_with(1, "red")
    assert "previously" in run_with(1, "blue")
    assert "Successfully" in run_with(5, "blue") and f'<z> <double> "10" <{OWN}>' in project.quads()


def test_row_wise_generators_get_only_rows_without_a_recent_answer(project, cache, service, clock):
    row_wise = {"first": {"row_wise": {"key": "id", "batch": 2}}, "second": {"row_wise": "thing"}}
    cache("abcde", **row_wise)
    project.run()
    assert sorted(len(rows) for name, rows in service.calls if name == "size") == [1, 2, 2]
    service.calls.clear()
    clock(3000)
    cache("bcdef", **row_wise)
    assert project.build() == expected("bcdef")
    assert (service.sent(), service.sent("double")) == (["f"], ["http://example.org/f"])
    clock(601)  # The cache is as old as its oldest row.
    project.run()
    assert service.sent() == list("bcde")
    project.run(max_age=0)
    assert service.sent() == list("bcdef")


def test_caches_and_their_saved_answers_on_s3(project, cache, service, s3):
    project.store_on(s3)
    cache("ab", first={"row_wise": "id"}, graph="ex:g")
    project.run()
    cache("abc", first={"row_wise": "id"}, graph="ex:g")
    assert project.build() == expected("abc", "g") and service.sent() == list("abc")
    assert project.build(drop="ex:g") == set()
    assert project.build() == expected("abc", "g") and service.sent() == list("abc")


def test_batches_run_side_by_side_up_to_the_bound(project, cache, service):
    together, running, seen = threading.Barrier(3, timeout=60), [], []

    def meet(name, rows):
        if name == "size":
            running.append(1)
            seen.append(len(running))
            together.wait()
            running.pop()

    service.fault = meet
    cache("abcdefghi", first={"row_wise": {"key": "id", "batch": 1, "concurrency": 3}})
    assert project.build() == expected("abcdefghi") and max(seen) == 3


def test_a_retried_task_resumes_after_the_last_good_batch(project, cache, service):
    cache("abcd", first={"retries": 0, "row_wise": {"key": "id", "batch": 1, "concurrency": 1}}, max_age=0)
    service.fault = lambda name, rows: rows[0].get("id") == "c" and (503, {}, "")
    context = project.context()
    for step in context.spec.plan.steps:
        if step.name == "measure_generate":
            with pytest.raises(TransientError):
                run_step(step, context)
            assert service.sent()[:3] == list("abc")
            service.fault = lambda name, rows: None
        run_step(step, context)  # Any task may run twice.
        context.results[step.name] = run_step(step, context)
    assert service.sent() in (["c"], ["c", "d"]) and project.quads() == expected("abcd")


def test_an_answer_that_could_not_be_ingested_is_not_reused(project, cache, service):
    cache("ab", first={"row_wise": {"key": "id", "batch": 1}})
    service.fault = lambda name, rows: (
        rows[0].get("id") == "b" and envelopes.table_success(["id", "size"], [["b", "?"]])
    )
    with pytest.raises(DataError):
        project.run()
    service.calls, service.fault = [], lambda name, rows: None
    assert project.build() == expected("ab") and service.sent() == ["b"]


def test_a_row_wise_generator_must_return_its_key(project, cache, service):
    cache(first={"row_wise": "id"})
    service.fault = lambda name, rows: envelopes.table_success(["id", "size"], [["A", "1"]])
    with pytest.raises(DataError, match="returned a row for 'A', which it was not given"):
        project.run()


SPREAD = """
import pandas as pd

def spread(rows):
    "No row, one or several for each input row."
    found = [(key, f"{n}-{i}") for key, n in zip(rows["key"], rows["n"]) for i in range(int(n))]
    return pd.DataFrame(found, columns=["key", "name"])
"""


@pytest.mark.parametrize("seed", range(3))
def test_reusing_rows_gives_what_one_whole_call_gives(project, seed):
    chance = random.Random(seed)
    project.write("include/spread.py", SPREAD)
    project.write("include/ontologies/zoo.sadl", ZOO_SADL)
    project.write("include/nodegroups/names.json", document(node("?a", "Animal"), maps={"?a": {"name": "key+name"}}))

    def write(rows, **generator):
        step = {"generator": {"python": "include/spread.py:spread", **generator}, "ingest": "names"}
        project.spec("data", kind="cache", bootstrap={"rows": rows}, steps=[step], max_age="1d")

    for _ in range(4):
        rows = [{"key": chance.choice("abcd"), "n": chance.randrange(3)} for _ in range(chance.randrange(1, 8))]
        write(rows)
        whole = project.build_afresh()
        assert len(whole) == 2 * sum(row["n"] for row in rows)
        write(rows, row_wise={"key": "key", "batch": chance.randrange(1, 4)})
        assert project.build() == whole


def test_lookups_and_queries_see_the_datasets_and_the_cache_so_far(project):
    project.write("include/ontologies/zoo.sadl", ZOO_SADL)
    project.write(
        "include/echo.py", "def legs(rows): return rows.assign(legs=4)\ndef weigh(rows): return rows.assign(w=1)"
    )
    project.write("zoo.ttl", '@prefix : <http://example.org/zoo#> . :leo a :Lion ; :name "leo" .')
    project.spec("zoo", kind="map", sources="zoo.ttl")
    animal = node("?a", "Animal", prop("name"))
    project.write(
        "include/nodegroups/legs.json",
        document(animal, maps={"?a": {"mode": "createIfMissing", "name": "name>?a", "legs": "legs"}}),
    )
    project.write("include/nodegroups/weight.json", document(animal, maps={"?a": {"name": "name>?a", "weight": "w"}}))
    steps = [
        {"generator": "include/echo.py:legs", "ingest": "legs"},
        {"nodegroup": "legs", "generator": "include/echo.py:weigh", "ingest": "weight"},
    ]
    project.spec(
        "data", kind="cache", datasets="zoo", bootstrap={"values": {"name": ["leo", "emu"]}}, steps=steps, max_age=99
    )
    project.run("zoo")
    quads = project.build()
    assert sum(line.startswith("<zoo#leo>") for line in quads) == 2 and len(quads) == 6
    project.write(
        "include/echo.py", "def legs(rows): return rows.assign(legs=2)\ndef weigh(rows): return rows.assign(w=1)"
    )
    assert f'<zoo#leo> <zoo#legs> "2"^^<integer> <{OWN}>' in project.build()


MISSPELT = {"node": "ex:{id}", "class": "ex:zoo#Lyon"}
STEP = {"generator": "http://127.0.0.1:1/a/b", "ingest": "x"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"steps": [STEP, STEP]}, "step2 needs a query"),
        ({"steps": [STEP | {"query": "SELEKT"}]}, "steps[0].query: The query is not valid SPARQL"),
        ({"steps": [STEP | {"query": "ASK {}"}]}, "needs a SELECT"),
        ({"steps": [STEP | {"generator": "geo.py:f"}]}, "there is no geo.py"),
        ({"steps": [STEP | {"generator": "ftp://127.0.0.1/a"}]}, "not an http address"),
        ({"steps": [STEP | {"generator": "http://me:pw@127.0.0.1/a"}]}, "must not hold a login"),
        ({"steps": [STEP | {"ingest": "gone.json"}]}, "there is no file gone.json"),
        ({"steps": [STEP], "max_age": "soon"}, "not an age"),
        ({"steps": [STEP | {"ingest": {"transformations": [MISSPELT]}}]}, "transformations[0].class: the ontology"),
        ({"semtk": "gone.owl"}, "there is no file gone.owl"),
    ],
)
def test_faults_in_a_spec(project, keys, message):
    project.write("include/ontologies/zoo.sadl", ZOO_SADL)
    project.spec("data", kind="cache", **keys)
    with pytest.raises(SpecError) as caught:
        project.compile()
    assert message in str(caught.value)


def test_precheck_prints_the_error_table(project):
    project.write("include/ontologies/zoo.sadl", ZOO_SADL)
    project.write("include/nodegroups/legs.json", document(node("?a", "Animal"), maps={"?a": {"legs": "legs"}}))
    project.write("legs.csv", table("name,legs", "a,4", "b,many").write_csv())
    lines = project.cli("precheck", "legs", "legs.csv", status=1).stdout.splitlines()
    assert lines[1:] == ["b,many,column 'legs': 'many' is not a valid int.,2"]


def test_parsing_a_spec_and_serving_its_routes_import_no_engine():
    modules = "quadflow.kinds.cache.spec, quadflow.kinds.cache.jobs, quadflow.generators.envelopes"
    script = f"import sys, {modules}; print({{'polars', 'deltalake', 'pandas', 'rdflib'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
