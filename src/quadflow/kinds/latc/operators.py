"""The Airflow task that waits for the console."""

from typing import Any

from airflow.providers.http.sensors.http import HttpSensor
from airflow.sdk import Context as TaskContext

from quadflow.airflow.operators import StepOperator
from quadflow.errors import TransientError


class ConsoleSensor(HttpSensor, StepOperator):
    """Repeats its step until the console answers, for as long as the parameter `wait_seconds` says.

    The step makes the request, because the provider's own poke needs a connection and fails when that is refused,
    which is the very thing to wait out. Between pokes the task holds no worker.
    """

    def __init__(self, **options: Any) -> None:
        fixed: dict[str, Any] = {"endpoint": "", "mode": "reschedule", "deferrable": False}
        super().__init__(**options | fixed)

    def execute(self, context: TaskContext) -> Any:
        self.timeout = context["params"]["wait_seconds"]
        self.poke_interval = min(max(self.timeout / 60, 2), 60)
        return super().execute(context)

    def poke(self, context: TaskContext) -> bool:
        try:
            StepOperator.execute(self, context)
        except TransientError as error:
            self.log.info("Not there yet: %s", error)
            return False
        return True
