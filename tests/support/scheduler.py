"""A real Airflow around a test project, driven through its REST API."""

import json
from urllib.parse import quote

import requests

from quadflow.airflow.launcher import USER, LocalAirflow, free_port
from support.servers import wait_for

_MIGRATED = {}  # What this process's first migration made.


def log_in(url, user, password):
    """A token."""
    answer = requests.post(f"{url}/auth/token", json={"username": user, "password": password}, timeout=60)
    return answer.json()["access_token"]


class Scheduler(LocalAirflow):
    stop_seconds = 0  # Nothing of it is used again, and an orderly end can take as long as a start.

    def __init__(self, project, *, follows_edits=True):
        super().__init__(project.settings, free_port())
        self.follows_edits = follows_edits
        self.project = project
        self._tokens = {}

    def environment(self):
        return super().environment() | self._pace() | self.project.environment

    def password_of(self, user):
        return self.password if user == USER else json.loads(self._passwords.read_text())[user]

    def token(self, user=USER):
        if user not in self._tokens:
            self._tokens[user] = log_in(self.url, user, self.password_of(user))
        return self._tokens[user]

    def ask(self, path, method="GET", user=USER, headers=None, server=None, **options):
        """A request to a route under /quadflow/. With `user=None` it has no login."""
        login = {"Authorization": f"Bearer {self.token(user)}"} if user else {}
        address = f"{server or self.url}/quadflow/{path}"
        return requests.request(method, address, headers=login | (headers or {}), timeout=120, **options)

    def dag(self, dag_id):
        return wait_for(lambda: self.api("GET", f"dags/{dag_id}/details"), f"the DAG {dag_id}", pause=0.5)

    def runs(self, dag_id):
        return self.api("GET", f"dags/{dag_id}/dagRuns?order_by=id&limit=100")["dag_runs"]

    def finished(self, dag_id, number):
        """The DAG's run of this number, from 1, once it has ended."""

        def ended():
            return [run for run in self.runs(dag_id)[number - 1 : number] if run["state"] in ("success", "failed")]

        return wait_for(ended, f"run {number} of {dag_id}", pause=0.5)[0]

    def begin(self, dag_id, **parameters):
        """Start a run, and return it at once."""
        self.dag(dag_id)
        return self.api("POST", f"dags/{dag_id}/dagRuns", {"logical_date": None, "conf": parameters})

    def trigger(self, dag_id, **parameters):
        """Start a run, and return it when it has ended."""
        run_id = self.begin(dag_id, **parameters)["dag_run_id"]
        return self.finished(dag_id, [run["dag_run_id"] for run in self.runs(dag_id)].index(run_id) + 1)

    def tasks(self, run):
        return self.api("GET", f"{self._path(run)}/taskInstances?order_by=map_index")["task_instances"]

    def task(self, run, task_id):
        return next(task for task in self.tasks(run) if task["task_id"] == task_id)

    def wait_for_state(self, run, task_id, state):
        wait_for(lambda: self.task(run, task_id)["state"] == state, f"{task_id} to be {state}", pause=0.5)

    def states(self, run, task_id):
        """Of each shard of a task."""
        return [task["state"] for task in self.tasks(run) if task["task_id"] == task_id]

    def returned(self, run, task_id):
        path = f"{self._path(run)}/taskInstances/{task_id}/xcomEntries/return_value"
        return self.api("GET", f"{path}?deserialize=true")["value"]

    def log(self, run, task_id, map_index=-1, attempt=None):
        attempt = attempt or self.task(run, task_id)["try_number"]
        return json.dumps(
            self.api("GET", f"{self._path(run)}/taskInstances/{task_id}/logs/{attempt}?map_index={map_index}")
        )

    def events(self, dag_id):
        """The asset events that a DAG has sent."""
        return self.api("GET", f"assets/events?source_dag_id={dag_id}&order_by=timestamp")["asset_events"]

    def _pace(self):
        """An idle Airflow at the pace of `quadflow up` takes a quarter of a core from the other tests."""
        return {
            "AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "0.4",
            "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "10" if self.follows_edits else "120",
        }

    def _prepare(self):
        """Migrates once, and copies after that. The configuration goes along, for the keys that the services share."""
        configuration = self.home / "airflow.cfg"
        if _MIGRATED:
            for name, content in _MIGRATED["files"].items():
                (self.home / name).write_bytes(content)
            configuration.write_text(_MIGRATED["configuration"].replace(_MIGRATED["home"], str(self.home)))
        super()._prepare()
        if not _MIGRATED:
            made = [*self.home.glob("airflow.db*"), *self.home.glob("migrated-*")]
            files = {path.name: path.read_bytes() for path in made}
            _MIGRATED.update(files=files, configuration=configuration.read_text(), home=str(self.home))

    def _path(self, run):
        return f"dags/{run['dag_id']}/dagRuns/{quote(run['dag_run_id'])}"
