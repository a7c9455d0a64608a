"""The things' part in answering one query."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from quadflow.core.connections import Connections
from quadflow.core.messages import count
from quadflow.core.text import InputFile
from quadflow.errors import QuadflowError
from quadflow.federation.planner.analysis import Analysis
from quadflow.federation.planner.graph import QueryGraph, Statement, as_frame
from quadflow.federation.report import Inquiry, SourceCall, detached
from quadflow.federation.spec import ALL_THINGS, LiveSourcesSpec
from quadflow.federation.things import services
from quadflow.federation.things.addresses import Addresses, Service, shown
from quadflow.federation.things.fetching import Fetcher, ThingRequest
from quadflow.federation.things.files import open_library, read_rdf
from quadflow.federation.things.library import Library, ThingsView
from quadflow.federation.things.pruning import needs_of
from quadflow.federation.things.readings import Reading, ThingLink
from quadflow.federation.things.replies import map_replies
from quadflow.rdf.contexts import Contexts
from quadflow.rdf.parser import RdfFile
from quadflow.rdf.terms import text_of
from quadflow.specs.values import expand


def spellings(stated: str, prefixes: dict[str, str]) -> set[str]:
    """An id in a spec is an oid, an IRI, or an IRI with a prefix."""
    with suppress(ValueError):
        return {stated, expand(stated, prefixes)}
    return {stated}


class Things:
    """The things of a federation, as one user sees them."""

    def __init__(
        self, spec: LiveSourcesSpec, project: Path, connections: Connections, user: str | None, inquiry: Inquiry
    ) -> None:
        self._spec = spec
        self._project = project
        self._connections = connections
        self._neighbourhood = None if user is None else spec.neighbourhoods.get(user)
        self._addresses = Addresses(spec, connections, self._neighbourhood.gateway if self._neighbourhood else None)
        self._contexts = Contexts(project, spec.contexts)
        self._inquiry = inquiry

    def view(
        self, analysis: Analysis, graph: QueryGraph, unsettled: Collection[int], only: Collection[str] | None = None
    ) -> ThingsView:
        """The user's things. A discovery service describes those that the query concerns. `only` narrows them by id."""
        ids = self._ids()
        if ids is not None and not ids:
            return Library([]).seen_by(None)
        if self._spec.discovery:
            service = Service.of(self._spec.discovery, self._connections)
            query = services.discovery_query(analysis.scopes, graph, unsettled)
            library = services.discover(service, query, ids, self._contexts, self._inquiry)
        else:
            library = open_library(self._spec, self._project)
        return library.seen_by(ids, only)

    def describe(self, analysis: Analysis, unsettled: Collection[int], graph: QueryGraph) -> ThingsView:
        """Add what descriptions state, and what their links to RDF answer."""
        scopes = analysis.scopes
        view = self.view(analysis, graph, unsettled)
        self._inquiry.report.neighbours = len(view.things)
        graph.add(as_frame(view.triples()))
        if unmapped := [reading for reading in view.readings if reading.syntax and scopes]:
            self._inquiry.report.plan.append(f"Read {count(len(unmapped), 'link')} to RDF, which may state anything.")
            graph.add(as_frame(self._read(unmapped, view)))
        return view

    def contribute(self, view: ThingsView, analysis: Analysis, unsettled: Collection[int], graph: QueryGraph) -> None:
        """Add the live values that the query may need."""
        report = self._inquiry.report
        needs = needs_of(analysis.scopes, view, graph, unsettled, has_unmapped=not self._inquiry.only_explains)
        report.things = [text_of(thing) for thing in needs.things]
        mapped = sum(not reading.syntax for reading in view.readings)
        if analysis.unprunable:
            report.plan.append(f"Nothing is pruned, since {analysis.unprunable}.")
        report.plan.append(
            f"The query concerns {count(len(needs.things), 'thing')} of the caller's neighbourhood. "
            f"Read {len(needs.readings):,} of {count(mapped, 'live value')}."
        )
        graph.add(as_frame(self._read(needs.readings, view)))

    def _ids(self) -> set[str] | None:
        """The ids of the user's things. None stands for all things."""
        if not self._neighbourhood:
            self._inquiry.report.notes.append(
                "The caller has no neighbourhood in this federation, and so sees no things."
            )
            return set()
        if self._neighbourhood.gateway:
            return services.neighbours(Service.of(self._neighbourhood.gateway, self._connections), self._inquiry)
        stated, prefixes = self._neighbourhood.things or [], self._spec.all_prefixes
        return None if ALL_THINGS in stated else {spelling for name in stated for spelling in spellings(name, prefixes)}

    def _read(self, readings: list[Reading], view: ThingsView) -> list[Statement]:
        if not readings:
            return []
        inquiry, addresses = self._inquiry, self._addresses
        fetcher = Fetcher(inquiry, addresses.hosts, addresses.logins, self._spec.concurrency)
        requests, calls = self._prepare(readings, view, fetcher)
        if inquiry.only_explains or not calls:
            return []
        results = fetcher.fetch(calls)
        inquiry.fail(
            [(calls[request], error) for request, error in results.items() if isinstance(error, QuadflowError)]
        )
        contents = {
            reading: reply for reading, request in requests.items() if isinstance(reply := results[request], bytes)
        }
        replies = map_replies({reading: content for reading, content in contents.items() if not reading.syntax})
        for reading, content in contents.items():
            if reading.syntax:
                base = shown(requests[reading].url)
                source = RdfFile(InputFile.in_memory("its answer", content), reading.syntax, base, self._contexts)
                try:
                    replies.triples[reading] = read_rdf(source)
                except QuadflowError:  # The cause may name a thing that is not the caller's.
                    replies.failures[reading] = QuadflowError(f"its answer is not valid {reading.link.media_type}.")
        inquiry.fail([(calls[requests[reading]], error) for reading, error in replies.failures.items()])
        return view.without_hidden([triple for triples in replies.triples.values() for triple in triples])

    def _prepare(
        self, readings: list[Reading], view: ThingsView, fetcher: Fetcher
    ) -> tuple[dict[Reading, ThingRequest], dict[ThingRequest, SourceCall]]:
        """The request for each reading, and the call for each request. Readings of one address share a call."""
        requests: dict[Reading, ThingRequest] = {}
        calls: dict[ThingRequest, SourceCall] = {}
        failures = []
        for reading in readings:
            call = SourceCall("thing", view.name_of(reading), "no address")
            try:
                request = self._request(reading.link)
                call.address = shown(request.url)
                fetcher.check(request)
            except QuadflowError as error:
                failures.append((call, detached(error)))
            else:
                requests[reading] = request
                calls.setdefault(request, call)
        self._inquiry.report.calls += [*calls.values(), *(call for call, _ in failures)]
        self._inquiry.fail(failures)
        return requests, calls

    def _request(self, link: ThingLink) -> ThingRequest:
        if link.obstacle:
            raise QuadflowError(f"{link.obstacle}.")
        # Or a service could have any action on an allowed host invoked, with the login of this project.
        if self._spec.discovery and link.method != "GET":
            raise QuadflowError(f"the discovery service wants it read by {link.method}, and may only ask for GET.")
        url, gateway = self._addresses.resolve(link.href), self._addresses.gateway
        # A gateway passes the call on to the thing, so a description must not move the gateway's password into it.
        is_passed_on = link.oid is not None and gateway is not None and gateway.covers(url)
        return ThingRequest(url, link.method, () if is_passed_on else link.security, (("Accept", link.media_type),))
