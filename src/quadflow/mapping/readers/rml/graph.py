"""The statements of some Turtle files, by subject and by their names in any of RML's vocabularies, with their lines."""

import io
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import pyoxigraph
from pyoxigraph import BlankNode, Literal, NamedNode

from quadflow.core.text import InputFile
from quadflow.errors import DataError, Problem, SpecError
from quadflow.mapping.readers.rml.triples_maps import Dialect
from quadflow.rdf.parser import RdfError, RdfFile
from quadflow.rdf.vocabulary import RDF

NO_BASE = "urn:mapping:/"  # Lets a mapping without @base name its triples maps, as in <#Assets>.
_CURRENT = "http://w3id.org/rml/"
_OLDER = "http://semweb.mmlab.be/ns/rml#"
_FNML = "http://semweb.mmlab.be/ns/fnml#"
# What stands before a term's local name. RML's own vocabularies share their names.
_VOCABULARIES = {
    **dict.fromkeys([_CURRENT, _OLDER, _FNML, "http://www.w3.org/ns/r2rml#", "http://semweb.mmlab.be/ns/ql#"], ""),
    "http://semweb.mmlab.be/ns/rml-target#": "",
    "http://semweb.mmlab.be/ns/rml-compression#": "",
    "http://www.w3.org/ns/csvw#": "csvw:",
    "http://www.w3.org/ns/dcat#": "dcat:",
    "http://www.wiwiss.fu-berlin.de/suhl/bizer/D2RQ/0.1#": "d2rq:",
    RDF: "rdf:",
}
# Morph-KGC's mappings from between the two vocabularies for functions.
_RENAMED = {
    f"{_FNML}execution": "functionExecution",
    f"{_FNML}valueMap": "inputValueMap",
    f"{_FNML}value": "inputValue",
}


class Node(NamedTuple):
    file: int
    term: Any

    @property
    def text(self) -> str:
        return str(self.term.value)


def name_of(term: Any) -> str | None:
    """Such as "subjectMap" or "csvw:url". None for a term of another vocabulary."""
    if not isinstance(term, NamedNode):
        return None
    iri = term.value
    names = (start + iri.removeprefix(space) for space, start in _VOCABULARIES.items() if iri.startswith(space))
    return _RENAMED.get(iri) or next(names, None)


class _Statement(NamedTuple):
    subject: Any
    predicate: NamedNode
    object: Any
    line: int


class MappingGraph:
    """Files can refer to each other's nodes, and add to each other's triples maps.

    Generated mappings all use the same names, though. So a name that several files describe is each file's own.
    """

    def __init__(self, files: Sequence[InputFile]) -> None:
        """Raises `SpecError` for a file that is not Turtle."""
        self.files = [file.name for file in files]
        self.bases: list[str | None] = []
        self.values: dict[Node, dict[str, list[Node]]] = defaultdict(lambda: defaultdict(list))
        self.uses: dict[tuple[int, str], int] = {}  # For each file and name of a predicate, its first line.
        self._lines: dict[Node, int] = {}
        self._statements = [self._read(file) for file in files]
        self.dialects = list(map(_dialect, self._statements))
        self._describing: dict[Any, set[int]] = defaultdict(set)
        self._defining: dict[Any, set[int]] = defaultdict(set)
        for number, statements in enumerate(self._statements):
            for statement in statements:
                self._describing[statement.subject].add(number)
                if name_of(statement.predicate) in ("logicalSource", "logicalTable"):
                    self._defining[statement.subject].add(number)
        for number, statements in enumerate(self._statements):
            for statement in statements:
                self._add(number, statement)

    def line(self, node: Node) -> int | None:
        return self._lines.get(node)

    def stating(self, name: str, value: Node, *, beside: Node) -> Node:
        """A new node with one statement, on the line of another node."""
        node = Node(beside.file, (beside, name, value))
        self.values[node][name] = [value]
        self._lines[node] = self._lines[beside]
        return node

    def spelled(self) -> list[list[str | int]]:
        """Each file's terms in turn. Blank nodes are numbered, since the parser labels them at random."""
        numbers: dict[BlankNode, int] = {}
        return [
            [
                numbers.setdefault(term, len(numbers)) if isinstance(term, BlankNode) else str(term)
                for statement in statements
                for term in statement[:3]
            ]
            for statements in self._statements
        ]

    def _read(self, file: InputFile) -> list[_Statement]:
        source = RdfFile(file, "ttl", NO_BASE)
        try:
            triples = source.statements()
        except RdfError as error:
            raise SpecError([Problem(file.name, error.line, "", error.reason)]) from error
        except DataError as error:
            raise SpecError([Problem(file.name, None, "", str(error))]) from error
        self.bases.append(None if source.final_base == NO_BASE else source.final_base)
        lines = _lines_of_statements(file.text())
        return [
            _Statement(triple.subject, triple.predicate, triple.object, line)
            for triple, line in zip(triples, lines, strict=True)
        ]

    def _add(self, file: int, statement: _Statement) -> None:
        subject, value = self._node(file, statement.subject), self._node(file, statement.object)
        if subject.file == file:  # What stands in brackets is parsed before the statement that holds it.
            inner = self._lines.get(value) if isinstance(value.term, BlankNode) else None
            self._lines[subject] = min(filter(None, [self._lines.get(subject), statement.line, inner]))
        if name := name_of(statement.predicate):
            self.uses.setdefault((file, name), statement.line)
            if value not in self.values[subject][name]:
                self.values[subject][name].append(value)

    def _node(self, file: int, term: Any) -> Node:
        if isinstance(term, NamedNode):
            for files in (self._defining.get(term, ()), self._describing.get(term, ())):
                if len(files) == 1:
                    return Node(min(files), term)
        return Node(file, term)


def _dialect(statements: list[_Statement]) -> Dialect:
    predicates = {statement.predicate.value for statement in statements}
    if any(iri.startswith(_CURRENT) for iri in predicates):
        return Dialect.CURRENT
    return Dialect.OLDER if any(iri.startswith(_OLDER) for iri in predicates) else Dialect.R2RML


class _LineByLine(io.RawIOBase):
    """Oxigraph tells no positions, but it reads only as far as it must to give the next statement."""

    def __init__(self, text: str) -> None:
        self.line = 0
        self.last_line_with_quotes = 0
        self._stream = io.BytesIO(text.encode())
        self._is_at_start = True

    def read(self, size: int = -1, /) -> bytes:
        piece = self._stream.readline(size)
        if piece:
            self.line += self._is_at_start
            self._is_at_start = piece.endswith(b"\n")
            if b'"' in piece or b"'" in piece:
                self.last_line_with_quotes = self.line
        return piece


def _lines_of_statements(text: str) -> list[int]:
    stream: Any = _LineByLine(text)
    lines = []
    for triple in pyoxigraph.parse(stream, pyoxigraph.RdfFormat.TURTLE, base_iri=NO_BASE, lenient=True):
        # Only the next token shows that a text has no language, and that may stand on a later line.
        is_text = isinstance(triple.object, Literal) and triple.object.datatype.value.endswith("#string")
        lines.append(stream.last_line_with_quotes if is_text else stream.line)
    return lines
