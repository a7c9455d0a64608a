"""The sheets of an .xlsx workbook, read as a stream."""

import io
import re
import warnings
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

from lxml import etree
from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.datetime import from_excel
from openpyxl.utils.escape import unescape
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS

from quadflow.records.headers import Row
from quadflow.records.tables import TypedCell
from quadflow.records.workbooks.sheets import NO_RESULT, Merge, Sheet, cell_text

# Built-in formats for dates in East Asian and Thai locales (ECMA-376, 18.8.30), which openpyxl takes for numbers.
_LOCAL_DATE_FORMATS = {*range(27, 37), *range(50, 59), *range(71, 82)}
_MERGED_RANGE = re.compile(rb"""mergeCell\s+ref\s*=\s*["']([A-Z0-9:]+)["']""")


def xlsx_sheets(content: bytes) -> list[Sheet]:
    workbook = _Workbook(content)
    return [
        Sheet(
            sheet.title,
            sheet.sheet_state == "visible",
            partial(workbook.rows, sheet.title),
            partial(workbook.merges, sheet.title),
        )
        for sheet in workbook.values.wb.worksheets
    ]


class _Reader(ExcelReader):
    def __init__(self, content: bytes, *, results: bool) -> None:
        super().__init__(io.BytesIO(content), read_only=True, data_only=results)
        with warnings.catch_warnings(action="ignore"):  # They concern styles and extensions, not values.
            self.read()

    def read_strings(self) -> None:
        """Keep the shared strings as stored. openpyxl undoes half of their escapes, so that the rest is misread."""
        manifest: Any = self.package
        if part := manifest.find(SHARED_STRINGS):
            with self.archive.open(part.PartName[1:]) as xml:
                for _, item in etree.iterparse(xml, tag=f"{{{SHEET_MAIN_NS}}}si", resolve_entities=False):
                    text: Any = Text.from_tree(item)
                    self.shared_strings.append(text.content)
                    item.clear()


class _Workbook:
    def __init__(self, content: bytes) -> None:
        self._content = content
        self.values: Any = _Reader(content, results=True)

    def rows(self, title: str) -> Iterator[Row]:
        written = enumerate(self._written_rows(title))
        for position, cells in enumerate(_all_rows(self.values.wb[title])):
            texts = [self._text(cell) for cell in cells]
            # A second reading is slow, so it only catches up when a cell might be a formula without a result.
            if any(map(_is_stored_without_value, cells)):
                twins = next(row for at, row in written if at == position)
                for column, (cell, twin) in enumerate(zip(cells, twins, strict=False)):
                    if _is_stored_without_value(cell) and twin.data_type == "f":
                        texts[column] = NO_RESULT
            yield texts

    def merges(self, title: str) -> list[Merge]:
        """A sheet that openpyxl reads as a stream does not know its merged cells, which come last in its XML."""
        path = next(link.target for sheet, link in self.values.parser.find_sheets() if sheet.name == title)
        with self.values.archive.open(path) as xml:
            text = b""
            for chunk in iter(partial(xml.read, 1 << 20), b""):
                text = (text if b"mergeCell" in text else text[-20:]) + chunk
        ranges = (CellRange(found.decode()) for found in _MERGED_RANGE.findall(text))
        return [Merge(cells.min_col - 1, cells.min_row - 1, cells.max_row - 1) for cells in ranges]

    @cached_property
    def _formulas(self) -> Any:
        return _Reader(self._content, results=False).wb

    def _written_rows(self, title: str) -> Iterator[Any]:
        yield from _all_rows(self._formulas[title])

    def _text(self, cell: Any) -> str:
        value = cell.value
        if value is None:
            return ""
        if isinstance(value, str):
            return TypedCell.of("error", value) if cell.data_type == "e" else cell_text(_unescaped(value))
        if cell.data_type == "n" and cell.style_array.numFmtId in _LOCAL_DATE_FORMATS:
            value = from_excel(value, self.values.wb.epoch)
        return cell_text(value, cell.number_format)


def _all_rows(sheet: Any) -> Any:
    sheet.reset_dimensions()  # Some programs state too small a size, which would cut rows off.
    return sheet.iter_rows()


def _is_stored_without_value(cell: Any) -> bool:
    return cell.value is None and cell.data_type == "n" and hasattr(cell, "row")


def _unescaped(text: str) -> str:
    """Text without Excel's `_x000D_` escapes. They stand for units of UTF-16, so two may make one character."""
    if "_x" not in text:
        return text
    return unescape(text).encode("utf-16", "surrogatepass").decode("utf-16")
