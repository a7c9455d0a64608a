"""Dates, times and durations as values, by XML Schema 1.1 and XPath's operators."""

import re
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from fractions import Fraction
from typing import Self

_DAY = 86_400
_EPOCH = date(1970, 1, 1).toordinal()
_CYCLE_DAYS = 146_097
_WIDEST_ZONE = 14 * 3600
_DATE = "(?P<year>-?[0-9]+)-(?P<month>..)-(?P<day>..)"
_TIME = "(?P<hour>..):(?P<minute>..):(?P<second>[0-9.]+)"
_LAYOUTS = {
    "dateTime": f"{_DATE}T{_TIME}",
    "date": _DATE,
    "time": _TIME,
    "gYear": "(?P<year>-?[0-9]+)",
    "gYearMonth": "(?P<year>-?[0-9]+)-(?P<month>..)",
    "gMonth": "--(?P<month>..)",
    "gMonthDay": "--(?P<month>..)-(?P<day>..)",
    "gDay": "---(?P<day>..)",
}
_ZONE = "(?P<zone>Z|[+-]..:..)?"
_DURATION = r"(-?)P(?:(\d+)Y)?(?:(\d+)M)?(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?"


@dataclass(frozen=True)
class Duration:
    type: str
    months: int
    seconds: Fraction

    @classmethod
    def parse(cls, type: str, text: str) -> Self:
        """The text must be valid for the type."""
        match = re.fullmatch(_DURATION, text)
        assert match
        sign = -1 if match[1] else 1
        years, months, days, hours, minutes, seconds = (Fraction(part or 0) for part in match.groups()[1:])
        return cls(type, sign * int(12 * years + months), sign * (days * _DAY + hours * 3600 + minutes * 60 + seconds))

    def __neg__(self) -> Self:
        return replace(self, months=-self.months, seconds=-self.seconds)

    def __str__(self) -> str:
        years, months = divmod(abs(self.months), 12)
        days, rest = divmod(abs(self.seconds), _DAY)
        hours, rest = divmod(rest, 3600)
        minutes, seconds = divmod(rest, 60)
        calendar = "".join(f"{number}{unit}" for number, unit in [(years, "Y"), (months, "M"), (days, "D")] if number)
        time = "".join(f"{number}{unit}" for number, unit in [(hours, "H"), (minutes, "M")] if number)
        if seconds:
            time += f"{as_decimal(seconds):f}S"
        if not calendar and not time:
            return "P0M" if self.type == "yearMonthDuration" else "PT0S"
        return f"{'-' if self.months < 0 or self.seconds < 0 else ''}P{calendar}{'T' if time else ''}{time}"

    def compare(self, other: "Duration") -> int | None:
        """None if it depends on the length of a month. XML Schema names the four dates that decide."""
        starts = [Moment("dateTime", year, month, 1) for year, month in [(1696, 9), (1697, 2), (1903, 3), (1903, 7)]]
        orders = {_sign(start.plus(self).instant - start.plus(other).instant) for start in starts}
        return orders.pop() if len(orders) == 1 else None


@dataclass(frozen=True)
class Moment:
    """A date, a time, both, or a part of a date. Fields that its type lacks keep their defaults."""

    type: str
    year: int = 1972  # A leap year, so that --02-29 exists.
    month: int = 1
    day: int = 1
    hour: int = 0
    minute: int = 0
    second: Fraction = Fraction(0)
    zone: int | None = None  # Minutes east of Greenwich.

    @classmethod
    def parse(cls, type: str, text: str) -> "Moment":
        """The text must be valid for the type."""
        match = re.fullmatch(_LAYOUTS[type] + _ZONE, text)
        assert match
        fields = match.groupdict()
        zone, second = _zone_minutes(fields.pop("zone")), Fraction(fields.pop("second", 0))
        moment = cls(type, **{name: int(digits) for name, digits in fields.items()}, second=second, zone=zone)
        return moment._at(moment._local) if moment.hour == 24 else moment

    @property
    def instant(self) -> Fraction:
        """Seconds since 1970. A moment with no zone is taken to be in UTC."""
        return self._local - 60 * (self.zone or 0)

    @property
    def zone_text(self) -> str:
        if not self.zone:
            return "" if self.zone is None else "Z"
        return f"{'-' if self.zone < 0 else '+'}{abs(self.zone) // 60:02}:{abs(self.zone) % 60:02}"

    def has(self, field: str) -> bool:
        return f"<{field}>" in _LAYOUTS[self.type]

    def as_type(self, type: str) -> "Moment":
        """With only the fields that the other type has."""
        blank = Moment(type, zone=self.zone)
        fields = ("year", "month", "day", "hour", "minute", "second")
        return replace(blank, **{field: getattr(self, field) for field in fields if blank.has(field)})

    def compare(self, other: "Moment") -> int | None:
        """None if only one has a zone and the order depends on the other's. SPARQL settles that for dateTime alone."""
        difference = self.instant - other.instant
        is_open = self.type != "dateTime" and (self.zone is None) != (other.zone is None)
        return None if is_open and abs(difference) <= _WIDEST_ZONE else _sign(difference)

    def plus(self, duration: Duration) -> "Moment":
        year, month = divmod(self.year * 12 + self.month - 1 + duration.months, 12)
        length = _days(year + (month + 1) // 12, (month + 1) % 12 + 1, 1) - _days(year, month + 1, 1)
        moved = replace(self, year=year, month=month + 1, day=min(self.day, length))
        return self._at(moved._local + duration.seconds)

    def in_zone(self, zone: int) -> "Moment":
        shift = 0 if self.zone is None else 60 * (zone - self.zone)
        return replace(self._at(self._local + shift), zone=zone)

    def __str__(self) -> str:
        year, month, day = f"{'-' if self.year < 0 else ''}{abs(self.year):04}", f"{self.month:02}", f"{self.day:02}"
        time = f"{self.hour:02}:{self.minute:02}:{'0' if self.second < 10 else ''}{as_decimal(self.second):f}"
        texts = {
            "dateTime": f"{year}-{month}-{day}T{time}",
            "date": f"{year}-{month}-{day}",
            "time": time,
            "gYear": year,
            "gYearMonth": f"{year}-{month}",
            "gMonth": f"--{month}",
            "gMonthDay": f"--{month}-{day}",
            "gDay": f"---{day}",
        }
        return texts[self.type] + self.zone_text

    @property
    def _local(self) -> Fraction:
        return _days(self.year, self.month, self.day) * _DAY + self.hour * 3600 + self.minute * 60 + self.second

    def _at(self, local: Fraction) -> "Moment":
        days, rest = divmod(local, _DAY)
        cycles, ordinal = divmod(days + _EPOCH - 1, _CYCLE_DAYS)
        day = date.fromordinal(ordinal + 1)
        full = Moment("dateTime", day.year + 400 * cycles, day.month, day.day, rest // 3600, rest // 60 % 60, rest % 60)
        return replace(full, zone=self.zone).as_type(self.type)


def as_decimal(seconds: Fraction) -> Decimal:
    """Exactly. Seconds come from decimal digits, so some power of ten makes them whole."""
    places = 0
    while 10**places % seconds.denominator:
        places += 1
    return Decimal(f"{int(seconds * 10**places)}E-{places}")


def _days(year: int, month: int, day: int) -> int:
    """Days since 1970. The calendar repeats every 400 years, which takes any year into the range of `date`."""
    cycles, year_in_cycle = divmod(year - 1, 400)
    return date(year_in_cycle + 1, month, day).toordinal() + cycles * _CYCLE_DAYS - _EPOCH


def _zone_minutes(text: str | None) -> int | None:
    if text is None:
        return None
    return 0 if text == "Z" else int(f"{text[0]}1") * (60 * int(text[1:3]) + int(text[4:]))


def _sign(number: Fraction) -> int:
    return (number > 0) - (number < 0)
