"""The table on one sheet of a workbook."""

import io
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice

import polars as pl
from openpyxl.utils import get_column_letter

from quadflow.core.messages import listing, suggest
from quadflow.core.text import InputFile
from quadflow.errors import DataError
from quadflow.records.chunks import Chunk, Known, cut_frames
from quadflow.records.headers import Header, Row, check_header, find_header, no_header, rows_to_search
from quadflow.records.options import ReadOptions
from quadflow.records.tables import Stretch, frames_of, stretch_digest, table_chunks
from quadflow.records.workbooks.ods import ods_sheets
from quadflow.records.workbooks.sheets import NO_RESULT, Merge, Sheet
from quadflow.records.workbooks.xls import xls_sheets
from quadflow.records.workbooks.xlsx import xlsx_sheets

MOST_UNPACKED_BYTES = 2 << 30
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, SyntaxError, TypeError, ValueError, OSError)


def read_workbook(file: InputFile, options: ReadOptions, wanted: Collection[str], known: Known) -> Iterator[Chunk]:
    options = options.model_copy(update={"short_rows": "pad"})  # A sheet does not store a row's last, empty cells.
    content = file.content()
    try:
        sheet, header = _choose_sheet(file.name, _sheets(file.name, content), options, wanted)
        rows = _unmerged(_rows_below(file.name, sheet, header), sheet.merges())
        yield from table_chunks(file.name, header, _stretches(rows, header, options), options, known)
    except _DAMAGE as error:
        raise DataError(f"{file.name} is not a readable workbook, or was cut off: {error}.") from error


def _stretches(rows: Iterable[Row], header: Header, options: ReadOptions) -> Iterator[Stretch]:
    width, first = len(header.names), header.end + 1
    frames = frames_of(rows, width, first, typed=True)
    types = pl.col("types").cast(pl.List(pl.String)).list.join("")
    content = [*(pl.col(str(position)) for position in range(width)), pl.col("cells").cast(pl.String), types]
    for digest, frame in cut_frames(frames, *content):
        yield Stretch(stretch_digest(digest, first, header, options), first, frame.height, partial(list, [frame]))
        first += frame.height
    if first == header.end + 1:  # The header is checked even so.
        yield Stretch("", first, 0, list)


def _sheets(file: str, content: bytes) -> list[Sheet]:
    """The content tells the format, since programs name what they export .xls whatever it is."""
    if not content:
        raise DataError(f"{file} is empty.")
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        return xls_sheets(file, content)
    if not content.startswith(b"PK"):
        is_markup = content.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")
        fix = "It is HTML or XML: open it and save it as .xlsx" if is_markup else "If it is text, set `format: csv`"
        raise DataError(f"{file} is not a readable .xlsx, .xls or .ods workbook. {fix}.")
    archive = zipfile.ZipFile(io.BytesIO(content))
    if sum(member.file_size for member in archive.infolist()) > MOST_UNPACKED_BYTES:
        raise DataError(f"{file} unpacks to more than {MOST_UNPACKED_BYTES >> 30} GB, which is the limit.")
    if "content.xml" in archive.namelist():
        return ods_sheets(file, archive.read("content.xml"))
    return xlsx_sheets(content)


def _choose_sheet(
    file: str, sheets: Sequence[Sheet], options: ReadOptions, wanted: Collection[str]
) -> tuple[Sheet, Header]:
    """The sheet that the options name, or else the only visible one whose header fits the wanted columns."""
    if options.sheet is None:
        candidates = [sheet for sheet in sheets if sheet.is_visible]
    else:
        candidates = [sheet for sheet in sheets if sheet.title.casefold() == options.sheet.casefold()]
        if not candidates:
            titles = [sheet.title for sheet in sheets]
            raise DataError(f"{file} has no sheet {options.sheet!r}.{suggest(options.sheet, titles)}")
    heads = {sheet: list(islice(sheet.rows(), rows_to_search(options))) for sheet in candidates}
    filled = {sheet: rows for sheet, rows in heads.items() if any(map(any, rows))}
    headers = {sheet: header for sheet, rows in filled.items() if (header := find_header(rows, wanted, options))}
    if not headers:
        raise no_header(file, options)
    known = {sheet: header.count_known(wanted) for sheet, header in headers.items()}
    most = max(known.values())
    fitting = [sheet for sheet, header in headers.items() if 2 * known[sheet] >= min(most, len(header.names))]
    if len(fitting) > 1:
        titles = [repr(sheet.title) for sheet in fitting]
        raise DataError(f"{file} has tables on the sheets {listing(titles)}. Name one with `sheet`.")
    [sheet] = fitting
    check_header(file, heads[sheet], headers[sheet], wanted, options)
    return sheet, headers[sheet]


def _rows_below(file: str, sheet: Sheet, header: Header) -> Iterator[tuple[int, Row]]:
    """The rows below the header, with their positions."""
    for position, row in islice(enumerate(sheet.rows()), header.end - len(header.rows), None):
        for column, cell in enumerate(row, 1):
            if cell is NO_RESULT:
                place = f"{get_column_letter(column)}{position + 1}"
                raise DataError(f"{file}, cell {place}: its formula has no result. Open and save the workbook.")
        if position >= header.end:
            yield position, row


def _unmerged(rows: Iterable[tuple[int, Row]], merges: Sequence[Merge]) -> Iterator[Row]:
    """Rows, given with their positions, in which a cell that is merged downwards holds for each row that it covers."""
    starting: dict[int, list[Merge]] = {}
    for merge in merges:
        starting.setdefault(merge.first_row, []).append(merge)
    carried: dict[Merge, str] = {}
    for position, row in rows:
        cells = list(row)
        carried = {merge: text for merge, text in carried.items() if merge.last_row >= position}
        for merge, text in carried.items():
            cells += [""] * (merge.column + 1 - len(cells))
            cells[merge.column] = text
        for merge in starting.get(position, ()):
            if merge.column < len(cells):
                carried[merge] = cells[merge.column]
        yield cells
