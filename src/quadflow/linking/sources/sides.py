"""Reading both sides of a linkage."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from quadflow.core.connections import Connections
from quadflow.core.files import digest_of, nearby
from quadflow.core.parallel import ordered_map
from quadflow.core.progress import Progress
from quadflow.datasets.version import Quads
from quadflow.errors import DataError, QuadflowError
from quadflow.linking.engine.conditions import equal_keys
from quadflow.linking.engine.transforms import evaluate
from quadflow.linking.model import (
    SIDES,
    DatasetSource,
    EndpointSource,
    Linkage,
    LinkRule,
    LinkSide,
    RdfSource,
    TableSource,
)
from quadflow.linking.sources.conventions import respelled
from quadflow.linking.sources.entities import Entities
from quadflow.linking.sources.graphs import GraphReader, file_quads
from quadflow.linking.sources.tables import TableReader
from quadflow.rdf.spelling import QUAD_COLUMNS

if TYPE_CHECKING:
    from quadflow.linking.sources.endpoints import EndpointReader

F = TypeVar("F", bound=RdfSource | TableSource)

# An endpoint with more entities than this is asked only for the other side's keys, if that can miss no link.
LARGE_ENDPOINT = 500_000


@dataclass(frozen=True)
class Sources:
    datasets: Callable[[str], Quads]
    connections: Connections
    progress: Progress
    deadline: float = math.inf

    def reader(self, side: LinkSide, prefixes: dict[str, str]) -> "GraphReader | TableReader | EndpointReader":
        match source := side.source:
            case DatasetSource():
                return GraphReader(
                    side, prefixes, partial(self.datasets(source.name).frames, QUAD_COLUMNS), source.graph
                )
            case RdfSource():
                return GraphReader(side, prefixes, partial(file_quads, _existing(source)), source.graph)
            case TableSource():
                _existing(source)
                return TableReader(source)
        return self.endpoint(side, source, prefixes)

    def endpoint(self, side: LinkSide, source: EndpointSource, prefixes: dict[str, str]) -> "EndpointReader":
        from quadflow.linking.sources.endpoints import EndpointReader, open_endpoint  # HTTP is slow to import.

        endpoint = open_endpoint(source, self.connections, self.deadline)
        return EndpointReader(side, source, prefixes, endpoint, self.progress)

    def digest(self, side: LinkSide) -> str | None:
        """Changes whenever the side's data does. An endpoint has none: it must be read."""
        match source := side.source:
            case DatasetSource():
                return self.datasets(source.name).data_id
            case RdfSource() | TableSource():
                return digest_of(_existing(source).file)
        return None

    def read(self, linkage: Linkage, rule: LinkRule) -> tuple[Entities, Entities]:
        if linkage.selection.within:
            both = self._whole(linkage, rule, *SIDES)
            return both, both
        for side in reversed(SIDES):
            if found := self._by_keys(linkage, rule, side):
                return found
        source, target = ordered_map(partial(self._whole, linkage, rule), SIDES)
        return source, target

    def _whole(self, linkage: Linkage, rule: LinkRule, *sides: int) -> Entities:
        """One side, or both if they are the same."""
        own, paths = linkage.sides[sides[0]], dict.fromkeys(path for side in sides for path in rule.paths(side))
        reader = self.reader(own, linkage.prefixes)
        if not isinstance(reader, TableReader):
            return reader.read(list(paths))
        iris, columns = reader.rows(list(paths))
        return Entities.of(iris, respelled(columns, reader.source, rule, sides))

    def _by_keys(self, linkage: Linkage, rule: LinkRule, side: int) -> tuple[Entities, Entities] | None:
        own, other = linkage.sides[side], linkage.sides[1 - side]
        if not isinstance(own.source, EndpointSource) or own.source.lookup is False:
            return None
        from quadflow.linking.sources.endpoints import can_look_up

        is_asked = bool(own.source.lookup)
        comparisons = equal_keys(rule, lambda compare: can_look_up(compare.inputs[side], is_asked=is_asked))
        if own.source.lookup and not comparisons:
            raise QuadflowError(
                f"Looking {own.name} up by keys could miss links. It needs a rule without tfidf under which every link "
                "has equal values of a path that the endpoint holds as they are, but for letter case."
            )
        is_other_preferred = isinstance(other.source, EndpointSource) and other.source.lookup and not own.source.lookup
        reader = self.endpoint(own, own.source, linkage.prefixes)
        if not comparisons or is_other_preferred or not (own.source.lookup or reader.size() > LARGE_ENDPOINT):
            return None
        known = self._whole(linkage, rule, 1 - side)
        keys = [(c.inputs[side], evaluate(c.inputs[1 - side], known, rule.dialect)["v"]) for c in comparisons]
        self.progress.note(f"Looking up {sum(values.n_unique() for _, values in keys):,} keys in {own.name}")
        found = reader.look_up(keys, rule.paths(side))
        return (known, found) if side else (found, known)


def _existing(source: F) -> F:
    if not source.file.is_file():
        raise DataError(f"There is no file {source.name} (looked for {source.file}).{nearby(source.file)}")
    return source
