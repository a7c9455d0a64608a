"""Each rule of RDFS and OWL 2 RL on a case of its own, with a near miss beside it."""

import pytest

from quadflow.inference.consistency import InconsistencyError
from support.inference import inferred, lines, reasoning, triples_of


def restriction(rest, predicate=":p"):
    return f"[ owl:onProperty {predicate} ; {rest} ]"


RDFS = {
    "rdfs2": (":p rdfs:domain :C . :a :p :b, 1 . :c :q :d .", ":a a :C ."),
    "rdfs3": (":p rdfs:range :C . :a :p :b, 1 .", ":b a :C ."),
    "rdfs5 rdfs7": (
        ":p rdfs:subPropertyOf :q . :q rdfs:subPropertyOf :r . :a :p 1 . :b :r 2 .",
        ":p rdfs:subPropertyOf :r . :a :q 1 ; :r 1 .",
    ),
    "rdfs9 rdfs11": (
        ":A rdfs:subClassOf :B . :B rdfs:subClassOf :C . :a a :A . :b a :A, :C .",
        ":A rdfs:subClassOf :C . :a a :B, :C . :b a :B .",
    ),
    "trivial": (":A rdfs:subClassOf owl:Thing, rdfs:Resource, :A . :p rdfs:range xsd:string . :a a :A ; :p 'x' .", ""),
    "axioms from data": (
        ":broader rdfs:subPropertyOf rdfs:subClassOf . :A :broader :B . :a a :A .",
        ":A rdfs:subClassOf :B . :a a :B .",
    ),
    "rdf:type as a property": (
        ":kind rdfs:subPropertyOf rdf:type . :A rdfs:subClassOf :B . :a :kind :A . :b :kind :B ; a :B .",
        ":a a :A, :B .",
    ),
}
ONLY_RDFS = {
    "rdfs12": (
        ":first a rdfs:ContainerMembershipProperty . :a :first :b .",
        ":first rdfs:subPropertyOf rdfs:member . :a rdfs:member :b .",
    ),
    "rdfs13": (":money a rdfs:Datatype .", ":money rdfs:subClassOf rdfs:Literal ."),
    "blank property": (":p rdfs:subPropertyOf [ rdfs:domain :C ] . :a :p :b .", ":a a :C ."),
    "no OWL": (":p a owl:SymmetricProperty ; rdfs:range xsd:integer . :a :p :b, 'x' . :a a owl:Nothing .", ""),
}
OWL = {
    "prp-fp": (
        ":p a owl:FunctionalProperty . :a :p :b, :c . :d :p :e . :f :p 1, '01'^^xsd:int, 1.0 .",
        ":b owl:sameAs :c . :c owl:sameAs :b .",
    ),
    "prp-fp on strings": (":p a owl:FunctionalProperty . :a :p 'x', 'x'^^xsd:token .", ""),
    "prp-ifp": (
        ":p a owl:InverseFunctionalProperty . :a :p :x . :b :p :x . :c :p :y .",
        ":a owl:sameAs :b . :b owl:sameAs :a .",
    ),
    "prp-symp": (":p a owl:SymmetricProperty . :a :p :b, 1 .", ":b :p :a ."),
    "prp-trp": (":p a owl:TransitiveProperty . :a :p :b . :b :p :c . :c :p :b .", ":a :p :c . :b :p :b . :c :p :c ."),
    "prp-spo2": (":r owl:propertyChainAxiom (:p :q :p) . :a :p :b . :b :q :c . :c :p :d . :d :q :e .", ":a :r :d ."),
    "prp-spo2 inverse": (":r owl:propertyChainAxiom (:p [ owl:inverseOf :q ]) . :a :p :b . :c :q :b .", ":a :r :c ."),
    "prp-eqp scm-eqp1": (
        ":p owl:equivalentProperty :q . :a :p :b . :c :q :d .",
        ":a :q :b . :c :p :d . :p rdfs:subPropertyOf :q . :q rdfs:subPropertyOf :p ; owl:equivalentProperty :p .",
    ),
    "prp-inv": (":p owl:inverseOf :q . :a :p :b . :c :q :d .", ":b :q :a . :d :p :c ."),
    "prp-key dt-eq": (
        ":C owl:hasKey (:p :q) . :a a :C ; :p 1 ; :q :x . :b a :C ; :p '01'^^xsd:int ; :q :x ."
        ":c a :C ; :p 1 ; :q :y . :d :p 1 ; :q :x .",
        ":a owl:sameAs :b . :b owl:sameAs :a .",
    ),
    "cls-int scm-int": (
        ":C owl:intersectionOf (:A :B) . :a a :A, :B . :b a :A . :c a :C .",
        ":a a :C . :c a :A, :B . :C rdfs:subClassOf :A, :B .",
    ),
    "cls-uni scm-uni": (
        ":C owl:unionOf (:A :B) . :a a :A . :c a :C .",
        ":a a :C . :A rdfs:subClassOf :C . :B rdfs:subClassOf :C .",
    ),
    "cls-svf1": (
        f"{restriction('owl:someValuesFrom :A')} rdfs:subClassOf :C . :a :p :x . :x a :A . :b :p :y .",
        ":a a :C .",
    ),
    "cls-svf2": (f"{restriction('owl:someValuesFrom owl:Thing')} rdfs:subClassOf :C . :a :p :x .", ":a a :C ."),
    "dt-type2": (
        f"{restriction('owl:someValuesFrom xsd:byte')} rdfs:subClassOf :C . :a :p 1.0 . :b :p 300, 1.5, 1e0, '1', :x .",
        ":a a :C .",
    ),
    "cls-avf": (
        f":C rdfs:subClassOf {restriction('owl:allValuesFrom :A')} . :a a :C ; :p :x . :b :p :y .",
        ":x a :A .",
    ),
    "cls-hv": (
        f":C owl:equivalentClass {restriction('owl:hasValue 1')} . :a a :C . :b :p '01'^^xsd:int . :c :p 2 .",
        ":a :p 1 . :b a :C ; :p 1 .",
    ),
    "cls-maxc2": (
        f":C rdfs:subClassOf {restriction('owl:maxCardinality 1')} . :a a :C ; :p :x, :y . :b :p :x, :z .",
        ":x owl:sameAs :y . :y owl:sameAs :x .",
    ),
    "cls-maxqc3": (
        f":a a {restriction('owl:maxQualifiedCardinality 1 ; owl:onClass :A')} ; :p :x, :y, :z . :x a :A . :y a :A .",
        ":x owl:sameAs :y . :y owl:sameAs :x .",
    ),
    "cls-oo": ("[ owl:oneOf (:a :b) ] rdfs:subClassOf :C .", ":a a :C . :b a :C ."),
    "cax-eqc scm-eqc": (
        ":A owl:equivalentClass :B . :a a :A . :b a :B .",
        ":a a :B . :b a :A . :A rdfs:subClassOf :B . :B rdfs:subClassOf :A ; owl:equivalentClass :A .",
    ),
    "scm-dom scm-rng": (
        ":q rdfs:domain :A ; rdfs:range :A . :A rdfs:subClassOf :B . :p rdfs:subPropertyOf :q .",
        ":q rdfs:domain :B ; rdfs:range :B . :p rdfs:domain :A, :B ; rdfs:range :A, :B .",
    ),
    "scm-svf1": (
        f":C rdfs:subClassOf {restriction('owl:someValuesFrom :A')} . :A rdfs:subClassOf :B . :c a :C ."
        f"{restriction('owl:someValuesFrom :B')} rdfs:subClassOf :D .",
        ":C rdfs:subClassOf :D . :c a :D .",
    ),
    "scm-svf2 scm-hv": (
        ":A owl:onProperty :p ; owl:someValuesFrom :X . :B owl:onProperty :q ; owl:someValuesFrom :X ."
        ":C owl:onProperty :p ; owl:hasValue :x . :D owl:onProperty :q ; owl:hasValue :x . :p rdfs:subPropertyOf :q .",
        ":A rdfs:subClassOf :B . :C rdfs:subClassOf :D .",
    ),
    "scm-avf": (
        ":A owl:onProperty :p ; owl:allValuesFrom :X . :B owl:onProperty :p ; owl:allValuesFrom :Y ."
        ":C owl:onProperty :q ; owl:allValuesFrom :X . :X rdfs:subClassOf :Y . :p rdfs:subPropertyOf :q .",
        ":A rdfs:subClassOf :B . :C rdfs:subClassOf :A, :B .",
    ),
    "a characteristic from data": (
        ":Tie rdfs:subClassOf owl:SymmetricProperty . :p a :Tie . :a :p :b .",
        ":p a owl:SymmetricProperty . :b :p :a .",
    ),
    "sameAs is not expanded": (":a owl:sameAs :b ; :p :x . :b owl:sameAs :c .", ""),
    "values in their ranges": (
        ":p rdfs:range xsd:decimal . :q rdfs:range xsd:dateTime . :r rdfs:range xsd:token . :s rdfs:range xsd:double ."
        ":a :p 1, 1.5, 'x'^^:unknown ; "
        ":q '2020-02-29T00:00:00Z'^^xsd:dateTimeStamp ; :r 'a b' ; :s 'INF'^^xsd:double .",
        "",
    ),
}


def cases(table, profile):
    return [pytest.param(profile, *case, id=f"{profile} {name}") for name, case in table.items()]


@pytest.mark.parametrize(
    ("profile", "stated", "expected"), cases(RDFS | ONLY_RDFS, "rdfs") + cases(RDFS | OWL, "owl-rl")
)
def test_what_follows(profile, stated, expected):
    assert inferred(stated, profile) == lines(triples_of(expected))


# The rule, statements that are consistent, and one more that makes them not.
CONFLICTS = [
    ("eq-diff1", ":a owl:sameAs :b . :c owl:sameAs :b . :a owl:differentFrom :d .", ":a owl:differentFrom :c"),
    ("eq-diff1", ":a owl:differentFrom :b .", ":a owl:differentFrom :a"),
    ("eq-diff1", ":p a owl:FunctionalProperty . :a :p :b . :b owl:differentFrom :c .", ":a :p :c"),
    ("eq-diff2", "[ a owl:AllDifferent ; owl:members (:a :b :c) ] . :a owl:sameAs :d .", ":c owl:sameAs :d"),
    ("eq-diff2", "[ a owl:AllDifferent ; owl:distinctMembers (:a :b) ] .", ":a owl:sameAs :b"),
    ("prp-fp", ":p a owl:FunctionalProperty . :a :p 1 . :b :p 2 .", ":a :p 2"),
    ("prp-fp", ":p a owl:FunctionalProperty . :a :p 1 .", ':a :p "1"'),
    ("prp-irp", ":p a owl:IrreflexiveProperty . :a :p :b .", ":a :p :a"),
    ("prp-asyp", ":p a owl:AsymmetricProperty . :a :p :b .", ":b :p :a"),
    ("prp-pdw", ":p owl:propertyDisjointWith :q . :a :p :b ; :q :c .", ":a :q :b"),
    ("prp-adp", "[ a owl:AllDisjointProperties ; owl:members (:p :q :r) ] . :a :p 1 ; :r 2 .", ":a :r 1.0"),
    (
        "prp-npa",
        "[ owl:sourceIndividual :a ; owl:assertionProperty :p ; owl:targetIndividual :b ] . :a :p :c .",
        ":a :p :b",
    ),
    ("prp-npa", "[ owl:sourceIndividual :a ; owl:assertionProperty :p ; owl:targetValue 1 ] . :a :p 2 .", ":a :p 01"),
    ("cls-nothing2", ":A rdfs:subClassOf owl:Nothing .", ":a a :A"),
    ("cls-com", ":A rdfs:subClassOf [ owl:complementOf :B ] . :a a :A . :b a :B .", ":a a :B"),
    ("cls-maxc1", f":a a {restriction('owl:maxCardinality 0')} . :b :p 1 .", ":a :p 1"),
    ("cls-maxc1", f":a a {restriction('owl:maxQualifiedCardinality 0 ; owl:onClass :A')} ; :p :x .", ":x a :A"),
    ("cls-maxc2", f":a a {restriction('owl:maxCardinality 1')} ; :p 1 .", ":a :p 2"),
    ("cax-dw", ":A owl:disjointWith :B . :p rdfs:range :B . :a a :A . :b a :B .", ":x :p :a"),
    ("cax-adc", "[ a owl:AllDisjointClasses ; owl:members (:A :B :C) ] . :a a :A, :D . :b a :B .", ":a a :C"),
    ("dt-not-type", ":p rdfs:range xsd:integer . :a :p 1.0 .", ":a :p 1.5"),
    ("dt-not-type", ":p rdfs:range xsd:integer . :a :p 1 .", ':a :p "one"^^xsd:integer'),
    ("dt-not-type", f":a a {restriction('owl:allValuesFrom xsd:string')} ; :p 'x' .", ':a :p "x"@en'),
]


@pytest.mark.parametrize(("rule", "consistent", "conflicting"), CONFLICTS)
def test_what_is_inconsistent(rule, consistent, conflicting):
    inferred(consistent)
    with pytest.raises(InconsistencyError) as raised:
        inferred(f"{consistent} {conflicting} .")
    assert f"({rule})" in str(raised.value) and f"\n  {conflicting}  (data: file)\n" in str(raised.value)


def test_an_inconsistency_is_traced_to_the_stated_statements_and_no_others():
    stated = """
        :Town owl:disjointWith :Sea . :in a owl:TransitiveProperty . :holds owl:inverseOf :in .
        [ owl:onProperty :in ; owl:hasValue :ocean ] rdfs:subClassOf :Sea .
        :a a :Town ; :in :b, :elsewhere . :c :holds :b ; :in :ocean . :d :in :ocean . :e a :Town ; :in :d .
    """
    with pytest.raises(InconsistencyError) as raised:
        inferred(stated)
    first, *behind, others, _ = str(raised.value).splitlines()
    assert first == "Inconsistent: :a is in the disjoint classes :Town and :Sea (cax-dw). That follows from:"
    assert sorted(line.strip().removesuffix("  (data: file)") for line in behind) == [
        ":Town owl:disjointWith :Sea",
        ":a :in :b",
        ":a a :Town",
        ":c :holds :b",
        ":c :in :ocean",
        ":holds owl:inverseOf :in",
        ":in a owl:TransitiveProperty",
        "[owl:onProperty :in; owl:hasValue :ocean]",
        "[owl:onProperty :in; owl:hasValue :ocean] rdfs:subClassOf :Sea",
    ]
    assert others == "  The same goes for 1 other node."


INSIDE = f"""
    :A rdfs:subClassOf :B, owl:Thing, [ owl:complementOf [ owl:unionOf (:C :D) ] ] .
    :A rdfs:subClassOf {restriction("owl:maxCardinality 1")} .
    [ owl:intersectionOf (:A {restriction("owl:someValuesFrom owl:Thing")}) ] rdfs:subClassOf :E .
    :F owl:equivalentClass {restriction("owl:hasValue :x")} . :p rdfs:range xsd:date ; a owl:TransitiveProperty .
"""
OUTSIDE = [
    ":A rdfs:subClassOf [owl:onProperty :p; owl:someValuesFrom :B]",
    ":A rdfs:subClassOf [owl:onProperty :p; owl:maxCardinality 2]",
    ":A rdfs:subClassOf [owl:onProperty :p; owl:minCardinality 1]",
    ":G owl:equivalentClass [owl:unionOf (:A :B)]",
    ":G owl:oneOf (:x :y)",
    ":G owl:disjointUnionOf (:A :B)",
    ":q a owl:ReflexiveProperty",
    ":q rdfs:domain [owl:unionOf (:A :B)]",
    ":z a [owl:onProperty :q; owl:hasSelf true]",
    "[owl:onProperty :q; owl:allValuesFrom :A] rdfs:subClassOf :B",
    "owl:Thing rdfs:subClassOf :H",
    ":r owl:propertyChainAxiom :noList",
]


def test_axioms_outside_the_profile_are_listed():
    with reasoning(INSIDE + "".join(f"{axiom} ." for axiom in OUTSIDE), "owl-rl") as result:
        assert result.outside == sorted(OUTSIDE)
    with reasoning(
        ":A rdfs:subClassOf :B ; owl:disjointWith :C ; a owl:Class . owl:Thing rdfs:subClassOf :B .", "rdfs"
    ) as result:
        assert result.outside == [":A owl:disjointWith :C", "owl:Thing rdfs:subClassOf :B"]


def test_lists_and_class_expressions_that_loop_are_listed_and_do_no_harm():
    stated = "_:l rdf:first :p ; rdf:rest _:l . :r owl:propertyChainAxiom _:l . _:c owl:complementOf _:c ."
    with reasoning(f"{stated} :A rdfs:subClassOf _:c . :a :p :a .", "owl-rl") as result:
        assert [axiom.split()[0] for axiom in result.outside] == [":A", ":r"]
