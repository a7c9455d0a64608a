"""Calling generators, over HTTP or in this process."""

import json
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Collection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit, urlunsplit

import polars as pl
import requests
import urllib3

from quadflow.core.connections import Connections
from quadflow.core.messages import listing, suggest
from quadflow.core.redaction import MASK, is_secret_name, masked, remember_address
from quadflow.core.user_code import load_function
from quadflow.errors import DataError, TransientError, UsageError
from quadflow.generators.functions import PythonGenerator
from quadflow.generators.spec import GeneratorSpec
from quadflow.records.headers import fold
from quadflow.remote import http
from quadflow.remote.pace import Pace
from quadflow.remote.retries import LONGEST_PAUSE_SECONDS, BusyError, RetryPolicy, status_error
from quadflow.semtk import envelopes, protocol
from quadflow.semtk.envelopes import FailedCall
from quadflow.semtk.nodegroups.model import Nodegroup
from quadflow.semtk.nodegroups.reading import NodegroupStore, is_path, read_nodegroup
from quadflow.semtk.protocol import Tables

MOST_ANSWER_BYTES = 1 << 30
_SHORTEST_SECRET = 8  # A shorter one may stand in the data by chance.


class Generator(ABC):
    """A service or a function, ready to be called from several threads. Its errors name it."""

    def __init__(self, spec: GeneratorSpec, pace: Pace) -> None:
        self.spec = spec
        self._pace = pace
        self._secrets: list[str] = []

    def __call__(self, tables: Tables, columns: Collection[str] = ()) -> pl.DataFrame:
        """The generator's answer. It must have `columns`, in any letter case, or else those under `returns`."""
        try:
            table = self._generate(tables)
        except FailedCall as error:
            raise FailedCall(
                f"The generator {self.spec.label} failed: {masked(str(error)).removesuffix('.')}."
            ) from error.__cause__
        except DataError as error:
            raise DataError(f"The generator {self.spec.label} gave a bad answer: {error}.") from None
        wanted = columns if self.spec.returns is None else self.spec.returns
        if not table.width:  # No rows, and so no columns either.
            return pl.DataFrame(schema=dict.fromkeys(wanted, pl.String))
        if lacking := [name for name in wanted if fold(name) not in map(fold, table.columns)]:
            names = listing(map(repr, lacking))
            raise DataError(
                f"The generator {self.spec.label} returned no column {names}.{suggest(lacking[0], table.columns)}"
            )
        return self._without_secrets(table, columns)

    def _without_secrets(self, table: pl.DataFrame, used: Collection[str]) -> pl.DataFrame:
        """An answer is stored, and a service may quote its caller's login in it, as in an address of its next page."""
        quoting = [column for column in table if self._secrets and column.str.contains_any(self._secrets).any()]
        for column in quoting:
            if fold(column.name) in map(fold, used):
                raise DataError(
                    f"The generator {self.spec.label} returned its own login in the column {column.name!r}."
                )
        return table.with_columns(column.str.replace_many(self._secrets, [MASK]) for column in quoting)

    def nodegroup(self, reference: str, store: NodegroupStore) -> Nodegroup:
        """The generator's own nodegroup of that id, or else the store's. A path names a file of the project."""
        if not is_path(reference) and (document := self._own_nodegroup(reference)) is not None:
            return read_nodegroup(document, f"the nodegroup {reference}")
        try:
            return store.get(reference)
        except DataError as error:
            if is_path(reference) or store.file(reference):
                raise
            raise DataError(f"The generator {self.spec.label} does not serve it, and {error}") from None

    @abstractmethod
    def _generate(self, tables: Tables) -> pl.DataFrame: ...

    @abstractmethod
    def _own_nodegroup(self, nodegroup_id: str) -> Any: ...


def open_generator(spec: GeneratorSpec, project: Path, connections: Connections, pace: Pace | None = None) -> Generator:
    return _Function(spec, pace or Pace(), project) if spec.python else _Service(spec, pace or Pace(), connections)


def service_url(spec: GeneratorSpec, connections: Connections) -> str:
    """The whole address of a generator that is a service."""
    url = spec.url or ""
    if not spec.connection:
        return url
    connection = connections(spec.connection)
    if "://" not in url:
        return f"{http.base_url(connection).rstrip('/')}/{url.lstrip('/')}"
    if connection.host and http.origin_of(http.base_url(connection)) != http.origin_of(url):
        raise UsageError(f"The connection {spec.connection!r} is for another host than {spec.label}.")
    return url


class _Function(Generator):
    def __init__(self, spec: GeneratorSpec, pace: Pace, project: Path) -> None:
        super().__init__(spec, pace)
        self._function = PythonGenerator(*load_function(spec.python or "", project))

    def _generate(self, tables: Tables) -> pl.DataFrame:
        self._pace.wait()
        return self._function.generate(tables)

    def _own_nodegroup(self, nodegroup_id: str) -> Any:
        return self._function.nodegroup(nodegroup_id)


class _Service(Generator):
    def __init__(self, spec: GeneratorSpec, pace: Pace, connections: Connections) -> None:
        super().__init__(spec, pace)
        self._connection = connections(spec.connection) if spec.connection else None
        self._url = service_url(spec, connections)
        self._threads = threading.local()
        self._timeout = spec.timeout
        if "timeout" not in spec.model_fields_set:
            self._timeout = http.HttpOptions.of(self._connection).timeout or spec.timeout
        if self._connection:
            secrets = [text for name, text in self._connection.headers.items() if is_secret_name(name)]
            secrets.append(self._connection.password or "")
            self._secrets = [secret for secret in secrets if len(secret) >= _SHORTEST_SECRET]
        remember_address(self._url)  # It may come from one of SemTK's files, and not from the spec's text.

    def _generate(self, tables: Tables) -> pl.DataFrame:
        envelope = self._post(self._url, protocol.request_body(tables))
        return protocol.read_answer(envelope)

    def _own_nodegroup(self, nodegroup_id: str) -> Any:
        parts = urlsplit(self._url)
        url = urlunsplit((*parts[:2], "/".join([*parts.path.split("/")[:2], "getNodegroup"]), "", ""))
        try:
            return envelopes.opened(self._post(url, {"id": nodegroup_id}, (404, 405)), "simpleresults", "sgjson")
        except FailedCall:
            return None

    def _post(self, url: str, body: dict[str, str], absent: tuple[int, ...] = ()) -> Any:
        """The JSON that the service answers, or None for a status in `absent`."""

        def attempt() -> Any:
            try:
                return self._attempt(url, body, absent)
            except BusyError as busy:
                if busy.seconds <= LONGEST_PAUSE_SECONDS:
                    self._pace.hold(busy.seconds)
                raise

        # Generators change nothing, so a call can be repeated.
        return RetryPolicy(self.spec.retries).call(attempt, sleep=time.sleep)

    def _attempt(self, url: str, body: dict[str, str], absent: tuple[int, ...]) -> Any:
        if not hasattr(self._threads, "client"):
            self._threads.client = http.HttpClient(self._connection, retries=0)
        self._pace.wait()
        call, deadline = f"POST {http.redact(url)}", time.monotonic() + self._timeout
        # Every status is read here, so that an error page is held to the deadline too.
        response = self._threads.client.request(
            "POST", url, json=body, timeout=self._timeout, stream=True, allow=tuple(range(300, 600))
        )
        with response:
            content = _content(response, call, deadline)
        status = response.status_code
        if status in absent:
            return None
        if status >= 300:
            message = f"{call} answered {status} {masked(response.reason or '')}. {http.quoted_page(content)}"
            raise status_error(message.strip(), status, response.headers)
        if status == 206 or any("next" in relation.split() for relation in response.links):
            raise DataError("it is only a part or a page of the whole. Send fewer rows in one call, as `row_wise` does")
        try:
            return json.loads(content)
        except (ValueError, RecursionError):
            raise TransientError(
                f"{call} answered with something that is not JSON: {http.quoted_page(content)}"
            ) from None


def _content(response: requests.Response, call: str, deadline: float) -> bytes:
    """A response's body. The timeout of requests is for each read, and would let a service trickle for ever."""
    content = bytearray()
    try:
        while chunk := response.raw.read1(1 << 20, decode_content=True):
            content += chunk
            if time.monotonic() > deadline:
                raise TransientError(f"{call} failed: it timed out.")
            if len(content) > MOST_ANSWER_BYTES:
                raise DataError(f"it is larger than {MOST_ANSWER_BYTES >> 20:,} MB, the limit for one call")
    except urllib3.exceptions.HTTPError as error:
        raise http.failure(call, requests.ConnectionError(error)) from None
    return bytes(content)
