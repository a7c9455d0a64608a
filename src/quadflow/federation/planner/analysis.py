"""For each pattern of a query, what else must hold for a match of it to change the answer."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from quadflow.federation.planner.facts import Facts, JoinScope, QueryPattern, one_of
from quadflow.sparql import algebra
from quadflow.sparql.algebra import Expression, Pattern, Variable
from quadflow.sparql.signatures import VOLATILE

# A filter with one of these may decide otherwise when the planner, or a discovery service, asks it.
_UNREPEATABLE = (*VOLATILE, "NOW", "IRI")
_ANYTHING = QueryPattern(Variable("#s"), Variable("#p"), Variable("#o"))
_EVERYTHING = JoinScope((_ANYTHING,), Facts((_ANYTHING,)))


@dataclass(frozen=True)
class Analysis:
    scopes: tuple[JoinScope, ...]  # Each comes before those whose facts include its own.
    unprunable: str | None = None  # Why any statement may matter, if so.


def analyse(query: algebra.Query) -> Analysis:
    pattern = query.pattern
    while isinstance(pattern, algebra.Slice | algebra.Distinct | algebra.Projection):
        pattern = pattern.pattern  # Nothing stands outside, so the variables can keep the names that users gave them.
    finder = _ScopeFinder()
    finder.visit(pattern, Facts(), [])
    scopes = tuple(sorted(finder.scopes, key=lambda scope: len(scope.facts.patterns)))
    if query.form == "DESCRIBE":
        return Analysis((*scopes, _EVERYTHING), "DESCRIBE does not say what it needs")
    if not all(scope.facts.is_anchored(pattern) for scope in scopes for pattern in scope.patterns):
        return Analysis((*scopes, _EVERYTHING), "a path that may be empty matches every node")
    return Analysis(scopes)


class _ScopeFinder:
    """Walks a query's algebra. Named graphs hold nothing live, so it passes over GRAPH."""

    def __init__(self) -> None:
        self.scopes: list[JoinScope] = []
        self._numbers = count()
        self._scoped: set[int] = set()
        # By `id`, since equal patterns in two places are two patterns. Each entry keeps its node, and so its id, alive.
        self._required_of: dict[int, tuple[Pattern, Facts]] = {}

    def visit(self, pattern: Pattern, outer: Facts, pending: Sequence[Expression]) -> None:
        """Find the scopes of a pattern whose solutions matter only with `outer`, and if they pass `pending`."""
        required = self._required(pattern)
        facts = outer + required.with_filters(pending)
        self._descend(pattern, facts, pending)
        if patterns := tuple(found for found in required.patterns if found.number not in self._scoped):
            self._scoped.update(found.number for found in patterns)
            self.scopes.append(JoinScope(patterns, facts))

    def _required(self, pattern: Pattern) -> Facts:
        """What every solution of the pattern satisfies."""
        if id(pattern) not in self._required_of:
            self._required_of[id(pattern)] = pattern, self._find_required(pattern)
        return self._required_of[id(pattern)][1]

    def _find_required(self, pattern: Pattern) -> Facts:
        match pattern:
            case algebra.Triple(subject, path, target) | algebra.PathPattern(subject, path, target):
                return Facts((QueryPattern(subject, path, target, next(self._numbers)),))
            case algebra.Values():
                return _full_columns(pattern)
            case algebra.Join(members):
                return sum(map(self._required, members), Facts())
            case algebra.LeftJoin(left) | algebra.Minus(left) | algebra.Lateral(left):
                return self._required(left)
            case algebra.Filter(inner, condition):
                return self._required(inner).with_filters(_repeatable(condition))
            case algebra.Extend(inner, variable, str(constant)):
                return self._required(inner) + Facts(tables=(one_of(variable, [constant]),))
            case algebra.Extend(inner) | algebra.OrderBy(inner) | algebra.Distinct(inner) | algebra.Slice(inner):
                return self._required(inner)
            case algebra.Projection(inner, shown) | algebra.Group(inner, shown) if shown:
                return self._required(inner).sharing(shown, self._new_mark())
        return Facts()

    def _descend(self, pattern: Pattern, facts: Facts, pending: Sequence[Expression]) -> None:
        """Find the scopes below a pattern that `facts` already cover."""
        match pattern:
            case algebra.Join(members):
                for member in members:
                    self._descend(member, facts, pending)
            case algebra.Union(branches):
                for branch in branches:
                    self.visit(branch, facts, pending)
            case algebra.LeftJoin(left, right, condition):
                self._descend(left, facts, pending)
                self._aside(algebra.filtered(right, algebra.conjuncts(condition)), facts, left)
            case algebra.Minus(left, right) | algebra.Lateral(left, right):
                self._descend(left, facts, pending)
                self._aside(right, facts, left)
            case algebra.Filter(inner, condition):
                self._descend(inner, facts, [*pending, *_repeatable(condition)])
                self._tests(pattern, facts, inner)
            case algebra.Extend(inner) | algebra.OrderBy(inner) | algebra.Distinct(inner):
                self._descend(inner, facts, pending)
                self._tests(pattern, facts, inner)
            case algebra.Projection(inner, shown) if shown:
                self._descend(inner, self._sharing(facts, shown) + self._required(inner), [])
            case algebra.Slice(inner) | algebra.Group(inner) | algebra.Projection(inner):
                # Each solution can change which rows come out, even one that clashes with what stands outside.
                self.visit(inner, Facts(), [])
                self._tests(pattern, self._required(inner), inner)

    def _tests(self, pattern: Pattern, facts: Facts, inner: Pattern) -> None:
        """Visit each EXISTS in the pattern's own expressions, which see the solutions of `inner`."""
        for test in _exists_in(pattern):
            self._aside(test, facts, inner)

    def _aside(self, side: Pattern, facts: Facts, before: Pattern) -> None:
        """Visit an OPTIONAL, MINUS or EXISTS. A match there counts even if it clashes with what is joined later."""
        self.visit(side, self._sharing(facts, self._required(before).variables), [])

    def _sharing(self, facts: Facts, kept: Collection[Variable]) -> Facts:
        return facts.sharing(kept, self._new_mark())

    def _new_mark(self) -> str:
        return f"#r{next(self._numbers)}"


def _full_columns(table: algebra.Values) -> Facts:
    """A column with UNDEF in it limits nothing."""
    full = [number for number, column in enumerate(table.columns) if column.name in table.always_bound]
    if not full:
        return Facts()
    columns = tuple(table.columns[number] for number in full)
    return Facts(tables=(algebra.Values(columns, tuple(tuple(row[number] for number in full) for row in table.rows)),))


def _repeatable(condition: Expression) -> list[Expression]:
    """The parts of a filter that the planner can ask. Each stands alone, so one on live values takes no other along."""

    def is_repeatable(part: Expression) -> bool:
        if isinstance(part, algebra.Call):
            return part.function not in _UNREPEATABLE and all(map(is_repeatable, part.arguments))
        return not isinstance(part, algebra.Exists)

    return list(filter(is_repeatable, algebra.conjuncts(condition)))


def _exists_in(node: algebra.Node) -> Iterator[Pattern]:
    for child in node.children():
        if isinstance(child, algebra.Exists):
            yield child.pattern
        elif not isinstance(child, Pattern):
            yield from _exists_in(child)
