"""Finding the variables of a query that stand for members of generator-backed classes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from quadflow.errors import UsageError
from quadflow.federation.classes.configuration import FDC_DATA, GeneratorInput, LiveClass
from quadflow.federation.planner.facts import End, Facts, JoinScope, QueryPattern, is_iri
from quadflow.rdf.vocabulary import RDF_TYPE
from quadflow.semtk.nodegroups.schema import Schema
from quadflow.sparql.algebra import Variable


@dataclass(frozen=True, eq=False)
class ClassMember:
    """A variable that stands for members of a generator-backed class."""

    variable: Variable
    cls: LiveClass
    facts: Facts
    heads: dict[GeneratorInput, End]  # The other end of each input's link that the query has.
    links: frozenset[int]  # The numbers of those links' patterns.
    reach: frozenset[Variable]  # The variables that may stand for what its generator makes.
    patterns: set[int]  # The numbers of the patterns with such a variable, here and in the groups inside.

    @property
    def unlinked(self) -> list[GeneratorInput]:
        return [wanted for wanted in self.cls.inputs if wanted not in self.heads]


@dataclass(frozen=True)
class _Use:
    """A property that a node has, or is the value of."""

    predicate: str
    is_subject: bool


class MemberFinder:
    def __init__(
        self,
        classes: Sequence[LiveClass],
        schema: Schema,
        is_supplied: Callable[[str], bool],
        stated: Mapping[str, str],
    ) -> None:
        """`is_supplied` knows the predicates of other sources. `stated` has a nodegroup's class for each ?name."""
        self._classes = {cls.iri: cls for cls in classes}
        self._schema = schema
        self._is_supplied = is_supplied
        self._stated = {Variable(name.removeprefix("?")): cls for name, cls in stated.items()}

    def find(self, scopes: Sequence[JoinScope]) -> tuple[list[ClassMember], list[ClassMember]]:
        """The members whose generators can be called, and those that lack the link to an input."""
        members = [member for scope in scopes for member in self._in_scope(scope)]
        complete: list[ClassMember] = []
        for member in members:
            if outer := next((other for other in complete if _covers(other, member)), None):
                outer.patterns.update(member.patterns)
            elif not member.unlinked:
                complete.append(member)
        lacking: dict[tuple[Variable, LiveClass], ClassMember] = {}
        for member in members:
            if member.unlinked and not any(_completes(other, member) for other in complete):
                lacking.setdefault((member.variable, member.cls), member)
        return complete, list(lacking.values())

    def overlooked(self, scopes: Sequence[JoinScope], members: Sequence[ClassMember]) -> list[LiveClass]:
        """Classes that the query names, or whose links it follows, in a way that gives their generator no input."""
        named = {cls for scope in scopes for cls in _classes_named(scope)}
        followed = {iri for scope in scopes for pattern in scope.patterns for iri in pattern.predicates or ()}
        followed -= {f"<{wanted.predicate}>" for member in members for wanted in member.cls.inputs}

        def is_asked(cls: LiveClass) -> bool:
            links = followed.intersection(f"<{wanted.predicate}>" for wanted in cls.inputs)
            return f"<{cls.iri}>" in named or not all(map(self._is_supplied, links))

        found = {member.cls for member in members}
        return [cls for cls in self._classes.values() if cls not in found and is_asked(cls)]

    def classes_of(self, variable: Variable, facts: Facts) -> set[str]:
        """What the query and the ontology say that the variable's class may be. Empty if they say nothing."""
        if variable in self._stated:
            return {self._stated[variable]}
        if typed := _types(variable, facts):
            return typed
        limits = []
        for use in _uses(variable, facts):
            allowed = self._schema.domain(use.predicate) if use.is_subject else self._schema.range(use.predicate)
            if allowed:
                limits.append({subclass for cls in allowed for subclass in self._schema.subclasses(cls)})
        return set.intersection(*limits) if limits else set()

    def _in_scope(self, scope: JoinScope) -> Iterator[ClassMember]:
        facts, variables = scope.facts, sorted(scope.facts.variables, key=str)
        found = {variable: classes for variable in variables if (classes := self._live_classes(variable, facts))}
        for variable, classes in found.items():
            for cls in classes:
                links = {wanted: link for wanted in cls.inputs if (link := _link(variable, wanted, facts))}
                heads = {wanted: link.object if wanted.is_outward else link.subject for wanted, link in links.items()}
                reach = _reach(variable, facts, {*heads.values(), *found})
                patterns = {pattern.number for pattern in facts.patterns if pattern.variables & reach}
                if any(pattern.number in patterns for pattern in scope.patterns):
                    numbers = frozenset(link.number for link in links.values())
                    yield ClassMember(variable, cls, facts, heads, numbers, reach, patterns)

    def _live_classes(self, variable: Variable, facts: Facts) -> list[LiveClass]:
        """The generator-backed classes whose members the variable stands for."""
        possible = self.classes_of(variable, facts)
        is_typed = variable in self._stated or bool(_types(variable, facts))
        if is_typed and (lost := possible.intersection(self._schema.subclasses(FDC_DATA)) - self._classes.keys()):
            raise UsageError(f"{min(lost)} is a class of federated data, but the federation has no generator for it.")
        named = [cls for iri, cls in self._classes.items() if iri in possible]
        if (is_typed and named) or variable in self._stated:
            return named
        if named and possible <= {subclass for cls in named for subclass in self._schema.subclasses(cls.iri)}:
            return named
        return self._classes_by_properties(_uses(variable, facts), possible)

    def _classes_by_properties(self, uses: set[_Use], possible: set[str]) -> list[LiveClass]:
        """The links to all inputs give a class away, and so does a property that only its generator can supply."""
        fits: dict[LiveClass, int] = {}
        for cls in self._classes.values():
            if possible and not any(cls.iri in self._schema.subclasses(allowed) for allowed in possible):
                continue
            links = {_Use(wanted.predicate, wanted.is_outward) for wanted in cls.inputs}
            shared = uses & (links | _generated_properties(cls))
            if (links and links <= uses) or not all(self._is_supplied(f"<{use.predicate}>") for use in shared):
                fits[cls] = len(shared)
        return [cls for cls, fit in fits.items() if fit == max(fits.values())]


def _types(variable: Variable, facts: Facts) -> set[str]:
    stated = (pattern.object for pattern in facts.patterns if (pattern.subject, pattern.path) == (variable, RDF_TYPE))
    return {cls[1:-1] for cls in stated if is_iri(cls)}


def _classes_named(scope: JoinScope) -> set[End | None]:
    """What a scope gives as a node's class: at once, through a path such as `a/rdfs:subClassOf*`, or by VALUES."""
    ends = {pattern.object for pattern in scope.patterns if RDF_TYPE in (pattern.predicates or ())}
    ends |= {
        pattern.object
        for pattern in scope.facts.patterns
        if isinstance(pattern.subject, Variable) and pattern.subject in ends
    }
    named: set[End | None] = set(ends)
    for table in scope.facts.tables:
        named.update(row[number] for number, column in enumerate(table.columns) if column in ends for row in table.rows)
    return named


def _uses(variable: Variable, facts: Facts) -> set[_Use]:
    return {
        _Use(pattern.path[1:-1], pattern.subject == variable)
        for pattern in facts.patterns
        if is_iri(pattern.path) and pattern.path != RDF_TYPE and variable in pattern.variables
    }


def _generated_properties(cls: LiveClass) -> set[_Use]:
    transformations = [transformation for ingest in cls.ingest for transformation in ingest.transformations or ()]
    return {_Use(iri, True) for node in transformations if cls.iri in node.classes for iri in node.properties}


def _link(variable: Variable, wanted: GeneratorInput, facts: Facts) -> QueryPattern | None:
    """The pattern that links the variable to an input. Of several, any will do, since all of them must match."""
    for pattern in facts.patterns:
        near_end = pattern.subject if wanted.is_outward else pattern.object
        if near_end == variable and pattern.is_step and f"<{wanted.predicate}>" in (pattern.predicates or ()):
            return pattern
    return None


def _reach(variable: Variable, facts: Facts, stops: set[End]) -> frozenset[Variable]:
    """The variables that patterns lead to from this one, short of the stops."""
    reached = [variable]
    for node in reached:
        touching = [pattern for pattern in facts.patterns if node in pattern.variables]
        ends = {end for pattern in touching for end in (pattern.subject, pattern.object) if isinstance(end, Variable)}
        reached += ends.difference(stops, reached)
    return frozenset(reached)


def _numbers(member: ClassMember, variable: Variable | None = None) -> set[int]:
    return {pattern.number for pattern in member.facts.patterns if variable is None or variable in pattern.variables}


def _covers(outer: ClassMember, inner: ClassMember) -> bool:
    """Whether the inner member is the same node as the outer, only asked about further."""
    return (outer.cls, outer.links) == (inner.cls, inner.links) and _numbers(outer) <= _numbers(inner)


def _completes(complete: ClassMember, lacking: ClassMember) -> bool:
    """Whether the links that one member lacks stand further inside, as in the branches of a union."""
    return complete.cls is lacking.cls and _numbers(lacking, lacking.variable) <= _numbers(complete, complete.variable)
