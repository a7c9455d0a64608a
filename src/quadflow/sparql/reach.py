"""Which nodes a change can reach through a pattern or a path.

A solution comes or goes only if one of the pattern's triples or paths matches a changed statement. The statements
that such a solution needs besides were there before the change or are there after it. So following them, in the union
of both, leads from the changed statement to the solution's value of a variable. Filters, graphs and all but one route
are ignored, which can only find too many nodes, never too few.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, combinations

import polars as pl

from quadflow.sparql.algebra import (
    AlternativePath,
    Call,
    Distinct,
    Exists,
    Extend,
    Filter,
    Graph,
    Group,
    InversePath,
    Join,
    Lateral,
    LeftJoin,
    Minus,
    NegatedPath,
    Node,
    OrderBy,
    Path,
    PathPattern,
    Pattern,
    Projection,
    RepeatedPath,
    SequencePath,
    Slice,
    Triple,
    Union,
    Variable,
    may_be_empty,
    predicates_of,
    walk,
)
from quadflow.sparql.change import RecomputeError, limit
from quadflow.sparql.engine.sources import Source
from quadflow.sparql.engine.statements import Statements
from quadflow.sparql.limits import Memory
from quadflow.sparql.signatures import VOLATILE

NO_NODES = pl.Series(dtype=pl.String)
_ANY_STATEMENT = Triple(Variable("#s"), Variable("#p"), Variable("#o"))


def union_of(nodes: Iterable[pl.Series]) -> pl.Series:
    return pl.concat([NO_NODES, *nodes]).unique(maintain_order=True)


def refuse_unrepeatable(pattern: Pattern) -> None:
    """Evaluating a pattern again for some nodes must give what evaluating it for all would."""
    for node in walk(pattern):
        if isinstance(node, Slice):
            raise RecomputeError("it has LIMIT or OFFSET")
        if isinstance(node, Call) and node.function in (*VOLATILE, "NOW"):
            raise RecomputeError(f"it uses {node.function}()")


class Reach:
    def __init__(self, touched: pl.DataFrame, either: Sequence[Source], most: int) -> None:
        """`touched` has the added and removed triples, and `either` at least all triples from before and after."""
        self.touched, self._most = touched, most
        self._memory = Memory()
        self._statements = Statements(either, None, None, self._memory)

    def values(self, pattern: Pattern, name: str, prebound: Collection[str] = ()) -> pl.Series:
        """At least the values that a variable has in the solutions that came or went.

        The `prebound` variables have one value throughout the pattern, as in a seed.
        """
        refuse_unrepeatable(pattern)
        scope = _Scope(None, frozenset(), frozenset(prebound))
        starts: dict[tuple[Path, ...], list[pl.Series]] = defaultdict(list)
        for branch in _branches(pattern):
            if name in branch.variables or name in prebound:
                for leaf in _leaves(branch, scope, []):
                    if self._is_touched(leaf.pattern):
                        end, route = leaf.route_to(scope.variable(name))
                        starts[route].append(self._ends(leaf.pattern, end))
        found = [self.follow(SequencePath(route), union_of(nodes)) for route, nodes in starts.items()]
        return self._checked(union_of(found))

    def starts(self, path: Path, *, backward: bool = False) -> pl.Series:
        """The nodes from which the path runs over a changed statement."""
        match path:
            case InversePath():
                return self.starts(path.path, backward=not backward)
            case AlternativePath():
                return union_of(self.starts(option, backward=backward) for option in path.options)
            case SequencePath():
                nodes = NO_NODES
                for step in path.steps if backward else reversed(path.steps):
                    earlier = self.follow(step, nodes, backward=not backward)
                    nodes = union_of([earlier, self.starts(step, backward=backward)])
                return nodes
            case RepeatedPath():
                nodes = self.starts(path.path, backward=backward)
                if path.modifier == "?":
                    return nodes
                return self.follow(RepeatedPath(path.path, "*"), nodes, backward=not backward)
        is_step = pl.col("p") == path if isinstance(path, str) else ~pl.col("p").is_in(list(path.predicates))
        return self.touched.filter(is_step)["o" if backward else "s"].unique(maintain_order=True)

    def follow(self, path: Path, nodes: pl.Series, *, backward: bool = False) -> pl.Series:
        """Where the path leads from the nodes, before or after the change."""
        if isinstance(path, SequencePath):  # Step by step, as it does not matter which node leads where.
            for step in reversed(path.steps) if backward else path.steps:
                nodes = self.follow(step, nodes, backward=backward)
            return nodes
        if nodes.is_empty():
            return nodes
        from quadflow.sparql.engine.paths import Paths  # NumPy takes a while to load, and a first build needs none.

        pairs = Paths(self._statements, self._memory, False, {}).follow(path, self._checked(nodes), backward=backward)
        return self._checked(union_of([pairs["o"]]))

    def _checked(self, nodes: pl.Series) -> pl.Series:
        limit(len(nodes), self._most)
        return nodes

    def _is_touched(self, pattern: Triple | PathPattern) -> bool:
        if isinstance(pattern, Triple):
            return self._matches(pattern).height > 0
        predicates = predicates_of(pattern)
        return self.touched.height > 0 if predicates is None else self.touched["p"].is_in(list(predicates)).any()

    def _matches(self, triple: Triple) -> pl.DataFrame:
        terms = zip("spo", (triple.subject, triple.predicate, triple.object), strict=True)
        return self.touched.filter(True, *(pl.col(place) == term for place, term in terms if isinstance(term, str)))

    def _ends(self, pattern: Triple | PathPattern, end: str) -> pl.Series:
        if isinstance(pattern, Triple):
            return self._matches(pattern)[end]
        nodes = self.starts(pattern.path, backward=end == "o")
        if may_be_empty(pattern.path) and all(isinstance(term, Variable) for term in (pattern.subject, pattern.object)):
            # It matches each node of the graph, and any statement may be a node's first or last.
            return union_of([nodes, self.touched["s"], self.touched["o"]])
        return nodes


@dataclass(frozen=True, eq=False)
class _Scope:
    """A part of a pattern, in which only the `shared` names are sure to mean the same as around it."""

    outer: "_Scope | None"
    shared: frozenset[str]
    prebound: frozenset[str]

    def inner(self, shared: Iterable[str]) -> "_Scope":
        return _Scope(self, self.prebound.union(shared), self.prebound)

    def variable(self, name: str) -> "_Variable":
        return self.outer.variable(name) if self.outer and name in self.shared else (self, name)


_Variable = tuple[_Scope, str]


@dataclass(frozen=True)
class _Link:
    """In each solution, the path leads from the value of one variable to that of another."""

    start: _Variable
    path: Path
    end: _Variable


@dataclass(frozen=True)
class _Leaf:
    """A triple or path, with the links that hold wherever one of its matches counts."""

    pattern: Triple | PathPattern
    scope: _Scope
    links: list[_Link]

    def route_to(self, target: _Variable) -> tuple[str, tuple[Path, ...]]:
        """The end, s or o, that is nearest to a variable, and the steps from there."""
        routes = [
            (end, route)
            for end, term in [("s", self.pattern.subject), ("o", self.pattern.object)]
            if isinstance(term, Variable)
            and (route := _route(self.links, self.scope.variable(term.name), target)) is not None
        ]
        if not routes:
            raise RecomputeError(f"no triple patterns lead from what changed to ?{target[1]}")
        return min(routes, key=lambda found: len(found[1]))


def _route(links: Sequence[_Link], start: _Variable, target: _Variable) -> tuple[Path, ...] | None:
    routes: dict[_Variable, tuple[Path, ...]] = {start: ()}
    pending = [start]
    for here in pending:
        for link in links:
            for near, step, far in [(link.start, link.path, link.end), (link.end, InversePath(link.path), link.start)]:
                if near == here and far not in routes:
                    routes[far] = (*routes[here], step)
                    pending.append(far)
    return routes.get(target)


def _branches(pattern: Pattern) -> list[Pattern]:
    """Patterns whose union is this one."""
    if isinstance(pattern, Union):
        return [branch for member in pattern.patterns for branch in _branches(member)]
    if isinstance(pattern, Filter):
        return [Filter(branch, pattern.condition) for branch in _branches(pattern.pattern)]
    return [pattern]


def _links(pattern: Pattern, scope: _Scope) -> Iterator[_Link]:
    match pattern:
        case Triple(Variable(start), predicate, Variable(end)):
            step = predicate if isinstance(predicate, str) else NegatedPath(())
            yield _Link(scope.variable(start), step, scope.variable(end))
        case PathPattern(Variable(start), path, Variable(end)):
            yield _Link(scope.variable(start), path, scope.variable(end))
        case Join():
            for member in pattern.patterns:
                yield from _links(member, scope)
        case Union():
            by_branch = [list(_links(branch, scope)) for branch in pattern.patterns]
            for first, second in combinations(map(scope.variable, sorted(pattern.always_bound)), 2):
                routes = [route for links in by_branch if (route := _route(links, first, second))]
                if len(routes) == len(by_branch):
                    yield _Link(first, AlternativePath(tuple(map(SequencePath, routes))), second)
        case LeftJoin() | Minus() | Lateral():
            yield from _links(pattern.left, scope)
        case Filter() | Extend() | Distinct() | OrderBy() | Graph():
            yield from _links(pattern.pattern, scope)
        case Projection():
            yield from _links(pattern.pattern, scope.inner(pattern.variables))
        case Group() if pattern.keys:  # Without keys it has a solution even if its pattern has none.
            yield from _links(pattern.pattern, scope.inner(key.name for key in pattern.keys))


def _leaves(pattern: Pattern, scope: _Scope, around: list[_Link]) -> Iterator[_Leaf]:
    match pattern:
        case Triple() | PathPattern():
            yield _Leaf(pattern, scope, around)
        case Join():
            links = [list(_links(member, scope)) for member in pattern.patterns]
            for place, member in enumerate(pattern.patterns):
                yield from _leaves(member, scope, [*around, *chain(*links[:place], *links[place + 1 :])])
        case Union():
            for branch in pattern.patterns:
                yield from _leaves(branch, scope, around)
        case LeftJoin() | Minus() | Lateral():
            yield from _leaves(pattern.left, scope, around)
            right, around = scope.inner(pattern.left.always_bound), [*around, *_links(pattern.left, scope)]
            yield from _leaves(pattern.right, right, around)
            if isinstance(pattern, LeftJoin):
                both = right.inner(pattern.left.always_bound | pattern.right.always_bound)
                for tested in _tested(pattern):
                    yield from _leaves(tested, both, [*around, *_links(pattern.right, right)])
        case Filter() | Extend() | Distinct() | OrderBy() | Graph() | Projection() | Group():
            if isinstance(pattern, Graph) and not _needs_a_statement(pattern.pattern):
                yield _Leaf(_ANY_STATEMENT, scope.inner(()), [])  # Any statement may be a graph's first or last.
            elif isinstance(pattern, Projection):
                scope = scope.inner(pattern.variables)
            elif isinstance(pattern, Group):
                scope = scope.inner(key.name for key in pattern.keys)
            inner = pattern.pattern
            yield from _leaves(inner, scope, around)
            for tested in _tested(pattern):
                yield from _leaves(tested, scope.inner(inner.always_bound), [*around, *_links(inner, scope)])


def _tested(node: Node) -> Iterator[Pattern]:
    """The patterns under EXISTS in a pattern's own expressions."""
    for child in node.children():
        if isinstance(child, Exists):
            yield child.pattern
        elif not isinstance(child, Pattern):
            yield from _tested(child)


def _needs_a_statement(pattern: Pattern) -> bool:
    match pattern:
        case Join():
            return any(map(_needs_a_statement, pattern.patterns))
        case Union():
            return all(map(_needs_a_statement, pattern.patterns))
        case LeftJoin() | Minus() | Lateral():
            return _needs_a_statement(pattern.left)
        case Filter() | Extend() | Distinct() | OrderBy() | Projection():
            return _needs_a_statement(pattern.pattern)
    return isinstance(pattern, Triple)
