"""GROUP BY and the aggregates."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial, reduce

import polars as pl

from quadflow.core.columns import positions, where
from quadflow.sparql.algebra import Aggregate, Group, Variable
from quadflow.sparql.engine.expressions import Expressions
from quadflow.sparql.engine.solutions import column_of, failure_column, select, stack, stored, table
from quadflow.sparql.functions import operators
from quadflow.sparql.functions.calls import FUNCTIONS
from quadflow.sparql.functions.column import Column, first_bound, first_of
from quadflow.sparql.functions.ordering import sort_key
from quadflow.sparql.functions.values import ExpressionError, suffix_for, term_of, value_of
from quadflow.sparql.keys import distinct, numbered, occurrences, scattered

_ZERO = f'"0"{suffix_for("integer")}'
_value = pl.col("value")


@dataclass(frozen=True)
class _Groups:
    """Which group each row is in. Every result has a row for each group, even an empty one."""

    numbers: pl.Series
    count: int

    def reduce(self, values: pl.Series, aggregation: pl.Expr) -> pl.Series:
        rows = pl.DataFrame({"group": self.numbers, "value": values}).lazy().with_row_index("row")
        found = rows.group_by("group").agg(value=aggregation).collect()
        return scattered(self.count, found["group"], found["value"])

    def tally(self, counts: pl.Series) -> pl.Series:
        """How many rows of each group are true."""
        return self.sizes if counts.all() else self.filter(counts).sizes

    def filter(self, keeps: pl.Series) -> "_Groups":
        return _Groups(self.numbers.filter(keeps), self.count)

    @cached_property
    def sizes(self) -> pl.Series:
        return occurrences(self.numbers, self.count)


def grouped(
    group: Group, expressions: Expressions, seed: pl.DataFrame, *, is_ordered: bool, notes_failures: bool
) -> pl.DataFrame:
    """A solution for each group. The rows of each seed are grouped apart, and with no keys are one group."""
    frame = expressions.frame
    names = list(dict.fromkeys([*seed.columns, *(key.name for key in group.keys)]))
    keys = select(frame, names) if group.keys else stack([seed, select(frame, names)])
    numbering = numbered(keys)
    groups = _Groups(numbering.numbers.tail(frame.height), len(numbering.firsts))
    columns = {column.name: column for column in keys.gather(numbering.firsts)}
    for aggregate in group.aggregates:
        name = aggregate.variable.name
        result = _aggregated(aggregate, group, expressions, groups, is_ordered)
        columns.setdefault(name, stored(result, name))
        if notes_failures and not result.is_bound.all():
            failure = _failure(aggregate, expressions, groups)
            columns[failure_column(name)] = where(~result.is_bound, failure).alias(failure_column(name))
    return table(columns.values(), groups.count)


def _aggregated(
    aggregate: Aggregate, group: Group, expressions: Expressions, groups: _Groups, is_ordered: bool
) -> Column:
    frame = expressions.frame
    if aggregate.expression is None:
        if not aggregate.distinct:
            return _integers(groups.sizes)
        visible = [name for name in group.pattern.variables if not Variable(name).is_hidden]
        return _integers(_without_repeats(groups, list(select(frame, visible)))[0].sizes)
    if isinstance(aggregate.expression, Variable):  # Counting needs no more than its ids.
        values = column_of(frame, aggregate.expression.name)
    else:
        values = stored(expressions.value(aggregate.expression), "value")
    if aggregate.distinct:
        groups, (values,) = _without_repeats(groups, [values])
    if aggregate.function == "COUNT":
        return _integers(groups.tally(values.is_not_null()))
    is_whole_column = isinstance(aggregate.expression, Variable) and not aggregate.distinct
    column = expressions.value(aggregate.expression) if is_whole_column else Column.of(values)
    match aggregate.function:
        case "SUM":
            return _sums(column, groups)
        case "AVG":
            means = FUNCTIONS["/"](_sums(column, groups), _integers(groups.sizes))
            return first_bound([means, _integers(where(groups.sizes == 0, groups.sizes))])
        case "GROUP_CONCAT":
            texts = _value if is_ordered else _value.sort()  # The result must not depend on how files are laid out.
            joined = groups.reduce(column.text, texts.str.join(aggregate.separator)).fill_null("")
            return Column.of_text(where(groups.tally(column.text.is_null()) == 0, joined))
        case "MIN" | "MAX" | "SAMPLE":
            return Column.of(values.gather(_chosen_rows(aggregate.function, column, groups)))
    raise ValueError(f"There is no aggregate {aggregate.function}.")


def _chosen_rows(function: str, column: Column, groups: _Groups) -> pl.Series:
    """The row with each group's least or greatest value. SAMPLE takes the least, so that it is always the same."""
    key = sort_key(column)
    if key.dtype.is_float():  # NaN sorts last, but `arg_max` would pass over it.
        key = key.rank("dense")
    rows = groups.reduce(key, pl.col("row").get(_value.arg_max() if function == "MAX" else _value.arg_min()))
    tied = (key == key.gather(rows.gather(groups.numbers))).arg_true()
    if len(tied) > rows.count():  # As with 1.5 and 1.50. Which comes back must not depend on how files are laid out.
        rivals = _Groups(groups.numbers.gather(tied), groups.count)
        rows = tied.gather(rivals.reduce(column.gather(tied).terms, pl.col("row").get(_value.arg_min())))
    if function == "SAMPLE" or column.is_bound.all():
        return rows
    return where(groups.tally(~column.is_bound) == 0, rows)


def _without_repeats(groups: _Groups, columns: Sequence[pl.Series]) -> tuple[_Groups, list[pl.Series]]:
    numbers, *rest = distinct(pl.DataFrame({str(n): column for n, column in enumerate([groups.numbers, *columns])}))
    return _Groups(numbers, groups.count), rest


def _integers(counts: pl.Series) -> Column:
    return Column(counts.cast(pl.Int128))


def _sums(column: Column, groups: _Groups) -> Column:
    """The numbers of each type are added in a column of that type, and then those sums to each other."""
    total = Column.constant(_ZERO, groups.count)
    is_covered = pl.repeat(False, len(column), eager=True)
    for numbers in _summable(column):
        if numbers.count():
            part = Column(groups.reduce(numbers, pl.when(_value.count() > 0).then(_exact_or_ordered(numbers).sum())))
            added = part if not is_covered.any() else FUNCTIONS["+"](total, part)
            total = first_bound([added, total]) if not added.is_bound.all() else added
            is_covered |= numbers.is_not_null()
    if is_covered.all():
        return total
    rest = groups.filter(~is_covered).reduce(column.terms.filter(~is_covered), _value.fill_null("").str.join("\n"))
    sums = Column(pl.Series([_ZERO if terms is None else _sum_by_definition(terms) for terms in rest], dtype=pl.String))
    durations = sums.gather(where(groups.tally(is_covered) == 0, positions(groups.count)))
    return first_bound([FUNCTIONS["+"](total, sums), durations])


def _summable(column: Column) -> list[pl.Series]:
    found = [column.integers]
    if column.may_have(["decimal"]):
        decimals = where(column.has_type(["decimal"]), column.decimals)
        assert isinstance(decimals.dtype, pl.Decimal)
        spare = len(str(len(column)))  # Digits, so that no sum can overflow.
        narrow = pl.Decimal(max(38 - spare, decimals.dtype.scale), decimals.dtype.scale)
        found.append(decimals.cast(narrow, strict=False).cast(decimals.dtype))
    for name, dtype in [("float", pl.Float32), ("double", pl.Float64)]:
        if column.may_have([name]):
            found.append(where(column.has_type([name]), column.doubles).cast(dtype))
    return found


def _exact_or_ordered(numbers: pl.Series) -> pl.Expr:
    """A sum of floating numbers depends on their order, which must not be that of the files."""
    return _value.sort() if numbers.dtype.is_float() else _value


def _sum_by_definition(terms: str) -> str | None:
    """Of terms on a line each, with an empty line for an error."""
    with suppress(ExpressionError):
        values = (operators.calculate("+", value_of(term)) for term in terms.split("\n"))
        return term_of(reduce(partial(operators.calculate, "+"), values))
    return None


def _failure(aggregate: Aggregate, expressions: Expressions, groups: _Groups) -> pl.Series:
    """For each group that has some value to aggregate, what kept the aggregate from having one."""
    assert aggregate.expression is not None
    column, failure = expressions.value_and_failure(aggregate.expression)
    is_usable = column.doubles.is_not_null() if aggregate.function in ("SUM", "AVG") else column.text.is_not_null()
    culprit = f"{aggregate.function}\t" + where(~is_usable, column.terms.fill_null("UNDEF"))
    has_values = groups.tally(column.is_bound | failure.is_not_null()) > 0
    return where(has_values, groups.reduce(first_of([failure, culprit]), _value.min()))
