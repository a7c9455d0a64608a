"""What a function takes and gives, and how it is applied to columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import polars as pl

from quadflow.core.columns import repeated, where
from quadflow.rdf.literals.conventions import reason_where
from quadflow.records.batch import TYPE

# text     a column of texts
# number   a column of numbers, read by the file's conventions and spelled as `xsd:decimal`
# list     a column of lists: all the values that the argument has for each item
# numbers  the same, of numbers
# setting  one `str`, such as a pattern. If it differs between rows, the function is called for each distinct one.
Kind = Literal["text", "number", "list", "numbers", "setting"]
TEXTS = pl.List(pl.String)


class Computed(NamedTuple):
    """A column of results, which is null where there was no value or a bad one. A list stands for several values."""

    values: pl.Series
    reasons: pl.Series | None = None  # Why each bad value is bad; None if all are good.
    types: pl.Series | None = None  # Of `TYPE`; None if all are text.


@dataclass(frozen=True)
class Function:
    """`compute` raises `ValueError` for a setting that it cannot use."""

    compute: Callable[..., pl.Series | Computed]
    takes: tuple[Kind, ...] = ("text",)  # The last stands for any further arguments too.
    gives: str | None = None  # The `TYPE` of results that are texts but mean more, such as "number".
    takes_null: bool = False  # Otherwise there is no result where an argument has no value.
    hides_input: bool = False  # Whether a blank or rounded identifier could not be told from its result.

    def kind(self, position: int) -> Kind:
        return self.takes[min(position, len(self.takes) - 1)]

    def apply(self, arguments: Sequence[pl.Series | str]) -> Computed:
        """Texts or lists of texts, for arguments of which the first is a column."""
        varying = [
            position
            for position, argument in enumerate(arguments)
            if self.kind(position) == "setting" and isinstance(argument, pl.Series)
        ]
        if not varying:
            return self._with_fixed_settings(arguments)
        settings = pl.DataFrame({str(position): arguments[position] for position in varying})
        rows = settings.with_row_index("row")
        pieces = [pl.DataFrame(schema={"row": pl.UInt32, "value": pl.Null, "reason": pl.String, "type": TYPE})]
        for *chosen, members in rows.drop_nulls().group_by(settings.columns).agg("row").iter_rows():
            narrowed = [argument if isinstance(argument, str) else argument.gather(members) for argument in arguments]
            for position, setting in zip(varying, chosen, strict=True):
                narrowed[position] = setting
            try:
                values, reasons, types = self._with_fixed_settings(narrowed)
                found: dict[str, Any] = {"value": values, "reason": reasons, "type": types}
            except ValueError as error:
                found = {"reason": f"cannot be converted: {str(error).removesuffix('.')}"}
            pieces.append(pl.DataFrame({"row": pl.Series(members, dtype=pl.UInt32), **found}))
        results = rows.join(pl.concat(pieces, how="diagonal_relaxed"), on="row", how="left", maintain_order="left")
        values = results["value"]
        return Computed(values if values.dtype == TEXTS else values.cast(pl.String), results["reason"], results["type"])

    def _with_fixed_settings(self, arguments: Sequence[pl.Series | str]) -> Computed:
        result = self.compute(*arguments)
        values, reasons, types = result if isinstance(result, Computed) else Computed(result)
        gives = "boolean" if values.dtype == pl.Boolean else "number" if values.dtype.is_numeric() else self.gives
        if values.dtype != TEXTS:
            values = values.cast(pl.String)
        if gives:
            types = pl.repeat(gives, len(values), dtype=TYPE, eager=True)
        for argument in arguments:
            if isinstance(argument, pl.Series) and argument.has_nulls() and not self.takes_null:
                values = where(argument.is_not_null(), values)
                reasons = None if reasons is None else where(argument.is_not_null(), reasons)
        return Computed(values, reasons, types)


def on_distinct(compute: Callable[..., Any], *columns: pl.Series, gives: Any = pl.String) -> Computed:
    """Call Python once for each distinct row without nulls. Its `ValueError` says why a value is bad."""
    rows = pl.DataFrame({str(position): column for position, column in enumerate(columns)})
    distinct = rows.drop_nulls().unique()
    values: list[Any] = []
    reasons: list[str | None] = []
    for row in distinct.iter_rows():
        try:
            values.append(compute(*row))
            reasons.append(None)
        except ValueError as error:
            values.append(None)
            reasons.append(str(error))
    distinct = distinct.with_columns(value=pl.Series(values, dtype=gives), reason=pl.Series(reasons, dtype=pl.String))
    found = rows.join(distinct, on=rows.columns, how="left", maintain_order="left")
    return Computed(found["value"], found["reason"] if any(reasons) else None)


def checked(values: pl.Series, results: pl.Series, reason: str) -> Computed:
    """Rejects each value that is not blank and has no result."""
    has_value = without_blanks(values).is_not_null()
    return Computed(where(has_value, results), reason_where(has_value & results.is_null(), reason))


def without_blanks(values: pl.Series) -> pl.Series:
    """The values, with null for each that is empty or only white space."""
    if not ((values < "!") | (values > "\x7f")).any():  # Far quicker than trimming, and enough for most columns.
        return values
    is_blank = values.str.strip_chars_start() == ""
    return values.set(is_blank.fill_null(False), None) if is_blank.any() else values


def like(column: pl.Series, text: str) -> pl.Series:
    """A constant, as a column of the same length."""
    return repeated(text, len(column))


def whole_number(setting: str) -> int:
    if not setting.strip().removeprefix("-").isdecimal() or len(setting) > 9:
        raise ValueError(f"{setting!r} is not a whole number of at most 9 digits")
    return int(setting)
