"""From log odds to the pairs that are links or worth a look, each with the probability that it is right."""

import numpy as np
import polars as pl

from quadflow.linking.arrays import Array
from quadflow.linking.auto.linkage import APART, JOINED, clusters_of
from quadflow.linking.auto.search import ComparedPairs
from quadflow.linking.engine.kernels import greedy_matching
from quadflow.linking.engine.search import check_size

_SUREST = 0.9999  # So that `accept: 1` leaves every pair to a person.
_DIGITS = 4
_ENDS = ["i", "j"]


def likely_pairs(pairs: ComparedPairs, probabilities: Array, accept: float, least: float) -> pl.DataFrame:
    """The records `i` and `j`, their `score`, their `row` among the candidates, and how many links are at `stake`.

    All pairs with a verdict are among them. `row` is null for two members of a cluster that were no candidate.
    """
    candidates, scores = pairs.candidates, np.round(probabilities.astype(np.float64), _DIGITS).clip(max=_SUREST)
    table = pl.DataFrame({"i": candidates.i, "j": candidates.j, "score": scores, "verdict": pairs.verdicts})
    table = table.with_row_index("row").with_columns(stake=1.0)
    if pairs.are_clustered:
        judged = np.select([pairs.verdicts > 0, pairs.verdicts < 0], [JOINED, APART], scores)
        found = _of_clusters(table, clusters_of(pairs, judged, accept), accept, least)
    else:
        found = table.filter(_may_link(pairs, probabilities, scores >= least))
    columns = ["i", "j", "score", "row", "stake"]
    both = pl.concat([found.select(columns), table.filter(pl.col("verdict") != 0).select(columns)])
    return both.unique(_ENDS, keep="first").sort(_ENDS)


def _may_link(pairs: ComparedPairs, probabilities: Array, is_likely: Array) -> Array:
    """Which of the likely pairs lose to no better pair. Those with a verdict come first, or not at all."""
    candidates, is_likely = pairs.candidates, (is_likely & (pairs.verdicts == 0)) | (pairs.verdicts > 0)
    if not any(candidates.exclusive):
        return np.asarray(is_likely)
    rows = np.flatnonzero(is_likely)
    rows = rows[np.argsort(-(probabilities[rows] + pairs.verdicts[rows]), kind="stable")]
    # If a target may be used again, each pair gets a target of its own.
    targets = (
        candidates.j[rows] if all(candidates.exclusive) else np.arange(len(rows), dtype=np.int32) + candidates.records
    )
    is_chosen = np.zeros(len(candidates), bool)
    is_chosen[rows[greedy_matching(candidates.i[rows], targets, candidates.records + len(rows))]] = True
    return is_chosen


def _of_clusters(table: pl.DataFrame, cluster: Array, accept: float, least: float) -> pl.DataFrame:
    """All pairs within a cluster, and for two clusters that may belong together, their most typical pair."""
    sizes = np.bincount(cluster, minlength=len(cluster))
    check_size(int((sizes * (sizes - 1) // 2).sum()))
    ours, theirs = cluster[table["i"].to_numpy()], cluster[table["j"].to_numpy()]
    table = table.with_columns(
        cluster=np.minimum(ours, theirs), other=np.maximum(ours, theirs), stake=np.sqrt(sizes[ours] * sizes[theirs])
    )
    score, inside = pl.col("score"), table.filter(ours == theirs)
    # A pair that is unlikely by itself is as likely as its cluster is on average.
    settled = pl.when(pl.col("verdict") > 0).then(_SUREST).otherwise(score)
    means = inside.group_by("cluster").agg(mean=_mean(settled).clip(accept))
    members = pl.DataFrame({"i": np.arange(len(cluster), dtype=np.int32), "cluster": cluster}).join(means, on="cluster")
    within = members.join(members.select("cluster", j="i"), on="cluster").filter(pl.col("i") < pl.col("j"))
    within = within.join(inside.select("i", "j", "score", "row"), on=_ENDS, how="left")
    within = within.with_columns(score=pl.when(score >= accept).then(score).otherwise("mean"), stake=1.0)

    both = ["cluster", "other"]
    across = table.filter(ours != theirs)
    across = across.join(across.filter(score >= least).select(both), on=both, how="semi", maintain_order="left")
    across = across.group_by(both).agg(
        pl.col("i", "j", "row", "stake").get((score - _mean(score)).abs().arg_min()),
        score=_mean(score).clip(least, max(accept - 10**-_DIGITS, 0)).round(_DIGITS),
        is_apart=(pl.col("verdict") < 0).any(),
    )
    return pl.concat([within, across.filter(~pl.col("is_apart"))], how="diagonal")


def _mean(scores: pl.Expr) -> pl.Expr:
    """It adds whole numbers, so that it does not depend on the order of the rows."""
    steps: int = 10**_DIGITS
    return ((scores * steps).round().cast(pl.Int64).sum() // pl.len()) / steps
