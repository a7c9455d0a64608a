"""The SHACL gate: validation by pySHACL, and its findings as a report for people."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl
import pyshacl
from pyshacl.errors import ReportableRuntimeError
from rdflib import OWL, RDF, RDFS, SH, BNode, Graph, Literal, URIRef
from rdflib.term import Node

from quadflow.core.files import missing_file
from quadflow.core.messages import count, listing
from quadflow.core.text import InputFile, suffix_of
from quadflow.errors import DataError, QuadflowError
from quadflow.rdf.files import quad_frames
from quadflow.rdf.formats import RDF_FORMATS
from quadflow.rdf.parser import RdfFile
from quadflow.rdf.terms import text_of
from quadflow.rdf.vocabulary import XSD
from quadflow.rdf.xsd import PATTERNS

MOST_TRIPLES = 3_000_000  # pySHACL needs them all in memory.
_FAULTS_SHOWN, _EXAMPLES_SHOWN, _LONGEST_TERM = 20, 3, 200
_TARGETS = [SH.targetClass, SH.targetNode, SH.targetSubjectsOf, SH.targetObjectsOf, SH.target]
# With these, a shape can see properties that it does not name.
_OPEN_ENDED = [SH.closed, SH.select, SH.ask]


@dataclass(frozen=True)
class Findings:
    violations: int
    report: str


def shape_problems(root: Path, files: list[str]) -> list[str]:
    """Why these files cannot serve as a gate."""
    for file in files:
        if problem := missing_file(root, file):
            return [problem]
        if suffix_of(file) not in RDF_FORMATS:
            return [f"{file} must end in one of {listing((f'.{suffix}' for suffix in RDF_FORMATS), 10)}."]
    try:
        shapes = _shapes(root, files)
    except DataError as error:
        return [str(error)]
    is_class = [(shape, RDF.type, kind) for shape in _node_shapes(shapes) for kind in (RDFS.Class, OWL.Class)]
    if not any(pattern in shapes for pattern in [*((None, target, None) for target in _TARGETS), *is_class]):
        return [f"no shape in {listing(files)} has a target, such as sh:targetClass, so any data would pass."]
    return []


def validate(root: Path, files: list[str], frames: Iterable[pl.DataFrame], prefixes: dict[str, str]) -> Findings:
    shapes = _shapes(root, files)
    shapes.remove((None, SH.rule, None))  # What is validated must be what is published.
    for shape in list(shapes.subjects(SH.target)):  # pySHACL passes over these unless they state their type.
        shapes.add((shape, RDF.type, SH.PropertyShape if (shape, SH.path, None) in shapes else SH.NodeShape))
    data = _graph(_visible(frames, shapes))
    for prefix, namespace in prefixes.items():
        for graph in (shapes, data):
            graph.bind(prefix, namespace, replace=True)
    try:
        _, results, _ = pyshacl.validate(data, shacl_graph=shapes, advanced=True, inplace=True)
    except Exception as error:  # Besides its own, pySHACL lets out the errors of parsers for SPARQL and patterns.
        message = error.message if isinstance(error, ReportableRuntimeError) else error
        raise QuadflowError(f"The shapes in {listing(files)} cannot be used: {message}") from error
    if not isinstance(results, Graph):
        raise QuadflowError(f"The shapes in {listing(files)} cannot be used: {results}")
    return _findings(results, data, _idle_classes(shapes, data))


def _node_shapes(shapes: Graph) -> set[Node]:
    return set(shapes.subjects(RDF.type, SH.NodeShape))


def _shapes(root: Path, files: list[str]) -> Graph:
    inputs = (InputFile(file, root / file) for file in files)
    return _graph(
        quads for file in inputs for quads in quad_frames(RdfFile(file, base="urn:shapes:"), f"shapes/{file.name}")
    )


def _visible(frames: Iterable[pl.DataFrame], shapes: Graph) -> list[pl.DataFrame]:
    """Only the triples that the shapes can tell are there."""
    sees_all = any((None, feature, None) in shapes for feature in _OPEN_ENDED)
    named = [f"<{node}>" for node in {RDF.type, RDFS.subClassOf, *shapes.objects()} if isinstance(node, URIRef)]
    kept, total = [], 0
    for frame in frames:
        kept.append((frame if sees_all else frame.filter(pl.col("p").is_in(named))).select("s", "p", "o").unique())
        total += kept[-1].height
        if total > MOST_TRIPLES:
            raise QuadflowError(
                f"The shapes concern over {MOST_TRIPLES:,} triples, which is more than the SHACL gate takes. "
                "Let them name fewer properties, or split the publication."
            )
    return kept


def _graph(frames: Iterable[pl.DataFrame]) -> Graph:
    graph, term = Graph(bind_namespaces="core"), cache(_term)
    # rdflib would log a traceback for each ill-typed literal, which is for the shapes to judge.
    logging.getLogger("rdflib.term").setLevel(logging.ERROR)
    for frame in frames:
        for s, p, o in frame.select("s", "p", "o").iter_rows():
            graph.add((term(s), term(p), term(o)))
    return graph


def _term(text: str) -> Node:
    """rdflib's parsers respell literals, and patterns and lengths must see them as they are published."""
    if text[0] != '"':
        return URIRef(text[1:-1]) if text[0] == "<" else BNode(text[2:])
    value, tail = text_of(text), text.rpartition('"')[2]
    if tail.startswith("@"):
        return Literal(value, lang=tail[1:].partition("--")[0])  # rdflib knows no base direction.
    literal = Literal(value, datatype=tail[3:-1] or None, normalize=False)
    # rdflib judges by Python's parsers, which take "1_000" for an integer.
    if (pattern := PATTERNS.get(tail[3:-1].removeprefix(XSD))) and not re.fullmatch(pattern, value):
        literal._ill_typed = True
    return literal


def _idle_classes(shapes: Graph, data: Graph) -> list[Node]:
    classes = set(shapes.objects(None, SH.targetClass))
    return [c for c in classes if (None, RDF.type, c) not in data and (None, RDFS.subClassOf, c) not in data]


def _findings(results: Graph, data: Graph, idle: list[Node]) -> Findings:
    def name(node: Any) -> str:
        text: str = "a blank node" if isinstance(node, BNode) else node.n3(data.namespace_manager)
        return text if len(text) <= _LONGEST_TERM else f"{text[:_LONGEST_TERM]}..."

    groups: dict[tuple[bool, str], list[Node]] = defaultdict(list)
    for result in results.objects(None, SH.result):
        severity, path = results.value(result, SH.resultSeverity), results.value(result, SH.resultPath)
        is_mild = severity in (SH.Warning, SH.Info)
        rule = name(results.value(result, SH.sourceConstraintComponent)).removesuffix("ConstraintComponent")
        where = f" on {name(path) if isinstance(path, URIRef) else 'a path'}" if path else ""
        groups[is_mild, f"{rule}{where}"].append(result)

    def example(result: Node) -> str:
        focus, value = results.value(result, SH.focusNode), results.value(result, SH.value)
        message = min(map(str, results.objects(result, SH.resultMessage)), default="")
        found = "" if value is None or value == focus else f" has {name(value)}"
        return f"    {name(focus)}{found}: {' '.join(message.split())[:300]}"

    lines = []
    ranked = sorted(groups.items(), key=lambda group: (group[0][0], -len(group[1]), group[0][1]))
    for (is_mild, fault), members in ranked[:_FAULTS_SHOWN]:
        lines.append(f"  {count(len(members), 'warning' if is_mild else 'violation')} of {fault}")
        first = sorted(members, key=lambda result: str(results.value(result, SH.focusNode)))[:_EXAMPLES_SHOWN]
        lines += sorted(map(example, first))
    if len(ranked) > _FAULTS_SHOWN:
        lines.append(f"  ... and {count(len(ranked) - _FAULTS_SHOWN, 'other kind')} of fault")
    if idle:
        lines.append(f"  Nothing in the data is of the target class {listing(sorted(map(name, idle)))}.")
    violations = sum(len(members) for (is_mild, _), members in groups.items() if not is_mild)
    return Findings(violations, "\n".join(lines))
