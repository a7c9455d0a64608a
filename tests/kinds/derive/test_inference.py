"""`infer` and `recursive` in a project."""

import pytest

from quadflow.errors import DataError, SpecError
from quadflow.runtime.status import status_of
from quadflow.runtime.workspace import Workspace
from support.inference import HEAD
from support.stores import hold

INSIDE = [
    "CONSTRUCT { ?a ex:in ?b } { ?a ex:partOf ?b }",
    "CONSTRUCT { ?a ex:in ?c } { ?a ex:in ?b . ?b ex:partOf ?c }",
]


def ontology(project, turtle):
    project.write("include/ontologies/pets.ttl", HEAD + turtle)


def status(project):
    return status_of(Workspace(project.settings, project.connection), "data")


def test_inference_follows_the_ontologies_and_the_data(project):
    hold(
        project,
        ":g { :tom a :Cat } :rex a :Dog, :Pet . :Dog <http://www.w3.org/2000/01/rdf-schema#subClassOf> :Pet .",
        "pets",
    )
    project.spec("data", kind="derive", datasets="pets", infer="rdfs", graph="ex:new")
    assert project.build() == set()
    ontology(project, ":Cat rdfs:subClassOf :Pet .")
    assert status(project).state == "behind"
    assert project.build() == {"<tom> a <Pet> <new>"}
    assert [project.run()["status"], project.run(full=True)["status"]] == ["unchanged"] * 2
    hold(
        project,
        ":tom a :Cat, :Pet . :Dog <http://www.w3.org/2000/01/rdf-schema#subClassOf> :Pet . :rex a :Dog .",
        "pets",
    )
    assert project.build() == {"<rex> a <Pet> <new>"}


def test_queries_and_the_index_read_what_was_inferred(project):
    hold(project, ':tom a :Cat ; :name "To" .', "pets")
    ontology(project, ":Cat rdfs:subClassOf :Pet .")
    keys = {"kind": "derive", "datasets": "pets", "infer": "owl-rl"}
    project.spec("data", **keys, query="CONSTRUCT { ?x <urn:fed> 1 } { ?x a ex:Pet }")
    assert project.build() == {"<tom> a <Pet>", '<tom> <urn:fed> "1"^^<integer>'}
    project.spec("data", **keys, autocomplete={"properties": {"ex:name": "ex:start"}, "class": "ex:Pet"})
    assert project.build() == {"<tom> a <Pet>", '<tom> <name> "To"', '<tom> <start2> "to"'}
    assert project.dataset().current().size == 3


def test_an_inconsistency_stops_the_run_and_keeps_the_last_version(project):
    hold(project, ":tom a :Cat . :ann :walks :rex .", "pets")
    ontology(project, ":Cat owl:disjointWith :Dog . :walks rdfs:range :Dog .")
    project.spec("data", kind="derive", datasets="pets", infer="owl-rl")
    assert project.build() == {"<rex> a <Dog>"}
    hold(project, ":tom a :Cat . :ann :walks :tom .", "pets")
    with pytest.raises(DataError) as raised:
        project.run()
    assert str(raised.value).splitlines()[:-1] == [
        "Inconsistent: ex:tom is in the disjoint classes ex:Cat and ex:Dog (cax-dw). That follows from:",
        "  ex:Cat owl:disjointWith ex:Dog  (ontologies: include/ontologies/pets.ttl)",
        "  ex:tom a ex:Cat  (pets: pets.trig)",
        "  ex:walks rdfs:range ex:Dog  (ontologies: include/ontologies/pets.ttl)",
        "  ex:ann ex:walks ex:tom  (pets: pets.trig)",
    ]
    assert (project.quads(), status(project).state) == ({"<rex> a <Dog>"}, "failed")


def test_status_lists_axioms_outside_the_profile_until_they_are_gone(project):
    hold(project, ":tom a :Cat .", "pets")
    ontology(project, ":Cat rdfs:subClassOf :Pet, [ owl:onProperty :owner ; owl:minCardinality 1 ] .")
    axiom = "ex:Cat rdfs:subClassOf [owl:onProperty ex:owner; owl:minCardinality 1]"
    for profile, state in [("rdfs", "ok"), ("owl-rl", "needs attention")]:
        project.spec("data", kind="derive", datasets="pets", infer=profile)
        assert project.build() == {"<tom> a <Pet>"}
        text = f"`infer: {profile}` applies 1 axiom in part or not at all:\n  {axiom}"
        assert (status(project).state, status(project).attention) == (state, [text])
    ontology(project, ":Cat rdfs:subClassOf :Pet .")
    project.run()
    assert (status(project).state, status(project).attention) == ("ok", [])


def test_recursive_queries_keep_only_new_triples_and_follow_an_edit_of_any_of_them(project):
    hold(project, ":a :partOf :b ; :in :b . :g { :b :partOf :c . :c :partOf :d }", "parts")
    project.spec("data", kind="derive", datasets="parts", query=INSIDE, recursive=True)
    assert project.build() == {f"<{a}> <in> <{b}>" for a, b in ["ac", "ad", "bc", "bd", "cd"]}
    narrower = "CONSTRUCT { ?a ex:in ?b } { GRAPH ex:g { ?a ex:partOf ?b } FILTER(?a = ex:c) }"
    project.spec("data", kind="derive", datasets="parts", query=[narrower, INSIDE[1]], recursive=True)
    assert project.build() == {f"<{a}> <in> <{b}>" for a, b in ["ac", "ad", "cd"]}


def test_errors_in_a_recursive_query_are_shown(project):
    hold(project, ':a :total 1 ; :next :b . :b :cost 2 ; :next :c . :c :cost "n/a" .', "parts")
    query = "CONSTRUCT { ?b ex:total ?u } { ?a ex:total ?t ; ex:next ?b . ?b ex:cost ?c BIND(?t + ?c AS ?u) }"
    project.spec("data", kind="derive", datasets="parts", query=query, recursive=True)
    assert project.build() == {'<b> <total> "3"^^<integer>'}
    assert status(project).attention == [
        'query 1 left out the triples of 1 solution: 3 + "n/a" gives no value for ?u of ex:c.'
    ]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"infer": "owl"}, "owl-rl"),
        ({"infer": "rdfs", "recursive": True}, "give a `query`"),
        ({"query": "CONSTRUCT { ?a a ?b } FROM ex:g { ?b a ?a }", "recursive": True}, "FROM"),
        ({"query": [*INSIDE, "CONSTRUCT { ?a ex:partOf [] } { ?a ex:in ?b }"], "recursive": True}, "query 3 reads"),
    ],
)
def test_problems_are_found_before_a_run(project, keys, message):
    project.spec("data", kind="derive", datasets="ontologies", **keys)
    with pytest.raises(SpecError, match=message):
        project.compile()
