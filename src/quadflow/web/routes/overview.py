"""The state of each spec, and starting a run."""

from typing import Any

from fastapi import APIRouter

from quadflow.core.parallel import ordered_map
from quadflow.runtime.guard import HOW_TO_CONFIRM
from quadflow.runtime.kind import Notice, State
from quadflow.runtime.registry import kinds
from quadflow.specs import saving
from quadflow.specs.plan import ALLOW_SHRINK
from quadflow.web.access import Visitor, VisitorDep
from quadflow.web.runs import DagState, dag_states, failed_task, start_run

router = APIRouter(prefix="/api")

_VERSIONS_PLOTTED = 30
_ANY_NEW_SPEC = "a spec that does not exist"


@router.get("/specs")
def specs(visitor: VisitorDep) -> dict[str, Any]:
    """The names of all that the visitor may see. The pages ask for the state of a few at a time."""
    workspace = visitor.workspace
    names, datasets = list(filter(visitor.may_read, workspace.specs.names)), set(workspace.specs.dataset_names)
    listed = []
    for name in names:
        spec = workspace.specs.valid.get(name)
        listed.append(
            {
                "name": name,
                "dag_id": workspace.dag_id(name),
                "kind": spec.model.kind if spec else "",
                "tabs": kinds()[spec.model.kind].tabs if spec else (),
                "has_dataset": name in datasets,
                "reads": [source for source in spec.plan.reads if source in names] if spec else [],
            }
        )
    assert visitor.user
    return {
        "specs": listed,
        "prefixes": visitor.prefixes(),
        "user": visitor.user.get_name(),
        "has_hidden": len(names) < len(workspace.specs.names),
        "may_create": visitor.may_edit(_ANY_NEW_SPEC) and saving.takes_new_specs(workspace.specs),
    }


@router.get("/status")
def statuses(visitor: VisitorDep, names: str) -> list[dict[str, Any]]:
    """For names joined by slashes. A spec that has been deleted meanwhile is left out."""
    wanted = [name for name in names.split("/") if name in visitor.workspace.specs.files]
    for name in wanted:
        visitor.require_read(name)
    dags = dag_states([visitor.workspace.dag_id(name) for name in wanted])
    found = ordered_map(lambda name: _status(visitor, name, dags.get(visitor.workspace.dag_id(name))), wanted)
    return [row | {"may_edit": visitor.may_edit(row["name"])} for row in found]


@router.post("/specs/{name}/runs")
def run(visitor: VisitorDep, name: str, allow_shrink: bool = False) -> dict[str, str]:
    return {"run_id": start_run(visitor, name, {ALLOW_SHRINK.name: True} if allow_shrink else None)}


def _status(visitor: Visitor, name: str, dag: DagState | None) -> dict[str, Any]:
    """That of `quadflow status`, with what only Airflow knows."""
    from quadflow.runtime.status import status_of

    status, dag_id = status_of(visitor.workspace, name, _VERSIONS_PLOTTED), visitor.workspace.dag_id(name)
    failed_run = status.failure.run_id if status.failure else None
    # A task that was killed has recorded no cause. A run that only left parts held fails too, and has said why.
    if dag and dag.run and dag.run.state == "failed" and dag.run.id != failed_run:
        is_outdated = status.last_success and dag.run.ended and status.last_success > dag.run.ended
        if not is_outdated and not dag.run.has_only_held and status.state != State.BROKEN:
            failed_run = dag.run.id
            status.notices.insert(0, Notice(f"The run {failed_run} failed without naming a cause.", State.FAILED))
    log = failed_task(dag_id, failed_run) if failed_run else None
    notices = [
        {
            "text": notice.text.replace(HOW_TO_CONFIRM, "").strip(),
            "state": notice.state,
            "log": log if notice.state == State.FAILED else None,
            "may_be_confirmed": notice.state == State.FAILED and bool(status.failure and status.failure.is_shrink),
        }
        for notice in status.notices
        if notice.text
    ]
    return {key: getattr(status, key) for key in ("name", "kind", "summary", "state", "gravest")} | {
        "notices": notices,
        "versions": [{"number": entry.number, "time": entry.time, "size": entry.size} for entry in status.versions],
        "dag_id": dag_id,
        "dag": dag,
    }
