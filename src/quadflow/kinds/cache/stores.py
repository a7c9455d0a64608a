"""The triple stores that a SemTK client names: graphs to read, and the graph that gets a copy of the cache."""

import tempfile
from collections.abc import Iterable

import polars as pl

from quadflow.core.connections import Connections
from quadflow.core.storage import Storage
from quadflow.datasets.version import Version
from quadflow.errors import QuadflowError, TransientError, UsageError
from quadflow.rdf.files import blank_prefix
from quadflow.rdf.spelling import QUAD_SCHEMA, line_bytes, lines
from quadflow.remote.graph_store import GraphStore
from quadflow.runtime.build import fingerprint


def read_graphs(graphs: Iterable[list[str]], connections: Connections) -> pl.DataFrame:
    pieces = [pl.DataFrame(schema=QUAD_SCHEMA)]
    for conn_id, graph in graphs:
        scoped = pl.col("s", "o").str.replace(r"\A_:", blank_prefix(f"{conn_id} {graph}"))
        pieces += [own.with_columns(scoped) for own in GraphStore(connections(conn_id)).triples(f"<{graph}>")]
    return pl.concat(pieces, how="diagonal")


class Copy:
    """A store's graph is touched only if it is empty or was written by this spec."""

    def __init__(self, conn_id: str, graph: str, connections: Connections, storage: Storage) -> None:
        self._store = GraphStore(connections(conn_id))
        self._conn_id, self._graph, self._storage = conn_id, graph, storage
        self._mark = f"copies/{fingerprint(self._store.address, graph)}"

    def refuse_if_unsafe(self) -> None:
        if not self._store.has_atomic_put:
            raise UsageError(
                f"The store {self._conn_id!r} cannot replace a graph in one step. Cache into quadflow's own address, "
                "and copy the dataset with a spec of kind publish."
            )
        if self._storage.get_json(self._mark) is None and self._size():
            raise UsageError(f"The graph <{self._graph}> of the store {self._conn_id!r} is not empty. Name another.")

    def bring_up_to_date(self, version: Version, loaded: float) -> None:
        if self._storage.get_json(self._mark) == [loaded, self._size()]:
            return
        self.refuse_if_unsafe()
        is_first = self._storage.get_json(self._mark) is None
        self._storage.put_json(self._mark, [])  # Before the write, whose answer may be lost.
        with tempfile.TemporaryFile() as body:
            body.writelines(line_bytes(lines(quads, graphs=False)) for quads in version.frames_of([self._graph]))
            size = body.tell()
            body.seek(0)
            try:
                self._store.put(f"<{self._graph}>", body, size)
            except QuadflowError as error:
                if is_first and not isinstance(error, TransientError):  # A write that was refused claims nothing.
                    self._storage.delete([self._mark])
                raise
        self._storage.put_json(self._mark, [loaded, self._size()])

    def _size(self) -> int:
        return self._store.measure([f"<{self._graph}>"], checksums=False)[f"<{self._graph}>"].triples
