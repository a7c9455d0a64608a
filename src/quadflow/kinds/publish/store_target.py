"""Keeping a store's graphs equal to the datasets, whatever happened to the run before."""

import secrets
from collections import Counter
from contextlib import suppress
from dataclasses import astuple
from typing import Any

from quadflow.core.messages import count, listing
from quadflow.errors import ConflictError, QuadflowError
from quadflow.kinds.publish.content import Content, View, identity
from quadflow.kinds.publish.differences import Difference, differences, graphs_of, whole_graphs
from quadflow.kinds.publish.graph_writer import GraphWriter, MismatchError, staging_graphs
from quadflow.kinds.publish.ledger import Ledger, key_of
from quadflow.kinds.publish.payload import payload
from quadflow.kinds.publish.spec import PublishSpec, TargetSpec
from quadflow.remote.graph_store import GraphStore, Measure
from quadflow.runtime.context import Context

# A checksum makes the store hash every triple, at each run. Above this many, it only counts them.
MOST_CHECKSUMMED = 250_000


class StoreTarget:
    """Its record lists the graphs that it owns under "graphs", each with what it was sent and what it then held.

    A graph that may be in any state, because a run was at work on it, is listed with None.
    """

    def __init__(self, context: Context[PublishSpec], target: TargetSpec, content: Content, triples: int) -> None:
        self._context, self._target, self._content = context, target, content
        self._store = GraphStore(context.connections(target.store or ""))
        self._view, self._ledger = View.of(target), Ledger(context)
        self._token, self._lease = secrets.token_hex(8), f"targets/{key_of(target)}.lease"
        record = self._ledger.record(target)
        # A connection that was pointed elsewhere leads to graphs that are not ours.
        self._record = record if record.get("address") == self._store.address else {}
        self._owned: dict[str, Any] = self._record.get("graphs", {})
        self._checksums = max(triples, sum(entry[0] for entry in self._owned.values() if entry)) <= MOST_CHECKSUMMED
        self._touched: set[str] = set()
        self._tally: Counter[str] = Counter()

    def bring_up_to_date(self) -> str | None:
        """What was done, if anything."""
        record, content = self._record, self._content
        same_view = record.get("view") == list(astuple(self._view))
        same_data = same_view and identity(record.get("content") or {}) == content.id
        is_settled = same_data and all(self._owned.values())
        wanted = set(self._owned) if is_settled else graphs_of(content, self._view)
        found = self._store.measure(sorted(wanted - self._owned.keys()), checksums=False)
        self._refuse_foreign(sorted(graph for graph, measure in found.items() if measure.triples))
        found |= self._store.measure(sorted(wanted & self._owned.keys()), checksums=self._checksums)
        intact = self._intact(wanted, found) if same_view and not self._context.parameters["resend"] else {}
        changed: dict[str, Difference | None] = {}
        if intact and not same_data:
            before = Content.earlier(self._context, record.get("content"))
            changed = differences(before, content, self._view, intact) if before else dict.fromkeys(intact)
        patches = {graph: change for graph, change in changed.items() if change and self._store.speaks_sparql}
        whole = (wanted - intact.keys()) | (changed.keys() - patches.keys())
        gone = self._owned.keys() - wanted
        if self._context.dry_run:
            actions = {"update": patches, "replace": whole, "drop": gone}
            planned = [f"{verb} {listing(sorted(graphs), 3)}" for verb, graphs in actions.items() if graphs]
            return f"would {' and '.join(planned)} in {self._target.store}" if planned else None
        graphs = {graph: [triples, *found[graph]] for graph, triples in intact.items()}
        has_work = bool(patches or whole or gone)
        if has_work or record.get("staging"):
            graphs |= self._write(patches, whole, gone, found)
        settled = {"content": content.ticket, "view": list(astuple(self._view)), "graphs": graphs}
        if has_work or record != settled | {"address": self._store.address}:
            self._save(settled)
        return self._summary() if has_work else None

    def _refuse_foreign(self, graphs: list[str]) -> None:
        if graphs and not self._target.adopt:
            raise QuadflowError(
                f"{listing(graphs)} {'holds' if len(graphs) == 1 else 'hold'} triples that this spec did not write. "
                "To replace them, set `adopt: true`."
            )

    def _intact(self, wanted: set[str], found: dict[str, Measure]) -> dict[str, int]:
        """The graphs that are as the last success left them, with the number of triples that it sent."""
        known = {graph: entry for graph, entry in self._owned.items() if entry and graph in wanted}
        drifted = {graph for graph, (_, *held) in known.items() if not found[graph].agrees_with(Measure(*held))}
        if drifted:
            self._context.progress.note(f"Someone else has changed {listing(sorted(drifted))} in {self._target.store}.")
        return {graph: entry[0] for graph, entry in known.items() if graph not in drifted}

    def _write(
        self, patches: dict[str, Difference], whole: set[str], gone: set[str], found: dict[str, Measure]
    ) -> dict[str, Any]:
        self._ledger.storage.put_json(self._lease, self._token)
        if self._record.get("staging"):
            self._store.drop(*staging_graphs(self._record["staging"]))
        # Written first, so that it holds after a kill at any moment.
        self._save_unfinished({*patches, *whole, *gone}, self._token)
        writer = GraphWriter(self._store, self._token, self._checksums, self._announce, self._context.progress)
        try:
            written = self._patch(writer, patches, found)
            replaced = whole | (patches.keys() - written.keys())
            for graph, frames in whole_graphs(self._content, self._view, replaced):
                with payload(frames) as triples:
                    written[graph] = [triples.triples, *writer.replace(graph, triples, found[graph])]
                self._tally["whole"] += triples.triples
            for graph in sorted(gone):  # Last, so that triples that move to another graph are never absent.
                writer.drop(graph)
                self._tally["dropped"] += 1
            self._hold_lease()
        except QuadflowError:
            with suppress(QuadflowError):
                self._back_out(writer)
            raise
        return written

    def _patch(self, writer: GraphWriter, patches: dict[str, Difference], found: dict[str, Measure]) -> dict[str, Any]:
        """The graphs that took their difference. The others need the whole."""
        written = {}
        for graph, difference in sorted(patches.items()):
            try:
                written[graph] = [difference.triples, *writer.patch(graph, difference, found[graph])]
            except QuadflowError as error:
                if graph not in self._touched and not isinstance(error, MismatchError):
                    raise  # The graph is as it was, so the next run can still send only a difference.
                self._context.progress.note(f"Sending all of {graph}, because its difference did not take: {error}")
                writer.tidy()
            else:
                self._tally.update(dict(zip(("added", "removed"), difference.summary, strict=True)))
        return written

    def _announce(self, graph: str) -> None:
        self._hold_lease()
        self._touched.add(graph)

    def _hold_lease(self) -> None:
        if self._ledger.storage.get_json(self._lease) != self._token:
            raise ConflictError("Another run has begun to write to this target, so this one stops.")

    def _back_out(self, writer: GraphWriter) -> None:
        staging: str | None = self._token
        with suppress(QuadflowError):
            writer.tidy()
            staging = None
        self._hold_lease()
        unsure = set(self._touched)
        with suppress(QuadflowError):  # A graph that nothing arrived in has not become ours.
            claimed = self._store.measure(sorted(unsure - self._owned.keys()), checksums=False)
            unsure -= {graph for graph, measure in claimed.items() if not measure.triples}
        self._save_unfinished(unsure, staging)

    def _save_unfinished(self, unsure: set[str], staging: str | None) -> None:
        self._save(self._record | {"graphs": self._owned | dict.fromkeys(unsure), "staging": staging})

    def _save(self, record: dict[str, Any]) -> None:
        self._ledger.save(self._target, record | {"address": self._store.address})

    def _summary(self) -> str:
        tally, parts = self._tally, []
        if "whole" in tally:
            parts.append(count(tally["whole"], "triple"))
        if "added" in tally:
            parts.append(f"{count(tally['added'], 'triple')} added and {tally['removed']:,} removed")
        if "dropped" in tally:
            parts.append(f"{count(tally['dropped'], 'graph')} dropped")
        return f"{', '.join(parts)} for {self._target} ({count(self._store.sent_bytes, 'byte')} sent)"
