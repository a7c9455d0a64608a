"""Scores every pair of a link spec's last run in full, with no filter and no shortcut, and prints the links."""

import sys

from quadflow.cli.workspace import Workspace
from quadflow.kinds.link.engine.conditions import ALWAYS
from quadflow.kinds.link.engine.planner import SearchPlan
from quadflow.kinds.link.engine.scoring import Scorer
from quadflow.kinds.link.engine.search import Search
from quadflow.kinds.link.review import Review

findings = Review(Workspace().catalog, sys.argv[1]).findings()
sources, targets = findings.sides
search = Search(Scorer(findings.record.rule, findings.sides), SearchPlan(ALWAYS, None, 0, ""))
for i, j, _ in search.run(range(len(sources))).pairs.iter_rows():
    print(f"<{sources.iris[i]}> <{findings.record.selection.predicate}> <{targets.iris[j]}> .")
