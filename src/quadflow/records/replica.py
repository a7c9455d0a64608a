"""A stored copy of an incremental source's records, kept current by fetching only the newest.

Mapping the copy gives what mapping the whole source would, except that deleted records stay. Wherever the newest
records leave it in doubt what the source now holds, everything is fetched and compared. The copy is cut into segments,
so that a changed record rewrites, and remaps, only its own.
"""

import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol, TypedDict

import msgspec
import polars as pl
from msgspec import Raw

from quadflow.core.files import digest_of
from quadflow.core.hashing import fingerprint, stable_hash
from quadflow.core.messages import excerpt
from quadflow.core.scratch import scratch_folder
from quadflow.core.storage import Storage
from quadflow.errors import DamagedError, DataError
from quadflow.records.paths import FieldPath
from quadflow.records.watermarks import Key, Position, RecentKeys, Watermark, position_of

SEGMENT_RECORDS = 20_000
_SAME_RECORD = ["digest", "copy"]  # `copy` counts records that are identical.
_OBJECT = msgspec.json.Decoder(dict[str, Raw])


@dataclass(frozen=True)
class Fetched:
    """Consecutive records of a source, each as JSON without spare white space."""

    records: list[bytes]
    keys: Sequence[Key] = ()
    hashes: Sequence[int] | None = None  # What each record adds to `Feed.checksum`.


@dataclass(frozen=True)
class Checksum:
    value: int
    covers_content: bool  # Otherwise it only counts.


class Feed(Protocol):
    def fetch(self, start: Key | None) -> Iterator[Fetched]:
        """The records whose key is at least `start`, or all of them."""

    def checksum(self) -> Checksum | None:
        """The sum of all records' hashes, if the source can work it out without sending them."""


@dataclass(frozen=True)
class RecordIds:
    """What tells that a new record is a new version of a stored one."""

    candidates: Sequence[Sequence[FieldPath]]  # Sets of fields that may identify a record, the likeliest first.
    may_replace: bool  # Whether the spec says that records change.
    latest_wins: bool = False  # Whether only the greatest key counts, among the records that share an id.
    is_stated: bool = False  # Whether the spec names the fields, so that every record must have them.


class Segment(msgspec.Struct, frozen=True):
    """A JSON file with a list of records."""

    number: int
    file: str
    digest: str
    size: int
    index: str | None = None  # A Parquet file with the digest, ids and hash of each record.


class Replica(msgspec.Struct, frozen=True):
    segments: tuple[Segment, ...] = ()
    start: Watermark | None = None
    checksum: int | None = None  # The source's, when it was last fetched.
    layout: str = ""  # A fingerprint of what the indexes and the sizes of segments depend on.


@dataclass(frozen=True)
class Replicator:
    feed: Feed
    ids: RecordIds
    storage: Storage
    folder: str  # In `storage`, for new segments.
    look_back: int | None
    is_divisible: bool  # Whether the mapping gives the same quads for segments as for the whole.
    note: Callable[[str], None]

    def update(self, replica: Replica) -> Replica:
        """Changes no stored file, so the old replica stands until the new one is committed."""
        checksum = self.feed.checksum() if replica.segments else None
        is_indexed = replica.layout == self._layout
        if is_indexed and checksum and checksum.covers_content and checksum.value == replica.checksum:
            return replica
        with scratch_folder() as scratch:
            update = _Update(self, replica, scratch, is_indexed)
            change = update.from_watermark(checksum) or update.from_everything()
            return Replica(update.write(change), change.start, change.checksum, self._layout)

    @property
    def _layout(self) -> str:
        candidates = [[path.text for path in paths] for paths in self.ids.candidates]
        return fingerprint(candidates, self.ids.latest_wins, self.is_divisible)


@dataclass(frozen=True)
class _Change:
    fetched: pl.DataFrame
    added: pl.DataFrame
    replaced: pl.DataFrame
    start: Watermark | None
    checksum: int | None


class _Update:
    """Works on tables with a row for each record, which `piece` and `row` locate in a segment or a scratch file."""

    def __init__(self, replicator: Replicator, replica: Replica, scratch: Path, is_indexed: bool) -> None:
        self._replicator = replicator
        self._ids = replicator.ids
        self._replica = replica
        self._scratch = scratch
        self._is_indexed = is_indexed
        self._id_columns = [f"id{number}" for number in range(len(self._ids.candidates) or 1)]
        self._has_hashes = False
        self._pieces = len(replica.segments)
        self._records = lru_cache(maxsize=2)(self._read_piece)
        self._stored = self._table(map(self._stored_index, range(len(replica.segments))))

    def from_watermark(self, checksum: Checksum | None) -> _Change | None:
        """None if the newest records do not settle what the source holds."""
        start, old_checksum = self._replica.start, self._replica.checksum
        if start is None or start.is_future or not self._replica.segments:
            return None
        if (checksum and old_checksum is None) or (self._replica.layout and not self._is_indexed):
            return None
        if not self._is_indexed and self._ids.may_replace and self._may_hold_old_versions():
            return None
        fetched, recent = self._fetch(start.key)
        added, absent = self._compare(fetched)
        columns = self._id_columns
        if len(columns) > 1:
            columns = self._unique_columns(fetched) or columns
        replaced = absent.filter(pl.coalesce(columns).is_in(added.select(pl.coalesce(columns)).to_series().implode()))
        if checksum and old_checksum is not None:
            guesses = [replaced, replaced.clear()] if self._may_replace else [replaced.clear()]
            for guess in guesses:
                if old_checksum + _sum(added) - _sum(guess) == checksum.value:
                    return _Change(fetched, added, guess, recent.first_within_look_back() or start, checksum.value)
            self._replicator.note("Rows before the watermark have come, changed or gone, so all rows are compared.")
            return None
        # The watermark is a record's key. If nothing is left from there on, that key was probably a mistake.
        if fetched.is_empty() and self._replicator.look_back != 0:
            return None
        if not (self._ids.latest_wins or self._ids.is_stated) and _sharing_an_id(absent, added, columns).height:
            self._replicator.note(
                "A record may have changed, so all are compared. An `id` in `incremental` spares that."
            )
            return None
        return _Change(fetched, added, replaced, recent.last_before_look_back() or start, None)

    def from_everything(self) -> _Change:
        fetched, recent = self._fetch(None)
        added, gone = self._compare(fetched)
        unique = self._unique_columns(fetched)
        columns = unique or self._id_columns
        # Where records share an id, one that was there all along is no new version of another.
        successors = (fetched if unique or self._ids.latest_wins else added).with_columns(age=pl.lit(-1, pl.Int64))
        newest = pl.concat([self._stored, successors]).group_by(id=pl.coalesce(columns)).agg(newest=pl.min("age"))
        gone = gone.with_columns(id=pl.coalesce(columns)).join(newest, on="id", how="left", maintain_order="left")
        is_replaced = (pl.col("newest") < pl.col("age")).fill_null(False)
        replaced = gone.filter(is_replaced)
        unclear = _sharing_an_id(gone.filter(~is_replaced), added, columns)
        if not self._may_replace:
            unclear = pl.concat([unclear, replaced])
        if unclear.height:
            raise DataError(
                f"{self._quote(unclear)} is gone, and a new one may have taken its place. Name the fields that "
                "identify a record, as in `incremental: {key: updated_at, id: order_id}`."
            )
        if self._has_hashes:
            return _Change(fetched, added, replaced, recent.first_within_look_back(), _sum(fetched))
        return _Change(fetched, added, replaced, recent.last_before_look_back(), None)

    def write(self, change: _Change) -> tuple[Segment, ...]:
        old = self._replica.segments
        kept = self._stored.join(change.replaced, on=["piece", "row"], how="anti", maintain_order="left")
        kept = kept.join(
            change.fetched.select(*_SAME_RECORD, new_hash="hash"), on=_SAME_RECORD, how="left", maintain_order="left"
        )
        edited = {*change.replaced["piece"], *kept.filter(pl.col("hash") != pl.col("new_hash"))["piece"]}
        kept = kept.with_columns(hash=pl.coalesce("new_hash", "hash")).drop("new_hash")
        by_piece = {piece: rows for (piece,), rows in kept.partition_by("piece", as_dict=True).items()}

        # A segment of few records would be little evidence of how its dates and numbers are written.
        fewest = max(SEGMENT_RECORDS // 10, 1)
        dissolved = {piece for piece in edited if piece not in by_piece or by_piece[piece].height < fewest}
        if not self._is_indexed:
            dissolved = set(range(len(old)))
        elif old and (dissolved or change.added.height):
            dissolved.add(len(old) - 1)
        segments = [
            self._write_segment(segment.number, by_piece[piece]) if piece in edited else segment
            for piece, segment in enumerate(old)
            if piece not in dissolved
        ]
        loose = pl.concat([kept.filter(pl.col("piece").is_in(list(dissolved))), change.added])
        size = SEGMENT_RECORDS if self._replicator.is_divisible else max(loose.height, 1)
        starts = list(range(0, max(loose.height - fewest + 1, 1), size)) if loose.height else []
        unused = max((segment.number for segment in old), default=0) + 1
        numbers = [*(old[piece].number for piece in sorted(dissolved)), *range(unused, unused + len(starts))]
        for number, start, end in zip(numbers, starts, [*starts[1:], loose.height], strict=False):
            segments.append(self._write_segment(number, loose[start:end]))
        return tuple(segments)

    @property
    def _may_replace(self) -> bool:
        return self._ids.may_replace and bool(self._ids.candidates)

    def _may_hold_old_versions(self) -> bool:
        ages = self._stored.group_by(id=pl.coalesce(self._id_columns)).agg(pl.col("age").n_unique())
        return bool((ages["age"] > 1).any())

    def _compare(self, fetched: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The records that were only fetched, and those that are only stored."""
        return (
            fetched.join(self._stored, on=_SAME_RECORD, how="anti", maintain_order="left"),
            self._stored.join(fetched, on=_SAME_RECORD, how="anti", maintain_order="left"),
        )

    def _unique_columns(self, fetched: pl.DataFrame) -> list[str]:
        """The candidates for an id that no two records have shared at one time."""
        return [
            column
            for column in self._id_columns
            if not any(
                rows.select(column, "age").drop_nulls().is_duplicated().any() for rows in (self._stored, fetched)
            )
        ]

    def _fetch(self, start: Key | None) -> tuple[pl.DataFrame, RecentKeys]:
        recent, indexes = RecentKeys(self._replicator.look_back), []
        positions: list[Position] = []
        for batch in self._replicator.feed.fetch(start):
            recent.add(batch.keys)
            self._has_hashes = batch.hashes is not None
            if self._ids.latest_wins:
                positions += map(position_of, batch.keys)
            records = pl.Series("record", batch.records, pl.Binary).cast(pl.String)
            records.to_frame().write_ipc(self._scratch / str(self._pieces))
            indexes.append(_located(self._index(records, batch.hashes), self._pieces, age=0))
            self._pieces += 1
        fetched = self._table(indexes)
        if self._ids.is_stated and fetched["id0"].has_nulls():
            names = " and ".join(repr(path.text) for path in self._ids.candidates[0])
            raise DataError(
                f"{self._quote(fetched.filter(pl.col('id0').is_null()))} has no value for its `id`, {names}."
            )
        if self._ids.latest_wins:
            ranks = {position: rank for rank, position in enumerate(sorted(set(positions)))}
            fetched = fetched.with_columns(rank=pl.Series([ranks[position] for position in positions], dtype=pl.Int64))
            is_latest = pl.col("id0").is_null() | (pl.col("rank") == pl.col("rank").max().over("id0"))
            fetched = fetched.filter(is_latest, pl.col("copy") == 0).drop("rank")
        return fetched, recent

    def _quote(self, rows: pl.DataFrame) -> str:
        return f"the record {excerpt(self._records(rows['piece'][0])[rows['row'][0]])}"

    def _table(self, indexes: Iterable[pl.DataFrame]) -> pl.DataFrame:
        empty = _located(self._index(pl.Series(dtype=pl.String), None), 0, age=0)
        table = pl.concat([empty, *indexes])
        if table["digest"].n_unique() == table.height:  # The usual case, and far quicker.
            return table.with_columns(copy=pl.lit(0, pl.Int64))
        return table.with_columns(copy=pl.int_range(pl.len()).over("digest"))

    def _stored_index(self, piece: int) -> pl.DataFrame:
        segments = self._replica.segments
        name = segments[piece].index
        if name and self._is_indexed:
            with _reading(self._replicator.storage, name):
                index = self._replicator.storage.get_frame(name)
            return _located(index, piece, age=0)
        # A segment without an index is a whole fetch of storage format 1, and later ones may hold newer versions.
        return _located(self._index(self._records(piece), None), piece, age=0 if name else len(segments) - piece)

    def _index(self, records: pl.Series, hashes: Sequence[int] | None) -> pl.DataFrame:
        index = records.to_frame("record").select(digest=stable_hash(pl.col("record")))
        index = index.with_columns(hash=pl.Series(hashes or [0] * len(records), dtype=pl.Int64))
        if not self._ids.candidates:
            return index.with_columns(id0=pl.lit(""))
        document = f"[{records.str.join(',').item()}]".encode()
        for column, paths in zip(self._id_columns, self._ids.candidates, strict=True):
            values = [_values_at(path, document) for path in paths]
            index = index.with_columns(pl.concat_str(values, separator="\n").alias(column))
        return index

    def _read_piece(self, piece: int) -> pl.Series:
        if piece >= len(self._replica.segments):
            return pl.read_ipc((self._scratch / str(piece)).read_bytes()).to_series()
        segment = self._replica.segments[piece]
        with _reading(self._replicator.storage, segment.file):
            records = msgspec.json.decode(self._replicator.storage.get(segment.file), type=list[Raw])
        texts = map(bytes, records) if segment.index else map(compact, records)
        return pl.Series(list(texts), dtype=pl.Binary).cast(pl.String)

    def _write_segment(self, number: int, rows: pl.DataFrame) -> Segment:
        path, storage = self._scratch / "segment", self._replicator.storage
        with path.open("w", encoding="utf-8", newline="") as file:
            for order, piece in enumerate(rows.partition_by("piece")):
                records = self._records(piece["piece"][0]).gather(piece["row"])
                file.writelines([",\n" if order else "[", records.str.join(",\n").item()])
            file.write("]")
        name = f"{self._replicator.folder}/{uuid.uuid4().hex}"
        storage.put(name, path)
        storage.put_frame(f"{name}.index", rows.select("digest", "hash", *self._id_columns))
        return Segment(number, name, digest_of(path), path.stat().st_size, f"{name}.index")


@contextmanager
def _reading(storage: Storage, name: str) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, DamagedError, msgspec.DecodeError) as error:
        raise DamagedError(
            f"{storage.address(name)}, which holds records fetched earlier, is missing or damaged. "
            "Put it back from a backup, or fetch them afresh by `--set full=true`."
        ) from error


def compact(record: Raw | bytes | str) -> bytes:
    """JSON without white space between its tokens, so that a record compares equal however it was laid out."""
    return msgspec.json.format(record.encode() if isinstance(record, str) else bytes(record), indent=-1)


def _located(index: pl.DataFrame, piece: int, age: int) -> pl.DataFrame:
    return index.with_columns(piece=pl.lit(piece, pl.Int64), row=pl.int_range(pl.len()), age=pl.lit(age, pl.Int64))


def _sum(rows: pl.DataFrame) -> int:
    return int(rows["hash"].sum())


def _sharing_an_id(rows: pl.DataFrame, others: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
    return rows.filter(pl.any_horizontal(pl.col(column).is_in(others[column].implode()) for column in columns))


def _values_at(path: FieldPath, records: bytes) -> pl.Series:
    """Each record's value as JSON, without the quotes of a text. A list on the way stands for all that is in it."""
    first, *rest = [step for step in path.steps if isinstance(step, str)]
    one_field: Any = TypedDict("one_field", {first: Raw}, total=False)  # type: ignore[misc]  # The others are skipped.
    try:
        decoded: list[Any] = msgspec.json.decode(records, type=list[one_field])
    except msgspec.ValidationError:
        raise DataError(f"a record is no object, so it has no field {path.text!r}") from None
    values = [bytes(record.get(first, b"null")) for record in decoded]
    for key in rest:
        values = [bytes(_OBJECT.decode(value).get(key, b"null")) if value[:1] == b"{" else value for value in values]
    return pl.Series(values, dtype=pl.Binary).cast(pl.String).replace("null", None).str.strip_chars('"')
