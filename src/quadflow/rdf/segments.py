"""A sorted file of N-Triples or N-Quads into which a change can be merged, by copying the segments that it spares.

A subject's own hash and size decide whether a segment ends after it. So the same statements always make the same
segments, whichever changes led to them, and a gzipped file, in which each is deflated apart, has the same bytes too.
"""

import mmap
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import IO, NamedTuple

import msgspec
import polars as pl

from quadflow.core.compression import GZIP_HEADER, deflate, gzip_ending, inflate, joined_crc
from quadflow.core.hashing import stable_hash
from quadflow.core.parallel import ordered_map
from quadflow.rdf.files import split_lines
from quadflow.rdf.sorting import sorted_quads
from quadflow.rdf.spelling import statement_bytes

SEGMENT_BYTES = 2 << 20  # On average, before compression.
Bytes = bytes | memoryview


class Segment(msgspec.Struct, frozen=True, array_like=True):
    """All lines of some subjects."""

    last_subject: str
    size: int  # As it is stored.
    crc: int
    text_size: int
    text_crc: int


class NotAsWrittenError(Exception):
    """The file does not hold what its segments, or the change, take it to."""


class _Stored(NamedTuple):
    segment: Segment
    content: Bytes


class _Text(NamedTuple):
    """Lines that are yet to be stored."""

    last_subject: str
    content: Bytes
    ends_segment: bool


class SegmentWriter:
    """Gives the pieces of one file. Afterwards, `segments` describes it."""

    def __init__(self, *, is_gzipped: bool) -> None:
        self.segments: list[Segment] = []
        self._is_gzipped = is_gzipped

    def fresh(self, frames: Iterable[pl.DataFrame]) -> Iterator[Bytes]:
        """`frames` come from `sorted_quads`."""
        return self._pieces(ordered_map(_texts, frames))

    def merged(
        self,
        old: IO[bytes],
        segments: list[Segment],
        changes: pl.DataFrame,
        watch: Callable[[pl.DataFrame, pl.DataFrame], None],
    ) -> Iterator[Bytes]:
        """The old file with `changes` made: s, p, o, perhaps g, and `added`.

        `watch` is told the rows that each changed segment had and those that it gets, from several threads.
        """
        by_number = changes.with_columns(number=segment_numbers(segments, changes["s"]))
        edits = by_number.partition_by("number", as_dict=True, include_key=False)
        starts = [len(GZIP_HEADER) if self._is_gzipped else 0]
        for segment in segments:
            starts.append(starts[-1] + segment.size)

        def read(number: int) -> list[_Stored] | list[_Text]:
            segment = segments[number]
            stored = _Stored(segment, _mapped(old, starts[number], segment.size))
            if zlib.crc32(stored.content) != segment.crc:
                raise NotAsWrittenError
            if (edit := edits.get((number,))) is None:
                return [stored]
            rows = split_lines(pl.read_lines(bytes(self._text_of(stored))).to_series())
            before = rows.select(changes.drop("added").columns)
            after = _changed(before, edit)
            watch(before, after)
            return _texts(after)

        return self._pieces(ordered_map(read, range(len(segments))))

    def _pieces(self, lists: Iterable[list[_Stored] | list[_Text]]) -> Iterator[Bytes]:
        if self._is_gzipped:
            yield GZIP_HEADER
        for segment, content in ordered_map(self._store, self._whole_segments(lists)):
            self.segments.append(segment)
            yield content
        if self._is_gzipped:
            crc = 0
            for segment in self.segments:
                crc = joined_crc(crc, segment.text_crc, segment.text_size)
            yield gzip_ending(crc, sum(segment.text_size for segment in self.segments))

    def _whole_segments(self, lists: Iterable[list[_Stored] | list[_Text]]) -> Iterator[_Stored | list[_Text]]:
        texts: list[_Text] = []
        for items in lists:
            for item in items:
                if isinstance(item, _Text):
                    texts.append(item)
                elif texts:  # The segment before has lost its end, and runs on into this one.
                    texts.append(_Text(item.segment.last_subject, self._text_of(item), ends_segment=True))
                else:
                    yield item
                if texts and texts[-1].ends_segment:
                    yield texts
                    texts = []
        if texts:
            yield texts

    def _store(self, texts: _Stored | list[_Text]) -> _Stored:
        if isinstance(texts, _Stored):
            return texts
        text = texts[0].content if len(texts) == 1 else b"".join(piece.content for piece in texts)
        text_crc = zlib.crc32(text)
        content = deflate(text) if self._is_gzipped else text
        crc = zlib.crc32(content) if self._is_gzipped else text_crc
        return _Stored(Segment(texts[-1].last_subject, len(content), crc, len(text), text_crc), content)

    def _text_of(self, stored: _Stored) -> Bytes:
        return inflate(stored.content) if self._is_gzipped else stored.content


def segment_numbers(segments: list[Segment], subjects: pl.Series) -> pl.Series:
    """The segment that each subject is in, or would come into."""
    limits = pl.Series([segment.last_subject for segment in segments[:-1]], dtype=pl.String)
    return limits.search_sorted(subjects, side="left")


def _mapped(file: IO[bytes], start: int, size: int) -> memoryview:
    """Part of a file, for as long as the view is kept. Reading it into new memory would cost more than writing it."""
    skipped = start % mmap.ALLOCATIONGRANULARITY
    try:
        mapped = mmap.mmap(file.fileno(), skipped + size, mmap.MAP_PRIVATE, mmap.PROT_READ, offset=start - skipped)
    except ValueError:  # The file is shorter.
        raise NotAsWrittenError from None
    return memoryview(mapped)[skipped:]


def _changed(rows: pl.DataFrame, changes: pl.DataFrame) -> pl.DataFrame:
    added, removed = (changes.filter(added=side).drop("added") for side in (True, False))
    kept = rows.join(removed, on=rows.columns, how="anti", nulls_equal=True)
    changed = pl.concat([rows.clear(), *sorted_quads([kept, added])])
    if (kept.height, changed.height) != (rows.height - removed.height, kept.height + added.height):
        raise NotAsWrittenError
    return changed


def _texts(rows: pl.DataFrame) -> list[_Text]:
    """Sorted rows as lines, cut where segments end."""
    subject, end = pl.col("s"), pl.col("end")
    line_size = pl.sum_horizontal(pl.all().str.len_bytes().cast(pl.Int64) + len(" ")) + len(".\n")
    subjects = rows.select(subject, end=line_size.cum_sum()).filter(subject.ne_missing(subject.shift(-1)))
    cuts = subjects.with_columns(is_cut=stable_hash(subject) % SEGMENT_BYTES < end - end.shift(fill_value=0))
    text, start, texts = memoryview(statement_bytes(rows)), 0, []
    for last_subject, stop, is_cut in cuts.filter(pl.col("is_cut") | (end == len(text))).iter_rows():
        texts.append(_Text(last_subject, text[start:stop], is_cut))
        start = stop
    return texts
