"""A run's one commit: staged parts replace their old selves, and files are repacked on the way."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import polars as pl

from quadflow.core.columns import content_sum
from quadflow.core.messages import count
from quadflow.datasets import writer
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
) -> Version:
    """The version after `base`, or `base` itself if nothing differs. Safe to call again for the same run."""
    if landed := dataset.committed_by(run, base.number):
        return landed
    parts = merged_parts(base, staged, removed)
    state = base.state if state is None else state
    if base.exists and state == base.state and parts.equals(base.parts):
        return base
    built = staged.parts.filter(pl.col("held").is_null())
    gone = base.parts.filter(pl.col("part").is_in(list(removed)))
    summary = [
        count(number, "part") + verb
        for number, verb in [
            (built.height, " built"),
            (gone.height, " removed"),
            (parts["held"].is_not_null().sum(), " held"),
        ]
        if number and isinstance(number, int)
    ]
    if base.exists and gone["quads"].sum() == 0 and _same_quads(base, built):
        parts, files, data_id = _with_old_rows(parts, base), base.files, base.data_id
        summary.append("quads unchanged")
    else:
        parts, files = _repack(base, parts, base.files | staged.files, _stale_files(base, built, gone))
        data_id = run
    draft = replace(base, run=run, data_id=data_id, files=files, state=state, inputs=inputs or {})
    return dataset.advance(base.number, draft, parts, ", ".join(summary) or "no parts")


def merged_parts(base: Version, staged: Staged, removed: Collection[str]) -> pl.DataFrame:
    """The table of parts as the commit would leave it."""
    is_held = pl.col("held").is_not_null()
    untouched = base.parts.filter(~pl.col("part").is_in([*staged.parts["part"], *removed]))
    held = _with_old_rows(staged.parts.filter(is_held), base)
    return pl.concat([untouched, staged.parts.filter(~is_held), held]).sort("part")


def _with_old_rows(parts: pl.DataFrame, base: Version) -> pl.DataFrame:
    return parts.update(base.parts.select("part", "quads", "files"), on="part")


def _same_quads(base: Version, built: pl.DataFrame) -> bool:
    """Whether rebuilt parts came out as they were, as when a file was only saved again."""
    built = built.sort("part")
    old = base.parts.join(built, on="part", how="semi").sort("part")
    old_sizes, new_sizes = (parts.select("part", "quads").filter(pl.col("quads") > 0) for parts in (old, built))
    if not old_sizes.equals(new_sizes):
        return False
    old_sum, new_sum = (sum(content_sum(rows) for rows in part_frames(base.storage, parts)) for parts in (old, built))
    return old_sum == new_sum


def _stale_files(base: Version, built: pl.DataFrame, gone: pl.DataFrame) -> set[str]:
    replaced = base.parts.join(built, on="part", how="semi")
    return set(pl.concat([replaced, gone])["files"].explode())


def _repack(
    base: Version, parts: pl.DataFrame, files: dict[str, DataFile], stale: set[str]
) -> tuple[pl.DataFrame, dict[str, DataFile]]:
    """Rewrite the files that hold outdated rows beside live ones, and join small files once there are many."""
    placed = parts.select("part", "files").explode("files")
    live = placed["files"].unique(maintain_order=True).to_list()
    small = {path for path in live if files[path].rows < writer.FILE_ROWS // 4}
    rewritten = stale.intersection(live) | (small if len(small) > _MOST_SMALL_FILES else set())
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
