"""The one policy for trying a call again."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from typing import Any, TypeVar

import tenacity

from quadflow.errors import QuadflowError, TransientError

T = TypeVar("T")

TRANSIENT_STATUSES = frozenset({408, 425, 429, 500, 502, 503, 504})
RETRIES = 3
BACKOFF_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 120


class UnsentError(TransientError):
    """No connection was made, so the service has not acted on the request."""


class BusyError(TransientError):
    """An answer whose status says that the trouble may pass. `seconds` is the pause that it asks for."""

    def __init__(self, message: str, seconds: float = 0, status: int = 503) -> None:
        super().__init__(message)
        self.seconds = seconds
        self.status = status


def status_error(message: str, status: int, headers: Mapping[str, str]) -> QuadflowError:
    """The error for an answer that is no success. Its type tells `RetryPolicy` what to do."""
    if status not in TRANSIENT_STATUSES:
        return QuadflowError(message)
    if seconds := retry_after(headers):
        message += f" It asks for a pause of {seconds:,.0f} seconds."
    return BusyError(message, seconds, status)


def retry_after(headers: Mapping[str, str]) -> float:
    """The seconds that `Retry-After` asks for, as a number or a date. 0 without a valid one."""
    stated = (headers.get("Retry-After") or "").strip()
    if stated.replace(".", "", 1).isdecimal():
        return float(stated)
    try:
        date = parsedate_tz(stated)
        return max(mktime_tz(date) - time.time(), 0) if date else 0
    except (ValueError, OverflowError):
        return 0


@dataclass(frozen=True)
class RetryPolicy:
    """Repeats a call that raises `TransientError`, after pauses that double.

    A pause is never shorter than `Retry-After` asks. If that is over `LONGEST_PAUSE_SECONDS`, or a pause would pass
    the deadline, the call fails at once: asking earlier would only be refused again.
    """

    retries: int = RETRIES
    first_pause: float | None = None  # By default `BACKOFF_SECONDS`.
    deadline: float = math.inf  # By `time.monotonic`.

    def call(
        self, attempt: Callable[[], T], *, can_repeat: bool = True, sleep: Callable[[float], None] | None = None
    ) -> T:
        """Without `can_repeat`, only a request that the service cannot have acted on is sent again."""
        return tenacity.Retrying(sleep=sleep or time.sleep, **self._rules(can_repeat))(attempt)

    async def call_async(self, attempt: Callable[[], Awaitable[T]], *, can_repeat: bool = True) -> T:
        # Setting tenacity up costs as much as a request, and a federated query makes thousands that mostly succeed.
        try:
            return await attempt()
        except TransientError as error:
            unjudged = [error]

        async def awaited() -> T:
            if unjudged:
                raise unjudged.pop()
            return await attempt()

        return await tenacity.AsyncRetrying(sleep=asyncio.sleep, **self._rules(can_repeat))(awaited)

    def _rules(self, can_repeat: bool) -> dict[str, Any]:
        retry = (
            tenacity.retry_if_exception_type(TransientError) if can_repeat else tenacity.retry_if_exception(_is_unheard)
        )
        return {"retry": retry, "wait": self._pause, "stop": self._gives_up, "reraise": True}

    def _pause(self, state: tenacity.RetryCallState) -> float:
        error = state.outcome.exception() if state.outcome else None
        first = BACKOFF_SECONDS if self.first_pause is None else self.first_pause
        backoff = min(first * 2.0 ** (state.attempt_number - 1), LONGEST_PAUSE_SECONDS)
        return max(backoff, error.seconds) if isinstance(error, BusyError) else backoff

    def _gives_up(self, state: tenacity.RetryCallState) -> bool:
        pause = self._pause(state)
        is_too_long = pause > LONGEST_PAUSE_SECONDS or time.monotonic() + pause >= self.deadline
        return state.attempt_number > self.retries or is_too_long


def _is_unheard(error: BaseException) -> bool:
    return isinstance(error, UnsentError) or (isinstance(error, BusyError) and error.status == 429)
