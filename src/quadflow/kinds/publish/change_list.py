"""What a run would add and remove, as text for a dry run and for whoever has to approve it."""

from collections import defaultdict

import polars as pl

from quadflow.core.messages import count, cut
from quadflow.kinds.publish.ledger import Ledger
from quadflow.kinds.publish.snapshot import MERGED, Snapshot, View, data_fingerprint
from quadflow.kinds.publish.spec import PublishSpec, TargetSpec
from quadflow.rdf.spelling import QUAD_SCHEMA, lines
from quadflow.runtime.context import Context

_LONGEST_LINE = 1_000


def list_changes(context: Context[PublishSpec], ledger: Ledger, snapshot: Snapshot, most: int) -> str:
    """Each target's difference from its last success, with at most so many lines of each sign."""
    alike: dict[tuple[str, View], list[TargetSpec]] = defaultdict(list)
    for target in context.spec.model.to:
        view = View.of(target) if target.keeps_graphs else MERGED
        alike[data_fingerprint(ledger.published(target)), view].append(target)
    sections = []
    for (published, view), targets in alike.items():
        if published != snapshot.fingerprint:
            before = Snapshot.earlier(context, ledger.published(targets[0]))
            sections.append(_section(", ".join(map(str, targets)), before, snapshot, view, most))
    return "\n\n".join(sections)


def _section(names: str, before: Snapshot | None, after: Snapshot, view: View, most: int) -> str:
    totals = {"-": 0, "+": 0}
    firsts = dict.fromkeys(totals, pl.DataFrame(schema=QUAD_SCHEMA))
    if before or view.keeps_graphs:
        for changes in after.changes(before, view):
            for sign in totals:
                found = changes.filter(added=sign == "+")
                totals[sign] += found.height
                firsts[sign] = _firsts(firsts[sign], found, most)
    else:  # Everything is new, so nothing has to be compared.
        totals["+"] = after.count_triples()
        for quads in after.frames("Listing"):
            firsts["+"] = _firsts(firsts["+"], view.place(quads), most)
    title = f"{names}: {count(totals['+'], 'triple')} to add, {totals['-']:,} to remove"
    texts = [title + ("" if before else " (nothing earlier to compare with)")]
    for sign, quads in firsts.items():
        texts += (f"{sign} {cut(line, _LONGEST_LINE)}" for line in lines(quads, graphs=True))
        if totals[sign] > most:
            texts.append(f"{sign} ... and {totals[sign] - most:,} more")
    return "\n".join(texts)


def _firsts(so_far: pl.DataFrame, more: pl.DataFrame, most: int) -> pl.DataFrame:
    """The first quads in the order of their lines. Sorting them all would take as long as publishing them."""
    if so_far.height == most:
        more = more.filter(pl.col("s") <= so_far["s"][-1])
    return pl.concat([so_far, more.select(so_far.columns)]).unique().sort("s", "p", "o", "g").head(most)
