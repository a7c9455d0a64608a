"""From a push to an answer, on a real scheduler."""

from importlib.resources import files
from urllib.parse import urlencode

import pytest

from support.projects import Project
from support.repositories import Repository, push_payload, saying, signed
from support.scheduler import Scheduler
from support.servers import wait_for

pytestmark = pytest.mark.slow

SECRET = "It's a Secret to Everybody"
NEVER = {"poll_seconds": 3600}
# While the file `gate` exists, a conversion says that it has begun and waits. The file `outage` fails it once.
GATED = """
import os, pathlib, time
from quadflow.errors import TransientError

def convert(content, path):
    gate = pathlib.Path(os.environ["QUADFLOW_PROJECT"], "gate")
    if gate.with_name("outage").exists():
        gate.with_name("outage").unlink()
        raise TransientError("A service is down.")
    while gate.exists():
        gate.with_name("waiting").touch()
        time.sleep(0.1)
    return content
"""
NO_RETRIES = """
if "dag:polled" in globals():
    globals()["dag:polled"].get_task("fetch").retries = 0
"""
HAND_WRITTEN = """
from airflow.sdk import DAG, task
from quadflow.airflow.git import BranchSensor, branch_asset

with DAG("watching", schedule=branch_asset({path!r}, poll_seconds=1)):
    task(lambda: None, task_id="work")()
with DAG("sensing"):
    BranchSensor(task_id="wait", repository={path!r}, poke_interval=1)
"""


@pytest.fixture(scope="module")
def airflow(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("pushed") / "a project")
    repositories = {name: Repository(project.root / name) for name in ("data", "polled", "other")}
    for repository in repositories.values():
        repository.commit({"a.txt": saying("first")})
    turtle = Repository(project.root / "turtle", "--bare")
    project.write("gated.py", GATED)
    keys = {"kind": "sync", "files": "*.txt", "python": "gated.py:convert"}
    project.spec("data", **keys, repository="data", public=True, on_push=NEVER, turtle_to={"repository": "turtle"})
    project.spec("copy", kind="derive", datasets="data", query="CONSTRUCT WHERE { ?s ?p ?o }")
    project.spec("polled", **keys, repository="polled", on_push={"poll_seconds": 1})
    on_push = {"repository": "other", "secret": "other_secret", **NEVER}
    project.spec("mapped", kind="map", sources=["other/a.txt"], format="ttl", schedule="0 0 29 2 *", on_push=on_push)
    project.connect("other_secret", conn_type="generic", password="another")
    project.write(
        "dags/quadflow_dags.py", (files("quadflow") / "starter/dags/quadflow_dags.py").read_text() + NO_RETRIES
    )
    project.write("dags/by_hand.py", HAND_WRITTEN.format(path=str(project.root / "other")))
    project.environment["QUADFLOW_SHARD_BYTES"] = str(32 << 10)
    with Scheduler(project, follows_edits=False) as scheduler:
        scheduler.repositories = repositories | {"turtle": turtle}
        # The watcher starts the first load by itself.
        wait_for(lambda: visible(scheduler) == ["first"], "the first load")
        # On SQLite, the API server can lock itself out if it logs a user's change while a task reports its state.
        for dag_id in ("data", "copy", "polled", "mapped", "watching"):
            idle(scheduler, dag_id)
        saved = {"connection_id": "quadflow_webhook", "conn_type": "generic", "password": SECRET}
        scheduler.api("POST", "connections", saved)
        yield scheduler


def visible(airflow):
    query = {"query": "SELECT ?o { ?s ?p ?o } ORDER BY ?o", "dataset": "data"}
    answer = airflow.ask("sparql", user=None, params=query)
    return answer.ok and [row["o"]["value"] for row in answer.json()["results"]["bindings"]]


def deliver(airflow, body=None, secret=SECRET, headers=None, **options):
    body = push_payload() if body is None else body
    headers = signed(body, secret, **options) if headers is None else headers
    return airflow.ask("webhook", "POST", None, headers, data=body)


def pushes(airflow, dag_id="data"):
    (asset,) = airflow.api("GET", f"assets?uri_pattern=pushes/{dag_id}")["assets"]
    return airflow.api("GET", f"assets/events?asset_id={asset['id']}")["total_entries"]


def idle(airflow, dag_id="data"):
    """The runs, once all have ended and none is due."""

    def ended():
        queued = airflow.api("GET", f"dags/{dag_id}/assets/queuedEvents")
        runs = airflow.runs(dag_id)
        return not (queued and queued["queued_events"]) and all(run["end_date"] for run in runs) and runs

    return wait_for(ended, f"the runs of {dag_id}", pause=0.5)


def badge(airflow):
    return airflow.ask("badge/data.svg", user=None).text.split("</title>")[0].split(": ")[-1]


def test_a_signed_push_reaches_the_endpoint_the_turtle_and_downstream(airflow):
    airflow.repositories["data"].commit({"a.txt": saying("second")})
    answer = deliver(airflow)
    assert (answer.status_code, answer.json()["specs"]) == (202, ["data"])
    wait_for(lambda: visible(airflow) == ["second"], "the change")
    assert (idle(airflow)[-1]["state"], badge(airflow)) == ("success", "ok")
    assert '"second"' in airflow.repositories["turtle"].files()["a.ttl"]
    wait_for(
        lambda: airflow.project.dataset("copy").current().exists and '"second"' in airflow.project.export("copy"),
        "the derived dataset",
    )


def test_other_deliveries_start_nothing(airflow):
    before = pushes(airflow)
    body = push_payload()
    github_example = {"X-Hub-Signature-256": "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"}
    answers = [
        (401, deliver(airflow, secret="wrong")),
        (401, deliver(airflow, secret="")),
        (401, deliver(airflow, headers={})),
        (401, deliver(airflow, body + b" ", headers=signed(body, SECRET))),
        (200, deliver(airflow, secret="another")),  # That of a spec which follows another repository.
        (200, deliver(airflow, b"Hello, World!", headers=github_example | {"X-GitHub-Event": "ping"})),
        (200, deliver(airflow, event="issues")),
        (200, deliver(airflow, push_payload("example/elsewhere"))),
        (200, deliver(airflow, push_payload(ref="refs/heads/draft"))),
        (200, deliver(airflow, push_payload(ref="refs/tags/main"))),
        (200, deliver(airflow, push_payload(deleted=True))),
        (400, deliver(airflow, b"[1]")),
        (400, deliver(airflow, b"\xff")),
        (413, deliver(airflow, body + b" " * (25 << 20))),
    ]
    assert [answer.status_code for _, answer in answers] == [status for status, _ in answers]
    assert "larger than 25 MB" in answers[-1][1].text
    assert pushes(airflow) == before


def test_a_burst_during_a_run_makes_one_more_run_which_is_sharded(airflow):
    before, repository = len(idle(airflow)), airflow.repositories["data"]
    gate = airflow.project.write("gate", "")
    repository.commit({"a.txt": saying("third")})
    form = urlencode({"payload": push_payload()}).encode()
    assert deliver(airflow, form, content_type="application/x-www-form-urlencoded").status_code == 202
    wait_for(gate.with_name("waiting").exists, "the run")
    for number in range(3):
        repository.commit({f"{number}.txt": saying(number)})
        assert [deliver(airflow).status_code for _ in range(3)] == [202] * 3
    gate.unlink()
    wait_for(lambda: visible(airflow) == ["0", "1", "2", "third"], "the burst")
    runs = idle(airflow)
    assert len(runs) == before + 2
    assert airflow.states(runs[-1], "load") == ["success"] * 2


def test_a_broken_file_fails_the_report_after_the_rest_has_gone_on(airflow):
    announced = len(airflow.events("data"))
    airflow.repositories["data"].commit({"a.txt": "\noops", "0.txt": None})
    deliver(airflow)
    wait_for(lambda: visible(airflow) == ["1", "2", "third"], "the other file")
    run = idle(airflow)[-1]
    assert (run["state"], badge(airflow), len(airflow.events("data"))) == ("failed", "parts held", announced + 1)
    assert "a.txt: its conversion, line 2" in airflow.log(run, "report")


def test_a_push_without_a_delivery_while_the_dag_is_paused_is_not_lost(airflow):
    before = len(idle(airflow, "polled"))
    airflow.api("PATCH", "dags/polled", {"is_paused": True})
    airflow.repositories["polled"].commit({"a.txt": saying("while paused")})
    assert deliver(airflow, push_payload("example/polled")).status_code == 202
    assert len(airflow.runs("polled")) == before
    airflow.api("PATCH", "dags/polled", {"is_paused": False})
    wait_for(lambda: "while paused" in airflow.project.export("polled"), "the push")
    runs, events = idle(airflow, "polled"), pushes(airflow, "polled")
    assert runs[-1]["state"] == "success"
    airflow.trigger("copy")  # Several polls' time, in which the watcher has to keep quiet.
    assert pushes(airflow, "polled") == events


def test_a_push_whose_run_failed_in_an_outage_gets_another(airflow):
    before = len(idle(airflow, "polled"))
    airflow.project.write("outage", "")
    airflow.repositories["polled"].commit({"a.txt": saying("after all")})
    assert airflow.finished("polled", before + 1)["state"] == "failed"
    wait_for(lambda: "after all" in airflow.project.export("polled"), "another run")


def test_any_spec_and_hand_written_dags_follow_a_branch(airflow):
    before = {dag_id: len(idle(airflow, dag_id)) for dag_id in ("mapped", "watching")}
    assert "0 0 29 2 *" in airflow.dag("mapped")["timetable_summary"]
    run = airflow.begin("sensing")
    airflow.wait_for_state(run, "wait", "deferred")
    tip = airflow.repositories["other"].commit()
    assert deliver(airflow, push_payload("example/other"), "another").json()["specs"] == ["mapped"]
    for dag_id, number in [*before.items(), ("sensing", 0)]:
        assert airflow.finished(dag_id, number + 1)["state"] == "success"
    assert airflow.returned(run, "wait") == tip
