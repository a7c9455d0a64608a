"""A real Airflow around a test project, driven through its REST API."""

import json
from urllib.parse import quote

from quadflow.airflow.launcher import LocalAirflow
from support.servers import free_port, wait_for


class Scheduler(LocalAirflow):
    def __init__(self, project):
        super().__init__(project.settings, free_port())
        self.project = project

    def environment(self):
        return super().environment() | self.project.environment

    def dag(self, dag_id):
        return wait_for(lambda: self.api("GET", f"dags/{dag_id}/details"), f"the DAG {dag_id}", pause=0.5)

    def runs(self, dag_id):
        return self.api("GET", f"dags/{dag_id}/dagRuns?order_by=id&limit=100")["dag_runs"]

    def finished(self, dag_id, number):
        """The DAG's run of this number, from 1, once it has ended."""

        def ended():
            return [run for run in self.runs(dag_id)[number - 1 : number] if run["state"] in ("success", "failed")]

        return wait_for(ended, f"run {number} of {dag_id}", pause=0.5)[0]

    def trigger(self, dag_id, **parameters):
        """Start a run, and return it when it has ended."""
        self.dag(dag_id)
        run_id = self.api("POST", f"dags/{dag_id}/dagRuns", {"logical_date": None, "conf": parameters})["dag_run_id"]
        return self.finished(dag_id, [run["dag_run_id"] for run in self.runs(dag_id)].index(run_id) + 1)

    def tasks(self, run):
        return self.api("GET", f"{self._path(run)}/taskInstances?order_by=map_index")["task_instances"]

    def task(self, run, task_id):
        return next(task for task in self.tasks(run) if task["task_id"] == task_id)

    def log(self, run, task_id, map_index=-1):
        attempt = self.task(run, task_id)["try_number"]
        return json.dumps(
            self.api("GET", f"{self._path(run)}/taskInstances/{task_id}/logs/{attempt}?map_index={map_index}")
        )

    def events(self, dag_id):
        """The asset events that a DAG has sent."""
        return self.api("GET", f"assets/events?source_dag_id={dag_id}&order_by=timestamp")["asset_events"]

    def _path(self, run):
        return f"dags/{run['dag_id']}/dagRuns/{quote(run['dag_run_id'])}"
