"""Asking the web server's one endpoint from any route."""

import json
import os
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import suppress
from functools import cache, partial, wraps
from typing import IO, TYPE_CHECKING, Any, ParamSpec, TypeVar

from anyio import CapacityLimiter, to_thread
from fastapi.responses import StreamingResponse

from quadflow.core.connections import Connection
from quadflow.core.settings import Settings
from quadflow.errors import UsageError
from quadflow.query.request import QueryRequest
from quadflow.query.workers import Limits
from quadflow.runtime.detached import ConnectionNeeded, call_with_workspace
from quadflow.web.access import Visitor

if TYPE_CHECKING:
    from quadflow.datasets.version import Quads
    from quadflow.query.endpoint import Endpoint, Reply

P = ParamSpec("P")
T = TypeVar("T")

_WAITING = CapacityLimiter(32)
_starting = threading.Lock()


async def aside(function: Callable[..., T], *arguments: Any) -> T:
    """Run what may wait long, on threads other than those with which Airflow serves its tasks and users."""
    return await to_thread.run_sync(function, *arguments, limiter=_WAITING)


def runs_aside(route: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    """For a route that is run `aside` as a whole."""

    @wraps(route)
    async def waiting(*arguments: P.args, **options: P.kwargs) -> T:
        return await aside(partial(route, *arguments, **options))

    return waiting


def endpoint(settings: Settings) -> "Endpoint":
    with _starting:
        return _endpoint(settings)


@cache
def _endpoint(settings: Settings) -> "Endpoint":
    from quadflow.query.endpoint import Endpoint  # The web server may still fork after it has loaded the routes.

    return Endpoint(settings.cache_folder, Limits(settings.query_seconds, settings.query_megabytes))


def in_worker(visitor: Visitor, function: Callable[..., T], *arguments: Any) -> T:
    """Call a function of a `Workspace` and the arguments, under the limits of a query. Call it `aside`."""
    settings = visitor.workspace.settings
    connections: dict[str, Connection | None] = {}
    while True:
        try:
            return endpoint(settings).call(partial(call_with_workspace, settings, connections, function), *arguments)
        except ConnectionNeeded as needed:
            (conn_id,) = needed.args
            connections[conn_id] = None
            with suppress(UsageError):
                connections[conn_id] = visitor.workspace.connection(conn_id)


def readable(visitor: Visitor, datasets: list[str] | None = None) -> list["Quads"]:
    """The current versions of these datasets, or else of all built ones that the visitor may read."""
    names, workspace = visitor.datasets(datasets), visitor.workspace
    return endpoint(workspace.settings).sources(workspace.catalog, names, skip_unbuilt=not datasets)


def ask(visitor: Visitor, query: QueryRequest, datasets: list[str] | None = None) -> "Reply":
    """The answer from the `readable` datasets. Call it `aside`."""
    sources = readable(visitor, datasets)
    return endpoint(visitor.workspace.settings).ask(query, sources)


def ask_json(visitor: Visitor, text: str, datasets: list[str] | None = None) -> Any:
    """The answer to a SELECT or an ASK, as in SPARQL's JSON format."""
    with ask(visitor, QueryRequest(text), datasets).body as body:
        return json.load(body)


def response(visitor: Visitor, reply: "Reply") -> StreamingResponse:
    headers = {
        "Content-Length": str(os.fstat(reply.body.fileno()).st_size),
        "Quadflow-Versions": ", ".join(f"{name}={number}" for name, number in reply.versions.items()),
        **data_headers(visitor),
    }
    return StreamingResponse(_chunks(reply.body), headers=headers, media_type=reply.media_type)


def data_headers(visitor: Visitor) -> dict[str, str]:
    """No browser runs an answer as a page, and any page may read what is public."""
    return {
        "Vary": "Accept, Authorization, Cookie",
        "X-Content-Type-Options": "nosniff",
        "Content-Security-Policy": "sandbox",
        **({"Cache-Control": "private, no-cache"} if visitor.user else {"Access-Control-Allow-Origin": "*"}),
    }


def _chunks(body: IO[bytes]) -> Iterator[bytes]:
    with body:
        yield from iter(partial(body.read, 1 << 20), b"")
