"""Patterns and conditions that all hold together. Terms are spelled as in SPARQL."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace


def is_variable(term: str) -> bool:
    return term.startswith("?") and len(term) > 1


@dataclass(frozen=True)
class Pattern:
    number: int  # Its place in the query, which renaming its variables does not change.
    subject: str
    path: str
    object: str
    predicates: frozenset[str] | None  # None stands for all of them.
    is_step: bool = True  # Whether it matches single statements, from their subject to their object.
    can_be_empty: bool = False  # Whether it also joins any node to itself, as `p*` does.

    @property
    def variables(self) -> set[str]:
        return set(filter(is_variable, (self.subject, self.path, self.object)))

    def renamed(self, rename: Callable[[str], str]) -> "Pattern":
        return replace(self, subject=rename(self.subject), path=rename(self.path), object=rename(self.object))

    def __str__(self) -> str:
        return f"{self.subject} {self.path} {self.object} ."


@dataclass(frozen=True)
class Condition:
    """A FILTER or a VALUES block."""

    tokens: tuple[str, ...]

    @property
    def variables(self) -> set[str]:
        return set(filter(is_variable, self.tokens))

    def renamed(self, rename: Callable[[str], str]) -> "Condition":
        return Condition(tuple(map(rename, self.tokens)))

    def __str__(self) -> str:
        return " ".join(self.tokens)


@dataclass(frozen=True)
class Facts:
    """Leaving out any of them only admits more solutions, which is what makes every step of the planner sound."""

    patterns: tuple[Pattern, ...] = ()
    tables: tuple[Condition, ...] = ()
    filters: tuple[Condition, ...] = ()

    def __add__(self, other: "Facts") -> "Facts":
        return Facts(self.patterns + other.patterns, self.tables + other.tables, self.filters + other.filters)

    @property
    def variables(self) -> set[str]:
        """Those that every solution binds."""
        return set().union(*(own.variables for own in self.patterns), *(own.variables for own in self.tables))

    def sharing(self, kept: Collection[str], mark: str) -> "Facts":
        """With every other variable renamed, so that it cannot meet one of the same name."""

        def rename(term: str) -> str:
            return f"{term}{mark}" if is_variable(term) and term not in kept else term

        return Facts(
            tuple(own.renamed(rename) for own in self.patterns),
            tuple(own.renamed(rename) for own in self.tables),
            tuple(own.renamed(rename) for own in self.filters),
        )

    def only(self, is_kept: Callable[[Pattern], bool]) -> "Facts":
        """Without the other patterns, and without whatever speaks of a variable that only those bind."""
        kept = Facts(tuple(filter(is_kept, self.patterns)), self.tables)
        kept = replace(kept, patterns=tuple(own for own in kept.patterns if kept.is_anchored(own)))
        bound = kept.variables
        return replace(kept, filters=tuple(own for own in self.filters if own.variables <= bound))

    def is_anchored(self, pattern: Pattern) -> bool:
        """An empty path matches every node of the graph, unless another pattern says which."""
        others = (own for own in self.patterns if not own.can_be_empty)
        return not pattern.can_be_empty or any(pattern.variables & {own.subject, own.object} for own in others)

    def around(self, variables: Iterable[str]) -> "Facts":
        """Those that are joined to the variables, nearest first."""
        reached = set(variables)
        found: dict[Pattern | Condition, None] = {}
        parts: list[Pattern | Condition] = [*self.tables, *self.patterns]
        while joined := [own for own in parts if own not in found and own.variables & reached]:
            found |= dict.fromkeys(joined)
            reached.update(*(own.variables for own in joined))
        bound = reached & self.variables
        return Facts(
            tuple(own for own in found if isinstance(own, Pattern)),
            tuple(own for own in found if isinstance(own, Condition)),
            tuple(own for own in self.filters if own.variables and own.variables <= bound),
        )

    def islands(self) -> list["Facts"]:
        """The parts that share no variable. Asking each alone avoids their product."""
        islands = [Facts((own,)) for own in self.patterns if not own.variables]
        left = self.variables
        while left:
            islands.append(self.around([min(left)]))
            left -= islands[-1].variables
        return islands

    def lines(self) -> list[str]:
        return list(dict.fromkeys(map(str, (*self.tables, *self.patterns, *self.filters))))

    def __str__(self) -> str:
        return " ".join(self.lines())


@dataclass(frozen=True)
class Scope:
    """Patterns that are joined to each other. A match of one counts only in a solution of `facts`, which has them."""

    patterns: tuple[Pattern, ...]
    facts: Facts
