import shutil

import pytest
from rdflib import Graph
from rdflib.compare import isomorphic

from quadflow.core.text import InputFile
from quadflow.datasets.ontologies import Ontologies
from quadflow.errors import DataError
from quadflow.rdf.sadl.reading import SEMTK, SadlReader
from quadflow.semtk.descriptions import instances
from quadflow.semtk.nodegroups.schema import Schema
from support.needs import corpus
from support.semtk import ZOO, ZOO_SADL

CONFIG = f"{SEMTK}fdcServices#FdcConfig"
OWN = f"""
uri "http://example.org/config" alias config. // A comment, with "quotes".
import "{SEMTK}fdcServices".
import "http://example.org/zoo".
Pens is a FdcConfig, with fdcClass zoo:Pen with serviceURL "http://127.0.0.1:1/a//b.c",
    with input First, with input(a FdcInput with inputIndex 2).
/* Defined after its use. */
First is an FdcInput with inputIndex 1, with param (a FdcParam with propertyURI code).
"""


def test_sadl_names_resolve_through_imports(project):
    project.write("include/ontologies/zoo.sadl", ZOO_SADL)
    project.write("config.sadl", OWN)
    (config,) = instances(project.root, "config.sadl", CONFIG)
    assert (config.text("fdcClass"), config.text("serviceURL")) == (f"{ZOO}Pen", "http://127.0.0.1:1/a//b.c")
    first, second = config.children("input")
    assert (first.child("param").text("propertyURI"), second.number("inputIndex")) == (f"{ZOO}code", 2)
    with pytest.raises(DataError, match="config.sadl, Pens, First: it needs one subgraphLink, but has none"):
        first.child("subgraphLink")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (OWN, "line 5: 'zoo:Pen' is not defined. Put the SADL or OWL of http://example.org/zoo into"),
        (ZOO_SADL + "Rex is a Lyon.", "'Lyon' is not defined. Did you mean 'Lion'"),
        (ZOO_SADL + "Rex is a Cat Tom is a Cat.", "line 18: expected '.', found 'Tom'"),
        (ZOO_SADL.rstrip().removesuffix("."), "expected '.', found the end"),
        (ZOO_SADL + "Rex is a Cat" + " with friend (a Cat" * 100, "nested more than 64"),
    ],
)
def test_faults_in_sadl_name_their_line(project, text, message):
    project.write("config.sadl", text)
    with pytest.raises(DataError, match=message):
        instances(project.root, "config.sadl", CONFIG)


@pytest.mark.parametrize("model", ["sadl", "owl"])
@pytest.mark.parametrize("name", ["setup/fdcConfigSample", "cache/fdcCacheSpec_sampleSpec"])
def test_sadl_gives_the_instances_of_its_generated_owl(project, name, model):
    project.write(f"include/ontologies/model.{model}", corpus(f"semtk/fdc/setup/fdcSampleTest.{model}").read_bytes())
    path = shutil.copy(corpus(f"semtk/fdc/{name}.sadl"), project.root / "it.sadl")
    ours = Graph().parse(
        data="".join(f"{triple} .\n" for triple in SadlReader(project.root).read(InputFile("it", path)).triples),
        format="nt",
    )
    theirs = Graph().parse(corpus(f"semtk/fdc/{name}.owl"), format="xml")
    for graph in (ours, theirs):
        graph.update("DELETE { ?s ?p ?o } WHERE { ?s a owl:Ontology ; ?p ?o }")
        graph.update(
            "DELETE { ?s ?p ?o } INSERT { ?s ?p ?text } WHERE { ?s ?p ?o FILTER isLiteral(?o) BIND(STR(?o) AS ?text) }"
        )
    assert len(ours) > 20 and isomorphic(ours, theirs)


def test_a_sadl_model_gives_the_schema_of_its_generated_owl(tmp_path):
    def schema(ending):
        folder = tmp_path / ending / "include" / "ontologies"
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(corpus(f"semtk/fdc/setup/fdcSampleTest.{ending}"), folder)
        schema, test = Schema([Ontologies(tmp_path / ending)]), f"{SEMTK}fdcSample/test#"
        sides = {iri: (sorted(schema.domain(iri)), schema.range(iri)) for iri in schema.properties()}
        return sides, schema.subclasses(f"{SEMTK}federatedDataConnection#FDCData"), schema.members(f"{test}AirportType")

    assert all(schema("sadl")) and schema("sadl") == schema("owl")
