"""A nodegroup as plain values. Variables keep their question marks."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from quadflow.semtk.nodegroups.document import ImportSpec, QueryType

Mode = Literal["required", "optional", "minus"]


@dataclass(frozen=True, kw_only=True)
class Item:
    """What nodes and their properties have in common: a variable, and what is asked of it."""

    variable: str
    returned: bool = False
    binding: str | None = None  # A second name, which the branches of a union can share.
    binding_returned: bool = False
    functions: tuple[str, ...] = ()
    constraint: str = ""  # SPARQL, with %id for the variable.
    runtime_constrained: bool = False
    union: str | None = None  # The union that it is a branch of.

    @property
    def name(self) -> str:
        return self.binding or self.variable


@dataclass(frozen=True, kw_only=True)
class Property(Item):
    predicate: str
    types: tuple[str, ...] = ()  # Local names in XML Schema; any other stands for an IRI.
    mode: Mode = "required"
    must_exist: bool = False

    @property
    def is_used(self) -> bool:
        asked = self.returned or self.binding_returned or self.functions or self.constraint
        return bool(asked or self.must_exist or self.union or self.mode == "minus")


@dataclass(frozen=True, kw_only=True)
class NodegroupNode(Item):
    cls: str
    type_returned: bool = False
    constructed: bool = True  # Whether a CONSTRUCT gives its triples.
    properties: tuple[Property, ...] = ()


@dataclass(frozen=True)
class NodegroupLink:
    """A property between two nodes, which are named by their variables."""

    subject: str
    predicate: str
    object: str
    mode: Mode = "required"
    reverse: bool = False  # Whether the mode or the union takes in the subject's side, rather than the object's.
    qualifier: str = ""  # *, + or ? after the predicate, or ^ before it.
    union: str | None = None

    def other(self, variable: str) -> str:
        return self.object if variable == self.subject else self.subject


class OrderedVariable(NamedTuple):
    variable: str
    descends: bool


@dataclass(frozen=True)
class Nodegroup:
    name: str  # For messages.
    nodes: tuple[NodegroupNode, ...]
    links: tuple[NodegroupLink, ...] = ()
    limit: int = 0
    offset: int = 0
    order_by: tuple[OrderedVariable, ...] = ()
    group_by: tuple[str, ...] = ()
    column_order: tuple[str, ...] = ()
    query_type: QueryType = "SELECT_DISTINCT"
    import_spec: ImportSpec | None = None
    fingerprint: str = ""  # Of the keys of its JSON that are read.

    def node(self, variable: str) -> NodegroupNode:
        return next(node for node in self.nodes if node.variable == variable)

    def links_at(self, variable: str) -> list[NodegroupLink]:
        return [link for link in self.links if variable in (link.subject, link.object)]

    def reachable(self, start: str, without: tuple[str, ...] = ()) -> list[str]:
        """The nodes joined to one, nearest first, by links in either direction that pass none of `without`."""
        found = [start]
        for variable in found:
            for link in self.links_at(variable):
                if (other := link.other(variable)) not in found and other not in without:
                    found.append(other)
        return found
