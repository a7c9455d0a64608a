"""The types of what a publication remembers between runs."""

import msgspec

from quadflow.kinds.publish.snapshot import Versions, View
from quadflow.remote.ownership import Ownership


class Passed(msgspec.Struct, frozen=True):
    """Data that went through all gates, and was approved where that is asked for."""

    versions: Versions
    triples: int
    shapes: str  # The fingerprint of the SHACL shapes that it passed, and of the ontologies that those saw.
    targets: dict[str, bool]  # By the key of each target that it may go to, whether that target keeps graphs.
    sizes: dict[str, int] = {}  # The quads of each dataset.


class FileMark(msgspec.Struct, frozen=True):
    """What changes when anyone touches a file."""

    size: int
    etag: str | None


class FileRecord(msgspec.Struct, frozen=True):
    file: str
    connection: str | None
    # By name, the file and those beside it that the spec wrote. None for one whose mark is not known.
    marks: dict[str, FileMark | None] = {}
    fingerprint: str | None = None
    versions: Versions = {}  # Of the last success.
    # Of files that runs were about to write. A file with such a digest is the spec's, though its run was killed.
    claimed_digests: list[str] = []


class StoreRecord(msgspec.Struct, frozen=True):
    store: str | None  # The connection. Storage format 1 did not record it.
    ownership: Ownership
    view: View | None = None
    versions: Versions = {}  # Of the last success.
