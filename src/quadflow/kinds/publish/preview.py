"""What a run would add and remove, for a dry run and for whoever has to approve it."""

from collections import defaultdict

import polars as pl

from quadflow.core.messages import count
from quadflow.kinds.publish.content import Content, View, identity
from quadflow.kinds.publish.ledger import Ledger
from quadflow.kinds.publish.spec import PublishSpec, TargetSpec
from quadflow.runtime.context import Context

_LONGEST_LINE = 1_000


def preview(context: Context[PublishSpec], content: Content, most: int) -> str:
    """Each target's difference from its last success, with at most so many lines of each sign."""
    ledger = Ledger(context)
    alike: dict[tuple[str, View], list[TargetSpec]] = defaultdict(list)
    for target in context.spec.model.to:
        view = View.of(target) if target.keeps_graphs else View(keeps_graphs=False)
        alike[identity(ledger.record(target).get("content") or {}), view].append(target)
    sections = []
    for (before_id, view), targets in alike.items():
        if before_id != content.id:
            before = Content.earlier(context, ledger.record(targets[0]).get("content"))
            sections.append(_section(", ".join(map(str, targets)), before, content, view, most))
    return "\n\n".join(sections)


def _section(names: str, before: Content | None, after: Content, view: View, most: int) -> str:
    totals = {"-": 0, "+": 0}
    shown: dict[str, list[str]] = {"-": [], "+": []}
    for changes in after.changes(before, view):
        for sign, lines in shown.items():
            found = changes.filter(pl.col("added") == (sign == "+"))["line"]
            totals[sign] += len(found)
            lines += (f"{sign} {_cut(line)}" for line in found.head(most - len(lines)))
    for sign, lines in shown.items():
        if totals[sign] > most:
            lines.append(f"{sign} ... and {totals[sign] - most:,} more")
    title = f"{names}: {count(totals['+'], 'triple')} to add, {totals['-']:,} to remove"
    return "\n".join([title + ("" if before else " (nothing earlier to compare with)"), *shown["-"], *shown["+"]])


def _cut(line: str) -> str:
    return line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}..."
