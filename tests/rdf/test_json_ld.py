import json
import random

import polars as pl
import pyoxigraph
import pytest
import rdflib
from pyoxigraph import RdfFormat

from quadflow.rdf import sorting
from quadflow.rdf.spelling import QUAD_SCHEMA
from quadflow.rdf.vocabulary import RDF, RDF_TYPE, XSD
from quadflow.rdf.writing import document
from support.projects import EX

PREFIXES = {"ex": EX, "deep": f"{EX}a/", "xsd": XSD, "geo": f"{EX}geo#", "": EX, "open": f"{EX}id_", "urn": "urn:x:"}
NODES = [f"<{EX}{name}>" for name in ["", "a", "a/b", "//c", "a:b", "id_1", "é😀", "@id", "geo#x"]]
NODES += ["<geo:47.4,8.5>", "<urn:x:y>", "<urn:isbn:1>", "_:x", "_:y"]
TYPED = {"integer": ["1", "-5", "01", "-0", "+1", "9007199254740993"], "boolean": ["true", "1"], "double": ["1.0E0"]}
LITERALS = [f'"{text}"^^<{XSD}{name}>' for name, texts in TYPED.items() for text in texts]
LITERALS += [
    '""',
    r'"a \" \\ \n \u0000 é"',
    f'"<{EX}a>"',
    '"ex:a"',
    '"a--b"@en-gb',
    f'"{{ }}"^^<{RDF}JSON>',
    '"x"^^<geo:t>',
]


def written(rows, syntax="jsonld"):
    return b"".join(document([pl.DataFrame(rows, QUAD_SCHEMA, orient="row")], syntax, PREFIXES))


def by_oxigraph(text, syntax):
    return sorted(map(str, pyoxigraph.parse(text, syntax)))


def by_rdflib(text, syntax):
    """Its parsers give blank nodes new labels."""
    quads = rdflib.Dataset().parse(data=text, format=syntax).quads()
    return sorted(tuple("_" if isinstance(term, rdflib.BNode) else term.n3() for term in quad) for quad in quads)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("seed", range(12))
def test_oxigraph_and_rdflib_read_the_same_quads(monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(rdflib, "NORMALIZE_LITERALS", False)
    graphs = rng.sample([None, f"<{EX}g>", "_:g", "<geo:0,0>"], rng.randint(1, 4))
    columns = [graphs, NODES, [RDF_TYPE, *NODES[:3], NODES[9]], NODES + LITERALS]
    rows = [tuple(map(rng.choice, columns)) for _ in range([0, 1, 5, 150][seed % 4])]
    text, nquads = written(rows), written(rows, "nquads")
    assert by_oxigraph(text, RdfFormat.JSON_LD) == by_oxigraph(nquads, RdfFormat.N_QUADS)
    assert by_rdflib(text, "json-ld") == by_rdflib(nquads, "nquads")
    monkeypatch.setattr(sorting, "BATCH_BYTES", 1500)
    monkeypatch.setattr(sorting, "_MOST_ROWS", 10)
    assert written(rows) == text


def test_the_export_is_grouped_by_graph_and_node_and_uses_the_prefixes(project):
    project.write(
        "data.trig",
        f"""@prefix : <{EX}> . @prefix xsd: <{XSD}> .
        :g {{ :b :name "B"@en--rtl }} :a :age 7 ; :born "2020-01-02"^^xsd:date ; :knows :b, :c ; a :Person .""",
    )
    project.spec("data", kind="map", sources=["data.trig"])
    project.run()
    text = project.cli("export", "data", "--format", "jsonld").stdout
    assert json.loads(text)["@context"]["ex"] == EX
    assert text.endswith("""
  "@graph": [
    {
      "@id": "ex:a",
      "@type": "ex:Person",
      "ex:age": 7,
      "ex:born": {"@value": "2020-01-02", "@type": "xsd:date"},
      "ex:knows": [
        {"@id": "ex:b"},
        {"@id": "ex:c"}
      ]
    },
    {
      "@id": "ex:g",
      "@graph": [
        {
          "@id": "ex:b",
          "ex:name": {"@value": "B", "@language": "en", "@direction": "rtl"}
        }
      ]
    }
  ]
}
""")
