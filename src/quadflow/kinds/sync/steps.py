"""The steps of a sync run: fetch, load, commit, and then the optional push and status."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import polars as pl

from quadflow.core.hashing import fingerprint
from quadflow.core.messages import count, suggest
from quadflow.datasets.commit import merged_parts
from quadflow.datasets.writer import Staged
from quadflow.errors import QuadflowError
from quadflow.kinds.sync.loader import Loader
from quadflow.kinds.sync.renames import hold_renamed
from quadflow.kinds.sync.selection import Removals, find_work
from quadflow.kinds.sync.spec import FULL, SyncSpec
from quadflow.kinds.sync.state import SyncState, absent_fields, grouped_details
from quadflow.remote.clone import Clone
from quadflow.runtime.context import Context, StepResult
from quadflow.runtime.start import spec_edited
from quadflow.specs.plan import Outcome, Status

if TYPE_CHECKING:
    from quadflow.remote.github import State

# Starting two more tasks would take longer than loading this many files.
MOST_FILES_AT_ONCE = 200
_USUAL_FILE_BYTES = 16 << 10  # Sizes are not known before the files are fetched.


class FetchResult(StepResult):
    state: SyncState
    remarks: list[str]


def fetch(context: Context[SyncSpec]) -> FetchResult:
    loader, stored = Loader(context), context.build.base.state_as(SyncState)
    state = _state(context, loader, _tip(context))
    if state == stored and not context.parameter(FULL):
        return FetchResult(state, [], outcome=_finish(context, Staged.nothing(), Removals(), FetchResult(state, [])))
    clone = _clone(context, state.commit)
    with _failure_reported(context, state.commit):
        state = _state(context, loader, clone.fetch())
    with _failure_reported(context, state.commit):
        _try_status(context, state.commit, "pending", "Loading")
        since = stored.commit if stored and stored.fingerprint == state.fingerprint else None
        work = find_work(context, clone, state.commit, since, loader.fingerprint)
        gone = len(work.removals.vanished) + len(work.removals.unwanted)
        context.progress.note(f"At {state.commit[:10]}: {count(work.stale.height, 'file')} to load, {gone:,} gone")
        context.counts.update({"files changed": work.stale.height, "files gone": gone})
        fetched = FetchResult(state, work.remarks)
        shards = context.shard_count(work.stale.height * _USUAL_FILE_BYTES)
        if work.stale.height <= 1 or (shards == 1 and work.stale.height <= MOST_FILES_AT_ONCE):
            fetched.outcome = _finish(context, loader.load(clone, work.stale), work.removals, fetched)
            return fetched
        context.staging.put_json("removals.json", work.removals)
        for shard, files in enumerate(work.stale.iter_slices(math.ceil(work.stale.height / shards))):
            context.staging.put_frame(f"files-{shard}.parquet", files)
            fetched.shards.append(shard)
        return fetched


def load(context: Context[SyncSpec]) -> None:
    state = context.result("fetch", FetchResult).state
    with _failure_reported(context, state.commit):
        loader = Loader(context)
        if _state(context, loader, state.commit) != state:  # The plan does not name what a stylesheet includes.
            raise spec_edited()
        files = context.staged_frame(f"files-{context.shard}.parquet")
        context.counts.update(files=files.height)
        loader.load(_clone(context, state.commit), files).save(context.staging, f"shard-{context.shard}")


def commit(context: Context[SyncSpec]) -> Outcome:
    fetched = context.result("fetch", FetchResult)
    with _failure_reported(context, fetched.state.commit):
        staged = context.build.staged(f"shard-{shard}" for shard in fetched.shards)
        return _finish(context, staged, context.staged("removals.json", Removals), fetched)


def push(context: Context[SyncSpec]) -> Outcome:
    from quadflow.kinds.sync.mirror import Mirror  # Only some specs need it.

    outcome = context.outcome
    assert outcome
    with _failure_reported(context, _loaded_commit(context)):
        outcome["summary"] += f"; {Mirror(context).update()}"
    return outcome


def status(context: Context[SyncSpec]) -> Outcome:
    outcome = context.outcome
    assert outcome
    if outcome["status"] == Status.HELD:
        _set_status(context, _loaded_commit(context), "failure", f"Held: {outcome['held'][0]}")
    else:
        _set_status(context, _loaded_commit(context), "success", "Loaded")
    return outcome


def _state(context: Context[SyncSpec], loader: Loader, commit: str) -> SyncState:
    spec = context.spec.model
    return SyncState(commit, fingerprint(loader.fingerprint, spec.files, spec.exclude))


def _loaded_commit(context: Context[SyncSpec]) -> str | None:
    """None for a restored dataset, whose runs load nothing."""
    return None if context.start.is_restored else context.result("fetch", FetchResult).state.commit


def _tip(context: Context[SyncSpec]) -> str:
    branch = context.spec.model.open(context.settings.project, context.connections)
    tips = branch.tips()
    if branch.name not in tips:  # A deleted branch is not taken for one without files.
        raise QuadflowError(f"{branch.address} has no branch {branch.name!r}.{suggest(branch.name, tips)}")
    return tips[branch.name]


def _clone(context: Context[SyncSpec], tip: str) -> Clone:
    branch = context.spec.model.open(context.settings.project, context.connections)
    return Clone(branch, context.settings.cache_folder, tip)


def _finish(context: Context[SyncSpec], staged: Staged, removals: Removals, fetched: FetchResult) -> Outcome:
    build, state = context.build, fetched.state
    removed: list[str] = []
    if staged.parts.height or removals != Removals():
        staged, removed = hold_renamed(build, staged, removals, state.commit)
    outcome = build.finish(staged, removed, state)
    remarks = [f"at commit {state.commit[:10]}", *fetched.remarks, *_remarks(staged.parts)]
    if not staged.parts.height and build.base.parts.height == len(removed):
        remarks.append("no file matches `files`")
    if absent_fields(staged.parts) and (remark := absent_fields(merged_parts(build.base, staged, removed))):
        remarks.append(remark)
    outcome["summary"] = "; ".join([outcome["summary"], *remarks])
    return outcome


def _remarks(loaded: pl.DataFrame) -> Iterator[str]:
    groups = list(grouped_details(loaded))
    if unconverted := sum(len(names) for details, names in groups if details.unconverted):
        yield f"{count(unconverted, 'file')} read as RDF, not converted"
    if skipped := sum(details.skipped * len(names) for details, names in groups):
        yield f"{count(skipped, 'bad value')} skipped"


def _set_status(context: Context[SyncSpec], commit: str | None, state: "State", description: str) -> None:
    spec = context.spec.model
    if spec.commit_status and commit and not context.dry_run:
        from quadflow.remote.github import GitHub  # Slow to import, and only some specs need it.

        github = GitHub(spec.repository, context.connections(spec.commit_status))
        github.set_status(commit, f"quadflow/{context.settings.dag_prefix}{context.spec.name}", state, description)


def _try_status(context: Context[SyncSpec], commit: str | None, state: "State", description: str) -> None:
    """GitHub's API being down must not keep the data back."""
    try:
        _set_status(context, commit, state, description)
    except QuadflowError as error:
        context.progress.note(f"Could not set the commit's status: {error}")


@contextmanager
def _failure_reported(context: Context[SyncSpec], commit: str | None) -> Iterator[None]:
    try:
        yield
    except Exception:
        # The cause may name private storage, and a status can be public.
        _try_status(context, commit, "error", "The run failed. See its log in Airflow.")
        raise
