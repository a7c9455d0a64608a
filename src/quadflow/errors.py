"""Failures that users are meant to read. The type says whether trying again can help."""

from collections.abc import Iterable
from dataclasses import dataclass

from quadflow.core.redaction import masked


class QuadflowError(Exception):
    """A failure that stays until someone changes something."""

    def __str__(self) -> str:
        """Messages quote what services and files say, and get stored and shown, so none may hold a known secret."""
        return masked(super().__str__())


class TransientError(QuadflowError):
    """A failure that may pass, such as a service that is down."""


class UsageError(QuadflowError):
    """A call that names something unknown or combines options wrongly."""


class DataError(QuadflowError):
    """Input that cannot be read or mapped as it stands."""


class NotBuiltError(QuadflowError):
    """A dataset that is needed has no version yet."""

    @classmethod
    def of(cls, name: str) -> "NotBuiltError":
        return cls(f"The dataset {name!r} has not been built yet. Run its spec first.")


class ConflictError(QuadflowError):
    """Another run committed first."""


class StaleRunError(ConflictError):
    """A run that cannot go on, because its spec or its staged files are no longer those that it began with."""


class ShrinkError(DataError):
    """A loss of data that has to be confirmed."""


class DamagedError(QuadflowError):
    """A file in storage that is no longer what was written."""


@dataclass(frozen=True)
class Problem:
    """One thing that is wrong in a spec file."""

    file: str
    line: int | None
    key: str
    message: str

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        return ": ".join(filter(None, [place, self.key, self.message]))


class SpecError(UsageError):
    """Everything that is wrong with a spec."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = sorted(dict.fromkeys(problems), key=lambda problem: (problem.file, problem.line or 0))
        super().__init__("\n".join(map(str, self.problems)))

    def __reduce__(self) -> tuple[type["SpecError"], tuple[list[Problem]]]:
        """It comes back from a worker process pickled, and by default would be made anew from its message."""
        return type(self), (self.problems,)
