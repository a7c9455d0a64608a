"""A table's numbers and dates as people write them, respelled where a rule compares them as such."""

from collections.abc import Iterator
from dataclasses import replace

from quadflow.errors import DataError
from quadflow.kinds.link.language.model import Dialect, Input, Path, Rule, TableSource, Transform, paths_in
from quadflow.kinds.link.sources.entities import Entities
from quadflow.rdf.vocabulary import XSD
from quadflow.records.options import ReadOptions
from quadflow.rules.conventions import Conventions
from quadflow.wording import excerpt

_DATATYPES = {
    **dict.fromkeys(["num", "numericEquality", "lowerThan", "greaterThan", "wgs84"], "double"),
    "date": "date",
    "dateTime": "dateTime",
}


def respelled(entities: Entities, source: TableSource, rule: Rule, sides: tuple[int, ...]) -> Entities:
    """A value that is no number or date stays as it is, and the run's report names it."""
    datatypes = dict(typed for side in sides for typed in _typed_paths(rule, side, source.options))
    conventions, values = Conventions(source.options), dict(entities.values)
    conventions.survey()
    for path, datatype in datatypes.items():
        conventions.read(values[path]["v"], XSD + datatype, repr(path))
    conventions.settle()
    for path, datatype in datatypes.items():
        texts = values[path]["v"]
        typed, faults = conventions.read(texts, XSD + datatype, repr(path))
        if faults is not None and len(open_ended := faults.str.starts_with("could").arg_true()):
            raise DataError(f"{source.name}: {excerpt(texts[open_ended[0]])} {faults[open_ended[0]]}.")
        values[path] = values[path].with_columns(v=typed.fill_null(texts))
    return replace(entities, values=values)


def _typed_paths(rule: Rule, side: int, options: ReadOptions) -> Iterator[tuple[Path, str]]:
    """Unless the spec states a convention, Silk's rules get the text as it is, and so do transforms."""
    for compare in rule.comparisons():
        input, datatype = compare.inputs[side], _DATATYPES.get(compare.metric)
        operands: tuple[Input, ...] = (input,)
        if compare.metric == "wgs84":  # Only a place in two columns is made of numbers: "48,11" is a place by itself.
            operands = input.inputs if isinstance(input, Transform) and input.function == "concat" else ()
        is_stated = options.decimal if datatype == "double" else options.dates
        for operand in operands:
            if datatype and (is_stated or (isinstance(operand, Path) and rule.dialect == Dialect.NATIVE)):
                yield from ((path, datatype) for path in paths_in(operand))
