"""Results go to standard output; progress and errors go to standard error."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from quadflow.core.progress import Advance, Progress
from quadflow.core.redaction import masked
from quadflow.errors import UsageError

FAILED, BAD_CALL, HELD = 1, 2, 3
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
# The same in UTF-8, except the carriage return that ends a line of CSV.
_CONTROL_BYTES = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]|\r(?!\n)|\xc2[\x80-\x9f]")


def exit_status(error: Exception) -> int:
    return BAD_CALL if isinstance(error, UsageError) else FAILED


def printable(text: str) -> str:
    """A text with its control characters escaped, so that data cannot steer the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def show(text: str = "") -> None:
    print(printable(text), flush=True)


def tell(text: str) -> None:
    print(printable(masked(text)), file=sys.stderr, flush=True)


def write(pieces: Iterable[bytes]) -> None:
    """Print a document. A file or pipe gets its exact bytes, and a terminal gets control characters escaped."""
    if sys.stdout.isatty():
        pieces = (_CONTROL_BYTES.sub(lambda match: printable(match[0].decode()).encode(), piece) for piece in pieces)
    sys.stdout.buffer.writelines(pieces)
    sys.stdout.buffer.flush()


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for line in table_lines(header, rows):
        show(line)


def table_lines(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """Numbers line up on the right."""
    values: list[list[object]] = [list(header), *map(list, rows)]
    is_number = [any(isinstance(row[column], int) for row in values) for column in range(len(header))]
    texts = [[_cell(value) for value in row] for row in values]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    for row in texts:
        cells = zip(row, widths, is_number, strict=True)
        yield "  ".join(text.rjust(width) if right else text.ljust(width) for text, width, right in cells).rstrip()


def _cell(value: object) -> str:
    return f"{value:,}" if isinstance(value, int) else printable(str(value)).replace("\n", " ")


class TerminalProgress(Progress):
    def __init__(self, name: str = "") -> None:
        self._prefix = f"{name}: " if name else ""

    def note(self, message: str) -> None:
        tell(self._prefix + message)

    def show(self, result: str) -> None:
        show(result)

    @contextmanager
    def bar(self, label: str, total: float) -> Iterator[Advance]:
        if not sys.stderr.isatty():
            with super().bar(label, total) as advance:
                yield advance
            return
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress as Bars

        with Bars(console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
            task = bars.add_task(escape(printable(masked(self._prefix + label))), total=total)
            yield lambda amount: bars.advance(task, amount)
