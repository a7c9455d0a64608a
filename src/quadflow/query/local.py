"""Answering a query from an index that lives only as long as the answer."""

from collections.abc import Sequence

from pyoxigraph import QueryBoolean, QuerySolutions, QueryTriples, Store

from quadflow.core.progress import Progress
from quadflow.datasets.catalog import all_quads
from quadflow.datasets.version import Quads
from quadflow.query.checks import check_query
from quadflow.query.footprint import footprint

Answer = QuerySolutions | QueryBoolean | QueryTriples


def answer(query: str, sources: Sequence[Quads], prefixes: dict[str, str], progress: Progress) -> Answer:
    """The default graph is the set union of the sources; their named graphs keep their names as well."""
    check_query(query, prefixes)  # A slip of syntax should not wait for the load.
    needs, store = footprint(query, prefixes), Store()
    for quads in all_quads(sources, progress, "Loading"):
        needs.load(store, quads)
    return store.query(query, prefixes=prefixes)
