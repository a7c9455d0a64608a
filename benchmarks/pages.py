"""How long the pages wait for their data, on the 7.75 million triples of the records workload."""

import socket
import time
from collections.abc import Iterator
from functools import partial

import requests

from benchmarks.harness import Bench, Row, quadflow
from benchmarks.records import csv_project
from quadflow.airflow.launcher import USER, LocalAirflow
from quadflow.settings import Settings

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
    "A page of 7.75 million added triples": (
        "datasets/assets/versions/0/changes",
        {"added": True},
        {"added": True, "offset": 5_000_000},
    ),
    "Type mapping": ("mappings/assets", {}, {}),
}


class WebServer(LocalAirflow):
    services = (("api-server",),)


def run(bench: Bench) -> Iterator[Row]:
    project = csv_project(bench)
    quadflow(project, "run")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with WebServer(Settings(project, str(project / ".quadflow")), port) as airflow:
        login = requests.post(
            f"{airflow.url}/auth/token", json={"username": USER, "password": airflow.password}, timeout=60
        )
        get = partial(requests.get, headers={"Authorization": f"Bearer {login.json()['access_token']}"}, timeout=600)

        def seconds(path: str, query: dict) -> float:
            start = time.perf_counter()
            get(f"{airflow.url}/quadflow/api/{path}", query).raise_for_status()
            return time.perf_counter() - start

        for view, (path, first_query, later_query) in VIEWS.items():
            first = seconds(path, first_query)
            later = max(seconds(path, later_query) for _ in range(bench.repeats))
            result = f"{first:.2f} s at first, then {later:.2f} s"
            yield Row(view, result, f"then under {PATIENCE_SECONDS} s", later < PATIENCE_SECONDS)
