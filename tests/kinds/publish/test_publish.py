import pytest
import requests

from quadflow.errors import NotBuiltError, QuadflowError, TransientError
from quadflow.remote import http as http_client

LINES = '<a:a> <a:p> "Z" .\n<a:a> <a:p> "a" .\n<a:a> <a:p> "é" .\n'


@pytest.fixture
def project(project):
    project.write("a.trig", '<a:g> { <a:a> <a:p> "é", "a" } <a:h> { <a:a> <a:p> "a", "Z" }')
    project.spec("data", kind="map", sources=["a.trig"])
    return project


@pytest.fixture
def graph(project, oxigraph, request):
    project.connect("store", conn_type="http", host=f"{oxigraph}/store")
    return f"http://example.org/{request.node.name}?a=b&c#d"


def stored(oxigraph, graph):
    answer = requests.get(
        f"{oxigraph}/store", {"graph": graph}, headers={"Accept": "application/n-triples"}, timeout=30
    )
    return "".join(sorted(answer.content.decode().splitlines(keepends=True)))


def test_a_file_is_sorted_distinct_and_without_graph_names(project):
    project.spec("out", kind="publish", datasets=["data"], to=[{"file": "out/all.nt"}])
    with pytest.raises(NotBuiltError):
        project.run("out")
    project.run()
    assert [project.run("out")["status"] for _ in range(2)] == ["committed", "unchanged"]
    (project.root / "out/all.nt").unlink()
    project.run("out")
    assert (project.root / "out/all.nt").read_text() == LINES


def test_a_store_follows_the_dataset(project, oxigraph, graph):
    project.spec("out", kind="publish", datasets=["data"], to=[{"store": "store", "graph": graph}])
    project.run()
    assert [project.run("out")["status"] for _ in range(2)] == ["committed", "unchanged"]
    assert stored(oxigraph, graph) == LINES
    project.write("a.trig", '<a:a> <a:p> "new" .')
    project.run()
    project.run("out")
    assert stored(oxigraph, graph) == '<a:a> <a:p> "new" .\n'


def test_someone_elses_graph_is_replaced_only_when_adopted(project, oxigraph, graph):
    theirs = "<b:b> <b:b> <b:b> .\n"
    requests.put(
        f"{oxigraph}/store", theirs, params={"graph": graph}, headers={"Content-Type": "text/turtle"}, timeout=30
    )
    project.spec("out", kind="publish", datasets=["data"], to=[{"store": "store", "graph": graph}])
    project.run()
    with pytest.raises(QuadflowError, match="adopt"):
        project.run("out")
    assert stored(oxigraph, graph) == theirs
    project.spec("out", kind="publish", datasets=["data"], to=[{"store": "store", "graph": graph, "adopt": True}])
    project.run("out")
    assert stored(oxigraph, graph) == LINES


@pytest.mark.parametrize(("status", "is_transient"), [(503, True), (403, False), (302, False)])
def test_a_refusal_says_whether_a_retry_can_help(project, http, monkeypatch, status, is_transient):
    monkeypatch.setattr(http_client, "BACKOFF_SECONDS", 0)
    http.routes["/store"] = lambda request: (
        404 if request.method == "GET" else status,
        {"Location": "/"},
        "no, planted",
    )
    project.connect("store", conn_type="http", host=f"{http.url}/store", login="me", password="planted")
    project.spec("out", kind="publish", datasets=["data"], to=[{"store": "store", "graph": "ex:g"}])
    project.run()
    with pytest.raises(QuadflowError, match=str(status)) as caught:
        project.run("out")
    assert isinstance(caught.value, TransientError) == is_transient
    assert "planted" not in str(caught.value)
    assert [request.body.decode() for request in http.requests[1:]] == [LINES] * (4 if is_transient else 1)
