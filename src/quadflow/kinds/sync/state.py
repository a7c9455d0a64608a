"""What a sync run commits beside the quads, and what `quadflow status` makes of it."""

from collections.abc import Iterator

import msgspec
import polars as pl

from quadflow.core.messages import count, listing
from quadflow.kinds.sync.spec import SyncSpec
from quadflow.runtime.kind import Notice, State
from quadflow.runtime.workspace import Workspace
from quadflow.specs.spec import Spec


class SyncState(msgspec.Struct, frozen=True):
    commit: str
    fingerprint: str = msgspec.field(name="spec")  # Of all that decides which files are loaded, and how.


class FileDetails(msgspec.Struct, frozen=True, omit_defaults=True):
    """What is recorded about the part of one file."""

    unconverted: bool = False  # It was read as RDF, although the spec has a converter.
    skipped: int = 0
    first_skipped: str | None = None
    # Of the fields that the mappings expect in some file, those that this one has and lacks.
    found: tuple[str, ...] = ()
    absent: tuple[str, ...] = ()
    # Shared by new files that are held and by the files that they may have been renamed from. See `renames`.
    rename: str | None = None
    is_gone: bool = False  # It is no longer in the repository.


def grouped_details(parts: pl.DataFrame) -> Iterator[tuple[FileDetails, pl.Series]]:
    """Each distinct value with the parts that have it. A million files mostly share a few."""
    groups = parts.group_by("details", maintain_order=True).agg("part")
    for details, names in zip(groups["details"], groups["part"], strict=True):
        yield msgspec.json.decode(details, type=FileDetails), names


def absent_fields(parts: pl.DataFrame) -> str | None:
    """A remark on the fields that no file has. Any file may lack a field, but such a one is likely a typo."""
    absent: set[str] = set()
    found: set[str] = set()
    for details, _ in grouped_details(parts):
        absent.update(details.absent)
        found.update(details.found)
    return f"no file has the field {listing(map(repr, sorted(absent - found)))}" if absent - found else None


def notices(workspace: Workspace, spec: Spec[SyncSpec]) -> Iterator[Notice]:
    parts = workspace.version(spec.name).parts
    skipping = [(details, names) for details, names in grouped_details(parts) if details.skipped]
    if skipping:
        values = sum(details.skipped * len(names) for details, names in skipping)
        files = sum(len(names) for _, names in skipping)
        details, names = skipping[0]
        example = ", ".join(filter(None, [names[0], details.first_skipped]))
        yield Notice(f"{count(values, 'bad value')} skipped in {count(files, 'file')}, as in {example}.", State.SKIPPED)
    if remark := absent_fields(parts):
        yield Notice(f"The mappings name what is not there: {remark}.")
