"""Keeping the spelling of values that a query only copies. Oxigraph turns "01"^^xsd:int into "1"^^xsd:integer."""

from collections.abc import Sequence

import polars as pl
from pyoxigraph import RdfFormat, Store
from rdflib import URIRef, Variable

from quadflow.core.messages import excerpt
from quadflow.datasets.version import Quads
from quadflow.errors import DataError
from quadflow.query.checks import DECIMAL_PLACES
from quadflow.query.footprint import footprint, syntax_nodes
from quadflow.query.loading import is_cut, load
from quadflow.rdf.files import split_lines
from quadflow.rdf.spelling import texts_of

_IS_TYPED = pl.col("o").str.starts_with('"') & pl.col("o").str.ends_with(">")


def respelled(rows: pl.DataFrame, query: str, prefixes: dict[str, str], sources: Sequence[Quads]) -> pl.DataFrame:
    """A value keeps Oxigraph's spelling only if it was computed, or if the sources leave open which one it is."""
    is_copy = _IS_TYPED & _is_copied(query, prefixes)
    copies = rows.filter(is_copy)
    if copies.is_empty():
        return rows
    read = footprint(query, prefixes).predicates
    is_read = _IS_TYPED & (pl.col("p").is_in(list(read)) if read is not None else True)
    frames = (frame.filter(is_read) for source in sources for frame in source.frames(["s", "p", "o"]))
    stated = pl.concat([rows.select("s", "p", "o").clear(), *frames])
    if stated.is_empty():
        return rows
    stated = stated.join(_as_returned(stated["o"].unique()), on="o").rename({"o": "written", "returned": "o"})
    # The same statement in a source settles it, or else the same subject, or else the value alone.
    for keys in (["s", "p", "o"], ["s", "o"], ["o"]):
        sole = stated.group_by(keys).agg(pl.col("written").unique()).filter(pl.col("written").list.len() == 1)
        found = sole.select(*keys, pl.col("written").list.first().alias(f"by {len(keys)}"))
        copies = copies.join(found, on=keys, how="left")
    written = pl.coalesce("by 3", "by 2", "by 1")
    cut = stated.filter(is_cut(pl.col("written"))).join(copies.filter(written.is_null()), on="o", how="semi")
    for text in cut.select(texts_of(pl.col("written"))).to_series().head(1):
        raise DataError(
            f"A query copies {excerpt(text)}, but sees only {DECIMAL_PLACES} places of a decimal, and "
            "so cannot tell it from another value. Give such values the type xsd:double."
        )
    copies = copies.with_columns(o=pl.coalesce(written, "o"))
    return pl.concat([rows.filter(~is_copy), copies.select(rows.columns)])


def _is_copied(query: str, prefixes: dict[str, str]) -> pl.Expr:
    """Which statements get their object from a variable that only patterns bind."""
    nodes = syntax_nodes(query, prefixes)
    if nodes is None:
        return pl.lit(False)
    computed = {node.var for node in nodes if node.name in ("Bind", "GroupAs")} | {node.evar for node in nodes}
    computed |= {name for node in nodes if node.name in ("InlineData", "ValuesClause") for name in node.var or ()}
    pairs = [pair for terms in nodes[0].template or () for pair in zip(terms[1::3], terms[2::3], strict=True)]
    made = [p for p, o in pairs if o in computed or not isinstance(o, Variable | URIRef)]
    if not all(isinstance(predicate, URIRef) for predicate in made):
        return pl.lit(False)
    return ~pl.col("p").is_in([f"<{predicate}>" for predicate in made])


def _as_returned(literals: pl.Series) -> pl.DataFrame:
    numbered = literals.to_frame("o").with_row_index().select("o", s=pl.format("<urn:{}>", "index"))
    store = Store()
    load(store, numbered.with_columns(p=pl.lit("<urn:is>")), named_graphs=False)
    returned = split_lines(pl.read_lines(store.dump(format=RdfFormat.N_QUADS) or b"").to_series())
    return numbered.join(returned.select("s", returned="o"), on="s").drop("s")
