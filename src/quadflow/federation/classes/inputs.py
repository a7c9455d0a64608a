"""The order in which generators are called, and the queries for their tables."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from quadflow.core.messages import listing
from quadflow.errors import UsageError
from quadflow.federation.classes.configuration import Column, Input
from quadflow.federation.classes.members import Member, Members
from quadflow.federation.planner.facts import Condition, Facts, Pattern, Scope, is_variable
from quadflow.rdf.vocabulary import RDF_TYPE
from quadflow.semtk.nodegroups.schema import Schema


@dataclass(frozen=True)
class Table:
    input: Input
    scope: Scope  # Its patterns are those that the columns add to the query's own.
    variables: tuple[str, ...]  # One for each column.
    nodes: frozenset[str]  # The variables of the input's node and of those that the columns start from.

    def needs(self, patterns: Collection[int]) -> bool:
        """Whether the patterns may do more than narrow it."""
        near = (
            pattern
            for pattern in self.scope.facts.patterns
            if pattern in self.scope.patterns or pattern.variables & self.nodes
        )
        return any(
            pattern.number in patterns for pattern in (self.scope.facts.patterns if len(self.nodes) > 1 else near)
        )

    @property
    def query(self) -> str:
        columns = " ".join(f"({variable} AS ?_column{number})" for number, variable in enumerate(self.variables))
        return "\n".join([f"SELECT DISTINCT {columns} {{", *(f"  {line}" for line in self.scope.facts.lines()), "}"])


@dataclass(frozen=True)
class Generation:
    member: Member
    tables: tuple[Table, ...]


def unsettled(members: Sequence[Member]) -> set[int]:
    """The patterns that may match what these members' generators make."""
    return {number for member in members for number in member.patterns}


class Inputs:
    def __init__(self, members: Members, schema: Schema) -> None:
        self._members = members
        self._schema = schema
        self._numbers = count(-2, -1)  # Apart from those of the query's own patterns.
        self._class_tables: list[Condition] = []

    def in_order(self, members: Sequence[Member], unread: Collection[int] = ()) -> Iterator[Generation]:
        """First those whose tables depend on no other generator. In a circle, one does without the others' limits."""
        left = list(members)
        while left:
            ready = [user for user in left if not any(_feeds(other, user) for other in left)]
            if not ready:
                names = listing(f"{user.variable} ({user.cls.iri})" for user in left)
                raise UsageError(f"No generator can be called first, since each needs another's members: {names}.")
            member = min(ready, key=lambda candidate: self._is_entangled(candidate, left))
            pending = unsettled(left).union(unread)
            yield Generation(member, tuple(self._table(member, wanted, pending) for wanted in member.cls.inputs))
            left.remove(member)

    def _is_entangled(self, member: Member, left: list[Member]) -> bool:
        made, others = unsettled([member]), unsettled([other for other in left if other is not member])
        around = member.facts.only(lambda pattern: pattern.number not in made).around(member.heads.values())
        return any(pattern.number in others for pattern in around.patterns)

    def _table(self, member: Member, wanted: Input, pending: set[int]) -> Table:
        facts, head = member.facts.only(lambda pattern: pattern.number not in pending), member.heads[wanted]
        if not is_variable(head):
            facts, head = Facts(tables=(Condition(("VALUES", "?_head", "{", head, "}")),)), "?_head"
        facts = facts.around([head])
        added: list[Pattern] = []
        nodes = {
            cls: self._node(cls, wanted, head, facts, added) for cls in dict.fromkeys(c.cls for c in wanted.columns)
        }
        variables = tuple(self._value(column, nodes[column.cls], added) for column in wanted.columns)
        if head not in (facts + Facts(tuple(added))).variables:
            if not wanted.cls:
                raise UsageError(f"Nothing says what {head} is, from which {member.cls.iri} is made. Give it a class.")
            self._require_class(head, wanted.cls, added)
        facts = (facts + Facts(tuple(added), tuple(self._class_tables))).around([head])
        # The columns may bind a variable again that only the member's own patterns had bound.
        filters = tuple(test for test in member.facts.filters if test.variables and test.variables <= facts.variables)
        return Table(
            wanted,
            Scope(tuple(added), Facts(facts.patterns, facts.tables, filters)),
            variables,
            frozenset([head, *nodes.values()]),
        )

    def _value(self, column: Column, node: str, added: list[Pattern]) -> str:
        for iri in column.properties:
            added.append(self._step(node, f"<{iri}>"))
            node = added[-1].object
        return node

    def _step(self, subject: str | None, predicate: str, target: str | None = None) -> Pattern:
        number = next(self._numbers)
        fresh = f"?_value{-number - 1}"
        return Pattern(number, subject or fresh, predicate, target or fresh, frozenset([predicate]))

    def _node(self, cls: str | None, wanted: Input, head: str, facts: Facts, added: list[Pattern]) -> str:
        """The head, or the nearest node of the class in the query, or one at the end of a path in the ontology."""
        if not cls or not wanted.cls or self._are_related(cls, wanted.cls):
            return head
        below = set(self._schema.subclasses(cls))
        for variable in dict.fromkeys(
            [head, *(end for pattern in facts.patterns for end in (pattern.subject, pattern.object))]
        ):
            if is_variable(variable) and (classes := self._members.classes_of(variable, facts)) and classes <= below:
                return variable
        node = head
        for predicate, is_outward in self._path(wanted.cls, cls):
            added.append(self._step(node, f"<{predicate}>") if is_outward else self._step(None, f"<{predicate}>", node))
            node = added[-1].object if is_outward else added[-1].subject
        self._require_class(node, cls, added)
        return node

    def _require_class(self, node: str, cls: str, added: list[Pattern]) -> None:
        added.append(self._step(node, RDF_TYPE))
        classes = (f"<{subclass}>" for subclass in self._schema.subclasses(cls))
        self._class_tables.append(Condition(("VALUES", added[-1].object, "{", *classes, "}")))

    def _path(self, start: str, goal: str) -> list[tuple[str, bool]]:
        schema = self._schema
        edges = [(d, p, r) for p in schema.properties() for d in schema.domain(p) for r in schema.range(p)]
        steps = [(d, (p, True), r) for d, p, r in edges] + [(r, (p, False), d) for d, p, r in edges]
        paths: dict[str, list[tuple[str, bool]]] = {start: []}
        for cls in (queue := [start]):
            if self._are_related(cls, goal):
                return paths[cls]
            for origin, step, target in steps:
                if target not in paths and cls in schema.subclasses(origin) and schema.value_types(step[0]) == ["uri"]:
                    paths[target] = [*paths[cls], step]
                    queue.append(target)
        raise UsageError(f"A generator needs a {goal}, to which neither the query nor the ontology leads from {start}.")

    def _are_related(self, one: str, other: str) -> bool:
        return one in self._schema.subclasses(other) or other in self._schema.subclasses(one)


def _feeds(maker: Member, user: Member) -> bool:
    """Whether the user's input is something that the maker's generator makes."""
    is_in_sight = any(pattern.number in maker.patterns for pattern in user.facts.patterns)
    return maker is not user and is_in_sight and not maker.reach.isdisjoint(user.heads.values())
