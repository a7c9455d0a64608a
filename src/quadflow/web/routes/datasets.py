"""Looking into one dataset."""

from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any, Literal

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse

from quadflow.errors import NotBuiltError, UsageError
from quadflow.rdf.vocabulary import worth_declaring
from quadflow.web.access import Visitor, VisitorDep
from quadflow.web.paging import PAGE, Offset
from quadflow.web.querying import endpoint, runs_aside
from quadflow.web.terms import shown, shown_quads

if TYPE_CHECKING:
    import polars as pl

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


@router.get("/profile/classes")
@runs_aside
def classes(visitor: VisitorDep, name: str) -> dict[str, Any]:
    from quadflow.query import counts

    version = current(visitor, name)
    return _table(visitor, endpoint(visitor.workspace.settings).compute_once(counts.classes, version), _MOST_TERMS)


@router.get("/profile/properties")
@runs_aside
def properties(visitor: VisitorDep, name: str) -> dict[str, Any]:
    from quadflow.query import counts

    version = current(visitor, name)
    found = endpoint(visitor.workspace.settings).compute_once(counts.properties, version)
    return _table(visitor, found, _MOST_TERMS) | {"triples": found["count"].sum()}


@router.get("/profile/links")
@runs_aside
def links(visitor: VisitorDep, name: str, steps: Annotated[int | None, Query(ge=1)] = None) -> dict[str, Any]:
    """With `steps`, only so many groups of properties are counted. A page asks for one more while it `has_more`."""
    import polars as pl

    from quadflow.query import counts

    version, server = current(visitor, name), endpoint(visitor.workspace.settings)
    groups = server.compute_once(counts.link_steps, version)
    tables = [server.compute_once(counts.links, version, predicates) for predicates in groups[:steps]]
    return _table(visitor, pl.concat([counts.NO_LINKS, *tables]), _MOST_LINKS) | {"has_more": len(tables) < len(groups)}


@router.get("/versions")
def versions(visitor: VisitorDep, name: str, offset: Offset = 0) -> dict[str, Any]:
    current(visitor, name)
    entries = list(islice(visitor.workspace.catalog.dataset(name).history(), offset, offset + PAGE + 1))
    rows = [{key: getattr(entry, key) for key in ("number", "time", "run", "summary", "size")} for entry in entries]
    return {"rows": rows[:PAGE], "has_more": len(rows) > PAGE}


@router.get("/versions/{number}")
def version_inputs(visitor: VisitorDep, name: str, number: int, offset: Offset = 0) -> dict[str, Any]:
    from quadflow.datasets.history import run_summary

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
@runs_aside
def changes(visitor: VisitorDep, name: str, number: int, added: bool, offset: Offset = 0) -> dict[str, Any]:
    from quadflow.datasets.history import change_page

    compared = _with_predecessor(visitor, name, number)
    page = endpoint(visitor.workspace.settings).compute(change_page, compared, added, offset, PAGE)
    has_more = page.total is None or page.total > offset + PAGE
    return {"total": page.total, "rows": shown_quads(page.quads, visitor.prefixes()), "has_more": has_more}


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


def _table(visitor: Visitor, counted: "pl.DataFrame", most: int) -> dict[str, Any]:
    from quadflow.query.counts import ranked

    prefixes, rows = visitor.prefixes(), ranked(counted).head(most).iter_rows(named=True)
    listed = [{key: cell if key == "count" else shown(cell, prefixes) for key, cell in row.items()} for row in rows]
    return {"rows": listed, "total": counted.height}


def _with_predecessor(visitor: Visitor, name: str, number: int) -> tuple["Version", "Version"]:
    """Where retention has removed the version before, the nearest that is kept stands in for it."""
    current(visitor, name)
    dataset = visitor.workspace.catalog.dataset(name)
    after = dataset.at(number)
    try:
        return dataset.at(number - 1), after
    except UsageError:
        return dataset.at(next((entry.number for entry in dataset.history() if entry.number < number), -1)), after
