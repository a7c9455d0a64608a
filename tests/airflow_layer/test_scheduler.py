"""End to end, on a real scheduler."""

from importlib.resources import files
from urllib.parse import quote

import psutil
import pytest

from support.projects import Project
from support.repositories import Repository
from support.scheduler import Scheduler
from support.servers import Stub, wait_for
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
# In the DAGs named early_*, the process that pauses a task ends only once the task has been woken, and the process
# that resumes it waits for the scheduler to see that end. A busy machine brings about this order by chance.
END_LATE = """
import os, pathlib, time
from airflow.listeners import hookimpl
from airflow.plugins_manager import AirflowPlugin

class Late:
    woken = None

    @hookimpl
    def on_task_instance_running(self, previous_state, task_instance):
        name = task_instance.dag_id
        if name.startswith("early_") and task_instance.task_id in ("approve", "wait") and task_instance.try_number == 1:
            paused = pathlib.Path(os.environ["QUADFLOW_PROJECT"], f"{name}.paused")
            woken = paused.with_suffix(".woken")
            if paused.exists():
                woken.touch()
                time.sleep(3)
            else:
                paused.touch()
                self.woken = woken

    @hookimpl
    def before_stopping(self, component):
        while self.woken and not self.woken.exists():
            time.sleep(0.1)

class Plugin(AirflowPlugin):
    name = "late"
    listeners = [Late()]
"""
SENSING = """
from airflow.sdk import DAG, Asset
from quadflow.airflow.git import BranchSensor

for name, outlets in [("early_push", []), ("early_event", [Asset("pushed")])]:
    with DAG(name):
        BranchSensor(task_id="wait", repository={path!r}, poke_interval=1, outlets=outlets, retry_delay=1)
"""
ONTOLOGY = "<urn:classes:{}> a <http://www.w3.org/2002/07/owl#Class> ."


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
    project.write("plugins/late.py", END_LATE)
    project.write("dags/quadflow_dags.py", (files("quadflow") / "starter/dags/quadflow_dags.py").read_text())
    project.write("dags/sensing.py", SENSING.format(path=str(project.root / "repository")))
    project.write("approved.ttl", "<urn:a> <urn:b> <urn:c> .")
    project.spec("approved", kind="map", sources="approved.ttl")
    asks = {"datasets": ["approved"], "to": [{"file": "out/approved.nt"}], "approval": True}
    project.spec("early_answer", kind="publish", schedule="manual", **asks)
    project.write("include/ontologies/a.ttl", ONTOLOGY.format("First"))
    project.spec("classes", kind="derive", datasets=["ontologies"], query="CONSTRUCT WHERE { ?s ?p ?o }")
    with Scheduler(project) as scheduler:
        scheduler.repository = Repository(project.root / "repository")
        scheduler.repository.commit({"a.txt": "a"})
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
    succeeded = wait_for(
        lambda: [run for run in airflow.runs("inbox") if run["state"] == "success"], "the load", pause=1
    )
    loaded = succeeded[0]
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
    assert [request.headers["Authorization"] for request in gateway.requests] == ["Bearer planted"]


def test_editing_an_ontology_wakes_its_readers_and_the_first_start_does_not(airflow):
    project = airflow.project
    airflow.dag("classes")
    assert airflow.task(airflow.finished("quadflow_edits", 1), "ontologies")["state"] == "skipped"
    assert not airflow.runs("classes")
    project.write("new.ttl", ONTOLOGY.format("Second")).replace(project.root / "include/ontologies/a.ttl")
    run = airflow.finished("classes", 1)
    assert (run["run_type"], run["state"]) == ("asset_triggered", "success")
    assert {quad.split()[0] for quad in project.quads("classes")} == {"<urn:classes:Second>"}


def test_an_approval_that_comes_before_the_asking_process_has_ended_counts(airflow):
    airflow.project.run("approved")
    run = airflow.begin("early_answer")
    airflow.wait_for_state(run, "approve", "awaiting_input")
    question = f"dags/early_answer/dagRuns/{quote(run['dag_run_id'])}/taskInstances/approve/-1/hitlDetails"
    airflow.api("PATCH", question, {"chosen_options": ["Approve"]})
    assert airflow.finished("early_answer", 1)["state"] == "success"
    assert (airflow.project.root / "out/approved.nt").exists()


def test_a_push_that_comes_before_the_sensors_process_has_ended_counts(airflow):
    runs = [airflow.begin(dag_id) for dag_id in ("early_push", "early_event")]
    for run in runs:
        airflow.wait_for_state(run, "wait", "deferred")
    tip = airflow.repository.commit({"a.txt": "b"})
    ends = [airflow.finished(run["dag_id"], 1)["state"] for run in runs]
    airflow.project.write("early_push.woken", "")
    assert (ends, [airflow.returned(run, "wait") for run in runs]) == (["success"] * 2, [tip] * 2)
    assert airflow.task(runs[0], "wait")["try_number"] == 1 and airflow.events("early_event")
