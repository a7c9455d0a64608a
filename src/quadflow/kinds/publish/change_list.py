"""What a run would add and remove, as text for a dry run and for whoever has to approve it."""

from collections import defaultdict

from quadflow.core.messages import count
from quadflow.kinds.publish.ledger import Ledger
from quadflow.kinds.publish.snapshot import MERGED, Snapshot, View, data_fingerprint
from quadflow.kinds.publish.spec import PublishSpec, TargetSpec
from quadflow.rdf.sorting import sorted_quads
from quadflow.rdf.spelling import lines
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
    shown: dict[str, list[str]] = {"-": [], "+": []}
    for changes in sorted_quads(after.changes(before, view)):
        for sign, texts in shown.items():
            found = changes.filter(added=sign == "+")
            totals[sign] += found.height
            texts += (f"{sign} {_cut(line)}" for line in lines(found.head(most - len(texts)), graphs=True))
    for sign, texts in shown.items():
        if totals[sign] > most:
            texts.append(f"{sign} ... and {totals[sign] - most:,} more")
    title = f"{names}: {count(totals['+'], 'triple')} to add, {totals['-']:,} to remove"
    return "\n".join([title + ("" if before else " (nothing earlier to compare with)"), *shown["-"], *shown["+"]])


def _cut(line: str) -> str:
    return line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}..."
