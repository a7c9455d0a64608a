"""Federations: answers with their plans, and the interfaces of VICINITY's Gateway API Services."""

import json
from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Response
from fastapi.responses import JSONResponse

from quadflow.core.messages import excerpt
from quadflow.errors import UsageError
from quadflow.kinds.federation.spec import FederationSpec, answer_file
from quadflow.kinds.federation.web_queries import ask, in_worker, prefixes_for, spec_of, user_of
from quadflow.query.evaluation import Query
from quadflow.rdf.terms import iri_fault
from quadflow.web.access import Visitor, VisitorDep
from quadflow.web.protocol import ParametersDep, text_in
from quadflow.web.querying import aside, data_headers

router = APIRouter(prefix="/federations")

_RESULTS = "application/sparql-results+json"


def _spec(name: str, visitor: VisitorDep) -> FederationSpec:
    return spec_of(visitor, name)


SpecDep = Annotated[FederationSpec, Depends(_spec)]
TextDep = Annotated[str, Depends(text_in)]  # VICINITY's clients label SPARQL in several ways, so no label is read.


@router.get("")
def federations(visitor: VisitorDep) -> list[dict[str, str | None]]:
    specs = visitor.workspace.specs.valid.items()
    return [
        {"name": name, "description": spec.model.description}
        for name, spec in specs
        if isinstance(spec.model, FederationSpec) and visitor.may_read_data(name)
    ]


@router.api_route("/{name}/query", methods=["GET", "POST"])
async def query(visitor: VisitorDep, spec: SpecDep, parameters: ParametersDep) -> Response:
    """The answer, with its plan and the sources that were called."""
    if len(parameters.get("query", ())) != 1:
        raise UsageError("Send exactly one `query`.")

    def answer() -> Response:
        served = ask(visitor, spec, Query(parameters["query"][0], {}, _RESULTS, "application/n-triples"), parameters)
        report, has_rows = asdict(served.report), served.media_type == _RESULTS
        report["notes"] = report.pop("unlinked") + report["notes"]
        report["answer"] = json.loads(served.content) if has_rows else None
        report["triples"] = served.content.decode() if served.media_type and not has_rows else None
        return JSONResponse(report, headers=data_headers(visitor))

    return await aside(answer)


@router.get("/{name}/answer")
def kept_answer(name: str, visitor: VisitorDep, spec: SpecDep) -> Response:
    """The DAG's last answer to a SELECT or an ASK, with the sources that it lacks under `missing`."""
    if not spec.user or (kept := visitor.workspace.storage.get_json(answer_file(name))) is None:
        raise HTTPException(404, f"The DAG of {name!r} has kept no answer.")
    return JSONResponse(kept, headers=data_headers(visitor), media_type=_RESULTS)


@router.post("/{name}/discovery")
async def discovery(visitor: VisitorDep, spec: SpecDep, text: TextDep) -> Response:
    return await aside(_ted, visitor, spec, text, None)


@router.post("/{name}/advanced-discovery")
async def advanced_discovery(visitor: VisitorDep, spec: SpecDep, text: TextDep, neighbors: str = "") -> Response:
    return await aside(_ted, visitor, spec, text, neighbors.split(","))


@router.post("/{name}/plan")
async def plan(visitor: VisitorDep, spec: SpecDep, text: TextDep) -> Response:
    def answer() -> Response:
        from quadflow.kinds.federation import serving

        content = in_worker(visitor, spec, serving.plan, user_of(visitor), Query(text, prefixes_for(visitor, spec)))
        return Response(content, 200 if content else 204, data_headers(visitor), "text/turtle" if content else None)

    return await aside(answer)


@router.post("/{name}/resource")
async def resource(visitor: VisitorDep, spec: SpecDep, text: TextDep) -> Response:
    """A thing outside the neighbourhood gets the same answer as one that does not exist."""
    try:
        iri = json.loads(text)["resource"]
    except (ValueError, TypeError, KeyError, RecursionError):
        raise UsageError('Send JSON such as {"resource": "http://vicinity.eu/data/things/t1"}.') from None
    if not isinstance(iri, str) or iri_fault(iri):
        raise UsageError(f"{excerpt(iri)} is not a valid IRI.")

    def answer() -> Response:
        from quadflow.kinds.federation import serving

        if not (content := in_worker(visitor, spec, serving.resource, user_of(visitor), iri)):
            raise HTTPException(404, "Your neighbourhood has no such resource.")
        return Response(content, headers=data_headers(visitor), media_type="application/json")

    return await aside(answer)


@router.get("/{name}/prefixes")
def prefixes(visitor: VisitorDep, spec: SpecDep) -> dict[str, str]:
    return prefixes_for(visitor, spec)


def _ted(visitor: Visitor, spec: FederationSpec, text: str, only: list[str] | None) -> Response:
    from quadflow.kinds.federation import serving

    content = in_worker(visitor, spec, serving.ted, user_of(visitor), Query(text, prefixes_for(visitor, spec)), only)
    return Response(content, headers=data_headers(visitor), media_type="application/ld+json")
