"""Runs after a change: they equal a fresh build, say how they went about it, and leave alone what they can."""

import random
from copy import copy
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from quadflow.datasets import retention
from quadflow.datasets.version import Version
from quadflow.inference.consistency import InconsistencyError
from quadflow.kinds.derive import output
from quadflow.runtime import changes
from quadflow.runtime.status import status_of
from quadflow.runtime.workspace import Workspace
from support.depth import DEPTH
from support.histories import edited
from support.inference import HEAD
from support.stores import hold

INVERSE = "CONSTRUCT { ?o ex:knownBy ?s } WHERE { ?s ex:knows ?o }"
MEAN = """CONSTRUCT { ?s ex:mean ?m ; ex:least ?l } {
    SELECT ?s (AVG(?n) AS ?m) (MIN(?n) AS ?l) { ?s ex:knownBy|ex:knows ?o . ?o ex:n ?n } GROUP BY ?s }"""
TIES = "CONSTRUCT { ?s ex:tie [ ex:to ?o ] } { ?s ex:knows ?o }"
NEAR = "CONSTRUCT { ?a ex:near ?c } { ?a ex:near|ex:knows ?b . ?b ex:knownBy ?c }"
HALF = "CONSTRUCT { ?s ex:half ?h } { ?s a ex:Friendly ; ex:n ?n BIND (?n / 2 AS ?h) }"
ONTOLOGY = """:knows owl:inverseOf :knownBy ; rdfs:range :Known . :Known owl:disjointWith :Secret .
[ owl:onProperty :knows ; owl:someValuesFrom :Star ] rdfs:subClassOf :Friendly ."""
PROPERTIES = ["knownBy", "mean", "least", "tie", "to", "near", "half", "n", "name"]
ONTOLOGY += "".join(f":{name} a rdf:Property ." for name in PROPERTIES)
PAIRS = "".join(f":s{number} :knows :o{number} ." for number in range(20))


@pytest.fixture(autouse=True)
def small_files(monkeypatch, caplog):
    monkeypatch.setattr(output, "FILE_ROWS", 4)
    caplog.set_level("INFO")


def status(project, name="data"):
    return status_of(Workspace(project.settings, project.connection), name)


def files(project):
    return set(project.dataset().current().files)


@pytest.mark.parametrize("seed", range(DEPTH))
@pytest.mark.parametrize(
    ("keys", "note"),
    [
        ({"query": [INVERSE, MEAN, TIES], "graph": "ex:g"}, "Derived query 2 from the change"),
        ({"query": [MEAN, HALF], "infer": "owl-rl"}, "Derived query 2 from the change"),
        ({"query": [INVERSE, NEAR, MEAN], "recursive": True}, "Inferred from the change"),
    ],
)
def test_each_step_of_a_history_equals_a_fresh_build(project, caplog, keys, note, seed):
    rng, nodes, steps = random.Random(seed), [f":n{number}" for number in range(5)], 3
    pool = {f"{s} :knows {o} ." for s in nodes for o in rng.sample(nodes, 2)} | {f"{s} a :Star ." for s in nodes}
    pool |= {f"{s} :n {n} ." for s in nodes for n in rng.sample(["1.5", "1.50", "2", '"n/a"'], 2)}
    statements = set(rng.sample(sorted(pool), 18))
    project.write("include/ontologies/people.ttl", HEAD + ONTOLOGY)
    project.spec("data", kind="derive", datasets="people", **keys)
    for step in range(steps + 1):
        hold(project, "\n".join(sorted(statements := edited(rng, statements, pool))), "people")
        quads = project.build()
        if step:
            attention = status(project).attention
            fresh = copy(project)
            fresh.settings = replace(project.settings, storage=str(project.root / f"fresh-{step}"))
            fresh.run("people")
            assert (quads, attention) == (fresh.build(), status(fresh).attention)
            assert project.dataset().current().size == len(quads)
    assert caplog.text.count(note) >= steps - 1


@pytest.mark.parametrize("keys", [{"query": INVERSE}, {"infer": "rdfs"}, {"autocomplete": {"properties": "ex:name"}}])
def test_a_change_to_other_predicates_reads_no_data_and_leaves_the_spec_up_to_date(project, monkeypatch, keys):
    project.write("include/ontologies/people.ttl", HEAD + ONTOLOGY)
    project.spec("data", kind="derive", datasets="people", **keys)
    hold(project, ':a :knows :b ; :name "Ann" ; :age 1 .', "people")
    project.run()
    hold(project, ':a :knows :b ; :name "Ann" ; :age 2 .', "people")
    assert status(project).state == "ok"
    with monkeypatch.context() as patch:
        patch.setattr(Version, "_scan", pytest.fail)
        patch.setattr(Version, "read_file", pytest.fail)
        assert (project.run()["status"], project.dataset().current().number) == ("unchanged", 0)
    hold(project, ':a :knows :c ; :name "Anna" ; :age 2 .', "people")
    assert status(project).state == "behind"


@pytest.mark.parametrize(
    ("query", "note"),
    [
        (INVERSE, "Derived query 1 from the change, for 1 subject."),
        ("CONSTRUCT { ex:all ex:has ?o } { ?s ex:knows ?o }", "query 1 again, as its template has a fixed subject."),
        ("CONSTRUCT { ?x ex:has 1 } { ?s ex:knows ?o BIND (?o AS ?x) }", "lead from what changed to ?x."),
    ],
)
def test_only_the_file_that_loses_a_triple_is_written_again(project, caplog, query, note):
    project.spec("data", kind="derive", datasets="people", query=query)
    hold(project, PAIRS, "people")
    old, before = project.build(), files(project)
    hold(project, PAIRS.replace(":s7 :knows :o7 .", ""), "people")
    assert project.build() == {line for line in old if "<o7>" not in line}
    assert note in caplog.text
    assert (len(before), len(before - files(project)), len(files(project) - before)) == (5, 1, 1)


def test_what_keeps_a_run_from_using_the_change_is_said(project, caplog, monkeypatch):
    def run_with(extra):
        caplog.clear()
        hold(project, f"{PAIRS} {extra}", "people")
        retention.sweep(project.dataset("people"), datetime.now(UTC) + timedelta(days=1))
        return project.build()

    project.write("include/ontologies/people.ttl", HEAD + ONTOLOGY)
    project.spec("data", kind="derive", datasets="people", infer="owl-rl")
    run_with(":o1 a :Star .")
    for file in project.dataset().storage.files("_files"):
        project.dataset().storage.delete([file.name])
    assert "<s1> a <Friendly>" not in run_with("") and "is missing or damaged" in caplog.text
    assert "<o1> a <Vip>" in run_with(":Known <http://www.w3.org/2000/01/rdf-schema#subClassOf> :Vip .")
    assert "an axiom has changed" in caplog.text
    run_with("")
    with pytest.raises(InconsistencyError, match="ex:o1 is in the disjoint classes"):
        run_with(":o1 a :Secret .")
    monkeypatch.setattr(changes, "FEW_COMPARED", 0)
    assert "<b> <knownBy> <a>" in run_with(":a :knows :b .") and "spread over much of the data" in caplog.text
    monkeypatch.setattr(retention, "KEPT_DATA_VERSIONS", 1)
    assert "<b> <knownBy> <a>" not in run_with("") and "no longer kept" in caplog.text
