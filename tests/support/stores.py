"""A real triple store behind a proxy that a test can make fail, and a project that publishes to it."""

import uuid
from dataclasses import dataclass
from urllib.parse import parse_qsl

import pyoxigraph
import requests
from requests.auth import HTTPDigestAuth

from quadflow.runtime.runs import Runs
from support.projects import EX
from support.servers import Stub
from support.virtuoso import LOGIN, PASSWORD

_PATHS = {
    "oxigraph": ("/store", "/query", "/update"),
    "fuseki": ("/data", "/query", "/update"),
    "virtuoso": ("/sparql-graph-crud-auth", "/sparql-auth", "/sparql-auth"),
}


@dataclass
class Call:
    kind: str  # "upload", "download", "query" or "update"
    text: str
    forward: object  # Passes the request on, or with an argument another body in its place.

    @property
    def is_write(self):
        return self.kind in ("upload", "update")


class StoreProxy(Stub):
    """`fault` may answer a `Call` in the store's place, or return None to let it through."""

    def __init__(self, product, store_url):
        super().__init__()
        self.product, self.store_url = product, store_url
        self.fault = lambda call: None
        self.calls = []
        self.routes = dict.fromkeys(_PATHS[product], self._route)
        self._namespace = f"{EX}{uuid.uuid4().hex}/"
        self._direct = requests.Session()
        self._direct.auth = HTTPDigestAuth(LOGIN, PASSWORD) if product == "virtuoso" else None

    def connection(self, **extra):
        login = {"login": LOGIN, "password": PASSWORD} if self.product == "virtuoso" else {}
        return {"conn_type": "triple_store", "host": self.url, **login, "extra": {"product": self.product, **extra}}

    def graph(self, name="g"):
        """An IRI that no other test uses."""
        return self._namespace + name

    def written(self):
        """The text of all writes since the last call."""
        calls, self.calls = self.calls, []
        return "".join(call.text for call in calls if call.is_write)

    def add(self, graph, ntriples):
        self._ask(0, params={"graph": graph}, data=ntriples.encode(), headers={"Content-Type": "application/n-triples"})

    def update(self, update):
        self._ask(2, data={"update": update})

    def select(self, query):
        """Rows of values."""
        answer = self._ask(1, data={"query": query}, headers={"Accept": "application/sparql-results+json"}).json()
        return [tuple(row[name]["value"] for name in answer["head"]["vars"]) for row in answer["results"]["bindings"]]

    def triples(self, graph):
        """As `canonical` gives them."""
        url = self.store_url + _PATHS[self.product][0]
        answer = self._direct.get(url, params={"graph": graph}, headers={"Accept": "text/turtle"}, timeout=60)
        assert answer.status_code in (200, 404)
        return canonical(answer.content if answer.ok else "")

    def staging_graphs(self):
        rows = self.select("SELECT DISTINCT ?g { GRAPH ?g { ?s ?p ?o } FILTER(STRSTARTS(STR(?g), 'urn:quadflow')) }")
        return {graph for (graph,) in rows}

    def _ask(self, path, **options):
        answer = self._direct.post(self.store_url + _PATHS[self.product][path], timeout=60, **options)
        assert answer.ok, answer.text
        return answer

    def _route(self, request):
        def forward(body=None):
            headers = {name: request.headers[name] for name in ("Accept", "Authorization", "Content-Type")}
            data = request.body if body is None else body.encode()
            url = self.store_url + request.path
            answer = requests.request(request.method, url, params=request.query, data=data, headers=headers, timeout=60)
            kept = {
                name: answer.headers[name] for name in ("Content-Type", "WWW-Authenticate") if name in answer.headers
            }
            return answer.status_code, kept, answer.content

        if self.product == "virtuoso" and "Authorization" not in request.headers:
            return forward()
        if request.path == _PATHS[self.product][0]:
            call = Call("download" if request.method == "GET" else "upload", request.body.decode(), forward)
        else:
            call = Call(*parse_qsl(request.body.decode())[0], forward)
        self.calls.append(call)
        return self.fault(call) or forward()


def put_graph(oxigraph, graph, turtle):
    options = {"params": {"graph": graph}, "headers": {"Content-Type": "text/turtle"}, "timeout": 60}
    requests.put(f"{oxigraph}/store", turtle.encode(), **options).raise_for_status()


def canonical(text, syntax=pyoxigraph.RdfFormat.TURTLE):
    """A set of statements in which blank nodes have labels that depend only on the graph's structure."""
    dataset = pyoxigraph.Dataset(pyoxigraph.parse(text, syntax))
    dataset.canonicalize(pyoxigraph.CanonicalizationAlgorithm.UNSTABLE)
    return {str(quad) for quad in dataset}


def numbered(numbers, value="v"):
    return "".join(f'<{EX}s{number}> <{EX}p> "{value}{number}" .\n' for number in numbers)


def hold(project, trig, name="data", **parameters):
    """Make a dataset hold these statements."""
    project.write(f"{name}.trig", f"@prefix : <{EX}> . @prefix xsd: <http://www.w3.org/2001/XMLSchema#> .\n{trig}")
    project.spec(name, kind="map", sources=[f"{name}.trig"])
    project.run(name, **parameters)


def last_failure(project, name="out"):
    failure = Runs(project.catalog.storage, name).failure()
    return failure and failure.message


def publish_to(project, *targets, datasets=("data",), **keys):
    project.spec("out", kind="publish", datasets=list(datasets), to=list(targets), **keys)
