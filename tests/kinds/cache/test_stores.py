"""The graphs that a SemTK client names in triple stores."""

import hashlib
from dataclasses import replace

import pytest
import requests

from quadflow.errors import QuadflowError, UsageError
from quadflow.kinds.cache.jobs import JobRequest, Jobs, StoreGraph
from quadflow.remote.graph_store import GraphStore
from quadflow.runtime.steps import run_plan

RUN = "semtk__0a1b2c3d-0000-4000-8000-000000000000"
SIZE = "<http://example.org/z> <http://example.org/size> {} .\n"


@pytest.fixture
def store(project, oxigraph):
    project.connect("store", conn_type="http", host=oxigraph, extra={"product": "oxigraph"})

    def call(graph, method="GET", **options):
        headers = {"Accept": "application/n-triples", "Content-Type": "text/turtle"}
        url = f"{oxigraph}/store"
        return requests.request(method, url, params={"graph": graph}, headers=headers, timeout=60, **options).text

    return call


def job(project, graph, **request):
    Jobs(project.catalog.storage, project.compile()).save(RUN, JobRequest(**request))
    return run_plan(replace(project.context(graph=graph), run_id=RUN))["summary"]


def test_a_change_in_a_stores_graph_makes_the_cache_stale(project, cache, store):
    summaries = []
    for size in (1, 1, 2):
        store("urn:cache:read", "PUT", data=SIZE.format(size))
        summaries.append(job(project, "ex:g", store_graphs=[StoreGraph("store", "urn:cache:read")]))
    assert ["previously" in summary for summary in summaries] == [False, True, False]
    assert '<z> <double> "4" <g>' in project.quads()


def test_a_graph_that_arrives_cut_off_is_refused(project, cache, store, http, oxigraph):
    store("urn:cache:long", "PUT", data=SIZE.format("1, 2, 3"))
    http.routes["/short"] = lambda _: SIZE.format(1)
    extra = {"product": "oxigraph", "graph_store_url": f"{http.url}/short"}
    project.connect("store", conn_type="http", host=oxigraph, extra=extra)
    with pytest.raises(QuadflowError, match="sent 1 of the 3 triples"):
        job(project, "ex:g", store_graphs=[StoreGraph("store", "urn:cache:long")])


def test_a_copy_goes_only_into_a_graph_that_is_empty_or_was_filled_by_the_spec(project, cache, store):
    graph = "urn:cache:copy"
    store(graph, "PUT", data=SIZE.format(1))
    with pytest.raises(UsageError, match="is not empty"):
        job(project, graph, target_store="store")
    as_in_format_1 = repr((GraphStore(project.connection("store")).address, graph))
    project.write(f".quadflow/caches/data/copies/{hashlib.sha256(as_in_format_1.encode()).hexdigest()[:32]}", [1.5, 1])
    job(project, graph, target_store="store")
    copied = store(graph)
    assert len(copied.splitlines()) == 4 and "/z>" not in copied
    store(graph, "PUT", data=SIZE.format(1))
    assert "previously" in job(project, graph, target_store="store")
    assert sorted(store(graph).splitlines()) == sorted(copied.splitlines())
