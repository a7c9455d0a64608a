"""The tables for all lookups of some rules, with those that search the very dataset that the rules build.

Such a lookup must not find a node whose record `skip-record` leaves out. A record can be left out because one of
its lookups fails, and so on down a chain of any length, across files. Mapping again until nothing changes would take
a pass for each link. Instead, one more pass notes which record needs which key, and the losses are followed in memory.
"""

from collections.abc import Callable, Iterable, Sequence

import polars as pl

from quadflow.mapping.engine.indexes import Indexes, build_index, key_text
from quadflow.mapping.model import Index, PatternIndex, Rule, find, uses_index
from quadflow.mapping.run import IndexSink, Sink
from quadflow.rdf.vocabulary import RDF_TYPE

# Puts one import's quads into a sink, by `map_import(job, sink, indexes)` or by `sink.add`.
Load = Callable[[Sink, Indexes | None], object]

_STATEMENT = ["s", "p", "text"]


def build_indexes(
    rules: Sequence[Rule], loads: Sequence[Load], stored: Callable[[Index], Iterable[pl.DataFrame]]
) -> dict[Index, pl.DataFrame]:
    """A table for each index of the rules, in the order of their first use.

    `stored` gives the quads to search in an index that names its datasets. Every other index is made from `loads`,
    each of which is called once or twice. It has every value that any of them gives, before conflicts are settled.
    """
    indexes = list(dict.fromkeys(find(Index, list(rules))))
    inward = [index for index in indexes if index.dataset is None]
    sinks = _loaded(loads, inward, None) if inward else []
    made = [quads for sink in sinks for quads in sink.statements]
    tables = {index: build_index(index, stored(index) if index.dataset else made) for index in indexes}
    # A SemTK row makes the node that it does not find, so a skipped row takes nothing from the others.
    at_risk = [index for index in inward if not isinstance(index, PatternIndex)]
    if at_risk and any(rule.on_error == "skip-record" and uses_index(rule) for rule in rules):
        probes = _loaded(loads, [], tables)
        if any(len(records) for probe in probes for records in probe.skipped):
            tables |= _with_losses({index: tables[index] for index in at_risk}, sinks, probes)
    return tables


def _loaded(loads: Sequence[Load], wanted: list[Index], tables: Indexes | None) -> list[IndexSink]:
    sinks = [IndexSink(wanted) for _ in loads]
    for load, sink in zip(loads, sinks, strict=True):
        load(sink, tables)
    return sinks


class _Dependencies:
    """Things, numbered from 0, each of which is lost when all, or any, of the things that it needs are lost."""

    def __init__(self) -> None:
        self._size = 0
        self._edges: list[pl.DataFrame] = []

    def add(self, count: int) -> int:
        """Make room for more things. Returns the number of the first."""
        self._size += count
        return self._size - count

    def need(self, things: pl.Series, needed: pl.Series, *, one_is_enough: bool) -> None:
        edges = pl.DataFrame({"thing": things, "needed": needed}).cast(pl.Int64)
        self._edges.append(edges.with_columns(one_is_enough=one_is_enough))

    def lost_with(self, first: pl.Series) -> pl.Series:
        """For each thing, whether it is lost once these are. Each edge is followed at most once."""
        import numpy as np  # Slow to import, and few mappings get here.

        edges = pl.concat(self._edges).sort("needed")
        alternatives = np.bincount(edges.filter("one_is_enough")["thing"].to_numpy(), minlength=self._size)
        lives = np.maximum(alternatives, 1)
        starts = np.searchsorted(edges["needed"].to_numpy(), np.arange(self._size + 1))
        dependents = edges["thing"].to_numpy()
        lives[first.to_numpy()] = 0
        pending = first.unique().to_list()
        while pending:
            lost = pending.pop()
            for thing in dependents[starts[lost] : starts[lost + 1]].tolist():
                lives[thing] -= 1
                if lives[thing] == 0:
                    pending.append(thing)
        return pl.Series(lives <= 0)


def _with_losses(tables: Indexes, sinks: list[IndexSink], probes: list[IndexSink]) -> dict[Index, pl.DataFrame]:
    """The tables with `is_skipped` set.

    A record needs its keys, a key one of its rows, a row its statements, and a statement one record that makes it.
    """
    graph = _Dependencies()
    no_record = graph.add(1)  # The maker of what RDF files and held parts state, which is never lost.
    firsts = [graph.add(max(sink.size, probe.size)) for sink, probe in zip(sinks, probes, strict=True)]
    made = pl.concat(
        quads.select("s", "p", text=key_text(pl.col("o")), record=(pl.col("record") + first).fill_null(no_record))
        for sink, first in zip(sinks, firsts, strict=True)
        for quads in sink.statements
    )
    statements = made.select(_STATEMENT).unique()
    statements = statements.with_row_index("statement", graph.add(statements.height))
    makers = made.join(statements, on=_STATEMENT)
    graph.need(makers["statement"], makers["record"], one_is_enough=True)
    first_rows, first_keys = {}, {}
    for index, table in tables.items():
        first_rows[index], first_keys[index] = graph.add(table.height), graph.add(table.height)
        rows = table.with_row_index("row", first_rows[index])
        for stated in _statements_of(index, rows):
            needed = stated.join(statements, on=_STATEMENT)
            graph.need(needed["row"], needed["statement"], one_is_enough=False)
        graph.need(rows["key"] + first_keys[index], rows["row"], one_is_enough=True)
    skipped = []
    for probe, first in zip(probes, firsts, strict=True):
        skipped += [records + first for records in probe.skipped]
        for index, needs in probe.needs:
            if index in tables:
                graph.need(needs["record"] + first, needs["key"] + first_keys[index], one_is_enough=False)
    is_lost = graph.lost_with(pl.concat(skipped))
    return {
        index: table.with_columns(is_skipped=is_lost.slice(first_rows[index], table.height))
        for index, table in tables.items()
    }


def _statements_of(index: Index, rows: pl.DataFrame) -> list[pl.DataFrame]:
    """The statements that put each row into an index's table."""
    stated = [
        rows.select("row", s="node", p=pl.lit(f"<{iri}>"), text=str(number))
        for number, iri in enumerate(index.properties)
    ]
    if index.cls:
        stated.append(rows.select("row", s="node", p=pl.lit(RDF_TYPE), text=pl.lit(index.cls)))
    return stated
