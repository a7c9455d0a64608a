"""The sheets of an OpenDocument spreadsheet, as LibreOffice saves it."""

import datetime
import re
from collections.abc import Iterator
from functools import partial
from itertools import repeat
from typing import Any

from quadflow.core.text import InputFile
from quadflow.core.xml import parse_xml
from quadflow.errors import DataError
from quadflow.records.headers import Row
from quadflow.records.tables import TypedCell
from quadflow.records.workbooks.sheets import NO_RESULT, Merge, Sheet, cell_text

# LibreOffice's largest sheet. A file states repeats as a number, so a tiny one could ask for any size.
MOST_ROWS = 1 << 24
MOST_COLUMNS = 1 << 14
_OFFICE, _STYLE, _TABLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("office", "style", "table", "text")
)
_CALC_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"
_DURATION = re.compile(r"(-?)P(?:([0-9]+)D)?T?(?:([0-9]+)H)?(?:([0-9]+)M)?(?:([0-9.]+)S)?")
_SHOWS_TIME = re.compile("[0-9]:[0-9]")


def ods_sheets(file: str, content_xml: bytes) -> list[Sheet]:
    if not content_xml.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"<"):
        raise DataError(f"{file} is protected by a password. Save it without one.")
    root: Any = parse_xml(InputFile.in_memory(file, content_xml))
    hidden_styles = {
        properties.getparent().get(f"{_STYLE}name")
        for properties in root.iterfind(f"{_OFFICE}automatic-styles/*/{_STYLE}table-properties")
        if properties.get(f"{_TABLE}display") == "false"
    }
    return [
        Sheet(
            table.get(f"{_TABLE}name", ""),
            table.get(f"{_TABLE}style-name") not in hidden_styles,
            partial(_rows, file, table),
            partial(_merges, table),
        )
        for table in root.iterfind(f"{_OFFICE}body/{_OFFICE}spreadsheet/{_TABLE}table")
    ]


def _rows(file: str, table: Any) -> Iterator[Row]:
    """Empty rows and cells are given only before filled ones, since a sheet may end in a million of them."""
    given = 0
    for position, times, row in _placed(_row_elements(table), "rows"):
        cells: list[str] = []
        for column, width, cell in _placed(_cell_elements(row), "columns"):
            if text := _text(cell):
                if column + width > MOST_COLUMNS or position + times > MOST_ROWS:
                    raise DataError(f"{file} has cells beyond row {MOST_ROWS:,} or column {MOST_COLUMNS:,}, the limit.")
                cells += [*repeat("", column - len(cells)), *repeat(text, width)]
        if cells:
            yield from repeat([], position - given)
            yield from repeat(cells, times)
            given = position + times


def _merges(table: Any) -> list[Merge]:
    return [
        Merge(column, position, position + int(span) - 1)
        for position, _, row in _placed(_row_elements(table), "rows")
        for column, _, cell in _placed(_cell_elements(row), "columns")
        if (span := cell.get(f"{_TABLE}number-rows-spanned"))
    ]


def _row_elements(parent: Any) -> Iterator[Any]:
    groups = (f"{_TABLE}table-header-rows", f"{_TABLE}table-row-group", f"{_TABLE}table-rows")
    for child in parent:
        if child.tag == f"{_TABLE}table-row":
            yield child
        elif child.tag in groups:
            yield from _row_elements(child)


def _cell_elements(row: Any) -> Any:
    return row.iterchildren(f"{_TABLE}table-cell", f"{_TABLE}covered-table-cell")


def _placed(elements: Iterator[Any], unit: str) -> Iterator[tuple[int, int, Any]]:
    """Each row or cell with its position and the number of times that it stands there."""
    position = 0
    for element in elements:
        times = int(element.get(f"{_TABLE}number-{unit}-repeated", 1))
        yield position, times, element
        position += times


def _text(cell: Any) -> str:
    if cell.tag == f"{_TABLE}covered-table-cell":  # What a merged cell hides is not shown, so it is no value.
        return ""
    paragraphs = list(cell.iterchildren(f"{_TEXT}p", f"{_TEXT}h"))
    shown, value_type = "\n".join(map(_paragraph_text, paragraphs)), cell.get(f"{_OFFICE}value-type")
    if cell.get(_CALC_TYPE) == "error":
        return TypedCell.of("error", shown)
    if value_type in ("float", "percentage", "currency"):
        digits = cell.get(f"{_OFFICE}value", "")
        number = int(digits) if digits.isdecimal() else float(digits)
        return cell_text(number, "0" * len(shown) if shown.isdecimal() and shown.startswith("0") else "General")
    if value_type == "date":
        moment = datetime.datetime.fromisoformat(cell.get(f"{_OFFICE}date-value", ""))
        return cell_text(moment, "h" if _SHOWS_TIME.search(shown) else "General")
    if value_type == "time":
        return cell_text(_time(cell.get(f"{_OFFICE}time-value", "")))
    if value_type == "boolean":
        return cell_text(cell.get(f"{_OFFICE}boolean-value") == "true")
    if not value_type and not paragraphs and cell.get(f"{_TABLE}formula"):
        return NO_RESULT
    return cell_text(cell.get(f"{_OFFICE}string-value") or shown)


def _paragraph_text(element: Any) -> str:
    pieces = [element.text or ""]
    for child in element:
        if child.tag == f"{_TEXT}s":
            pieces.append(" " * min(int(child.get(f"{_TEXT}c", 1)), 1 << 15))
        elif child.tag in (f"{_TEXT}tab", f"{_TEXT}line-break"):
            pieces.append("\t" if child.tag == f"{_TEXT}tab" else "\n")
        elif child.tag != f"{_OFFICE}annotation":
            pieces.append(_paragraph_text(child))
        pieces.append(child.tail or "")
    return "".join(pieces)


def _time(text: str) -> datetime.time | datetime.timedelta:
    """A time of day, or a duration if it does not fit into one day. The format stores both alike."""
    found = _DURATION.fullmatch(text)
    if not found:
        raise ValueError(f"{text!r} is not a time")
    days, hours, minutes, seconds = (float(number or 0) for number in found.groups()[1:])
    duration = datetime.timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)
    if found[1]:
        return -duration
    return duration if duration.days else (datetime.datetime.min + duration).time()
