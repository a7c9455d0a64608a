"""Runtime constraints: filters that a caller puts on the items that a nodegroup leaves open."""

import json
from dataclasses import replace
from typing import Any, TypeVar

import polars as pl
from pyoxigraph import Literal

from quadflow.core.messages import excerpt, suggest
from quadflow.errors import UsageError
from quadflow.mapping.engine.semtk_typing import convert
from quadflow.mapping.model import Function
from quadflow.semtk.nodegroups.model import Item, Nodegroup, Property
from quadflow.semtk.nodegroups.schema import Schema

T = TypeVar("T", bound=Item)

MOST_OPERANDS = 1000
# For each operator: the filter, and how many operands it takes, where that is fixed.
_OPERATORS = {
    "MATCHES": ("%id IN ({all})", None),
    "NOTMATCHES": ("%id NOT IN ({all})", None),
    "REGEX": ("REGEX(STR(%id), {0})", 1),
    "GREATERTHAN": ("%id > {0}", 1),
    "GREATERTHANOREQUALS": ("%id >= {0}", 1),
    "LESSTHAN": ("%id < {0}", 1),
    "LESSTHANOREQUALS": ("%id <= {0}", 1),
    "VALUEBETWEEN": ("%id >= {0} && %id <= {1}", 2),
    "VALUEBETWEENUNINCLUSIVE": ("%id > {0} && %id < {1}", 2),
}


def constrained(nodegroup: Nodegroup, constraints: Any, schema: Schema) -> Nodegroup:
    """`constraints` is SemTK's list of `{"SparqlID", "Operator", "Operands"}`. They replace saved constraints."""
    keys = {"SparqlID", "Operator", "Operands"}
    if not isinstance(constraints, list) or not all(isinstance(own, dict) and keys <= set(own) for own in constraints):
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
    texts = [own if isinstance(own, str) else json.dumps(own) for own in operands]
    types = (item.types or schema.value_types(item.predicate) or ["string"]) if isinstance(item, Property) else ["uri"]
    terms = [str(Literal(texts[0]))] if operator == "REGEX" else _terms(texts, " ".join(types), item.name)
    # An operand that holds "%id" must stay as it is. In an IRI, that would be no valid escape.
    terms = [term.replace("%id", r"\u0025id") for term in terms]
    return f"FILTER({template.format(*terms, all=', '.join(terms))})"


def _terms(texts: list[str], types: str, name: str) -> list[str]:
    terms, faults = convert(Function("value", (types,)), pl.Series(texts, dtype=pl.String))
    for text, fault in zip(texts, () if faults is None else faults, strict=False):
        if fault:
            raise UsageError(f"The operand {excerpt(text)} for {name} {fault}.")
    return terms.to_list()
