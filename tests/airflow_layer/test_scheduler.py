"""End to end, on a real scheduler."""

import psutil
import pytest

from support.projects import Project
from support.scheduler import Scheduler
from support.servers import Stub
from support.things import HEADER, federate, serve, value

pytestmark = pytest.mark.slow

THING = {"node": "ex:{id}", "properties": {"ex:n": {"field": "n", "type": "xsd:integer"}}}
READINGS = """CONSTRUCT { ?t ex:reads ?x }
    { ?t ex:floor 2 ; wot:providesInteractionPattern/core:hasValue/core:literalValue ?x }"""
KILL_AFTER_COMMIT = """
import os, pathlib, signal
from quadflow.airflow.operators import StepOperator

announce = StepOperator._announce

def die_first(self, *arguments):
    marker = self.settings.project / f"kill-{self.dag_id}"
    if marker.exists():
        marker.unlink()
        os.kill(os.getpid(), signal.SIGKILL)
    announce(self, *arguments)

StepOperator._announce = die_first
"""


@pytest.fixture(scope="module")
def gateway():
    with Stub() as stub:
        serve(stub, "t2", {"value": 7})
        yield stub


@pytest.fixture(scope="module")
def airflow(tmp_path_factory, oxigraph, gateway):
    project = Project(tmp_path_factory.mktemp("scheduled") / "a project")
    project.environment["QUADFLOW_SHARD_BYTES"] = "1"
    project.write("plugins/faults.py", KILL_AFTER_COMMIT)
    for name in ("things", "killed"):
        project.write(f"{name}1.csv", "id,n\na,1\n")
        project.write(f"{name}2.csv", "id,n\nb,2\n")
        project.mapping([f"{name}*.csv"], THING, name=name)
        project.spec(f"{name}_out", kind="publish", datasets=[name], to=[{"file": f"out/{name}.nt"}])
    project.write("bad.csv", "id,n\na,12abc\n")
    project.mapping(["bad.csv"], THING, name="bad_data")
    project.spec("broken", "kind: map\nsorces: [a.csv]\n")
    project.write("inbox/pumps.json", [{"id": "p1", "rpm": 900}])
    project.spec("inbox", kind="map", sources=["inbox/*.json"], missing="keep")
    project.spec(
        "to_store", kind="publish", schedule="manual", datasets=["things"], to=[{"store": "saved", "graph": "ex:e2e"}]
    )
    project.write("floors.ttl", HEADER + "ex:t2 ex:floor 2 .")
    project.spec("floors", kind="map", sources="floors.ttl")
    project.connect("gateway", conn_type="http", host=gateway.url, password="planted")
    federate(project, value("t1"), value("t2"), gateway="gateway", datasets="floors", query=READINGS, **{"as": "ann"})
    with Scheduler(project) as scheduler:
        saved = {
            "connection_id": "saved",
            "conn_type": "http",
            "host": f"{oxigraph}/store",
            "login": "u",
            "password": "planted-secret",
        }
        scheduler.api("POST", "connections", saved)
        yield scheduler


def test_only_the_two_apis_listen_and_those_on_loopback(airflow):
    services = [psutil.Process(process.pid) for process in airflow.processes.values()]
    family = [member for service in services for member in [service, *service.children(recursive=True)]]
    listeners = set()
    for connection in psutil.net_connections():
        if connection.status == "LISTEN" and connection.pid in {member.pid for member in family}:
            listeners.add(f"http://{connection.laddr.ip}:{connection.laddr.port}")
    (for_tasks,) = listeners - {airflow.url}
    assert for_tasks.startswith("http://127.0.0.1:")


def test_publication_follows_a_change_and_nothing_follows_no_change(airflow):
    airflow.dag("things_out")
    run = airflow.trigger("things")
    assert run["state"] == "success"
    assert [task["map_index"] for task in airflow.tasks(run) if task["task_id"] == "map"] == [0, 1]
    followed = airflow.finished("things_out", 1)
    assert (followed["run_type"], followed["state"]) == ("asset_triggered", "success")
    assert (airflow.project.root / "out/things.nt").read_text() == airflow.project.export("things")
    assert airflow.project.quads("things") == {'<a> <n> "1"^^<integer>', '<b> <n> "2"^^<integer>'}

    again = airflow.trigger("things")
    assert again["state"] == "success"
    assert airflow.task(again, "commit")["state"] == "skipped"
    assert airflow.project.dataset("things").current().number == 0
    assert [event["extra"]["version"] for event in airflow.events("things")] == [0]
    assert len(airflow.runs("things_out")) == 1


def test_a_saved_connection_serves_tasks_and_the_command_and_stays_secret(airflow):
    airflow.project.run("things")
    assert airflow.trigger("to_store")["state"] == "success"
    assert "up to date" in airflow.project.cli("run", "to_store").stdout
    assert not [path for path in airflow.home.rglob("*.log") if "planted-secret" in path.read_text()]


def test_a_broken_spec_shows_its_error(airflow):
    dag = airflow.dag("broken")
    assert "broken.yaml:2: sorces: unknown key. Did you mean 'sources'?" in dag["description"]
    run = airflow.trigger("broken")
    assert run["state"] == "failed"
    assert "Did you mean 'sources'" in airflow.log(run, "broken_spec")
    assert airflow.api("GET", "importErrors")["total_entries"] == 0


def test_a_bad_value_fails_without_a_retry(airflow):
    run = airflow.trigger("bad_data")
    assert (run["state"], airflow.task(run, "map")["try_number"]) == ("failed", 1)
    assert "bad.csv, row 2, column 'n': '12abc' is not a valid xsd:integer" in airflow.log(run, "map", 0)
    assert not airflow.project.dataset("bad_data").current().exists


def test_a_task_killed_just_after_its_commit_wakes_downstream_on_retry(airflow):
    airflow.dag("killed_out")
    airflow.project.write("kill-killed", "")
    run = airflow.trigger("killed")
    assert (run["state"], airflow.task(run, "commit")["try_number"]) == ("success", 2)
    assert airflow.finished("killed_out", 1)["state"] == "success"
    assert airflow.project.dataset("killed").current().number == 0


def test_enabling_a_draft_loads_the_waiting_import(airflow):
    project = airflow.project
    run = airflow.trigger("inbox")
    assert (run["state"], airflow.task(run, "commit")["state"]) == ("failed", "success")
    assert "inbox/pumps.json: waits for a mapping" in airflow.log(run, "report")

    (project.root / "inbox/pumps.json").unlink()
    project.cli("shapes", "inbox", "--write")
    spec = project.root / "include/specs/inbox.yaml"
    spec.write_text(spec.read_text().replace("enabled: false", "enabled: true"))
    # The draft's own arrival is an edit too, and may start a run that still waits.
    runs = (airflow.finished("inbox", number) for number in (2, 3))
    loaded = next(run for run in runs if run["state"] == "success")
    assert loaded["dag_run_id"].startswith("edited__")
    assert '<pump/p1> <rpm> "900"^^<integer>' in project.quads("inbox")


def test_a_federation_follows_its_dataset_and_keeps_the_answer(airflow, gateway):
    airflow.dag("live")
    airflow.trigger("floors")
    run = airflow.finished("live", 1)
    log = airflow.log(run, "ask")
    assert run["state"] == "success", log
    assert len(airflow.events("live")) == 1
    assert "/objects/t2/" in log and "planted" not in log
    assert airflow.project.quads("live") == {'<t2> <reads> "7"^^<integer>'}
    assert [own.headers["Authorization"] for own in gateway.requests] == ["Bearer planted"]
