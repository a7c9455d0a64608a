"""The Airflow task that waits for the console."""

from typing import Any

import requests
from airflow.providers.http.sensors.http import HttpSensor
from airflow.sdk import Context as TaskContext

from quadflow.airflow.connections import from_airflow
from quadflow.airflow.operators import StepOperator, retried_if_transient
from quadflow.errors import TransientError
from quadflow.kinds.latc.spec import FRONT_PAGE_ERRORS, WAIT_SECONDS, LatcSpec
from quadflow.remote.retries import TRANSIENT_STATUSES
from quadflow.runtime.registry import open_specs


class ConsoleSensor(HttpSensor, StepOperator):
    """Waits for the console for as long as the parameter `wait_seconds` says, and holds no worker between pokes.

    The HTTP provider does the waiting if the console has a connection. Then the step makes sure that the answer is a
    console's, and starts the run. Without a connection, the step itself is repeated.
    """

    def __init__(self, **options: Any) -> None:
        fixed: dict[str, Any] = {"endpoint": "", "mode": "reschedule", "deferrable": False}
        super().__init__(**options | fixed)

    def execute(self, context: TaskContext) -> Any:
        self.timeout = context["params"][WAIT_SECONDS]
        self.poke_interval = min(max(self.timeout / 60, 2), 60)
        return super().execute(context)

    def poke(self, context: TaskContext) -> bool:
        try:
            if (conn_id := self._provider_connection()) and not self._is_up(conn_id, context):
                return False
            StepOperator.execute(self, context)
        except TransientError as error:
            self.log.info("Not there yet: %s", error)
            return False
        return True

    def _provider_connection(self) -> str | None:
        """The console's connection, unless it has a path where the provider would put a protocol or before a port."""
        with retried_if_transient():
            model = open_specs(self.settings.project, self.settings.environment).outline(self.spec_name).model
            if not isinstance(model, LatcSpec) or not model.console:
                return None
            connection = from_airflow(model.console)
        has_path = "/" in (connection.host or "").rpartition("://")[2]
        is_understood = connection.schema in (None, "http", "https") and not (has_path and connection.port)
        return model.console if is_understood and connection.conn_type == "http" else None

    def _is_up(self, conn_id: str, context: TaskContext) -> bool:
        self.http_conn_id = conn_id
        self.extra_options = {"check_response": False, "allow_redirects": False, "timeout": 30}
        self.response_check = _has_answered
        try:
            return bool(HttpSensor.poke(self, context))
        except requests.exceptions.SSLError:  # Waiting will not help, and the step says why.
            return True
        except (requests.ConnectionError, requests.Timeout):  # The library's message would quote the whole address.
            self.log.info("Not there yet: the connection was refused or timed out.")
            return False


def _has_answered(response: requests.Response) -> bool:
    return response.status_code in FRONT_PAGE_ERRORS or response.status_code not in TRANSIENT_STATUSES
