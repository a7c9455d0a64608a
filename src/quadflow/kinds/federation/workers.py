"""What the web server has its workers do. Arguments and results are plain data, so that they can be pickled."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from pyoxigraph import RdfFormat

from quadflow.core.connections import Connection, undefined
from quadflow.errors import DataError
from quadflow.federation.answering import Federation, Question, analysed
from quadflow.federation.report import Inquiry, Report
from quadflow.federation.things import interfaces
from quadflow.federation.things.files import DescriptionError
from quadflow.federation.things.library import ThingsView
from quadflow.query.evaluation import Query, write_answer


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
    report: Report
    content: bytes = b""
    media_type: str | None = None  # None if the query was only explained.


def answer(federation: Federation, question: Question) -> Served:
    with _discreetly():
        result, report = federation.ask(question)
    if result is None:
        return Served(report)
    content = io.BytesIO()
    media_type = write_answer(question.query, result, content)
    return Served(report, content.getvalue(), media_type)


def ted(federation: Federation, user: str | None, query: Query, only: list[str] | None) -> bytes:
    analysis = analysed(query)
    return interfaces.document(interfaces.ted(analysis, _view(federation, user, query, only)), RdfFormat.JSON_LD)


def plan(federation: Federation, user: str | None, query: Query) -> bytes | None:
    triples = interfaces.plan(analysed(query), _view(federation, user, query))
    return interfaces.document(triples, RdfFormat.TURTLE) if triples else None


def resource(federation: Federation, user: str | None, iri: str) -> bytes | None:
    triples = interfaces.resource(iri, _view(federation, user, Query(f"SELECT * {{ <{iri}> ?p ?o }}")))
    return interfaces.document(triples, RdfFormat.JSON_LD) if triples else None


def _view(federation: Federation, user: str | None, query: Query, only: list[str] | None = None) -> ThingsView:
    prologue = "".join(f"PREFIX {prefix}: <{namespace}>\n" for prefix, namespace in query.prefixes.items())
    with _discreetly():
        return federation.things(user, Inquiry(federation.spec.deadline)).view(prologue + query.text, only)


@contextmanager
def _discreetly() -> Iterator[None]:
    try:
        yield
    except DescriptionError:
        raise DataError("A description of this federation cannot be read. `quadflow check` says which.") from None
