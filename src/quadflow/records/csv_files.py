"""CSV as people save it. Polars reads the stretches that follow RFC 4180 to the letter, and `csv` reads the rest."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import polars as pl

from quadflow.core.text import InputFile
from quadflow.errors import DataError
from quadflow.records.options import ReadOptions
from quadflow.records.tables import (
    HEADER_WITHIN_ROWS,
    Header,
    Row,
    Table,
    find_header,
    frame_schema,
    frames_of,
    no_header,
    tables,
)

LONGEST_ROW = 32 << 20
_SEPARATORS = ",;\t|"
_HEAD_CHARACTERS = 1 << 20


def read_csv(file: InputFile, options: ReadOptions, wanted: Collection[str]) -> Iterator[Table]:
    csv.field_size_limit(LONGEST_ROW)
    chunks = _whole_lines(file)
    head = ""
    while len(head) < _HEAD_CHARACTERS and (chunk := next(chunks, "")):
        head += chunk
    if "\0" in head[:4]:
        raise DataError(f"{file.name} looks like UTF-16 without a byte order mark. Set `encoding: utf-16-le` or `-be`.")
    separator, header = _layout(file.name, head, options, wanted)
    lines = io.StringIO(head)
    for _ in islice(_reader(lines, separator, options), header.position + 1):
        pass
    frames = _frames(file.name, chain([lines.read()], chunks), separator, header, options)
    return tables(file.name, header, frames, options)


def _whole_lines(file: InputFile) -> Iterator[str]:
    """Chunks that end at a line's end, with every kind of line end as a line feed."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    rest = ""
    for chunk in file.text_chunks():
        text = rest + newlines.decode(chunk)
        end = text.rfind("\n") + 1
        if end:
            yield text[:end]
        rest = text[end:]
        if len(rest) > LONGEST_ROW:
            raise DataError(f"{file.name} has a line of more than {LONGEST_ROW >> 20} MB, which is the limit.")
    if rest := rest + newlines.decode("", final=True):
        yield rest.removesuffix("\n") + "\n"


def _layout(file: str, head: str, options: ReadOptions, wanted: Collection[str]) -> tuple[str, Header]:
    """The separator under which the header has the most wanted names and the most rows are equally long."""
    stated = re.match(r'"?sep=([,;\t| ])"?\n', head)
    candidates = []
    for separator in options.separator or (stated[1] if stated else _SEPARATORS):
        rows: list[Row] = []
        reader = _reader(io.StringIO(head[:_HEAD_CHARACTERS]), separator, options)
        with suppress(csv.Error):
            rows.extend(islice(reader, max(HEADER_WITHIN_ROWS, options.header_row or 0)))
        if header := find_header([[], *rows[1:]] if stated else rows, wanted, options):
            width = len(rows[header.position])
            fitting = Counter(map(len, rows))[width] if width > 1 else 0
            candidates.append(((header.known, fitting, width), separator, header))
    if not candidates:
        raise no_header(file, options)
    return max(candidates, key=lambda candidate: candidate[0])[1:]


def _frames(
    file: str, chunks: Iterator[str], separator: str, header: Header, options: ReadOptions
) -> Iterator[pl.DataFrame]:
    width, number = len(header.names), header.position + 2
    mark = f"\\x{ord(separator):02X}"
    cell = rf'(?:"(?:[^"]|"")*"|[^"\n{mark}]*)' if options.quotes is not False else rf'[^"\n{mark}]*'
    regular = rf"\A(?:{cell}(?:{mark}{cell}){{{width - 1}}}\n)*\z"
    text = ""
    for chunk in chunks:
        text += chunk
        end = _end_of_rows(text)
        # Polars mistakes rows when quotes stray, and drops a leading blank row or byte order mark.
        if (
            not end
            or not 1 < width <= 500
            or text[0] == "\ufeff"
            or not pl.Series([text[:end]]).str.contains(regular)[0]
        ):
            break
        schema = dict(islice(frame_schema(width).items(), width))
        rows = pl.read_csv(text[:end].encode(), has_header=False, separator=separator, schema=schema)
        yield rows.with_columns(number=pl.int_range(number, number + rows.height), cells=pl.lit(width, pl.Int64))
        number, text = number + rows.height, text[end:]
    yield from frames_of(_any_rows(file, chain([text], chunks), separator, number, options), width, number)


def _end_of_rows(text: str) -> int:
    """The end of the last line that is not inside quotes."""
    end, quotes = len(text), text.count('"')
    while end and quotes % 2:
        start = text.rfind("\n", 0, text.rfind('"', 0, end)) + 1
        end, quotes = start, quotes - text.count('"', start, end)
    return end


def _reader(lines: Iterable[str], separator: str, options: ReadOptions, *, strict: bool = False) -> Iterator[Row]:
    quoting: Any = csv.QUOTE_MINIMAL if options.quotes is not False else csv.QUOTE_NONE
    skips_spaces = options.trim and separator != " "
    return csv.reader(lines, delimiter=separator, quoting=quoting, skipinitialspace=skips_spaces, strict=strict)


def _any_rows(file: str, chunks: Iterable[str], separator: str, number: int, options: ReadOptions) -> Iterator[Row]:
    mark = re.escape(separator)
    cell = re.compile(rf'(?: *("(?:[^"]|"")*") *|((?! *")[^{mark}\n]*))([{mark}\n])')
    whole_row = re.compile(rf"(?:{cell.pattern})+")
    started = number - 1

    def lines() -> Iterator[str]:
        """Without spaces after a closing quote, which `csv` would refuse."""
        nonlocal started
        for line in chain.from_iterable(map(io.StringIO, chunks)):
            is_padded = (
                started != number
                and options.quotes is not False
                and separator != " "
                and '" ' in line
                and whole_row.fullmatch(line)
            )
            started = number
            yield cell.sub(r"\1\2\3", line) if is_padded else line

    try:
        for row in _reader(lines(), separator, options, strict=True):
            yield row
            number += 1
    except csv.Error as error:
        raise DataError(
            f"{file}, row {number}: a quoted cell does not end where it should ({error}). "
            'Inside quotes, write a quote twice, as in "5"" pipe". If this file quotes nothing, set `quotes: false`.'
        ) from error
