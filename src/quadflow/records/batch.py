"""What every format's reader hands to the mapping engine."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple, Self

import polars as pl

from quadflow.core.messages import excerpt
from quadflow.errors import DataError
from quadflow.records.paths import FieldPath

# The types that are datatypes of XML Schema too. Only SQL tells more of them than "boolean".
XSD_TYPES = ["boolean", "integer", "decimal", "double", "date", "time", "dateTime", "hexBinary"]
# The last two come from mappings: a number that one states, and a time that a function has read.
TYPE = pl.Enum(["string", "number", "null", "array", "object", "error", *XSD_TYPES, "constant", "moment"])


class Presence(IntEnum):
    """Whether records have a field. The greatest over all batches is the answer for the whole."""

    UNKNOWN = 0  # Every list or object that could hold it was empty or null.
    ABSENT = 1
    FOUND = 2


@dataclass(frozen=True)
class Cells:
    """Values of some fields: a row for each item, repeated where a field has several values. Null is no value."""

    item: pl.Series
    text: dict[FieldPath, pl.Series]
    # In formats that have types: "string", "number", "boolean", "null", "array", "object" or "error".
    type: dict[FieldPath, pl.Series] = field(default_factory=dict)


class Leaf(NamedTuple):
    """One key of a record's shape."""

    path: str
    type: str  # As in `Cells`, or "text" where the format has no types. Empty lists and objects count as "null".
    value: str | None = None  # Only for value nodes.


@dataclass(frozen=True)
class ShapeOptions:
    stop_nodes: tuple[str, ...] = ()
    value_nodes: tuple[str, ...] = ()


class Batch(ABC):
    """Consecutive records of one import."""

    numbers: pl.Series  # Where each record stands in its file.
    keys: pl.Series | None = None  # The records' keys, if they are the members of an object.
    unit = "record"
    field_word = "field"
    has_header = False  # With a header, a name that it lacks is a mistake, and names ignore letter case.
    separator: str | None = None  # Between the cells of a CSV file. A semicolon suggests decimal commas.
    pairs_fields = True  # Whether `cells` keeps the values of one list's item together.

    def __len__(self) -> int:
        return len(self.numbers)

    @abstractmethod
    def items(self, each: FieldPath | None) -> pl.Series:
        """For each value at the path, or else for each record, the position of its record in this batch."""

    @abstractmethod
    def cells(self, each: FieldPath | None, paths: Sequence[FieldPath]) -> Cells: ...

    def documents(self, each: FieldPath | None, path: FieldPath) -> Cells:
        """As `cells`, but an object is given as its JSON text."""
        return self.cells(each, [path])

    @abstractmethod
    def presence(self, each: FieldPath | None, path: FieldPath) -> Presence: ...

    @abstractmethod
    def shapes(self, options: ShapeOptions) -> tuple[pl.Series, list[frozenset[Leaf]]]:
        """The distinct record shapes, and for each record the position of its shape among them."""

    @abstractmethod
    def sample(self, position: int) -> Any:
        """A row's cells by column, or else the record's text."""

    @property
    def kind(self) -> Hashable | None:
        """Equal for batches, of any files, that can be `joined`. None if this one cannot be."""
        return None

    def joined(self, others: Sequence[Self]) -> Self:
        """A batch of these records followed by those of others of its `kind`."""
        raise NotImplementedError

    def scope_for(self, subject: Sequence[FieldPath], paths: Sequence[FieldPath]) -> FieldPath | None:
        """The list that a rule without `each` applies to, or None for the record. `subject` is among the `paths`."""
        return None

    def unpaired(self, each: FieldPath | None, first: FieldPath, second: FieldPath) -> pl.Series | None:
        """The items in which both paths lead through one list of several, so that their values belong in pairs."""
        return None

    def field_names(self) -> Collection[str]:
        return sorted({leaf.path for shape in self.shapes(ShapeOptions())[1] for leaf in shape})


def refuse_error_cells(file: str, batch: Batch, cells: Cells, null_values: Collection[str]) -> None:
    """Raise `DataError` for a workbook's `#N/A` or the like. It is for readers that have no rejects to count."""
    for path, types in cells.type.items():
        texts = cells.text[path]
        rows = ((types == "error") & ~texts.is_in(list(null_values))).arg_true()
        if len(rows):
            raise DataError(
                f"{file}, {batch.unit} {batch.numbers[cells.item[rows[0]]]}, {batch.field_word} {path.column!r}: "
                f"{excerpt(texts[rows[0]])} is a spreadsheet's error. Mend the cell, or list it under `null_values`."
            )


def composed(text: pl.Series) -> pl.Series:
    """Text in Unicode's NFC, so that an accent saved on macOS names the same node as one saved elsewhere."""
    return text.str.normalize("NFC") if text.str.contains(r"[^\x00-\x{2FF}]").any() else text
