"""The arguments with which the evaluator asks for a pattern's solutions.

An operator passes a `Demand` down to the patterns inside it. It names the columns that are wanted, and carries what is
already known, such as the values of a variable, so that scans can read less.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import polars as pl

from quadflow.sparql.algebra import variables_in
from quadflow.sparql.engine.planner import ActiveGraph
from quadflow.sparql.engine.solutions import UNIT, keep, variables_of
from quadflow.sparql.keys import distinct


@dataclass(frozen=True)
class Demand:
    """The variables, graph and seed say which solutions are meant. The rest are hints, which only save work."""

    needed: frozenset[str]
    graph: ActiveGraph = None
    # Distinct rows of values for some variables, with no nulls. The pattern is evaluated as if once for each row with
    # those values put in, and each solution has its row's values. EXISTS, LATERAL and GRAPH ?g work by this.
    seed: pl.DataFrame = field(default_factory=lambda: UNIT)
    # A solution that binds one of these variables to another term is of no use.
    known: Mapping[str, pl.Series] = field(default_factory=dict)
    anchored: frozenset[str] = frozenset()  # Variables that will be joined with nodes of the graph.
    limit: int | None = None  # Solutions after so many are of no use.
    ignores_repeats: bool = False

    def needing(self, *names: frozenset[str] | tuple[str, ...]) -> "Demand":
        return replace(self, needed=self.needed.union(*names))

    def narrowed_to(self, names: frozenset[str]) -> "Demand":
        """For a pattern that sees only these variables."""
        names |= variables_in(self.graph or "")
        seed = self.seed if names.issuperset(self.seed.columns) else distinct(keep(self.seed, names))
        known = {name: terms for name, terms in self.known.items() if name in names}
        return replace(self, needed=self.needed & names, seed=seed, known=known)

    def knowing(self, frame: pl.DataFrame) -> "Demand":
        """With the knowledge that only solutions that fit this frame are of use."""
        known = dict(self.known)
        for name in variables_of(frame):
            if not frame[name].has_nulls() and (name not in known or frame.height < len(known[name])):
                known[name] = frame[name]
        return replace(self, known=known)

    def for_all(self, *names: frozenset[str] | tuple[str, ...]) -> "Demand":
        """For all the solutions of a pattern in the same place, without the hints."""
        return Demand(frozenset(self.seed.columns).union(*names), self.graph, self.seed)
