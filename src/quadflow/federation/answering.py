"""Answering a query from the datasets and from those live sources that it needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from quadflow.core.connections import Connections
from quadflow.core.messages import listing
from quadflow.datasets.version import Quads
from quadflow.federation.planner.analysis import Analysis, analyse
from quadflow.federation.planner.graph import QueryGraph
from quadflow.federation.report import Inquiry, QueryReport
from quadflow.federation.spec import LiveSourcesSpec
from quadflow.federation.things.pruning import live_patterns
from quadflow.federation.things.source import Things
from quadflow.sparql.algebra import Query
from quadflow.sparql.depth import room_to_recurse
from quadflow.sparql.engine.answers import Answer


@dataclass(frozen=True)
class FederatedQuery:
    query: Query
    user: str | None = None
    partial: bool = False
    explain: bool = False
    classes: Mapping[str, str] = field(default_factory=dict)  # Of the variables, if the query is a nodegroup's.


@dataclass(frozen=True)
class Federation:
    spec: LiveSourcesSpec
    project: Path
    connections: Connections
    sources: Sequence[Quads] = ()
    megabytes: int | None = None  # The memory that a query may take. By default most of what is free.

    @room_to_recurse()
    def ask(self, question: FederatedQuery) -> tuple[Answer | None, QueryReport]:
        """The answer, or None if the question is only to be explained, and what was planned and called for it."""
        analysis, graph = analyse(question.query), QueryGraph(self.sources, self.megabytes)
        inquiry = Inquiry(self.spec.deadline, question.partial or self.spec.partial, question.explain)
        if self.sources:
            inquiry.report.plan.append(f"Start from {listing(source.name for source in self.sources)}.")
        if self.spec.has_classes:
            self._call_generators_and_things(question, analysis, graph, inquiry)
        else:
            things = self.things(question.user, inquiry)
            things.contribute(things.describe(analysis, set(), graph), analysis, set(), graph)
        inquiry.report.plan.append("Answer the query, and drop the live statements.")
        return None if question.explain else graph.answer(question.query), inquiry.report

    def things(self, user: str | None, inquiry: Inquiry) -> Things:
        return Things(self.spec, self.project, self.connections, user, inquiry)

    def _call_generators_and_things(
        self, question: FederatedQuery, asked: Analysis, graph: QueryGraph, inquiry: Inquiry
    ) -> None:
        from quadflow.federation.classes.source import Classes  # Things alone start sooner without it.

        classes = Classes(self.spec, self.project, self.connections, self.sources, inquiry)
        analysis, unsettled = classes.prepare(asked, graph, question.classes)
        if not self.spec.has_things:
            classes.require_links()
            classes.contribute(graph)
            return
        things = self.things(question.user, inquiry)
        view = things.describe(analysis, unsettled, graph)
        # What seemed to be a generator's property may turn out to be a thing's.
        offered = {offer.predicate for offer in view.offers}
        analysis, unsettled = classes.prepare(asked, graph, question.classes, offered)
        classes.require_links()
        # One call to a generator can rule out many things, so it comes first unless their values are its input.
        if unsettled and classes.go_before(live_patterns(analysis.scopes, view)):
            classes.contribute(graph)
            if question.explain:
                inquiry.report.plan.append("What is generated may rule out some of the following.")
            things.contribute(view, analysis, unsettled if question.explain else set(), graph)
        else:
            things.contribute(view, analysis, unsettled, graph)
            classes.contribute(graph)
