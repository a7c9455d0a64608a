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
SIDE_NAMES = ("source", "target")

Setting = str | bool | int | float
Settings = tuple[tuple[str, Setting], ...]
QuantityKind = Literal["number", "date", "dateTime", "place"]

_QUANTITY_KINDS: dict[str, QuantityKind] = {
    "num": "number",
    "numericEquality": "number",
    "lowerThan": "number",
    "greaterThan": "number",
    "date": "date",
    "dateTime": "dateTime",
    "wgs84": "place",
}


class Dialect(StrEnum):
    """Whose definitions of metrics, transforms and aggregators hold."""

    SIMILARITY = "similarity"  # Silk up to 2.4.
    DISTANCE = "distance"  # Silk 2.5.3.
    CURRENT = "current"  # Silk 3.
    NATIVE = "native"  # YAML: as Silk 3, but times follow the real calendar.

    @property
    def is_old(self) -> bool:
        return self in (Dialect.SIMILARITY, Dialect.DISTANCE)


class RuleNode(Struct, frozen=True):
    """A piece of a rule. Rules are stored with their datasets, so tags and field names are storage format."""


class Hop(RuleNode, frozen=True, tag="hop"):
    predicate: str  # An IRI, or the name of a column.
    backward: bool = False


class HasLanguage(RuleNode, frozen=True, tag="language"):
    tag: str
    negated: bool = False


class HasValue(RuleNode, frozen=True, tag="value"):
    predicate: str
    operator: str
    value: str
    is_number: bool = False  # Whether it compares numbers, whatever the datatype of the values.


class ValuePath(RuleNode, frozen=True, tag="path"):
    steps: tuple[Hop | HasLanguage | HasValue, ...] = ()


class TransformInput(RuleNode, frozen=True, tag="transform"):
    function: str
    inputs: "tuple[ValuePath | TransformInput, ...]"
    settings: Settings = ()


Input = ValuePath | TransformInput


class Quantity(Struct, frozen=True):
    """An input whose values are compared as numbers, times or places, and so may be spelled in several ways."""

    input: Input
    kind: QuantityKind


class ValueComparison(RuleNode, frozen=True, tag="compare"):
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
        """The comparison with only those fields that the distance depends on."""
        return ValueComparison(self.metric, self.inputs, 0.0, self.settings, flipped=self.flipped)

    @property
    def has_constants(self) -> bool:
        """Whether the rule itself supplies some of the values, so that an empty one is meant."""
        return any(map(_has_constants, self.inputs))

    def quantity(self, side: int) -> Quantity | None:
        kind = _QUANTITY_KINDS.get(self.metric)
        return Quantity(self.inputs[side], kind) if kind else None


class Aggregation(RuleNode, frozen=True, tag="aggregate"):
    function: str
    children: "tuple[ValueComparison | Aggregation, ...]"
    settings: Settings = ()
    weight: int = 1
    required: bool = False


Operator = ValueComparison | Aggregation


class LinkRule(Struct, frozen=True):
    root: Operator
    dialect: Dialect
    # The threshold, if any. With one, scores are similarities from 0 to 1.
    # Without, they go from -1 to 1, and 0 links.
    similarity: float | None = None

    @property
    def threshold(self) -> float:
        return self.similarity or 0.0

    @property
    def floor(self) -> float:
        return -1.0 if self.similarity is None else 0.0

    @property
    def is_local(self) -> bool:
        """Whether a pair's score depends only on its own two entities. TF-IDF weighs words by all."""
        return all(compare.metric != "tfidf" for compare in self.comparisons())

    def comparisons(self) -> list[ValueComparison]:
        return list(dict.fromkeys(_comparisons(self.root)))

    def paths(self, side: int) -> list[ValuePath]:
        return list(dict.fromkeys(path for compare in self.comparisons() for path in paths_in(compare.inputs[side])))

    def quantities(self, side: int) -> list[Quantity]:
        return list(dict.fromkeys(filter(None, (compare.quantity(side) for compare in self.comparisons()))))


FieldKind = Literal["text", "number", "date", "place"]
Weights = dict[str, float]  # By the name of a feature.


class ComparedField(Struct, frozen=True):
    """What says the same of a source and of a target. The values of several paths are joined."""

    paths: tuple[tuple[ValuePath, ...], tuple[ValuePath, ...]]
    kind: FieldKind
    importance: float  # In the similarity of whole records, beside that of the other fields.
    weights: Weights = {}


class LearnedRule(Struct, frozen=True):
    """The model of `rule: auto`. A pair's log odds are its weighted features, its lead over rivals, and the bias."""

    fields: tuple[ComparedField, ...]
    # For each side, the paths that are in no field. They count only as part of the whole record.
    others: tuple[tuple[ValuePath, ...], tuple[ValuePath, ...]] = ((), ())
    by_sound: bool = False  # Whether letters that sound alike are taken as one, as across scripts.
    record: Weights = {}
    lead: float = 0  # A lead over the best rival counts less and less beyond this much. At 0, rivals do not count.
    stranger: float = 0  # The weighted features of an unrelated pair, which stands in where there is no rival.
    bias: float = 0

    @property
    def threshold(self) -> float:
        """Pairs that are less likely than this are not worth a look."""
        return 0.05

    @property
    def has_weights(self) -> bool:
        """Without any, it only says what to compare, and they are still to be learned."""
        return bool(self.record) or any(field.weights for field in self.fields)

    def paths(self, side: int) -> list[ValuePath]:
        return list(dict.fromkeys([*(path for field in self.fields for path in field.paths[side]), *self.others[side]]))

    def quantities(self, side: int) -> list[Quantity]:
        """None, since numbers and dates are respelled in the values themselves."""
        return []


Rule = LinkRule | LearnedRule


class Selection(Struct, frozen=True):
    """Which of the pairs at or above the threshold become links."""

    predicate: str = SAME_AS
    inverse: str | None = None
    accept: float | None = None  # Lower scores wait for a verdict.
    limit: int | None = None
    unambiguous: bool = False
    one_to_one: bool = False
    no_self_links: bool = False
    within: bool = False  # Both sides are the same entities.

    @property
    def matches_groups(self) -> bool:
        """Whether links are handed out among groups of twins. An unambiguous source needs its pairs one by one."""
        return self.one_to_one and not self.unambiguous


def _comparisons(operator: Operator) -> Iterator[ValueComparison]:
    if isinstance(operator, ValueComparison):
        yield operator
    else:
        for child in operator.children:
            yield from _comparisons(child)


def _has_constants(input: Input) -> bool:
    if isinstance(input, ValuePath):
        return False
    # `count` gives 0 for nothing, so it too has a value for every entity.
    is_constant = input.function in ("constant", "constantUri", "defaultValue", "count")
    return is_constant or any(map(_has_constants, input.inputs))


def paths_in(input: Input) -> Iterator[ValuePath]:
    if isinstance(input, ValuePath):
        yield input
    else:
        for inner in input.inputs:
            yield from paths_in(inner)


def settings_of(node: TransformInput | ValueComparison | Aggregation) -> dict[str, Any]:
    return dict(node.settings)


def _no_options() -> ReadOptions:
    return ReadOptions.model_validate({})


@dataclass(frozen=True)
class DatasetSource:
    name: str
    graph: str | None = None
    options: ReadOptions = field(default_factory=_no_options)


@dataclass(frozen=True)
class LocalFileSource:
    """An RDF file, a table, or an archive with one of them."""

    name: str
    file: Path
    options: ReadOptions
    graph: str | None = None
    base: str | None = None  # Of relative IRIs in RDF.
    node: str | None = None  # For a table: the template of a row's IRI. `{$index}` counts rows from 0.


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
    options: ReadOptions = field(default_factory=_no_options)


Source = DatasetSource | LocalFileSource | EndpointSource


@dataclass(frozen=True)
class SourceChanges:
    """What a YAML spec changes about a Silk file's source without replacing it."""

    options: ReadOptions  # Only the keys that were set count.
    graph: str | None = None
    lookup: bool | None = None
    page_size: int | None = None
    base: str | None = None
    node: str | None = None


@dataclass(frozen=True)
class LinkSide:
    name: str
    source: Source
    variable: str = "entity"
    restriction: str = ""  # A piece of a WHERE clause that binds the variable.
    classes: tuple[str, ...] = ()  # Those that a YAML spec lists. The restriction includes them.
    naming: Input | None = None  # What gives the entities their IRIs, if they are not those of the source.

    @property
    def counted_classes(self) -> tuple[str, ...]:
        """The classes whose members need a count of their own, because the side's size would hide an empty one."""
        return self.classes if len(self.classes) > 1 else ()

    def definition(self) -> list[object]:
        """What the source is asked for, as plain values for a fingerprint. Logins and pacing are no part of it."""
        match source := self.source:
            case DatasetSource():
                place: list[object] = ["dataset", source.name]
            case LocalFileSource():
                place = ["file", source.name, source.base, source.node]
            case EndpointSource():
                place = ["endpoint", source.url, source.connection, source.entities, source.lookup]
        naming = [self.naming] if self.naming else []
        return [*place, source.graph, source.options, self.variable, self.restriction, *naming]

    @property
    def node(self) -> str | None:
        """The template of the entities' IRIs, if the side is a table."""
        return self.source.node if isinstance(self.source, LocalFileSource) else None


@dataclass(frozen=True)
class LinkOutput:
    """A file of the pairs that score at least `low` and less than `high`."""

    file: str
    format: Literal["ntriples", "alignment"]
    low: float | None = None
    high: float | None = None
    band: str | None = None  # If given, it holds the pairs of this band whatever they score.


@dataclass(frozen=True)
class Linkage:
    """One `Interlink`, or one YAML spec."""

    name: str
    sides: tuple[LinkSide, LinkSide]
    rule: Rule | None  # None asks for one to be learned.
    selection: Selection
    prefixes: dict[str, str]
    outputs: tuple[LinkOutput, ...] = ()
    notes: tuple[str, ...] = ()
    on_error: Literal["fail", "skip"] | None = None  # For values that a metric cannot read.
