"""The files that a link spec asks for, written from what its dataset now holds."""

from collections import defaultdict

import polars as pl

from quadflow.core.storage import Storage
from quadflow.kinds.link.review import Review
from quadflow.kinds.link.spec import LinkSpec
from quadflow.linking.engine.selection import ACCEPT, REJECTED
from quadflow.linking.link_files import alignment, as_quads, ntriples
from quadflow.linking.model import Linkage, Output
from quadflow.runtime.context import Context


def write_outputs(context: Context[LinkSpec], linkages: list[Linkage]) -> str | None:
    """Returns the folder, if there are any. Interlinks that name the same file share it."""
    files: dict[str, list[tuple[Linkage, Output]]] = defaultdict(list)
    for linkage in linkages:
        for output in filter(lambda output: output.file, linkage.outputs):
            files[output.file].append((linkage, output))
    if not files and all(linkage.rule for linkage in linkages):
        return None
    stated = context.spec.model.output_folder
    folder = (
        Storage.at(str(context.settings.project / stated))
        if stated
        else context.storage / "outputs" / context.spec.name
    )
    review = Review(context.catalog, context.spec.name)
    for file, users in files.items():
        found = [(own.selection, review.table(own.name).filter(_belongs_in(output))) for own, output in users]
        if users[0][1].format == "alignment":
            folder.put(file, alignment(pl.concat(links for _, links in found)))
        else:
            folder.put(file, ntriples(pl.concat(as_quads(links, own.predicate, own.inverse) for own, links in found)))
    for rule in filter(None, (report["rule"] for report in review.reports())):
        folder.put("rule.yaml", rule.encode())
    return folder.uri


def _belongs_in(output: Output) -> pl.Expr:
    """A verdict of accept counts as the highest score there is."""
    score = pl.when(pl.col("verdict") == ACCEPT).then(2.0).otherwise("score")
    low, high = -2.0 if output.low is None else output.low, 3.0 if output.high is None else output.high
    return (pl.col("band") != REJECTED) & score.is_between(low, high, closed="left")
