"""SADL's sentences as facts."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count, islice
from typing import TypeVar

from pyoxigraph import BlankNode, Literal, NamedNode

from quadflow.core.text import InputFile
from quadflow.errors import DataError
from quadflow.rdf.sadl.syntax import (
    IMPLICIT_MODEL,
    MEMBERS,
    Combination,
    Document,
    Facets,
    Fact,
    Import,
    ListType,
    ListValue,
    Restriction,
    Term,
)
from quadflow.rdf.sadl.tokens import Cursor, Token, tokens
from quadflow.rdf.terms import iri_fault
from quadflow.rdf.vocabulary import OWL, RDF, RDFS, XSD
from quadflow.rdf.xsd import NAMES as XSD_NAMES

T = TypeVar("T")

MOST_DEPTH = 64
_ARTICLE = "a|an|the|A|An|The"
_VERB = "is|are|has|with|describes|described|of|and|must|can"
# These open a command if a colon follows, and the others unless a verb does.
_COMMANDS = ("Ask", "Display", "Explain", "Expr", "Graph", "Print", "Read", "Test", "Update", "Write")
_NAMED_COMMANDS = "Ask|Equation|External|Graph|Rule|Stage|Update"
_ANNOTATIONS = {"alias": "label", "note": "comment", "see": "seeAlso"}
_TRAITS = {
    "is transitive": "TransitiveProperty",
    "is symmetrical": "SymmetricProperty",
    "has|with a single subject": "InverseFunctionalProperty",
}
_CARDINALITIES = {"at least": "minCardinality", "at most": "maxCardinality", "exactly": "cardinality"}
_TYPE = f"{RDF}type"
_ONE = Literal("1", datatype=NamedNode(f"{XSD}nonNegativeInteger"))


def parse(file: InputFile) -> Document:
    return _Parser(file).document


def uri_of(file: InputFile) -> str | None:
    """The URI that a file gives itself, even if the rest of it cannot be parsed."""
    words = [token.text for token in islice(tokens(file.text()), 2)]
    return words[1].rstrip("#") if words[0] == "uri" else None


class _Parser:
    def __init__(self, file: InputFile) -> None:
        self.document = Document(file.name)
        self._in = Cursor(file.name, file.text())
        self._blanks = (BlankNode(f"i{number}") for number in count())
        self._depth = 0
        self._header()
        while self._in.peek().kind != "end":
            self._sentence()
            self._in.expect(".")

    def _header(self) -> None:
        document = self.document
        self._in.expect("uri")
        document.uri = self._in.take("text").text.rstrip("#")
        if fault := iri_fault(document.uri):
            raise DataError(f"{document.file}: its uri is not valid: {fault}.")
        if self._in.accept("alias"):
            document.alias = self._in.take("word").text
        if self._in.accept("version"):
            self._in.take("text")
        self._annotations(NamedNode(document.uri))
        self._in.expect(".")
        self._state(NamedNode(document.uri), _TYPE, NamedNode(f"{OWL}Ontology"))

    def _sentence(self) -> None:
        if self._in.accept("import"):
            uri = self._in.take("text").text.rstrip("#")
            self.document.imports.append(Import(uri, self._in.take("word").text if self._in.accept("as") else None))
        elif self._is_command():
            self._pass_over()
        elif self._in.sees("{"):
            self._about_several()
        elif self._in.accept("relationship of") or self._in.accept(f"{_ARTICLE} relationship of"):
            self._relationship()
        elif self._sees_article():
            self._about_a_member()
        else:
            self._about(self._name())

    def _is_command(self) -> bool:
        word, colon, _ = self._in.peek().text.partition(":")
        if word in _COMMANDS and (colon or self._in.sees(":", 1)):
            return True
        return self._in.sees(_NAMED_COMMANDS) and not self._in.sees(f"{_VERB}|(", 1)

    def _pass_over(self) -> None:
        """Up to the full stop. A `Write:` holds whole sentences in its braces, and an equation may take `...`."""
        self.document.passed_over += 1
        depth = 0
        while self._in.peek().kind != "end" and (depth > 0 or not self._in.sees(".")):
            depth += self._in.sees("{|(") - self._in.sees("}|)")
            self._in.position += 1

    def _about(self, name: Token) -> None:
        if self._in.sees("and"):
            names = [name]
            while self._in.accept("and"):
                names.append(self._name())
            self._in.expect("are disjoint")
            self._pairwise(names, f"{OWL}disjointWith")
        elif self._in.accept("is the same as not"):
            self._state(self._declare(name), f"{OWL}equivalentClass", Combination("complementOf", (self._type(),)))
        elif self._in.accept("is the same as"):
            self._state(self._declare(name), f"{OWL}equivalentClass", self._type())
        elif self._in.accept("is not the same as"):
            self._state(name, f"{OWL}differentFrom", self._name())
        elif self._in.accept("is a class") or self._in.accept("is a top-level class"):
            self._state(self._declare(name), _TYPE, NamedNode(f"{OWL}Class"))
            self._class_clauses([name])
        elif self._in.accept("is a type of annotation"):
            self._state(self._declare(name), _TYPE, NamedNode(f"{OWL}AnnotationProperty"))
            self._property_clauses(name)
        elif self._in.accept("is a type of"):
            self._state(self._declare(name), f"{RDFS}subClassOf", self._with_facets(self._primary()))
            self._property_clauses(name)
            self._class_clauses([name])
        elif self._in.accept("is a property"):
            self._declare_property(name)
            self._property_clauses(name)
        elif self._in.sees("of") and self._in.sees("is", 2) and not self._in.sees("the|transitive|symmetrical", 3):
            self._in.expect("of")
            subject = self._name()
            self._in.expect("is")
            self._state(subject, name, self._value())
        elif not self._property_clauses(name):
            self._about_an_instance(name)

    def _about_an_instance(self, name: Token) -> None:
        start = self._in.position
        if self._in.accept(f"is {_ARTICLE}"):
            self._instance(self._declare(name), self._type())
        else:
            self._class_clauses([name])
        if self._in.position == start and not self._in.sees("."):
            raise self._in.unexpected("'is a', 'describes' or 'has'")

    def _about_several(self) -> None:
        names = self._listed("{", self._name, "}")
        self._in.expect("are")
        if self._in.accept("disjoint"):
            self._pairwise(names, f"{OWL}disjointWith")
            return
        if self._in.accept("not the same"):
            self._pairwise(names, f"{OWL}differentFrom")
            return
        kind: Term = NamedNode(f"{OWL}Class")
        predicate = f"{RDFS}subClassOf" if self._in.sees("types") else _TYPE
        if self._in.accept("types|instances of"):
            kind = self._primary()
        else:
            self._in.accept("top-level")
            self._in.expect("classes")
        for name in names:
            self._state(self._declare(name), predicate, kind)
        self._class_clauses(names)

    def _relationship(self) -> None:
        domain = self._type()
        self._in.expect("to")
        target = self._type()
        self._in.expect("is")
        name = self._declare_property(self._name())
        self._state(name, f"{RDFS}domain", domain)
        self._state(name, f"{RDFS}range", target)

    def _about_a_member(self) -> None:
        """`A Cow Berta has ...`, or `An Animal is a Cow only if ...`."""
        self._in.expect(_ARTICLE)
        cls = self._type()
        if not self._in.accept(f"is {_ARTICLE}"):
            self._instance(self._name_or_blank(), cls)
            return
        name = self._declare(self._name())
        self._in.expect("only if")
        parts = [cls, self._restriction()]
        while self._in.accept("and"):
            parts.append(self._restriction())
        self._state(name, f"{OWL}equivalentClass", Combination("intersectionOf", tuple(parts)))

    def _class_clauses(self, names: list[Token]) -> None:
        while True:
            start = self._in.position
            self._in.accept(",")
            if self._in.accept("described by"):
                described = self._declare_property(self._name())
                for name in names:
                    self._state(described, f"{RDFS}domain", name)
                self._property_clauses(described, list(names))
            elif self._in.accept("must be one of") or self._in.accept("can only be one of"):
                members = self._listed("{", self._name, "}")
                for name in names:
                    for member in members:
                        self._state(self._declare(member), _TYPE, name)
                    self._state(name, f"{OWL}equivalentClass", Combination("oneOf", tuple(members)))
            else:
                self._in.position = start
                self._values(names)
                return

    def _property_clauses(self, name: Token, classes: list[Term] | None = None) -> bool:
        """What follows a property's name. `classes` are those that it is said of. Returns whether there was any."""
        first = start = self._in.position
        while True:
            self._in.accept(",")
            if self._in.accept("describes"):
                classes = [self._type()]
                self._state(name, f"{RDFS}domain", classes[0])
            elif self._in.accept("of"):
                classes = [self._type()]
                if not self._of_class(name, classes):
                    self._state(name, f"{RDFS}domain", classes[0])
            elif not (self._range(name, classes) or self._trait(name) or self._conditions(name, classes)):
                break
            start = self._in.position
        self._in.position = start
        if start > first:
            self._declare_property(name)
        return start > first

    def _of_class(self, name: Token, classes: list[Term]) -> bool:
        """What restricts a property for one class, and so says nothing of its domain."""
        is_total = self._in.sees("must")
        if not (self._in.accept("must be one of") or self._in.accept("can only be one of")):
            return self._conditions(name, classes)
        members = Combination("oneOf", tuple(self._listed("{", self._value, "}")))
        for condition in ["allValuesFrom", "someValuesFrom"] if is_total else ["allValuesFrom"]:
            self._state(classes[0], f"{RDFS}subClassOf", Restriction(name, condition, members))
        return True

    def _range(self, name: Token, classes: list[Term] | None) -> bool:
        is_single = self._in.sees("has|with a single value")
        if not (self._in.accept("has|with a single value") or self._in.sees("has|with values of type")):
            return False
        if not is_single:
            self._in.expect("has|with values")
        target = None
        if self._in.accept("of type class"):
            self._state(name, _TYPE, NamedNode(f"{OWL}ObjectProperty"))
        elif self._in.accept("of type data"):
            self._state(name, _TYPE, NamedNode(f"{OWL}DatatypeProperty"))
        elif self._in.accept("of type"):
            self._state(name, f"{RDFS}range", target := self._with_facets(self._primary()))
        if is_single and not classes:
            self._state(name, _TYPE, NamedNode(f"{OWL}FunctionalProperty"))
        elif is_single and classes:
            for cls in classes:
                self._state(cls, f"{RDFS}subClassOf", Restriction(name, "cardinality", _ONE, target))
        return True

    def _trait(self, name: Token) -> bool:
        if self._in.accept("is the inverse of"):
            self._state(name, f"{OWL}inverseOf", self._declare_property(self._name()))
            return True
        trait = next((trait for phrase, trait in _TRAITS.items() if self._in.accept(phrase)), None)
        if trait:
            self._state(name, _TYPE, NamedNode(OWL + trait))
        return trait is not None

    def _conditions(self, name: Token, classes: list[Term] | None) -> bool:
        if not classes:
            return False
        if self._in.sees("has default") or (self._in.sees("has level") and self._in.sees("default", 3)):
            self._in.position += 2 if self._in.sees("has default") else 4
            self._value()
            self.document.passed_over += 1  # SADL makes a rule of it.
            return True
        restrictions = self._condition(name)
        for cls in classes:
            for restriction in restrictions:
                self._state(cls, f"{RDFS}subClassOf", restriction)
        return bool(restrictions)

    def _condition(self, name: Token) -> list[Restriction]:
        if self._in.accept("only has|with values of type"):
            return [Restriction(name, "allValuesFrom", self._with_facets(self._primary()))]
        if self._in.accept("always has|with value"):
            return [Restriction(name, "hasValue", self._value())]
        condition = next((term for words, term in _CARDINALITIES.items() if self._in.accept(f"has|with {words}")), None)
        if not condition:
            return []
        if not (self._in.sees("one") or (self._in.peek().kind == "number" and self._in.peek().text.isdigit())):
            raise self._in.unexpected("a whole number")
        number = _ONE if self._in.accept("one") else Literal(self._in.take("number").text, datatype=_ONE.datatype)
        self._in.expect("value|values")
        types: list[Term | None] = [None]
        if self._in.accept("of type"):
            types = [self._with_facets(self._primary())]
        elif self._in.accept("each of types"):
            types = list(self._listed("{", self._primary, "}"))
        if condition == "minCardinality" and number == _ONE and types != [None]:
            return [Restriction(name, "someValuesFrom", counted) for counted in types if counted]
        return [Restriction(name, condition, number, counted) for counted in types]

    def _restriction(self) -> Term:
        if not (restrictions := self._condition(self._name())):
            raise self._in.unexpected("'only has', 'always has', 'has at least', 'has at most' or 'has exactly'")
        return _combined("intersectionOf", list(restrictions))

    def _type(self, separator: str = "or") -> Term:
        alternatives: list[Term] = []
        while not alternatives or self._in.accept(separator):
            parts = [self._primary()]
            while self._in.accept("and"):
                parts.append(self._primary())
            alternatives.append(_combined("intersectionOf", parts))
        return _combined("unionOf", alternatives)

    def _primary(self) -> Term:
        found: Term
        word = self._in.peek().text
        with self._nested():
            if self._in.accept("{"):
                found = self._type("or|,")
                self._in.expect("}")
            elif self._in.accept("("):
                found = self._restriction()
                self._in.expect(")")
            elif word in XSD_NAMES and word[0].islower():  # `Name` and `ID` are left to the user.
                found = NamedNode(XSD + self._in.take("word").text)
            elif self._in.accept("data|anySimpleType"):
                found = NamedNode(f"{RDFS}Literal")
            else:
                found = self._name()
        return ListType(found, self._lengths()) if self._in.accept("List") else found

    def _with_facets(self, base: Term) -> Term:
        limits: list[tuple[str, Token]] = []
        if self._in.sees("[|(") and (self._in.peek(1).kind == "number" or self._in.sees(",", 1)):
            lower = "minInclusive" if self._in.sees("[") else "minExclusive"
            self._in.expect("[|(")
            if not self._in.sees(","):
                limits.append((lower, self._in.take("number")))
            self._in.expect(",")
            if not self._in.sees("]|)"):
                upper = self._in.take("number")
                limits.append(("maxInclusive" if self._in.sees("]") else "maxExclusive", upper))
            self._in.expect("]|)")
        elif self._in.peek().kind == "text":
            limits.append(("pattern", self._in.take("text")))
        elif self._in.accept("{"):
            while not limits or not self._in.accept("}"):
                limits.append(("enumeration", self._in.take("text", "number")))
                self._in.accept(",")
        else:
            limits += self._lengths()
        return Facets(base, tuple(limits)) if limits else base

    def _lengths(self) -> tuple[tuple[str, Token], ...]:
        if not self._in.accept("length"):
            return ()
        least = self._in.take("number")
        if self._in.accept("- *"):
            return (("minLength", least),)
        if not (self._in.accept("-") or self._in.peek().kind == "number"):
            return (("length", least),)
        most = self._in.take("number")  # In `1-4` it reads as -4.
        return (("minLength", least), ("maxLength", most._replace(text=most.text.removeprefix("-"))))

    def _instance(self, subject: Token | BlankNode, cls: Term) -> None:
        self._state(subject, _TYPE, cls)
        if self._in.sees("["):
            self._state(subject, MEMBERS, self._value())
        self._values([subject])

    def _values(self, subjects: Sequence[Term]) -> None:
        while True:
            has_comma = self._in.accept(",")
            if self._in.sees("is") and self._in.sees("of", 2):
                self._in.expect("is")
                name = self._name()
                self._in.expect("of")
                owner = self._name()
                self.document.facts += [Fact(owner, name, subject) for subject in subjects]
            elif self._in.accept("has|with") or has_comma or self._sees_pair():
                name, value = self._in.take("word"), self._value()
                self.document.facts += [Fact(subject, name, value) for subject in subjects]
            else:
                return

    def _sees_pair(self) -> bool:
        """A property and its value without `has`. A verb instead shows that a full stop is missing."""
        return self._in.peek().kind == "word" and not self._in.sees(_VERB) and not self._in.sees(_VERB, 1)

    def _value(self) -> Term:
        with self._nested():
            if self._in.sees("["):
                return ListValue(tuple(self._listed("[", self._value, "]")))
            if self._in.accept("("):
                instance = self._nested_instance()
                self._in.expect(")")
                return instance
        if self._in.sees("true|false"):
            return Literal(self._in.take("word").text == "true")
        token = self._in.take("text", "number", "word")
        ends_after_one = self._in.peek().kind == "word" and self._in.sees(".|,|)|]|has|with", 1)
        if token.kind != "number" or not (self._in.peek().kind == "text" or ends_after_one):
            return token
        quantity = next(self._blanks)
        self._state(quantity, _TYPE, NamedNode(f"{IMPLICIT_MODEL}#UnittedQuantity"))
        self._state(quantity, f"{IMPLICIT_MODEL}#value", token)
        self._state(quantity, f"{IMPLICIT_MODEL}#unit", Literal(self._in.take("text", "word").text))
        return quantity

    def _nested_instance(self) -> Token | BlankNode:
        if self._sees_article():
            self._in.expect(_ARTICLE)
            cls = self._type()
            self._instance(subject := self._name_or_blank(), cls)
            return subject
        name = self._declare(self._name())
        self._in.expect(f"is {_ARTICLE}")
        self._instance(name, self._type())
        return name

    def _name_or_blank(self) -> Token | BlankNode:
        """The name in `a Cow Berta has ...`. In `a Cow name "Berta"` that word is a property."""
        is_followed = self._in.sees(".|,|)|[|has|with|is", 1) or self._in.sees(f"( {'|'.join(_ANNOTATIONS)}", 1)
        if self._in.peek().kind == "word" and not self._in.sees(_VERB) and is_followed:
            return self._declare(self._name())
        return next(self._blanks)

    def _sees_article(self) -> bool:
        return self._in.sees(_ARTICLE) and self._in.peek(1).kind == "word" and not self._in.sees(_VERB, 1)

    def _name(self) -> Token:
        name = self._in.take("word")
        self._annotations(name)
        return name

    def _annotations(self, subject: Term) -> None:
        opening = f"( {'|'.join(_ANNOTATIONS)}"
        while self._in.sees(opening) or self._in.sees(f", {opening}"):
            self._in.accept(",")
            self._in.expect("(")
            predicate = _ANNOTATIONS[self._in.take("word").text]
            while True:
                text = self._in.take("text").text
                is_address = predicate == "seeAlso" and not iri_fault(text)
                self._state(subject, RDFS + predicate, NamedNode(text) if is_address else Literal(text, language="en"))
                if not self._in.accept(","):
                    break
            self._in.expect(")")

    def _listed(self, opening: str, member: Callable[[], T], closing: str) -> list[T]:
        self._in.expect(opening)
        members = [] if opening == "[" and self._in.sees(closing) else [member()]
        while self._in.accept(","):
            members.append(member())
        self._in.expect(closing)
        return members

    def _pairwise(self, names: list[Token], predicate: str) -> None:
        for number, name in enumerate(names):
            for other in names[number + 1 :]:
                self._state(name, predicate, other)

    @contextmanager
    def _nested(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > MOST_DEPTH:
            raise self._in.error(f"nested more than {MOST_DEPTH} levels deep.")
        yield
        self._depth -= 1

    def _declare(self, name: Token) -> Token:
        self.document.declared.append(name)
        return name

    def _declare_property(self, name: Token) -> Token:
        self._state(name, _TYPE, NamedNode(f"{RDF}Property"))
        return self._declare(name)

    def _state(self, subject: Term, predicate: Token | str, value: Term) -> None:
        self.document.facts.append(Fact(subject, predicate, value))


def _combined(operator: str, members: list[Term]) -> Term:
    return members[0] if len(members) == 1 else Combination(operator, tuple(members))
