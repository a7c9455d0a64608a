"""The SPARQL 1.1 Protocol's requests, and content negotiation."""

import re
from collections.abc import AsyncIterator, Iterable
from typing import Annotated
from urllib.parse import parse_qs

from fastapi import Depends, HTTPException, Request

from quadflow.errors import UsageError
from quadflow.query.request import QueryRequest
from quadflow.sparql.formats import ROW_FORMATS, TRIPLE_FORMATS

MOST_QUERY_BYTES = 1 << 20
FORM = "application/x-www-form-urlencoded"

_NOT_TEXT = "The request is not UTF-8 text."

Parameters = dict[str, list[str]]


class TooLargeError(UsageError):
    """A request's body is past its limit."""


async def chunks_of(request: Request, most_bytes: int, advice: str = "") -> AsyncIterator[bytes]:
    """A body that is too large is refused before more of it is read."""
    too_large = TooLargeError(f"The request is larger than {most_bytes >> 20} MB, the limit here. {advice}".strip())
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise too_large
    size = 0
    async for chunk in request.stream():
        if (size := size + len(chunk)) > most_bytes:
            raise too_large
        yield chunk


async def body_of(request: Request, most_bytes: int, advice: str = "") -> bytes:
    return b"".join([chunk async for chunk in chunks_of(request, most_bytes, advice)])


async def text_in(request: Request) -> str:
    try:
        return (await body_of(request, MOST_QUERY_BYTES)).decode()
    except UnicodeError:
        raise UsageError(_NOT_TEXT) from None


def content_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def negotiate(request: Request, offered: Iterable[str]) -> str | None:
    """The media type that the client likes best; among equals, the first offered."""
    qualities = {}
    for entry in (request.headers.get("accept") or "*/*").lower().split(","):
        stated = re.search(r";\s*q=([01]?\.?[0-9]+)", entry)
        qualities[entry.partition(";")[0].strip()] = float(stated[1]) if stated else 1.0

    def rank(media_type: str) -> tuple[float, int]:
        ranges = [media_type, f"{media_type.partition('/')[0]}/*", "*/*"]
        return next(((qualities[name], -n) for n, name in enumerate(ranges) if name in qualities), (0, 0))

    best = max(offered, key=rank)
    return best if rank(best)[0] > 0 else None


async def protocol_parameters(request: Request) -> Parameters:
    """Those of the address and the body together, whichever of the protocol's three forms the request has."""
    kind = content_type(request) if request.method == "POST" else None
    if kind not in (None, FORM, "application/sparql-query", "application/sparql-update"):
        raise HTTPException(415, f"Send a query as {FORM} or application/sparql-query.")
    body = await text_in(request) if kind else ""
    try:
        parameters = parse_qs(f"{request.url.query}&{body if kind == FORM else ''}", errors="strict")
    except UnicodeError:
        raise UsageError(_NOT_TEXT) from None
    if "update" in parameters or kind == "application/sparql-update":
        raise HTTPException(403, "This endpoint is read-only. Datasets change only through their specs.")
    if kind == "application/sparql-query":
        parameters.setdefault("query", []).append(body)
    return parameters


ParametersDep = Annotated[Parameters, Depends(protocol_parameters)]


def query_of(request: Request, parameters: Parameters, prefixes: dict[str, str]) -> QueryRequest:
    if len(parameters.get("query", ())) != 1:
        raise UsageError("Send exactly one `query`.")
    return QueryRequest(
        parameters["query"][0],
        prefixes,
        negotiate(request, ROW_FORMATS),
        negotiate(request, TRIPLE_FORMATS),
        tuple(parameters.get("default-graph-uri", ())),
        tuple(parameters.get("named-graph-uri", ())),
    )
