"""Airflow's real web server around a test project, without a scheduler, and with users of several kinds."""

import json
from functools import cache

import requests

from support.needs import REPOSITORY
from support.scheduler import Scheduler

# A viewer reads every DAG and an editor may change them too. The guest may do both, but not to DAGs named secret*.
USERS = {"admin": "admin", "viewer": "viewer", "editor": "user", "guest": "user"}


class WebServer(Scheduler):
    services = (("api-server",),)

    def environment(self):
        return super().environment() | {
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": ",".join(f"{name}:{role}" for name, role in USERS.items()),
            "AIRFLOW__CORE__AUTH_MANAGER": "support.permissions.GuardedSecrets",
            "PYTHONPATH": str(REPOSITORY / "tests"),
        }

    @cache  # noqa: B019
    def token(self, user="admin"):
        login = {"username": user, "password": json.loads(self._passwords.read_text())[user]}
        return requests.post(f"{self.url}/auth/token", json=login, timeout=60).json()["access_token"]

    def ask(self, path, method="GET", user="admin", headers=None, **options):
        """A request to a route under /quadflow/. With `user=None` it has no login."""
        login = {"Authorization": f"Bearer {self.token(user)}"} if user else {}
        address = f"{self.url}/quadflow/{path}"
        return requests.request(method, address, headers=login | (headers or {}), timeout=120, **options)
