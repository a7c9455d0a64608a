"""The files that a link spec asks for, written from what its dataset now holds."""

from collections import defaultdict

import polars as pl

from quadflow.core.storage import Storage
from quadflow.errors import QuadflowError
from quadflow.kinds.link.compile import linkages
from quadflow.kinds.link.review import Review
from quadflow.kinds.link.spec import LinkSpec
from quadflow.linking.engine.selection import ACCEPT, REJECTED, VERIFY
from quadflow.linking.link_files import alignment, as_quads, ntriples
from quadflow.linking.model import Linkage, LinkOutput, LinkRule
from quadflow.runtime.context import Context
from quadflow.runtime.state import StoredState
from quadflow.specs.plan import Outcome

_WRITTEN = StoredState("link", list[str])  # The files that the spec has written outside storage.
_WRITTEN_FILE = ".written.json"


def write_outputs(context: Context[LinkSpec], outcome: Outcome) -> Outcome:
    """This follows every run, so that the files also follow a restore, or a commit whose task was then killed."""
    spec, root = context.spec, context.settings.project
    found = linkages(spec.model, spec.document, root)
    if all(isinstance(linkage.rule, LinkRule) and not linkage.outputs for linkage in found):
        return outcome
    files = _contents(Review(context.catalog, spec.name), found)
    folder = in_storage = context.storage / "outputs" / spec.name
    if spec.model.output_folder:
        folder = Storage.at(str(root / spec.model.output_folder))
        _claim(context, in_storage, folder, files)
    if context.dry_run:
        return outcome
    for name, content in files.items():
        folder.put(name, content)
    if files:
        context.progress.note(f"Files are in {folder.uri}")
    return outcome


def _contents(review: Review, found: list[Linkage]) -> dict[str, bytes]:
    """Each file by its name. Interlinks that name the same file share it."""
    pieces: dict[str, list[pl.DataFrame]] = defaultdict(list)
    formats: dict[str, str] = {}
    for linkage in found:
        for output in linkage.outputs:
            if not output.file or linkage.name not in review.names:  # A restored version may be older than a linkage.
                continue
            state = review.findings(linkage.name).state
            if state.report.doubt and output.band != VERIFY:  # The dataset keeps its old links, and so does the file.
                continue
            selection = state.selection
            links = review.committed(linkage.name).filter(_belongs_in(output))
            if formats.setdefault(output.file, output.format) == "ntriples":
                links = as_quads(links, selection.predicate, selection.inverse)
            pieces[output.file].append(links)
    writers = {"ntriples": ntriples, "alignment": alignment}
    files = {name: writers[formats[name]](pl.concat(frames)) for name, frames in pieces.items()}
    if chosen := review.reports()[0].rule:  # Only a YAML spec can ask for one, and it has one linkage.
        files["rule.yaml"] = chosen.encode()
    return files


def _belongs_in(output: LinkOutput) -> pl.Expr:
    """Which pairs a file holds. A verdict of accept counts as the highest score there is."""
    if output.band:
        return pl.col("band") == output.band
    score = pl.when(pl.col("verdict") == ACCEPT).then(2.0).otherwise("score")
    low, high = -2.0 if output.low is None else output.low, 3.0 if output.high is None else output.high
    return (pl.col("band") != REJECTED) & score.is_between(low, high, closed="left")


def _claim(context: Context[LinkSpec], records: Storage, folder: Storage, files: dict[str, bytes]) -> None:
    """Note the files as the spec's own, or stop rather than overwrite one that is not, such as its reference."""
    written, base = _WRITTEN.load(records, _WRITTEN_FILE), context.build.stored
    paths = {name: f"{context.spec.model.output_folder}/{name}" for name in files}
    # Storage format 1 kept no such list, so the files that its runs left are taken over.
    takes_over = written is None and base.exists and base.owner.state_version == 1 and base.owner.kind == "link"
    for name, content in files.items():
        is_ours = takes_over or paths[name] in (written or ())
        if not is_ours and folder.size(name) and folder.get(name) != content:
            raise QuadflowError(
                f"{paths[name]} was not written by this spec, so it is left as it is. Move it away, or choose another "
                "name or `output_folder`."
            )
    _WRITTEN.save(records, _WRITTEN_FILE, sorted({*(written or ()), *paths.values()}))
