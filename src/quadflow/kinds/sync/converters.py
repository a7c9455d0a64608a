"""The user's stylesheet or function, which turns a file into RDF text."""

import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.error import URLError

from lxml import etree
from pyoxigraph import BlankNode, DefaultGraph, Literal, NamedNode

from quadflow.core.files import missing_file
from quadflow.core.messages import excerpt
from quadflow.core.text import InputFile
from quadflow.core.user_code import described, load_function
from quadflow.core.xml import parse_xml, xml_bytes
from quadflow.errors import DataError, TransientError, UsageError
from quadflow.kinds.sync.spec import SyncSpec
from quadflow.rdf.vocabulary import RDF

_DEFAULT_GRAPHS = ("DEFAULT", "<urn:x-rdflib:default>")
_XSL = {"xsl": "http://www.w3.org/1999/XSL/Transform"}


@dataclass(frozen=True)
class Converter:
    # From a file to RDF and the extension of its syntax. It raises `DataError` for a file that is to be held.
    convert: Callable[[InputFile], tuple[bytes, str]]
    code: list[bytes]  # All that decides what it does.


def converter_for(spec: SyncSpec, root: Path) -> Converter | None:
    if spec.xslt:
        return _stylesheet(spec.xslt, root)
    return _function(spec.python, root) if spec.python else None


def _stylesheet(file: str, root: Path) -> Converter:
    if problem := missing_file(root, file):
        raise UsageError(problem)
    path = root / file
    try:
        code = list(_with_includes(path, set()))
        # With `document()`, a pushed file could make a stylesheet read anything that the worker can.
        stylesheet = etree.parse(path, etree.XMLParser(no_network=True))
        transform = etree.XSLT(stylesheet, access_control=etree.XSLTAccessControl.DENY_ALL)  # type: ignore[attr-defined]
    except (etree.Error, OSError) as error:
        raise UsageError(f"{file} is not an XSLT 1.0 stylesheet that can be used: {error}.") from error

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


def _function(reference: str, root: Path) -> Converter:
    file, _, name = reference.rpartition(":")
    function, module = load_function(reference, root)

    def convert(source: InputFile) -> tuple[bytes, str]:
        content = source.content()
        try:
            return _as_turtle(function(content, source.name)), "trig"
        except Exception as error:
            if _is_outage(error):
                raise TransientError(f"{name} failed on {source.name}: {described(error, module.__file__)}") from error
            raise DataError(f"{name} failed: {described(error, module.__file__)}") from error

    return Converter(convert, [(root / file).read_bytes(), name.encode()])


def _as_turtle(result: Any) -> bytes:
    if isinstance(result, str | bytes):
        return result.encode() if isinstance(result, str) else result
    if not isinstance(result, Iterable):
        raise TypeError(f"it returned {excerpt(result)}, not Turtle, triples or a graph")
    text = io.StringIO()
    for terms in result:
        s, p, o, *rest = map(_spelled, terms)
        graph = "".join(name for name in rest if name not in _DEFAULT_GRAPHS)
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
    from requests import RequestException  # Slow to import, and a sync needs it for nothing else.

    is_system = isinstance(error, OSError) and error.errno is not None
    is_network = isinstance(error, ConnectionError | TimeoutError | RequestException | URLError)
    return is_system or is_network or isinstance(error, TransientError | MemoryError | ImportError)
