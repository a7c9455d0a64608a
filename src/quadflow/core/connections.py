"""Airflow connections as plain data, so that steps can use them without importing Airflow."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from quadflow.errors import UsageError


@dataclass(frozen=True)
class Connection:
    conn_id: str
    conn_type: str | None = None
    host: str | None = None
    port: int | None = None
    schema: str | None = None
    login: str | None = None
    password: str | None = field(default=None, repr=False)
    extra: dict[str, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def from_fields(cls, conn_id: str, fields: dict[str, Any]) -> "Connection":
        """Read Airflow's JSON form of a connection."""
        extra = fields.get("extra") or {}
        return cls(
            conn_id,
            **{name: fields.get(name) or None for name in ("conn_type", "host", "schema", "login", "password")},
            port=int(fields["port"]) if fields.get("port") else None,
            extra=json.loads(extra) if isinstance(extra, str) else extra,
        )


Connections = Callable[[str], Connection]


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
