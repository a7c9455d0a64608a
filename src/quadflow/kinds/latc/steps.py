"""The steps of a LATC run: wait, fetch, run, summarize, register."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

import msgspec
import polars as pl

from quadflow.core.hashing import fingerprint
from quadflow.core.messages import count, listing
from quadflow.core.storage import Storage
from quadflow.core.turns import Turn
from quadflow.errors import QuadflowError, TransientError
from quadflow.kinds.latc.config import LOG_FILE, LatcConfig, load_config, slug_of
from quadflow.kinds.latc.jobs import FAILED, ONGOING, SUCCESS, JobResult, JobRun, LatcJob, public_url
from quadflow.kinds.latc.results import take_turn, turn_named
from quadflow.kinds.latc.services import ConsoleTask, LatcConsole, Mds
from quadflow.kinds.latc.spec import OPTIONS, LatcSpec
from quadflow.records.reports import report_csv
from quadflow.runtime.context import Context, NotKnownError, StepResult
from quadflow.specs.plan import Outcome, Status

MOST_MAPPED_TASKS = 1000  # Airflow maps a task over at most 1,024 items.
_COLUMNS = ["ID", "Title", "Executing Time", "Status", "LinksGenerated", "Reason", "URL Specification", "Owner"]


class FetchedJobs(StepResult):
    day: str
    turn: str
    summary: str


class DaySummary(StepResult):
    summary: str


@dataclass
class _DayRun:
    """What the steps of one run share: the configuration, the console, and each job's staged result."""

    context: Context[LatcSpec]

    @cached_property
    def config(self) -> LatcConfig:
        spec, root = self.context.spec, self.context.settings.project
        return load_config(spec.model, spec.document, root, self.context.parameter(OPTIONS))

    @cached_property
    def console(self) -> LatcConsole | None:
        conn_id, config = self.context.spec.model.console, self.config
        return LatcConsole.at(
            conn_id, self.context.connections, config.console_url, config.console_key, config.allowed_hosts
        )

    @cached_property
    def fetched(self) -> FetchedJobs:
        return self.context.result("fetch", FetchedJobs)

    @property
    def day(self) -> str:
        return self.fetched.day

    @property
    def turn(self) -> Turn:
        return turn_named(self.context, self.fetched.turn)

    @cached_property
    def jobs(self) -> list[LatcJob]:
        return self.context.staged("jobs.json", list[LatcJob])

    def result(self, number: int) -> JobResult | None:
        return msgspec.convert(self.context.staging.get_json(f"{number}.json"), JobResult | None)

    def keep(self, number: int, result: JobResult) -> None:
        self.context.staging.put_json(f"{number}.json", result)

    def post(self, number: int, result: JobResult) -> None:
        job = self.jobs[number]
        if self.console and not job.is_local and not result.is_posted:
            location = public_url(self.config, self.day, job, self.config.links_file)
            self.console.notify(job.task, result.message, result.size, location, _duration(result.seconds))
            result.is_posted = True
            self.keep(number, result)


def wait(context: Context[LatcSpec]) -> None:
    """Look for the console once. In Airflow, a sensor repeats it."""
    if console := _DayRun(context).console:
        console.probe()


def fetch(context: Context[LatcSpec]) -> FetchedJobs:
    runtime = _DayRun(context)
    if unused := runtime.config.unused:
        context.progress.note(f"Not used, because Airflow's executors take Hadoop's place: {', '.join(unused)}")
    fetched = runtime.console.tasks() if runtime.console else []
    tasks = [*fetched, *(ConsoleTask(name, name) for name in dict.fromkeys(context.spec.model.links))]
    jobs = [
        LatcJob(task, slug, number >= len(fetched), slug_of(task.title).lower() in runtime.config.blacklist)
        for number, (task, slug) in enumerate(zip(tasks, _slugs(tasks), strict=True))
    ]
    jobs.sort(key=lambda job: job.slug)
    summary = f"{count(len(jobs), 'spec')}, {sum(job.is_blacklisted for job in jobs):,} of them blacklisted"
    context.progress.note(summary)
    context.counts.update(specs=len(jobs))
    if context.dry_run:  # A job tells the console of itself, and writes its results as it goes.
        raise NotKnownError(f"would run {summary}")
    context.staging.put_json("jobs.json", jobs)
    turn, shards = take_turn(context), list(range(min(len(jobs), MOST_MAPPED_TASKS)))
    return FetchedJobs(day=datetime.now(UTC).date().isoformat(), turn=turn, summary=summary, shards=shards)


def run(context: Context[LatcSpec]) -> None:
    """A spec that fails makes its task fail, once the console has been told."""
    runtime, failures = _DayRun(context), []
    for number in range(context.shard, len(runtime.jobs), MOST_MAPPED_TASKS):
        job, result = runtime.jobs[number], runtime.result(number)
        if result is None or (result.status != SUCCESS and not job.is_blacklisted):  # As when its task was cleared.
            result = JobRun(context, runtime.config, runtime.console, runtime.day, runtime.turn, job).run()
            runtime.keep(number, result)
        try:
            runtime.post(number, result)
        except QuadflowError as error:
            context.progress.note(f"{job.slug}: the console will be told later. {error}")
        if result.status != SUCCESS and not job.is_blacklisted:
            failures.append(f"{job.slug} failed: {result.message}")
    if failures:
        raise QuadflowError("\n".join(failures))


def summarize(context: Context[LatcSpec]) -> DaySummary:
    runtime = _DayRun(context)
    runtime.turn.refuse_if_overtaken()
    lost = JobResult(FAILED, "The task ended without a result: it was killed, or could not write its files")
    results = [runtime.result(number) or msgspec.structs.replace(lost) for number in range(len(runtime.jobs))]
    errors = []
    for number, result in enumerate(results):
        try:
            runtime.post(number, result)
        except QuadflowError as error:
            errors.append(error)
    folder, rows = Storage.at(runtime.config.results), list(zip(runtime.jobs, results, strict=True))
    try:
        folder.put(f"report{runtime.day}.csv", _table(runtime, rows))
        log = "".join(f"{job.slug}: {result.status}: {' '.join(result.message.split())}\n" for job, result in rows)
        folder.put(f"{runtime.day}/{LOG_FILE}", log.encode())
    except (QuadflowError, OSError) as error:
        raise TransientError(f"The results cannot be written to {folder.uri}: {str(error).splitlines()[0]}") from error
    _raise_for(errors, "The console was not told of")
    words = {SUCCESS: "succeeded", FAILED: "failed", ONGOING: "timed out"}
    counts = Counter("blacklisted" if job.is_blacklisted else words[result.status] for job, result in rows)
    tally = ", ".join(f"{counts[word]:,} {word}" for word in [*words.values(), "blacklisted"] if counts[word])
    return DaySummary(summary=f"{tally or 'no specs'}; see {folder.address(f'report{runtime.day}.csv')}")


def register(context: Context[LatcSpec]) -> Outcome:
    summary = context.result("summarize", DaySummary).summary
    runtime, errors = _DayRun(context), []
    runtime.turn.refuse_if_overtaken()
    config = runtime.config
    mds = Mds.at(context.spec.model.mds, context.connections, config.mds_url, config.mds_key)
    for number, job in enumerate(runtime.jobs):
        if mds and (result := runtime.result(number)) and result.size > 0:
            void = Storage.at(config.results).get(f"{runtime.day}/{job.slug}/{config.void_file}")
            try:
                mds.register(public_url(config, runtime.day, job, config.void_file), void)
            except QuadflowError as error:
                errors.append(error)
    _raise_for(errors, "The MDS was not told of")
    # Its staged files stay until they are old, so that a failed spec's task can be cleared and run again.
    return Outcome(status=Status.COMMITTED if runtime.jobs else Status.UNCHANGED, summary=summary)


def _raise_for(errors: list[QuadflowError], lead: str) -> None:
    if errors:
        kind = TransientError if any(isinstance(error, TransientError) for error in errors) else QuadflowError
        raise kind(f"{lead} {count(len(errors), 'result')}: {listing(dict.fromkeys(map(str, errors)), 3)}")


def _slugs(tasks: list[ConsoleTask]) -> list[str]:
    """The name of each task's folder. A title cannot lead out of the day's folder, nor into another task's."""
    plain = [re.sub(r"^\.|\.(?=\.)|[^\w.()+,&-]", "_", slug_of(task.title))[:60] or "_" for task in tasks]
    uses = Counter(slug.lower() for slug in [*plain, LOG_FILE])
    return [
        slug if uses[slug.lower()] == 1 else f"{slug}~{fingerprint(task.identifier, task.title)[:8]}"
        for slug, task in zip(plain, tasks, strict=True)
    ]


def _duration(seconds: float) -> str:
    whole = round(seconds)
    return f"{whole // 86_400:02}:{whole // 3600 % 24:02}:{whole // 60 % 60:02}:{whole % 60:02}"


def _table(runtime: _DayRun, rows: list[tuple[LatcJob, JobResult]]) -> bytes:
    cells = []
    for job, result in rows:
        task, spec = job.task, public_url(runtime.config, runtime.day, job, runtime.config.spec_file)
        outcome = [_duration(result.seconds), result.status, str(result.size), result.message]
        cells.append([str(task.identifier), task.title, *outcome, spec if result.has_spec else None, task.author])
    return report_csv(pl.DataFrame(cells, dict.fromkeys(_COLUMNS, pl.String), orient="row"))
