"""A LATC console and MDS, on a `Stub` server."""

import json
from urllib.parse import parse_qsl

from support.links import compare, endpoint, interlink, silk, triples
from support.projects import EX
from support.stores import put_graph

CONSOLE_KEY, MDS_KEY = "console&planted", "mds planted"
RESULTS = "http://results.example"


def towns_spec(oxigraph, target_url=None, **params):
    """It finds two links, of which one scores under 0.9."""
    for side, names in [("l", ["Hamburg", "Bonn", "Kiel"]), ("r", ["Homburg", "Bonn", "Ulm"])]:
        put_graph(oxigraph, f"{EX}latc-{side}", triples({name: {"name": name} for name in names}, side))
    sources = [
        endpoint("left", f"{oxigraph}/query", graph=f"{EX}latc-l", **params),
        endpoint("right", target_url or f"{oxigraph}/query", graph=f"{EX}latc-r", retryPause=0),
    ]
    outputs = '<Output type="file" minConfidence="0.9"><Param name="file" value="unwritten.nt"/></Output>'
    rule = compare("levenshtein", "?a/ex:name", "?b/ex:name")
    return silk(interlink(rule, "A", threshold=0.8, outputs=outputs), sources=sources)


class Platform:
    def __init__(self, stub):
        self.stub = stub
        self.tasks = []
        self.notifications = {}  # By title.
        self.graphs = {}
        stub.routes["/console"] = lambda _: (400, {}, "")
        stub.routes["/console/api/tasks"] = lambda _: {"task": self.tasks}
        stub.routes["/mds"] = self._register

    @property
    def config(self):
        return (
            f"# The runtime\nLATC_CONSOLE_HOST = {self.stub.url}/console/\nMDS_HOST={self.stub.url}/mds\n"
            f"RESULTS_HOST = {RESULTS}/\nAPI_KEY_CONSOLE = {CONSOLE_KEY}\nAPI_KEY_MDS = {MDS_KEY}\n"
            "HADOOP_PATH = /opt/hadoop\n"
        )

    def add(self, title, spec, **fields):
        """Returns the path of the task."""
        identifier = f"{len(self.tasks):04x}"
        self.tasks.append({"identifier": identifier, "title": title, "executable": True} | fields)
        path = f"/console/api/task/{identifier}"
        self.stub.routes[f"{path}/configuration"] = lambda _: spec
        self.stub.routes[f"{path}/notifications"] = lambda request: self._notify(title, request)
        return path

    def _notify(self, title, request):
        form = dict(parse_qsl(request.body.decode()))
        if request.method != "POST" or form.pop("api_key", None) != CONSOLE_KEY:
            return 403, {}, ""
        self.notifications.setdefault(title, []).append(form | json.loads(form.pop("data")))
        return ""

    def _register(self, request):
        if request.query.get("apiKey") != MDS_KEY:
            return 401, {}, f"bad key {request.query.get('apiKey')}"
        assert (request.method, request.headers["Content-Type"]) == ("PUT", "text/turtle")
        self.graphs[request.query["graph"]] = request.body
        return 202, {}, ""
