"""The things' part in answering one query."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from quadflow.core.connections import Connections
from quadflow.core.messages import count
from quadflow.errors import QuadflowError
from quadflow.federation.planner.analysis import Analysis
from quadflow.federation.planner.graph import QueryGraph, Triple
from quadflow.federation.report import Call, Run, detached
from quadflow.federation.spec import ALL_THINGS, LiveSourcesSpec
from quadflow.federation.things import services
from quadflow.federation.things.addresses import Addresses, Service, shown
from quadflow.federation.things.fetching import Fetcher, Request
from quadflow.federation.things.files import open_library, read_rdf
from quadflow.federation.things.library import Library, View
from quadflow.federation.things.pruning import needs_of
from quadflow.federation.things.readings import Reading
from quadflow.federation.things.replies import map_replies
from quadflow.rdf.terms import text_of
from quadflow.specs.values import expand


def spellings(stated: str, prefixes: dict[str, str]) -> set[str]:
    """An id in a spec is an oid, an IRI, or an IRI with a prefix."""
    with suppress(ValueError):
        return {stated, expand(stated, prefixes)}
    return {stated}


class Things:
    """As one user sees them."""

    def __init__(self, spec: LiveSourcesSpec, project: Path, connections: Connections, user: str | None, run: Run):
        self._spec = spec
        self._project = project
        self._connections = connections
        self._neighbourhood = None if user is None else spec.neighbourhoods.get(user)
        self._addresses = Addresses(spec, connections, self._neighbourhood.gateway if self._neighbourhood else None)
        self._run = run

    def view(self, query: str, only: Collection[str] | None = None) -> View:
        """`query` is for a discovery service. `only` has ids that narrow the neighbourhood, and never widen it."""
        ids = self._ids()
        if ids is not None and not ids:
            return Library([]).seen_by(None)
        if self._spec.discovery:
            library = services.discover(Service.of(self._spec.discovery, self._connections), query, ids, self._run)
        else:
            library = open_library(self._project, self._spec.things)
        return library.seen_by(ids, only)

    def describe(self, analysis: Analysis, unsettled: Collection[int], graph: QueryGraph) -> View:
        """Add what descriptions state, and what their links to RDF answer."""
        scopes = analysis.scopes
        view = self.view(services.discovery_query(scopes, graph, unsettled) if self._spec.discovery else "")
        graph.add(view.triples(), analysis.predicates)
        if unmapped := [reading for reading in view.readings if reading.syntax and scopes]:
            self._run.report.plan.append(f"Read {count(len(unmapped), 'link')} to RDF, which may state anything.")
            graph.add(self._read(unmapped, view), analysis.predicates)
        return view

    def contribute(self, view: View, analysis: Analysis, unsettled: Collection[int], graph: QueryGraph) -> None:
        """Add the live values that the query may need."""
        report = self._run.report
        needs = needs_of(analysis.scopes, view, graph, unsettled, has_unmapped=not self._run.only_explains)
        report.things = [text_of(thing) for thing in needs.things]
        mapped = sum(not reading.syntax for reading in view.readings)
        report.plan += [f"Nothing is pruned, since {analysis.unprunable}."] * bool(analysis.unprunable)
        report.plan.append(
            f"The query concerns {count(len(needs.things), 'thing')} of the caller's neighbourhood. "
            f"Read {len(needs.readings):,} of {count(mapped, 'live value')}."
        )
        graph.add(self._read(needs.readings, view), analysis.predicates)

    def _ids(self) -> set[str] | None:
        """None stands for all things."""
        if not self._neighbourhood:
            self._run.report.notes.append("The caller has no neighbourhood in this federation, and so sees no things.")
            return set()
        if self._neighbourhood.gateway:
            return services.neighbours(Service.of(self._neighbourhood.gateway, self._connections), self._run)
        stated, prefixes = self._neighbourhood.things or [], self._spec.all_prefixes
        return None if ALL_THINGS in stated else {own for name in stated for own in spellings(name, prefixes)}

    def _read(self, readings: list[Reading], view: View) -> list[Triple]:
        if not readings:
            return []
        run, addresses = self._run, self._addresses
        fetcher = Fetcher(run, addresses.hosts, addresses.logins, self._spec.concurrency)
        requests, calls = self._prepare(readings, view, fetcher)
        if run.only_explains or not calls:
            return []
        results = fetcher.fetch(calls)
        run.fail([(calls[own], error) for own, error in results.items() if isinstance(error, QuadflowError)])
        contents = {own: reply for own, request in requests.items() if isinstance(reply := results[request], bytes)}
        replies = map_replies({own: content for own, content in contents.items() if not own.syntax})
        for reading, content in contents.items():
            if reading.syntax:
                try:
                    replies.triples[reading] = read_rdf(content, reading.syntax, shown(requests[reading].url))
                except QuadflowError:
                    replies.faults[reading] = QuadflowError(f"its answer is not valid {reading.syntax.name}.")
        run.fail([(calls[requests[own]], error) for own, error in replies.faults.items()])
        run.report.notes += (f"{calls[requests[own]].source}: {note}" for own, note in replies.notes.items())
        return view.without_hidden([triple for triples in replies.triples.values() for triple in triples])

    def _prepare(
        self, readings: list[Reading], view: View, fetcher: Fetcher
    ) -> tuple[dict[Reading, Request], dict[Request, Call]]:
        """Readings of one address share a call."""
        requests: dict[Reading, Request] = {}
        calls: dict[Request, Call] = {}
        failures = []
        for reading in readings:
            link, call = reading.link, Call("thing", view.name_of(reading), "no address")
            if link.obstacle:
                self._run.report.notes.append(f"{call.source} is not read: {link.obstacle}.")
                continue
            try:
                url = self._addresses.resolve(link.href)
                call.address = shown(url)
                request = Request(url, link.method, link.security, (("Accept", link.media_type),))
                fetcher.check(request)
            except QuadflowError as error:
                failures.append((call, detached(error)))
            else:
                requests[reading] = request
                calls.setdefault(request, call)
        self._run.report.calls += [*calls.values(), *(call for call, _ in failures)]
        self._run.fail(failures)
        return requests, calls
