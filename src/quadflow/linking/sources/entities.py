"""One side's entities, with the values of the paths that a rule reads."""

import operator
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl

from quadflow.core.columns import content_sum
from quadflow.core.storage import Storage
from quadflow.linking.model import HasValue, ValuePath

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

    @classmethod
    def of(cls, iris: pl.Series, found: Mapping[ValuePath, pl.DataFrame]) -> Self:
        """From frames with the columns `iri` and `v`."""
        numbered = iris.unique().sort().alias("iri").to_frame().with_row_index("e")
        values = {path: tidy(rows.join(numbered, on="iri")) for path, rows in found.items()}
        return cls(numbered["iri"], values, repeated=len(iris) - numbered.height)

    def __len__(self) -> int:
        return len(self.iris)

    def digest(self) -> str:
        frames = [self.iris.to_frame(), *self.values.values()]
        return repr([(frame.height, content_sum(frame)) for frame in frames])

    def only(self, positions: Collection[int]) -> "Entities":
        kept = sorted(positions)
        renumbered = pl.col("e").replace_strict(kept, range(len(kept)), return_dtype=pl.UInt32)
        values = {p: rows.filter(pl.col("e").is_in(kept)).with_columns(renumbered) for p, rows in self.values.items()}
        return Entities(self.iris.gather(kept), values)

    def save(self, storage: Storage, name: str, paths: Sequence[ValuePath]) -> None:
        """As one table, in which the IRIs stand as path -1."""
        frames = [self.iris.alias("v").to_frame().with_row_index("e"), *(self.values[path] for path in paths)]
        numbered = (frame.with_columns(path=pl.lit(number, pl.Int16)) for number, frame in enumerate(frames, -1))
        storage.put_frame(name, pl.concat(numbered))

    @classmethod
    def load(cls, storage: Storage, name: str, paths: Sequence[ValuePath]) -> Self:
        table = storage.get_frame(name)
        iris, *values = (table.filter(pl.col("path") == number).drop("path") for number in range(-1, len(paths)))
        return cls(iris["v"].alias("iri"), dict(zip(paths, values, strict=True)))


def tidy(rows: pl.DataFrame) -> Values:
    """A path's values as a set in a fixed order, which RDF does not give them."""
    rows = rows.select("e", "v").drop_nulls()
    return rows.sort("e") if rows["e"].n_unique() == rows.height else rows.unique().sort("e", "v")


def passes(text: pl.Expr, test: HasValue) -> pl.Expr:
    """A number in the filter compares numbers, whatever the value's datatype. Anything else compares text."""
    value = text if isinstance(test.value, str) else text.cast(pl.Float64, strict=False).fill_nan(None)
    result: pl.Expr = _OPERATORS[test.operator](value, pl.lit(test.value))
    return result
