"""Evaluating expressions on the chosen items of a scope, a column at a time."""

from collections.abc import Iterator, Sequence
from itertools import combinations, count

import polars as pl

from quadflow.core.columns import repeated
from quadflow.mapping.engine.conditions import meeting
from quadflow.mapping.engine.scope import IN_MACHINE_SPELLING, RuleScope
from quadflow.mapping.functions.function import Function, Kind, without_blanks
from quadflow.mapping.functions.registry import function_of
from quadflow.mapping.model import (
    Call,
    Condition,
    Expression,
    Field,
    First,
    If,
    Required,
    Several,
    Template,
    field_names,
)
from quadflow.rdf.literals.conventions import reason_where
from quadflow.rdf.literals.numbers import parse_number
from quadflow.rdf.spelling import percent_encode
from quadflow.rdf.vocabulary import XSD
from quadflow.records.batch import TYPE
from quadflow.records.paths import FACTS, FieldPath

_LISTS = ("list", "numbers")


def values(
    scope: RuleScope, expressions: Sequence[Expression], *, keeps_blanks: bool = True, identify: bool = False
) -> pl.DataFrame:
    """The columns `item`, and "0", "1" and so on with the expressions' values.

    The column `type` has the first one's type, if the format or a function gives any. Without `keeps_blanks`, a text
    of nothing but white space is no value, as it is in a table's cell. Values that `identify` a node are checked
    before a function such as a hash hides what is wrong with them.
    """
    evaluator = _Evaluator(scope, identify)
    rows = evaluator.with_fields(None, expressions)
    for number, expression in enumerate(expressions):
        rows = evaluator.add(rows, expression, str(number), keeps_blanks=keeps_blanks)
    columns = [rows["item"], *(rows[str(number)] for number in range(len(expressions)))]
    return pl.DataFrame([*columns, rows[_type_of("0")].alias("type")] if _type_of("0") in rows.columns else columns)


def meeting_items(scope: RuleScope, condition: Condition) -> pl.Series:
    """For each item, whether it is chosen and meets a condition."""
    return meeting(scope, condition, lambda expression: values(scope, [expression]))


def separate_fields(expression: Expression, *, in_branches: bool = True) -> Iterator[Field]:
    """The fields whose values are taken one by one, and not as a list.

    Without `in_branches`, those are left out that need be read only where their branch is taken.
    """
    inner: Sequence[Expression | None] = ()
    match expression:
        case Field():
            yield expression
        case Call(_, arguments):
            function = function_of(expression)
            inner = [argument for position, argument in enumerate(arguments) if function.kind(position) not in _LISTS]
        case Template(pieces, _):
            inner = pieces
        case Required(needed):
            inner = [needed]
        case If(test, then, otherwise):
            inner = [None if isinstance(test, Condition) else test, *([then, otherwise] if in_branches else [])]
            if not (in_branches or isinstance(test, Condition)):
                # Those that may be in a list that is tested stay paired with it only if they are read with it.
                tested = {_first_key(field) for field in separate_fields(test)}
                taken = (field for branch in (then, otherwise) if branch for field in separate_fields(branch))
                yield from (field for field in taken if _first_key(field) in tested)
        case First(members) | Several(members) if in_branches:
            inner = members
    for each in inner:
        if each is not None:
            yield from separate_fields(each, in_branches=in_branches)


def _first_key(field: Field) -> str | None:
    return next((step for step in field.path.steps if isinstance(step, str)), None)


def _type_of(column: str) -> str:
    return f"{column} type"


class _Evaluator:
    """Adds columns to a frame of rows. A row is repeated where an expression has several values, and never dropped.

    Fields that are read together are paired by the batch. Those in a branch are read only when it is taken.
    """

    def __init__(self, scope: RuleScope, identifies: bool) -> None:
        self._scope = scope
        self._identifies = identifies
        self._hiding_calls = 0  # How many of the calls that are being evaluated hide their input.
        self._names = (f"_{number}" for number in count())
        self._cells: dict[tuple[FieldPath, bool], str] = {}  # The name of each field's column, as the batch gave it.

    def with_fields(self, rows: pl.DataFrame | None, expressions: Sequence[Expression]) -> pl.DataFrame:
        """The rows, or else those of all chosen items, with the cells that the expressions need in any case."""
        scope = self._scope
        fields = [field for each in expressions for field in separate_fields(each, in_branches=False)]
        wanted = [field for field in fields if field.path.text not in FACTS]
        if rows is not None:
            wanted = [field for field in wanted if self._cell(field) not in rows.columns]
            held = [Field(path) for (path, _), name in self._cells.items() if name in rows.columns]
            scope.reject_unpaired(rows["item"], held, wanted)
        if rows is None or any(not field.as_json for field in wanted):
            rows = self._read(rows, [field for field in wanted if not field.as_json], as_json=False)
        for field in dict.fromkeys(field for field in wanted if field.as_json):
            scope.reject_unpaired(rows["item"], [other for other in wanted if other != field], [field])
            rows = self._read(rows, [field], as_json=True)
        return rows

    def add(self, rows: pl.DataFrame, expression: Expression, name: str, *, keeps_blanks: bool = True) -> pl.DataFrame:
        """The rows with a column of the expression's values, and one of their types if they have any."""
        match expression:
            case str():
                rows = rows.with_columns(repeated(expression, rows.height).alias(name))
                if parse_number(expression) is not None:
                    rows = rows.with_columns(pl.lit("constant", TYPE).alias(_type_of(name)))
            case Field():
                rows = self._field(rows, expression, name)
            case Call():
                rows = self._call(rows, expression, name)
            case Template():
                rows = self._template(rows, expression, name)
            case If():
                rows = self._if(rows, expression, name)
            case First():
                rows = self._first(rows, expression, name)
            case Several():
                rows = self._several(rows, expression, name)
            case Required():
                rows = self.add(rows, expression.expression, name, keeps_blanks=keeps_blanks)
                reasons = reason_where(rows[name].is_null(), "has no value, but is required")
                self._scope.reject(rows["item"], field_names(expression), None, reasons)
                return rows
        if keeps_blanks:
            return rows
        texts = rows[name]
        return rows if (filled := without_blanks(texts)) is texts else rows.with_columns(filled)

    def _cell(self, field: Field) -> str:
        key = field.path, field.as_json
        if key not in self._cells:
            self._cells[key] = next(self._names)
        return self._cells[key]

    def _read(self, rows: pl.DataFrame | None, fields: list[Field], *, as_json: bool) -> pl.DataFrame:
        scope = self._scope
        paths = list(dict.fromkeys(field.path for field in fields))
        cells = scope.batch.documents(scope.each, paths[0]) if as_json else scope.batch.cells(scope.each, paths)
        columns = {"item": cells.item}
        for field in fields:
            columns[self._cell(field)] = cells.text[field.path]
            if field.path in cells.type:
                columns[_type_of(self._cell(field))] = cells.type[field.path]
        read = pl.DataFrame(columns)
        if rows is None:
            return read if scope.chosen.all() else read.filter(scope.chosen.gather(read["item"]))
        if read.height == len(scope.records):
            return rows.hstack(read.drop("item")[rows["item"]])
        return rows.join(read, on="item", how="left", maintain_order="left_right")

    def _field(self, rows: pl.DataFrame, field: Field, name: str) -> pl.DataFrame:
        scope, items = self._scope, rows["item"]
        if field.path.text in FACTS:
            texts, types = scope.fact(field.path.text, items), None
        else:
            texts, types = rows[self._cell(field)], rows.get_column(_type_of(self._cell(field)), default=None)
        if scope.file.null_values:
            texts = texts.replace(list(scope.file.null_values), None)
        if types is not None:
            texts = scope.plain(items, field.path.text, texts, types)
        if self._hiding_calls and self._identifies:
            texts = scope.identifying(items, field.path.text, without_blanks(texts))
        return rows.hstack([texts.alias(name)] if types is None else [texts.alias(name), types.alias(_type_of(name))])

    def _call(self, rows: pl.DataFrame, call: Call, name: str) -> pl.DataFrame:
        function = function_of(call)
        self._hiding_calls += function.hides_input
        rows, arguments = self._arguments(rows, call, function)
        self._hiding_calls -= function.hides_input
        results, reasons, types = function.apply(arguments)
        if reasons is not None:
            shown = next((argument for argument in arguments if isinstance(argument, pl.Series)), None)
            if shown is not None and shown.dtype == pl.List:
                shown = shown.list.join(", ")
            self._scope.reject(rows["item"], field_names(call), shown, reasons)
        rows = rows.with_columns(results.alias(name), *([] if types is None else [types.alias(_type_of(name))]))
        if results.dtype == pl.List:
            rows = rows.explode(name, empty_as_null=True)
        if types is None:
            inputs = [each.name for each in arguments if isinstance(each, pl.Series) and each.dtype == pl.String]
            rows = _with_kept_numbers(rows, inputs, name)
        return rows

    def _arguments(
        self, rows: pl.DataFrame, call: Call, function: Function
    ) -> tuple[pl.DataFrame, list[pl.Series | str]]:
        # A function without arguments is given an empty one, by which it knows how many rows there are.
        given = call.arguments or ("",)
        columns: dict[int, str] = {}
        known = len(self._scope.rejected)
        for position, argument in enumerate(given):
            if not (function.kind(position) == "setting" and isinstance(argument, str)):
                columns[position] = next(self._names)
                rows = self._argument(rows, argument, function.kind(position), columns[position])
        if function.takes_null and function.kind(0) == "number" and len(self._scope.rejected) > known:
            # Such a function would take a bad number for a missing one.
            is_good = ~self._scope.is_rejected(rows["item"], since=known)
            rows = rows.with_columns(pl.when(is_good).then(pl.col(name)).alias(name) for name in columns.values())
        return rows, [rows[columns[n]] if n in columns else str(argument) for n, argument in enumerate(given)]

    def _argument(self, rows: pl.DataFrame, argument: Expression, kind: Kind, name: str) -> pl.DataFrame:
        if kind in _LISTS:
            items = self.with_fields(rows.select("item").unique(maintain_order=True), [argument])
            items = self._argument(items, argument, "number" if kind == "numbers" else "text", name)
            lists = items.drop_nulls(name).group_by("item").agg(name)
            return rows.join(lists, on="item", how="left", maintain_order="left")
        rows = self.add(rows, argument, name, keeps_blanks=kind != "number")
        if kind != "number":
            return rows
        texts = rows.select(name, type=_type_of(name)) if _type_of(name) in rows.columns else rows
        column = self._scope.typed_column(texts, name, field_names(argument), f"{XSD}decimal")
        return rows.with_columns(self._scope.typed(rows["item"], column).alias(name))

    def _template(self, rows: pl.DataFrame, template: Template, name: str) -> pl.DataFrame:
        pieces = []
        for piece in template.pieces:
            if isinstance(piece, str):
                pieces.append(pl.lit(piece))
                continue
            column = next(self._names)
            rows = self.add(rows, piece, column, keeps_blanks=not template.encoding)
            if template.encoding:
                rows = rows.with_columns(percent_encode(rows[column], ascii_only=template.encoding == "uri"))
            pieces.append(pl.col(column))
        return rows.with_columns(pl.concat_str(pieces or pl.lit("")).alias(name))

    def _if(self, rows: pl.DataFrame, choice: If, name: str) -> pl.DataFrame:
        scope = self._scope
        if isinstance(choice.test, Condition):
            branches = [branch for branch in (choice.then, choice.otherwise) if branch is not None]
            fields = [field for branch in branches for field in separate_fields(branch)]
            scope.reject_undecided(rows["item"], choice.test, fields)
            with scope.choosing(scope.among(rows["item"])):
                holds = meeting_items(scope, choice.test).gather(rows["item"])
        else:
            test = next(self._names)
            rows = self.add(rows, choice.test, test)
            holds = rows[test] == "true"  # Null for a bad value, which takes neither branch.
        row = next(self._names)
        rows = rows.with_row_index(row)
        pieces = [self._branch(rows.filter(holds), choice.then, row, name)]
        if choice.otherwise is not None:
            pieces.append(self._branch(rows.filter(~holds), choice.otherwise, row, name))
        return _merged(rows, pieces, row, name)

    def _first(self, rows: pl.DataFrame, first: First, name: str) -> pl.DataFrame:
        for one, other in combinations(first.options, 2):
            self._scope.reject_unpaired(rows["item"], list(separate_fields(one)), list(separate_fields(other)))
        row = next(self._names)
        rows = lacking = rows.with_row_index(row)
        pieces = []
        for option in first.options:
            found = self._branch(lacking, option, row, name)
            pieces.append(found.filter(without_blanks(found[name]).is_not_null()))
            lacking = lacking.filter(~pl.col(row).is_in(pieces[-1][row].implode()))
        return _merged(rows, pieces, row, name)

    def _several(self, rows: pl.DataFrame, several: Several, name: str) -> pl.DataFrame:
        row = next(self._names)
        rows = rows.with_row_index(row)
        return _merged(rows, [self._branch(rows, member, row, name) for member in several.members], row, name)

    def _branch(self, rows: pl.DataFrame, expression: Expression, row: str, name: str) -> pl.DataFrame:
        """The values that some rows have, each with the number of its row."""
        if rows.is_empty():
            return rows.select(row).with_columns(repeated(None, 0).alias(name))
        rows = self.add(self.with_fields(rows, [expression]), expression, name)
        return rows.select(column for column in (row, name, _type_of(name)) if column in rows.columns).drop_nulls(name)


def _with_kept_numbers(rows: pl.DataFrame, inputs: list[str], name: str) -> pl.DataFrame:
    """Marks the numbers that a function such as `default` hands on, or `decimal: ","` would make 1234 of 1.234."""
    is_number = {
        column: pl.col(_type_of(column)).is_in(IN_MACHINE_SPELLING).fill_null(False)
        for column in inputs
        if _type_of(column) in rows.columns
    }
    if not is_number:
        return rows
    is_kept = pl.coalesce(
        pl.when(pl.col(column) == pl.col(name)).then(is_number.get(column, False)) for column in inputs
    )
    return rows.with_columns(pl.when(is_kept).then(pl.lit("constant", TYPE)).alias(_type_of(name)))


def _merged(rows: pl.DataFrame, pieces: list[pl.DataFrame], row: str, name: str) -> pl.DataFrame:
    found = pl.concat([pl.DataFrame(schema={row: pl.UInt32, name: pl.String}), *pieces], how="diagonal")
    return rows.join(found, on=row, how="left", maintain_order="left_right")
