"""Keeping a store's graphs equal to the datasets."""

from collections.abc import Collection
from functools import partial

from msgspec.structs import replace

from quadflow.core.hashing import fingerprint
from quadflow.core.messages import count, listing
from quadflow.errors import QuadflowError
from quadflow.kinds.publish.differences import graph_sizes, graphs_of, patches_between, whole_graphs
from quadflow.kinds.publish.gates import guard_adoption
from quadflow.kinds.publish.ledger import Publication
from quadflow.kinds.publish.left_behind import present_owners
from quadflow.kinds.publish.snapshot import Snapshot, View, data_fingerprint
from quadflow.kinds.publish.spec import RESEND, TargetSpec
from quadflow.kinds.publish.state import StoreRecord
from quadflow.remote.graph_store import GraphStore
from quadflow.remote.graph_writer import Patch
from quadflow.remote.owned_graphs import OwnedGraphs, Tally
from quadflow.remote.ownership import Ownership


class StoreTarget:
    def __init__(self, publication: Publication, target: TargetSpec) -> None:
        assert target.store
        self._publication, self._target = publication, target
        self._context, self._ledger, self._snapshot = publication.context, publication.ledger, publication.snapshot
        self._store = GraphStore(self._context.connections(target.store))
        self._view = View.of(target)
        self.last_written: str | None = None  # See `OwnedGraphs`.

    def bring_up_to_date(self, doubtful: str | None = None) -> str | None:
        """What was done, if anything. `doubtful` is another run's `last_written`."""
        context, snapshot, record = self._context, self._snapshot, self._record()
        ownership = record.ownership.doubting([doubtful]) if doubtful else record.ownership
        is_same_view = record.view == self._view
        is_same_data = is_same_view and data_fingerprint(record) == snapshot.fingerprint
        is_settled = is_same_data and all(ownership.graphs.values())
        wanted = set(ownership.graphs) if is_settled else graphs_of(snapshot, self._view)
        ownership = ownership.doubting(self._inherited(wanted - ownership.graphs.keys()))
        graphs = OwnedGraphs(
            self._store, ownership, self._publication.turn, context.progress, self._publication.triples
        )
        survey = graphs.survey(wanted)
        self._examine_foreign(survey.foreign)
        intact = survey.intact if is_same_view and not context.parameter(RESEND) else {}
        changed = {} if is_same_data else self._changed(record, intact)
        patches = {graph: patch for graph, patch in changed.items() if patch and self._store.speaks_sparql}
        whole = (wanted - intact.keys()) | (changed.keys() - patches.keys())
        gone = ownership.graphs.keys() - wanted
        has_work = bool(patches or whole or gone)
        if context.dry_run:
            return self._intention({"update": patches, "replace": whole, "drop": gone}) if has_work else None
        try:
            read = partial(whole_graphs, snapshot, self._view)
            tally = graphs.write(
                patches, whole, gone, read, lambda unsure: self._save(replace(record, ownership=unsure))
            )
        finally:
            self.last_written = graphs.last_written
        settled = StoreRecord(
            self._target.store, graphs.ownership, self._view, versions=snapshot.versions, exclusion=snapshot.exclusion
        )
        if has_work or settled != record:
            self._save(settled)
        return self._summary(tally) if has_work else None

    def _record(self) -> StoreRecord:
        record = self._ledger.store_record(self._target.key)
        if record and record.ownership.address == self._store.address:
            if record.store is None and not self._store.speaks_sparql:
                # Storage format 1 took the checksums of such a store with a hash that does not last.
                return replace(record, ownership=record.ownership.doubting(record.ownership.graphs))
            return record
        if record and record.ownership.graphs:
            # The connection was pointed elsewhere. Nothing there is ours, and what was ours is left behind.
            former_key = fingerprint(self._target.key, record.ownership.address)
            self._ledger.save(self._publication.turn, former_key, record)
        return StoreRecord(self._target.store, Ownership(self._store.address))

    def _inherited(self, graphs: set[str]) -> set[str]:
        """Those of the graphs that a former target of this spec wrote, and that nobody has changed or taken since."""
        inherited: set[str] = set()
        if not graphs:
            return inherited
        for former in self._ledger.former_stores().values():
            if former.ownership.address == self._store.address:
                owned = OwnedGraphs(self._store, former.ownership, self._publication.turn, self._context.progress, 0)
                inherited |= owned.survey(graphs & former.ownership.graphs.keys()).intact.keys()
        return inherited - present_owners(self._context, self._store.address).keys() if inherited else inherited

    def _examine_foreign(self, sizes: dict[str, int]) -> None:
        """Raises unless these graphs, which hold what this target did not write, may be replaced."""
        if not sizes:
            return
        owners = present_owners(self._context, self._store.address)
        if taken := sorted(owners.keys() & sizes.keys()):
            raise QuadflowError(
                f"{taken[0]} is written by a target of the spec {owners[taken[0]]}, and the two would undo each "
                "other's work. Give it to only one of them."
            )
        if not self._target.adopt:
            raise QuadflowError(
                f"{listing(sorted(sizes))} {'holds' if len(sizes) == 1 else 'hold'} triples that this spec did not "
                "write. To replace them, set `adopt: true`."
            )
        new_sizes = graph_sizes(self._snapshot, self._view, sizes.keys())
        for graph, size in sorted(sizes.items()):
            guard_adoption(self._context, graph, size, new_sizes.get(graph, 0))

    def _changed(self, record: StoreRecord, intact: dict[str, int]) -> dict[str, Patch | None]:
        """The intact graphs whose data has changed. None stands for one that is sent whole."""
        before = Snapshot.earlier(self._context, record) if intact else None
        return patches_between(before, self._snapshot, self._view, intact) if before else dict.fromkeys(intact)

    def _save(self, record: StoreRecord) -> None:
        self._ledger.save(self._publication.turn, self._target.key, record)

    def _intention(self, actions: dict[str, Collection[str]]) -> str:
        planned = [f"{verb} {listing(sorted(graphs), 3)}" for verb, graphs in actions.items() if graphs]
        return f"would {' and '.join(planned)} in {self._target.store}"

    def _summary(self, tally: Tally) -> str:
        done = []
        if tally.replaced:
            done.append(count(sum(tally.replaced.values()), "triple"))
        if tally.patches:
            added = sum(patch.new_triples for patch in tally.patches)
            removed = sum(patch.gone_triples for patch in tally.patches)
            done.append(f"{count(added, 'triple')} added and {removed:,} removed")
        if tally.dropped:
            done.append(f"{count(tally.dropped, 'graph')} dropped")
        return f"{', '.join(done)} for {self._target} ({count(self._store.sent_bytes, 'byte')} sent)"
