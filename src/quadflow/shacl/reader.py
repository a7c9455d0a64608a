"""Files of SHACL shapes to their model. All that is ill-formed in them is reported at once."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from quadflow.core.cycles import strong_components
from quadflow.core.messages import listing, suggest
from quadflow.rdf.vocabulary import OWL, PREFIXES, RDFS
from quadflow.shacl.core_constraints import COMPANIONS, PARAMETERS, core_constraints
from quadflow.shacl.graph import IllFormedError, ShapesError, ShapesGraph
from quadflow.shacl.paths import read_path
from quadflow.shacl.shapes import SH, Constraint, ShaclShape, ShaclShapes, Targets, sh
from quadflow.shacl.sparql_constraints import SparqlReader
from quadflow.sparql.algebra import Term
from quadflow.sparql.depth import room_to_recurse
from quadflow.sparql.notation import Notation

MOST_DEPTH = 100
_MOST_PROBLEMS = 50
_TARGETS = ("targetNode", "targetClass", "targetSubjectsOf", "targetObjectsOf", "target")
_KNOWN = (
    *PARAMETERS,
    *COMPANIONS,
    *_TARGETS,
    *("path", "severity", "message", "deactivated", "sparql"),
    # These describe a SHACL shape, or belong to another role of the same node.
    *("name", "description", "order", "group", "defaultValue", "intent", "agentInstruction", "codeIdentifier", "unit"),
    *("rule", "select", "ask", "prefixes", "declare", "optional", "parameter", "labelTemplate"),
    *("validator", "nodeValidator", "propertyValidator"),
)


@room_to_recurse()
def read_shapes(root: Path, files: Iterable[str], prefixes: Mapping[str, str]) -> ShaclShapes:
    """Raises `ShapesError` unless the files can check data. The prefixes serve their queries, and reports."""
    names = list(dict.fromkeys(files))
    graph = ShapesGraph(root, names, Notation({**PREFIXES, **prefixes}))
    reader = _ShapesReader(graph)
    shapes = reader.all_shapes()
    cycles = reader.cycles(shapes)
    if reader.problems:
        raise ShapesError(reader.problems)
    if not reader.targeted:
        raise ShapesError(
            [f"no SHACL shape in {listing(names)} has a target, such as sh:targetClass, so any data would pass."]
        )
    remarks = [f"Nothing is stated about the SHACL shape {name}, so all conforms to it." for name in reader.undefined]
    remarks += dict.fromkeys(reader.sparql.remarks)
    return ShaclShapes(names, shapes, cycles, graph.triples.select("s", "p", "o"), graph.notation, remarks)


class _ShapesReader:
    def __init__(self, graph: ShapesGraph) -> None:
        self._graph, self.sparql = graph, SparqlReader(graph)
        self._declared = graph.instances(sh("NodeShape"), sh("PropertyShape"))
        self._classes = set(graph.instances(f"<{RDFS}Class>", f"<{OWL}Class>")).intersection(self._declared)
        self.targeted = [*graph.having(*map(sh, _TARGETS)), *sorted(self._classes)]
        self.undefined: list[str] = []
        self.problems: list[str] = []

    def all_shapes(self) -> dict[Term, ShaclShape]:
        for term in self._graph.having(sh("entailment")):
            reason = "sh:entailment is not followed. Infer with a `derive` spec, and validate its dataset too."
            self.problems.append(f"{self._graph.place(IllFormedError(reason, term, sh('entailment')))}: {reason}")
        shapes: dict[Term, ShaclShape] = {}
        terms = [*self.targeted, *self._declared]
        for term in terms:
            if term not in shapes:
                shapes[term] = ShaclShape(term, self._name(term))
                with self._reporting(term):
                    if not self._graph.is_true(term, "deactivated"):
                        shapes[term] = self._shape(term)
                terms += shapes[term].uses
        return shapes

    def cycles(self, shapes: dict[Term, ShaclShape]) -> dict[Term, frozenset[Term]]:
        uses = {term: shape.uses for term, shape in shapes.items()}
        cycles, depths = dict[Term, frozenset[Term]](), dict[Term, int]()
        for group in map(frozenset, reversed(strong_components(uses))):
            used = [other for term in group for other in uses[term]]
            depth = 1 + max((depths[other] for other in used if other not in group), default=0)
            depths |= dict.fromkeys(group, depth)
            if not group.isdisjoint(used):
                cycles |= dict.fromkeys(group, group)
            if depth == MOST_DEPTH + 1:
                with self._reporting(min(group)):
                    raise IllFormedError(f"it is over {MOST_DEPTH} SHACL shapes deep, which is the limit.", min(group))
        return cycles

    def _shape(self, term: Term) -> ShaclShape:
        graph, constraints = self._graph, list[Constraint]()
        if term.startswith("<") and not graph.predicates(term):
            self.undefined.append(graph.show(term))
        for predicate in graph.predicates(term):
            name = predicate.removeprefix(f"<{SH}").removesuffix(">")
            with self._reporting(term):
                if name in PARAMETERS:
                    constraints += core_constraints(graph, term, name)
                elif predicate == sh(name) and name not in _KNOWN:
                    fix = suggest(f"sh:{name}", [f"sh:{known}" for known in _KNOWN])
                    reason = f"sh:{name} is in neither SHACL Core nor SHACL-SPARQL, and would check nothing.{fix}"
                    raise IllFormedError(reason, term, predicate)
        path = read_path(graph, term)
        constraints += self.sparql.constraints(term, path)
        graph.iris(term, "severity")
        severity = graph.single(term, "severity") or sh("Violation")
        targets = Targets(
            nodes=tuple(graph.objects(term, sh("targetNode"))),
            classes=graph.iris(term, "targetClass") + ((term,) if term in self._classes else ()),
            subjects_of=graph.iris(term, "targetSubjectsOf"),
            objects_of=graph.iris(term, "targetObjectsOf"),
            queries=tuple(self.sparql.targets(term)),
        )
        return ShaclShape(term, self._name(term), path, targets, tuple(constraints), severity, graph.messages(term))

    def _name(self, term: Term) -> str:
        ancestor = self._graph.named_ancestor(term)
        return self._graph.show(ancestor) if ancestor else "[]"

    @contextmanager
    def _reporting(self, shape: Term) -> Iterator[None]:
        try:
            yield
        except IllFormedError as error:
            which = "the SHACL shape" if shape.startswith("<") or self._name(shape) == "[]" else "a SHACL shape in"
            if len(self.problems) < _MOST_PROBLEMS:
                place = self._graph.place(error)
                self.problems.append(f"{place}: {which} {self._name(shape)} cannot be used: {error.reason}")
