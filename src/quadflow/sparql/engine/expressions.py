"""Evaluating an expression for all solutions at once."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby

import polars as pl

from quadflow.core.columns import positions, where
from quadflow.sparql.algebra import Call, Exists, Expression, Pattern, Term, Variable
from quadflow.sparql.engine.solutions import column_of, failure_column
from quadflow.sparql.functions import strings
from quadflow.sparql.functions.calls import FUNCTIONS, SIGNS, equal
from quadflow.sparql.functions.column import Column, first_bound, first_of
from quadflow.sparql.functions.ordering import equality_keys
from quadflow.sparql.functions.values import Opaque, value_of
from quadflow.sparql.limits import Memory

_SHORT_LIST = 4


@dataclass(frozen=True)
class Environment:
    """What expressions need from the query around them."""

    exists: Callable[[Pattern, pl.DataFrame], pl.Series]
    values: Callable[[pl.Series], Column]  # Of a variable's column.
    now: Term
    new_label: Callable[[], str]  # The start of blank node labels that nothing else has.
    memory: Memory


class Expressions:
    """The values of expressions in some solutions. The frame may gain columns in between, but keeps its rows."""

    def __init__(self, frame: pl.DataFrame, environment: Environment) -> None:
        self.frame, self._environment = frame, environment
        self._variables: dict[str, Column] = {}
        self._label = environment.new_label()
        self._failures: list[pl.Series] | None = None
        self._counts: pl.Series | None = None  # The rows that take the current branch of an IF.

    def add(self, column: pl.Series) -> None:
        self.frame = self.frame.with_columns(column)
        self._variables.pop(column.name, None)

    def holds(self, condition: Expression) -> pl.Series:
        return self.value(condition).truth.fill_null(False)

    def value_and_failure(self, expression: Expression) -> tuple[Column, pl.Series]:
        """Also the call that failed, with its arguments, where one left no value. An unbound variable is no failure."""
        self._failures = [pl.Series(dtype=pl.String).clear(self.frame.height)]
        value = self.value(expression)
        failure, self._failures = first_of(self._failures), None
        return value, where(~value.is_bound, failure)

    def value(self, expression: Expression) -> Column:
        match expression:
            case str():
                return Column.constant(expression, self.frame.height)
            case Variable(name):
                if name not in self._variables:
                    self._variables[name] = self._environment.values(column_of(self.frame, name))
                if failure_column(name) in self.frame.columns:
                    self._note_failure(self.frame[failure_column(name)])
                return self._variables[name]
            case Exists():
                return Column(self._environment.exists(expression.pattern, self.frame))
        special = self._special(expression.function, expression.arguments)
        return self._strict(expression) if special is None else special

    def _special(self, function: str, arguments: Sequence[Expression]) -> Column | None:
        """The functions that have no arguments, or that may have a value though an argument has none."""
        height = self.frame.height
        match function, arguments:
            case "&&" | "||", _:
                combined = pl.all_horizontal if function == "&&" else pl.any_horizontal
                return Column(pl.select(combined(self.value(part).truth for part in arguments)).to_series())
            case "BOUND", [Variable(name)]:
                return Column(column_of(self.frame, name).is_not_null())
            case "IF", [condition, chosen, other]:
                truth = self.value(condition).truth
                return first_bound([self._branch(chosen, truth), self._branch(other, ~truth)])
            case "COALESCE", _:
                return first_bound([Column.constant(None, height), *map(self.value, arguments)])
            case "IN", [needle, *options]:
                return self._is_in(self.value(needle), options)
            case "CONCAT", []:
                return Column.constant('""', height)
            case "NOW", _:
                return Column.constant(self._environment.now, height)
            case "RAND", _:
                return Column(pl.Series([random.random() for _ in range(height)], dtype=pl.Float64))
            case "UUID", _:
                return Column("<urn:uuid:" + strings.new_uuids(height) + ">")
            case "STRUUID", _:
                return Column.of_text(strings.new_uuids(height))
            case "BNODE", []:
                return Column(self._environment.new_label() + positions(height).cast(pl.String))
            case "BNODE", [name]:  # The same text gives the same node within a solution.
                texts = self.value(name).plain.str.encode("hex")
                return Column(self._label + positions(height).cast(pl.String) + "x" + texts)
        return None

    def _strict(self, call: Call) -> Column:
        arguments = [self.value(argument) for argument in call.arguments]
        function = SIGNS[call.function] if call.function in SIGNS and len(arguments) == 1 else FUNCTIONS[call.function]
        if call.function in ("CONCAT", "REPLACE"):
            self._reserve_text(call.function, arguments)
        if self.frame.height and all(argument.is_constant for argument in arguments):
            result = function(*(argument.gather(positions(1)) for argument in arguments)).repeated(self.frame.height)
        else:
            result = function(*arguments)
        if self._failures is not None and not result.is_bound.all():
            terms = [where(~result.is_bound, argument.terms) for argument in arguments]
            self._note_failure(pl.select(pl.concat_str(pl.lit(call.function), *terms, separator="\t")).to_series())
        return result

    def _reserve_text(self, function: str, arguments: list[Column]) -> None:
        """A few nested calls could otherwise double a text until memory is full."""
        lengths = [argument.string.str.len_bytes().cast(pl.Float64) for argument in arguments]
        size = sum(length.sum() for length in lengths) if function == "CONCAT" else (lengths[0] * lengths[2]).sum() / 8
        self._environment.memory.reserve(4 * int(size), f"the texts of {function}")

    def _note_failure(self, failure: pl.Series) -> None:
        if self._failures is not None:
            self._failures.append(failure if self._counts is None else where(self._counts, failure))

    def _branch(self, expression: Expression, is_taken: pl.Series) -> Column:
        outer = self._counts
        self._counts = is_taken if outer is None else is_taken & outer
        value = self.value(expression)
        self._counts = outer
        return value.gather(where(is_taken, positions(len(is_taken))))

    def _is_in(self, needle: Column, options: Sequence[Expression]) -> Column:
        constants = [option for option in options if isinstance(option, str)]
        if len(constants) > _SHORT_LIST:
            candidates = [self.value(option) for option in options if not isinstance(option, str)]
            for _, terms in groupby(sorted(constants, key=_kind), _kind):
                candidates += _candidates(needle, pl.Series(terms).unique(maintain_order=True))
        else:
            candidates = [self.value(option) for option in options]
        never = pl.repeat(False, len(needle), eager=True)
        tests = [equal(needle, candidate).booleans for candidate in candidates]
        return Column(pl.select(pl.any_horizontal(never, *tests)).to_series())


def _kind(term: Term) -> tuple[str, bool]:
    """Terms of one kind are all unequal to a value in the same way: by being false, or by being an error."""
    return term.rpartition('"')[2] if term.startswith('"') else "<", isinstance(value_of(term), Opaque)


def _candidates(needle: Column, terms: pl.Series) -> list[Column]:
    """For each row, those of a long list that may be equal to its value, or else any one. Mostly that is one column."""
    options = Column(terms)
    wanted, keys = equality_keys(needle, options)
    listed = keys.to_frame("key").with_row_index().with_columns(round=pl.int_range(pl.len()).over("key"))
    return [
        options.gather(wanted.replace_strict(group["key"], group["index"], default=0, return_dtype=pl.UInt32))
        for group in listed.partition_by("round")
    ]
