"""Reading both sides of a linkage."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from quadflow.core.connections import Connections
from quadflow.core.files import digest_of, nearby
from quadflow.core.parallel import ordered_map
from quadflow.core.progress import Progress
from quadflow.core.text import EncodingError
from quadflow.datasets.version import Quads
from quadflow.errors import DataError, QuadflowError
from quadflow.linking.engine.conditions import equal_keys
from quadflow.linking.engine.transforms import evaluate
from quadflow.linking.entities import Entities
from quadflow.linking.model import (
    SIDE_NAMES,
    SIDES,
    SOURCE,
    DatasetSource,
    Dialect,
    EndpointSource,
    Linkage,
    LinkRule,
    LinkSide,
    LocalFileSource,
    ValuePath,
    paths_in,
)
from quadflow.linking.sources.conventions import refuse_rounded_ids, with_quantities
from quadflow.linking.sources.graphs import GraphReader, dataset_quads, file_quads
from quadflow.linking.sources.tables import TableReader
from quadflow.rdf.contexts import Contexts

if TYPE_CHECKING:
    from quadflow.linking.sources.endpoints import EndpointReader
    from quadflow.remote.hosts import AllowedHosts

# An endpoint with more entities than this is asked only for the other side's keys, if that can miss no link.
LARGE_ENDPOINT = 500_000


@dataclass(frozen=True)
class SideReader:
    """Reads sides from the project's datasets and files, and from endpoints."""

    root: Path
    datasets: Callable[[str], Quads]
    connections: Connections
    progress: Progress
    deadline: float = math.inf  # For endpoints, by `time.monotonic`.
    hosts: "AllowedHosts | None" = None  # If given, the only ones that an address in a spec may lead to.

    def read(self, linkage: Linkage, rule: LinkRule, judged: pl.DataFrame | None = None) -> tuple[Entities, Entities]:
        """`judged` has the `source` and `target` of pairs with a verdict, whose entities count whatever their keys."""
        if linkage.selection.within:
            both = self._whole(linkage, rule, *SIDES)
            return both, both
        for role in reversed(SIDES):
            if found := self._by_keys(linkage, rule, role, judged):
                return found
        source, target = ordered_map(partial(self._whole, linkage, rule), SIDES)
        return source, target

    def digest(self, side: LinkSide) -> list[str] | None:
        """Digests that change whenever the side's file does, if it has one."""
        if not isinstance(source := side.source, LocalFileSource):
            return None
        return [digest_of(_existing(source).file), *self._contexts(source).digests().values()]

    def reader(self, side: LinkSide, prefixes: dict[str, str]) -> "GraphReader | TableReader | EndpointReader":
        match source := side.source:
            case DatasetSource():
                return GraphReader(side, prefixes, partial(dataset_quads, self.datasets(source.name)), source.graph)
            case LocalFileSource(node=str(node)):
                return TableReader(_existing(source), node)
            case LocalFileSource():
                frames = partial(file_quads, _existing(source), self._contexts(source))
                return GraphReader(side, prefixes, lambda _: frames(), source.graph)
        return self._endpoint_reader(side, source, prefixes)

    def _contexts(self, source: LocalFileSource) -> Contexts:
        return Contexts(self.root, source.options.contexts)

    def _endpoint_reader(self, side: LinkSide, source: EndpointSource, prefixes: dict[str, str]) -> "EndpointReader":
        from quadflow.linking.sources.endpoints import EndpointReader, open_endpoint  # HTTP is slow to import.

        endpoint = open_endpoint(source, self.connections, self.deadline, self.hosts)
        return EndpointReader(side, source, prefixes, endpoint, self.progress)

    def _whole(self, linkage: Linkage, rule: LinkRule, *roles: int) -> Entities:
        """All the entities of one side, which has both roles if links are found within it."""
        side = linkage.sides[roles[0]]
        paths = list(dict.fromkeys(path for role in roles for path in rule.paths(role)))
        if side.naming is None:
            return self._read(linkage, rule, roles, paths)
        entities = self._read(linkage, rule, roles, list(dict.fromkeys([*paths, *paths_in(side.naming)])))
        names = evaluate(side.naming, entities, rule.dialect)
        return replace(entities, values={path: entities.values[path] for path in paths}).renamed(names)

    def _read(self, linkage: Linkage, rule: LinkRule, roles: Sequence[int], paths: list[ValuePath]) -> Entities:
        side = linkage.sides[roles[0]]
        reader = self.reader(side, linkage.prefixes)
        try:
            if not isinstance(reader, TableReader):
                return with_quantities(without_null_values(reader.read(paths), side), side, rule, roles)
            table = reader.read_table(paths)
        except EncodingError as error:
            if rule.dialect == Dialect.NATIVE:
                raise
            raise DataError(
                f"{error.finding} Name its encoding, such as windows-1252, in the Param `charset` of its DataSource, "
                "or as `encoding` under `sources`."
            ) from None
        refuse_rounded_ids(table, side, rule, roles)
        return with_quantities(table.entities, side, rule, roles, table)

    def _by_keys(
        self, linkage: Linkage, rule: LinkRule, role: int, judged: pl.DataFrame | None
    ) -> tuple[Entities, Entities] | None:
        """Both sides, if the one in this role is an endpoint that is best asked only for the other's keys."""
        side, other = linkage.sides[role], linkage.sides[1 - role]
        if not isinstance(side.source, EndpointSource) or side.source.lookup is False or side.naming:
            return None
        from quadflow.linking.sources.endpoints import can_look_up

        is_asked = bool(side.source.lookup)
        comparisons = equal_keys(rule, lambda compare: can_look_up(compare.inputs[role], is_asked=is_asked))
        if is_asked and not comparisons:
            raise QuadflowError(
                f"Looking {side.name} up by keys could miss links. It needs a rule without tfidf under which every "
                "link has equal values of a path that the endpoint holds as they are, but for letter case."
            )
        is_other_preferred = isinstance(other.source, EndpointSource) and other.source.lookup and not is_asked
        reader = self._endpoint_reader(side, side.source, linkage.prefixes)
        if not comparisons or is_other_preferred or not (is_asked or reader.size() > LARGE_ENDPOINT):
            return None
        known = self._whole(linkage, rule, 1 - role)
        keys = [(c.inputs[role], evaluate(c.inputs[1 - role], known, rule.dialect)["v"]) for c in comparisons]
        self.progress.note(f"Looking up {sum(values.n_unique() for _, values in keys):,} keys in {side.name}")
        if judged is not None:
            keys.append((ValuePath(), judged[SIDE_NAMES[role]]))
        found = with_quantities(without_null_values(reader.look_up(keys, rule.paths(role)), side), side, rule, [role])
        return (found, known) if role == SOURCE else (known, found)


def without_null_values(entities: Entities, side: LinkSide) -> Entities:
    if not (unwanted := side.source.options.null_values):
        return entities
    values = {path: rows.filter(~pl.col("v").is_in(unwanted)) for path, rows in entities.values.items()}
    return replace(entities, values=values)


def _existing(source: LocalFileSource) -> LocalFileSource:
    if not source.file.is_file():
        raise DataError(f"There is no file {source.name} (looked for {source.file}).{nearby(source.file)}")
    return source
