"""Values that would give different things one node: those that are blank, and those that a spreadsheet rounded."""

import pytest

from quadflow.errors import DataError
from support import dialects
from support.dialects import DIALECTS
from support.semtk import ZOO_SADL, document, node

ROUNDED = "'1.23457E\\+15' is a long number that has lost its last digits"
BLANKS = ["", " ", "\t\n", "\u00a0"]
NAMING = [
    {"iri": "ex:park/{v}"},
    {"iri": "_:{v}"},
    {"iri": "ex:park/{id}-{v}"},
    {"lookup": {"property": "ex:name", "field": "v", "many": True}},
]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_rounded_ids_never_share_a_node(project, dialect):
    project.write("a.csv", "id,v\n1.23457E+15,Alder\n1.23457E+15,Birch\n1234567890123456,Cedar\n")
    dialects.write_spec(project, dialect, "a.csv", "string", on_error="fail")
    with pytest.raises(DataError, match=f"row 2, column 'id': {ROUNDED}"):
        dialects.run(project)
    dialects.write_spec(project, dialect, "a.csv", "string", on_error="skip-record")
    assert dialects.values(project) == {"1234567890123456": "Cedar"}


@pytest.mark.parametrize("value", NAMING)
def test_a_rounded_number_links_to_nothing(project, value):
    project.write("a.csv", "id,v\na,1.23457E+15\n")
    project.mapping(["a.csv"], {"node": "ex:{id}", "properties": {"ex:name": "v", "ex:to": value}})
    with pytest.raises(DataError, match=f"column 'v': {ROUNDED}"):
        dialects.run(project)


@pytest.mark.parametrize("mapped", [{"name": "v>?a", "mode": "createIfMissing"}, {"uri": "v|hash"}])
def test_a_rounded_number_is_no_key_of_an_import_spec_even_as_a_hash(project, mapped):
    project.write("include/ontologies/zoo.sadl", ZOO_SADL)
    transforms = {"transforms": [{"transId": "hash", "transType": "hashCode"}]}
    project.write("group.json", document(node("?a", "Animal"), maps={"?a": mapped}, spec=transforms))
    project.write("a.csv", "v\n1.23457E+15\n")
    project.spec("data", kind="map", sources=["a.csv"], nodegroup="group.json")
    with pytest.raises(DataError, match=ROUNDED):
        dialects.run(project)


def test_a_large_measure_is_still_a_value(project):
    project.write("a.csv", "id,v\nsun,1.989E+30\n")
    dialects.write_spec(project, "yaml", "a.csv", "double")
    assert dialects.values(project) == {"sun": "1.989E+30"}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_blank_ids_never_share_a_node(project, dialect):
    project.write("a.json", [{"id": name, "v": "x"} for name in ["a", *BLANKS]])
    dialects.write_spec(project, dialect, "a.json", "string", on_error="skip-record")
    if dialect == "semtk":  # A row without a URI gets a new one.
        assert len(dialects.values(project)) == 5 and "%20" not in project.export()
    else:
        assert "4 bad values skipped" in dialects.run(project).summary
        assert dialects.values(project) == {"a": "x"}


@pytest.mark.parametrize("value", [*NAMING, {"iri": "{v}"}, {"field": "v", "type": "xsd:integer"}])
def test_a_blank_text_in_json_is_no_value_as_in_a_table(project, value):
    project.write("a.json", [{"id": "a", "v": blank} for blank in BLANKS])
    project.mapping(["a.json"], {"node": "ex:{id}", "properties": {"ex:name": "v", "ex:to": value}})
    dialects.run(project)
    assert {quad.split()[1] for quad in project.quads()} == {"<name>"}
    assert '<a> <name> " "' in project.quads()


@pytest.mark.parametrize("value", [{"iri": "ex:{v}"}, {"field": "v", "type": "xsd:integer"}])
@pytest.mark.parametrize("blank", ["", " "])
def test_a_blank_text_does_not_pass_for_a_required_value(project, value, blank):
    project.write("a.json", [{"id": "a", "v": blank}])
    project.mapping(["a.json"], {"node": "ex:{id}", "properties": {"ex:to": {**value, "required": True}}})
    with pytest.raises(DataError, match="has no value, but is required"):
        dialects.run(project)


def test_an_rml_join_does_not_match_blank_with_blank(project):
    project.write("a.json", [{"id": "a", "key": " ", "to": " "}, {"id": "b", "key": "k", "to": "k"}])
    project.write(
        "m.ttl",
        """@prefix rml: <http://w3id.org/rml/> .
        <#m> rml:logicalSource [ rml:source "a.json" ; rml:referenceFormulation rml:JSONPath ; rml:iterator "$[*]" ] ;
          rml:subjectMap [ rml:template "http://example.org/{id}" ] ;
          rml:predicateObjectMap [ rml:predicate <http://example.org/to> ; rml:objectMap [
            rml:parentTriplesMap <#m> ; rml:joinCondition [ rml:child "to" ; rml:parent "key" ] ] ] .""",
    )
    project.spec("data", kind="map", rml="m.ttl")
    dialects.run(project)
    assert project.quads() == {"<b> <to> <b>"}
