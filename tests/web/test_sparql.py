"""The endpoint, descriptions and badges, on Airflow's web server."""

import pytest
import rdflib
from rdflib.compare import isomorphic
from SPARQLWrapper import CSV, GET, JSON, JSONLD, POST, POSTDIRECTLY, RDFXML, TURTLE, URLENCODED, XML, SPARQLWrapper

from support.projects import EX

NAMES = "SELECT ?name { ?s ex:planet ?name } ORDER BY ?name"
MARS = f'<{EX}mars> <{EX}planet> "Märs" ; <{EX}moon> [ <{EX}called> "Phobos" ] .'


@pytest.fixture(scope="module", autouse=True)
def _datasets(web):
    for name, text, keys in [
        ("inner", f'<{EX}g1> {{ {MARS} }} <{EX}g2> {{ <{EX}mars> <{EX}planet> "Märs" }}', {}),
        ("outer", f'<{EX}saturn> <{EX}planet> "Saturn" .', {"public": True}),
        ("secret_planets", f'<{EX}x> <{EX}planet> "Nine" .', {}),
    ]:
        web.project.write(f"{name}.trig", text)
        web.project.spec(name, kind="map", sources=[f"{name}.trig"], **keys)
        web.project.run(name)
    web.project.spec("unbuilt", kind="map", sources=["none.ttl"])


def names(web, user="admin", query=NAMES, **parameters):
    answer = web.ask("sparql", user=user, params={"query": query, **parameters})
    return [row["name"]["value"] for row in answer.json()["results"]["bindings"]] if answer.ok else answer.status_code


def client(web, query, format):
    wrapper = SPARQLWrapper(f"{web.url}/quadflow/sparql", returnFormat=format)
    wrapper.addCustomHttpHeader("Authorization", f"Bearer {web.token()}")
    wrapper.setQuery(f"PREFIX ex: <{EX}> {query}")
    return wrapper


@pytest.mark.parametrize(("method", "form"), [(GET, URLENCODED), (POST, URLENCODED), (POST, POSTDIRECTLY)])
def test_sparqlwrapper_asks_in_each_of_the_protocols_forms(web, method, form):
    wrapper = client(web, 'SELECT ?s { ?s ex:planet "Märs" }', JSON)
    wrapper.setMethod(method)
    wrapper.setRequestMethod(form)
    assert wrapper.queryAndConvert()["results"]["bindings"] == [{"s": {"type": "uri", "value": f"{EX}mars"}}]


def test_sparqlwrapper_reads_each_format(web):
    assert len(client(web, NAMES, XML).queryAndConvert().getElementsByTagName("result")) == 3
    assert client(web, NAMES, CSV).queryAndConvert().decode() == "name\r\nMärs\r\nNine\r\nSaturn\r\n"
    assert client(web, "ASK { ex:mars ?p ?o }", JSON).queryAndConvert()["boolean"] is True
    everything = "CONSTRUCT WHERE { ?s ex:planet ?o }"
    assert [len(client(web, everything, format).queryAndConvert()) for format in (XML, RDFXML, JSONLD)] == [3, 3, 3]
    assert len(rdflib.Graph().parse(data=client(web, everything, TURTLE).queryAndConvert())) == 3


@pytest.mark.parametrize(
    ("accept", "sent"),
    [
        ("", "application/sparql-results+json"),
        ("text/html,*/*;q=0.8", "application/sparql-results+json"),
        ("*/*, text/csv", "text/csv"),
        ("text/csv;q=0.4, Application/SPARQL-Results+XML; charset=utf-8; q=0.5", "application/sparql-results+xml"),
        ("text/*, text/csv;q=0", "text/tab-separated-values"),
        ("text/turtle", 406),
    ],
)
def test_content_negotiation(web, accept, sent):
    answer = web.ask("sparql", params={"query": NAMES}, headers={"Accept": accept})
    assert (answer.headers["Content-Type"].partition(";")[0] if answer.ok else answer.status_code) == sent


def test_each_visitor_sees_the_datasets_that_they_may_read(web):
    assert names(web, "viewer") == ["Märs", "Nine", "Saturn"]
    assert names(web, "guest") == ["Märs", "Saturn"]
    assert names(web, None) == ["Saturn"]
    assert names(web, "guest", dataset="inner") == ["Märs"]
    assert names(web, "guest", dataset=["inner", "secret_planets"]) == 403
    assert [names(web, None, dataset=name) for name in ("inner", "unknown", "ontologies")] == [401] * 3
    assert [names(web, dataset=name) for name in ("unbuilt", "unknown", "../inner")] == [404] * 3
    assert (
        web.ask("sparql", user=None, headers={"Authorization": "Bearer x"}, params={"query": NAMES}).status_code == 403
    )


def test_only_public_answers_may_be_read_by_other_origins(web):
    answers = [web.ask("sparql", user=user, params={"query": NAMES}) for user in (None, "admin")]
    assert [answer.headers.get("Access-Control-Allow-Origin") for answer in answers] == ["*", None]


def test_the_protocol_chooses_graphs(web):
    graphs = "SELECT (?g AS ?name) { GRAPH ?g { ?s ex:planet ?o } } ORDER BY ?g"
    assert names(web, query=graphs) == [f"{EX}g1", f"{EX}g2"]
    assert names(web, query=graphs, **{"named-graph-uri": f"{EX}g2"}) == [f"{EX}g2"]
    assert names(web, **{"default-graph-uri": f"{EX}g2"}) == ["Märs"]
    assert names(web, **{"default-graph-uri": "not an IRI"}) == 400


def test_what_is_not_a_query_is_refused(web, http):
    def refusal(data, kind="application/x-www-form-urlencoded"):
        answer = web.ask("sparql", "POST", data=data, headers={"Content-Type": kind})
        return f"{answer.status_code} {answer.json()['detail']}"

    assert refusal({"update": "CLEAR ALL"}).startswith("403 This endpoint is read-only")
    assert refusal("CLEAR ALL", "application/sparql-update").startswith("403")
    assert refusal({"query": f"LOAD <{http.url}>"}).endswith("only specs change datasets.")
    assert refusal({"query": f"ASK {{ SERVICE <{http.url}> {{}} }}"}).startswith("400 The query uses SERVICE")
    assert refusal({"query": "SELECT {"}).startswith("400 The query is not valid SPARQL at line 1, column 8")
    assert refusal({"query": "ASK { FILTER(<urn:f>(1)) }"}).startswith("400 The query calls <urn:f>")
    assert refusal({"query": [NAMES, NAMES]}).startswith("400 Send exactly one")
    assert refusal(b"\xff", "application/sparql-query").startswith("400 The request is not UTF-8")
    assert refusal(NAMES, "text/plain").startswith("415")
    assert refusal(iter([b" " * (1 << 20), b"ASK {}"]), "application/sparql-query").startswith(
        "413 The request is larger than 1 MB"
    )
    assert web.ask("sparql", params={"query": f"ASK FROM <{http.url}> {{ ?s ?p ?o }}"}).json()["boolean"] is False
    assert not http.requests


def test_a_runaway_query_is_stopped_and_the_next_is_answered(web):
    # One step goes from few rows to far too many, so no other limit can come first.
    patterns = " ".join(f"VALUES ?{name} {{ {' '.join(map(str, range(500)))} }}" for name in "abc")
    answer = web.ask("sparql", params={"query": f"SELECT * {{ {patterns} }}"})
    assert answer.status_code == 422 and "would not fit in 2,048 MB" in answer.text, answer.text
    answer = web.ask("sparql", params={"query": rf'ASK {{ FILTER REGEX("{"a" * 80}", "^(a+)+\\1b") }}'})
    assert (answer.status_code, "stopped after 5 seconds" in answer.text) == (422, True)
    assert names(web) == ["Märs", "Nine", "Saturn"]


@pytest.mark.parametrize("media_type", ["text/turtle", "application/rdf+xml", "application/ld+json"])
def test_a_resource_is_described_with_its_blank_nodes(web, media_type):
    answer = web.ask("resource", params={"iri": f"{EX}mars"}, headers={"Accept": media_type})
    assert answer.headers["Content-Type"].startswith(media_type)
    assert isomorphic(rdflib.Graph().parse(data=answer.content, format=media_type), rdflib.Graph().parse(data=MARS))


def test_a_resource_that_cannot_be_seen_is_not_found(web):
    asked = [("admin", f"{EX}x"), ("guest", f"{EX}x"), (None, f"{EX}mars"), ("admin", f"{EX}a> ?p ?o")]
    assert [web.ask("resource", user=user, params={"iri": iri}).status_code for user, iri in asked] == [
        200,
        404,
        404,
        400,
    ]


def test_badges_follow_the_permissions_of_the_data(web):
    web.project.spec("typo", "kind: mpa")
    assert "<title>outer: unknown</title>" in web.ask("badge/outer.svg", user=None).text
    assert "<title>typo: broken</title>" in web.ask("badge/typo.svg").text
    assert web.ask("badge/inner.svg", user=None).status_code == 401
