import csv
import io

import pyoxigraph as ox
import pytest
import rdflib

from quadflow.sparql import results
from quadflow.sparql.engine.answers import answer
from quadflow.sparql.engine.sources import FrameSource
from quadflow.sparql.formats import NotAcceptableError
from quadflow.sparql.parser import parse
from support.sparql import NAMES, quads_of

DATA = r""":a :p <urn:a?b&c>, _:b, "", "a,\"b\"\r\n\t<&>\\é😀", "x"@en-gb, "01"^^xsd:int, 007, 1.50, 1e0, true,
    "1"^^xsd:double, "x"^^<urn:a&b>, "x"@ar-eg--rtl, "x@en--ltr" ."""


def written(query, format, data=DATA):
    result = answer(parse(query, NAMES), [FrameSource(quads_of(data))])
    return result, b"".join(results.serialize(result, format))


@pytest.mark.parametrize("format", ["json", "xml", "tsv"])
@pytest.mark.parametrize("query", ["SELECT ?none ?o ?s { ?s ?p ?o }", "SELECT ?o { ?s :none ?o }"])
def test_rows_read_back_as_they_are(query, format, monkeypatch):
    monkeypatch.setattr(results, "_PIECE_ROWS", 5)
    result, document = written(query, format)
    read = ox.parse_query_results(document, getattr(ox.QueryResultsFormat, format.upper()))
    assert [variable.value for variable in read.variables] == result.frame.columns
    assert [tuple(None if term is None else str(term) for term in row) for row in read] == result.frame.rows()


@pytest.mark.parametrize("format", ["json", "xml", "tsv"])
def test_truth_and_a_row_of_nothing(format):
    syntax = getattr(ox.QueryResultsFormat, format.upper())
    assert not ox.parse_query_results(written("ASK { :b ?p ?o }", format)[1], syntax)
    assert len(list(ox.parse_query_results(written("SELECT * {}", format)[1], syntax))) == 1


def test_csv_has_plain_texts():
    _, document = written("SELECT ?o ?none { ?s ?p ?o }", "csv")
    rows = list(csv.reader(io.StringIO(document.decode(), newline="")))
    assert rows[:6] == [["o", "none"], *([text, ""] for text in ["urn:a?b&c", "_:b", "", 'a,"b"\r\n\t<&>\\é😀', "x"])]


@pytest.mark.parametrize(
    ("format", "syntax"), [("ntriples", "N_TRIPLES"), ("turtle", "TURTLE"), ("json", "JSON_LD"), ("xml", "RDF_XML")]
)
def test_triples_read_back_as_they_are(format, syntax):
    result, document = written("CONSTRUCT WHERE { ?s ?p ?o }", format)
    read = ox.parse(document, getattr(ox.RdfFormat, syntax))
    assert {tuple(map(str, quad.triple)) for quad in read} == set(result.frame.rows())


@pytest.mark.parametrize("query", ["SELECT * { ?s ?p ?o }", "CONSTRUCT WHERE { ?s ?p ?o }"])
def test_xml_refuses_control_characters(query):
    with pytest.raises(NotAcceptableError):
        written(query, "xml", r':a :p "\u001B]0;title" .')


def test_rdf_xml_keeps_a_carriage_return():
    _, document = written("CONSTRUCT WHERE { ?s ?p ?o }", "xml", r':a :p "a\r\nb" .')
    assert list(map(str, rdflib.Graph().parse(data=document, format="xml").objects())) == ["a\r\nb"]
