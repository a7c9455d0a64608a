"""Answering a query from an index that lives only as long as the answer."""

from collections.abc import Sequence

import polars as pl
from pyoxigraph import QueryBoolean, QuerySolutions, QueryTriples, RdfFormat, Store, parse

from quadflow.datasets.catalog import all_quads
from quadflow.datasets.version import Quads
from quadflow.errors import UsageError
from quadflow.progress import Progress
from quadflow.query.footprint import footprint
from quadflow.rdf.spelling import line_bytes, lines

Answer = QuerySolutions | QueryBoolean | QueryTriples


def answer(query: str, sources: Sequence[Quads], prefixes: dict[str, str], progress: Progress) -> Answer:
    """The default graph is the set union of the sources; their named graphs keep their names as well."""
    needs = footprint(query, prefixes)
    if needs.calls_service:
        raise UsageError("The query uses SERVICE, which quadflow does not follow.")
    store = Store()
    try:
        store.query(query, prefixes=prefixes)  # A slip of syntax should not wait for the load.
    except SyntaxError as error:
        raise UsageError(f"The query is not valid SPARQL: {error}") from error
    for quads in all_quads(sources, progress, "Loading"):
        if needs.predicates is not None:
            quads = quads.filter(pl.col("p").is_in(list(needs.predicates)))
        load(store, quads, named_graphs=needs.named_graphs)
    return store.query(query, prefixes=prefixes)


def load(store: Store, quads: pl.DataFrame, *, named_graphs: bool) -> None:
    statements = [lines(quads, graphs=False)]
    if named_graphs:
        statements.append(lines(quads.drop_nulls("g"), graphs=True))
    # `Store.load` would rename blank nodes on each call, cutting apart those that span two files.
    store.bulk_extend(parse(line_bytes(pl.concat(statements)), RdfFormat.N_QUADS, lenient=True))
