"""Picking the best rows of many small groups at once."""

from collections.abc import Callable, Iterable

import numpy as np
import polars as pl

_WORST = np.iinfo(np.int64).max
# An integer or a text for each row, of which the lowest wins. Null loses to any key.
Criterion = Callable[[pl.DataFrame], pl.Series]


def winners(rows: pl.DataFrame, criteria: Iterable[Criterion]) -> pl.DataFrame:
    """The best rows for each number in the column `contest`. Each criterion sees only the rows that are still tied."""
    settled = []
    for criterion in criteria:
        contests = rows["contest"].to_numpy()
        is_tied = np.bincount(contests)[contests] > 1
        if not is_tied.any():
            break
        settled.append(rows.filter(~is_tied))
        rows, contests = rows.filter(is_tied), contests[is_tied]
        keys = criterion(rows)
        ranks = (keys.rank("dense") if keys.dtype == pl.String else keys).cast(pl.Int64).fill_null(_WORST).to_numpy()
        best = np.full(contests.max() + 1, _WORST)
        np.minimum.at(best, contests, ranks)
        rows = rows.filter(ranks == best[contests])
    return pl.concat([*settled, rows])


def earliest_dataset(rows: pl.DataFrame) -> pl.Series:
    return rows["dataset"]


def lowest_member(rows: pl.DataFrame) -> pl.Series:
    """With its bracket, <ex:10> would come before <ex:1>."""
    return rows["member"].str.strip_suffix(">")
