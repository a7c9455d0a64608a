"""A plan: what a spec reads and writes, and the steps that do it. Plain data, cheap to make."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NotRequired, TypedDict


@dataclass(frozen=True)
class Step:
    """A function of a `Context` that returns a small JSON object. Steps run in order; the last returns an `Outcome`."""

    name: str
    function: str  # As "module:name", so that planning imports no engine.
    description: str
    # Run once for each item under "shards" in the result of the step before. Results pass through staging.
    fan_out: bool = False
    # Run even if shards of the fan-out before have failed. The step learns of them by what they left unstaged.
    after_failure: bool = False
    # A `StepOperator` that does it Airflow's way, such as by deferring, as "module:name".
    operator: str | None = None
    # The step that wakes downstream, if that is not the last: a failure after it then holds nothing back.
    commits: bool = False


@dataclass(frozen=True)
class Parameter:
    """A field of the trigger form, and a `--set` of `quadflow run`. The default fixes its type."""

    name: str
    default: bool | int | float | str | list[Any] | dict[str, Any]
    description: str


@dataclass(frozen=True)
class Plan:
    summary: str
    steps: tuple[Step, ...]
    reads: tuple[str, ...] = ()
    files: tuple[str, ...] = ()  # Other files of the project that are part of the spec, such as its RML mapping.
    writes_dataset: bool = False
    writes_remote: bool = False
    parameters: tuple[Parameter, ...] = ()

    def defaults(self) -> dict[str, Any]:
        return {parameter.name: parameter.default for parameter in self.parameters}


class Status(StrEnum):
    """How a run ended. One that fails raises instead."""

    UNCHANGED = "unchanged"
    COMMITTED = "committed"
    HELD = "held"


class Outcome(TypedDict):
    status: str
    summary: str
    # The dataset as the run left it, changed or not, so that a lost wake-up can be made good.
    version: NotRequired[int]
    data_id: NotRequired[str]
    held: NotRequired[list[str]]
