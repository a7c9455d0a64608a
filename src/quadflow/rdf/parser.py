"""The one way from a user's RDF file to its statements. It imports no Polars, so DAG parsing can use it."""

import html
import io
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice
from typing import IO, Any, TypeVar

import pyoxigraph
from lxml import etree
from pyoxigraph import Literal, NamedNode, Quad, RdfFormat, Triple

from quadflow.core.messages import excerpt
from quadflow.core.progress import unwatched
from quadflow.core.text import FileError, InputFile, suffix_of
from quadflow.core.xml import parse_xml, xml_bytes
from quadflow.errors import DataError
from quadflow.rdf.contexts import Contexts, with_local_contexts
from quadflow.rdf.formats import RDF_FORMATS
from quadflow.rdf.terms import NOT_IN_IRI, SCHEME, iri_fault
from quadflow.rdf.vocabulary import OWL, RDF

T = TypeVar("T")

_IRI = r'<[A-Za-z][A-Za-z0-9+.-]*+:[^\x00-\x20<>"{}|^`\\]*+>'
# Most statements are plainly valid. One with < or > in a literal is not among them, lest a bad IRI pass for one.
_PLAINLY_VALID = re.compile(rf'(?:{_IRI}|_:\w++) {_IRI} (?:{_IRI}|_:\w++|"[^"<>]*+"(?:@[a-z]{{2}}|\^\^{_IRI})?)')
_COMMENTS = r"(?:\s|#[^\n]*+)*+"
_STARTS_AS_TURTLE = re.compile(rf"{_COMMENTS}(?:@prefix|@base|(?i:prefix|base)\s|_:|<[a-z]+:(?://|\w+:)[^\s<>]*>)")
_OTHER_OWL_SYNTAXES = {
    "OWL functional syntax": re.compile(rf"{_COMMENTS}(?:Prefix|Ontology)\s*\("),
    "OWL Manchester syntax": re.compile(rf"{_COMMENTS}(?:Prefix|Ontology):"),
    "the OBO format": re.compile(r"\s*format-version:"),
}
_STARTS_AS_XML = re.compile(r"\s*<(?:\?xml|!DOCTYPE|rdf:RDF|html)", re.IGNORECASE)
_HEAD_BYTES = 64 << 10
LARGE_BYTES = _HEAD_BYTES // 2  # A file is large if its head has this many ASCII characters.
_XML_LITERALS = "//*[@rdf:parseType[. != 'Resource' and . != 'Collection' and . != 'Triple']]"


class RdfError(FileError):
    """A file that is not valid RDF."""


@dataclass(frozen=True)
class InvalidTerm:
    """A term that no dataset can hold, in a statement that is otherwise well-formed."""

    statement: int  # Counted from 1.
    value: str
    reason: str  # It continues a sentence that starts with the value.


@dataclass
class RdfFile:
    """An RDF file and how to read it. It gives all its statements or raises `DataError`, and never drops one unseen."""

    file: InputFile
    syntax: str | None = None  # A key of `RDF_FORMATS`. By default the file's extension.
    base: str | None = None
    contexts: Contexts | None = None  # None where no spec can name any.
    skips_invalid: bool = False  # Whether a statement with an invalid term goes to `rejects` rather than raise.
    rejects: list[InvalidTerm] = field(default_factory=list, init=False)
    final_base: str | None = field(default=None, init=False)  # Once it is read: `base`, or the one that it states.

    def statements(self) -> list[Quad]:
        """The whole file, for small ones. Blank nodes have the file's labels or random ones."""
        [quads] = self.read(lambda quads: [list(quads)])
        return quads

    def nquads(self) -> bytes:
        """The whole file as canonical N-Quads, with blank nodes as in `statements`."""
        [text] = self.read(lambda quads: [pyoxigraph.serialize(quads, format=RdfFormat.N_QUADS) or b""])
        self.refuse_triple_terms(text)
        return text

    def read(self, batched: Callable[[Iterator[Quad]], Iterable[T]]) -> Iterator[T]:
        """The batches that a function makes of the statements. It must make the same ones if it is called again.

        Oxigraph's strict mode is quick, but it refuses IRIs that the grammars allow and cannot skip just one
        statement. Once it objects, the file is read again with each term checked here. JSON-LD is always read
        that way, because its strict mode drops what is invalid without a word.
        """
        syntax, done, objection = self._syntax(), 0, None
        self.rejects = []
        with self._opened(syntax) as stream:
            if syntax != RdfFormat.JSON_LD:
                try:
                    parser = pyoxigraph.parse(stream, syntax, base_iri=self.base)
                    for batch in batched(parser):
                        yield batch
                        done += 1
                    self.final_base = parser.base_iri
                    return
                except SyntaxError as error:
                    # In XML, an empty `xml:lang` is the valid way to have no language.
                    objection = None if "language tag ''" in error.msg else error
                stream.seek(0)
            if syntax != RdfFormat.RDF_XML and _STARTS_AS_XML.match(self._head()):
                fix = "If it is RDF/XML, end its name in .rdf"
                raise RdfError(self.file.name, 1, f"not valid {syntax.name}: it is XML or a web page. {fix}.")
            yield from islice(batched(self._checked(stream, syntax, objection)), done, None)

    @contextmanager
    def large_ntriples(self) -> Iterator[IO[bytes] | None]:
        """The file as UTF-8, if it is said to be N-Triples and is large enough to be worth reading line by line."""
        is_ntriples = self.syntax == "nt" or (suffix_of(self.file.name) == "nt" and self.syntax in (None, "ttl"))
        if is_ntriples and len(self._head()) >= LARGE_BYTES:
            with self._opened(RdfFormat.N_TRIPLES) as stream:
                yield stream
        else:
            yield None

    def refuse_triple_terms(self, nquads: bytes) -> None:
        if b" <<(" in nquads and re.search(rb"(?m)^\S+ \S+ <<\(", nquads):
            raise DataError(f"{self.file.name} holds RDF 1.2 triple terms, which quadflow does not store.")

    def _syntax(self) -> RdfFormat:
        syntax = RDF_FORMATS.get(self.syntax or suffix_of(self.file.name))
        if syntax is None:
            raise DataError(f"{self.file.name} is not RDF: its name must end in one of {', '.join(RDF_FORMATS)}.")
        if syntax != RdfFormat.RDF_XML:
            return syntax
        # Ontology editors save every syntax under the name .owl.
        head = self._head()
        for name, start in _OTHER_OWL_SYNTAXES.items():
            if start.match(head):
                raise self._not_rdf(name)
        if head.lstrip().startswith(("{", "[")):
            return RdfFormat.JSON_LD
        return RdfFormat.TURTLE if _STARTS_AS_TURTLE.match(head) else syntax

    def _head(self) -> str:
        start = next(replace(self.file, advance=unwatched).byte_chunks(), b"")[:_HEAD_BYTES]
        return start.decode("ascii", "ignore").replace("\0", "")

    @contextmanager
    def _opened(self, syntax: RdfFormat) -> Iterator[IO[bytes]]:
        if syntax == RdfFormat.RDF_XML:  # Oxigraph reads only UTF-8, and would accept a cut-off document.
            root = parse_xml(self.file)
            if root.tag == f"{{{OWL}}}Ontology" and root.get(f"{{{RDF}}}about") is None:
                raise self._not_rdf("OWL/XML")
            _write_out_xml_literals(root)
            yield io.BytesIO(xml_bytes(root))
        elif syntax == RdfFormat.JSON_LD:
            yield io.BytesIO(with_local_contexts(self.file.name, self.file.text(), self.contexts).encode())
        elif (data := self.file.utf8_in_memory()) is not None:
            yield io.BytesIO(data)
        else:
            with self.file.as_utf8() as stream:
                yield stream

    def _checked(self, stream: IO[bytes], syntax: RdfFormat, objection: SyntaxError | None) -> Iterator[Quad]:
        """The statements whose terms are valid. The strict parser's objection stands until a term explains it."""
        renames = syntax in (RdfFormat.JSON_LD, RdfFormat.RDF_XML)  # In these, any text may label a blank node.
        parser = pyoxigraph.parse(stream, syntax, base_iri=self.base, lenient=True, rename_blank_nodes=renames)
        try:
            for number, quad in enumerate(parser, 1):
                if not objection and _PLAINLY_VALID.fullmatch(str(quad)):
                    yield quad
                    continue
                invalid = _invalid_term(quad, number, syntax)
                if invalid and not self.skips_invalid:
                    reason = f"not valid {syntax.name}: {excerpt(invalid.value, 200)} {invalid.reason}."
                    raise RdfError(self.file.name, _line(objection, invalid.value, stream, syntax), reason)
                if objection and (invalid or any(map(iri_fault, _iris(quad)))):
                    objection = None
                if invalid:
                    self.rejects.append(invalid)
                else:
                    yield _with_canonical_language(quad)
        except SyntaxError as error:
            objection = objection or error
        if objection:
            reason = f"not valid {syntax.name}: {objection.msg}."
            raise RdfError(self.file.name, _line(objection, "", stream, syntax), reason) from objection
        self.final_base = parser.base_iri

    def _not_rdf(self, syntax: str) -> RdfError:
        return RdfError(self.file.name, None, f"it is in {syntax}, which is not RDF. Save it as RDF/XML or Turtle.")


def _write_out_xml_literals(root: etree._Element) -> None:
    """Turn markup that is a value into a typed text, in the canonical form that RDF/XML prescribes.

    Oxigraph would add the document's namespaces to it, some of them twice, and drop one of an unknown `parseType`.
    """
    elements: Any = root.xpath(_XML_LITERALS, namespaces={"rdf": RDF})
    for element in elements:
        pieces = [html.escape(element.text or "", quote=False)]
        for child in element:
            pieces.append(etree.canonicalize(etree.tostring(child, encoding="unicode", with_tail=False)))
            pieces.append(html.escape(child.tail or "", quote=False))
        del element[:], element.attrib[f"{{{RDF}}}parseType"]
        element.set(f"{{{RDF}}}datatype", f"{RDF}XMLLiteral")
        element.text = "".join(pieces)


def _with_canonical_language(quad: Quad) -> Quad:
    """A lenient parser may leave a tag in upper case, or empty."""
    value = quad.object
    if not isinstance(value, Literal) or value.language is None or value.language.islower():
        return quad
    if value.language:
        value = Literal(value.value, language=value.language, direction=value.direction)
    else:
        value = Literal(value.value)
    return Quad(quad.subject, quad.predicate, value, quad.graph_name)


def _iris(quad: Quad) -> list[str]:
    value: Any = quad.object
    terms = (quad.subject, quad.predicate, value.datatype if isinstance(value, Literal) else value, quad.graph_name)
    return [term.value for term in terms if isinstance(term, NamedNode)]


def _invalid_term(quad: Quad, number: int, syntax: RdfFormat) -> InvalidTerm | None:
    if syntax == RdfFormat.JSON_LD and not SCHEME.match(key := quad.predicate.value):
        reason = "is a key that states nothing, since the `@context` lacks it. Define it there, or set it to null"
        return InvalidTerm(number, key, reason)
    for iri in _iris(quad):
        if not SCHEME.match(iri):
            return InvalidTerm(number, iri, "is a relative IRI. Give relative IRIs a `base` in the spec")
        if character := NOT_IN_IRI.search(iri):
            code = f"%{ord(character[0]):02X}"
            return InvalidTerm(number, iri, f"is not an IRI, since it holds {character[0]!r}. Write that as {code}")
    value = quad.object
    if isinstance(value, Literal) and value.language and not _is_language(value.language):
        return InvalidTerm(number, value.language, "is not a language tag, such as en or en-US")
    if isinstance(value, Triple):
        return _invalid_term(Quad(value.subject, value.predicate, value.object), number, syntax)
    return None


@lru_cache(maxsize=256)
def _is_language(tag: str) -> bool:
    try:
        Literal("", language=tag)
    except ValueError:
        return False
    return True


def _line(error: SyntaxError | None, value: str, stream: IO[bytes], syntax: RdfFormat) -> int | None:
    """The line that the parser's error names, or else the first that holds the value as a whole term."""
    if syntax == RdfFormat.RDF_XML:  # It is parsed from a copy, whose lines are not the file's.
        return None
    if error:
        return error.lineno
    term = re.compile(rb'[<"]' + re.escape(value.encode()) + rb'[>"]')
    stream.seek(0)
    return next((number for number, line in enumerate(stream, 1) if term.search(line)), None)
