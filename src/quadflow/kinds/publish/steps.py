"""The step of a publish run."""

import tempfile
from pathlib import Path

from quadflow.datasets.catalog import all_quads
from quadflow.errors import QuadflowError, count, listing
from quadflow.kinds.publish.spec import PublishSpec, TargetSpec
from quadflow.rdf.writing import document
from quadflow.remote.graph_store import GraphStore
from quadflow.specs.build import fingerprint
from quadflow.specs.context import Context
from quadflow.specs.plan import Outcome, Status
from quadflow.storage import Storage


def publish(context: Context[PublishSpec]) -> Outcome:
    sources = [context.catalog.read(name) for name in context.spec.plan.reads]
    content = fingerprint([source.data_id for source in sources])
    behind = [target for spec in context.spec.model.to if (target := _Target(spec, context)).is_behind(content)]
    names = listing(str(target.spec) for target in behind)
    if not behind or context.dry_run:
        return Outcome(status=Status.UNCHANGED, summary=f"dry run; would replace {names}" if behind else "up to date")
    with tempfile.NamedTemporaryFile(prefix="quadflow-") as export:
        triples = 0
        for piece in document(all_quads(sources, context.progress, "Sorting"), "ntriples"):
            export.write(piece)
            triples += piece.count(b"\n")
        export.flush()
        for target in behind:
            target.replace(Path(export.name), content)
    return Outcome(status=Status.COMMITTED, summary=f"{count(triples, 'triple')} to {names}")


class _Target:
    def __init__(self, spec: TargetSpec, context: Context[PublishSpec]) -> None:
        self.spec = spec
        self._store = GraphStore(context.connections(spec.store)) if spec.store else None
        self._path = context.settings.project / (spec.file or "")
        self._records = context.storage / "publications" / context.spec.name
        self._key = fingerprint(self._store.address if self._store else spec.file, spec.graph)

    def is_behind(self, content: str) -> bool:
        record = self._records.get_json(self._key)
        if self._store is None:
            return not self._path.is_file() or record != {"content": content, "size": self._path.stat().st_size}
        is_empty = self._store.is_empty(self.spec.graph or "")
        if record is None and not is_empty and not self.spec.adopt:
            raise QuadflowError(
                f"{self.spec} holds triples that this spec did not write. To replace them, set `adopt: true`."
            )
        return not record or record["content"] != content or (is_empty and record["size"] > 0)

    def replace(self, ntriples: Path, content: str) -> None:
        # The claim comes first, so that a run that is killed after the upload still owns the graph.
        self._records.put_json(self._key, {})
        if self._store:
            self._store.replace(self.spec.graph or "", ntriples)
        else:
            Storage.at(str(self._path.parent)).put(self._path.name, ntriples)
        self._records.put_json(self._key, {"content": content, "size": ntriples.stat().st_size})
