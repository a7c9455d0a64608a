import pyoxigraph
import pytest

from quadflow.errors import DataError, QuadflowError, ShrinkError, SpecError
from quadflow.rdf.vocabulary import OWL, RDF, RDFS
from support.projects import EX
from support.stores import canonical, hold, numbered, publish_to

HEAD = f"@prefix : <{EX}> . @prefix rdf: <{RDF}> . @prefix rdfs: <{RDFS}> . @prefix owl: <{OWL}> .\n"
PEOPLE = {"classes": "ex:Person"}
PAY = {"properties": "ex:pay"}


def in_file(project, name="all.nq"):
    return canonical((project.root / name).read_text(), pyoxigraph.RdfFormat.N_QUADS)


@pytest.mark.parametrize(
    ("exclude", "ontology", "goes", "stays"),
    [
        pytest.param(PEOPLE, "", ':a a :Person ; :name "A" . :x :by :a .', ':x :name "X" .', id="references"),
        pytest.param(
            PEOPLE,
            ":Child rdfs:subClassOf :Minor . :Minor rdfs:subClassOf :Person . :Person rdfs:subClassOf :Agent .",
            ":a a :Child . :b a :Human .",
            ":Person owl:equivalentClass :Human . :x a :Agent .",
            id="subclasses",
        ),
        pytest.param(
            PEOPLE,
            "",
            ":a a :Person ; :home [ :at _:p ], ( 1 2 ) ; :in :x . _:p :lat 5 ; :to _:p . :x :by _:p . [ a :Person ] .",
            ':x :name "X" ; :at [ :lat 6 ] .',
            id="blank nodes",
        ),
        pytest.param(
            PEOPLE, "", ':a a :Person . :b owl:sameAs :a, :c . :c :name "C" .', ":x owl:sameAs :y .", id="same as"
        ),
        pytest.param(PEOPLE, ":a a :Person .", ":x :by :a . :a { :x :note 1 }", ":g { :x :note 2 }", id="graph names"),
        pytest.param(
            PEOPLE, "", ":a a :Person . :r rdf:subject :a ; rdf:object 5 .", ":q rdf:subject :x .", id="reification"
        ),
        pytest.param(
            PAY,
            ":bonus rdfs:subPropertyOf :pay . :paidTo owl:inverseOf :pay . :pay rdfs:subPropertyOf :figure .",
            ":a :pay 5, [ :net 4 ], :x ; :bonus 1 ; :figure 5, 1 . :x :paidTo :a ."
            "[ rdf:predicate :pay ; rdf:object 5 ] .",
            ':a :figure 7 . :b :figure 5 . :x :name "X" .',
            id="properties",
        ),
        pytest.param(
            PAY,
            ":pay rdfs:subPropertyOf :knows, :helps . :knows a owl:SymmetricProperty . :helps owl:inverseOf :helpedBy ."
            ":helpedBy rdfs:subPropertyOf :owes .",
            ":a :pay :b ; :knows :b ; :helps :b . :b :knows :a ; :helpedBy :a ; :owes :a .",
            ":b :helps :a . :a :helpedBy :b ; :knows :c .",
            id="broader properties that run the other way",
        ),
    ],
)
def test_what_goes_with_a_class_or_property(project, exclude, ontology, goes, stays):
    project.write("include/ontologies/o.ttl", HEAD + ontology)
    hold(project, HEAD + goes + stays)
    publish_to(project, {"file": "all.nq"}, exclude=exclude)
    project.run("out")
    assert in_file(project) == canonical(HEAD + stays, pyoxigraph.RdfFormat.TRIG)


def test_files_and_stores_follow_the_list_the_data_and_the_ontology(project, one_store):
    graph, rest = one_store.graph(), numbered(range(40))
    describe = {"iri": "ex:all", "title": "All"}
    targets = [{"file": "all.nq", "describe": describe}, {"store": "store", "graph": graph}]

    def check(published, **keys):
        publish_to(project, *targets, datasets=["data", "types"], max_shrink="100%", **keys)
        summary = project.run("out")["summary"]
        assert in_file(project) == one_store.triples(graph) == canonical(HEAD + rest + published)
        assert ("pay" in (project.root / "all.nq.void.ttl").read_text()) == (":pay" in published)
        assert f'"{len(in_file(project))}"^^xsd:integer' in (project.root / "all.nq.void.ttl").read_text()
        return summary

    hold(project, rest + ':a :pay 5 . :b :name "B" . :c :name "C" .')
    hold(project, ":a a :Person . :c a :Child .", "types")
    check(':a :pay 5 ; a :Person . :b :name "B" . :c :name "C" ; a :Child .')
    assert "0 triples added and 2 removed" in check(':b :name "B" . :c :name "C" ; a :Child .', exclude=PEOPLE)
    project.write("include/ontologies/o.ttl", HEAD + ":Child rdfs:subClassOf :Person .")
    check(':b :name "B" .', exclude=PEOPLE)
    hold(project, ":b a :Person . :c a :Child .", "types")
    assert "1 triple added and 1 removed" in check(":a :pay 5 .", exclude=PEOPLE)
    one_store.written()
    hold(project, rest + ':a :pay 6 . :b :name "secret" . :c :name "C" .')
    check(":a :pay 6 .", exclude=PEOPLE)
    assert "secret" not in one_store.written()
    check(':b :name "secret" ; a :Person . :c :name "C" ; a :Child .', exclude=PAY)


def test_the_gates_and_the_question_see_what_is_published(project):
    project.write("shapes.ttl", HEAD + "@prefix sh: <http://www.w3.org/ns/shacl#> .\n" + SHAPES)
    hold(project, numbered(range(3)) + ':a a :Person ; :pay "secret" . :x :by :a ; a :Paper .')
    publish_to(project, {"file": "all.nq"}, shapes="shapes.ttl", exclude=PEOPLE)
    with pytest.raises(DataError, match="has 1 violation(?s:.*)sh:MinCount on ex:by"):
        project.run("out")

    publish_to(project, {"file": "all.nq"}, shapes="shapes.ttl", exclude=PAY, approval=True)
    with pytest.raises(QuadflowError, match="6 triples to add") as question:
        project.run("out")
    assert "secret" not in str(question.value)
    project.run("out", approved=True)

    publish_to(project, {"file": "all.nq"}, exclude=PEOPLE, approval=True)
    with pytest.raises(ShrinkError, match="from 6 triples to 4.*what `exclude` leaves out"):
        project.run("out")
    with pytest.raises(QuadflowError, match="0 triples to add, 2 to remove(?s:.*)needs approval"):
        project.run("out", allow_shrink=True)


SHAPES = """
:S sh:targetClass :Paper ; sh:property [ sh:path :by ; sh:minCount 1 ] .
:T sh:targetSubjectsOf :pay ; sh:property [ sh:path :pay ; sh:maxCount 0 ] .
"""


def test_a_name_that_matches_nothing_stops_the_run_unless_it_is_optional(project):
    hold(project, numbered(range(30)) + ":a a :Person ; :pay 5 .")
    publish_to(project, {"file": "all.nq"}, exclude={"classes": "ex:Persn", "properties": "ex:Person"})
    with pytest.raises(DataError, match="(?s)names ex:Person, which nothing.*names ex:Persn.*Did you mean 'ex:Person'"):
        project.run("out")
    assert not (project.root / "all.nq").exists()

    publish_to(project, {"file": "all.nq"}, exclude=PAY)
    project.run("out")
    hold(project, numbered(range(30)) + ":a a :Person ; :pays 5 .")
    with pytest.raises(DataError, match="names ex:pay.*Did you mean 'ex:pays'"):
        project.run("out")
    publish_to(project, {"file": "all.nq"}, exclude=PAY | {"optional": "ex:pay"})
    assert project.run("out")["status"] == "committed"


@pytest.mark.parametrize(
    ("exclude", "message"),
    [({}, "give the `classes` or `properties`"), (PAY | {"optional": "ex:a"}, "not under `classes`")],
)
def test_a_list_that_cannot_be_meant_is_refused(project, exclude, message):
    hold(project, "")
    publish_to(project, {"file": "all.nq"}, exclude=exclude)
    with pytest.raises(SpecError, match=message):
        project.compile("out")
