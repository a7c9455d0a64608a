"""The user's stylesheet or function, which turns a file into RDF text."""

import io
import runpy
import traceback
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.error import URLError

from lxml import etree
from pyoxigraph import BlankNode, DefaultGraph, Literal, NamedNode
from requests import RequestException

from quadflow.errors import DataError, Problem, TransientError, excerpt, suggest
from quadflow.kinds.sync.spec import SyncSpec
from quadflow.rdf.vocabulary import RDF
from quadflow.rules.checks import mapping_problems
from quadflow.rules.ontology import Ontology
from quadflow.specs.document import Document
from quadflow.text import InputFile
from quadflow.xml import parse_xml, xml_bytes

_DEFAULT_GRAPHS = ("DEFAULT", "<urn:x-rdflib:default>")
_XSL = {"xsl": "http://www.w3.org/1999/XSL/Transform"}


@dataclass(frozen=True)
class Converter:
    # From a file to RDF and the extension of its syntax. It raises `DataError` for a file that is to be held.
    convert: Callable[[InputFile], tuple[bytes, str]]
    code: list[bytes]  # All that decides what it does.


def converter_for(spec: SyncSpec, root: Path) -> Converter | None:
    """Raises `DataError` if it cannot be loaded."""
    if spec.xslt:
        return _stylesheet(spec.xslt, root)
    return _function(*spec.python.rsplit(":", 1), root=root) if spec.python else None


def check(spec: SyncSpec, document: Document, root: Path) -> list[Problem]:
    try:
        converter_for(spec, root)
        if not spec.mappings:
            return []
        problems = mapping_problems(spec.mappings, document, spec.all_prefixes, Ontology.of(root))
    except DataError as error:
        return [document.problem(tuple(spec.given("xslt", "python")), str(error))]
    for number, mapping in enumerate(spec.mappings):
        for position, step in enumerate(mapping.transformations):
            place = ("mappings", number, "transformations", position)
            if step.on_conflict not in (None, "add"):
                fault = "each file is loaded by itself, so values of several files are always added."
                problems.append(document.problem((*place, "on_conflict"), fault))
            for inner, node in step.nodes():
                if node.lookup and not node.lookup.dataset:
                    fault = "each file is loaded by itself, so a lookup needs another `dataset` to look in."
                    problems.append(document.problem((*place, *inner), fault))
    return problems


def _existing(file: str, root: Path) -> Path:
    if not (path := root / file).is_file():
        hint = suggest(path.name, sorted(other.name for other in path.parent.glob("*")))
        raise DataError(f"there is no file {file}.{hint}")
    return path


def _stylesheet(file: str, root: Path) -> Converter:
    path = _existing(file, root)
    try:
        code = list(_with_includes(path, set()))
        # With `document()`, a pushed file could make a stylesheet read anything that the worker can.
        stylesheet = etree.parse(path, etree.XMLParser(no_network=True))
        transform = etree.XSLT(stylesheet, access_control=etree.XSLTAccessControl.DENY_ALL)  # type: ignore[attr-defined]
    except (etree.Error, OSError) as error:
        raise DataError(f"{file} is not an XSLT 1.0 stylesheet that can be used: {error}.") from error

    def convert(source: InputFile) -> tuple[bytes, str]:
        try:
            result = transform(parse_xml(source), path=etree.XSLT.strparam(source.name))
        except (etree.XSLTApplyError, ValueError) as error:
            raise DataError(f"{file} stopped: {error}") from error
        top = result.getroot()
        if top is not None and top.tag == f"{{{RDF}}}RDF":
            return xml_bytes(top), "rdf"
        if top is not None or str(result).startswith("<?xml"):
            raise DataError(f'{file} must write an rdf:RDF element, or Turtle under <xsl:output method="text"/>.')
        return str(result).encode(), "ttl"

    return Converter(convert, code)


def _with_includes(path: Path, seen: set[Path]) -> Iterator[bytes]:
    if path.resolve() not in seen:
        seen.add(path.resolve())
        yield path.read_bytes()
        top: Any = parse_xml(InputFile(path.name, path))
        for href in top.xpath("xsl:include/@href | xsl:import/@href", namespaces=_XSL):
            yield from _with_includes(path.parent / href, seen)


def _function(file: str, name: str, *, root: Path) -> Converter:
    path = _existing(file, root)
    try:
        defined = runpy.run_path(str(path), run_name="converter")
    except Exception as error:
        raise DataError(f"{file} cannot be loaded: {_described(error, path)}") from error
    if not callable(function := defined.get(name)):
        known = [key for key, value in defined.items() if getattr(value, "__module__", None) == "converter"]
        raise DataError(f"{file} has no function {name!r}.{suggest(name, known)}")

    def convert(source: InputFile) -> tuple[bytes, str]:
        content = b"".join(source.byte_chunks())
        try:
            return _as_turtle(function(content, source.name)), "trig"
        except Exception as error:
            if _is_outage(error):
                raise TransientError(f"{name} failed on {source.name}: {_described(error, path)}") from error
            raise DataError(f"{name} failed: {_described(error, path)}") from error

    return Converter(convert, [path.read_bytes(), name.encode()])


def _as_turtle(result: Any) -> bytes:
    if isinstance(result, str | bytes):
        return result.encode() if isinstance(result, str) else result
    if not isinstance(result, Iterable):
        raise TypeError(f"it returned {excerpt(result)}, not Turtle, triples or a graph")
    text = io.StringIO()
    for terms in result:
        s, p, o, *rest = map(_spelled, terms)
        graph = "".join(own for own in rest if own not in _DEFAULT_GRAPHS)
        text.write(f"{graph} {{ {s} {p} {o} }}\n")
    return text.getvalue().encode()


def _spelled(term: Any) -> str:
    """Plain text is refused: it would be read as Turtle, in which 00501 is a number."""
    if isinstance(term, NamedNode | BlankNode | Literal | DefaultGraph):
        return str(term)
    if not hasattr(term, "n3"):
        raise TypeError(f"{excerpt(term)} is not a term of rdflib or pyoxigraph")
    return str(term.n3())


def _is_outage(error: Exception) -> bool:
    """Libraries also raise `OSError` for bad content, as gzip does, but without an error number."""
    is_system = isinstance(error, OSError) and error.errno is not None
    is_network = isinstance(error, ConnectionError | TimeoutError | RequestException | URLError)
    return is_system or is_network or isinstance(error, TransientError | MemoryError | ImportError)


def _described(error: Exception, code: Path) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(code)]
    return f"{type(error).__name__}: {str(error)[:500]}" + (f" (at {code.name}:{lines[-1]})" if lines else "")
