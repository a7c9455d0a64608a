"""Keeping the quads of a file that was renamed and broken in one push.

Git records no renames, and a broken file need not resemble its earlier self. So while a new file is held, the files
that vanished as it came are held too: those with its name in another folder or format, or else all that no other new
file accounts for.
"""

from dataclasses import dataclass, field
from pathlib import PurePosixPath

import polars as pl

from quadflow.core.messages import listing
from quadflow.core.text import unpacked_name
from quadflow.datasets.version import details_in
from quadflow.datasets.writer import Part, Staged
from quadflow.kinds.sync.selection import Removals, blob_of
from quadflow.kinds.sync.state import FileDetails
from quadflow.runtime.build import Build

_IS_HELD = pl.col("held").is_not_null()


@dataclass
class _Rename:
    """New files that are held, and the paths that they may have had."""

    new_paths: list[str] = field(default_factory=list)
    old_paths: list[str] = field(default_factory=list)


def hold_renamed(build: Build, staged: Staged, removals: Removals, commit: str) -> tuple[Staged, list[str]]:
    """What to commit and what to remove, once the earlier names of held files are kept."""
    base = build.base.parts
    before = details_in(base.filter(_IS_HELD), FileDetails)
    tags = {path: details.rename for path, details in before.items() if details.rename and not details.is_gone}
    held, loaded = staged.parts.filter(_IS_HELD), staged.parts.filter(~_IS_HELD)
    removed = {*removals.vanished, *removals.unwanted}
    if held.is_empty() and not any(details.rename for details in before.values()):
        return staged, sorted(removed)

    # A file that is kept already stays while a file with its tag is held, and follows one that is renamed again.
    settled = removed.union(loaded["part"])
    open_tags = {tag for path, tag in tags.items() if path not in settled}
    moved_tags = {tags[path] for path in removals.vanished if path in tags}
    present = set(staged.parts["part"])
    kept = {path: details.rename for path, details in before.items() if details.is_gone and path not in present}
    released = {path for path, tag in kept.items() if tag not in open_tags}
    candidates = set(removals.vanished) - kept.keys()
    candidates |= {path for path in released if kept[path] in moved_tags}
    removed = (removed - (kept.keys() - set(removals.unwanted))) | released

    arrivals = held.join(base, on="part", how="anti")["part"].to_list()
    earlier_names = base.filter(pl.col("part").is_in(list(candidates)), pl.col("quads") > 0)
    renames = _renames(arrivals, earlier_names, loaded.join(base, on="part", how="anti"))
    parts: list[Part] = []
    for number, rename in enumerate(renames):
        tag = f"{commit[:12]}-{number}"
        tags |= dict.fromkeys(rename.new_paths, tag)
        reason = f"gone, but kept until {listing(rename.new_paths, 3)} loads, which may be its new name."
        parts += (Part(path, None, FileDetails(rename=tag, is_gone=True), held=reason) for path in rename.old_paths)
        removed.difference_update(rename.old_paths)
    for path, fingerprint, reason in held.select("part", "fingerprint", "held").iter_rows():
        parts.append(Part(path, fingerprint, FileDetails(rename=tags.get(path)), held=reason))
    return Staged.combine([Staged(loaded, staged.files), build.writer().finish(parts)]), sorted(removed)


def _renames(arrivals: list[str], vanished: pl.DataFrame, loaded: pl.DataFrame) -> list[_Rename]:
    """`arrivals` are the new files that are held, and `loaded` the other new files."""
    by_stem: dict[str, _Rename] = {}
    for path in arrivals:
        by_stem.setdefault(_stem(path), _Rename()).new_paths.append(path)
    loaded_stems, loaded_blobs = set(map(_stem, loaded["part"])), set(map(blob_of, loaded["fingerprint"]))
    unexplained = []
    for path, fingerprint in vanished.select("part", "fingerprint").iter_rows():
        if _stem(path) in by_stem:
            by_stem[_stem(path)].old_paths.append(path)
        elif _stem(path) not in loaded_stems and blob_of(fingerprint) not in loaded_blobs:
            unexplained.append(path)
    unmatched = [path for rename in by_stem.values() if not rename.old_paths for path in rename.new_paths]
    renames = [*by_stem.values(), _Rename(unmatched, unexplained)]
    return [rename for rename in renames if rename.new_paths and rename.old_paths]


def _stem(path: str) -> str:
    return PurePosixPath(unpacked_name(path).lower()).stem
