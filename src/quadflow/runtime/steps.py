"""Running a plan's steps, with all that is the same for every kind: restores, edits, repeats and the run's record."""

import json
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from itertools import zip_longest
from pkgutil import resolve_name
from typing import Any

import msgspec

from quadflow.core.redaction import masked, masking_errors
from quadflow.errors import ConflictError, NotBuiltError, QuadflowError, ShrinkError, StaleRunError
from quadflow.runtime.cleanup import clean_if_due, keeping_alive
from quadflow.runtime.context import START_KEY, TIMINGS_KEY, Context, StepResult, outcome_in
from quadflow.runtime.ownership import likeness_of, refuse_if_renamed
from quadflow.runtime.runs import Runs, Success
from quadflow.runtime.start import spec_edited
from quadflow.runtime.timings import Timing, VersionTimings, described, of_shards, stage_shard
from quadflow.specs.plan import Outcome, Step
from quadflow.specs.spec import SpecModel


def run_plan(context: Context[SpecModel]) -> Outcome:
    """Run all steps here and now, as Airflow would in tasks."""
    results: dict[str, Any] = {}
    result: Any = None
    steps = context.spec.plan.steps
    for step, following in zip_longest(steps, steps[1:]):
        if not step.fan_out:
            result = results[step.name] = run_step(step, replace(context, results=dict(results)))
            continue
        for shard in result["shards"]:
            try:
                run_step(step, replace(context, results=results, shard=shard))
            except QuadflowError as error:
                if not (following and following.after_failure):
                    raise
                context.progress.note(str(error))
    outcome = outcome_in(result)
    assert outcome, "The last step of a plan gives an outcome."
    return outcome


def run_step(step: Step, context: Context[SpecModel]) -> Any:
    """The step's result as JSON, so that later steps see the same here as after Airflow's XCom."""
    context = replace(context, step=step, counts=Counter())
    context.spec.remember_secrets()
    try:
        with masking_errors():
            result = _run(step, context)
    except Exception as error:
        _note_failure(step, context, error)
        raise
    return json.loads(json.dumps(result))


def _run(step: Step, context: Context[SpecModel]) -> dict[str, Any]:
    plan, started = context.spec.plan, time.monotonic()
    context.storage.require_writable()
    if step == plan.steps[0]:
        _begin(context)
    elif context.start.spec_digest != context.spec.digest(context.settings.project):
        raise spec_edited()
    elif context.start.engine != context.kind.engine:
        raise StaleRunError("quadflow was upgraded during this run, so it goes no further. Start a new run.")
    before = plan.steps[plan.steps.index(step) - 1]
    timings = of_shards(context.staging, before.name) if before.fan_out else []  # A commit clears staging.
    with keeping_alive(context.storage, context.start):
        if plan.writes_dataset and plan.steps.index(step) <= plan.steps.index(plan.committing):
            returned = _run_build_step(step, context)
        else:
            returned = resolve_name(step.function)(context)
    result: dict[str, Any] = msgspec.to_builtins(returned or StepResult())
    if "status" in result:
        result |= {"summary": masked(result["summary"]), "held": list(map(masked, result.get("held", ())))}
    if step == plan.steps[0]:
        result[START_KEY] = msgspec.to_builtins(context.start)
    timings.append(Timing(step.name, round(time.monotonic() - started, 3), dict(+context.counts)))
    _note_timings(step, context, timings, result)
    if step == plan.steps[-1]:
        _end(context, outcome_in(result))
    return result


def _begin(context: Context[SpecModel]) -> None:
    if context.last_success is None:
        refuse_if_renamed(context.catalog, context.spec)
    if not context.dry_run:  # It would take time, and change nothing that the run sees.
        clean_if_due(context.storage, context.settings, context.progress.note)
    if not context.spec.plan.writes_dataset:
        return
    for name, read in context.start.inputs.items():
        if read.number == -1:
            raise NotBuiltError.of(name)
    if context.start.is_repair and not context.start.is_restored:
        base = context.build.stored
        context.progress.note(
            f"{base.storage.address(min(base.damaged_files))} is missing or damaged, so the dataset is built again."
        )


def _run_build_step(step: Step, context: Context[SpecModel]) -> object:
    """Runs a step of those that lead to the commit, unless nothing is left to commit."""
    plan, outcome = context.spec.plan, context.outcome
    if step != plan.committing:
        if outcome or context.start.is_restored:
            return StepResult()
        return resolve_name(step.function)(context)
    outcome = outcome or context.build.settled() or resolve_name(step.function)(context)
    return resolve_name(plan.after_commit)(context, outcome) if plan.after_commit else outcome


def _note_timings(step: Step, context: Context[SpecModel], timings: list[Timing], result: dict[str, Any]) -> None:
    """They travel in the results. From the commit on they are kept with the version, and at the end they are shown."""
    if step.fan_out:
        stage_shard(context.staging, context.shard, timings[-1])
        return
    result[TIMINGS_KEY] = msgspec.to_builtins(timings)
    results = [*context.results.values(), result]
    so_far = msgspec.convert([timing for each in results for timing in each.get(TIMINGS_KEY, ())], list[Timing])
    if result.get("version", context.start.base) != context.start.base:
        VersionTimings(context.storage, context.spec.name).save(result["version"], so_far)
    if step == context.spec.plan.steps[-1]:
        context.progress.note(described(so_far))


def _end(context: Context[SpecModel], outcome: Outcome | None) -> None:
    runs = Runs(context.storage, context.spec.name)
    last = context.last_success
    # A run of a restored dataset has built nothing, and one that ends after a later one must not speak for it.
    if outcome and not context.start.is_restored and not (last and _is_later(last.time, context.start.time)):
        root = context.settings.project
        success = Success(
            kind=context.kind.name,
            engine=context.kind.engine,
            definition=context.spec.definition(root),
            likeness=likeness_of(context.spec),
            inputs=context.start.inputs,
            data_id=outcome.get("data_id"),
            time=context.start.time,
            dependences=context.start.dependences,
        )
        runs.note_success(success)
    runs.forget_failure()


def _is_later(recorded: datetime, started: datetime) -> bool:
    """A time in the future comes from a clock that was wrong, and must not keep all later runs from being recorded."""
    return started < recorded <= datetime.now(UTC)


def _note_failure(step: Step, context: Context[SpecModel], error: Exception) -> None:
    # A run that another has overtaken says nothing about the spec.
    if isinstance(error, ConflictError):
        return
    message = str(error) if isinstance(error, QuadflowError | OSError) else f"{type(error).__name__}: {error}"
    with suppress(QuadflowError, OSError):  # Storage may be what failed.
        runs = Runs(context.storage, context.spec.name)
        runs.note_failure(context.run_id, step.name, masked(message), is_shrink=isinstance(error, ShrinkError))
