"""Which entities and values a link was scored on, and who accepted it."""

from collections.abc import Iterator
from functools import cached_property

import polars as pl

from quadflow.core.files import digest_of
from quadflow.core.redaction import redacted
from quadflow.datasets.version import Quads, details_in
from quadflow.kinds.link.compile import linkages
from quadflow.kinds.link.spec import LinkSpec
from quadflow.linking.findings import LinkageState
from quadflow.linking.model import (
    SIDES,
    DatasetSource,
    EndpointSource,
    HasLanguage,
    Hop,
    Linkage,
    LinkSide,
    ValuePath,
)
from quadflow.linking.sources.tables import TableReader
from quadflow.runtime.why.explainer import Explainer
from quadflow.runtime.why.model import Origin, Place, Reason, Source, Statement
from quadflow.sparql.engine.sources import FrameSource, read
from quadflow.sparql.engine.support import Support, rows_of
from quadflow.sparql.parser import parse_pattern


class LinkExplainer(Explainer[LinkSpec]):
    @cached_property
    def _linkages(self) -> dict[str, Linkage]:
        found = linkages(self.spec.model, self.spec.document, self.workspace.settings.project)
        return {linkage.name: linkage for linkage in found}

    def reasons(self, origin: Origin) -> Iterator[Reason]:
        subject, predicate, value = (term[1:-1] for term in origin.statement.terms)
        for part, state in details_in(self.version.parts, LinkageState).items():
            if part not in origin.parts:
                continue
            links = self.version.storage.get_frame(state.links).filter(band="accepted")
            pairs = links.filter(source=subject, target=value)
            if predicate != state.selection.predicate or pairs.is_empty():  # It is the inverse of a link.
                pairs = links.filter(source=value, target=subject)
            for pair in pairs.iter_rows(named=True):
                how = "a verdict, at" if pair["verdict"] else "the rule, with"
                silk = self.spec.model.silk
                reason = Reason(
                    f"linked by {how} a score of {pair['score']:.3g}", Place(silk) if silk else self.place("rule")
                )
                for role, entity in zip(SIDES, (pair["source"], pair["target"]), strict=True):
                    if linkage := self._linkages.get(part):
                        self._add_entity(origin, reason, linkage, state, role, entity)
                yield reason

    def _add_entity(
        self, origin: Origin, reason: Reason, linkage: Linkage, state: LinkageState, role: int, entity: str
    ) -> None:
        side = linkage.sides[role]
        source = side.source
        if isinstance(source, DatasetSource):
            dataset = self.read(source.name)
            statements = self._membership(side, dataset, f"<{entity}>", linkage.prefixes)
            for path in state.scoring.paths(role):
                statements += _along(path, dataset, f"<{entity}>", source.graph and f"<{source.graph}>")
            reason.premises += [Origin(statement, source.name) for statement in dict.fromkeys(statements)]
        elif isinstance(source, EndpointSource):
            reason.sources.append(Source(redacted(source.url or source.connection or "")))
        elif not (state.digests and source.file.is_file() and state.digests[role][0] == digest_of(source.file)):
            reason.sources.append(Source(source.name))
            verb = "has" if state.digests else "may have"
            origin.warnings.append(f"{source.name} {verb} changed since, so the entity's place in it cannot be told.")
        elif source.node and not side.naming:
            unit, numbers = TableReader(source, source.node).rows_of(entity)
            reason.sources.append(Source(source.name, unit, tuple(numbers[: self.most]), len(numbers[self.most :])))
        else:
            reason.sources.append(Source(source.name))

    def _membership(self, side: LinkSide, dataset: Quads, entity: str, prefixes: dict[str, str]) -> list[Statement]:
        """The statements by which the entity meets its side's restriction."""
        if not side.restriction.strip():
            return []
        graph = side.source.graph and f"<{side.source.graph}>"
        support = Support([FrameSource(read(dataset.scan().filter(g=graph))) if graph else dataset], self.most)
        pattern = parse_pattern(side.restriction, prefixes)
        for solution in rows_of(support.matching(pattern, {side.variable: entity}).head(1)):
            support.add(pattern, solution)
        return [
            Statement(subject, predicate, value, named or graph) for subject, predicate, value, named in support.quads
        ]


def _along(path: ValuePath, dataset: Quads, entity: str, graph: str | None) -> Iterator[Statement]:
    """The statements that a path reads from an entity on, those that its filters test included."""
    nodes = [entity]
    for step in path.steps:
        if isinstance(step, HasLanguage):
            continue
        near, far = "os" if isinstance(step, Hop) and step.backward else "so"
        scan = dataset.scan([f"<{step.predicate}>"]).filter(pl.col(near).is_in(nodes))
        rows = read((scan.filter(g=graph) if graph else scan).select("s", "p", "o").unique().sort("s", "o"))
        yield from (Statement(subject, predicate, value, graph) for subject, predicate, value in rows.iter_rows())
        if isinstance(step, Hop):
            nodes = rows[far].to_list()
