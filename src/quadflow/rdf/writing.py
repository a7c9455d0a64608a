"""Quads as sorted, distinct RDF documents."""

import re
from collections.abc import Callable, Iterable, Iterator

import polars as pl

from quadflow.core.parallel import ordered_map
from quadflow.rdf import spelling
from quadflow.rdf.formats import GRAPH_SYNTAXES, LINE_SYNTAXES, Syntax
from quadflow.rdf.json_ld import json_ld
from quadflow.rdf.sorting import sorted_quads
from quadflow.rdf.vocabulary import RDF_TYPE

_LOCAL_NAME = r"[A-Za-z0-9_](?:[A-Za-z0-9_-])*"


def columns_of(syntax: Syntax) -> list[str]:
    """The terms that a syntax writes, in the order of a line."""
    return ["s", "p", "o", "g"] if syntax in GRAPH_SYNTAXES else ["s", "p", "o"]


def document(
    quads: Iterable[pl.DataFrame],
    syntax: Syntax,
    prefixes: dict[str, str] | None = None,
    watch: Callable[[pl.DataFrame], pl.DataFrame] = lambda quads: quads,
) -> Iterator[bytes]:
    """The pieces of one document. The sorted statements pass through `watch`."""
    selected = (frame.select(columns_of(syntax)) for frame in quads)
    if syntax == "jsonld":
        return json_ld(selected, prefixes or {}, watch)
    frames = map(watch, sorted_quads(selected))
    return ordered_map(spelling.statement_bytes, frames) if syntax in LINE_SYNTAXES else turtle(frames, prefixes or {})


def turtle(frames: Iterable[pl.DataFrame], prefixes: dict[str, str]) -> Iterator[bytes]:
    """Turtle in the order of the rows, or TriG if they have graphs."""
    yield _declarations(prefixes)
    yield from ordered_map(lambda quads: spelling.line_bytes(_paragraphs(quads, prefixes)["paragraph"]), frames)


def turtle_documents(quads: pl.DataFrame, by: str, prefixes: dict[str, str]) -> Iterator[tuple[str, bytes]]:
    """Many small Turtle documents at once: one for each value of the column `by`, with that value, in order."""
    # A space sorts before anything that can continue a term, so this is the order of their lines.
    triples = quads.select(by, "s", "p", "o").unique().sort(pl.all())
    paragraphs = _paragraphs(triples, prefixes, by)
    head = _declarations(prefixes)
    for name, text in paragraphs.group_by(by, maintain_order=True).agg(pl.col("paragraph").str.join("\n")).iter_rows():
        yield name, b"%s%s\n" % (head, text.encode())


def _declarations(prefixes: dict[str, str]) -> bytes:
    return "".join(f"@prefix {prefix}: <{namespace}> .\n" for prefix, namespace in prefixes.items()).encode()


def _paragraphs(quads: pl.DataFrame, prefixes: dict[str, str], *by: str) -> pl.DataFrame:
    """Turtle or TriG for each subject. Literals keep their spelling, which general serialisers may not."""
    if "g" not in quads.columns:
        quads = quads.with_columns(g=pl.lit(None, pl.String))
    quads = quads.with_columns(pl.col("p").replace(RDF_TYPE, "a"))
    for prefix, namespace in prefixes.items():
        # Only a whole term, or the datatype after a literal's closing quote, is an IRI.
        pattern = rf'(\A|"\^\^)<{re.escape(namespace)}({_LOCAL_NAME})>\z'
        quads = quads.with_columns(pl.col(spelling.QUAD_COLUMNS).str.replace(pattern, f"${{1}}{prefix}:${{2}}"))
    statements = pl.concat_str("p", "o", separator=" ").str.join(" ;\n    ")
    subjects = quads.group_by(*by, "g", "s", maintain_order=True).agg(statements=statements)
    paragraph = pl.format("{} {} .", "s", "statements")
    return subjects.select(*by, paragraph="\n" + pl.coalesce(pl.col("g") + " { " + paragraph + " }", paragraph))
