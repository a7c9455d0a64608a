"""The LATC console, and the metadata store (MDS)."""

import json
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import quote, urlsplit

import msgspec
import requests

from quadflow.core.connections import Connections
from quadflow.core.redaction import remember
from quadflow.errors import DataError, QuadflowError
from quadflow.kinds.latc.spec import FRONT_PAGE_ERRORS
from quadflow.remote.hosts import AllowedHosts
from quadflow.remote.http import HttpClient, base_url, failure, redact
from quadflow.remote.retries import RETRIES
from quadflow.specs.document import MOST_SPEC_BYTES

MOST_REFERENCE_BYTES = 64 << 20
_SECONDS = 60


class ConsoleTask(msgspec.Struct):
    identifier: str | int
    title: str = ""
    author: str | None = None
    created: str | None = None
    modified: str | None = None
    executable: bool = True


class _TaskList(msgspec.Struct):
    task: list[ConsoleTask] | ConsoleTask = []


@dataclass
class _KeyedService:
    url: str
    key: str = field(repr=False)
    other_hosts: tuple[str, ...] = ()  # Where it may redirect to, beside its own host.

    @classmethod
    def at(
        cls, conn_id: str | None, connections: Connections, url: str | None, key: str, other_hosts: tuple[str, ...] = ()
    ) -> Self | None:
        if conn_id:
            connection = connections(conn_id)
            url, key = base_url(connection).rstrip("/"), connection.password or key
        remember(key)
        return cls(url, key, other_hosts) if url else None

    def _request(self, method: str, path: str, retries: int = RETRIES, **options: Any) -> requests.Response:
        address = urlsplit(self.url)
        # Without a port in the address, its host may also move from http to https.
        hosts = AllowedHosts([address.netloc, *self.other_hosts])
        client = HttpClient(retries=retries, read_seconds=_SECONDS, hosts=hosts)
        return client.request(method, self.url + path, **options)


class LatcConsole(_KeyedService):
    def probe(self) -> None:
        """Raises unless the console answers."""
        self._request("GET", "", retries=0, allow=FRONT_PAGE_ERRORS)

    def tasks(self) -> list[ConsoleTask]:
        try:
            found = msgspec.json.decode(self._request("GET", "/api/tasks").content, type=_TaskList, strict=False).task
        except msgspec.DecodeError as error:
            raise QuadflowError(f"{redact(self.url)} did not send a list of tasks: {error}.") from None
        return [task for task in (found if isinstance(found, list) else [found]) if task.executable]

    def address_of(self, task: ConsoleTask) -> str:
        return f"{redact(self.url)}{_path(task)}/configuration"

    def specification(self, task: ConsoleTask) -> bytes:
        return self._download(f"{_path(task)}/configuration", MOST_SPEC_BYTES)

    def reference(self, task: ConsoleTask, name: str) -> bytes:
        """The `positive` or `negative` links, as N-Triples. Empty if the task has none."""
        return self._download(f"{_path(task)}/tripleset/{name}", MOST_REFERENCE_BYTES, allow=(404,))

    def notify(self, task: ConsoleTask, message: str, size: int, location: str, duration: str) -> None:
        severity = "warn" if size < 0 else "info"
        data = {"size": size, "location": location, "executetime": duration}
        form = {"api_key": self.key, "message": message, "severity": severity, "data": json.dumps(data)}
        self._request("POST", f"{_path(task)}/notifications", data=form)

    def _download(self, path: str, most: int, allow: tuple[int, ...] = ()) -> bytes:
        content = bytearray()
        with self._request("GET", path, stream=True, allow=allow) as response:
            if not response.ok:
                return b""
            try:
                for chunk in response.iter_content(1 << 16):
                    content += chunk
                    if len(content) > most:
                        raise DataError(f"The console's {path} is larger than {most >> 20} MB, which is the limit.")
            except requests.RequestException as error:
                raise failure(f"GET {redact(self.url + path)}", error) from None
        return bytes(content)


class Mds(_KeyedService):
    def register(self, graph: str, void: bytes) -> None:
        """The description goes along, so that the store need not be able to reach the results' address."""
        parameters = {"apiKey": self.key, "graph": graph}
        self._request("PUT", "", params=parameters, data=void, headers={"Content-Type": "text/turtle"})


def _path(task: ConsoleTask) -> str:
    return f"/api/task/{quote(str(task.identifier), safe='')}"
