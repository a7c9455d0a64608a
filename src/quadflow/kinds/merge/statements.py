"""The statements of a merged dataset."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping

import polars as pl

from quadflow.core.messages import suggest
from quadflow.core.progress import Advance
from quadflow.datasets.version import Quads
from quadflow.errors import DataError
from quadflow.kinds.merge.choices import RECORD, Chooser
from quadflow.kinds.merge.clusters import Clusters
from quadflow.kinds.merge.spec import Latest, MergeSpec
from quadflow.rdf.spelling import QUAD_COLUMNS, QUAD_SCHEMA
from quadflow.rdf.vocabulary import OWL
from quadflow.sparql.engine.sources import read
from quadflow.sparql.keys import distinct
from quadflow.sparql.notation import Notation

SAME_AS = f"<{OWL}sameAs>"
# Rare predicates are read together, since each reading opens the files.
_BATCH_ROWS = 500_000
_HAS_BLANK_VALUE = pl.col("o").str.starts_with("_")


class Merger:
    def __init__(self, spec: MergeSpec, sources: Mapping[str, Quads]) -> None:
        self.spec = spec
        self.datasets = [sources[name] for name in spec.datasets]
        self.clusters = Clusters.find(spec, sources)
        self.predicates: Counter[str] = sum((Counter(source.predicates) for source in self.datasets), Counter())
        self._show = Notation(spec.all_prefixes)
        self._last_subjects = self._last_nodes = pl.Series(dtype=pl.String)

    def quads(self, advance: Advance) -> Iterator[pl.DataFrame]:
        """Each quad once. Equal quads have the same predicate, so only a batch of predicates is in memory at a time."""
        described = [pl.DataFrame(schema=QUAD_SCHEMA)]  # The statements with blank nodes, which wait for all choices.
        offered = [pl.DataFrame(schema=QUAD_SCHEMA)]  # The blank values that there were to choose from.
        for predicates in self._batches():
            rows = self.rewritten(self.stated(predicates))
            advance(rows.height)
            if predicates[0] in self.spec.choices:
                offered.append(rows.select(QUAD_COLUMNS).filter(_HAS_BLANK_VALUE))
                rows = self.chooser(predicates[0]).chosen(rows)
            quads = rows.select(QUAD_COLUMNS)
            if SAME_AS in predicates:
                quads = pl.concat([quads, self._other_names()])
            if self.spec.graph:
                quads = quads.with_columns(g=pl.lit(f"<{self.spec.graph}>"))
            quads = distinct(quads)
            if self.spec.choices:
                has_blank = quads["s"].str.starts_with("_") | quads["o"].str.starts_with("_")
                described.append(quads.filter(has_blank))
                quads = quads.filter(~has_blank)
            yield quads
        yield _without_orphans(pl.concat(described), pl.concat(offered))

    def stated(self, predicates: Collection[str], subjects: list[str] | None = None) -> pl.DataFrame:
        """The datasets' quads, each with the position of its `dataset`."""
        scans = (source.scan(predicates) for source in self.datasets)
        if subjects is not None:
            scans = (scan.filter(pl.col("s").is_in(subjects)) for scan in scans)
        return pl.concat(
            read(scan.select(*QUAD_COLUMNS, dataset=pl.lit(number, pl.UInt16))) for number, scan in enumerate(scans)
        )

    def rewritten(self, stated: pl.DataFrame) -> pl.DataFrame:
        """With nodes in place of members. The subject and object that were stated stay as `member` and `value`."""
        # The predicates of one table mostly have the same subjects in the same order.
        if not stated["s"].equals(self._last_subjects):
            self._last_subjects, self._last_nodes = stated["s"], self.clusters.rewritten(stated["s"])
        rows = stated.with_columns(member="s", value="o", s=self._last_nodes, o=self.clusters.rewritten(stated["o"]))
        # A link between two members would now say that the node is the same as itself.
        is_spent = (rows["s"] == rows["o"]) & (rows["member"] != rows["value"])
        return rows.filter(~(is_spent & rows["p"].is_in([SAME_AS, *self.spec.link_terms]))) if is_spent.any() else rows

    def chooser(self, predicate: str) -> Chooser:
        choice = self.spec.choices[predicate]
        if not isinstance(choice, Latest):
            return Chooser(predicate, choice, self._show)
        by = f"<{choice.latest}>"
        if by not in self.predicates:
            raise DataError(
                f"The latest {self._show(predicate)} cannot be told, because the datasets have no {self._show(by)}."
                + suggest(self._show(by), map(self._show, self.predicates))
            )
        stamps = self.stated([by]).with_columns(member="s").select(*RECORD, stamp="o")
        return Chooser(predicate, choice, self._show, stamps)

    def _other_names(self) -> pl.DataFrame:
        """A blank node's label means nothing elsewhere, so it is not kept."""
        named = self.clusters.renamed.filter(pl.col("member").str.starts_with("<"))
        quads = named.with_columns(g=pl.lit(None, pl.String), s="node", p=pl.lit(SAME_AS), o="member")
        return quads.select(QUAD_COLUMNS)

    def _batches(self) -> Iterator[list[str]]:
        """A predicate with a choice comes alone."""
        batch: list[str] = []
        rows = 0
        for predicate in sorted({*self.predicates, SAME_AS}):
            if predicate in self.spec.choices:
                yield [predicate]
                continue
            batch.append(predicate)
            rows += self.predicates[predicate]
            if rows >= _BATCH_ROWS:
                yield batch
                batch, rows = [], 0
        if batch:
            yield batch


def _without_orphans(quads: pl.DataFrame, offered: pl.DataFrame) -> pl.DataFrame:
    """Without the descriptions of blank nodes that could be reached only through a value that was not chosen."""
    if offered.is_empty():
        return quads
    after = quads.filter(_HAS_BLANK_VALUE)
    before = pl.concat([after, offered])
    nested = _reached(before, from_all_but=before["o"])
    kept = _reached(after, from_all_but=nested)
    return quads.filter(~pl.col("s").is_in(nested.implode()) | pl.col("s").is_in(kept.implode()))


def _reached(quads: pl.DataFrame, from_all_but: pl.Series) -> pl.Series:
    """The objects that the quads lead to, in any number of steps, from all subjects but these."""
    reached = pl.Series(dtype=pl.String)
    is_next = ~quads["s"].is_in(from_all_but.implode())
    while is_next.any():
        new, quads = quads.filter(is_next)["o"], quads.filter(~is_next)
        reached = pl.concat([reached, new])
        is_next = quads["s"].is_in(new.implode())
    return reached
