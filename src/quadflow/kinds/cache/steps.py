"""The steps of a cache's run: bootstrap, then query, generate and ingest for each of its steps, then commit."""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import polars as pl

from quadflow.core.messages import count
from quadflow.datasets.writer import FILE_ROWS, Part, Staged
from quadflow.errors import DataError
from quadflow.generators.ingestion import CAUSE, PrecheckError
from quadflow.kinds.cache import stores
from quadflow.kinds.cache.caches import Cache, caches_in
from quadflow.kinds.cache.jobs import Jobs, folder_of
from quadflow.kinds.cache.loading import Load, reporting
from quadflow.kinds.cache.spec import PHASES, CacheSpec, step_names
from quadflow.kinds.cache.starting import start
from quadflow.records.reports import report_csv
from quadflow.runtime.build import Build
from quadflow.runtime.context import Context
from quadflow.runtime.stops import ALLOW_SHRINK
from quadflow.specs.plan import Outcome, Status

_Result = dict[str, Any]


def bootstrap(context: Context[CacheSpec]) -> _Result:
    with reporting(context):
        return start(context)


def _phase(work: Callable[[Load, int], _Result]) -> Callable[[Context[CacheSpec]], _Result]:
    """A phase of whichever step is next. It does nothing unless a cache is being loaded."""

    def run(context: Context[CacheSpec]) -> _Result:
        number = (len(context.results) - 1) // len(PHASES)
        if context.results["bootstrap"]["action"] != "load":
            return {}
        with reporting(context):
            load = _resumed(context)
        if number >= len(load.steps):
            return {}
        with reporting(context, step_names(load.steps)[number]):
            return work(load, number)

    return run


@_phase
def query(load: Load, number: int) -> _Result:
    table = load.input_of(number) if number else load.build.staged_frame("input-0.parquet")
    load.build.staging.put_frame(f"input-{number}.parquet", table)
    return {"rows": table.height}


@_phase
def generate(load: Load, number: int) -> _Result:
    context, step, table = load.context, load.steps[number], load.build.staged_frame(f"input-{number}.parquet")
    generator = load.generator(step)
    columns = list(dict.fromkeys(name for own in load.ingestions(step, generator) for name in own.columns))
    oldest = None
    if answers := load.answers(step):
        stated, max_age = answers.spec.max_age, context.parameters["max_age"]
        ages = (max_age, max(max_age, context.spec.model.max_age)) if stated is None else (stated, stated)
        answer = answers.complete(generator, table, columns, load.build.id, ages, context.progress)
        # Reused rows must not outlive the maximum age inside a cache that counts as new.
        output, oldest = answer.table, answer.oldest if stated is None else None
    else:
        output = generator({1: table}, columns)
    context.progress.note(f"{generator.spec.label} gave {count(output.height, 'row')} for {table.height:,}")
    _check_shrinkage(load, number, table.height, output.height)
    load.build.staging.put_frame(f"output-{number}.parquet", output)
    return {"given": table.height, "returned": output.height, "oldest": oldest}


@_phase
def ingest(load: Load, number: int) -> _Result:
    context, step, table = load.context, load.steps[number], load.build.staged_frame(f"output-{number}.parquet")
    name, so_far = step_names(load.steps)[number], load.quads_before(number)
    searched = load.sources | {own: load.build.read(own) for spec in step.ingest for own in spec.datasets}
    report, skipped = f"errors/{name}.csv", []
    load.own_storage.delete([report])
    for position, ingestion in enumerate(load.ingestions(step, load.generator(step))):
        scope = f"{context.spec.name}/{load.spec_id}/{name}/{position}"
        # Their blank nodes are numbered by row, so no other cache shares them.
        if step.ingest[position].transformations:
            scope += f"/{context.results['bootstrap']['graph']}"
        try:
            ingested = ingestion.apply(table, f"the answer of {step.generator.label}", scope, searched, so_far)
        except PrecheckError as error:
            load.own_storage.put(report, report_csv(error.table))
            if answers := load.answers(step):
                answers.forget(error.table)
            raise DataError(f"{error}\nThe error table is {load.own_storage.address(report)}") from None
        so_far.append(ingested.quads)
        skipped += [ingested.skipped] if ingested.skipped.height else []
    if skipped:
        load.own_storage.put(report, report_csv(pl.concat(skipped)))
        context.progress.note(
            f"{name} skipped bad values, such as {skipped[0][CAUSE][0]} See {load.own_storage.address(report)}"
        )
    quads = pl.concat(so_far[number:])
    load.build.staging.put_frame(f"quads-{number}.parquet", quads)
    return {"quads": quads.height, "skipped": sum(rows.height for rows in skipped)}


def commit(context: Context[CacheSpec]) -> Outcome:
    with reporting(context):
        build, started = Build.resume(context), context.results["bootstrap"]
        outcome = build.settled() or _committed(context, build)
        if build.base.restored is not None:
            return _reported(context, outcome)
        if started.get("target_store"):
            version, storage = build.dataset.at(outcome["version"]), folder_of(context.storage, context.spec.name)
            copy = stores.Copy(started["target_store"], started["graph"], context.connections, storage)
            copy.bring_up_to_date(version, caches_in(version)[started["graph"]].loaded)
        summary = f"dry run; {started['message']}" if context.dry_run else f"{started['message']}; {outcome['summary']}"
        if skipped := sum(result.get("skipped", 0) for result in context.results.values()):
            summary += f"; bad values skipped in {count(skipped, 'row')}"
        return _reported(context, {**outcome, "summary": summary})


def _committed(context: Context[CacheSpec], build: Build) -> Outcome:
    started = context.results["bootstrap"]
    if started["action"] == "none" and not build.base.exists:  # An empty version would pass for an empty cache.
        return Outcome(status=Status.UNCHANGED, summary="no version yet")
    if started["action"] == "none":
        return build.finish(Staged.combine([]))
    answers = folder_of(context.storage, context.spec.name) / "answers"
    if started["action"] == "drop":
        if not context.dry_run:  # Whoever drops a cache expects the next load to ask again.
            answers.clear("")
        return build.finish(Staged.combine([]), [started["graph"]])
    load, cache, writer = _resumed(context), Cache(**started["cache"]), build.writer()
    generated = [result for result in context.results.values() if "returned" in result]
    times = [cache.loaded, *(result["oldest"] for result in generated if result["oldest"])]
    cache = replace(cache, loaded=min(times), rows=[[own["given"], own["returned"]] for own in generated])
    for quads in load.quads_before(len(load.steps)):
        for piece in quads.iter_slices(FILE_ROWS):
            writer.add(cache.graph, piece.with_columns(g=pl.lit(f"<{cache.graph}>")))
    used = {load.generator_digest(step) for steps in context.spec.model.specs("").values() for step in steps}
    answers.delete(file.name for file in answers.files() if file.name.partition("/")[0] not in used)
    staged = writer.finish([Part(cache.graph, cache.fingerprint, {"cache": asdict(cache)})])
    return build.finish(staged, _outdated(context, build, cache))


def _outdated(context: Context[CacheSpec], build: Build, new: Cache) -> list[str]:
    """Parts from when the spec was of another kind, and its own cache in a `graph` that it no longer names."""
    caches = caches_in(build.base)
    strays = [part for part in build.base.parts["part"] if part not in caches and part != new.graph]
    others = (own for own in caches.values() if own.graph != new.graph and own.spec_id == new.spec_id)
    return strays + [own.graph for own in others if own.is_the_specs and new.is_the_specs]


def _reported(context: Context[CacheSpec], outcome: Outcome) -> Outcome:
    jobs = Jobs(context.storage, context.spec.name)
    jobs.report(context.run_id, outcome["summary"])
    if not context.dry_run:
        jobs.sweep(context.settings.keep_days)
    return outcome


def _resumed(context: Context[CacheSpec]) -> Load:
    build = Build.resume(context)
    build.refuse_if_edited()
    return Load(context, build, **context.results["bootstrap"]["load"])


def _check_shrinkage(load: Load, number: int, given: int, returned: int) -> None:
    new = Cache(**load.context.results["bootstrap"]["cache"])
    old = caches_in(load.build.base).get(new.graph)
    if not old or old.spec_digest != new.spec_digest or load.context.parameters["allow_shrink"]:
        return
    given_before, returned_before = old.rows[number]
    if returned < returned_before / 2 * (given / given_before if given < given_before else 1):
        if answers := load.answers(load.steps[number]):
            answers.storage.clear("")
        raise DataError(
            f"The generator {load.steps[number].generator.label} returned {count(returned, 'row')}, after "
            f"{returned_before:,} the last time. {ALLOW_SHRINK}"
        )
