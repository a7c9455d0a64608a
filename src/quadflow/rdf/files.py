"""RDF files as frames of quads."""

import hashlib
import io
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import IO

import polars as pl
import pyoxigraph
from pyoxigraph import RdfFormat

from quadflow.core.text import InputFile, suffix_of
from quadflow.core.xml import parse_xml, xml_bytes
from quadflow.errors import DataError
from quadflow.rdf.formats import RDF_FORMATS

BATCH_QUADS = 250_000


def blank_prefix(scope: str) -> str:
    """The start of every blank node label in a part, which keeps it apart from other parts' labels."""
    return "_:b" + hashlib.sha256(scope.encode()).hexdigest()[:16]


def read_quads(
    file: InputFile, scope: str, extension: str | None = None, base: str | None = None
) -> Iterator[pl.DataFrame]:
    """Batches with the columns g, s, p and o. Blank nodes are numbered as they appear, so labels are repeatable."""
    syntax = RDF_FORMATS[extension or suffix_of(file.name)]
    labels: dict[str, str] = {}
    prefix = blank_prefix(scope)
    try:
        with _opened(file, syntax) as stream:
            parser = pyoxigraph.parse(stream, syntax, base_iri=base)
            while nquads := pyoxigraph.serialize(islice(parser, BATCH_QUADS), format=RdfFormat.N_QUADS):
                quads = split_lines(pl.read_lines(nquads).to_series())
                if quads["o"].str.starts_with("<<").any():
                    raise DataError(f"{file.name} holds RDF 1.2 triple terms, which quadflow does not store.")
                yield _relabel(quads, labels, prefix)
    except SyntaxError as error:
        place = f"{file.name}, line {error.lineno}" if error.lineno and syntax != RdfFormat.RDF_XML else file.name
        fix = " Give relative IRIs a `base` in the spec." if "No scheme found" in error.msg else ""
        raise DataError(f"{place}: not valid {syntax.name}: {error.msg}.{fix}") from error


def split_lines(nquads: pl.Series) -> pl.DataFrame:
    """Canonical N-Quads lines as columns."""
    terms = nquads.str.strip_suffix(" .").str.splitn(" ", 3).struct.rename_fields(["s", "p", "rest"]).struct.unnest()
    # A literal's last word holds its closing quote, so a last word without one is a graph's name.
    graph = pl.col("rest").str.extract(r' ([^ "]+)\z')
    return terms.with_columns(g=graph).select(
        "g", "s", "p", o=pl.col("rest").str.strip_suffix((" " + pl.col("g")).fill_null(""))
    )


@contextmanager
def _opened(file: InputFile, syntax: RdfFormat) -> Iterator[IO[bytes]]:
    if syntax == RdfFormat.RDF_XML:  # XML states its own encoding, and Oxigraph would accept a cut-off document.
        yield io.BytesIO(xml_bytes(parse_xml(file)))
    else:
        with file.as_utf8() as stream:
            yield stream


def _relabel(quads: pl.DataFrame, labels: dict[str, str], prefix: str) -> pl.DataFrame:
    nodes = pl.col("s", "o", "g")
    with_blanks = quads.filter(pl.any_horizontal(nodes.str.starts_with("_:")))
    if with_blanks.is_empty():
        return quads
    terms = with_blanks.select(pl.concat_list(nodes).explode()).to_series()
    found = terms.filter(terms.str.starts_with("_:")).unique(maintain_order=True).to_list()
    return quads.with_columns(
        nodes.replace(found, [labels.setdefault(label, f"{prefix}n{len(labels)}") for label in found])
    )
