"""A status badge for each spec."""

from html import escape

from airflow.models.dagrun import DagRun
from airflow.utils.session import create_session
from airflow.utils.state import DagRunState, TaskInstanceState
from fastapi import APIRouter, Response
from sqlalchemy import select

from quadflow.airflow.renderer import REPORT
from quadflow.runtime.workspace import Workspace
from quadflow.web.access import VisitorDep

open_router = APIRouter()

_COLOURS = {"ok": "#2e7d32", "parts held": "#b45309", "failed": "#c62828", "broken": "#c62828", "unknown": "#6b7280"}
_BADGE = """\
<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="20" role="img" aria-label="{name}: {status}">
<title>{name}: {status}</title>
<rect width="{width}" height="20" rx="3" fill="{colour}"/><rect width="{left}" height="20" rx="3" fill="#444"/>
<g fill="#fff" font-family="DejaVu Sans Mono,Menlo,Consolas,monospace" font-size="11">
<text x="6" y="14">{name}</text><text x="{left}" dx="6" y="14">{status}</text>
</g>
</svg>
"""


@open_router.get("/badge/{name}.svg")
def badge(name: str, visitor: VisitorDep) -> Response:
    visitor.require_data(name)
    status = _status(visitor.workspace, name)
    left, right = (7 * len(text) + 12 for text in (name, status))
    picture = _BADGE.format(name=escape(name), status=status, colour=_COLOURS[status], left=left, width=left + right)
    return Response(picture, media_type="image/svg+xml", headers={"Cache-Control": "no-cache"})


def _status(workspace: Workspace, name: str) -> str:
    """How the last finished run ended."""
    if name not in workspace.specs.valid:
        return "broken"
    finished = DagRun.state.in_([DagRunState.SUCCESS, DagRunState.FAILED])
    newest = select(DagRun).where(DagRun.dag_id == workspace.dag_id(name), finished).order_by(DagRun.end_date.desc())
    with create_session() as session:
        run = session.scalars(newest.limit(1)).first()
        if run is None or run.state == DagRunState.SUCCESS:
            return "ok" if run else "unknown"
        failed = run.get_task_instances(state=[TaskInstanceState.FAILED], session=session)
        return "parts held" if [task.task_id for task in failed] == [REPORT] else "failed"
