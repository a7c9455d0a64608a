"""The pages' own files."""

from pathlib import Path
from urllib.parse import urlencode

from airflow.api_fastapi.core_api.security import bearer_scheme, get_user
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import FileResponse, RedirectResponse

open_router = APIRouter()

_STATIC = Path(__file__).parents[1] / "static"
_FILES = {path.relative_to(_STATIC).as_posix(): path for path in _STATIC.rglob("*.*")}
_HEADERS = {
    # No script runs but these files, whatever the data holds. The query editor makes style sheets of its own.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; object-src 'none'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'self'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-cache",
}


@open_router.get("/pages/{file:path}")
async def page(request: Request, file: str) -> Response:
    try:
        await get_user(request, None, await bearer_scheme(request))
    except HTTPException:
        if file or "text/html" not in request.headers.get("accept", ""):
            raise
        # Relative, because Airflow's base address may have a path of its own.
        return RedirectResponse(f"../../api/v2/auth/login?{urlencode({'next': request.url.path})}")
    if not (path := _FILES.get(file or "index.html")):
        raise HTTPException(404, "There is no such page.")
    return FileResponse(path, headers=_HEADERS)
