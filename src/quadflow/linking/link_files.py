"""Files of links: N-Triples and the Alignment format out; those and tables in."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from quadflow.core.columns import where
from quadflow.core.messages import excerpt
from quadflow.core.text import InputFile, suffix_of
from quadflow.core.xml import parse_xml
from quadflow.errors import DataError
from quadflow.linking.model import SAME_AS
from quadflow.rdf.files import read_quads
from quadflow.rdf.formats import RDF_FORMATS
from quadflow.rdf.spelling import line_bytes, lines, percent_encode
from quadflow.rdf.vocabulary import OWL, RDF, XSD
from quadflow.records.options import RECORD_FORMATS, ReadOptions
from quadflow.records.paths import field_path
from quadflow.records.reading import Expectations, read_records
from quadflow.records.tables import fold

ALIGNMENT = "http://knowledgeweb.semanticweb.org/heterogeneity/alignment#"
# A file that names no predicate leaves it null.
JUDGED = pl.Schema(dict.fromkeys(["source", "predicate", "target", "verdict"], pl.String))
_COLUMNS = JUDGED.names()
_VERDICTS = {
    **dict.fromkeys(["accept", "accepted", "yes", "true", "1"], "accept"),
    **dict.fromkeys(["reject", "rejected", "no", "false", "0"], "reject"),
}


def as_quads(links: pl.DataFrame, predicate: str, inverse: str | None = None) -> pl.DataFrame:
    def quads(subject: str, iri: str, object: str) -> pl.DataFrame:
        terms = {"s": pl.format("<{}>", subject), "p": pl.lit(f"<{iri}>"), "o": pl.format("<{}>", object)}
        return links.with_columns(g=pl.lit(None, pl.String), **terms).select("g", "s", "p", "o")

    return pl.concat([quads("source", predicate, "target"), *([quads("target", inverse, "source")] if inverse else [])])


def ntriples(quads: pl.DataFrame) -> bytes:
    return line_bytes(lines(quads, graphs=False).unique().sort())


def alignment(links: pl.DataFrame) -> bytes:
    """`links` has `source`, `predicate`, `target`, `score` and `verdict`. A rejected pair has the relation `!=`."""
    predicate = pl.col("predicate").replace(SAME_AS, "=")
    relation = pl.when(pl.col("verdict") == "reject").then(pl.lit("!=")).otherwise(predicate)
    escaped = (text.str.replace_all("&", "&amp;") for text in (pl.col("source"), pl.col("target"), relation))
    cell = (
        '  <map><Cell>\n    <entity1 rdf:resource="{}"/>\n    <entity2 rdf:resource="{}"/>\n'
        f'    <relation>{{}}</relation>\n    <measure rdf:datatype="{XSD}float">{{}}</measure>\n  </Cell></map>'
    )
    head = f'<?xml version="1.0" encoding="utf-8"?>\n<rdf:RDF xmlns="{ALIGNMENT}" xmlns:rdf="{RDF}">\n<Alignment>\n'
    cells = links.select(pl.format(cell, *escaped, "score")).to_series()
    return head.encode() + line_bytes(cells) + b"</Alignment>\n</rdf:RDF>\n"


def read_judged(name: str, path: Path, nodes: Sequence[str | None] = (None, None)) -> pl.DataFrame:
    """Pairs that someone holds to be right or wrong. In a table, an id stands for the IRI that `nodes` make of it."""
    file, suffix = InputFile(name, path), suffix_of(name)
    if suffix in ("xml", "rdf") and (cells := _cells(file)) is not None:
        return cells
    if suffix in RDF_FORMATS:
        return pl.concat(
            [JUDGED.to_frame(), *map(_statements, read_quads(file, name, "ttl" if suffix == "nt" else None))]
        )
    if RECORD_FORMATS.get(suffix) not in ("csv", "xlsx"):
        raise DataError(f"{name} is not an Alignment, RDF, CSV or Excel file of links.")
    return pl.concat([JUDGED.to_frame(), *_rows(file, RECORD_FORMATS[suffix], nodes)])


def _cells(file: InputFile) -> pl.DataFrame | None:
    root = parse_xml(file)
    if next(root.iter("{*}Alignment"), None) is None:
        return None
    rows = []
    for cell in root.iter("{*}Cell"):
        source, target = (
            None if entity is None else entity.get(f"{{{RDF}}}resource")
            for entity in (cell.find("{*}entity1"), cell.find("{*}entity2"))
        )
        if not source or not target:
            raise DataError(f"{file.name}, line {cell.sourceline}: a Cell needs entity1 and entity2 with rdf:resource.")
        relation = cell.findtext("{*}relation", "=").strip()
        if relation in ("=", "!=") or ":" in relation:  # Others, such as `?` and `<`, say neither.
            rows.append(
                (source, relation if ":" in relation else None, target, "reject" if relation == "!=" else "accept")
            )
    return pl.DataFrame(rows, JUDGED, orient="row")


def _statements(quads: pl.DataFrame) -> pl.DataFrame:
    between_iris = quads.filter(pl.col("s").str.starts_with("<") & pl.col("o").str.starts_with("<"))
    bare = between_iris.select(pl.col("s", "p", "o").str.slice(1).str.head(-1))
    is_denial = pl.col("p") == f"{OWL}differentFrom"
    verdict = pl.when(is_denial).then(pl.lit("reject")).otherwise(pl.lit("accept"))
    return bare.select(source="s", predicate=pl.when(~is_denial).then("p"), target="o", verdict=verdict)


def _rows(file: InputFile, format: str, nodes: Sequence[str | None]) -> Iterator[pl.DataFrame]:
    """The columns `source` and `target`, or else the only two. Without a column `verdict`, every pair is right."""
    for batch in read_records(file, format, ReadOptions.model_validate({}), Expectations(_COLUMNS)):
        names = {fold(name): name for name in batch.field_names()}
        if not {"source", "target"} <= names.keys():
            if len(names) != 2 or any("://" in name or name.isdecimal() for name in names):
                raise DataError(f"{file.name} needs a header with the columns source and target, and maybe verdict.")
            names = dict(zip(["source", "target"], names.values(), strict=True))
        if "verdict" not in names and (others := sorted(names.keys() - set(_COLUMNS))):
            raise DataError(f"{file.name} has no column verdict, but has {others[0]!r}. Rename or remove that one.")
        paths = {column: field_path(names.get(column, column)) for column in _COLUMNS}
        cells = batch.cells(None, list(paths.values())).text
        rows = pl.DataFrame({column: cells[path].replace("", None) for column, path in paths.items()})
        stated = rows["verdict"].str.to_lowercase() if "verdict" in names else rows["verdict"].fill_null("accept")
        rows = rows.with_columns(verdict=stated.replace_strict(_VERDICTS, default=None, return_dtype=pl.String))
        for column, node in zip(["source", "target"], nodes, strict=True):
            rows = rows.with_columns(_iris(rows[column], node))
        faulty = (stated.is_not_null() & (rows["verdict"] + rows["source"] + rows["target"]).is_null()).arg_true()
        if len(faulty):
            raise DataError(
                f"{file.name}, row {batch.numbers[faulty[0]]}: expected the IRIs of a source and a target, and as a "
                f"verdict accept, reject or nothing. Found {excerpt(batch.sample(faulty[0]), 200)}."
            )
        yield rows.drop_nulls("verdict")


def _iris(cells: pl.Series, node: str | None) -> pl.Series:
    """Null for what is neither an IRI nor can be made one."""
    cells = cells.str.strip_prefix("<").str.strip_suffix(">")
    pieces = re.split(r"\{[^{}]+\}", node or "")
    if len(pieces) == 2:
        made = pieces[0] + percent_encode(cells) + pieces[1]
        return cells.zip_with(cells.str.starts_with(pieces[0]).fill_null(True), made)
    return where(cells.str.contains(r'\A[A-Za-z][A-Za-z0-9+.-]*:[^\s<>"]*\z'), cells)
