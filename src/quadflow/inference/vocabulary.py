"""The terms of RDFS and OWL that axioms are written in."""

from quadflow.rdf.vocabulary import OWL, RDF, RDFS

FIRST, REST, NIL = f"<{RDF}first>", f"<{RDF}rest>", f"<{RDF}nil>"
SUBCLASS, SUBPROPERTY = f"<{RDFS}subClassOf>", f"<{RDFS}subPropertyOf>"
DOMAIN, RANGE = f"<{RDFS}domain>", f"<{RDFS}range>"
LITERAL = f"<{RDFS}Literal>"


def owl(name: str) -> str:
    return f"<{OWL}{name}>"


def _all(names: str) -> tuple[str, ...]:
    return tuple(map(owl, names.split()))


THING, NOTHING, SAME_AS, ON_PROPERTY = _all("Thing Nothing sameAs onProperty")
EQUIVALENT_CLASS, EQUIVALENT_PROPERTY = _all("equivalentClass equivalentProperty")
UNIVERSAL_CLASSES = (THING, f"<{RDFS}Resource>")

RDFS_AXIOMS = (SUBCLASS, SUBPROPERTY, DOMAIN, RANGE)
OWL_AXIOMS = _all(
    "equivalentClass disjointWith disjointUnionOf hasKey equivalentProperty inverseOf propertyChainAxiom "
    "propertyDisjointWith"
)
# Each of these makes its subject a class expression, or a data range.
CONSTRUCTORS = _all(
    "intersectionOf unionOf complementOf oneOf someValuesFrom allValuesFrom hasValue hasSelf minCardinality "
    "maxCardinality cardinality minQualifiedCardinality maxQualifiedCardinality qualifiedCardinality "
    "withRestrictions datatypeComplementOf"
)
DETAILS = _all(
    "onProperty onClass onDataRange onDatatype members distinctMembers sourceIndividual assertionProperty "
    "targetIndividual targetValue"
)
WITH_LISTS = _all("intersectionOf unionOf oneOf disjointUnionOf hasKey propertyChainAxiom members distinctMembers")
SWRL_RULE = "<http://www.w3.org/2003/11/swrl#Imp>"
# To be in one of these classes is an axiom.
AXIOM_CLASSES = (
    *_all(
        "FunctionalProperty InverseFunctionalProperty TransitiveProperty SymmetricProperty AsymmetricProperty "
        "ReflexiveProperty IrreflexiveProperty AllDisjointClasses AllDisjointProperties AllDifferent"
    ),
    SWRL_RULE,
)
