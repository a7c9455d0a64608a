"""The functions that a mapping can apply to a field's values."""

import re
from datetime import datetime

import polars as pl
import polars_hash

from quadflow.core import java_regex as java
from quadflow.core.columns import per_distinct
from quadflow.mapping.engine.conventions import Typed
from quadflow.mapping.model import Function

OTHERWISE = "*"


def apply(function: Function, values: pl.Series) -> Typed:
    """`split` gives lists, which the caller turns into rows."""
    text = values.str
    match function.name, function.arguments:
        case "lower", ():
            return Typed(text.to_lowercase(), None)
        case "upper", ():
            return Typed(text.to_uppercase(), None)
        case "trim", ():
            return Typed(text.strip_chars(), None)
        case "split", (separator,):
            piece = pl.element().str.strip_chars()
            return Typed(text.split(separator).list.eval(piece.filter(piece != "")), None)
        case "replace", (old, new):
            return Typed(text.replace_all(old, new, literal=True), None)
        case "regex", (pattern, new):
            return Typed(text.replace_all(pattern, re.sub(r"\$\$|\$([0-9]+)", _braced, new)), None)
        case "java_regex", (pattern, new):
            return Typed(java.compiled(pattern).replace_all(values, new), None)
        case "sha1", (prefix,):
            return Typed(pl.select(prefix + polars_hash.concat_str(pl.lit(values)).nchash.sha1()).to_series(), None)
        case "default", (value,):
            return Typed(values.replace("", None).fill_null(value), None)
        case "date", (pattern,):
            dates = per_distinct(values.replace("", None), lambda value: _date(value, pattern))
            return _checked(values, dates, f"does not fit the date format {pattern!r}")
        case "table", entries:
            table = dict(zip(entries[::2], entries[1::2], strict=True))
            found = values.replace_strict(table, default=table.get(OTHERWISE), return_dtype=pl.String)
            results, faults = _checked(values, found, f"is not in the `table`. Add it, or a key {OTHERWISE!r}")
            return Typed(results.replace("", None), faults)
    raise ValueError(f"No such function: {function}")


def regex_fault(pattern: str) -> str | None:
    try:
        pl.Series([""]).str.contains(pattern)
    except pl.exceptions.PolarsError as error:
        return next((line for line in str(error).splitlines() if line.startswith("error:")), str(error))
    return None


def _braced(group: re.Match[str]) -> str:
    """Rust would read `$1st` as a group named "1st", and put nothing there."""
    return f"${{{group[1]}}}" if group[1] else group[0]


def _checked(values: pl.Series, results: pl.Series, fault: str) -> Typed:
    has_value = values.fill_null("") != ""
    checked, faults = pl.select(
        values=pl.when(has_value).then(results), faults=pl.when(has_value & results.is_null()).then(pl.lit(fault))
    )
    return Typed(checked, faults)


def _date(text: str, pattern: str) -> str | None:
    try:
        moment = datetime.strptime(text.strip(), pattern)
    except ValueError:
        return None
    return (moment if re.search("%[HIMSXc]", pattern) else moment.date()).isoformat()
