"""What the web server has its workers do. Arguments and results are plain data, so that they can be pickled."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from pyoxigraph import RdfFormat

from quadflow.core.connections import Connection, undefined
from quadflow.errors import DataError
from quadflow.federation.answering import FederatedQuery, Federation
from quadflow.federation.planner.analysis import Analysis, analyse
from quadflow.federation.planner.graph import QueryGraph
from quadflow.federation.report import Inquiry, QueryReport
from quadflow.federation.things import interfaces
from quadflow.federation.things.files import DescriptionError
from quadflow.federation.things.library import ThingsView
from quadflow.query.request import QueryRequest
from quadflow.sparql.algebra import Query, Triple, Variable


@dataclass(frozen=True)
class KnownConnections:
    """The connections that the web server has looked up, since a worker cannot reach Airflow's."""

    by_id: dict[str, Connection]

    def __call__(self, conn_id: str) -> Connection:
        if conn_id not in self.by_id:
            raise undefined(conn_id)
        return replace(self.by_id[conn_id])  # Unpickling does not have its secrets masked, as making one does.


@dataclass(frozen=True)
class Served:
    report: QueryReport
    content: bytes = b""
    media_type: str | None = None  # None if the query was only explained.


def answer(federation: Federation, request: QueryRequest, user: str | None, partial: bool, explain: bool) -> Served:
    with _without_causes():
        result, report = federation.ask(FederatedQuery(request.parsed(), user, partial, explain))
    if result is None:
        return Served(report)
    content = io.BytesIO()
    media_type = request.write(result, content)
    return Served(report, content.getvalue(), media_type)


def ted(federation: Federation, user: str | None, request: QueryRequest, only: list[str] | None) -> bytes:
    analysis = analyse(request.parsed())
    return interfaces.document(interfaces.ted(analysis, _view(federation, user, analysis, only)), RdfFormat.JSON_LD)


def plan(federation: Federation, user: str | None, request: QueryRequest) -> bytes | None:
    analysis = analyse(request.parsed())
    triples = interfaces.plan(analysis, _view(federation, user, analysis))
    return interfaces.document(triples, RdfFormat.TURTLE) if triples else None


def resource(federation: Federation, user: str | None, iri: str) -> bytes | None:
    analysis = analyse(Query("SELECT", Triple(f"<{iri}>", Variable("p"), Variable("o"))))
    triples = interfaces.resource(iri, _view(federation, user, analysis))
    return interfaces.document(triples, RdfFormat.JSON_LD) if triples else None


def _view(federation: Federation, user: str | None, analysis: Analysis, only: list[str] | None = None) -> ThingsView:
    with _without_causes():
        return federation.things(user, Inquiry(federation.spec.deadline)).view(analysis, QueryGraph(), (), only)


@contextmanager
def _without_causes() -> Iterator[None]:
    """Why a description cannot be read may name a thing that is not the caller's."""
    try:
        yield
    except DescriptionError:
        raise DataError("A description of this federation cannot be read. `quadflow check` says which.") from None
