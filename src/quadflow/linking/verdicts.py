"""People's decisions on pairs. They live in storage beside the dataset, so they outlast runs, edits and restores."""

import uuid
from contextlib import suppress
from datetime import UTC, datetime

import polars as pl

from quadflow.core.storage import Storage

KEY = ["source", "predicate", "target"]
SCHEMA = pl.Schema([*((name, pl.String()) for name in [*KEY, "verdict", "by"]), ("time", pl.Datetime("us", "UTC"))])
_MOST_FILES = 20


class Verdicts:
    """Each recording is a file of its own, so two people never overwrite each other. A pair's latest verdict holds."""

    def __init__(self, storage: Storage, name: str) -> None:
        self._storage = storage / "verdicts" / name

    def record(self, rows: pl.DataFrame, by: str = "") -> None:
        """`rows` has `source`, `predicate`, `target` and `verdict`. A null verdict withdraws the one before."""
        self._put(rows.with_columns(by=pl.lit(by), time=pl.lit(datetime.now(UTC))))

    def current(self) -> pl.DataFrame:
        return self._latest()[1].drop_nulls("verdict")

    def of(self, predicate: str, *, undirected: bool) -> pl.DataFrame:
        """The columns `source`, `target` and `verdict`."""
        rows = self._latest()[1].filter(pl.col("predicate") == predicate)
        if undirected:
            both = pl.concat([rows, rows.with_columns(source="target", target="source")])
            rows = both.sort("time", maintain_order=True).unique(KEY, keep="last")
        return rows.drop_nulls("verdict").select("source", "target", "verdict").sort("source", "target")

    def compact(self) -> None:
        """Rows keep their times and withdrawals stay, so it does not matter what is recorded meanwhile."""
        names, rows = self._latest()
        if len(names) > _MOST_FILES:
            self._put(rows)
            self._storage.delete(names)

    def _put(self, rows: pl.DataFrame) -> None:
        self._storage.put_frame(f"{uuid.uuid4().hex}.parquet", rows.select(SCHEMA.names()).cast(SCHEMA))

    def _latest(self) -> tuple[list[str], pl.DataFrame]:
        while True:
            names = [file.name for file in self._storage.files()]
            with suppress(FileNotFoundError):  # A run has just joined the files.
                rows = pl.concat([SCHEMA.to_frame(), *map(self._storage.get_frame, names)])
                return names, rows.sort("time", maintain_order=True).unique(KEY, keep="last").sort(KEY)
