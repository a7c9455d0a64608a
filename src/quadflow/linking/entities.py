"""One side's entities, with the values of the paths that a rule reads."""

import operator
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl

from quadflow.core.columns import per_distinct
from quadflow.core.hashing import content_sum, fingerprint
from quadflow.linking.model import HasValue, Quantity, Rule, ValuePath
from quadflow.linking.numbers import NumberColumn
from quadflow.rdf.terms import iri_fault
from quadflow.records.batch import composed

# The columns `e`, an entity's position, and `v`, one of its values. Sorted by `e`.
Values = pl.DataFrame

_OPERATORS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
}


@dataclass(frozen=True)
class Entities:
    iris: pl.Series  # Sorted, so that ties between pairs fall the same way however a source was read.
    values: dict[ValuePath, Values]
    unnamed: int = 0  # Blank nodes and invalid IRIs, which are left out because no link can name them.
    repeated: int = 0  # Rows of a table that have the IRI of an earlier row.
    # The values of those quantities that the source spells in its own way, respelled as the metrics read them.
    quantities: dict[Quantity, Values] = field(default_factory=dict)
    classes: dict[str, int] = field(default_factory=dict)  # The members of each class, if the side lists several.

    @classmethod
    def of(cls, iris: pl.Series, found: Mapping[ValuePath, pl.DataFrame]) -> Self:
        """From frames with the columns `iri` and `v`."""
        numbered = iris.unique().sort().alias("iri").to_frame().with_row_index("e")
        values = {path: tidy(rows.join(numbered, on="iri")) for path, rows in found.items()}
        return cls(numbered["iri"], values, repeated=len(iris) - numbered.height)

    def __len__(self) -> int:
        return len(self.iris)

    def only(self, positions: Collection[int]) -> "Entities":
        kept = sorted(positions)
        renumbered = pl.col("e").replace_strict(kept, range(len(kept)), return_dtype=pl.UInt32)

        def of_kept(rows: Values) -> Values:
            return rows.filter(pl.col("e").is_in(kept)).with_columns(renumbered)

        values = {path: of_kept(rows) for path, rows in self.values.items()}
        quantities = {quantity: of_kept(rows) for quantity, rows in self.quantities.items()}
        return Entities(self.iris.gather(kept), values, quantities=quantities)

    def renamed(self, names: Values) -> "Entities":
        """Under the first of their names. Those that get the same one are merged, as the rows of a table are."""
        names = names.unique("e", keep="first")
        names = names.filter(per_distinct(names["v"], iri_fault).is_null()).rename({"v": "iri"})

        def named(rows: Values) -> pl.DataFrame:
            return rows.join(names, on="e").drop("e")

        result = Entities.of(names["iri"], {path: named(rows) for path, rows in self.values.items()})
        numbered = result.iris.to_frame().with_row_index("e")
        quantities = {key: tidy(named(rows).join(numbered, on="iri")) for key, rows in self.quantities.items()}
        return replace(result, unnamed=self.unnamed + len(self) - names.height, quantities=quantities)

    def digest(self) -> str:
        frames = [self.iris.to_frame(), *self.values.values(), *self.quantities.values()]
        return fingerprint([(frame.height, content_sum(frame)) for frame in frames])

    def to_frame(self, rule: Rule, side: int) -> pl.DataFrame:
        """One table for storage. Its column `path` is -1 for the IRIs, and then counts the paths and quantities."""
        iris = self.iris.alias("v").to_frame().with_row_index("e")
        values = [self.values[path] for path in rule.paths(side)]
        quantities = [self.quantities.get(quantity, iris.clear()) for quantity in rule.quantities(side)]
        numbered = enumerate([iris, *values, *quantities], -1)
        return pl.concat(rows.with_columns(path=pl.lit(number, pl.Int16)) for number, rows in numbered)

    @classmethod
    def from_frame(cls, table: pl.DataFrame, rule: Rule, side: int) -> Self:
        def rows(number: int) -> Values:
            return table.filter(path=number).drop("path")

        values = {path: rows(number) for number, path in enumerate(rule.paths(side))}
        quantities = {quantity: rows(number) for number, quantity in enumerate(rule.quantities(side), len(values))}
        respelled = {quantity: found for quantity, found in quantities.items() if found.height}
        return cls(rows(-1)["v"].alias("iri"), values, quantities=respelled)


def located(pairs: pl.DataFrame, sides: tuple[Entities, Entities]) -> pl.DataFrame:
    """Those pairs of `source` and `target` IRIs whose entities exist, with their positions as `i` and `j`."""
    for column, position, side in zip(["source", "target"], "ij", sides, strict=True):
        pairs = pairs.join(side.iris.to_frame(column).with_row_index(position), on=column, maintain_order="left")
    return pairs


def tidy(rows: pl.DataFrame) -> Values:
    """A path's values as a set in a fixed order, which RDF does not give them, and with their accents composed."""
    rows = rows.select("e", v=composed(rows["v"])).drop_nulls()
    return rows.sort("e") if rows["e"].n_unique() == rows.height else rows.unique().sort("e", "v")


def passes(texts: pl.Series, test: HasValue) -> pl.Series:
    """Which texts pass a path's filter."""
    holds = _OPERATORS[test.operator]
    if not test.is_number:
        return pl.Series(holds(composed(texts), test.value))
    rows = np.arange(len(texts))
    lead = NumberColumn(texts.fill_null("")).minus(NumberColumn(pl.Series([test.value])), rows, np.zeros_like(rows))
    return pl.Series(holds(lead, 0) & ~np.isnan(lead))
