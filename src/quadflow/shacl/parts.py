"""Finding the parts that stated the triples behind results."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from quadflow.rdf.vocabulary import RDF_TYPE
from quadflow.shacl.data import DataGraph
from quadflow.shacl.nodes import NodeSet
from quadflow.shacl.paths import last_steps
from quadflow.shacl.shapes import Constraint, PairConstraint, ShaclShape, Targets
from quadflow.sparql.algebra import Path, SequencePath, Term
from quadflow.sparql.engine.sources import read

_MOST_NAMED = 3
_NOTHING_FOUND = pl.DataFrame(schema={"result": pl.UInt32, "dataset": pl.String, "part": pl.String})


@dataclass(frozen=True)
class _Search:
    """Statements of one predicate: for each `result`, those with its s, its o, or both."""

    predicate: Term
    wanted: pl.DataFrame


def with_parts(
    results: pl.DataFrame, shape: ShaclShape, constraint: Constraint, targets: Targets, data: DataGraph
) -> pl.DataFrame:
    """The results of one constraint, with `dataset` and `part`.

    The offending triple is the one that leads to the value, or without a value those of the path. Where there is none,
    as when a value is missing, the triple that made the node a focus node takes its place.
    """
    results = results.with_row_index("result")
    found = _stated(data, _offending(results, shape, constraint, data))
    unexplained = results.join(found, on="result", how="anti")
    found = pl.concat([found, _stated(data, _targeting(unexplained, targets))])
    if not found["result"].is_unique().all():
        found = found.group_by("result").agg(pl.col("dataset", "part").unique().sort().head(_MOST_NAMED).str.join(", "))
    return results.join(found, on="result", how="left", maintain_order="left").drop("result")


def _offending(results: pl.DataFrame, shape: ShaclShape, constraint: Constraint, data: DataGraph) -> Iterator[_Search]:
    if isinstance(constraint, PairConstraint) and constraint.relation == "equals":
        yield from _along(constraint.predicate, results, data)
    for (predicate,), rows in results.group_by("path"):
        if path := predicate or shape.path:
            for _, alike in rows.group_by(pl.col("value").is_null().alias("is_missing")):
                yield from _along(path, alike, data)


def _along(path: Path, results: pl.DataFrame, data: DataGraph) -> Iterator[_Search]:
    for step in last_steps(path):
        starts = results.select("result", "value", start="focus")
        if step.before:
            focus = NodeSet.of([results["focus"]])
            between = data.values(SequencePath(step.before), focus).pairs.rename({"value": "start"})
            starts = results.select("result", "value", row=focus.find(results["focus"])).join(between, on="row")
        start, end = "os" if step.backward else "so"
        wanted = starts.select("result", pl.col("start").alias(start), pl.col("value").alias(end))
        yield _Search(step.predicate, wanted.drop(end) if wanted[end].has_nulls() else wanted)


def _targeting(results: pl.DataFrame, targets: Targets) -> Iterator[_Search]:
    for predicate in dict.fromkeys([RDF_TYPE, *targets.subjects_of]):
        yield _Search(predicate, results.select("result", s="focus"))
    for predicate in targets.objects_of:
        yield _Search(predicate, results.select("result", o="focus"))


def _stated(data: DataGraph, searches: Iterator[_Search]) -> pl.DataFrame:
    found = [_NOTHING_FOUND]
    for search in searches:
        keys = search.wanted.drop("result")
        for source in data.sources:
            if keys.height and search.predicate in source.predicates:
                scan = source.scan([search.predicate]).select("part", *keys.columns)
                rows = read(scan.join(keys.lazy(), on=keys.columns, how="semi")).unique()
                matched = search.wanted.join(rows, on=keys.columns)
                found.append(matched.select("result", dataset=pl.lit(source.name), part="part"))
    return pl.concat(found)
