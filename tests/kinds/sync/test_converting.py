"""Files that are not RDF."""

import pytest

from quadflow.errors import SpecError
from quadflow.runtime.status import status_of
from quadflow.runtime.workspace import Workspace
from support.files import zipped
from support.projects import EX

STYLESHEET = '<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">{}</xsl:stylesheet>'
AS_RDF = f"""<xsl:template match="/thing"><r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="{EX}">
<xsl:if test="not(@id)"><xsl:message terminate="yes">no id</xsl:message></xsl:if>
<r:Description r:about="{EX}{{@id}}"><NAME><xsl:value-of select="n"/></NAME></r:Description></r:RDF></xsl:template>"""
THING = {"node": "ex:{id}", "properties": {"ex:n": {"field": "n", "type": "xsd:integer"}}}


def status(project):
    return status_of(Workspace(project.settings, project.connection), "data")


def mapping(*transformations, **keys):
    return {"name": str(keys), "transformations": list(transformations), **keys}


def test_mappings_read_xml_json_and_csv_and_a_bad_value_holds_its_file(project, repository, follow):
    xml = mapping(THING | {"node": "ex:{@id}"}, files="*.xml")
    follow(files="**", mappings=[xml, mapping(THING, files=["*.json", "*.csv"])])
    files = {"a.xml": '<thing id="a"><n>1</n></thing>', "b.json": '{"id": "b", "n": 2}', "c.csv": "ID;N\nc;3\n"}
    repository.commit(files | {"d.ttl": f"<{EX}d> <{EX}n> 4 ."})
    expected = {f'<{name[0]}> <n> "{n}"^^<integer> <g/{name}>' for n, name in enumerate([*files, "d.ttl"], 1)}
    assert project.build() == expected
    repository.commit({"c.csv": "id,n\nc,3\nd,12abc\n", "a.xml": "<thing>\n<n></thing>", "e.tsv": "id\tn\ne\t5\n"})
    held = project.run()["held"]
    assert [line[:13] for line in held] == ["a.xml: line 2", "c.csv: row 3,", "e.tsv: no map"]
    assert project.quads() == expected


def test_skipped_values_and_fields_that_no_file_has_are_remarked_on(project, repository, follow):
    follow(files="*", mappings=[mapping(THING)], on_error="skip-value")
    repository.commit({"a.json": '{"id": "a"}'})
    assert project.run()["summary"].endswith("no file has the field 'n'")
    assert "The mappings name what is not there: no file has the field 'n'." in status(project).attention
    repository.commit({"b.json": '{"id": "b", "n": "many"}'})
    assert project.run()["summary"].endswith("1 bad value skipped")
    repository.commit({"c.json": '{"id": "c"}'})
    assert "no file has" not in project.run()["summary"]
    assert status(project).attention[-1].startswith("1 bad value skipped in 1 file, as in b.json, record 1, n: 'many'")
    repository.commit({"b.json": '{"id": "b", "n": 2}', "d.ttl": f"<{EX}a b> <{EX}n> 1 . <{EX}d> <{EX}n> 1 ."})
    assert len(project.build()) == 2
    assert status(project).state == "skipped values"
    assert "as in d.ttl, statement 1: " in status(project).attention[0]
    repository.commit({"d.ttl": None})
    project.run()
    assert status(project).state == "ok"


def test_an_archive_is_one_part_whose_files_keep_their_blank_nodes_apart(project, repository, follow):
    follow(files="*.zip", mappings=[mapping(THING)], graph="default")
    members = {"a.ttl": f"_:x <{EX}p> 1 .", "b.ttl": f"_:x <{EX}p> 1 .", "c.csv": "id,n\nc,3\n"}
    repository.commit({"all.zip": zipped(members)})
    before = project.build()
    assert len(before) == 3
    repository.commit({"all.zip": zipped(members | {"a.ttl": "", "d.ttl": "broken"})})
    assert "d.ttl" in project.run()["held"][0]
    assert project.quads() == before


def test_a_lookup_follows_the_dataset_that_it_looks_in(project, repository, follow):
    lookup = {"property": "ex:code", "field": "code", "dataset": "codes"}
    project.spec("codes", kind="map", sources=["codes.ttl"])
    follow(files="*", mappings=[mapping({"edge": "ex:has", "from": "ex:{id}", "to": {"lookup": lookup}})])
    repository.commit({"a.csv": "id,code\na,X\n"})
    for node in ("one", "two"):
        project.write("codes.ttl", f'<{EX}{node}> <{EX}code> "X" .')
        project.run("codes")
        assert project.build() == {f"<a> <has> <{node}> <g/a.csv>"}
    project.write("codes.ttl", f'<{EX}two> <{EX}code> "X" ; <{EX}note> "not searched" .')
    project.run("codes")
    assert status(project).state == "ok"
    del lookup["dataset"]
    follow(files="*", mappings=[mapping({"edge": "ex:has", "from": "ex:{id}", "to": {"lookup": lookup}})])
    with pytest.raises(SpecError, match="needs another `dataset`"):
        project.compile()


def test_a_stylesheet_writes_rdf_xml_and_an_edit_to_what_it_includes_rebuilds(project, repository, follow):
    project.write("xsl/main.xsl", STYLESHEET.format('<xsl:include href="rules.xsl"/>'))
    follow(files="*.xml", xslt="xsl/main.xsl")
    repository.commit({"a.xml": '<thing id="a"><n>"é" &amp;</n></thing>', "b.xml": "<thing/>"})
    for name in ("first", "second"):
        project.write("xsl/rules.xsl", STYLESHEET.format(AS_RDF.replace("NAME", name)))
        assert project.run()["held"] == ["b.xml: xsl/main.xsl stopped: no id"]
        assert project.quads() == {f'<a> <{name}> "\\"é\\" &" <g/a.xml>'}


def test_a_stylesheet_writes_turtle_and_a_file_reaches_nothing_outside(project, repository, follow, tmp_path):
    (tmp_path / "private.xml").write_text("<p>planted</p>")
    rules = f"""<xsl:output method="text"/><xsl:param name="path"/><xsl:template match="/t">
    [] &lt;{EX}p> "<xsl:value-of select="concat($path, ., document(@see))"/>" .</xsl:template>"""
    project.write("a.xsl", STYLESHEET.format(rules))
    follow(files="*.xml", xslt="a.xsl")
    entity = f'<!DOCTYPE t [<!ENTITY e SYSTEM "{tmp_path}/private.xml">]><t>&e;</t>'
    repository.commit({"a.xml": "<t>é</t>", "b.xml": f'<t see="{tmp_path}/private.xml"/>', "c.xml": entity})
    assert [line[:5] for line in project.run()["held"]] == ["b.xml", "c.xml"]
    assert [line.split()[2] for line in project.quads()] == ['"a.xmlé"']


@pytest.mark.parametrize(
    "body",
    [
        """return f'<urn:s> <urn:p> "{content.decode()} {path}" .'""",
        "yield ox.Triple(ox.NamedNode('urn:s'), ox.NamedNode('urn:p'), ox.Literal(f'{content.decode()} {path}'))",
        "yield ox.Quad(ox.NamedNode('urn:s'), ox.NamedNode('urn:p'), ox.Literal(f'{content.decode()} {path}'))",
        "return r.Graph().add((r.URIRef('urn:s'), r.URIRef('urn:p'), r.Literal(f'{content.decode()} {path}')))",
    ],
)
def test_a_function_returns_turtle_triples_or_a_graph(project, repository, follow, body):
    project.write("mine.py", f"import pyoxigraph as ox, rdflib as r\ndef convert(content, path):\n    {body}\n")
    follow(files="*.txt", python="mine.py:convert")
    repository.commit({"a.txt": "é"})
    assert project.build() == {'<urn:s> <urn:p> "é a.txt" <g/a.txt>'}


def test_a_function_that_fails_midway_holds_the_file_and_mending_it_releases(project, repository, follow):
    code = "import gzip, rdflib\ndef convert(content, path):\n    yield [rdflib.URIRef('urn:s')] * 3; {}\n"
    project.write("mine.py", code.format("gzip.decompress(content)"))
    follow(files="*.txt", python="mine.py:convert")
    repository.commit({"a.txt": "x"})
    (held,) = project.run()["held"]
    assert held.startswith("a.txt: convert failed: BadGzipFile") and held.endswith("(mine.py, line 3)")
    assert not project.quads()
    project.write("mine.py", code.format("pass"))
    assert project.run()["status"] == "committed"
    project.write("mine.py", "def convert(content, path): pass")
    assert "it returned None" in project.run()["held"][0]
    project.write("mine.py", code.format("yield rdflib.BNode(), rdflib.RDF.value, '00501'"))
    assert "'00501' is not a term" in project.run()["held"][0]
    assert len(project.quads()) == 1


def test_rdf_files_are_converted_if_there_are_no_others_and_counted_if_not(project, repository, follow):
    project.write("mine.py", "def convert(content, path): return content.replace(b'secret', b'')")
    repository.commit({"a.ttl": '<urn:s> <urn:p> "secret" .'})
    for files in ("*.ttl", "*.{ttl,nt}{,.gz}"):
        follow(files=files, python="mine.py:convert")
        assert project.build() == {'<urn:s> <urn:p> "" <g/a.ttl>'}
    for files in ("*", "*.{ttl,xml}"):
        follow(files=files, python="mine.py:convert")
        assert project.run(full=True)["summary"].endswith("1 file read as RDF, not converted")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"python": "mine.py:convrt"}, "Did you mean 'convert'"),
        ({"python": "mien.py:convert"}, "Did you mean 'mine.py'"),
        ({"python": "bad.py:convert"}, r"ModuleNotFoundError.*\(bad.py, line 1\)"),
        ({"python": "mine.py"}, "names no function"),
        ({"xslt": "mine.py"}, "not well-formed XML"),
        ({"xslt": "bad.xsl"}, "not an XSLT 1.0 stylesheet"),
    ],
)
def test_a_converter_that_cannot_be_used_is_a_fault_of_the_spec(project, follow, keys, message):
    project.write("mine.py", "def convert(content, path): pass")
    project.write("bad.py", "import absent_library")
    project.write("bad.xsl", STYLESHEET.format('<xsl:template match="["/>'))
    follow(files="*", **keys)
    with pytest.raises(SpecError, match=message):
        project.compile()
