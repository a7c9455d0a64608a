"""How many of a link spec's pairs are in each band and at each score, with today's verdicts."""

import numpy as np
import polars as pl
from msgspec import Struct

from quadflow.kinds.link.review import Review
from quadflow.linking.engine.selection import BANDS

_BINS = 10


class Bin(Struct, frozen=True):
    low: float
    high: float
    pairs: dict[str, int]  # By band.


class Tally(Struct, frozen=True):
    pairs: dict[str, int]  # By band.
    judged: int
    # The scores from the threshold to `accept`, if that is higher, and from there on. Each range has its own scale.
    doubtful: list[Bin]
    sure: list[Bin]
    below: int  # The pairs under the threshold that have a verdict. No others were kept.


def tally(review: Review, link: str) -> Tally:
    pairs, state = review.table(link), review.findings(link).state
    threshold = state.scoring.threshold
    accept = max(state.selection.accept or threshold, threshold)
    score = pl.col("score")
    return Tally(
        pairs={band: pairs.filter(band=band).height for band in BANDS},
        judged=review.records(link).height,
        doubtful=_bins(pairs.filter(score >= threshold, score < accept), threshold, accept)
        if accept > threshold
        else [],
        sure=_bins(pairs.filter(score >= accept), accept, 1),
        below=pairs.filter(score < threshold).height,
    )


def _bins(pairs: pl.DataFrame, low: float, high: float) -> list[Bin]:
    edges = np.linspace(low, high, _BINS + 1 if high > low else 2)
    places = np.searchsorted(edges[1:-1], pairs["score"].to_numpy() + 1e-9, side="right")
    bands = pairs["band"].to_numpy()
    counts = {band: np.bincount(places[bands == band], minlength=len(edges) - 1) for band in BANDS}
    return [
        Bin(float(edges[place]), float(edges[place + 1]), {band: int(counts[band][place]) for band in BANDS})
        for place in range(len(edges) - 1)
    ]
