"""RACK's ontology and nodegroups, on a small project of our own."""

import re
import shutil

import pytest

from quadflow.datasets.ontologies import Ontologies
from quadflow.generators.tables import select
from quadflow.semtk.nodegroups.reading import NodegroupStore
from support.needs import corpus
from support.projects import Project

SPACES = {"p": "PROV-S", "r": "REQUIREMENTS", "t": "TESTING", "s": "SYSTEM", "f": "FILE", "sw": "SOFTWARE"}
SPACES |= {"c": "CLAIM", "pr": "PROCESS", "rv": "REVIEW", "ss": "SAFETY-SECURITY"}
DATA = """
@prefix : <urn:my:> . @prefix b: <http://arcos.AH-64D/Boeing#> .
:top a r:REQUIREMENT . :passing a r:REQUIREMENT; r:satisfies :top . :failing a r:REQUIREMENT; r:satisfies :passing .
:unrun a ss:SAFETY_REQUIREMENT; p:dataInsertedBy :load . :load a p:ACTIVITY; p:wasAssociatedWith :ada . :ada a p:AGENT .
:t1 a t:TEST; t:verifies :passing . :t2 a t:TEST; t:verifies :failing . :t3 a t:TEST; t:verifies :unrun . :t4 a t:TEST .
:ok a t:TEST_RESULT; t:confirms :t1; t:result t:Passed . :bad a t:TEST_RESULT; t:confirms :t2; t:result t:Failed .
:TurnStileSystem a s:SYSTEM . :gate a s:SYSTEM; s:partOf :TurnStileSystem . :arm a s:SYSTEM; s:partOf :gate .
:wire a s:INTERFACE; s:source :gate; s:destination :arm . :loose a s:INTERFACE; s:destination :gate .
:c a f:FORMAT . :source a f:FILE; f:filename "a.c"; f:fileFormat :c .
:object a f:FILE; f:filename "a.o"; p:wasGeneratedBy :cc . :cc a sw:COMPILE; sw:compileInput :source .
:claim a c:CLAIM; c:declares :safe . :safe a pr:PROPERTY; pr:scopeOf :lock . :lock a ss:CONTROL .
:proof a c:BOOLEAN_PROPERTY_RESULT; c:demonstrates :safe; p:wasGeneratedBy :review . :review a rv:REVIEW .
:log a rv:REVIEW_LOG; rv:reviewResult :fine; p:wasGeneratedBy :review . :fine a rv:REVIEW_STATE .
:srs1 a b:SRS_Req; r:satisfies :pids; p:dataInsertedBy :import . :srs2 a b:SRS_Req . :pids a b:PIDS_Req .
:import
    a p:ACTIVITY; p:identifier "SRS Data Ingestion" .
"""
# Each row has its filled cells in sorted order, and IRIs by their last part.
ROWS = {
    "query Compilation Inputs": ["a.c a.o"],
    "query Files of a Given Format": ["a.c c"],
    "query Interface structure": ["arm gate wire", "gate loose"],
    "query Requirements decomposition": ["failing passing", "failing top", "passing top"],
    "query Requirements without passed test": ["Failed bad failing t2", "t3 unrun", "top"],
    "query Requirements without passed test v2": ["Failed bad failing t2", "t3 unrun", "top"],
    "query System Structure": ["TurnStileSystem arm", "TurnStileSystem gate"],
    "query Testcase without requirement": ["t4"],
    "query Trace Requirements to Tests": ["failing passing t2", "failing t2 top", "passing t1 top", "t3 unrun"],
    "query dataVer INTERFACE without source SYSTEM": ["loose"],
    "query dataVer SRS_Req dataInsertedBy other than SRS Data Ingestion": ["srs2"],
    "query dataVer SRS_Req without CSID or PIDS": ["srs2"],
    "query dataVer SYSTEM without partOf SYSTEM": ["TurnStileSystem"],
    "query_Claim_Property_PropertyResult_Review": ["claim fine proof review safe"],
    "query_Claim_declares_scopeOf": ["claim lock safe"],
}


@pytest.fixture(scope="module")
def rack(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("rack") / "project")
    for folder in ["ontology", "ImplicitModel"]:
        shutil.copytree(corpus(f"semtk/rack/{folder}"), project.root / "include" / "ontologies" / folder)
    shutil.copytree(corpus("semtk/rack/nodegroups"), project.root / "include" / "nodegroups")
    prefixes = "".join(f"@prefix {prefix}: <http://arcos.rack/{name}#> ." for prefix, name in SPACES.items())
    identifiers = "".join(f':{name} p:identifier "{name}" .' for name in re.findall(r":(\w+) a ", DATA))
    project.write("data.ttl", prefixes + DATA + identifiers)
    project.spec("data", kind="map", sources="data.ttl")
    project.run()
    return NodegroupStore(project.root), [Ontologies(project.root), project.catalog.read("data")]


def rows(rack, name):
    store, sources = rack
    found = select(store.get(name), sources, {}).rows()
    return sorted(" ".join(sorted(re.split("[#:]", cell)[-1] for cell in row if cell)) for row in found)


def test_the_ontology_defines_all_that_the_nodegroups_use(rack):
    store, (ontologies, _) = rack
    nodegroups = [store.get(name) for name in store.ids]
    nodes = [node for nodegroup in nodegroups for node in nodegroup.nodes]
    used = {node.cls for node in nodes} | {item.predicate for node in nodes for item in node.properties if item.is_used}
    used |= {link.predicate for nodegroup in nodegroups for link in nodegroup.links}
    assert {f"<{iri}>" for iri in used if "arcos.rack" in iri} - set(ontologies.rows["s"]) == set()
    assert set(store.ids) == {*ROWS, "GetDataInsertedByFromGuid"}


@pytest.mark.parametrize("name", ROWS)
def test_nodegroups_give_the_rows_that_the_data_holds(rack, name):
    assert rows(rack, name) == ROWS[name]


def test_things_of_all_subclasses_come_with_who_inserted_them(rack):
    found = rows(rack, "GetDataInsertedByFromGuid")
    assert {"SAFETY_REQUIREMENT ada load unrun unrun", "TEST t4 t4", "Passed Passed TEST_STATUS"} < set(found)
