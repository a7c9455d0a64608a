"""The steps of a cache's run: bootstrap, then query, generate and ingest for each of its steps, then commit."""

import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial, wraps
from typing import Literal, TypeVar

import msgspec
import polars as pl

from quadflow.core.hashing import fingerprint
from quadflow.core.messages import count, listing, suggest
from quadflow.core.redaction import masked
from quadflow.core.settings import ONTOLOGIES
from quadflow.datasets.writer import FILE_ROWS, Part, PartWriter
from quadflow.errors import DataError, QuadflowError, ShrinkError, UsageError
from quadflow.generators.ingestion import CAUSE, PrecheckError
from quadflow.kinds.cache import stores
from quadflow.kinds.cache.bootstrap import bootstrap_table, given_bootstrap, table_digest
from quadflow.kinds.cache.caches import (
    OWN,
    CacheRecord,
    StepRecord,
    StoredCache,
    caches_in,
    caches_of,
    default_graph,
    refuse_if_taken,
)
from quadflow.kinds.cache.jobs import JobRequest, Jobs, folder_of
from quadflow.kinds.cache.load import STORE_QUADS, CacheLoad, LoadFootprint, LoadPlan
from quadflow.kinds.cache.spec import BOOTSTRAP, DROP, GRAPH, SPEC_ID, CacheSpec, StepSpec
from quadflow.rdf.terms import iri_fault
from quadflow.rdf.vocabulary import lengthen
from quadflow.records.reports import report_csv
from quadflow.runtime.context import HOW_TO_CALL, Context, NotKnownError, StepResult
from quadflow.runtime.guard import GUARDED_QUADS
from quadflow.runtime.start import still_staged
from quadflow.runtime.state import as_seen_by
from quadflow.semtk.protocol import read_table
from quadflow.sparql.tokens import tokenize
from quadflow.specs.plan import Outcome, Status

R = TypeVar("R", bound=StepResult)


class PendingCache(msgspec.Struct, frozen=True):
    """A cache that is being loaded."""

    plan: LoadPlan
    fingerprint: str
    details: CacheRecord


class RunDecision(StepResult):
    """What a run does. It has the defaults if the dataset is restored, since the first step is then skipped."""

    action: Literal["load", "drop", "none"] = "none"
    message: str = ""
    graph: str = ""
    pending: PendingCache | None = None
    target_store: str | None = None
    own_bootstrap: LoadFootprint | None = None  # What the spec's own bootstrap has read, if this run made it.


class QueryResult(StepResult):
    footprint: LoadFootprint


class GenerateResult(StepResult):
    given: int
    returned: int
    oldest: float | None  # When the oldest reused row was fetched, if the cache's age depends on it.


class IngestResult(StepResult):
    footprint: LoadFootprint
    quads: int
    skipped: int


def bootstrap(context: Context[CacheSpec]) -> RunDecision:
    with _reporting(context):
        name, jobs = context.spec.name, Jobs(context.storage, context.spec)
        specs = context.spec.model.specs(name)
        spec_id = context.parameter(SPEC_ID) or next(iter(specs))
        if spec_id not in specs:
            raise UsageError(f"There is no spec with the id {spec_id!r}.{suggest(spec_id, specs)}")
        request = jobs.request(context.run_id)
        if context.parameter(DROP).strip():
            return _decide_drop(context)
        if spec_id in jobs.disabled():
            message = f"{spec_id} is disabled until `quadflow caches {name} --enable`"
            if request:
                raise UsageError(f"The spec {message}.")
            return RunDecision(message=message)
        return _decide_load(context, spec_id, request or JobRequest())


def _decide_drop(context: Context[CacheSpec]) -> RunDecision:
    graph, caches = _graph_parameter(context, context.parameter(DROP), DROP.name), _caches(context)
    for home, cache in caches.items():
        if graph in (home, cache.part):
            return RunDecision(action="drop", graph=home, message=f"dropped <{graph}>")
    raise UsageError(f"No cache is in the graph <{graph}>.{suggest(graph, caches)}")


def _decide_load(context: Context[CacheSpec], spec_id: str, request: JobRequest) -> RunDecision:
    started, max_age = time.time(), context.parameter(context.spec.model.max_age_parameter)
    if max_age < 0:
        raise UsageError(f"The parameter max_age is {max_age}. Give seconds, from 0.")
    datasets = list(dict.fromkeys([*context.spec.model.datasets, *request.datasets]))
    for name in datasets:
        context.read(name)  # Only the first step can fix the version of a dataset that the plan does not name.
    if request.store_graphs:
        context.staging.put_frame(STORE_QUADS, stores.read_graphs(request.store_graphs, context.connections))
    load, caches = CacheLoad(context, LoadPlan(spec_id, datasets, bool(request.store_graphs))), _caches(context)
    table = _first_table(load, request)
    digest = table_digest(table, [cache.details.bootstrap for cache in caches.values()])
    is_given = request.table is not None or bool(context.parameter(BOOTSTRAP))
    named_graph = _graph_parameter(context, context.parameter(GRAPH), GRAPH.name)
    details = CacheRecord(
        spec_id=spec_id,
        bootstrap=digest if is_given else OWN,
        has_named_graph=bool(named_graph),
        loaded=started,
        sample=_sample(table),
        stated=_stated_bootstrap(load),
    )
    graph = _graph_for(context, details, named_graph)
    if request.target_store:
        stores.copy_of(context, request.target_store, graph).refuse_if_foreign()
    pending = PendingCache(load.plan, load.fingerprint(digest, sorted(request.store_graphs)), details)
    own_bootstrap = None if is_given else load.footprint
    decided = partial(RunDecision, graph=graph, target_store=request.target_store, own_bootstrap=own_bootstrap)
    if old := caches.get(graph):
        age = started - old.details.loaded
        is_same = old.fingerprint == pending.fingerprint and not context.start.is_repair
        if is_same and 0 <= age < max_age and load.is_unchanged(old.details.reads):
            return decided(message=f"previously cached {count(int(age), 'second')} ago in <{graph}>")
        before, is_stated_alike = old.details.steps[0].given, old.details.stated in (None, details.stated)
        context.guard.check(
            "The bootstrap", before, table.height, "rows", is_same_source=is_stated_alike, made_from=datasets
        )
    if not context.calls_generators:
        raise NotKnownError(f"would load <{graph}> from {count(table.height, 'row')}; {HOW_TO_CALL}")
    context.staging.put_frame("input-0.parquet", table)
    return decided(action="load", message=f"Successfully cached data in <{graph}>", pending=pending)


def _first_table(load: CacheLoad, request: JobRequest) -> pl.DataFrame:
    context, root = load.context, load.context.settings.project
    if request.table is not None:
        table = read_table(request.table)
    elif given := context.parameter(BOOTSTRAP):
        table = bootstrap_table(given_bootstrap(given, root), root, load.ask)
    elif context.spec.model.bootstrap:
        table = bootstrap_table(context.spec.model.bootstrap, root, load.ask)
    else:
        with _reporting(context, load.step_name(0)):
            table = load.input_of(0)
    if not table.width:
        raise UsageError('The bootstrap has no columns. For a table without rows, give {"values": {"COLUMN": []}}.')
    return table


def _stated_bootstrap(load: CacheLoad) -> str:
    stated, first = load.context.spec.model.bootstrap, load.steps[0]
    text = stated.query if stated else first.query
    words = [token.text for token in tokenize(text or "")]
    return fingerprint(words, stated and stated.model_copy(update={"query": None}), first.nodegroup, load.plan.datasets)


def _sample(table: pl.DataFrame) -> str:
    size = count(table.height, "row")
    cells = [masked(cell)[:40] for cell in table.to_series().head(3) if cell]
    sample = f"{size}: {listing(cells)}" if cells else size
    return f"{sample}, ..." if table.height > 3 else sample


def _graph_for(context: Context[CacheSpec], new: CacheRecord, named: str) -> str:
    """The graph that a cache goes into, unless something else is there."""
    name, model = context.spec.name, context.spec.model
    specs = model.specs(name)
    is_first_spec = new.spec_id == next(iter(specs))
    if not named and new.bootstrap == OWN and is_first_spec:
        named = model.graph or ""
    graph = named or default_graph(name, None if is_first_spec else new.spec_id, new.bootstrap)
    if stored := _caches(context).get(graph):
        old = stored.details
        # A cache whose spec has left the file is nobody's, and gives way.
        if old.bootstrap != new.bootstrap or (old.spec_id != new.spec_id and old.spec_id in specs):
            raise UsageError(
                f"The graph <{graph}> holds a different cache: that of {old.spec_id} for {old.sample}. Name another "
                f"graph, or drop that cache with `quadflow caches {name} --drop {graph}`."
            )
    elif named:
        refuse_if_taken(graph, context.catalog, name)
    return graph


def _graph_parameter(context: Context[CacheSpec], text: str, parameter: str) -> str:
    graph = lengthen(text.strip(), context.spec.model.all_prefixes)
    if graph and (cause := iri_fault(graph)):
        raise UsageError(f"The parameter {parameter} is {text!r}, which is not a graph's IRI: {cause}.")
    return graph


def _phase(work: Callable[[CacheLoad, int], R]) -> Callable[[Context[CacheSpec]], R | None]:
    """Make a task of a function of the load and a step's number. It does nothing unless a cache is being loaded."""

    @wraps(work)
    def run(context: Context[CacheSpec]) -> R | None:
        assert context.step
        pending, number = _decision(context).pending, context.step.argument
        if not pending:
            return None
        load = CacheLoad(context, pending.plan)
        if number >= len(load.steps):  # The DAG has the tasks of the file's longest spec.
            return None
        with _reporting(context, load.step_name(number)):
            return work(load, number)

    return run


@_phase
def query(load: CacheLoad, number: int) -> QueryResult:
    if number:  # The first step's table is the bootstrap.
        load.context.staging.put_frame(f"input-{number}.parquet", load.input_of(number))
    return QueryResult(load.footprint)


@_phase
def generate(load: CacheLoad, number: int) -> GenerateResult:
    context, step = load.context, load.steps[number]
    table, generator, memo = context.staged_frame(f"input-{number}.parquet"), load.generator(step), load.memo(step)
    columns = list(dict.fromkeys(name for ingestion in load.ingestions(step, generator) for name in ingestion.columns))
    oldest = None
    if memo:
        if memo.spec.max_age is None:  # A run that wants newer rows must not discard those that other caches may reuse.
            reused = context.parameter(context.spec.model.max_age_parameter)
            kept = max(reused, context.spec.model.max_age)
        else:
            reused = kept = memo.spec.max_age
        answer = memo.complete(generator, table, columns, context.start.id, reused, kept, context.progress)
        output = answer.table
        if memo.spec.max_age is None:  # Reused rows must not outlive the maximum age in a cache that counts as new.
            oldest = answer.oldest
    else:
        output = generator({1: table}, columns)
    context.progress.note(f"{generator.spec.label} gave {count(output.height, 'row')} for {table.height:,}")
    try:
        _guard_answer(load, number, table.height, output.height)
    except ShrinkError:
        if memo:  # Or the next run would take the service's silence from the saved answers.
            memo.clear()
        raise
    context.staging.put_frame(f"output-{number}.parquet", output)
    context.counts.update({"rows sent": table.height, "rows returned": output.height})
    return GenerateResult(table.height, output.height, oldest)


def _guard_answer(load: CacheLoad, number: int, given: int, returned: int) -> None:
    """Compare a generator's answer with its last. No edit to the spec explains a loss, but a smaller input does."""
    context, step = load.context, load.steps[number]
    old = _caches(context).get(_decision(context).graph)
    if not old:
        return
    same_place = [record for record in old.details.steps[number : number + 1] if record.generator is None]
    earlier_uses = sum(_address(other) == _address(step) for other in load.steps[:number])
    records = (
        same_place or [record for record in old.details.steps if record.generator == _address(step)][earlier_uses:]
    )
    if not records:
        return
    what, expected = f"The answer of {step.generator.label}", records[0].returned
    if given < records[0].given:
        what, expected = f"{what}, in proportion to its input,", expected * given // records[0].given
    context.guard.check(what, expected, returned, "rows", guarded_from=0, is_same_source=True)


def _address(step: StepSpec) -> str:
    return fingerprint(step.generator.url, step.generator.connection, step.generator.python)


@_phase
def ingest(load: CacheLoad, number: int) -> IngestResult:
    context, step, name = load.context, load.steps[number], load.step_name(number)
    table, so_far = context.staged_frame(f"output-{number}.parquet"), load.quads_before(number)
    error_table, skipped = f"errors/{name}.csv", []
    load.storage.delete([error_table])
    for position, ingestion in enumerate(load.ingestions(step, load.generator(step))):
        scope = f"{context.spec.name}/{load.plan.spec_id}/{name}/{position}"
        if step.ingest[position].transformations:  # Their blank nodes are numbered by row, and no cache shares them.
            scope += f"/{_decision(context).graph}"
        try:
            ingested = load.ingest(step, ingestion, table, scope, so_far)
        except PrecheckError as error:
            load.storage.put(error_table, _report(error.table))
            if memo := load.memo(step):
                memo.forget(error.table)
            raise DataError(f"{error}\nThe error table is {load.storage.address(error_table)}") from None
        so_far.append(ingested.quads)
        skipped.append(ingested.skipped)
    rejects, quads = pl.concat(skipped), pl.concat(so_far[number:])
    if rejects.height:
        context.staging.put(f"rejects-{number}.csv", _report(rejects))
        context.progress.note(f"{name} skipped bad values, such as {rejects[CAUSE][0]}")
    context.staging.put_frame(f"quads-{number}.parquet", quads)
    context.counts.update(quads=quads.height)
    return IngestResult(load.footprint, quads.height, rejects.height)


def _report(rows: pl.DataFrame) -> bytes:
    """A service may have put its caller's login into any cell."""
    return masked(report_csv(rows).decode()).encode()


def commit(context: Context[CacheSpec]) -> Outcome:
    with _reporting(context):
        decision, build = _decision(context), context.build
        if decision.action == "none" and not build.base.exists:  # An empty version would pass for an empty cache.
            return Outcome(status=Status.UNCHANGED, summary="no version yet")
        caches, writer, parts = _caches(context), build.writer(), []
        gone, meant_to_go = [], 0
        if decision.action == "drop":
            gone, meant_to_go = [decision.graph], caches[decision.graph].quads
            # Whoever drops a cache expects the next load to ask again.
            folder_of(context.storage, context.spec.name).clear("answers")
        elif decision.pending:
            parts.append(_write_loaded(context, decision.graph, decision.pending, writer))
            gone = [graph for graph, old in caches.items() if _gives_way(graph, old.details, decision)]
        moved = [graph for graph, cache in caches.items() if graph != cache.part and graph not in gone]
        parts += [_write_moved(context, graph, caches[graph], writer) for graph in moved]
        removed = {caches[graph].part for graph in [*gone, *moved]} - {part.name for part in parts}
        if decision.own_bootstrap:  # Without knowing what that reads, any change to a dataset may count.
            records = [*(cache.details for cache in caches.values()), *(part.details for part in parts)]
            _depend_on_reads(context, decision.own_bootstrap, records)
        return build.finish(writer.finish(parts), removed, meant_to_go=meant_to_go)


def _depend_on_reads(context: Context[CacheSpec], bootstrap_reads: LoadFootprint, records: Iterable[object]) -> None:
    """Tell `status` which predicates the bootstrap and the caches' steps read. All of the ontologies count."""
    reads = list(bootstrap_reads.predicates.items())
    for details in records:
        assert isinstance(details, CacheRecord)
        reads += [(name, read.predicates) for name, read in details.reads.items()]
    for name, predicates in reads:
        if name in context.spec.plan.reads and name != ONTOLOGIES:
            context.depend_on(name, predicates)


def _gives_way(graph: str, old: CacheRecord, decision: RunDecision) -> bool:
    """Whether a load replaces this cache: the one in its graph, or the spec's own in a `graph` that it had before."""
    assert decision.pending
    new = decision.pending.details
    return graph == decision.graph or (old.is_the_specs and new.is_the_specs and old.spec_id == new.spec_id)


def _write_loaded(context: Context[CacheSpec], graph: str, pending: PendingCache, writer: PartWriter) -> Part:
    load, records, loaded, size = CacheLoad(context, pending.plan), [], pending.details.loaded, 0
    for number, step in enumerate(load.steps):
        task = context.spec.model.task_names(number)
        generated, ingested = (
            context.result(task["generate"], GenerateResult),
            context.result(task["ingest"], IngestResult),
        )
        load.footprint.update(context.result(task["query"], QueryResult).footprint)
        load.footprint.update(ingested.footprint)
        loaded, size = min(loaded, generated.oldest or loaded), size + ingested.quads
        rejects = _keep_rejects(context, number) if ingested.skipped else None
        records.append(StepRecord(_address(step), generated.given, generated.returned, ingested.skipped, rejects))
    if old := _caches(context).get(graph):  # The guard of the dataset would not miss one cache among many.
        context.guard.check(
            f"The cache in <{graph}>",
            old.quads,
            size,
            "quads",
            guarded_from=GUARDED_QUADS,
            made_from=context.start.inputs,
        )
    for quads in load.quads_before(len(load.steps)):
        _write(writer, graph, quads)
    _drop_unused_answers(load)
    details = msgspec.structs.replace(pending.details, loaded=loaded, steps=records, reads=load.reads())
    return _part(graph, pending.fingerprint, details)


def _keep_rejects(context: Context[CacheSpec], number: int) -> str:
    """Put a step's list of skipped values beside the quads, where it lasts as long as their version."""
    name = f"_files/{uuid.uuid4().hex}.csv"
    with still_staged():
        context.build.dataset.storage.put(name, context.staging.get(f"rejects-{number}.csv"))
    return name


def _write_moved(context: Context[CacheSpec], graph: str, cache: StoredCache, writer: PartWriter) -> Part:
    for quads in context.build.base.frames_of([cache.part]):
        _write(writer, graph, quads)
    return _part(graph, cache.fingerprint, cache.details)


def _write(writer: PartWriter, graph: str, quads: pl.DataFrame) -> None:
    for piece in quads.iter_slices(FILE_ROWS):
        writer.add(graph, piece.with_columns(g=pl.lit(f"<{graph}>")))


def _part(graph: str, part_fingerprint: str | None, details: CacheRecord) -> Part:
    return Part(graph, part_fingerprint, details, [record.rejects for record in details.steps if record.rejects])


def _drop_unused_answers(load: CacheLoad) -> None:
    """Remove the saved answers of generators that the spec no longer has."""
    steps = [step for steps in load.context.spec.model.specs("").values() for step in steps if step.generator.row_wise]
    answers = load.storage / "answers"
    with suppress(UsageError):  # Another spec of the file may name a connection that is not defined here.
        used = {folder for step in steps for folder in load.memo_folders(step)}
        answers.delete(file.name for file in answers.files() if file.name.partition("/")[0] not in used)


def report(context: Context[CacheSpec], outcome: Outcome) -> Outcome:
    """After the commit: copy the cache to the store that a SemTK client named, and leave word for its job."""
    with _reporting(context):
        decision, jobs = _decision(context), Jobs(context.storage, context.spec)
        if context.start.is_restored and jobs.request(context.run_id):
            raise UsageError(f"The dataset {context.spec.name!r} is restored, so nothing can be cached.")
        summary = [decision.message, outcome["summary"]]
        if decision.graph and decision.action != "drop":
            version = as_seen_by(context.kind, context.build.dataset.at(outcome["version"]))
            cache = caches_in(version)[decision.graph]
            if decision.target_store and not context.dry_run:
                copy = stores.copy_of(context, decision.target_store, decision.graph)
                copy.bring_up_to_date(str(cache.details.loaded), version.frames_of([cache.part]), cache.quads)
            for record in cache.details.steps:
                if record.rejects:
                    address = version.storage.address(record.rejects)
                    summary.append(f"bad values skipped in {count(record.skipped, 'row')}, listed in {address}")
        outcome = {**outcome, "summary": "; ".join(filter(None, summary))}
        jobs.report(context.run_id, outcome["summary"])
        jobs.sweep(context.settings.keep_days)
        return outcome


def _decision(context: Context[CacheSpec]) -> RunDecision:
    return context.result("bootstrap", RunDecision)


def _caches(context: Context[CacheSpec]) -> dict[str, StoredCache]:
    return caches_of(context.spec, context.build.base)


@contextmanager
def _reporting(context: Context[CacheSpec], step: str | None = None) -> Iterator[None]:
    """Make an error name its step, and leave it where SemTK's status routes find it."""
    try:
        yield
    except QuadflowError as error:
        if step:
            error.args = (f"In {step}: {error}",)
        Jobs(context.storage, context.spec).report(context.run_id, str(error))
        raise
