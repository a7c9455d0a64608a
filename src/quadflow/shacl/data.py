"""The data graph: all the datasets as one. Each question reads only the predicates that it is about."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import polars as pl

from quadflow.core.columns import positions
from quadflow.rdf.vocabulary import RDF_TYPE
from quadflow.shacl.nodes import NodeSet, ValueNodes
from quadflow.shacl.paths import last_steps
from quadflow.shacl.shapes import SHAPES_GRAPH, SUBCLASS_OF, Targets
from quadflow.sparql.algebra import (
    Graph,
    Graphs,
    InversePath,
    Path,
    PathPattern,
    Pattern,
    RepeatedPath,
    Term,
    Triple,
    predicates_of,
    walk,
)
from quadflow.sparql.engine.answers import solutions
from quadflow.sparql.engine.paths import Paths
from quadflow.sparql.engine.solutions import UNIT
from quadflow.sparql.engine.sources import FrameSource, Source, read
from quadflow.sparql.engine.statements import Statements, one
from quadflow.sparql.keys import distinct
from quadflow.sparql.limits import Memory

_NARROWING = 5  # A scan looks for certain nodes if it has this many times as many rows. Else all are read and matched.
_TYPES_PER_LOOKUP = 100  # Looking for more nodes than that is no quicker than reading a class, which can be kept.
_MOST_KEPT_INSTANCES = 3_000_000
_DEFAULT_GRAPH = "<urn:quadflow:default>"


class NamedSource(Source, Protocol):
    """A dataset. Its scans also have the column `part`."""

    @property
    def name(self) -> str: ...


class DataGraph:
    """The ontologies add their class hierarchy where classes or rdfs:subClassOf are asked about, and nothing else."""

    def __init__(self, sources: Sequence[NamedSource], ontologies: Source | None, shapes: pl.DataFrame) -> None:
        self.sources, self._ontologies, self._shapes = sources, ontologies, shapes
        self.empty_classes: set[Term] = set()  # The target classes that had no instance.
        self._memory = Memory()
        self._statements = Statements(sources, None, None, self._memory)
        self._instances: dict[Term, NodeSet] = {}
        self._classes: dict[Term, pl.Series] = {}

    def focus_nodes(self, targets: Targets, among: pl.Series | None = None) -> NodeSet:
        found = []
        for cls in targets.classes:
            found.append(self.instances(cls, among))
            if among is None and not found[-1]:
                self.empty_classes.add(cls)
        found += [self._ends(self._statements, predicate, "s", among) for predicate in targets.subjects_of]
        found += [self._ends(self._statements, predicate, "o", among) for predicate in targets.objects_of]
        for query in targets.queries:
            found.append(NodeSet.of([self.solutions(query.pattern, query.bindings)["this"].drop_nulls()]))
        if targets.nodes:
            found.append(NodeSet(pl.Series(targets.nodes)))
        focus = found[0] if len(found) == 1 else NodeSet.of(nodes.terms for nodes in found)
        return focus if among is None else NodeSet(focus.terms.filter(focus.terms.is_in(among.implode())))

    def subclasses(self, cls: Term) -> pl.Series:
        """The class is one of them."""
        if cls not in self._classes:
            self._classes[cls] = self._subclasses.follow(RepeatedPath(SUBCLASS_OF, "*"), one(cls), backward=True)["o"]
        return self._classes[cls]

    def has_instances(self, cls: Term) -> bool:
        pieces = self._statements.matching({"p": one(RDF_TYPE), "o": self.subclasses(cls)}, limit=1)
        return any(rows.height for rows in pieces)

    def instances(self, cls: Term, among: pl.Series | None = None) -> NodeSet:
        """With `among`, the instances that are not among those nodes may be left out."""
        if cls in self._instances:
            return self._instances[cls]
        typed = {"p": one(RDF_TYPE), "o": self.subclasses(cls)}
        if among is not None and len(among) * _TYPES_PER_LOOKUP < self._statements.counts[RDF_TYPE]:
            return NodeSet.of(rows["s"] for rows in self._statements.matching(typed | {"s": among}))
        nodes = NodeSet.of(rows["s"] for rows in self._statements.matching(typed))
        if len(nodes) <= _MOST_KEPT_INSTANCES:
            while len(nodes) + sum(map(len, self._instances.values())) > _MOST_KEPT_INSTANCES:
                del self._instances[next(iter(self._instances))]
            self._instances[cls] = nodes
        return nodes

    def values(self, path: Path | None, focus: NodeSet) -> ValueNodes:
        if path is None:
            return ValueNodes(focus, positions(len(focus)), focus.terms)
        statements = self._statements_for(path)
        paths, step = Paths(statements, self._memory, False, {}), path.path if isinstance(path, InversePath) else path
        if isinstance(step, str):
            is_narrow = len(focus) * _NARROWING < statements.counts[step]
            pairs = paths.follow(path, focus.terms if is_narrow else None)
        else:
            pairs = distinct(paths.follow(path, focus.terms))
        rows = focus.find(pairs["s"])
        return ValueNodes(focus, rows.drop_nulls(), pairs["o"].filter(rows.is_not_null()))

    def possible_values(self, path: Path) -> NodeSet:
        """At least all the nodes that a path leads to in one or more steps, from anywhere."""
        ends = dict.fromkeys((step.predicate, "s" if step.backward else "o") for step in last_steps(path))
        return NodeSet.of(self._ends(self._statements_for(path), *end).terms for end in ends)

    def other_statements(self, subjects: NodeSet, allowed: Collection[Term]) -> Iterator[pl.DataFrame]:
        """The statements about some nodes whose predicate is not allowed, as the subject's `number`, p and o."""
        size = sum(rows for predicate, rows in self._statements.counts.items() if predicate not in allowed)
        wanted = {"s": subjects.terms} if len(subjects) * _NARROWING < size else {}
        for rows in self._statements.matching(wanted, but_predicates=allowed):
            yield rows.select("p", "o", number=subjects.find(rows["s"])).drop_nulls("number")

    def solutions(self, pattern: Pattern, bindings: Mapping[str, Term], seed: pl.DataFrame = UNIT) -> pl.DataFrame:
        """The solutions of a pattern for each row of the seed, with some more variables bound."""
        seed = seed.with_columns(
            pl.lit(term).alias(name) for name, term in bindings.items() if name in pattern.mentioned
        )
        sources: list[Source] = [*self.sources, self.hierarchy] if _names_subclasses(pattern) else [*self.sources]
        if not any(isinstance(node, Graph) for node in walk(pattern)):
            return solutions(pattern, sources, seed=seed)
        names = self._statements.graph_names().to_list()
        graphs = Graphs(default=(_DEFAULT_GRAPH, *names), named=(SHAPES_GRAPH, *names))
        shapes = FrameSource(self._shapes.with_columns(g=pl.lit(SHAPES_GRAPH)))
        return solutions(pattern, [*map(_WithDefaultGraphNamed, sources), shapes], seed=seed, graphs=graphs)

    @staticmethod
    def _ends(statements: Statements, predicate: Term, position: str, among: pl.Series | None = None) -> NodeSet:
        allowed = {"p": one(predicate)} | ({} if among is None else {position: among})
        return NodeSet.of(rows[position] for rows in statements.matching(allowed))

    def _statements_for(self, path: Path) -> Statements:
        return self._subclasses.statements if _names_subclasses(PathPattern("", path, "")) else self._statements

    @cached_property
    def hierarchy(self) -> FrameSource:
        if self._ontologies is None:
            return FrameSource(self._shapes.clear())
        return FrameSource(read(self._ontologies.scan([SUBCLASS_OF]).select("s", "p", "o")))

    @cached_property
    def _subclasses(self) -> Paths:
        return Paths(Statements([*self.sources, self.hierarchy], None, None, self._memory), self._memory, False, {})


@dataclass(frozen=True)
class _WithDefaultGraphNamed:
    """A query can then take the data as its default graph, and leave the SHACL shapes out of it."""

    source: Source

    @property
    def predicates(self) -> Mapping[str, int]:
        return self.source.predicates

    def scan(self, predicates: Collection[str] | None = None) -> pl.LazyFrame:
        return self.source.scan(predicates).with_columns(pl.col("g").fill_null(_DEFAULT_GRAPH))


def _names_subclasses(pattern: Pattern) -> bool:
    paths = [node.path for node in walk(pattern) if isinstance(node, PathPattern)]
    paths += [node.predicate for node in walk(pattern) if isinstance(node, Triple) and isinstance(node.predicate, str)]
    return any(SUBCLASS_OF in (predicates_of(PathPattern("", path, "")) or ()) for path in paths)
