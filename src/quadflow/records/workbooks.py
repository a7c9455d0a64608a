"""Excel workbooks."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Collection, Iterator
from functools import partial
from itertools import islice
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape
from openpyxl.utils.exceptions import InvalidFileException
from openpyxl.worksheet.cell_range import CellRange

from quadflow.core.messages import listing, suggest
from quadflow.core.text import InputFile
from quadflow.errors import DataError
from quadflow.records.options import ReadOptions
from quadflow.records.tables import (
    HEADER_WITHIN_ROWS,
    Header,
    Row,
    Table,
    TypedCell,
    find_header,
    frames_of,
    no_header,
    tables,
)

MOST_UNPACKED_BYTES = 2 << 30


def read_workbook(file: InputFile, options: ReadOptions, wanted: Collection[str]) -> Iterator[Table]:
    content = io.BytesIO(file.content())
    try:
        if sum(member.file_size for member in zipfile.ZipFile(content).infolist()) > MOST_UNPACKED_BYTES:
            raise DataError(f"{file.name} unpacks to more than {MOST_UNPACKED_BYTES >> 30} GB, which is the limit.")
        with warnings.catch_warnings(action="ignore"):  # They concern styles and extensions, not values.
            values, formulas = (openpyxl.load_workbook(content, True, data_only=only) for only in (True, False))
        title, header = _choose_sheet(file.name, values, options, wanted)
        rows: Iterator[Row] = islice(_rows(values[title], formulas[title], file.name), header.position + 1, None)
        rows = _unmerged(rows, header.position + 2, _merged_ranges(content, values[title]))
        frames = frames_of(rows, len(header.names), header.position + 2, typed=True)
        yield from tables(file.name, header, frames, options.model_copy(update={"short_rows": "pad"}))
    except (zipfile.BadZipFile, InvalidFileException, KeyError, SyntaxError, ValueError, OSError) as error:
        raise DataError(f"{file.name} is not a readable .xlsx workbook: {error}.") from error


def _choose_sheet(file: str, workbook: Any, options: ReadOptions, wanted: Collection[str]) -> tuple[str, Header]:
    sheets = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
    if options.sheet is not None:
        sheets = [sheet for sheet in workbook.worksheets if sheet.title.casefold() == options.sheet.casefold()]
        if not sheets:
            raise DataError(f"{file} has no sheet {options.sheet!r}.{suggest(options.sheet, workbook.sheetnames)}")
    depth = max(HEADER_WITHIN_ROWS, options.header_row or 0)
    headers = {
        sheet.title: header
        for sheet in sheets
        if (header := find_header(list(islice(_rows(sheet, None, file), depth)), wanted, options))
    }
    if not headers:
        raise no_header(file, options)
    most = max(header.known for header in headers.values())
    fitting = [title for title, own in headers.items() if 2 * own.known >= min(most, len(own.names))]
    if len(fitting) > 1:
        raise DataError(f"{file} has tables on the sheets {listing(map(repr, fitting))}. Name one with `sheet`.")
    return fitting[0], headers[fitting[0]]


def _rows(sheet: Any, formulas: Any, file: str) -> Iterator[Row]:
    sheet.reset_dimensions()  # Some programs state too small a size, which would cut rows off.
    written = _numbered_rows(formulas)
    for number, cells in enumerate(sheet.iter_rows(), 1):
        # The second reading is slow, so it only catches up when a cell might be a formula without a result.
        if formulas and any(cell.value is None and cell.data_type == "n" and hasattr(cell, "row") for cell in cells):
            twins = next(row for at, row in written if at == number)
            for cell, twin in zip(cells, twins, strict=False):
                if cell.value is None and cell.data_type == "n" and twin.data_type == "f":
                    raise DataError(
                        f"{file}, cell {twin.coordinate}: its formula has no result. Open and save the workbook."
                    )
        yield [_text(cell) for cell in cells]


def _merged_ranges(content: io.BytesIO, sheet: Any) -> list[CellRange]:
    """A sheet that is read as a stream does not know them."""
    with zipfile.ZipFile(content).open(sheet._worksheet_path) as xml:
        text = b""
        for chunk in iter(partial(xml.read, 1 << 20), b""):
            text = (text if b"mergeCell" in text else text[-20:]) + chunk
    return [CellRange(found.decode()) for found in re.findall(rb'mergeCell ref="([A-Z0-9:]+)"', text)]


def _unmerged(rows: Iterator[Row], first_number: int, ranges: list[CellRange]) -> Iterator[Row]:
    """A cell that is merged down over several rows holds for each of them."""
    starts: dict[int, list[CellRange]] = {}
    for own in ranges:
        starts.setdefault(own.min_row, []).append(own)
    carried: dict[int, tuple[int, str]] = {}  # By column: the last row, and the text.
    for number, row in enumerate(rows, first_number):
        carried = {column: own for column, own in carried.items() if own[0] >= number}
        cells = [*row, *[""] * (max(carried, default=-1) + 1 - len(row))]
        for column, (_, text) in carried.items():
            cells[column] = text
        carried |= {
            own.min_col - 1: (own.max_row, cells[own.min_col - 1])
            for own in starts.get(number, ())
            if own.min_col <= len(cells)
        }
        yield cells


def _numbered_rows(sheet: Any) -> Iterator[tuple[int, Any]]:
    sheet.reset_dimensions()
    yield from enumerate(sheet.iter_rows(), 1)


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime.datetime):
        is_date = value.time() == datetime.time() and "h" not in cell.number_format.lower()
        return (value.date() if is_date else value).isoformat()
    if isinstance(value, datetime.timedelta):
        return f"{'-' * (value.days < 0)}PT{abs(value.total_seconds()):.15g}S"
    if isinstance(value, int | float):
        if value == int(value) and abs(value) < 1e16:
            # A format such as 00000 is how a workbook keeps the zeros of a postcode.
            return f"{int(value):0{len(cell.number_format) if re.fullmatch('0+', cell.number_format) else 1}d}"
        return TypedCell.of("number", f"{value:.15g}")  # The digits that Excel shows; the rest is binary noise.
    if cell.data_type == "e":
        return TypedCell.of("error", value)
    return re.sub(r"\r\n?", "\n", unescape(str(value)))
