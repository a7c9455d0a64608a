"""A run's one commit: staged parts replace their old selves, and files are repacked on the way."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import polars as pl

from quadflow.core.messages import count
from quadflow.datasets import writer
from quadflow.datasets.changes import differing_parts
from quadflow.datasets.dataset import Dataset
from quadflow.datasets.version import DataFile, Version, part_frames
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
    has_same_quads = bool(base.data_id) and next(differing_parts(base.storage, base.parts, parts), None) is None
    if has_same_quads and all(file.predicates for file in base.files.values()):
        parts, files = _with_old_rows(parts, base), base.files
    else:
        parts, files = _repack(base, parts, base.files | staged.files)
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


def _with_old_rows(parts: pl.DataFrame, base: Version) -> pl.DataFrame:
    return parts.update(base.parts.select("part", "quads", "files"), on="part")


def _repack(base: Version, parts: pl.DataFrame, files: dict[str, DataFile]) -> tuple[pl.DataFrame, dict[str, DataFile]]:
    """Rewrite the files that hold outdated rows or are of format 1, and join small files once there are many."""
    placed = parts.select("part", "files").explode("files")
    outdated = base.parts.select("part", "files").explode("files").join(placed, on=["part", "files"], how="anti")
    live = placed["files"].unique(maintain_order=True).to_list()
    rewritten = set(outdated["files"]).intersection(live) | {path for path in live if not files[path].predicates}
    small = {path for path in live if files[path].rows < writer.FILE_ROWS // 4}
    if len(small) > _MOST_SMALL_FILES:
        rewritten |= small
    kept = {path: files[path] for path in live if path not in rewritten}
    if not rewritten:
        return parts, kept
    is_moving = pl.col("files").is_in(list(rewritten))
    packer = PartWriter(base.storage)
    for rows in part_frames(base.storage, placed.filter(is_moving).with_columns(pl.concat_list("files"))):
        packer.add_rows(rows)
    moved, written = packer.placements()
    new_places = pl.concat([placed.filter(~is_moving), moved.drop("quads")]).group_by("part").agg("files")
    return parts.update(new_places, on="part"), kept | written
