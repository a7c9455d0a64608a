"""Validating a project's datasets: by the command, and from Python."""

import re

import pytest

import quadflow
from quadflow.errors import UsageError
from support.needs import REPOSITORY
from support.projects import EX
from support.shacl import HEAD

NAMED = ":S sh:targetClass :Person ; sh:property [ sh:path :name ; sh:minCount 1 ] ."


def prepare(project, shapes, **files):
    project.write("shapes.ttl", HEAD + shapes)
    for name, text in files.items():
        project.write(f"in/{name}.ttl", HEAD + text)
    project.spec("data", kind="map", sources=["in/*.ttl"])
    project.run()
    return quadflow.Project(project.root)


def test_the_manuals_example(project):
    page = (REPOSITORY / "docs/validate.md").read_text()
    project.cli("init", "new")
    project.root /= "new"
    project.write("include/shapes/planets.ttl", re.search(r"```turtle\n(.*?)```", page, re.DOTALL)[1])
    quadflow.Project(project.root).run("planets")
    printed = project.cli("validate", "include/shapes/planets.ttl", status=1).stdout
    assert f"$ quadflow validate include/shapes/planets.ttl\n{printed}```" in page


def test_formats_versions_and_exit_statuses(project):
    prepare(project, NAMED, people=":a a :Person ; :name 1 .")
    prepare(project, NAMED, people=":a a :Person .")
    assert 'sh:conforms "true"' in project.cli("validate", "shapes.ttl", "--dataset=data@0", "--format=turtle").stdout
    assert project.cli("validate", "shapes.ttl", "--format=csv", status=1).stdout.splitlines()[1:] == [
        f"Violation,{EX}a,{EX}name,,Must have at least 1 value,sh:MinCount,ex:S,data,in/people.ttl"
    ]
    project.write("shapes.ttl", HEAD + NAMED.replace("1", "true"))
    assert project.cli("validate", "shapes.ttl", status=2).stderr.startswith(
        "shapes.ttl, line 1: a SHACL shape in ex:S"
    )


def test_with_nothing_built_nothing_passes(project):
    project.write("shapes.ttl", HEAD + NAMED)
    with pytest.raises(UsageError, match="No dataset has been built"):
        quadflow.Project(project.root).validate("shapes.ttl")


def test_the_ontologies_add_their_class_hierarchy_and_nothing_else(project):
    project.write("include/ontologies/o.ttl", HEAD + ":Pupil rdfs:subClassOf :Child . :nobody a :Person .")
    shapes = f"""{NAMED}
    :T sh:targetObjectsOf :knows ; sh:class :Person ;
       sh:property [ sh:path (rdf:type [ sh:zeroOrMorePath rdfs:subClassOf ]) ; sh:hasValue :Person ] ;
       sh:sparql [ sh:select "SELECT $this {{ FILTER NOT EXISTS {{ $this a/rdfs:subClassOf* ex:Person }} }}" ] .
    :U sh:targetSubjectsOf rdfs:subClassOf ; sh:in (:Child) ."""
    opened = prepare(project, shapes, people=":a a :Pupil . :b :knows :a . :Child rdfs:subClassOf :Person .")
    table = opened.validate(project.root / "shapes.ttl", "data").table()
    assert table[["shape", "focus"]].values.tolist() == [["ex:S", f"{EX}a"]]


def test_each_result_names_the_part_that_stated_its_triple(project):
    shapes = """:S sh:targetClass :Person ; sh:closed true ; sh:ignoredProperties (rdf:type :lives) ; sh:property
        [ sh:path :name ; sh:minCount 1 ], [ sh:path :age ; sh:datatype xsd:integer ; sh:maxCount 1 ],
        [ sh:path [ sh:inversePath :owns ] ; sh:class :Firm ], [ sh:path (:lives :zip) ; sh:minLength 5 ] ."""
    opened = prepare(
        project,
        shapes,
        types=":a a :Person ; :lives :town .",
        good=":a :age 1 . :other :age 'x' ; :zip '1' .",
        bad=":a :age 'x' .",
        extra=":a :hobby 1 .",
        owner=":b :owns :a .",
        towns=":town :zip '1' .",
    )
    assert dict(opened.validate("shapes.ttl").frame().select("constraint", "part").iter_rows()) == {
        "sh:MinCount": "in/types.ttl",
        "sh:Datatype": "in/bad.ttl",
        "sh:MaxCount": "in/bad.ttl, in/good.ttl",
        "sh:Closed": "in/extra.ttl",
        "sh:Class": "in/owner.ttl",
        "sh:MinLength": "in/towns.ttl",
    }
