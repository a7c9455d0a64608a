"""The stated and inferred statements, kept by relation. What does not fit in memory lies in scratch files."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import polars as pl

from quadflow.inference.rules import ANY, NEW, Relation
from quadflow.rdf.vocabulary import RDF_TYPE
from quadflow.sparql.algebra import Pattern, Term, predicates_of
from quadflow.sparql.engine.joins import has_match
from quadflow.sparql.engine.sources import Source, read
from quadflow.sparql.keys import numbered

# Beside its subject and object, a row has the step that added it and the number of the rule that made it.
STEP, MAKER = pl.col("step"), pl.col("maker")
IS_INFERRED = STEP > 0
_STATED = pl.lit(0, pl.UInt32).alias("step"), pl.lit(0, pl.UInt32).alias("maker")
_NO_ROWS = pl.DataFrame(schema={"s": pl.String, "o": pl.String, "step": pl.UInt32, "maker": pl.UInt32})

ROWS_IN_MEMORY = 3_000_000
COPIED_ROWS = 100_000  # The statements of a larger predicate are read from their datasets each time.
_FILE_ROWS = 1_000_000
_MOST_CHUNKS = 32


@dataclass
class _Table:
    size: int = 0
    in_memory: pl.DataFrame = field(default_factory=lambda: _NO_ROWS)
    files: list[Path] = field(default_factory=list)
    uncopied: pl.LazyFrame | None = None
    last_steps: dict[int, int] = field(default_factory=dict)  # By maker.

    def scan(self) -> pl.LazyFrame:
        scans = [self.in_memory.lazy()]
        if self.files:
            scans.append(pl.scan_parquet(self.files, glob=False))
        if self.uncopied is not None:
            scans.append(self.uncopied)
        return pl.concat(scans)


class View:
    """Some of the facts, as a source for the SPARQL engine."""

    def __init__(self) -> None:
        self.predicates: Counter[Term] = Counter()
        self._scans: dict[Term, list[pl.LazyFrame]] = defaultdict(list)

    def add(self, predicate: Term, rows: pl.LazyFrame, size: int) -> None:
        self.predicates[predicate] += size
        self._scans[predicate].append(rows)

    def scan(self, predicates: Collection[str] | None = None) -> pl.LazyFrame:
        def quads(predicate: Term, rows: pl.LazyFrame) -> pl.LazyFrame:
            return rows.select(pl.lit(None, pl.String).alias("g"), "s", pl.lit(predicate).alias("p"), "o")

        names = self._scans if predicates is None else predicates
        scans = [quads(name, rows) for name in names for rows in self._scans.get(name, [])]
        return pl.concat(scans) if scans else quads(NEW, _NO_ROWS.lazy())


class Facts:
    def __init__(self, stated: Sequence[Source], folder: Path) -> None:
        self.step = 0
        self._stated, self._folder = stated, folder
        self._stated_sizes: Counter[Term] = Counter()
        for source in stated:
            self._stated_sizes.update(source.predicates)
        self._tables: dict[Relation, _Table] = {}
        self._rows_in_memory = 0
        self._file_numbers = count()

    def load_classes(self, relations: Iterable[Relation]) -> None:
        """Read the members of classes in one pass, as a pass for each class would take too long."""
        classes = {relation.cls for relation in relations if relation.cls and relation not in self._tables}
        self._tables.update({Relation(RDF_TYPE, cls): _Table() for cls in classes})
        if classes and self._stated_sizes[RDF_TYPE]:
            rows = read(self._stated_rows(RDF_TYPE).filter(pl.col("o").is_in(classes)))
            for members in rows.partition_by("o"):
                self._append(self._tables[Relation(RDF_TYPE, members["o"][0])], members)

    def size(self, relation: Relation) -> int:
        """The number of rows, in which a statement counts again each time that it was stated."""
        if not relation.is_single:
            stated = self._stated_sizes[relation.predicate] if relation.predicate else self._stated_sizes.total()
            return stated + sum(self._tables[single].size for single in self._inferred_in(relation))
        if relation.cls or relation in self._tables:
            return self._table(relation).size
        return self._stated_sizes[str(relation.predicate)]

    def rows(self, relation: Relation) -> pl.LazyFrame:
        """The rows of a single relation."""
        return self._table(relation).scan()

    def has_news(self, relation: Relation, since: int, ignored: Collection[int] = ()) -> bool:
        """Whether rules other than the ignored ones have added to the relation after a step."""
        return any(
            step > since and maker not in ignored
            for single in self._inferred_in(relation)
            for maker, step in self._tables[single].last_steps.items()
        )

    def sources(
        self,
        pattern: Pattern,
        relations: Collection[Relation],
        where: pl.Expr | None = None,
        news: tuple[Relation, int] | None = None,
    ) -> list[Source]:
        """What a pattern that reads these relations is evaluated on.

        `where` chooses among the inferred rows. With `news`, the predicate `NEW` has those of a relation after a step.
        """
        view = View()

        def chosen(relation: Relation) -> pl.LazyFrame:
            return self.rows(relation) if where is None else self.rows(relation).filter(where)

        if news:
            relation, since = news
            rows = read(pl.concat(chosen(single).filter(STEP.gt(since)) for single in self._inferred_in(relation)))
            view.add(NEW, rows.lazy(), rows.height)
        if predicates_of(pattern) is not None and all(relation.is_single for relation in relations):
            for relation in filter(self.size, relations):
                view.add(str(relation.predicate), chosen(relation), self.size(relation))
            return [view]
        for single in dict.fromkeys(single for relation in relations for single in self._inferred_in(relation)):
            view.add(str(single.predicate), chosen(single).filter(IS_INFERRED), self.size(single))
        return [*self._stated, view]

    def add(self, relation: Relation, rows: pl.DataFrame, *, may_repeat: bool) -> pl.DataFrame:
        """Add those rows of s, o and maker that a single relation lacks, as one step, and return them."""
        table, key = self._table(relation), ["s"] if relation.cls else ["s", "o"]
        if may_repeat:
            rows = rows.gather(numbered(rows[key]).firsts)
        if table.size:
            scan = table.scan().select(key)
            if rows.height * 4 < table.size:
                scan = scan.filter(pl.col("s").is_in(rows["s"].implode()))
            if (known := read(scan)).height:
                rows = rows.filter(~has_match(rows[key], known))
        if rows.height:
            self.step += 1
            table.last_steps.update(dict.fromkeys(rows["maker"].unique(), self.step))
            self._append(table, rows.select("s", "o", pl.lit(self.step, pl.UInt32).alias("step"), "maker"))
        return rows

    def inferred_relations(self) -> list[Relation]:
        return self._inferred_in(ANY)

    def inferred(self, relation: Relation) -> Iterator[pl.DataFrame]:
        """The inferred rows of a single relation, in pieces that fit in memory."""
        table = self._tables[relation]
        for file in table.files:
            yield pl.scan_parquet(file, glob=False).filter(IS_INFERRED).collect()
        yield table.in_memory.filter(IS_INFERRED)

    def _inferred_in(self, relation: Relation) -> list[Relation]:
        """The single relations within one to which rules have added."""
        candidates = [relation] if relation.is_single else filter(relation.covers, self._tables)
        return [single for single in candidates if single in self._tables and self._tables[single].last_steps]

    def _table(self, relation: Relation) -> _Table:
        if relation.cls:
            self.load_classes([relation])
        elif relation not in self._tables:
            predicate, table = str(relation.predicate), self._tables.setdefault(relation, _Table())
            if self._stated_sizes[predicate] > COPIED_ROWS:
                table.size, table.uncopied = self._stated_sizes[predicate], self._stated_rows(predicate)
            elif self._stated_sizes[predicate]:
                self._append(table, read(self._stated_rows(predicate)))
        return self._tables[relation]

    def _stated_rows(self, predicate: Term) -> pl.LazyFrame:
        return pl.concat(source.scan([predicate]).select("s", "o") for source in self._stated).with_columns(_STATED)

    def _append(self, table: _Table, rows: pl.DataFrame) -> None:
        table.in_memory = pl.concat([table.in_memory, rows])
        table.size += rows.height
        self._rows_in_memory += rows.height
        if self._rows_in_memory > ROWS_IN_MEMORY:
            self._spill()
        elif table.in_memory.n_chunks() > _MOST_CHUNKS:
            table.in_memory = table.in_memory.rechunk()

    def _spill(self) -> None:
        """Move the largest tables to files, until half of the room is free."""
        for table in sorted(self._tables.values(), key=lambda table: -table.in_memory.height):
            if self._rows_in_memory <= ROWS_IN_MEMORY // 2:
                break
            for piece in table.in_memory.iter_slices(_FILE_ROWS):
                table.files.append(self._folder / f"{next(self._file_numbers)}.parquet")
                piece.write_parquet(table.files[-1], compression="lz4")
            self._rows_in_memory -= table.in_memory.height
            table.in_memory = _NO_ROWS
