"""SemTK's routes for caches, their jobs and their specs. As there, a call that fails answers 200 and says so."""

import asyncio
import json
import time
from collections.abc import Callable, Coroutine
from dataclasses import replace
from typing import Annotated, Any
from urllib.parse import parse_qsl

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from starlette.concurrency import run_in_threadpool

from quadflow.core.messages import excerpt
from quadflow.core.redaction import redacted
from quadflow.errors import DataError, QuadflowError, UsageError
from quadflow.kinds.cache.jobs import Jobs
from quadflow.kinds.cache.semtk_connections import resolve
from quadflow.kinds.cache.semtk_jobs import Job, enabled_specs, find_job, find_spec, start_job
from quadflow.semtk.envelopes import checked_table, failure, success, table_success
from quadflow.web.access import Visitor, VisitorDep
from quadflow.web.protocol import body_of
from quadflow.web.runs import require_may_run

MOST_BODY_BYTES = 64 << 20
LONGEST_WAIT_SECONDS = 120
_Json = dict[str, Any]


class _Enveloping(APIRoute):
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
    """From the address, and from a body that is JSON or a form."""
    content = await body_of(request, MOST_BODY_BYTES, "Bootstrap from a file instead.")
    is_form = "form-urlencoded" in request.headers.get("content-type", "") and not content.startswith(b"{")
    body = dict(parse_qsl(content.decode(errors="replace"))) if is_form else _decoded(content or "{}", "The body")
    if not isinstance(body, dict):
        raise UsageError("The body must be a JSON object.")
    return {**request.query_params, **body}


Parameters = Annotated[_Json, Depends(_parameters)]


@router.post("/fdcCache/cacheUsingTableBootstrap")
def cache_table(parameters: Parameters, visitor: VisitorDep) -> _Json:
    return _start(parameters, visitor, _encoded(parameters, "bootstrapTableJsonStr"))


@router.post("/fdcCache/cacheUsingBootstrapList")
def cache_list(parameters: Parameters, visitor: VisitorDep) -> _Json:
    values = _encoded(parameters, "valueList")
    if not isinstance(values, list):
        raise UsageError("`valueList` must be a list.")
    rows = [[json.dumps(value) if isinstance(value, int | float) else value] for value in values]
    return _start(
        parameters, visitor, {"col_names": [_text(parameters, "valueName")], "col_type": ["String"], "rows": rows}
    )


@router.post("/fdcCache/runFdcSpec")
def run_spec(parameters: Parameters, visitor: VisitorDep) -> _Json:
    return _start(parameters, visitor, None)


@router.post("/utility/fdc/getFdcCacheSpecList")
def list_specs(visitor: VisitorDep) -> _Json:
    return table_success(["specId"], [[spec_id] for spec_id in sorted({spec.id for spec in enabled_specs(visitor)})])


@router.post("/utility/fdc/deleteFdcCacheSpec")
def delete_spec(parameters: Parameters, visitor: VisitorDep) -> _Json:
    spec_id = _text(parameters, "specId")
    specs = [spec for spec in enabled_specs(visitor) if spec.id == spec_id]
    for spec in specs:
        visitor.require_edit(spec.name)
    for spec in specs:
        Jobs(visitor.workspace.storage, spec.name).disable(spec.id)
    return success()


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
    spec = find_spec(_text(parameters, "specId"), visitor)
    require_may_run(visitor, spec.name)
    graph, request = resolve(_encoded(parameters, "conn"), spec.model, visitor)
    if table is not None:
        try:
            checked_table(table)
        except DataError as error:
            raise UsageError(f"The bootstrap cannot be used: {error}.") from None
    max_age = _number(parameters, "recacheAfterSec", _number(parameters, "maxAgeSeconds", 0))
    conf = {"graph": graph, "max_age": max_age, "allow_shrink": str(parameters.get("allowShrink")).lower() == "true"}
    return success(JobId=start_job(spec, conf, replace(request, table=table), visitor))


def _job(parameters: _Json, visitor: Visitor) -> Job:
    return find_job(_text(parameters, "jobID" if "jobID" in parameters else "jobId"), visitor)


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
        return json.loads(text)
    except (ValueError, RecursionError):
        raise UsageError(f"{what} is not valid JSON.") from None
