"""People's decisions on pairs. They live in storage beside the dataset, so they outlast runs, edits and restores."""

import uuid
from contextlib import suppress
from datetime import UTC, datetime

import polars as pl

from quadflow.core.storage import Storage

KEY = ["source", "predicate", "target"]
_SCHEMA = pl.Schema(
    {**dict.fromkeys([*KEY, "verdict", "by"], pl.String()), "time": pl.Datetime("us", "UTC"), "sequence": pl.Int64()}
)
# Time only settles recordings that were made at once, and those of storage format 1, which have no sequence number.
_OLDEST_FIRST = ["sequence", "time", "verdict"]
_MOST_FILES = 20


class Verdicts:
    """The verdicts of one spec, of which a pair's latest holds.

    Each recording is a file of its own, so two people never overwrite each other. It is numbered one higher than all
    that were there before it, because the clocks of two machines need not agree.
    """

    def __init__(self, storage: Storage, name: str) -> None:
        self._storage = storage / "verdicts" / name

    def record(self, rows: pl.DataFrame, by: str = "") -> None:
        """`rows` has `source`, `predicate`, `target` and `verdict`. A null verdict withdraws the one before."""
        _, known = self._latest()
        sequence = known.select(pl.col("sequence").max().fill_null(0) + 1).item()
        self._put(rows.with_columns(by=pl.lit(by), time=pl.lit(datetime.now(UTC)), sequence=sequence))

    def current(self) -> pl.DataFrame:
        """The verdicts that hold, with who gave them and when."""
        _, rows = self._latest()
        return rows.drop_nulls("verdict").drop("sequence")

    def of(self, predicate: str, *, undirected: bool) -> pl.DataFrame:
        """The verdicts on links with this predicate, as `source`, `target` and `verdict`."""
        return (
            self.records_of(predicate, undirected=undirected)
            .select("source", "target", "verdict")
            .sort("source", "target")
        )

    def records_of(self, predicate: str, *, undirected: bool) -> pl.DataFrame:
        """The same, the latest first, with who gave them and when."""
        _, rows = self._latest()
        rows = rows.filter(predicate=predicate)
        if undirected:
            rows = _last_of_each(pl.concat([rows, rows.with_columns(source="target", target="source")]))
        rows = rows.drop_nulls("verdict").sort(_OLDEST_FIRST, descending=True, nulls_last=True, maintain_order=True)
        return rows.drop("predicate", "sequence")

    def compact(self) -> None:
        """Join many files into one. Rows keep their order and withdrawals stay, so recording may go on meanwhile."""
        names, rows = self._latest()
        if len(names) > _MOST_FILES:
            self._put(rows)
            self._storage.delete(names)

    def _put(self, rows: pl.DataFrame) -> None:
        self._storage.put_frame(f"{uuid.uuid4().hex}.parquet", rows.select(_SCHEMA.names()).cast(_SCHEMA))

    def _latest(self) -> tuple[list[str], pl.DataFrame]:
        """The names of the files, and each pair's last row in them."""
        while True:
            names = [file.name for file in self._storage.files()]
            with suppress(FileNotFoundError):  # A run has just joined the files.
                rows = pl.concat([_SCHEMA.to_frame(), *map(self._storage.get_frame, names)], how="diagonal")
                return names, _last_of_each(rows)


def _last_of_each(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.sort(_OLDEST_FIRST, nulls_last=False).unique(KEY, keep="last").sort(KEY)
