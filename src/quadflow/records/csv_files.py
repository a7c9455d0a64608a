"""CSV as people save it. Polars reads the stretches that follow RFC 4180 to the letter, and `csv` reads the rest."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice, pairwise

import polars as pl

from quadflow.core.messages import excerpt
from quadflow.core.text import InputFile
from quadflow.errors import DataError
from quadflow.records.chunks import Chunk, Known, digest_of_bytes, end_of_lines, size_limits
from quadflow.records.headers import Header, Row, check_header, find_header, no_header, rows_to_search
from quadflow.records.options import ReadOptions
from quadflow.records.tables import Stretch, frame_schema, frames_of, stretch_digest, table_chunks

LONGEST_ROW = 32 << 20
_MOST_COUNTED_CELLS = 50  # A regular expression that counts more of a row's cells becomes slow.
_SEPARATORS = ",;\t|"
_HEAD_CHARACTERS = 1 << 20
# What database dumps write after a backslash, and what `csv` needs in its place. `\N` is their null.
_ESCAPES = {"n": "\\\n", "r": "\\\r", "t": "\\\t", "N": ""}


class _OpenQuote(DataError):
    """The text ends inside a row, of which it has this many characters."""

    def __init__(self, message: str, characters: int) -> None:
        super().__init__(message)
        self.characters = characters


@dataclass(frozen=True)
class _Layout:
    """The header that a file's first rows have under one separator."""

    separator: str
    header: Header
    rows: Sequence[Row]

    @property
    def fitting_rows(self) -> int:
        """How many rows are as long as the header."""
        width = max(map(len, self.header.rows), default=len(self.header.names))
        return sum(1 for row in self.rows if len(row) == width) if width > 1 else 0


def read_csv(file: InputFile, options: ReadOptions, wanted: Collection[str], known: Known) -> Iterator[Chunk]:
    csv.field_size_limit(LONGEST_ROW)
    blocks = _whole_lines(file)
    if options.comment or options.quote != '"':
        blocks = _in_the_usual_dialect(blocks, options)
    if options.escapes:
        blocks = map(_with_plain_escapes, blocks)
    head = ""
    while len(head) < _HEAD_CHARACTERS and (block := next(blocks, "")):
        head += block
    if "\0" in head[:4]:
        raise DataError(f"{file.name} looks like UTF-16 without a byte order mark. Set `encoding: utf-16-le` or `-be`.")
    layout = _find_layout(file.name, head, options, wanted)
    separator, header = layout.separator, layout.header
    check_header(file.name, layout.rows, header, wanted, options)
    lines = io.StringIO(head)
    for _ in islice(_reader(lines, separator, options), header.end):
        pass
    header_line = head[: lines.tell()].rstrip("\n").rpartition("\n")[2]
    is_spaced = header_line.count(f"{separator} ") == header_line.count(separator) > 0
    stretches = _stretches(file.name, lines.read(), blocks, layout, options, known, is_spaced=is_spaced)
    return table_chunks(file.name, header, stretches, options, known, separator)


def _whole_lines(file: InputFile) -> Iterator[str]:
    """Blocks that end at a line's end, with every kind of line end as a line feed."""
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
    if rest.endswith("\0" * 4):  # What a download or a crash leaves of space that was reserved for the file.
        raise DataError(f"{file.name} ends in zero bytes, so it was not written to its end. Copy it again.")
    if rest := rest + newlines.decode("", final=True):
        yield rest.removesuffix("\n") + "\n"


def _in_the_usual_dialect(blocks: Iterator[str], options: ReadOptions) -> Iterator[str]:
    """The text with double quotes around cells, and with comments emptied, so that rows keep their numbers."""
    quote, ends = re.escape(options.quote), re.escape(options.separator or _SEPARATORS) + "\n"
    escaped = r"\\[\s\S]|" if options.escapes else ""
    forms = [f"^(?P<comment>{re.escape(options.comment)}).*"] if options.comment else []
    if options.quotes is not False:
        quoted = f"{quote}(?P<quoted>(?:{escaped}[^{quote}]|{quote}{quote})*+)(?P<closing>{quote}?)"
        padding = " *" if options.trim else ""
        forms.append(f'(?<![^{ends}])(?:{padding}{quoted}|(?P<plain> *"[^{ends}]*))')
    pattern = re.compile("|".join(forms) or "(?!)", re.MULTILINE)
    open_cell = line_start = ""  # A cell that goes on in the next block, and what stands before it in its row.

    def respelled(found: re.Match[str]) -> str:
        nonlocal open_cell
        if found.lastgroup == "comment":
            return ""
        if found["closing"] == "":
            open_cell = found[0]
            return ""
        if options.quote == '"':
            return found[0]
        text = found["plain"] or found["quoted"].replace(options.quote * 2, options.quote)
        return '"' + text.replace('"', '""') + '"'

    for block in blocks:
        text, open_cell = open_cell + block, ""
        text = line_start + pattern.sub(respelled, text)
        end = text.rfind("\n") + 1
        line_start = text[end:]
        if end:
            yield text[:end]
        if len(open_cell) > LONGEST_ROW:
            break
    if open_cell:
        yield f'{line_start}"\n'  # The reader says that this cell has no end.


def _with_plain_escapes(text: str) -> str:
    """Text for `csv`, to which a backslash only says that the next character is data. One before a letter stays."""
    return re.sub(
        r"(?s)\\(.)", lambda pair: _ESCAPES.get(pair[1], "\\" + pair[0] if pair[1].isalnum() else pair[0]), text
    )


def _find_layout(file: str, head: str, options: ReadOptions, wanted: Collection[str]) -> _Layout:
    """The separator under which the header has the most wanted names and the most rows are equally long."""
    stated = re.match(r'"?sep=([,;\t| ])"?\n', head)
    layouts = []
    for separator in options.separator or (stated[1] if stated else _SEPARATORS):
        rows: list[Row] = []
        reader = _reader(io.StringIO(head[:_HEAD_CHARACTERS]), separator, options)
        with suppress(csv.Error):
            rows.extend(islice(reader, rows_to_search(options)))
        if stated:
            rows[0] = []
        if header := find_header(rows, wanted, options):
            layouts.append(_Layout(separator, header, rows))
    if not layouts:
        raise no_header(file, options)
    if layouts[0].header.rows and not options.columns:
        return max(layouts, key=lambda one: (one.header.count_known(wanted), one.fitting_rows, len(one.header.names)))
    # No names help here, and `1;2,5` splits evenly both ways. Cells hardly ever hold tabs.
    best = max(layouts, key=lambda layout: (layout.fitting_rows, layout.separator == "\t"))
    rivals = [layout.separator for layout in layouts if layout.fitting_rows == best.fitting_rows > 0]
    if len(rivals) > 1 and best.separator != "\t":
        raise DataError(f"{file}: its cells could be separated by {rivals[0]!r} or by {rivals[1]!r}. Set `separator`.")
    return best


def _stretches(
    file: str, text: str, blocks: Iterator[str], layout: _Layout, options: ReadOptions, known: Known, *, is_spaced: bool
) -> Iterator[Stretch]:
    """The rows in `text` and the blocks that follow it. Counting quotes only guesses where a row ends, so a stretch
    counts once it has been parsed to its end, now or in an earlier reading.
    """
    header, first = layout.header, layout.header.end + 1

    def digest_of(rows: str) -> str:
        content = digest_of_bytes(rows.encode(), f"{layout.separator}{is_spaced}".encode())
        return stretch_digest(content, first, header, options)

    def stretch_of(rows: str, digest: str) -> Stretch:
        parse = partial(_frames, file, rows, first, layout, options, is_spaced=is_spaced)
        if digest in known:
            return Stretch(digest, first, known[digest].length, parse, len(rows))
        frames = list(parse())
        return Stretch(digest, first, sum(map(len, frames)), partial(list, frames), len(rows))

    def read_past(size: int) -> None:
        nonlocal text
        while len(text) <= size and (block := next(blocks, "")):
            text += block

    def next_stretch(expected: str | None) -> Stretch:
        # Trying the one that came next last time is quicker than a search. A short one was the end, and may have grown.
        if expected and known[expected].characters >= least:
            rows = text[: known[expected].characters]
            if digest_of(rows) == expected:
                return stretch_of(rows, expected)
        end = end_of_lines(text, None if options.quotes is False else '"')
        while True:
            try:
                return stretch_of(rows := text[:end], digest_of(rows))
            except _OpenQuote as open_quote:
                read_past(2 * end)
                if open_quote.characters < end:
                    end -= open_quote.characters
                elif end < len(text):  # One row is longer than the stretch.
                    end = text.find("\n", 2 * end) + 1 or len(text)
                else:
                    raise DataError(str(open_quote)) from open_quote

    (least, most), successors = size_limits(), dict(pairwise([None, *known]))
    last: str | None = None
    read_past(most)
    while text or last is None:
        stretch = next_stretch(successors.get(last))
        yield stretch
        first, last, text = first + stretch.length, stretch.digest, text[stretch.characters :]
        read_past(most)


def _frames(
    file: str, text: str, number: int, layout: _Layout, options: ReadOptions, *, is_spaced: bool
) -> Iterator[pl.DataFrame]:
    """The rows of a text, from this number on. `is_spaced` says that the header has a space after each separator."""
    separator, width = layout.separator, len(layout.header.names)
    mark = f"\\x{ord(separator):02X}"
    plain = rf'[^"\n{mark}]*'
    # A quoted cell cannot hold whole rows if it lacks line ends, or has separators only as prose does.
    harmless = rf'{plain}|"(?:[^"\n]|"")*"|"(?:[^"{mark}]|""|[,;] )*"'

    def has_only(cell: str, rows: pl.Series) -> bool:
        cell = plain if options.quotes is False else f"(?:{cell})"
        if width <= _MOST_COUNTED_CELLS:
            return bool(rows.str.contains(rf"\A(?:{cell}(?:{mark}{cell}){{{width - 1}}}\n)*\z")[0])
        if not rows.str.contains(rf"\A(?:{cell}[{mark}\n])*\z")[0]:
            return False
        lines = rows.str.replace_all('"[^"]*"', "").str.strip_suffix("\n").str.split("\n").explode()
        return (lines.str.count_matches(separator, literal=True) == width - 1).all()

    # Polars mistakes rows when quotes stray, and drops a leading blank row or byte order mark.
    if text and width > 1 and text[0] != "\ufeff" and not (options.escapes and "\\" in text):
        stretch = pl.Series([text])
        is_harmless = has_only(harmless, stretch)
        if is_harmless or has_only(rf'{plain}|"(?:[^"]|"")*"', stretch):
            schema = dict(islice(frame_schema(width).items(), width))
            rows = pl.read_csv(text.encode(), has_header=False, separator=separator, schema=schema)
            rows = rows.with_columns(number=pl.int_range(number, number + rows.height), cells=pl.lit(width, pl.Int64))
            if not is_harmless:
                _refuse_swallowed_rows(file, rows, separator, options, is_spaced=is_spaced)
            yield rows
            return
    for rows in frames_of(_any_rows(file, text, separator, number, options), width, number):
        _refuse_swallowed_rows(file, rows, separator, options, is_spaced=is_spaced)
        yield rows


def _refuse_swallowed_rows(
    file: str, rows: pl.DataFrame, separator: str, options: ReadOptions, *, is_spaced: bool
) -> None:
    """Two stray quotes, as in `"Big valve` and `Hose 5"`, make one valid cell of all the rows between them."""
    columns = rows.select(pl.col(pl.String))
    if options.quotes is not None or columns.width < 2:
        return
    mark = f"\\x{ord(separator):02X}"
    # In prose a space follows a comma or semicolon; between cells it seldom does.
    gap = rf"{mark}+[^ \n{mark}]" if separator in ",;" and not is_spaced else mark
    for position, cells in enumerate(columns):
        broken = cells.str.contains("\n", literal=True).arg_true()
        if broken.is_empty():
            continue
        for row in broken.filter(cells.gather(broken).str.contains(gap)):
            # Such a cell holds the rest of its row, any number of whole rows, and the start of another.
            first, *middle, last = (line.count(separator) for line in re.split("\n+", cells[row]))
            if first + position == columns.width - 1 and last >= position and set(middle) <= {columns.width - 1}:
                raise DataError(
                    f"{file}, row {rows['number'][row]}: the quoted cell {excerpt(cells[row])} seems to hold whole "
                    "rows. Set `quotes: false` if quotes are plain text, or `quotes: true` if they are not."
                )


def _reader(lines: Iterable[str], separator: str, options: ReadOptions, *, strict: bool = False) -> Iterator[Row]:
    return csv.reader(
        lines,
        delimiter=separator,
        quoting=csv.QUOTE_NONE if options.quotes is False else csv.QUOTE_MINIMAL,
        escapechar="\\" if options.escapes else None,
        skipinitialspace=options.trim and separator != " ",
        strict=strict,
    )


def _any_rows(file: str, text: str, separator: str, number: int, options: ReadOptions) -> Iterator[Row]:
    mark = re.escape(separator)
    cell = re.compile(rf'(?: *("(?:[^"]|"")*") *|((?! *")[^{mark}\n]*))([{mark}\n])')
    whole_row = re.compile(rf"(?:{cell.pattern})+")
    may_be_padded = options.quotes is not False and separator != " " and not options.escapes
    row_lines: list[str] = []  # The lines of the row that is being read.

    def lines() -> Iterator[str]:
        """The lines without spaces after a closing quote, which `csv` would refuse."""
        for line in io.StringIO(text):
            is_padded = may_be_padded and not row_lines and '" ' in line and whole_row.fullmatch(line)
            row_lines.append(line)
            yield cell.sub(r"\1\2\3", line) if is_padded else line

    try:
        for row in _reader(lines(), separator, options, strict=True):
            yield row
            number += 1
            row_lines.clear()
    except csv.Error as error:
        fix = 'Inside quotes, write a quote twice, as in "5"" pipe". If this file quotes nothing, set `quotes: false`.'
        if not options.escapes and '\\"' in "".join(row_lines[:2]):
            fix = "It has a backslash before a quote. If that is how this file writes quotes, set `escapes: backslash`."
        message = f"{file}, row {number}: a quoted cell does not end where it should ({error}). {fix}"
        if str(error) == "unexpected end of data":
            raise _OpenQuote(message, sum(map(len, row_lines))) from error
        raise DataError(message) from error
