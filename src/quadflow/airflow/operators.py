"""The tasks that a plan is rendered into."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from airflow.sdk import Asset, BaseOperator
from airflow.sdk import Context as TaskContext
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from quadflow.airflow.connections import from_airflow
from quadflow.core.progress import Progress
from quadflow.core.settings import Settings
from quadflow.errors import NotBuiltError, QuadflowError, TransientError
from quadflow.runtime.context import Context
from quadflow.runtime.registry import open_specs
from quadflow.runtime.start import spec_edited
from quadflow.runtime.steps import run_step
from quadflow.specs.plan import Outcome, Status

RESULT = "result"


@contextmanager
def retried_if_transient() -> Iterator[None]:
    """Airflow retries every exception but its own `AirflowFailException`."""
    try:
        yield
    except TransientError:
        raise
    except QuadflowError as error:
        raise AirflowFailException(str(error)) from None


class StepOperator(BaseOperator):
    """Runs the step that it is named after. It returns the shards of the next step, if that fans out."""

    ui_color = "#dbeafe"

    def __init__(self, *, spec_name: str, settings: Settings, shard: int | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.spec_name = spec_name
        self.settings = settings
        self.shard = shard

    def execute(self, context: TaskContext) -> Any:
        with retried_if_transient():
            result = self._run(context)
        if self.shard is not None:
            return None
        context["ti"].xcom_push(RESULT, result)
        if "status" in result:
            self.log.info("%s: %s", result["status"], result["summary"])
        if self.outlets:
            self._announce(context, self.outlets[0], result)
        return result.get("shards")

    def _run(self, context: TaskContext) -> Any:
        specs = open_specs(self.settings.project, self.settings.environment)
        spec = specs.outline(self.spec_name)
        names = [step.name for step in spec.plan.steps]
        if self.task_id not in names:
            raise spec_edited()
        earlier = [step.name for step in spec.plan.steps[: names.index(self.task_id)] if not step.fan_out]
        results = {name: context["ti"].xcom_pull(task_ids=name, key=RESULT) for name in earlier}
        if None in results.values():
            if spec.plan.steps[names.index(self.task_id)].after_failure and self._has_failures(context, earlier):
                raise QuadflowError("An earlier step failed.")
            raise AirflowSkipException("An earlier step was skipped.")
        if self.task_id == names[0]:
            specs.compile(self.spec_name)
        parameters = spec.plan.defaults() | {
            key: value for key, value in context["params"].items() if value is not None
        }
        step_context = Context(
            spec,
            self.settings,
            from_airflow,
            Progress(),
            context["run_id"],
            parameters,
            results=results,
            shard=self.shard or 0,
        )
        try:
            return run_step(spec.plan.steps[names.index(self.task_id)], step_context)
        except NotBuiltError as error:
            # Woken by one dataset before another exists: that one's first commit will wake it again.
            if context["dag_run"].run_type == "asset_triggered":
                raise AirflowSkipException(str(error)) from None
            raise

    def _has_failures(self, context: TaskContext, task_ids: list[str]) -> bool:
        states = context["ti"].get_task_states(self.dag_id, task_ids=task_ids, run_ids=[context["run_id"]])
        return bool({"failed", "upstream_failed"} & set(states[context["run_id"]].values()))

    def _announce(self, context: TaskContext, asset: Asset, outcome: Outcome) -> None:
        """Airflow's own last event says what was announced, so a crash after the commit loses no wake-up."""
        events = list(context["inlet_events"][asset].ascending(False).limit(1))
        announced = (events[0].extra or {}).get("data_id") if events else None
        if not outcome.get("data_id") or outcome["data_id"] == announced:
            raise AirflowSkipException("The data is as last announced, so nothing downstream is woken.")
        context["outlet_events"][asset].extra = {"version": outcome["version"], "data_id": outcome["data_id"]}


class ReportOperator(BaseOperator):
    """Fails the run if parts are held, after the commit has woken what is downstream."""

    ui_color = "#f1f5f9"

    def execute(self, context: TaskContext) -> None:
        (last_step,) = self.upstream_task_ids
        outcome: Outcome | None = context["ti"].xcom_pull(task_ids=last_step, key=RESULT)
        if outcome is None:
            raise AirflowSkipException("The run was skipped.")
        self.log.info("%s: %s", outcome["status"], outcome["summary"])
        if outcome["status"] == Status.HELD:
            raise AirflowFailException(
                "\n".join(["Everything else is committed, but parts are held:", *outcome["held"]])
            )


class BrokenSpecOperator(BaseOperator):
    """Stands in for the steps of a spec with errors."""

    ui_color = "#fecaca"

    def __init__(self, *, errors: str, **options: Any) -> None:
        super().__init__(**options)
        self.errors = errors

    def execute(self, context: TaskContext) -> None:
        raise AirflowFailException(self.errors)
