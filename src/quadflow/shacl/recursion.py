"""Conformance to SHACL shapes that use each other in a cycle, which the standard leaves open.

A node fails only if that follows from the data in finitely many steps. One whose verdict rests on itself conforms.
Without negation in the cycle this is the greatest fixpoint, and on data without cycles it is the only reading.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import polars as pl

from quadflow.shacl.circuit import FAILS, Circuit, constants
from quadflow.shacl.data import DataGraph
from quadflow.shacl.nodes import NodeSet, ValueNodes
from quadflow.shacl.shapes import (
    ConformanceConstraint,
    Constraint,
    QualifiedConstraint,
    ShaclShape,
    ShaclShapes,
    shapes_used_by,
)
from quadflow.sparql.algebra import Term, may_be_empty


class Judge(Protocol):
    """Decides all that lies outside the cycle."""

    def conforms(self, term: Term, nodes: NodeSet) -> pl.Series: ...

    def meets(self, shape: ShaclShape, constraints: Sequence[Constraint], values: ValueNodes) -> pl.Series: ...


@dataclass(frozen=True)
class _NodeGates:
    """For some nodes, the gate that says whether each conforms to one SHACL shape."""

    nodes: NodeSet
    gates: pl.Series

    def of(self, nodes: NodeSet) -> pl.Series:
        return self.gates.gather(self.nodes.find(nodes.terms))

    def extended(self, nodes: NodeSet, gates: pl.Series) -> "_NodeGates":
        return _NodeGates(NodeSet(pl.concat([self.nodes.terms, nodes.terms])), pl.concat([self.gates, gates]))


class Recursion:
    """It keeps its verdicts, so that no node is judged twice by one SHACL shape."""

    def __init__(self, shapes: ShaclShapes, data: DataGraph, judge: Judge) -> None:
        self._shapes, self._data, self._judge = shapes, data, judge
        self._known = dict.fromkeys(shapes.cycles, _NodeGates(NodeSet.of([]), pl.Series(dtype=pl.UInt32)))
        self._followed: set[Term] = set()

    def conforms(self, term: Term, nodes: NodeSet) -> pl.Series:
        if unjudged := self._unjudged(term, nodes):
            circuit = Circuit()
            # The inputs of a node's gate are the reasons for it to fail.
            new = {name: _NodeGates(focus, circuit.add(len(focus), 0, 0)) for name, focus in unjudged.items()}
            self._known |= {name: self._known[name].extended(new[name].nodes, new[name].gates) for name in new}
            for name, focus in new.items():
                self._wire(circuit, self._shapes.by_term[name], focus)
            states = circuit.states()
            for name in new:  # A state is also the number of a constant gate, which later circuits can use.
                self._known[name] = _NodeGates(self._known[name].nodes, states.gather(self._known[name].gates))
        return self._known[term].of(nodes) != FAILS

    def _unjudged(self, start: Term, nodes: NodeSet) -> dict[Term, NodeSet]:
        """For each SHACL shape of the cycle, the new nodes whose verdicts may be needed.

        It takes all the values of a path at once, since following a long chain would take a scan for each link.
        """
        found: dict[Term, NodeSet] = {}
        pending = [(start, nodes)]
        while pending:
            term, nodes = pending.pop()
            earlier = found.get(term, NodeSet.of([]))
            new = NodeSet(nodes.terms.filter(~self._known[term].nodes.has(nodes.terms) & ~earlier.has(nodes.terms)))
            if not new:
                continue
            found[term], shape = NodeSet(pl.concat([earlier.terms, new.terms])), self._shapes.by_term[term]
            used = [other for other in shape.uses if other in self._shapes.cycles[start]]
            if shape.path is None or may_be_empty(shape.path):
                pending += [(other, new) for other in used]
            if shape.path is not None and term not in self._followed:
                self._followed.add(term)
                values = self._data.possible_values(shape.path)
                pending += [(other, values) for other in used]
        return found

    def _wire(self, circuit: Circuit, shape: ShaclShape, focus: _NodeGates) -> None:
        cycle, values = self._shapes.cycles[shape.term], self._data.values(shape.path, focus.nodes)

        def conformance(term: Term) -> pl.Series:
            nodes = values.distinct.nodes
            gates = self._known[term].of(nodes) if term in cycle else constants(self._judge.conforms(term, nodes))
            return gates.gather(values.distinct.numbers)

        plain = []
        for constraint in shape.constraints:
            if cycle.isdisjoint(shapes_used_by(constraint)):
                plain.append(constraint)
            elif isinstance(constraint, ConformanceConstraint):
                met = circuit.add(len(values), constraint.least, constraint.most)
                for term in constraint.shapes:
                    circuit.connect(conformance(term), met)
                circuit.connect(met, focus.gates.gather(values.rows), negated=True)
            elif isinstance(constraint, QualifiedConstraint):
                counted = circuit.add(len(values), 0, 0)
                circuit.connect(conformance(constraint.shape), counted, negated=True)
                for term in constraint.siblings:
                    circuit.connect(conformance(term), counted)
                met = circuit.add(len(focus.nodes), constraint.least, constraint.most)
                circuit.connect(counted, met.gather(values.rows))
                circuit.connect(met, focus.gates, negated=True)
        circuit.connect(constants(self._judge.meets(shape, plain, values)), focus.gates, negated=True)
