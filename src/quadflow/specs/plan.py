"""A plan: what a spec reads and writes, and the steps that do it. Plain data, cheap to make."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Generic, NotRequired, TypedDict, TypeVar

P = TypeVar("P", bound=bool | int | float | str | list[Any] | dict[str, Any], covariant=True)


@dataclass(frozen=True)
class Step:
    """A function of a `Context` that returns a `StepResult` or None. The last step returns an `Outcome`."""

    name: str
    function: str  # As "module:name", so that planning imports no engine.
    description: str
    # Run once for each of the `shards` in the result of the step before. Results pass through staging.
    fan_out: bool = False
    # Run even if shards of the fan-out before have failed. The step learns of them by what they left unstaged.
    after_failure: bool = False
    # A `StepOperator` that does it Airflow's way, such as by deferring, as "module:name".
    operator: str | None = None
    # The step that wakes downstream, if that is not the last: a failure after it then holds nothing back.
    commits: bool = False
    argument: int = 0  # Tells apart the steps that share one function.


@dataclass(frozen=True)
class Parameter(Generic[P]):
    """A field of the trigger form, and a `--set` of `quadflow run`. The default fixes its type."""

    name: str
    default: P
    description: str


# The plan of every spec that writes a dataset gets it.
ALLOW_SHRINK = Parameter("allow_shrink", False, "Accept that the data or one of its inputs has become much smaller.")
# In no plan's parameters, or the trigger form would offer a way around the question.
APPROVED = Parameter("approved", False, "The approval that a run asks for.")


@dataclass(frozen=True)
class Plan:
    summary: str
    steps: tuple[Step, ...]
    reads: tuple[str, ...] = ()
    files: tuple[str, ...] = ()  # Other files, or patterns, that are part of the spec, such as its RML mapping.
    writes_dataset: bool = False
    writes_remote: bool = False
    parameters: tuple[Parameter[Any], ...] = ()
    # The files, addresses or queries that it reads or writes to. A renamed spec is recognised by them.
    sources: tuple[str, ...] = ()
    keeps_result: bool = True  # Whether a run leaves anything that could fall behind its inputs.
    # A function of the `Context` and the `Outcome`, which returns the latter. The step that commits ends with it, even
    # if the dataset is restored or an earlier try made the commit: it is for what has to follow the dataset.
    after_commit: str | None = None

    @property
    def committing(self) -> Step:
        """The step that makes the commit."""
        return next((step for step in self.steps if step.commits), self.steps[-1])

    def defaults(self) -> dict[str, Any]:
        return {parameter.name: parameter.default for parameter in self.parameters}


class Status(StrEnum):
    """How a run ended. One that fails raises instead."""

    UNCHANGED = "unchanged"
    COMMITTED = "committed"
    HELD = "held"
    UNKNOWN = "unknown"  # Only of a dry run, which would have had to call something to know.


class Outcome(TypedDict):
    status: str
    summary: str
    # The dataset as the run left it, changed or not, so that a lost wake-up can be made good.
    version: NotRequired[int]
    data_id: NotRequired[str]
    held: NotRequired[list[str]]
