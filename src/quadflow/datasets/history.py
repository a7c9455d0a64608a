"""What one version did, for a person to page through: to the parts, and to the statements."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from quadflow.core.batches import batches_by_size
from quadflow.datasets.changes import changed_predicates, changes, rows_to_compare
from quadflow.datasets.version import Quads, Version
from quadflow.rdf.spelling import QUAD_SCHEMA

ROWS_A_BATCH = 1_000_000


@dataclass(frozen=True)
class ChangePage:
    quads: pl.DataFrame
    total: int | None  # None if the page was full before all was compared.


def change_page(versions: Sequence[Quads], added: bool, offset: int, most: int) -> ChangePage:
    """Some of the statements that the second version added or removed. A large change goes by its predicates."""
    before, after = versions
    predicates = sorted(changed_predicates([before], [after]).intersection((after if added else before).predicates))
    batches = [tuple(predicates)]
    if rows_to_compare([before], [after], predicates) > ROWS_A_BATCH:
        sizes = Counter(before.predicates) + Counter(after.predicates)
        batches = batches_by_size({predicate: sizes[predicate] for predicate in predicates}, ROWS_A_BATCH)
    nothing, order = pl.DataFrame(schema=QUAD_SCHEMA), ["s", "p", "o", "g"]
    page, seen = nothing, 0
    for batch in batches:
        if seen > offset + most:
            return ChangePage(page, None)
        frames = (quads.filter(added=added).select(nothing.columns) for quads in changes([before], [after], batch))
        found = pl.concat([nothing, *frames])
        if seen + found.height > offset:
            first = found.lazy().sort(order).head(offset + most - seen).collect()
            page = pl.concat([page, first.slice(max(offset - seen, 0))])
        seen += found.height
    return ChangePage(page, seen)


def run_summary(before: Version, after: Version) -> pl.DataFrame:
    """What a run did to each part that it touched: `part`, `change` (added, rebuilt, held or removed) and `quads`."""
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
