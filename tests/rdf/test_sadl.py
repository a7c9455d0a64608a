import pytest
from rdflib import Graph
from rdflib.compare import isomorphic

from quadflow.core.text import InputFile
from quadflow.errors import DataError, QuadflowError
from quadflow.rdf.sadl.reading import SadlReader

PREFIXES = """
@prefix : <urn:farm#> . @prefix base: <urn:base#> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdf: <http://www.w3.org/1999/02/22-rdf-syntax-ns#> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> . @prefix list: <http://sadl.org/sadllistmodel#> .
@prefix implicit: <http://sadl.org/sadlimplicitmodel#> . <urn:farm> a owl:Ontology .
"""
BASE = """uri "urn:base" alias base.
{Cow, Hen, Food} are classes.
eats describes Cow with values of type Food.
born describes Cow with values of type dateTime.
weight describes Cow with values of type double.
name describes Cow with values of type string.
sizes describes Cow with values of type float List.
"""


def read(project, sentences):
    project.write("include/ontologies/base.sadl", BASE)
    project.write("farm.sadl", f'uri "urn:farm" alias farm.\nimport "urn:base".\n{sentences}')
    return SadlReader(project.root).read(InputFile("farm.sadl", project.root / "farm.sadl"))


def restricted(conditions):
    return f"base:Cow rdfs:subClassOf [a owl:Restriction; owl:onProperty base:eats; {conditions}] ."


MEANINGS = {
    'Calf (note "Young.") (alias "calf", "kid") is a type of Cow.': """
        :Calf a owl:Class; rdfs:subClassOf base:Cow; rdfs:comment "Young."@en; rdfs:label "calf"@en, "kid"@en .""",
    "grazes is a type of eats.": ":grazes a owl:ObjectProperty; rdfs:subPropertyOf base:eats .",
    "eats describes Hen.": "base:eats rdfs:domain [a owl:Class; owl:unionOf (base:Cow base:Hen)] .",
    "farm:eats describes Hen with values of type {int or string}.": """
        :eats a owl:DatatypeProperty; rdfs:domain base:Hen;
            rdfs:range [a rdfs:Datatype; owl:unionOf (xsd:int xsd:string)] .""",
    "eats of Cow only has values of type Hen.": restricted("owl:allValuesFrom base:Hen"),
    "eats describes Cow with at most 2 values.": restricted('owl:maxCardinality "2"^^xsd:nonNegativeInteger'),
    "eats of Cow has at least one value of type Hen.": restricted("owl:someValuesFrom base:Hen"),
    "eats describes Cow with a single value of type Food.": restricted(
        'owl:qualifiedCardinality "1"^^xsd:nonNegativeInteger; owl:onClass base:Food'
    ),
    "Hay is a Food. eats of Cow always has value Hay.": ":Hay a base:Food ." + restricted("owl:hasValue :Hay"),
    "feeds is the inverse of eats, is transitive.": """
        :feeds a rdf:Property, owl:TransitiveProperty; owl:inverseOf base:eats .""",
    "Cow and Hen are disjoint. Ox is the same as Cow.": """
        base:Cow owl:disjointWith base:Hen . :Ox a owl:Class; owl:equivalentClass base:Cow .""",
    "Mood is a class, must be one of {Calm, Wild}.": """
        :Mood a owl:Class; owl:equivalentClass [a owl:Class; owl:oneOf (:Calm :Wild)] .
        :Calm a :Mood . :Wild a :Mood .""",
    "Age is a type of int [0,30).": """
        :Age a rdfs:Datatype; owl:equivalentClass [a rdfs:Datatype; owl:onDatatype xsd:int;
            owl:withRestrictions ([xsd:minInclusive "0"^^xsd:int] [xsd:maxExclusive "30"^^xsd:int])] .""",
    "Tag is a type of string length 1-4 .": """
        :Tag a rdfs:Datatype; owl:equivalentClass [a rdfs:Datatype; owl:onDatatype xsd:string;
            owl:withRestrictions ([xsd:minLength "1"^^xsd:int] [xsd:maxLength "4"^^xsd:int])] .""",
    'C-1.2 is a Cow name "a\\"b" weight 500, born "2020-11-09 01:23Z" has eats (a Food).': """
        <urn:farm#C-1.2> a base:Cow; base:name 'a"b'; base:weight "500"^^xsd:double;
            base:born "2020-11-09T01:23:00+00:00"^^xsd:dateTime; base:eats [a base:Food] .""",
    "A Cow Berta has sizes [1, 2.5].": """
        :Berta a base:Cow; base:sizes [a list:List; list:first "1"^^xsd:float;
            list:rest [a list:List; list:first "2.5"^^xsd:float]] .""",
    "mass describes Cow with values of type UnittedQuantity. Berta is a Cow with mass 0.5 t.": """
        :mass a owl:ObjectProperty; rdfs:domain base:Cow; rdfs:range implicit:UnittedQuantity .
        :Berta a base:Cow; :mass [a implicit:UnittedQuantity; implicit:value 0.5; implicit:unit "t"] .""",
    "A Cow is a Grazer only if eats only has values of type Food.": """
        :Grazer a owl:Class; owl:equivalentClass [a owl:Class; owl:intersectionOf
            (base:Cow [a owl:Restriction; owl:onProperty base:eats; owl:allValuesFrom base:Food])] .""",
}


@pytest.mark.parametrize("sentences", MEANINGS)
def test_sentences_give_their_owl(project, sentences):
    ours = Graph().parse(data="".join(f"{triple} .\n" for triple in read(project, sentences).triples), format="nt")
    assert isomorphic(ours, Graph().parse(data=PREFIXES + MEANINGS[sentences], format="turtle")), ours.serialize()


def test_rules_queries_and_commands_are_passed_over_with_a_count(project):
    commands = """Rule Heavy: if x is a Cow and weight of x > 1.5 then x is a Hen.
        Ask: "select ?x where { ?x ?p ?y . }". Test: Berta is a Cow. Print: Deductions .
        Write: data { Ask: "a". Ask: "b". } to "out.csv". External add(int X, ...) returns int: "urn:add".
        Test is a class. Berta is a Cow with born "soon"."""
    model = read(project, commands)
    assert list(model.names) == ["Test", "Berta"]
    assert model.notes == [
        "farm.sadl, line 6: 'soon' is no dateTime, and is kept as it is.",
        "farm.sadl: passed over 6 rules, queries and commands.",
    ]


def test_files_that_import_each_other_are_refused(project):
    project.write("include/ontologies/loop.sadl", 'uri "urn:loop". import "urn:back".')
    project.write("include/ontologies/back.sadl", 'uri "urn:back". import "urn:loop".')
    with pytest.raises(DataError, match="loop.sadl imports itself, by way of include/ontologies/back.sadl"):
        read(project, 'import "urn:loop".')


def test_an_unreadable_ontology_stops_only_the_specs_that_need_it(project):
    project.write("include/ontologies/base.sadl", BASE + "Ask: x.")
    project.write("include/ontologies/broken.sadl", 'uri "urn:base".\nOx is.')
    project.write("cows.csv", "id\n1\n")
    project.mapping("cows.csv", {"node": "ex:{id}", "class": "<urn:base#Cow>"})
    project.mapping("cows.csv", {"node": "ex:{id}", "class": "<urn:base#Ox>"}, name="oxen")
    project.spec("inferred", kind="derive", datasets="data", infer="rdfs")
    assert len(project.build()) == 1
    for name in ["oxen", "inferred"]:
        with pytest.raises(QuadflowError, match="broken.sadl, line 2"):
            project.run(name)
    assert project.invoke("query", "ASK { ?s ?p ?o }").stdout == "true\n"
    said = project.invoke("check").output
    assert "data: ok" in said and "base.sadl: passed over 1 rule" in said and "Only the specs that need" in said
