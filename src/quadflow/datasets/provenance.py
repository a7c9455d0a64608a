"""Which parts a version differs in from an earlier one."""

import polars as pl

from quadflow.datasets.version import Version


def changed_parts(before: Version, after: Version) -> pl.DataFrame:
    """The columns `part`, `change` (added, rebuilt, held or removed) and `quads`."""
    old = before.parts.select("part", old="fingerprint", existed=pl.lit(True))
    both = after.parts.join(old, on="part", how="full", coalesce=True)
    change = (
        pl.when(pl.col("quads").is_null())
        .then(pl.lit("removed"))
        .when(pl.col("existed") & pl.col("fingerprint").eq_missing(pl.col("old")))
        .then(None)
        .when(pl.col("held").is_not_null())
        .then(pl.lit("held"))
        .when("existed")
        .then(pl.lit("rebuilt"))
        .otherwise(pl.lit("added"))
    )
    return both.select("part", change=change, quads="quads").drop_nulls("change").sort("part")
