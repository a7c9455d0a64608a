"""The items that one rule applies to in one batch, and the values of their fields."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

import polars as pl

from quadflow.core.columns import repeated
from quadflow.mapping import functions
from quadflow.mapping.model import Field
from quadflow.rdf.literals.conventions import Cause, Conventions, TypedColumn
from quadflow.records.batch import Batch
from quadflow.records.paths import FACTS, FILE, KEY, FieldPath

FAULT_SCHEMA = {"item": pl.UInt32, "field": pl.String, "value": pl.String, "reason": pl.String, "stops": pl.Boolean}


@dataclass(frozen=True)
class Import:
    """What holds for all batches of one file."""

    name: str
    blank_prefix: str
    conventions: Conventions
    null_values: Sequence[str] = ()
    started: datetime = field(default_factory=lambda: datetime.now(UTC))


@dataclass
class Scope:
    """Every frame here has an `item` column, in order, with at least one row for each chosen item."""

    source: Import
    batch: Batch
    offset: int  # How many records came before the batch.
    each: FieldPath | None
    records: pl.Series = field(init=False)  # For each item, its record's position in the batch.
    chosen: pl.Series = field(init=False)
    faults: list[pl.DataFrame] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.records = self.batch.items(self.each)
        self.chosen = pl.repeat(True, len(self.records), eager=True)

    @property
    def size(self) -> int:
        return int(self.chosen.sum())

    def values(self, fields: Sequence[Field]) -> pl.DataFrame:
        """Columns "0", "1" and so on, after each field's functions; and the first one's "type", if it has one."""
        paths = list(dict.fromkeys(own.path for own in fields if own.path.text not in FACTS))
        cells = self.batch.cells(self.each, paths)
        rows = pl.DataFrame(
            {
                "item": cells.item,
                **{str(n): cells.text.get(own.path, self._fact(own, cells.item)) for n, own in enumerate(fields)},
                **{f"type{n}": cells.type[own.path] for n, own in enumerate(fields) if own.path in cells.type},
            }
        )
        if not self.chosen.all():
            rows = rows.filter(self.chosen.gather(rows["item"]))
        for number, own in enumerate(fields):
            rows = self._prepared(rows, str(number), own)
        return rows.rename({"type0": "type"}) if "type0" in rows.columns and not fields[0].functions else rows

    def typed(
        self, rows: pl.DataFrame, texts: pl.Series, name: str, datatype: str, *, rejects: bool = True
    ) -> pl.Series:
        is_number = (rows["type"] == "number").fill_null(False) if "type" in rows.columns else None
        separator = getattr(self.batch, "separator", None)
        parsed = self.source.conventions.read(TypedColumn(name, texts, datatype, is_number, separator))
        self.reject(rows["item"], name, texts, parsed.reasons_for(Cause.AMBIGUOUS), stops=True)
        if rejects:
            self.reject(rows["item"], name, texts, parsed.reasons_for(Cause.INVALID, Cause.DAY_NUMBER))
        return parsed.values

    def reject(
        self, items: pl.Series, name: str, values: pl.Series | None, reasons: pl.Series | None, *, stops: bool = False
    ) -> None:
        """Note a bad value wherever there is a reason."""
        if reasons is not None and reasons.null_count() < len(reasons):
            found = pl.DataFrame({"item": items, "field": name, "value": values, "reason": reasons, "stops": stops})
            self.faults.append(found.cast(pl.Schema(FAULT_SCHEMA)).drop_nulls("reason"))

    def ordinals(self, items: pl.Series) -> pl.Series:
        """Each item's place within its record, from 0."""
        starts = self.records.search_sorted(self.records.gather(items))
        return items - starts

    def _fact(self, own: Field, items: pl.Series) -> pl.Series | None:
        name = own.path.text
        if name not in FACTS:
            return None
        if name == FILE:
            return repeated(self.source.name, len(items))
        by_record = self.batch.keys if name == KEY else self.batch.numbers.cast(pl.String)
        return repeated(None, len(items)) if by_record is None else by_record.gather(self.records.gather(items))

    def _prepared(self, rows: pl.DataFrame, column: str, own: Field) -> pl.DataFrame:
        name = own.path.text
        if self.source.null_values:
            rows = rows.with_columns(pl.col(column).replace(list(self.source.null_values), None))
        if (types := rows.get_column(f"type{column}", default=None)) is not None:
            self.reject(rows["item"], name, None, reason(types == "object", "is an object; name one of its keys"))
            self.reject(rows["item"], name, None, reason(types == "array", "is a list; name its items"))
            is_error = (types == "error") & rows[column].is_not_null()
            self.reject(
                rows["item"], name, rows[column], reason(is_error, "is a spreadsheet's error; see `null_values`")
            )
            rows = rows.with_columns(pl.when(~is_error).then(column)) if is_error.any() else rows
        for function in own.functions:
            values, faults = functions.apply(function, rows[column])
            self.reject(rows["item"], name, rows[column], faults)
            rows = rows.with_columns(values.alias(column))
            if values.dtype == pl.List:
                rows = rows.explode(column, empty_as_null=True)
        if own.required:
            self.reject(rows["item"], name, None, reason(rows[column].is_null(), "has no value, but is required"))
        return rows


def reason(where: pl.Series, text: str) -> pl.Series | None:
    return pl.select(pl.when(where).then(pl.lit(text))).to_series() if where.any() else None
