"""Results go to standard output; progress and errors go to standard error."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from quadflow.core.progress import Advance, Progress
from quadflow.errors import UsageError

FAILED, BAD_CALL, HELD = 1, 2, 3
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def exit_status(error: Exception) -> int:
    return BAD_CALL if isinstance(error, UsageError) else FAILED


def printable(text: str) -> str:
    """Data must not be able to steer the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def show(text: str = "") -> None:
    print(printable(text), flush=True)


def tell(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def write(pieces: Iterable[bytes]) -> None:
    sys.stdout.buffer.writelines(pieces)
    sys.stdout.buffer.flush()


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Numbers line up on the right."""
    values: list[list[object]] = [list(header), *map(list, rows)]
    is_number = [any(isinstance(row[column], int) for row in values) for column in range(len(header))]
    texts = [
        [f"{v:,}" if isinstance(v, int) else " ".join(printable(str(v)).split("\n")) for v in row] for row in values
    ]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    for row in texts:
        cells = zip(row, widths, is_number, strict=True)
        show("  ".join(text.rjust(width) if right else text.ljust(width) for text, width, right in cells).rstrip())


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
        from rich.progress import Progress as Bars

        with Bars(console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
            task = bars.add_task(self._prefix + label, total=total)
            yield lambda amount: bars.advance(task, amount)
