"""Keeping the quads of a file's unchanged chunks, so that only the others are mapped."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import msgspec
import polars as pl

from quadflow.core.hashing import fingerprint
from quadflow.datasets.version import DataFile
from quadflow.datasets.writer import PartWriter
from quadflow.rdf.literals.conventions import Sign
from quadflow.rdf.literals.evidence import Tallies
from quadflow.records.batch import Presence
from quadflow.records.chunks import Chunk, Extent, Known


class ChunkReport(msgspec.Struct, omit_defaults=True):
    """What mapping a chunk found, as far as the whole file needs it. A part stores these."""

    name: str  # A fingerprint of all that decides its quads, but for its file's conventions.
    digest: str | None
    first: int
    length: int
    characters: int = 0
    records: int = 0
    unit: str = "record"
    presence: dict[str, Presence] = {}
    lacking: list[str] = []
    signs: list[Sign] = []
    tallies: Tallies | None = None  # Only in a file that needed a survey.
    decisions: str = ""  # A fingerprint of what that survey decided.

    @property
    def key(self) -> str:
        """What its data file is known by."""
        return fingerprint(self.name, self.decisions) if self.decisions else self.name


@dataclass(frozen=True)
class Earlier:
    """What a part has from the last time that its file was mapped."""

    chunks: Sequence[ChunkReport] = ()
    files: Mapping[str, DataFile] = field(default_factory=dict)
    rejects: pl.DataFrame | None = None
    field_names: Sequence[str] = ()

    @property
    def extents(self) -> Known:
        return {
            chunk.digest: Extent(chunk.length, chunk.records, chunk.characters) for chunk in self.chunks if chunk.digest
        }

    @property
    def was_surveyed(self) -> bool:
        return any(chunk.tallies for chunk in self.chunks)

    def rejects_of(self, chunk: ChunkReport, first: int) -> list[pl.DataFrame]:
        """The chunk's rejects, now that it starts at this number."""
        if self.rejects is None:
            return []
        own = self.rejects.filter(pl.col("number").is_between(chunk.first, chunk.first + chunk.length, closed="left"))
        return [own.with_columns(pl.col("number") + (first - chunk.first))]


@dataclass
class PartSink:
    """Takes the quads of a file that is one part. With `made_with`, it takes those of a large file chunk by chunk."""

    writer: PartWriter
    part: str
    made_with: str | None = None  # A fingerprint of all that decides the quads, beside the file's content.
    earlier: Earlier = field(default_factory=Earlier)

    def __post_init__(self) -> None:
        self._paths = {file.chunk: path for path, file in self.earlier.files.items()}

    def add(self, quads: pl.DataFrame) -> None:
        self.writer.add(self.part, quads)

    def add_chunk(self, key: str, quads: pl.DataFrame) -> None:
        self.writer.add_chunk(self.part, key, quads)

    def keep_chunk(self, key: str) -> None:
        if path := self._paths.get(key):  # One that gave no quads has no file.
            self.writer.keep(self.part, path, self.earlier.files[path])

    def discard(self) -> None:
        self.writer.discard(self.part)


class ChunkNames:
    """Names the chunks of one reading of a file."""

    def __init__(self, made_with: str, *, uses_position: bool) -> None:
        self._made_with = made_with
        self._uses_position = uses_position
        self._seen: Counter[str | None] = Counter()

    def of(self, chunk: Chunk, offset: int) -> str:
        """`offset` is the number of records before it. The first records are special: they get the header's checks."""
        self._seen[chunk.digest] += 1
        position = (chunk.first, offset) if self._uses_position else offset == 0
        return fingerprint(self._made_with, chunk.digest, self._seen[chunk.digest], position)
