"""Which things a query concerns, and which of their values can change its answer."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from quadflow.federation.planner.facts import End, Facts, JoinScope, QueryPattern, is_iri
from quadflow.federation.planner.graph import QueryGraph
from quadflow.federation.things.library import ThingsView
from quadflow.federation.things.readings import Offer, Reading
from quadflow.sparql.algebra import Variable


@dataclass
class ThingNeeds:
    readings: list[Reading] = field(default_factory=list)
    things: list[str] = field(default_factory=list)


def can_match(pattern: QueryPattern, offered: Iterable[Offer]) -> list[Offer]:
    """The kinds of live statement that the pattern could match."""
    return [
        offer
        for offer in offered
        if (pattern.predicates is None or offer.predicate in pattern.predicates)
        and (not (offer.object and pattern.is_step and is_iri(pattern.object)) or offer.object == pattern.object)
    ]


def needs_of(
    scopes: Sequence[JoinScope],
    view: ThingsView,
    graph: QueryGraph,
    unsettled: Collection[int] = (),
    *,
    has_unmapped: bool,
) -> ThingNeeds:
    """The live values that can change a query's answer, and the things that it concerns.

    `unsettled` numbers the patterns that other sources may still match.
    The graph has the descriptions. Unless it also has what their links to RDF answer, those may match any pattern.
    """
    live = view.offers
    unmapped = [reading for reading in view.readings if reading.syntax]
    if unmapped and not has_unmapped:
        unsettled = {pattern.number for scope in scopes for pattern in scope.patterns}
    described = {predicate for _, predicate, _ in view.triples()}
    readings: set[Reading] = set()
    subjects: set[str] = set()
    for scope in scopes:
        settled = _settled(scope.facts.only(lambda pattern: pattern.number not in unsettled), live)
        if not all(map(graph.holds, settled.islands())):
            continue
        matcher = _Matcher(scope.facts, settled, graph)
        for pattern in scope.patterns:
            if can_match(pattern, live):
                readings.update(
                    reading
                    for reading in view.readings
                    if reading not in readings and matcher.may_give(reading, pattern)
                )
            if pattern.predicates is None or pattern.predicates & described:
                subjects |= matcher.subjects(pattern)
    things = {view.thing_of.get(subject) for subject in subjects} | {
        view.readings[reading] for reading in [*readings, *unmapped]
    }
    return ThingNeeds(
        [reading for reading in view.readings if reading in readings],
        [thing for thing in view.things if thing in things],
    )


def live_patterns(scopes: Sequence[JoinScope], view: ThingsView) -> set[int]:
    """The numbers of the patterns that a value which is not yet read may match."""
    found: set[int] = set()
    for scope in scopes:
        settled = _settled(scope.facts, view.offers).patterns
        found.update(
            pattern.number for pattern in scope.patterns if pattern not in settled and can_match(pattern, view.offers)
        )
    return found


def _settled(facts: Facts, live: frozenset[Offer]) -> Facts:
    """The facts whose matches are all in the graph already, so that they can rule a reading out."""
    known = facts.only(lambda pattern: not can_match(pattern, live)).variables

    def is_settled(pattern: QueryPattern) -> bool:
        is_old = pattern.is_step and (pattern.subject in known or isinstance(pattern.subject, str))
        return all(is_old and offer.about == "new" for offer in can_match(pattern, live))

    return facts.only(is_settled)


class _Matcher:
    def __init__(self, facts: Facts, settled: Facts, graph: QueryGraph) -> None:
        self._facts = facts
        self._settled = settled
        self._bound = settled.variables
        self._graph = graph
        self._values: dict[End, set[str]] = {}

    def may_give(self, reading: Reading, pattern: QueryPattern, within: tuple[QueryPattern, ...] = ()) -> bool:
        """Whether a reading may give a match of the pattern that counts."""
        about = {offer.about for offer in can_match(pattern, reading.offers)}
        if not about or not pattern.is_step or "any" in about:
            return bool(about)
        subject = pattern.subject
        if isinstance(subject, str) or subject in self._bound:
            return "resource" in about and reading.subject in self._candidates(subject)
        # A new node is the object only of statements from the same reply.
        leads = (
            lead for lead in self._facts.patterns if lead.is_step and lead.object == subject and lead not in within
        )
        return "resource" in about or all(self.may_give(reading, lead, (*within, lead)) for lead in leads)

    def subjects(self, pattern: QueryPattern) -> set[str]:
        """The subjects of those statements in the graph that the pattern may match."""
        if not pattern.is_step:
            return self._graph.values(Variable("s"), Facts((pattern.any_step(),)))
        if isinstance(pattern.subject, str) or pattern in self._settled.patterns:
            return self._candidates(pattern.subject)
        return self._graph.values(pattern.subject, self._settled + Facts((pattern,)))

    def _candidates(self, term: End) -> set[str]:
        if term not in self._values:
            self._values[term] = self._graph.values(term, self._settled) if isinstance(term, Variable) else {term}
        return self._values[term]
