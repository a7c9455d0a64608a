"""The answer to `why`, as plain data. Terms are in N-Triples spelling."""

from collections.abc import Iterator
from dataclasses import dataclass, field


@dataclass(frozen=True, order=True)
class Statement:
    subject: str
    predicate: str
    object: str
    graph: str | None = field(default=None, compare=False)  # Set where it matters which graph states it.

    @property
    def terms(self) -> tuple[str, str, str]:
        return self.subject, self.predicate, self.object


@dataclass(frozen=True)
class Place:
    """Where a rule stands in the project, as the file is now."""

    file: str
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


@dataclass(frozen=True)
class Source:
    """Input from outside the datasets."""

    name: str  # A file, an address or a query.
    unit: str = ""  # What `numbers` count, such as "row".
    numbers: tuple[int, ...] = ()
    more: int = 0  # How many further rows there are.
    repository: str | None = None
    commit: str | None = None


@dataclass
class Reason:
    """One way in which a spec made a statement."""

    text: str
    rule: Place | None = None
    details: list[str] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    premises: list["Origin"] = field(default_factory=list)  # The statements that it was made from.
    more: int = 0  # How many further premises there are at least.


@dataclass
class Origin:
    """A statement in one version of a dataset, with the reasons for it."""

    statement: Statement
    dataset: str
    version: int | None = None
    current_version: int | None = None  # Set if the dataset has changed since `version`.
    kind: str = ""
    parts: list[str] = field(default_factory=list)
    graphs: list[str] = field(default_factory=list)  # The named ones.
    reasons: list[Reason] = field(default_factory=list)
    more: int = 0  # How many further reasons there are at least.
    warnings: list[str] = field(default_factory=list)  # What has changed since, or cannot be told.
    is_repeated: bool = False  # Its reasons are with another origin of the same statement and version.
    is_cut_off: bool = False  # It was not followed, because of the limit.

    @property
    def key(self) -> tuple[object, ...]:
        return self.statement, self.statement.graph, self.dataset, self.version

    def walk(self) -> Iterator["Origin"]:
        """This origin and all below it."""
        pending = [self]
        while pending:
            yield (origin := pending.pop())
            pending += reversed([premise for reason in origin.reasons for premise in reason.premises])


@dataclass(frozen=True)
class NearMiss:
    statement: Statement
    dataset: str
