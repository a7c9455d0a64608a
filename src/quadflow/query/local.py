"""Answering a query from an index that lives only as long as the answer."""

from collections.abc import Iterator, Sequence

import polars as pl
from pyoxigraph import Quad, QueryBoolean, QuerySolutions, QueryTriples, RdfFormat, Store, parse

from quadflow.datasets.catalog import all_quads
from quadflow.datasets.version import Quads
from quadflow.progress import Progress
from quadflow.query.checks import check_query
from quadflow.query.footprint import footprint
from quadflow.rdf.spelling import line_bytes, lines

Answer = QuerySolutions | QueryBoolean | QueryTriples


def answer(query: str, sources: Sequence[Quads], prefixes: dict[str, str], progress: Progress) -> Answer:
    """The default graph is the set union of the sources; their named graphs keep their names as well."""
    check_query(query, prefixes)  # A slip of syntax should not wait for the load.
    needs, store = footprint(query, prefixes), Store()
    for quads in all_quads(sources, progress, "Loading"):
        if needs.predicates is not None:
            quads = quads.filter(pl.col("p").is_in(list(needs.predicates)))
        load(store, quads, named_graphs=needs.named_graphs)
    return store.query(query, prefixes=prefixes)


def load(store: Store, quads: pl.DataFrame, *, named_graphs: bool) -> None:
    statements = [lines(quads, graphs=False)]
    if named_graphs:
        statements.append(lines(quads.drop_nulls("g"), graphs=True))
    everything = pl.concat(statements)
    # `bulk_load` is the quicker, but renames blank nodes on each call, cutting apart those that span two files.
    has_blank = everything.str.contains("_:", literal=True)
    store.bulk_load(line_bytes(everything.filter(~has_blank)), RdfFormat.N_QUADS, lenient=True)
    store.bulk_extend(as_quads(everything.filter(has_blank)))


def as_quads(statements: pl.Series) -> Iterator[Quad]:
    return parse(line_bytes(statements), RdfFormat.N_QUADS, lenient=True)
