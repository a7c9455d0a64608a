"""The graph that lives for one query. It is in memory only, so not even a kill leaves anything behind."""

from collections.abc import Collection, Iterable, Sequence

import polars as pl
from pyoxigraph import QuerySolutions, RdfFormat, Store, parse

from quadflow.datasets.version import Quads
from quadflow.federation.planner.facts import Facts
from quadflow.query.loading import load
from quadflow.rdf.spelling import QUAD_COLUMNS

Triple = tuple[str, str, str]  # In N-Triples spelling.


def ntriples(triples: Iterable[Triple]) -> str:
    return "".join(f"{s} {p} {o} .\n" for s, p, o in triples)


class QueryGraph:
    def __init__(self, sources: Sequence[Quads] = (), *, named_graphs: bool = False) -> None:
        self.store = Store()
        self._sources = sources
        self._named_graphs = named_graphs
        self._loaded: set[str] | None = set()

    def need(self, predicates: Collection[str] | None) -> None:
        """Load the datasets' statements with these predicates, or else all."""
        if self._loaded is None or (predicates is not None and self._loaded.issuperset(predicates)):
            return
        is_new = ~pl.col("p").is_in(list(self._loaded))
        if predicates is not None:
            is_new &= pl.col("p").is_in(list(predicates))
        for source in self._sources:
            for quads in source.frames(QUAD_COLUMNS):
                self.load(quads.filter(is_new))
        self._loaded = None if predicates is None else {*self._loaded, *predicates}

    def load(self, quads: pl.DataFrame) -> None:

        load(self.store, quads, named_graphs=self._named_graphs)

    def add(self, triples: Iterable[Triple], predicates: Collection[str] | None) -> None:
        """Those with the predicates, or else all."""
        wanted = (own for own in triples if predicates is None or own[1] in predicates)
        self.store.bulk_extend(parse(ntriples(wanted), RdfFormat.N_TRIPLES, lenient=True))

    def holds(self, patterns: Facts | str) -> bool:
        return bool(self.store.query(f"ASK {{ {patterns} }}"))

    def select(self, query: str) -> QuerySolutions:
        solutions = self.store.query(query)
        assert isinstance(solutions, QuerySolutions)
        return solutions

    def values(self, variable: str, facts: Facts) -> set[str]:
        return {str(row[0]) for row in self.select(f"SELECT DISTINCT {variable} {{ {facts.around([variable])} }}")}
