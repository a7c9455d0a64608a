"""For each pattern of a query, what else must hold for a match of it to change the answer."""

from dataclasses import dataclass
from itertools import count

from quadflow.federation.planner.facts import Condition, Facts, Pattern, Scope
from quadflow.federation.planner.reading import Group, Reader, Select, Side
from quadflow.federation.planner.tokens import Unreadable

_ANYTHING = Pattern(-1, "?_s", "?_p", "?_o", None)
_EVERYTHING = Scope((_ANYTHING,), Facts((_ANYTHING,)))


@dataclass(frozen=True)
class Analysis:
    scopes: tuple[Scope, ...]  # An outer one comes before those inside it.
    names_graphs: bool = False
    is_readable: bool = True
    unprunable: str | None = None  # Why any statement may matter, if so.

    @property
    def predicates(self) -> frozenset[str] | None:
        """Those that the query can touch. None stands for all of them."""
        found = [pattern.predicates for scope in self.scopes for pattern in scope.patterns]
        return None if self.names_graphs or None in found else frozenset().union(*filter(None, found))


def analyse(query: str, prefixes: dict[str, str]) -> Analysis:
    try:
        reader = Reader(query, prefixes)
        walk = _Walk()
        for group in [reader.query.group, *reader.query.tests]:
            walk.visit(group, Facts(), [])
    except (Unreadable, RecursionError):
        return Analysis((_EVERYTHING,), True, False, "the query goes beyond SPARQL 1.1")
    reason = None
    if reader.form == "DESCRIBE":
        reason = "DESCRIBE does not say what it needs"
    elif not all(scope.facts.is_anchored(pattern) for scope in walk.scopes for pattern in scope.patterns):
        reason = "a path that may be empty matches every node"
    return Analysis((*walk.scopes, *[_EVERYTHING] * bool(reason)), reader.names_graphs, unprunable=reason)


class _Walk:
    def __init__(self) -> None:
        self.scopes: list[Scope] = []
        self._numbers = count()
        self._marks: dict[int, str] = {}

    def visit(self, group: Group, outer: Facts, waiting: list[Condition]) -> None:
        """`waiting` are filters on this group's solutions. One applies as soon as all its variables are bound."""
        own = self._required(group)
        bound = own.variables
        facts = outer + own + Facts(filters=tuple(test for test in waiting if test.variables <= bound))
        if own.patterns:
            self.scopes.append(Scope(own.patterns, facts))
        self._descend(group, facts, waiting)

    def _required(self, part: Facts | Group | Side | Select) -> Facts:
        """What every solution of the part satisfies."""
        if isinstance(part, Facts):
            return part
        if isinstance(part, Select) and part.is_plain:
            facts = self._required(part.group)
            return facts if part.shown is None else facts.sharing(part.shown, self._mark(part))
        if not isinstance(part, Group):
            return Facts()
        facts = sum(map(self._required, part.parts), Facts())
        bound = facts.variables
        return facts + Facts(filters=tuple(own for own in part.filters if own.variables <= bound))

    def _descend(self, group: Group, facts: Facts, waiting: list[Condition]) -> None:
        waiting = [*waiting, *group.filters]
        before: set[str] = set()
        for part in group.parts:
            if isinstance(part, Group):
                self._descend(part, facts, waiting)
            elif isinstance(part, Select):
                self._select(part, facts)
            elif isinstance(part, Side) and part.kind == "union":
                for branch in part.groups:
                    self.visit(branch, facts, waiting)
            elif isinstance(part, Side):
                # A match here can change a solution even if it clashes with what is joined later.
                self._aside(part.groups, facts, before)
            before |= self._required(part).variables
        self._aside(group.tests, facts, before)

    def _select(self, select: Select, facts: Facts) -> None:
        self._aside(select.tests, Facts(), set())
        if not select.is_plain:
            self.visit(select.group, Facts(), [])
        elif select.shown is None:
            self._descend(select.group, facts, [])
        else:
            inside = self._required(select.group)
            self._descend(select.group, facts.sharing(select.shown, self._new_mark()) + inside, [])

    def _aside(self, groups: list[Group], facts: Facts, shared: set[str]) -> None:
        for group in groups:
            self.visit(group, facts.sharing(shared, self._new_mark()), [])

    def _mark(self, select: Select) -> str:
        return self._marks.setdefault(id(select), self._new_mark())

    def _new_mark(self) -> str:
        return f"_r{next(self._numbers)}_"
