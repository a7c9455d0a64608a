"""Runtime constraints: filters that a caller puts on the items that a nodegroup leaves open."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import polars as pl
from pyoxigraph import Literal

from quadflow.core.messages import excerpt, suggest
from quadflow.errors import UsageError
from quadflow.mapping.engine.semtk_typing import convert
from quadflow.mapping.model import AsValue
from quadflow.semtk.nodegroups.model import Item, Nodegroup, Property
from quadflow.semtk.nodegroups.schema import Schema

T = TypeVar("T", bound=Item)

MOST_OPERANDS = 1000


class _Operator(NamedTuple):
    template: str  # The filter's expression, with %id for the variable.
    operands: int | None  # How many it takes, where that is fixed.


_OPERATORS = {
    "MATCHES": _Operator("%id IN ({all})", None),
    "NOTMATCHES": _Operator("%id NOT IN ({all})", None),
    "REGEX": _Operator("REGEX(STR(%id), {0})", 1),
    "GREATERTHAN": _Operator("%id > {0}", 1),
    "GREATERTHANOREQUALS": _Operator("%id >= {0}", 1),
    "LESSTHAN": _Operator("%id < {0}", 1),
    "LESSTHANOREQUALS": _Operator("%id <= {0}", 1),
    "VALUEBETWEEN": _Operator("%id >= {0} && %id <= {1}", 2),
    "VALUEBETWEENUNINCLUSIVE": _Operator("%id > {0} && %id < {1}", 2),
}


def constrained(nodegroup: Nodegroup, constraints: Any, schema: Schema) -> Nodegroup:
    """The nodegroup with SemTK's list of `{"SparqlID", "Operator", "Operands"}` in place of its saved constraints."""
    keys = {"SparqlID", "Operator", "Operands"}
    if not isinstance(constraints, list) or not all(
        isinstance(each, dict) and keys <= set(each) for each in constraints
    ):
        raise UsageError('Runtime constraints are a list of {"SparqlID": ..., "Operator": ..., "Operands": [...]}.')
    items = [item for node in nodegroup.nodes for item in (node, *node.properties) if item.runtime_constrained]
    filters: dict[str, list[str]] = {}
    for constraint in constraints:
        name = f"?{str(constraint['SparqlID']).removeprefix('?')}"
        named = [item for item in items if name in (item.variable, item.binding)]
        if not named:
            hint = suggest(name, [item.name for item in items])
            raise UsageError(f"{nodegroup.name} has no {name} that is marked `isRuntimeConstrained`.{hint}")
        for item in named:
            filters.setdefault(item.variable, []).append(_filter(item, constraint, schema))

    def changed(item: T) -> T:
        return replace(item, constraint=" ".join(filters[item.variable])) if item.variable in filters else item

    nodes = (replace(changed(node), properties=tuple(map(changed, node.properties))) for node in nodegroup.nodes)
    return replace(nodegroup, nodes=tuple(nodes))


def _filter(item: Item, constraint: dict[str, Any], schema: Schema) -> str:
    operator, operands = str(constraint["Operator"]).upper(), constraint["Operands"]
    if operator not in _OPERATORS:
        raise UsageError(f"{operator!r} is not an operator.{suggest(operator, _OPERATORS)}")
    template, size = _OPERATORS[operator]
    if not isinstance(operands, list) or not (size or 1) <= len(operands) <= (size or MOST_OPERANDS):
        raise UsageError(f"{operator} takes a list of {size or f'1 to {MOST_OPERANDS:,}'} under `Operands`.")
    texts = [operand if isinstance(operand, str) else json.dumps(operand) for operand in operands]
    types: Sequence[str] = ["uri"]
    if isinstance(item, Property):
        types = item.types or schema.value_types(item.predicate) or _own_types(operands)
    terms = [str(Literal(texts[0]))] if operator == "REGEX" else _terms(texts, types, item.name)
    # An operand that holds "%id" must stay as it is. In an IRI, that would be no valid escape.
    terms = [term.replace("%id", r"\u0025id") for term in terms]
    return f"FILTER({template.format(*terms, all=', '.join(terms))})"


def _own_types(operands: list[Any]) -> list[str]:
    """For a property of no known type. As text, a number would compare with no number in the data."""
    if all(isinstance(operand, bool) for operand in operands):
        return ["boolean"]
    if all(isinstance(operand, int | float) for operand in operands):
        return ["decimal", "double"]
    return ["string"]


def _terms(texts: list[str], types: Sequence[str], name: str) -> list[str]:
    terms, reasons, _ = convert(AsValue(tuple(types)), pl.Series(texts, dtype=pl.String))
    if reasons is not None:
        first = reasons.is_not_null().arg_true()[0]
        raise UsageError(f"The operand {excerpt(texts[first])} for {name} {reasons[first]}.")
    return terms.to_list()
