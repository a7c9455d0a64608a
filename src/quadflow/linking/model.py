"""What every dialect of link specs is read into."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from quadflow.rdf.vocabulary import OWL
from quadflow.records.options import ReadOptions

SAME_AS = f"{OWL}sameAs"
SOURCE, TARGET = SIDES = (0, 1)

Setting = str | bool | int | float
Settings = tuple[tuple[str, Setting], ...]


class Dialect(StrEnum):
    """Whose definitions of metrics, transforms and aggregators hold."""

    SIMILARITY = "similarity"  # Silk up to 2.4.
    DISTANCE = "distance"  # Silk 2.5.3.
    CURRENT = "current"  # Silk 3.
    NATIVE = "native"  # YAML: as Silk 3, but times follow the real calendar.

    @property
    def is_old(self) -> bool:
        return self in (Dialect.SIMILARITY, Dialect.DISTANCE)


class RuleNode(Struct, frozen=True, tag=True):
    pass


class Hop(RuleNode, frozen=True):
    predicate: str  # An IRI, or the name of a column.
    backward: bool = False


class HasLanguage(RuleNode, frozen=True):
    tag: str
    negated: bool = False


class HasValue(RuleNode, frozen=True):
    predicate: str
    operator: str
    value: str | float


class ValuePath(RuleNode, frozen=True, tag="Path"):
    steps: tuple[Hop | HasLanguage | HasValue, ...] = ()


class TransformInput(RuleNode, frozen=True, tag="Transform"):
    function: str
    inputs: "tuple[ValuePath | TransformInput, ...]"
    settings: Settings = ()


Input = ValuePath | TransformInput


class ValueComparison(RuleNode, frozen=True, tag="Compare"):
    metric: str
    inputs: tuple[Input, Input]  # Of the source, and of the target.
    # With similarities, the distance that scores 0. With distances, the largest that still links.
    reach: float
    settings: Settings = ()
    curve: Literal["linear", "logistic", "step"] = "linear"
    weight: int = 1
    required: bool = False
    flipped: bool = False  # The target's values are the metric's first operand.

    @property
    def unscored(self) -> "ValueComparison":
        """Only what the distance depends on."""
        return ValueComparison(self.metric, self.inputs, 0.0, self.settings, flipped=self.flipped)


class Aggregation(RuleNode, frozen=True, tag="Aggregate"):
    function: str
    children: "tuple[ValueComparison | Aggregation, ...]"
    settings: Settings = ()
    weight: int = 1
    required: bool = False


Operator = ValueComparison | Aggregation


class LinkRule(RuleNode, frozen=True, tag="Rule"):
    root: Operator
    dialect: Dialect
    # With one, scores are similarities from 0 to 1. Without, they go from -1 to 1, and 0 links.
    similarity: float | None = None

    @property
    def threshold(self) -> float:
        return self.similarity or 0.0

    @property
    def floor(self) -> float:
        return -1.0 if self.similarity is None else 0.0

    def comparisons(self) -> list[ValueComparison]:
        return list(dict.fromkeys(_comparisons(self.root)))

    def paths(self, side: int) -> list[ValuePath]:
        return list(dict.fromkeys(path for compare in self.comparisons() for path in paths_in(compare.inputs[side])))


class Selection(RuleNode, frozen=True):
    """Which of the pairs at or above the threshold become links."""

    predicate: str = SAME_AS
    inverse: str | None = None
    accept: float | None = None  # Lower scores wait for a verdict.
    limit: int | None = None
    unambiguous: bool = False
    one_to_one: bool = False
    no_self_links: bool = False
    within: bool = False  # Both sides are the same entities.


def _comparisons(operator: Operator) -> Iterator[ValueComparison]:
    if isinstance(operator, ValueComparison):
        yield operator
    else:
        for child in operator.children:
            yield from _comparisons(child)


def paths_in(input: Input) -> Iterator[ValuePath]:
    if isinstance(input, ValuePath):
        yield input
    else:
        for inner in input.inputs:
            yield from paths_in(inner)


def settings_of(node: TransformInput | ValueComparison | Aggregation) -> dict[str, Any]:
    return dict(node.settings)


@dataclass(frozen=True)
class DatasetSource:
    name: str
    graph: str | None = None


@dataclass(frozen=True)
class RdfSource:
    name: str
    file: Path
    syntax: str
    graph: str | None = None
    encoding: str = "utf-8"


@dataclass(frozen=True)
class TableSource:
    name: str
    file: Path
    format: str
    node: str  # The template of a row's IRI. `{$index}` counts rows from 0.
    options: ReadOptions
    columns: tuple[str, ...] = ()  # Only for a file without a header.


@dataclass(frozen=True)
class EndpointSource:
    url: str | None = field(default=None, repr=False)
    connection: str | None = None
    graph: str | None = None
    login: str | None = field(default=None, repr=False)
    password: str | None = field(default=None, repr=False)
    page_size: int = 10_000
    pause_seconds: float = 0
    retries: int = 3
    retry_seconds: float = 1
    entities: tuple[str, ...] = ()  # If given, only these.
    lookup: bool | None = None  # By default, if the endpoint is large and the rule allows it.


Source = DatasetSource | RdfSource | TableSource | EndpointSource


@dataclass(frozen=True)
class LinkSide:
    name: str
    source: Source
    variable: str = "entity"
    restriction: str = ""  # A piece of a WHERE clause that binds the variable.


@dataclass(frozen=True)
class Output:
    file: str
    format: Literal["ntriples", "alignment"]
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Linkage:
    """One `Interlink`, or one YAML spec."""

    name: str
    sides: tuple[LinkSide, LinkSide]
    rule: LinkRule | None  # None asks for one to be chosen.
    selection: Selection
    prefixes: dict[str, str]
    outputs: tuple[Output, ...] = ()
    notes: tuple[str, ...] = ()
