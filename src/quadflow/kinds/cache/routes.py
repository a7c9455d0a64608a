"""SemTK's routes for caches, queries and their jobs. As there, a call that fails answers 200 and says so."""

import asyncio
import json
import time
import uuid
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, replace
from typing import Annotated, Any, get_args
from urllib.parse import parse_qsl

import msgspec
from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from starlette.concurrency import run_in_threadpool

from quadflow.core.messages import excerpt, listing, suggest
from quadflow.core.redaction import redacted
from quadflow.errors import DataError, QuadflowError, UsageError
from quadflow.kinds.cache.jobs import Jobs, job_message, run_id_of
from quadflow.kinds.cache.semtk_connections import resolve
from quadflow.kinds.cache.semtk_queries import NodegroupAnswer, NodegroupQuery, answer, is_kept, keep, kept
from quadflow.kinds.cache.spec import CacheSpec
from quadflow.runtime.registry import open_specs
from quadflow.runtime.runs import Runs
from quadflow.semtk.envelopes import checked_table, failure, success, table_envelope, table_success
from quadflow.semtk.nodegroups.document import QueryType
from quadflow.semtk.nodegroups.reading import NodegroupStore, is_path, read_nodegroup
from quadflow.specs.spec import Spec
from quadflow.web.access import Visitor, VisitorDep
from quadflow.web.protocol import body_of
from quadflow.web.querying import aside
from quadflow.web.runs import find_run, require_may_run, start_run

MOST_BODY_BYTES = 64 << 20
LONGEST_WAIT_SECONDS = 120
_Json = dict[str, Any]
# By the word after `dispatch` in a route's name. With None, the request or else the nodegroup says.
_QUERY_TYPES = {
    "": "SELECT_DISTINCT",
    "Select": "SELECT_DISTINCT",
    "Filter": "FILTER_CONSTRAINT",
    "Count": "COUNT",
    "Construct": "CONSTRUCT",
    "Query": None,
}


@dataclass(frozen=True)
class _JobStatus:
    status: str
    percent: int
    message: str


class _Enveloping(APIRoute):
    """A route whose errors are failure envelopes with the status 200."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def enveloped(request: Request) -> Response:
            try:
                return await handle(request)
            except QuadflowError as error:
                return JSONResponse(failure(redacted(str(error))))

        return enveloped


router = APIRouter(prefix="/semtk", route_class=_Enveloping)


async def _parameters(request: Request) -> _Json:
    """A call's parameters: from the address, and from a body that is JSON or a form."""
    content = await body_of(request, MOST_BODY_BYTES, "Bootstrap from a file instead.")
    is_form = "form-urlencoded" in request.headers.get("content-type", "") and not content.startswith(b"{")
    body = _form(content) if is_form else _decoded(content or "{}", "The body")
    if not isinstance(body, dict):
        raise UsageError("The body must be a JSON object.")
    return {**request.query_params, **body}


def _form(content: bytes) -> _Json:
    try:
        return dict(parse_qsl(content.decode(), errors="strict"))
    except UnicodeError:
        raise UsageError("The body is not UTF-8 text.") from None


Parameters = Annotated[_Json, Depends(_parameters)]


@router.post("/fdcCache/cacheUsingTableBootstrap")
def cache_table(parameters: Parameters, visitor: VisitorDep) -> _Json:
    return _start(parameters, visitor, _encoded(parameters, "bootstrapTableJsonStr"))


@router.post("/fdcCache/cacheUsingBootstrapList")
def cache_list(parameters: Parameters, visitor: VisitorDep) -> _Json:
    values = _encoded(parameters, "valueList")
    if not isinstance(values, list):
        raise UsageError("`valueList` must be a list.")
    rows = [[json.dumps(value) if isinstance(value, int) else value] for value in values]
    return _start(
        parameters, visitor, {"col_names": [_text(parameters, "valueName")], "col_type": ["String"], "rows": rows}
    )


@router.post("/fdcCache/runFdcSpec")
def run_spec(parameters: Parameters, visitor: VisitorDep) -> _Json:
    return _start(parameters, visitor, None)


@router.post("/utility/fdc/getFdcCacheSpecList")
def list_specs(visitor: VisitorDep) -> _Json:
    return table_success(["specId"], [[spec_id] for spec_id in sorted(_enabled_specs(visitor))])


@router.post("/utility/fdc/deleteFdcCacheSpec")
def delete_spec(parameters: Parameters, visitor: VisitorDep) -> _Json:
    spec_id = _text(parameters, "specId")
    specs = _enabled_specs(visitor).get(spec_id, [])
    for spec in specs:
        visitor.require_edit(spec.name)
    for spec in specs:
        Jobs(visitor.workspace.storage, spec).disable(spec_id)
    return success()


async def dispatch(request: Request, parameters: Parameters, visitor: VisitorDep) -> _Json:
    word = request.url.path.rpartition("/dispatch")[2].removesuffix("ById").removesuffix("FromNodegroup")
    found = await aside(_answer, parameters, visitor, _QUERY_TYPES[word])
    return success(JobId=await aside(keep, visitor, found), resultType=found.result_type)


for _word in _QUERY_TYPES:
    router.post(f"/nodeGroupExecution/dispatch{_word}ById")(dispatch)
    router.post(f"/nodeGroupExecution/dispatch{_word}FromNodegroup")(dispatch)


@router.post("/nodeGroupExecution/dispatchSelectByIdSync")
async def select_at_once(parameters: Parameters, visitor: VisitorDep) -> Response:
    return JSONResponse(table_envelope((await aside(_answer, parameters, visitor, "SELECT_DISTINCT")).content))


@router.post("/nodeGroupExecution/getResultsTable")
@router.post("/results/getTableResultsJson")
def result_table(parameters: Parameters, visitor: VisitorDep) -> Response:
    return JSONResponse(table_envelope(kept(visitor, _job_id(parameters), "TABLE")))


@router.post("/results/getJsonBlobResults")
def result_graph(parameters: Parameters, visitor: VisitorDep) -> Response:
    return JSONResponse(kept(visitor, _job_id(parameters), "GRAPH_JSONLD"))


@router.post("/nodeGroupExecution/jobStatusMessage")
def execution_message(parameters: Parameters, visitor: VisitorDep) -> _Json:
    return success(message=_job(parameters, visitor).message)


@router.post("/nodeGroupExecution/getJobCompletionCheck")
def execution_completed(parameters: Parameters, visitor: VisitorDep) -> _Json:
    return success(completed=json.dumps(_job(parameters, visitor).percent == 100))


@router.post("/nodeGroupExecution/getJobCompletionPercentage")
def execution_percent(parameters: Parameters, visitor: VisitorDep) -> _Json:
    return success(percent=_job(parameters, visitor).percent)


@router.post("/status/getStatus")
@router.post("/nodeGroupExecution/jobStatus")
def status(parameters: Parameters, visitor: VisitorDep) -> _Json:
    return success(status=_job(parameters, visitor).status)


@router.post("/status/getStatusMessage")
def status_message(parameters: Parameters, visitor: VisitorDep) -> _Json:
    return success(statusMessage=_job(parameters, visitor).message)


@router.post("/status/getPercentComplete")
def percent_complete(parameters: Parameters, visitor: VisitorDep) -> _Json:
    return success(percentComplete=str(_job(parameters, visitor).percent))


@router.post("/status/waitForPercentOrMsec")
@router.post("/nodeGroupExecution/waitForPercentOrMsec")
async def wait(parameters: Parameters, visitor: VisitorDep) -> _Json:
    wanted = min(_number(parameters, "percentComplete", 100), 100)
    deadline = time.monotonic() + min(_number(parameters, "maxWaitMsec", 0) / 1000, LONGEST_WAIT_SECONDS)
    while (job := await run_in_threadpool(_job, parameters, visitor)).percent < wanted and time.monotonic() < deadline:
        await asyncio.sleep(min(0.5, deadline - time.monotonic()))
    ended = {"status": job.status} if job.percent == 100 else {}
    return success(percentComplete=str(job.percent), statusMessage=job.message, **ended)


def _start(parameters: _Json, visitor: Visitor, table: Any) -> _Json:
    spec_id = _text(parameters, "specId")
    spec = _find_spec(spec_id, visitor)
    require_may_run(visitor, spec.name)
    graph, request = resolve(_encoded(parameters, "conn"), spec.model, visitor)
    if table is not None:
        try:
            checked_table(table)
        except DataError as error:
            raise UsageError(f"The bootstrap cannot be used: {error}.") from None
    max_age = _number(parameters, "recacheAfterSec", _number(parameters, "maxAgeSeconds", 0))
    allow_shrink = str(parameters.get("allowShrink")).lower() == "true"
    conf = {"graph": graph, "max_age": max_age, "allow_shrink": allow_shrink, "spec_id": spec_id}
    job_id = str(uuid.uuid4())
    run_id = run_id_of(job_id)
    assert run_id
    Jobs(visitor.workspace.storage, spec).save(run_id, msgspec.structs.replace(request, table=table))
    start_run(visitor, spec.name, conf, run_id, by_api=True)
    return success(JobId=job_id)


def _answer(parameters: _Json, visitor: Visitor, query_type: str | None) -> NodegroupAnswer:
    given = {name: value for name, value in parameters.items() if value not in (None, "")}
    if "jsonRenderedNodeGroup" in given:
        nodegroup = read_nodegroup(_encoded(given, "jsonRenderedNodeGroup"), "The nodegroup")
    elif is_path(reference := _text(given, "nodegroupId" if "nodegroupId" in given else "nodeGroupId")):
        raise UsageError("`nodeGroupId` is the name of a file in include/nodegroups/, without its ending.")
    else:
        nodegroup = NodegroupStore(visitor.workspace.settings.project).get(reference)
    asked: Any = query_type or given.get("queryType", nodegroup.query_type)
    if asked not in get_args(QueryType):
        raise UsageError(f"`queryType` is {excerpt(asked)}, not one of {', '.join(get_args(QueryType))}.")
    if given.get("resultType") not in (None, result_type := "GRAPH_JSONLD" if asked == "CONSTRUCT" else "TABLE"):
        raise UsageError(f"The `resultType` of a {asked} can only be {result_type}.")
    stated = {name: value for name, value in given.items() if str(value) != "-1"}  # SemTK's "no override".
    limit, offset = (
        _number(stated, "limitOverride", nodegroup.limit),
        _number(stated, "offsetOverride", nodegroup.offset),
    )
    query = NodegroupQuery(
        replace(nodegroup, query_type=asked, limit=limit, offset=offset),
        _encoded(given, "sparqlConnection") if "sparqlConnection" in given else None,
        _encoded(given, "runtimeConstraints") if "runtimeConstraints" in given else [],
        _text(given, "targetObjectSparqlId") if asked == "FILTER_CONSTRAINT" else None,
    )
    return answer(visitor, query)


def _enabled_specs(visitor: Visitor) -> dict[str, list[Spec[CacheSpec]]]:
    """The cache specs that the visitor may see, by id. They are read anew, since ids may be in other files."""
    found: dict[str, list[Spec[CacheSpec]]] = {}
    settings = visitor.workspace.settings
    specs: list[Spec[Any]] = list(open_specs(settings.project, settings.environment).valid.values())
    for spec in specs:
        if isinstance(spec.model, CacheSpec) and visitor.may_read(spec.name):
            for spec_id in spec.model.specs(spec.name).keys() - Jobs(visitor.workspace.storage, spec).disabled():
                found.setdefault(spec_id, []).append(spec)
    return found


def _find_spec(spec_id: str, visitor: Visitor) -> Spec[CacheSpec]:
    specs = _enabled_specs(visitor)
    if spec_id not in specs:
        raise UsageError(f"There is no cache spec {excerpt(spec_id)}.{suggest(spec_id[:200], sorted(specs))}")
    if len(specs[spec_id]) > 1:
        names = listing(spec.name for spec in specs[spec_id])
        raise UsageError(f"The specs {names} all have the id {spec_id!r}. Keep one.")
    return specs[spec_id][0]


def _job(parameters: _Json, visitor: Visitor) -> _JobStatus:
    job_id, storage = _job_id(parameters), visitor.workspace.storage
    if is_kept(visitor, job_id):
        return _JobStatus("Success", 100, "")
    run_id = run_id_of(job_id)
    if not run_id or not (run := find_run(visitor, run_id)):
        raise UsageError(f"There is no job {excerpt(job_id)}.")
    message = job_message(storage, run.spec, run_id)
    if run.state == "success":
        return _JobStatus("Success", 100, message or "")
    if run.state == "failed":
        last = Runs(storage, run.spec).failure()
        if last and last.run_id == run_id:
            message = last.message
        failed = listing(task for task, state in run.tasks.items() if state == "failed") or "The run"
        return _JobStatus("Failure", 100, message or f"{failed} failed. See its log in Airflow.")
    if run.is_paused:
        doing = "The DAG is paused"
    elif "up_for_retry" in run.tasks.values():
        doing = f"Will try again. {message or ''}".strip()
    else:
        running = (f"Running {task}" for task, state in run.tasks.items() if state == "running")
        doing = next(running, "Waiting for Airflow")
    done = sum(state in ("success", "skipped") for state in run.tasks.values())
    return _JobStatus("InProgress", min(100 * done // max(len(run.tasks), 1), 99), doing)


def _job_id(parameters: _Json) -> str:
    return _text(parameters, "jobID" if "jobID" in parameters else "jobId")


def _text(parameters: _Json, name: str) -> str:
    if not isinstance(text := parameters.get(name), str) or not text.strip():
        raise UsageError(f"The request needs a `{name}`.")
    return text


def _number(parameters: _Json, name: str, default: int) -> int:
    text = str(default if parameters.get(name) is None else parameters[name])
    if not (text.isascii() and text.isdigit() and len(text) < 20):
        raise UsageError(f"`{name}` is {excerpt(text)}, not a whole number from 0.")
    return int(text)


def _encoded(parameters: _Json, name: str) -> Any:
    """SemTK sends JSON inside a string. The JSON itself will do too."""
    value = parameters.get(name)
    if (value := _decoded(value, f"`{name}`") if isinstance(value, str) else value) is None:
        raise UsageError(f"The request needs a `{name}`.")
    return value


def _decoded(text: str | bytes, what: str) -> Any:
    try:
        return json.loads(text, parse_float=str)  # A float would respell 4.50, and round long numbers.
    except (ValueError, RecursionError):
        raise UsageError(f"{what} is not valid JSON.") from None
