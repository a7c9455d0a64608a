"""A one-file push: its cost in small and large repositories, and the time until the endpoint shows it."""

import time
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from pathlib import Path

import requests

from benchmarks.support.harness import Bench, Cost, Growth, Row, at_most, quadflow
from benchmarks.support.repositories import TRIPLES_A_FILE, WEBHOOK, Repository
from benchmarks.support.services import WatchedAirflow, airflow_for, has_ended, until

SIZES = SMALL, MIDDLE, LARGE = 1_000, 10_000, 100_000
EMPTY_DAG = """
from airflow.sdk import DAG, chain, task

with DAG("empty", schedule=None):
    chain(*(task(lambda: None, task_id=name)() for name in ("one", "two", "three")))
"""


def run(bench: Bench) -> Iterator[Row | Growth]:
    dags = {"dags/quadflow_dags.py": Path(__file__).parents[1] / "dags/quadflow_dags.py", "dags/empty.py": EMPTY_DAG}
    project = bench.project("pushes", dags)
    sources = [Repository(project, files) for files in SIZES]
    first = [quadflow(project, "run", source.name) for source in sources]
    yield Growth(f"First load of a repository, {TRIPLES_A_FILE} triples a file", MIDDLE, "files", *first[1:])

    small, middle, large = (bench.median(source.push_and_run) for source in sources)
    yield Row(f"A run for a one-file push into {SMALL:,} files", small)
    yield Growth("A run for a one-file push", MIDDLE, "files", middle, large)
    yield at_most(f"{LARGE:,} files / {SMALL:,}", large.seconds / small.seconds, 2)
    unready = [bench.median(partial(source.push_and_run, has_clone=False)) for source in sources[1:]]
    yield Growth("A run for a one-file push, with no clone", MIDDLE, "files", *unready)
    yield from _latencies(bench, project, sources[1:])


def _latencies(bench: Bench, project: Path, sources: list[Repository]) -> Iterator[Row | Growth]:
    with airflow_for(project, {"quadflow_webhook": WEBHOOK}) as airflow:
        until(lambda: airflow.api("GET", "dags/empty"), 1)
        for source in sources:
            until(partial(has_ended, airflow, source.name), 1)
        empty = bench.warmed(partial(_empty_run, airflow))
        yield Row("An empty DAG of three tasks, from its trigger to the end of the last", f"{empty.seconds:.2f} s")
        first, later = [], []
        for source in sources:  # The smaller comes first, since a peak of memory stays.
            first.append(_until_it_holds(airflow, source, "ASK { ?s ?p ?o }", time.perf_counter()))
            later.append(bench.warmed(partial(_push_to_visible, airflow, source)))
        yield Growth("The endpoint's first answer", MIDDLE, "files", *first)
        yield Growth("From a delivery to the endpoint's answer", MIDDLE, "files", *later)
        yield at_most(
            f"From a delivery to the answer, {LARGE:,} files / the empty DAG", later[1].seconds / empty.seconds, 3
        )


def _empty_run(airflow: WatchedAirflow) -> Cost:
    start = time.time()
    run_id = airflow.api("POST", "dags/empty/dagRuns", {"logical_date": None})["dag_run_id"]
    until(lambda: has_ended(airflow, "empty"), 1)
    last = airflow.api("GET", f"dags/empty/dagRuns/{run_id}/taskInstances/three")
    assert last["state"] == "success"
    return Cost(datetime.fromisoformat(last["end_date"]).timestamp() - start, airflow.peak_bytes())


def _push_to_visible(airflow: WatchedAirflow, source: Repository) -> Cost:
    query, start = source.push(), time.perf_counter()
    source.deliver(airflow)
    cost = _until_it_holds(airflow, source, query, start)
    until(lambda: has_ended(airflow, source.name), 1)
    return cost


def _until_it_holds(airflow: WatchedAirflow, source: Repository, query: str, start: float) -> Cost:
    def holds() -> bool:
        answer = requests.get(f"{airflow.url}/quadflow/sparql", {"query": query, "dataset": source.name}, timeout=600)
        return answer.ok and answer.json()["boolean"]

    until(holds, 0.1)
    return Cost(time.perf_counter() - start, airflow.peak_bytes())
