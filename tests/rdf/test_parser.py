import json

import pytest

from quadflow.core.text import InputFile
from quadflow.errors import DataError
from quadflow.rdf.parser import RdfFile
from quadflow.rdf.vocabulary import RDF
from support.files import built
from support.projects import EX

RDF_XML = f'<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="{EX}">{{}}</rdf:RDF>'
OWL = 'xmlns="http://www.w3.org/2002/07/owl#"'


def load(project, name, content, **keys):
    project.write(name, content)
    project.spec("data", kind="map", sources=[name], **keys)
    return built(project)


def with_link(syntax, iri):
    """A file of three statements, of which the second has this IRI."""
    if syntax == "jsonld":
        return json.dumps({"@id": f"{EX}a", f"{EX}m": "1", f"{EX}page": {"@id": iri}, f"{EX}z": "2"}, indent=0)
    if syntax == "rdf":
        body = f'<m>1</m><page rdf:resource="{iri}"/><z>2</z>'
        return RDF_XML.format(f'<rdf:Description rdf:about="{EX}a">{body}</rdf:Description>')
    if syntax == "ttl":
        return f'@prefix : <{EX}> . :a :m "1" ;\n :page <{iri}> ;\n :z "2" .'
    return f'<{EX}a> <{EX}m> "1" .\n<{EX}a> <{EX}page> <{iri}> .\n<{EX}a> <{EX}z> "2" .\n'


each_syntax = pytest.mark.parametrize("syntax", ["ttl", "nt", "nq", "rdf", "jsonld"])
AROUND = {'<a> <m> "1"', '<a> <z> "2"'}


@each_syntax
def test_an_iri_that_the_grammars_allow_loads_as_written(project, syntax):
    iri = "https://doi.org/10.1000/12[34:ABC]2.0.CO;2?off=5%"
    assert load(project, f"a.{syntax}", with_link(syntax, iri)) == AROUND | {f"<a> <page> <{iri}>"}


@each_syntax
@pytest.mark.parametrize(("iri", "cause"), [(f"{EX}tree list.pdf", "Write that as %20"), ("b", "`base`")])
def test_an_invalid_iri_is_named(project, syntax, iri, cause):
    line = {"rdf": "", "jsonld": ", line 5"}.get(syntax, ", line 2")
    with pytest.raises(DataError, match=f"a.{syntax}{line}: .*'{iri}' .*{cause}"):
        load(project, f"a.{syntax}", with_link(syntax, iri))


@each_syntax
def test_a_statement_with_an_invalid_iri_can_be_skipped(project, syntax):
    assert load(project, f"a.{syntax}", with_link(syntax, f"{EX}tree list.pdf"), on_error="skip-value") == AROUND
    assert "tree list.pdf" in project.cli("rejects", "data").stdout


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ('<a:a> <a:p> "one\ntwo" .\n', 1),
        ("<a:a> <a:p> <a:b .\n<a:a> <a:p> <a:c> .\n", 1),
        ("<a:a> <a:p> <a:[0]> .\n<a:a> <a:p> .\n", 2),
        ("<a:a> <a:p> <a:b c> .\n<a:a> <a:p> <a:b>", 2),
    ],
)
def test_broken_syntax_is_never_skipped(content, line):
    with pytest.raises(DataError, match=f"a.ttl, line {line}: not valid Turtle"):
        RdfFile(InputFile.in_memory("a.ttl", content.encode()), skips_invalid=True).statements()


def test_an_escape_cannot_end_an_iri(project):
    with pytest.raises(DataError, match="is not an IRI"):
        load(project, "a.nt", "<a:a> <a:p> <a:o\\u003E\\u0020\\u003Ca:graph> .\n")


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ({"@id": "b", "name": "Birch"}, "'b' is a relative IRI"),
        ({"@id": "a:b", "@type": "Tree"}, "'Tree' is a relative IRI"),
        ({"@id": "a:b", "nmae": "Birch"}, "'nmae' is a key that states nothing"),
        ({"@id": "a:b", "name": {"@value": "Birch", "@language": "en_GB"}}, "'en_GB' is not a language tag"),
    ],
)
def test_json_ld_drops_nothing_unseen(project, node, message):
    document = {"@context": {"name": f"{EX}name"}, "@graph": [{"@id": "a:a", "name": "Alder"}, node]}
    with pytest.raises(DataError, match=message):
        load(project, "a.jsonld", document)


def test_any_text_labels_a_blank_node_in_json_ld(project):
    [quad] = load(project, "a.jsonld", {"@id": "_:an oak", "a:near": {"@id": "_:an oak"}})
    subject, _, value = quad.split(" ")
    assert subject == value


def test_json_ld_with_a_base_and_a_key_that_is_meant_to_be_dropped(project):
    document = {"@context": {"name": f"{EX}name", "note": None}, "@id": "b", "name": "Birch", "note": "x"}
    assert load(project, "a.jsonld", document, base=EX) == {'<b> <name> "Birch"'}


@pytest.mark.parametrize(
    "content",
    [
        f'# Saved by an editor\n@prefix : <{EX}> .\n:a :n "1" .',
        f'\ufeffPREFIX : <{EX}>\n:a :n "1" .',
        f'<{EX}a> <{EX}n> "1" .',
        json.dumps([{"@id": f"{EX}a", f"{EX}n": "1"}]),
    ],
)
def test_an_ontology_named_owl_may_be_in_another_syntax_of_rdf(project, content):
    assert load(project, "a.owl", content) == {'<a> <n> "1"'}


@pytest.mark.parametrize(
    ("content", "syntax"),
    [
        (f"Prefix(:=<{EX}>)\nOntology(<{EX}o>)", "OWL functional syntax"),
        (f"Prefix: : <{EX}>\nOntology: <{EX}o>", "OWL Manchester syntax"),
        (f'<Ontology {OWL} ontologyIRI="{EX}o"><Declaration><Class IRI="#Oak"/></Declaration></Ontology>', "OWL/XML"),
        ("format-version: 1.2\n", "the OBO format"),
    ],
)
def test_an_ontology_that_is_not_rdf_is_named(project, content, syntax):
    with pytest.raises(DataError, match=f"a.owl: it is in {syntax}.* Save it as RDF/XML or Turtle"):
        load(project, "a.owl", content)


def test_xml_under_the_name_of_turtle(project):
    with pytest.raises(DataError, match="If it is RDF/XML"):
        load(project, "a.ttl", with_link("rdf", "a:b"))


def objects(name, text):
    return [str(quad.object) for quad in RdfFile(InputFile.in_memory(name, text.encode())).statements()]


def test_json_ld_spells_language_tags_as_the_other_syntaxes_do():
    values = [{"@value": "x", "@language": tag} for tag in ("en-GB", "DE", "")]
    values.append({"@value": "x", "@language": "ar-EG", "@direction": "rtl"})
    found = objects("a.jsonld", json.dumps({"@id": "a:a", "a:p": values}))
    assert found == ['"x"@en-gb', '"x"@de', '"x"', '"x"@ar-eg--rtl']


def test_an_empty_language_in_rdf_xml_means_none():
    body = '<m xml:lang="" rdf:datatype="a:t">x</m><m xml:lang="">x</m><m>x</m>'
    text = RDF_XML.format(f'<rdf:Description rdf:about="a:a" xml:lang="en">{body}</rdf:Description>')
    assert objects("a.rdf", text) == ['"x"^^<a:t>', '"x"', '"x"@en']


@pytest.mark.parametrize("parse_type", ["Literal", "other"])
@pytest.mark.parametrize("markup", ["", '"a" &amp; <b xmlns="urn:x" c="d">e<i><u></u></i></b> &lt; f'])
def test_an_xml_literal_is_its_markup(parse_type, markup):
    body = f'<rdf:Description rdf:about="a:a"><m rdf:parseType="{parse_type}">{markup}</m></rdf:Description>'
    assert objects("a.rdf", RDF_XML.format(body)) == [f"{json.dumps(markup)}^^<{RDF}XMLLiteral>"]
