"""Finding a table's header among its first rows, and naming its columns."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import zip_longest

from quadflow.errors import DataError
from quadflow.records.options import ReadOptions
from quadflow.records.paths import FACTS

HEADER_WITHIN_ROWS = 100

Row = Sequence[str]


@lru_cache(maxsize=1 << 12)
def fold(name: str) -> str:
    """A column's name without what people vary: letter case, spacing and the storage of accents."""
    return " ".join(unicodedata.normalize("NFC", name).removeprefix("\ufeff").casefold().split())


@dataclass(frozen=True)
class Header:
    names: list[str]
    end: int  # How many of the file's rows come before the records.
    rows: Sequence[Row] = ()  # The header as the file has it. There are none if it has no header.
    # For a header of several rows, each column's name in each of them, by which it can be found too.
    short_names: Sequence[Collection[str]] = field(default_factory=list)

    def count_known(self, wanted: Collection[str]) -> int:
        """How many of the wanted columns it has."""
        names = [*self.names, *(name for names in self.short_names for name in names)]
        return len(set(map(fold, wanted)).intersection(map(fold, names)))


def rows_to_search(options: ReadOptions) -> int:
    """How many of a table's first rows `find_header` needs."""
    return max(HEADER_WITHIN_ROWS, options.header_row or 0) + (options.header_rows or 1)


def find_header(rows: Sequence[Row], wanted: Collection[str], options: ReadOptions) -> Header | None:
    """The header that the options state, or else the likeliest one. None if the rows in question are empty."""
    if options.header_row == 0 or (options.columns and not options.header_row):
        return _without_header(rows, options)
    height = options.header_rows or 1
    if options.header_row:
        start = options.header_row - 1
        if start >= len(rows) or not _count_filled(rows[start]):
            return None
    elif not any(map(_count_filled, rows[:HEADER_WITHIN_ROWS])):
        return None
    elif height == 1:
        start = _likeliest_row(rows[:HEADER_WITHIN_ROWS], wanted)
    else:
        start = max(range(len(rows)), key=lambda at: _rank_as_header(rows, at, height, wanted))
    header = _header_at(rows, start, height)
    return Header(list(options.columns), header.end, header.rows) if options.columns else header


def check_header(file: str, rows: Sequence[Row], header: Header, wanted: Collection[str], options: ReadOptions) -> None:
    """Raise `DataError` if the table seems to have no header, or one of two rows, and the options do not say so."""
    if len(header.rows) != 1 or options.columns:
        return
    if options.header_row is None and _wants_positions(header, wanted):
        raise DataError(
            f"{file}: the spec names its columns by number, but row {header.end} would be taken as the header. "
            f"Set `header_row: 0` if it has no header, or `header_row: {header.end}` if that is one."
        )
    if options.header_rows is None and (start := _start_of_two_rows(rows, header, wanted, options)) is not None:
        names = ", ".join(map(repr, _header_at(rows, start, 2).names[:8]))
        moved = f" and `header_row: {start + 1}`" if options.header_row not in (None, start + 1) else ""
        raise DataError(
            f"{file}: rows {start + 1} and {start + 2} look like a header of two rows. Set `header_rows: 2`{moved} "
            f"to get the columns {names}; or `header_rows: 1` if only row {header.end} is the header."
        )


def no_header(file: str, options: ReadOptions) -> DataError:
    if options.header_row:
        return DataError(f"{file}: row {options.header_row}, the `header_row`, is empty.")
    return DataError(f"{file} is empty: it has no header.")


def _count_filled(row: Row) -> int:
    return sum(1 for cell in row if cell.strip())


def _without_header(rows: Sequence[Row], options: ReadOptions) -> Header | None:
    filled = [position for position, row in enumerate(rows) if _count_filled(row)]
    if options.columns:
        return Header(list(options.columns), filled[0] if filled else 0)
    if not filled:
        return None
    lengths = Counter(len(rows[position]) for position in filled)
    width = max(lengths) if options.short_rows == "pad" else lengths.most_common(1)[0][0]
    return Header([str(number) for number in range(1, width + 1)], filled[0])


def _likeliest_row(rows: Sequence[Row], wanted: Collection[str]) -> int:
    """The row with the most wanted names, or else the first that is about as full as any."""
    filled = list(map(_count_filled, rows))
    folded = set(map(fold, wanted))
    known = [len(folded.intersection(map(fold, row))) for row in rows]
    sizes = sorted(filter(None, filled))
    usual = sizes[len(sizes) // 2]

    def is_full(at: int) -> bool:
        # A spreadsheet's top left cell is often left empty, so it counts as filled.
        corner = 1 if filled[at] and not rows[at][0].strip() else 0
        return filled[at] + corner > 0.75 * usual

    first_full = next(filter(is_full, range(len(rows))))
    best = max(range(len(rows)), key=lambda at: (known[at], at == first_full, filled[at], -at))
    # An earlier row of the same names is the header of an earlier export, whose records are no title.
    same = {*map(fold, rows[best]), ""}
    return next((at for at in range(best - 1) if filled[at] > 1 and same.issuperset(map(fold, rows[at]))), best)


def _rank_as_header(rows: Sequence[Row], start: int, height: int, wanted: Collection[str]) -> tuple[int, ...]:
    """Greater for rows that are likelier to be a header of several. A title fills only the first column."""
    if not all(map(_count_filled, rows[start : start + height])):
        return (-1, _count_filled(rows[start]))
    header = _header_at(rows, start, height)
    is_title = not _count_filled(rows[start][1:])
    return header.count_known(wanted), not is_title, len(header.names)


def _header_at(rows: Sequence[Row], start: int, height: int) -> Header:
    written = rows[start : start + height]
    columns = [
        [unicodedata.normalize("NFC", cell.strip()) for cell in column]
        for column in zip_longest(*written, fillvalue="")
    ]
    while not any(columns[-1]):
        columns.pop()
    for position in range(1, len(columns)):
        _continue_group(columns[position - 1], columns[position])
    short_names = [list(dict.fromkeys(filter(None, column))) for column in columns]
    names = [" ".join(words) or f"column {number}" for number, words in enumerate(short_names, 1)]
    return Header(names, start + len(written), written, short_names if height > 1 else [])


def _continue_group(left: list[str], column: list[str]) -> None:
    """Give a column the heading on its left, which is written once above several columns."""
    for level in range(len(column) - 1):
        if column[level] or not any(column[level + 1 :]) or not any(left[level + 1 :]):
            return
        column[level] = left[level]


def _wants_positions(header: Header, wanted: Collection[str]) -> bool:
    """Whether all the wanted names are numbers of columns, and the header does not simply count its columns."""
    numbers = [str(number) for number in range(len(header.names) + 1)]
    names = set(wanted).difference(FACTS)
    return bool(names) and names <= set(numbers[1:]) and header.names not in (numbers[1:], numbers[:-1])


def _start_of_two_rows(
    rows: Sequence[Row], header: Header, wanted: Collection[str], options: ReadOptions
) -> int | None:
    """Where the header starts if the row below or above it belongs to it too."""
    position = header.end - 1
    for start in (position, position - 1):
        if 0 <= start < len(rows) - 1 and _count_filled(rows[start]) and _count_filled(rows[start + 1]):
            both = _header_at(rows, start, 2)
            has_gaps = any(_count_filled(row) < len(both.names) for row in both.rows)
            if has_gaps and both.count_known(wanted) > header.count_known(wanted):
                return start
    # Without a wanted name to go by, two half-filled rows would be taken for notes above a header.
    first = position if header.count_known(wanted) else 0
    starts = range(first, min(header.end, len(rows) - 1))
    return next((start for start in starts if _fills_gaps(rows[start], rows[start + 1], options)), None)


def _fills_gaps(upper: Row, lower: Row, options: ReadOptions) -> bool:
    """Whether the lower row leaves the first column to the upper, and names a column that the upper does not."""
    pairs = [(top.strip(), low.strip()) for top, low in zip_longest(upper, lower, fillvalue="")]
    named = [column for column, (top, _) in enumerate(pairs) if top]
    if len(named) < 2 or named[0] != 0 or pairs[0][1]:
        return False
    nameless = [column for column, (top, low) in enumerate(pairs) if low and not top]
    # A skipped row is no record, so there only a column that would be left out matters.
    return any(column > named[-1] for column in nameless) if options.skip_rows else bool(nameless)
