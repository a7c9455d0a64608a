"""Starting the runs of a spec's DAG for a visitor, and seeing how they went."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from airflow.api.common.trigger_dag import trigger_dag
from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity, DagDetails
from airflow.exceptions import DagNotFound
from airflow.models.dag import DagModel
from airflow.models.dagrun import DagRun
from airflow.utils.session import create_session
from airflow.utils.types import DagRunTriggeredByType, DagRunType
from fastapi import HTTPException
from sqlalchemy import func, select

from quadflow.errors import ConflictError
from quadflow.web.access import Visitor


@dataclass(frozen=True)
class RunState:
    spec: str
    state: str
    tasks: dict[str, str | None]  # The state of each task, by its id.
    is_paused: bool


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


def last_runs(dag_ids: list[str]) -> dict[str, dict[str, Any]]:
    """The newest run of each DAG that has one, as the pages show it."""
    newest = select(func.max(DagRun.id)).where(DagRun.dag_id.in_(dag_ids)).group_by(DagRun.dag_id)
    with create_session() as session:
        paused = set(session.scalars(select(DagModel.dag_id).where(DagModel.dag_id.in_(dag_ids), DagModel.is_paused)))
        return {
            run.dag_id: {"id": run.run_id, "state": run.state, "ended": run.end_date, "is_paused": run.dag_id in paused}
            for run in session.scalars(select(DagRun).where(DagRun.id.in_(newest)))
        }
