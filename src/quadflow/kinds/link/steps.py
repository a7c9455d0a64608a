"""The steps of a link run: plan, score, commit. Each linkage is one part of the dataset."""

import uuid
from dataclasses import dataclass

import polars as pl
from msgspec.structs import replace

from quadflow.core.hashing import content_sum, fingerprint
from quadflow.core.messages import count
from quadflow.core.text import EncodingError, InputFile
from quadflow.datasets.writer import Part, PartWriter
from quadflow.errors import DataError
from quadflow.kinds.link.compile import linkages
from quadflow.kinds.link.guards import guard_links, links_meant_to_go
from quadflow.kinds.link.searches import LinkageSearch, score_shard
from quadflow.kinds.link.spec import LinkSpec
from quadflow.kinds.link.stand_ins import with_stand_ins
from quadflow.linking import reports
from quadflow.linking.engine.planner import plan_search
from quadflow.linking.engine.scorer import Scorer
from quadflow.linking.engine.search import PairSearch, check_size
from quadflow.linking.engine.selection import ACCEPTED
from quadflow.linking.findings import PAIRS_FILE, LinkageState, LinkFindings
from quadflow.linking.link_files import as_quads, read_judged
from quadflow.linking.model import Linkage
from quadflow.linking.rejections import rejected_in
from quadflow.linking.reports import LinkReport
from quadflow.linking.verdicts import Verdicts
from quadflow.runtime.context import MOST_SHARDS, Context, StepResult
from quadflow.specs.plan import Outcome


class PlannedSearches(StepResult):
    """A shard's number is that of its linkage times `MOST_SHARDS`, plus its own."""

    # For each linkage: 0 if the last run's pairs still hold, and 1 if the first step has scored it.
    shard_counts: list[int]


@dataclass(frozen=True)
class _SelectedLinks:
    """What the commit makes of one linkage."""

    report: LinkReport
    part: Part | None = None  # None if the dataset has it already.
    quads_meant_to_go: int = 0
    has_other_rejections: bool = False  # Than at the last run. They keep clusters apart downstream.


def plan(context: Context[LinkSpec]) -> PlannedSearches:
    counts = [LinkageSearch(context, number, linkage).prepare() for number, linkage in enumerate(_linkages(context))]
    shards = [n * MOST_SHARDS + shard for n, total in enumerate(counts) if total > 1 for shard in range(total)]
    return PlannedSearches(shard_counts=counts, shards=shards)


def score(context: Context[LinkSpec]) -> None:
    number, shard = divmod(context.shard, MOST_SHARDS)
    findings = _staged(context, number)
    assert findings.state.rule
    scorer = Scorer(findings.state.rule, findings.sides)
    search = PairSearch(scorer, plan_search(scorer, twins=findings.twins()), findings.state.kept_each)
    score_shard(context, number, search, shard, context.result("plan", PlannedSearches).shard_counts[number])


def commit(context: Context[LinkSpec]) -> Outcome:
    build, found = context.build, _linkages(context)
    writer, counts = build.writer(), context.result("plan", PlannedSearches).shard_counts
    selected = [_select(context, writer, number, linkage, counts[number]) for number, linkage in enumerate(found)]
    for linkage in selected:
        context.counts.update(candidates=linkage.report.candidates, links=linkage.report.accepted)
        for remark in linkage.report.notes if linkage.report.doubt else linkage.report.remarks():
            context.progress.note(remark)
    outcome = build.finish(
        writer.finish([linkage.part for linkage in selected if linkage.part]),
        removed=build.fingerprints().keys() - {linkage.name for linkage in found},
        meant_to_go=sum(linkage.quads_meant_to_go for linkage in selected),
        wakes_readers=any(linkage.has_other_rejections for linkage in selected),
    )
    outcome["summary"] += _summary([linkage.report for linkage in selected])
    _verdicts(context).compact()
    return outcome


def _linkages(context: Context[LinkSpec]) -> list[Linkage]:
    found = linkages(context.spec.model, context.spec.document, context.settings.project)
    return [with_stand_ins(linkage, context.stand_ins) for linkage in found] if context.stand_ins else found


def _verdicts(context: Context[LinkSpec]) -> Verdicts:
    return Verdicts(context.storage, context.spec.name)


def _staged(context: Context[LinkSpec], number: int) -> LinkFindings:
    return LinkFindings(context.staged(f"{number}/state.json", LinkageState), context.staging / str(number))


def _select(
    context: Context[LinkSpec], writer: PartWriter, number: int, linkage: Linkage, shards: int
) -> _SelectedLinks:
    """Apply limits and verdicts to a linkage's pairs, and write its quads and files if they differ from the last."""
    storage, selection = context.build.dataset.storage, linkage.selection
    previous = context.build.details(LinkageState).get(linkage.name)
    searched = (
        LinkFindings(previous, storage / previous.folder) if previous and not shards else _staged(context, number)
    )
    if doubt := searched.state.report.doubt:
        selection = replace(selection, accept=1.0)  # Every pair waits for a verdict.
    findings = LinkFindings(replace(searched.state, selection=selection), searched.storage)
    state, verdicts, reference = findings.state, findings.verdicts(_verdicts(context)), _reference(context, linkage)
    judgements = [content_sum(verdicts), None if reference is None else content_sum(reference)]
    part_fingerprint = fingerprint(state.search, state.lessons, selection, judgements)
    if previous and part_fingerprint == context.build.fingerprints()[linkage.name]:
        return _SelectedLinks(previous.report)

    if shards:
        pairs = pl.concat(context.staged_frame(f"{number}/pairs-{shard}.parquet") for shard in range(shards))
        check_size(pairs.height)
        candidates = sum(context.staged(f"{number}/candidates-{shard}.json", int) for shard in range(shards))
        state = replace(state, folder=f"_files/{uuid.uuid4().hex}", report=replace(state.report, candidates=candidates))
    else:
        pairs = findings.storage.get_frame(PAIRS_FILE)
    links = findings.links(pairs, verdicts)
    report = reports.completed(state.report, state.scoring, selection, findings.sides, links, reference)
    state = replace(state, links=f"_files/{uuid.uuid4().hex}.parquet", report=report)
    meant_to_go, has_other_rejections = 0, False
    if previous:
        has_other_rejections = not rejected_in(links).equals(rejected_in(storage.get_frame(previous.links)))
        meant_to_go = links_meant_to_go(storage, previous, state, verdicts)
        if not doubt:
            guard_links(context.guard, linkage, previous.report.accepted - meant_to_go, report)
    storage.put_frame(state.links, links)
    if shards:
        storage.put_frame(f"{state.folder}/{PAIRS_FILE}", pairs)
        for file in set(state.files) - {PAIRS_FILE}:
            storage.put(f"{state.folder}/{file}", findings.storage.get(file))
    held = None
    if doubt:
        name = context.spec.name
        held = f"{doubt}: judge the first pairs of `quadflow links {name} --band verify`, and run {name} again."
    else:
        writer.add(linkage.name, as_quads(links.filter(band=ACCEPTED), selection.predicate, selection.inverse))
    attachments = [state.links, *(f"{state.folder}/{file}" for file in state.files)]
    part = Part(linkage.name, part_fingerprint, state, attachments, held)
    return _SelectedLinks(report, part, 2 * meant_to_go if selection.inverse else meant_to_go, has_other_rejections)


def _reference(context: Context[LinkSpec], linkage: Linkage) -> pl.DataFrame | None:
    if not (reference := context.spec.model.reference):
        return None
    root = context.settings.project
    file = InputFile(reference.file, root / reference.file, reference.encoding)
    try:
        return read_judged(file, reference, [side.node for side in linkage.sides], root)
    except EncodingError as error:
        advice = f"Name its encoding, as in `reference: {{file: {reference.file}, encoding: windows-1252}}`."
        raise DataError(f"{error.finding} {advice}") from None


def _summary(found: list[LinkReport]) -> str:
    if any(report.doubt for report in found):
        return "; no links are committed"
    text = f"; {count(sum(report.accepted for report in found), 'link')}"
    for estimate in filter(None, (report.estimated_precision for report in found)):
        text += f" with an estimated precision of {estimate:.2f}"
    if verify := sum(report.verify for report in found):
        text += f", {verify:,} to verify"
    for quality in filter(None, (report.quality for report in found)):
        text += f"; precision {quality.precision:.3f}, recall {quality.recall:.3f}, F1 {quality.f1:.3f}"
    return text
