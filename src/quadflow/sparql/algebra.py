"""A query as plain data: the algebra of SPARQL 1.1, section 18.

A term is a string in canonical N-Triples spelling, as datasets store it. Anything may build these nodes, not only
the parser, and hand them to the engine.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

Term = str


@dataclass(frozen=True)
class Variable:
    name: str

    @property
    def is_hidden(self) -> bool:
        """Whether it stands for a blank node, a step of a path or an aggregate. `SELECT *` leaves those out."""
        return self.name.startswith("#")

    def __str__(self) -> str:
        return f"?{self.name}"


class Node:
    """A pattern, path or expression that has parts."""

    def children(self) -> Iterator[Node]:
        return (part for part in self._parts() if isinstance(part, Node))

    @cached_property
    def mentioned(self) -> frozenset[str]:
        """The names of the variables that stand anywhere in it."""
        names = frozenset(part.name for part in self._parts() if isinstance(part, Variable))
        return names.union(*[child.mentioned for child in self.children()])

    def _parts(self) -> Iterator[object]:
        for name in self.__match_args__:  # type: ignore[attr-defined]
            value = getattr(self, name)
            yield from value if isinstance(value, tuple) else [value]


def walk(node: Node) -> Iterator[Node]:
    """The node and all below it, also within expressions and EXISTS."""
    pending = [node]
    while pending:
        yield (current := pending.pop())
        pending += reversed(list(current.children()))


# Expressions


@dataclass(frozen=True)
class Call(Node):
    """An operator by its sign, a built-in function by its upper-case name, or another function by its IRI term.

    `&&` and `||` take any number of arguments, and `+` and `-` one or two. `IN` has the value and then the list.
    """

    function: str
    arguments: tuple[Expression, ...] = ()


@dataclass(frozen=True)
class Exists(Node):
    pattern: Pattern


Expression = Term | Variable | Call | Exists


def variables_in(expression: Expression) -> frozenset[str]:
    if isinstance(expression, Node):
        return expression.mentioned
    return frozenset([expression.name] if isinstance(expression, Variable) else [])


def conjunction(conditions: Iterable[Expression]) -> Expression | None:
    parts = tuple(conditions)
    return Call("&&", parts) if len(parts) > 1 else next(iter(parts), None)


def conjuncts(condition: Expression | None) -> list[Expression]:
    """The conditions that must all hold for this one to hold."""
    if isinstance(condition, Call) and condition.function == "&&":
        return [part for argument in condition.arguments for part in conjuncts(argument)]
    return [] if condition is None else [condition]


# Property paths


@dataclass(frozen=True)
class InversePath(Node):
    path: Path


@dataclass(frozen=True)
class SequencePath(Node):
    steps: tuple[Path, ...]


@dataclass(frozen=True)
class AlternativePath(Node):
    options: tuple[Path, ...]


@dataclass(frozen=True)
class RepeatedPath(Node):
    path: Path
    modifier: Literal["*", "+", "?"]


@dataclass(frozen=True)
class NegatedPath(Node):
    """One step forward along any predicate but these."""

    predicates: tuple[Term, ...]


Path = Term | InversePath | SequencePath | AlternativePath | RepeatedPath | NegatedPath


# Graph patterns


class Pattern(Node):
    """Something that has solutions."""

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """The names of the variables that its solutions may bind, in the order of their first appearance."""
        match self:
            case Projection():
                return _names(self.projection)
            case Group():
                return _names([*self.keys, *(aggregate.variable for aggregate in self.aggregates)])
            case Minus():
                return self.left.variables
            case Filter():
                return self.pattern.variables
            case Extend():
                return tuple(dict.fromkeys([*self.pattern.variables, self.variable.name]))
            case LeftJoin():
                return tuple(dict.fromkeys([*self.left.variables, *self.right.variables]))
        names: list[str] = []
        for part in self._parts():
            names += part.variables if isinstance(part, Pattern) else _names([part])
        return tuple(dict.fromkeys(names))

    @cached_property
    def always_bound(self) -> frozenset[str]:
        """Those of `variables` that every solution is sure to bind."""
        match self:
            case Triple() | PathPattern():
                return self.mentioned
            case Values():
                return frozenset(
                    variable.name
                    for position, variable in enumerate(self.columns)
                    if all(row[position] for row in self.rows)
                )
            case LeftJoin() | Minus():
                return self.left.always_bound
            case Union():
                return frozenset(self.variables).intersection(*[branch.always_bound for branch in self.patterns])
            case Graph():
                return self.pattern.always_bound | variables_in(self.name)
        inner = [child.always_bound for child in self.children() if isinstance(child, Pattern)]
        return frozenset[str]().union(*inner).intersection(self.variables)


@dataclass(frozen=True)
class Triple(Pattern):
    subject: Term | Variable
    predicate: Term | Variable
    object: Term | Variable


@dataclass(frozen=True)
class PathPattern(Pattern):
    subject: Term | Variable
    path: Path
    object: Term | Variable


@dataclass(frozen=True)
class Values(Pattern):
    columns: tuple[Variable, ...]
    rows: tuple[tuple[Term | None, ...], ...]


@dataclass(frozen=True)
class Join(Pattern):
    """With no patterns, it has one solution that binds nothing."""

    patterns: tuple[Pattern, ...] = ()


@dataclass(frozen=True)
class Union(Pattern):
    patterns: tuple[Pattern, ...]


@dataclass(frozen=True)
class LeftJoin(Pattern):
    """OPTIONAL. The condition sees the variables of both sides."""

    left: Pattern
    right: Pattern
    condition: Expression | None = None


@dataclass(frozen=True)
class Minus(Pattern):
    left: Pattern
    right: Pattern


@dataclass(frozen=True)
class Lateral(Pattern):
    """The right side, evaluated for each solution of the left with that solution's values put in."""

    left: Pattern
    right: Pattern


@dataclass(frozen=True)
class Filter(Pattern):
    pattern: Pattern
    condition: Expression


@dataclass(frozen=True)
class Extend(Pattern):
    """BIND, or AS."""

    pattern: Pattern
    variable: Variable
    expression: Expression


@dataclass(frozen=True)
class Graph(Pattern):
    name: Term | Variable
    pattern: Pattern


@dataclass(frozen=True)
class Aggregate(Node):
    variable: Variable
    function: str  # COUNT, SUM, AVG, MIN, MAX, SAMPLE or GROUP_CONCAT.
    expression: Expression | None = None  # None is the * of COUNT.
    distinct: bool = False
    separator: str = " "


@dataclass(frozen=True)
class Group(Pattern):
    """With no keys, all solutions are one group, even if there are none."""

    pattern: Pattern
    keys: tuple[Variable, ...]
    aggregates: tuple[Aggregate, ...]


@dataclass(frozen=True)
class SortKey(Node):
    expression: Expression
    descending: bool = False


@dataclass(frozen=True)
class OrderBy(Pattern):
    pattern: Pattern
    keys: tuple[SortKey, ...]


@dataclass(frozen=True)
class Projection(Pattern):
    pattern: Pattern
    projection: tuple[Variable, ...]


@dataclass(frozen=True)
class Distinct(Pattern):
    pattern: Pattern


@dataclass(frozen=True)
class Slice(Pattern):
    pattern: Pattern
    offset: int = 0
    limit: int | None = None


def join(patterns: Iterable[Pattern]) -> Pattern:
    """The join of the patterns, with no Join directly in another or around a single pattern."""
    members: list[Pattern] = []
    for pattern in patterns:
        members += pattern.patterns if isinstance(pattern, Join) else [pattern]
    return members[0] if len(members) == 1 else Join(tuple(members))


def filtered(pattern: Pattern, conditions: Iterable[Expression]) -> Pattern:
    """The pattern under all the conditions, of which there may be none."""
    condition = conjunction(conditions)
    return pattern if condition is None else Filter(pattern, condition)


def _names(parts: Iterable[object]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(part.name for part in parts if isinstance(part, Variable)))


# Queries


@dataclass(frozen=True)
class Graphs:
    """The graphs that FROM and FROM NAMED choose. Without them, the default graph is the union of all."""

    default: tuple[Term, ...] = ()
    named: tuple[Term, ...] = ()


@dataclass(frozen=True)
class Query:
    form: Literal["SELECT", "ASK", "CONSTRUCT", "DESCRIBE"]
    pattern: Pattern  # Its `variables` are the columns of a SELECT.
    template: tuple[Triple, ...] = ()  # Of CONSTRUCT. Its blank nodes are terms, made anew for each solution.
    described: tuple[Term | Variable, ...] = ()
    graphs: Graphs | None = None

    @property
    def makes_triples(self) -> bool:
        return self.form in ("CONSTRUCT", "DESCRIBE")

    @property
    def predicates(self) -> frozenset[Term] | None:
        """The predicates whose statements can change the answer, or None if any can."""
        return None if self.form == "DESCRIBE" else predicates_of(self.pattern)


def predicates_of(pattern: Pattern) -> frozenset[Term] | None:
    """The predicates whose statements can change the solutions, or None if any can."""
    found: set[Term] = set()
    for node in walk(pattern):
        match node:
            case Triple(predicate=Variable()) | NegatedPath() | Graph():  # Any statement makes its graph exist.
                return None
            case PathPattern(Variable(), path, Variable()) if may_be_empty(path):  # It matches every node.
                return None
            case Triple(predicate=str(predicate)) | PathPattern(path=str(predicate)):
                found.add(predicate)
            case InversePath() | SequencePath() | AlternativePath() | RepeatedPath():
                found.update(part for part in node._parts() if isinstance(part, str) and part.startswith("<"))
    return frozenset(found)


def may_be_empty(path: Path) -> bool:
    """Whether the path leads from a node to itself in no steps."""
    match path:
        case RepeatedPath():
            return path.modifier != "+" or may_be_empty(path.path)
        case InversePath():
            return may_be_empty(path.path)
        case SequencePath():
            return all(map(may_be_empty, path.steps))
        case AlternativePath():
            return any(map(may_be_empty, path.options))
    return False
