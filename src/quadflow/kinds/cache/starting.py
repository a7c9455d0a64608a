"""The start of a run: which cache it is about, and whether there is anything to load."""

import time
from dataclasses import asdict
from typing import Any

import polars as pl

from quadflow.core.messages import count, listing, suggest
from quadflow.datasets.version import number_of
from quadflow.errors import UsageError
from quadflow.kinds.cache import stores
from quadflow.kinds.cache.bootstrap import bootstrap_table, given_bootstrap, table_digest
from quadflow.kinds.cache.caches import OWN, Cache, caches_in, default_graph, refuse_if_taken
from quadflow.kinds.cache.jobs import Jobs, Request
from quadflow.kinds.cache.loading import FROM_STORES, Load, reporting
from quadflow.kinds.cache.spec import CacheSpec, step_names
from quadflow.rdf.terms import iri_fault
from quadflow.rdf.vocabulary import lengthen
from quadflow.runtime.build import Build, fingerprint
from quadflow.runtime.context import Context
from quadflow.semtk.protocol import read_table


def start(context: Context[CacheSpec]) -> dict[str, Any]:
    """Its "action" is "load", "drop" or "none", and its "message" says why."""
    build, name, parameters = Build.begin(context), context.spec.name, context.parameters
    specs, jobs = context.spec.model.specs(name), Jobs(context.storage, name)
    spec_id = parameters.get("spec_id") or next(iter(specs))
    if spec_id not in specs:
        raise UsageError(f"There is no spec with the id {spec_id!r}.{suggest(spec_id, specs)}")
    request = jobs.request(context.run_id)
    if build.base.restored is not None:
        if request:
            raise UsageError(f"The dataset {name!r} is held at a restored version, so nothing can be cached.")
        return {"build": build.ticket, "action": "none", "message": ""}
    if graph := _graph_parameter(context, "drop"):
        if graph not in (caches := caches_in(build.base)):
            raise UsageError(f"No cache is in the graph <{graph}>.{suggest(graph, caches)}")
        return {"build": build.ticket, "action": "drop", "graph": graph, "message": f"dropped <{graph}>"}
    if jobs.is_disabled(spec_id):
        message = f"{spec_id} is disabled until `quadflow caches {name} --enable`"
        if request:
            raise UsageError(f"The spec {message}.")
        return {"build": build.ticket, "action": "none", "message": message}
    request = request or Request()
    build.inputs |= {own: number_of(context.catalog.read(own)) for own in request.datasets}
    datasets = list(dict.fromkeys([*context.spec.model.datasets, *request.datasets]))
    load = Load(context, build, spec_id, datasets, bool(request.store_graphs))
    shared = {"spec_id": spec_id, "datasets": datasets, "reads_stores": load.reads_stores}
    return {"build": build.ticket, "load": shared, "target_store": request.target_store, **_decided(load, request)}


def _decided(load: Load, request: Request) -> dict[str, Any]:
    context, staging = load.context, load.build.staging
    started, max_age = time.time(), context.parameters["max_age"]
    if max_age < 0:
        raise UsageError(f"The parameter max_age is {max_age}. Give seconds, from 0.")
    if request.store_graphs:
        staging.put_frame(FROM_STORES, stores.read_graphs(request.store_graphs, context.connections))
    table, is_own = _table(load, request)
    if not table.width:
        raise UsageError('The bootstrap has no columns. For a table without rows, give {"values": {"COLUMN": []}}.')
    digest = table_digest(table)
    bootstrap = OWN if is_own else digest
    graph = _graph(load, bootstrap)
    if request.target_store:
        stores.Copy(request.target_store, graph, context.connections, load.own_storage).refuse_if_unsafe()
    spec_digest = load.spec_digest()
    own_fingerprint = fingerprint(spec_digest, sorted(request.store_graphs), digest, load.queried_digest())
    old = caches_in(load.build.base).get(graph)
    if old and old.fingerprint == own_fingerprint and 0 <= (age := started - old.loaded) < max_age:
        return {
            "action": "none",
            "graph": graph,
            "message": f"previously cached {count(int(age), 'second')} ago in <{graph}>",
        }
    if context.dry_run:
        return {"action": "none", "message": f"would load <{graph}> from {count(table.height, 'row')}"}
    staging.put_frame("input-0.parquet", table)
    cells = [cell[:40] for row in table.head(3).iter_rows() for cell in row[:1] if cell]
    sample = count(table.height, "row") + (f": {listing(cells)}" if cells else "") + ", ..." * (table.height > 3)
    is_the_specs = is_own and not context.parameters["graph"]
    cache = Cache(graph, load.spec_id, bootstrap, spec_digest, own_fingerprint, started, sample, [], is_the_specs)
    return {
        "action": "load",
        "graph": graph,
        "cache": asdict(cache),
        "message": f"Successfully cached data in <{graph}>",
    }


def _table(load: Load, request: Request) -> tuple[pl.DataFrame, bool]:
    """The first step's table, and whether it is the spec's own."""
    context, root = load.context, load.context.settings.project
    if request.table is not None:
        return read_table(request.table), False
    if given := context.parameters["bootstrap"]:
        return bootstrap_table(given_bootstrap(given, root), root, load.ask), False
    if own := context.spec.model.bootstrap:
        return bootstrap_table(own, root, load.ask), True
    with reporting(context, step_names(load.steps)[0]):
        return load.input_of(0), True


def _graph(load: Load, bootstrap: str) -> str:
    context, model = load.context, load.context.spec.model
    is_default = load.spec_id == next(iter(model.specs(context.spec.name)))
    named = _graph_parameter(context, "graph") or (model.graph if bootstrap == OWN and is_default else None)
    graph = named or default_graph(context.spec.name, None if is_default else load.spec_id, bootstrap)
    old = caches_in(load.build.base).get(graph)
    # A spec whose id was edited still owns its caches.
    is_others = old and old.spec_id != load.spec_id and old.spec_id in model.specs(context.spec.name)
    if old and (is_others or old.bootstrap != bootstrap):
        raise UsageError(
            f"The graph <{graph}> holds a different cache: that of {old.spec_id} for {old.sample}. Name another "
            f"graph, or drop that cache with `quadflow caches {context.spec.name} --drop {graph}`."
        )
    if named and not old:
        refuse_if_taken(graph, context.catalog, context.spec.name)
    return graph


def _graph_parameter(context: Context[CacheSpec], name: str) -> str:
    text = str(context.parameters[name]).strip()
    graph = lengthen(text, context.spec.model.all_prefixes)
    if graph and (fault := iri_fault(graph)):
        raise UsageError(f"The parameter {name} is {text!r}, which is not a graph's IRI: {fault}.")
    return graph
