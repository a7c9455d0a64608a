"""Writing parts' quads into data files that a later commit can adopt."""

import json
import uuid
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import msgspec
import polars as pl

from quadflow.core.storage import Storage
from quadflow.datasets.summaries import run_sums, subject_hashes, write_index
from quadflow.datasets.version import PART_SCHEMA, ROW_SCHEMA, DataFile, stored_names

# Small parts share a file of about this many rows, which is what replacing one of them rewrites.
FILE_ROWS = 150_000
INDEXED_ROWS = 30_000  # A smaller file is read about as quickly as an index of it.
_LONG_RUN = 500
_MOST_ENUMERATED = 100  # Each row group lists all values of an enumeration.


@dataclass(frozen=True)
class Part:
    """What a kind records about a part. `PART_SCHEMA` explains the fields."""

    name: str
    fingerprint: str | None = None
    details: msgspec.Struct | None = None
    attachments: Sequence[str] = ()
    held: str | None = None


@dataclass(frozen=True)
class Staged:
    """Parts that are written but not committed. A held one has no rows here: it keeps those that it had."""

    parts: pl.DataFrame
    files: dict[str, DataFile]

    @classmethod
    def nothing(cls) -> "Staged":
        return cls(pl.DataFrame(schema=PART_SCHEMA), {})

    @classmethod
    def combine(cls, shards: Iterable["Staged"]) -> "Staged":
        pieces = [cls.nothing(), *shards]
        files = {path: file for piece in pieces for path, file in piece.files.items()}
        return cls(pl.concat(piece.parts for piece in pieces), files)

    def save(self, staging: Storage, name: str) -> None:
        staging.put_frame(f"{name}.parquet", self.parts)
        staging.put_json(f"{name}.json", self.files)

    @classmethod
    def load(cls, staging: Storage, name: str) -> "Staged":
        files = msgspec.json.decode(staging.get(f"{name}.json"), type=dict[str, DataFile])
        return cls(staging.get_frame(f"{name}.parquet"), files)


class PartWriter:
    """Collects quads part by part, in a dataset's folder. Nothing shows in the dataset before a commit."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._pending: list[pl.DataFrame] = []
        self._pending_rows = 0
        self._files: dict[str, DataFile] = {}
        self._rows: dict[str, dict[str, int]] = defaultdict(dict)  # By part, then by file.
        self._background = ThreadPoolExecutor(1)  # One file is written while the next one's rows are made.
        self._writing: tuple[str, Future[DataFile]] | None = None

    def add(self, part: str, quads: pl.DataFrame) -> None:
        self.add_rows(quads.with_columns(part=pl.lit(part)))

    def add_rows(self, rows: pl.DataFrame) -> None:
        """Add quads that name their parts."""
        self._pending.append(rows.select(list(ROW_SCHEMA)))
        self._pending_rows += rows.height
        if self._pending_rows >= FILE_ROWS:
            self._flush()

    def add_chunk(self, part: str, key: str, quads: pl.DataFrame) -> None:
        """Give these quads a file of their own, which a later run can find by the key and `keep`."""
        if quads.height:
            path = self._start_writing(quads.with_columns(part=pl.lit(part)).select(list(ROW_SCHEMA)), key)
            self._rows[part][path] = quads.height

    def keep(self, part: str, path: str, file: DataFile) -> None:
        """Let a part go on having a committed file that holds no other part."""
        self._rows[part][path] = file.rows

    def discard(self, part: str) -> None:
        """Forget what was added or kept for a part."""
        self._wait()
        others = pl.col("part") != part
        pending, self._pending, self._pending_rows = self._pending, [], 0
        for path, size in self._rows.pop(part, {}).items():
            if file := self._files.pop(path, None):
                if size < file.rows:
                    pending.append(self._storage.get_frame(path))
                    for files in self._rows.values():
                        files.pop(path, None)
                self._storage.delete(stored_names({path: file}))
        for rows in pending:
            self.add_rows(rows.filter(others))

    def finish(self, parts: Collection[Part]) -> Staged:
        self._flush()
        self._wait()
        rows = [
            {
                "part": part.name,
                "fingerprint": part.fingerprint,
                "quads": sum(self._rows[part.name].values()),
                "files": list(self._rows[part.name]),
                "attachments": list(part.attachments),
                "held": part.held,
                "details": json.dumps(msgspec.to_builtins(part.details or {}), sort_keys=True),
            }
            for part in parts
        ]
        # Polars takes lists from JSON five times as fast as from Python.
        return Staged(pl.read_json(msgspec.json.encode(rows), schema=PART_SCHEMA), self._files)

    def placements(self) -> tuple[pl.DataFrame, dict[str, DataFile]]:
        """Where the rows went: a row for each part and file with its count of quads, and the files."""
        self._flush()
        self._wait()
        places = [(part, path, rows) for part, files in self._rows.items() for path, rows in files.items()]
        schema = {"part": pl.String, "file": pl.String, "quads": pl.Int64}
        return pl.DataFrame(places, schema=schema, orient="row"), self._files

    def _flush(self) -> None:
        if self._pending_rows:
            rows = pl.concat(self._pending)
            path = self._start_writing(rows)
            for part, length in _runs(rows["part"]):
                self._rows[part][path] = self._rows[part].get(path, 0) + length
        self._pending, self._pending_rows = [], 0

    def _start_writing(self, rows: pl.DataFrame, chunk: str | None = None) -> str:
        path = f"{uuid.uuid4().hex}.parquet"
        self._wait()
        self._writing = path, self._background.submit(self._write, path, rows, chunk)
        return path

    def _write(self, path: str, rows: pl.DataFrame, chunk: str | None) -> DataFile:
        grouped, predicates = _grouped_by_predicate(rows)
        lengths, subjects = list(predicates.values()), subject_hashes(grouped["s"])
        if chunk:
            grouped = grouped.with_columns(part=_enumerated({rows["part"][0]: rows.height}))
        if len(predicates) <= _MOST_ENUMERATED:
            grouped = grouped.with_columns(p=_enumerated(predicates))
        if grouped["g"].null_count() == rows.height:
            grouped = grouped.with_columns(g=pl.lit(None, pl.Enum([""])))
        size = self._storage.put_frame(path, grouped, for_scans=True)
        if has_index := rows.height >= INDEXED_ROWS:
            write_index(self._storage, path, subjects, lengths)
        sums = run_sums(grouped, subjects, lengths)
        return DataFile(size, rows.height, predicates, sums, has_index, chunk)

    def _wait(self) -> None:
        if self._writing:
            path, file = self._writing
            self._files[path], self._writing = file.result(), None


def _grouped_by_predicate(rows: pl.DataFrame) -> tuple[pl.DataFrame, dict[str, int]]:
    """The rows in the order of their predicates, and otherwise as they were; and how many each predicate has."""
    runs = rows["p"].rle().struct.unnest()
    counts = dict(runs.group_by("value").agg(pl.sum("len")).sort("value").iter_rows())
    if runs.height > rows.height // _LONG_RUN:
        # An enumeration sorts by its numbers, which is quicker than comparing IRIs.
        return rows.sort(pl.col("p").cast(pl.Enum(list(counts))), maintain_order=True), counts
    # A mapping makes each predicate's rows in one go, and putting those runs in order copies nothing.
    runs = runs.with_columns(start=pl.col("len").cum_sum() - pl.col("len")).sort("value", maintain_order=True)
    return pl.concat(rows.slice(start, length) for start, length in runs.select("start", "len").iter_rows()), counts


def _enumerated(runs: dict[str, int]) -> pl.Series:
    """Runs of equal values as an enumeration, which is written several times as fast as their texts."""
    values = pl.Series(list(runs), dtype=pl.Enum(list(runs)))
    return pl.concat((values.new_from_index(at, length) for at, length in enumerate(runs.values())), rechunk=True)


def _runs(values: pl.Series) -> list[tuple[str, int]]:
    """Each run of equal values, with its length."""
    return values.rle().struct.unnest().select("value", "len").rows()
