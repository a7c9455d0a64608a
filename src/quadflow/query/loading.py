"""Frames of quads into Oxigraph."""

from collections.abc import Iterator

import polars as pl
from pyoxigraph import Quad, RdfFormat, Store, parse

from quadflow.rdf.spelling import line_bytes, lines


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
