"""What can be decided about a group of patterns before reading it: where its filters go, and what to read first."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from quadflow.rdf.vocabulary import RDF_TYPE
from quadflow.sparql.algebra import (
    Call,
    Exists,
    Expression,
    Extend,
    Filter,
    Graph,
    Group,
    Join,
    Lateral,
    LeftJoin,
    Minus,
    Node,
    PathPattern,
    Pattern,
    Slice,
    Term,
    Triple,
    Union,
    Values,
    Variable,
    conjuncts,
    join,
    variables_in,
    walk,
)
from quadflow.sparql.signatures import VOLATILE

ActiveGraph = Term | Variable | None  # None is the default graph.

_FAN_OUT = 10  # How many statements an object, or a subject over all predicates, is guessed to have.
_OPEN_PATH = 1_000  # A path is best followed once one of its ends is known.


@dataclass(frozen=True)
class Member:
    """One of the patterns of a join, with the graph in which it is matched."""

    pattern: Pattern
    graph: ActiveGraph

    @property
    def variables(self) -> frozenset[str]:
        return frozenset(self.pattern.variables) | variables_in(self.graph or "")


@dataclass(frozen=True)
class Conjunction:
    """Patterns that may be joined in any order, and the conditions that the result must meet."""

    members: list[Member]
    conditions: list[Expression]

    @property
    def linking_variables(self) -> frozenset[str]:
        """Those that joins and conditions look at."""
        uses = Counter(name for member in self.members for name in member.variables)
        return frozenset(name for name in uses if uses[name] > 1).union(*map(variables_in, self.conditions))

    def anchors(self, graph: ActiveGraph) -> frozenset[str]:
        """The variables that a triple pattern binds to a node of this graph."""
        triples = [member.pattern for member in self.members if member.graph == graph]
        ends = [end for triple in triples if isinstance(triple, Triple) for end in (triple.subject, triple.object)]
        return frozenset[str]().union(*map(variables_in, ends))


def conjunction_of(pattern: Pattern, graph: ActiveGraph) -> Conjunction:
    conditions: list[Expression] = []
    while isinstance(pattern, Filter):
        conditions += conjuncts(pattern.condition)
        pattern = pattern.pattern
    members = [member for part in _joined_parts(pattern) for member in _members(part, graph)]
    remaining = []
    for condition in conditions:
        position = None if must_stay(condition) else _decider(members, variables_in(condition))
        if position is not None and (narrowed := _with_condition(members[position].pattern, condition)):
            members[position] = replace(members[position], pattern=narrowed)
        else:
            remaining.append(condition)
    return Conjunction(members, remaining)


def _decider(members: list[Member], variables: frozenset[str]) -> int | None:
    """The position of a member whose solutions have these variables as the join will have them."""
    for position, member in enumerate(members):
        unsure = variables - member.pattern.always_bound
        others = [other.variables for other in members if other is not member]
        if not isinstance(member.pattern, Triple) and all(
            map(unsure.isdisjoint, [*others, variables_in(member.graph or "")])
        ):
            return position
    return None


def is_volatile(expression: Expression) -> bool:
    nodes = walk(expression) if isinstance(expression, Node) else []
    return any(isinstance(node, Call) and node.function in VOLATILE for node in nodes)


def must_stay(expression: Expression) -> bool:
    """Whether it must be computed where it stands, as it is random or depends on what else is bound there."""
    nodes = walk(expression) if isinstance(expression, Node) else []
    return is_volatile(expression) or any(isinstance(node, Exists) for node in nodes)


def _members(pattern: Pattern, graph: ActiveGraph) -> list[Member]:
    if isinstance(pattern, Graph):
        inner = _joined_parts(pattern.pattern)
        if inner and all(isinstance(part, Triple) for part in inner):
            return [Member(part, pattern.name) for part in inner]
    return [Member(pattern, graph)]


def _joined_parts(pattern: Pattern) -> list[Pattern]:
    """Patterns whose join is this one. A BIND after unconnected patterns goes to the one that it reads."""
    if isinstance(pattern, Join):
        return [part for inner in pattern.patterns for part in _joined_parts(inner)]
    if isinstance(pattern, Extend) and (used := variables_in(pattern.expression)) and not must_stay(pattern.expression):
        parts = _joined_parts(pattern.pattern)
        linked, others = _linked_to(used, parts)
        if others and used <= join(linked).always_bound:
            return [replace(pattern, pattern=join(linked)), *others]
    return [pattern]


def _linked_to(variables: frozenset[str], patterns: list[Pattern]) -> tuple[list[Pattern], list[Pattern]]:
    """Those that shared variables connect with these variables, and the others."""
    linked: list[Pattern] = []
    while found := [pattern for pattern in patterns if not variables.isdisjoint(pattern.variables)]:
        patterns = [pattern for pattern in patterns if variables.isdisjoint(pattern.variables)]
        linked += found
        variables = variables.union(*(pattern.variables for pattern in found))
    return linked, patterns


def _with_condition(pattern: Pattern, condition: Expression) -> Pattern | None:
    """The pattern with the condition moved inside, where it applies earlier. None if it cannot go there."""
    variables = variables_in(condition)
    match pattern:
        case LeftJoin() if (variables - pattern.left.always_bound).isdisjoint(pattern.right.variables):
            return replace(pattern, left=Filter(pattern.left, condition))
        case Minus():
            return replace(pattern, left=Filter(pattern.left, condition))
        case Extend() if pattern.variable.name not in variables:
            return replace(pattern, pattern=Filter(pattern.pattern, condition))
        case Union():
            return Union(tuple(Filter(branch, condition) for branch in pattern.patterns))
    return None


def required_terms(condition: Expression) -> tuple[str, list[Term]] | None:
    """A variable and the only terms for which the condition can hold, if it says so. A scan can look for just those."""
    if not isinstance(condition, Call) or condition.function not in ("=", "IN", "SAMETERM", "||"):
        return None
    if condition.function == "||":
        options = [found for found in map(required_terms, condition.arguments) if found]
        if len(options) < len(condition.arguments) or len({name for name, _ in options}) > 1:
            return None
        return options[0][0], [term for _, terms in options for term in terms]
    variable, *others = condition.arguments
    if condition.function != "IN" and isinstance(variable, str):
        variable, others = others[0], [variable]
    # A typed literal may be equal to one that is spelled otherwise.
    terms = [
        term for term in others if isinstance(term, str) and (condition.function == "SAMETERM" or "^^" not in term)
    ]
    return (variable.name, terms) if isinstance(variable, Variable) and len(terms) == len(others) else None


@dataclass(frozen=True)
class Estimator:
    """Guesses the number of solutions from the counts of predicates, and of the values that variables may have."""

    predicates: Counter[Term]
    values: Mapping[str, int]

    def next_member(self, members: Sequence[Member]) -> int:
        return min(range(len(members)), key=lambda position: self.rows(members[position].pattern))

    def rows(self, pattern: Pattern) -> float:
        match pattern:
            case Triple():
                return self._statements(pattern)
            case PathPattern():
                starts = min(self._choices(pattern.subject), self._choices(pattern.object))
                return min(starts, _OPEN_PATH * self.predicates.total()) * _FAN_OUT
            case Values():
                return len(pattern.rows)
            case Join():
                return min(map(self.rows, pattern.patterns), default=1)
            case Union():
                return sum(map(self.rows, pattern.patterns))
            case LeftJoin() | Minus() | Lateral():
                return self.rows(pattern.left)
            case Slice(limit=int(limit)):
                return limit
            case Group(keys=()):
                return 1
        return self.rows(next(child for child in pattern.children() if isinstance(child, Pattern)))

    def _choices(self, term: Term | Variable) -> float:
        return self.values.get(term.name, float("inf")) if isinstance(term, Variable) else 1

    def _statements(self, triple: Triple) -> float:
        if isinstance(triple.predicate, Variable):
            rows, by_subject = self.predicates.total(), self._choices(triple.subject) * _FAN_OUT
        else:
            rows, by_subject = self.predicates[triple.predicate], self._choices(triple.subject)
        if triple.predicate == RDF_TYPE:  # There are few classes, each with many members.
            return min(rows / 2 if isinstance(triple.object, str) else rows, by_subject)
        by_object = rows / 100 if isinstance(triple.object, str) else self._choices(triple.object) * _FAN_OUT
        return min(rows, by_subject, by_object)
