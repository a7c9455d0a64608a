"""The items that one rule applies to in one batch, the values of their fields, and which of those are rejected."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

import polars as pl

from quadflow.core.columns import repeated
from quadflow.mapping import functions
from quadflow.mapping.model import Field
from quadflow.rdf.literals.columns import ROUNDED_IDENTIFIER, SPREADSHEET_ERROR, is_rounded, is_spreadsheet_error
from quadflow.rdf.literals.conventions import Cause, Conventions, TypedColumn, reason_where
from quadflow.records.batch import Batch
from quadflow.records.paths import FACTS, FILE, KEY, FieldPath

_REJECTED = pl.Schema(
    {"item": pl.UInt32, "field": pl.String, "value": pl.String, "reason": pl.String, "is_ambiguous": pl.Boolean}
)


@dataclass(frozen=True)
class FileContext:
    """What holds for all batches of one file."""

    name: str
    blank_prefix: str
    conventions: Conventions
    null_values: Sequence[str] = ()
    shared_blank_prefix: str | None = None  # If given, a blank node with a key is the same in other files, as in RML.
    started: datetime = field(default_factory=lambda: datetime.now(UTC))


@dataclass
class RuleScope:
    """One rule's view of one batch.

    The engine's frames have a column `item`, a position among the scope's items. They are in its order, and have at
    least one row for each chosen item.
    """

    file: FileContext
    batch: Batch
    offset: int  # How many records came before the batch.
    each: FieldPath | None
    records: pl.Series = field(init=False)  # For each item, its record's position in the batch.
    chosen: pl.Series = field(init=False)  # For each item, whether the rule applies to it.
    rejected: list[pl.DataFrame] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.records = self.batch.items(self.each)
        self.chosen = pl.repeat(True, len(self.records), eager=True)

    @property
    def size(self) -> int:
        return int(self.chosen.sum())

    def values(self, fields: Sequence[Field], *, keeps_blanks: bool = True) -> pl.DataFrame:
        """The fields' values after their functions, in the columns "0", "1" and so on.

        The column "type" has the first field's type, if the format has types and no function changed the value.
        Without `keeps_blanks`, a text of nothing but white space is no value, as it is in a table's cell.
        """
        paths = list(dict.fromkeys(field.path for field in fields if field.path.text not in FACTS))
        cells = self.batch.cells(self.each, paths)
        columns = {"item": cells.item}
        for number, wanted in enumerate(fields):
            path = wanted.path
            columns[str(number)] = self._fact(path.text, cells.item) if path.text in FACTS else cells.text[path]
            if path in cells.type:
                columns[f"type{number}"] = cells.type[path]
        rows = pl.DataFrame(columns)
        if not self.chosen.all():
            rows = rows.filter(self.chosen.gather(rows["item"]))
        for number, wanted in enumerate(fields):
            rows = self._prepared(rows, str(number), wanted, keeps_blanks)
        return rows.rename({"type0": "type"}) if "type0" in rows.columns and not fields[0].functions else rows

    def identifying(self, items: pl.Series, name: str, texts: pl.Series) -> pl.Series:
        """Texts that are to identify nodes, without those that would give different things one node."""
        for is_unfit, reason in (is_rounded, ROUNDED_IDENTIFIER), (is_spreadsheet_error, SPREADSHEET_ERROR):
            if (unfit := is_unfit(texts)).any():
                self.reject(items, name, texts, reason_where(unfit, reason))
                texts = texts.set(unfit, None)
        return texts

    def typed_column(self, rows: pl.DataFrame, column: str, name: str, datatype: str) -> TypedColumn:
        """A column of `values`, with all that is known of how its numbers and dates are written."""
        is_number = (rows["type"] == "number").fill_null(False) if "type" in rows.columns else None
        return TypedColumn(name, rows[column], datatype, is_number, self.batch.separator)

    def typed(self, items: pl.Series, column: TypedColumn, *, rejects_invalid: bool = True) -> pl.Series:
        """The column in XML Schema's spelling, with null for each text that is ambiguous or invalid."""
        parsed = self.file.conventions.read(column)
        self.reject(items, column.name, column.texts, parsed.reasons_for(Cause.AMBIGUOUS), is_ambiguous=True)
        if rejects_invalid:
            self.reject(items, column.name, column.texts, parsed.reasons_for(Cause.INVALID, Cause.DAY_NUMBER))
        return parsed.values

    def reject(
        self,
        items: pl.Series,
        name: str,
        values: pl.Series | None,
        reasons: pl.Series | None,
        *,
        is_ambiguous: bool = False,
    ) -> None:
        """Note a bad value wherever there is a reason. No `on_error` skips an ambiguous one."""
        if reasons is not None and reasons.null_count() < len(reasons):
            found = {"item": items, "field": name, "value": values, "reason": reasons, "is_ambiguous": is_ambiguous}
            self.rejected.append(pl.DataFrame(found).cast(_REJECTED).drop_nulls("reason"))

    def is_rejected(self, items: pl.Series, since: int = 0) -> pl.Series:
        """Whether each item has a bad value among `rejected[since:]`."""
        noted = pl.concat([items.clear(), *(rejected["item"] for rejected in self.rejected[since:])])
        return items.is_in(noted.implode())

    def ordinals(self, items: pl.Series) -> pl.Series:
        """Each item's place within its record, from 0."""
        starts = self.records.search_sorted(self.records.gather(items))
        return items - starts

    def _fact(self, name: str, items: pl.Series) -> pl.Series:
        """The values of `$file`, `$key` or `$row`."""
        if name == FILE:
            return repeated(self.file.name, len(items))
        by_record = self.batch.keys if name == KEY else self.batch.numbers.cast(pl.String)
        return repeated(None, len(items)) if by_record is None else by_record.gather(self.records.gather(items))

    def _prepared(self, rows: pl.DataFrame, column: str, wanted: Field, keeps_blanks: bool) -> pl.DataFrame:
        name = wanted.path.text
        if self.file.null_values:
            rows = rows.with_columns(pl.col(column).replace(list(self.file.null_values), None))
        if f"type{column}" in rows.columns:
            rows = self._plain_values(rows, column, name)
        for function in wanted.functions:
            values, reasons = functions.apply(function, rows[column])
            self.reject(rows["item"], name, rows[column], reasons)
            rows = rows.with_columns(values.alias(column))
            if values.dtype == pl.List:
                rows = rows.explode(column, empty_as_null=True)
        if not keeps_blanks:
            rows = rows.with_columns(functions.without_blanks(rows[column]))
        if wanted.required:
            self.reject(rows["item"], name, None, reason_where(rows[column].is_null(), "has no value, but is required"))
        return rows

    def _plain_values(self, rows: pl.DataFrame, column: str, name: str) -> pl.DataFrame:
        """Rejects the objects, lists and spreadsheet errors in a column."""
        items, types = rows["item"], rows[f"type{column}"]
        self.reject(items, name, None, reason_where(types == "object", "is an object; name one of its keys"))
        self.reject(items, name, None, reason_where(types == "array", "is a list; name its items"))
        is_error = (types == "error") & rows[column].is_not_null()
        self.reject(items, name, rows[column], reason_where(is_error, "is a spreadsheet's error; see `null_values`"))
        return rows.with_columns(pl.when(~is_error).then(column)) if is_error.any() else rows


def pair(scope: RuleScope, left: pl.DataFrame, right: pl.DataFrame) -> pl.DataFrame:
    """Each item's rows on the left with each of its rows on the right."""
    if left.height == right.height == scope.size:
        return left.hstack(right.drop("item"))
    return left.join(right, on="item", maintain_order="left_right")
