"""The bytes of a published file: sorted afresh, or those of the last success with a difference merged in."""

import hashlib
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import IO

import polars as pl

from quadflow.core.compression import gzipped
from quadflow.kinds.publish.snapshot import Snapshot
from quadflow.kinds.publish.spec import TargetSpec
from quadflow.kinds.publish.state import FileIndex
from quadflow.rdf.formats import LINE_SYNTAXES
from quadflow.rdf.segments import Bytes, Segment, SegmentWriter, segment_numbers
from quadflow.rdf.sorting import sorted_quads
from quadflow.rdf.void import Statistics
from quadflow.rdf.writing import columns_of, document

_ALWAYS_MERGED_SEGMENTS = 16


@dataclass(frozen=True)
class Written:
    digest: str
    size: int
    statements: int
    statistics: Statistics | None  # If the file is described.
    segments: list[Segment] | None  # If it is one of lines.


def write_afresh(export: IO[bytes], target: TargetSpec, snapshot: Snapshot, prefixes: dict[str, str]) -> Written:
    heights, statistics, segments = [], [], None
    # JSON-LD goes graph by graph, and so does not bring a subject's triples together.
    is_counted_apart = target.syntax == "jsonld"

    def watch(quads: pl.DataFrame) -> pl.DataFrame:
        heights.append(quads.height)
        if target.describe and not is_counted_apart:
            statistics.append(Statistics.of(quads))
        return quads

    frames = snapshot.frames("Sorting", columns_of(target.syntax))
    if target.syntax in LINE_SYNTAXES:
        writer = SegmentWriter(is_gzipped=target.is_gzipped)
        digest, segments = _write(export, writer.fresh(map(watch, sorted_quads(frames)))), writer.segments
    else:
        pieces = document(frames, target.syntax, prefixes, watch)
        digest = _write(export, gzipped(pieces) if target.is_gzipped else pieces)
    if target.describe and is_counted_apart:
        statistics += map(Statistics.of, sorted_quads(snapshot.frames("Counting", ["s", "p", "o"])))
    total = sum(statistics, Statistics()) if target.describe else None
    return Written(digest, export.tell(), sum(heights), total, segments)


def is_worth_merging(index: FileIndex, changes: pl.DataFrame) -> bool:
    """Taking a segment apart and writing it again takes about twice as long as making it afresh."""
    touched = segment_numbers(index.segments, changes["s"]).n_unique()
    return bool(index.segments) and touched <= max(len(index.segments) // 3, _ALWAYS_MERGED_SEGMENTS)


def write_merged(
    export: IO[bytes], target: TargetSpec, old: IO[bytes], index: FileIndex, changes: pl.DataFrame
) -> Written:
    lost, gained = [], []

    def watch(before: pl.DataFrame, after: pl.DataFrame) -> None:
        if target.describe:
            lost.append(Statistics.of(before))
            gained.append(Statistics.of(after))

    writer = SegmentWriter(is_gzipped=target.is_gzipped)
    edits = changes.select(*columns_of(target.syntax), "added")
    digest = _write(export, writer.merged(old, index.segments, edits, watch))
    added, statistics = int(changes["added"].sum()), None
    if target.describe and index.statistics:
        statistics = sum(gained, index.statistics) - sum(lost, Statistics())
    statements = index.statements + added - (changes.height - added)
    return Written(digest, export.tell(), statements, statistics, writer.segments)


def _write(export: IO[bytes], pieces: Iterable[Bytes]) -> str:
    """Returns the SHA-256. That has to see every byte in order, so another core takes it while a piece is written."""
    digest = hashlib.sha256()
    with ThreadPoolExecutor(1) as hasher:
        for piece in pieces:
            hashing = hasher.submit(digest.update, piece)
            export.write(piece)
            hashing.result()
    export.flush()
    return digest.hexdigest()
