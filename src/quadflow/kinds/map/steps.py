"""The steps of a map run: read, map, commit."""

import json
import uuid
from collections import defaultdict
from dataclasses import asdict, replace
from typing import Any

import polars as pl

from quadflow.core.messages import count, listing, suggest
from quadflow.datasets.commit import merged_parts
from quadflow.datasets.writer import Part, Staged
from quadflow.errors import DataError, UsageError
from quadflow.kinds.map import conflicts
from quadflow.kinds.map.imports import ARCHIVE, ChangedMeanwhile, Import
from quadflow.kinds.map.inventory import Inventory, take_inventory
from quadflow.kinds.map.loading import Loader
from quadflow.kinds.map.recipe import Recipe, compile_recipe
from quadflow.kinds.map.spec import MapSpec
from quadflow.mapping.model import Rule, constant_of, find
from quadflow.mapping.run import Report, absence
from quadflow.rdf.formats import RDF_FORMATS
from quadflow.records.batch import Presence
from quadflow.runtime.build import Build, fingerprint
from quadflow.runtime.context import Context
from quadflow.runtime.stops import ALLOW_SHRINK, spec_edited
from quadflow.specs.plan import Outcome

MOST_SHARDS = 64
_WORK = "work.json"


def read(context: Context[MapSpec]) -> dict[str, Any]:
    build = Build.begin(context)
    recipe = compile_recipe(context.spec.model, context.settings.project)
    idle = {"build": build.ticket, "recipe": recipe.digest, "shards": [], "has_work": False, "left": []}
    if build.base.restored is not None:
        return idle
    inventory = take_inventory(recipe, build)
    fingerprints = _fingerprints(recipe, build, inventory)
    known = dict(build.base.parts["part", "fingerprint"].iter_rows())
    stale = [item for item in inventory.imports if known.get(item.part) != fingerprints[item.part]]
    if not stale and not inventory.removed:
        return idle | {"left": inventory.left}
    if recipe.is_coupled:
        stale = inventory.imports
    if all(item.format not in RDF_FORMATS for item in inventory.imports):
        _check_lookups(recipe)
    try:
        for number, table in enumerate(Loader(recipe, build).indexes(stale).values()):
            build.staging.put_frame(f"index-{number}.parquet", table)
    except ChangedMeanwhile:
        return idle | {"left": ["A file"]}
    shards = _shards(stale, context.settings.shard_bytes)
    for number, shard in enumerate(shards):
        build.staging.put_json(f"imports-{number}.json", [(asdict(item), fingerprints[item.part]) for item in shard])
    order = [item.part for item in inventory.imports if item.format not in RDF_FORMATS]
    build.staging.put_json(_WORK, {"order": order, "removed": inventory.removed, "watermarks": inventory.watermarks})
    context.progress.note(f"{len(stale):,} of {count(len(inventory.imports), 'import')} to map")
    return idle | {"shards": list(range(len(shards))), "has_work": True, "left": inventory.left}


def map_shard(context: Context[MapSpec]) -> None:
    build = Build.resume(context)
    loader = Loader(_same_recipe(context), build)
    imports = [(Import(**item), own) for item, own in build.staged_json(f"imports-{context.shard}.json")]
    indexes = {index: build.staged_frame(f"index-{n}.parquet") for n, index in enumerate(loader.recipe.indexes)}
    writer, parts, left = build.writer(), [], []
    with context.progress.bar("Mapping", sum(item.size for item, _ in imports)) as advance:
        reports = loader.load_all([item for item, _ in imports], writer, indexes, advance)
        for (item, own_fingerprint), report in zip(imports, reports, strict=True):
            if report:
                parts.append(_part(loader, item, own_fingerprint, report))
            else:
                left.append(item.file)
    writer.finish(parts).save(build.staging, f"shard-{context.shard}")
    build.staging.put_json(f"left-{context.shard}.json", left)


def commit(context: Context[MapSpec]) -> Outcome:
    build, planned = Build.resume(context), context.results["read"]
    if outcome := build.settled():
        return outcome
    if not planned["has_work"]:
        return _remarking(build.finish(Staged.combine([])), planned["left"], build.base.parts)
    recipe, work = _same_recipe(context), build.staged_json(_WORK)
    staged = build.staged(f"shard-{shard}" for shard in planned["shards"])
    left = [file for shard in planned["shards"] for file in build.staged_json(f"left-{shard}.json")]
    if left and recipe.is_coupled:
        return _remarking(build.finish(Staged.combine([])), left, build.base.parts)
    parts = merged_parts(build.base, staged, work["removed"])
    _check_fields(recipe, context, parts)
    if not context.parameters.get("allow_shrink"):
        _check_shrinkage(build, staged)
    staged = conflicts.settle(build.dataset.storage, recipe.rules, parts, work["order"], staged)
    outcome = build.finish(staged, work["removed"], {"watermarks": work["watermarks"]})
    if work["removed"] and not context.dry_run:  # Forgetting an import that a restore set aside changes no version.
        build.dataset.drop_displaced()
    return _remarking(outcome, [*planned["left"], *left], parts)


def _fingerprints(recipe: Recipe, build: Build, inventory: Inventory) -> dict[str, str]:
    shared: list[object] = [build.read(name).data_id for name in build.inputs]
    if recipe.is_coupled:
        shared.append(fingerprint([(item.part, item.digest) for item in inventory.imports]))
    digests: dict[tuple[int, ...], str] = {}
    fingerprints = {}
    for item in inventory.imports:
        source = recipe.sources[item.source]
        mappings = [] if item.format in RDF_FORMATS else source.mappings_for(item.file)
        if (key := (item.source, *map(id, mappings))) not in digests:
            digests[key] = recipe.digest_for(source, mappings)
        fingerprints[item.part] = fingerprint(digests[key], item.digest, item.format, item.is_archived, shared)
    return fingerprints


def _shards(imports: list[Import], shard_bytes: int) -> list[list[Import]]:
    limit = max(shard_bytes, sum(item.size for item in imports) // MOST_SHARDS + 1)
    shards: list[list[Import]] = []
    size = limit
    for item in imports:
        if size >= limit:
            shards.append([])
            size = 0
        shards[-1].append(item)
        size += item.size
    return shards


def _same_recipe(context: Context[MapSpec]) -> Recipe:
    recipe = compile_recipe(context.spec.model, context.settings.project)
    if recipe.digest != context.results["read"]["recipe"]:
        raise spec_edited()
    return recipe


def _part(loader: Loader, item: Import, own_fingerprint: str, report: Report) -> Part:
    source = loader.recipe.sources[item.source].spec
    details: dict[str, Any] = {"import": asdict(item), "records": report.records, "presence": report.presence}
    attachments = [item.stored] if item.stored and item.is_archived else []
    if "://" in (source.file or "://") and not item.is_archived:
        details["remote"] = fingerprint(source)
    if report.field_names:
        details["field_names"] = sorted(report.field_names)[:500]
    if report.rejects.height:
        attachments.append(name := f"{ARCHIVE}/{uuid.uuid4().hex}.rejects")
        loader.build.dataset.storage.put_frame(name, report.rejects.with_columns(unit=pl.lit(report.unit)))
        details |= {"rejects": name, "rejected": report.rejects.height}
    part = Part(item.part, own_fingerprint, details, attachments)
    if not report.unknown:
        return part
    records, shapes = sum(shape.count for shape in report.unknown), count(len(report.unknown), "shape")
    return replace(
        part,
        details=details | {"shapes": [shape.to_json() for shape in report.unknown]},
        held=f"waits for a mapping: {count(records, 'record')} in {shapes}. "
        f"`quadflow shapes {loader.build.dataset.name}` drafts one."
        + (" If it came by mistake, drop it with the parameter `forget`." if item.is_archived else ""),
    )


def _details(parts: pl.DataFrame) -> dict[str, dict[str, Any]]:
    return {part: json.loads(details) for part, details in parts["part", "details"].iter_rows()}


def _check_lookups(recipe: Recipe) -> None:
    """Without RDF files, a lookup in the dataset itself can find only what the mappings state."""
    mappings = [mapping for source in recipe.sources for mapping in source.mappings]
    stated = {constant_of(own.predicate.text) for rule in find(Rule, mappings) for own in rule.statements}
    for index in recipe.indexes if recipe.spec.mappings and None not in stated else ():
        for iri in index.properties if index.dataset is None else ():
            if iri not in stated:
                hint = suggest(iri, sorted(filter(None, stated)))
                raise UsageError(f"A lookup searches <{iri}>, which no mapping states.{hint}")


def _check_fields(recipe: Recipe, context: Context[MapSpec], parts: pl.DataFrame) -> None:
    """Records may lack any key, but one that no record of any import has is a typo."""
    presence: dict[str, int] = defaultdict(int)
    names: set[str] = set()
    for details in _details(parts).values():
        names.update(details.get("field_names", ()))
        for path, found in details["presence"].items():
            presence[path] = max(presence[path], found)
    absent = [path for path, found in presence.items() if found == Presence.ABSENT]
    faults = [absence(path, names) for path in absent]
    if faults and recipe.checks_fields:
        files = listing(part for part, own in _details(parts).items() if own["presence"].keys() & set(absent))
        fix = "" if recipe.spec.rml else " Mark a field that may be lacking `optional: true`."
        raise DataError("\n".join([*faults, f"Looked in {files}.{fix}"]))
    for fault in faults:
        context.progress.note(fault)


def _check_shrinkage(build: Build, staged: Staged) -> None:
    before = _details(build.base.parts.join(staged.parts, on="part", how="semi"))
    for part, now in _details(staged.parts).items():
        then = before.get(part, {})
        if "remote" in now and now["remote"] == then.get("remote") and now["records"] < then["records"] / 2:
            raise DataError(
                f"{part} returned {count(now['records'], 'record')}, after {then['records']:,} the last time. "
                + ALLOW_SHRINK
            )


def _remarking(outcome: Outcome, left: list[str], parts: pl.DataFrame) -> Outcome:
    if rejected := parts["details"].str.json_path_match("$.rejected").cast(pl.Int64).sum():
        outcome["summary"] += f"; {count(int(rejected), 'bad value')} skipped (see `quadflow rejects`)"
    if left:
        outcome["summary"] += f"; {listing(left)} changed while being read, and is left for the next run"
    return outcome
