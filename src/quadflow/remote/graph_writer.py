"""Changing one graph of a store in a single step, and verifying the result.

Triples always travel by the Graph Store Protocol, even those to be removed. They go into staging graphs, where they
can be counted, and one short update then applies them. `DELETE DATA` would not do: stores limit its size, and Virtuoso
reads some literals differently in an update than in an upload, so that they silently stay. Neither would `ADD` and
`MOVE`: on Jena's TDB2 they lose triples.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import polars as pl

from quadflow.core.messages import count
from quadflow.core.progress import Progress
from quadflow.errors import QuadflowError, TransientError
from quadflow.remote.graph_store import GraphStore, TooLargeForStoreError, measure_triples
from quadflow.remote.ownership import Measure
from quadflow.remote.payload import Payload, payload, verbatim_hashes
from quadflow.remote.retries import RetryPolicy

UPLOAD_BYTES = 8 << 20
_BLANKS = "FILTER(isBlank(?s) || isBlank(?o))"
_EMPTY = Measure(0, 0)


class MismatchError(TransientError):
    """The store does not hold what it was sent."""


@dataclass(frozen=True)
class Patch:
    """Take `removed` out of a graph, and with `renews_blanks` all triples with blank nodes; then put `added` in."""

    removed: pl.DataFrame
    added: pl.DataFrame
    renews_blanks: bool
    # The real change. The frames may also hold unchanged triples that have to be taken out and put in again.
    new_triples: int
    gone_triples: int


def staging_graphs(token: str) -> tuple[str, str]:
    return f"<urn:quadflow:staging:{token}:added>", f"<urn:quadflow:staging:{token}:removed>"


class GraphWriter:
    """Each method returns what the graph holds afterwards.

    An update does nothing once its staging graphs are gone, so a newer run stops an older one by dropping them.
    """

    def __init__(
        self, store: GraphStore, token: str, checksums: bool, announce: Callable[[str], None], progress: Progress
    ) -> None:
        """`announce` is told of a graph just before readers can see it change."""
        self._store, self._checksums, self._announce, self._progress = store, checksums, announce, progress
        self._added, self._removed = staging_graphs(token)
        self._most_bytes = store.options.max_request_bytes
        self._has_leftovers = False

    def replace(self, graph: str, triples: Payload, before: Measure, *, is_first: bool) -> Measure:
        """With `is_first`, the graph has had nothing whole in it that readers could rely on."""
        store, most_swapped = self._store, self._store.product.most_swapped
        if is_first and most_swapped is not None and triples.triples > most_swapped:
            self._progress.note(f"{graph} is incomplete until its last batch: this store cannot swap in so much.")
            self._announce(graph)
            if before.triples:
                store.drop(graph)
            return self._fill_empty(graph, triples)
        fits_one_request = self._most_bytes is None or triples.size <= self._most_bytes
        goes_in_batches = is_first and store.speaks_sparql and triples.size > UPLOAD_BYTES
        if store.product.has_atomic_put and fits_one_request and not goes_in_batches:
            with suppress(TooLargeForStoreError):
                self._announce(graph)
                store.put(graph, triples.whole(), triples.size)
                if not store.speaks_sparql:
                    return self._read_back(graph, triples)
                after = self._measure(graph)
                # Other figures may mean that the store infers triples, or that it ignored the request.
                # Sending them again, into an empty staging graph, shows which.
                seems_ignored = after == before and bool(after.checksum)
                if triples.fewest <= after.triples <= triples.triples and not seems_ignored:
                    return after
        if not store.speaks_sparql:
            return self._replace_in_place(graph, triples)
        if not triples.triples:
            return self.drop(graph)
        staged = self._stage(self._added, triples)
        self._announce(graph)
        if store.product.can_move:
            store.update(f"MOVE {self._added} TO {graph}")
        else:
            clear = _delete(graph, if_staged=self._added)
            store.update(clear, _insert(graph, self._added), f"DROP SILENT GRAPH {self._added}")
        return self._settled(graph, staged)

    def patch(self, graph: str, patch: Patch, before: Measure) -> Measure:
        with payload([patch.removed]) as old, payload([patch.added]) as new:
            removed, added = self._stage(self._removed, old), self._stage(self._added, new)
        if removed.triples > old.triples or added.triples > new.triples:
            raise MismatchError("The store infers triples, and removing those might take stated ones along.")
        operations, blanks = [], _EMPTY
        if old.triples:
            operations.append(f"DELETE {{ {_triples_in(graph)} }} WHERE {{ {_triples_in(self._removed)} }}")
        if patch.renews_blanks:
            blanks = self._store.measure([graph], checksums=self._checksums, only=_BLANKS)[graph]
            operations.append(_delete(graph, only=_BLANKS, if_staged=self._added if new.triples else None))
        if new.triples:
            operations.append(_insert(graph, self._added))
        self._announce(graph)
        self._store.update(*operations, *(f"DROP SILENT GRAPH {staged}" for staged in (self._added, self._removed)))
        return self._settled(graph, before + added - removed - blanks)

    def drop(self, graph: str) -> Measure:
        self._announce(graph)
        self._store.drop(graph)
        return self._settled(graph, _EMPTY)

    def tidy(self) -> None:
        """Drop what a failure left in the staging graphs."""
        if self._has_leftovers:
            self._store.drop(self._added, self._removed)
            self._has_leftovers = False

    def _replace_in_place(self, graph: str, triples: Payload) -> Measure:
        self._progress.note(f"{graph} is incomplete until its last batch: the connection names no product to swap in.")
        self._announce(graph)
        self._fill(graph, triples, replacing=True)
        return self._read_back(graph, triples)

    def _read_back(self, graph: str, sent: Payload) -> Measure:
        found, hashes = _EMPTY, pl.Series(dtype=pl.UInt64)
        for frame in self._store.triples(graph):
            found += measure_triples([frame])
            hashes.append(verbatim_hashes(frame))
        _verify_count(found, sent, may_infer=self._store.options.infers)
        if missing := int((~sent.verbatim_hashes.is_in(hashes.implode())).sum()):
            raise MismatchError(f"After the upload, {graph} lacks {missing:,} of the triples that it was sent.")
        return found

    def _stage(self, staging: str, triples: Payload) -> Measure:
        if not triples.triples:
            return _EMPTY
        self._has_leftovers = True
        return self._fill_empty(staging, triples)

    def _fill_empty(self, graph: str, triples: Payload) -> Measure:
        self._fill(graph, triples, replacing=False)
        found, product = self._measure(graph), self._store.product
        # The graph was empty, so any more than was sent is inferred, or else a duplicate from a request that came late.
        surplus_is_duplicates = product.keeps_duplicates and bool(product.without_inference)
        _verify_count(found, triples, may_infer=not surplus_is_duplicates)
        return found

    def _fill(self, graph: str, triples: Payload, *, replacing: bool) -> None:
        """After a request that may have arrived and cannot be repeated, the graph is filled again from nothing."""
        has_begun = False

        def attempt() -> None:
            nonlocal has_begun
            if has_begun and not replacing:
                self._store.drop(graph)
            has_begun = True
            self._upload(graph, triples, replacing)

        RetryPolicy().call(attempt, can_repeat=self._store.product.keeps_duplicates or triples.has_blanks)

    def _upload(self, graph: str, triples: Payload, replacing: bool) -> None:
        position = 0
        with self._progress.bar("Sending", triples.size) as advance:
            while position < triples.size:
                upload = triples.upload_at(position, min(self._most_bytes or UPLOAD_BYTES, UPLOAD_BYTES))
                size = len(upload.ntriples)
                try:
                    if replacing and not position:
                        self._store.put(graph, upload.ntriples, size)
                    else:
                        in_bulk = size > UPLOAD_BYTES // 2
                        self._store.post(graph, upload.ntriples, has_blanks=upload.has_blanks, in_bulk=in_bulk)
                except TooLargeForStoreError as error:
                    if triples.upload_at(position, 1) == upload:
                        what = "triples that blank nodes join" if upload.has_blanks else "one triple"
                        raise QuadflowError(f"{error} It cannot be split, as it holds {what}.") from None
                    self._most_bytes = size // 2
                    continue
                position += size
                advance(size)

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
            wrong = "not the right ones" if found[graph].triples == expected.triples else f"not {expected.triples:,}"
            raise MismatchError(f"After the update, {graph} holds {holds}, but {wrong}.")
        return found[graph]


def _triples_in(graph: str) -> str:
    return f"GRAPH {graph} {{ ?s ?p ?o }}"


def _insert(graph: str, staging: str) -> str:
    return f"INSERT {{ {_triples_in(graph)} }} WHERE {{ {_triples_in(staging)} }}"


def _delete(graph: str, *, only: str = "", if_staged: str | None) -> str:
    """Deletes the triples that pass the filter `only`, provided that the graph `if_staged` still holds something."""
    condition = f"{{ SELECT ?a {{ GRAPH {if_staged} {{ ?a ?b ?c }} }} LIMIT 1 }}" if if_staged else ""
    return f"DELETE {{ {_triples_in(graph)} }} WHERE {{ {condition} {_triples_in(graph)} {only} }}"


def _verify_count(found: Measure, sent: Payload, *, may_infer: bool) -> None:
    if found.triples < sent.fewest:
        raise MismatchError(f"The store was sent {count(sent.triples, 'triple')}, but shows only {found.triples:,}.")
    if found.triples > sent.triples and not may_infer:
        raise MismatchError(
            f"The store was sent {count(sent.triples, 'triple')}, but shows {found.triples:,}. "
            'If it infers triples, add "infers": true to the extra of its connection.'
        )
