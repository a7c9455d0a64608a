"""Scores every pair of a link spec's last run in full, with no filter and no shortcut, and prints the links."""

import sys

from quadflow.cli.workspace import TerminalWorkspace
from quadflow.kinds.link.review import Review
from quadflow.linking.engine.conditions import ALWAYS
from quadflow.linking.engine.planner import SearchPlan
from quadflow.linking.engine.scorer import Scorer
from quadflow.linking.engine.search import PairSearch
from quadflow.linking.engine.twins import Twins

findings = Review(TerminalWorkspace().catalog, sys.argv[1]).findings()
sources, targets = findings.sides
scorer = Scorer(findings.state.rule, findings.sides)
search = PairSearch(scorer, SearchPlan(ALWAYS, None, 0, "", Twins.none(scorer.sizes)))
for i, j, _ in search.run(range(len(sources))).pairs.iter_rows():
    print(f"<{sources.iris[i]}> <{findings.state.selection.predicate}> <{targets.iris[j]}> .")
