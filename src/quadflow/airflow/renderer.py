"""Any plan as a DAG."""

import operator
from datetime import timedelta
from functools import reduce
from pkgutil import resolve_name
from typing import Any

from airflow.sdk import DAG, Asset, AssetOrTimeSchedule, CronTriggerTimetable, Param, TriggerRule
from airflow.sdk.definitions.param import ParamsDict
from airflow.sdk.definitions.timetables.simple import OnceTimetable

from quadflow.airflow.operators import BrokenSpecOperator, ReportOperator, StepOperator
from quadflow.airflow.pushes import Pushes
from quadflow.core.markdown import fenced, plain
from quadflow.core.redaction import redacted
from quadflow.core.settings import Settings
from quadflow.errors import SpecError
from quadflow.specs.plan import Parameter
from quadflow.specs.spec import Spec, SpecModel

TAG = "quadflow"
REPORT = "report"
_TASK_DEFAULTS = {
    "owner": TAG,
    "retries": 3,
    "retry_delay": timedelta(seconds=10),
    "retry_exponential_backoff": 3.0,
    "max_retry_delay": timedelta(minutes=10),
}
_PARAMETER_TYPES = {bool: "boolean", int: "integer", float: "number"}
_OPTIONAL_TYPES: dict[type, str] = {str: "string", list: "array", dict: "object"}
_LONGEST_SHOWN = 100_000


def dataset_asset(name: str, prefix: str = "") -> Asset:
    """The asset that has an event whenever a dataset's quads change. Hand-written DAGs can be scheduled on it."""
    return Asset(name=prefix + name, uri=f"quadflow://datasets/{prefix}{name}", group="dataset")


def render(spec: Spec[SpecModel], settings: Settings) -> DAG:
    plan = spec.plan
    description = redacted(spec.model.description or plan.summary)
    inputs = [dataset_asset(name, settings.dag_prefix) for name in plan.reads]
    outputs = [dataset_asset(spec.name, settings.dag_prefix)] if plan.writes_dataset else []
    pushes = Pushes(spec.name, spec.model.push, settings) if spec.model.push else None
    events = (inputs if spec.model.wakes_on_datasets() else []) + ([pushes.asset] if pushes else [])
    dag = DAG(
        settings.dag_prefix + spec.name,
        description=description[:2000],
        doc_md="\n\n".join([plain(description), _listing(spec.document.file, spec.text)]),
        schedule=_schedule(spec.model.schedule, events),
        catchup=False,
        max_active_runs=1,
        tags={TAG, spec.model.kind},
        default_args=_TASK_DEFAULTS,
        auto_register=False,
    )
    previous: Any = None
    for step in plan.steps:
        options: dict[str, Any] = {
            "dag": dag,
            "task_id": step.name,
            "doc_md": step.description,
            "spec_name": spec.name,
            "settings": settings,
        }
        if pushes:
            options["on_failure_callback"] = pushes.forget_tip
            options["on_execute_callback"] = pushes.note_tip if step is plan.steps[0] else None
        operator_class = resolve_name(step.operator) if step.operator else StepOperator
        if step.fan_out:
            previous = operator_class.partial(**options).expand(shard=previous.output)
            continue
        assets = outputs if step is plan.committing else []
        # A fan-out over nothing is skipped, and the steps after it still have to run.
        rule = TriggerRule.ALL_DONE if step.after_failure else TriggerRule.NONE_FAILED
        task = operator_class(**options, inlets=assets, outlets=assets, trigger_rule=rule)
        previous = previous >> task if previous else task
    if plan.writes_dataset:
        previous >> ReportOperator(dag=dag, task_id=REPORT, retries=0, trigger_rule=TriggerRule.NONE_FAILED)
    # Last, or Airflow would copy them into each task as it is made. A running task gets its DAG's anyway.
    dag.params = ParamsDict({parameter.name: _param(parameter) for parameter in plan.parameters})
    return dag


def render_broken(dag_id: str, error: SpecError) -> DAG:
    """An error that escaped would disable every DAG of the file."""
    errors = redacted(str(error))
    dag = DAG(
        dag_id,
        description=f"Broken spec: {errors}"[:2000],
        doc_md=_listing("This spec has errors", errors),
        schedule=None,
        tags={TAG, "broken"},
        auto_register=False,
    )
    BrokenSpecOperator(dag=dag, task_id="broken_spec", owner=TAG, errors=errors, retries=0)
    return dag


def _schedule(stated: str | None, events: list[Asset]) -> Any:
    by_time = None if stated == "manual" else stated
    by_event: Any = reduce(operator.or_, events) if events else None  # A list would wait for all of them to change.
    if not (by_time and events):
        return by_time or by_event
    timetable = OnceTimetable() if by_time == "@once" else CronTriggerTimetable(by_time, timezone="UTC")
    return AssetOrTimeSchedule(timetable=timetable, assets=by_event)


def _param(parameter: Parameter[Any]) -> Param:
    if optional := _OPTIONAL_TYPES.get(type(parameter.default)):  # The form insists on a value unless null is allowed.
        return Param(parameter.default or None, parameter.description, type=["null", optional])
    return Param(parameter.default, parameter.description, type=_PARAMETER_TYPES[type(parameter.default)])


def _listing(title: str, text: str) -> str:
    return f"**{plain(title)}**\n\n{fenced(redacted(text)[:_LONGEST_SHOWN].rstrip(), 'yaml')}"
