"""Airflow connections as plain data, so that steps can use them without importing Airflow."""

import base64
import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from quadflow.core.redaction import is_secret_name, parameter_secrets, remember, remember_address
from quadflow.errors import UsageError

_HTTP_TYPES = (None, "http", "https", "triple_store")
# The extras that Airflow's HTTP provider takes for settings, and those that quadflow adds. All others are headers.
_SETTINGS = frozenset(
    {"allow_redirects", "cert", "check_response", "max_redirects", "proxies", "proxy", "srv_lookup", "stream"}
    | {"timeout", "trust_env", "verify", "verify_ssl"}
    | {"api_url", "auth", "key_file", "token_url"}
    | {"graph_store_url", "infers", "max_request_bytes", "product", "query_url", "update_url"}
)
_TOKEN_SETTINGS = frozenset({"audience", "resource", "scope"})  # Beside a `token_url`.
_PUBLIC_HEADERS = ("accept", "accept-encoding", "accept-language", "content-type", "user-agent")


@dataclass(frozen=True)
class Connection:
    """Making one has its secrets masked in all later messages."""

    conn_id: str
    conn_type: str | None = None
    host: str | None = None
    port: int | None = None
    schema: str | None = None
    login: str | None = None
    password: str | None = field(default=None, repr=False)
    extra: dict[str, Any] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        remember(self.password)
        if self.password:
            remember(base64.b64encode(f"{self.login or ''}:{self.password}".encode()).decode())
        remember_address(self.host or "")
        for name, value in self.headers.items():
            if name.lower() not in _PUBLIC_HEADERS:
                remember(*parameter_secrets(name, value))
        _remember_extra("", self.extra)

    @property
    def headers(self) -> dict[str, str]:
        """The extras that are sent with each request, as Airflow's HTTP provider sends them."""
        if self.conn_type not in _HTTP_TYPES:
            return {}
        settings = _SETTINGS | _TOKEN_SETTINGS if "token_url" in self.extra else _SETTINGS
        return {
            name: value if isinstance(value, str) else json.dumps(value)
            for name, value in self.extra.items()
            if name not in settings and value not in (None, "")
        }

    @classmethod
    def from_fields(cls, conn_id: str, fields: dict[str, Any]) -> "Connection":
        """Read Airflow's JSON form of a connection."""
        extra = fields.get("extra") or {}
        if isinstance(extra, str):
            extra = json.loads(extra)
        if not isinstance(extra, dict):
            raise UsageError(f"The extra of the connection {conn_id!r} must be a JSON object.")
        return cls(
            conn_id,
            **{name: fields.get(name) or None for name in ("conn_type", "host", "schema", "login", "password")},
            port=int(fields["port"]) if fields.get("port") else None,
            extra=extra,
        )


Connections = Callable[[str], Connection]


def _remember_extra(name: str, value: object) -> None:
    if isinstance(value, dict):
        for key, member in value.items():
            _remember_extra(str(key), member)
    elif isinstance(value, str) and "://" in value:
        remember_address(value)
    elif isinstance(value, str) and name not in _SETTINGS and is_secret_name(name):
        remember(value)


def variable_for(conn_id: str) -> str:
    return f"AIRFLOW_CONN_{conn_id.upper()}"


def undefined(conn_id: str) -> UsageError:
    return UsageError(f"The connection {conn_id!r} is not defined. Add it in Airflow, or set {variable_for(conn_id)}.")


def from_environment(conn_id: str) -> Connection:
    """The connection in `AIRFLOW_CONN_<ID>`, in either of Airflow's two notations."""
    text = os.environ.get(variable_for(conn_id), "").strip()
    if not text:
        raise undefined(conn_id)
    try:
        return Connection.from_fields(conn_id, json.loads(text) if text.startswith("{") else _uri_fields(text))
    except ValueError:
        # The cause is dropped because it may quote the password.
        raise UsageError(f"{variable_for(conn_id)} is neither a connection URI nor JSON.") from None


def _uri_fields(uri: str) -> dict[str, Any]:
    conn_type, rest = uri.split("://", 1)
    parts = urlsplit(rest if "://" in rest.partition("?")[0] else f"//{rest}")
    host = unquote(parts.hostname or "")
    if "/" in host:  # An encoded path keeps its letter case, which `hostname` drops.
        host = unquote(parts.netloc.rpartition("@")[2].partition(":")[0])
    query = dict(parse_qsl(parts.query, keep_blank_values=True))
    return {
        "conn_type": conn_type.replace("-", "_"),
        "host": f"{parts.scheme}://{host}" if parts.scheme else host,
        "port": parts.port,
        "schema": unquote(parts.path[1:]),
        "login": unquote(parts.username or ""),
        "password": unquote(parts.password or ""),
        "extra": query.get("__extra__", query),
    }
