"""The pages' own files."""

from pathlib import Path

from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse

router = APIRouter()

_STATIC = Path(__file__).parents[1] / "static"
_FILES = {path.relative_to(_STATIC).as_posix(): path for path in _STATIC.rglob("*.*")}
_HEADERS = {
    # No script runs but these files, whatever the data holds. The query editor makes style sheets of its own.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; object-src 'none'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'self'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-cache",
}


@router.get("/pages/{file:path}")
def page(file: str) -> FileResponse:
    if not (path := _FILES.get(file or "index.html")):
        raise HTTPException(404, "There is no such page.")
    return FileResponse(path, headers=_HEADERS)
