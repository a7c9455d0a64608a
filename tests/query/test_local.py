import pytest
from pyoxigraph import RdfFormat, Store

from quadflow.core.progress import Progress
from quadflow.errors import UsageError
from quadflow.query.footprint import footprint
from quadflow.query.local import answer

PREFIXES = {"": "http://example.org/"}
DATA = "@prefix : <http://example.org/> . :a :p :b ; a :T . :b :p :c ; :q 1 . :g { :c :r :a . :a :p :b } :h { :d :s 2 }"
QUERIES = [
    "SELECT * { ?s :p ?o }",
    "SELECT * { ?s a ?o ; :p [ :q ?n ] }",
    "SELECT * { ?s ?p ?o }",
    "SELECT * { ?s :p* ?o }",
    "SELECT * { ?s :p+/^:p|:r ?o }",
    "SELECT * { ?s !:p ?o }",
    "SELECT * { ?s !(^:p) ?o }",
    "SELECT * { ?s :p ?o FILTER NOT EXISTS { ?o :q [] } }",
    "SELECT ?s (EXISTS { ?s :q 1 } AS ?has) { ?s :p ?o }",
    "SELECT * { ?s :p ?o OPTIONAL { ?o :r ?x } MINUS { ?s a :T } }",
    "SELECT * { { SELECT ?s { ?s :s 2 } } UNION { ?s :q 1 } }",
    "SELECT ?g { GRAPH ?g { } }",
    "SELECT * FROM :g { ?s :p ?o }",
    "PREFIX x: <http://example.org/> PREFIX y: <http://example.org/> SELECT * { ?s x:p/y:q ?o }",
    "BASE <http://example.org/> SELECT * { ?s <q> ?o }",
    "CONSTRUCT WHERE { ?s :r ?o }",
    "DESCRIBE :b",
    "SELECT * { ?s :p ?o LATERAL { ?o :q ?n } }",
]


@pytest.fixture
def sources(project):
    project.write("a.trig", DATA)
    project.spec("data", kind="map", sources=["a.trig"])
    project.run()
    return [project.catalog.read("data")]


def test_loading_only_what_a_query_needs_changes_no_answer(sources):
    everything = Store()
    everything.load(DATA, RdfFormat.TRIG)
    everything.update("INSERT { ?s ?p ?o } WHERE { GRAPH ?g { ?s ?p ?o } }")
    for query in QUERIES:
        expected = sorted(str(list(row)) for row in everything.query(query, prefixes=PREFIXES))
        assert expected, query
        assert sorted(str(list(row)) for row in answer(query, sources, PREFIXES, Progress())) == expected, query


def test_only_named_predicates_are_needed():
    needs = footprint("SELECT * { ?s :p+/:q ?o FILTER EXISTS { ?o :r [] } }", PREFIXES)
    assert needs.predicates == {f"<http://example.org/{name}>" for name in "pqr"}


@pytest.mark.parametrize(
    "form",
    ["SERVICE <{}> {{ ?s ?p ?o }}", "FILTER EXISTS {{ SERVICE SILENT <{}> {{}} }}", "LATERAL {{ SERVICE <{}> {{}} }}"],
)
def test_service_is_not_followed(sources, http, form):
    with pytest.raises(UsageError, match="SERVICE"):
        answer(f"SELECT * {{ {form.format(http.url)} }}", sources, PREFIXES, Progress())
    assert http.requests == []
