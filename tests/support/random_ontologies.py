"""Random ontologies with their data."""

import random

CLASSES = [f":C{number}" for number in range(6)]
PROPERTIES = [f":p{number}" for number in range(5)]
NODES = [f":n{number}" for number in range(7)]
AXIOMS = {
    "rdfs": ["{C} rdfs:subClassOf {D}", "{p} rdfs:subPropertyOf {q}", "{p} rdfs:domain {C}", "{p} rdfs:range {C}"],
    # Nothing here concludes owl:sameAs, which owlrl would expand.
    "owl-rl": [
        *["{sub} rdfs:subClassOf {super}"] * 6,
        "{C} owl:equivalentClass {D}",
        "{C} owl:equivalentClass [ owl:intersectionOf ({D} {sub}) ]",
        "{p} rdfs:subPropertyOf {q}",
        "{p} owl:equivalentProperty {q}",
        "{p} owl:inverseOf {q}",
        "{p} rdfs:domain {super}",
        "{p} rdfs:range {super}",
        "{p} a owl:TransitiveProperty",
        "{p} a owl:SymmetricProperty",
        "{p} owl:propertyChainAxiom ({q} {r})",
    ],
}
CONSTRAINTS = [
    "{C} owl:disjointWith {D}",
    "{C} rdfs:subClassOf [ owl:complementOf {D} ]",
    "{C} rdfs:subClassOf [ owl:onProperty {p} ; owl:maxCardinality 0 ]",
    "{p} owl:propertyDisjointWith {q}",
    "{p} a owl:IrreflexiveProperty",
    "{p} a owl:AsymmetricProperty",
]
EITHER = ["{C}", "{C}", "[ owl:onProperty {p} ; owl:hasValue {n} ]"]
SUBCLASSES = [
    "[ owl:intersectionOf ({C} {sub}) ]",
    "[ owl:unionOf ({C} {sub}) ]",
    "[ owl:onProperty {p} ; owl:someValuesFrom {sub} ]",
    "[ owl:oneOf ({n}) ]",
]
SUPERCLASSES = ["[ owl:intersectionOf ({C} {super}) ]", "[ owl:onProperty {p} ; owl:allValuesFrom {super} ]"]


def filled(rng, templates, depth=2):
    template = rng.choice(templates)
    names = dict(zip("CDpqrn", [*rng.sample(CLASSES, 2), *rng.sample(PROPERTIES, 3), rng.choice(NODES)], strict=True))
    for name, nested in [("sub", SUBCLASSES), ("super", SUPERCLASSES)]:
        if f"{{{name}}}" in template:
            names[name] = filled(rng, EITHER + nested if depth else EITHER, depth - 1)
    return template.format(**names)


def random_graph(seed, profile):
    rng = random.Random(seed)
    statements = [filled(rng, AXIOMS[profile]) for _ in range(8)]
    if profile == "owl-rl":
        statements += [f"{cls} a owl:Class" for cls in CLASSES] + [f"{p} a owl:ObjectProperty" for p in PROPERTIES]
        statements += [filled(rng, CONSTRAINTS) for _ in range(seed % 2)]
    statements += [f"{rng.choice(NODES)} a {rng.choice(CLASSES)}" for _ in range(5)]
    for _ in range(10):
        subject, value = rng.sample(NODES, 2)
        statements.append(f"{subject} {rng.choice(PROPERTIES)} {value}")
    return " .\n".join(statements) + " ."
