"""Answers in the standard formats. Every term is written as it is spelled."""

import json
from collections.abc import Callable, Iterator
from functools import lru_cache
from xml.parsers import expat

import polars as pl
import pyoxigraph

from quadflow.core.columns import matches, repeated, where
from quadflow.rdf.spelling import statement_bytes
from quadflow.sparql.engine.answers import Answer, Rows, Triples
from quadflow.sparql.formats import NotAcceptableError
from quadflow.sparql.functions.column import Column, first_of
from quadflow.sparql.tokens import BARE_LITERALS

_PIECE_ROWS = 100_000
_RDF_SYNTAXES = {
    "turtle": pyoxigraph.RdfFormat.TURTLE,
    "json": pyoxigraph.RdfFormat.JSON_LD,
    "xml": pyoxigraph.RdfFormat.RDF_XML,
}
_XML_START = '<?xml version="1.0"?><sparql xmlns="http://www.w3.org/2005/sparql-results#">'
_ITS = 'xmlns:its="http://www.w3.org/2005/11/its" its:version="2.0"'  # For the direction of a text, as in SPARQL 1.2.
_XML_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\r": "&#13;"}
_NOT_IN_XML = r"[\x00-\x08\x0B\x0C\x0E-\x1F\x{FFFE}\x{FFFF}]"
_XML_PROBLEM = (
    "XML cannot express this answer: it has a control character, or a property that does not end in a name. "
    "Ask for JSON or Turtle."
)


def serialize(answer: Answer, format: str) -> Iterator[bytes]:
    """The pieces of a document in one of `formats.ROW_FORMATS`, or for triples `formats.TRIPLE_FORMATS`.

    If the format cannot express the answer, `NotAcceptableError` is raised before the first piece.
    """
    if isinstance(answer, Triples):
        return _triples(answer.frame, format)
    if isinstance(answer, Rows):
        return {"json": _json, "xml": _xml, "csv": _csv, "tsv": _tsv}[format](answer.frame)
    truth = str(answer).lower()
    documents = {
        "json": f'{{"head":{{}},"boolean":{truth}}}',
        "xml": f"{_XML_START}<head/><boolean>{truth}</boolean></sparql>",
    }
    return iter([documents.get(format, truth).encode()])


def plain_texts(terms: pl.Series) -> pl.Series:
    """An IRI without its brackets, a literal's text, or a blank node with its "_:"."""
    return Column(terms).text_or_label.alias(terms.name)


def _triples(triples: pl.DataFrame, format: str) -> Iterator[bytes]:
    pieces = map(statement_bytes, triples.iter_slices(_PIECE_ROWS))
    if format == "ntriples":
        yield from pieces
        return
    statements = (
        triple for piece in pieces for triple in pyoxigraph.parse(piece, pyoxigraph.RdfFormat.N_TRIPLES, lenient=True)
    )
    document = pyoxigraph.serialize(statements, format=_RDF_SYNTAXES[format]) or b""
    if format == "xml":
        document = document.replace(b"\r", b"&#13;")  # A reader would take a bare one for a line feed.
        try:  # The serialiser writes even what XML cannot express.
            expat.ParserCreate(namespace_separator=" ").Parse(document, True)
        except expat.ExpatError:
            raise NotAcceptableError(_XML_PROBLEM) from None
    yield document


def _rows(frame: pl.DataFrame, cell: Callable[[pl.Series], pl.Series], separator: str) -> Iterator[pl.Series]:
    """Each row as its cells with the separator between them, leaving out those that are null."""
    for start in range(0, frame.height, _PIECE_ROWS):
        piece = frame.slice(start, _PIECE_ROWS)
        cells = [cell(terms) for terms in piece] or [repeated("", piece.height)]
        yield pl.select(pl.concat_str(cells, separator=separator, ignore_nulls=True)).to_series()


def _joined(texts: pl.Series) -> bytes:
    return str(texts.str.join("").item()).encode()


def _json(frame: pl.DataFrame) -> Iterator[bytes]:
    """It is one expression for all columns, as the endpoint's many small answers pay for each call of Polars."""
    head = json.dumps({"vars": frame.columns}, ensure_ascii=False, separators=(",", ":"))
    yield f'{{"head":{head},"results":{{"bindings":['.encode()
    bindings = [_json_binding(name) for name in frame.columns]
    for start in range(0, frame.height, _PIECE_ROWS):
        piece = frame.slice(start, _PIECE_ROWS)
        rows = piece.select(pl.concat_str(bindings, separator=",", ignore_nulls=True)).to_series() if bindings else None
        texts = [""] * piece.height if rows is None else rows.to_list()
        yield f"{',' if start else ''}{{{'},{'.join(texts)}}}".encode()
    yield b"]}}"


@lru_cache(maxsize=256)
def _json_binding(name: str) -> pl.Expr:
    """N-Triples escapes a literal as JSON does, and an IRI has nothing that needs an escape."""
    term, start = pl.col(name), f'"{name}":{{"type":'
    typed = term.str.replace(r'"\^\^<([^"]*)>\z', '","datatype":"$1"')
    directed = typed.str.replace(r'"@([^"]*)--(ltr|rtl)\z', '","xml:lang":"$1","its:dir":"$2"')
    literal = f'{start}"literal","value":' + directed.str.replace(r'"@([^"]*)\z', '","xml:lang":"$1"') + "}"
    iri = f'{start}"uri","value":"' + term.str.strip_chars("<>") + '"}'
    blank = f'{start}"bnode","value":"' + term.str.slice(2) + '"}'
    return pl.when(term.str.starts_with('"')).then(literal).when(term.str.starts_with("<")).then(iri).otherwise(blank)


def _xml(frame: pl.DataFrame) -> Iterator[bytes]:
    def escaped(texts: pl.Series) -> pl.Expr:
        return pl.lit(texts).str.replace_many(list(_XML_ESCAPES), list(_XML_ESCAPES.values()))

    def binding(terms: pl.Series) -> pl.Series:
        column = Column(terms)
        suffix, text = pl.lit(column.suffix), escaped(column.text)
        tag = suffix.str.slice(1).str.replace("--", f'" {_ITS} its:dir="', literal=True)
        language = pl.when(suffix.str.starts_with("@")).then(' xml:lang="' + tag + '"')
        iri = escaped(column.suffix.str.slice(3).str.head(-1))
        datatype = pl.when(suffix.str.starts_with("^")).then(' datatype="' + iri + '"')
        literal = "<literal" + pl.coalesce(language, datatype, pl.lit("")) + ">" + text + "</literal>"
        element = pl.when(column.is_literal).then(literal).otherwise("<uri>" + text + "</uri>")
        element = pl.coalesce(element, "<bnode>" + pl.lit(terms).str.slice(2) + "</bnode>")
        return pl.select(f'<binding name="{terms.name}">' + element + "</binding>").to_series()

    if any(Column(terms).text.str.contains(_NOT_IN_XML).any() for terms in frame):
        raise NotAcceptableError(_XML_PROBLEM)
    head = "".join(f'<variable name="{name}"/>' for name in frame.columns)
    yield f"{_XML_START}<head>{head}</head><results>".encode()
    for rows in _rows(frame, binding, ""):
        yield _joined("<result>" + rows + "</result>")
    yield b"</results></sparql>"


def _csv(frame: pl.DataFrame) -> Iterator[bytes]:
    def cell(terms: pl.Series) -> pl.Series:
        texts = plain_texts(terms).fill_null("")
        quoted = where(texts.str.contains('[",\r\n]'), texts).str.replace_all('"', '""', literal=True)
        return first_of(['"' + quoted + '"', texts])

    yield (",".join(frame.columns) + "\r\n").encode()
    for rows in _rows(frame, cell, ","):
        yield _joined(rows + "\r\n")


def _tsv(frame: pl.DataFrame) -> Iterator[bytes]:
    def cell(terms: pl.Series) -> pl.Series:
        column = Column(terms)
        bare = [
            where(column.has_type([name]) & matches(column.lexical, pattern), column.lexical)
            for name, pattern in BARE_LITERALS.items()
            if column.may_have([name])
        ]
        return first_of([*bare, terms]).fill_null("")

    yield ("\t".join(f"?{name}" for name in frame.columns) + "\n").encode()
    for rows in _rows(frame, cell, "\t"):
        yield _joined(rows + "\n")
