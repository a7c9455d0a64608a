"""Paths mean the same in files and at real endpoints, and what an endpoint gives is whole or an error."""

import json
import re
import zipfile

import pytest
import requests
from requests.auth import HTTPDigestAuth

from quadflow.core.progress import Progress
from quadflow.core.text import InputFile
from quadflow.errors import DataError, QuadflowError, TransientError
from quadflow.kinds.link.review import Review
from quadflow.linking.model import EndpointSource, LinkSide, LocalFileSource
from quadflow.linking.readers.paths import parse_path
from quadflow.linking.sources.sides import SideReader
from quadflow.rdf.vocabulary import PREFIXES
from quadflow.records.options import ReadOptions
from quadflow.remote.sparql import RemoteEndpoint
from support.links import compare, endpoint, interlink, linked, rdf_file, silk, triples
from support.projects import EX
from support.stores import put_graph
from support.virtuoso import LOGIN, MAX_ROWS, PASSWORD

NAMES = PREFIXES | {"ex": EX}
TOWNS = r"""
@prefix ex: <http://example.org/> . @prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
ex:a a ex:Town ; ex:name "Köln"@de, "Cologne"@en, "say \"hi\"\\\n" ; ex:in ex:big, ex:small, [ ex:name "blank" ] ;
     ex:lat "50.937531"^^xsd:double .
ex:b a ex:Village ; ex:name "漢"@zh, "Bee"@en .
ex:big ex:size 10 ; ex:name "Big" . ex:small ex:size "9" ; ex:name "Small" .
ex:mayor ex:leads ex:a . [] a ex:Town .
"""
PATHS = {
    "": {f"{EX}a", f"{EX}b"},
    "ex:name": {"Köln", "Cologne", 'say "hi"\\\n', "漢", "Bee"},
    "ex:name[@lang = 'en']": {"Cologne", "Bee"},
    "ex:name@DE": {"Köln"},
    "ex:name[@lang != 'en']": {"Köln", 'say "hi"\\\n', "漢"},
    "ex:in": {f"{EX}big", f"{EX}small"},
    "ex:in/ex:name": {"Big", "Small", "blank"},
    "ex:in[ex:size > 9]/ex:name": {"Big"},
    "ex:in[ex:size <= 9]/ex:name": {"Small"},
    'ex:in[ex:name != "Big"]/ex:size': {"9"},
    r"\ex:leads": {f"{EX}mayor"},
    "ex:lat": {"50.937531"},
    "ex:nothing": set(),
}
MANY = MAX_ROWS + 2_345


def code(n):
    return f"Ä{n}" if n in (50, 100) else f"A{n}"


@pytest.fixture(scope="module")
def store(virtuoso):
    """Virtuoso's address. It has the towns in one graph, and more things than it returns at once in another."""
    many = triples({n: {"code": code(n)} for n in range(MANY)}, "r")
    for graph, text in [("towns", TOWNS), ("many", many)]:
        options = {"params": {"graph": EX + graph}, "auth": HTTPDigestAuth(LOGIN, PASSWORD), "timeout": 120}
        requests.put(f"{virtuoso}/sparql-graph-crud-auth", text.encode(), **options).raise_for_status()
    return virtuoso


@pytest.fixture(scope="module")
def other_store(oxigraph):
    put_graph(oxigraph, f"{EX}towns", TOWNS)
    return f"{oxigraph}/query"


@pytest.mark.parametrize("place", ["file", "virtuoso", "oxigraph"])
def test_paths_and_restrictions(place, request, tmp_path):
    if place == "file":
        (tmp_path / "towns.ttl").write_text(TOWNS)
        source = LocalFileSource("towns.ttl", tmp_path / "towns.ttl", ReadOptions())
    else:
        url = (
            request.getfixturevalue("store") + "/sparql"
            if place == "virtuoso"
            else request.getfixturevalue("other_store")
        )
        source = EndpointSource(url, graph=f"{EX}towns", page_size=2)
    side = LinkSide(
        "towns", source, "x", "{ ?x a ex:Town } UNION { ?x a ex:Village }. FILTER (?x != ex:c) # no last dot"
    )
    reader = SideReader(tmp_path, None, None, Progress()).reader(side, NAMES)
    entities = reader.read([parse_path(text, NAMES) for text in PATHS])
    assert entities.iris.to_list() == [f"{EX}a", f"{EX}b"]
    assert {text: set(entities.values[parse_path(text, NAMES)]["v"]) for text in PATHS} == PATHS
    assert {parse_path(text, NAMES) for text in ("ex:name", "ex:in/ex:size")} <= set(reader.survey())


def codes(project, wanted):
    project.write("left.nt", triples({n: {"code": code(n)} for n in wanted}, "l"))


def test_more_rows_than_virtuoso_returns_at_once(project, store):
    codes(project, range(MANY))
    sources = [rdf_file("left", "left.nt"), endpoint("right", "http://127.0.0.1:9/gone", graph=f"{EX}many")]
    link = interlink(compare("equality", "?a/ex:code", "?b/ex:code"), "A", restrict=("", "?b a ex:Thing"))
    project.write("spec.xml", silk(link, sources=sources))
    project.connect("mine", host=f"{store}/sparql-auth", login=LOGIN, password=PASSWORD, extra={"auth": "digest"})
    redirect = {"connection": "mine", "page_size": 2 * MAX_ROWS}
    project.spec("links", kind="link", silk="spec.xml", sources={"http://127.0.0.1:9/gone": redirect})
    project.run("links")
    assert linked(project) == {(str(n), str(n)) for n in range(MANY)}
    assert project.run("links")["status"] == "unchanged"


@pytest.mark.parametrize(("lookup", "apply"), [(True, []), (True, ["lowerCase"]), (None, [])])
def test_a_large_endpoint_is_asked_only_for_keys(project, store, monkeypatch, lookup, apply):
    monkeypatch.setattr("quadflow.linking.sources.sides.LARGE_ENDPOINT", MAX_ROWS)
    codes(project, [*range(0, MANY, 50), r"\") } #"])
    project.write("left.nt", (project.root / "left.nt").read_text().replace(r"l/\") } #", "l/odd"))
    target = {"endpoint": f"{store}/sparql", "graph": "ex:many", "class": "ex:Thing", "lookup": lookup}
    rule = {"metric": "equality", "path": "ex:code", "apply": apply}
    project.spec("links", kind="link", source={"file": "left.nt"}, target=target, rule=rule)
    project.run("links")
    assert linked(project) == {(str(n), str(n)) for n in range(0, MANY, 50)}
    assert Review(project.catalog, "links").reports()[0].sides[1].entities == len(range(0, MANY, 50))


def test_keys_with_a_language_and_rules_that_forbid_a_lookup(project, store):
    project.write("left.nt", triples({"1": {"name": "Köln"}, "2": {"name": "Bee"}}, "l"))
    target = {"endpoint": f"{store}/sparql", "graph": "ex:towns", "lookup": True}
    rule = {"metric": "levenshteinDistance", "source": "ex:name", "target": "ex:name@de"}
    project.spec("links", kind="link", source={"file": "left.nt"}, target=target, rule=rule)
    project.run("links")
    assert linked(project) == {("1", "a")}
    project.spec("links", kind="link", source={"file": "left.nt"}, target=target, rule=rule | {"within": 1})
    with pytest.raises(QuadflowError, match="could miss links"):
        project.run("links")


def results(rows):
    return {"results": {"bindings": [{name: {"value": str(value)} for name, value in row.items()} for row in rows]}}


def capped(total, page_at):
    """A route that counts `total` rows, and gives `page_at(offset)` for the rest."""

    def answer(request):
        query = request.query["query"]
        if "COUNT" in query:
            return results([{"rows": total}])
        return results({"s": n} for n in page_at(int(re.search(r"OFFSET (\d+)", query)[1])))

    return answer


def test_a_cap_below_the_page_size_is_not_the_end(http):
    http.routes["/"] = capped(7, lambda offset: range(7)[offset : offset + 3])
    assert sorted(RemoteEndpoint(f"{http.url}/").rows("?s ?p ?o", ["s"])["s"]) == list("0123456")


@pytest.mark.parametrize("page_at", [lambda at: range(3)[at:], lambda at: range(3)], ids=["cut short", "unstable"])
def test_rows_that_do_not_add_up_are_an_error(http, page_at):
    http.routes["/"] = capped(7, page_at)
    with pytest.raises(TransientError, match="counted 7 rows but sent 3"):
        RemoteEndpoint(f"{http.url}/").rows("?s ?p ?o", ["s"])


def test_failures_are_retried_as_the_spec_says_and_show_no_secret(http):
    xml = (
        '<sparql xmlns="http://www.w3.org/2005/sparql-results#"><head><variable name="s"/></head>'
        '<results><result><binding name="s"><literal>1</literal></binding></result></results></sparql>'
    )
    whole = json.dumps(results([{"s": 1}]))
    problems = [(503, {"Retry-After": 0}, ""), (200, {}, whole[:-5]), (200, {"X-SQL-State": "S1TAT"}, whole)]
    answers = [*problems, (200, {"Content-Type": "application/sparql-results+xml"}, xml), *problems]
    http.routes["/"] = lambda _: answers.pop(0)
    url, query = f"{http.url}/?key=planted", "SELECT ?s { ?s ?p ?o }"
    assert RemoteEndpoint(url, retries=3, retry_seconds=0).select(query, ["s"]).rows() == [("1",)]
    with pytest.raises(TransientError, match="only part of a result") as raised:
        RemoteEndpoint(url, retries=2, retry_seconds=0).select(query, ["s"])
    assert http.requests[0].query["key"] == "planted" and "planted" not in str(raised.value)


def test_an_endpoint_that_shrinks_stops_the_run(project, oxigraph):
    def fill(size):
        put_graph(oxigraph, f"{EX}shrinks", triples({n: {"code": code(n)} for n in range(size)}, "r"))

    codes(project, range(10))
    target = {"endpoint": f"{oxigraph}/query", "graph": "ex:shrinks"}
    project.spec(
        "links", kind="link", source={"file": "left.nt"}, target=target, rule={"metric": "equality", "path": "ex:code"}
    )
    fill(10)
    project.run("links")
    fill(4)
    with pytest.raises(DataError, match="has shrunk from 10 entities to 4"):
        project.run("links")
    assert len(linked(project)) == 10 and len(project.build("links", allow_shrink=True)) == 4


@pytest.mark.parametrize("place", [{"file": "towns.trig"}, {"dataset": "data"}], ids=["file", "dataset"])
def test_a_restriction_sees_terms_as_they_are_written_and_their_graphs(project, place):
    project.write(
        "towns.trig",
        f"""@prefix ex: <{EX}> . @prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
        ex:g {{ ex:a ex:n "01"^^xsd:int ; ex:v "x" . ex:b ex:n "01"^^xsd:int ; ex:v "x" . ex:c ex:n 1 ; ex:v "x" }}
        ex:d ex:n "01"^^xsd:int ; ex:v "x" .""",
    )
    project.spec("data", kind="map", sources=["towns.trig"])
    project.run("data")
    for where in ['GRAPH ex:g { ?entity ex:n "01"^^xsd:int }', "?entity ex:n ?n FILTER (?entity IN (ex:a, ex:b))"]:
        project.spec("links", kind="link", source=place | {"where": where}, rule={"metric": "equality", "path": "ex:v"})
        project.run("links")
        assert linked(project) == {("a", "b")}


def test_archives_contexts_and_relative_iris(project):
    with zipfile.ZipFile(project.root / "a.zip", "w") as archive:
        archive.writestr("a.csv", "x,Oak\n")
    project.write("b.jsonld", {"@context": "http://127.0.0.1:9/terms", "@id": "y", "name": "Oak"})
    source = {"file": "a.zip", "node": "ex:{id}", "columns": ["id", "name"]}
    target = {"file": "b.jsonld", "base": EX, "contexts": {"http://127.0.0.1:9/terms": "terms.json"}}
    rule = {"metric": "equality", "source": "name", "target": "ex:name"}
    project.spec("links", kind="link", source=source, target=target, rule=rule)
    for term, expected in [("other", set()), ("name", {("x", "y")})]:
        project.write("terms.json", {"@context": {"name": EX + term}})
        project.run("links")
        assert linked(project) == expected


def test_an_endpoint_whose_entities_change_between_queries_is_an_error(project, http):
    def answer(request):
        query = request.query["query"]
        if "COUNT" in query:
            return results([{"rows": 1}])
        return results([{"entity": f"{EX}new", "quadflowValue": "x"} if "BIND" in query else {"entity": f"{EX}old"}])

    http.routes["/"] = answer
    project.spec("links", kind="link", source={"endpoint": f"{http.url}/"}, rule={"metric": "equality", "path": "ex:v"})
    with pytest.raises(TransientError, match="changed while it was read"):
        project.run("links")


def test_a_lookup_by_keys_keeps_an_accepted_link_whose_keys_differ(project, oxigraph):
    put_graph(oxigraph, f"{EX}judged", triples({n: {"code": code(n)} for n in range(3)}, "r"))
    codes(project, [0, 7])
    target = {"endpoint": f"{oxigraph}/query", "graph": "ex:judged", "lookup": True}
    rule = {"metric": "equality", "path": "ex:code"}
    project.spec("links", kind="link", source={"file": "left.nt"}, target=target, rule=rule)
    project.run("links")
    accepted = InputFile.in_memory("accepted.csv", f"source,target\n{EX}l/7,{EX}r/2\n".encode())
    Review(project.catalog, "links").import_verdicts(accepted)
    project.run("links")
    assert linked(project) == {("0", "0"), ("7", "2")}
