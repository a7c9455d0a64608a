"""The functions that a mapping can apply to a field's values."""

import re
from typing import NamedTuple

import polars as pl
import polars_hash

from quadflow.core import java_regex as java
from quadflow.core.columns import per_distinct
from quadflow.mapping.model import Function
from quadflow.rdf.literals.moments import from_format

OTHERWISE = "*"


class Computed(NamedTuple):
    """A column of results, which is null where there was no value or a bad one."""

    values: pl.Series
    reasons: pl.Series | None = None  # Why each bad value is bad; None if all are good.


def apply(function: Function, values: pl.Series) -> Computed:
    """The function's results. Those of `split` are lists, which the caller turns into rows."""
    text = values.str
    match function.name, function.arguments:
        case "lower", ():
            return Computed(text.to_lowercase())
        case "upper", ():
            return Computed(text.to_uppercase())
        case "trim", ():
            return Computed(text.strip_chars())
        case "split", (separator,):
            piece = pl.element().str.strip_chars()
            return Computed(text.split(separator).list.eval(piece.filter(piece != "")))
        case "replace", (old, new):
            return Computed(text.replace_all(old, new, literal=True))
        case "regex", (pattern, new):
            return Computed(text.replace_all(pattern, re.sub(r"\$\$|\$([0-9]+)", _braced, new)))
        case "java_regex", (pattern, new):
            return Computed(java.compiled(pattern).replace_all(values, new))
        case "sha1", (prefix,):
            return Computed(pl.select(prefix + polars_hash.concat_str(pl.lit(values)).nchash.sha1()).to_series())
        case "default", (value,):
            return Computed(without_blanks(values).fill_null(value))
        case "date", (pattern,):
            dates = per_distinct(without_blanks(values), lambda value: from_format(value, pattern))
            return _checked(values, dates, f"does not fit the date format {pattern!r}")
        case "table", entries:
            table = dict(zip(entries[::2], entries[1::2], strict=True))
            found = values.replace_strict(table, default=table.get(OTHERWISE), return_dtype=pl.String)
            results, reasons = _checked(values, found, f"is not in the `table`. Add it, or a key {OTHERWISE!r}")
            return Computed(results.replace("", None), reasons)
    raise ValueError(f"No such function: {function}")


def without_blanks(values: pl.Series) -> pl.Series:
    """The values, with null for each that is empty or only white space."""
    if not ((values < "!") | (values > "\x7f")).any():  # Far quicker than trimming, and enough for most columns.
        return values
    is_blank = values.str.strip_chars_start() == ""
    return values.set(is_blank.fill_null(False), None) if is_blank.any() else values


def regex_problem(pattern: str) -> str | None:
    """Why Polars cannot use a regular expression, if it cannot."""
    try:
        pl.Series([""]).str.contains(pattern)
    except pl.exceptions.PolarsError as error:
        return next((line for line in str(error).splitlines() if line.startswith("error:")), str(error))
    return None


def _braced(group: re.Match[str]) -> str:
    """Rust would read `$1st` as a group named "1st", and put nothing there."""
    return f"${{{group[1]}}}" if group[1] else group[0]


def _checked(values: pl.Series, results: pl.Series, reason: str) -> Computed:
    """Rejects each value that has no result."""
    has_value = without_blanks(values).is_not_null()
    checked, reasons = pl.select(
        values=pl.when(has_value).then(results), reasons=pl.when(has_value & results.is_null()).then(pl.lit(reason))
    )
    return Computed(checked, reasons)
