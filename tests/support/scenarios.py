"""For each kind, a spec whose input can move on, and what a reader must then see.

The input has editions 0, 1, 2 and so on. Every line of every output tells its edition, so a mixture shows.
"""

import json
import re
import uuid

import requests

from quadflow.semtk import envelopes, protocol
from support.latc import Platform
from support.links import compare, endpoint, interlink, silk
from support.projects import EX, short
from support.repositories import Repository
from support.stores import canonical, put_graph
from support.things import VALUES, federate, serve, value

NAME = "data"
SECRET = "planted-Secret-7"
SAME = "<http://www.w3.org/2002/07/owl#sameAs>"


def ids(edition):
    """From one edition to the next, one goes and one comes."""
    return [f"k{number}" for number in range(edition, edition + 3)]


def facts(edition, names=None, predicate="n"):
    return "".join(f'<{EX}{key}> <{EX}{predicate}> "e{edition}" .\n' for key in names or ids(edition))


def lines(text):
    return {short(line) for line in text.splitlines()}


class Scenario:
    """Runs reach `http` and `store` only through `relays`, and log in to each with `SECRET`."""

    calls_a_service = True
    commits = True  # Whether its output is a dataset, of which an older run can never replace a newer one's.

    def __init__(self, project, http, store, relays):
        self.project, self.http, self.store = project, http, store
        self.http_url, self.store_url = (relay.url for relay in relays)
        self.graph = f"{EX}{uuid.uuid4().hex}"
        self.edition = -1
        project.environment["QUADFLOW_SHARD_BYTES"] = "1"
        project.connect("service", conn_type="http", host=self.http_url, login="me", password=SECRET)
        self.set_up()
        self.advance()

    def set_up(self):
        pass

    def advance(self):
        self.edition += 1
        self.supply(self.edition)

    def expected(self, edition):
        return lines(facts(edition))

    def read(self):
        """The lines of each output."""
        return {"dataset": self.project.quads()}

    def editions(self):
        """The edition that each output shows. It fails unless that is whole."""
        return {output: self.edition_of(found) for output, found in self.read().items()}

    def edition_of(self, found):
        edition = int(min(re.findall(r"\be([0-9]+)", "".join(found)), default=-1))
        assert found == self.expected(edition), f"not a whole edition: {sorted(found)}"
        return edition

    def shows(self, edition):
        return set(self.editions().values()) == {edition}

    def failure_of(self, run):
        """What a run that has ended says went wrong, if anything."""
        assert run.wait() in (0, 1), run.output
        return run.output if run.wait() else None

    def _upstream(self, text):
        self.project.write("upstream.nt", text)
        self.project.spec("upstream", kind="map", sources=["upstream.nt"])
        self.project.run("upstream", allow_shrink=True)  # Several scenarios may share a project.


class Map(Scenario):
    """Files that come and go, and an API."""

    def set_up(self):
        sources = ["*.csv", {"url": "rows.json", "connection": "service"}]
        self.project.mapping(sources, {"node": "ex:{id}", "properties": {"ex:n": "n"}}, missing="remove")

    def supply(self, edition):
        *filed, served = ids(edition)
        (self.project.root / f"k{edition - 1}.csv").unlink(missing_ok=True)
        for key in filed:
            self.project.write(f"{key}.csv", f"id,n\n{key},e{edition}\n")
        self.http.routes["/rows.json"] = lambda _: [{"id": served, "n": f"e{edition}"}]


class Sync(Scenario):
    def set_up(self):
        self.repository = Repository(self.project.root.parent / "source")
        self.repository.git("config", "uploadpack.allowFilter", "true")
        address = self.repository.serve(self.http, f"me:{SECRET}").replace(self.http.url, self.http_url)
        self.project.spec(
            NAME, kind="sync", repository=address, connection="service", graph="default", schedule="manual"
        )

    def supply(self, edition):
        gone = {f"k{edition - 1}.nt": None} if edition else {}
        self.repository.commit(gone | {f"{key}.nt": facts(edition, [key]) for key in ids(edition)})


class Derive(Scenario):
    calls_a_service = False

    def set_up(self):
        queries = [f"CONSTRUCT {{ ?s ex:{name} ?o }} {{ ?s ex:n ?o }}" for name in "ab"]
        self.project.spec(NAME, kind="derive", datasets="upstream", query=queries, schedule="manual")

    def supply(self, edition):
        self._upstream(facts(edition))

    def expected(self, edition):
        return lines(facts(edition, predicate="a") + facts(edition, predicate="b"))


class Merge(Scenario):
    """Each entity has a double, whose value loses."""

    calls_a_service = False

    def set_up(self):
        keys = {"datasets": "upstream", "links": "upstream", "choose": {"ex:n": "longest"}}
        self.project.spec(NAME, kind="merge", schedule="manual", **keys)

    def supply(self, edition):
        doubles = "".join(f'<{EX}x{key}> {SAME} <{EX}{key}> .\n<{EX}x{key}> <{EX}n> "-" .\n' for key in ids(edition))
        self._upstream(facts(edition) + doubles)

    def expected(self, edition):
        return lines(facts(edition)) | {f"<{key}> {SAME} <x{key}>" for key in ids(edition)}


class Publish(Scenario):
    commits = False

    def set_up(self, **keys):
        login = {"login": "me", "password": SECRET, "extra": {"product": "oxigraph"}}
        self.project.connect("store", conn_type="triple_store", host=self.store_url, **login)
        targets = [{"file": "out/all.nt"}, {"store": "store", "graph": self.graph}]
        self.project.spec(NAME, kind="publish", datasets=["upstream"], to=targets, schedule="manual", **keys)

    def supply(self, edition):
        self._upstream(self._text(edition))

    def _text(self, edition):
        """In turn, little and all of it changes, so that a store is both patched and replaced."""
        return facts(edition) + facts(edition, [f"s{n}" for n in range(40)]).replace(f'"e{edition}', f'"{edition // 2}')

    def expected(self, edition):
        return lines(self._text(edition))

    def read(self):
        answer = requests.get(
            f"{self.store}/store", {"graph": self.graph}, headers={"Accept": "text/turtle"}, timeout=60
        )
        stored = {short(triple) for triple in canonical(answer.content if answer.ok else "")}
        return {"file": lines((self.project.root / "out/all.nt").read_text()), "store": stored}


class Link(Scenario):
    """Two graphs of an endpoint."""

    def set_up(self):
        self.project.write("links.xml", self._silk())
        self.project.spec(NAME, kind="link", silk="links.xml")

    def _silk(self):
        options = {"login": "me", "password": SECRET, "retryPause": 0, "retryCount": 1}
        url = f"{self.store_url}/query"
        sources = [endpoint(side, url, graph=f"{self.graph}/{side}", **options) for side in ("left", "right")]
        return silk(interlink(compare("equality", "?a/ex:n", "?b/ex:n"), "A"), sources=sources)

    def supply(self, edition):
        put_graph(self.store, f"{self.graph}/left", facts(0, [f"e{edition}/{key}" for key in ids(edition)]))
        put_graph(self.store, f"{self.graph}/right", facts(0, ["x", "y"]))

    def expected(self, edition):
        return {f"<e{edition}/{key}> {SAME} <{other}>" for key in ids(edition) for other in "xy"}


class Latc(Link):
    commits = False
    _has_failed = False

    def set_up(self):
        platform = Platform(self.http)
        platform.add("Task", self._silk())
        self.project.write("latc/runtime.conf", platform.config.replace(self.http.url, self.http_url))
        self.project.spec(NAME, kind="latc", config="latc/runtime.conf", allow_hosts=self.store_url)

    def read(self):
        folder = max((self.project.root / "latc/results").glob("*/Task"))
        if self._has_failed and not (folder / "links.nt").exists():
            return {}
        return {"file": lines((folder / "links.nt").read_text())}

    def failure_of(self, run):
        """A task that fails ends only itself, and withdraws its links of that day."""
        failure = super().failure_of(run) or (run.output if "1 failed" in run.output else None)
        self._has_failed = bool(failure)
        return failure


class Cache(Scenario):
    """Two steps, of which the first keeps its answers row by row."""

    def set_up(self):
        def echo(request):
            table = protocol.read_request(json.loads(request.body))[1]
            return envelopes.table_success(table.columns, [list(row) for row in table.rows()])

        self.http.routes["/echo"] = echo
        generator = {"url": "echo", "connection": "service", "retries": 1}
        first = {"node": "ex:{id}", "properties": {"ex:a": "n"}}
        second = {"node": "{s}", "properties": {"ex:b": "n"}}
        steps = [
            {"generator": generator | {"row_wise": {"key": ["id", "n"]}}, "ingest": {"transformations": [first]}},
            {"query": "SELECT ?s ?n { ?s ex:a ?n }", "generator": generator, "ingest": {"transformations": [second]}},
        ]
        self.project.spec(
            NAME, kind="cache", bootstrap={"file": "include/first.csv"}, steps=steps, max_age="1h", graph="ex:g"
        )

    def supply(self, edition):
        self.project.write("include/first.csv", "id,n\n" + "".join(f"{key},e{edition}\n" for key in ids(edition)))

    def expected(self, edition):
        return {f"{line} <g>" for line in lines(facts(edition, predicate="a") + facts(edition, predicate="b"))}


class Federation(Scenario):
    def set_up(self):
        keys = {"query": "CONSTRUCT { ?t ex:n ?x } " + VALUES[VALUES.index("{") :], "as": "ann", "datasets": []}
        federate(self.project, value("t1"), value("t2"), name=NAME, gateway="service", **keys)

    def supply(self, edition):
        for thing in ("t1", "t2"):
            serve(self.http, thing, {"value": f"e{edition}"})

    def expected(self, edition):
        return lines(facts(edition, ["t1", "t2"]))


class Inference(Derive):
    """A subproperty and a recursive query, which go on from what the last run kept."""

    def set_up(self):
        below = "<http://www.w3.org/2000/01/rdf-schema#subPropertyOf>"
        self.project.write("include/ontologies/o.nt", "".join(f"<{EX}{name}> {below} <{EX}a> .\n" for name in "nb"))
        keys = {"infer": "owl-rl", "recursive": True, "query": "CONSTRUCT { ?s ex:b ?o } { ?s ex:a ?o }"}
        self.project.spec(NAME, kind="derive", datasets="upstream", schedule="manual", **keys)


class Gate(Publish):
    """A SHACL gate with warnings, which are kept from run to run."""

    def set_up(self):
        shape = "sh:targetSubjectsOf ex:n ; sh:property [ sh:path ex:m ; sh:minCount 1 ; sh:severity sh:Warning ]"
        self.project.write("shapes.ttl", f"PREFIX sh: <http://www.w3.org/ns/shacl#> PREFIX ex: <{EX}> ex:S {shape} .")
        super().set_up(shapes="shapes.ttl")


class Auto(Scenario):
    """Duplicates that are found without a rule."""

    calls_a_service = False

    def set_up(self):
        self.project.spec(NAME, kind="link", source={"file": "people.csv", "node": "ex:{id}"}, rule="auto")

    def supply(self, edition):
        names = dict(zip(ids(edition), ["Ann Quill", "Bob Zetter", "Cy Mumford"], strict=True))
        rows = [f"e{edition}{key}{copy},{name}\n" for key, name in names.items() for copy in "ab"]
        self.project.write("people.csv", "id,name\n" + "".join(rows))

    def expected(self, edition):
        return {f"<e{edition}{key}a> {SAME} <e{edition}{key}b>" for key in ids(edition)}


SCENARIOS = {
    scenario.__name__.lower(): scenario
    for scenario in (Map, Sync, Derive, Publish, Link, Merge, Latc, Cache, Federation)
}
# Those that a kind's own scenario does not reach.
ENGINES = {scenario.__name__.lower(): scenario for scenario in (Inference, Gate, Auto)}
