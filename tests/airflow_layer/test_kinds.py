"""What kinds ask of a real scheduler beyond plain steps: fan-outs, waiting for a console, and approval."""

import json
import subprocess
import sys
from urllib.parse import quote

import pytest

from support.latc import CONSOLE_KEY, RESULTS, Platform, towns_spec
from support.links import linked, triples
from support.projects import Project
from support.scheduler import Scheduler
from support.servers import Stub
from support.stores import StoreProxy, canonical, hold, numbered

pytestmark = pytest.mark.slow

TRICKY = ':a :p "``` {{ 1 / 0 }} <script>" .'
LOSE_ONE_SPEC = """
from airflow.sdk.exceptions import AirflowFailException
from quadflow.airflow.operators import StepOperator

run = StepOperator._run

def die_on_the_last(self, context):
    if self.task_id == "run" and self.shard == 2:
        raise AirflowFailException("lost")
    return run(self, context)

StepOperator._run = die_on_the_last
"""


@pytest.fixture(scope="module")
def platform():
    with Stub() as stub:
        yield Platform(stub)


@pytest.fixture(scope="module")
def store(oxigraph):
    with StoreProxy("oxigraph", oxigraph) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def airflow(tmp_path_factory, platform, oxigraph, store):
    project = Project(tmp_path_factory.mktemp("kinds"))
    project.environment["QUADFLOW_SHARD_BYTES"] = "3"
    project.write("plugins/faults.py", LOSE_ONE_SPEC)
    for side in "lr":
        project.write(f"{side}.nt", triples({n: {"n": n} for n in range(10)}, side))
    sides = {"source": {"file": "l.nt"}, "target": {"file": "r.nt"}}
    project.spec("links", kind="link", **sides, rule={"metric": "num", "path": "ex:n"})
    project.write("runtime.conf", platform.config)
    project.spec("runtime", kind="latc", config="runtime.conf", wait_seconds=120, allow_hosts=oxigraph)
    project.connect("console", conn_type="http", host=f"{platform.stub.url}/quiet", password=CONSOLE_KEY)
    project.spec("connected", kind="latc", console="console", options={"RESULTS_HOST": RESULTS}, wait_seconds=120)
    for name, keys in {
        "asks": {"to": {"file": "asks.nt"}, "approval": True},
        "two": {"to": [{"store": "saved", "graph": store.graph()}, {"file": "two.nt"}]},
    }.items():
        hold(project, numbered(range(10)), f"{name}_data")
        project.spec(name, kind="publish", schedule="manual", datasets=f"{name}_data", **keys)
    with Scheduler(project, follows_edits=False) as scheduler:
        saved = store.connection() | {"connection_id": "saved", "extra": '{"product": "oxigraph"}'}
        scheduler.api("POST", "connections", saved)
        yield scheduler


def test_a_large_job_fans_out(airflow):
    run = airflow.trigger("links")
    assert run["state"] == "success" and airflow.states(run, "score") == ["success"] * 3
    assert linked(airflow.project) == {(str(n), str(n)) for n in range(10)}


def test_the_runtime_waits_for_the_console_and_outlives_failed_specs(airflow, platform, oxigraph):
    platform.add("A good one", towns_spec(oxigraph, password="planted"))
    platform.add("Broken", "<Silk>")
    platform.add("Lost with its worker", towns_spec(oxigraph))
    answers = [(503, {}, "")]
    platform.stub.routes["/console"] = lambda _: answers.pop() if answers else ""
    run = airflow.trigger("runtime")
    assert run["state"] == "success" and airflow.states(run, "run") == ["success", "failed", "failed"]
    assert [request.path for request in platform.stub.requests[:3]] == ["/console", "/console", "/console/api/tasks"]
    assert "Rescheduling" in airflow.log(run, "wait", attempt=1)  # The refusal was waited out, not failed on.
    assert [only["size"] for (only,) in platform.notifications.values()] in ([2, -1, -1], [-1, 2, -1])
    assert "without a result" in platform.notifications["Lost with its worker"][0]["message"]
    assert len(platform.graphs) == 1 and "planted" not in airflow.log(run, "run", 0)


def test_a_console_that_stays_down_fails_the_run(airflow, platform):
    platform.stub.routes["/console"] = lambda _: (503, {}, "")
    run = airflow.trigger("runtime", wait_seconds=1)
    assert run["state"] == "failed" and airflow.states(run, "wait") == ["failed"]


def test_the_http_provider_waits_for_a_console_with_a_connection(airflow, platform):
    answers = [(503, {}, "")]
    platform.stub.routes["/quiet"] = lambda _: answers.pop() if answers else (400, {}, "")
    platform.stub.routes["/quiet/api/tasks"] = lambda _: {"task": []}
    assert airflow.trigger("connected")["state"] == "success"
    pokes = [request for request in platform.stub.requests if request.path == "/quiet"]
    assert [request.headers["User-Agent"] == "quadflow" for request in pokes] == [False, False, True]


def ask(airflow):
    """Start a run, and return its number and the address of its question."""
    run = airflow.begin("asks")
    run_id = run["dag_run_id"]
    airflow.wait_for_state(run, "approve", "awaiting_input")
    return len(airflow.runs("asks")), f"dags/asks/dagRuns/{quote(run_id)}/taskInstances/approve/-1/hitlDetails"


def test_the_connection_type_has_a_form_and_a_hook(airflow, store):
    script = "from airflow.sdk import Connection; print(Connection.get('s').get_hook().test_connection())"
    environment = airflow.environment() | {"AIRFLOW_CONN_S": json.dumps(store.connection())}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert "(True, 'The store answers.')" in done.stdout, done.stderr
    forms = airflow.api("GET", "../../ui/connections/hook_meta")
    (form,) = [form for form in forms if form["connection_type"] == "triple_store"]
    assert "virtuoso" in form["extra_fields"]["product"]["schema"]["enum"]


def test_approval_shows_the_difference_and_publishes_what_was_shown(airflow):
    project, file = airflow.project, airflow.project.root / "asks.nt"
    number, question = ask(airflow)
    airflow.api("PATCH", question, {"chosen_options": ["Reject"]})
    assert airflow.task(airflow.finished("asks", number), "report")["state"] == "skipped"
    assert not file.exists()

    project.run("asks", approved=True)
    hold(project, numbered(range(1, 10)) + TRICKY, "asks_data")
    shown = project.export("asks_data")
    number, question = ask(airflow)
    details = airflow.api("GET", question)
    assert details["body"].startswith(f"````diff\nasks.nt: 1 triple to add, 1 to remove\n- {numbered([0])}+ ")
    assert "{{ 1 / 0 }}" in details["body"] and not details["params"]
    hold(project, numbered(range(50)), "asks_data")
    airflow.api("PATCH", question, {"chosen_options": ["Approve"]})
    assert airflow.finished("asks", number)["state"] == "success"
    assert file.read_text() == shown

    project.run("asks", approved=True)
    assert airflow.task(airflow.trigger("asks"), "report")["state"] == "success"  # Nothing new, so nobody is asked.


def test_a_cleared_run_cannot_get_other_data_approved_under_its_old_question(airflow):
    hold(airflow.project, numbered(range(60)), "asks_data")
    number, _ = ask(airflow)
    hold(airflow.project, numbered(range(70)), "asks_data")
    run_id = airflow.runs("asks")[number - 1]["dag_run_id"]
    airflow.api("POST", f"dags/asks/dagRuns/{quote(run_id)}/clear", {"dry_run": False})
    run = airflow.finished("asks", number)
    assert run["state"] == "failed"
    assert "changed since this run first asked" in airflow.log(run, "approve")


def test_a_failing_target_blocks_no_other_and_the_form_overrides_the_guard(airflow, store):
    project = airflow.project
    store.fault = lambda call: (403, {}, "no")
    run = airflow.trigger("two")
    assert run["state"] == "failed"
    assert airflow.states(run, "send") == ["failed", "success"]
    assert "1 of 2 targets failed" in airflow.log(run, "report")
    assert (project.root / "two.nt").read_text() == numbered(range(10))

    store.fault = lambda call: None
    hold(project, numbered(range(5)), "two_data")
    run = airflow.trigger("two")
    assert run["state"] == "failed"
    assert "from 10 triples to 5" in airflow.log(run, "check")
    assert airflow.trigger("two", allow_shrink=True)["state"] == "success"
    assert store.triples(store.graph()) == canonical(numbered(range(5)))
