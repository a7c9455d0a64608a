"""Asking the SPARQL engine about a few statements, and comparing its answers with others'."""

from collections import Counter
from dataclasses import dataclass, field
from decimal import Decimal
from types import SimpleNamespace

import polars as pl
import pyoxigraph as ox

from quadflow.rdf.vocabulary import PREFIXES, XSD
from quadflow.sparql.engine.answers import Rows, answer
from quadflow.sparql.engine.sources import FrameSource
from quadflow.sparql.notation import Notation
from quadflow.sparql.parser import parse

NAMES = {
    **PREFIXES,
    "": "http://example.org/",
    "geof": "http://www.opengis.net/def/function/geosparql/",
    "uom": "http://www.opengis.net/def/uom/OGC/1.0/",
}
SCHEMA = dict.fromkeys("gspo", pl.String)


def frame_of(quads):
    rows = [
        (None if quad.graph_name == ox.DefaultGraph() else str(quad.graph_name), *map(str, quad.triple))
        for quad in quads
    ]
    return pl.DataFrame(rows, schema=SCHEMA, orient="row")


def quads_of(trig):
    head = "".join(f"@prefix {prefix}: <{iri}> .\n" for prefix, iri in NAMES.items())
    return frame_of(ox.parse(head + trig, ox.RdfFormat.TRIG, lenient=True))


def ask(query, trig="", **options):
    """A bool, or rows of briefly written terms."""
    quads = trig if isinstance(trig, pl.DataFrame) else quads_of(trig)
    result = answer(parse(query, NAMES), [FrameSource(quads)], **options)
    if isinstance(result, bool):
        return result
    rows = [tuple(term and Notation(NAMES).term(term) for term in row) for row in result.frame.iter_rows()]
    return rows if isinstance(result, Rows) and "ORDER" in query else sorted(rows, key=str)


def value(expression):
    return ask(f"SELECT ({expression} AS ?value) {{}}")[0][0]


@dataclass
class Files:
    """A source of several files, as a cache needs it."""

    frames: dict
    name: str = "files"
    reads: list = field(default_factory=list)

    @property
    def data_id(self):
        return " ".join(self.frames)

    @property
    def files(self):
        return {path: SimpleNamespace(predicates=FrameSource(rows).predicates) for path, rows in self.frames.items()}

    @property
    def predicates(self):
        return sum((Counter(file.predicates) for file in self.files.values()), Counter())

    def scan(self, predicates=None):
        return FrameSource(pl.concat(self.frames.values())).scan(predicates)

    def scan_file(self, path, predicates=None):
        self.reads.append(path)
        return FrameSource(self.frames[path]).scan(predicates)


def by_value(term, digits=12):
    """A number in one spelling, as engines spell computed ones differently and round quotients differently."""
    for name in ("integer", "decimal", "float", "double"):
        if term and term.endswith(suffix := f'"^^<{XSD}{name}>'):
            try:
                number = Decimal(term[1 : -len(suffix)]) + 0
            except ArithmeticError:
                return term
            return f'"{float(number):.{min(digits, 6) if name == "float" else digits}g}{suffix}'
    return term


def up_to_blank_nodes(rows):
    """A value that is equal for two multisets of rows if only their blank nodes' labels differ."""
    lines = [
        f"_:row{number} <urn:column:{position}> {term or '<urn:unbound>'} ."
        for number, row in enumerate(rows)
        for position, term in enumerate([*row, "<urn:row>"])
    ]
    if not any(term and term.startswith("_:") for row in rows for term in row):
        return Counter(map(tuple, rows))
    dataset = ox.Dataset(ox.parse("\n".join(lines), ox.RdfFormat.N_TRIPLES, lenient=True))
    dataset.canonicalize(ox.CanonicalizationAlgorithm.UNSTABLE)
    return Counter(map(str, dataset))
