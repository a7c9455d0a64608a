"""Patterns and conditions that must all hold together."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeGuard

from quadflow.federation.planner.text import expression_text, path_text, term_text, values_text
from quadflow.sparql import algebra
from quadflow.sparql.algebra import Expression, Path, Term, Values, Variable

End = Term | Variable
_UNNUMBERED = -1


def is_iri(term: object) -> TypeGuard[Term]:
    return isinstance(term, str) and term.startswith("<")


def variables_of(expression: Expression) -> frozenset[Variable]:
    return frozenset(map(Variable, algebra.variables_in(expression)))


@dataclass(frozen=True)
class QueryPattern:
    """A triple or path pattern. Its number says which of the query's it is, also after its variables are renamed."""

    subject: End
    path: Path | Variable
    object: End
    number: int = _UNNUMBERED

    @cached_property
    def variables(self) -> frozenset[Variable]:
        return frozenset(part for part in (self.subject, self.path, self.object) if isinstance(part, Variable))

    @cached_property
    def predicates(self) -> frozenset[Term] | None:
        """The predicates that it follows. None stands for all of them."""
        return algebra.predicates_of(replace(self, subject="<a:>", object="<a:>").as_algebra())

    @property
    def is_step(self) -> bool:
        """Whether it matches single statements, from their subject to their object."""
        return _is_step(self.path)

    @property
    def can_be_empty(self) -> bool:
        """Whether it also joins any node to itself, as `p*` does."""
        return not isinstance(self.path, Variable) and algebra.may_be_empty(self.path)

    def renamed(self, rename: Callable[[Variable], Variable]) -> "QueryPattern":
        subject, target = (rename(end) if isinstance(end, Variable) else end for end in (self.subject, self.object))
        path = rename(self.path) if isinstance(self.path, Variable) else self.path
        return QueryPattern(subject, path, target, self.number)

    def any_step(self) -> "QueryPattern":
        """A pattern from ?s to ?o that matches each statement which this one could follow."""
        path = algebra.AlternativePath(tuple(sorted(self.predicates))) if self.predicates else Variable("p")
        return QueryPattern(Variable("s"), path, Variable("o"))

    def as_algebra(self) -> algebra.Pattern:
        if isinstance(self.path, str | Variable):
            return algebra.Triple(self.subject, self.path, self.object)
        return algebra.PathPattern(self.subject, self.path, self.object)

    def __str__(self) -> str:
        return f"{term_text(self.subject)} {path_text(self.path)} {term_text(self.object)} ."


@dataclass(frozen=True)
class Facts:
    """What holds in every solution of some part of a query.

    Leaving out any fact only admits more solutions, which is what makes every step of the planner sound.
    """

    patterns: tuple[QueryPattern, ...] = ()
    tables: tuple[Values, ...] = ()  # Without UNDEF.
    filters: tuple[Expression, ...] = ()  # Without EXISTS, and without functions whose value changes.

    def __add__(self, other: "Facts") -> "Facts":
        return Facts(self.patterns + other.patterns, self.tables + other.tables, self.filters + other.filters)

    @cached_property
    def variables(self) -> frozenset[Variable]:
        """The variables that every solution binds."""
        return frozenset[Variable]().union(*map(_bound_by, self.patterns), *map(_bound_by, self.tables))

    def with_filters(self, filters: Iterable[Expression]) -> "Facts":
        """These facts, and those of the filters whose variables they bind."""
        return self + Facts(filters=tuple(test for test in filters if variables_of(test) <= self.variables))

    def sharing(self, kept: Collection[Variable], mark: str) -> "Facts":
        """These facts with all variables but `kept` renamed, so that they cannot meet others of the same name."""

        def rename(variable: Variable) -> Variable:
            return variable if variable in kept else Variable(variable.name + mark)

        return Facts(
            tuple(pattern.renamed(rename) for pattern in self.patterns),
            tuple(Values(tuple(map(rename, table.columns)), table.rows) for table in self.tables),
            tuple(_renamed(test, rename) for test in self.filters),
        )

    def only(self, is_kept: Callable[[QueryPattern], bool]) -> "Facts":
        """These facts without the other patterns, and without the filters on variables that only those bind."""
        kept = Facts(tuple(filter(is_kept, self.patterns)))
        return Facts(tuple(filter(kept.is_anchored, kept.patterns)), self.tables).with_filters(self.filters)

    def is_anchored(self, pattern: QueryPattern) -> bool:
        """Whether a pattern matches only certain nodes. An empty path does if another pattern says which."""
        others = (other for other in self.patterns if not other.can_be_empty)
        return not pattern.can_be_empty or any(pattern.variables & {other.subject, other.object} for other in others)

    def around(self, ends: Iterable[End]) -> "Facts":
        """The facts that are joined to the variables among these, nearest first."""
        reached = set(ends)
        found: dict[QueryPattern | Values, None] = {}
        parts: list[QueryPattern | Values] = [*self.tables, *self.patterns]
        while joined := [part for part in parts if _bound_by(part) & reached and part not in found]:
            found |= dict.fromkeys(joined)
            reached.update(*map(_bound_by, joined))
        patterns = tuple(part for part in found if isinstance(part, QueryPattern))
        tables = tuple(part for part in found if isinstance(part, Values))
        return Facts(patterns, tables).with_filters(filter(variables_of, self.filters))

    def islands(self) -> list["Facts"]:
        """The groups of facts that share no variable. Asking each alone avoids their product."""
        islands = [Facts((pattern,)) for pattern in self.patterns if not pattern.variables]
        left = self.variables
        while left:
            islands.append(self.around([min(left, key=str)]))
            left -= islands[-1].variables
        return islands

    def as_algebra(self) -> algebra.Pattern:
        members = [*self.tables, *(pattern.as_algebra() for pattern in self.patterns)]
        return algebra.filtered(algebra.join(dict.fromkeys(members)), dict.fromkeys(self.filters))

    def lines(self) -> list[str]:
        """These facts as lines of SPARQL."""
        filters = (f"FILTER ({expression_text(test)})" for test in self.filters)
        return list(dict.fromkeys([*map(values_text, self.tables), *map(str, self.patterns), *filters]))


@dataclass(frozen=True)
class JoinScope:
    """Patterns that are joined to each other. A match of one counts only in a solution of `facts`, which has them."""

    patterns: tuple[QueryPattern, ...]
    facts: Facts


def one_of(variable: Variable, terms: Iterable[Term]) -> Values:
    return Values((variable,), tuple((term,) for term in terms))


def _renamed(expression: Expression, rename: Callable[[Variable], Variable]) -> Expression:
    if isinstance(expression, algebra.Call):
        return algebra.Call(expression.function, tuple(_renamed(argument, rename) for argument in expression.arguments))
    return rename(expression) if isinstance(expression, Variable) else expression


def _bound_by(part: QueryPattern | Values) -> frozenset[Variable]:
    return part.variables if isinstance(part, QueryPattern) else frozenset(part.columns)


def _is_step(path: Path | Variable) -> bool:
    if isinstance(path, algebra.AlternativePath):
        return all(map(_is_step, path.options))
    return isinstance(path, str | Variable | algebra.NegatedPath)
