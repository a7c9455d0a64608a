"""Starting the runs of a spec's DAG for a visitor, and seeing how they went."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from airflow.api.common.trigger_dag import trigger_dag
from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity, DagDetails
from airflow.exceptions import DagNotFound
from airflow.models.dag import DagModel
from airflow.models.dagrun import DagRun
from airflow.utils.session import create_session
from airflow.utils.state import TaskInstanceState
from airflow.utils.types import DagRunTriggeredByType, DagRunType
from fastapi import HTTPException
from sqlalchemy import func, select

from quadflow.airflow.renderer import REPORT
from quadflow.errors import ConflictError
from quadflow.web.access import Visitor

_FAILED = [TaskInstanceState.FAILED, TaskInstanceState.UP_FOR_RETRY]


@dataclass(frozen=True)
class RunState:
    spec: str
    state: str
    tasks: dict[str, str | None]  # The state of each task, by its id.
    is_paused: bool


@dataclass(frozen=True)
class LastRun:
    id: str
    state: str
    ended: datetime | None
    has_only_held: bool  # It has committed, and failed only to report that parts are held.


@dataclass(frozen=True)
class DagState:
    is_paused: bool
    run: LastRun | None


def require_may_run(visitor: Visitor, name: str) -> None:
    visitor.require_edit(name)
    assert visitor.user
    dag_id = visitor.workspace.dag_id(name)
    details = DagDetails(id=dag_id, team_name=DagModel.get_team_name(dag_id))
    if not get_auth_manager().is_authorized_dag(
        method="POST", access_entity=DagAccessEntity.RUN, details=details, user=visitor.user
    ):
        raise HTTPException(403, f"You may not run the DAG {dag_id!r}.")


def start_run(
    visitor: Visitor,
    name: str,
    parameters: dict[str, Any] | None = None,
    run_id: str | None = None,
    *,
    by_api: bool = False,
) -> str:
    """Start a run and return its id. While the DAG is paused, the run waits."""
    require_may_run(visitor, name)
    assert visitor.user
    dag_id = visitor.workspace.dag_id(name)
    # One that has not begun yet will see all that this one would.
    if run_id is None and (queued := _queued_run(dag_id, parameters or {})):
        return queued
    # This id has a random ending. That of `trigger_dag` is only the time, which two web servers can share.
    run_id = run_id or DagRun.generate_run_id(run_type=DagRunType.MANUAL, run_after=datetime.now(UTC))
    try:
        run = trigger_dag(
            dag_id,
            triggered_by=DagRunTriggeredByType.REST_API if by_api else DagRunTriggeredByType.UI,
            triggering_user_name=visitor.user.get_name(),
            run_id=run_id,
            conf=parameters,
            replace_microseconds=False,
        )
    except DagNotFound:
        raise ConflictError(f"Airflow has not parsed the DAG {dag_id!r} yet, so no run was started.") from None
    assert run
    return run.run_id


def run_after_change(visitor: Visitor, name: str) -> dict[str, str | None]:
    """The `run_id` of the run that takes up a change, or else the `hindrance`. The change itself stands."""
    try:
        return {"run_id": start_run(visitor, name), "hindrance": None}
    except ConflictError as error:
        return {"run_id": None, "hindrance": str(error)}
    except HTTPException as error:
        return {"run_id": None, "hindrance": f"{error.detail} The change takes effect with the next run."}


def find_run(visitor: Visitor, run_id: str) -> RunState | None:
    """The run of this id among the project's DAGs, if the visitor may see it."""
    prefix = visitor.workspace.settings.dag_prefix
    matching = select(DagRun).where(DagRun.run_id == run_id, DagRun.dag_id.startswith(prefix, autoescape=True))
    with create_session() as session:
        run = session.scalar(matching.order_by(DagRun.id))
        if run is None:
            return None
        tasks = {task.task_id: task.state for task in run.get_task_instances(session=session)}
        dag = DagModel.get_current(run.dag_id, session=session)
        found = RunState(run.dag_id.removeprefix(prefix), run.state, tasks, bool(dag and dag.is_paused))
    return found if visitor.may_read(found.spec) else None


def dag_states(dag_ids: list[str]) -> dict[str, DagState]:
    """Of those DAGs that Airflow has loaded."""
    newest = select(func.max(DagRun.id)).where(DagRun.dag_id.in_(dag_ids)).group_by(DagRun.dag_id)
    with create_session() as session:
        runs = {}
        for run in session.scalars(select(DagRun).where(DagRun.id.in_(newest))):
            failed = run.get_task_instances(state=_FAILED, session=session) if run.state == "failed" else []
            has_only_held = [task.task_id for task in failed] == [REPORT]
            runs[run.dag_id] = LastRun(run.run_id, run.state, run.end_date, has_only_held)
        loaded = select(DagModel).where(DagModel.dag_id.in_(dag_ids), ~DagModel.is_stale)
        return {dag.dag_id: DagState(dag.is_paused, runs.get(dag.dag_id)) for dag in session.scalars(loaded)}


def failed_task(dag_id: str, run_id: str) -> str | None:
    """The path of Airflow's page with the log of a run's failed task, or else of the run once that has ended.

    None for a run by hand, and in the moment between a step recording its failure and Airflow learning of it.
    """
    with create_session() as session:
        run = session.scalar(select(DagRun).where(DagRun.dag_id == dag_id, DagRun.run_id == run_id))
        if run is None:
            return None
        path = f"dags/{quote(dag_id)}/runs/{quote(run_id)}"
        for task in run.get_task_instances(state=_FAILED, session=session):
            return f"{path}/tasks/{quote(task.task_id)}" + (f"/mapped/{task.map_index}" if task.map_index >= 0 else "")
        return path if run.end_date else None


def _queued_run(dag_id: str, parameters: dict[str, Any]) -> str | None:
    with create_session() as session:
        # One that was cleared may repeat only its last tasks.
        queued = select(DagRun).where(DagRun.dag_id == dag_id, DagRun.state == "queued", DagRun.clear_number == 0)
        return next((run.run_id for run in session.scalars(queued) if (run.conf or {}) == parameters), None)
