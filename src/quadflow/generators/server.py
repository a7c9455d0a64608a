"""Serving a module's functions over SemTK's generator protocol."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from fastapi import FastAPI, Request, Response
from starlette.concurrency import run_in_threadpool

from quadflow.core.messages import suggest
from quadflow.errors import DataError, QuadflowError, TransientError
from quadflow.generators.functions import PythonGenerator
from quadflow.mapping.ontology import name_key
from quadflow.semtk import envelopes, protocol


def generator_app(generators: Mapping[str, PythonGenerator]) -> FastAPI:
    """A function answers at `/ANYTHING/NAME`, where `aircraftLocation` finds `aircraft_location` too."""
    app = FastAPI(openapi_url=None)
    by_key = {name_key(name): generator for name, generator in generators.items()}

    def nodegroup(body: Any) -> dict[str, Any]:
        wanted = str(body.get("id")) if isinstance(body, dict) else ""
        found = next(filter(None, (generator.nodegroup(wanted) for generator in generators.values())), None)
        return envelopes.success(sgjson=found) if found else envelopes.failure(f"There is no nodegroup {wanted!r}.")

    @app.post("/{path:path}")
    async def call(path: str, request: Request) -> Response:
        name = path.rpartition("/")[2]
        # A page on another site can send other types of content without the browser asking first.
        if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            return _json(envelopes.failure("Send application/json."), 415)
        if name == "getNodegroup":
            return await run_in_threadpool(_answer, nodegroup, await request.body())
        if not (generator := generators.get(name) or by_key.get(name_key(name))):
            return _json(envelopes.failure(f"There is no generator {name!r}.{suggest(name, generators)}"), 404)

        def generate(body: Any) -> dict[str, Any]:
            return protocol.answer_body(generator.generate(protocol.read_request(body)))

        return await run_in_threadpool(_answer, generate, await request.body())

    return app


def _answer(handle: Callable[[Any], dict[str, Any]], content: bytes) -> Response:
    try:
        return _json(handle(_parsed(content)))
    except QuadflowError as error:
        return _json(envelopes.failure(str(error)), 503 if isinstance(error, TransientError) else 200)


def _parsed(content: bytes) -> Any:
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        raise DataError("the body is not JSON") from None


def _json(envelope: dict[str, Any], status: int = 200) -> Response:
    return Response(json.dumps(envelope), status, media_type="application/json")
