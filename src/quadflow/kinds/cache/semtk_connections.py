"""A SemTK connection as datasets and configured stores. No address in it is ever contacted."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from quadflow.airflow.connections import from_airflow
from quadflow.core.messages import excerpt, suggest
from quadflow.core.settings import ONTOLOGIES
from quadflow.errors import UsageError
from quadflow.kinds.cache.jobs import JobRequest, StoreGraph
from quadflow.kinds.cache.spec import CacheSpec
from quadflow.rdf.terms import iri_fault
from quadflow.remote.http import base_url
from quadflow.remote.stores import Store
from quadflow.web.access import Visitor

_DEFAULT_GRAPH = "uri://DefaultGraph"


@dataclass(frozen=True)
class _SemtkGraph:
    url: str
    name: str


def resolve(conn: Any, spec: CacheSpec, visitor: Visitor) -> tuple[str, JobRequest]:
    """The graph to fill, and where a run may read and write."""
    (target, *data), model = _graphs(conn)
    if target.name == _DEFAULT_GRAPH or iri_fault(target.name):
        raise UsageError(f"A cache needs a named graph, and the first data graph, {excerpt(target.name)}, is none.")
    if target in model:
        raise UsageError(f"The graph <{target.name}> is both the model and the cache. Give the cache its own.")
    datasets, store_graphs = [], []
    for graph in dict.fromkeys([*model, *data]):
        if not (conn_id := _store(graph.url, spec)):
            datasets.append(_dataset(graph.name, visitor))
        elif graph.name == _DEFAULT_GRAPH or iri_fault(graph.name):
            raise UsageError(f"Only a store's named graphs can be read, and {excerpt(graph.name)} is none.")
        else:
            store_graphs.append(StoreGraph(conn_id, graph.name))
    return target.name, JobRequest(None, datasets, store_graphs, _store(target.url, spec))


def queried(conn: Any, visitor: Visitor) -> tuple[list[str], list[str]]:
    """The datasets that a query reads, and the graphs of caches. Neither, if it leaves the choice to its nodegroup."""
    if conn is None or (isinstance(conn, dict) and conn.get("name") == "%NODEGROUP%"):
        return [], []
    data, model = _graphs(conn)
    datasets, caches = [], []
    for graph in dict.fromkeys([*model, *data]):
        if not _is_quadflow(graph.url):
            raise UsageError(f"The connection names the server {excerpt(_plain(graph.url))}, which is not quadflow.")
        if iri_fault(graph.name):
            datasets.append(_dataset(graph.name, visitor))
        else:
            caches.append(graph.name)
    return datasets, caches


def _dataset(name: str, visitor: Visitor) -> str:
    if name not in [*visitor.workspace.specs.dataset_names, ONTOLOGIES]:
        readable = [*visitor.datasets(), ONTOLOGIES]
        raise UsageError(f"The connection names {excerpt(name)}, which is no dataset.{suggest(name, readable)}")
    visitor.require_data(name)
    return name


def _graphs(conn: Any) -> tuple[list[_SemtkGraph], list[_SemtkGraph]]:
    """The data graphs and the model graphs, from either of a connection's two forms."""
    try:
        if "dsURL" in conn:
            data = [{"url": conn["dsURL"], "graph": conn["dsDataset"]}]
            model = (
                [{"url": conn.get("onURL", conn["dsURL"]), "graph": conn["onDataset"]}] if "onDataset" in conn else []
            )
        else:
            data, model = [conn["data"][0], *conn["data"][1:]], conn.get("model", [])
        return [_graph(stated) for stated in data], [_graph(stated) for stated in model]
    except (LookupError, TypeError, AttributeError):
        raise UsageError("`conn` needs a list `data` of at least one graph, each with its `url` and `graph`.") from None


def _graph(stated: Any) -> _SemtkGraph:
    return _SemtkGraph(str(stated["url"]), str(stated.get("graph") or stated["dataset"]))


def _store(url: str, spec: CacheSpec) -> str | None:
    """The connection of the store at an address, or None if the address stands for quadflow's datasets."""
    for conn_id in spec.stores:
        connection = from_airflow(conn_id)
        store = Store.of(connection)
        endpoints = [store.graph_store_url, store.query_url, store.update_url]
        database = store.graph_store_url.removesuffix(store.product.graph_store)
        if url == conn_id or _plain(url) in [
            _plain(known) for known in [base_url(connection), database, *endpoints] if known
        ]:
            return conn_id
    if _is_quadflow(url):
        return None
    raise UsageError(
        f"`conn` names the server {excerpt(_plain(url))}, which is neither quadflow nor one of the spec's `stores`."
    )


def _is_quadflow(url: str) -> bool:
    return url == "quadflow" or "quadflow" in _plain(url).split("/")[3:]


def _plain(url: str) -> str:
    """An address without a login, a query and a closing slash."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return ""
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}{parts.path.rstrip('/')}"
