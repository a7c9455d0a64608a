import polars as pl
import pytest

from quadflow.core.connections import Connection
from quadflow.core.progress import Progress
from quadflow.core.storage import Storage
from quadflow.errors import UsageError
from quadflow.rdf.files import split_lines
from quadflow.remote.graph_store import GraphStore
from quadflow.remote.owned_graphs import GraphCopy
from support.stores import StoreProxy, canonical, numbered


def test_a_copy_is_sent_when_it_or_its_source_has_changed_and_never_over_other_peoples_triples(oxigraph, tmp_path):
    def send(fingerprint, numbers):
        quads = split_lines(pl.Series(numbered(numbers).splitlines()))
        return copy.bring_up_to_date(fingerprint, [quads, quads], quads.height)

    with StoreProxy("oxigraph", oxigraph) as proxy:
        graph, store = proxy.graph(), GraphStore(Connection.from_fields("store", proxy.connection()))
        copy = GraphCopy(store, f"<{graph}>", Storage.at(str(tmp_path)), Progress())
        proxy.add(graph, numbered([9]))
        with pytest.raises(UsageError, match="not empty"):
            send("a", [1])
        copy.claim()
        assert [send("a", [1]), send("a", [1]), send("b", [1, 2])] == [True, False, True]
        proxy.add(graph, numbered([9]))
        assert send("b", [1, 2])
        assert proxy.triples(graph) == canonical(numbered([1, 2]))
