"""Finding the variables of a query that stand for members of generator-backed classes."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from quadflow.errors import UsageError
from quadflow.federation.classes.configuration import FDC_DATA, Input, LiveClass
from quadflow.federation.planner.facts import Facts, Pattern, Scope, is_variable
from quadflow.rdf.vocabulary import RDF_TYPE
from quadflow.semtk.nodegroups.schema import Schema


@dataclass(frozen=True, eq=False)
class Member:
    variable: str
    cls: LiveClass
    facts: Facts
    heads: dict[Input, str]  # The term at the other end of each input's link that the query has.
    links: frozenset[int]
    reach: frozenset[str]  # The variables that may stand for what its generator makes.
    patterns: set[int]  # Those with such a variable, here and in the groups inside.

    @property
    def unlinked(self) -> list[Input]:
        return [wanted for wanted in self.cls.inputs if wanted not in self.heads]


class Members:
    """`stated` has variables' classes, where a nodegroup gives them. `is_supplied` knows other sources' predicates."""

    def __init__(
        self,
        classes: Sequence[LiveClass],
        schema: Schema,
        is_supplied: Callable[[str], bool],
        stated: Mapping[str, str],
    ) -> None:
        self._classes = {cls.iri: cls for cls in classes}
        self._schema = schema
        self._is_supplied = is_supplied
        self._stated = stated

    def find(self, scopes: Sequence[Scope]) -> tuple[list[Member], list[Member]]:
        """Those whose generators can be called, and those that lack the link to an input."""
        members = [member for scope in scopes for member in self._in_scope(scope)]
        complete: list[Member] = []
        for member in members:
            if outer := next((other for other in complete if _covers(other, member)), None):
                outer.patterns.update(member.patterns)
            elif not member.unlinked:
                complete.append(member)
        lacking = [
            member for member in members if member.unlinked and not any(_completes(other, member) for other in complete)
        ]
        return complete, list({(member.variable, member.cls): member for member in reversed(lacking)}.values())

    def overlooked(self, scopes: Sequence[Scope], members: Sequence[Member]) -> list[LiveClass]:
        """Classes that the query names, or whose links it follows, in a way that gives their generator no input."""
        named: set[str] = set()
        for scope in scopes:
            for pattern in scope.patterns:
                named.update(predicate for predicate in pattern.predicates or () if not self._is_supplied(predicate))
            if any(RDF_TYPE in (pattern.predicates or ()) for pattern in scope.patterns):
                named.update(pattern.object for pattern in scope.patterns)
                named.update(iri for table in scope.facts.tables for iri in re.findall(r"<[^<>]*>", str(table)))
        followed = {f"<{wanted.predicate}>" for member in members for wanted in member.cls.inputs}
        return [
            cls
            for cls in self._classes.values()
            if all(member.cls is not cls for member in members)
            and (named - followed) & {f"<{iri}>" for iri in (cls.iri, *(wanted.predicate for wanted in cls.inputs))}
        ]

    def classes_of(self, variable: str, facts: Facts) -> set[str]:
        """What the query and the ontology say that the variable's class may be. Empty if they say nothing."""
        if variable in self._stated:
            return {self._stated[variable]}
        if typed := {pattern.object[1:-1] for pattern in facts.patterns if _is_type(pattern, variable)}:
            return typed
        limits = [
            {
                cls
                for named in (self._schema.domain if is_subject else self._schema.range)(iri)
                for cls in self._below(named)
            }
            for iri, is_subject in _uses(variable, facts)
        ]
        return set.intersection(*filter(None, limits)) if any(limits) else set()

    def _in_scope(self, scope: Scope) -> Iterator[Member]:
        facts = scope.facts
        found = {variable: classes for variable in sorted(facts.variables) if (classes := self._live(variable, facts))}
        for variable, classes in found.items():
            for cls in classes:
                links = {wanted: link for wanted in cls.inputs if (link := _link(variable, wanted, facts))}
                heads = {wanted: link.object if wanted.is_outward else link.subject for wanted, link in links.items()}
                reach = _reach(variable, facts, {*heads.values(), *found})
                patterns = {pattern.number for pattern in facts.patterns if pattern.variables & reach}
                if any(pattern.number in patterns for pattern in scope.patterns):
                    numbers = frozenset(link.number for link in links.values())
                    yield Member(variable, cls, facts, heads, numbers, reach, patterns)

    def _live(self, variable: str, facts: Facts) -> list[LiveClass]:
        possible = self.classes_of(variable, facts)
        is_typed = variable in self._stated or any(_is_type(pattern, variable) for pattern in facts.patterns)
        if is_typed and (lost := possible.intersection(self._schema.subclasses(FDC_DATA)) - self._classes.keys()):
            raise UsageError(f"{min(lost)} is a class of federated data, but the federation has no generator for it.")
        named = [cls for iri, cls in self._classes.items() if iri in possible]
        if (is_typed and named) or variable in self._stated:
            return named
        if named and possible <= {cls for live in named for cls in self._below(live.iri)}:
            return named
        # Failing that, the links to all inputs give it away, or a property that only its generator can supply.
        uses = set(_uses(variable, facts))
        fits = {
            cls: len(shared)
            for cls in self._classes.values()
            if not possible or any(cls.iri in self._below(allowed) for allowed in possible)
            for shared in [uses & _signature(cls)]
            if (cls.inputs and all((wanted.predicate, wanted.is_outward) in uses for wanted in cls.inputs))
            or not all(self._is_supplied(f"<{iri}>") for iri, _ in shared)
        }
        return [cls for cls, fit in fits.items() if fit == max(fits.values())]

    def _below(self, cls: str) -> tuple[str, ...]:
        return self._schema.subclasses(cls)


def _is_type(pattern: Pattern, variable: str) -> bool:
    return (pattern.subject, pattern.path, pattern.object[0]) == (variable, RDF_TYPE, "<")


def _uses(variable: str, facts: Facts) -> Iterator[tuple[str, bool]]:
    """Each of its properties, and whether it is the subject."""
    for pattern in facts.patterns:
        if pattern.path.startswith("<") and pattern.path != RDF_TYPE and variable in pattern.variables:
            yield pattern.path[1:-1], pattern.subject == variable


def _signature(cls: LiveClass) -> set[tuple[str, bool]]:
    nodes = (node for ingest in cls.ingest for node in ingest.transformations or () if cls.iri in node.classes)
    return {(wanted.predicate, wanted.is_outward) for wanted in cls.inputs} | {
        (p, True) for node in nodes for p in node.properties
    }


def _link(variable: str, wanted: Input, facts: Facts) -> Pattern | None:
    """Of several, any will do, since all of them must match."""
    for pattern in facts.patterns:
        is_own = (pattern.subject if wanted.is_outward else pattern.object) == variable
        if is_own and pattern.is_step and f"<{wanted.predicate}>" in (pattern.predicates or ()):
            return pattern
    return None


def _reach(variable: str, facts: Facts, stops: set[str]) -> frozenset[str]:
    reached = [variable]
    for node in reached:
        ends = (
            end for pattern in facts.patterns if node in pattern.variables for end in (pattern.subject, pattern.object)
        )
        reached += {end for end in ends if is_variable(end)} - stops - set(reached)
    return frozenset(reached)


def _numbers(member: Member, variable: str | None = None) -> set[int]:
    return {pattern.number for pattern in member.facts.patterns if variable is None or variable in pattern.variables}


def _covers(outer: Member, inner: Member) -> bool:
    """Whether the inner one is the same node, only asked about further."""
    return (outer.cls, outer.links) == (inner.cls, inner.links) and _numbers(outer) <= _numbers(inner)


def _completes(complete: Member, lacking: Member) -> bool:
    """Whether the links stand further inside, as in the branches of a union."""
    return complete.cls is lacking.cls and _numbers(lacking, lacking.variable) <= _numbers(complete, complete.variable)
