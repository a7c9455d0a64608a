"""Writing to a store's graphs without touching anyone else's, whatever became of the run before."""

import secrets
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec
import polars as pl
from msgspec.structs import replace

from quadflow.core.messages import listing
from quadflow.core.progress import Progress
from quadflow.core.storage import Storage
from quadflow.core.turns import Turn, TurnRecord
from quadflow.errors import ConflictError, QuadflowError, UsageError
from quadflow.rdf.sorting import sorted_quads
from quadflow.remote.graph_store import GraphStore
from quadflow.remote.graph_writer import GraphWriter, MismatchError, Patch, staging_graphs
from quadflow.remote.ownership import Holding, Measure, Ownership
from quadflow.remote.payload import payload

# A checksum makes the store hash every triple, at each run. Above this many, it only counts them.
MOST_CHECKSUMMED = 250_000

# Gives each of some graphs with its distinct triples, which are read before the next graph is asked for.
ReadGraphs = Callable[[Collection[str]], Iterable[tuple[str, Iterable[pl.DataFrame]]]]


@dataclass(frozen=True)
class Survey:
    """How some graphs stand in the store. One that is in neither table is empty or has to be sent again."""

    foreign: dict[str, int]  # The size of each graph that holds someone else's triples.
    intact: dict[str, int]  # How many triples were sent to each graph that is as the last success left it.


@dataclass
class Tally:
    """What a write has done."""

    patches: list[Patch] = field(default_factory=list)
    replaced: dict[str, int] = field(default_factory=dict)  # The triples sent to each graph that was sent whole.
    dropped: int = 0


class OwnedGraphs:
    """One run's work on a store: first `survey`, then `write`. The caller then saves `ownership` with its own facts."""

    def __init__(self, store: GraphStore, ownership: Ownership, turn: Turn, progress: Progress, triples: int) -> None:
        """`triples` is about how many all graphs are to hold."""
        self.ownership = ownership
        # The graph of the last write. If the run turns out to be overtaken, that write may have come after its rival's.
        self.last_written: str | None = None
        self._store, self._turn, self._progress = store, turn, progress
        sent = sum(holding.sent for holding in ownership.graphs.values() if holding)
        self._checksums = max(triples, sent) <= MOST_CHECKSUMMED
        store.expect(max(triples, sent))
        self._found: dict[str, Measure] = {}
        self._touched: set[str] = set()

    def survey(self, graphs: Collection[str]) -> Survey:
        owned = self.ownership.graphs
        others = self._store.measure(sorted(set(graphs) - owned.keys()), checksums=False)
        self._found = others | self._store.measure(sorted(owned.keys() & graphs), checksums=self._checksums)
        known = {graph: holding for graph in graphs if (holding := owned.get(graph))}
        drifted = {graph for graph, holding in known.items() if not self._found[graph].agrees_with(holding.found)}
        if drifted:
            self._progress.note(f"Someone else has changed {listing(sorted(drifted))} in {self._store.address}.")
        return Survey(
            foreign={graph: measure.triples for graph, measure in others.items() if measure.triples},
            intact={graph: holding.sent for graph, holding in known.items() if graph not in drifted},
        )

    def write(
        self,
        patches: Mapping[str, Patch],
        whole: Collection[str],
        gone: Collection[str],
        read: ReadGraphs,
        save: Callable[[Ownership], None],
    ) -> Tally:
        """Patch, replace and drop graphs. `save` stores what must be known if the run fails or is killed."""
        tally, token = Tally(), secrets.token_hex(8)
        holdings = {
            graph: Holding(holding.sent, self._found[graph])
            for graph, holding in self.ownership.graphs.items()
            if holding and graph not in gone
        }
        if self.ownership.staging:
            self._turn.refuse_if_overtaken()
            self._store.drop(*staging_graphs(self.ownership.staging))
        unfinished = self.ownership.graphs.keys() & self.ownership.unfinished
        first = {graph for graph in whole if graph in unfinished or not self._found[graph].triples}
        if patches or whole or gone:
            save(replace(self.ownership.doubting([*patches, *whole, *gone]), staging=token, unfinished=sorted(first)))
        writer = GraphWriter(self._store, token, self._checksums, self._announce, self._progress)
        try:
            unpatched = []
            for graph, patch in sorted(patches.items()):
                if found := self._patch(writer, graph, patch):
                    holdings[graph] = Holding(holdings[graph].sent + patch.new_triples - patch.gone_triples, found)
                    tally.patches.append(patch)
                else:
                    unpatched.append(graph)
            for graph, frames in read({*whole, *unpatched}):
                with payload(frames) as triples:
                    found = writer.replace(graph, triples, self._found[graph], is_first=graph in first)
                holdings[graph] = Holding(triples.triples, found)
                tally.replaced[graph] = triples.triples
            for graph in sorted(gone):  # Last, so that triples that move to another graph are never absent.
                writer.drop(graph)
                tally.dropped += 1
            self._turn.refuse_if_overtaken()
        except QuadflowError:
            with suppress(QuadflowError):
                save(replace(self._backed_out(writer, token), unfinished=sorted(first - tally.replaced.keys())))
            self._turn.refuse_if_overtaken()  # If so, that is the cause: the rival has dropped what was staged.
            raise
        self.ownership = Ownership(self.ownership.address, dict(holdings))
        return tally

    def _patch(self, writer: GraphWriter, graph: str, patch: Patch) -> Measure | None:
        """None if the graph has to be sent whole."""
        try:
            return writer.patch(graph, patch, self._found[graph])
        except QuadflowError as error:
            self._turn.refuse_if_overtaken()
            if graph not in self._touched and not isinstance(error, MismatchError):
                raise  # The graph is as it was, so the next run can still send only a difference.
            self._progress.note(f"Sending all of {graph}, because its difference did not take: {error}")
            writer.tidy()
            return None

    def _announce(self, graph: str) -> None:
        self._turn.refuse_if_overtaken()
        self._touched.add(graph)
        self.last_written = graph

    def _backed_out(self, writer: GraphWriter, token: str) -> Ownership:
        """The ownership after a failure: only graphs that were really written to are in doubt."""
        staging: str | None = token
        with suppress(QuadflowError):
            writer.tidy()
            staging = None
        doubtful = set(self._touched)
        with suppress(QuadflowError):  # A graph that nothing arrived in has not become ours.
            claimed = self._store.measure(sorted(doubtful - self.ownership.graphs.keys()), checksums=False)
            doubtful -= {graph for graph, measure in claimed.items() if not measure.triples}
        return replace(self.ownership.doubting(doubtful), staging=staging)


class _CopyRecord(msgspec.Struct, frozen=True):
    ownership: Ownership
    fingerprint: str | None = None


class GraphCopy:
    """One graph that is always sent whole. `folder` is for its record alone."""

    def __init__(self, store: GraphStore, graph: str, folder: Storage, progress: Progress) -> None:
        self._store, self._graph, self._progress = store, graph, progress
        self._turns = folder / "turns"
        self._record = TurnRecord(folder / "record", _CopyRecord)

    def claim(self) -> None:
        """Take the graph over, whatever it holds."""
        turn = Turn.take(self._turns)
        self._record.write(turn, _CopyRecord(self._read().ownership.doubting([self._graph])))

    def refuse_if_foreign(self) -> None:
        if self._graph not in self._read().ownership.graphs:
            measure = self._store.measure([self._graph], checksums=False)[self._graph]
            if measure.triples:
                raise UsageError(f"The graph {self._graph} of {self._store.address} is not empty. Name another.")

    def bring_up_to_date(self, fingerprint: str, quads: Iterable[pl.DataFrame], size: int) -> bool:
        """Whether anything was sent. `quads`, about `size` rows, are read only then, and may hold repeats."""
        self.refuse_if_foreign()
        turn = Turn.take(self._turns)
        record = self._read()
        graphs = OwnedGraphs(self._store, record.ownership, turn, self._progress, size)
        if graphs.survey([self._graph]).intact and record.fingerprint == fingerprint:
            return False
        triples = sorted_quads(frame.select("s", "p", "o") for frame in quads)
        try:
            graphs.write(
                {},
                [self._graph],
                [],
                read=lambda _: [(self._graph, triples)],
                save=lambda ownership: self._record.write(turn, replace(record, ownership=ownership)),
            )
        except ConflictError:
            if graphs.last_written:  # It may have undone the rival's write, so the next call must send again.
                self.claim()
            raise
        self._record.write(turn, _CopyRecord(graphs.ownership, fingerprint))
        return True

    def _read(self) -> _CopyRecord:
        record = self._record.read()
        if record and record.ownership.address == self._store.address:
            return record
        return _CopyRecord(Ownership(self._store.address))
