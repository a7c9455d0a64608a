"""The statements that one solution of a pattern rests on."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import polars as pl

from quadflow.sparql.algebra import (
    Aggregate,
    AlternativePath,
    Call,
    Exists,
    Expression,
    Extend,
    Filter,
    Graph,
    Graphs,
    Group,
    InversePath,
    Join,
    Lateral,
    LeftJoin,
    Minus,
    NegatedPath,
    Path,
    PathPattern,
    Pattern,
    Projection,
    RepeatedPath,
    SequencePath,
    Term,
    Triple,
    Union,
    Values,
    Variable,
    join,
    variables_in,
    walk,
)
from quadflow.sparql.engine.answers import solutions
from quadflow.sparql.engine.solutions import NOTHING, UNIT
from quadflow.sparql.engine.sources import Source, read
from quadflow.sparql.signatures import VOLATILE

Solution = Mapping[str, Term]  # Only the variables that are bound.
Quad = tuple[Term, Term, Term, Term | None]  # The graph is None if any will do.
_NEAR, _FAR = Variable("#near"), Variable("#far")
_PICKING = ("MIN", "MAX", "SAMPLE")


@dataclass
class Support:
    """Gathers the statements. Of a group's solutions and of a path's steps it takes the first `most`."""

    sources: Sequence[Source]
    most: int
    graphs: Graphs | None = None
    unsteady: frozenset[str] = frozenset()  # Variables that may get other values each time.
    quads: dict[Quad, None] = field(default_factory=dict)
    left_out: int = 0
    group_sizes: list[int] = field(default_factory=list)
    is_approximate: bool = False  # Whether one of those did, so that a solution with another value had to do.
    needs_absence: bool = False  # Whether the solution also rests on there being no match for some pattern.

    def matching(
        self,
        pattern: Pattern,
        wanted: Mapping[str, Term | None],
        graph: Term | None = None,
        *,
        or_unbound: bool = False,
    ) -> pl.DataFrame:
        """The solutions that have these values, in a fixed order. None asks for a variable to be unbound."""
        if any(term and name not in pattern.variables for name, term in wanted.items()):
            return NOTHING
        steady = {name: wanted[name] for name in pattern.variables if name in wanted and name not in self.unsteady}
        # A join narrows the scans, but would also give its values to variables that are unbound.
        if known := {name: term for name, term in steady.items() if term and name in pattern.always_bound}:
            pattern = join([Values(tuple(map(Variable, known)), (tuple(known.values()),)), pattern])
        frame = self._solutions(pattern, graph)
        for name in [*steady, *sorted(self.unsteady.intersection(wanted, pattern.variables))]:
            fitting = frame.filter(frame[name].eq_missing(wanted[name]) | (frame[name].is_null() & or_unbound))
            if name in steady or fitting.height or not wanted[name]:
                frame = fitting
            else:
                frame = frame.filter(frame[name].is_not_null())
                self.is_approximate |= frame.height > 0
        return _ordered(frame)

    def add(self, pattern: Pattern, solution: Solution, graph: Term | None = None) -> None:
        """`solution` has one of the pattern's solutions, whole."""
        match pattern:
            case Triple(subject, predicate, value):
                self._add_quad(_value(subject, solution), _value(predicate, solution), _value(value, solution), graph)
            case PathPattern(start, path, end):
                self._add_path(_value(start, solution), path, _value(end, solution), graph)
            case Join():
                for member in pattern.patterns:
                    self._add_part(member, solution, graph)
            case Union():
                parts = [(branch, self._part(branch, solution, graph)) for branch in pattern.patterns]
                if found := [(branch, part) for branch, part in parts if part is not None]:
                    self.add(*max(found, key=lambda pair: len(pair[1])), graph)
            case LeftJoin():
                left = self._add_part(pattern.left, solution, graph)
                if any(name in solution and name not in left for name in pattern.right.variables):
                    self._add_part(pattern.right, solution, graph)
                    self._add_tests(pattern.condition, solution, graph)
            case Minus():
                self.needs_absence = True
                self.add(pattern.left, solution, graph)
            case Lateral():
                self._add_seeded(pattern.right, self._add_part(pattern.left, solution, graph), solution, graph)
            case Filter():
                self.add(pattern.pattern, solution, graph)
                self._add_tests(pattern.condition, solution, graph)
            case Extend():
                self.add(pattern.pattern, solution, graph)
                self._add_tests(pattern.expression, solution, graph)
            case Graph():
                self.add(pattern.pattern, solution, _value(pattern.name, solution))
            case Group():
                self._add_group(pattern, solution, graph)
            case Projection():
                for inner in rows_of(self.matching(pattern.pattern, _at(solution, pattern.variables), graph).head(1)):
                    self.add(pattern.pattern, inner, graph)
            case _:  # DISTINCT, ORDER BY and LIMIT pass solutions on, and VALUES reads nothing.
                for child in pattern.children():
                    if isinstance(child, Pattern):
                        self.add(child, solution, graph)

    def _solutions(self, pattern: Pattern, graph: Term | None, seed: pl.DataFrame = UNIT) -> pl.DataFrame:
        return solutions(Graph(graph, pattern) if graph else pattern, self.sources, seed=seed, graphs=self.graphs)

    def _part(self, pattern: Pattern, solution: Solution, graph: Term | None) -> Solution | None:
        """The pattern's fullest solution that is a part of this one."""
        parts = self.matching(pattern, _at(solution, pattern.variables), graph, or_unbound=True)
        return max(rows_of(parts.unique(maintain_order=True) if parts.width else parts), key=len, default=None)

    def _add_part(self, pattern: Pattern, solution: Solution, graph: Term | None) -> Solution:
        """For a pattern that is known to have given a part of the solution. Returns that part."""
        part: Solution | None
        if pattern.always_bound.issuperset(pattern.variables):
            part = {name: solution[name] for name in pattern.variables}
        else:
            part = self._part(pattern, solution, graph)
        if part is not None:
            self.add(pattern, part, graph)
        return part or {}

    def _add_seeded(self, pattern: Pattern, outer: Solution, whole: Solution, graph: Term | None) -> bool:
        """Add a solution that agrees with `whole`, once the outer values are put in. Returns whether there is one."""
        seed = {name: [term] for name, term in outer.items() if name in pattern.mentioned}
        frame = self._solutions(pattern, graph, pl.DataFrame(seed) if seed else UNIT)
        for name in set(whole).intersection(frame.columns) - self.unsteady:
            frame = frame.filter(frame[name].fill_null(whole[name]) == whole[name])
        for solution in rows_of(_ordered(frame).head(1)):
            self.add(pattern, solution, graph)
        return frame.height > 0

    def _add_tests(self, expression: Expression | None, solution: Solution, graph: Term | None) -> None:
        match expression:
            case Exists():
                self.needs_absence |= not self._add_seeded(expression.pattern, solution, {}, graph)
            case Call("BOUND", (Variable(name),)):
                self.needs_absence |= name not in solution
            case Call():
                for argument in expression.arguments:
                    self._add_tests(argument, solution, graph)

    def _add_group(self, group: Group, solution: Solution, graph: Term | None) -> None:
        members = self.matching(group.pattern, _at(solution, (key.name for key in group.keys)), graph)
        for aggregate in group.aggregates:  # The member that gave the result must be among those that are shown.
            source, result = aggregate.expression, solution.get(aggregate.variable.name)
            if aggregate.function in _PICKING and isinstance(source, Variable) and source.name in members.columns:
                members = members.sort(members[source.name].ne_missing(result), maintain_order=True)
        self.group_sizes.append(members.height)
        for number, member in enumerate(rows_of(members.head(self.most))):
            if len(self.quads) >= self.most:
                self.left_out += members.height - number
                return
            self.add(group.pattern, member, graph)
        self.left_out += max(members.height - self.most, 0)

    def _add_path(self, start: Term, path: Path, end: Term, graph: Term | None) -> None:
        """Add a shortest way, of which there must be one."""
        match path:
            case str():
                self._add_quad(start, path, end, graph)
            case InversePath():
                self._add_path(end, path.path, start, graph)
            case NegatedPath():
                predicates = self._solutions(Triple(start, _NEAR, end), graph)[_NEAR.name]
                self._add_quad(start, min(set(predicates) - set(path.predicates)), end, graph)
            case AlternativePath():
                option = next(
                    way for way in path.options if self._solutions(PathPattern(start, way, end), graph).height
                )
                self._add_path(start, option, end, graph)
            case SequencePath((first, *others)):
                rest = SequencePath(tuple(others)) if others[1:] else others[0]
                halves = PathPattern(start, first, _NEAR), PathPattern(_NEAR, rest, end)
                middle = min(set.intersection(*(set(self._solutions(half, graph)[_NEAR.name]) for half in halves)))
                self._add_path(start, first, middle, graph)
                self._add_path(middle, rest, end, graph)
            case RepeatedPath() if start != end or path.modifier == "+":
                steps = list(pairwise(self._way(start, path.path, end, graph)))
                for near, far in steps[: self.most]:
                    self._add_path(near, path.path, far, graph)
                self.left_out += len(steps[self.most :])

    def _way(self, start: Term, step: Path, end: Term, graph: Term | None) -> list[Term]:
        """The nodes on a shortest way of one step or more."""
        reached = self._solutions(PathPattern(start, RepeatedPath(step, "*"), _NEAR), graph)
        onward = defaultdict(list)
        edges = self._solutions(PathPattern(_NEAR, step, _FAR), graph, reached)
        for near, far in _ordered(edges.select(_NEAR.name, _FAR.name)).iter_rows():
            onward[near].append(far)
        before: dict[Term, Term] = {}
        queue = [start]
        for near in queue:
            new = [far for far in onward.pop(near, []) if far not in before]
            before.update(dict.fromkeys(new, near))
            queue += new
        way = [end, before[end]]
        while way[-1] != start:
            way.append(before[way[-1]])
        return way[::-1]

    def _add_quad(self, subject: Term, predicate: Term, value: Term, graph: Term | None) -> None:
        if graph is None and self.graphs:
            is_it = pl.col("g").is_in(self.graphs.default) & (pl.col("s") == subject) & (pl.col("o") == value)
            graph = min(
                read(pl.concat(source.scan([predicate]).filter(is_it).select("g") for source in self.sources))["g"]
            )
        self.quads[subject, predicate, value, graph] = None


def rows_of(frame: pl.DataFrame) -> Iterator[Solution]:
    for row in frame.iter_rows(named=True) if frame.width else [{}] * frame.height:
        yield {name: term for name, term in row.items() if term is not None}


def unsteady_variables(pattern: Pattern) -> frozenset[str]:
    """Those whose values may differ from one evaluation to the next, as a sum of doubles does with their order."""
    definitions = [(node.variable.name, node.expression) for node in walk(pattern) if isinstance(node, Extend)]
    aggregates = [node for node in walk(pattern) if isinstance(node, Aggregate)]
    names = {node.variable.name for node in aggregates if node.function in ("SAMPLE", "GROUP_CONCAT", "SUM", "AVG")}
    for name, expression in definitions:
        calls = (node for node in (walk(expression) if isinstance(expression, Call) else ()) if isinstance(node, Call))
        if any(call.function in (*VOLATILE, "NOW") for call in calls):
            names.add(name)
    for _ in definitions:
        names |= {name for name, expression in definitions if not names.isdisjoint(variables_in(expression))}
    return frozenset(names)


def _ordered(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.sort([frame[name] for name in frame.columns], nulls_last=True) if frame.width else frame


def _at(solution: Solution, names: Iterable[str]) -> dict[str, Term | None]:
    return {name: solution.get(name) for name in names}


def _value(term: Term | Variable, solution: Solution) -> Term:
    return solution[term.name] if isinstance(term, Variable) else term
