"""Cutting a file's records into chunks at places that depend on their content.

A chunk ends after the record with the least hash among those that would give it a fit size. An edit, insertion or
deletion seldom changes which record that is, so the chunks after it come out as they were.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import polars as pl
import polars_hash

from quadflow.core.hashing import stable_hash
from quadflow.records.batch import Batch

MEAN_BYTES = 3 << 20


class Extent(NamedTuple):
    length: int  # How many rows, lines or records of the file a chunk takes up.
    records: int
    characters: int


# The chunks that an earlier reading found, by their digests and in their order.
# A reader need not parse those to get past them.
Known = Mapping[str, Extent]


@dataclass(frozen=True)
class Chunk:
    """Consecutive records. Equal digests mean equal records, but for where they stand."""

    read: Callable[[], Iterable[Batch]]
    digest: str | None = None  # None in a format that is not cut by content.
    first: int = 1  # The number of its first row, line or record.
    length: int = 0
    characters: int = 0  # Of its text, where a reader can look for that again.


def size_limits() -> tuple[int, int]:
    """The least and the most bytes that a chunk should have."""
    return MEAN_BYTES * 2 // 3, MEAN_BYTES * 4 // 3


def as_they_come(batches: Iterable[Batch]) -> Iterator[Chunk]:
    """For a format whose records cannot be told to be unchanged."""
    return (Chunk(partial(list, [batch])) for batch in batches)


def digest_of_bytes(*contents: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(content).digest() for content in contents)).hexdigest()[:32]


def end_of_lines(text: str, quote: str | None) -> int:
    """Where the first chunk of some whole lines ends: if there is a choice, after an even number of quotes."""
    least, most = size_limits()
    if len(text) <= most:
        return len(text)
    start = text.index("\n", least) + 1
    end = text.rfind("\n", start, most)
    if end < 0:
        return start
    lines = pl.Series("line", [text[start:end]]).str.split("\n").explode().to_frame()
    rank = polars_hash.col("line").nchash.xxh3_64()
    if quote and text.find(quote, 0, end) >= 0:
        quotes = pl.col("line").str.count_matches(quote, literal=True).cum_sum() + text.count(quote, 0, start)
        rank = pl.when(quotes % 2 == 0).then(rank)
    taken = (lines.select(rank.arg_min()).item() or 0) + 1
    return start + int(lines["line"].head(taken).str.len_chars().sum()) + taken


def cut_frames(frames: Iterable[pl.DataFrame], *content: pl.Expr) -> Iterator[tuple[str, pl.DataFrame]]:
    """The rows as chunks, each with a digest of its `content`: texts that say all about a row but where it stands."""
    least, most = size_limits()
    measures = {
        "hash": stable_hash(*content),
        "size": pl.sum_horizontal(text.str.len_bytes().fill_null(0) + 1 for text in content).cast(pl.Int64),
    }

    def first(count: int) -> tuple[str, pl.DataFrame]:
        hashes = measured["hash"].head(count).cast(pl.String).str.join(",").item()
        return digest_of_bytes(hashes.encode()), rows.head(count)

    rows = measured = pl.DataFrame()
    for frame in frames:
        rows = pl.concat([rows, frame]) if rows.width else frame
        measured = pl.concat([measured, frame.select(**measures)]) if measured.width else frame.select(**measures)
        while (ends := measured["size"].cum_sum()).len() > 1 and ends[-1] > most:
            start, end = ends.search_sorted(least), ends.search_sorted(most)
            count = start + (measured["hash"][start:end].arg_min() or 0) + 1
            if count == rows.height:
                break
            yield first(count)
            rows, measured = rows.slice(count), measured.slice(count)
    if rows.width:
        yield first(rows.height)
