"""A nodegroup as a SELECT query."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from quadflow.core.messages import suggest
from quadflow.errors import DataError
from quadflow.rdf.vocabulary import RDF, RDFS, XSD
from quadflow.semtk.nodegroups.model import Item, Mode, Nodegroup, NodegroupLink, NodegroupNode, Property
from quadflow.semtk.nodegroups.schema import Schema

_KEYWORDS = {"optional": "OPTIONAL ", "minus": "MINUS "}


def select_query(nodegroup: Nodegroup, schema: Schema) -> str:
    """Raises `DataError` for a nodegroup that asks for nothing, or for something ambiguous."""
    columns = _columns(nodegroup)
    order = [f"DESC({variable})" if descends else variable for variable, descends in nodegroup.order_by]
    lines = [
        *(f"PREFIX {prefix}: <{namespace}>" for prefix, namespace in _prefixes(nodegroup).items()),
        f"SELECT DISTINCT {' '.join(columns.values())} WHERE {{",
        *_indented(_WhereClause(nodegroup, schema).lines()),
        "}",
    ]
    if nodegroup.group_by:
        lines.append(f"GROUP BY {' '.join(nodegroup.group_by)}")
    if order:
        lines.append(f"ORDER BY {' '.join(order)}")
    if nodegroup.limit:
        lines.append(f"LIMIT {nodegroup.limit}")
    if nodegroup.offset:
        lines.append(f"OFFSET {nodegroup.offset}")
    return "\n".join(lines)


def _prefixes(nodegroup: Nodegroup) -> dict[str, str]:
    """The prefixes that the nodegroup's constraints use. SemTK names a namespace after its last path segment."""
    iris = [iri for node in nodegroup.nodes for iri in (node.cls, *(item.predicate for item in node.properties))]
    prefixes = {"XMLSchema": XSD, "rdf": RDF, "rdfs": RDFS}
    for iri in [*iris, *(link.predicate for link in nodegroup.links)]:
        if found := re.fullmatch(r"(.*/([A-Za-z](?:[\w.-]*\w)?)#).*", iri):
            prefixes.setdefault(found[2], found[1])
    constraints = " ".join(item.constraint for node in nodegroup.nodes for item in (node, *node.properties))
    return {prefix: namespace for prefix, namespace in prefixes.items() if f"{prefix}:" in constraints}


def _from_the_roots(nodegroup: Nodegroup) -> list[NodegroupNode]:
    """The nodes in the order of SemTK's columns: first those that no link points to, each followed by its children."""
    targets = {link.object for link in nodegroup.links}
    ordered: dict[str, NodegroupNode] = {}

    def visit(variable: str) -> None:
        children = [link.object for link in nodegroup.links if link.subject == variable and link.object not in ordered]
        ordered.update((name, nodegroup.node(name)) for name in [variable, *children])
        for child in children:
            visit(child)

    for node in sorted(nodegroup.nodes, key=lambda node: node.variable in targets):
        visit(node.variable)
    return list(ordered.values())


def _columns(nodegroup: Nodegroup) -> dict[str, str]:
    """Each column's variable, with what stands for it after SELECT."""
    items = [item for node in _from_the_roots(nodegroup) for item in (node, *node.properties)]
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


def _indented(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def _block(keyword: str, lines: list[str]) -> list[str]:
    return [f"{keyword}{{", *_indented(lines), "}"]


def _in_mode(mode: Mode, lines: list[str]) -> list[str]:
    return lines if mode == "required" else _block(_KEYWORDS[mode], lines)


def _union(branches: list[list[str]]) -> list[str]:
    return [line for number, lines in enumerate(branches) for line in _block("UNION " if number else "", lines)]


def _is_plain(member: NodegroupLink | Property) -> bool:
    """Whether a link or property needs no block: it is required, and no branch of a union."""
    return member.mode == "required" and not member.union


class _Block(NamedTuple):
    """The lines of an optional, minus or union link or property."""

    member: NodegroupLink | Property
    lines: list[str]


class _WhereClause:
    """Writes the patterns. Required links join nodes into groups; any other link leads into a block with the next."""

    def __init__(self, nodegroup: Nodegroup, schema: Schema) -> None:
        self._nodegroup = nodegroup
        self._schema = schema
        self._required = replace(nodegroup, links=tuple(filter(_is_plain, nodegroup.links)))
        self._entrances = [link for link in nodegroup.links if not _is_plain(link)]
        self._written: set[str] = set()
        self._unions: set[str] = set()

    def lines(self) -> list[str]:
        nodegroup = self._nodegroup
        inner = {variable for link in self._entrances for variable in self._required.reachable(_ends(link)[1])}
        lines: list[str] = []
        unions: dict[str, list[list[str]]] = {}
        for node in _from_the_roots(nodegroup):
            if node.variable not in inner and node.variable not in self._written:
                joined = map(nodegroup.node, nodegroup.reachable(node.variable))
                group = self._group(node.variable, [])
                if union := next((other.union for other in joined if other.union), None):
                    unions.setdefault(union, []).append(group)
                elif len(nodegroup.reachable(node.variable)) < len(nodegroup.nodes):
                    lines += _block("", group)
                else:
                    lines += group
        if left := [node.variable for node in nodegroup.nodes if node.variable not in self._written]:
            raise self._ambiguous(left[0])
        return [*(line for union, groups in unions.items() for line in self._whole_union(union, groups)), *lines]

    def _group(self, start: str, entrance: list[str]) -> list[str]:
        if start in self._written:
            raise self._ambiguous(start)
        variables = self._required.reachable(start)
        self._written.update(variables)
        nodes = [self._nodegroup.node(variable) for variable in variables]
        # Links come first, so that each further pattern joins something that is already bound.
        lines = [*entrance, *(self._triple(link) for link in self._required.links if link.subject in variables)]
        lines += [line for node in nodes for line in self._type(node)]
        used = [(node, item) for node in nodes for item in node.properties if item.is_used]
        lines += [self._value(node, item) for node, item in used if _is_plain(item)]
        lines += [line for _, item in used if _is_plain(item) for line in _asked(item)]
        blocks = [_Block(item, [self._value(node, item), *_asked(item)]) for node, item in used if not _is_plain(item)]
        for link in self._entrances:
            outer, inner = _ends(link)
            if outer in variables:
                blocks.append(_Block(link, self._group(inner, [self._triple(link)])))
        for union in dict.fromkeys(block.member.union for block in blocks if block.member.union):
            branches = [_in_mode(block.member.mode, block.lines) for block in blocks if block.member.union == union]
            lines += self._whole_union(union, branches)
        lines += [line for node in nodes for line in _asked(node)]
        for mode in _KEYWORDS:
            for block in blocks:
                if block.member.mode == mode and not block.member.union:
                    lines += _in_mode(block.member.mode, block.lines)
        return lines

    def _whole_union(self, union: str, branches: list[list[str]]) -> list[str]:
        if union in self._unions:
            raise DataError(f"{self._nodegroup.name}: the branches of union {union} do not start from the same part.")
        self._unions.add(union)
        return _union(branches)

    def _path(self, predicate: str) -> str:
        alternatives = [f"<{iri}>" for iri in self._schema.subproperties(predicate)]
        return alternatives[0] if len(alternatives) == 1 else f"({'|'.join(alternatives)})"

    def _triple(self, link: NodegroupLink) -> str:
        path = self._path(link.predicate)
        return f"{link.subject} {f'^{path}' if link.qualifier == '^' else path + link.qualifier} {link.object} ."

    def _value(self, node: NodegroupNode, item: Property) -> str:
        return f"{node.variable} {self._path(item.predicate)} {item.variable} ."

    def _type(self, node: NodegroupNode) -> list[str]:
        classes = [f"<{iri}>" for iri in self._schema.subclasses(node.cls)]
        variable = f"{node.name}_type"
        if node.type_returned:
            return [f"{node.variable} a {variable} .", f"FILTER({variable} IN ({', '.join(classes)}))"]
        if not node.binding and self._implies_type(node):
            return []
        if len(classes) == 1:
            return [f"{node.variable} a {classes[0]} ."]
        # A node with two of the classes must not count twice.
        test = f"VALUES {variable} {{ {' '.join(classes)} }} {node.variable} a {variable}"
        return [f"{{ SELECT DISTINCT {node.variable} {{ {test} }} }}"]

    def _implies_type(self, node: NodegroupNode) -> bool:
        """Whether domains and ranges leave only the node's class, so that a resource without a type matches too."""
        schema = self._schema
        limits = [schema.domain(item.predicate) for item in node.properties if item.is_used and _is_plain(item)]
        for link in self._required.links_at(node.variable):
            if link.qualifier not in ("*", "?"):
                is_subject = (link.subject == node.variable) != (link.qualifier == "^")
                limits.append(schema.domain(link.predicate) if is_subject else schema.range(link.predicate))
        allowed = [
            {subclass for cls in classes for subclass in schema.subclasses(cls)} for classes in limits if classes
        ]
        return bool(allowed) and set.intersection(*allowed) == set(schema.subclasses(node.cls))

    def _ambiguous(self, variable: str) -> DataError:
        return DataError(
            f"{self._nodegroup.name} is ambiguous: optional, minus or union links lead to {variable} from two sides, "
            "or in a loop."
        )


def _ends(link: NodegroupLink) -> tuple[str, str]:
    """The node outside the link's block, and the one inside."""
    return (link.object, link.subject) if link.reverse else (link.subject, link.object)


def _asked(item: Item) -> Iterator[str]:
    """The lines for an item's binding and its constraint."""
    if item.binding and item.binding != item.variable:
        yield f"BIND({item.variable} AS {item.binding})"
    if item.constraint:
        yield item.constraint.replace("%id", item.variable).strip()
