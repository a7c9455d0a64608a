"""SELECT queries to remote SPARQL endpoints, with results that are whole or an error."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import msgspec
import polars as pl
import requests
from pyoxigraph import QueryResultsFormat, QuerySolutions, parse_query_results
from SPARQLWrapper import GET, JSON, POST, SPARQLWrapper

from quadflow.core.connections import Connection
from quadflow.core.messages import count
from quadflow.core.progress import Advance, unwatched
from quadflow.errors import QuadflowError, TransientError
from quadflow.remote.http import LONGEST_PAUSE_SECONDS, READ_SECONDS, HttpClient, redact, retry_after

_LONGEST_GET = 1500


class OutOfTime(QuadflowError):
    """An endpoint's deadline has passed."""


class _Term(msgspec.Struct):
    value: str | int | float


class _Bindings(msgspec.Struct):
    bindings: list[dict[str, _Term]]


class _Results(msgspec.Struct):
    results: _Bindings


class _Request(SPARQLWrapper):  # type: ignore[misc,unused-ignore]
    """SPARQLWrapper words the request. Its own transport would hand a login on to wherever it is redirected."""

    def send(self, client: HttpClient, **options: Any) -> requests.Response:
        request = self._createRequest()
        headers = {key: value for key, value in request.header_items() if key.lower() != "user-agent"}
        return client.request(request.get_method(), request.full_url, data=request.data, headers=headers, **options)


@dataclass
class Endpoint:
    url: str = field(repr=False)
    connection: Connection | None = None
    graph: str | None = None
    page_size: int = 10_000
    pause_seconds: float = 0
    retries: int = 3
    retry_seconds: float = 1
    deadline: float = math.inf  # By `time.monotonic`.

    def __post_init__(self) -> None:
        left = max(self.deadline - time.monotonic(), 0.001)
        self._client = HttpClient(self.connection, retries=0, read_seconds=min(READ_SECONDS, left))

    def __str__(self) -> str:
        return redact(self.url)

    def probe(self) -> None:
        """Raises unless the endpoint answers a query."""
        self.select("SELECT ?s WHERE { ?s ?p ?o } LIMIT 1", ["s"])

    def count(self, pattern: str, variables: Sequence[str], prologue: str = "") -> int:
        """The number of distinct rows."""
        inner = f"SELECT DISTINCT {_listed(variables)} WHERE {{\n{pattern}\n}}"
        found = self.select(f"{prologue}SELECT (COUNT(*) AS ?rows) {self._from} WHERE {{ {inner} }}", ["rows"])["rows"]
        if len(found) != 1 or not (found[0] or "").isdecimal():
            raise QuadflowError(f"{self} did not answer a COUNT, so its results cannot be shown to be whole.")
        return int(found[0])

    def rows(
        self, pattern: str, variables: Sequence[str], prologue: str = "", advance: Advance = unwatched
    ) -> pl.DataFrame:
        """Every distinct row, as IRIs and lexical forms. `advance` is told each page's share of them."""
        total = self.count(pattern, variables, prologue)
        listed = _listed(variables)
        # Virtuoso sorts no more than 10,000 rows for an OFFSET, unless the sort is in a subquery.
        ordered = f"SELECT DISTINCT {listed} WHERE {{\n{pattern}\n}} ORDER BY {listed}"
        pages, received = [pl.DataFrame(schema=dict.fromkeys(variables, pl.String))], 0
        while received < total:
            # A short page may be the server's cap, so only the count says where the end is.
            window = f"LIMIT {self.page_size} OFFSET {received}"
            page = self.select(f"{prologue}SELECT {listed} {self._from} WHERE {{ {ordered} }} {window}", variables)
            if page.is_empty():
                break
            pages.append(page)
            received += page.height
            advance(page.height / total)
        rows = pl.concat(pages).unique()
        if rows.height != total:
            raise TransientError(
                f"{self} counted {count(total, 'row')} but sent {rows.height:,} distinct ones. "
                "It cuts results short, pages them unstably, or changed meanwhile."
            )
        return rows

    def select(self, query: str, variables: Sequence[str]) -> pl.DataFrame:
        """One query's rows. The server may have capped them."""
        for attempt in range(self.retries + 1):
            self._pause(self.pause_seconds)
            asked = 0.0
            try:
                response = self._send(query)
                if response.status_code in (429, 503):
                    asked = min(retry_after(response.headers), LONGEST_PAUSE_SECONDS)
                    raise TransientError(f"{self} answered {response.status_code} {response.reason}.")
                return self._frame(response, variables)
            except TransientError:
                self._pause(0)
                if attempt == self.retries:
                    raise
                self._pause(max(self.retry_seconds, asked))
        raise AssertionError("The last attempt returns or raises.")

    @property
    def _from(self) -> str:
        return f"FROM <{self.graph}>" if self.graph else ""

    def _pause(self, seconds: float) -> None:
        if time.monotonic() + seconds >= self.deadline:
            raise OutOfTime(f"{self} was not read within the time limit.")
        time.sleep(seconds)

    def _send(self, query: str) -> requests.Response:
        address = urlsplit(self.url)
        request = _Request(address._replace(query="", fragment="").geturl(), returnFormat=JSON)
        for name, value in parse_qsl(address.query):
            request.addParameter(name, value)
        request.setQuery(query)
        request.setMethod(GET if len(query) <= _LONGEST_GET else POST)
        return request.send(self._client, allow=(429, 503))

    def _frame(self, response: requests.Response, variables: Sequence[str]) -> pl.DataFrame:
        if response.headers.get("X-SQL-State") == "S1TAT" or response.status_code == 206:
            raise TransientError(f"{self} ran out of time and sent only part of a result.")
        media_type = response.headers.get("Content-Type", "").partition(";")[0]
        rows: list[Any]
        try:
            if "xml" in media_type:
                solutions = parse_query_results(response.content, QueryResultsFormat.XML)
                rows = list(solutions) if isinstance(solutions, QuerySolutions) else []
                terms = {name: [row[name] for row in rows] for name in variables}
            else:
                rows = msgspec.json.decode(response.content, type=_Results).results.bindings
                terms = {name: [row.get(name) for row in rows] for name in variables}
        except (msgspec.DecodeError, UnicodeError, SyntaxError):
            raise TransientError(
                f"{self} sent {media_type or 'something'} that is not a whole SPARQL result."
            ) from None
        columns = {name: [None if term is None else str(term.value) for term in terms[name]] for name in variables}
        return pl.DataFrame(columns, schema=dict.fromkeys(variables, pl.String))


def _listed(variables: Sequence[str]) -> str:
    return " ".join(f"?{name}" for name in variables)
