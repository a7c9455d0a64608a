"""The sheets of an .xls workbook, the format of Excel 97 to 2003."""

import io
from collections.abc import Iterator
from functools import partial
from typing import Any

import xlrd
from openpyxl.styles.numbers import is_timedelta_format
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel

from quadflow.errors import DataError
from quadflow.records.headers import Row
from quadflow.records.tables import TypedCell
from quadflow.records.workbooks.sheets import Merge, Sheet, cell_text


def xls_sheets(file: str, content: bytes) -> list[Sheet]:
    if "EncryptedPackage".encode("utf-16-le") in content:  # A protected .xlsx is kept in the container of .xls.
        raise DataError(f"{file} is protected by a password. Save it without one.")
    try:
        book = xlrd.open_workbook(file_contents=content, formatting_info=True, ragged_rows=True, logfile=io.StringIO())
    except Exception as error:  # xlrd meets a damaged file with whatever error its parsing runs into.
        raise DataError(f"{file} is not a readable .xls workbook, or was cut off: {error}.") from error
    return [
        Sheet(sheet.name, not sheet.visibility, partial(_rows, book, sheet), partial(_merges, sheet))
        for sheet in book.sheets()
    ]


def _rows(book: Any, sheet: Any) -> Iterator[Row]:
    for cells in sheet.get_rows():
        yield [_text(book, cell) for cell in cells]


def _merges(sheet: Any) -> list[Merge]:
    return [Merge(column, first_row, end_row - 1) for first_row, end_row, column, _ in sheet.merged_cells]


def _text(book: Any, cell: Any) -> str:
    if cell.ctype == xlrd.XL_CELL_ERROR:
        return TypedCell.of("error", xlrd.error_text_from_code.get(cell.value, "#N/A"))
    if cell.ctype == xlrd.XL_CELL_BOOLEAN:
        return cell_text(bool(cell.value))
    if cell.ctype not in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
        return cell_text(cell.value)
    number_format = book.format_map[book.xf_list[cell.xf_index].format_key].format_str or "General"
    is_duration = is_timedelta_format(number_format)
    if cell.ctype == xlrd.XL_CELL_NUMBER and not is_duration:
        return cell_text(cell.value, number_format)
    try:
        value = from_excel(cell.value, MAC_EPOCH if book.datemode else WINDOWS_EPOCH, is_duration)
    except (OverflowError, ValueError):
        return TypedCell.of("error", "#VALUE!")
    return cell_text(value, number_format)
