"""The steps of a sync run: fetch, load, commit, and then the optional push and status."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import polars as pl

from quadflow.core.messages import count, listing, suggest
from quadflow.datasets.writer import Staged
from quadflow.errors import QuadflowError
from quadflow.kinds.sync.clones import Clone
from quadflow.kinds.sync.loading import Loader
from quadflow.kinds.sync.selection import find_work
from quadflow.kinds.sync.spec import SyncSpec
from quadflow.runtime.build import Build, fingerprint
from quadflow.runtime.context import Context
from quadflow.runtime.stops import spec_edited
from quadflow.specs.plan import Outcome, Status

if TYPE_CHECKING:
    from quadflow.remote.github import State

MOST_SHARDS = 64
# Starting two more tasks would take longer than loading this many files.
MOST_FILES_AT_ONCE = 200
_USUAL_FILE_BYTES = 16 << 10  # Sizes are not known before the files are fetched.


def fetch(context: Context[SyncSpec]) -> dict[str, Any]:
    build, spec, full = Build.begin(context), context.spec.model, bool(context.parameters["full"])
    planned: dict[str, Any] = {"build": build.ticket, "shards": [], "state": build.base.state}
    if build.base.restored is not None:
        return planned | {"outcome": build.settled()}
    tip, loader = _tip(context), Loader(spec, build)
    state = {"commit": tip, "spec": fingerprint(loader.recipe, spec.files, spec.exclude)}
    if state == build.base.state and not full:
        return planned | {"outcome": _finish(build, Staged.combine([]), [], state, [])}
    clone = _clone(context, tip)
    with _failure_reported(context, tip):
        tip = state["commit"] = clone.fetch()
        _try_status(context, tip, "pending", "Loading")
        since = build.base.state["commit"] if build.base.state.get("spec") == state["spec"] else None
        work = find_work(spec, clone, build.base, tip, since, loader.recipe, full)
        context.progress.note(f"At {tip[:10]}: {count(work.stale.height, 'file')} to load, {len(work.removed):,} gone")
        remarks = [f"nothing matches `exclude: {pattern}`" for pattern in work.idle_excludes]
        planned |= {"state": state, "recipe": loader.recipe, "remarks": remarks}
        size = max(context.settings.shard_bytes // _USUAL_FILE_BYTES, -(-work.stale.height // MOST_SHARDS), 1)
        if work.stale.height <= min(MOST_FILES_AT_ONCE, size):
            return planned | {"outcome": _finish(build, loader.load(clone, work.stale), work.removed, state, remarks)}
        build.staging.put_json("removed.json", work.removed)
        for number, files in enumerate(work.stale.iter_slices(size)):
            build.staging.put_frame(f"files-{number}.parquet", files)
            planned["shards"].append(number)
        return planned


def load(context: Context[SyncSpec]) -> None:
    build, planned = Build.resume(context), context.results["fetch"]
    with _failure_reported(context, tip := planned["state"]["commit"]):
        loader = Loader(context.spec.model, build)
        if loader.recipe != planned["recipe"]:
            raise spec_edited()
        files = build.staged_frame(f"files-{context.shard}.parquet")
        loader.load(_clone(context, tip), files).save(build.staging, f"shard-{context.shard}")


def commit(context: Context[SyncSpec]) -> Outcome:
    build, planned = Build.resume(context), context.results["fetch"]
    outcome: Outcome | None = planned.get("outcome") or build.settled()
    if outcome:
        return outcome
    with _failure_reported(context, planned["state"]["commit"]):
        staged = build.staged(f"shard-{shard}" for shard in planned["shards"])
        return _finish(build, staged, build.staged_json("removed.json"), planned["state"], planned["remarks"])


def push(context: Context[SyncSpec]) -> Outcome:
    from quadflow.kinds.sync.mirror import Mirror  # Only some specs need it.

    outcome: Outcome = context.results["commit"]
    if context.dry_run:
        return outcome
    with _failure_reported(context, context.results["fetch"]["state"]["commit"]):
        remark = Mirror(context).update(bool(context.parameters["full"]))
    return {**outcome, "summary": f"{outcome['summary']}; {remark}"}


def status(context: Context[SyncSpec]) -> Outcome:
    outcome: Outcome = context.results.get("push") or context.results["commit"]
    tip = context.results["fetch"]["state"]["commit"]
    if outcome["status"] == Status.HELD:
        _set_status(context, tip, "failure", f"Held: {outcome['held'][0]}")
    else:
        _set_status(context, tip, "success", "Loaded")
    return outcome


def _tip(context: Context[SyncSpec]) -> str:
    branch = context.spec.model.open(context.settings.project, context.connections)
    tips = branch.tips()
    if branch.name not in tips:  # A deleted branch is not taken for one without files.
        raise QuadflowError(f"{branch.address} has no branch {branch.name!r}.{suggest(branch.name, tips)}")
    return tips[branch.name]


def _clone(context: Context[SyncSpec], tip: str) -> Clone:
    branch = context.spec.model.open(context.settings.project, context.connections)
    return Clone(branch, context.settings.cache_folder, tip)


def _finish(build: Build, staged: Staged, removed: list[str], state: dict[str, str], noted: list[str]) -> Outcome:
    outcome = build.finish(staged, removed, state)
    remarks = [f"at commit {state['commit'][:10]}", *noted]
    if unconverted := int(staged.parts["details"].str.contains('"unconverted"', literal=True).sum()):
        remarks.append(f"{count(unconverted, 'file')} read as RDF, not converted")
    if not staged.parts.height and build.base.parts.height == len(removed):
        remarks.append("no file matches `files`")
    remarks += _about_mappings(build.base.parts, staged.parts)
    return {**outcome, "summary": "; ".join([outcome["summary"], *remarks])}


def _about_mappings(before: pl.DataFrame, loaded: pl.DataFrame) -> Iterator[str]:
    """Files may lack any field, but one that none has is likely a typo."""
    schema = pl.Struct({"skipped": pl.Int64, "found": pl.List(pl.String), "absent": pl.List(pl.String)})
    details = loaded["details"].str.json_decode(schema).struct.unnest()
    if skipped := details["skipped"].sum():
        yield f"{count(int(skipped), 'bad value')} skipped"
    if absent := set(details["absent"].explode().drop_nulls()):
        everything = pl.concat([before.join(loaded, on="part", how="anti"), loaded])["details"].unique()
        if absent := absent - set(everything.str.json_decode(schema).struct.field("found").explode()):
            yield f"no file has the field {listing(map(repr, sorted(absent)))}"


def _set_status(context: Context[SyncSpec], tip: str, state: "State", description: str) -> None:
    spec = context.spec.model
    if spec.commit_status and not context.dry_run:
        from quadflow.remote.github import GitHub  # Slow to import, and only some specs need it.

        github = GitHub(spec.repository, context.connections(spec.commit_status))
        github.set_status(tip, f"quadflow/{context.settings.dag_prefix}{context.spec.name}", state, description)


def _try_status(context: Context[SyncSpec], tip: str, state: "State", description: str) -> None:
    """GitHub's API being down must not keep the data back."""
    try:
        _set_status(context, tip, state, description)
    except QuadflowError as error:
        context.progress.note(f"Could not set the commit's status: {error}")


@contextmanager
def _failure_reported(context: Context[SyncSpec], tip: str) -> Iterator[None]:
    try:
        yield
    except Exception:
        # The cause may name private storage, and a status can be public.
        _try_status(context, tip, "error", "The run failed. See its log in Airflow.")
        raise
