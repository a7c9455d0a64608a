"""Which things a query concerns, and which of their values can change its answer."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from quadflow.federation.planner.facts import Facts, Pattern, Scope, is_variable
from quadflow.federation.planner.graph import QueryGraph
from quadflow.federation.things.library import ThingsView
from quadflow.federation.things.readings import Offer, Reading


@dataclass
class Needs:
    readings: list[Reading] = field(default_factory=list)
    things: list[str] = field(default_factory=list)


def can_match(pattern: Pattern, offered: Iterable[Offer]) -> list[Offer]:
    return [
        offer
        for offer in offered
        if (pattern.predicates is None or offer.predicate in pattern.predicates)
        and (not (offer.object and pattern.is_step and pattern.object[0] == "<") or offer.object == pattern.object)
    ]


def needs_of(
    scopes: Sequence[Scope], view: ThingsView, graph: QueryGraph, unsettled: Collection[int] = (), *, has_unmapped: bool
) -> Needs:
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
    return Needs(
        [reading for reading in view.readings if reading in readings],
        [thing for thing in view.things if thing in things],
    )


def live_patterns(scopes: Sequence[Scope], view: ThingsView) -> set[int]:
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

    def is_settled(pattern: Pattern) -> bool:
        is_old = pattern.is_step and (pattern.subject in known or not is_variable(pattern.subject))
        return all(is_old and offer.about == "new" for offer in can_match(pattern, live))

    return facts.only(is_settled)


class _Matcher:
    def __init__(self, facts: Facts, settled: Facts, graph: QueryGraph) -> None:
        self._facts = facts
        self._settled = settled
        self._bound = settled.variables
        self._graph = graph
        self._values: dict[str, set[str]] = {}

    def may_give(self, reading: Reading, pattern: Pattern, within: tuple[Pattern, ...] = ()) -> bool:
        about = {offer.about for offer in can_match(pattern, reading.offers)}
        if not about or not pattern.is_step or "any" in about:
            return bool(about)
        subject = pattern.subject
        if not is_variable(subject) or subject in self._bound:
            return "resource" in about and reading.subject in self._candidates(subject)
        # A new node is the object only of statements from the same reply.
        leads = (
            lead for lead in self._facts.patterns if lead.is_step and lead.object == subject and lead not in within
        )
        return "resource" in about or all(self.may_give(reading, lead, (*within, lead)) for lead in leads)

    def subjects(self, pattern: Pattern) -> set[str]:
        """The subjects of those statements in the graph that the pattern may match."""
        if not pattern.is_step:
            steps = "|".join(sorted(pattern.predicates)) if pattern.predicates else "?p"
            return self._graph.values("?s", Facts((Pattern(-1, "?s", steps, "?o", pattern.predicates),)))
        if not is_variable(pattern.subject) or pattern in self._settled.patterns:
            return self._candidates(pattern.subject)
        return self._graph.values(pattern.subject, self._settled + Facts((pattern,)))

    def _candidates(self, term: str) -> set[str]:
        if term not in self._values:
            self._values[term] = self._graph.values(term, self._settled) if is_variable(term) else {term}
        return self._values[term]
