"""A workspace in a worker of the web server, which cannot reach Airflow's connections by itself."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from quadflow.core.connections import Connection, undefined
from quadflow.core.redaction import masking_errors
from quadflow.core.settings import Settings
from quadflow.runtime.workspace import Workspace

T = TypeVar("T")


class ConnectionNeeded(Exception):
    """Its argument is the id of a connection. The web server looks that up, and calls again."""


def call_with_workspace(
    settings: Settings, connections: dict[str, Connection | None], function: Callable[..., T], *arguments: Any
) -> T:
    """None among the `connections` stands for one that Airflow does not have."""

    def connection(conn_id: str) -> Connection:
        if conn_id not in connections:
            raise ConnectionNeeded(conn_id)
        if (found := connections[conn_id]) is None:
            raise undefined(conn_id)
        return replace(found)  # Unpickling does not have its secrets masked, as making one does.

    with masking_errors():
        return function(Workspace(settings, connection), *arguments)
