"""The services of docker-compose.yaml as processes on loopback. Each has a home and a checkout of its own."""

import json
import os
import shutil
import subprocess
import uuid
from contextlib import ExitStack
from dataclasses import replace

import psycopg

from quadflow.airflow.launcher import free_port
from support import compose, read_only, servers
from support.needs import REPOSITORY, need
from support.postgres import postgres
from support.scheduler import Scheduler

WORKERS = ("worker-1", "worker-2")
MACHINES = ("api-server", "scheduler", "dag-processor", "triggerer", *WORKERS)
_ON_ONE_MACHINE = {
    "AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "0.2",
    "AIRFLOW__DAG_PROCESSOR__PARSING_PROCESSES": "1",
    "AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT": "60",  # Here all machines share a few cores.
}


def launch(airflow, name, command, environment, folder):
    """Start one of an Airflow's processes, which cannot write to what is read-only."""
    with (airflow.home / f"{name}.log").open("wb") as log:
        airflow.processes[name] = subprocess.Popen(
            [*read_only.OBEYING_MODES, *command],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    return airflow.processes[name]


class Cluster(Scheduler):
    def __init__(self, project, folder):
        super().__init__(project)
        self.home = folder
        self.secrets = compose.new_secrets()
        self._services = compose.services(self.secrets | {"WORKER_TASKS": "1"})

    @property
    def password(self):
        return self.secrets["ADMIN_PASSWORD"]

    def __enter__(self):
        with ExitStack() as cleanup:
            self._start_servers(cleanup)
            cleanup.callback(self._stop)
            self.deploy(*MACHINES, "migrate", "bucket", "triple-store")
            for name in ("bucket", "migrate"):
                assert self._launch(name).wait() == 0, self._log(name).read_text()
                del self.processes[name]
            for name in (*MACHINES, "triple-store"):
                self._launch(name)
            servers.wait_for(lambda: self.is_healthy("api-server"), "the API server", 300, pause=1)
            for worker in WORKERS:
                servers.wait_for(lambda name=worker: self.is_healthy(name), worker, 300, pause=1)
            self._cleanup = cleanup.pop_all()
        return self

    def deploy(self, *machines):
        """Give them the project as it is now."""
        for name in machines:
            (self.home / name / "tmp").mkdir(parents=True, exist_ok=True)
            checkout = read_only.check_out(self.project.root, self.home / name / uuid.uuid4().hex, ["out"])
            read_only.swap(self.home / name / "project", checkout)

    def is_healthy(self, name):
        self.check_alive()
        test = self._service(name)["healthcheck"]["test"]
        command = ["sh", "-c", test if isinstance(test, str) else test[-1]]
        return subprocess.run(command, env=self._environment(name), capture_output=True).returncode == 0

    def workers_of(self, run, task_id):
        """For each shard of a task, the workers that have a log of it."""
        shards = {}
        for worker in WORKERS:
            logs = self.home / worker / f"logs/dag_id={run['dag_id']}/run_id={run['dag_run_id']}/task_id={task_id}"
            for shard in logs.glob("map_index=*"):
                shards.setdefault(shard.name, []).append(worker)
        return shards

    def _start_servers(self, cleanup):
        need(shutil.which("redis-server"), "Redis")
        database = cleanup.enter_context(postgres())
        with psycopg.connect(
            host="127.0.0.1", port=database["port"], user=database["login"], dbname="postgres", autocommit=True
        ) as session:
            session.execute("CREATE ROLE airflow LOGIN")
            session.execute("CREATE DATABASE airflow OWNER airflow")
        redis = free_port()
        command = [*self._services["redis"]["command"], "--bind", "127.0.0.1", "--port", str(redis)]
        cleanup.enter_context(servers.serving(command, redis, cwd=self.home))
        s3 = cleanup.enter_context(servers.s3())
        self._addresses = {
            "api-server:8080": f"127.0.0.1:{self._port}",
            "postgres:5432": f"127.0.0.1:{database['port']}",
            "redis:6379": f"127.0.0.1:{redis}",
            "s3:8333": s3.removeprefix("http://"),
            "triple-store:7878": f"127.0.0.1:{free_port()}",
        }
        self.store_url = f"http://{self._addresses['triple-store:7878']}"
        settings = self._service("scheduler")["environment"]
        self.project.connect("storage", **json.loads(settings["AIRFLOW_CONN_STORAGE"]))
        self.project.settings = replace(
            self.project.settings, storage=settings["QUADFLOW_STORAGE"], storage_connection="storage"
        )

    def _service(self, name):
        """Its definition, with this machine's addresses and folders in place of the containers'."""
        text = json.dumps(self._services["worker" if name in WORKERS else name])
        for address, local in self._addresses.items():
            text = text.replace(address, local)
        for folder, local in {"/project": "project", "/data": "data", "/dev/shm": "tmp"}.items():
            text = text.replace(f'"{folder}', f'"{self.home / name / local}')
        return json.loads(text)

    def _environment(self, name):
        home = self.home / name
        return {
            **_ON_ONE_MACHINE,
            **self.project.environment,
            **self._service(name).get("environment", {}),
            **dict.fromkeys(["HOME", "AIRFLOW_HOME"], str(home)),
            "TMPDIR": str(home / "tmp"),
            "HOSTNAME": name,
            "PATH": os.pathsep.join([str(servers.BIN), str(REPOSITORY / "deploy"), os.environ["PATH"]]),
            "AIRFLOW__API__HOST": "127.0.0.1",
            "AIRFLOW__API__PORT": str(self._port),
        }

    def _launch(self, name):
        named = ["--celery-hostname", f"celery@{name}"] if name in WORKERS else []
        return launch(self, name, [*self._service(name)["command"], *named], self._environment(name), self.home / name)
