"""Validating after a change: the focus nodes that it can reach are checked again, and the rest keep their results."""

from collections.abc import Collection, Sequence

import polars as pl

from quadflow.core.messages import count
from quadflow.core.progress import Progress
from quadflow.shacl.data import DataGraph, NamedSource
from quadflow.shacl.reach import FocusReach
from quadflow.shacl.report import Finding, ValidationReport, findings_in
from quadflow.shacl.shapes import SUBCLASS_OF, PropertyConstraint, ShaclShape, ShaclShapes
from quadflow.shacl.validator import Validator
from quadflow.sparql.algebra import Term
from quadflow.sparql.change import Change, RecomputeError
from quadflow.sparql.depth import room_to_recurse
from quadflow.sparql.engine.sources import Source
from quadflow.sparql.limits import LimitError


@room_to_recurse()
def revalidate(
    shapes: ShaclShapes,
    sources: Sequence[NamedSource],
    ontologies: Source | None,
    progress: Progress,
    *,
    change: Change,
    results: pl.DataFrame,
    empty_classes: Collection[Term],
) -> ValidationReport:
    """What `validate` would report, given the `results` and `empty_classes` of its report before the change.

    The SHACL shapes and the ontologies' class hierarchy must be the same as then.
    """
    if SUBCLASS_OF in change.touched["p"]:
        raise RecomputeError("the class hierarchy has changed")
    data, earlier = DataGraph(sources, ontologies, shapes.triples), findings_in(results, shapes)
    validator, reach = Validator(shapes, data), FocusReach(shapes, data, change)
    findings: list[Finding] = []
    checked = 0
    for root in [shape for shape in shapes.by_term.values() if shape.targets]:
        for cls in root.targets.classes:
            if not data.has_instances(cls) if len(reach.retyped(cls)) else cls in empty_classes:
                data.empty_classes.add(cls)
        try:
            nodes = reach.nodes(root)
            findings += _kept([finding for finding in earlier if finding.root is root], nodes, shapes)
        except (RecomputeError, LimitError) as reason:
            progress.note(f"All focus nodes of {root.name} are checked, as {reason}.")
            nodes = None
        if nodes is None or len(nodes):
            focus = data.focus_nodes(root.targets, nodes)
            findings += validator.findings(root, focus)
            checked += len(focus)
    progress.note(f"Checked {count(checked, 'focus node')} that the change can reach.")
    return ValidationReport(shapes, data, findings)


def _kept(findings: list[Finding], nodes: pl.Series, shapes: ShaclShapes) -> list[Finding]:
    """The results of one targeted SHACL shape, but for those of some of its focus nodes."""
    if nodes.is_empty() or not findings:
        return findings
    if not _applied_to_values(findings[0].root, shapes).isdisjoint(finding.shape.term for finding in findings):
        raise RecomputeError("it has results of nested property shapes, which do not say what led to them")
    is_kept = ~pl.col("focus").is_in(nodes.implode())
    return [Finding(old.root, old.shape, old.constraint, old.results.filter(is_kept)) for old in findings]


def _applied_to_values(root: ShaclShape, shapes: ShaclShapes) -> set[Term]:
    """The property shapes below a root whose focus nodes may be others than the root's."""

    def nested(shape: ShaclShape) -> list[Term]:
        return [inner.shapes[0] for inner in shape.constraints if isinstance(inner, PropertyConstraint)]

    pending = [root] if root.path else [shapes.by_term[term] for term in nested(root)]
    found: set[Term] = set()
    for shape in pending:
        new = set(nested(shape)) - found
        found |= new
        pending += [shapes.by_term[term] for term in new]
    return found
