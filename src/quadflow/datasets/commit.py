"""A run's one commit: staged parts replace their old selves, and files are repacked on the way."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import polars as pl

from quadflow.core.hashing import fingerprint
from quadflow.core.messages import count
from quadflow.datasets import writer
from quadflow.datasets.changes import content_id, differing_parts
from quadflow.datasets.dataset import Dataset
from quadflow.datasets.version import DataFile, Version, placed_frames, placements_of
from quadflow.datasets.writer import PartWriter, Staged

_MOST_SMALL_FILES = 8


def commit(
    dataset: Dataset,
    base: Version,
    run: str,
    staged: Staged,
    removed: Collection[str] = (),
    state: dict[str, Any] | None = None,
    inputs: dict[str, int | None] | None = None,
    *,
    is_confirmed: bool = False,
) -> Version:
    """The version after `base`, or `base` itself if nothing differs. Safe to call again for the same run.

    A `base` without a `data_id` stands for one whose quads are unknown, so whatever is staged counts as new data.
    """
    if landed := dataset.committed_by(run, base.number):
        return landed
    parts = merged_parts(base, staged, removed)
    state = base.state if state is None else state
    if base.data_id and state == base.state and parts.equals(base.parts):
        return base
    summary = _summary(base, staged, parts)
    files = base.files | staged.files
    placed = {path: files[path] for path in placements_of(parts)["file"].unique(maintain_order=True)}
    has_same_quads = bool(base.data_id) and _has_same_quads(base, parts, placed)
    # A kind finds its chunks by their keys, so it must get the files that it staged for them.
    has_other_chunks = any(files[path].chunk for path in placed.keys() ^ base.files.keys())
    if has_same_quads and not has_other_chunks and all(file.sums for file in base.files.values()):
        parts, files = _with_old_rows(parts, base), base.files
    else:
        parts, files = _repack(base, _with_unchanged_files(parts, base, staged.files), files)
    draft = replace(base, run=run, files=files, state=state, inputs=inputs or {}, known_parts=parts)
    if has_same_quads:
        summary.append("quads unchanged")
    else:
        draft = replace(draft, data_id=run, confirmed_at=base.number + 1 if is_confirmed else base.confirmed_at)
    return dataset.advance(base.number, draft, ", ".join(summary) or "no parts")


def merged_parts(base: Version, staged: Staged, removed: Collection[str]) -> pl.DataFrame:
    """The table of parts as the commit would leave it."""
    is_held = pl.col("held").is_not_null()
    untouched = base.parts.filter(~pl.col("part").is_in([*staged.parts["part"], *removed]))
    held = _with_old_rows(staged.parts.filter(is_held), base)
    return pl.concat([untouched, staged.parts.filter(~is_held), held]).sort("part")


def without_damaged(version: Version) -> Version:
    """The version to build on when files are damaged: the parts that had rows in them have none, and are held.

    The rows that those parts have in sound files are taken out here, since no later commit would know of them.
    """
    is_lost = pl.col("files").list.eval(pl.element().is_in(list(version.damaged_files))).list.any()
    emptied = version.parts.filter(is_lost).with_columns(
        held=pl.lit("lost its quads with a damaged file, and has not been built since"),
        fingerprint=pl.lit(None, pl.String),
        quads=pl.lit(0, pl.Int64),
        files=pl.lit([], pl.List(pl.String)),
    )
    parts, files = _repack(version, pl.concat([version.parts.filter(~is_lost), emptied]).sort("part"), version.files)
    return replace(version, files=files, known_parts=parts, data_id="", repairs=version.repairs + 1)


def _summary(base: Version, staged: Staged, parts: pl.DataFrame) -> list[str]:
    numbers = {
        "built": staged.parts["held"].null_count(),
        "removed": base.parts.join(parts, on="part", how="anti").height,
        "held": parts["held"].count(),
    }
    return [f"{count(number, 'part')} {verb}" for verb, number in numbers.items() if number]


def _has_same_quads(base: Version, parts: pl.DataFrame, placed: dict[str, DataFile]) -> bool:
    """The sums show most differences without reading. They also count outdated rows, so there must be none."""
    dropped = placements_of(base.parts).join(placements_of(parts), on=["part", "file"], how="anti")
    is_summed = all(file.sums for file in (base.files | placed).values())
    is_exact = is_summed and placed.keys().isdisjoint(dropped["file"])
    if is_exact and content_id([base]) != content_id([replace(base, files=placed)]):
        return False
    return next(differing_parts(base.storage, base.parts, parts), None) is None


def _with_unchanged_files(parts: pl.DataFrame, base: Version, staged: dict[str, DataFile]) -> pl.DataFrame:
    """A large part that was built again keeps each old file whose rows it has made anew, so versions share them."""

    def by_content(placed: pl.DataFrame, files: dict[str, DataFile], paths: Collection[str]) -> dict[str, str]:
        own = placed.filter(pl.col("file").is_in(list(paths))).filter(pl.col("file").is_unique())
        return {
            fingerprint(part, files[path].predicates, files[path].sums, files[path].chunk): path
            for part, path in own.iter_rows()
        }

    placed = placements_of(parts)
    old = by_content(placements_of(base.parts), base.files, base.files.keys() - set(placed["file"].unique()))
    new = by_content(placed, staged, staged) if old else {}
    twins = {path: old[content] for content, path in new.items() if content in old}
    return parts.with_columns(pl.col("files").list.eval(pl.element().replace(twins))) if twins else parts


def _with_old_rows(parts: pl.DataFrame, base: Version) -> pl.DataFrame:
    return parts.update(base.parts.select("part", "quads", "files"), on="part") if parts.height else parts


def _repack(base: Version, parts: pl.DataFrame, files: dict[str, DataFile]) -> tuple[pl.DataFrame, dict[str, DataFile]]:
    """Rewrite the files that hold outdated rows or are of format 1, and join small files once there are many."""
    placed = placements_of(parts)
    outdated = placements_of(base.parts).join(placed, on=["part", "file"], how="anti")
    live = placed["file"].unique(maintain_order=True).to_list()
    rewritten = set(outdated["file"]).intersection(live) | {path for path in live if not files[path].sums}
    small = {path for path in live if files[path].rows < writer.FILE_ROWS // 4 and not files[path].chunk}
    if len(small) > _MOST_SMALL_FILES:
        rewritten |= small
    kept = {path: files[path] for path in live if path not in rewritten}
    if not rewritten:
        return parts, kept
    is_moving = pl.col("file").is_in(list(rewritten))
    packer = PartWriter(base.storage)
    for _, rows in placed_frames(base.storage, placed.filter(is_moving)):
        packer.add_rows(rows)
    moved, written = packer.placements()
    new_places = pl.concat([placed.filter(~is_moving), moved.drop("quads")]).group_by("part").agg(files="file")
    return parts.update(new_places, on="part"), kept | written
