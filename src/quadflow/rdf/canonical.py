"""Labels for computed blank nodes that depend only on what is stated about them."""

import polars as pl

from quadflow.core.hashing import stable_hash

_MOST_ROUNDS = 16


def relabelled(triples: pl.DataFrame, made_prefix: str, prefix: str) -> pl.DataFrame:
    """The triples with new labels, starting with `prefix`, for the blank nodes whose labels start with `made_prefix`.

    Each label is a hash of the node's surroundings, so an equal result gets the same labels.
    """
    ends = pl.concat(
        triples.filter(pl.col(end).str.starts_with(made_prefix)).select(node=end, edge=pl.col("p") + end, other=other)
        for end, other in [("s", "o"), ("o", "s")]
    )
    if ends.is_empty():
        return triples
    colours = _with_structures(_colours(ends), ends).sort("structure")
    labels = colours.select(pl.format("{}d{}n{}", pl.lit(prefix), "colour", pl.int_range(pl.len()).over("colour")))
    return triples.with_columns(pl.col("s", "o").replace(colours["node"], labels.to_series()))


def _colours(ends: pl.DataFrame) -> pl.DataFrame:
    """Colour refinement: in each round, a node's colour is a hash of its edges and of its neighbours' colours."""
    colours = ends.select(pl.col("node").unique(), colour=pl.lit(""))
    for _ in range(_MOST_ROUNDS):
        seen = ends.join(colours, left_on="other", right_on="node", how="left")
        hashes = seen.select("node", colour=stable_hash(pl.col("edge"), pl.coalesce("colour", "other")).cast(pl.Int128))
        refined = hashes.group_by("node").sum().with_columns(colour=stable_hash(pl.col("colour")).cast(pl.String))
        is_settled, colours = refined["colour"].n_unique() <= colours["colour"].n_unique(), refined
        if is_settled:
            break
    return colours


def _with_structures(colours: pl.DataFrame, ends: pl.DataFrame) -> pl.DataFrame:
    """Nodes that look alike are numbered structure by structure, so that parents and children pair up the same way."""
    colours = colours.with_columns(structure=pl.col("node"))
    if not colours["colour"].is_duplicated().any():
        return colours
    for _ in range(_MOST_ROUNDS):
        near = ends.join(colours, left_on="other", right_on="node").select(colours.columns)
        least = pl.concat([colours, near]).group_by("node").agg(pl.col("structure").min())
        before, colours = colours, colours.update(least, on="node")
        if before["structure"].equals(colours["structure"]):
            break
    return colours
