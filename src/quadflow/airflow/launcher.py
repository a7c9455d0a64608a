"""A private Airflow for one project: SQLite and the LocalExecutor, on loopback."""

import fcntl
import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any, Self

import psutil
import requests

from quadflow.core.connections import Connection, undefined
from quadflow.core.settings import LOCAL_FOLDER, Settings
from quadflow.errors import QuadflowError, UsageError

USER = "admin"
_DAG_FILE = "quadflow_dags.py"
_PLUGIN_FILE = "quadflow_plugin.py"
_TUNING = {
    "CORE__LOAD_EXAMPLES": "False",
    "CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
    "CORE__PARALLELISM": "4",
    "CORE__MIN_SERIALIZED_DAG_UPDATE_INTERVAL": "0",
    "SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "0.1",
    "DAG_PROCESSOR__REFRESH_INTERVAL": "5",
    "DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "10",
    "DAG_PROCESSOR__PARSING_PROCESSES": "1",
    # All services share this machine with the tasks, and Airflow's limits would fail tasks whenever it is busy.
    "WORKERS__EXECUTION_API_TIMEOUT": "60",
    "CORE__DAGBAG_IMPORT_TIMEOUT": "120",
    "DAG_PROCESSOR__DAG_FILE_PROCESSOR_TIMEOUT": "180",
}
_START_SECONDS = 300
# With Python's own threshold, a seventh of a service's start goes into collecting garbage that is not there.
_RUN_AIRFLOW = "import gc; gc.set_threshold(50_000); from airflow.__main__ import main; main()"
_PRINT_CONNECTION = """
import sys
from airflow.secrets.metastore import MetastoreBackend
found = MetastoreBackend().get_connection(sys.argv[1])
print()
print(found.as_json() if found else "null")
"""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


class LocalAirflow:
    """Runs inside a `with` block. Its files are in `.quadflow/airflow/` of the project."""

    services: tuple[str, ...] = ("api-server", "execution-api", "scheduler", "dag-processor", "triggerer")
    stop_seconds = 15

    def __init__(self, settings: Settings, port: int = 8080) -> None:
        self.home = settings.project / LOCAL_FOLDER / "airflow"
        self.url = f"http://127.0.0.1:{port}"
        self._settings = settings
        self._port = port
        self._tasks_port = free_port()
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self._cleanup = ExitStack()
        self._session = requests.Session()
        self._session.trust_env = False  # A proxy has no business with loopback.

    @property
    def password(self) -> str:
        return str(json.loads(self._passwords.read_text())[USER])

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            self._claim(cleanup)
            cleanup.callback(self._stop)
            self._prepare()
            for service in self.services:
                self._start(service)
            self._wait_until_healthy()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def check_alive(self) -> None:
        for name, process in self.processes.items():
            if process.poll() is not None:
                raise QuadflowError(f"Airflow's {name} stopped. See {self._log(name)}")

    def serve_forever(self) -> None:
        while True:
            self.check_alive()
            time.sleep(1)

    def api(self, method: str, path: str, body: Any = None) -> Any:
        """Call Airflow's REST API as the administrator. None stands for 404."""
        if "Authorization" not in self._session.headers:
            login = self._session.post(
                f"{self.url}/auth/token", json={"username": USER, "password": self.password}, timeout=60
            )
            self._session.headers["Authorization"] = f"Bearer {login.json()['access_token']}"
        # The server drops idle connections, and a request sent at that moment would be lost.
        response = self._session.request(
            method, f"{self.url}/api/v2/{path}", json=body, headers={"Connection": "close"}, timeout=60
        )
        if not response.ok and response.status_code != 404:
            raise QuadflowError(f"Airflow answered {method} {path} with {response.status_code}: {response.text[:500]}")
        return response.json() if response.ok and response.content else None

    def connection(self, conn_id: str) -> Connection:
        """A connection that was saved in this Airflow, whether or not it is running."""
        if not (self.home / "airflow.db").exists():
            raise undefined(conn_id)
        command = [sys.executable, "-P", "-c", _PRINT_CONNECTION, conn_id]
        done = subprocess.run(command, env=self.environment(), capture_output=True, text=True, check=False)
        if done.returncode:
            raise QuadflowError(f"Could not read the connection {conn_id!r} from {self.home / 'airflow.db'}.")
        if fields := json.loads(done.stdout.splitlines()[-1]):
            return Connection.from_fields(conn_id, fields)
        raise undefined(conn_id)

    def environment(self) -> dict[str, str]:
        """The services' environment. The caller's may tune Airflow, but not point it at another database or address."""
        storage = self._settings.storage
        fixed = {
            # SQLite gives up waiting for another writer after 5 seconds, which a busy machine can exceed.
            "DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{self.home / 'airflow.db'}?timeout=60",
            "CORE__EXECUTOR": "LocalExecutor",
            "CORE__DAGS_FOLDER": str(self._folder("dags", _DAG_FILE)),
            "CORE__PLUGINS_FOLDER": str(self._folder("plugins", _PLUGIN_FILE)),
            "CORE__AUTH_MANAGER": "airflow.api_fastapi.auth.managers.simple.simple_auth_manager.SimpleAuthManager",
            "CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(self._passwords),
            "CORE__EXECUTION_API_SERVER_URL": self._tasks_url,
            "API__HOST": "127.0.0.1",
            "API__PORT": str(self._port),
            "API__BASE_URL": self.url,
        }
        return {
            **{f"AIRFLOW__{key}": value for key, value in _TUNING.items()},
            **os.environ,
            **{f"AIRFLOW__{key}": value for key, value in fixed.items()},
            "AIRFLOW_HOME": str(self.home),
            "AIRFLOW_CONFIG": str(self.home / "airflow.cfg"),
            "QUADFLOW_PROJECT": str(self._settings.project),
            "QUADFLOW_CACHE": str(self._settings.cache_folder),
            "QUADFLOW_STORAGE": storage if "://" in storage else str(Path(storage).absolute()),
            "NO_PROXY": ",".join(filter(None, ["127.0.0.1", os.environ.get("NO_PROXY")])),
        }

    @property
    def _tasks_url(self) -> str:
        return f"http://127.0.0.1:{self._tasks_port}/execution/"

    @property
    def _passwords(self) -> Path:
        return self.home / "passwords.json"

    def _folder(self, name: str, file: str) -> Path:
        """The folder of DAGs or plugins: the project's if quadflow's file is in it, or else the generated one."""
        return (self._settings.project if (self._settings.project / name / file).is_file() else self.home) / name

    def _log(self, name: str) -> Path:
        return self.home / f"{name}.log"

    def _claim(self, cleanup: ExitStack) -> None:
        try:
            socket.create_server(("127.0.0.1", self._port)).close()
        except OSError as error:
            cause = os.strerror(error.errno or 0).lower()
            raise UsageError(f"Cannot listen on port {self._port}: {cause}. Choose another with --port.") from error
        self.home.mkdir(parents=True, exist_ok=True, mode=0o700)  # It holds the login, and the key to the connections.
        try:
            fcntl.flock(cleanup.enter_context((self.home / "lock").open("w")), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError("This project's Airflow is running already.") from None

    def _prepare(self) -> None:
        (self.home / ".gitignore").write_text("*\n")
        for folder, file in [("dags", _DAG_FILE), ("plugins", _PLUGIN_FILE)]:
            shutil.rmtree(self.home / folder, ignore_errors=True)
            (self.home / folder).mkdir()
            (self.home / folder / file).write_bytes(files("quadflow").joinpath("starter", folder, file).read_bytes())
        for plugin in (self._settings.project / "plugins").glob("*"):  # Airflow reads only one folder of plugins.
            if plugin.name != _PLUGIN_FILE:
                (self.home / "plugins" / plugin.name).symlink_to(plugin)
        if not self._passwords.exists():
            self._passwords.touch(mode=0o600)
            self._passwords.write_text(json.dumps({USER: secrets.token_urlsafe(12)}))
        migrated = self.home / f"migrated-{version('apache-airflow')}"
        if not (migrated.exists() and (self.home / "airflow.db").exists()):
            if self._start("db").wait():
                raise QuadflowError(f"Could not set up Airflow's database. See {self._log('db')}")
            del self.processes["db"]
            migrated.touch()

    def _arguments(self, name: str) -> list[str]:
        return {
            "db": ["db", "migrate"],
            # In one process these two deadlock on SQLite: the audit log waits for its lock in the event loop, which
            # a task's request needs in order to release that lock.
            "api-server": ["api-server", "--apps", "core"],
            "execution-api": ["api-server", "--apps", "execution", "--port", str(self._tasks_port)],
            # Their log servers would listen on every interface. Logs are read from disk instead.
            "scheduler": ["scheduler", "--skip-serve-logs"],
            "triggerer": ["triggerer", "--skip-serve-logs"],
            "dag-processor": ["dag-processor"],
        }[name]

    def _start(self, name: str) -> subprocess.Popen[bytes]:
        with self._log(name).open("wb") as log:
            self.processes[name] = subprocess.Popen(
                [sys.executable, "-P", "-c", _RUN_AIRFLOW, *self._arguments(name)],
                env=self.environment(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        return self.processes[name]

    def _wait_until_healthy(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while time.monotonic() < deadline:
            self.check_alive()
            with suppress(requests.RequestException):
                if "execution-api" in self.processes:
                    self._session.get(f"{self._tasks_url}health", timeout=10).raise_for_status()
                health = self._session.get(f"{self.url}/api/v2/monitor/health", timeout=10).json()
                parts = health.keys() & {name.replace("-", "_") for name in self.processes}
                if all(health[part]["status"] == "healthy" for part in parts):
                    return
            time.sleep(0.5)
        raise QuadflowError(f"Airflow did not start within {_START_SECONDS} seconds. See the logs in {self.home}")

    def _stop(self) -> None:
        """Stop the services, by force after a while: with tasks in flight Airflow may never exit."""
        family = []
        for process in self.processes.values():
            with suppress(psutil.NoSuchProcess):
                if process.poll() is None:
                    family += [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
                    process.send_signal(signal.SIGTERM)
        deadline = time.monotonic() + self.stop_seconds
        with suppress(KeyboardInterrupt, subprocess.TimeoutExpired):
            for process in self.processes.values():
                process.wait(max(deadline - time.monotonic(), 0))
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        for process in self.processes.values():
            with suppress(ProcessLookupError):  # Children of a service that died by itself are still in its group.
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        self.processes.clear()
