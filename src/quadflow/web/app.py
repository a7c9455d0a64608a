"""The application under /quadflow/."""

from importlib import import_module
from pkgutil import iter_modules

from airflow.api_fastapi.core_api.security import get_user
from fastapi import Depends, FastAPI, Request
from fastapi.responses import JSONResponse

from quadflow.core.redaction import redacted
from quadflow.errors import ConflictError, DataError, NotBuiltError, QuadflowError, TransientError, UsageError
from quadflow.runtime.registry import kinds
from quadflow.sparql.formats import NotAcceptableError
from quadflow.sparql.limits import LimitError
from quadflow.web import routes
from quadflow.web.access import same_origin
from quadflow.web.protocol import TooLargeError

_STATUSES = {
    NotAcceptableError: 406,
    TooLargeError: 413,
    UsageError: 400,
    NotBuiltError: 404,
    ConflictError: 409,
    DataError: 422,
    LimitError: 422,  # Not a 5xx, which clients would try again.
    TransientError: 503,
}


def create_app() -> FastAPI:
    app = FastAPI(openapi_url=None, exception_handlers={QuadflowError: _refusal})
    shared = [f"{routes.__name__}.{found.name}" for found in iter_modules(routes.__path__)]
    of_kinds = [kind.routes for kind in kinds().values() if kind.routes]
    for module in map(import_module, [*of_kinds, *shared]):
        if router := getattr(module, "router", None):
            app.include_router(router, dependencies=[Depends(get_user), Depends(same_origin)])
        if open_router := getattr(module, "open_router", None):
            app.include_router(open_router)
    return app


async def _refusal(request: Request, error: Exception) -> JSONResponse:
    status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)
    return JSONResponse({"detail": redacted(str(error))}, status, {"Retry-After": "10"} if status == 503 else None)
