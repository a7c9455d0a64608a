"""From the pairs that reach the threshold to links: verdicts, limits and one-to-one matching."""

import numpy as np
import polars as pl

from quadflow.linking.model import LinkRule, Selection
from quadflow.linking.signatures import ASYMMETRIC

ACCEPTED, VERIFY, REJECTED = BANDS = ("accepted", "verify", "rejected")
ACCEPT, REJECT = VERDICTS = ("accept", "reject")


def is_undirected(rule: LinkRule, selection: Selection) -> bool:
    """Whether a pair and its reverse are one and the same finding."""
    is_mirrored = all(c.inputs[0] == c.inputs[1] and c.metric not in ASYMMETRIC for c in rule.comparisons())
    return selection.within and is_mirrored


def band_of(selection: Selection) -> pl.Expr:
    """From the columns `score` and `verdict`."""
    verdict = pl.col("verdict")
    is_sure = pl.lit(True) if selection.accept is None else pl.col("score") >= selection.accept
    others = pl.when(verdict.eq_missing(ACCEPT) | is_sure).then(pl.lit(ACCEPTED)).otherwise(pl.lit(VERIFY))
    return pl.when(verdict == REJECT).then(pl.lit(REJECTED)).otherwise(others)


def select(
    pairs: pl.DataFrame, rule: LinkRule, selection: Selection, iris: tuple[pl.Series, pl.Series]
) -> pl.DataFrame:
    """`pairs` has `i`, `j`, `score` and `verdict`. An accepted pair always stays, and a rejected one makes room."""
    pairs = pairs.with_columns(source=iris[0].gather(pairs["i"]), target=iris[1].gather(pairs["j"]))
    if selection.no_self_links:
        pairs = pairs.filter(pl.col("source") != pl.col("target"))
    is_rejected, is_accepted = (pl.col("verdict").eq_missing(verdict) for verdict in (REJECT, ACCEPT))
    chosen = pairs.filter(~is_rejected).sort(is_accepted, "score", "i", "j", descending=[True, True, False, False])
    if selection.unambiguous:
        chosen = chosen.filter(is_accepted | (pl.len().over("i") == 1))
    if selection.one_to_one:
        from quadflow.linking.engine.kernels import greedy_matching

        offset = 0 if is_undirected(rule, selection) else len(iris[0])
        i, j = (chosen[column].to_numpy().astype(np.int64) for column in "ij")
        chosen = chosen.filter(is_accepted | pl.Series(greedy_matching(i, j + offset, offset + len(iris[1]))))
    if selection.limit:
        chosen = chosen.filter(is_accepted | (pl.int_range(pl.len()).over("i") < selection.limit))
    chosen = pl.concat([chosen, pairs.filter(is_rejected)])
    if is_undirected(rule, selection):
        ends = pl.col("i", "j")
        chosen = chosen.with_columns(i=pl.min_horizontal(ends), j=pl.max_horizontal(ends)).unique(["i", "j"])
        chosen = chosen.with_columns(source=iris[0].gather(chosen["i"]), target=iris[1].gather(chosen["j"]))
    return chosen.with_columns(band=band_of(selection)).sort("i", "j")
