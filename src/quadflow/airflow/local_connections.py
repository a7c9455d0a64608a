"""Connections for commands and programs that run outside Airflow."""

import os

from quadflow.core.connections import Connection, Connections, from_environment, variable_for
from quadflow.core.settings import Settings


def local_connections(settings: Settings) -> Connections:
    """Looks a connection up in the environment, and then among those saved under `quadflow up`."""

    def connection(conn_id: str) -> Connection:
        if os.environ.get(variable_for(conn_id)):
            return from_environment(conn_id)
        from quadflow.airflow.launcher import LocalAirflow  # Slow to import, and few runs need it.

        return LocalAirflow(settings).connection(conn_id)

    return connection
