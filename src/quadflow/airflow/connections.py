"""Connections from Airflow's own secrets backends."""

from airflow.sdk import Connection as AirflowConnection
from airflow.sdk.exceptions import AirflowNotFoundException

from quadflow.core.connections import Connection, undefined


def from_airflow(conn_id: str) -> Connection:
    try:
        found = AirflowConnection.get(conn_id)
    except AirflowNotFoundException:
        raise undefined(conn_id) from None
    names = ("conn_type", "host", "port", "schema", "login", "password")
    return Connection.from_fields(
        conn_id, {name: getattr(found, name) for name in names} | {"extra": found.extra_dejson}
    )
