"""From the pairs that reach the threshold to links: verdicts, limits and one-to-one matching."""

import numpy as np
import polars as pl

from quadflow.linking.engine.filters import paired
from quadflow.linking.engine.search import PAIRS, ranked
from quadflow.linking.engine.twins import Twins
from quadflow.linking.model import SOURCE, TARGET, LearnedRule, Rule, Selection
from quadflow.linking.signatures import ASYMMETRIC

ACCEPTED, VERIFY, REJECTED = BANDS = ("accepted", "verify", "rejected")
ACCEPT, REJECT = VERDICTS = ("accept", "reject")
JUDGED_PAIRS = pl.Schema([*PAIRS.items(), ("verdict", pl.String())])
_ENDS = ["i", "j"]


def is_undirected(rule: Rule, selection: Selection) -> bool:
    """Whether a pair and its reverse are one and the same finding."""
    if isinstance(rule, LearnedRule):
        return selection.within
    is_mirrored = all(c.inputs[0] == c.inputs[1] and c.metric not in ASYMMETRIC for c in rule.comparisons())
    return selection.within and is_mirrored


def band_of(selection: Selection) -> pl.Expr:
    """From the columns `score` and `verdict`."""
    verdict = pl.col("verdict")
    is_sure = pl.lit(True) if selection.accept is None else pl.col("score") >= selection.accept
    others = pl.when(verdict.eq_missing(ACCEPT) | is_sure).then(pl.lit(ACCEPTED)).otherwise(pl.lit(VERIFY))
    return pl.when(verdict == REJECT).then(pl.lit(REJECTED)).otherwise(others)


def select(
    pairs: pl.DataFrame,
    judged: pl.DataFrame,
    rule: Rule,
    selection: Selection,
    iris: tuple[pl.Series, pl.Series],
    twins: Twins | None = None,
) -> pl.DataFrame:
    """The pairs that are links, wait for a verdict, or were rejected, with their IRIs and bands.

    `pairs` is what the search found, and `judged` has the pairs with a verdict. An accepted pair always stays, and a
    rejected one makes room for the next best. With `twins`, a pair stands for two groups.
    """
    self_links = _self_links(iris) if selection.no_self_links else PAIRS.to_frame().select(_ENDS)
    judged = judged.join(self_links, on=_ENDS, how="anti")
    accepted, rejected = judged.filter(verdict=ACCEPT), judged.filter(verdict=REJECT)
    barred = pl.concat([self_links, judged.select(_ENDS)])
    undirected = is_undirected(rule, selection)
    if twins is None:
        pairs = pairs.join(barred, on=_ENDS, how="anti")
    if selection.unambiguous:
        pairs = pairs.filter(pl.col("i").is_unique()).join(accepted, on="i", how="anti")
    if selection.one_to_one:
        twins = twins or Twins.none((len(iris[SOURCE]), len(iris[TARGET])))
        pairs = _one_to_one(pairs, twins, accepted, barred, undirected=undirected)
    elif selection.limit:
        pairs = ranked(pairs).join(accepted.group_by("i").len("used"), on="i", how="left", maintain_order="left")
        pairs = pairs.filter(pl.int_range(pl.len()).over("i") + pl.col("used").fill_null(0) < selection.limit)
    unjudged = pairs.select(PAIRS.names()).with_columns(verdict=pl.lit(None, pl.String))
    chosen = pl.concat([accepted, rejected, unjudged])
    if undirected:
        chosen = chosen.with_columns(i=pl.min_horizontal(_ENDS), j=pl.max_horizontal(_ENDS)).unique(_ENDS, keep="first")
    chosen = chosen.sort(_ENDS)
    return chosen.with_columns(
        source=iris[SOURCE].gather(chosen["i"]), target=iris[TARGET].gather(chosen["j"]), band=band_of(selection)
    )


def _self_links(iris: tuple[pl.Series, pl.Series]) -> pl.DataFrame:
    """The positions of the entities that are on both sides."""
    sources, targets = (side.to_frame("iri").with_row_index(end) for side, end in zip(iris, _ENDS, strict=True))
    return sources.join(targets, on="iri").select(_ENDS)


def _one_to_one(
    pairs: pl.DataFrame, twins: Twins, accepted: pl.DataFrame, barred: pl.DataFrame, *, undirected: bool
) -> pl.DataFrame:
    """Pairs from the best down, each entity once. The entities of an accepted pair are taken from the start."""
    from quadflow.linking.engine.kernels import match_groups  # Slow to import.

    sources_taken = np.zeros(len(twins.leader_of[SOURCE]), bool)
    # Without a direction, an entity that was taken as a source is taken as a target too.
    targets_taken = sources_taken if undirected else np.zeros(len(twins.leader_of[TARGET]), bool)
    sources_taken[accepted["i"].to_numpy()] = True
    targets_taken[accepted["j"].to_numpy()] = True
    i, j, scores = (column.to_numpy(writable=True) for column in ranked(pairs))
    partners, partner_scores = match_groups(
        (i, j, scores),
        twins.groups(SOURCE),
        twins.groups(TARGET),
        (sources_taken, targets_taken),
        np.sort(paired(barred["i"].to_numpy(), barred["j"].to_numpy())),
    )
    matched = np.flatnonzero(partners >= 0)
    return pl.DataFrame([matched, partners[matched], partner_scores[matched]], PAIRS)
