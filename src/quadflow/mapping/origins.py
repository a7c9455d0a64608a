"""Which records and rules make some statements."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import polars as pl

from quadflow.mapping.engine.statements import RecordTrace
from quadflow.mapping.model import Collection as RdfList
from quadflow.mapping.model import Rule, Statement, constant_of, find
from quadflow.mapping.run import IndexSink
from quadflow.rdf.vocabulary import RDF

Terms = tuple[str, str, str]


@dataclass(frozen=True)
class Making:
    """The records of one batch from which one rule makes a statement."""

    terms: Terms
    graph: str | None
    rule: Rule | None  # None if the file is RDF.
    numbers: list[int]  # As the file's reader counts them.


class OriginSink(IndexSink):
    """Notes where the wanted statements come from. As an `IndexSink`, it is told each quad's record."""

    def __init__(self, wanted: Collection[Terms]) -> None:
        self._wanted = pl.DataFrame(list(wanted), dict.fromkeys("spo", pl.String), orient="row")
        self.discard()

    def add(self, quads: pl.DataFrame, trace: RecordTrace | None = None) -> None:
        rows = quads.with_row_index("position").filter(pl.col("s").is_in(self._wanted["s"].implode()))
        rows = rows.join(self._wanted, on=list("spo"), how="semi", maintain_order="left")
        if trace:
            numbers = trace.numbers.gather(trace.records.gather(rows["position"]) - trace.end + len(trace.numbers))
            ends = pl.Series([size for _, size in trace.rules], dtype=pl.UInt32).cum_sum()
            rows = rows.with_columns(number=numbers, rule=ends.search_sorted(rows["position"], side="right"))
        else:
            rows = rows.with_columns(number=pl.col("position") + self.size + 1, rule=None)
        self.size += quads.height
        groups = rows.group_by("s", "p", "o", "g", "rule", maintain_order=True).agg("number")
        for subject, predicate, value, graph, rule, found in groups.iter_rows():
            self.makings.append(
                Making((subject, predicate, value), graph, trace.rules[rule][0] if trace else None, found)
            )

    def discard(self) -> None:
        self.makings: list[Making] = []
        self.size = 0


def may_state(statements: Iterable[Statement], predicate: str) -> bool:
    """Whether some of a rule's statements can have this term as their predicate, whatever the records hold."""
    for statement in statements:
        if predicate.startswith(f"<{RDF}") and (statement.annotations or any(find(RdfList, statement))):
            return True
        if any(
            constant_of(each.predicate.text) in (None, predicate[1:-1]) for each in (statement, *statement.annotations)
        ):
            return True
    return False
