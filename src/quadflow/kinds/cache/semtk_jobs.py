"""SemTK's specs and jobs, as specs of kind cache and runs of their DAGs."""

import uuid
from dataclasses import dataclass
from typing import Any

from airflow.models.dag import DagModel
from airflow.models.dagrun import DagRun
from airflow.utils.session import create_session
from airflow.utils.types import DagRunTriggeredByType
from sqlalchemy import select

from quadflow.core.messages import excerpt, listing, suggest
from quadflow.errors import UsageError
from quadflow.kinds.cache.jobs import Jobs, Request, run_id_of
from quadflow.kinds.cache.spec import CacheSpec
from quadflow.runtime.registry import open_specs
from quadflow.web.access import Visitor
from quadflow.web.runs import start_run


@dataclass(frozen=True)
class Listed:
    id: str
    name: str
    model: CacheSpec


@dataclass(frozen=True)
class Job:
    status: str
    percent: int
    message: str


def enabled_specs(visitor: Visitor) -> list[Listed]:
    """Those that the visitor may see. They are read anew, since their ids may be in files outside include/specs/."""
    return [
        Listed(spec_id, spec.name, spec.model)
        for spec in open_specs(visitor.workspace.settings.project).valid.values()
        if isinstance(spec.model, CacheSpec) and visitor.may_read(spec.name)
        for spec_id in spec.model.specs(spec.name)
        if not Jobs(visitor.workspace.storage, spec.name).is_disabled(spec_id)
    ]


def find_spec(spec_id: str, visitor: Visitor) -> Listed:
    specs = enabled_specs(visitor)
    found = [spec for spec in specs if spec.id == spec_id]
    if not found:
        raise UsageError(
            f"There is no cache spec {excerpt(spec_id)}.{suggest(spec_id[:200], [own.id for own in specs])}"
        )
    if len(found) > 1:
        raise UsageError(f"The specs {listing(spec.name for spec in found)} all have the id {spec_id!r}. Keep one.")
    return found[0]


def start_job(spec: Listed, conf: dict[str, Any], request: Request, visitor: Visitor) -> str:
    run_id = run_id_of(job_id := str(uuid.uuid4()))
    assert run_id
    Jobs(visitor.workspace.storage, spec.name).save(run_id, request)
    start_run(visitor, spec.name, conf | {"spec_id": spec.id}, run_id, DagRunTriggeredByType.REST_API)
    return job_id


def find_job(job_id: str, visitor: Visitor) -> Job:
    workspace, run_id = visitor.workspace, run_id_of(job_id)
    with create_session() as session:
        runs = session.scalars(select(DagRun).where(DagRun.run_id == run_id).order_by(DagRun.id)) if run_id else ()
        run = next((own for own in runs if own.dag_id.startswith(workspace.settings.dag_prefix)), None)
        name = run.dag_id.removeprefix(workspace.settings.dag_prefix) if run else ""
        if not run or not run_id or not visitor.may_read(name):
            raise UsageError(f"There is no job {excerpt(job_id)}.")
        state, tasks = run.state, {task.task_id: task.state for task in run.get_task_instances(session=session)}
        dag = DagModel.get_current(run.dag_id, session=session)
        is_paused = bool(dag and dag.is_paused)
    message = Jobs(workspace.storage, name).message(run_id)
    if state == "success":
        return Job("Success", 100, message or "")
    if state == "failed":
        failed = listing(task for task, own in tasks.items() if own == "failed") or "The run"
        return Job("Failure", 100, message or f"{failed} failed. See its log in Airflow.")
    done = sum(own in ("success", "skipped") for own in tasks.values())
    doing = next((f"Running {task}" for task, own in tasks.items() if own == "running"), "Waiting for Airflow")
    if "up_for_retry" in tasks.values():
        doing = f"Will try again. {message or ''}".strip()
    return Job("InProgress", min(100 * done // max(len(tasks), 1), 99), "The DAG is paused" if is_paused else doing)
