"""How long the pages wait for their data, on the 7.75 million triples of the records workload."""

import time
from collections.abc import Iterator
from functools import partial

import requests

from benchmarks.records import ROWS, csv_project
from benchmarks.support.harness import Bench, Cost, Growth, Row, quadflow
from benchmarks.support.services import WatchedAirflow, airflow_for
from quadflow.airflow.launcher import USER

EX = "http://example.org/"
PATIENCE_SECONDS = 1
# A path, and a query each for the first view and the later ones, which must not be answered from the same result.
VIEWS = {
    "Overview": ("status", {"names": "assets"}, {"names": "assets"}),
    "Classes and properties": ("datasets/assets/profile", {}, {}),
    "Search": ("datasets/assets/search", {"text": "ba"}, {"text": "cor"}),
    "A resource": (
        "datasets/assets/resource",
        {"node": f"<{EX}asset/A00000007>", "position": "s"},
        {"node": f"<{EX}asset/A00987654>", "position": "s"},
    ),
    "What refers to a resource": (
        "datasets/assets/resource",
        {"node": f"<{EX}Asset>", "position": "o"},
        {"node": f"<{EX}site/Dock%2077>", "position": "o"},
    ),
    "A page of changes": (
        "datasets/assets/versions/0/changes",
        {"added": True},
        {"added": True, "offset": 5_000_000},
    ),
    "Type mapping": ("mappings/assets", {}, {}),
}


class WebServer(WatchedAirflow):
    services = ("api-server",)


def run(bench: Bench) -> Iterator[Row | Growth]:
    usual, larger = (dict(_views(bench, rows)) for rows in (ROWS, 10 * ROWS))
    for view, (first, later) in usual.items():
        yield Row(
            f"{view}, after the first request",
            f"{later:.2f} s",
            f"under {PATIENCE_SECONDS} s",
            later < PATIENCE_SECONDS,
        )
        yield Growth(f"Pages, first request: {view.lower()}", ROWS, "rows", first, larger[view][0])


def _views(bench: Bench, rows: int) -> Iterator[tuple[str, tuple[Cost, float]]]:
    """Memory is the web server's peak up to and with that view."""
    project = csv_project(bench, rows)
    quadflow(project, "run")
    with airflow_for(project, kind=WebServer) as airflow:
        login = requests.post(
            f"{airflow.url}/auth/token", json={"username": USER, "password": airflow.password}, timeout=60
        )
        get = partial(requests.get, headers={"Authorization": f"Bearer {login.json()['access_token']}"}, timeout=600)

        def seconds(path: str, query: dict) -> float:
            start = time.perf_counter()
            get(f"{airflow.url}/quadflow/api/{path}", query).raise_for_status()
            return time.perf_counter() - start

        for view, (path, first_query, later_query) in VIEWS.items():
            first = Cost(seconds(path, first_query), airflow.peak_bytes())
            yield view, (first, max(seconds(path, later_query) for _ in range(bench.repeats)))
