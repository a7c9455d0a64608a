"""Joining several frames under conditions: the smallest join first, and each condition as early as it can apply."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count, permutations

import polars as pl

from quadflow.sparql.algebra import Call, Expression, variables_in
from quadflow.sparql.engine.expressions import Environment, Expressions
from quadflow.sparql.engine.joins import Use, expected_rows, join, shared_variables
from quadflow.sparql.engine.planner import must_stay
from quadflow.sparql.engine.solutions import NOTHING, UNIT, collect, keep, variables_of
from quadflow.sparql.engine.trace import Trace
from quadflow.sparql.functions.ordering import equality_keys
from quadflow.sparql.keys import distinct

_FEW_PAIRS = 10_000
_KEY_NUMBERS = count(1)


@dataclass(eq=False)
class _Input:
    frame: pl.DataFrame

    @property
    def bound(self) -> frozenset[str]:
        return frozenset(column.name for column in self.frame if not column.has_nulls())


class JoinOrder:
    def __init__(
        self,
        conditions: Sequence[Expression],
        needed: frozenset[str],
        environment: Environment,
        trace: Trace,
        *,
        ignores_repeats: bool = False,
    ) -> None:
        self._movable = [condition for condition in conditions if not must_stay(condition)]
        self._last = [condition for condition in conditions if must_stay(condition)]
        self._needed, self._environment, self._trace = needed, environment, trace
        self._ignores_repeats = ignores_repeats
        self._inputs: list[_Input] = []
        self._sizes: dict[tuple[_Input, _Input], float] = {}
        self._equated: list[Expression] = []

    def add(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Returns the frame as the conditions that it alone decides have left it."""
        frame = self._filtered(frame, self._take_conditions(_Input(frame).bound))
        self._inputs.append(_Input(frame))
        return frame

    def result(self, limit: int | None = None) -> pl.DataFrame:
        """With a limit, the solutions beyond it may be left out."""
        while len(self._inputs) > 1:
            if any(not entry.frame.height for entry in self._inputs):
                return NOTHING
            self._link_by_equality()
            self._join(*self._smallest_join(), limit if len(self._inputs) == 2 and not self._last else None)
        frame = self._inputs[0].frame if self._inputs else UNIT
        return keep(self._filtered(frame, [*self._movable, *self._last]), self._needed)

    def _take_conditions(self, bound: frozenset[str]) -> list[Expression]:
        ready = [condition for condition in self._movable if variables_in(condition) <= bound]
        self._movable = [condition for condition in self._movable if not variables_in(condition) <= bound]
        return ready

    def _filtered(self, frame: pl.DataFrame, conditions: Sequence[Expression]) -> pl.DataFrame:
        for condition in conditions:
            frame = self._trace.step(
                partial(lambda condition, show: f"filter {show(condition)}", condition),
                partial(self._meeting, frame, condition),
            )
        return frame

    def _meeting(self, frame: pl.DataFrame, condition: Expression) -> pl.DataFrame:
        return frame.filter(Expressions(frame, self._environment).holds(condition)) if frame.height else frame

    def _link_by_equality(self) -> None:
        """Give the two sides of `FILTER(?a = ?b)` a column to be joined on. The filter still checks each pair."""
        for condition in self._movable:
            if (
                isinstance(condition, Call)
                and condition.function in ("=", "SAMETERM")
                and condition not in self._equated
            ):
                first, second = map(variables_in, condition.arguments)
                for left, right in permutations(self._inputs, 2):
                    if first and second and first <= left.bound and second <= right.bound:
                        self._equate(condition, left, right)
                        break

    def _equate(self, condition: Call, *sides: _Input) -> None:
        values = [
            Expressions(side.frame, self._environment).value(argument)
            for side, argument in zip(sides, condition.arguments, strict=True)
        ]
        keys = equality_keys(*values) if condition.function == "=" else [value.terms for value in values]
        name = f"#equal{next(_KEY_NUMBERS)}"
        for side, key in zip(sides, keys, strict=True):
            self._inputs[self._inputs.index(side)] = _Input(side.frame.with_columns(key.alias(name)).drop_nulls(name))
        self._equated.append(condition)

    def _smallest_join(self) -> tuple[_Input, _Input]:
        """For each variable, the smallest frame that has it is tried with each other one."""
        by_size = sorted(self._inputs, key=lambda entry: entry.frame.height)
        holders: dict[str, list[_Input]] = {}
        for entry in by_size:
            for name in variables_of(entry.frame):
                holders.setdefault(name, []).append(entry)
        pairs = list(dict.fromkeys((entries[0], other) for entries in holders.values() for other in entries[1:]))
        if not pairs:
            return by_size[0], by_size[1]
        return pairs[0] if len(pairs) == 1 else min(pairs, key=self._expected_rows)

    def _expected_rows(self, pair: tuple[_Input, _Input]) -> float:
        left, right = (entry.frame for entry in pair)
        if left.height * right.height <= _FEW_PAIRS:
            return right.height
        if pair not in self._sizes:
            self._sizes[pair] = expected_rows(left, right)
        return self._sizes[pair]

    def _join(self, left: _Input, right: _Input, limit: int | None) -> None:
        self._inputs = [entry for entry in self._inputs if entry not in (left, right)]
        self._sizes = {pair: size for pair, size in self._sizes.items() if left not in pair and right not in pair}
        if self._inputs:
            conditions = self._take_conditions(left.bound | right.bound)
        else:
            conditions, self._movable = self._movable, []
        later = self._needed.union(
            *map(variables_in, [*self._movable, *self._last]), *(entry.frame.columns for entry in self._inputs)
        )
        use = Use(bool(conditions), limit is not None, self._ignores_repeats)
        memory = self._environment.memory

        def pieces() -> Iterator[pl.DataFrame]:
            joined = join(left.frame, right.frame, later.union(*map(variables_in, conditions)), memory, use)
            for number, piece in enumerate(joined):
                for condition in conditions:
                    piece = self._meeting(piece, condition)
                yield distinct(keep(piece, later)) if number and self._ignores_repeats else keep(piece, later)

        shared = [
            "equal values" if name.startswith("#equal") else f"?{name}"
            for name in shared_variables(left.frame, right.frame)
        ]
        text = f"join {left.frame.height:,} with {right.frame.height:,} rows on {', '.join(shared) or 'nothing'}"
        frame = self._trace.step(
            lambda show: "".join([text, *(f", filter {show(condition)}" for condition in conditions)]),
            lambda: collect(pieces(), memory, "the result of a join", limit),
        )
        self._inputs.append(_Input(frame))
