"""Writing and measuring a store's graphs by the SPARQL 1.1 protocols. Graphs are named as terms, in angle brackets."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import IO, Any

import polars as pl
import pyoxigraph
import urllib3
from pyoxigraph import RdfFormat

from quadflow.core.connections import Connection
from quadflow.core.hashing import stable_hash
from quadflow.errors import QuadflowError, TransientError
from quadflow.remote.http import CONNECT_SECONDS, HttpClient, redact
from quadflow.remote.ownership import Measure
from quadflow.remote.stores import Store

_N_TRIPLES = "application/n-triples"
_GRAPHS_A_QUERY = 25
_BATCH_TRIPLES = 250_000
TRIPLES_A_TIMEOUT = 500_000
_INTEGER = "<http://www.w3.org/2001/XMLSchema#integer>"
# A number for each triple as the store spells it. Blank nodes count for nothing, because their labels do not last.
_TEXT = (
    'CONCAT(IF(isBlank(?s), "", STR(?s)), " ", STR(?p), " ", IF(isBlank(?o), "", STR(?o)), '
    'IF(isLiteral(?o), LANG(?o), "<>"))'
)
_NUMBER = f'{_INTEGER}(CONCAT("0", SUBSTR(REPLACE(MD5({_TEXT}), "[a-f]", ""), 1, 6)))'


class TooLargeForStoreError(QuadflowError):
    """The store, or a proxy before it, refuses a request for its size."""


class GraphStore:
    """The client of one store."""

    def __init__(self, connection: Connection) -> None:
        self._store = store = Store.of(connection)
        self._http = HttpClient(store.connection, read_seconds=store.options.timeout)
        self.address = redact(store.graph_store_url)
        self.options = store.options
        self.product = store.product
        self.speaks_sparql = store.update_url is not None
        self.sent_bytes = 0
        self._whole_graph_timeout = (CONNECT_SECONDS, store.options.timeout)

    def expect(self, triples: int) -> None:
        """Wait longer for the requests whose work grows with a graph, if graphs may be as large as this."""
        self._whole_graph_timeout = (CONNECT_SECONDS, self.options.timeout * max(triples / TRIPLES_A_TIMEOUT, 1))

    def put(self, graph: str, ntriples: bytes | IO[bytes], size: int) -> None:
        body, timeout = ntriples if size else b"", self._whole_graph_timeout
        self._upload("PUT", body, size, params=self._naming(graph), can_repeat=True, timeout=timeout)

    def post(self, graph: str, ntriples: bytes, *, has_blanks: bool, in_bulk: bool = False) -> None:
        """Add triples. A request that may have arrived is not repeated if that could add them twice."""
        can_repeat = not has_blanks and not self.product.keeps_duplicates
        params = self._naming(graph) | (self.product.bulk_parameters if in_bulk else {})
        self._upload("POST", ntriples, len(ntriples), params=params, can_repeat=can_repeat)

    def drop(self, *graphs: str) -> None:
        if self.speaks_sparql:
            self.update(*(f"DROP SILENT GRAPH {graph}" for graph in graphs), can_repeat=True)
        else:
            for graph in graphs:
                self._http.request("DELETE", self._store.graph_store_url, params=self._naming(graph), allow=(404,))

    def update(self, *operations: str, can_repeat: bool = False) -> None:
        """One request, which stores with transactions apply as a whole or not at all."""
        assert self._store.update_url
        form = {"update": " ;\n".join(operations), **self._store.product.without_inference}
        timeout = self._whole_graph_timeout
        self._http.request("POST", self._store.update_url, data=form, can_repeat=can_repeat, timeout=timeout)
        self.sent_bytes += len(form["update"])

    def measure(self, graphs: Iterable[str], *, checksums: bool, only: str = "") -> dict[str, Measure]:
        """What each graph holds, or its triples that pass the SPARQL filter `only`. Without SPARQL it is downloaded."""
        pending = list(graphs)
        if not self.speaks_sparql:
            return {graph: measure_triples(self.triples(graph)) for graph in pending}
        found: dict[str, Measure] = {}
        while pending:
            asked, pending = pending[:_GRAPHS_A_QUERY], pending[_GRAPHS_A_QUERY:]
            found |= self._measure_some(asked, checksums, only)
            # Each graph has a row, so those that a cap on rows cut off are known.
            pending += [graph for graph in asked if graph not in found]
        return found

    def triples(self, graph: str) -> Iterator[pl.DataFrame]:
        """A whole graph as the store spells it, in the columns s, p and o."""
        received = 0
        for frame in self._download(graph):
            received += frame.height
            yield frame
        if self.speaks_sparql and received < (held := self.measure([graph], checksums=False)[graph].triples):
            raise QuadflowError(
                f"{self.address} sent {received:,} of the {held:,} triples in {graph}. "
                "Raise the store's limit on results, which in Virtuoso is ResultSetMaxRows."
            )

    def _download(self, graph: str) -> Iterator[pl.DataFrame]:
        accept = {"Accept": f"{_N_TRIPLES}, text/turtle;q=0.9"}
        url = self._store.graph_store_url
        with self._http.request(
            "GET", url, params=self._naming(graph), headers=accept, stream=True, allow=(404,)
        ) as answer:
            if answer.status_code == 404:
                return
            body: Any = answer.raw
            body.decode_content, body.auto_close = True, False
            parser = pyoxigraph.parse(body, RdfFormat.TURTLE, lenient=True)
            try:
                while ntriples := pyoxigraph.serialize(islice(parser, _BATCH_TRIPLES), format=RdfFormat.N_TRIPLES):
                    terms = pl.read_lines(ntriples).to_series().str.strip_suffix(" .").str.splitn(" ", 3)
                    yield terms.struct.rename_fields(["s", "p", "o"]).struct.unnest()
            except SyntaxError:
                raise QuadflowError(f"{self.address} does not answer as a Graph Store endpoint does.") from None
            except urllib3.exceptions.HTTPError:
                raise TransientError(f"GET {self.address} failed: the answer broke off.") from None

    def _measure_some(self, graphs: list[str], checksums: bool, only: str) -> dict[str, Measure]:
        assert self._store.query_url
        total = f"(SUM({_NUMBER}) AS ?sum)" if checksums else ""
        parts = (
            f"{{ {{ SELECT (COUNT(*) AS ?n) {total} {{ GRAPH {graph} {{ ?s ?p ?o {only} }} }} }} BIND({index} AS ?i) }}"
            for index, graph in enumerate(graphs)
        )
        form = {"query": f"SELECT * {{ {' UNION '.join(parts)} }}", **self._store.product.without_inference}
        accept = {"Accept": "application/sparql-results+json"}
        url, timeout = self._store.query_url, self._whole_graph_timeout
        answer = self._http.request("POST", url, data=form, headers=accept, is_query=True, timeout=timeout)
        try:
            bindings = answer.json()["results"]["bindings"]
            rows = [{key: int(cell["value"]) for key, cell in row.items()} for row in bindings]
            found = {graphs[row["i"]]: Measure(row["n"], row.get("sum") if row["n"] else 0) for row in rows}
        except (ValueError, LookupError, TypeError):
            found = {}
        if not found:
            raise QuadflowError(f"{redact(self._store.query_url)} does not answer as a SPARQL endpoint does.")
        return found

    def _naming(self, graph: str) -> dict[str, str]:
        name, form = self._store.product.graph_parameter
        return {name: form.format(graph[1:-1])}

    def _upload(self, method: str, body: bytes | IO[bytes], size: int, **options: Any) -> None:
        url, headers = self._store.graph_store_url, {"Content-Type": _N_TRIPLES}
        answer = self._http.request(method, url, headers=headers, data=body, allow=(413,), **options)
        if answer.status_code == 413:
            raise TooLargeForStoreError(
                f"{method} {self.address} answered 413: a request of {size:,} bytes is too large."
            )
        self.sent_bytes += size


def measure_triples(frames: Iterable[pl.DataFrame]) -> Measure:
    """The measure of a downloaded graph, for a store that cannot be asked for one."""
    triples = checksum = 0
    for frame in frames:
        numbers = frame.select(stable_hash(*(pl.col(c).str.replace(r"\A_:.*", "") for c in "spo")) % 1_000_000)
        triples, checksum = triples + frame.height, checksum + int(numbers.to_series().sum())
    return Measure(triples, checksum)
