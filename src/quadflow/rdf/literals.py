"""One value as people write it, respelled as XML Schema wants it. Each function lists the readings; none guesses."""

import re
import unicodedata
from datetime import datetime, timedelta
from decimal import Decimal

MONTHS = [
    *["january", "february", "march", "april", "may", "june"],
    *["july", "august", "september", "october", "november", "december"],
]
_SIGNS = str.maketrans("−－＋．，\u00a0\u202f\u2009’", "--+.,   '")
_BOOLEANS = {**dict.fromkeys(["true", "yes", "y", "t"], "true"), **dict.fromkeys(["false", "no", "n", "f"], "false")}
_NON_FINITE = {"nan": "NaN", "inf": "INF", "infinity": "INF", "-inf": "-INF", "-infinity": "-INF"}
# From here on Excel shows 123456789012 as 1.23457E+11, and saves only those digits.
_ROUNDED_BY_EXCEL = 10**11

_NUMBER = {
    mark: re.compile(
        rf"(?P<sign>[+-]?)(?P<whole>[0-9]*|[1-9][0-9]{{0,2}}(?P<gap>[{other} '])[0-9]{{3}}(?:(?P=gap)[0-9]{{3}})*)"
        rf"(?:[{mark}](?P<fraction>[0-9]*))?(?P<exponent>[eE][+-]?[0-9]{{1,3}})?"
    )
    for mark, other in [(".", ","), (",", ".")]
}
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


def _plain(text: str) -> str:
    """With ASCII digits, signs and spaces. NFKC would not do: it turns 10² into 102."""
    if text.isascii():
        return text.strip()
    return "".join(str(unicodedata.decimal(character, character)) for character in text.translate(_SIGNS)).strip()


def boolean(text: str) -> str | None:
    return _BOOLEANS.get(text.strip().lower())


def non_finite(text: str) -> str | None:
    return _NON_FINITE.get(text.strip().lower().removeprefix("+"))


def number_readings(text: str) -> dict[str, str]:
    """The number under each decimal mark that can read it."""
    readings = {}
    plain = _plain(text)
    for mark, pattern in _NUMBER.items():
        if (match := pattern.fullmatch(plain)) and (match["whole"] or match["fraction"]):
            whole = match["whole"].replace(match["gap"] or " ", "")
            fraction = f".{match['fraction']}" if match["fraction"] else ""
            readings[mark] = f"{match['sign']}{whole}{fraction}{match['exponent'] or ''}"
    return readings


def as_decimal(number: str) -> str:
    return format(Decimal(number), "f") if "e" in number.lower() else number


def as_integer(number: str) -> str | None:
    """None if it has a fraction, or if its last digits were lost to an exponent."""
    whole, _, fraction = as_decimal(number).partition(".")
    lost_digits = int(Decimal(number).as_tuple().exponent) > 0 and abs(Decimal(number)) >= _ROUNDED_BY_EXCEL
    return None if fraction.strip("0") or lost_digits else whole if whole.strip("+-") else "0"


def moment_readings(text: str) -> dict[str, str]:
    """The date, with its time if it has one, under each order of day and month that can read it."""
    match = next(filter(None, (pattern.fullmatch(_plain(text).lower()) for pattern in _DATES)), None)
    if not match:
        return {}
    found = match.groupdict()
    clock = _clock(found) if found["hour"] else ""
    if clock is None:
        return {}
    if "first" in found:
        first, second = int(found["first"]), int(found["next"])
        orders = {"day-first": (second, first), "month-first": (first, second)}
    else:
        named = [number for number, name in enumerate(MONTHS, 1) if name.startswith(found["month"])]
        month = int(found["month"]) if found["month"].isdigit() else named[0] if named else 0
        orders = dict.fromkeys(["day-first", "month-first"], (month, int(found["day"])))
    return {
        order: f"{found['year']}-{month:02}-{day:02}{clock and 'T'}{clock}"
        for order, (month, day) in orders.items()
        if 1 <= month <= 12
    }


def stated_moment(text: str) -> str | None:
    """A date in a spec, which starts with its year, as an xsd:dateTime. Raises `ValueError` if there is no such day."""
    if not re.match(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:\Z|[T ][0-9])", text):
        return None
    moment = moment_readings(text).get("day-first", "")
    try:
        datetime.fromisoformat(moment)
    except ValueError:
        raise ValueError(f"{text!r} is not a date or time that exists") from None
    return moment if "T" in moment else f"{moment}T00:00:00"


def from_serial(text: str) -> str | None:
    """The moment that Excel stores as days since 1900. Below 61, its count includes a day that never was."""
    text = text.strip()
    if not re.fullmatch(r"[0-9]{2,6}(?:[.,][0-9]+)?", text) or (days := float(text.replace(",", "."))) < 61:
        return None
    return (datetime(1899, 12, 30) + timedelta(seconds=round(days * 86_400))).isoformat()


def time_of_day(text: str) -> str | None:
    match = re.fullmatch(_TIME, _plain(text).lower())
    return _clock(match.groupdict()) if match else None


def _clock(found: dict[str, str]) -> str | None:
    hour, zone = int(found["hour"]), found["zone"] or ""
    if found["half"]:
        if not 1 <= hour <= 12:
            return None
        hour = hour % 12 + (12 if found["half"] == "pm" else 0)
    offset = "Z" if zone.isalpha() else zone and f"{zone[:3]}:{zone[3:].removeprefix(':') or '00'}"
    return f"{hour:02}:{found['minute']}:{(found['second'] or '00').replace(',', '.')}{offset}"
