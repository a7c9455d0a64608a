"""The triple stores that a SemTK client names: graphs to read, and the graph that gets a copy of the cache."""

from collections.abc import Iterable

import polars as pl

from quadflow.core.connections import Connections
from quadflow.core.hashing import fingerprint
from quadflow.kinds.cache import format1
from quadflow.kinds.cache.jobs import StoreGraph, folder_of
from quadflow.kinds.cache.spec import CacheSpec
from quadflow.rdf.files import blank_prefix
from quadflow.rdf.spelling import QUAD_SCHEMA
from quadflow.remote.graph_store import GraphStore
from quadflow.remote.owned_graphs import GraphCopy
from quadflow.runtime.context import Context


def read_graphs(graphs: Iterable[StoreGraph], connections: Connections) -> pl.DataFrame:
    pieces = [_read(named, GraphStore(connections(named.connection))) for named in graphs]
    return pl.concat([pl.DataFrame(schema=QUAD_SCHEMA), *pieces])


def _read(named: StoreGraph, store: GraphStore) -> pl.DataFrame:
    quads = pl.concat([pl.DataFrame(schema=QUAD_SCHEMA), *store.triples(f"<{named.graph}>")], how="diagonal")
    return quads.with_columns(pl.col("s", "o").str.replace(r"\A_:", blank_prefix(f"{named.connection} {named.graph}")))


def copy_of(context: Context[CacheSpec], conn_id: str, graph: str) -> GraphCopy:
    """A cache's graph in a store. It is written only if it is empty, or if this spec filled it."""
    store, storage = GraphStore(context.connections(conn_id)), folder_of(context.storage, context.spec.name)
    copy = GraphCopy(store, f"<{graph}>", storage / "stores" / fingerprint(store.address, graph), context.progress)
    mark = format1.copy_mark(store.address, graph)
    if storage.size(mark):
        copy.claim()
        storage.delete([mark])
    return copy
