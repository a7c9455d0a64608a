"""The axioms that a profile's rules do not apply in full. The grammar is that of OWL 2 Profiles, section 4.2."""

from collections.abc import Collection, Iterable

from quadflow.inference.ontology import Ontology, cardinality
from quadflow.inference.rules import Statement, is_blank
from quadflow.inference.vocabulary import (
    CONSTRUCTORS,
    ON_PROPERTY,
    OWL_AXIOMS,
    SUBCLASS,
    SWRL_RULE,
    UNIVERSAL_CLASSES,
    WITH_LISTS,
    owl,
)
from quadflow.rdf.vocabulary import RDF_TYPE, shorten
from quadflow.sparql.algebra import Term

_DEEPEST_EXPRESSION = 50


def outside_rdfs(ontology: Ontology) -> list[Statement]:
    def is_outside(axiom: Statement) -> bool:
        if axiom.predicate in CONSTRUCTORS:
            return not is_blank(axiom.subject)
        if axiom.predicate in (RDF_TYPE, *OWL_AXIOMS, owl("sourceIndividual")):
            return True
        if axiom.predicate == SUBCLASS and axiom.subject in UNIVERSAL_CLASSES:
            return axiom.object not in UNIVERSAL_CLASSES
        is_rdfs = shorten(axiom.predicate[1:-1]).startswith("rdfs:")
        return is_rdfs and any(is_blank(end) and ontology.about(end, *CONSTRUCTORS) for end in axiom)

    return list(filter(is_outside, ontology.statements))


def outside_owl_rl(ontology: Ontology, memberships: Collection[Statement]) -> list[Statement]:
    """`memberships` are statements that put a node into an anonymous class."""
    grammar = _Grammar(ontology)
    return [axiom for axiom in (*ontology.statements, *memberships) if not grammar.allows(axiom)]


class _Grammar:
    """A subclass is one whose members rules can recognise, and a superclass one whose meaning they can conclude."""

    def __init__(self, ontology: Ontology) -> None:
        self._ontology = ontology

    def allows(self, axiom: Statement) -> bool:
        subject, predicate, value = axiom
        if predicate in CONSTRUCTORS:  # On a named class it is a definition, which holds both ways.
            return is_blank(subject) or (self._is_recognised(axiom, ()) and self._is_concluded(axiom, ()))
        if predicate in WITH_LISTS and not self._ontology.members(value):
            return False
        match shorten(predicate[1:-1]):
            case "rdfs:subClassOf":
                return value in UNIVERSAL_CLASSES or (self._is_subclass(subject) and self._is_superclass(value))
            case "owl:equivalentClass":
                return all(self._is_subclass(end) and self._is_superclass(end) for end in (subject, value))
            case "owl:disjointWith":
                return self._is_subclass(subject) and self._is_subclass(value)
            case "owl:members":
                return all(map(self._is_subclass, self._ontology.members(value)))
            case "rdfs:domain" | "rdfs:range":
                return self._is_superclass(value)
            case "owl:hasKey":
                return subject in UNIVERSAL_CLASSES or self._is_subclass(subject)
            case "rdf:type":
                return value not in (owl("ReflexiveProperty"), SWRL_RULE) and self._is_superclass(value)
        return predicate != owl("disjointUnionOf")

    def _is_subclass(self, cls: Term, within: tuple[Term, ...] = ()) -> bool:
        if cls in UNIVERSAL_CLASSES or cls in within or len(within) > _DEEPEST_EXPRESSION:
            return False
        return all(self._is_recognised(part, (*within, cls)) for part in self._parts(cls))

    def _is_superclass(self, cls: Term, within: tuple[Term, ...] = ()) -> bool:
        if cls in within or len(within) > _DEEPEST_EXPRESSION:
            return False
        return all(self._is_concluded(part, (*within, cls)) for part in self._parts(cls))

    def _parts(self, cls: Term) -> list[Statement]:
        return self._ontology.about(cls, *CONSTRUCTORS) if is_blank(cls) else []

    def _is_recognised(self, part: Statement, within: tuple[Term, ...]) -> bool:
        members = self._ontology.members(part.object)
        match shorten(part.predicate[1:-1]):
            case "owl:intersectionOf" | "owl:unionOf":
                return bool(members) and all(self._is_subclass(member, within) for member in members)
            case "owl:oneOf":
                return bool(members) and not any(member.startswith('"') for member in members)
            case "owl:someValuesFrom":
                return self._has_property(part) and self._are_counted([part.object], within)
            case "owl:hasValue":
                return self._has_property(part)
        return False

    def _is_concluded(self, part: Statement, within: tuple[Term, ...]) -> bool:
        match shorten(part.predicate[1:-1]):
            case "owl:intersectionOf":
                members = self._ontology.members(part.object)
                return bool(members) and all(self._is_superclass(member, within) for member in members)
            case "owl:complementOf":
                return self._is_subclass(part.object, within)
            case "owl:allValuesFrom":
                return self._has_property(part) and self._is_superclass(part.object, within)
            case "owl:hasValue":
                return self._has_property(part)
            case "owl:maxCardinality" | "owl:maxQualifiedCardinality":
                counted = self._ontology.qualifiers(part)
                is_whole = self._has_property(part) and bool(counted)
                return is_whole and cardinality(part) in (0, 1) and self._are_counted(counted, within)
        return False

    def _are_counted(self, classes: Iterable[Term], within: tuple[Term, ...]) -> bool:
        return all(cls in UNIVERSAL_CLASSES or self._is_subclass(cls, within) for cls in classes)

    def _has_property(self, part: Statement) -> bool:
        return bool(self._ontology.about(part.subject, ON_PROPERTY))
