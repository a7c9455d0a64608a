"""Federations: answers with their plans, and the interfaces of VICINITY's Gateway API Services."""

import json
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import JSONResponse

from quadflow.airflow.connections import from_airflow
from quadflow.core.messages import excerpt
from quadflow.errors import UsageError
from quadflow.federation.report import SourceError
from quadflow.kinds.federation.spec import FederationSpec, answer_file
from quadflow.query.request import QueryRequest
from quadflow.query.workers import Limits, Workers
from quadflow.rdf.terms import iri_fault
from quadflow.web.access import Visitor, VisitorDep
from quadflow.web.protocol import Parameters, ParametersDep, query_of, text_in
from quadflow.web.querying import aside, data_headers, endpoint

if TYPE_CHECKING:
    from quadflow.datasets.version import Quads
    from quadflow.kinds.federation.workers import Served

T = TypeVar("T")

router = APIRouter(prefix="/federations")

_RESULTS = "application/sparql-results+json"
_MOST_HEADER_CHARACTERS = 3000
# A pool apart from the endpoint's, whose queries must not wait for other people's services.
_WORKERS = Workers(4)


def _spec(name: str, visitor: VisitorDep) -> FederationSpec:
    visitor.require_data(name)
    if name not in visitor.workspace.specs.valid:
        raise HTTPException(404, f"The spec {name!r} is not valid.")
    if not isinstance(spec := visitor.workspace.specs.valid[name].model, FederationSpec):
        raise HTTPException(404, f"The spec {name!r} is not a federation.")
    return spec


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
        served = _ask(
            visitor, spec, QueryRequest(parameters["query"][0], {}, _RESULTS, "application/n-triples"), parameters
        )
        report, has_rows = asdict(served.report), served.media_type == _RESULTS
        report["notes"] = report.pop("rejects") + report["notes"]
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
        from quadflow.kinds.federation import workers

        content = _in_worker(
            visitor, spec, workers.plan, _user_of(visitor), QueryRequest(text, _prefixes_for(visitor, spec))
        )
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
        from quadflow.kinds.federation import workers

        if not (content := _in_worker(visitor, spec, workers.resource, _user_of(visitor), iri)):
            raise HTTPException(404, "Your neighbourhood has no such resource.")
        return Response(content, headers=data_headers(visitor), media_type="application/json")

    return await aside(answer)


@router.get("/{name}/prefixes")
def prefixes(visitor: VisitorDep, spec: SpecDep) -> dict[str, str]:
    return _prefixes_for(visitor, spec)


def _ted(visitor: Visitor, spec: FederationSpec, text: str, only: list[str] | None) -> Response:
    from quadflow.kinds.federation import workers

    content = _in_worker(
        visitor, spec, workers.ted, _user_of(visitor), QueryRequest(text, _prefixes_for(visitor, spec)), only
    )
    return Response(content, headers=data_headers(visitor), media_type="application/ld+json")


def _user_of(visitor: Visitor) -> str | None:
    return visitor.user.get_name() if visitor.user and visitor.is_logged_in else None


def _prefixes_for(visitor: Visitor, spec: FederationSpec) -> dict[str, str]:
    return spec.query_prefixes(visitor.prefixes())


def _in_worker(
    visitor: Visitor, spec: FederationSpec, function: Callable[..., T], *arguments: Any, sources: Sequence["Quads"] = ()
) -> T:
    """Call a function of `workers` with the federation and the arguments. It blocks."""
    # The web server may still fork after it has loaded the routes.
    from quadflow.federation.answering import Federation
    from quadflow.kinds.federation.workers import KnownConnections

    settings, connections = visitor.workspace.settings, {}
    for conn_id in spec.connection_ids(_user_of(visitor)):
        with suppress(UsageError):  # It is an error only for a query that needs it.
            connections[conn_id] = from_airflow(conn_id)
    federation = Federation(spec, settings.project, KnownConnections(connections), sources, settings.query_megabytes)
    limits = Limits(settings.query_seconds + math.ceil(spec.deadline), settings.query_megabytes)
    try:
        return _WORKERS.call(function, federation, *arguments, limits=limits)
    except SourceError as error:
        raise HTTPException(502, str(error)) from None


def _ask(visitor: Visitor, spec: FederationSpec, query: QueryRequest, parameters: Parameters) -> "Served":
    from quadflow.kinds.federation import workers

    workspace, wanted = visitor.workspace, parameters.get("dataset", spec.datasets)
    if wanted is None:
        names = list(filter(visitor.may_read_data, workspace.specs.dataset_names))
    else:
        names = visitor.datasets(wanted) if wanted else []
    sources = endpoint(workspace.settings).sources(workspace.catalog, names, skip_unbuilt=wanted is None)
    partial, explain = (_flag(parameters, name) for name in ("partial", "explain"))
    query = replace(query, prefixes=_prefixes_for(visitor, spec))
    return _in_worker(visitor, spec, workers.answer, query, _user_of(visitor), partial, explain, sources=sources)


def endpoint_answer(request: Request, visitor: Visitor, spec: FederationSpec, parameters: Parameters) -> Response:
    """The endpoint's answer to `?federation=NAME`. The result formats have no room for warnings, so headers do."""
    served = _ask(visitor, spec, query_of(request, parameters, {}), parameters)
    report, headers = served.report, data_headers(visitor)
    for name, lines in [("Missing", report.missing), ("Notes", report.rejects + report.notes)]:
        if lines:
            headers[f"Quadflow-{name}"] = _header(lines)
    if served.media_type is None:
        return Response(report.explanation() + "\n", headers=headers, media_type="text/plain")
    return Response(served.content, headers=headers, media_type=served.media_type)


def _flag(parameters: Parameters, name: str) -> bool:
    if (value := parameters.get(name, ["false"])[-1].lower()) not in ("true", "false"):
        raise UsageError(f"`{name}` must be true or false.")
    return value == "true"


def _header(lines: list[str]) -> str:
    """A JSON list in ASCII, short enough for any proxy."""
    shown: list[str] = []
    for line in lines:
        if len(json.dumps([*shown, line])) > _MOST_HEADER_CHARACTERS:
            break
        shown.append(line)
    if len(shown) < len(lines):
        shown.append(f"and {len(lines) - len(shown):,} more")
    return json.dumps(shown)
