"""Asking a gateway for a user's neighbours, and a discovery service for the things that a query concerns."""

from collections.abc import Callable, Collection, Sequence
from typing import TypeVar

from quadflow.core.text import InputFile
from quadflow.errors import DataError, QuadflowError
from quadflow.federation.planner.facts import Facts, JoinScope, QueryPattern
from quadflow.federation.planner.graph import QueryGraph
from quadflow.federation.report import Inquiry, SourceCall, failed
from quadflow.federation.things.addresses import Service, shown
from quadflow.federation.things.fetching import Fetcher, ThingRequest
from quadflow.federation.things.files import MOST_FILE_BYTES, read_rdf
from quadflow.federation.things.library import Library
from quadflow.federation.things.replies import json_of, messages_of
from quadflow.federation.vocabulary import ECOSYSTEM_CLASSES
from quadflow.rdf.contexts import Contexts
from quadflow.rdf.parser import RdfFile
from quadflow.remote.hosts import AllowedHosts

T = TypeVar("T")


def neighbours(gateway: Service, inquiry: Inquiry) -> set[str]:
    def read(content: bytes) -> set[str]:
        reply = json_of(content)
        messages = messages_of(reply)
        try:
            holders = [reply] if messages is None else messages
            oids = [thing["oid"] for holder in holders for thing in holder.get("objects", [holder])]
        except (AttributeError, KeyError, TypeError):
            raise DataError("its answer is not a list of objects, each with an `oid`.") from None
        if not all(isinstance(oid, str) for oid in oids):
            raise DataError("its answer has an `oid` that is not a text.")
        return set(oids)

    return _ask("the gateway's list of neighbours", gateway, ThingRequest(gateway.below("objects")), read, inquiry)


def discover(
    service: Service, query: str, ids: Collection[str] | None, contexts: Contexts, inquiry: Inquiry
) -> Library:
    def read(content: bytes) -> Library:
        if not content:
            return Library([])
        try:
            triples = read_rdf(RdfFile(InputFile.in_memory("the TED", content), "jsonld", contexts=contexts))
            library = Library(triples)
        except DataError:  # The cause may name a thing that is not the caller's.
            raise DataError("its answer is not a TED that can be read.") from None
        # Any JSON object is valid JSON-LD, and so is a service's error report.
        if not library.things and ECOSYSTEM_CLASSES.isdisjoint(cls for _, _, cls in triples):
            raise DataError("its answer is not a TED: it describes neither an ecosystem nor a thing.")
        return library

    url = service.below("discovery")
    if ids is not None:
        url = service.below("advanced-discovery").with_query(neighbors=",".join(sorted(ids)))
    headers = (("Content-Type", "application/sparql-query"), ("Accept", "application/ld+json"))
    request = ThingRequest(url, "POST", (), headers, query.encode(), MOST_FILE_BYTES)
    return _ask("the discovery service", service, request, read, inquiry)


def discovery_query(scopes: Sequence[JoinScope], graph: QueryGraph, unsettled: Collection[int]) -> str:
    """The query to send. What this side's datasets and generators may match is optional, as the service lacks it."""

    def is_remote(pattern: QueryPattern) -> bool:
        local = pattern if pattern.is_step else pattern.any_step()
        return pattern.number not in unsettled and not graph.holds(Facts((local,)))

    branches = []
    for scope in scopes:
        remote = scope.facts.only(is_remote)
        optional = [f"OPTIONAL {{ {pattern} }}" for pattern in scope.patterns if pattern not in remote.patterns]
        branches.append("\n".join(["{", *remote.lines(), *optional, "}"]))
    return "SELECT * WHERE {\n" + "\nUNION\n".join(branches) + "\n}"


def _ask(name: str, service: Service, request: ThingRequest, read: Callable[[bytes], T], inquiry: Inquiry) -> T:
    """Call a gateway or a discovery service. No answer is possible without them, so `partial` does not apply."""
    call = SourceCall("service", name, shown(request.url))
    inquiry.report.calls.append(call)
    reply = Fetcher(inquiry, AllowedHosts([str(service.url)]), [service]).fetch({request: call})[request]
    try:
        if isinstance(reply, QuadflowError):
            raise reply
        return read(reply)
    except QuadflowError as error:
        raise failed([(call, error)]) from None
