"""Each axiom as rules about its own classes and properties, so that data is never joined with the ontology.

The rules' names are those of OWL 2 Profiles, section 4.3. RDFS has four of them, as rdfs2, rdfs3, rdfs7 and rdfs9.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations, pairwise

from quadflow.inference.datatypes import CHECKED, are_distinct, call, differ, is_datatype, is_no_value_of, is_value_of
from quadflow.inference.ontology import Ontology, cardinality
from quadflow.inference.rules import Constraint, Relation, Rule, Statement, is_blank
from quadflow.inference.vocabulary import NOTHING, ON_PROPERTY, RDFS_AXIOMS, SAME_AS, UNIVERSAL_CLASSES, owl
from quadflow.rdf.vocabulary import RDF_TYPE, shorten
from quadflow.sparql.algebra import (
    AlternativePath,
    Expression,
    InversePath,
    PathPattern,
    Pattern,
    RepeatedPath,
    Term,
    Triple,
    Values,
    Variable,
    filtered,
    join,
)

X, Y, Z = map(Variable, "xyz")
_Premise = Pattern | Expression | None
_ARE_SAME = PathPattern(X, RepeatedPath(AlternativePath((SAME_AS, InversePath(SAME_AS))), "+"), Y)
_DIFFERENT_FROM = owl("differentFrom")
_SAME_AND_DIFFERENT = "{} and {} are both the same and different"


@dataclass(frozen=True)
class Program:
    rules: list[Rule]
    constraints: list[Constraint]


def compile_axioms(ontology: Ontology, *, with_owl: bool) -> Program:
    compiler = _Compiler(ontology, with_owl)
    for axiom in ontology.statements:
        if with_owl or axiom.predicate in RDFS_AXIOMS:
            compiler.add(axiom)
    constraints = [*compiler.constraints, *_standing_constraints()] if with_owl else []
    return Program(_without_unread(compiler.rules, constraints), constraints)


def is_anonymous(relation: Relation) -> bool:
    """Whether its class or property is a blank node. Such statements are only steps towards others."""
    return is_blank(relation.cls or str(relation.predicate).removeprefix("<"))


def body_of(*premises: _Premise) -> Pattern:
    patterns = [premise for premise in premises if isinstance(premise, Pattern)]
    return filtered(join(patterns), [premise for premise in premises if premise and not isinstance(premise, Pattern)])


def among(variable: Variable, terms: Iterable[Term]) -> Values:
    return Values((variable,), tuple((term,) for term in terms))


def _link(subject: Term | Variable, predicate: Term, value: Term | Variable) -> Triple:
    """The engine takes only IRIs as predicates, so a blank node, as in `[owl:inverseOf ex:p]`, is written as one."""
    return Triple(subject, f"<{predicate}>" if is_blank(predicate) else predicate, value)


def _link_to_value(subject: Term | Variable, predicate: Term, value: Term) -> list[_Premise]:
    """A typed literal also matches the other spellings of its value."""
    if value.startswith('"') and value.endswith(">"):
        return [_link(subject, predicate, Y), call("=", Y, value)]
    return [_link(subject, predicate, value)]


def _is_a(node: Variable, cls: Term) -> _Premise:
    if cls in UNIVERSAL_CLASSES:
        return None
    return is_value_of(node, cls) if is_datatype(cls) else Triple(node, RDF_TYPE, cls)


def _is_node(value: Variable) -> Expression:
    return call("!", call("ISLITERAL", value))


def _standing_constraints() -> Iterator[Constraint]:
    yield Constraint("cls-nothing2", Triple(X, RDF_TYPE, NOTHING), "{} is in {}", (X, NOTHING))
    yield Constraint("eq-diff1", Triple(X, _DIFFERENT_FROM, X), "{} is different from itself", (X,))
    yield Constraint("eq-diff1", body_of(Triple(X, _DIFFERENT_FROM, Y), _ARE_SAME), _SAME_AND_DIFFERENT, (X, Y))


def _without_unread(rules: list[Rule], constraints: list[Constraint]) -> list[Rule]:
    """Leave out the rules for anonymous classes and properties from which nothing follows."""
    checked = {relation for constraint in constraints for relation in constraint.reads}
    while True:
        read = checked.union(*(rule.reads for rule in rules))
        kept = [rule for rule in rules if rule.writes <= read or not any(map(is_anonymous, rule.writes))]
        if len(kept) == len(rules):
            return kept
        rules = kept


class _Compiler:
    def __init__(self, ontology: Ontology, with_owl: bool) -> None:
        self.rules: list[Rule] = []
        self.constraints: list[Constraint] = []
        self._ontology, self._with_owl = ontology, with_owl
        self._axiom: Statement

    def add(self, axiom: Statement) -> None:
        self._axiom = axiom
        if axiom.predicate == RDF_TYPE:
            self._characteristic(shorten(axiom.object[1:-1]), axiom.subject)
            self._disjoint_group(shorten(axiom.object[1:-1]), axiom.subject)
            return
        keyword = shorten(axiom.predicate[1:-1])
        self._property_axiom(keyword, axiom.subject, axiom.object)
        self._class_axiom(keyword, axiom.subject, axiom.object)
        for predicate in self._ontology.objects(axiom.subject, ON_PROPERTY):
            self._restriction(keyword, axiom.subject, predicate, axiom.object)

    def _property_axiom(self, keyword: str, subject: Term, value: Term) -> None:
        used = _link(X, subject, Y)
        match keyword:
            case "rdfs:domain":
                self._classify("prp-dom", X, value, used)
            case "rdfs:range":
                self._classify("prp-rng", Y, value, used)
            case "rdfs:subPropertyOf":
                self._rule("prp-spo1", _link(X, value, Y), used)
            case "owl:equivalentProperty":
                self._rule("prp-eqp1", _link(X, value, Y), used, family=self._axiom)
                self._rule("prp-eqp2", used, _link(X, value, Y), family=self._axiom)
            case "owl:inverseOf":
                self._rule("prp-inv1", _link(Y, value, X), used, family=self._axiom)
                self._rule("prp-inv2", used, _link(Y, value, X), family=self._axiom)
            case "owl:propertyChainAxiom":
                steps = self._ontology.members(value)
                nodes = [Variable(f"n{number}") for number in range(len(steps) + 1)]
                links = [_link(start, step, end) for step, (start, end) in zip(steps, pairwise(nodes), strict=True)]
                self._rule("prp-spo2", _link(nodes[0], subject, nodes[-1]), *links)
            case "owl:propertyDisjointWith":
                self._disjoint_properties("prp-pdw", subject, value)
            case "owl:sourceIndividual":
                for predicate in self._ontology.objects(subject, owl("assertionProperty")):
                    for target in self._ontology.objects(subject, owl("targetIndividual"), owl("targetValue")):
                        premises = _link_to_value(value, predicate, target)
                        self._forbid("prp-npa", "{} {} {} is denied", (value, predicate, target), *premises)

    def _characteristic(self, keyword: str, predicate: Term) -> None:
        used = _link(X, predicate, Y)
        match keyword:
            case "owl:SymmetricProperty":
                self._rule("prp-symp", _link(Y, predicate, X), used, family=self._axiom)
            case "owl:TransitiveProperty":
                chain = PathPattern(X, RepeatedPath(str(used.predicate), "+"), Y)
                self._rule("prp-trp", used, chain, family=self._axiom)
            case "owl:FunctionalProperty":
                self._at_most_one("prp-fp", predicate)
            case "owl:InverseFunctionalProperty":
                self._key("prp-ifp", owl("Thing"), [predicate])
            case "owl:IrreflexiveProperty":
                self._forbid("prp-irp", "{} has itself as its {}", (X, predicate), _link(X, predicate, X))
            case "owl:AsymmetricProperty":
                sentence = "{} and {} have each other as their {}"
                self._forbid("prp-asyp", sentence, (X, Y, predicate), used, _link(Y, predicate, X))

    def _disjoint_group(self, keyword: str, group: Term) -> None:
        for head in self._ontology.objects(group, owl("members"), owl("distinctMembers")):
            members = self._ontology.members(head)
            repeated = [first for first, second in pairwise(sorted(members)) if first == second]
            match keyword:
                case "owl:AllDisjointProperties":
                    for first, second in combinations(members, 2):
                        self._disjoint_properties("prp-adp", first, second)
                case "owl:AllDisjointClasses" if members:
                    memberships = [Triple(X, RDF_TYPE, Y), Triple(X, RDF_TYPE, Z)]
                    body = body_of(among(Y, members), among(Z, members), *memberships, are_distinct(Y, Z))
                    sentence = "{} is in the disjoint classes {} and {}"
                    self.constraints.append(
                        Constraint("cax-adc", body, sentence, (X, Y, Z), (self._axiom,), classes=tuple(members))
                    )
                    for cls in repeated:
                        self._disjoint_classes("cax-adc", cls, cls)
                case "owl:AllDifferent" if members:
                    premises = among(X, members), _ARE_SAME, among(Y, members), are_distinct(X, Y)
                    self._forbid("eq-diff2", _SAME_AND_DIFFERENT, (X, Y), *premises)
                    if repeated:
                        self._forbid("eq-diff2", "{} is different from itself", (X,), among(X, repeated))

    def _class_axiom(self, keyword: str, cls: Term, value: Term) -> None:
        match keyword:
            case "rdfs:subClassOf":
                self._classify("cax-sco", X, value, _is_a(X, cls))
            case "owl:equivalentClass":
                self._classify("cax-eqc1", X, value, _is_a(X, cls), family=self._axiom)
                self._classify("cax-eqc2", X, cls, _is_a(X, value), family=self._axiom)
            case "owl:disjointWith":
                self._disjoint_classes("cax-dw", cls, value)
            case "owl:complementOf":
                self._disjoint_classes("cls-com", cls, value)
            case "owl:intersectionOf":
                members = self._ontology.members(value)
                self._classify("cls-int1", X, cls, *(_is_a(X, member) for member in members))
                for member in members:
                    self._classify("cls-int2", X, member, _is_a(X, cls))
            case "owl:unionOf":
                for member in self._ontology.members(value):
                    self._classify("cls-uni", X, cls, _is_a(X, member))
            case "owl:oneOf":
                self._classify("cls-oo", X, cls, among(X, self._ontology.members(value)))
            case "owl:hasKey" if predicates := self._ontology.members(value):
                self._key("prp-key", cls, predicates)

    def _restriction(self, keyword: str, cls: Term, predicate: Term, value: Term) -> None:
        is_member, used = Triple(X, RDF_TYPE, cls), _link(X, predicate, Y)
        match keyword:
            case "owl:someValuesFrom":
                self._classify("cls-svf", X, cls, used, _is_a(Y, value))
            case "owl:allValuesFrom":
                self._classify("cls-avf", Y, value, is_member, used)
            case "owl:hasValue":
                self._rule("cls-hv1", _link(X, predicate, value), is_member)
                self._classify("cls-hv2", X, cls, *_link_to_value(X, predicate, value))
            case "owl:maxCardinality" | "owl:maxQualifiedCardinality":
                for counted in self._ontology.qualifiers(self._axiom):
                    if cardinality(self._axiom) == 0:
                        sentence = "{} has {} as its {}, but may have no such value"
                        self._forbid("cls-maxc1", sentence, (X, Y, predicate), is_member, used, _is_a(Y, counted))
                    elif cardinality(self._axiom) == 1:
                        self._at_most_one("cls-maxc2", predicate, is_member, _is_a(Y, counted), _is_a(Z, counted))

    def _at_most_one(self, name: str, predicate: Term, *premises: _Premise) -> None:
        """Two nodes may be names of one thing, but two different literals never are."""
        both = _link(X, predicate, Y), _link(X, predicate, Z), *premises
        self._rule(name, Triple(Y, SAME_AS, Z), *both, _is_node(Y), _is_node(Z), are_distinct(Y, Z))
        literals = call("ISLITERAL", Y), call("ISLITERAL", Z), differ(Y, Z)
        self._forbid(name, "{} may have one {}, but has both {} and {}", (X, predicate, Y, Z), *both, *literals)

    def _key(self, name: str, cls: Term, predicates: list[Term]) -> None:
        premises = [_is_a(X, cls), _is_a(Y, cls), are_distinct(X, Y)]
        for number, predicate in enumerate(predicates):
            first, second = Variable(f"a{number}"), Variable(f"b{number}")
            premises += [_link(X, predicate, first), _link(Y, predicate, second), call("=", first, second)]
        self._rule(name, Triple(X, SAME_AS, Y), *premises)

    def _disjoint_classes(self, name: str, first: Term, second: Term) -> None:
        sentence = "{} is in the disjoint classes {} and {}"
        self._forbid(name, sentence, (X, first, second), _is_a(X, first), _is_a(X, second))

    def _disjoint_properties(self, name: str, first: Term, second: Term) -> None:
        premises = _link(X, first, Y), _link(X, second, Z), call("=", Y, Z)
        self._forbid(name, "{} has {} under the disjoint properties {} and {}", (X, Y, first, second), *premises)

    def _classify(self, name: str, node: Variable, cls: Term, *premises: _Premise, family: object = None) -> None:
        """Conclude that a node is in a class. If the class is a datatype, check the value instead."""
        if cls in CHECKED and node == Y and self._with_owl:
            sentence = "{} has {}, which is no value of {}"
            self._forbid("dt-not-type", sentence, (X, Y, cls), *premises, is_no_value_of(Y, cls))
        elif cls not in UNIVERSAL_CLASSES and not is_datatype(cls):
            self._rule(name, Triple(node, RDF_TYPE, cls), *premises, family=family)

    def _rule(self, name: str, head: Triple, *premises: _Premise, family: object = None) -> None:
        if any(isinstance(premise, Pattern) for premise in premises) and head not in premises:
            self.rules.append(Rule(name, (head,), body_of(*premises), (self._axiom,), family=family))

    def _forbid(self, name: str, sentence: str, terms: tuple[Term | Variable, ...], *premises: _Premise) -> None:
        if any(isinstance(premise, Pattern) for premise in premises):
            self.constraints.append(Constraint(name, body_of(*premises), sentence, terms, (self._axiom,)))
