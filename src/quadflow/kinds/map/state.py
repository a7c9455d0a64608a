"""What a map spec commits beside its quads."""

from typing import Any

import msgspec

from quadflow.kinds.map.uploads import UPLOADS
from quadflow.mapping.chunks import ChunkReport
from quadflow.records.replica import Replica

ARCHIVE = "_files"  # The folder, beside the dataset's own files, for copies of inputs and lists of rejects.


class Import(msgspec.Struct, frozen=True, omit_defaults=True):
    """One file, fetch or segment of a replica, which becomes one part."""

    part: str
    file: str  # What users call it.
    source: int  # Its source's place in the spec. In a stored import, that is the spec of an earlier run.
    format: str
    digest: str
    size: int
    options: dict[str, Any] = {}  # The `FileOptions` that it is read with.
    fragment: str = ""  # Tells apart the imports of one file that is read in several ways.
    stored: str | None = None  # A copy in the run's staging or, below `ARCHIVE`, beside the dataset.
    index: str | None = None  # The index of a replica's segment.
    arrival: int = 0  # Orders the imports that are kept below `ARCHIVE`.
    replica: str = ""  # For a segment, the key of its replica.

    @property
    def is_kept(self) -> bool:
        """Whether the dataset keeps a copy, so that it can be mapped again without its source."""
        return bool(self.stored and self.stored.startswith(ARCHIVE))

    @property
    def is_archived(self) -> bool:
        """Whether it came into an inbox."""
        return self.is_kept and not self.replica

    @property
    def upload(self) -> str | None:
        """The name that it was uploaded under, if it was."""
        folder, _, name = self.file.partition("/")
        return name if folder == UPLOADS else None

    @property
    def kept_files(self) -> list[str]:
        return list(filter(None, [self.stored, self.index])) if self.is_kept else []


class PartDetails(msgspec.Struct, omit_defaults=True):
    """What came of mapping an import."""

    input: Import = msgspec.field(name="import")
    records: int = 0
    members: dict[str, int] = {}  # The records of each file, if it is a zip archive.
    # A fingerprint of how it was asked for and read. Counts of records compare only while that stays the same.
    reading: str | None = None
    presence: dict[str, int] = {}  # The `Presence` of each field that must occur in some import.
    field_names: list[str] = []  # To suggest one in place of an absent field.
    rejects: str | None = None  # The file that lists the skipped values.
    rejected: int = 0
    shapes: list[dict[str, Any]] = []  # The unknown record shapes for which it is held.
    chunks: list[ChunkReport] = []  # If it is large enough to have been mapped in chunks.
    made_with: str = ""  # The `Task.made_with` of those chunks.


class MapState(msgspec.Struct, omit_defaults=True):
    replicas: dict[str, Replica] = {}  # Of incremental sources, by a fingerprint of what is asked.
    left: list[str] = []  # The files that changed while the last run read them.
