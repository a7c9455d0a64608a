"""Two web servers of one Airflow, with FAB's auth manager. There is no scheduler, so runs stay queued."""

import os
import secrets
import subprocess
from contextlib import suppress

import requests

from quadflow.airflow.launcher import USER, LocalAirflow, free_port
from support.needs import REPOSITORY
from support.scheduler import Scheduler
from support.servers import BIN, wait_for


def install_fab(folder):
    """Apart from the other tests' packages: it needs an older dateutil, and Airflow would load it in each process."""
    pins = REPOSITORY / "tests/cluster/fab.txt"
    options = ["--quiet", "--compile-bytecode", "--no-deps", "--python", BIN / "python", "--target", folder]
    subprocess.run([BIN / "uv", "pip", "install", *options, "--requirement", pins], check=True)
    return folder


class FabServers(Scheduler):
    services = ("api-server",)
    password = secrets.token_urlsafe(12)  # Of every user.

    def __init__(self, project, packages):
        super().__init__(project)
        self._packages = packages
        self._second_port = free_port()
        self.urls = [self.url, f"http://127.0.0.1:{self._second_port}"]

    def environment(self):
        return super().environment() | {
            "AIRFLOW__CORE__AUTH_MANAGER": "airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager",
            "AIRFLOW__FAB__AUTH_RATE_LIMITED": "False",
            "AWS_EC2_METADATA_DISABLED": "true",
            "PYTHONPATH": os.pathsep.join(filter(None, [str(self._packages), os.environ.get("PYTHONPATH")])),
        }

    def password_of(self, user):
        return self.password

    def add_user(self, name, permissions):
        """With a role of their own. A permission is a pair of an action and a resource."""
        actions = [{"action": {"name": action}, "resource": {"name": resource}} for action, resource in permissions]
        person = {"username": name, "first_name": name, "last_name": name, "email": f"{name}@example.org"}
        for path, body in [
            ("roles", {"name": name, "actions": actions}),
            ("users", person | {"password": self.password, "roles": [{"name": name}]}),
        ]:
            login = {"Authorization": f"Bearer {self.token()}"}
            answer = requests.post(f"{self.url}/auth/fab/v1/{path}", json=body, headers=login, timeout=120)
            assert answer.ok, answer.text

    def start_second(self):
        """Only after the first, since each writes FAB's built-in roles as it starts."""

        def is_healthy():
            self.check_alive()
            with suppress(requests.RequestException):
                return requests.get(f"{self.urls[1]}/api/v2/monitor/health", timeout=10).ok

        self._start("second-api-server")
        wait_for(is_healthy, "the second web server", 300)

    def _prepare(self):
        LocalAirflow._prepare(self)  # The database that other tests share lacks FAB's tables.
        for name in ("administrator", "dags"):
            assert self._start(name).wait() == 0, self._log(name).read_text()
            del self.processes[name]

    def _arguments(self, name):
        person = ["--username", USER, "--firstname", USER, "--lastname", USER, "--email", f"{USER}@example.org"]
        return {
            "administrator": ["users", "create", *person, "--role", "Admin", f"--password={self.password}"],
            "dags": ["dags", "reserialize"],
            "second-api-server": ["api-server", "--apps", "core", "--port", str(self._second_port)],
        }.get(name) or super()._arguments(name)
