"""How long the pages wait for their data after a restart, on the 7.7 million triples of the shop workload, beside a
count by `quadflow query`. BENCH_ORDERS sets a smaller size for a quick look, at which the target means little.
"""

import statistics
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import requests

from benchmarks.queries import ORDERS, shop
from benchmarks.support.harness import Bench, Row, quadflow
from benchmarks.support.services import WebServer, airflow_for
from quadflow.airflow.launcher import USER

EX = "http://example.org/"
COUNT = "SELECT ?p (COUNT(*) AS ?n) { ?s ?p ?o } GROUP BY ?p"
LINKS = "datasets/shop/profile/links"
# In this order, so that the longest count also waits for a query worker to start.
VIEWS = {
    "overview": ("status", {"names": "shop"}),
    "properties": ("datasets/shop/profile/properties", {}),
    "classes": ("datasets/shop/profile/classes", {}),
    "terms to complete": ("terms", {}),
    "search for part of a name": ("search", {"text": "cal"}),
    "search for a name": ("search", {"text": "bocolcas jigen"}),
    "search for an identifier": ("search", {"text": "O7777"}),
    "search for an IRI": ("search", {"text": "ex:order/O7777"}),
    "a resource": ("resource", {"node": f"<{EX}order/O7777>", "position": "s"}),
    "what refers to a class": ("resource", {"node": f"<{EX}Order>", "position": "o"}),
    "a page of changes": ("datasets/shop/versions/0/changes", {"added": True}),
    "type mapping": ("mappings/shop", {}),
}


def run(bench: Bench) -> Iterator[Row]:
    project = shop(bench, ORDERS)
    count = bench.warmed(partial(quadflow, project, "query", "--dataset", "shop", COUNT, output=project / "answer"))
    yield Row(f"A count by `quadflow query` on {ORDERS:,} orders", count)
    visits = [_visit(project) for _ in range(bench.repeats)]
    waits = {view: statistics.median(views[view] for views, _ in visits) for view in visits[0][0]}
    for view, seconds in waits.items():
        yield Row(f"Pages, first request: {view}", f"{seconds:.2f} s", "at most the count", seconds <= count.seconds)
    yield Row("Pages: all steps of the links together", f"{statistics.median(total for _, total in visits):.2f} s")


def _visit(project: Path) -> tuple[dict[str, float], float]:
    """The seconds that a new web server takes for each view, and for all steps of the links between classes."""
    with airflow_for(project, kind=WebServer) as airflow:
        login = requests.post(
            f"{airflow.url}/auth/token", json={"username": USER, "password": airflow.password}, timeout=60
        )
        headers = {"Authorization": f"Bearer {login.json()['access_token']}"}

        def timed(path: str, query: dict) -> tuple[float, dict]:
            start = time.perf_counter()
            answer = requests.get(f"{airflow.url}/quadflow/api/{path}", query, headers=headers, timeout=600)
            answer.raise_for_status()
            return time.perf_counter() - start, answer.json()

        views = {view: timed(*request)[0] for view, request in VIEWS.items()}
        steps, has_more = [], True
        while has_more:
            seconds, links = timed(LINKS, {"steps": len(steps) + 1})
            steps.append(seconds)
            has_more = links["has_more"]
    return views | {"the slowest step of the links between classes": max(steps)}, sum(steps)
