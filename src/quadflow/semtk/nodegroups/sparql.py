"""A nodegroup as a SELECT query."""

import re
from collections.abc import Iterator
from dataclasses import replace

from quadflow.core.messages import suggest
from quadflow.errors import DataError
from quadflow.rdf.vocabulary import RDF, RDFS, XSD
from quadflow.semtk.nodegroups.model import Item, Link, Mode, Node, Nodegroup, Property
from quadflow.semtk.nodegroups.schema import Schema

_KEYWORDS = {"optional": "OPTIONAL ", "minus": "MINUS "}


def select_query(nodegroup: Nodegroup, schema: Schema) -> str:
    """Raises `DataError` for a nodegroup that asks for nothing, or for something ambiguous."""
    columns = _columns(nodegroup)
    order = [f"DESC({variable})" if descends else variable for variable, descends in nodegroup.order_by]
    lines = [
        *(f"PREFIX {prefix}: <{namespace}>" for prefix, namespace in _prefixes(nodegroup).items()),
        f"SELECT DISTINCT {' '.join(columns.values())} WHERE {{",
        *_indented(_Body(nodegroup, schema).lines()),
        "}",
        *([f"GROUP BY {' '.join(nodegroup.group_by)}"] if nodegroup.group_by else []),
        *([f"ORDER BY {' '.join(order)}"] if order else []),
        *([f"LIMIT {nodegroup.limit}"] if nodegroup.limit else []),
        *([f"OFFSET {nodegroup.offset}"] if nodegroup.offset else []),
    ]
    return "\n".join(lines)


def _prefixes(nodegroup: Nodegroup) -> dict[str, str]:
    """Those that constraints may use."""
    iris = [iri for node in nodegroup.nodes for iri in (node.cls, *(own.predicate for own in node.properties))]
    prefixes = {"XMLSchema": XSD, "rdf": RDF, "rdfs": RDFS}
    for iri in [*iris, *(link.predicate for link in nodegroup.links)]:
        if found := re.fullmatch(r"(.*/([A-Za-z](?:[\w.-]*\w)?)#).*", iri):
            prefixes.setdefault(found[2], found[1])
    constraints = " ".join(item.constraint for node in nodegroup.nodes for item in (node, *node.properties))
    return {prefix: namespace for prefix, namespace in prefixes.items() if f"{prefix}:" in constraints}


def _from_the_roots(nodegroup: Nodegroup) -> list[Node]:
    targets = {link.object for link in nodegroup.links}
    ordered: dict[str, Node] = {}

    def visit(variable: str) -> None:
        children = [link.object for link in nodegroup.links if link.subject == variable and link.object not in ordered]
        ordered.update((own, nodegroup.node(own)) for own in [variable, *children])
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
        plain = [
            item.variable if item.returned and not item.functions else None,
            f"{item.name}_type" if isinstance(item, Node) and item.type_returned else None,
            item.binding if item.binding_returned and not item.functions else None,
        ]
        columns |= {variable: variable for variable in plain if variable}
        for function in item.functions:
            argument = f"{distinct}{item.name}" if function == "COUNT" else item.name
            argument = f"STR({argument})" if function == "GROUP_CONCAT" else argument
            columns[f"{item.name}_{function}"] = f"({function}({argument}) AS {item.name}_{function})"
    ungrouped = [own for own, written in columns.items() if own == written and own not in nodegroup.group_by]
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
    return {own: columns[own] for own in nodegroup.column_order if own in columns} | columns


def _indented(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def _block(keyword: str, lines: list[str]) -> list[str]:
    return [f"{keyword}{{", *_indented(lines), "}"]


def _in_mode(mode: Mode, lines: list[str]) -> list[str]:
    return lines if mode == "required" else _block(_KEYWORDS[mode], lines)


def _union(branches: list[list[str]]) -> list[str]:
    return [line for number, lines in enumerate(branches) for line in _block("UNION " if number else "", lines)]


def _is_plain(part: Link | Property) -> bool:
    return part.mode == "required" and not part.union


class _Body:
    """Required links join nodes into groups. Any other link leads from one group into a block with the next."""

    def __init__(self, nodegroup: Nodegroup, schema: Schema) -> None:
        self._nodegroup = nodegroup
        self._schema = schema
        self._required = replace(nodegroup, links=tuple(filter(_is_plain, nodegroup.links)))
        self._entrances = [link for link in nodegroup.links if not _is_plain(link)]
        self._written: set[str] = set()
        self._unions: set[str] = set()

    def lines(self) -> list[str]:
        nodegroup = self._nodegroup
        inner = {own for link in self._entrances for own in self._required.reachable(_ends(link)[1])}
        lines: list[str] = []
        unions: dict[str, list[list[str]]] = {}
        for node in _from_the_roots(nodegroup):
            if node.variable not in inner and node.variable not in self._written:
                joined = map(nodegroup.node, nodegroup.reachable(node.variable))
                part = self._group(node.variable, [])
                if union := next((own.union for own in joined if own.union), None):
                    unions.setdefault(union, []).append(part)
                else:
                    lines += (
                        _block("", part) if len(nodegroup.reachable(node.variable)) < len(nodegroup.nodes) else part
                    )
        if left := [node.variable for node in nodegroup.nodes if node.variable not in self._written]:
            raise self._ambiguous(left[0])
        return [*(line for union, parts in unions.items() for line in self._whole_union(union, parts)), *lines]

    def _group(self, start: str, entrance: list[str]) -> list[str]:
        if start in self._written:
            raise self._ambiguous(start)
        variables = self._required.reachable(start)
        self._written.update(variables)
        nodes = [self._nodegroup.node(variable) for variable in variables]
        # Links come first, so that each further pattern joins something that is already bound.
        lines = [*entrance, *(self._triple(link) for link in self._required.links if link.subject in variables)]
        lines += [line for node in nodes for line in self._type(node)]
        used = [(node, own) for node in nodes for own in node.properties if own.is_used]
        lines += [self._value(node, own) for node, own in used if _is_plain(own)]
        lines += [line for _, own in used if _is_plain(own) for line in _asked(own)]
        parts: list[tuple[Link | Property, list[str]]] = [
            (own, [self._value(node, own), *_asked(own)]) for node, own in used if not _is_plain(own)
        ]
        for link in self._entrances:
            outer, inner = _ends(link)
            if outer in variables:
                parts.append((link, self._group(inner, [self._triple(link)])))
        for union in dict.fromkeys(part.union for part, _ in parts if part.union):
            lines += self._whole_union(union, [_in_mode(part.mode, own) for part, own in parts if part.union == union])
        lines += [line for node in nodes for line in _asked(node)]
        for mode in _KEYWORDS:
            blocks = [_in_mode(part.mode, own) for part, own in parts if part.mode == mode and not part.union]
            lines += [line for block in blocks for line in block]
        return lines

    def _whole_union(self, union: str, branches: list[list[str]]) -> list[str]:
        if union in self._unions:
            raise DataError(f"{self._nodegroup.name}: the branches of union {union} do not start from the same part.")
        self._unions.add(union)
        return _union(branches)

    def _path(self, predicate: str) -> str:
        alternatives = [f"<{iri}>" for iri in self._schema.subproperties(predicate)]
        return alternatives[0] if len(alternatives) == 1 else f"({'|'.join(alternatives)})"

    def _triple(self, link: Link) -> str:
        path = self._path(link.predicate)
        return f"{link.subject} {f'^{path}' if link.qualifier == '^' else path + link.qualifier} {link.object} ."

    def _value(self, node: Node, own: Property) -> str:
        return f"{node.variable} {self._path(own.predicate)} {own.variable} ."

    def _type(self, node: Node) -> list[str]:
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

    def _implies_type(self, node: Node) -> bool:
        """Whether domains and ranges leave only the node's class, so that a resource without a type matches too."""
        schema = self._schema
        limits = [schema.domain(own.predicate) for own in node.properties if own.is_used and _is_plain(own)]
        for link in self._required.links_at(node.variable):
            if link.qualifier not in ("*", "?"):
                is_subject = (link.subject == node.variable) != (link.qualifier == "^")
                limits.append(schema.domain(link.predicate) if is_subject else schema.range(link.predicate))
        allowed = [{own for cls in classes for own in schema.subclasses(cls)} for classes in limits if classes]
        return bool(allowed) and set.intersection(*allowed) == set(schema.subclasses(node.cls))

    def _ambiguous(self, variable: str) -> DataError:
        return DataError(
            f"{self._nodegroup.name} is ambiguous: optional, minus or union links lead to {variable} from two sides, "
            "or in a loop."
        )


def _ends(link: Link) -> tuple[str, str]:
    """The node outside the link's block, and the one inside."""
    return (link.object, link.subject) if link.reverse else (link.subject, link.object)


def _asked(item: Item) -> Iterator[str]:
    if item.binding and item.binding != item.variable:
        yield f"BIND({item.variable} AS {item.binding})"
    if item.constraint:
        yield item.constraint.replace("%id", item.variable).strip()
