"""The statements of some files of SHACL shapes, and the lines that they stand on."""

import io
from collections import defaultdict
from contextlib import suppress
from itertools import islice
from pathlib import Path

import polars as pl
import pyoxigraph

from quadflow.core.files import missing_file
from quadflow.core.messages import excerpt, listing
from quadflow.core.text import InputFile, suffix_of
from quadflow.errors import DataError, UsageError
from quadflow.rdf.files import quad_frames
from quadflow.rdf.formats import RDF_FORMATS
from quadflow.rdf.parser import RdfFile
from quadflow.rdf.spelling import QUAD_SCHEMA
from quadflow.rdf.terms import text_of
from quadflow.rdf.vocabulary import RDF, RDF_TYPE, XSD
from quadflow.shacl.shapes import SUBCLASS_OF, TRUE, UNBOUNDED, sh
from quadflow.sparql.algebra import Term
from quadflow.sparql.functions.values import Boolean, Text, value_of
from quadflow.sparql.notation import Notation

FIRST, REST, NIL = f"<{RDF}first>", f"<{RDF}rest>", f"<{RDF}nil>"
BASE = "urn:shapes:"


class ShapesError(UsageError):
    """Everything that is wrong with some files of SHACL shapes."""

    def __init__(self, problems: list[str]) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems


class IllFormedError(Exception):
    """A statement that breaks a syntax rule of SHACL. Where one is lacking, it has only a subject."""

    def __init__(self, reason: str, subject: Term, predicate: Term | None = None, value: Term | None = None) -> None:
        self.reason, self.subject, self.predicate, self.value = reason, subject, predicate, value


class ShapesGraph:
    """The methods that take a `name` read the property sh:name, and raise `IllFormedError` at a wrong value."""

    def __init__(self, root: Path, files: list[str], notation: Notation) -> None:
        self.notation, self._root = notation, root
        frames = [_read(root, file).with_row_index("number").with_columns(file=pl.lit(file)) for file in files]
        self.triples = pl.concat(frames).unique(["s", "p", "o"], keep="first", maintain_order=True)
        self._objects: dict[Term, dict[Term, list[Term]]] = defaultdict(dict)
        self._subjects: dict[Term, dict[Term, list[Term]]] = defaultdict(dict)
        for subject, predicate, value in self.triples.select("s", "p", "o").iter_rows():
            self._objects[subject].setdefault(predicate, []).append(value)
            self._subjects[value].setdefault(predicate, []).append(subject)

    def predicates(self, subject: Term) -> list[Term]:
        return list(self._objects[subject])

    def objects(self, subject: Term, predicate: Term) -> list[Term]:
        return self._objects[subject].get(predicate, [])

    def subjects(self, predicate: Term, value: Term) -> list[Term]:
        return self._subjects[value].get(predicate, [])

    def having(self, *predicates: Term) -> list[Term]:
        return self.triples.filter(pl.col("p").is_in(predicates))["s"].unique(maintain_order=True).to_list()

    def instances(self, *classes: Term) -> list[Term]:
        found = list(classes)
        for cls in found:
            found += [subclass for subclass in self.subjects(SUBCLASS_OF, cls) if subclass not in found]
        return list(dict.fromkeys(node for cls in found for node in self.subjects(RDF_TYPE, cls)))

    def single(self, subject: Term, name: str) -> Term | None:
        values = self.objects(subject, sh(name))
        if len(values) > 1:
            shown = listing(map(self.show, values))
            raise IllFormedError(f"sh:{name} may have only one value, but has {shown}.", subject, sh(name), values[1])
        return values[0] if values else None

    def wrong(self, subject: Term, name: str, value: Term, wanted: str) -> IllFormedError:
        return IllFormedError(f"sh:{name} must be {wanted}, not {self.show(value)}.", subject, sh(name), value)

    def iris(self, subject: Term, name: str) -> tuple[Term, ...]:
        for value in self.objects(subject, sh(name)):
            if not value.startswith("<"):
                raise self.wrong(subject, name, value, "an IRI")
        return tuple(self.objects(subject, sh(name)))

    def resources(self, subject: Term, name: str) -> tuple[Term, ...]:
        for value in self.objects(subject, sh(name)):
            if value.startswith('"'):
                raise self.wrong(subject, name, value, "an IRI or a blank node")
        return tuple(self.objects(subject, sh(name)))

    def string(self, subject: Term, name: str) -> str | None:
        value = self.single(subject, name)
        if value and not (value.startswith('"') and value.endswith(('"', f"<{XSD}anyURI>"))):
            raise self.wrong(subject, name, value, "a string")
        return value and text_of(value)

    def number(self, subject: Term, name: str) -> int | None:
        value = self.single(subject, name)
        if value is None:
            return None
        number = value_of(value)
        if not isinstance(number, int) or number < 0:
            raise self.wrong(subject, name, value, "a whole number such as 1")
        return min(number, UNBOUNDED)

    def is_true(self, subject: Term, name: str) -> bool:
        """The standard asks for the very term `true`, so "1"^^xsd:boolean switches nothing on."""
        value = self.single(subject, name)
        if value and not isinstance(value_of(value), Boolean):
            raise self.wrong(subject, name, value, "true or false")
        return value == TRUE

    def messages(self, subject: Term) -> tuple[Term, ...]:
        """A summary shows only the first, so one without a language leads, or else an English one."""
        for value in self.objects(subject, sh("message")):
            if not isinstance(value_of(value), Text):
                raise self.wrong(subject, "message", value, "a string")
        messages = self.objects(subject, sh("message"))
        return tuple(sorted(messages, key=lambda term: (not term.endswith('"'), not term.endswith('"@en'))))

    def members(self, subject: Term, name: str, head: Term) -> tuple[Term, ...]:
        """The members of the list that is a value of a property."""
        cells: dict[Term, Term] = {}
        cell = head
        while cell != NIL:
            first, rest = self.objects(cell, FIRST), self.objects(cell, REST)
            if cell in cells or len(first) != 1 or len(rest) != 1:
                raise self.wrong(subject, name, head, "a list in round brackets")
            cells[cell], cell = first[0], rest[0]
        return tuple(cells.values())

    def show(self, term: Term) -> str:
        if term.startswith("_:"):
            return "a list" if self.objects(term, FIRST) else "a blank node"
        text = self.notation.term(term)
        return text if len(text) <= 200 else excerpt(text_of(term))

    def named_ancestor(self, node: Term) -> Term | None:
        """The node if it is an IRI, or else the nearest IRI in whose description it stands."""
        seen = set()
        while node.startswith("_:") and node not in seen and self._subjects[node]:
            seen.add(node)
            node = next(iter(self._subjects[node].values()))[0]
        return node if node.startswith("<") else None

    def place(self, error: IllFormedError) -> str:
        """The file and line of the statement, or else of one about its subject, or of one that names it."""
        about = pl.col("s") == error.subject
        stating = about & (pl.col("p") == (error.predicate or ""))
        tests = [stating & (pl.col("o") == (error.value or "")), stating, about, pl.col("o") == error.subject]
        statement = pl.concat(self.triples.filter(test) for test in tests).row(0, named=True)
        line = _line_of(InputFile(statement["file"], self._root / statement["file"]), statement["number"])
        return f"{statement['file']}, line {line}" if line else str(statement["file"])


def _read(root: Path, file: str) -> pl.DataFrame:
    if problem := missing_file(root, file):
        raise ShapesError([problem])
    if suffix_of(file) not in RDF_FORMATS:
        raise ShapesError([f"{file} must end in one of {listing((f'.{suffix}' for suffix in RDF_FORMATS), 10)}."])
    try:
        frames = quad_frames(RdfFile(InputFile(file, root / file), base=BASE), f"shapes/{file}")
        return pl.concat([pl.DataFrame(schema=QUAD_SCHEMA), *frames])
    except DataError as error:
        raise ShapesError([str(error)]) from error


class _LineByLine(io.BytesIO):
    """The parser tells no positions. Given a line at a time, it yields each statement as soon as that has ended."""

    lines_read = 0

    def read(self, size: int | None = -1) -> bytes:
        line = self.readline(size)
        self.lines_read += line.endswith(b"\n")
        return line


def _line_of(file: InputFile, statement: int) -> int | None:
    syntax = RDF_FORMATS[suffix_of(file.name)]
    if syntax != pyoxigraph.RdfFormat.JSON_LD:  # Its parser reads ahead.
        with suppress(SyntaxError, DataError):
            stream = _LineByLine(f"{file.text()}\n".encode())
            if next(islice(pyoxigraph.parse(stream, syntax, base_iri=BASE, lenient=True), statement, None), None):
                return stream.lines_read
    return None
