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
        return set().union(
            *(pattern.variables for pattern in self.patterns), *(table.variables for table in self.tables)
        )

    def sharing(self, kept: Collection[str], mark: str) -> "Facts":
        """With every other variable renamed, so that it cannot meet one of the same name."""

        def rename(term: str) -> str:
            return f"{term}{mark}" if is_variable(term) and term not in kept else term

        return Facts(
            tuple(pattern.renamed(rename) for pattern in self.patterns),
            tuple(table.renamed(rename) for table in self.tables),
            tuple(test.renamed(rename) for test in self.filters),
        )

    def only(self, is_kept: Callable[[Pattern], bool]) -> "Facts":
        """Without the other patterns, and without whatever speaks of a variable that only those bind."""
        kept = Facts(tuple(filter(is_kept, self.patterns)), self.tables)
        kept = replace(kept, patterns=tuple(pattern for pattern in kept.patterns if kept.is_anchored(pattern)))
        bound = kept.variables
        return replace(kept, filters=tuple(test for test in self.filters if test.variables <= bound))

    def is_anchored(self, pattern: Pattern) -> bool:
        """An empty path matches every node of the graph, unless another pattern says which."""
        others = (other for other in self.patterns if not other.can_be_empty)
        return not pattern.can_be_empty or any(pattern.variables & {other.subject, other.object} for other in others)

    def around(self, variables: Iterable[str]) -> "Facts":
        """Those that are joined to the variables, nearest first."""
        reached = set(variables)
        found: dict[Pattern | Condition, None] = {}
        parts: list[Pattern | Condition] = [*self.tables, *self.patterns]
        while joined := [part for part in parts if part not in found and part.variables & reached]:
            found |= dict.fromkeys(joined)
            reached.update(*(part.variables for part in joined))
        bound = reached & self.variables
        return Facts(
            tuple(part for part in found if isinstance(part, Pattern)),
            tuple(part for part in found if isinstance(part, Condition)),
            tuple(test for test in self.filters if test.variables and test.variables <= bound),
        )

    def islands(self) -> list["Facts"]:
        """The parts that share no variable. Asking each alone avoids their product."""
        islands = [Facts((pattern,)) for pattern in self.patterns if not pattern.variables]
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
