"""Frames of quads into Oxigraph."""

from collections.abc import Iterator

import polars as pl
from pyoxigraph import Quad, RdfFormat, Store, parse

from quadflow.query.checks import DECIMAL_PLACES
from quadflow.rdf.spelling import line_bytes, lines
from quadflow.rdf.vocabulary import XSD

_DECIMAL = f"^^<{XSD}decimal>"
# Oxigraph takes a decimal with more places for no number at all, so that filters and sums would pass over it.
_LONG_DECIMAL = rf'\A("[+-]?[0-9]*\.[0-9]{{{DECIMAL_PLACES}}})[0-9]+"'


def statements(quads: pl.DataFrame, *, named_graphs: bool) -> pl.Series:
    """Lines for Oxigraph. Each statement is in the default graph too, which makes that a set union."""
    if (is_decimal := quads["o"].str.ends_with(_DECIMAL)).any():
        quads = quads.with_columns(quads["o"].str.replace(_LONG_DECIMAL, '${1}"').zip_with(is_decimal, quads["o"]))
    named = [lines(quads.drop_nulls("g"), graphs=True)] if named_graphs else []
    return pl.concat([lines(quads, graphs=False), *named])


def is_cut(terms: pl.Expr) -> pl.Expr:
    """Whether a term loses digits on its way into a store."""
    return terms.str.ends_with(_DECIMAL) & terms.str.contains(rf"\.[0-9]{{{DECIMAL_PLACES}}}0*[1-9]")


def load(store: Store, quads: pl.DataFrame, *, named_graphs: bool) -> None:
    everything = statements(quads, named_graphs=named_graphs)
    # `bulk_load` is the quicker, but renames blank nodes on each call, cutting apart those that span two files.
    has_blank = everything.str.contains("_:", literal=True)
    store.bulk_load(line_bytes(everything.filter(~has_blank)), RdfFormat.N_QUADS, lenient=True)
    store.bulk_extend(as_quads(everything.filter(has_blank)))


def as_quads(nquads: pl.Series) -> Iterator[Quad]:
    return parse(line_bytes(nquads), RdfFormat.N_QUADS, lenient=True)
