"""A one-file push: its cost in a small and a large repository, and the time until the endpoint shows it."""

import hashlib
import hmac
import json
import os
import shutil
import socket
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from unittest.mock import patch

import requests

from benchmarks.harness import Bench, Cost, Row, at_most, fresh_run, quadflow
from quadflow.airflow.launcher import LocalAirflow
from quadflow.settings import Settings

SMALL, LARGE = 1_000, 100_000
TRIPLES_A_FILE = 30
SECRET = "benchmark"
SPEC = "{{kind: sync, repository: {}, public: true, on_push: {{poll_seconds: 3600}}}}\n"
EMPTY_DAG = """
from airflow.sdk import DAG, chain, task
with DAG("empty", schedule=None):
    chain(*(task(lambda: None, task_id=name)() for name in ("one", "two", "three")))
"""


def run(bench: Bench) -> Iterator[Row]:
    dags = {"dags/quadflow_dags.py": Path(__file__).parents[1] / "dags/quadflow_dags.py", "dags/empty.py": EMPTY_DAG}
    specs = {f"include/specs/files{files}.yaml": SPEC.format(f"files{files}.git") for files in (SMALL, LARGE)}
    project = bench.project("pushes", dags | specs)
    sources = [_Source(project, files) for files in (SMALL, LARGE)]
    yield Row(
        f"First load of {LARGE:,} Turtle files, {TRIPLES_A_FILE} triples each", fresh_run(project, sources[1].name)
    )
    quadflow(project, "run", sources[0].name)
    small, large = (bench.median(source.push_and_run) for source in sources)
    yield Row(f"A run for a one-file push into {SMALL:,} files", small)
    yield Row(f"The same into {LARGE:,}", large)
    yield at_most(f"{LARGE:,} / {SMALL:,}", large.seconds / small.seconds, 2)
    for source in sources:
        cost = bench.median(lambda source=source: source.push_and_run(has_clone=False))
        yield Row(f"The same into {source.files:,}, on a worker with no clone", cost)
    yield from _latencies(bench, project, sources)


class _Source:
    """A repository laid out as Plazi's are, three folders deep."""

    def __init__(self, project: Path, files: int) -> None:
        self.project, self.files, self.name = project, files, f"files{files}"
        self._pushes = 0
        subprocess.run(["git", "init", "--quiet", "--bare", project / f"{self.name}.git"], check=True)
        self._commit(range(files), "")

    def push(self) -> str:
        """Change one file. Returns a query that holds once the change is visible."""
        self._pushes += 1
        number = self._pushes * 7919 % self.files
        self._commit([number], "from refs/heads/main^0\n")
        return f'ASK {{ <http://example.org/{number}> <http://example.org/edition> "{self._pushes}" }}'

    def push_and_run(self, has_clone: bool = True) -> Cost:
        self.push()
        if not has_clone:
            shutil.rmtree(self.project / ".quadflow/cache")
        cost = quadflow(self.project, "run", self.name, output=self.project / "outcome")
        assert "committed" in (self.project / "outcome").read_text()
        return cost

    def _commit(self, numbers: range | list[int], parent: str) -> None:
        # Streamed, since the memory of this process would count towards the peak of those that it starts.
        command = ["git", "-C", self.project / f"{self.name}.git", "fast-import", "--quiet"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as git:
            git.stdin.write(f"commit refs/heads/main\ncommitter a <a@example.org> 0 +0000\ndata 0\n{parent}")
            for number in numbers:
                name = hashlib.md5(str(number).encode()).hexdigest().upper()
                values = "".join(f' ; :p{n} "value {n} of {name}"' for n in range(TRIPLES_A_FILE - 2))
                text = f'@prefix : <http://example.org/> . :{number} :edition "{self._pushes}"{values} . :all a :Set .'
                path = f"data/{name[:2]}/{name[2:4]}/{name[4:6]}/{name}.ttl"
                git.stdin.write(f"M 644 inline {path}\ndata {len(text)}\n{text}\n")
        assert git.returncode == 0


def _latencies(bench: Bench, project: Path, sources: list[_Source]) -> Iterator[Row]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    secret = {"AIRFLOW_CONN_QUADFLOW_WEBHOOK": json.dumps({"conn_type": "generic", "password": SECRET})}
    with patch.dict(os.environ, secret), LocalAirflow(Settings(project, str(project / ".quadflow")), port) as airflow:
        _until(lambda: airflow.api("GET", "dags/empty"), 1)
        for source in sources:
            _until(lambda source=source: _has_ended(airflow, source.name), 1)
        start = time.perf_counter()
        _until(lambda: _holds(airflow, sources[1], "ASK { ?s ?p ?o }"), 1)
        yield Row(f"The endpoint's first answer over {LARGE:,} files", f"{time.perf_counter() - start:.1f} s")
        _holds(airflow, sources[0], "ASK {}")
        empty = _median_after_one(bench, lambda: _empty_run(airflow))
        yield Row("An empty DAG of three tasks, from its trigger to the end of the last", f"{empty:.2f} s")
        for source in sources:
            seconds = _median_after_one(bench, lambda source=source: _push_to_visible(airflow, source))
            yield Row(f"From a delivery to the endpoint's answer, {source.files:,} files", f"{seconds:.2f} s")
            yield at_most("That / the empty DAG", seconds / empty, 3)


def _median_after_one(bench: Bench, attempt: Callable[[], float]) -> float:
    attempt()
    return statistics.median(attempt() for _ in range(bench.repeats))


def _empty_run(airflow: LocalAirflow) -> float:
    start = time.time()
    run_id = airflow.api("POST", "dags/empty/dagRuns", {"logical_date": None})["dag_run_id"]
    _until(lambda: _has_ended(airflow, "empty"), 1)
    last = airflow.api("GET", f"dags/empty/dagRuns/{run_id}/taskInstances/three")
    assert last["state"] == "success"
    return datetime.fromisoformat(last["end_date"]).timestamp() - start


def _push_to_visible(airflow: LocalAirflow, source: _Source) -> float:
    query = source.push()
    body = json.dumps({"ref": "refs/heads/main", "repository": {"full_name": f"example/{source.name}"}}).encode()
    signature = hmac.new(SECRET.encode(), body, hashlib.sha256).hexdigest()
    headers = {"X-Hub-Signature-256": f"sha256={signature}", "X-GitHub-Event": "push"}
    start = time.perf_counter()
    assert requests.post(f"{airflow.url}/quadflow/webhook", body, headers=headers, timeout=60).status_code == 202
    _until(lambda: _holds(airflow, source, query), 0.1)
    seconds = time.perf_counter() - start
    _until(lambda: _has_ended(airflow, source.name), 1)
    return seconds


def _holds(airflow: LocalAirflow, source: _Source, query: str) -> bool:
    answer = requests.get(f"{airflow.url}/quadflow/sparql", {"query": query, "dataset": source.name}, timeout=600)
    return answer.ok and answer.json()["boolean"]


def _has_ended(airflow: LocalAirflow, dag_id: str) -> bool:
    runs = (airflow.api("GET", f"dags/{dag_id}/dagRuns?limit=100") or {}).get("dag_runs")
    return bool(runs) and all(own["end_date"] for own in runs)


def _until(condition: Callable[[], object], pause: float) -> None:
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(pause)
