"""Columns of numbers and dates in machine spelling, as values. A text that is none gives null."""

import polars as pl

from quadflow.core.columns import matches, per_distinct, where
from quadflow.rdf.literals import numbers

ROUNDED_IDENTIFIER = (
    "is a long number that has lost its last digits, as in a spreadsheet, so it cannot identify a node. "
    "Export that column again as text"
)
SPREADSHEET_ERROR = "is a spreadsheet's error, so it cannot identify a node. Mend it, or list it under `null_values`"

# A year that stands alone has four digits: 45376 is far more often a spreadsheet's day number.
_MOMENT = (
    r"\A(?:(?<lone_year>-?[0-9]{4})|(?<year>-?[0-9]{4,6})-(?<month>[0-9]{2})(?:-(?<day>[0-9]{2})"
    r"(?:[T ](?<hour>[0-9]{2}):(?<minute>[0-9]{2})(?::(?<second>[0-9]{2}(?:\.[0-9]+)?))?)?)?)"
    r"(?<zone>Z|[+-][0-9]{2}:[0-9]{2})?\z"
)
_SCIENTIFIC = r"\s*-?[1-9](?:[.,][0-9]+)?[eE]\+[0-9]{2,3}\s*"
_ERRORS = ["#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!"]
_LAST_YEAR = 262_000  # Polars' calendar ends soon after.


def floats(texts: pl.Series) -> pl.Series:
    """The numbers as Float64, with `INF` and `NaN` among them."""
    return texts.str.strip_chars().cast(pl.Float64, strict=False)


def canonical_numbers(texts: pl.Series) -> pl.Series:
    """One spelling for each value, so that `3`, `+3.0` and `0.3e1` are equal. Floats would make long ones equal too."""
    has_exponent = texts.str.contains("[eE]") & matches(texts, numbers.NUMBER)
    plain = per_distinct(where(has_exponent, texts), numbers.as_decimal).fill_null(texts)
    plain = plain.str.replace(r"\A(?:\+|(-))?0*([0-9.])", "${1}${2}")
    plain = plain.str.replace(r"(\.[0-9]*[1-9])0+\z|\.0*\z", "${1}").str.replace(r"\A(-?)\.", "${1}0.")
    return plain.replace(["", "-", "-0"], "0")


def is_rounded(texts: pl.Series) -> pl.Series:
    """Whether each text is what a spreadsheet makes of a long number, such as `1.23457E+15`. Never null."""
    has_plus = texts.str.contains("+", literal=True).fill_null(False)
    if not has_plus.any():
        return has_plus
    scientific = texts.filter(matches(texts, _SCIENTIFIC))
    rounded = [text for text in scientific.unique() if numbers.has_lost_digits(text.replace(",", "."))]
    return texts.is_in(rounded).fill_null(False)


def is_spreadsheet_error(texts: pl.Series) -> pl.Series:
    """Whether each text is what a failed formula leaves in an export, such as `#N/A`. Never null."""
    has_hash = texts.str.starts_with("#").fill_null(False)
    return texts.is_in(_ERRORS).fill_null(False) if has_hash.any() else has_hash


def moment_fields(texts: pl.Series) -> pl.DataFrame:
    """The fields of ISO 8601 years, months, dates and moments.

    `year`, `month`, `day`, `hour`, `minute` and `offset` (seconds east of UTC) are Int64, and `second` is Float64.
    Each is null where the text lacks it, and all are where one is out of range. `days` counts from 1970 to the
    date, or to the first day of the month or year, and is null also for a day that its month does not have.
    """
    found = texts.str.strip_chars().str.extract_groups(_MOMENT).struct.unnest()
    zone = pl.col("zone").replace("Z", "+00:00")
    zone_seconds = zone.str.slice(1, 2).cast(pl.Int64) * 3600 + zone.str.slice(4).cast(pl.Int64) * 60
    fields = found.select(
        pl.coalesce("year", "lone_year").cast(pl.Int64),
        pl.col("month", "day", "hour", "minute").cast(pl.Int64),
        pl.col("second").cast(pl.Float64),
        offset=pl.when(zone.str.starts_with("-")).then(-zone_seconds).otherwise(zone_seconds),
    )
    in_range = pl.all_horizontal(
        pl.col("year").abs() <= _LAST_YEAR,
        pl.col("month").is_between(1, 12),
        pl.col("day").is_between(1, 31),
        pl.col("hour") <= 24,
        pl.col("minute") < 60,
        pl.col("second") < 61,
    ).fill_null(True)
    fields = fields.select(pl.when(in_range).then(pl.col(name)).alias(name) for name in fields.columns)
    month = pl.col("month").fill_null(1)
    days = pl.date("year", month, 1).cast(pl.Int64) + pl.col("day").fill_null(1) - 1
    return fields.with_columns(days=pl.when(days.cast(pl.Int32).cast(pl.Date).dt.month() == month).then(days))


def instants(texts: pl.Series) -> pl.Series:
    """ISO 8601 dates and moments as Datetime in UTC, to the microsecond. One without a zone counts as UTC."""
    hour, minute, second, offset = (pl.col(name).fill_null(0) for name in ("hour", "minute", "second", "offset"))
    whole_seconds = pl.col("days") * 86_400 + hour * 3600 + minute * 60 - offset
    microseconds = whole_seconds * 1_000_000 + (second * 1_000_000).round().cast(pl.Int64)
    return moment_fields(texts).select(microseconds.cast(pl.Datetime("us", "UTC")).alias(texts.name)).to_series()
