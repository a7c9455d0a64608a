"""The tables that lookups search, made from quads."""

from collections.abc import Collection, Iterable
from functools import reduce

import polars as pl

from quadflow.core.columns import per_distinct, where
from quadflow.mapping.model import Index, Pattern, Search
from quadflow.rdf.literals.numbers import as_decimal
from quadflow.rdf.spelling import QUAD_SCHEMA
from quadflow.rdf.vocabulary import RDF_TYPE, XSD
from quadflow.rdf.xsd import NUMBERS

_NUMERIC = rf'"\^\^<{XSD}(?:{"|".join(sorted(NUMBERS))})>\z'


def relevant(quads: pl.DataFrame, indexes: Collection[Index]) -> pl.DataFrame:
    """The statements that these indexes are made from."""
    properties = [f"<{iri}>" for index in indexes for iri in index.properties]
    classes = [f"<{index.cls}>" for index in indexes if index.cls]
    is_needed = pl.col("p").is_in(properties) | ((pl.col("p") == RDF_TYPE) & pl.col("o").is_in(classes))
    return quads.select("s", "p", "o").filter(is_needed)


def build_index(index: Index, pieces: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """A value is found by its text, whatever its datatype or language; an IRI by itself."""
    triples = pl.concat(relevant(quads, [index]) for quads in [pl.DataFrame(schema=QUAD_SCHEMA), *pieces])
    if isinstance(index, Search):
        return _fitting(index.pattern, triples)
    text = _text(pl.col("o"))
    tables = [
        triples.filter(pl.col("p") == f"<{iri}>").select(pl.col("s").alias("node"), text.alias(str(number)))
        for number, iri in enumerate(index.properties)
    ]
    if index.cls:
        tables.append(triples.filter(pl.col("p") == RDF_TYPE, pl.col("o") == f"<{index.cls}>").select(node="s"))
    table = tables[0].unique()
    for other in tables[1:]:
        table = table.join(other.unique(), on="node")
    return table.sort(pl.all())


def comparable(terms: pl.Series) -> pl.Series:
    """A text that terms of equal value share, such as "3"^^xsd:int and "3.0"^^xsd:decimal."""
    texts = pl.select(_text(pl.lit(terms))).to_series()
    is_number = terms.str.contains(_NUMERIC)
    if not is_number.any():
        return texts
    # Numbers stay text, since floats would make long ones equal.
    has_exponent = is_number & texts.str.contains(r"\A[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)[eE][+-]?[0-9]{1,3}\z")
    spelled_out = per_distinct(where(has_exponent, texts), as_decimal)
    plain = spelled_out.fill_null(texts).str.replace(r"\A(?:\+|(-))?0*([0-9.])", "${1}${2}")
    plain = plain.str.replace(r"(\.[0-9]*[1-9])0+\z|\.0*\z", "${1}").str.replace(r"\A(-?)\.", "${1}0.")
    return plain.replace(["", "-", "-0"], "0").zip_with(is_number.fill_null(False), texts)


def _text(term: pl.Expr) -> pl.Expr:
    return pl.coalesce(term.str.extract(r'\A"(.*)"[^"]*\z'), term.str.strip_chars("<>"))


def _fitting(pattern: Pattern, triples: pl.DataFrame) -> pl.DataFrame:
    def stated(properties: Iterable[str]) -> pl.DataFrame:
        return triples.filter(pl.col("p").is_in([f"<{iri}>" for iri in properties]))

    tables = []
    types = triples.filter(pl.col("p") == RDF_TYPE).select(node="s", cls=pl.col("o").str.strip_chars("<>"))
    if pattern.classes:
        tables.append(types.filter(pl.col("cls").is_in(pattern.classes)).select("node"))
    if pattern.class_key is not None:
        names = pl.DataFrame(pattern.class_names, schema=["cls", str(pattern.class_key)], orient="row")
        tables.append(types.join(names, on="cls").drop("cls"))
    for key, properties in pattern.values:
        rows = stated(properties)
        tables.append(pl.DataFrame({"node": rows["s"], str(key): comparable(rows["o"])}))
    for properties, is_inward, neighbour in pattern.links:
        links = stated(properties).select(node="o" if is_inward else "s", other="s" if is_inward else "o")
        tables.append(links.join(_fitting(neighbour, triples), left_on="other", right_on="node").drop("other"))
    table = reduce(lambda left, right: left.join(right, on="node"), (table.unique() for table in tables))
    return table if pattern.iri_key is None else table.with_columns(_text(pl.col("node")).alias(str(pattern.iri_key)))
