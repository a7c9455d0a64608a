"""Planted secrets show nowhere, whether a service accepts them, quotes them back, or is down."""

import base64
import json
import sqlite3
import traceback
from urllib.parse import quote

import polars as pl
import pytest
import requests

import quadflow
from quadflow.core.redaction import forget_all
from quadflow.errors import QuadflowError
from support.latc import CONSOLE_KEY, MDS_KEY
from support.projects import Project
from support.relay import Relay
from support.runs import IS_FULL, Run
from support.scenarios import NAME, SCENARIOS, SECRET
from support.scheduler import Scheduler
from support.servers import Stub, wait_for

SPELLINGS = {
    *(spell(secret) for secret in (SECRET, CONSOLE_KEY, MDS_KEY) for spell in (str, quote)),
    base64.b64encode(f"me:{SECRET}".encode()).decode(),
}
IN_ADDRESSES = {
    "query": {"kind": "map", "sources": [f"URL/rows.ttl?token={SECRET}"]},
    "parameter": {"kind": "map", "sources": [{"url": "URL/rows.ttl", "query": {"api_key": SECRET}}]},
    "login": {"kind": "map", "sources": [f"http://me:{SECRET}@127.0.0.1:1/rows.ttl"]},
    "git": {"kind": "sync", "repository": f"http://me:{SECRET}@127.0.0.1:1/a.git", "schedule": "manual"},
    "generator": {
        "kind": "cache",
        "bootstrap": {"values": {"id": "a"}},
        "steps": [
            {
                "generator": f"URL/g?token={SECRET}",
                "ingest": {"transformations": [{"node": "ex:{id}", "class": "ex:A"}]},
            }
        ],
    },
    "endpoint": {
        "kind": "link",
        "source": {"endpoint": f"URL/q?token={SECRET}"},
        "rule": {"metric": "equality", "path": "ex:v"},
    },
}


def leaks(texts):
    """For each text that holds a secret, the place."""
    return {
        name: text[max(text.index(secret) - 200, 0) : text.index(secret) + 50]
        for name, text in texts.items()
        for secret in SPELLINGS
        if secret in text
    }


def written(project, *folders):
    """Parquet files are unpacked."""
    files = [path for folder in folders for path in (project.root / folder).rglob("*") if path.is_file()]
    return {
        str(path): pl.read_parquet(path).write_json() if path.suffix == ".parquet" else path.read_text(errors="replace")
        for path in files
    }


def quote_back(request):
    return 400, {}, f"Bad request: {request.query} {request.body!r} {request.headers.get('Authorization')}"


def add_addresses(project, http):
    for name, keys in IN_ADDRESSES.items():
        project.spec(name, **json.loads(json.dumps(keys).replace("URL", http.url)))
    http.routes["/rows.ttl"] = lambda _: "<urn:a> <urn:b> <urn:c> ."
    http.routes["/g"] = http.routes["/q"] = quote_back


def output(project, *arguments):
    (run := Run(project, *arguments)).wait()
    return run.output


def test_those_of_each_kind(scenario, project, http, relays):
    said = {"accepted": Run(project, "run", NAME).succeed().output}
    stored = written(project, ".quadflow", "out", "latc/results")
    scenario.advance()
    relays[1].target = relays[0].target
    for route in [*http.routes, "/query", "/store", "/update"]:
        if "/console/api/tasks" not in route and not route.endswith(("/console", "/configuration")):
            http.routes[route] = quote_back
    said |= {"quoted back": output(project, "run", NAME), "status": output(project, "status")}
    assert not leaks(said) and not leaks(stored) and not leaks(written(project, ".quadflow", "out", "latc/results"))


def test_those_in_addresses(project, http):
    add_addresses(project, http)
    said = {command: output(project, command) for command in ("check", "run", "status")}
    assert "query: committed" in said["run"] and "answered 400" in said["run"], said["run"]
    assert not leaks(said) and not leaks(written(project, ".quadflow"))


def credentials_in(request):
    headers = [request.headers.get(name, "") for name in ("Authorization", "X-Id")]
    return " ".join([*headers, *request.query.values()])


@pytest.mark.parametrize(
    "answer",
    [
        lambda quoted: ((401, f"Invalid {quoted}"), {}, "no"),
        lambda quoted: (200, {"Content-Type": "text/csv"}, f"Invalid {quoted}\n"),
        lambda quoted: (200, {"Content-Type": "application/json"}, {"error": f"{'long ' * 12}{quoted}"}),
        lambda quoted: (401, {}, " " * 1985 + quoted),
        lambda quoted: (401, {}, "x" * 290 + quoted.split()[-1]),
    ],
    ids=["status line", "as a table", "as a record", "deep in a page", "where the message is cut"],
)
def test_those_that_a_service_quotes_anywhere(project, http, answer):
    sources = {
        "password": {"url": "/a", "connection": "password"},
        "header": {"url": "/a", "connection": "header"},
        "address": f"{http.url}/a?sig={SECRET}",
        "parameter": {"url": f"{http.url}/a", "query": {"code": SECRET}},
    }
    project.connect("password", conn_type="http", host=http.url, password=SECRET)
    project.connect("header", conn_type="http", host=http.url, extra={"X-Id": SECRET})
    project.connect("store", conn_type="triple_store", host=http.url, password=SECRET, extra={"product": "oxigraph"})
    http.routes = dict.fromkeys(["/a", "/query", "/store", "/update"], lambda request: answer(credentials_in(request)))
    for name, source in sources.items():
        project.mapping([source], {"node": "ex:{id}", "class": "ex:A"}, name=name)
    project.write("a.ttl", "<urn:a> <urn:b> <urn:c> .")
    project.spec("data", kind="map", sources=["a.ttl"])
    project.spec("out", kind="publish", datasets=["data"], to=[{"store": "store", "graph": "ex:g"}])
    project.run()
    for name in [*sources, "out"]:
        forget_all()  # So that no run profits from what another has remembered.
        with pytest.MonkeyPatch.context() as patch:
            for variable, value in project.environment.items():
                patch.setenv(variable, value)
            try:
                said = repr(quadflow.Project(project.root).run(name))
            except QuadflowError as error:
                said = "".join(traceback.format_exception(error))
        assert SECRET in credentials_in(http.requests[-1]) and SECRET[:8] not in said
    assert not leaks(written(project, ".quadflow") | {"status": output(project, "status")})


@pytest.mark.skipif(not IS_FULL, reason="runs every kind twice on a real scheduler; set FAULTS=all")
def test_those_of_all_kinds_in_airflow(tmp_path, oxigraph):
    project = Project(tmp_path / "project")
    with Stub() as http, Relay(http.url) as to_http, Relay(oxigraph) as to_store:
        scenarios = []
        for kind, make in SCENARIOS.items():
            scenarios.append(make(project, http, oxigraph, (to_http, to_store)))
            (project.root / f"include/specs/{NAME}.yaml").rename(project.root / f"include/specs/{kind}.yaml")
        project.write("include/specs/bare.xml", (project.root / "links.xml").read_text())
        add_addresses(project, http)
        del project.environment["QUADFLOW_SHARD_BYTES"]
        with Scheduler(project) as airflow:
            ends = _run_all(airflow, [*SCENARIOS, *IN_ADDRESSES])
            assert {ends[kind] for kind in SCENARIOS} == {"success"}, ends
            for scenario in scenarios:
                scenario.advance()
            to_store.target = to_http.target
            http.routes = dict.fromkeys([*http.routes, "/query", "/store", "/update"], quote_back)
            assert set(_run_all(airflow, ["map", "publish", "link", "cache", "federation"]).values()) == {"failed"}
            shown = _pages(airflow, [*SCENARIOS, *IN_ADDRESSES, "bare"])
    with sqlite3.connect(airflow.home / "airflow.db") as database:
        shown["database"] = "\n".join(database.iterdump())
    assert 'INSERT INTO "xcom"' in shown["database"]
    files = written(project, ".quadflow", "out", "latc/results")
    assert any("task_id=commit" in name for name in files)
    assert not leaks(shown | files)


def _run_all(airflow, names):
    for name in names:
        airflow.begin(name)

    def ends():
        states = {name: airflow.runs(name)[-1]["state"] for name in names}
        return set(states.values()) <= {"success", "failed"} and states

    return wait_for(ends, "the runs", seconds=600, pause=2)


def _pages(airflow, names):
    headers = {"Authorization": f"Bearer {airflow.token()}"}
    routes = ["api/v2/dags/{}/details", "quadflow/api/datasets/{}/versions", "quadflow/api/datasets/{}/versions/0"]
    routes += ["quadflow/api/mappings/{}", "quadflow/api/links/{}", "quadflow/api/links/{}/void"]
    routes += ["quadflow/api/specs", "quadflow/api/status?names={}", "quadflow/federations"]
    shown = {}
    for route in routes:
        answers = {
            path: requests.get(f"{airflow.url}/{path}", headers=headers, timeout=120)
            for path in {*map(route.format, names)}
        }
        assert any(answer.ok for answer in answers.values()), route
        shown |= {path: answer.text for path, answer in answers.items()}
    return shown
