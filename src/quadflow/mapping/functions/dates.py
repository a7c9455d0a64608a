"""Functions of dates and times. Their results are spelled as XML Schema spells them."""

import re
from datetime import datetime
from functools import lru_cache

import polars as pl

from quadflow.core.columns import per_distinct, where
from quadflow.core.messages import suggest
from quadflow.mapping.date_patterns import strptime_format
from quadflow.mapping.functions import numbers
from quadflow.mapping.functions.function import Computed, checked, like, without_blanks
from quadflow.rdf.literals.columns import moment_fields
from quadflow.rdf.literals.moments import check_format, from_format, with_time

_MICROSECONDS = {"seconds": "1000000", "milliseconds": "1000", "microseconds": "1"}
_FIRST_MICROSECOND, _LAST_MICROSECOND = -62_135_596_800 * 10**6, 253_402_300_800 * 10**6 - 1  # Years 1 and 9999.
_PARTS = {
    **dict.fromkeys(["years", "year"], "year"),
    **dict.fromkeys(["months", "month"], "month"),
    **dict.fromkeys(["days", "day", "d"], "day"),
    **dict.fromkeys(["hours", "hour", "h"], "hour"),
    **dict.fromkeys(["minutes", "minute", "min"], "minute"),
    **dict.fromkeys(["seconds", "sec", "s"], "second"),
}


def formatted(values: pl.Series, pattern: str) -> Computed:
    """Dates that are written in a `strptime` format."""
    dates = per_distinct(without_blanks(values), lambda value: from_format(value, pattern))
    return checked(values, dates, f"does not fit the date format {pattern!r}")


def by_pattern(values: pl.Series, pattern: str, language: str = "en", *, has_time: bool) -> Computed:
    """Dates in a pattern of Java's, such as `dd-MMM-yy`, or in a `strptime` format as Morph-KGC also takes them."""
    is_java = "%" not in pattern
    format = strptime_format(pattern) if is_java else check_format(pattern)
    names, english = _english_names(language, format)

    def read(text: str) -> str | None:
        moment = from_format(names.sub(lambda name: english.get(name[0].lower(), name[0]), text), format)
        if moment is None:
            return None
        if is_java and "%y" in format:  # Java's years of two digits start in 2000, and Python's in 1969.
            moment = f"20{moment[2:]}"
        return with_time(moment) if has_time else moment.partition("T")[0]

    return checked(values, per_distinct(without_blanks(values), read), f"does not fit the date pattern {pattern!r}")


def from_epoch(values: pl.Series, unit: str) -> Computed:
    """Moments in UTC, to the microsecond."""
    counts = numbers.rounded(numbers.multiply(values, like(values, _MICROSECONDS[unit])), "0")
    whole = counts.cast(pl.Int64, strict=False)
    moments = where(whole.is_between(_FIRST_MICROSECOND, _LAST_MICROSECOND), whole).cast(pl.Datetime("us"))
    reason = f"is not within the years 1 to 9999 as {unit} since 1970. Check the unit"
    return checked(values, moments.dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ"), reason)


def part(values: pl.Series, unit: str) -> Computed:
    if unit not in _PARTS:
        raise ValueError(f"{unit!r} is not a part of a date.{suggest(unit, _PARTS)}")
    fields = moment_fields(values)
    parts = where(fields["days"].is_not_null(), fields[_PARTS[unit]].cast(pl.Int64))
    return checked(values, parts, f"is not a date in ISO 8601 that has {_PARTS[unit]}s")


@lru_cache(maxsize=64)
def _english_names(language: str, format: str) -> tuple[re.Pattern[str], dict[str, str]]:
    """The names of months and days that a format reads, in a language, and what `strptime` knows them as."""
    english: dict[str, str] = {}
    if language != "en":
        from babel import Locale, UnknownLocaleError  # Slow to import, and seldom needed.

        try:
            locale = Locale.parse(language.replace("-", "_"))
        except (ValueError, UnknownLocaleError):
            raise ValueError(f"{language!r} is not a known language") from None
        for code, width in (("%a", "abbreviated"), ("%A", "wide"), ("%b", "abbreviated"), ("%B", "wide")):
            is_day = code in ("%a", "%A")
            for names in (locale.days if is_day else locale.months).values() if code in format else ():
                for number, name in names[width].items():
                    # 1 January 2001 was a Monday.
                    sample = datetime(2001, 1, number + 1) if is_day else datetime(2001, number, 1)
                    english[name.lower()] = sample.strftime(code)
    alternatives = "|".join(map(re.escape, sorted(english, key=len, reverse=True)))
    return re.compile(alternatives or "(?!)", re.IGNORECASE), english
