"""A nodegroup as the graph pattern of a query."""

from collections.abc import Iterator
from dataclasses import replace

from quadflow.errors import DataError
from quadflow.semtk.nodegroups.model import Item, Mode, Nodegroup, NodegroupLink, NodegroupNode, Property
from quadflow.semtk.nodegroups.schema import Schema

_KEYWORDS = {"optional": "OPTIONAL ", "minus": "MINUS "}


def from_the_roots(nodegroup: Nodegroup) -> list[NodegroupNode]:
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


def block(keyword: str, lines: list[str]) -> list[str]:
    return [f"{keyword}{{", *(f"  {line}" for line in lines), "}"]


def _in_mode(mode: Mode, lines: list[str]) -> list[str]:
    return lines if mode == "required" else block(_KEYWORDS[mode], lines)


def _union(branches: list[list[str]]) -> list[str]:
    return [line for number, lines in enumerate(branches) for line in block("UNION " if number else "", lines)]


def _is_plain(member: NodegroupLink | Property) -> bool:
    """Whether a link or property needs no block: it is required, and no branch of a union."""
    return member.mode == "required" and not member.union


class Patterns:
    """Writes the patterns. Required links join nodes into groups; any other link leads into a block with the next."""

    def __init__(self, nodegroup: Nodegroup, schema: Schema, *, constructs: bool = False) -> None:
        self.template: list[str] = []  # For a CONSTRUCT, the triples to give. Writing the lines fills it.
        self._nodegroup = nodegroup
        self._schema = schema
        self._constructs = constructs
        self._required = replace(nodegroup, links=tuple(filter(_is_plain, nodegroup.links)))
        self._entrances = [link for link in nodegroup.links if not _is_plain(link)]
        self._inner = {variable for link in self._entrances for variable in self._required.reachable(_ends(link)[1])}
        self._written: set[str] = set()
        self._unions: set[str] = set()

    def lines(self) -> list[str]:
        nodegroup = self._nodegroup
        roots = [node.variable for node in from_the_roots(nodegroup) if node.variable not in self._inner]
        lines: list[str] = []
        for variable in roots:
            if variable in self._written:
                continue
            if union := self._union_of_part(variable):
                lines += self._whole_unions([union])
            elif len(nodegroup.reachable(variable)) < len(nodegroup.nodes):
                lines += block("", self._group(variable, []))
            else:
                lines += self._group(variable, [])
        if left := [node.variable for node in nodegroup.nodes if node.variable not in self._written]:
            raise self._ambiguous(left[0])
        return lines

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
        exits = [link for link in self._entrances if _ends(link)[0] in variables]
        lines += self._whole_unions([*(item.union for _, item in used), *(link.union for link in exits)])
        lines += [line for node in nodes for line in _asked(node)]
        for mode in _KEYWORDS:
            for node, item in used:
                if item.mode == mode and not item.union:
                    lines += self._property_block(node, item)
            for link in exits:
                if link.mode == mode and not link.union:
                    lines += self._link_block(link)
        return lines

    def _property_block(self, node: NodegroupNode, item: Property) -> list[str]:
        return _in_mode(item.mode, [self._value(node, item), *_asked(item)])

    def _link_block(self, link: NodegroupLink) -> list[str]:
        return _in_mode(link.mode, self._group(_ends(link)[1], [self._triple(link)]))

    def _whole_unions(self, unions: list[str | None]) -> list[str]:
        """As in SemTK, all branches stand where the first is met, and join the nodes that they start from by name."""
        new = [union for union in dict.fromkeys(unions) if union and union not in self._unions]
        self._unions.update(new)
        return [line for union in new for line in _union(list(self._branches(union)))]

    def _branches(self, union: str) -> Iterator[list[str]]:
        for node in from_the_roots(self._nodegroup):
            is_open = node.variable not in self._inner and node.variable not in self._written
            if is_open and self._union_of_part(node.variable) == union:
                yield self._group(node.variable, [])
            yield from (self._property_block(node, item) for item in node.properties if item.union == union)
        yield from (self._link_block(link) for link in self._entrances if link.union == union)

    def _union_of_part(self, variable: str) -> str | None:
        """The union of which all that is connected to a node is one branch."""
        marked = [node for node in map(self._nodegroup.node, self._nodegroup.reachable(variable)) if node.union]
        if len(marked) > 1:
            raise DataError(
                f"{self._nodegroup.name}: {marked[0].variable} and {marked[1].variable} are each a branch of a union, "
                "but they are linked."
            )
        return marked[0].union if marked else None

    def _path(self, predicate: str) -> str:
        alternatives = [f"<{iri}>" for iri in self._schema.subproperties(predicate)]
        return alternatives[0] if len(alternatives) == 1 else f"({'|'.join(alternatives)})"

    def _triple(self, link: NodegroupLink) -> str:
        subject, value = (link.object, link.subject) if link.qualifier == "^" else (link.subject, link.object)
        repetition = link.qualifier.strip("^")
        if not (
            self._constructs and self._nodegroup.node(subject).constructed and self._nodegroup.node(value).constructed
        ):
            return f"{subject} {self._path(link.predicate)}{repetition} {value} ."
        if repetition:
            raise DataError(f"{self._nodegroup.name}: a CONSTRUCT cannot give the path <{link.predicate}>{repetition}.")
        return self._constructed(subject, link.predicate, value)

    def _value(self, node: NodegroupNode, item: Property) -> str:
        if self._constructs and node.constructed:
            return self._constructed(node.variable, item.predicate, item.variable)
        return f"{node.variable} {self._path(item.predicate)} {item.variable} ."

    def _constructed(self, subject: str, predicate: str, value: str) -> str:
        """A pattern whose matches are given as they are stored, with the sub-property that they have."""
        predicates = [f"<{iri}>" for iri in self._schema.subproperties(predicate)]
        variable = f"?__property{len(self.template)}"
        self.template.append(f"{subject} {variable} {value} .")
        branches = (f"{{ {subject} {iri} {value} BIND({iri} AS {variable}) }}" for iri in predicates)
        return " UNION ".join(branches)

    def _type(self, node: NodegroupNode) -> list[str]:
        classes = [f"<{iri}>" for iri in self._schema.subclasses(node.cls)]
        variable = f"{node.name}_type"
        if self._constructs and node.constructed:
            self.template.append(f"{node.variable} a {variable} .")
        if node.type_returned or (self._constructs and node.constructed):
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
