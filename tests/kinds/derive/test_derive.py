"""Datasets made from datasets."""

import pytest

from quadflow.errors import NotBuiltError, ShrinkError, SpecError
from quadflow.kinds.derive import omissions, steps
from quadflow.kinds.derive.suggestions import suggestion_queries
from quadflow.runtime.kind import State
from quadflow.runtime.workspace import Workspace
from quadflow.sparql.engine.answers import answer
from quadflow.sparql.parser import parse
from support.stores import hold

INVERSE = "CONSTRUCT { ?o ex:knownBy ?s } WHERE { ?s ex:knows ?o }"


def test_queries_read_the_union_and_only_what_is_out_of_date_runs(project, monkeypatch):
    asked, construct = [], steps.construct
    monkeypatch.setattr(steps, "construct", lambda query, *others: asked.append(query) or construct(query, *others))
    hold(project, ":g { :a :knows :b }", "people")
    hold(project, ":a :knows :b, :c .", "more")
    project.write("count.rq", "CONSTRUCT { ex:all ex:n ?n } { SELECT (COUNT(*) AS ?n) { ?s ex:knows ?o } }")
    project.spec("data", kind="derive", datasets=["people", "more"], query=[INVERSE, "count.rq"])
    assert project.build() == {"<b> <knownBy> <a>", "<c> <knownBy> <a>", '<all> <n> "2"^^<integer>'}
    assert (project.run()["status"], len(asked)) == ("unchanged", 2)
    project.write("count.rq", "CONSTRUCT WHERE { ?s ex:absent ?o }")
    assert (len(project.build()), len(asked)) == (2, 3)
    hold(project, ":a :knows :b .", "more")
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
        ("CONSTRUCT { ex:x ex:m ?o } { ?s ex:n ?o }", ['<x> <m> "01"^^<int>', '<x> <m> "1"^^<byte>']),
        (
            "CONSTRUCT { ?s ex:m ?t } { ?s ex:n ?o FILTER(DATATYPE(?o) = xsd:int) BIND(STR(?o) AS ?t) }",
            ['<a> <m> "01"'],
        ),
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


def test_a_typed_capital_sigma_may_end_a_word_or_not(project):
    hold(project, ':a :name "Κωστής" . :b :name "Κως" .', "people")
    project.spec("data", kind="derive", datasets="people", autocomplete={"properties": "ex:name"})
    project.run()
    queries = suggestion_queries(project.compile().model.autocomplete, "ΚΩΣ", 10)
    found = [answer(parse(query, {}), [project.dataset().current()]).frame["text"] for _, query in queries]
    assert [text for texts in found for text in texts] == ['"Κως"', '"Κωστής"']


def test_a_source_that_was_never_built_is_not_taken_for_an_empty_one(project):
    project.spec("people", kind="map", sources=["none.ttl"])
    project.spec("data", kind="derive", datasets="people", query=INVERSE)
    with pytest.raises(NotBuiltError):
        project.run()


def test_all_faults_of_the_queries_come_at_once(project, http):
    queries = ["SELECT * {}", "CONSTRUCT {", f"CONSTRUCT {{}} {{ SERVICE <{http.url}> {{}} }}", "none.rq"]
    queries += ["CONSTRUCT { ?s a ?oo } { ?s a ?o }", "CONSTRUCT {} { FILTER(ex:f(?o)) }"]
    project.spec("data", kind="derive", datasets="ontologies", query=queries)
    with pytest.raises(SpecError) as raised:
        project.compile()
    faults = ["Only a CONSTRUCT", "not valid SPARQL", "uses SERVICE", "no file none.rq", "binds ?oo", "lacks"]
    assert all(fault in problem.message for fault, problem in zip(faults, raised.value.problems, strict=True))
    assert not http.requests


def notices(project):
    workspace = Workspace(project.settings, project.connection)
    return [(notice.state, notice.text) for notice in omissions.notices(workspace, workspace.specs.compile("data"))]


def test_solutions_that_an_error_leaves_without_a_triple_are_shown_until_mended(project):
    hold(project, ':a :cost 100 ; :qty 3 . :b :cost 1 ; :qty 0 . :c :cost "n/a" ; :qty 1 .', "people")
    query = "CONSTRUCT {{ ?s ex:unit ?u }} {{ ?s ex:cost ?c ; ex:qty ?q BIND(?c / ?q * 1.19 AS ?u) {} }}"
    project.spec("data", kind="derive", datasets="people", query=query.format(""))
    assert project.build() == {'<a> <unit> "39.66666666666666666627"^^<decimal>'}
    text = 'query 1 left out the triples of 2 solutions: "n/a" / 1 gives no value for ?u of ex:c; 1 / 0 gives no value'
    assert notices(project) == [(State.SKIPPED, f"{text} for ?u of ex:b.")]
    project.spec("data", kind="derive", datasets="people", query=query.format("FILTER(BOUND(?u))"))
    assert (len(project.build()), notices(project)) == (1, [])


def test_a_query_that_no_longer_matches_is_noticed(project):
    hold(project, ":a :knows :b ; :name 1, 2 .", "people")
    project.spec("data", kind="derive", datasets="people", query=[INVERSE, "CONSTRUCT WHERE { ?s ex:name ?o }"])
    project.run()
    hold(project, ":a :likes :b ; :name 1, 2 .", "people")
    project.run()
    assert notices(project) == [(State.ATTENTION, "query 1 makes no triples, and its datasets have no ex:knows.")]
    hold(project, ":a :likes :b ; :title 1, 2 .", "people")
    with pytest.raises(ShrinkError):
        project.run()


def test_long_numbers_keep_every_digit(project):
    long = "0.12345678901234567890123"
    hold(project, f":a :n {long}, {long}1, 89014103211118510720 .", "people")
    copy = f"CONSTRUCT {{ ?s ex:m ?n }} {{ ?s ex:n ?n FILTER(?n > {long}) }}"
    total = "CONSTRUCT { ex:all ex:sum ?sum } { SELECT (SUM(?n) AS ?sum) { ?s ex:n ?n } }"
    project.spec("data", kind="derive", datasets="people", query=[copy, total])
    assert {line.split('"')[1] for line in project.build()} == {
        f"{long}1",
        "89014103211118510720",
        "89014103211118510720.246913578024691357802461",
    }


def test_a_template_uses_only_the_terms_that_the_ontology_defines(project):
    project.write("include/ontologies/o.ttl", "<urn:def:Hydro> a <http://www.w3.org/2002/07/owl#Class> .")
    query = "CONSTRUCT { ?s a <urn:def:Hydro>, <urn:def:Hydor> ; <urn:def:nosuch> 1 } WHERE { ?s ?p ?o }"
    project.spec("data", kind="derive", datasets=["ontologies"], query=query)
    with pytest.raises(SpecError, match=r"no class 'Hydor'\. Did you mean 'Hydro'\?\n.* no property 'nosuch'"):
        project.compile()
