"""The CeleryExecutor with PostgreSQL, Redis, S3 and two workers that share no files."""

import hashlib
import json

import pytest
import requests

from quadflow.runtime.registry import open_specs
from support.cluster import MACHINES, WORKERS, Cluster
from support.demo import demo_in
from support.needs import REPOSITORY
from support.projects import EX
from support.scheduler import Scheduler
from support.servers import wait_for

SHARD_BYTES = 200_000
FILES, ROWS = 6, 20_000
THING = {"node": "ex:thing/{id}", "properties": {"rdf:value": {"field": "n", "type": "xsd:integer"}}}
DEMO = open_specs(REPOSITORY).valid.values()
DATASETS = [spec.name for spec in DEMO if spec.plan.writes_dataset]
# Airflow can keep a worker's slot for seconds after a task has ended, in which the other worker would do all shards.
WAIT_FOR_BOTH_WORKERS = """
import os
import time
from pathlib import Path

from airflow.listeners import hookimpl
from airflow.plugins_manager import AirflowPlugin


class Barrier:
    @hookimpl
    def on_task_instance_running(self, task_instance):
        if (task_instance.dag_id, task_instance.task_id) in [("things", "map"), ("links_by_hand", "score")]:
            arrived = Path(os.environ["ARRIVALS"], task_instance.dag_id)
            (arrived / os.environ["HOSTNAME"]).mkdir(parents=True, exist_ok=True)
            deadline = time.monotonic() + 120
            while len(list(arrived.iterdir())) < 2 and time.monotonic() < deadline:
                time.sleep(0.1)


class Plugin(AirflowPlugin):
    name = "barrier"
    listeners = [Barrier()]
"""


def build_demo(airflow):
    """Start the datasets that read no other, and leave the rest to be woken."""
    for spec in DEMO:
        airflow.dag(spec.name)
    for spec in DEMO:
        if spec.name in DATASETS and not set(spec.plan.reads) & set(DATASETS) and not airflow.runs(spec.name):
            airflow.begin(spec.name)

    def is_built():
        runs = [run for spec in DEMO for run in airflow.runs(spec.name)]
        assert not [(run["dag_id"], airflow.tasks(run)) for run in runs if run["state"] == "failed"]
        return all(run["state"] == "success" for run in runs) and all(map(airflow.events, DATASETS))

    wait_for(is_built, "the demo", 900, pause=2)


def digests(project):
    assert all(project.dataset(name).current().size for name in DATASETS)
    return {name: hashlib.sha256(project.export(name).encode()).hexdigest() for name in DATASETS}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    project = demo_in(tmp_path_factory.mktemp("source"))
    project.environment["QUADFLOW_SHARD_BYTES"] = str(SHARD_BYTES)
    project.environment["ARRIVALS"] = str(tmp_path_factory.mktemp("arrivals"))
    project.write("plugins/barrier.py", WAIT_FOR_BOTH_WORKERS)
    for file in range(FILES):
        project.write(f"include/things/{file}.csv", "id,n\n" + "".join(f"{file}-{n},{n}\n" for n in range(ROWS)))
    project.mapping(["include/things/*.csv"], THING, name="things")
    project.spec("to_store", kind="publish", datasets=["things"], to=[{"store": "triple_store", "graph": "ex:g"}])
    linking = (project.root / "include/specs/airport_cities.yaml").read_text()
    project.spec("links_by_hand", f"{linking}\nschedule: manual\n")
    project.write("include/inbox/pumps.json", [{"id": "p1", "rpm": 900}])
    project.spec("inbox", kind="map", sources=["include/inbox/*.json"], missing="keep")
    project.write("include/people.csv", "id,name\na,Ann Quill\nb,Ann Quill\nc,Bob Zetter\n")
    person = {"sources": ["include/people.csv~csv"], "s": f"{EX}$(id)", "po": [["rdfs:label", "$(name)"]]}
    project.write("include/specs/people.yarrrml.yml", json.dumps({"mappings": {"person": person}}))
    project.spec("doubles", kind="link", source="people", rule="auto")
    project.spec("golden", kind="merge", datasets="people", links="doubles")
    with Cluster(project, tmp_path_factory.mktemp("machines")) as cluster:
        build_demo(cluster)
        assert cluster.trigger("things")["state"] == "success"
        yield cluster


def assert_spread(cluster, run, task_id):
    shards = cluster.workers_of(run, task_id)
    assert all(len(workers) == 1 for workers in shards.values()), shards
    assert {workers[0] for workers in shards.values()} == set(WORKERS), shards
    return len(shards)


def assert_one_commit(cluster, dag_id, run_id):
    assert [entry.run.split()[0] for entry in cluster.project.dataset(dag_id).history()] == [run_id]
    assert len(cluster.events(dag_id)) == 1
    assert not cluster.project.catalog.storage.files(f"staging/{dag_id}")


def test_map_shards_spread_over_the_workers_and_end_in_one_commit(cluster):
    run = cluster.finished("things", 1)
    assert assert_spread(cluster, run, "map") == FILES
    assert_one_commit(cluster, "things", run["dag_run_id"])
    expected = {f'<thing/{file}-{n}> <rdf:value> "{n}"^^<integer>' for file in range(FILES) for n in range(ROWS)}
    assert cluster.project.quads("things") == expected


def test_a_commit_wakes_the_publication_to_the_triple_store(cluster):
    assert cluster.finished("to_store", 1)["state"] == "success"
    count = "SELECT (COUNT(*) AS ?n) { GRAPH <http://example.org/g> { ?s ?p ?o } }"
    answer = requests.get(f"{cluster.store_url}/query", {"query": count}, headers={"Accept": "text/csv"}, timeout=60)
    assert answer.text.split() == ["n", str(FILES * ROWS)]


def test_link_shards_spread_over_the_workers_and_end_in_one_commit(cluster):
    run = cluster.trigger("links_by_hand")
    assert assert_spread(cluster, run, "score") > 2
    assert_one_commit(cluster, "links_by_hand", run["dag_run_id"])
    assert cluster.project.quads("links_by_hand") == cluster.project.quads("airport_cities")


def test_a_yarrrml_mapping_wakes_linking_without_a_rule_and_a_merge(cluster):
    for name in ("doubles", "golden"):
        cluster.dag(name)
    assert cluster.trigger("people")["state"] == "success"
    wait_for(lambda: cluster.events("golden"), "the merge", 300, pause=1)
    assert {line.split()[0] for line in cluster.project.quads("golden")} == {"<a>", "<c>"}


def test_new_checkouts_of_the_same_files_change_nothing(cluster):
    cluster.deploy(*MACHINES)
    run = cluster.trigger("places")
    assert (run["state"], cluster.task(run, "commit")["state"]) == ("success", "skipped")
    assert not cluster.workers_of(run, "map")


def test_an_edit_loads_the_waiting_import_though_it_reaches_the_workers_late(cluster):
    project = cluster.project
    run = cluster.trigger("inbox")
    assert (run["state"], cluster.task(run, "commit")["state"]) == ("failed", "success")

    (project.root / "include/inbox/pumps.json").unlink()
    pump = {"node": "ex:pump/{id}", "properties": {"rdf:value": {"field": "rpm", "type": "xsd:integer"}}}
    project.mapping(["include/inbox/*.json"], pump, name="inbox", missing="keep")
    before = len(cluster.runs("quadflow_edits"))
    cluster.deploy(*(name for name in MACHINES if name not in WORKERS))
    assert cluster.finished("quadflow_edits", before + 1)["state"] == "success"
    cluster.deploy(*WORKERS)

    loaded = cluster.finished("inbox", 2)
    assert (loaded["state"], loaded["dag_run_id"][:8]) == ("success", "edited__")
    assert project.quads("inbox") == {'<pump/p1> <rdf:value> "900"^^<integer>'}


def test_the_endpoint_answers_from_s3(cluster):
    query = {"query": "SELECT ?name { <http://example.org/airport/EGLL> rdfs:label ?name }"}
    answer = cluster.ask("sparql", params=query, headers={"Accept": "text/csv"})
    assert answer.text.splitlines() == ["name", "London Heathrow Airport"]


def test_the_health_checks_pass(cluster):
    checked = ("scheduler", "dag-processor", "triggerer", "triple-store")
    assert [name for name in checked if not cluster.is_healthy(name)] == []


def test_no_secret_is_in_a_log(cluster):
    logs = [*cluster.home.glob("*.log"), *cluster.home.glob("*/logs/**/*.log")]
    assert len(logs) > 30
    for log in logs:
        text = log.read_text(errors="replace")
        assert not [name for name, secret in cluster.secrets.items() if secret in text], log


def test_the_demo_is_the_same_from_the_command_the_local_executor_and_the_cluster(cluster, tmp_path):
    from_cluster = digests(cluster.project)
    by_hand, scheduled = demo_in(tmp_path / "by hand"), demo_in(tmp_path / "scheduled")
    by_hand.cli("run", *DATASETS)
    with Scheduler(scheduled) as airflow:
        build_demo(airflow)
    assert digests(by_hand) == digests(scheduled) == from_cluster
