"""Looking into one dataset."""

import threading
from contextlib import ExitStack
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any, Literal

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse

from quadflow.core.scratch import scratch_folder
from quadflow.errors import NotBuiltError, UsageError
from quadflow.rdf.vocabulary import lengthen, worth_declaring
from quadflow.web.access import Visitor, VisitorDep
from quadflow.web.paging import PAGE, Offset
from quadflow.web.terms import shown, shown_quads

if TYPE_CHECKING:
    from quadflow.datasets.browser import Browser
    from quadflow.datasets.version import Version

router = APIRouter(prefix="/api/datasets/{name}")

_MOST_TERMS = 1000
_MOST_LINKS = 40
_DOWNLOADS = {
    "ntriples": ("nt", "application/n-triples"),
    "nquads": ("nq", "application/n-quads"),
    "turtle": ("ttl", "text/turtle"),
    "jsonld": ("jsonld", "application/ld+json"),
}
_browsers: dict[str, "Browser"] = {}
_browsers_lock = threading.Lock()
_folders = ExitStack()  # They last as long as the process.


@router.get("/profile")
def profile(visitor: VisitorDep, name: str) -> dict[str, Any]:
    version = current(visitor, name)
    found, prefixes = browser_of(version).profile(version), visitor.prefixes()

    def listed(table: Any, most: int) -> list[dict[str, Any]]:
        rows = table.head(most).iter_rows(named=True)
        return [{key: cell if key == "count" else shown(cell, prefixes) for key, cell in row.items()} for row in rows]

    return {
        "triples": found.triples,
        "classes": listed(found.classes, _MOST_TERMS),
        "properties": listed(found.properties, _MOST_TERMS),
        "links": listed(found.links, _MOST_LINKS),
        "totals": {key: getattr(found, key).height for key in ("classes", "properties", "links")},
    }


@router.get("/search")
def search(visitor: VisitorDep, name: str, text: Annotated[str, Query(min_length=1, max_length=500)]) -> list[Any]:
    version, prefixes = current(visitor, name), visitor.prefixes()
    found = browser_of(version).search(version, lengthen(text, prefixes), 10)
    return [shown(node, prefixes, {node: label}) for node, label in found.iter_rows()]


@router.get("/resource")
def resource(
    visitor: VisitorDep,
    name: str,
    node: Annotated[str, Query(pattern="^(<.*>|_:.+)$")],
    position: Literal["s", "o"],
    offset: Offset = 0,
) -> dict[str, Any]:
    version, prefixes = current(visitor, name), visitor.prefixes()
    browser = browser_of(version)
    rows = browser.statements(version, node, position, offset, PAGE + 1)
    names = browser.names(version, [node, *rows["s"], *rows["o"]])
    page = shown_quads(rows.head(PAGE), prefixes, names)
    return {"node": shown(node, prefixes, names), "rows": page, "has_more": rows.height > PAGE}


@router.get("/versions")
def versions(visitor: VisitorDep, name: str, offset: Offset = 0) -> dict[str, Any]:
    current(visitor, name)
    entries = list(islice(visitor.workspace.catalog.dataset(name).history(), offset, offset + PAGE + 1))
    rows = [{key: getattr(entry, key) for key in ("number", "time", "run", "summary", "size")} for entry in entries]
    return {"rows": rows[:PAGE], "has_more": len(rows) > PAGE}


@router.get("/versions/{number}")
def version_inputs(visitor: VisitorDep, name: str, number: int, offset: Offset = 0) -> dict[str, Any]:
    from quadflow.datasets.browser import run_summary

    before, after = _with_predecessor(visitor, name, number)
    parts = run_summary(before, after)
    return {
        "before": before.number,
        "run": after.run,
        "datasets": after.inputs,
        "rows": parts.slice(offset, PAGE).to_dicts(),
        "total": parts.height,
    }


@router.get("/versions/{number}/changes")
def changes(visitor: VisitorDep, name: str, number: int, added: bool, offset: Offset = 0) -> dict[str, Any]:
    before, after = _with_predecessor(visitor, name, number)
    total, quads = browser_of(after).changes(before, after, added, offset, PAGE)
    return {"total": total, "rows": shown_quads(quads, visitor.prefixes())}


@router.get("/download")
def download(
    visitor: VisitorDep, name: str, format: Literal["ntriples", "nquads", "turtle", "jsonld"] = "ntriples"
) -> StreamingResponse:
    from quadflow.rdf.writing import document

    version = current(visitor, name)
    extension, media_type = _DOWNLOADS[format]
    prefixes = worth_declaring(visitor.prefixes())
    headers = {"Content-Disposition": f'attachment; filename="{name}.{extension}"', "X-Content-Type-Options": "nosniff"}
    return StreamingResponse(document(version.frames(), format, prefixes), media_type=media_type, headers=headers)


def current(visitor: Visitor, name: str) -> "Version":
    visitor.require_data(name)
    version = visitor.workspace.catalog.dataset(name).current()
    if not version.exists:
        raise NotBuiltError.of(name)
    return version


def browser_of(version: "Version") -> "Browser":
    from quadflow.datasets.browser import Browser

    with _browsers_lock:
        if version.storage.uri not in _browsers:
            _browsers[version.storage.uri] = Browser(_folders.enter_context(scratch_folder()))
        return _browsers[version.storage.uri]


def _with_predecessor(visitor: Visitor, name: str, number: int) -> tuple["Version", "Version"]:
    """Where retention has removed the version before, the nearest that is kept stands in for it."""
    current(visitor, name)
    dataset = visitor.workspace.catalog.dataset(name)
    after = dataset.at(number)
    try:
        return dataset.at(number - 1), after
    except UsageError:
        return dataset.at(next((entry.number for entry in dataset.history() if entry.number < number), -1)), after
