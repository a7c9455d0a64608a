"""A SADL file's facts as OWL. Much of it depends on whether a name is a class, a property or a datatype."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from itertools import count

from pyoxigraph import BlankNode, Literal, NamedNode, Triple

from quadflow.core import messages
from quadflow.rdf.sadl.scope import Model, Scope
from quadflow.rdf.sadl.syntax import (
    LIST_MODEL,
    MEMBERS,
    Combination,
    Document,
    Facets,
    Fact,
    ListType,
    ListValue,
    Restriction,
    Term,
)
from quadflow.rdf.sadl.tokens import Token
from quadflow.rdf.vocabulary import OWL, RDF, RDFS, XSD
from quadflow.rdf.xsd import NUMBERS, PATTERNS

_Node = NamedNode | BlankNode | Literal

_TYPE, _SUBCLASS, _SAME = f"{RDF}type", f"{RDFS}subClassOf", f"{OWL}equivalentClass"
_DOMAIN, _RANGE = f"{RDFS}domain", f"{RDFS}range"
_CLASS, _DATATYPE, _PROPERTY = f"{OWL}Class", f"{RDFS}Datatype", f"{RDF}Property"
_OBJECT_PROPERTY, _DATATYPE_PROPERTY = f"{OWL}ObjectProperty", f"{OWL}DatatypeProperty"
_PROPERTIES = (_OBJECT_PROPERTY, _DATATYPE_PROPERTY, f"{OWL}AnnotationProperty", _PROPERTY)
_KINDS = (_DATATYPE, _CLASS, f"{RDFS}Class", *_PROPERTIES)  # Of a name's types, the first here says most.
_QUALIFIED = {
    "cardinality": "qualifiedCardinality",
    "minCardinality": "minQualifiedCardinality",
    "maxCardinality": "maxQualifiedCardinality",
}
_DATE_FORMS = ("%m/%d/%Y", "%m/%d/%Y %H:%M", "%m/%d/%Y %H:%M:%S")


def translate(document: Document, scope: Scope) -> Model:
    return _Translation(document, scope).model


class _Translation:
    def __init__(self, document: Document, scope: Scope) -> None:
        self.model = scope.own
        self._file = document.file
        self._scope = scope
        self._blanks = (BlankNode(f"n{number}") for number in count())
        self._types: dict[Term, _Node] = {}
        self._kinds: dict[str, str | None] = {}
        self._said: dict[tuple[str, str], list[Term]] = defaultdict(list)
        for subject, predicate, value in document.facts:
            if isinstance(subject, Token) and isinstance(predicate, str):
                self._said[scope.iri(subject), predicate].append(value)
        for iri in self.model.names.values():
            if kind := self._kind(iri):
                self._state(NamedNode(iri), _TYPE, NamedNode(kind))
        for (iri, predicate), types in self._said.items():
            if predicate in (_DOMAIN, _RANGE):
                self._side(iri, predicate, types)
        # Values come last, since their datatypes follow from all the rest.
        for fact in sorted(document.facts, key=_has_value):
            self._fact(fact)
        if passed := document.passed_over:
            what = "rule, query or command" if passed == 1 else "rules, queries and commands"
            self.model.notes.append(f"{document.file}: passed over {passed:,} {what}.")

    def _kind(self, iri: str) -> str | None:
        """One of `_KINDS`, or None for an instance."""
        if iri.startswith(XSD) or iri == f"{RDFS}Literal":
            return _DATATYPE
        if iri not in self._kinds:
            self._kinds[iri] = None  # For names that are defined by each other.
            found = {*self._scope.objects(iri, _TYPE), *self._implied_kinds(iri)}
            self._kinds[iri] = next((kind for kind in _KINDS if kind in found), None)
        return self._kinds[iri]

    def _implied_kinds(self, iri: str) -> list[str | None]:
        def said(predicate: str) -> list[Term]:
            return self._said.get((iri, predicate), [])

        kinds: list[str | None] = [kind.value for kind in said(_TYPE) if isinstance(kind, NamedNode)]
        kinds += [_DATATYPE_PROPERTY if self._is_data(target) else _OBJECT_PROPERTY for target in said(_RANGE)]
        kinds += [self._kind_of(other) for other in said(_SAME)]
        is_property = any(kind in _PROPERTIES for kind in kinds)
        return kinds + [self._kind_of(parent) or (None if is_property else _CLASS) for parent in said(_SUBCLASS)]

    def _kind_of(self, term: Term) -> str | None:
        if isinstance(term, Token):
            return self._kind(self._scope.iri(term)) if term.kind == "word" else _DATATYPE
        if isinstance(term, NamedNode):
            return self._kind(term.value)
        if isinstance(term, Combination):
            return _DATATYPE if all(map(self._is_data, term.members)) else _CLASS
        return _DATATYPE if isinstance(term, Facets | Literal) else _CLASS

    def _is_data(self, term: Term) -> bool:
        return self._kind_of(term) == _DATATYPE

    def _side(self, iri: str, predicate: str, types: list[Term]) -> None:
        """Each sentence widens a domain or range, where two statements in RDF would narrow it."""
        imported = self._scope.alternatives(self._scope.objects(iri, predicate))
        members: list[Term] = [NamedNode(other) for other in imported if not other.startswith("_:")]
        for stated in types:
            members += stated.members if isinstance(stated, Combination) and stated.operator == "unionOf" else [stated]
        distinct = {self._node(member): member for member in members}
        if any(self.model.key(node) not in imported for node in distinct):
            union = Combination("unionOf", tuple(distinct.values()))
            self._state(NamedNode(iri), predicate, self._node(union) if len(distinct) > 1 else next(iter(distinct)))

    def _fact(self, fact: Fact) -> None:
        subject, predicate, value = self._node(fact.subject), fact.predicate, fact.object
        if isinstance(predicate, Token):
            iri = self._scope.iri(predicate)
            self._state(subject, iri, self._value(value, iri))
        elif predicate == MEMBERS and isinstance(value, ListValue):
            self._fill(subject, value.members, self._scope.objects(self.model.key(subject), _TYPE))
        elif predicate in (_SUBCLASS, _SAME):
            self._state(subject, self._relation(fact), self._node(value))
        elif predicate not in (_DOMAIN, _RANGE) and value != NamedNode(_PROPERTY):
            self._state(subject, predicate, self._node(value))

    def _relation(self, fact: Fact) -> str:
        """What `is a type of` or `is the same as` means for this subject."""
        kind = self._kind_of(fact.subject)
        if kind in _PROPERTIES:
            return f"{RDFS}subPropertyOf" if fact.predicate == _SUBCLASS else f"{OWL}equivalentProperty"
        if fact.predicate == _SAME and kind is None:
            return f"{OWL}sameAs"
        return _SUBCLASS if fact.predicate == _SUBCLASS and kind != _DATATYPE else _SAME

    def _node(self, term: Term) -> _Node:
        if isinstance(term, Token):
            return NamedNode(self._scope.iri(term)) if term.kind == "word" else self._literal(term, [])
        if isinstance(term, NamedNode | BlankNode | Literal):
            return term
        if term not in self._types:
            self._types[term] = node = next(self._blanks)
            if isinstance(term, Combination):
                self._combination(node, term)
            elif isinstance(term, Restriction):
                self._restriction(node, term)
            elif isinstance(term, Facets):
                self._facets(node, term)
            elif isinstance(term, ListType):
                self._list_type(node, term)
            else:
                self._fill(node, term.members, [])
        return self._types[term]

    def _combination(self, node: BlankNode, term: Combination) -> None:
        members = [self._node(member) for member in term.members]
        self._state(node, _TYPE, NamedNode(_DATATYPE if self._is_data(term) else _CLASS))
        self._state(node, OWL + term.operator, members[0] if term.operator == "complementOf" else self._list(members))

    def _restriction(self, node: BlankNode, term: Restriction) -> None:
        iri = self._scope.iri(term.property)
        condition = term.condition
        if term.counted:
            condition = _QUALIFIED[condition]
            on = "onDataRange" if self._is_data(term.counted) else "onClass"
            self._state(node, OWL + on, self._node(term.counted))
        self._restrict(node, iri, condition, self._value(term.operand, iri))

    def _restrict(self, node: BlankNode, iri: str, condition: str, operand: _Node) -> None:
        self._state(node, _TYPE, NamedNode(f"{OWL}Restriction"))
        self._state(node, f"{OWL}onProperty", NamedNode(iri))
        self._state(node, OWL + condition, operand)

    def _facets(self, node: BlankNode, term: Facets) -> None:
        base = self._node(term.base)
        types = self._datatypes([self.model.key(base)])
        self._state(node, _TYPE, NamedNode(_DATATYPE))
        if term.limits[0][0] == "enumeration":
            self._state(node, f"{OWL}oneOf", self._list([self._literal(value, types) for _, value in term.limits]))
            return
        limits: list[_Node] = []
        for facet, value in term.limits:
            limits.append(limit := next(self._blanks))
            self._state(limit, XSD + facet, self._literal(value, types if facet.endswith("clusive") else []))
        self._state(node, f"{OWL}onDatatype", base)
        self._state(node, f"{OWL}withRestrictions", self._list(limits))

    def _list_type(self, node: BlankNode, term: ListType) -> None:
        self._state(node, _TYPE, NamedNode(_CLASS))
        self._state(node, _SUBCLASS, NamedNode(f"{LIST_MODEL}List"))
        conditions = [("first", "allValuesFrom", self._node(term.member)), ("rest", "allValuesFrom", node)]
        conditions += [(f"{facet}Restriction", "hasValue", self._node(length)) for facet, length in term.lengths]
        for name, condition, operand in conditions:
            self._state(node, _SUBCLASS, restriction := next(self._blanks))
            self._restrict(restriction, LIST_MODEL + name, condition, operand)

    def _value(self, term: Term, iri: str) -> _Node:
        """A value of a property."""
        if isinstance(term, ListValue):
            self._fill(first := next(self._blanks), term.members, self._ranges(iri))
            return first
        if isinstance(term, Token) and term.kind != "word":
            return self._literal(term, self._datatypes(self._ranges(iri)))
        return self._node(term)

    def _fill(self, cell: _Node, members: Sequence[Term], list_types: list[str]) -> None:
        """A list in SADL's own vocabulary, which has no end mark."""
        conditions = [other for cls in list_types for other in self._scope.objects(cls, _SUBCLASS)]
        types = self._datatypes(
            [cls for each in conditions for cls in self._scope.objects(each, f"{OWL}allValuesFrom")]
        )
        self._state(cell, _TYPE, NamedNode(f"{LIST_MODEL}List"))
        for number, member in enumerate(members):
            if number:
                self._state(cell, f"{LIST_MODEL}rest", cell := next(self._blanks))
                self._state(cell, _TYPE, NamedNode(f"{LIST_MODEL}List"))
            is_literal = isinstance(member, Token) and member.kind != "word"
            value = self._literal(member, types) if is_literal and isinstance(member, Token) else self._node(member)
            self._state(cell, f"{LIST_MODEL}first", value)

    def _ranges(self, iri: str) -> list[str]:
        """A property's range, or else that of its nearest super-property that has one."""
        chain = [iri]
        for link in chain:
            if stated := self._scope.objects(link, _RANGE):
                return stated
            chain += [parent for parent in self._scope.objects(link, f"{RDFS}subPropertyOf") if parent not in chain]
        return []

    def _datatypes(self, nodes: list[str]) -> list[str]:
        """The XML Schema types, by their local names, that these types are made from."""
        found = self._scope.alternatives(nodes)
        for node in found:
            bases = [*self._scope.objects(node, _SAME), *self._scope.objects(node, f"{OWL}onDatatype")]
            found += [base for base in self._scope.alternatives(bases) if base not in found]
        return [node.removeprefix(XSD) for node in found if node.startswith(XSD)]

    def _literal(self, token: Token, types: list[str]) -> Literal:
        """With the first of the types that fits. A number prefers a numeric one."""
        is_number = token.kind == "number"
        for name in sorted(types, key=lambda name: (name in NUMBERS) != is_number):
            text = _spelled_as(name, token.text)
            if name not in PATTERNS or re.fullmatch(PATTERNS[name], text):
                return Literal(text, datatype=NamedNode(XSD + name))
        if types:
            value = messages.excerpt(token.text)
            self.model.notes.append(f"{self._file}, line {token.line}: {value} is no {types[0]}, and is kept as it is.")
        if not is_number:
            return Literal(token.text)
        if re.fullmatch(r"-?[0-9]+", token.text):
            name = "int" if len(token.text) < 10 else "integer"
        else:
            name = "double" if "e" in token.text.lower() else "decimal"
        return Literal(token.text, datatype=NamedNode(XSD + name))

    def _list(self, members: Sequence[_Node]) -> _Node:
        rest: _Node = NamedNode(f"{RDF}nil")
        for member in reversed(members):
            self._state(cell := next(self._blanks), f"{RDF}first", member)
            self._state(cell, f"{RDF}rest", rest)
            rest = cell
        return rest

    def _state(self, subject: _Node, predicate: str, value: _Node) -> None:
        assert not isinstance(subject, Literal)
        self.model.add(Triple(subject, NamedNode(predicate), value))


def _has_value(fact: Fact) -> bool:
    return isinstance(fact.predicate, Token) or isinstance(fact.object, Restriction | ListValue)


def _spelled_as(name: str, text: str) -> str:
    """SADL also takes a date with its month first, and a time after a space or without seconds."""
    if name not in ("date", "dateTime") or re.fullmatch(PATTERNS[name], text):
        return text
    moments = []
    with suppress(ValueError):
        moments.append(datetime.fromisoformat(text))
    for form in _DATE_FORMS:
        with suppress(ValueError):
            moments.append(datetime.strptime(text, form))
    if not moments or (name == "date" and ":" in text):
        return text
    return (moments[0].date() if name == "date" else moments[0]).isoformat()
