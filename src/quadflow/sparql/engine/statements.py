"""The statements of a query's dataset, found by what their terms may be."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import cast

import polars as pl

from quadflow.core.columns import repeated
from quadflow.sparql.algebra import Graphs, Term
from quadflow.sparql.engine.cache import Cache, FileSource, PredicateTable
from quadflow.sparql.engine.solutions import as_terms, collect, is_among
from quadflow.sparql.engine.sources import Source, read
from quadflow.sparql.functions.column import Column
from quadflow.sparql.keys import distinct
from quadflow.sparql.limits import Memory

_BATCH_ROWS = 200_000
_READ_BYTES_PER_ROW = 150
_PARSED_SHARE = 0.1  # All of a predicate's values are parsed and kept, for a query that needs this share of them.
_FEW_TERMS = 1_000  # A scan gets no longer list to look for, as Polars would index it anew for each row group.


def one(term: Term) -> pl.Series:
    return pl.Series([term], dtype=pl.String)


class Statements:
    """The set union of some sources. It serves one query."""

    def __init__(self, sources: Sequence[Source], graphs: Graphs | None, cache: Cache | None, memory: Memory) -> None:
        self._sources, self._graphs, self._memory = sources, graphs, memory
        self._cache = cache if all(isinstance(source, FileSource) for source in sources) else None
        self._reader = object()
        self._tables: dict[Term, PredicateTable] = {}
        self._graph_names: pl.Series | None = None
        self.counts: Counter[Term] = Counter()
        for source in sources:
            self.counts.update(source.predicates)

    def matching(
        self,
        allowed: Mapping[str, pl.Series],
        *,
        in_named_graphs: bool = False,
        but_predicates: Collection[Term] = (),
        limit: int | None = None,
    ) -> Iterator[pl.DataFrame]:
        """The statements whose g, s, p and o are among those allowed, each once, in pieces.

        They are in the order of their predicates, and in one order with or without a cache.
        After `limit` rows, some may be left out.
        """
        allowed = dict(allowed)
        chosen = set(as_terms(allowed.pop("p").unique())) if "p" in allowed else self.counts.keys()
        predicates = sorted(name for name in chosen if self.counts[name] and name not in but_predicates)
        if self._graphs:
            graphs = pl.Series(self._graphs.named if in_named_graphs else self._graphs.default, dtype=pl.String)
            allowed["g"] = graphs.filter(is_among(graphs, allowed["g"])) if "g" in allowed else graphs
        columns = ["g", "s", "p", "o"] if in_named_graphs else ["s", "p", "o"]
        if not predicates or any(terms.is_empty() for terms in allowed.values()):
            yield pl.DataFrame(schema=dict.fromkeys(columns, pl.String))
            return
        is_lookup = any(len(terms) <= _FEW_TERMS for position, terms in allowed.items() if position != "g")
        for batch in [predicates] if is_lookup else self._batches(predicates, limit):
            cached = self._from_cache(batch, allowed, columns)
            yield self._from_files(batch, allowed, columns, limit, is_lookup) if cached is None else cached

    def parsed(self, predicate: Term, terms: pl.Series) -> Column | None:
        """The values that the cache keeps for a column of solutions, if it holds only objects of the predicate."""
        table = self._tables.get(predicate)
        if not (self._cache and table and terms.dtype == table.rows["o"].dtype):
            return None
        objects = self._cache.objects(table) if len(terms) > _PARSED_SHARE * table.rows.height else None
        return objects.at(terms.to_physical()) if objects else None

    def graph_names(self, allowed: pl.Series | None = None) -> pl.Series:
        if self._graph_names is None:
            if self._graphs or not self._sources:
                self._graph_names = pl.Series(self._graphs.named if self._graphs else [], dtype=pl.String)
            else:
                graphs = pl.concat([source.scan().select("g") for source in self._sources])
                self._graph_names = read(graphs.drop_nulls().unique()).to_series()
            self._graph_names = self._graph_names.unique().sort()
        names = self._graph_names
        return names if allowed is None else names.filter(is_among(names, allowed))

    def nodes(self, among: pl.Series | None, graphs: Mapping[str, pl.Series], in_named_graphs: bool) -> pl.DataFrame:
        """The subjects and objects as the column s, each once for each graph."""
        columns = ["g"] if in_named_graphs else []

        def ends() -> Iterator[pl.DataFrame]:
            for position in "so":
                allowed = graphs if among is None else {**graphs, position: among}
                for rows in self.matching(allowed, in_named_graphs=in_named_graphs):
                    yield distinct(rows.select(*columns, s=position))

        return distinct(collect(ends(), self._memory, "all the nodes, which a path of length zero matches,"))

    def _batches(self, predicates: list[Term], limit: int | None) -> Iterator[list[Term]]:
        """Small predicates are read together, and large ones alone so that unwanted columns are freed in between."""
        most = _BATCH_ROWS if limit is None else min(limit, _BATCH_ROWS)
        batch: list[Term] = []
        rows = 0
        for predicate in predicates:
            if batch and rows + self.counts[predicate] > most:
                yield batch
                batch, rows, most = [], 0, min(4 * most, _BATCH_ROWS)
            batch.append(predicate)
            rows += self.counts[predicate]
        yield batch

    def _from_cache(
        self, predicates: list[Term], allowed: Mapping[str, pl.Series], columns: list[str]
    ) -> pl.DataFrame | None:
        has_graphs = "g" in columns or "g" in allowed
        sources = cast(Sequence[FileSource], self._sources)
        tables = self._cache.tables(sources, predicates, has_graphs, self._reader) if self._cache else None
        if tables is None:
            return None
        self._tables.update(zip(predicates, tables, strict=True))
        if "s" in allowed and len(allowed["s"]) == 1:
            subject = as_terms(allowed["s"])[0]
            rows = pl.concat(table.around(subject) for table in tables)
        else:
            rows = pl.concat(table.rows for table in tables)
        rows = _among(rows, allowed)
        return rows if rows.columns == columns else distinct(rows.select(columns))

    def _from_files(
        self,
        predicates: list[Term],
        allowed: Mapping[str, pl.Series],
        columns: list[str],
        limit: int | None,
        is_lookup: bool,
    ) -> pl.DataFrame:
        holders = [source for source in self._sources if any(name in source.predicates for name in predicates)]
        scan = pl.concat([source.scan(predicates).select("g", "s", "p", "o") for source in holders])
        long_lists = {position: terms for position, terms in allowed.items() if len(terms) > _FEW_TERMS}
        for position in allowed.keys() - long_lists.keys():
            texts, column = as_terms(allowed[position]).unique(), pl.col(position)
            scan = scan.filter(column == texts[0] if len(texts) == 1 else column.is_in(texts.implode()))
        if "g" in columns:
            scan = scan.drop_nulls("g")
        wanted = [name for name in columns if name != "p" or len(predicates) > 1]
        scan = scan.select(list(dict.fromkeys([*wanted, *long_lists])))

        def rows_of(rows: pl.LazyFrame) -> pl.DataFrame:
            return distinct(_among(read(rows), long_lists).select(wanted))

        if len(predicates) > 1:
            return rows_of(scan).sort(pl.col("p").cast(pl.Enum(predicates)), maintain_order=True)
        if limit is None or (rows := rows_of(scan.head(2 * limit))).height < limit:
            if not is_lookup:
                size = self.counts[predicates[0]]
                self._memory.reserve(size * _READ_BYTES_PER_ROW, f"{size:,} statements of {predicates[0]}")
            rows = rows_of(scan)
        return rows.with_columns(p=repeated(predicates[0], rows.height)).select(columns)


def _among(rows: pl.DataFrame, allowed: Mapping[str, pl.Series]) -> pl.DataFrame:
    for position, terms in sorted(allowed.items(), key=lambda item: len(item[1])):
        rows = rows.filter(is_among(rows[position], terms))
    return rows
