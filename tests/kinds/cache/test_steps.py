"""When a cache is loaded, into which graph, and what a failure leaves."""

import zipfile
from pathlib import Path

import pytest

from quadflow.errors import DataError, QuadflowError, TransientError, UsageError
from quadflow.kinds.cache.caches import caches_in
from quadflow.semtk import envelopes
from support.caches import OWN, SIZE, expected
from support.semtk import ZOO_SADL, document, node, prop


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
        (None, TransientError, "timed out"),
        (lambda: (500, {}, "boom"), TransientError, "answered 500"),
        (lambda: (429, {"Retry-After": "0"}, ""), TransientError, "answered 429"),
        (lambda: envelopes.failure("out of fuel"), QuadflowError, "out of fuel"),
        (lambda: "<html>", TransientError, "not JSON"),
        (lambda: envelopes.table_success(["thing", "duble"], [["a", "1"]]), DataError, "no column 'double'"),
        (lambda: envelopes.table_success(["thing", "double"], [["a b", "1"]]), DataError, "row 1: column 'thing'"),
    ],
)
def test_a_failed_load_names_its_step_and_leaves_the_old_cache(project, cache, service, stall, fault, kind, cause):
    options = {"retries": 1, "timeout": 60 if fault else 0.4}
    cache(["a"], second=options)
    old = project.build()
    cache(["ccc"], second=options)
    service.fault = lambda name, rows: name == "double" and (fault() if fault else stall(rows))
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
    assert Path(str(caught.value).partition("The error table is ")[2]).read_text().splitlines() == [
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
    graphs = {found.details.sample: graph for graph, found in caches_in(project.dataset().current()).items()}
    seven, pair = graphs["1 row: 7"], graphs["2 rows: y, x"]
    assert project.quads() == expected(["a", "bb"]) | expected("7", seven) | expected("xy", pair)
    assert len(project.invoke("caches", "data").stdout.splitlines()) == 4
    left = project.invoke("caches", "data", "--drop", seven).stdout
    assert pair in left and seven not in left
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
        with pytest.raises(DataError, match="The answer of .* has no rows, after [12]"):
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


def test_a_generator_gets_literals_as_they_are_spelled(project, cache, service):
    cache(bootstrap={"query": 'SELECT ?id { VALUES ?id { "007"^^xsd:integer 4.50 1e0 } }'})
    project.run()
    assert service.sent() == ["007", "1e0", "4.50"]


def test_an_ambiguous_number_stops_the_run_until_the_ingestion_settles_it(project, service):
    service.fault = lambda name, rows: envelopes.table_success(["id", "size"], [["a", "1,200"]])
    for keys, status in [({}, 1), ({"decimal": "."}, 0)]:
        step = {"generator": f"{service.url}/size", "ingest": {"transformations": [SIZE], **keys}}
        project.spec("data", kind="cache", bootstrap={"values": {"id": "a"}}, steps=[step])
        done = project.invoke("run", "data")
        assert (done.exit_code, "decimal" in done.stderr) == (status, bool(status))
    assert project.quads() == {f'<a> <size> "1200"^^<integer> <{OWN}>'}


def test_a_bootstrap_may_be_a_zipped_table_without_a_header(project, cache):
    with zipfile.ZipFile(project.write("include/ids.zip", b""), "w") as archive:
        archive.writestr("ids.csv", "x\ny\n")
    cache(bootstrap={"file": "include/ids.zip", "columns": ["id"]})
    project.run()
    assert project.quads() == expected("xy")
