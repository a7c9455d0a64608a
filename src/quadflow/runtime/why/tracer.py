"""Following a statement from dataset to dataset, through the versions that each was built from."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any

from quadflow.core.messages import listing
from quadflow.core.settings import ONTOLOGIES
from quadflow.datasets.version import Quads, Version, number_of
from quadflow.errors import QuadflowError, SpecError, UsageError
from quadflow.query.session import read_datasets
from quadflow.runtime.registry import kinds
from quadflow.runtime.state import as_seen_by
from quadflow.runtime.why.explainer import Explainer, UntraceableError, stored_rows
from quadflow.runtime.why.explanation import Explanation
from quadflow.runtime.why.model import Origin, Reason, Source, Statement
from quadflow.runtime.why.question import Question
from quadflow.runtime.workspace import Workspace
from quadflow.sparql.depth import room_to_recurse

MOST_LIMIT = 1_000


@room_to_recurse()
def why(workspace: Workspace, terms: Sequence[str], references: Iterable[str] | None, limit: int) -> Explanation:
    """`references` are the datasets to look in, as for a query. No more than `limit` statements are explained."""
    if not 1 <= limit <= MOST_LIMIT:
        raise UsageError(f"The limit is {limit:,}. Give one from 1 to {MOST_LIMIT:,}.")
    question = Question.parse(terms, workspace.prefixes())
    sources = read_datasets(workspace, references)
    if references is None:
        sources.append(workspace.catalog.read(ONTOLOGIES))
    with ExitStack() as resources:
        tracer = _Tracer(workspace, limit, resources)
        origins = tracer.trace(question.statements_in(sources))
        if references is None:
            origins += tracer.outside_datasets(question.statement)
    if origins:
        return Explanation(origins[0].statement, origins, question.prefixes)
    return Explanation(question.statement, [], question.prefixes, *question.near_misses(sources))


@dataclass
class _Visit:
    """What is asked of one version of a dataset."""

    source: Quads
    pending: list[Origin] = field(default_factory=list)
    explainer: Explainer[Any] | None = None
    rounds: int = 0


class _Tracer:
    def __init__(self, workspace: Workspace, limit: int, resources: ExitStack) -> None:
        self._workspace, self._resources = workspace, resources
        self._limit, self._most = limit, max(limit // 5, 3)
        self._visits: dict[tuple[str, int | None], _Visit] = {}
        self._followed: set[tuple[object, ...]] = set()

    def trace(self, found: list[tuple[Statement, Quads]]) -> list[Origin]:
        found = sorted(found, key=lambda pair: -self._height(pair[1]))
        origins = [Origin(statement, source.name) for statement, source in found]
        for origin, (_, source) in zip(origins, found, strict=True):
            self._follow(origin, source)
        # With the furthest downstream first, a dataset gets all its questions at once, and reads its files once.
        while due := [visit for visit in self._visits.values() if visit.pending]:
            self._answer(max(due, key=lambda visit: self._height(visit.source)))
        return origins

    def outside_datasets(self, statement: Statement) -> list[Origin]:
        """The statement in the results of specs that write no dataset."""
        origins = []
        for spec in self._workspace.specs.valid.values():
            kind = kinds()[spec.model.kind]
            if kind.explainer and not spec.plan.writes_dataset:
                version = self._workspace.catalog.dataset(spec.name).at(-1)
                explainer = resolve_name(kind.explainer)(self._workspace, spec, version, self._most, self._resources)
                origins.append(Origin(statement, spec.name, kind=kind.name))
                try:
                    explainer.explain(origins[-1:])
                except QuadflowError as error:
                    self._workspace.warn(f"The results of {spec.name!r} were not searched: {error}")
        return [origin for origin in origins if origin.reasons]

    def _height(self, source: Quads) -> int:
        specs = self._workspace.specs
        return len(specs.upstream(source.name)) if source.name in specs.files else -1

    def _follow(self, origin: Origin, source: Quads) -> None:
        origin.version = number_of(source)
        visit = self._visits.setdefault((source.name, origin.version), _Visit(source))
        if origin.key in self._followed:
            origin.is_repeated = True
        elif len(self._followed) >= self._limit or visit.rounds >= self._most:
            origin.is_cut_off = True
        else:
            self._followed.add(origin.key)
            visit.pending.append(origin)

    def _answer(self, visit: _Visit) -> None:
        origins, visit.pending, source = visit.pending, [], visit.source
        visit.rounds += 1
        self._locate(origins, source)
        if source.name == ONTOLOGIES:
            for origin in origins:
                origin.reasons = [Reason("stated in an ontology", sources=list(map(Source, origin.parts)))]
            return
        assert isinstance(source, Version)
        try:
            explainer = visit.explainer = visit.explainer or self._explainer(source)
            for origin in origins:
                origin.warnings += _doubts(explainer)
            explainer.explain(origins)
            failure = "The spec, as it is now, does not make this statement from the inputs of that version."
        except QuadflowError as error:
            failure = str(error)
        for origin in origins:
            if not origin.reasons:
                origin.warnings.append(f"{failure} It is in the part {listing(map(repr, origin.parts))}.")
            origin.more += len(origin.reasons[self._most :])
            del origin.reasons[self._most :]
            for reason in origin.reasons:
                reason.more += len(reason.premises[self._most :])
                del reason.premises[self._most :]
                for premise in reason.premises:
                    self._follow(premise, source if premise.dataset == source.name else explainer.read(premise.dataset))

    def _locate(self, origins: list[Origin], source: Quads) -> None:
        current = self._workspace.catalog.dataset(source.name).current()
        is_outdated = isinstance(source, Version) and current.data_id != source.data_id
        held = source.held if isinstance(source, Version) else {}
        for origin, rows in zip(origins, stored_rows(source, [origin.statement for origin in origins]), strict=True):
            origin.kind = source.owner.kind if isinstance(source, Version) else ONTOLOGIES
            origin.current_version = current.number if is_outdated else None
            origin.parts = list(dict.fromkeys(part for part, _ in rows))
            origin.graphs = sorted({graph for _, graph in rows if graph})
            for part in held.keys() & origin.parts:
                origin.warnings.append(f"{part} is held, so it keeps this statement from an earlier input.")

    def _explainer(self, version: Version) -> Explainer[Any]:
        try:
            spec = self._workspace.specs.compile(version.name)
        except SpecError:
            raise UntraceableError(f"Its spec is broken. See `quadflow check {version.name}`.") from None
        kind = kinds()[spec.model.kind]
        if kind.name != version.owner.kind or not kind.explainer:
            raise UntraceableError(f"It was built by a {version.owner.kind} spec, but the spec is now a {kind.name}.")
        spec.remember_secrets()
        explainer: Explainer[Any] = resolve_name(kind.explainer)(
            self._workspace, spec, as_seen_by(kind, version), self._most, self._resources
        )
        return explainer


def _doubts(explainer: Explainer[Any]) -> list[str]:
    """Specs are not kept with versions, so the present one has to stand in."""
    name, consequence = explainer.spec.name, "and is taken as it is now"
    if explainer.run is None:
        return [f"The spec of {name} may have been edited since this version, {consequence}."]
    if explainer.run.definition != explainer.spec.definition(explainer.workspace.settings.project):
        return [f"The spec of {name} has been edited since this version, {consequence}."]
    return []
