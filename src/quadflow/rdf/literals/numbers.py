"""One number, as machines or people write it. Where a text has several readings, all are listed and none is chosen."""

import re
import unicodedata
from decimal import Decimal
from typing import Literal

from quadflow.rdf.xsd import DECIMAL

DecimalMark = Literal[".", ","]

# A finite number as machines write it. Three digits of exponent cover every double, and are quick to write out.
NUMBER = rf"{DECIMAL}(?:[eE][+-]?[0-9]{{1,3}})?"
# From this power of ten on, a spreadsheet shows 123456789012 as 1.23457E+11, and saves only those digits.
FIRST_ROUNDED_EXPONENT = 11

_TO_ASCII = str.maketrans("−－＋．，\u00a0\u202f\u2009’", "--+.,   '")
_NON_FINITE = {"nan": "NaN", "inf": "INF", "infinity": "INF", "-inf": "-INF", "-infinity": "-INF"}
_NUMBER = re.compile(NUMBER)


def _grammar(decimal_mark: str, thousands_mark: str) -> re.Pattern[str]:
    grouped = rf"[1-9][0-9]{{0,2}}(?P<gap>[{thousands_mark} '])[0-9]{{3}}(?:(?P=gap)[0-9]{{3}})*"
    return re.compile(
        rf"(?P<sign>[+-]?)(?P<whole>[0-9]*|{grouped})(?:[{decimal_mark}](?P<fraction>[0-9]*))?"
        r"(?P<exponent>[eE][+-]?[0-9]{1,3})?"
    )


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}


def parse_number(text: str) -> Decimal | None:
    """The exact value of a finite number in machine spelling, such as `-12.50` or `1e3`."""
    return Decimal(text) if _NUMBER.fullmatch(text) else None


def readings(text: str) -> dict[str, str]:
    """The number in machine spelling, under each decimal mark that can read it."""
    found = {}
    plain = ascii_spelling(text)
    for mark, grammar in _GRAMMARS.items():
        match = grammar.fullmatch(plain)
        if not match or not (match["whole"] or match["fraction"]):
            continue
        if match["gap"] and match["exponent"]:  # Nobody groups thousands in scientific notation.
            continue
        whole = match["whole"].replace(match["gap"] or " ", "")
        fraction = f".{match['fraction']}" if match["fraction"] else ""
        found[mark] = f"{match['sign']}{whole}{fraction}{match['exponent'] or ''}"
    return found


def non_finite(text: str) -> str | None:
    """XML Schema's spelling of an infinity or of "not a number"."""
    return _NON_FINITE.get(text.strip().lower().removeprefix("+"))


def as_decimal(number: str) -> str:
    """A number in machine spelling, written without an exponent."""
    return format(Decimal(number), "f") if "e" in number.lower() else number


def as_integer(number: str) -> str | None:
    """A number in machine spelling as an integer, unless it has a fraction or lost its last digits to an exponent."""
    whole, _, fraction = as_decimal(number).partition(".")
    if fraction.strip("0") or has_lost_digits(number):
        return None
    return whole if whole.strip("+-") else "0"


def has_lost_digits(number: str) -> bool:
    """Whether a number in machine spelling is long, and has an exponent in place of its last digits."""
    value = Decimal(number)
    return int(value.as_tuple().exponent) > 0 and value.adjusted() >= FIRST_ROUNDED_EXPONENT


def ascii_spelling(text: str) -> str:
    """The text with ASCII digits, signs and spaces, and trimmed. NFKC would not do: it turns 10² into 102."""
    if text.isascii():
        return text.strip()
    return "".join(str(unicodedata.decimal(character, character)) for character in text.translate(_TO_ASCII)).strip()
