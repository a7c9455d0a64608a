"""Putting a connection's secret where a description's security schemes want it."""

import base64
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from aiohttp import DigestAuthMiddleware

from quadflow.core.connections import Connection
from quadflow.errors import QuadflowError
from quadflow.federation.things.readings import Scheme
from quadflow.remote.http import login_method

# Gets a token in exchange for a connection's login.
Tokens = Callable[[Connection, Scheme], Awaitable[str]]


@dataclass
class Credentials:
    headers: dict[str, str] = field(default_factory=dict)
    query: dict[str, str] = field(default_factory=dict)
    middlewares: tuple[Any, ...] = ()


def _basic(connection: Connection) -> str:
    return "Basic " + base64.b64encode(f"{connection.login or ''}:{connection.password or ''}".encode()).decode()


async def credentials(connection: Connection, security: tuple[Scheme, ...], tokens: Tokens) -> Credentials:
    """Where the description names no scheme, the connection's `auth` does, as everywhere else."""
    found, secret = Credentials(), connection.password or ""
    method = login_method(connection)
    usual = None if method == "bearer" and not secret else method
    has_token_url = method == "oauth2" and connection.extra.get("token_url")
    for scheme in security or [Scheme("auto")]:
        kind = usual if scheme.kind == "auto" else scheme.kind
        if kind == "digest":
            found.middlewares = (DigestAuthMiddleware(connection.login or "", secret),)
        elif kind == "basic":
            _place(found, scheme.place or "header", scheme.name or "Authorization", _basic(connection))
        elif kind == "apikey":
            _place(found, scheme.place or "query", scheme.name or "Authorization", secret)
        elif kind in ("bearer", "oauth2", "airflow"):
            asks = kind == "airflow" or (connection.login and (scheme.token_url or has_token_url))
            token = await tokens(connection, scheme) if asks else secret
            place, name = scheme.place or "header", scheme.name or "Authorization"
            _place(found, place, name, f"Bearer {token}" if name.lower() == "authorization" else token)
        elif kind:
            raise QuadflowError(f"the security scheme {kind!r} is not one that quadflow speaks.")
    return found


def _place(found: Credentials, place: str, name: str, value: str) -> None:
    if place == "query":
        found.query[name] = value
    elif place == "cookie":
        found.headers["Cookie"] = f"{name}={value}"
    elif place in ("header", "auto"):
        found.headers[name] = value
    else:
        raise QuadflowError(f"it wants its credential in the {place}, where quadflow puts none.")
