"""The hook of the connection type `triple_store`."""

from typing import TYPE_CHECKING

from airflow.sdk import BaseHook

from quadflow.airflow.connections import from_airflow
from quadflow.errors import QuadflowError
from quadflow.remote.stores import CONNECTION_TYPE, Store

if TYPE_CHECKING:
    from quadflow.remote.graph_store import GraphStore


class TripleStoreHook(BaseHook):
    conn_name_attr = "store_conn_id"
    default_conn_name = "triple_store_default"
    conn_type = CONNECTION_TYPE
    hook_name = "Triple store"

    def __init__(self, store_conn_id: str = default_conn_name) -> None:
        super().__init__()
        self.store_conn_id = store_conn_id

    def get_conn(self) -> "GraphStore":
        from quadflow.remote.graph_store import GraphStore  # Imports Polars, which Airflow's own processes must not.

        return GraphStore(from_airflow(self.store_conn_id))

    def test_connection(self) -> tuple[bool, str]:
        """Whether the store takes the login and answers a query. Nothing is written."""
        try:
            Store.of(from_airflow(self.store_conn_id)).ping()
        except QuadflowError as error:
            return False, str(error)
        return True, "The store answers."
