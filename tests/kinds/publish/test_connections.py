"""Addresses, logins, and stores of which only the Graph Store endpoint is known."""

import base64

import pytest

from quadflow.core.connections import Connection
from quadflow.errors import QuadflowError, UsageError
from quadflow.remote.graph_store import GraphStore
from quadflow.remote.stores import Store
from support.projects import EX
from support.stores import StoreProxy, canonical, hold, numbered, publish_to
from support.virtuoso import LOGIN, PASSWORD

HOST = "https://store.example.org:7200"


@pytest.fixture
def plain(project, oxigraph):
    with StoreProxy("oxigraph", oxigraph) as proxy:
        project.connect("store", conn_type="http", host=f"{proxy.url}/store")
        publish_to(project, {"store": "store", "graph": proxy.graph()})
        yield proxy


@pytest.mark.parametrize(
    ("product", "fields", "paths"),
    [
        ("oxigraph", {"host": f"{HOST}/"}, ["/store", "/query", "/update"]),
        ("Fuseki", {"schema": "ds"}, ["/ds/data", "/ds/query", "/ds/update"]),
        ("stardog", {"schema": "db"}, ["/db", "/db/query", "/db/update"]),
        ("graphdb", {"schema": "r"}, [f"/repositories/r{path}" for path in ("/rdf-graphs/service", "", "/statements")]),
        (
            "graphdb",
            {"host": f"{HOST}/repositories/r"},
            [f"/repositories/r{path}" for path in ("/rdf-graphs/service", "", "/statements")],
        ),
        (
            "allegrograph",
            {"host": f"{HOST}/catalogs/c", "schema": "r"},
            [f"/catalogs/c/repositories/r{path}" for path in ("/statements", "", "")],
        ),
    ],
)
def test_each_products_addresses(product, fields, paths):
    extra = {"product": product, "max_request_bytes": None, "auth": ""}
    store = Store.of(Connection.from_fields("s", {"conn_type": "triple_store", "host": HOST, "extra": extra} | fields))
    assert [store.graph_store_url, store.query_url, store.update_url] == [HOST + path for path in paths]


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ({}, "names no product"),
        ({"product": "fusecki"}, "Did you mean 'fuseki'"),
        ({"product": "fuseki", "max_request_bytes": "1MB"}, "max_request_bytes"),
        ({"query_url": HOST}, "both query_url and update_url"),
    ],
)
def test_faults_in_a_connection(extra, message):
    with pytest.raises(UsageError, match=message):
        Store.of(Connection("s", "triple_store", HOST, extra=extra))


@pytest.mark.parametrize(
    ("login", "header"),
    [("zoë", f"Basic {base64.b64encode('zoë:planted'.encode()).decode()}"), (None, "Bearer planted")],
)
def test_basic_and_bearer_logins(project, plain, login, header):
    project.connect("store", **plain.connection(), login=login, password="planted")
    hold(project, numbered(range(3)))
    project.run("out")
    assert {request.headers["Authorization"] for request in plain.requests} == {header}
    plain.fault = lambda call: (401, {}, "planted is wrong")
    with pytest.raises(QuadflowError, match="401") as caught:
        project.run("out")
    assert "planted" not in str(caught.value)
    assert not [path for path in project.root.rglob("*") if path.is_file() and b"planted" in path.read_bytes()]


def test_virtuoso_is_known_by_its_address_and_takes_digest(project, virtuoso):
    fields = {"conn_type": "http", "host": f"{virtuoso}/sparql-graph-crud-auth", "login": LOGIN}
    hold(project, numbered(range(10_050)))
    publish_to(project, {"store": "store", "graph": "ex:by-address"})
    project.connect("store", **fields, password="wrong")
    with pytest.raises(QuadflowError, match="401"):
        project.run("out")
    project.connect("store", **fields, password=PASSWORD)
    Store.of(project.connection("store")).ping()
    assert project.run("out")["summary"].startswith("10,050 triples")
    with pytest.raises(QuadflowError, match="sent 10,00. of the 10,050 triples"):
        list(GraphStore(project.connection("store")).triples(f"<{EX}by-address>"))


def test_a_plain_endpoint_is_replaced_read_back_and_repaired(project, plain):
    plain.add(plain.graph(), numbered([9]))
    hold(project, numbered(range(20)) + ':a :p [ :q "01"^^xsd:int, 1 ] .')
    with pytest.raises(QuadflowError, match="adopt"):
        project.run("out")
    plain.update(f"DROP GRAPH <{plain.graph()}>")
    assert [project.run("out")["status"] for _ in range(2)] == ["committed", "unchanged"]
    plain.add(plain.graph(), numbered([99]))
    project.run("out")
    assert len(plain.triples(plain.graph())) == 22

    hold(project, numbered(range(20), "new") + ":a :p [ :q 1 ] .")
    plain.fault = lambda call: call.is_write and (200, {}, "")
    with pytest.raises(QuadflowError, match="lacks 20 of the triples"):
        project.run("out")


def test_a_plain_endpoint_that_refuses_large_requests(project, plain):
    plain.fault = lambda call: len(call.text) > 500 and (413, {}, "")
    for value in ("old", "new"):
        hold(project, numbered(range(40), value))
        project.run("out")
    assert plain.triples(plain.graph()) == canonical(numbered(range(40), "new"))


def test_a_plain_endpoint_that_shows_more_must_be_said_to_infer(project, plain):
    plain.fault = lambda call: call.is_write and call.forward(call.text + numbered([9]))
    hold(project, numbered(range(3)))
    with pytest.raises(QuadflowError, match='"infers": true'):
        project.run("out")
    project.connect("store", conn_type="http", host=f"{plain.url}/store", extra={"infers": "true"})
    assert [project.run("out")["status"] for _ in range(2)] == ["committed", "unchanged"]


def test_a_connection_that_is_pointed_elsewhere_owns_nothing_there(project, plain, oxigraph):
    hold(project, numbered(range(3)))
    project.run("out")
    project.connect("store", conn_type="http", host=f"{oxigraph}/store")
    with pytest.raises(QuadflowError, match="adopt"):
        project.run("out")


@pytest.mark.parametrize("extra", [{}, {"product": "oxigraph"}])
def test_a_login_page_is_not_taken_for_a_store(project, plain, extra):
    project.connect("store", conn_type="http", host=plain.url + ("" if extra else "/store"), extra=extra)
    plain.fault = lambda call: "<html><p>Please log in</p></html>"
    hold(project, numbered(range(3)))
    with pytest.raises(QuadflowError, match="does not answer as"):
        project.run("out")
    assert plain.written() == ""


def test_a_passing_fault_is_retried_and_a_redirected_write_is_not_followed(project, plain):
    project.connect("store", **plain.connection())
    hold(project, numbered(range(3)))
    plain.fault = lambda call: len(plain.calls) % 2 and (503, {}, "")
    assert project.run("out")["status"] == "committed"
    plain.fault = lambda call: call.is_write and (302, {"Location": "/store"}, "")
    with pytest.raises(QuadflowError, match="302"):
        project.run("out", resend=True)


def test_a_store_that_keeps_duplicates_is_never_sent_a_triple_twice(project, one_store, http):
    """AllegroGraph cannot run here. Its stand-in is Oxigraph, with an extra triple for each that arrives again."""
    uploads = []

    def statements(request):
        graph, text = request.query["context"][1:-1], request.body.decode()
        again = one_store.triples(graph) & canonical(text)
        one_store.add(graph, text + "".join(f"{triple.replace('/p>', '/again>')} .\n" for triple in again))
        uploads.append(text)
        return (504, {}, "") if len(uploads) == 2 else ""

    http.routes["/statements"] = statements
    urls = {"query_url": f"{one_store.url}/query", "update_url": f"{one_store.url}/update"}
    extra = {"product": "allegrograph", "max_request_bytes": 200, **urls}
    project.connect("store", conn_type="triple_store", host=http.url, extra=extra)
    hold(project, numbered(range(10)))
    publish_to(project, {"store": "store", "graph": one_store.graph()})
    project.run("out")
    assert one_store.triples(one_store.graph()) == canonical(numbered(range(10)))
    assert uploads[2] == uploads[0]
