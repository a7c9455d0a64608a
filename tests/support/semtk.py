"""Nodegroups written briefly, and a graph in memory to ingest into and select from."""

import threading
from contextlib import contextmanager

import polars as pl
import uvicorn

from quadflow.airflow.launcher import free_port
from quadflow.datasets.ontologies import Ontologies
from quadflow.generators import samples
from quadflow.generators.functions import generators_in
from quadflow.generators.ingestion import Ingestion
from quadflow.generators.server import generator_app
from quadflow.generators.tables import Frames, select
from quadflow.rdf.spelling import lines
from quadflow.semtk.nodegroups.reading import read_nodegroup
from quadflow.semtk.nodegroups.schema import Schema
from support.needs import corpus
from support.projects import short
from support.servers import wait_for

ZOO = "http://example.org/zoo#"
ZOO_SADL = """
uri "http://example.org/zoo" alias zoo.
Animal is a class,
    described by name with a single value of type string,
    described by legs with a single value of type int,
    described by weight with a single value of type double,
    described by born with a single value of type date,
    described by seen with values of type dateTime,
    described by tame with a single value of type boolean,
    described by diet with a single value of type Diet,
    described by friend with values of type Animal,
    described by home with a single value of type Pen.
Cat is a type of Animal.
Lion is a type of Cat.
Pen is a class, described by code with a single value of type string, described by keeper with values of type Keeper.
Keeper is a class, described by badge with a single value of type string.
Diet is a class must be one of {Meat, Plants}.
"""


def table(*rows):
    """The first row is the header. A row is a text with commas, or a list."""
    names, *cells = [row.split(",") if isinstance(row, str) else row for row in rows]
    frame = pl.DataFrame(cells, schema=dict.fromkeys(names, pl.String), orient="row")
    return frame.select(pl.all().replace("", None))


def node(variable, cls, *parts, **keys):
    """`parts` come from `prop` and `link`."""
    return {
        "SparqlID": variable,
        "fullURIName": ZOO + cls,
        "propList": [part for part in parts if "UriRelationship" in part],
        "nodeList": [part for part in parts if "UriConnectBy" in part],
        **keys,
    }


def prop(name, variable=None, **keys):
    return {"UriRelationship": ZOO + name, "SparqlID": variable or f"?{name}", "isReturned": True, **keys}


def link(name, target, mode=0, qualifier=""):
    return {"UriConnectBy": ZOO + name, "SnodeSparqlIDs": [target], "OptionalMinus": [mode], "Qualifiers": [qualifier]}


def document(*nodes, maps=None, spec=None, **keys):
    """`maps` has for each node its `uri`, `mode`, `subclass` and properties.

    A mapping is items with + between them: a 'text', or a column with |transforms. After > come the nodes it finds.
    """
    columns, texts = {}, {}

    def mapped(text):
        items, *finds = text.split(">")
        mapping = []
        for item in filter(None, items.split("+")):
            name, *transforms = item.split("|")
            if item.startswith("'"):
                mapping.append({"textId": texts.setdefault(item.strip("'"), f"text_{len(texts)}")})
            else:
                mapping.append({"colId": columns.setdefault(name, f"col_{len(columns)}"), "transformList": transforms})
        return {"mapping": mapping, "URILookup": finds}

    imported = [
        {
            "sparqlID": variable,
            "URILookupMode": wanted.get("mode"),
            **mapped(wanted.get("uri", "")),
            "type_restriction": mapped(wanted.get("subclass", "")),
            "props": [
                {"URIRelation": ZOO + name, **mapped(text)}
                for name, text in wanted.items()
                if name not in ("uri", "mode", "subclass")
            ],
        }
        for variable, wanted in (maps or {}).items()
    ]
    import_spec = {
        "baseURI": "http://example.org/id",
        "columns": [{"colId": key, "colName": name} for name, key in columns.items()],
        "texts": [{"textId": key, "text": text} for text, key in texts.items()],
        "nodes": imported,
        **(spec or {}),
    }
    return {"sNodeGroup": {"version": 20, "sNodeList": list(nodes), **keys}, "importSpec": import_spec}


class Graph:
    """Takes nodegroups as JSON or as read."""

    def __init__(self, root):
        self.ontologies = Ontologies(root)
        self.schema = Schema([self.ontologies])
        self.frames = []

    def ingest(self, nodegroup, rows):
        ingestion = Ingestion.of_nodegroup(self._read(nodegroup), self.schema)
        scope = f"load {len(self.frames)}"
        result = ingestion.apply(rows, "the table", scope, {"ontologies": self.ontologies}, self.frames)
        self.frames.append(result.quads)
        return result

    def select(self, nodegroup):
        return select(self._read(nodegroup), [self.ontologies, Frames("data", self.frames)], {})

    @property
    def triples(self):
        found = {short(line) for quads in self.frames for line in lines(quads, graphs=False)}
        return {line.replace("zoo#", "").replace("id#", "") for line in found}

    def _read(self, nodegroup):
        return read_nodegroup(nodegroup, "the nodegroup") if isinstance(nodegroup, dict) else nodegroup


@contextmanager
def serving_generators(module=samples):
    """The address of the real generator server, in a thread."""
    port = free_port()
    server = uvicorn.Server(uvicorn.Config(generator_app(generators_in(module)), "127.0.0.1", port, log_level="error"))
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    wait_for(lambda: server.started, "the generator server", pause=0.02)
    try:
        yield f"http://127.0.0.1:{port}"
    finally:
        server.should_exit = True
        thread.join()


def sample_base(project):
    """The ontology of SemTK's FDC examples, and its airports and aircraft as the datasets `airports` and `aircraft`."""
    setup = corpus("semtk/fdc/setup")
    for name in ["federatedDataConnection.owl", "fdcSampleTest.owl"]:
        project.write(f"include/ontologies/{name}", (setup / name).read_bytes())
    project.write("include/data/airports.csv", (setup / "fdc_airport_lat_lon.csv").read_bytes())
    project.write("include/data/aircraft.csv", "tail,type\ndemo,A320\n")
    for name, nodegroup in [("airports", "fdc_ingest_airports"), ("aircraft", "fdc_sample_aircraft_ingest_select")]:
        project.write(f"include/nodegroups/{nodegroup}.json", (setup / f"{nodegroup}.json").read_bytes())
        project.spec(name, kind="map", sources=f"include/data/{name}.csv", nodegroup=nodegroup)
        project.run(name)


def sample_cache_spec(ending, url):
    """SemTK's example, with its generators at a test's own address."""
    text = corpus(f"semtk/fdc/cache/fdcCacheSpec_sampleSpec.{ending}").read_text()
    return text.replace("http://localhost:12066", url)
