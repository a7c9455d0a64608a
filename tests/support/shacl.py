"""Validating RDF files without a project, and reading standard reports."""

from collections import Counter, defaultdict

import polars as pl
import pyoxigraph

from quadflow.core.text import InputFile
from quadflow.rdf.files import quad_frames
from quadflow.rdf.parser import RdfFile
from quadflow.rdf.vocabulary import PREFIXES
from quadflow.shacl.graph import BASE
from quadflow.shacl.reader import read_shapes
from quadflow.shacl.shapes import sh
from quadflow.shacl.validator import validate
from quadflow.sparql.engine.sources import FrameSource
from support.projects import EX

HEAD = f"@prefix : <{EX}> . " + "".join(
    f"@prefix {prefix}: <{PREFIXES[prefix]}> . " for prefix in ("sh", "xsd", "rdf", "rdfs", "owl")
)
FIELDS = ("focusNode", "resultPath", "value", "resultSeverity", "sourceConstraintComponent", "sourceShape")


def quads(root, file):
    """With the blank node labels that the file has as SHACL shapes."""
    frames = list(quad_frames(RdfFile(InputFile(file, root / file), base=BASE), f"shapes/{file}"))
    return pl.concat(frames) if frames else pl.DataFrame(schema=dict.fromkeys("gspo", pl.String))


class OnePart(FrameSource):
    name = "data"

    def scan(self, predicates=None):
        return super().scan(predicates).with_columns(part=pl.lit("all"))


def validate_files(root, shapes, data):
    return validate(read_shapes(root, [shapes], {"ex": EX}), [OnePart(quads(root, data))])


def validate_text(root, shapes, data):
    (root / "shapes.ttl").write_text(HEAD + shapes)
    (root / "data.trig").write_text(HEAD + data)
    return validate_files(root, "shapes.ttl", "data.trig")


class Description:
    """Triples of terms, by subject."""

    def __init__(self, triples):
        self.nodes = defaultdict(lambda: defaultdict(list))
        for subject, predicate, value in triples:
            self.nodes[subject][predicate].append(value)

    @classmethod
    def of(cls, report):
        parsed = pyoxigraph.parse(b"".join(report.turtle()), pyoxigraph.RdfFormat.TURTLE)
        return cls(map(str, quad.triple) for quad in parsed)

    def having(self, predicate):
        [node] = [node for node in self.nodes.values() if predicate in node]
        return node

    def structure(self, term):
        """A path without the labels of its blank nodes."""
        if not term.startswith("_:"):
            return term
        return tuple(sorted((key, *map(self.structure, values)) for key, values in self.nodes[term].items()))

    def results(self, fields=FIELDS):
        def field(result, name):
            values = self.nodes[result][sh(name)]
            return frozenset(map(self.structure, values) if name == "resultPath" else values)

        results = self.having(sh("conforms"))[sh("result")]
        return Counter(tuple(field(result, name) for name in fields) for result in results)
