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


def converted(old):  # type: ignore[no-untyped-def]
    """An answer of Oxigraph's as one of the engine's."""
    import polars as pl

    from quadflow.sparql.engine.answers import Rows, Triples

    if not isinstance(old, Answer):
        return old
    if isinstance(old, QueryBoolean):
        return bool(old)
    names = list("spo") if isinstance(old, QueryTriples) else [variable.value for variable in old.variables]
    rows = [[None if term is None else str(term) for term in row] for row in old]
    frame = pl.DataFrame(rows, schema=dict.fromkeys(names, pl.String), orient="row")
    return Triples(frame) if isinstance(old, QueryTriples) else Rows(frame)
