"""Files of links: N-Triples and the Alignment format out; those and tables in."""

from collections.abc import Sequence
from difflib import get_close_matches
from functools import partial
from pathlib import Path

import polars as pl

from quadflow.core.columns import where
from quadflow.core.messages import excerpt
from quadflow.core.text import InputFile
from quadflow.core.xml import parse_xml
from quadflow.errors import DataError
from quadflow.linking.model import SAME_AS, SIDE_NAMES
from quadflow.linking.readers.paths import NodeTemplate
from quadflow.rdf.contexts import Contexts
from quadflow.rdf.files import quad_frames
from quadflow.rdf.formats import RDF_FORMATS
from quadflow.rdf.parser import RdfFile
from quadflow.rdf.spelling import line_bytes, lines, percent_encode
from quadflow.rdf.vocabulary import OWL, RDF, XSD
from quadflow.records.batch import Batch, composed, refuse_error_cells
from quadflow.records.headers import fold
from quadflow.records.options import ReadOptions
from quadflow.records.paths import field_path
from quadflow.records.reading import Expectations, only_content, read_records

ALIGNMENT = "http://knowledgeweb.semanticweb.org/heterogeneity/alignment#"
# A file that names no predicate leaves it null.
JUDGED = pl.Schema(dict.fromkeys(["source", "predicate", "target", "verdict"], pl.String))
_COLUMNS = JUDGED.names()
_VERDICTS = {
    **dict.fromkeys(["accept", "accepted", "yes", "true", "1"], "accept"),
    **dict.fromkeys(["reject", "rejected", "no", "false", "0"], "reject"),
}
_DENIALS = ["reject", "rejected", "no", "n", "false", "wrong", "incorrect", "different", "no match", "non-match"]
_VERDICT_COLUMNS = ["verdict", "decision", "judgement", "accepted", "rejected", "correct"]


def as_quads(links: pl.DataFrame, predicate: str, inverse: str | None = None) -> pl.DataFrame:
    def quads(subject: str, iri: str, object: str) -> pl.DataFrame:
        terms = {"s": pl.format("<{}>", subject), "p": pl.lit(f"<{iri}>"), "o": pl.format("<{}>", object)}
        return links.with_columns(g=pl.lit(None, pl.String), **terms).select("g", "s", "p", "o")

    forward = quads("source", predicate, "target")
    return pl.concat([forward, quads("target", inverse, "source")]) if inverse else forward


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


def read_judged(
    file: InputFile, options: ReadOptions | None = None, nodes: Sequence[str | None] = (None, None), root: Path = Path()
) -> pl.DataFrame:
    """Pairs that someone holds to be right or wrong. In a table, an id stands for the IRI that `nodes` make of it."""
    options = options or ReadOptions.model_validate({})
    content = only_content(file, options)
    if content.format in ("xml", "rdf") and (cells := _cells(content.file)) is not None:
        return cells
    if content.format in RDF_FORMATS:
        syntax = "ttl" if content.format == "nt" else content.format
        source = RdfFile(content.file, syntax, contexts=Contexts(root, options.contexts))
        frames = map(_statements, quad_frames(source, file.name))
    else:
        batches = read_records(content.file, content.format, options, Expectations(_COLUMNS))
        frames = map(partial(_rows, content.file.name, nodes), batches)
    return pl.concat([JUDGED.to_frame(), *frames])


def _cells(file: InputFile) -> pl.DataFrame | None:
    """The pairs of an Alignment, or None if the file is other XML."""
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


def _rows(name: str, nodes: Sequence[str | None], batch: Batch) -> pl.DataFrame:
    """The columns `source` and `target`, or else the only two. Without a column `verdict`, every pair is right."""
    names = {fold(field): field for field in batch.field_names()}
    if not {"source", "target"} <= names.keys():
        if len(names) != 2 or any("://" in field or field.isdecimal() for field in names):
            raise DataError(f"{name} needs a header with the columns source and target, and maybe verdict.")
        names = dict(zip(SIDE_NAMES, names.values(), strict=True))
    if "verdict" not in names:
        _refuse_unnamed_verdicts(name, batch, [field for key, field in names.items() if key not in _COLUMNS])
    paths = {column: field_path(names.get(column, column)) for column in _COLUMNS}
    cells = batch.cells(None, list(paths.values()))
    refuse_error_cells(name, batch, cells, ())
    rows = pl.DataFrame({column: cells.text[path].replace("", None) for column, path in paths.items()})
    stated = rows["verdict"].str.to_lowercase() if "verdict" in names else rows["verdict"].fill_null("accept")
    rows = rows.with_columns(verdict=stated.replace_strict(_VERDICTS, default=None, return_dtype=pl.String))
    for column, node in zip(SIDE_NAMES, nodes, strict=True):
        rows = rows.with_columns(_iris(rows[column], node))
    bad = (stated.is_not_null() & (rows["verdict"] + rows["source"] + rows["target"]).is_null()).arg_true()
    if len(bad):
        raise DataError(
            f"{name}, {batch.unit} {batch.numbers[bad[0]]}: expected the IRIs of a source and a target, and as a "
            f"verdict accept, reject or nothing. Found {excerpt(batch.sample(bad[0]), 200)}."
        )
    return rows.drop_nulls("verdict")


def _refuse_unnamed_verdicts(name: str, batch: Batch, others: list[str]) -> None:
    """Other columns are ignored, but not one that holds the verdicts: every pair would be taken as right."""
    for field in others:
        words = batch.cells(None, [path := field_path(field)]).text[path].drop_nulls().str.to_lowercase().unique()
        has_denials = words.is_in(_DENIALS).any() or ("0" in words and words.is_in(["0", "1", ""]).all())
        if has_denials or get_close_matches(fold(field), _VERDICT_COLUMNS, cutoff=0.8):
            raise DataError(
                f"{name} has no column verdict, but {field!r} looks like one. Name it verdict, or remove it if every "
                "pair is a link."
            )


def _iris(cells: pl.Series, node: str | None) -> pl.Series:
    """The cells as IRIs, with null for what is neither an IRI nor can be made one."""
    cells = cells.str.strip_prefix("<").str.strip_suffix(">")
    template = NodeTemplate.parse(node) if node else None
    if template and len(template.columns) == 1:
        before, after = template.constants
        made = before + percent_encode(composed(cells)) + after
        return cells.zip_with(cells.str.starts_with(before).fill_null(True), made)
    return where(cells.str.contains(r'\A[A-Za-z][A-Za-z0-9+.-]*:[^\s<>"]*\z'), cells)
