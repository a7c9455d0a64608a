"""The order in which generators are called, and the queries for their tables."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from quadflow.core.messages import listing
from quadflow.errors import UsageError
from quadflow.federation.classes.configuration import GeneratorInput, InputColumn
from quadflow.federation.classes.members import ClassMember, MemberFinder
from quadflow.federation.planner.facts import End, Facts, JoinScope, QueryPattern, one_of, variables_of
from quadflow.federation.planner.text import term_text
from quadflow.rdf.vocabulary import RDF_TYPE
from quadflow.semtk.nodegroups.schema import Schema
from quadflow.sparql.algebra import Values, Variable


@dataclass(frozen=True)
class InputQuery:
    """The query for one of a generator's tables."""

    input: GeneratorInput
    scope: JoinScope  # Its patterns are those that the columns add to the user's query.
    variables: tuple[Variable, ...]  # One for each column.
    nodes: frozenset[Variable]  # The input's node, and those that the columns start from.

    def needs(self, numbers: Collection[int]) -> bool:
        """Whether these patterns may do more than narrow the table."""
        return any(
            len(self.nodes) > 1 or pattern in self.scope.patterns or pattern.variables & self.nodes
            for pattern in self.scope.facts.patterns
            if pattern.number in numbers
        )

    def __str__(self) -> str:
        columns = " ".join(map(term_text, dict.fromkeys(self.variables)))
        return "\n".join([f"SELECT DISTINCT {columns} {{", *(f"  {line}" for line in self.scope.facts.lines()), "}"])


@dataclass(frozen=True)
class Generation:
    """One call to a generator."""

    member: ClassMember
    tables: tuple[InputQuery, ...]


@dataclass(frozen=True)
class _Hop:
    predicate: str
    is_outward: bool


def unsettled(members: Sequence[ClassMember]) -> set[int]:
    """The numbers of the patterns that may match what these members' generators make."""
    return {number for member in members for number in member.patterns}


class InputPlanner:
    def __init__(self, finder: MemberFinder, schema: Schema) -> None:
        self._finder = finder
        self._schema = schema
        self._numbers = count(-2, -1)  # Apart from those of the query's patterns.
        self._class_tables: list[Values] = []

    def in_order(self, members: Sequence[ClassMember], unread: Collection[int] = ()) -> Iterator[Generation]:
        """The calls, each after those that its tables depend on. Where two narrow each other, one does without."""
        left = list(members)
        while left:
            ready = [member for member in left if not any(_feeds(other, member) for other in left)]
            if not ready:
                names = listing(f"{term_text(member.variable)} ({member.cls.iri})" for member in left)
                raise UsageError(f"No generator can be called first, since each needs another's members: {names}.")
            first = min(ready, key=lambda member: _is_narrowed_by_others(member, left))
            pending = unsettled(left).union(unread)
            yield Generation(first, tuple(self._table(first, wanted, pending) for wanted in first.cls.inputs))
            left.remove(first)

    def _table(self, member: ClassMember, wanted: GeneratorInput, pending: set[int]) -> InputQuery:
        head = member.heads[wanted]
        if isinstance(head, Variable):
            facts = member.facts.only(lambda pattern: pattern.number not in pending).around([head])
        else:
            facts, head = Facts(tables=(one_of(Variable("#head"), [head]),)), Variable("#head")
        added: list[QueryPattern] = []
        classes = dict.fromkeys(column.cls for column in wanted.columns)
        nodes = {cls: self._node(cls, wanted, head, facts, added) for cls in classes}
        variables = tuple(self._value(column, nodes[column.cls], added) for column in wanted.columns)
        if head not in (facts + Facts(tuple(added))).variables:
            if not wanted.cls:
                raise UsageError(
                    f"Nothing says what {term_text(head)} is, from which {member.cls.iri} is made. Give it a class."
                )
            self._require_class(head, wanted.cls, added)
        facts = (facts + Facts(tuple(added), tuple(self._class_tables))).around([head])
        # The columns may bind a variable again that only the member's own patterns had bound.
        facts = Facts(facts.patterns, facts.tables).with_filters(filter(variables_of, member.facts.filters))
        return InputQuery(wanted, JoinScope(tuple(added), facts), variables, frozenset([head, *nodes.values()]))

    def _value(self, column: InputColumn, node: Variable, added: list[QueryPattern]) -> Variable:
        for iri in column.properties:
            node = self._follow(node, _Hop(iri, True), added)
        return node

    def _follow(self, node: Variable, hop: _Hop, added: list[QueryPattern]) -> Variable:
        """Add the pattern for one hop from a node, and return the new variable at its other end."""
        number = next(self._numbers)
        fresh = Variable(f"#value{-number - 1}")
        subject, target = (node, fresh) if hop.is_outward else (fresh, node)
        added.append(QueryPattern(subject, f"<{hop.predicate}>", target, number))
        return fresh

    def _node(
        self, cls: str | None, wanted: GeneratorInput, head: Variable, facts: Facts, added: list[QueryPattern]
    ) -> Variable:
        """The node that a column starts from: the head, the query's nearest of the class, or one along the ontology."""
        if not cls or not wanted.cls or self._are_related(cls, wanted.cls):
            return head
        subclasses = set(self._schema.subclasses(cls))
        ends: list[End] = [head, *(end for pattern in facts.patterns for end in (pattern.subject, pattern.object))]
        for end in ends:
            if isinstance(end, Variable) and (classes := self._finder.classes_of(end, facts)) and classes <= subclasses:
                return end
        node = head
        for hop in self._path(wanted.cls, cls):
            node = self._follow(node, hop, added)
        self._require_class(node, cls, added)
        return node

    def _require_class(self, node: Variable, cls: str, added: list[QueryPattern]) -> None:
        stated = self._follow(node, _Hop(RDF_TYPE[1:-1], True), added)
        self._class_tables.append(one_of(stated, (f"<{subclass}>" for subclass in self._schema.subclasses(cls))))

    def _path(self, start: str, goal: str) -> list[_Hop]:
        """The shortest way between two classes along the ontology's domains and ranges."""
        paths: dict[str, list[_Hop]] = {start: []}
        queue = [start]
        for cls in queue:
            if self._are_related(cls, goal):
                return paths[cls]
            for hop, target in self._hops_from(cls):
                if target not in paths:
                    paths[target] = [*paths[cls], hop]
                    queue.append(target)
        raise UsageError(f"A generator needs a {goal}, to which neither the query nor the ontology leads from {start}.")

    def _hops_from(self, cls: str) -> Iterator[tuple[_Hop, str]]:
        schema = self._schema
        links = [iri for iri in schema.properties() if schema.value_types(iri) == ["uri"]]
        for iri in links:
            if any(cls in schema.subclasses(domain) for domain in schema.domain(iri)):
                yield from ((_Hop(iri, True), target) for target in schema.range(iri))
        for iri in links:
            if any(cls in schema.subclasses(target) for target in schema.range(iri)):
                yield from ((_Hop(iri, False), domain) for domain in schema.domain(iri))

    def _are_related(self, one: str, other: str) -> bool:
        return one in self._schema.subclasses(other) or other in self._schema.subclasses(one)


def _feeds(maker: ClassMember, user: ClassMember) -> bool:
    """Whether the user's input is something that the maker's generator makes."""
    is_in_sight = any(pattern.number in maker.patterns for pattern in user.facts.patterns)
    return maker is not user and is_in_sight and not maker.reach.isdisjoint(user.heads.values())


def _is_narrowed_by_others(member: ClassMember, members: list[ClassMember]) -> bool:
    """Whether what the other members' generators make could narrow this one's tables."""
    others = unsettled([other for other in members if other is not member])
    around = member.facts.only(lambda pattern: pattern.number not in member.patterns).around(member.heads.values())
    return any(pattern.number in others for pattern in around.patterns)
