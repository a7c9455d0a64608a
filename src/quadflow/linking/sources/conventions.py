"""A table's numbers and dates as people write them, respelled where a rule compares them as such."""

from collections.abc import Iterator

import polars as pl

from quadflow.core.messages import excerpt
from quadflow.errors import DataError
from quadflow.linking.model import Dialect, Input, LinkRule, TableSource, TransformInput, ValuePath, paths_in
from quadflow.mapping.engine.conventions import Conventions, Typed
from quadflow.rdf.vocabulary import XSD
from quadflow.records.options import ReadOptions

_DATATYPES = {
    **dict.fromkeys(["num", "numericEquality", "lowerThan", "greaterThan", "wgs84"], "double"),
    "date": "date",
    "dateTime": "dateTime",
}


def respelled(
    columns: dict[ValuePath, pl.DataFrame], source: TableSource, rule: LinkRule, sides: tuple[int, ...]
) -> dict[ValuePath, pl.DataFrame]:
    """A value that is no number or date stays as it is, and the run's report names it."""
    uses = {use for side in sides for use in _uses(rule, side, source.options)}
    datatypes = {path: XSD + datatype for path, datatype in uses if datatype}
    conventions, columns = Conventions(source.options), dict(columns)

    def read(path: ValuePath) -> Typed:
        return conventions.read(columns[path]["v"], datatypes[path], repr(path), columns[path]["is_number"])

    conventions.survey()
    for path in datatypes:
        read(path)
    conventions.settle()
    for path in datatypes:
        texts, (typed, problems) = columns[path]["v"], read(path)
        if problems is not None and len(open_ended := problems.str.starts_with("could").arg_true()):
            raise DataError(f"{source.name}: {excerpt(texts[open_ended[0]])} {problems[open_ended[0]]}.")
        if (path, None) in uses and len(changed := texts.filter(typed != texts)):
            raise DataError(
                f"{source.name}: the rule compares {excerpt(changed[0])} both as text and as a number or date, which "
                "is spelled otherwise. Give one of the comparisons a copy of its column."
            )
        columns[path] = columns[path].with_columns(v=typed.fill_null(texts))
    return columns


def _uses(rule: LinkRule, side: int, options: ReadOptions) -> Iterator[tuple[ValuePath, str | None]]:
    """The datatype that each path is read as. Silk's rules and transforms get text, unless a convention is stated."""
    for compare in rule.comparisons():
        input, datatype = compare.inputs[side], _DATATYPES.get(compare.metric)
        operands: tuple[Input, ...] = (input,)
        if compare.metric == "wgs84":  # Only a place in two columns is made of numbers: "48,11" is a place by itself.
            if isinstance(input, TransformInput) and input.function == "concat":
                operands = input.inputs
            else:
                datatype = None
        is_stated = options.decimal if datatype == "double" else options.dates
        for operand in operands:
            is_typed = is_stated or (isinstance(operand, ValuePath) and rule.dialect == Dialect.NATIVE)
            yield from ((path, datatype if is_typed else None) for path in paths_in(operand))
