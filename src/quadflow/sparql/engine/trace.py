"""The steps that a query took, for `--explain`."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from quadflow.sparql.algebra import (
    Extend,
    Graph,
    Group,
    LeftJoin,
    OrderBy,
    PathPattern,
    Pattern,
    Projection,
    Slice,
    Values,
    Variable,
)
from quadflow.sparql.notation import Notation


@dataclass
class TracedStep:
    depth: int
    text: str
    rows: int | None = None  # None if the query was stopped in it.
    seconds: float = 0


class Trace:
    def __init__(self, prefixes: dict[str, str] | None = None) -> None:
        """Without prefixes it records nothing."""
        self.steps: list[TracedStep] = []
        self._notation = None if prefixes is None else Notation(prefixes)
        self._depth = 0

    def step(self, describe: Callable[[Notation], str], work: Callable[[], pl.DataFrame]) -> pl.DataFrame:
        if self._notation is None:
            return work()
        step, started = TracedStep(self._depth, describe(self._notation)), time.perf_counter()
        self.steps.append(step)
        self._depth += 1
        try:
            frame = work()
        finally:
            self._depth -= 1
            step.seconds = time.perf_counter() - started
        step.rows = frame.height
        return frame

    def __str__(self) -> str:
        """A line for each step, with those that it needed indented below it."""
        lines = [f"{'rows':>13}  {'seconds':>7}  step"]
        for step in self.steps:
            rows = "stopped" if step.rows is None else f"{step.rows:,}"
            lines.append(f"{rows:>13}  {step.seconds:7.3f}  {'  ' * step.depth}{step.text}")
        return "\n".join(lines)


def describe(pattern: Pattern, show: Notation) -> str:
    def names(variables: tuple[Variable, ...]) -> str:
        return " ".join(map(str, variables)) or "nothing"

    match pattern:
        case PathPattern():
            return f"follow {show(pattern.subject)} {show(pattern.path)} {show(pattern.object)}"
        case Values():
            return f"values {names(pattern.columns)}"
        case LeftJoin():
            return "optional"
        case Extend():
            return f"bind {pattern.variable} to {show(pattern.expression)}"
        case Graph():
            return f"graph {show(pattern.name)}"
        case Group():
            aggregates = [f", {entry.variable} is a {entry.function}" for entry in pattern.aggregates]
            return f"group by {names(pattern.keys)}{''.join(aggregates)}"
        case OrderBy():
            return f"order by {', '.join(show(key.expression) for key in pattern.keys)}"
        case Projection():
            return f"select {names(pattern.projection)}"
        case Slice():
            return f"offset {pattern.offset}" + ("" if pattern.limit is None else f", limit {pattern.limit}")
    return type(pattern).__name__.lower()
