"""People's decisions on pairs. They live in storage beside the dataset, so they outlast runs, edits and restores."""

import uuid
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime

import polars as pl

from quadflow.core.storage import Storage
from quadflow.errors import ConflictError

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
        self._append(rows, by, self._latest())

    def revise(self, row: pl.DataFrame, seen: str | None, by: str, *, undirected: bool) -> None:
        """Record one pair's verdict in place of `seen`. Raises `ConflictError` if it has got another meanwhile.

        No lock is taken. Each writer looks again after it has written, so of two at once at least one sees the other,
        and takes its own file back.
        """
        pair = _both_ways(row) if undirected else row
        known = self._latest()
        _require_verdict(known, pair, [seen])
        ours = self._append(row, by, known)
        others = _last_of_each(rows for name, rows in self._files().items() if name != ours)
        try:
            _require_verdict(others, pair, [seen, row["verdict"].item()])
        except ConflictError:
            self._storage.delete([ours])
            raise

    def current(self) -> pl.DataFrame:
        """The verdicts that hold, with who gave them and when."""
        return self._latest().drop_nulls("verdict").drop("sequence")

    def of(self, predicate: str, *, undirected: bool) -> pl.DataFrame:
        """The verdicts on links with this predicate, as `source`, `target` and `verdict`."""
        return (
            self.records_of(predicate, undirected=undirected)
            .select("source", "target", "verdict")
            .sort("source", "target")
        )

    def records_of(self, predicate: str, *, undirected: bool) -> pl.DataFrame:
        """The same, the latest first, with who gave them and when."""
        rows = self._latest().filter(predicate=predicate)
        if undirected:
            rows = _last_of_each([_both_ways(rows)])
        rows = rows.drop_nulls("verdict").sort(_OLDEST_FIRST, descending=True, nulls_last=True, maintain_order=True)
        return rows.drop("predicate", "sequence")

    def compact(self) -> None:
        """Join many files into one. Rows keep their order and withdrawals stay, so recording may go on meanwhile."""
        files = self._files()
        if len(files) > _MOST_FILES:
            names = sorted(files, key=lambda name: _last_sequence(files[name]))
            older = names[: len(names) - _MOST_FILES // 2]  # `revise` may still take one of the newest back.
            self._put(_last_of_each(files[name] for name in older))
            self._storage.delete(older)

    def _append(self, rows: pl.DataFrame, by: str, known: pl.DataFrame) -> str:
        sequence = _last_sequence(known) + 1
        return self._put(rows.with_columns(by=pl.lit(by), time=pl.lit(datetime.now(UTC)), sequence=sequence))

    def _put(self, rows: pl.DataFrame) -> str:
        name = f"{uuid.uuid4().hex}.parquet"
        self._storage.put_frame(name, rows.select(_SCHEMA.names()).cast(_SCHEMA))
        return name

    def _latest(self) -> pl.DataFrame:
        return _last_of_each(self._files().values())

    def _files(self) -> dict[str, pl.DataFrame]:
        while True:
            names = [file.name for file in self._storage.files()]
            with suppress(FileNotFoundError):  # The files have just been joined, or one was taken back.
                return {name: self._storage.get_frame(name) for name in names}


def _last_of_each(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    rows = pl.concat([_SCHEMA.to_frame(), *frames], how="diagonal")
    return rows.sort(_OLDEST_FIRST, nulls_last=False).unique(KEY, keep="last").sort(KEY)


def _last_sequence(rows: pl.DataFrame) -> int:
    return int(rows.select(pl.col("sequence").max().fill_null(0)).item()) if "sequence" in rows else 0


def _both_ways(rows: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([rows, rows.with_columns(source="target", target="source")])


def _require_verdict(known: pl.DataFrame, pair: pl.DataFrame, expected: list[str | None]) -> None:
    last = known.join(pair, on=KEY, how="semi").sort(_OLDEST_FIRST, nulls_last=False).tail(1)
    verdict, by = next(last.select("verdict", "by").iter_rows(), (None, ""))
    if verdict not in expected:
        change = f"{by or 'Someone'} has {verdict}ed this pair" if verdict else "Its verdict has been withdrawn"
        raise ConflictError(f"{change} meanwhile, so nothing was recorded.")
