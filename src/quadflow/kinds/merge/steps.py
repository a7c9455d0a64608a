"""The one step of a merge run. Any link can rename any node, so the whole dataset is one part."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import polars as pl

from quadflow.core.messages import listing, suggest
from quadflow.core.parallel import one_ahead
from quadflow.datasets.writer import FILE_ROWS, Part
from quadflow.kinds.merge.clusters import Clusters
from quadflow.kinds.merge.report import MergeReport
from quadflow.kinds.merge.spec import MergeSpec
from quadflow.kinds.merge.statements import Merger
from quadflow.runtime.context import Context
from quadflow.runtime.guard import GUARDED_QUADS
from quadflow.sparql.notation import Notation
from quadflow.specs.plan import Outcome

_PART = "merged"
_MOST_EXAMPLES = 20


def merge(context: Context[MergeSpec]) -> Outcome:
    build, spec = context.build, context.spec.model
    sources = {name: context.read(name) for name in context.spec.plan.reads}
    # Not `depend_on`, which would miss a rejected pair: that changes no statement.
    fingerprint = build.fingerprint(
        [[sources[name].data_id for name in names] for names in (spec.datasets, spec.links)],
        [spec.datasets, spec.links, spec.predicate, spec.choices, spec.max_cluster_size, spec.graph, spec.prefixes],
    )
    report = previous = build.details(MergeReport).get(_PART)
    writer, parts = build.writer(), []
    if report is None or build.fingerprints()[_PART] != fingerprint:
        merger = Merger(spec, sources)
        report = _report(merger)
        if previous:
            _guard_links(context, previous, report)
        with context.progress.bar("Merging", merger.predicates.total()) as advance:
            for quads in one_ahead(merger.quads(advance)):
                for piece in quads.iter_slices(FILE_ROWS):
                    writer.add(_PART, piece)
        parts.append(Part(_PART, fingerprint, report))
    for remark in report.remarks():
        context.progress.note(remark)
    outcome = build.finish(writer.finish(parts))
    outcome["summary"] += f"; {report.summary}"
    return outcome


def _guard_links(context: Context[MergeSpec], previous: MergeReport, report: MergeReport) -> None:
    """When links no longer fit the datasets' IRIs, nodes fall apart and the dataset grows, which its guard allows.

    Links that are gone were guarded where they are made.
    """
    expected = previous.present * min(report.linked / max(previous.linked, 1), 1)
    context.guard.check(
        f"The union of {listing(context.spec.model.datasets)}",
        int(expected),
        report.present,
        "linked entities",
        guarded_from=GUARDED_QUADS,
        made_from=context.spec.plan.reads,
    )


def _report(merger: Merger) -> MergeReport:
    clusters, show = merger.clusters, Notation(merger.spec.all_prefixes)
    nodes = int(np.count_nonzero(np.bincount(clusters.node) > 1))
    known = sorted(map(show, merger.predicates))
    return MergeReport(
        linked=len(clusters.cluster),
        present=int(clusters.is_present.sum()),
        nodes=nodes,
        members=nodes + clusters.renamed.height,
        apart=len(np.unique(clusters.cluster[clusters.is_apart])),
        examples=tuple(islice(_kept_apart(clusters, show), _MOST_EXAMPLES)),
        unused_choices=tuple(
            f"`choose` names {show(predicate)}, which the datasets lack.{suggest(show(predicate), known)}"
            for predicate in merger.spec.choices
            if predicate not in merger.predicates
        ),
    )


def _kept_apart(clusters: Clusters, show: Notation) -> Iterator[str]:
    """A sentence on each cluster that stays apart, with where to look for the wrong link. The largest come first."""
    terms = clusters.entities.terms
    if clusters.is_too_large.any():
        links = np.bincount(np.concatenate(clusters.links))
        members = pl.DataFrame({"cluster": clusters.cluster, "term": terms, "links": links})
        hubs = members.filter(clusters.is_too_large).sort("links", "term", descending=[True, False])
        large = hubs.group_by("cluster").agg(pl.len(), pl.first("term", "links")).drop("cluster")
        for size, hub, count in large.sort("len", "term", descending=[True, False]).iter_rows():
            yield f"{size:,} entities are more than `max_cluster_size`. {show(hub)} has the most links, {count:,}."
    a, b = clusters.rejected
    pairs = pl.DataFrame({"a": a, "b": b, "cluster": clusters.cluster[a], "s": terms.gather(a), "o": terms.gather(b)})
    pairs = pairs.filter(~clusters.is_too_large[a]).sort("s", "o").unique("cluster", keep="first", maintain_order=True)
    for start, end in pairs.select("a", "b").iter_rows():
        first, *between, last = map(show, terms.gather(clusters.path(start, end)))
        way = f"through {listing(between, 8)}" if between else "directly"
        yield f"{first} and {last} are known to differ, but are linked {way}."
