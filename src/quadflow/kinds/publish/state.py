"""The types of what a publication remembers between runs."""

import msgspec

from quadflow.kinds.publish.snapshot import Content, View
from quadflow.rdf.segments import Segment
from quadflow.rdf.void import Statistics
from quadflow.remote.ownership import Ownership


class Validated(msgspec.Struct, frozen=True):
    """What it takes to go on from a validation that found no violation."""

    basis: str  # The fingerprint of all that decides the results, but for the data.
    warnings: str | None  # The file with its results, if it had any.
    empty_classes: list[str]


class Passed(Content, frozen=True):
    """Data that went through all gates, and was approved where that is asked for."""

    triples: int
    shapes: str  # The fingerprint of the SHACL shapes that it passed, with the prefixes and ontologies that those saw.
    targets: dict[str, bool]  # By the key of each target that it may go to, whether that target keeps graphs.
    sizes: dict[str, int] = msgspec.field(default_factory=dict)  # The quads of each dataset.
    validated: Validated | None = None


class FileMark(msgspec.Struct, frozen=True):
    """What changes when anyone touches a file."""

    size: int
    etag: str | None


class FileIndex(msgspec.Struct, frozen=True):
    """What it takes to merge a change into a file."""

    engine: int
    statements: int
    segments: list[Segment]
    statistics: Statistics | None  # If the file is described.


class FileRecord(Content, frozen=True):
    """Its content, like its index, is that of the last success."""

    file: str
    connection: str | None
    # By name, the file and those beside it that the spec wrote. None for one whose mark is not known.
    marks: dict[str, FileMark | None] = msgspec.field(default_factory=dict)
    fingerprint: str | None = None
    # Of files that runs were about to write. A file with such a digest is the spec's, though its run was killed.
    claimed_digests: list[str] = msgspec.field(default_factory=list)
    index: FileIndex | None = None  # Of N-Triples and N-Quads.


class StoreRecord(Content, frozen=True):
    """Its content is that of the last success."""

    store: str | None  # The connection. Storage format 1 did not record it.
    ownership: Ownership
    view: View | None = None
