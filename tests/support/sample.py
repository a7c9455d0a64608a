"""Makes a small project whose storage holds what each kind keeps there.

Once for each new storage format: `PYTHONPATH=tests python -m support.sample`. A sample is never made again.
"""

import io
import json
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from quadflow.datasets.version import FORMAT
from quadflow.kinds.link.review import Review
from quadflow.kinds.map.uploads import Uploads
from quadflow.semtk import envelopes, protocol
from support.links import triples
from support.needs import REPOSITORY
from support.projects import EX, Project
from support.repositories import Repository
from support.servers import Stub
from support.things import VALUES, federate, serve, value

SAMPLES = REPOSITORY / "tests" / "format"
ROW = {"node": "ex:{id}", "properties": {"ex:n": {"field": "n", "type": "xsd:integer"}}}


def open_sample(root, http, changes):
    """A project with the services that the sample's specs call. The API has the records `changes`."""

    def measure(request):
        ids = protocol.read_request(json.loads(request.body))[1]["id"]
        return envelopes.table_success(["id", "n"], [[key, str(len(key))] for key in ids])

    project = Project(root)
    project.settings = replace(project.settings, storage=str(root / "storage"))
    project.connect("service", conn_type="http", host=http.url)
    http.routes["/changes.json"] = lambda request: [r for r in changes if r["n"] >= int(request.query.get("since", 0))]
    http.routes["/measure"] = measure
    serve(http, "t1", {"value": 7})
    return project


def inbox(project, *more, row=ROW):
    only = {"name": "rows", "transformations": [row], "shape": {"id": "any", "n": "any"}}
    project.spec(
        "inbox", kind="map", sources=["inbox/*.csv"], missing="keep", on_error="skip-value", mappings=[only, *more]
    )


def _fill(project, changes):
    inbox(project)
    for name, content in [("first", "id,n\na,1\nb,many\n"), ("second", "id,n\nc,3\n"), ("strange", "code\nz\n")]:
        arrived = project.write(f"inbox/{name}.csv", content)
        project.run("inbox")
        arrived.unlink()
    Uploads(project.catalog.storage, "inbox").put("sent.csv", io.BytesIO(b"id,n\nu,4\n"))
    project.run("inbox")

    api = {"url": "changes.json", "connection": "service", "incremental": {"key": "n", "parameter": "since"}}
    project.mapping([api], ROW, name="api")
    for number in (1, 2):
        changes.append({"id": f"r{number}", "n": number})
        project.run("api")

    Repository(project.root / "source").commit({"a.ttl": f"<{EX}a> <{EX}p> 1 .", "b.ttl": f"<{EX}b> <{EX}p> 2 ."})
    project.spec("git", kind="sync", repository="source", graph="ex:g/{stem}")
    project.spec("derived", kind="derive", datasets="api", query="CONSTRUCT { ?s a ex:Row } { ?s ex:n ?n }")
    project.spec("out", kind="publish", datasets=["api"], to=[{"file": "out/api.nt"}], max_shrink="10%")

    project.write("l.nt", triples({"a": {"v": "x"}, "b": {"v": "y"}}, "l"))
    project.write("r.nt", triples({"a": {"v": "x"}, "b": {"v": "y"}}, "r"))
    sides = {"source": {"file": "l.nt"}, "target": {"file": "r.nt"}}
    project.spec("links", kind="link", **sides, rule={"metric": "equality", "path": "ex:v"})

    generator = {"url": "measure", "connection": "service", "row_wise": "id"}
    steps = [{"generator": generator, "ingest": {"transformations": [ROW]}}]
    project.spec(
        "sizes",
        kind="cache",
        bootstrap={"values": {"id": ["a", "bb"]}},
        steps=steps,
        max_age="36500d",
        graph="ex:sizes",
    )

    query = "CONSTRUCT { ?t ex:n ?x } " + VALUES[VALUES.index("{") :]
    federate(project, value("t1"), gateway="service", datasets=[], query=query, **{"as": "ann"})

    for name in ("git", "derived", "out", "links", "sizes", "live"):
        project.run(name)
    Review(project.catalog, "links").record(f"{EX}l/b", f"{EX}r/b", "reject")
    project.run("links")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Stub() as stub:
        records = []
        made = open_sample(Path(folder, "project"), stub, records)
        _fill(made, records)
        for log in made.root.rglob("_delta_log/*.json"):  # Delta notes where a table was made, and never reads that.
            log.write_text(log.read_text().replace(made.root.resolve().as_uri(), ""))
        shutil.copytree(made.root, SAMPLES / str(FORMAT), ignore=shutil.ignore_patterns("source", ".quadflow"))
