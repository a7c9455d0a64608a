"""Datasets made from datasets."""

import pytest

from quadflow.errors import NotBuiltError, SpecError
from quadflow.kinds.derive import steps
from support.stores import hold

INVERSE = "CONSTRUCT { ?o ex:knownBy ?s } WHERE { ?s ex:knows ?o }"


def test_queries_read_the_union_and_only_what_is_out_of_date_runs(project, monkeypatch):
    asked, construct = [], steps.construct
    monkeypatch.setattr(steps, "construct", lambda text, *others: asked.append(text) or construct(text, *others))
    hold(project, ":g { :a :knows :b }", "people")
    hold(project, ":a :knows :b, :c .", "more")
    project.write("count.rq", "CONSTRUCT { ex:all ex:n ?n } { SELECT (COUNT(*) AS ?n) { ?s ex:knows ?o } }")
    project.spec("data", kind="derive", datasets=["people", "more"], query=[INVERSE, "count.rq"])
    assert project.build() == {"<b> <knownBy> <a>", "<c> <knownBy> <a>", '<all> <n> "2"^^<integer>'}
    assert (project.run()["status"], len(asked)) == ("unchanged", 2)
    project.write("count.rq", "CONSTRUCT WHERE { ?s ex:absent ?o }")
    assert (len(project.build()), len(asked)) == (2, 3)
    hold(project, "", "more")
    project.spec("data", kind="derive", datasets=["people", "more"], query=INVERSE, graph="ex:inverse")
    assert project.build() == {"<b> <knownBy> <a> <inverse>"}
    assert project.dataset().current().parts["part"].to_list() == ["query 1"]
    assert project.dataset().current().inputs == {"people": 0, "more": 1}


def test_new_blank_nodes_get_the_same_labels_each_time_and_old_ones_keep_theirs(project):
    hold(project, ":a :knows :b, :c, [ :name 1 ] . :d :knows :b .", "people")
    query = (
        "CONSTRUCT { ?s ex:tie [ ex:end [ ex:is ?o ] ] . ex:all ex:has [ ex:v [ ex:w 1 ] ] } WHERE { ?s ex:knows ?o }"
    )
    project.spec("data", kind="derive", datasets="people", query=query)
    quads = project.build()
    (theirs,) = (line.split()[0] for line in project.quads("people") if line.startswith("_:"))
    assert len(quads) == 24 and any(line.endswith(f"<is> {theirs}") for line in quads)
    assert len({term for line in quads for term in line.split() if term.startswith("_:")}) == 17
    assert [project.run(full=True)["status"] for _ in range(3)] == ["unchanged"] * 3


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("CONSTRUCT WHERE { ?s ex:n ?o }", ['<a> <n> "01"^^<int>', '<b> <n> "1"^^<byte>']),
        ("CONSTRUCT { ?s ex:m ?o } { ?s ex:n ?o FILTER(?o = 1) }", ['<a> <m> "01"^^<int>', '<b> <m> "1"^^<byte>']),
        ("CONSTRUCT { ex:x ex:m ?o } { ?s ex:price ?o }", ['<x> <m> "1.50"^^<decimal>']),
        ("CONSTRUCT { ex:x ex:m ?o } { ?s ex:n ?o }", ['<x> <m> "1"^^<integer>']),
        ("CONSTRUCT { ex:a ?p ?o } { ex:a ?p ?o }", ['<a> <n> "01"^^<int>', '<a> <price> "1.50"^^<decimal>']),
        (
            "CONSTRUCT { ex:a ex:m ?o ; ex:cast ?c ; ex:fixed 1 } { ex:a ex:n ?o BIND(xsd:integer(?o) AS ?c) }",
            ['<a> <m> "01"^^<int>', '<a> <cast> "1"^^<integer>', '<a> <fixed> "1"^^<integer>'],
        ),
        ("CONSTRUCT { ex:a ex:m ?c } { SELECT (COUNT(*) AS ?c) { ex:a ex:n ?o } }", ['<a> <m> "1"^^<integer>']),
        ("CONSTRUCT { ex:a ex:m ?c } { ex:a ex:n ?o } VALUES ?c { 1 }", ['<a> <m> "1"^^<integer>']),
    ],
)
def test_a_copied_value_keeps_its_spelling_and_datatype(project, query, expected):
    hold(project, ':a :n "01"^^xsd:int ; :price 1.50 . :b :n "1"^^xsd:byte .', "people")
    project.spec("data", kind="derive", datasets="people", query=query)
    assert project.build() == set(expected)


def test_the_autocomplete_index(project):
    hold(
        project,
        r':a a :Name ; :genus "É\"x"@fr, :iri ; :species "b" . :b a :Name ; :genus "Homo", "Hom" . :c :genus "Other" .',
        "people",
    )
    autocomplete = {"class": "ex:Name", "properties": {"ex:genus": "ex:g", "ex:species": "ex:s"}}
    project.spec("data", kind="derive", datasets="people", autocomplete=autocomplete)
    assert project.compile().model.schedule == "@daily"
    values = {r'<a> <genus> "É\"x"@fr', '<a> <species> "b"', '<b> <genus> "Homo"', '<b> <genus> "Hom"'}
    prefixes = {r'<a> <g2> "é\""', r'<a> <g3> "é\"x"', '<b> <g2> "ho"', '<b> <g3> "hom"', '<b> <g4> "homo"'}
    assert project.build() == values | prefixes
    project.spec("data", kind="derive", datasets="people", autocomplete={"properties": ["ex:genus", "ex:none"]})
    assert '<c> <urn:quadflow:prefix:genus4> "othe"' in project.build()


def test_a_source_that_was_never_built_is_not_taken_for_an_empty_one(project):
    project.spec("people", kind="map", sources=["none.ttl"])
    project.spec("data", kind="derive", datasets="people", query=INVERSE)
    with pytest.raises(NotBuiltError):
        project.run()


def test_all_faults_of_the_queries_come_at_once(project, http):
    queries = ["SELECT * {}", "CONSTRUCT {", f"CONSTRUCT {{}} {{ SERVICE <{http.url}> {{}} }}", "none.rq"]
    queries += ["CONSTRUCT { ?s a ?oo } { ?s a ?o }", "CONSTRUCT {} { FILTER(DATATYPE(?o) = xsd:int) }"]
    project.spec("data", kind="derive", datasets="ontologies", query=queries)
    with pytest.raises(SpecError) as raised:
        project.compile()
    faults = ["Only a CONSTRUCT", "not valid SPARQL", "uses SERVICE", "no file none.rq", "binds ?oo", "see xsd:int as"]
    assert all(fault in problem.message for fault, problem in zip(faults, raised.value.problems, strict=True))
    assert not http.requests
