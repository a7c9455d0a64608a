"""Answering a query from the datasets and from those live sources that it needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from quadflow.connections import Connections
from quadflow.datasets.version import Quads
from quadflow.errors import UsageError, listing
from quadflow.kinds.federation.planner.analysis import Analysis, analyse
from quadflow.kinds.federation.planner.graph import QueryGraph
from quadflow.kinds.federation.report import Report, Run
from quadflow.kinds.federation.spec import FederationSpec
from quadflow.kinds.federation.things.source import Things
from quadflow.query.checks import check_query
from quadflow.query.evaluation import Query
from quadflow.query.local import Answer


@dataclass(frozen=True)
class Question:
    query: Query
    user: str | None = None
    partial: bool = False
    explain: bool = False
    classes: Mapping[str, str] = field(default_factory=dict)  # Of the variables, if the query is a nodegroup's.


@dataclass(frozen=True)
class Federation:
    spec: FederationSpec
    project: Path
    connections: Connections
    sources: Sequence[Quads] = ()

    def ask(self, question: Question) -> tuple[Answer | None, Report]:
        """A question that is only to be explained has no answer."""
        query, spec = question.query, self.spec
        analysis = analysed(query)
        run = Run(spec.deadline, question.partial or spec.partial, question.explain)
        graph = QueryGraph(
            self.sources, named_graphs=analysis.names_graphs or bool(query.options.keys() - {"prefixes"})
        )
        graph.need(analysis.predicates)
        if self.sources:
            run.report.plan.append(f"Load what the query can touch of {listing(own.name for own in self.sources)}.")
        classes, unsettled = None, set[int]()
        if spec.classes or spec.fdc:
            from quadflow.kinds.federation.classes.source import Classes  # Things alone start sooner without it.

            classes = Classes(spec, self.project, self.connections, self.sources, run)
            scopes, unsettled = classes.prepare(analysis, graph, question.classes)
            analysis = replace(analysis, scopes=(*analysis.scopes, *scopes))
            graph.need(analysis.predicates)
        # Things come first, so that their values can be a generator's input.
        if spec.things or spec.discovery:
            run.report.plan += [f"Nothing is pruned, since {analysis.unprunable}."] * bool(analysis.unprunable)
            self.things(question.user, run).contribute(analysis.scopes, unsettled, graph, analysis.predicates)
        if classes:
            classes.contribute(graph)
        run.report.plan.append("Answer the query, and drop the graph.")
        try:
            return None if question.explain else graph.store.query(query.text, **query.options), run.report
        except RuntimeError as error:
            raise UsageError(f"The query cannot be answered: {error}.") from None

    def things(self, user: str | None, run: Run) -> Things:
        return Things(self.spec, self.project, self.connections, user, run)


def analysed(query: Query) -> Analysis:
    query.media_type(check_query(query.text, query.prefixes))
    return analyse(query.text, query.prefixes)
