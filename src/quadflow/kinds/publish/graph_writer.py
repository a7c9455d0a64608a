"""Changing one graph of a store in a single step, and verifying the result.

Triples always travel by the Graph Store Protocol, even those to be removed. They go into staging graphs, where they
can be counted, and one short update then applies them. `DELETE DATA` would not do: stores limit its size, and Virtuoso
reads some literals differently in an update than in an upload, so that they silently stay.
"""

from collections.abc import Callable
from contextlib import suppress

import polars as pl

from quadflow.core.messages import count
from quadflow.core.progress import Progress
from quadflow.errors import QuadflowError, TransientError
from quadflow.kinds.publish.differences import Difference
from quadflow.kinds.publish.payload import Payload, firm_hashes, payload
from quadflow.remote.graph_store import GraphStore, Measure, TooLargeError, measure_triples

BATCH_BYTES = 8 << 20
_BLANKS = "FILTER(isBlank(?s) || isBlank(?o))"


class MismatchError(TransientError):
    """The store does not hold what it was sent."""


def staging_graphs(token: str) -> tuple[str, str]:
    return f"<urn:quadflow:staging:{token}:added>", f"<urn:quadflow:staging:{token}:removed>"


class GraphWriter:
    def __init__(
        self, store: GraphStore, token: str, checksums: bool, announce: Callable[[str], None], progress: Progress
    ) -> None:
        """`announce` is told of a graph just before readers can see it change."""
        self._store, self._checksums, self._announce, self._progress = store, checksums, announce, progress
        self._added, self._removed = staging_graphs(token)
        self._most_bytes = store.options.max_request_bytes
        self._has_leftovers = False

    def replace(self, graph: str, triples: Payload, before: Measure) -> Measure:
        store = self._store
        if store.has_atomic_put and triples.size <= (self._most_bytes or triples.size):
            with suppress(TooLargeError):
                self._announce(graph)
                store.put(graph, triples.whole(), triples.size)
                if not store.speaks_sparql:
                    return self._read_back(graph, triples)
                after = self._measure(graph)
                # Inference and an ignored request look alike from here. Staging tells them apart.
                seems_ignored = after == before and bool(after.checksum)
                if triples.fewest <= after.triples <= triples.triples and not seems_ignored:
                    return after
        if not store.speaks_sparql:
            return self._replace_in_place(graph, triples)
        if not triples.triples:
            return self.drop(graph)
        staged = self._stage(self._added, triples)
        self._announce(graph)
        store.update(f"MOVE {self._added} TO {graph}")
        return self._settled(graph, staged)

    def patch(self, graph: str, difference: Difference, before: Measure) -> Measure:
        with payload([difference.removed]) as old, payload([difference.added]) as new:
            removed, added = self._stage(self._removed, old), self._stage(self._added, new)
        if removed.triples > old.triples or added.triples > new.triples:
            raise MismatchError("The store infers triples, and removing those might take stated ones along.")
        live = f"GRAPH {graph} {{ ?s ?p ?o }}"
        operations, blanks = [], Measure(0, 0)
        if old.triples:
            operations.append(f"DELETE {{ {live} }} WHERE {{ GRAPH {self._removed} {{ ?s ?p ?o }} }}")
        if difference.renews_blanks:
            blanks = self._store.measure([graph], checksums=self._checksums, only=_BLANKS)[graph]
            operations.append(f"DELETE {{ {live} }} WHERE {{ {live} {_BLANKS} }}")
        if new.triples:
            operations.append(f"ADD {self._added} TO {graph}")
        self._announce(graph)
        self._store.update(*operations, *(f"DROP SILENT GRAPH {staged}" for staged in (self._added, self._removed)))
        return self._settled(graph, before.plus(added).minus(removed).minus(blanks))

    def drop(self, graph: str) -> Measure:
        self._announce(graph)
        self._store.drop(graph)
        return self._settled(graph, Measure(0, 0))

    def tidy(self) -> None:
        """Drop what a failure left in the staging graphs."""
        if self._has_leftovers:
            self._store.drop(self._added, self._removed)
            self._has_leftovers = False

    def _replace_in_place(self, graph: str, triples: Payload) -> Measure:
        self._progress.note(f"{graph} is incomplete until its last batch: the connection names no product to swap in.")
        self._announce(graph)
        self._upload(graph, triples, replacing=True)
        return self._read_back(graph, triples)

    def _read_back(self, graph: str, sent: Payload) -> Measure:
        found, hashes = Measure(0, 0), pl.Series(dtype=pl.UInt64)
        for frame in self._store.triples(graph):
            found = found.plus(measure_triples([frame]))
            hashes.append(firm_hashes(frame))
        _verified(found, sent, self._store.options.infers)
        if missing := int((~sent.firm_hashes.is_in(hashes.implode())).sum()):
            raise MismatchError(f"After the upload, {graph} lacks {missing:,} of the triples that it was sent.")
        return found

    def _stage(self, staging: str, triples: Payload) -> Measure:
        if not triples.triples:
            return Measure(0, 0)
        self._has_leftovers = True
        self._upload(staging, triples)
        # The graph was empty, so any more than was sent is the store's own inference.
        return _verified(self._measure(staging), triples, infers=True)

    def _upload(self, graph: str, triples: Payload, *, replacing: bool = False) -> None:
        position = 0
        with self._progress.bar("Sending", triples.size) as advance:
            while position < triples.size:
                limit = min(self._most_bytes or BATCH_BYTES, BATCH_BYTES)
                batch, has_blanks = triples.batch(position, limit)
                try:
                    if replacing and not position:
                        self._store.put(graph, batch, len(batch))
                    else:
                        self._store.post(graph, batch, has_blanks=has_blanks)
                except TooLargeError as error:
                    if len(triples.batch(position, 1)[0]) == len(batch):
                        what = "triples that blank nodes join" if has_blanks else "one triple"
                        raise QuadflowError(f"{error} It cannot be split, as it holds {what}.") from None
                    self._most_bytes = len(batch) // 2
                    continue
                position += len(batch)
                advance(len(batch))

    def _measure(self, graph: str) -> Measure:
        return self._store.measure([graph], checksums=self._checksums)[graph]

    def _settled(self, graph: str, expected: Measure) -> Measure:
        staging = [self._added, self._removed] if self._has_leftovers else []
        found = self._store.measure([graph, *staging], checksums=self._checksums)
        if any(found[name].triples for name in staging):
            raise MismatchError(f"The store accepted the update of {graph}, but has not carried it out.")
        self._has_leftovers = False
        if not found[graph].agrees_with(expected):
            holds = count(found[graph].triples, "triple")
            fault = "not the right ones" if found[graph].triples == expected.triples else f"not {expected.triples:,}"
            raise MismatchError(f"After the update, {graph} holds {holds}, but {fault}.")
        return found[graph]


def _verified(found: Measure, sent: Payload, infers: bool) -> Measure:
    if found.triples < sent.fewest:
        raise MismatchError(f"The store was sent {count(sent.triples, 'triple')}, but shows only {found.triples:,}.")
    if found.triples > sent.triples and not infers:
        raise MismatchError(
            f"The store was sent {count(sent.triples, 'triple')}, but shows {found.triples:,}. "
            'If it infers triples, add "infers": true to the extra of its connection.'
        )
    return found
