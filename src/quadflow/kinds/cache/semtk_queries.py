"""Nodegroup queries as SemTK's jobs. One is answered before its id is given out, and its answer waits in storage."""

import json
import os
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from quadflow.core.settings import ONTOLOGIES
from quadflow.errors import UsageError
from quadflow.kinds.cache.jobs import run_id_of
from quadflow.kinds.cache.semtk_connections import queried
from quadflow.kinds.cache.spec import CacheSpec
from quadflow.query.request import QueryRequest
from quadflow.runtime.state import StoredState
from quadflow.semtk.envelopes import table_json
from quadflow.semtk.nodegroups.model import Nodegroup
from quadflow.web.access import Visitor
from quadflow.web.querying import endpoint

if TYPE_CHECKING:
    from quadflow.datasets.version import Quads

KEPT = timedelta(hours=1)
MOST_ANSWER_BYTES = 256 << 20
_FOLDER = "answers"
_DATASETS = StoredState("cache", list[str])


class NodegroupQuery(NamedTuple):
    nodegroup: Nodegroup
    conn: Any
    constraints: Any
    target: str | None  # The one item whose possible values are asked for.


class NodegroupAnswer(msgspec.Struct):
    datasets: list[str]  # Whoever may read them all may read the answer.
    result_type: str  # TABLE or GRAPH_JSONLD.
    content: dict[str, Any]


def answer(visitor: Visitor, query: NodegroupQuery) -> NodegroupAnswer:
    """It blocks, within the endpoint's limits on time and memory."""
    # These import Polars, which the web server must not before it forks.
    from quadflow.semtk.nodegroups.constraints import constrained
    from quadflow.semtk.nodegroups.schema import Schema
    from quadflow.semtk.nodegroups.sparql import query_of, values_of

    server, catalog = endpoint(visitor.workspace.settings), visitor.workspace.catalog
    names, graphs = queried(query.conn, visitor)
    is_chosen = bool(names or graphs)
    visitor.require_data(ONTOLOGIES)
    sources = server.sources(
        catalog, {ONTOLOGIES, *(names if is_chosen else visitor.datasets())}, skip_unbuilt=not is_chosen
    )
    sources += [cache for graph in graphs for cache in _caches(visitor, graph) if cache.name not in names]
    schema = Schema(sources)
    nodegroup = constrained(query.nodegroup, query.constraints, schema)
    if query.target:
        nodegroup = values_of(nodegroup, f"?{query.target.removeprefix('?')}")
    request = QueryRequest(query_of(nodegroup, schema), graph_type="application/ld+json")
    with server.ask(request, sources).body as body:
        if os.fstat(body.fileno()).st_size > MOST_ANSWER_BYTES:
            raise UsageError(f"The answer is larger than {MOST_ANSWER_BYTES >> 20} MB. Use `quadflow query`.")
        found = json.load(body)
    read = [source.name for source in sources]
    if nodegroup.query_type == "CONSTRUCT":
        return NodegroupAnswer(read, "GRAPH_JSONLD", {"@graph": found})
    return NodegroupAnswer(read, "TABLE", _table(found))


def keep(visitor: Visitor, found: NodegroupAnswer) -> str:
    """Returns the id of its job."""
    storage, job_id = visitor.workspace.storage / _FOLDER, str(uuid.uuid4())
    cutoff = datetime.now(UTC) - KEPT
    expired = (file.name for file in storage.files() if file.modified < cutoff)
    storage.delete(name for name in expired if run_id_of(name.partition(".")[0]))
    storage.put(f"{job_id}.{found.result_type}", msgspec.json.encode(found.content))
    _DATASETS.save(storage, f"{job_id}.datasets", found.datasets)
    return job_id


def is_kept(visitor: Visitor, job_id: str) -> bool:
    """Whether a job is a query. Its answer is refused to a visitor who may not read all that it was made from."""
    storage = visitor.workspace.storage / _FOLDER
    datasets = _DATASETS.load(storage, f"{job_id.lower()}.datasets") if run_id_of(job_id) else None
    for name in datasets or ():
        visitor.require_data(name)
    return datasets is not None


def kept(visitor: Visitor, job_id: str, result_type: str) -> Any:
    storage, name = visitor.workspace.storage / _FOLDER, f"{job_id.lower()}.{result_type}"
    if not is_kept(visitor, job_id) or storage.size(name) is None:
        raise UsageError(f"That job has no result of the type {result_type}. A query's is kept for an hour.")
    return msgspec.json.decode(storage.get(name))


def _caches(visitor: Visitor, graph: str) -> Iterator["Quads"]:
    """The quads of a graph, from the cache specs that the visitor may read."""
    import polars as pl

    from quadflow.generators.tables import Frames

    workspace, is_found = visitor.workspace, False
    specs = workspace.specs.valid
    names = [name for name in visitor.datasets() if name in specs and isinstance(specs[name].model, CacheSpec)]
    for source in endpoint(workspace.settings).sources(workspace.catalog, names, skip_unbuilt=True):
        cache = Frames(source.name, [quads.filter(pl.col("g") == f"<{graph}>") for quads in source.frames()])
        if cache.size:
            is_found = True
            yield cache
    if not is_found:
        raise UsageError(f"The connection names the graph <{graph}>, in which no cache has any triples.")


def _table(results: dict[str, Any]) -> dict[str, Any]:
    """SPARQL's JSON as SemTK's table, whose clients convert cells by the column's type."""
    if "boolean" in results:
        return table_json(["boolean"], [[json.dumps(results["boolean"])]]) | {"col_type": ["boolean"]}
    names, bindings = results["head"]["vars"], results["results"]["bindings"]
    types = [{row[name].get("datatype", row[name]["type"]) for row in bindings if name in row} for name in names]
    rows = [[row[name]["value"] if name in row else "" for name in names] for row in bindings]
    return table_json(names, rows) | {"col_type": [found.pop() if len(found) == 1 else "unknown" for found in types]}
