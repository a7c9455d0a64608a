"""The tables that lookups search, made from quads.

A table has a row for each way to find a node:

- `node`, and its keys in the columns "0", "1" and so on, escaped as in N-Triples;
- `key`, the position of the first row with the same keys, and `is_shared`, whether there are other such rows;
- `is_skipped`, whether the row comes from a record that is itself left out (see `mapping/lookups.py`).
"""

from collections.abc import Collection, Iterable, Mapping
from functools import reduce

import polars as pl

from quadflow.mapping.model import Index, NodePattern, PatternIndex
from quadflow.rdf.literals.columns import canonical_numbers
from quadflow.rdf.spelling import QUAD_SCHEMA
from quadflow.rdf.vocabulary import RDF_TYPE, XSD
from quadflow.rdf.xsd import NUMBERS

Indexes = Mapping[Index, pl.DataFrame]

_NUMERIC = rf'"\^\^<{XSD}(?:{"|".join(sorted(NUMBERS))})>\z'


def is_indexed(indexes: Collection[Index]) -> pl.Expr:
    """Whether a statement is one of those that these indexes are made from."""
    properties = [f"<{iri}>" for index in indexes for iri in index.properties]
    classes = [f"<{index.cls}>" for index in indexes if index.cls]
    return pl.col("p").is_in(properties) | ((pl.col("p") == RDF_TYPE) & pl.col("o").is_in(classes))


def relevant(quads: pl.DataFrame, indexes: Collection[Index]) -> pl.DataFrame:
    """The triples that these indexes are made from."""
    return quads.select("s", "p", "o").filter(is_indexed(indexes))


def build_index(index: Index, pieces: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """An index's table, from frames of quads."""
    triples = pl.concat(relevant(quads, [index]) for quads in [pl.DataFrame(schema=QUAD_SCHEMA), *pieces])
    table = _fitting(index.pattern, triples) if isinstance(index, PatternIndex) else _having(index, triples)
    keys = [column for column in table.columns if column != "node"]
    position = pl.col("position")
    first, last = position.min(), position.max()
    if keys:
        first, last = first.over(keys), last.over(keys)
    return (
        table.sort(pl.all())
        .with_row_index("position")
        .select("node", *keys, key=first, is_shared=first != last, is_skipped=pl.repeat(False, pl.len()))
    )


def first_of_each_key(table: pl.DataFrame) -> pl.DataFrame:
    """One row for each key. Joining all rows of a key that n nodes share to n records would take n² rows."""
    return table.filter(pl.col("key") == pl.int_range(pl.len(), dtype=pl.UInt32))


def key_text(term: pl.Expr) -> pl.Expr:
    """What a lookup finds a term by: a literal's text, whatever its datatype or language, or an IRI."""
    return pl.coalesce(term.str.extract(r'\A"(.*)"[^"]*\z'), term.str.strip_chars("<>"))


def comparable(terms: pl.Series) -> pl.Series:
    """A text that terms of equal value share, such as "3"^^xsd:int and "3.0"^^xsd:decimal."""
    texts = pl.select(key_text(pl.lit(terms))).to_series()
    is_number = terms.str.contains(_NUMERIC).fill_null(False)
    return canonical_numbers(texts).zip_with(is_number, texts) if is_number.any() else texts


def _having(index: Index, triples: pl.DataFrame) -> pl.DataFrame:
    """The nodes of the index's class, with their values of its properties."""
    tables = [
        _stating(triples, [iri]).select(pl.col("s").alias("node"), key_text(pl.col("o")).alias(str(number)))
        for number, iri in enumerate(index.properties)
    ]
    if index.cls:
        tables.append(triples.filter(pl.col("p") == RDF_TYPE, pl.col("o") == f"<{index.cls}>").select(node="s"))
    return _joined(tables)


def _fitting(pattern: NodePattern, triples: pl.DataFrame) -> pl.DataFrame:
    """The nodes that fit a pattern, with their keys and those of their neighbours."""
    tables = []
    types = triples.filter(pl.col("p") == RDF_TYPE).select(node="s", cls=pl.col("o").str.strip_chars("<>"))
    if pattern.classes:
        tables.append(types.filter(pl.col("cls").is_in(pattern.classes)).select("node"))
    if pattern.class_key is not None:
        names = pl.DataFrame(list(map(tuple, pattern.class_names)), ["cls", str(pattern.class_key)], orient="row")
        tables.append(types.join(names, on="cls").drop("cls"))
    for value in pattern.values:
        rows = _stating(triples, value.properties)
        tables.append(pl.DataFrame({"node": rows["s"], str(value.key): comparable(rows["o"])}))
    for link in pattern.links:
        rows = _stating(triples, link.properties)
        ends = rows.select(node="o", other="s") if link.is_inward else rows.select(node="s", other="o")
        tables.append(ends.join(_fitting(link.neighbour, triples), left_on="other", right_on="node").drop("other"))
    table = _joined(tables)
    if pattern.iri_key is None:
        return table
    return table.with_columns(key_text(pl.col("node")).alias(str(pattern.iri_key)))


def _stating(triples: pl.DataFrame, properties: Iterable[str]) -> pl.DataFrame:
    return triples.filter(pl.col("p").is_in([f"<{iri}>" for iri in properties]))


def _joined(tables: list[pl.DataFrame]) -> pl.DataFrame:
    return reduce(lambda left, right: left.join(right, on="node"), (table.unique() for table in tables))
