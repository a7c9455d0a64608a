"""Approval, the trigger form and a failing target, on a real scheduler."""

import json
import subprocess
import sys
from urllib.parse import quote

import pytest

from support.projects import Project
from support.scheduler import Scheduler
from support.stores import StoreProxy, canonical, hold, numbered

pytestmark = pytest.mark.slow

TRICKY = ':a :p "``` {{ 1 / 0 }} <script>" .'


@pytest.fixture(scope="module")
def store(oxigraph):
    with StoreProxy("oxigraph", oxigraph) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def airflow(tmp_path_factory, store):
    project = Project(tmp_path_factory.mktemp("published"))
    for name, keys in {
        "asks": {"to": {"file": "asks.nt"}, "approval": True},
        "two": {"to": [{"store": "saved", "graph": store.graph()}, {"file": "two.nt"}]},
    }.items():
        hold(project, numbered(range(10)), f"{name}_data")
        project.spec(name, kind="publish", schedule="manual", datasets=f"{name}_data", **keys)
    with Scheduler(project) as scheduler:
        saved = store.connection() | {"connection_id": "saved", "extra": '{"product": "oxigraph"}'}
        scheduler.api("POST", "connections", saved)
        yield scheduler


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
