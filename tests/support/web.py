"""Airflow's real web server around a test project, with users of several kinds."""

import os

from support.needs import REPOSITORY
from support.scheduler import Scheduler

# A viewer reads every DAG and an editor may change them too. The guest may do both, but not to DAGs named secret*.
USERS = {"admin": "admin", "viewer": "viewer", "editor": "user", "guest": "user"}


class WebServer(Scheduler):
    def __init__(self, project, services=("api-server",)):
        super().__init__(project, follows_edits="scheduler" in services)
        self.services = services

    def environment(self):
        return super().environment() | {
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": ",".join(f"{name}:{role}" for name, role in USERS.items()),
            "AIRFLOW__CORE__AUTH_MANAGER": "support.permissions.GuardedSecrets",
            "PYTHONPATH": os.pathsep.join(filter(None, [str(REPOSITORY / "tests"), os.environ.get("PYTHONPATH")])),
        }
