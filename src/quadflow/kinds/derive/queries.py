"""CONSTRUCT queries as parts."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl
from pyoxigraph import QueryTriples, RdfFormat
from rdflib import URIRef, Variable
from rdflib.plugins.sparql.parserutils import CompValue

from quadflow.core.files import missing_file
from quadflow.core.messages import suggest
from quadflow.core.progress import Progress
from quadflow.core.text import InputFile
from quadflow.datasets.version import Quads
from quadflow.errors import DataError, Problem, UsageError
from quadflow.kinds.derive.spec import DeriveSpec, is_file
from quadflow.kinds.derive.spellings import respelled
from quadflow.query.checks import check_query
from quadflow.query.footprint import syntax_nodes
from quadflow.query.local import answer
from quadflow.rdf.files import blank_prefix, split_lines
from quadflow.rdf.spelling import QUAD_SCHEMA
from quadflow.rdf.vocabulary import XSD
from quadflow.specs.document import Document

_INTEGER_TYPES = re.compile(re.escape(XSD) + r"(int|long|short|byte|unsigned\w+|\w+tiveInteger)")
_MOST_ROUNDS = 16


def query_text(query: str, root: Path) -> str:
    if not is_file(query):
        return query
    if fault := missing_file(root, query):
        raise DataError(fault)
    return InputFile(query, root / query).text()


def check(spec: DeriveSpec, document: Document, root: Path) -> list[Problem]:
    problems = []
    for number, query in enumerate(spec.query):
        place = ("query", number) if isinstance(document.value["query"], list) else ("query",)
        try:
            if check_query(text := query_text(query, root), spec.all_prefixes) is not QueryTriples:
                raise UsageError("Only a CONSTRUCT query makes triples.")
            _check_meaning(syntax_nodes(text, spec.all_prefixes) or [])
        except (DataError, UsageError) as error:
            problems.append(document.problem(place, f"{query}: {error}" if is_file(query) else str(error)))
    return problems


def _check_meaning(nodes: list[CompValue]) -> None:
    """Refuse valid queries that would give nothing, or another datatype, without a word."""
    for node in nodes:
        for value in node.values() if node.name != "literal" else ():
            if isinstance(value, URIRef) and (name := _INTEGER_TYPES.fullmatch(value)):
                raise UsageError(
                    f"Expressions see xsd:{name[1]} as xsd:integer, so they cannot test for it or make it."
                )
    if nodes and nodes[0].template:
        bound = set(_variables([value for key, value in nodes[0].items() if key != "template"]))
        if unbound := sorted(set(_variables(nodes[0].template)) - bound):
            raise UsageError(f"Nothing binds ?{unbound[0]} of the template.{suggest(unbound[0], sorted(bound))}")


def _variables(tree: Any) -> Iterator[str]:
    if isinstance(tree, Variable):
        yield str(tree)
    elif isinstance(tree, Iterable) and not isinstance(tree, str):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from _variables(child)


def construct(
    text: str, sources: Sequence[Quads], prefixes: dict[str, str], scope: str, progress: Progress
) -> pl.DataFrame:
    triples = answer(text, sources, prefixes, progress)
    assert isinstance(triples, QueryTriples)
    ntriples = triples.serialize(format=RdfFormat.N_TRIPLES)
    del triples  # They must be freed by this thread, and the parser's exceptions keep this frame alive.
    if not ntriples:
        progress.note(f"{scope} makes no triples.")
        return pl.DataFrame(schema=QUAD_SCHEMA)
    rows = split_lines(pl.read_lines(ntriples).to_series().unique())
    if rows["o"].str.starts_with("<<").any():
        raise DataError("The query makes RDF 1.2 triple terms, which quadflow does not store.")
    rows = respelled(rows, text, prefixes, sources)
    fresh = _blank_nodes(rows)
    for source in sources if len(fresh) else ():  # The sources' own keep their labels, and so their statements.
        for frame in source.frames(["s", "o"]):
            fresh = fresh.filter(~fresh.is_in(_blank_nodes(frame).implode()))
    return _relabelled(rows, fresh, blank_prefix(scope)).sort("s", "p", "o")


def _blank_nodes(rows: pl.DataFrame) -> pl.Series:
    terms = pl.concat([rows["s"], rows["o"]])
    return terms.filter(terms.str.starts_with("_:")).unique()


def _relabelled(rows: pl.DataFrame, nodes: pl.Series, prefix: str) -> pl.DataFrame:
    """Oxigraph labels new blank nodes at random. Labels from what surrounds them make an equal result the same."""
    if nodes.is_empty():
        return rows
    ends = pl.concat(
        rows.select(node=own, edge=pl.col("p") + own, other=other).filter(pl.col("node").is_in(nodes.implode()))
        for own, other in [("s", "o"), ("o", "s")]
    )
    colours = pl.DataFrame({"node": nodes, "colour": ""})
    for _ in range(_MOST_ROUNDS):
        seen = ends.join(colours, left_on="other", right_on="node", how="left")
        view = pl.concat_str("edge", pl.coalesce("colour", "other")).sort().str.join(" ")
        refined = seen.group_by("node").agg(colour=view).with_columns(pl.col("colour").hash().cast(pl.String))
        is_settled, colours = refined["colour"].n_unique() <= colours["colour"].n_unique(), refined
        if is_settled:
            break
    # Nodes that look alike are numbered structure by structure, so that parents and children pair up the same way.
    colours = colours.with_columns(structure=pl.col("node"))
    for _ in range(_MOST_ROUNDS if colours["colour"].is_duplicated().any() else 0):
        near = ends.join(colours, left_on="other", right_on="node").select(colours.columns)
        colours = colours.update(pl.concat([colours, near]).group_by("node").agg(pl.col("structure").min()), on="node")
    colours = colours.sort("structure")
    labels = colours.select(pl.format("{}d{}n{}", pl.lit(prefix), "colour", pl.int_range(pl.len()).over("colour")))
    return rows.with_columns(pl.col("s", "o").replace(colours["node"], labels.to_series()))
