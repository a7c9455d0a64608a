"""The SPARQL endpoint, and descriptions of single resources."""

from pkgutil import resolve_name
from typing import Annotated

import fastapi
from fastapi import APIRouter, HTTPException, Request, Response

from quadflow.core.messages import excerpt
from quadflow.errors import UsageError
from quadflow.query.request import QueryRequest
from quadflow.runtime.registry import kinds
from quadflow.sparql.formats import TRIPLE_FORMATS
from quadflow.sparql.parser import resolve
from quadflow.web.access import Visitor, VisitorDep
from quadflow.web.protocol import Parameters, ParametersDep, negotiate, query_of
from quadflow.web.querying import aside, ask, ask_json, response

open_router = APIRouter()


@open_router.api_route("/sparql", methods=["GET", "POST"])
async def sparql(request: Request, visitor: VisitorDep, parameters: ParametersDep) -> Response:
    def answer() -> Response:
        if "federation" in parameters:
            return _from_live_sources(request, visitor, parameters)
        visitor.datasets(parameters.get("dataset"))  # Who may not ask learns that first.
        query = query_of(request, parameters, visitor.prefixes())
        return response(visitor, ask(visitor, query, parameters.get("dataset")))

    return await aside(answer)


def _from_live_sources(request: Request, visitor: Visitor, parameters: Parameters) -> Response:
    """The answer to `?federation=NAME`, which the `query_route` of that spec's kind gives."""
    name, *others = parameters["federation"]
    if others:
        raise UsageError("Name one `federation`.")
    visitor.require_data(name)
    if not (spec := visitor.workspace.specs.valid.get(name)):
        raise HTTPException(404, f"The spec {name!r} is not valid.")
    if not (hook := kinds()[spec.model.kind].query_route):
        raise HTTPException(404, f"The spec {name!r} is not a federation.")
    answer: Response = resolve_name(hook)(request, visitor, spec.model, parameters)
    return answer


@open_router.options("/sparql")
async def preflight() -> Response:
    """Pages elsewhere may send queries, but never with Airflow's cookie or a token."""
    allowed = {"Origin": "*", "Methods": "GET, POST", "Headers": "Accept, Content-Type"}
    return Response(status_code=204, headers={f"Access-Control-Allow-{key}": value for key, value in allowed.items()})


@open_router.get("/resource")
async def resource(
    request: Request, visitor: VisitorDep, iri: str, dataset: Annotated[list[str] | None, fastapi.Query()] = None
) -> Response:
    """What the datasets state about one subject, and about the blank nodes that this leads to."""
    try:
        term = resolve(iri, None)
    except ValueError as error:
        raise UsageError(f"{excerpt(iri)} is not a valid IRI: {error}.") from None

    def answer() -> Response:
        if not ask_json(visitor, f"ASK {{ {term} ?p ?o }}", dataset)["boolean"]:
            raise HTTPException(404, f"Nothing is stated about {iri}.")
        query = QueryRequest(f"DESCRIBE {term}", graph_type=negotiate(request, TRIPLE_FORMATS))
        return response(visitor, ask(visitor, query, dataset))

    return await aside(answer)
