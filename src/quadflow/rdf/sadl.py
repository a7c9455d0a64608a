"""The part of SADL that states classes, properties and instances, as the triples that its OWL would hold."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import NamedTuple

from pyoxigraph import BlankNode, Literal, NamedNode, Triple

from quadflow.core.messages import suggest
from quadflow.core.text import InputFile
from quadflow.errors import DataError
from quadflow.rdf.parser import RdfFile
from quadflow.rdf.terms import iri_fault
from quadflow.rdf.vocabulary import OWL, RDF, RDFS, XSD
from quadflow.rdf.xsd import NAMES as XSD_NAMES

SEMTK = "http://research.ge.com/semtk/"
MOST_DEPTH = 64
# SemTK's own vocabularies, which no project needs a copy of: their aliases and names.
_BUILT_IN = {
    "federatedDataConnection": "fdc FDCData",
    "fdcCacheSpec": "fdcCacheSpec FdcCacheSpec FdcCacheStep Retrieval Inference id step sequence retrieval inference "
    "inputNodegroupId serviceURL ingestNodeGroupId",
    "fdcServices": "fdcServices FdcConfig FdcInput FdcInputSubgraphLink FdcParam fdcClass serviceURL ingestNodegroupId "
    "input docURL inputIndex subgraphLink param subjectClass predicateProp objectClass columnName classURI propertyURI",
}
_TOKEN = re.compile(
    r"""\s+ | //[^\n]* | /\*.*?\*/
    | (?P<text>"(?:[^"\\]|\\.)*" | '(?:[^'\\]|\\.)*') | (?P<number>-?[0-9]+(?:\.[0-9]+)?)
    | (?P<word>\^?[^\W\d][\w-]*(?::[^\W\d][\w-]*)?) | (?P<sign>.)""",
    re.VERBOSE | re.DOTALL,
)


class _Token(NamedTuple):
    kind: str
    text: str
    line: int


@dataclass
class _Names:
    """The names that a file defines. An OWL file may leave its alias unsaid."""

    uri: str = ""
    alias: str | None = None
    names: set[str] = field(default_factory=set)
    imports: list[str] = field(default_factory=list)


_Node = _Token | NamedNode | BlankNode | Literal  # A token is a name that is still to be resolved.


def read_sadl(file: InputFile, project: Path) -> list[Triple]:
    """A SADL file's triples. It may import SemTK's vocabularies, and files beside it or in `include/ontologies/`."""
    parsed = _Parser(file)
    known, missing = [parsed.defined], []
    for importer in known:
        for uri in importer.imports:
            if all(uri != other.uri for other in known) and not uri.startswith("http://sadl.org/"):
                found = next((other for other in _importable(file, project) if other.uri == uri), None)
                if found:
                    known.append(found)
                else:
                    missing.append(uri)

    def resolved(node: _Node) -> NamedNode | BlankNode | Literal:
        if not isinstance(node, _Token):
            return node
        alias, _, name = node.text.rpartition(":")
        homes = [home for home in known if name in home.names and (not alias or home.alias in (alias, None))]
        if len(homes) == 1 or (homes and homes[0] is parsed.defined):
            return NamedNode(f"{homes[0].uri}#{name}")
        if homes:
            problem = f"is defined by both {homes[0].uri} and {homes[1].uri}. Put an alias before it."
        elif missing:
            problem = f"is not defined. Put the SADL or OWL of {missing[0]} into include/ontologies/."
        else:
            problem = "is not defined." + suggest(name, sorted(name for home in known for name in home.names))
        raise DataError(f"{file.name}, line {node.line}: {node.text!r} {problem}")

    return [Triple(*map(resolved, triple)) for triple in parsed.triples]  # type: ignore[arg-type]


def _importable(file: InputFile, project: Path) -> Iterator[_Names]:
    for name, words in _BUILT_IN.items():
        alias, *names = words.split()
        yield _Names(SEMTK + name, alias, set(names))
    paths = [*sorted(file.path.parent.iterdir()), *sorted((project / "include" / "ontologies").rglob("*"))]
    readers: dict[str, Callable[[InputFile], _Names]] = {".sadl": _sadl_names, ".owl": _owl_names}
    for suffix, read in readers.items():
        for path in paths:
            if path.suffix.lower() == suffix and path.is_file():
                try:
                    yield read(InputFile(path.name, path))
                except DataError:
                    continue  # If it was the one needed, the names that it would define are reported.


def _sadl_names(file: InputFile) -> _Names:
    return _Parser(file).defined


def _owl_names(file: InputFile) -> _Names:
    triples = RdfFile(file).statements()
    uri = next((str(triple.subject)[1:-1] for triple in triples if triple.object == NamedNode(f"{OWL}Ontology")), "")
    iris = {triple.subject.value for triple in triples if isinstance(triple.subject, NamedNode)}
    imports = [str(triple.object)[1:-1] for triple in triples if triple.predicate.value == f"{OWL}imports"]
    return _Names(uri, None, {iri.removeprefix(f"{uri}#") for iri in iris if iri.startswith(f"{uri}#")}, imports)


class _Parser:
    def __init__(self, file: InputFile) -> None:
        self.defined = _Names()
        self.triples: list[tuple[_Node, _Node, _Node]] = []
        self._file = file.name
        self._blanks = (BlankNode(f"n{number}") for number in count())
        self._domains: dict[str, tuple[_Token, list[_Node]]] = {}
        self._tokens = list(_tokens(file.text()))
        self._at = 0
        self._header()
        while self._next.kind != "end":
            self._statement()
            self._expect(".")
        for name, domains in self._domains.values():
            self._state(name, f"{RDFS}domain", domains[0] if len(domains) == 1 else self._class("unionOf", domains))

    def _header(self) -> None:
        self._expect("uri")
        self.defined.uri = self._take("text").text.rstrip("#")
        if fault := iri_fault(self.defined.uri):
            raise DataError(f"{self._file}: its uri is not valid: {fault}.")
        if self._accept("alias"):
            self.defined.alias = self._take("word").text
        if self._accept("version"):
            self._take("text")
        self._annotations(NamedNode(self.defined.uri))
        self._expect(".")
        self._state(NamedNode(self.defined.uri), f"{RDF}type", NamedNode(f"{OWL}Ontology"))

    def _statement(self) -> None:
        if self._accept("import"):
            self.defined.imports.append(self._take("text").text.rstrip("#"))
            return
        name = self._take("word")
        self._annotations(name)
        if self._next.text in ("has", "with"):
            self._values(name, 0)
            return
        if not self._accept("is", "an"):
            self._expect("is", "a")
        self._define(name)
        if self._accept("type", "of"):
            self._state(name, f"{RDFS}subClassOf", self._take("word"))
        elif not (self._accept("class") or self._accept("top-level", "class")):
            self._state(name, f"{RDF}type", self._take("word"))
            self._values(name, 0)
            return
        self._state(name, f"{RDF}type", NamedNode(f"{OWL}Class"))
        while self._accept(",") or self._next.text in ("described", "must"):
            if self._accept("must", "be", "one", "of"):
                self._members(name)
            else:
                self._expect("described", "by")
                self._property(name)

    def _members(self, cls: _Token) -> None:
        self._expect("{")
        members: list[_Node] = []
        while not members or self._accept(","):
            members.append(member := self._define(self._take("word")))
            self._state(member, f"{RDF}type", cls)
        self._expect("}")
        self._state(cls, f"{OWL}equivalentClass", self._class("oneOf", members))

    def _property(self, cls: _Token) -> None:
        name = self._define(self._take("word"))
        self._annotations(name)
        self._domains.setdefault(name.text, (name, []))[1].append(cls)
        if not self._accept("with", "values", "of", "type"):
            self._expect("with", "a", "single", "value", "of", "type")
        target = self._take("word")
        is_value = target.text in XSD_NAMES
        self._state(name, f"{RDF}type", NamedNode(f"{OWL}{'Datatype' if is_value else 'Object'}Property"))
        built_in = XSD + target.text if is_value else f"{OWL}Class" if target.text == "class" else None
        self._state(name, f"{RDFS}range", NamedNode(built_in) if built_in else target)

    def _values(self, subject: _Node, depth: int) -> None:
        if depth > MOST_DEPTH:
            raise DataError(f"{self._file}, line {self._next.line}: nested more than {MOST_DEPTH} levels deep.")
        while self._accept(",") or self._next.text in ("with", "has"):
            if not self._accept("has"):
                self._expect("with")
            self.triples.append((subject, self._take("word"), self._value(depth)))

    def _value(self, depth: int) -> _Node:
        if self._accept("(", "a") or self._accept("(", "an"):
            self._state(node := next(self._blanks), f"{RDF}type", self._take("word"))
            self._values(node, depth + 1)
            self._expect(")")
            return node
        token = self._take("text", "number", "word")
        if token.kind == "number":
            return Literal(token.text, datatype=NamedNode(XSD + ("decimal" if "." in token.text else "int")))
        if token.kind == "word" and token.text in ("true", "false"):
            return Literal(token.text == "true")
        return Literal(token.text) if token.kind == "text" else token

    def _annotations(self, subject: _Node) -> None:
        for word, predicate in [("alias", "label"), ("note", "comment")]:
            if self._accept("(", word):
                self._state(subject, RDFS + predicate, Literal(self._take("text").text, language="en"))
                self._expect(")")
                self._annotations(subject)

    def _class(self, predicate: str, members: list[_Node]) -> BlankNode:
        rest: _Node = NamedNode(f"{RDF}nil")
        for member in reversed(members):
            self._state(cell := next(self._blanks), f"{RDF}first", member)
            self._state(cell, f"{RDF}rest", rest)
            rest = cell
        self._state(cls := next(self._blanks), f"{RDF}type", NamedNode(f"{OWL}Class"))
        self._state(cls, OWL + predicate, rest)
        return cls

    def _state(self, subject: _Node, predicate: str, value: _Node) -> None:
        self.triples.append((subject, NamedNode(predicate), value))

    def _define(self, name: _Token) -> _Token:
        if ":" not in name.text:
            self.defined.names.add(name.text)
        return name

    @property
    def _next(self) -> _Token:
        return self._tokens[self._at]

    def _accept(self, *words: str) -> bool:
        ahead = self._tokens[self._at : self._at + len(words)]
        is_there = tuple(token.text for token in ahead if token.kind != "text") == words
        if is_there:
            self._at += len(words)
        return is_there

    def _expect(self, *words: str) -> None:
        for position, word in enumerate(words):
            if not self._accept(word):
                raise self._unexpected(repr(" ".join(words[position:])))

    def _take(self, *kinds: str) -> _Token:
        if (token := self._next).kind not in kinds:
            raise self._unexpected(
                " or ".join({"word": "a name", "text": "quoted text"}.get(k, "a number") for k in kinds)
            )
        self._at += 1
        return token._replace(text=token.text.removeprefix("^")) if token.kind == "word" else token

    def _unexpected(self, wanted: str) -> DataError:
        found = "the end" if self._next.kind == "end" else repr(self._next.text)
        return DataError(
            f"{self._file}, line {self._next.line}: expected {wanted}, found {found}. Only SADL's classes, "
            "properties and instances are read; for more, use the OWL that SADL generates."
        )


def _tokens(text: str) -> Iterator[_Token]:
    line = 1
    for match in _TOKEN.finditer(text):
        if match.lastgroup == "text":
            yield _Token("text", re.sub(r"""\\(["'\\])""", r"\1", match[0][1:-1]), line)
        elif match.lastgroup:
            yield _Token(match.lastgroup, match[0], line)
        line += match[0].count("\n")
    yield _Token("end", "", line)
