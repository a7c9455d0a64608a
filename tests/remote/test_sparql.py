"""Remote endpoints answer alike whichever way a query travels."""

import gzip
import json
from urllib.parse import parse_qsl

import pytest

from quadflow.core.connections import Connection
from quadflow.errors import QuadflowError, TransientError
from quadflow.remote.sparql import RemoteEndpoint
from support.links import linked, triples
from support.projects import EX
from support.servers import Stub
from support.stores import put_graph

SHORT = "SELECT ?s { ?s ?p 'é & #' }"
LONG = f"{SHORT} # {'padding ' * 400}"
ONE_ROW = json.dumps({"results": {"bindings": [{"s": {"value": "1"}}]}})

each_way = pytest.mark.parametrize(
    ("query", "login"), [(SHORT, None), (LONG, None), (SHORT, "me"), (LONG, "me")], ids=["a", "b", "login a", "login b"]
)


def ask(url, query, login):
    connection = Connection("c", login=login, password="planted-password") if login else None
    return RemoteEndpoint(url, connection, retries=1, retry_seconds=0).select(query, ["s"]).rows()


def moved(status, target):
    return lambda request: (status, {"Location": f"{target}?{request.query_text}".rstrip("?")}, "")


@each_way
@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_a_query_follows_a_redirect_and_a_login_does_not(http, query, login, status):
    with Stub() as other:
        http.routes["/old"] = moved(status, f"{other.url}/new")
        other.routes["/new"] = lambda _: (200, {"Content-Encoding": "gzip"}, gzip.compress(ONE_ROW.encode()))
        assert ask(f"{http.url}/old?key=k", query, login) == [("1",)]
    (arrived,) = other.requests
    assert (arrived.query | dict(parse_qsl(arrived.body.decode()))).items() >= {"query": query, "key": "k"}.items()
    assert "Authorization" not in arrived.headers


@each_way
@pytest.mark.parametrize(
    ("answer", "kind", "message", "calls"),
    [
        ((400, {}, "Bad key planted-key"), QuadflowError, r"answered 400 Bad Request.*Bad key \*\*\*", 1),
        ((403, {}, "Bad key planted-key"), QuadflowError, r"answered 403 Forbidden.*Bad key \*\*\*", 1),
        ((500, {}, "Oops"), TransientError, "answered 500.*Oops", 2),
        ((429, {"Retry-After": 3600}, ""), TransientError, "pause of 3,600 seconds", 1),
        ((200, {"Content-Length": 999}, ONE_ROW), TransientError, "broke off", 2),
    ],
)
def test_failures(http, query, login, answer, kind, message, calls):
    http.routes["/"] = lambda _: answer
    with pytest.raises(QuadflowError, match=message) as raised:
        ask(f"{http.url}/?sig=planted-key", query, login)
    assert (isinstance(raised.value, TransientError), len(http.requests)) == (kind is TransientError, calls)


def test_a_link_spec_with_a_long_query_reads_an_endpoint_that_has_moved(project, http, oxigraph):
    graph = f"{EX}{'long' * 600}"
    put_graph(oxigraph, graph, triples({1: {"code": "a"}}, "r"))
    project.write("left.nt", triples({1: {"code": "a"}}, "l"))
    http.routes["/old"] = moved(301, f"{oxigraph}/query")
    sides = {"source": {"file": "left.nt"}, "target": {"endpoint": f"{http.url}/old", "graph": graph}}
    project.spec("links", kind="link", **sides, rule={"metric": "equality", "path": "ex:code"})
    project.run("links")
    assert linked(project) == {("1", "1")} and "POST" in {request.method for request in http.requests}
