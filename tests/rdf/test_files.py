import gzip
import random
import re

import pyoxigraph
import pytest

from quadflow.core.text import InputFile
from quadflow.errors import DataError
from quadflow.rdf import files
from quadflow.rdf.formats import RDF_FORMATS
from quadflow.rdf.parser import RdfFile

TURTLE = """@prefix : <http://example.org/> .
:a :n "01"^^<http://www.w3.org/2001/XMLSchema#int>, "Grüße"@de ; :has [ :n "inner" ] .
"""
RDF_XML = '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="http://example.org/">{}</rdf:RDF>'


def without_labels(quads):
    return {re.sub(r"_:\w+", "_:", quad) for quad in quads}


@pytest.mark.parametrize("ending", ["", ".gz"])
@pytest.mark.parametrize("extension", RDF_FORMATS)
def test_each_syntax_loads_with_lexical_forms_untouched(project, extension, ending):
    content = pyoxigraph.serialize(pyoxigraph.parse(TURTLE, RDF_FORMATS["ttl"]), format=RDF_FORMATS[extension])
    project.write(f"a.{extension}{ending}", gzip.compress(content) if ending else b"\xef\xbb\xbf" + content)
    project.spec("data", kind="map", sources=[f"a.{extension}{ending}"])
    expected = {'<a> <n> "01"^^<int>', '<a> <n> "Grüße"@de', "<a> <has> _:", '_: <n> "inner"'}
    assert without_labels(project.build()) == expected


def test_blank_nodes_belong_to_their_part_and_keep_their_labels(project, monkeypatch):
    project.spec("data", kind="map", sources=["*.trig"])
    for name in "ab":
        project.write(f"{name}.trig", "<a:g> { _:x <a:p> [ <a:q> _:x ], (1 2) }")
    first = project.build()
    assert len({quad.split()[0] for quad in first}) == 8
    assert all(quad.endswith("<a:g>") for quad in first)
    monkeypatch.setattr(files, "BATCH_QUADS", 1)
    project.write("a.trig", "<a:g> { _:y <a:p> [ <a:q> _:y ], (1 2) } # saved again")
    assert (project.run()["status"], project.quads()) == ("unchanged", first)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.nt", "<a:a> <a:p> <a:o> .\n<http://example.org/a b> <a:p> <a:o> .\n", "a.nt, line 2"),
        ("a.ttl", "<a> <a:p> 1 .", "`base`"),
        ("a.ttl", "<a:a> <a:p> <<( <a:a> <a:p> 1 )>> .", "triple terms"),
        ("a.ttl.gz", gzip.compress(TURTLE.encode())[:-9], "not a whole gzip file"),
        ("a.rdf", RDF_XML.format('<Thing rdf:about="a:a"/>').removesuffix("</rdf:RDF>"), "not well-formed"),
        (
            "a.rdf",
            '<!DOCTYPE x [<!ENTITY e SYSTEM "secret.txt">]>' + RDF_XML.format("<T><n>&e;</n></T>"),
            "not well-formed",
        ),
    ],
)
def test_a_bad_file_is_named_and_loads_nothing(project, name, content, message):
    project.write(name, content)
    project.spec("data", kind="map", sources=[name])
    with pytest.raises(DataError, match=message):
        project.run()
    assert not project.dataset().current().exists


def test_a_remote_context_is_not_fetched(project, http):
    project.write("a.jsonld", {"@context": f"{http.url}/context", "@id": "a:a", "name": "x"})
    project.spec("data", kind="map", sources=["a.jsonld"])
    with pytest.raises(DataError, match="a.jsonld"):
        project.run()
    assert http.requests == []


def test_rdf_xml_states_its_own_encoding_and_entities(project):
    body = RDF_XML.format('<rdf:Description rdf:about="&ex;a"><n>é</n></rdf:Description>')
    text = f'<?xml version="1.0" encoding="ISO-8859-1"?><!DOCTYPE x [<!ENTITY ex "http://example.org/">]>{body}'
    project.write("a.owl", text.encode("latin-1"))
    project.spec("data", kind="map", sources=["a.owl"])
    assert project.build() == {'<a> <n> "é"'}


@pytest.mark.parametrize("seed", range(10))
def test_a_file_gets_the_same_labels_alone_in_batches_and_among_others(monkeypatch, seed):
    chance = random.Random(seed)
    nodes = ["_:x", "_:y", "[]", "[ <a:q> _:x ]", "<a:n>", "<a:n[0]>"]
    buffer, expected = files.QuadBuffer(), []
    monkeypatch.setattr(files, "BATCH_QUADS", chance.choice([1, 3, 100]))
    for part in "abc":
        text = "".join("{} <a:p> {} .\n".format(*chance.choices(nodes, k=2)) for _ in range(chance.randrange(8)))
        source = RdfFile(InputFile.in_memory("a.ttl", text.encode()))
        numbers, rows = {}, []
        for quad in source.statements():
            terms = [
                f"{files.blank_prefix(part)}n{numbers.setdefault(term, len(numbers))}" if term[0] == "_" else term
                for term in map(str, quad.triple)
            ]
            rows.append((None, *terms))
        assert [row for frame in files.quad_frames(source, part) for row in frame.rows()] == rows
        buffer.add(source, part, part, "<a:g>")
        expected += [(part, "<a:g>", *row[1:]) for row in rows]
    assert buffer.take().rows() == expected
    assert buffer.take().is_empty()
