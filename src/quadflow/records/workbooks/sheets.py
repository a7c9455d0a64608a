"""What every workbook format gives: sheets whose cells are text, spelled the same whatever the format."""

import datetime
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

from quadflow.records.headers import Row
from quadflow.records.tables import TypedCell

# What a number format shows as it stands: quoted text, escaped characters, padding, and colours or locales in brackets.
_NOT_A_CODE = re.compile(r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]', re.IGNORECASE)
# Stands for a formula that was saved without its result. It is an error only on the sheet that is read.
NO_RESULT = TypedCell.of("error", "=")


@dataclass(frozen=True)
class Merge:
    """A cell that is merged downwards. Rows and columns count from 0."""

    column: int
    first_row: int
    last_row: int


@dataclass(frozen=True)
class Sheet:
    title: str
    is_visible: bool
    rows: Callable[[], Iterator[Row]]  # From the first row on, empty ones too.
    merges: Callable[[], Sequence[Merge]]


def cell_text(value: object, number_format: str = "General") -> str:
    """A cell's value as text. Of its format, only what belongs to the value counts: leading zeros, and a time."""
    if value is None:
        return ""
    if isinstance(value, str):
        return re.sub(r"\r\n?", "\n", value)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return _number_text(value, number_format)
    if isinstance(value, datetime.datetime):
        is_date = value.time() == datetime.time() and not re.search("[hs]", _codes(number_format))
        return (value.date() if is_date else value).isoformat()
    if isinstance(value, datetime.timedelta):
        sign = "-" if value.days < 0 else ""
        return f"{sign}PT{abs(value.total_seconds()):.15g}S"
    return str(value)


def _number_text(value: float, number_format: str) -> str:
    shown = f"{value:.15g}"  # A spreadsheet keeps 15 digits; the rest is binary noise.
    if not abs(value) < 1e38 or value != int(value):
        return TypedCell.of("number", shown)
    if abs(value) >= 1e16 and isinstance(value, float):
        if "e+" in _codes(number_format):
            return TypedCell.of("number", shown)
        return f"{Decimal(shown):f}"
    # A format such as 00000 is how a workbook keeps the zeros of a postcode.
    digits = len(number_format) if re.fullmatch("0+", number_format) else 1
    return f"{int(value):0{digits}d}"


def _codes(number_format: str) -> str:
    """The letters of a number format that stand for something, in lower case."""
    return _NOT_A_CODE.sub("", number_format).partition(";")[0].lower()
