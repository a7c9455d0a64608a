"""The graph that one query sees: the datasets, and what its live sources have answered so far."""

from collections.abc import Sequence

import polars as pl

from quadflow.federation.planner.facts import Facts
from quadflow.sparql import algebra
from quadflow.sparql.algebra import Term, Variable
from quadflow.sparql.engine.answers import Answer, answer, solutions
from quadflow.sparql.engine.sources import FrameSource, Source

Statement = tuple[Term, Term, Term]


def as_frame(statements: Sequence[Statement]) -> pl.DataFrame:
    return pl.DataFrame(statements, schema=dict.fromkeys("spo", pl.String), orient="row")


class QueryGraph:
    """Live statements are in memory only, so not even a kill leaves any behind."""

    def __init__(self, datasets: Sequence[Source] = (), megabytes: int | None = None) -> None:
        self._megabytes = megabytes
        self._sources = list(datasets)

    def add(self, quads: pl.DataFrame) -> None:
        if quads.height:
            self._sources.append(FrameSource(quads))

    def has_predicate(self, predicate: Term) -> bool:
        return any(predicate in source.predicates for source in self._sources)

    def answer(self, query: algebra.Query) -> Answer:
        return answer(query, self._sources, megabytes=self._megabytes)

    def holds(self, facts: Facts) -> bool:
        return self.answer(algebra.Query("ASK", facts.as_algebra())) is True

    def rows(self, variables: Sequence[Variable], facts: Facts, most: int | None = None) -> pl.DataFrame:
        """The distinct solutions of the facts, with a column of terms for each variable."""
        pattern: algebra.Pattern = algebra.Distinct(
            algebra.Projection(facts.as_algebra(), tuple(dict.fromkeys(variables)))
        )
        return solutions(pattern if most is None else algebra.Slice(pattern, limit=most), self._sources)

    def values(self, variable: Variable, facts: Facts) -> set[Term]:
        return set(self.rows([variable], facts.around([variable])).to_series())
