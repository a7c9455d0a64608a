"""Applying SHACL shapes to datasets. Only one path's values are held at a time, and those of the paths around it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from quadflow.core.columns import positions, repeated
from quadflow.core.parallel import ordered_map
from quadflow.core.progress import Progress
from quadflow.errors import DataError
from quadflow.rdf.terms import text_of
from quadflow.shacl.data import DataGraph, NamedSource
from quadflow.shacl.nodes import NodeSet, ValueNodes
from quadflow.shacl.recursion import Recursion
from quadflow.shacl.report import Finding, ValidationReport
from quadflow.shacl.shapes import (
    TRUE,
    ClassConstraint,
    ClosedConstraint,
    ConformanceConstraint,
    Constraint,
    CountConstraint,
    HasValueConstraint,
    PairConstraint,
    PropertyConstraint,
    QualifiedConstraint,
    ShaclShape,
    ShaclShapes,
    SparqlConstraint,
    UniqueLanguageConstraint,
    ValueConstraint,
)
from quadflow.shacl.value_tests import are_ordered
from quadflow.sparql.algebra import Call, Exists, Filter, Join, Term
from quadflow.sparql.depth import room_to_recurse
from quadflow.sparql.engine.joins import has_match
from quadflow.sparql.engine.solutions import column_of
from quadflow.sparql.engine.sources import Source
from quadflow.sparql.functions.column import Column, first_of

_SLICE_ROWS = 100_000  # Values are tested in slices, as a test makes several columns of that length.


@room_to_recurse()
def validate(
    shapes: ShaclShapes,
    sources: Sequence[NamedSource],
    ontologies: Source | None = None,
    progress: Progress | None = None,
) -> ValidationReport:
    """The sources are checked as one graph. The ontologies only add to its class hierarchy."""
    data = DataGraph(sources, ontologies, shapes.triples)
    validator, findings = Validator(shapes, data), list[Finding]()
    targeted = [shape for shape in shapes.by_term.values() if shape.targets]
    with (progress or Progress()).bar("Validating", len(targeted)) as advance:
        for shape in targeted:
            findings += validator.findings(shape, data.focus_nodes(shape.targets))
            advance(1)
    return ValidationReport(shapes, data, findings)


@dataclass(frozen=True)
class _Visit:
    """Focus nodes to report on. A node's results are repeated for each route by which sh:property reaches it."""

    shape: ShaclShape
    focus: NodeSet
    routes: pl.Series


@dataclass(frozen=True)
class _Failures:
    """For each result, the focus node's position as `row`. Some also have `value`, `path` and `messages`."""

    constraint: Constraint
    rows: pl.DataFrame


class Validator:
    def __init__(self, shapes: ShaclShapes, data: DataGraph) -> None:
        self._shapes, self._data = shapes, data
        self._recursion = Recursion(shapes, data, self)

    def findings(self, root: ShaclShape, focus: NodeSet) -> Iterator[Finding]:
        pending = [_Visit(root, focus, pl.ones(len(focus), pl.UInt32, eager=True))]
        reported: dict[Term, NodeSet] = {}
        while pending:
            visit = pending.pop()
            if visit.shape.term in self._shapes.cycles:
                visit = self._failing_anew(visit, reported)
            if visit.focus and visit.shape.constraints:
                yield from self._report(visit, root, pending)

    def conforms(self, term: Term, nodes: NodeSet) -> pl.Series:
        shape = self._shapes.by_term[term]
        if not nodes:
            return pl.Series(dtype=pl.Boolean)
        if term in self._shapes.cycles:
            return self._recursion.conforms(term, nodes)
        return self.meets(shape, shape.constraints, self._data.values(shape.path, nodes))

    def meets(self, shape: ShaclShape, constraints: Sequence[Constraint], values: ValueNodes) -> pl.Series:
        """Whether each focus node meets all of these constraints."""
        meets = np.ones(len(values.focus), bool)
        for failures in self._all_failures(shape, constraints, values):
            meets[failures.rows["row"].to_numpy()] = False
        return pl.Series(meets)

    def _failing_anew(self, visit: _Visit, reported: dict[Term, NodeSet]) -> _Visit:
        """Within a cycle there are routes without end, so each node is visited once."""
        term, earlier = visit.shape.term, reported.get(visit.shape.term, NodeSet.of([]))
        is_new = ~self.conforms(term, visit.focus) & ~earlier.has(visit.focus.terms)
        focus = NodeSet(visit.focus.terms.filter(is_new))
        reported[term] = NodeSet(pl.concat([earlier.terms, focus.terms]))
        return _Visit(visit.shape, focus, visit.routes.filter(is_new))

    def _report(self, visit: _Visit, root: ShaclShape, pending: list[_Visit]) -> Iterator[Finding]:
        shape, values = visit.shape, self._data.values(visit.shape.path, visit.focus)
        direct = [constraint for constraint in shape.constraints if not isinstance(constraint, PropertyConstraint)]
        for failures in self._all_failures(shape, direct, values):
            if not failures.rows.is_empty():
                rows, routes = failures.rows, visit.routes.gather(failures.rows["row"])
                if (routes > 1).any():
                    rows = rows.gather(pl.Series(np.repeat(np.arange(rows.height), routes.to_numpy())))
                results = rows.with_columns(focus=visit.focus.terms.gather(rows["row"])).drop("row")
                yield Finding(root, shape, failures.constraint, results)
        nested = [constraint for constraint in shape.constraints if isinstance(constraint, PropertyConstraint)]
        if nested and values:
            sums = np.bincount(values.distinct.numbers.to_numpy(), visit.routes.gather(values.rows).to_numpy())
            routes = pl.Series(sums).cast(pl.UInt32)
            for constraint in reversed(nested):
                pending.append(_Visit(self._shapes.by_term[constraint.shapes[0]], values.distinct.nodes, routes))

    def _all_failures(
        self, shape: ShaclShape, constraints: Sequence[Constraint], values: ValueNodes
    ) -> Iterator[_Failures]:
        tests = [constraint for constraint in constraints if isinstance(constraint, ValueConstraint)]
        if tests and values:
            slices = list(values.pairs.iter_slices(_SLICE_ROWS))
            tested = [_tested(tests, slices[0])] if len(slices) == 1 else ordered_map(partial(_tested, tests), slices)
            for test, pieces in zip(tests, zip(*tested, strict=True), strict=True):
                yield _Failures(test, pl.concat(pieces))
        for constraint in constraints:
            if not isinstance(constraint, ValueConstraint):
                yield _Failures(constraint, self._failures(shape, constraint, values))

    def _failures(self, shape: ShaclShape, constraint: Constraint, values: ValueNodes) -> pl.DataFrame:
        match constraint:
            case CountConstraint():
                return _outside(values.tally(), constraint.least, constraint.most)
            case HasValueConstraint():
                return _outside(values.tally(values.terms == constraint.value), 1, 1)
            case ClassConstraint():
                return values.pairs.filter(~self._data.instances(constraint.cls, values.terms).has(values.terms))
            case UniqueLanguageConstraint():
                tags = values.pairs.with_columns(value=Column(values.terms).tag).filter(pl.col("value") != "")
                return tags.filter(tags.is_duplicated()).unique(maintain_order=True).select("row")
            case PairConstraint():
                return _pair_failures(constraint, values.pairs, self._data.values(constraint.predicate, values.focus))
            case ClosedConstraint():
                found = pl.concat(self._data.other_statements(values.distinct.nodes, constraint.allowed))
                holders = pl.DataFrame({"row": values.rows, "number": values.distinct.numbers})
                return found.join(holders, on="number", maintain_order="left").select("row", path="p", value="o")
            case ConformanceConstraint():
                nodes = values.distinct.nodes
                number = pl.zeros(len(nodes), pl.UInt32, eager=True)
                for term in constraint.shapes:
                    number += self.conforms(term, nodes).cast(pl.UInt32)
                holds = number.is_between(constraint.least, constraint.most)
                return values.pairs.filter(~holds.gather(values.distinct.numbers))
            case QualifiedConstraint():
                counts = self.conforms(constraint.shape, values.distinct.nodes)
                for term in constraint.siblings:
                    counts &= ~self.conforms(term, values.distinct.nodes)
                return _outside(values.tally(counts.gather(values.distinct.numbers)), constraint.least, constraint.most)
        assert isinstance(constraint, SparqlConstraint)
        found = self._ask(constraint, values) if constraint.query.is_ask else self._select(shape, constraint, values)
        return _sparql_failures(shape, constraint, found, values.focus)

    def _ask(self, constraint: SparqlConstraint, values: ValueNodes) -> pl.DataFrame:
        """The pairs of $this and $value for which the answer is no."""
        query = constraint.query
        pairs = pl.DataFrame({"this": values.focus.terms.gather(values.rows), "value": values.terms})
        seed = pairs if "this" in query.pattern.mentioned else pairs.select("value")
        denied = self._data.solutions(Filter(Join(), Call("!", (Exists(query.pattern),))), query.bindings, seed)
        return pairs.filter(has_match(seed, denied.select(seed.columns)))

    def _select(self, shape: ShaclShape, constraint: SparqlConstraint, values: ValueNodes) -> pl.DataFrame:
        query = constraint.query
        found = self._data.solutions(query.pattern, query.bindings, values.focus.terms.to_frame("this"))
        failed = found["this"].filter(column_of(found, "failure") == TRUE)
        if len(failed):
            node = self._shapes.notation.term(failed[0])
            raise DataError(
                f"A query of the SHACL shape {shape.name} reports a ?failure for {node}, so nothing is known."
            )
        return found


def _tested(tests: list[ValueConstraint], pairs: pl.DataFrame) -> list[pl.DataFrame]:
    """For each test, the pairs that fail it. The tests share what they parse."""
    column = Column(pairs["value"])
    return [pairs.filter(~test.holds(column).fill_null(False)) for test in tests]


def _outside(counts: pl.Series, least: int, most: int) -> pl.DataFrame:
    return positions(len(counts)).filter(~counts.is_between(least, most)).to_frame("row")


def _pair_failures(constraint: PairConstraint, pairs: pl.DataFrame, other: ValueNodes) -> pl.DataFrame:
    others = other.pairs
    if constraint.relation == "equals":
        return pl.concat([pairs.filter(~has_match(pairs, others)), others.filter(~has_match(others, pairs))])
    if constraint.relation == "disjoint":
        return pairs.filter(has_match(pairs, others))

    def unordered(rows: pl.DataFrame) -> pl.DataFrame:
        holds = are_ordered(constraint.relation, Column(rows["value"]), Column(rows["value_right"]))
        return rows.filter(~holds.fill_null(False)).drop("value_right")

    both = pairs.join(others, on="row", maintain_order="left")
    return pl.concat([pairs.clear(), *map(unordered, both.iter_slices(_SLICE_ROWS))])


def _sparql_failures(
    shape: ShaclShape, constraint: SparqlConstraint, found: pl.DataFrame, focus: NodeSet
) -> pl.DataFrame:
    """Solutions as results, by section 5.3.2 of the standard."""
    if shape.path is None:
        found = found.with_columns(value=first_of([column_of(found, "value"), found["this"]]))
    path = column_of(found, "path")
    rows = pl.DataFrame({"row": focus.find(found["this"]), "value": column_of(found, "value")})
    rows = rows.with_columns(path=pl.when(path.str.starts_with("<")).then(path))
    if rows.is_empty():
        return rows
    given = column_of(found, "message")
    messages = pl.when(given.str.starts_with('"')).then(pl.concat_list(given))
    if filled := [_filled(template, found, constraint.query.bindings) for template in constraint.templates]:
        return rows.with_columns(messages=messages.otherwise(pl.concat_list(filled)))
    return rows.with_columns(messages=messages)


def _filled(template: Term, found: pl.DataFrame, bindings: dict[str, Term]) -> pl.Series:
    """A message for each solution. A variable without a value stays as it is written."""
    text = repeated("", found.height)
    for piece in re.split(r"(\{[?$]\w+\})", text_of(template)):
        if re.fullmatch(r"\{[?$]\w+\}", piece):
            name = piece[2:-1]
            terms = repeated(bindings[name], found.height) if name in bindings else column_of(found, name)
            text += Column(terms).text_or_label.fill_null(piece)
        else:
            text += piece
    return Column.of_text(text, repeated(template.rpartition('"')[2], found.height)).terms
