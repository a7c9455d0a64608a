"""Quads as sorted, distinct RDF documents."""

import re
import struct
import zlib
from collections.abc import Iterable, Iterator

import polars as pl

from quadflow.core.parallel import ordered_map
from quadflow.rdf import spelling
from quadflow.rdf.files import split_lines
from quadflow.rdf.formats import Syntax
from quadflow.rdf.sorting import sorted_distinct
from quadflow.rdf.vocabulary import RDF_TYPE

_LOCAL_NAME = r"[A-Za-z0-9_](?:[A-Za-z0-9_-])*"
_WRITE_LINES = 50_000
_GZIP_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"  # Without a time, so the same data gives the same file.
_GZIP_LEVEL = 5


def sorted_lines(quads: Iterable[pl.DataFrame], *, graphs: bool) -> Iterator[pl.Series]:
    """N-Triples lines, or with `graphs` N-Quads lines, in bytewise order and each once."""
    return sorted_distinct(spelling.lines(frame, graphs=graphs) for frame in quads)


def document(quads: Iterable[pl.DataFrame], syntax: Syntax, prefixes: dict[str, str] | None = None) -> Iterator[bytes]:
    """The pieces of one document. N-Triples and Turtle drop graph names."""
    return spell(sorted_lines(quads, graphs=syntax in ("nquads", "trig")), syntax, prefixes)


def spell(lines: Iterable[pl.Series], syntax: Syntax, prefixes: dict[str, str] | None = None) -> Iterator[bytes]:
    """Sorted lines as the pieces of one document."""
    abbreviated = syntax in ("turtle", "trig")
    if abbreviated and prefixes:
        yield _declarations(prefixes)
    for chunk in lines:
        for start in range(0, len(chunk), _WRITE_LINES):
            piece = chunk.slice(start, _WRITE_LINES)
            if abbreviated:
                piece = _paragraphs(split_lines(piece), prefixes or {})["paragraph"]
            yield spelling.line_bytes(piece)


def turtle_documents(quads: pl.DataFrame, by: str, prefixes: dict[str, str]) -> Iterator[tuple[str, bytes]]:
    """Many small Turtle documents at once: one for each value of the column `by`, with that value, in order."""
    # A space sorts before anything that can continue a term, so this is the order of their lines.
    triples = quads.select(by, "s", "p", "o").unique().sort(pl.all()).with_columns(g=pl.lit(None, pl.String))
    paragraphs = _paragraphs(triples, prefixes, by)
    head = _declarations(prefixes)
    for name, text in paragraphs.group_by(by, maintain_order=True).agg(pl.col("paragraph").str.join("\n")).iter_rows():
        yield name, b"%s%s\n" % (head, text.encode())


def _declarations(prefixes: dict[str, str]) -> bytes:
    return "".join(f"@prefix {prefix}: <{namespace}> .\n" for prefix, namespace in prefixes.items()).encode()


def _paragraphs(quads: pl.DataFrame, prefixes: dict[str, str], *by: str) -> pl.DataFrame:
    """Turtle or TriG for each subject. Literals keep their spelling, which general serialisers may not."""
    quads = quads.with_columns(pl.col("p").replace(RDF_TYPE, "a"))
    for prefix, namespace in prefixes.items():
        # Only a whole term, or the datatype after a literal's closing quote, is an IRI.
        pattern = rf'(\A|"\^\^)<{re.escape(namespace)}({_LOCAL_NAME})>\z'
        quads = quads.with_columns(pl.col(spelling.QUAD_COLUMNS).str.replace(pattern, f"${{1}}{prefix}:${{2}}"))
    statements = pl.concat_str("p", "o", separator=" ").str.join(" ;\n    ")
    subjects = quads.group_by(*by, "g", "s", maintain_order=True).agg(statements=statements)
    paragraph = pl.format("{} {} .", "s", "statements")
    return subjects.select(*by, paragraph="\n" + pl.coalesce(pl.col("g") + " { " + paragraph + " }", paragraph))


def gzipped(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Deflates on all cores. It makes one member, because some readers stop after the first of several."""

    def deflate(piece: bytes) -> tuple[bytes, bytes]:
        compressor = zlib.compressobj(_GZIP_LEVEL, wbits=-zlib.MAX_WBITS)
        return piece, compressor.compress(piece) + compressor.flush(zlib.Z_SYNC_FLUSH)

    crc = size = 0
    yield _GZIP_HEADER
    for piece, deflated in ordered_map(deflate, pieces):
        crc, size = zlib.crc32(piece, crc), size + len(piece)
        yield deflated
    yield zlib.compressobj(wbits=-zlib.MAX_WBITS).flush() + struct.pack("<II", crc, size % 2**32)
