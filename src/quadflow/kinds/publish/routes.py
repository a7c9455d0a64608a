"""The routes behind the tab that shows the SHACL gate's last report."""

from typing import Any

from fastapi import APIRouter

from quadflow.rdf.terms import SCHEME
from quadflow.rdf.vocabulary import lengthen
from quadflow.web.access import VisitorDep
from quadflow.web.paging import PAGE, Offset
from quadflow.web.querying import in_worker, runs_aside
from quadflow.web.terms import shown

router = APIRouter(prefix="/api/validations/{name}")


@router.get("")
@runs_aside
def report(visitor: VisitorDep, name: str) -> dict[str, Any] | None:
    """None if the gate has checked nothing yet."""
    from quadflow.kinds.publish.reports import outline

    visitor.require_quotes(name)
    if found := in_worker(visitor, outline, name, PAGE):
        prefixes = visitor.prefixes()
        found["nodes"] = [row | {"term": _shown(row["focus"], prefixes)} for row in found["nodes"]]
    return found


@router.get("/results")
@runs_aside
def results(
    visitor: VisitorDep, name: str, shape: str | None = None, node: str | None = None, offset: Offset = 0
) -> dict[str, Any]:
    from quadflow.kinds.publish.reports import results_page

    visitor.require_quotes(name)
    prefixes = visitor.prefixes()
    focus = node and lengthen(node.strip().removeprefix("<").removesuffix(">"), prefixes)
    total, rows = in_worker(visitor, results_page, name, shape, focus, offset, PAGE)
    listed = [row | {f"{key}_term": _shown(row[key], prefixes) for key in ("focus", "path")} for row in rows]
    return {"total": total, "rows": listed}


def _shown(text: str | None, prefixes: dict[str, str]) -> dict[str, Any] | None:
    """A report keeps a term as its text alone."""
    if text and SCHEME.match(text) and " " not in text:
        return shown(f"<{text}>", prefixes)
    return shown(text, prefixes) if text and text.startswith("_:") else {"text": text or ""}
