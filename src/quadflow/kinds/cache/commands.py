"""Commands for caches, generators and nodegroups."""

import time
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any

import typer

from quadflow.cli.terminal import FAILED, show, show_table, tell, write
from quadflow.cli.workspace import TerminalWorkspace
from quadflow.core.messages import count, listing
from quadflow.core.settings import ONTOLOGIES
from quadflow.core.text import InputFile
from quadflow.errors import UsageError
from quadflow.runtime.steps import run_plan
from quadflow.specs.spec import Spec


def caches(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A spec of kind cache.")],
    drop: Annotated[str | None, typer.Option(metavar="GRAPH", help="Drop the cache in this graph.")] = None,
    enable: Annotated[bool, typer.Option("--enable", help="Undo a SemTK client's deletion of the spec.")] = False,
) -> None:
    """List a spec's caches, or drop one."""
    from quadflow.kinds.cache.caches import caches_in
    from quadflow.kinds.cache.jobs import Jobs
    from quadflow.kinds.cache.spec import CacheSpec

    workspace = TerminalWorkspace()
    spec: Spec[Any] = workspace.specs.outline(name)
    if not isinstance(spec.model, CacheSpec):
        raise UsageError(f"{name} is of kind {spec.model.kind}, and this command is for kind cache.")
    jobs = Jobs(workspace.storage, spec)
    if enable:
        jobs.enable_all()
    if drop:
        tell(f"{name}: {run_plan(workspace.context(spec, {'drop': drop}))['summary']}")
    for spec_id in sorted(jobs.disabled()):
        tell(f"{spec_id} is disabled. `--enable` undoes that.")
    rows = []
    for graph, cache in caches_in(workspace.version(name)).items():
        age = timedelta(seconds=max(int(time.time() - cache.details.loaded), 0))
        rows.append((graph, cache.details.spec_id, age, cache.quads, cache.details.sample))
    show_table(["graph", "spec", "age", "quads", "bootstrap"], rows)


def serve_generators(
    module: Annotated[
        str, typer.Argument(metavar="[MODULE]", help="A .py file or a module. By default SemTK's three samples.")
    ] = "quadflow.generators.samples",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 12066,
    host: Annotated[str, typer.Option(help="The address to listen on. There is no login.")] = "127.0.0.1",
) -> None:
    """Serve Python functions as generators, with the nodegroups in the folder `nodegroups` beside them."""
    import uvicorn

    from quadflow.core.user_code import load_module
    from quadflow.generators.functions import generators_in
    from quadflow.generators.server import generator_app

    generators = generators_in(load_module(module, Path.cwd()))
    if not generators:
        raise UsageError(f"{module} defines no public function.")
    for name in generators:
        show(f"http://{host}:{port}/generators/{name}")
    uvicorn.run(generator_app(generators), host=host, port=port, log_level="warning")


def precheck(
    nodegroup: Annotated[str, typer.Argument(help="A nodegroup's file, or its id in include/nodegroups/.")],
    file: Annotated[Path, typer.Argument(help="A CSV, Excel, Parquet or JSON file.", exists=True, dir_okay=False)],
    lookup_in: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A dataset that URI lookups search. Repeatable.")
    ] = None,
) -> None:
    """Try a table against a nodegroup's import spec, and print its bad rows as SemTK's error table."""
    from quadflow.generators.ingestion import Ingestion, PrecheckError
    from quadflow.generators.tables import read_file
    from quadflow.records.reports import report_csv
    from quadflow.semtk.nodegroups.reading import NodegroupStore
    from quadflow.semtk.nodegroups.schema import Schema

    workspace = TerminalWorkspace()
    searched = {name: workspace.catalog.read(workspace.dataset_name(name)) for name in [ONTOLOGIES, *(lookup_in or ())]}
    read = NodegroupStore(workspace.settings.project).get(nodegroup)
    ingestion = Ingestion.of_nodegroup(read, Schema([searched[ONTOLOGIES]]))
    table = read_file(InputFile(str(file), file), ingestion.columns)
    try:
        ingested = ingestion.apply(table, str(file), "precheck", searched)
    except PrecheckError as error:
        write([report_csv(error.table)])
        tell(f"{error.table.height:,} of {count(table.height, 'row')} cannot be ingested.")
        raise typer.Exit(FAILED) from None
    lacking = f" It lacks {listing(ingested.lacking)}, read as empty." if ingested.lacking else ""
    tell(f"{count(table.height, 'row')} would give {count(ingested.quads.height, 'triple')}.{lacking}")
