"""One date or time, as machines or people write it. Where a text has several readings, all are listed."""

import re
from datetime import UTC, datetime, timedelta
from typing import Literal

from quadflow.rdf.literals.numbers import ascii_spelling

DateStyle = Literal["day-first", "month-first", "serial"]

_MONTHS = [
    *["january", "february", "march", "april", "may", "june"],
    *["july", "august", "september", "october", "november", "december"],
]
_TIME = (
    r"(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2}(?:[.,][0-9]+)?))? ?(?P<half>[ap]m)?"
    r" ?(?P<zone>z|utc|gmt|[+-][0-9]{2}(?::?[0-9]{2})?)?"
)
_DATES = [
    re.compile(rf"{date}(?:(?:t|,? +){_TIME})?")
    for date in [
        r"(?P<year>[0-9]{4})(?P<gap>[-/.])(?P<month>[0-9]{1,2})(?P=gap)(?P<day>[0-9]{1,2})",
        r"(?P<first>[0-9]{1,2})(?P<gap>[-/.]) ?(?P<next>[0-9]{1,2})(?P=gap) ?(?P<year>[0-9]{4})",
        r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th|\.)?[ -](?P<month>[a-z]{3,9})\.?,?[ -](?P<year>[0-9]{4})",
        r"(?P<month>[a-z]{3,9})\.? (?P<day>[0-9]{1,2})(?:st|nd|rd|th)?,? (?P<year>[0-9]{4})",
    ]
]
_ISO_START = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:\Z|[T ][0-9])")
_SERIAL = re.compile(r"[0-9]{2,6}(?:[.,][0-9]+)?")
# Before this day number, a spreadsheet's count includes 29 February 1900, which never was.
_FIRST_SERIAL = 61


def parse_moment(text: str) -> datetime | None:
    """The moment that a text means, if it exists and has one reading. It has a zone if the text has one."""
    found = set(readings(text).values())
    try:
        return datetime.fromisoformat(found.pop()) if len(found) == 1 else None
    except ValueError:
        return None


def readings(text: str) -> dict[str, str]:
    """The date in XML Schema's spelling, with its time if it has one, under each order of day and month that fits."""
    plain = ascii_spelling(text).lower()
    match = next(filter(None, (pattern.fullmatch(plain) for pattern in _DATES)), None)
    if not match:
        return {}
    found = match.groupdict()
    time = ""
    if found["hour"]:
        if (clock := _clock(found)) is None:
            return {}
        time = f"T{clock}"
    if "first" in found:
        first, second = int(found["first"]), int(found["next"])
        orders = {"day-first": (second, first), "month-first": (first, second)}
    else:
        orders = dict.fromkeys(["day-first", "month-first"], (_month(found["month"]), int(found["day"])))
    return {
        order: f"{found['year']}-{month:02}-{day:02}{time}"
        for order, (month, day) in orders.items()
        if 1 <= month <= 12 and 1 <= day <= 31
    }


def stated_moment(text: str) -> str | None:
    """A date in a spec, which starts with its year, as an xsd:dateTime. Raises `ValueError` if there is no such day."""
    if not _ISO_START.match(text):
        return None
    if parse_moment(text) is None:
        raise ValueError(f"{text!r} is not a date or time that exists")
    return with_time(readings(text)["day-first"])


def from_format(text: str, pattern: str) -> str | None:
    """The date that a `strptime` pattern reads, in XML Schema's spelling. It has a time if the pattern has one."""
    try:
        moment = datetime.strptime(text.strip(), pattern)
    except ValueError:
        return None
    if "%Z" in pattern and moment.tzinfo is None:  # `strptime` drops a zone's name, and also takes this machine's own.
        if not re.search("UTC|GMT", text, re.IGNORECASE):
            return None
        moment = moment.replace(tzinfo=UTC)
    return moment.isoformat() if re.search("%[HIMSXc]", pattern) else moment.date().isoformat()


def check_format(pattern: str) -> str:
    """Raises `ValueError` for a pattern that `from_format` cannot use, or with which it would make up a value."""
    sample = datetime(2001, 2, 3, 16, tzinfo=UTC)
    try:
        read = datetime.strptime(sample.strftime(pattern), pattern)
    except (ValueError, re.error):
        raise ValueError(f"{pattern!r} is not a date format. One that is: %d.%m.%Y %H:%M") from None
    if read.year != sample.year:
        raise ValueError(f"the date format {pattern!r} has no year, so every date would fall in 1900")
    if "%d" in pattern and read.month != sample.month:
        raise ValueError(f"the date format {pattern!r} has a day but no month, which is %m; %M is the minute")
    return pattern


def from_serial(text: str) -> str | None:
    """The moment that a spreadsheet stores as days since 1900."""
    if not _SERIAL.fullmatch(text.strip()):
        return None
    days = float(text.replace(",", "."))
    if days < _FIRST_SERIAL:
        return None
    return (datetime(1899, 12, 30) + timedelta(seconds=round(days * 86_400))).isoformat()


def time_of_day(text: str) -> str | None:
    """A time such as `7:08 PM` in XML Schema's spelling."""
    match = re.fullmatch(_TIME, ascii_spelling(text).lower())
    return _clock(match.groupdict()) if match else None


def with_time(moment: str) -> str:
    """A date or a moment in XML Schema's spelling as an xsd:dateTime. A date alone means its midnight."""
    return moment if "T" in moment else f"{moment}T00:00:00"


def _month(text: str) -> int:
    """The number of a month that is given in digits or by its English name; 0 for any other name."""
    if text.isdigit():
        return int(text)
    return next((number for number, name in enumerate(_MONTHS, 1) if name.startswith(text)), 0)


def _clock(found: dict[str, str]) -> str | None:
    hour = int(found["hour"])
    if found["half"]:
        if not 1 <= hour <= 12:
            return None
        hour = hour % 12 + (12 if found["half"] == "pm" else 0)
    second = (found["second"] or "00").replace(",", ".")
    return f"{hour:02}:{found['minute']}:{second}{_offset(found['zone'])}"


def _offset(zone: str | None) -> str:
    if not zone:
        return ""
    if zone.isalpha():
        return "Z"
    return f"{zone[:3]}:{zone[3:].removeprefix(':') or '00'}"
