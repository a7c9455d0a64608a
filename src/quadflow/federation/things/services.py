"""Asking a gateway for a user's neighbours, and a discovery service for the things that a query concerns."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import TypeVar

from pyoxigraph import RdfFormat

from quadflow.errors import DataError, QuadflowError
from quadflow.federation.planner.facts import Facts, Pattern, Scope
from quadflow.federation.planner.graph import QueryGraph
from quadflow.federation.report import Call, Run, failed
from quadflow.federation.things.addresses import Service, shown
from quadflow.federation.things.fetching import Fetcher, Request
from quadflow.federation.things.files import MOST_FILE_BYTES, read_rdf
from quadflow.federation.things.library import Library
from quadflow.federation.things.replies import json_of, messages_of

T = TypeVar("T")


def neighbours(gateway: Service, run: Run) -> set[str]:
    def read(content: bytes) -> set[str]:
        reply = json_of(content)
        messages = messages_of(reply)
        try:
            holders = [reply] if messages is None else messages
            oids = [thing["oid"] for own in holders for thing in own.get("objects", [own])]
        except (AttributeError, KeyError, TypeError):
            raise DataError("its answer is not a list of objects, each with an `oid`.") from None
        return {oid for oid in oids if isinstance(oid, str)}

    return _ask("the gateway's list of neighbours", gateway, Request(gateway.below("objects")), read, run)


def discover(service: Service, query: str, ids: Collection[str] | None, run: Run) -> Library:
    def read(content: bytes) -> Library:
        try:
            return Library(read_rdf(content, RdfFormat.JSON_LD) if content else [])
        except DataError:  # The cause may name a thing that is not the caller's.
            raise DataError("its answer is not a TED that can be read.") from None

    url = service.below("discovery")
    if ids is not None:
        url = service.below("advanced-discovery").with_query(neighbors=",".join(sorted(ids)))
    headers = (("Content-Type", "application/sparql-query"), ("Accept", "application/ld+json"))
    request = Request(url, "POST", (), headers, query.encode(), MOST_FILE_BYTES)
    return _ask("the discovery service", service, request, read, run)


def discovery_query(scopes: Sequence[Scope], graph: QueryGraph, unsettled: Collection[int]) -> str:
    """The service knows nothing of this side's datasets and generators, so what those may match is only optional."""

    def is_remote(pattern: Pattern) -> bool:
        steps = "|".join(sorted(pattern.predicates)) if pattern.predicates else "?p"
        local = pattern if pattern.is_step else replace(pattern, subject="?s", path=steps, object="?o")
        return pattern.number not in unsettled and not graph.holds(Facts((local,)))

    branches = []
    for scope in scopes:
        remote = scope.facts.only(is_remote)
        optional = [f"OPTIONAL {{ {own} }}" for own in scope.patterns if own not in remote.patterns]
        branches.append("\n".join(["{", *remote.lines(), *optional, "}"]))
    return "SELECT * WHERE {\n" + "\nUNION\n".join(branches) + "\n}"


def _ask(name: str, service: Service, request: Request, read: Callable[[bytes], T], run: Run) -> T:
    """No answer is possible without these, so their failure is never passed over."""
    call = Call("service", name, shown(request.url))
    run.report.calls.append(call)
    reply = Fetcher(run, {(service.url.host, service.url.port)}, [service]).fetch({request: call})[request]
    try:
        if isinstance(reply, QuadflowError):
            raise reply
        return read(reply)
    except QuadflowError as error:
        raise failed([(call, error)]) from None
