"""Suggestions from an autocomplete index."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from fastapi.responses import JSONResponse

from quadflow.kinds.derive.spec import DeriveSpec
from quadflow.kinds.derive.suggestions import suggestion_queries
from quadflow.web.access import Visitor, VisitorDep
from quadflow.web.querying import aside, ask_json, data_headers

open_router = APIRouter()


@open_router.get("/suggest/{name}")
async def suggest(
    name: str,
    visitor: VisitorDep,
    q: Annotated[str, Query(max_length=200)],
    limit: Annotated[int, Query(ge=1, le=100)] = 10,
) -> JSONResponse:
    return JSONResponse(await aside(suggestions, visitor, name, q, limit), headers=data_headers(visitor))


def suggestions(visitor: Visitor, name: str, typed: str, limit: int) -> list[dict[str, str | None]]:
    """Each has its `text`, the `property` that matched, and the `iri` of a node with that text."""
    visitor.require_data(name)
    spec = visitor.workspace.specs.outline(name).model
    if not (isinstance(spec, DeriveSpec) and spec.autocomplete):
        raise HTTPException(404, f"The spec {name!r} has no `autocomplete`.")
    found: dict[str, dict[str, str | None]] = {}
    for matched, query in suggestion_queries(spec.autocomplete, typed, limit):
        if len(found) < limit:
            for row in ask_json(visitor, query, [name])["results"]["bindings"]:
                text, iri = row["text"]["value"], row["first"]["value"] if row["first"]["type"] == "uri" else None
                found.setdefault(text, {"text": text, "property": matched, "iri": iri})
    return list(found.values())[:limit]
