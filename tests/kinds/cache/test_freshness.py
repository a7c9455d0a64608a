"""A cache that counts as fresh holds what a new load would give."""

import json
import random

import pytest

import quadflow
from quadflow.runtime.kind import State
from quadflow.runtime.status import status_of
from quadflow.semtk import envelopes
from support.caches import OWN, SIZE
from support.projects import EX
from support.semtk import ZOO_SADL, document, node, prop
from support.servers import Stub

ZOO = f"@prefix : <{EX}zoo#> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> ."
ECHO = "include/echo.py:echo"
LION = {"lookup": {"dataset": "zoo", "class": "ex:zoo#Lion", "property": "ex:zoo#name", "field": "name"}}
FIRST = {"generator": ECHO, "ingest": {"transformations": [{"node": "ex:{name}", "class": "ex:Asked"}]}}
NAMED = {"transformations": [{"node": "ex:seen/{name}", "class": "ex:Seen"}]}
READERS = {
    "a lookup": [
        {
            "generator": ECHO,
            "ingest": {"transformations": [{"node": "ex:{name}", "properties": {"ex:is": LION}}]},
        }
    ],
    "a URI lookup": [{"generator": ECHO, "ingest": "legs"}],
    "a nodegroup": [FIRST, {"nodegroup": "legs", "generator": ECHO, "ingest": NAMED}],
    "a query": [
        FIRST,
        {"query": "SELECT ?name { [] <http://example.org/zoo#name> ?name }", "generator": ECHO, "ingest": NAMED},
    ],
}


def zoo(project, statements):
    project.write("zoo.ttl", ZOO + statements)
    quadflow.Project(project.root).run("zoo")


def is_loaded(project):
    return "Successfully" in quadflow.Project(project.root).run("data").summary


def reading(project, steps):
    project.write("include/ontologies/zoo.sadl", ZOO_SADL)
    project.write("include/echo.py", "def echo(rows): return rows.assign(legs=4)")
    maps = {"?a": {"mode": "createIfMissing", "name": "name>?a", "legs": "legs"}}
    project.write("include/nodegroups/legs.json", document(node("?a", "Cat", prop("name")), maps=maps))
    project.spec("zoo", kind="map", sources="zoo.ttl")
    project.spec("data", kind="cache", datasets="zoo", bootstrap={"values": {"name": "leo"}}, steps=steps, max_age="1d")


@pytest.mark.parametrize("reader", READERS)
def test_a_cache_is_stale_once_what_its_steps_read_has_changed(project, reader):
    reading(project, READERS[reader])
    zoo(project, ':leo a :Lion ; :name "leo" ; :colour "red" .')
    assert is_loaded(project)
    before = project.quads()
    zoo(project, ':leo a :Lion ; :name "leo" ; :colour "blue" .')
    assert not is_loaded(project)
    zoo(project, ':rex a :Lion ; :name "leo", "rex" ; :colour "blue" .')
    assert is_loaded(project) and project.quads() != before
    assert not is_loaded(project)


@pytest.mark.parametrize("reader", ["a URI lookup", "a nodegroup"])
def test_a_subclass_in_a_dataset_makes_a_nodegroups_cache_stale(project, reader):
    reading(project, READERS[reader])
    animals = ':leo a :Liger ; :name "leo" . :tom a :Lion ; :name "tom" .'
    zoo(project, animals)
    assert is_loaded(project)
    before = project.quads()
    zoo(project, animals + ":Liger rdfs:subClassOf :Lion .")
    assert is_loaded(project) and project.quads() != before


def test_the_status_knows_what_the_bootstrap_reads_beside_what_the_steps_read(project):
    def state_after(statements):
        zoo(project, statements)
        return [notice.state for notice in status_of(project.workspace(), "data").notices]

    reading(project, READERS["a query"])
    bootstrap = {"query": "SELECT ?name { [] <http://example.org/zoo#colour> ?name }"}
    project.spec("data", kind="cache", datasets="zoo", bootstrap=bootstrap, steps=READERS["a query"], max_age="1d")
    zoo(project, ':leo :name "leo" ; :colour "red" .')
    project.run()
    assert state_after(':leo :name "leo" ; :colour "red" ; :legs 4 .') == []
    assert state_after(':leo :name "leo" ; :colour "blue" .') == [State.BEHIND]


def test_after_random_edits_a_cache_equals_one_that_is_loaded_anew(project):
    chance, loads = random.Random(0), []
    reading(project, [*READERS["a URI lookup"], READERS["a nodegroup"][1]])
    facts = [':leo :name "leo" .', ":leo a :Liger .", ":Liger rdfs:subClassOf :Lion .", ':tom :name "tom" .']
    facts += [':leo :colour "red" .', ':tom :colour "red" .', ":tom :likes :leo ."]
    present = set(facts)
    for _ in range(6):
        present ^= {chance.choice(facts)}
        zoo(project, ":tom a :Lion ." + " ".join(present))
        loads.append("Successfully" in project.run(allow_shrink=True)["summary"])
        assert project.quads() == project.build(max_age=0, allow_shrink=True)
    assert 1 < sum(loads) < 6


def test_a_connection_that_leads_elsewhere_makes_the_cache_and_its_saved_answers_stale(project, service, monkeypatch):
    step = {
        "generator": {"url": "size", "connection": "sizes", "row_wise": "id"},
        "ingest": {"transformations": [SIZE]},
    }
    project.spec("data", kind="cache", bootstrap={"values": {"id": "a"}}, steps=[step], max_age="1d")
    monkeypatch.setenv("AIRFLOW_CONN_SIZES", json.dumps({"host": service.url}))
    assert is_loaded(project) and not is_loaded(project)
    with Stub() as other:
        other.routes["/size"] = lambda _: envelopes.table_success(["id", "size"], [["a", "9"]])
        monkeypatch.setenv("AIRFLOW_CONN_SIZES", json.dumps({"host": other.url}))
        assert is_loaded(project)
    assert project.quads() == {f'<a> <size> "9"^^<integer> <{OWN}>'}
