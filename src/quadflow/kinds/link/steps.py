"""The steps of a link run: plan, score, commit."""

import math
import uuid
from dataclasses import astuple
from functools import partial
from itertools import pairwise
from typing import Any

import msgspec
import polars as pl
from msgspec.structs import replace

from quadflow.core.messages import count
from quadflow.datasets.writer import Part, PartWriter, Staged
from quadflow.errors import DataError
from quadflow.kinds.link.compile import linkages
from quadflow.kinds.link.outputs import write_outputs
from quadflow.kinds.link.spec import LinkSpec
from quadflow.linking import reports
from quadflow.linking.engine.planner import plan_search
from quadflow.linking.engine.scorer import Scorer
from quadflow.linking.engine.search import PairSearch, check_size
from quadflow.linking.engine.selection import ACCEPTED, REJECT
from quadflow.linking.findings import ENTITIES, PAIRS, LinkFindings, Record
from quadflow.linking.link_files import as_quads, read_judged
from quadflow.linking.model import SIDES, EndpointSource, Linkage, TableSource
from quadflow.linking.sources.sides import Sources
from quadflow.linking.verdicts import Verdicts
from quadflow.runtime.build import Build, fingerprint
from quadflow.runtime.context import Context
from quadflow.runtime.stops import ALLOW_SHRINK
from quadflow.specs.plan import Outcome

MOST_SHARDS = 64
# With the default `QUADFLOW_SHARD_BYTES`, a shard has about a minute of work for one core.
COST_PER_SHARD_BYTE = 16
_SPARE_PAIRS = 10


def plan(context: Context[LinkSpec]) -> dict[str, Any]:
    build = Build.begin(context)
    searches: dict[int, int] = {}
    if build.base.restored is None:
        for number, linkage in enumerate(_linkages(context, build)):
            searches[number] = _prepare(context, build, number, linkage)
    shards = [[number, shard, total] for number, total in searches.items() if total > 1 for shard in range(total)]
    return {"build": build.ticket, "searches": list(searches.values()), "shards": shards}


def score(context: Context[LinkSpec]) -> None:
    build = Build.resume(context)
    number, shard, total = context.shard
    findings = _staged(build, number)
    scorer = Scorer(findings.record.rule, findings.sides)
    search = PairSearch(scorer, plan_search(scorer), findings.record.report["kept_each"])
    _score(build, number, search, shard, total)


def commit(context: Context[LinkSpec]) -> Outcome:
    build = Build.resume(context)
    found = _linkages(context, build)
    outcome = build.settled()
    if outcome and build.base.restored is not None:
        return outcome
    if not outcome:
        writer, verdicts = build.writer(), Verdicts(context.storage, context.spec.name)
        work = zip(found, context.results["plan"]["searches"], strict=True)
        parts = [
            _part(context, build, writer, verdicts, n, linkage, shards) for n, (linkage, shards) in enumerate(work)
        ]
        changed = [part for part, is_changed in parts if is_changed]
        removed = set(build.base.parts["part"]) - {linkage.name for linkage in found}
        outcome = build.finish(writer.finish(changed) if changed else Staged.combine([]), removed)
        for part, _ in parts:
            for remark in reports.remarks(part.details["report"]):
                context.progress.note(remark)
        outcome["summary"] += _summary([part.details["report"] for part, _ in parts])
        if context.dry_run:
            return outcome
        verdicts.compact()
    if folder := write_outputs(context, found):
        context.progress.note(f"Files are in {folder}")
    return outcome


def _linkages(context: Context[LinkSpec], build: Build) -> list[Linkage]:
    build.refuse_if_edited()
    return linkages(context.spec.model, context.spec.document, context.settings.project)


def _previous(build: Build, linkage: Linkage) -> tuple[str | None, Record | None]:
    """The fingerprint and record of the linkage's part, if the dataset has one."""
    for own, details in build.base.parts.filter(pl.col("part") == linkage.name)["fingerprint", "details"].rows():
        try:
            return own, msgspec.json.decode(details, type=Record)
        except msgspec.ValidationError:  # The spec was of another kind.
            break
    return None, None


def _prepare(context: Context[LinkSpec], build: Build, number: int, linkage: Linkage) -> int:
    """The number of shards that score it: none if the last run's pairs still hold, and one if this step did."""
    sources = Sources(build.read, context.connections, context.progress)
    previous, kept = _previous(build, linkage)[1], _kept_each(context, linkage)
    places = fingerprint([(astuple(side.source), side.restriction) for side in linkage.sides], linkage.prefixes)
    digests = [sources.digest(side) for side in linkage.sides]
    search_of = partial(fingerprint, places, linkage.rule, linkage.selection.within, linkage.notes, kept)
    if previous and None not in digests and previous.search == search_of(digests):
        return 0
    chosen = None
    if rule := linkage.rule:
        sides = sources.read(linkage, rule)
    else:
        from quadflow.linking.auto import choose_rule  # Needs the compiled kernels.

        rule, sides, chosen = choose_rule(linkage, sources)
        context.progress.note(f"Chose this rule; copy it into the spec to edit or pin it:\n{chosen}")
    search_id = search_of([digest or side.digest() for digest, side in zip(digests, sides, strict=True)])
    if previous and previous.search == search_id:
        return 0
    scorer = Scorer(rule, sides)
    search = PairSearch(scorer, plan_search(scorer, linkage.prefixes), kept)
    report = reports.coverage(linkage, scorer) | {"plan": search.plan.summary, "rule": chosen, "kept_each": kept}
    record = Record(search_id, fingerprint(places, linkage.rule), rule, linkage.selection, linkage.prefixes, report)
    if previous and previous.sources == record.sources and not context.parameters.get("allow_shrink"):
        _check_shrinkage(linkage, previous.report, report)
    shards = math.ceil(search.plan.cost / COST_PER_SHARD_BYTE / context.settings.shard_bytes)
    shards = max(min(shards, MOST_SHARDS, len(sides[0])), 1)
    in_tasks = f", in {shards} shards" * (shards > 1)
    context.progress.note(f"{len(sides[0]):,} by {len(sides[1]):,} entities: {search.plan.summary}{in_tasks}")
    staging = build.staging / str(number)
    staging.put("record.json", msgspec.json.encode(record))
    for side in SIDES:
        sides[side].save(staging, ENTITIES[side], rule.paths(side))
    if shards == 1:
        _score(build, number, search, 0, 1)
    return shards


def _kept_each(context: Context[LinkSpec], linkage: Linkage) -> int | None:
    """How many pairs each source needs under a limit. It rises in steps, so that few rejections cause a new search."""
    selection = linkage.selection
    if not selection.limit or selection.one_to_one:
        return None
    verdicts = Verdicts(context.storage, context.spec.name).of(selection.predicate, undirected=selection.within)
    most = max(verdicts.filter(pl.col("verdict") == REJECT)["source"].unique_counts(), default=0)
    return int(selection.limit + 2 + _SPARE_PAIRS * (most // _SPARE_PAIRS + 1))


def _check_shrinkage(linkage: Linkage, before: dict[str, Any], now: dict[str, Any]) -> None:
    for side, old, new in zip(linkage.sides, before["sides"], now["sides"], strict=True):
        sizes = [("entities", old["entities"], new["entities"])]
        known = {path["path"]: path["values"] for path in old["paths"]}
        sizes += [(f"values of {p['path']}", known.get(p["path"], 0), p["values"]) for p in new["paths"]]
        for what, then, found in sizes if isinstance(side.source, EndpointSource) else ():
            if found < then / 2:
                raise DataError(f"{side.name} returned {found:,} {what}, after {then:,} the last time. {ALLOW_SHRINK}")


def _score(build: Build, number: int, search: PairSearch, shard: int, total: int) -> None:
    size = search.scorer.sizes[0]
    sources = range(*list(pairwise(size * n // total for n in range(total + 1)))[shard])
    with build.context.progress.bar("Scoring", len(sources)) as advance:
        found = search.run(sources, advance)
    build.staging.put_frame(f"{number}/pairs-{shard}.parquet", found.pairs)
    build.staging.put_json(f"{number}/candidates-{shard}.json", found.candidates)


def _staged(build: Build, number: int) -> LinkFindings:
    return LinkFindings(
        msgspec.convert(build.staged_json(f"{number}/record.json"), Record), build.staging / str(number)
    )


def _part(
    context: Context[LinkSpec],
    build: Build,
    writer: PartWriter,
    verdicts: Verdicts,
    number: int,
    linkage: Linkage,
    shards: int,
) -> tuple[Part, bool]:
    """The linkage's part, and whether it differs from the dataset's."""
    storage = build.dataset.storage
    known, previous = _previous(build, linkage)
    findings = LinkFindings(previous, storage / previous.folder) if previous and not shards else _staged(build, number)
    findings.record = record = replace(findings.record, selection=linkage.selection)
    judged, reference = findings.verdicts(verdicts), _reference(context, linkage)
    own = fingerprint(record.search, record.selection, judged.rows(), None if reference is None else reference.rows())
    if own == known and previous:
        return Part(linkage.name, own, msgspec.to_builtins(previous)), False
    if shards:
        pairs = pl.concat(findings.storage.get_frame(f"pairs-{shard}.parquet") for shard in range(shards))
        check_size(pairs.height)
        candidates = sum(findings.storage.get_json(f"candidates-{shard}.json") for shard in range(shards))
        record = replace(record, folder=f"_files/{uuid.uuid4().hex}", report=record.report | {"candidates": candidates})
    else:
        pairs = findings.storage.get_frame(PAIRS)
    findings.record = record
    links = findings.links(pairs, judged)
    record = replace(
        record, links=f"_files/{uuid.uuid4().hex}.parquet", report=reports.completed(findings, links, reference)
    )
    if not context.dry_run:
        storage.put_frame(record.links, links)
        if shards:
            storage.put_frame(f"{record.folder}/{PAIRS}", pairs)
            for file in ENTITIES:
                storage.put(f"{record.folder}/{file}", findings.storage.get(file))
    accepted = links.filter(pl.col("band") == ACCEPTED)
    writer.add(linkage.name, as_quads(accepted, record.selection.predicate, record.selection.inverse))
    attachments = [record.links, *(f"{record.folder}/{file}" for file in (*ENTITIES, PAIRS))]
    return Part(linkage.name, own, msgspec.to_builtins(record), attachments), True


def _reference(context: Context[LinkSpec], linkage: Linkage) -> pl.DataFrame | None:
    if not (file := context.spec.model.reference):
        return None
    nodes = [side.source.node if isinstance(side.source, TableSource) else None for side in linkage.sides]
    return read_judged(file, context.settings.project / file, nodes)


def _summary(found: list[dict[str, Any]]) -> str:
    accepted, verify = (sum(report[band] for report in found) for band in ("accepted", "verify"))
    text = f"; {count(accepted, 'link')}" + f", {verify:,} to verify" * bool(verify)
    for quality in filter(None, (report["quality"] for report in found)):
        text += f"; precision {quality['precision']:.3f}, recall {quality['recall']:.3f}, F1 {quality['f1']:.3f}"
    return text
