"""Large N-Triples files. Most of their lines are spelled canonically already, and one pattern proves those valid."""

from collections.abc import Iterator
from typing import IO

import polars as pl
import pyoxigraph
from pyoxigraph import RdfFormat

from quadflow.core.columns import matches
from quadflow.rdf.vocabulary import XSD

BLOCK_BYTES = 16 << 20
_PATH = r"(?:[A-Za-z0-9_/~:@!$&'()*+,;=?-]|%[0-9A-F]{2})"
# A dot may not follow a slash, since a parser with a base may resolve such a segment.
_TAIL = rf"(?:{_PATH}|[A-Za-z0-9_]\.)*"
_IRI = rf"<(?:https?://[A-Za-z0-9.-]+(?:/{_TAIL})?|urn:[a-z]{_TAIL})(?:#{_TAIL})?>"
_TEXT = r'"(?:[^"\\\x00-\x1F\x7F\x{FFFE}\x{FFFF}]|\\["\\nr])*"'
_DATATYPE = rf"<{XSD.replace('.', '[.]')}(?:integer|int|long|decimal|double|float|boolean|date|dateTime|gYear)>"
_CANONICAL = rf"{_IRI} {_IRI} (?:{_IRI}|{_TEXT}(?:@[a-z]{{2}}|\^\^{_DATATYPE})?) \."


def canonical_lines(stream: IO[bytes]) -> Iterator[pl.Series]:
    """The statements in order, in batches. Raises `SyntaxError` at a line that is not one strictly valid statement."""
    while block := stream.read(BLOCK_BYTES) + stream.readline():
        try:
            lines = pl.read_lines(block).to_series()
        except pl.exceptions.ComputeError:
            raise SyntaxError("not UTF-8") from None
        is_canonical = matches(lines, _CANONICAL)
        if not is_canonical.all():
            is_statement = ~matches(lines, r"[ \t]*(?:#[^\r]*)?")
            lines, rows = lines.filter(is_statement), (~is_canonical).filter(is_statement).arg_true()
            if len(rows):
                lines = lines.scatter(rows, _respelled(lines.gather(rows)))
        if len(lines):
            yield lines


def _respelled(lines: pl.Series) -> pl.Series:
    quads = pyoxigraph.parse(lines.str.join("\n").item(), RdfFormat.N_TRIPLES)
    text = pyoxigraph.serialize(quads, format=RdfFormat.N_QUADS) or b""
    if text.count(b"\n") != len(lines) or b" <<(" in text:
        raise SyntaxError("not one statement of RDF 1.1 on each line")
    return pl.read_lines(text).to_series()
