"""The SHACL gate. It goes on from the data that passed last, where it can."""

from quadflow.core.hashing import fingerprint
from quadflow.core.storage import Storage
from quadflow.datasets.version import Quads
from quadflow.kinds.publish.ledger import Ledger
from quadflow.kinds.publish.reports import KeptReport
from quadflow.kinds.publish.snapshot import Snapshot
from quadflow.kinds.publish.spec import PublishSpec
from quadflow.kinds.publish.state import Passed, Validated
from quadflow.runtime.changes import change_between, refuse_if_large, trying_the_change
from quadflow.runtime.context import Context
from quadflow.shacl.reach import predicates_read, reads_graphs
from quadflow.shacl.reader import read_shapes
from quadflow.shacl.report import NO_RESULTS, ValidationReport
from quadflow.shacl.revalidation import revalidate
from quadflow.shacl.shapes import SUBCLASS_OF, ShaclShapes
from quadflow.shacl.validator import validate
from quadflow.sparql.change import RecomputeError


def check_shapes(
    context: Context[PublishSpec], snapshot: Snapshot, ontologies: Quads, earlier: Passed | None
) -> Validated | str:
    """What to remember of data that passes, or else the summary of its violations."""
    model, root, ledger = context.spec.model, context.settings.project, Ledger(context.storage, context.spec)
    shapes = read_shapes(root, model.shapes, model.all_prefixes)
    files = [(file, (root / file).read_bytes()) for file in model.shapes]
    # By its statements, which are the same before and after the ontologies' files are committed.
    hierarchy = sorted(ontologies.scan([SUBCLASS_OF]).select("s", "o").unique().collect().rows())
    basis = fingerprint(files, sorted(model.all_prefixes.items()), hierarchy, context.kind.engine)
    report, last = None, earlier.validated if earlier else None
    if earlier and last:
        try:
            if last.basis != basis:
                raise RecomputeError("the SHACL shapes or the ontologies' class hierarchy have changed")
            with trying_the_change():
                report = _from_the_change(context, shapes, snapshot, ontologies, earlier, ledger.warnings)
        except RecomputeError as reason:
            context.progress.note(f"Validating all data again, as {reason}.")
    report = report or validate(shapes, list(snapshot.sources.values()), ontologies, context.progress)
    summary = str(report)
    if not context.dry_run:  # Nobody could look at the results.
        address = KeptReport(context.storage, context.spec.name).replace(summary, report.frame())
        if report.violations or report.warnings:
            summary += f"\nAll results are in {address}."
    if not report.passed:
        return summary
    if report.details:
        context.progress.note(summary)
    name = f"{fingerprint(basis, snapshot.fingerprint)}.parquet" if report.warnings else None
    ledger.warnings.delete(file.name for file in ledger.warnings.files() if not (last and file.name == last.warnings))
    if name:
        ledger.warnings.put_frame(name, report.results())
    return Validated(basis, name, report.empty_classes)


def _from_the_change(
    context: Context[PublishSpec],
    shapes: ShaclShapes,
    snapshot: Snapshot,
    ontologies: Quads,
    earlier: Passed,
    warnings: Storage,
) -> ValidationReport:
    before, last, sources = Snapshot.earlier(context, earlier), earlier.validated, list(snapshot.sources.values())
    assert last
    if before is None:
        raise RecomputeError("the versions that passed last are no longer kept")
    old, predicates = list(before.sources.values()), predicates_read(shapes)
    refuse_if_large(old, sources, predicates)
    # Counting the triples has worked out that difference already, but it does not show moves between graphs.
    known = None if reads_graphs(shapes) else snapshot.difference(before)
    return revalidate(
        shapes,
        sources,
        ontologies,
        context.progress,
        change=change_between(old, sources, predicates, known),
        results=warnings.get_frame(last.warnings) if last.warnings else NO_RESULTS,
        empty_classes=last.empty_classes,
    )
