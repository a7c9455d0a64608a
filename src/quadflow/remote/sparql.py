"""SELECT queries to remote SPARQL endpoints, with results that are whole or an error."""

import gzip
import math
import os
import ssl
import time
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http.client import HTTPException, InvalidURL
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import parse_qsl, urlencode, urlsplit

import msgspec
import polars as pl
import requests
from pyoxigraph import QueryResultsFormat, QuerySolutions, parse_query_results
from requests.structures import CaseInsensitiveDict
from SPARQLWrapper import JSON, SPARQLWrapper
from SPARQLWrapper.SPARQLExceptions import SPARQLWrapperException

from quadflow.core.connections import Connection
from quadflow.core.messages import count
from quadflow.core.progress import Advance, unwatched
from quadflow.core.redaction import masked, remember_address
from quadflow.errors import QuadflowError, TransientError
from quadflow.remote.hosts import AllowedHosts
from quadflow.remote.http import READ_SECONDS, HttpClient, HttpOptions, failure, quoted_page, redact
from quadflow.remote.retries import RETRIES, RetryPolicy, status_error

_LONGEST_GET = 2000  # Of the encoded query. Proxies cut off longer addresses.
_ACCEPT = "application/sparql-results+json, application/sparql-results+xml;q=0.8, application/json;q=0.5"


class OutOfTime(QuadflowError):
    """An endpoint's deadline has passed."""


class _Term(msgspec.Struct):
    value: str | int | float


class _Bindings(msgspec.Struct):
    bindings: list[dict[str, _Term]]


class _Results(msgspec.Struct):
    results: _Bindings


@dataclass(frozen=True)
class _Answer:
    status: int
    headers: Mapping[str, str]
    body: bytes


@dataclass
class RemoteEndpoint:
    url: str = field(repr=False)
    connection: Connection | None = None
    graph: str | None = None
    page_size: int = 10_000
    pause_seconds: float = 0  # Before each request.
    retries: int = RETRIES
    retry_seconds: float = 1  # Before the first retry.
    deadline: float = math.inf  # By `time.monotonic`.
    hosts: AllowedHosts | None = None

    def __post_init__(self) -> None:
        remember_address(self.url)
        self._client = HttpClient(self.connection, retries=0, hosts=self.hosts)
        self._read_seconds = HttpOptions.of(self.connection).timeout or READ_SECONDS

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

        def attempt() -> pl.DataFrame:
            self._pause(self.pause_seconds)
            return self._frame(self._send(query), variables)

        try:
            return RetryPolicy(self.retries, self.retry_seconds).call(attempt, sleep=self._pause)
        except TransientError:
            self._pause(0)  # A request that the deadline cut off is reported as that.
            raise

    @property
    def _from(self) -> str:
        return f"FROM <{self.graph}>" if self.graph else ""

    def _pause(self, seconds: float) -> None:
        if time.monotonic() + seconds >= self.deadline:
            raise OutOfTime(f"{self} was not read within the time limit.")
        time.sleep(seconds)

    def _send(self, query: str) -> _Answer:
        """Send a query through SPARQLWrapper, or through `HttpClient` where SPARQLWrapper's transport would go wrong.

        That transport takes a login along to any host that it is redirected to, checks no host, drops the body of a
        redirected POST, and does not know the certificates that requests is told to trust.
        """
        seconds = min(self._read_seconds, max(self.deadline - time.monotonic(), 0.001))
        form = {"query": query}
        is_short = len(urlencode(form)) <= _LONGEST_GET
        is_guarded = self.connection or self.hosts or "REQUESTS_CA_BUNDLE" in os.environ
        if is_short and not is_guarded and urlsplit(self.url).scheme in ("http", "https"):
            return self._ask_public(query, seconds)
        options: dict[str, Any] = {"params": form} if is_short else {"data": form}
        response = self._client.request(
            "GET" if is_short else "POST",
            self.url,
            is_query=True,
            headers={"Accept": _ACCEPT},
            timeout=seconds,
            **options,
        )
        return _Answer(response.status_code, response.headers, response.content)

    def _ask_public(self, query: str, seconds: float) -> _Answer:
        address, call = urlsplit(requests.utils.requote_uri(self.url)), f"GET {self}"
        wrapper = SPARQLWrapper(address._replace(query="", fragment="").geturl(), returnFormat=JSON, agent="quadflow")
        for name, value in parse_qsl(address.query, keep_blank_values=True):
            wrapper.addParameter(name, value)
        wrapper.addCustomHttpHeader("Accept-Encoding", "gzip")
        wrapper.setTimeout(math.ceil(seconds))
        wrapper.setQuery(query)
        try:
            with wrapper.query().response as response:
                answer = _Answer(response.status, CaseInsensitiveDict(response.headers.items()), response.read())
            is_packed = answer.headers.get("Content-Encoding") == "gzip"
            return replace(answer, body=gzip.decompress(answer.body)) if is_packed else answer
        except (SPARQLWrapperException, HTTPError) as error:
            raise _refusal(call, error) from None
        except (OSError, HTTPException, EOFError, ValueError, zlib.error) as error:
            raise failure(call, _as_requests_error(error)) from None

    def _frame(self, answer: _Answer, variables: Sequence[str]) -> pl.DataFrame:
        if answer.headers.get("X-SQL-State") == "S1TAT" or answer.status == 206:
            raise TransientError(f"{self} ran out of time and sent only part of a result.")
        media_type = answer.headers.get("Content-Type", "").partition(";")[0]
        rows: list[Any]
        try:
            if "xml" in media_type:
                solutions = parse_query_results(answer.body, QueryResultsFormat.XML)
                rows = list(solutions) if isinstance(solutions, QuerySolutions) else []
                terms = {name: [row[name] for row in rows] for name in variables}
            else:
                rows = msgspec.json.decode(answer.body, type=_Results).results.bindings
                terms = {name: [row.get(name) for row in rows] for name in variables}
        except (msgspec.DecodeError, UnicodeError, SyntaxError):
            raise TransientError(
                f"{self} sent {media_type or 'something'} that is not a whole SPARQL result."
            ) from None
        columns = {name: [None if term is None else str(term.value) for term in terms[name]] for name in variables}
        return pl.DataFrame(columns, schema=dict.fromkeys(variables, pl.String))


def _refusal(call: str, error: Exception) -> QuadflowError:
    """For some statuses SPARQLWrapper raises its own error in place of urllib's, and quotes the page in it."""
    answer = error if isinstance(error, HTTPError) else error.__context__
    assert isinstance(answer, HTTPError)
    headers, page = CaseInsensitiveDict(answer.headers.items()), b""
    with answer, suppress(OSError, HTTPException):
        if "Content-Encoding" not in headers:
            page = answer.read() if answer is error else str(error).partition("Response:\n")[2].encode()
    message = f"{call} answered {answer.code} {masked(answer.reason)}. {quoted_page(page)}"
    return status_error(message.strip(), answer.code, headers)


def _as_requests_error(error: Exception) -> requests.RequestException:
    cause = error.reason if isinstance(error, URLError) else error
    if isinstance(cause, ssl.SSLCertVerificationError):
        return requests.exceptions.SSLError()
    if isinstance(cause, ValueError | InvalidURL):
        return requests.exceptions.InvalidURL()
    return requests.Timeout() if isinstance(cause, TimeoutError) else requests.ConnectionError()


def _listed(variables: Sequence[str]) -> str:
    return " ".join(f"?{name}" for name in variables)
