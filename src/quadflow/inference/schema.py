"""The rules that conclude axioms from axioms: table 9 of OWL 2 Profiles, and rdfs5 and rdfs11 to rdfs13."""

from collections.abc import Iterator

from quadflow.inference.compiler import among, body_of
from quadflow.inference.datatypes import are_distinct
from quadflow.inference.ontology import Ontology
from quadflow.inference.rules import Rule, is_blank
from quadflow.inference.vocabulary import (
    DOMAIN,
    EQUIVALENT_CLASS,
    EQUIVALENT_PROPERTY,
    LITERAL,
    ON_PROPERTY,
    RANGE,
    SUBCLASS,
    SUBPROPERTY,
    THING,
    owl,
)
from quadflow.rdf.vocabulary import RDF_TYPE, RDFS
from quadflow.sparql.algebra import PathPattern, Pattern, RepeatedPath, Triple, Values, Variable

A, B, C, P, Q, V, W = map(Variable, "abcpqvw")
# Axioms follow from being in one of these classes.
SCHEMA_CLASSES = _NUMBERED, _DATATYPE = f"<{RDFS}ContainerMembershipProperty>", f"<{RDFS}Datatype>"


def schema_rules(ontology: Ontology, *, with_owl: bool) -> list[Rule]:
    rules = [
        Rule(name, (Triple(A, order, B),), PathPattern(A, RepeatedPath(order, "+"), B), family=name, restates=True)
        for name, order in [("scm-sco", SUBCLASS), ("scm-spo", SUBPROPERTY)]
    ]
    if with_owl:
        return [*rules, *_restatements(ontology), *_between_restrictions(ontology)]
    return [
        *rules,
        Rule("rdfs12", (Triple(P, SUBPROPERTY, f"<{RDFS}member>"),), Triple(P, RDF_TYPE, _NUMBERED)),
        Rule("rdfs13", (Triple(C, SUBCLASS, LITERAL),), Triple(C, RDF_TYPE, _DATATYPE)),
    ]


def _restatements(ontology: Ontology) -> Iterator[Rule]:
    def rule(name: str, head: Triple, *premises: Pattern) -> Rule:
        return Rule(name, (head,), body_of(*premises), restates=True)

    for name, order, equivalent in [("eqc", SUBCLASS, EQUIVALENT_CLASS), ("eqp", SUBPROPERTY, EQUIVALENT_PROPERTY)]:
        yield rule(f"scm-{name}1", Triple(A, order, B), Triple(A, equivalent, B))
        yield rule(f"scm-{name}1", Triple(B, order, A), Triple(A, equivalent, B))
        yield rule(f"scm-{name}2", Triple(A, equivalent, B), Triple(A, order, B), Triple(B, order, A))
    for name, end in [("dom", DOMAIN), ("rng", RANGE)]:
        yield rule(f"scm-{name}1", Triple(P, end, B), Triple(P, end, A), Triple(A, SUBCLASS, B))
        yield rule(f"scm-{name}2", Triple(P, end, A), Triple(Q, end, A), Triple(P, SUBPROPERTY, Q))
    for name, constructor, head in [
        ("scm-int", owl("intersectionOf"), Triple(A, SUBCLASS, B)),
        ("scm-uni", owl("unionOf"), Triple(B, SUBCLASS, A)),
    ]:
        axioms = [axiom for axiom in ontology.statements if axiom.predicate == constructor]
        if rows := tuple((axiom.object, member) for axiom in axioms for member in ontology.members(axiom.object)):
            yield rule(name, head, Triple(A, constructor, C), Values((C, B), rows))


def _between_restrictions(ontology: Ontology) -> Iterator[Rule]:
    """Restriction ?a is narrower than ?b. Large ontologies have many, so those that lead nowhere are never a ?b."""
    restrictions = {axiom.subject for axiom in ontology.statements if axiom.predicate == ON_PROPERTY}
    used = {restriction for restriction in restrictions if not is_blank(restriction)}
    for axiom in ontology.statements:
        if axiom.predicate in (SUBCLASS, EQUIVALENT_CLASS, owl("disjointWith"), owl("hasKey")):
            used.add(axiom.subject)
        if axiom.predicate not in (SUBCLASS, DOMAIN, RANGE):
            used.add(axiom.object)
    if not (wider := sorted(restrictions & used)):
        return
    for name, keyword in [("scm-svf", "someValuesFrom"), ("scm-avf", "allValuesFrom"), ("scm-hv", "hasValue")]:
        constructor = owl(keyword)
        narrower, on_same_property = (Triple(A, constructor, V), Triple(A, ON_PROPERTY, P)), Triple(B, ON_PROPERTY, P)
        properties = Triple(Q, SUBPROPERTY, P) if keyword == "allValuesFrom" else Triple(P, SUBPROPERTY, Q)
        cases = [
            [Triple(B, constructor, V), on_same_property],
            [Triple(B, constructor, V), Triple(B, ON_PROPERTY, Q), properties],
        ]
        if keyword != "hasValue":
            cases.append([Triple(B, constructor, W), on_same_property, Triple(V, SUBCLASS, W)])
            cases.append([Triple(B, constructor, THING), on_same_property])
        for premises in cases:
            body = body_of(among(B, wider), *narrower, *premises, are_distinct(A, B))
            yield Rule(name, (Triple(A, SUBCLASS, B),), body)
