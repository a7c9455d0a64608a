"""A nodegroup as a SPARQL query."""

import re
from dataclasses import replace
from typing import TypeVar

from quadflow.core.messages import suggest
from quadflow.errors import DataError
from quadflow.rdf.vocabulary import RDF, RDFS, XSD
from quadflow.semtk.nodegroups.model import Item, Nodegroup, NodegroupNode, Property
from quadflow.semtk.nodegroups.patterns import Patterns, block, from_the_roots
from quadflow.semtk.nodegroups.schema import Schema

T = TypeVar("T", bound=Item)


def query_of(nodegroup: Nodegroup, schema: Schema) -> str:
    """The query of the nodegroup's own type. Raises `DataError` as `select_query` does."""
    if nodegroup.query_type == "DELETE":
        raise DataError(f"{nodegroup.name} is a DELETE, but a dataset is changed only by its spec.")
    forms = {"COUNT": _count, "CONSTRUCT": _construct, "ASK": _ask}
    return "\n".join([*_prefixes(nodegroup), *forms.get(nodegroup.query_type, _select)(nodegroup, schema)])


def select_query(nodegroup: Nodegroup, schema: Schema) -> str:
    """Raises `DataError` for a nodegroup that asks for nothing, or for something ambiguous."""
    return query_of(replace(nodegroup, query_type="SELECT_DISTINCT"), schema)


def values_of(nodegroup: Nodegroup, name: str) -> Nodegroup:
    """The nodegroup that selects what one item can be, were it not constrained itself."""
    items = [item for node in nodegroup.nodes for item in (node, *node.properties)]
    if not any(name in (item.variable, item.binding) for item in items):
        raise DataError(f"{nodegroup.name} has no {name}.{suggest(name, [item.name for item in items])}")

    def changed(item: T) -> T:
        item = replace(item, returned=item.variable == name, binding_returned=item.binding == name, functions=())
        return replace(item, constraint="") if name in (item.variable, item.binding) else item

    def kept(item: Property) -> Property:
        return replace(changed(item), must_exist=item.is_used)

    nodes = tuple(
        replace(changed(node), type_returned=False, properties=tuple(map(kept, node.properties)))
        for node in nodegroup.nodes
    )
    return replace(nodegroup, nodes=nodes, order_by=(), group_by=(), query_type="SELECT_DISTINCT")


def _select(nodegroup: Nodegroup, schema: Schema) -> list[str]:
    lines = block(
        f"SELECT DISTINCT {' '.join(_columns(nodegroup).values())} WHERE ", Patterns(nodegroup, schema).lines()
    )
    if nodegroup.group_by:
        lines.append(f"GROUP BY {' '.join(nodegroup.group_by)}")
    if order := [f"DESC({variable})" if descends else variable for variable, descends in nodegroup.order_by]:
        lines.append(f"ORDER BY {' '.join(order)}")
    return [*lines, *_slice(nodegroup)]


def _count(nodegroup: Nodegroup, schema: Schema) -> list[str]:
    rows = _select(nodegroup, schema)
    if "?count" in _columns(nodegroup):  # The name cannot be given a second time where it is in scope.
        return block("SELECT (?__rows AS ?count) WHERE ", block("SELECT (COUNT(*) AS ?__rows) WHERE ", rows))
    return block("SELECT (COUNT(*) AS ?count) WHERE ", rows)


def _ask(nodegroup: Nodegroup, schema: Schema) -> list[str]:
    return block("ASK ", Patterns(nodegroup, schema).lines())


def _construct(nodegroup: Nodegroup, schema: Schema) -> list[str]:
    patterns = Patterns(nodegroup, schema, constructs=True)
    where = block("WHERE ", patterns.lines())
    return [*block("CONSTRUCT ", patterns.template), *where, *_slice(nodegroup)]


def _slice(nodegroup: Nodegroup) -> list[str]:
    return [f"{word} {number}" for word, number in [("LIMIT", nodegroup.limit), ("OFFSET", nodegroup.offset)] if number]


def _prefixes(nodegroup: Nodegroup) -> list[str]:
    """The prefixes that the nodegroup's constraints use. SemTK names a namespace after its last path segment."""
    iris = [iri for node in nodegroup.nodes for iri in (node.cls, *(item.predicate for item in node.properties))]
    prefixes = {"XMLSchema": XSD, "rdf": RDF, "rdfs": RDFS}
    for iri in [*iris, *(link.predicate for link in nodegroup.links)]:
        if found := re.fullmatch(r"(.*/([A-Za-z](?:[\w.-]*\w)?)#).*", iri):
            for prefix in (found[2], re.sub(r"\W", "_", found[2])):
                prefixes.setdefault(prefix, found[1])
    constraints = " ".join(item.constraint for node in nodegroup.nodes for item in (node, *node.properties))
    return [f"PREFIX {prefix}: <{namespace}>" for prefix, namespace in prefixes.items() if f"{prefix}:" in constraints]


def _columns(nodegroup: Nodegroup) -> dict[str, str]:
    """Each column's variable, with what stands for it after SELECT."""
    items = [item for node in from_the_roots(nodegroup) for item in (node, *node.properties)]
    # Two counts would multiply each other.
    distinct = "DISTINCT " if len({item.name for item in items if "COUNT" in item.functions}) > 1 else ""
    columns: dict[str, str] = {}
    for item in items:
        if item.returned and not item.functions:
            columns[item.variable] = item.variable
        if isinstance(item, NodegroupNode) and item.type_returned:
            columns[f"{item.name}_type"] = f"{item.name}_type"
        if item.binding and item.binding_returned and not item.functions:
            columns[item.binding] = item.binding
        for function in item.functions:
            argument = f"{distinct}{item.name}" if function == "COUNT" else item.name
            argument = f"STR({argument})" if function == "GROUP_CONCAT" else argument
            columns[f"{item.name}_{function}"] = f"({function}({argument}) AS {item.name}_{function})"
    ungrouped = [name for name, written in columns.items() if name == written and name not in nodegroup.group_by]
    aggregates = any(item.functions for item in items)
    known = {*columns, *(name for item in items for name in (item.variable, item.name))}
    if not columns:
        raise DataError(f"{nodegroup.name} returns nothing.")
    if aggregates and ungrouped:
        raise DataError(f"{nodegroup.name} has a function, so {ungrouped[0]} must be in its groupBy.")
    if nodegroup.group_by and not aggregates:
        raise DataError(f"{nodegroup.name} has a groupBy, but no function.")
    for variable in [*nodegroup.group_by, *(variable for variable, _ in nodegroup.order_by)]:
        if variable not in known:
            raise DataError(f"{nodegroup.name} has no {variable} to group or order by.{suggest(variable, known)}")
    return {name: columns[name] for name in nodegroup.column_order if name in columns} | columns
