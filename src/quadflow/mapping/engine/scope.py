"""The items that one rule applies to in one batch, and which of their values are rejected."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import product

import polars as pl

from quadflow.core.columns import repeated, where
from quadflow.mapping.model import Comparison, Condition, Field, field_names, find
from quadflow.rdf.literals.columns import ROUNDED_IDENTIFIER, SPREADSHEET_ERROR, is_rounded, is_spreadsheet_error
from quadflow.rdf.literals.conventions import Cause, Conventions, TypedColumn, reason_where
from quadflow.records.batch import Batch
from quadflow.records.paths import FACTS, FILE, KEY, FieldPath

UNPAIRED = "has several values that belong in pairs. Name their list under `each`, so that they stay so"
IN_MACHINE_SPELLING = ["number", "constant", "integer", "decimal", "double"]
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
    unpaired: list[pl.Series] = field(default_factory=list)  # Items whose values are mixed up, and must not be used.

    def __post_init__(self) -> None:
        self.records = self.batch.items(self.each)
        self.chosen = pl.repeat(True, len(self.records), eager=True)

    @property
    def size(self) -> int:
        return int(self.chosen.sum())

    def among(self, items: pl.Series) -> pl.Series:
        """For each of the scope's items, whether it is one of these."""
        return pl.zeros(len(self.records), pl.Boolean, eager=True).scatter(items.unique(), True)

    @contextmanager
    def choosing(self, chosen: pl.Series) -> Iterator[None]:
        before, self.chosen = self.chosen, chosen
        try:
            yield
        finally:
            self.chosen = before

    def identifying(self, items: pl.Series, name: str, texts: pl.Series) -> pl.Series:
        """Texts that are to identify nodes, without those that would give different things one node."""
        for is_unfit, reason in (is_rounded, ROUNDED_IDENTIFIER), (is_spreadsheet_error, SPREADSHEET_ERROR):
            if (unfit := is_unfit(texts)).any():
                self.reject(items, name, texts, reason_where(unfit, reason))
                texts = texts.set(unfit, None)
        return texts

    def typed_column(self, rows: pl.DataFrame, column: str, name: str, datatype: str) -> TypedColumn:
        """A column of values, with all that is known of how its numbers and dates are written."""
        is_number = rows["type"].is_in(IN_MACHINE_SPELLING).fill_null(False) if "type" in rows.columns else None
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

    def fact(self, name: str, items: pl.Series) -> pl.Series:
        """The values of `$file`, `$key` or `$row`."""
        if name == FILE:
            return repeated(self.file.name, len(items))
        by_record = self.batch.keys if name == KEY else self.batch.numbers.cast(pl.String)
        return repeated(None, len(items)) if by_record is None else by_record.gather(self.records.gather(items))

    def plain(self, items: pl.Series, name: str, texts: pl.Series, types: pl.Series) -> pl.Series:
        """A field's values, without its objects, lists and spreadsheet errors."""
        if not types.is_in(["object", "array", "error"]).any():
            return texts
        self.reject(items, name, None, reason_where(types == "object", "is an object; name one of its keys"))
        self.reject(items, name, None, reason_where(types == "array", "is a list; name its items"))
        is_error = (types == "error") & texts.is_not_null()
        self.reject(items, name, texts, reason_where(is_error, "is a spreadsheet's error; see `null_values`"))
        return where(~is_error, texts) if is_error.any() else texts

    def reject_unpaired(self, items: pl.Series, some: Sequence[Field], others: Sequence[Field]) -> None:
        """Rejects the items in which fields that are read apart lead through one list, so that they belong in pairs."""
        for one, other in dict.fromkeys(product(some, others)):
            if one.path.text in FACTS or other.path.text in FACTS:
                continue
            found = self.batch.unpaired(self.each, one.path, other.path)
            if found is not None and len(found := found.filter(found.is_in(items.implode()))):
                self.reject(found, field_names((one, other)), None, repeated(UNPAIRED, len(found)))
                self.unpaired.append(found)

    def reject_undecided(self, items: pl.Series, condition: Condition, fields: Sequence[Field]) -> None:
        """A condition decides for a whole item, so it cannot pick among the values of a list that it tests."""
        for test in find(Comparison, condition):
            for tested in find(Field, test):
                steps = tested.path.steps
                is_idle = test.operator == "exists"  # That a value's own list exists says nothing of single values.
                picked = [field for field in fields if not (is_idle and field.path.steps[: len(steps)] == steps)]
                self.reject_unpaired(items, [tested], picked)


def pair(scope: RuleScope, left: pl.DataFrame, right: pl.DataFrame) -> pl.DataFrame:
    """Each item's rows on the left with each of its rows on the right."""
    if left.height == right.height == scope.size:
        return left.hstack(right.drop("item"))
    return left.join(right, on="item", maintain_order="left_right")
