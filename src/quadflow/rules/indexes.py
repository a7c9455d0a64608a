"""The tables that lookups search, made from quads."""

from collections.abc import Collection, Iterable

import polars as pl

from quadflow.rdf.spelling import QUAD_SCHEMA
from quadflow.rdf.vocabulary import RDF
from quadflow.rules.model import Index

_TYPE = f"<{RDF}type>"


def relevant(quads: pl.DataFrame, indexes: Collection[Index]) -> pl.DataFrame:
    """The statements that these indexes are made from."""
    properties = [f"<{iri}>" for index in indexes for iri in index.properties]
    classes = [f"<{index.cls}>" for index in indexes if index.cls]
    is_needed = pl.col("p").is_in(properties) | ((pl.col("p") == _TYPE) & pl.col("o").is_in(classes))
    return quads.select("s", "p", "o").filter(is_needed)


def build_index(index: Index, pieces: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """A value is found by its text, whatever its datatype or language; an IRI by itself."""
    triples = pl.concat(relevant(quads, [index]) for quads in [pl.DataFrame(schema=QUAD_SCHEMA), *pieces])
    text = pl.coalesce(pl.col("o").str.extract(r'\A"(.*)"[^"]*\z'), pl.col("o").str.strip_chars("<>"))
    tables = [
        triples.filter(pl.col("p") == f"<{iri}>").select(pl.col("s").alias("node"), text.alias(str(number)))
        for number, iri in enumerate(index.properties)
    ]
    if index.cls:
        tables.append(triples.filter(pl.col("p") == _TYPE, pl.col("o") == f"<{index.cls}>").select(node="s"))
    table = tables[0].unique()
    for other in tables[1:]:
        table = table.join(other.unique(), on="node")
    return table.sort(pl.all())
