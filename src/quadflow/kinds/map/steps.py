"""The steps of a map run: read, map, commit."""

import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

import msgspec
import polars as pl

from quadflow.core.columns import per_distinct
from quadflow.core.hashing import fingerprint
from quadflow.core.messages import count, listing, suggest
from quadflow.core.redaction import masked
from quadflow.core.settings import ONTOLOGIES
from quadflow.datasets.commit import merged_parts
from quadflow.datasets.version import details_in
from quadflow.datasets.writer import Part, Staged
from quadflow.errors import DataError, TransientError, UsageError
from quadflow.kinds.map.compile import CompiledSource, CompiledSpec, compile_spec
from quadflow.kinds.map.importer import Importer, Reports, Task
from quadflow.kinds.map.inputs import ChangedMeanwhile, discard_fetched
from quadflow.kinds.map.inventory import Inventory, take_inventory
from quadflow.kinds.map.spec import MapSpec
from quadflow.kinds.map.state import ARCHIVE, Import, MapState, PartDetails
from quadflow.mapping.conflicts import conflict_rules, losers_of, lost_losers, settle
from quadflow.mapping.missing_fields import absence
from quadflow.mapping.model import Rule, constant_of, find
from quadflow.mapping.shapes.unknown import merge
from quadflow.rdf.formats import RDF_FORMATS
from quadflow.records.batch import Presence
from quadflow.runtime.context import Context, StepResult
from quadflow.runtime.guard import GUARDED_RECORDS
from quadflow.specs.plan import Outcome

_WORK = "work.json"
_MOST_FIELD_NAMES = 500


class _Work(msgspec.Struct):
    """What `read` hands to `commit` through staging, since it grows with the number of files."""

    ranks: dict[str, int]
    removed: list[str]
    withdrawn: list[str]
    unmatched: list[str]
    state: MapState


def read(context: Context[MapSpec]) -> StepResult:
    compiled = compile_spec(context.spec.model, context.settings.project)
    inventory, importer = take_inventory(compiled, context), Importer(compiled, context)
    ranks = _ranks(inventory.imports)
    tasks, stored = _tasks(importer, inventory, ranks), context.build.fingerprints()
    stale = [task for task in tasks if stored.get(task.input.part) != task.fingerprint or not task.keeps_chunks]
    context.counts.update(imports=len(tasks))
    if not stale and not inventory.removed:
        return StepResult(outcome=_finish_idle(context, inventory.state))
    if compiled.looks_inward:
        stale = tasks
    if all(item.format not in (*RDF_FORMATS, "zip") for item in inventory.imports):
        _check_lookups(compiled)
    try:
        for number, table in enumerate(importer.indexes([task.input for task in stale]).values()):
            context.staging.put_frame(f"index-{number}.parquet", table)
    except ChangedMeanwhile as changed:
        return StepResult(outcome=_leave_everything(context, [changed.file]))
    except DataError:
        discard_fetched(inventory.imports, context)
        raise
    shards = _shards(stale, context.shard_count(sum(task.input.size for task in stale)))
    for number, shard in enumerate(shards):
        context.staging.put_json(f"imports-{number}.json", shard)
    work = _Work(ranks, inventory.removed, inventory.withdrawn, inventory.unmatched, inventory.state)
    context.staging.put_json(_WORK, work)
    context.progress.note(f"{len(stale):,} of {count(len(tasks), 'import')} to map")
    return StepResult(shards=list(range(len(shards))))


def map_shard(context: Context[MapSpec]) -> None:
    importer = Importer(compile_spec(context.spec.model, context.settings.project), context)
    tasks = context.staged(f"imports-{context.shard}.json", list[Task])
    imports = [task.input for task in tasks]
    indexes = {
        index: context.staged_frame(f"index-{number}.parquet") for number, index in enumerate(importer.compiled.indexes)
    }
    writer, parts, left = context.build.writer(), [], []
    with context.progress.bar("Mapping", sum(item.size for item in imports)) as advance:
        for task, reports in zip(tasks, importer.load_all(tasks, writer, indexes, advance), strict=True):
            if reports is None:
                left.append(task.input.file)
            else:
                parts.append(_part(importer, task, reports))
                context.counts.update(imports=1, records=sum(report.records for report in reports.values()))
    writer.finish(parts).save(context.staging, f"shard-{context.shard}")
    context.staging.put_json(f"left-{context.shard}.json", left)


def commit(context: Context[MapSpec]) -> Outcome:
    build, shards = context.build, context.result("read", StepResult).shards
    compiled, work = compile_spec(context.spec.model, context.settings.project), context.staged(_WORK, _Work)
    staged = build.staged(f"shard-{shard}" for shard in shards)
    left = [file for shard in shards for file in context.staged(f"left-{shard}.json", list[str])]
    if left and (compiled.looks_inward or (staged.parts.is_empty() and not work.removed)):
        return _leave_everything(context, left)
    work.state.left += left
    before, rebuilt = build.details(PartDetails), details_in(staged.parts, PartDetails)
    discard_fetched((details.input for details in rebuilt.values()), context)  # The checks below may yet fail.
    # A replica's records move between segments, so none goes until all have loaded.
    held_sources = {rebuilt[part].input.file for part in staged.parts.drop_nulls("held")["part"]}
    stays = {part for part, details in before.items() if details.input.replica and details.input.file in held_sources}
    removed = [part for part in work.removed if part not in stays]
    parts = merged_parts(build.base, staged, removed)
    after = {part: rebuilt.get(part) or before[part] for part in parts["part"]}
    _guard_imports(context, compiled, before, rebuilt)
    _guard_sources(context, compiled, before, after, work)
    _check_fields(context, compiled, after)
    staged = settle(build.base, conflict_rules(compiled.rules), parts, work.ranks, staged)
    withdrawn = build.base.parts.filter(pl.col("part").is_in(work.withdrawn))
    outcome = build.finish(staged, removed, work.state, meant_to_go=int(withdrawn["quads"].sum()))
    if removed:  # Forgetting an import that a restore set aside changes no version.
        build.dataset.drop_displaced()
    return _with_remarks(outcome, work.state.left, after.values())


def _ranks(imports: list[Import]) -> dict[str, int]:
    """The order of the parts that can conflict. The segments of a replica share a rank, as if they were one import."""
    last_segments = {item.replica: rank for rank, item in enumerate(imports) if item.replica}
    return {
        item.part: last_segments.get(item.replica, rank)
        for rank, item in enumerate(imports)
        if item.format not in RDF_FORMATS
    }


def _tasks(importer: Importer, inventory: Inventory, ranks: dict[str, int]) -> list[Task]:
    """Each import with a fingerprint of all that decides what becomes of it."""
    compiled, context = importer.compiled, importer.context
    spec, imports = compiled.spec, inventory.imports
    picks_winners = any(rule.on_conflict in ("replace", "keep") for rule in compiled.rules)
    settings = context.build.fingerprint(
        context.depend_on(ONTOLOGIES, None) if ONTOLOGIES in context.spec.plan.reads else None,
        compiled.shape_options.stop_nodes,
        compiled.shape_options.value_nodes,
        sorted(spec.prefixes.items()),
        spec.is_rml,
        spec.on_error,
        spec.on_conflict,
        conflict_rules(compiled.rules) if picks_winners else None,
    )
    searched = fingerprint(
        [
            context.depend_on(name, [f"<{iri}>" for iri in index.predicates])
            for index in compiled.indexes
            for name in index.datasets
        ],
        [(item.part, item.digest) for item in imports] if compiled.looks_inward else None,
    )
    has_rivals, incomplete = len(set(ranks.values())) > 1, lost_losers(context.build.base) if picks_winners else ()
    tasks = []
    for item in imports:
        source = compiled.sources[item.source]
        inputs: list[object] = [settings, _reading(source, item)]
        if item.format in (*RDF_FORMATS, "zip"):
            inputs.append(importer.context_digests(item))
        if item.format not in RDF_FORMATS:
            mappings = source.mappings if item.format == "zip" else source.mappings_for(item.file)
            inputs.append([mapping.fingerprint for mapping in mappings])
            # An import that moves in the order competes anew. A replica has its last segment's place.
            if picks_winners and (has_rivals or not item.replica):
                inputs.append(inventory.places[imports[ranks[item.part]].part])
        made_with = fingerprint(*inputs)
        whole = fingerprint(made_with, searched, item.digest, item.kept_files)
        tasks.append(Task(item, whole, made_with, keeps_chunks=item.part not in incomplete))
    return tasks


def _reading(source: CompiledSource, item: Import) -> str:
    spec = source.spec
    asked = [spec.url, spec.query, spec.sql, spec.records, *spec.asked]
    return fingerprint(sorted(item.options.items()), item.format, *asked)


def _shards(tasks: list[Task], most: int) -> list[list[Task]]:
    """Runs of consecutive imports, of about equal size."""
    total = sum(task.input.size for task in tasks) + 1
    shards: dict[int, list[Task]] = defaultdict(list)
    position = 0
    for task in tasks:
        shards[(position + task.input.size // 2) * most // total].append(task)
        position += task.input.size
    return list(shards.values())


def _part(importer: Importer, task: Task, reports: Reports) -> Part:
    item, context = task.input, importer.context
    details = PartDetails(item, reading=_reading(importer.compiled.sources[item.source], item))
    attachments, rejects = item.kept_files, []
    for member, report in reports.items():
        if report.lacking:
            context.progress.note(f"{member or item.file} lacks {listing(report.lacking)}, read as empty.")
        if not report.records and importer.compiled.spec.is_rml and (iterator := item.options.get("records")):
            context.progress.note(f"{member or item.file} has no record at {iterator.removesuffix('[]')}.")
        if report.chunks:
            details.chunks, details.made_with = report.chunks, task.made_with
            attachments += losers_of(context.build.base, item.part, report.kept_chunks)
        details.records += report.records
        if member:
            details.members[member] = report.records
        details.field_names = sorted({*details.field_names, *report.field_names})[:_MOST_FIELD_NAMES]
        for path, presence in report.presence.items():
            details.presence[path] = max(int(presence), details.presence.get(path, 0))
        if report.rejects.height:
            unit = f"{member}, {report.unit}" if member else report.unit
            rejects.append(report.rejects.with_columns(unit=pl.lit(unit)))
    is_fetched = not importer.compiled.sources[item.source].spec.file  # A service may quote credentials back.
    if rejects:
        rows = pl.concat(rejects)
        if is_fetched:
            rows = rows.with_columns(per_distinct(rows["value"], masked).alias("value"))
        details.rejects, details.rejected = f"{ARCHIVE}/{uuid.uuid4().hex}.rejects", rows.height
        context.build.dataset.storage.put_frame(details.rejects, rows)
        attachments.append(details.rejects)
    held = None
    if unknown := merge(shape for report in reports.values() for shape in report.unknown):
        details.shapes = [_masked_json(shape.to_json()) if is_fetched else shape.to_json() for shape in unknown]
        records = count(sum(shape.count for shape in unknown), "record")
        held = f"waits for a mapping: {records} in {count(len(unknown), 'shape')}. "
        held += f"`quadflow shapes {context.spec.name}` drafts one."
        if item.is_archived:
            held += " If it came by mistake, drop it with the parameter `forget`."
    return Part(item.part, task.fingerprint, details, attachments, held)


def _masked_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {masked(key): _masked_json(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_masked_json, value))
    return masked(value) if isinstance(value, str) else value


def _check_lookups(compiled: CompiledSpec) -> None:
    """Without RDF files, a lookup in the dataset itself can find only what the mappings state."""
    statements = (statement for rule in find(Rule, compiled.mappings) for statement in rule.statements)
    stated = {constant_of(statement.predicate.text) for statement in statements}
    if not compiled.spec.mappings or None in stated:
        return
    searched = (iri for index in compiled.indexes if index.dataset is None for iri in index.properties)
    for iri in searched:
        if iri not in stated:
            hint = suggest(iri, sorted(filter(None, stated)))
            raise UsageError(f"A lookup searches <{iri}>, which no mapping states.{hint}")


def _check_fields(context: Context[MapSpec], compiled: CompiledSpec, parts: dict[str, PartDetails]) -> None:
    """Records may lack any key, but one that no record of any import has is a typo."""
    presence: dict[str, int] = defaultdict(int)
    names: set[str] = set()
    for details in parts.values():
        names.update(details.field_names)
        for path, found in details.presence.items():
            presence[path] = max(presence[path], found)
    absent = [path for path, found in presence.items() if found == Presence.ABSENT]
    if refused := [path for path in absent if compiled.refuses_absent(path, names)]:
        files = listing(part for part, details in parts.items() if details.presence.keys() & set(refused))
        fix = "Mark a field that may be lacking `optional: true`."
        if compiled.spec.is_rml:
            fix = "If the mapping is right as it stands, set `on_error: skip-value`."
        raise DataError("\n".join([*(absence(path, names) for path in refused), f"Looked in {files}. {fix}"]))
    for path in absent:
        context.progress.note(absence(path, names))


def _guard_imports(
    context: Context[MapSpec], compiled: CompiledSpec, before: dict[str, PartDetails], rebuilt: dict[str, PartDetails]
) -> None:
    """One file that is cut off may be too small a share of the dataset to show in its size."""
    for part, now in rebuilt.items():
        then = before.get(part)
        if then is None or now.input.replica:
            continue
        is_fetched = not compiled.sources[now.input.source].spec.file
        counts = {part: (then.records, now.records)}
        for member in sorted(then.members.keys() & now.members.keys()):
            counts[f"{part}/{member}"] = then.members[member], now.members[member]
        for name, (records_before, records) in counts.items():
            context.guard.check(
                name,
                records_before,
                records,
                "records",
                guarded_from=0 if is_fetched else GUARDED_RECORDS,
                is_same_source=then.reading in (None, now.reading),
            )


def _guard_sources(
    context: Context[MapSpec],
    compiled: CompiledSpec,
    before: dict[str, PartDetails],
    after: dict[str, PartDetails],
    work: _Work,
) -> None:
    """A folder that is not mounted, or a mistyped pattern, looks like files that were removed on purpose."""
    # By source. None stands for the imports that the spec no longer asks for.
    then: Counter[str | None] = Counter()
    now: Counter[str | None] = Counter()
    readings: dict[str | None, set[str | None]] = defaultdict(set)
    for parts, records in ((before, then), (after, now)):
        for part, details in parts.items():
            if part not in work.withdrawn and not details.input.upload:
                source = compiled.source_of(details.input)
                name = source.name + source.fragment if source else None
                records[name] += details.records
                readings[name].add(details.reading)
    readings_before = {None, *(details.reading for details in before.values())}
    for name, records_before in then.items():
        if name:
            is_same = readings[name] <= readings_before
            context.guard.check(f"The source {name}", records_before, now[name], "records", is_same_source=is_same)
    if work.unmatched and not now[None]:
        context.guard.check(f"The source {work.unmatched[0]}", then[None], 0, "records")


def _finish_idle(context: Context[MapSpec], state: MapState) -> Outcome:
    """Nothing is to be mapped, but a watermark may have moved."""
    if state.left and not context.build.base.exists:
        raise TransientError(f"{listing(state.left)} changed while being read.")
    outcome = context.build.finish(Staged.nothing(), state=state)
    return _with_remarks(outcome, state.left, context.build.details(PartDetails).values())


def _leave_everything(context: Context[MapSpec], left: list[str]) -> Outcome:
    stored = context.build.base.state_as(MapState) or MapState()
    return _finish_idle(context, MapState(stored.replicas, left))


def _with_remarks(outcome: Outcome, left: list[str], parts: Iterable[PartDetails]) -> Outcome:
    if rejected := sum(details.rejected for details in parts):
        outcome["summary"] += f"; {count(rejected, 'bad value')} skipped (see `quadflow rejects`)"
    if left:
        outcome["summary"] += f"; {listing(left)} changed while being read, and is left for the next run"
    return outcome
