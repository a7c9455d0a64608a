"""The SPARQL 1.1 Graph Store Protocol."""

from pathlib import Path
from typing import Any

import pyoxigraph

from quadflow.connections import Connection
from quadflow.errors import QuadflowError
from quadflow.remote.http import HttpClient, base_url, redact

_N_TRIPLES = "application/n-triples"


class GraphStore:
    """The store at a connection's address, which is that of its Graph Store endpoint."""

    def __init__(self, connection: Connection) -> None:
        self._http = HttpClient(connection)
        self._url = base_url(connection)
        self.address = redact(self._url)

    def is_empty(self, graph: str) -> bool:
        accept = {"Accept": f"{_N_TRIPLES}, text/turtle;q=0.9"}
        answer = self._http.request(
            "GET", self._url, params={"graph": graph}, headers=accept, stream=True, allow=(404,)
        )
        with answer:
            if answer.status_code == 404:
                return True
            body: Any = answer.raw
            body.decode_content = True
            try:
                return next(pyoxigraph.parse(body, pyoxigraph.RdfFormat.TURTLE, lenient=True), None) is None
            except SyntaxError:
                raise QuadflowError(f"{self.address} does not answer as a Graph Store endpoint does.") from None

    def replace(self, graph: str, ntriples: Path) -> None:
        with ntriples.open("rb") as body:
            content = body if ntriples.stat().st_size else b""
            self._http.request(
                "PUT", self._url, params={"graph": graph}, headers={"Content-Type": _N_TRIPLES}, data=content
            )
