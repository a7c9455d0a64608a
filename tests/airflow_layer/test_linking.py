"""Links and the LATC runtime on a real scheduler."""

import pytest

from support.latc import CONSOLE_KEY, RESULTS, Platform, towns_spec
from support.links import linked, triples
from support.projects import Project
from support.scheduler import Scheduler
from support.servers import Stub

pytestmark = pytest.mark.slow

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
def airflow(tmp_path_factory, platform, oxigraph):
    project = Project(tmp_path_factory.mktemp("linking"))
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
    with Scheduler(project) as scheduler:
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
