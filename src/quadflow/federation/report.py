"""What was planned for a query, and what came of it."""

import time
from dataclasses import dataclass, field
from typing import Literal

from quadflow.core.messages import count
from quadflow.core.redaction import masked
from quadflow.errors import QuadflowError, TransientError

_FAILURES_SHOWN = 10


class SourceError(QuadflowError):
    """Sources have failed in a way that asking again will not mend."""


@dataclass
class SourceCall:
    kind: Literal["thing", "generator", "service"]
    source: str
    address: str
    status: Literal["planned", "done", "failed"] = "planned"
    detail: str = ""
    seconds: float | None = None


@dataclass
class QueryReport:
    """The plan of one query and the calls that it made. It names nothing outside the caller's neighbourhood."""

    plan: list[str] = field(default_factory=list)
    neighbours: int = 0  # How many things the caller sees.
    things: list[str] = field(default_factory=list)  # Those of them that the query concerns.
    calls: list[SourceCall] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)  # What a partial answer lacks.
    rejects: list[str] = field(default_factory=list)  # The bad values that an `on_error` skipped.
    notes: list[str] = field(default_factory=list)

    @property
    def warnings(self) -> list[str]:
        return [*(f"The answer is partial. It lacks {source}" for source in self.missing), *self.rejects, *self.notes]

    def explanation(self) -> str:
        lines = [f"{number}. {step}".replace("\n", "\n   ") for number, step in enumerate(self.plan, 1)]
        lines += ["", f"{count(len(self.calls), 'call')}:" if self.calls else "0 calls"]
        for call in self.calls:
            detail = f" ({call.detail})" if call.detail else ""
            lines.append(f"  {call.status}: {call.source}, at {call.address}{detail}")
        return "\n".join(lines)


@dataclass
class Inquiry:
    """One query while its sources are called: its deadline, whether it may go without some, and its report."""

    seconds: float
    allows_partial: bool = False
    only_explains: bool = False
    report: QueryReport = field(default_factory=QueryReport)
    _started: float | None = None

    def seconds_left(self) -> float:
        """The time until the deadline, whose clock starts with the first call to a source."""
        self._started = self._started or time.monotonic()
        return max(self._started + self.seconds - time.monotonic(), 0)

    def late(self) -> TransientError:
        return TransientError(f"no answer within the deadline of {self.seconds:g} s.")

    def fail(self, failures: list[tuple[SourceCall, QuadflowError]]) -> None:
        """Raises an error that names the sources, unless the answer may go without them."""
        for call, error in failures:
            call.status, call.detail = "failed", masked(str(error))
        if self.only_explains:
            return
        if failures and not self.allows_partial:
            raise failed(failures)
        self.report.missing += (f"{call.source}: {call.detail}" for call, _ in failures)


def detached(error: QuadflowError) -> QuadflowError:
    """A copy without the traceback, which would keep a reply and all its frames in memory."""
    return (TransientError if isinstance(error, TransientError) else SourceError)(str(error))


def failed(failures: list[tuple[SourceCall, QuadflowError]]) -> QuadflowError:
    """One error for all sources that failed. It is transient only if each of theirs is."""
    lines = [masked(f"{call.source}: {error}") for call, error in failures[:_FAILURES_SHOWN]]
    if len(failures) > len(lines):
        lines.append(f"and {len(failures) - len(lines):,} more.")
    kind = TransientError if all(isinstance(error, TransientError) for _, error in failures) else SourceError
    return kind("\n".join([f"{count(len(failures), 'source')} failed.", *lines]))
