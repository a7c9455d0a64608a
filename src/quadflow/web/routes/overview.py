"""The state of each spec, and starting a run."""

from typing import Any

from fastapi import APIRouter

from quadflow.core.parallel import ordered_map
from quadflow.runtime.registry import kinds
from quadflow.web.access import Visitor, VisitorDep
from quadflow.web.runs import last_runs, start_run

router = APIRouter(prefix="/api")

_VERSIONS_PLOTTED = 30


@router.get("/specs")
def specs(visitor: VisitorDep) -> dict[str, Any]:
    """The names of all that the visitor may see. The pages ask for the state of a few at a time."""
    workspace = visitor.workspace
    names = list(filter(visitor.may_read, workspace.specs.names))
    kind_names = {
        name: workspace.specs.valid[name].model.kind if name in workspace.specs.valid else "" for name in names
    }
    datasets = set(workspace.specs.dataset_names)
    listed = [
        {
            "name": name,
            "dag_id": workspace.dag_id(name),
            "kind": kind,
            "tabs": kinds()[kind].tabs if kind else (),
            "has_dataset": name in datasets,
        }
        for name, kind in kind_names.items()
    ]
    return {"specs": listed, "prefixes": visitor.prefixes()}


@router.get("/status")
def statuses(visitor: VisitorDep, names: str) -> list[dict[str, Any]]:
    """For names joined by slashes."""
    wanted = names.split("/")
    for name in wanted:
        visitor.require_read(name)
    runs = last_runs([visitor.workspace.dag_id(name) for name in wanted])
    found = ordered_map(lambda name: _status(visitor, name), wanted)
    return [row | {"last_run": runs.get(row["dag_id"]), "may_edit": visitor.may_edit(row["name"])} for row in found]


@router.post("/specs/{name}/runs")
def run(visitor: VisitorDep, name: str) -> dict[str, str]:
    return {"run_id": start_run(visitor, name)}


def _status(visitor: Visitor, name: str) -> dict[str, Any]:
    from quadflow.runtime.status import status_of

    status = status_of(visitor.workspace, name, _VERSIONS_PLOTTED)
    versions = [{"number": entry.number, "time": entry.time, "size": entry.size} for entry in status.versions]
    keys = ("name", "kind", "summary", "state", "has_dataset", "parts", "held", "attention")
    return {key: getattr(status, key) for key in keys} | {
        "versions": versions,
        "dag_id": visitor.workspace.dag_id(name),
    }
