"""Numbers and dates as people write them, respelled where a rule compares them as such.

That happens after the rule's transforms, so that `1.200 kg` without its unit is still read by its file's conventions.
"""

from collections.abc import Collection
from dataclasses import replace

import polars as pl

from quadflow.core.columns import where
from quadflow.core.messages import excerpt
from quadflow.errors import DataError
from quadflow.linking.engine.transforms import evaluate
from quadflow.linking.entities import Entities
from quadflow.linking.model import LinkRule, LinkSide, Quantity, TransformInput, ValueComparison, paths_in, settings_of
from quadflow.linking.readers.paths import spell_input, spell_path
from quadflow.linking.sources.tables import TableEntities
from quadflow.rdf.literals.columns import ROUNDED_IDENTIFIER, is_rounded
from quadflow.rdf.literals.conventions import Cause, TypedColumn, read_columns
from quadflow.rdf.vocabulary import XSD


def with_quantities(
    entities: Entities, side: LinkSide, rule: LinkRule, roles: Collection[int], table: TableEntities | None = None
) -> Entities:
    """The entities with their `quantities`. `roles` says whether they are the rule's source, its target or both.

    A table's own values can show its conventions. RDF has none, unless its side states them.
    """
    options = side.source.options
    quantities = [
        quantity
        for role in roles
        for quantity in rule.quantities(role)
        if table or (options.decimal if quantity.kind in ("number", "place") else options.dates)
    ]
    operands = dict.fromkeys(operand for quantity in quantities for operand in _operands(quantity))
    values = {operand: evaluate(operand.input, entities, rule.dialect) for operand in operands}
    columns = [_typed_column(operand, rows, entities, table) for operand, rows in values.items()]
    changed = set()
    for operand, column, parsed in zip(
        operands, columns, read_columns(columns, options.decimal, options.dates), strict=True
    ):
        texts = values[operand]["v"]
        if (reasons := parsed.reasons_for(Cause.AMBIGUOUS)) is not None:
            row = reasons.is_not_null().arg_true()[0]
            raise DataError(f"{side.name}: {excerpt(texts[row])} {reasons[row]}. It is a value of {column.name}.")
        if (parsed.values != texts).any():
            values[operand] = values[operand].with_columns(v=parsed.values.fill_null(texts))
            changed.add(operand)
    respelled = {}
    for quantity in quantities:
        if changed.intersection(_operands(quantity)):
            known = {operand.input: values[operand] for operand in _operands(quantity)}
            respelled[quantity] = evaluate(quantity.input, entities, rule.dialect, known)
    return replace(entities, quantities=respelled)


def refuse_rounded_ids(table: TableEntities, side: LinkSide, rule: LinkRule, roles: Collection[int]) -> None:
    """A spreadsheet saves many long ids as the same `1.23457E+16`. Only a comparison with a tolerance may get those."""
    exact = (compare for compare in rule.comparisons() if not _has_tolerance(compare))
    for path in {path for compare in exact for role in roles for path in paths_in(compare.inputs[role])}:
        texts = table.entities.values[path]["v"]
        rounded = texts.filter(is_rounded(texts))
        rounded = rounded.filter(~rounded.is_in(table.numbers["v"].implode()))
        if len(rounded):
            raise DataError(f"{side.name}: {excerpt(rounded[0])} in {spell_path(path, {})} {ROUNDED_IDENTIFIER}.")


def _has_tolerance(compare: ValueComparison) -> bool:
    if compare.metric == "numericEquality":
        return bool(settings_of(compare)["precision"])
    return compare.metric in ("lowerThan", "greaterThan", "tfidf") or (compare.metric == "num" and compare.reach > 0)


def _operands(quantity: Quantity) -> list[Quantity]:
    """The numbers and times that a quantity is made of. A place has some only in two columns: "48,11" is a place."""
    if quantity.kind != "place":
        return [quantity]
    if isinstance(quantity.input, TransformInput) and quantity.input.function == "concat":
        return [Quantity(input, "number") for input in quantity.input.inputs]
    return []


def _typed_column(
    operand: Quantity, values: pl.DataFrame, entities: Entities, table: TableEntities | None
) -> TypedColumn:
    name, texts = spell_input(operand.input, {}), values["v"]
    separator = table.separator if table else None
    if operand.kind != "number":
        # ISO dates need no respelling, and the metrics read more of them than one datatype takes.
        others = where(~texts.str.contains(r"\A-?[0-9]{4}-[0-9]{2}(?:\z|-[0-9]{2}(?:\z|[TZ]))"), texts)
        return TypedColumn(name, others, f"{XSD}dateTime", None, separator)
    is_number = None
    if table and table.numbers.height:
        cells = values.select(iri=entities.iris.gather(values["e"]), v="v")
        marked = table.numbers.unique().with_columns(is_number=True)
        is_number = cells.join(marked, on=["iri", "v"], how="left", maintain_order="left")["is_number"].fill_null(False)
    return TypedColumn(name, texts, f"{XSD}double", is_number, separator)
