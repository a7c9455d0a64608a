"""Publishing to a file beside an unsorted export and `sort -u`; what a store gets, and how soon; the SHACL gate."""

import csv
import json
import shutil
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import requests

from benchmarks.records import ROWS, SPEC
from benchmarks.support.harness import BIN, Bench, Cost, Growth, Row, at_most, measure, quadflow, within
from benchmarks.support.repositories import WEBHOOK, Repository
from benchmarks.support.services import Meter, airflow_for, has_ended, oxigraph, until
from quadflow.core.files import digest_of

STORE_ROWS, SHACL_ROWS, FILES = 50_000, 20_000, 1_000
GRAPH = "http://example.org/published"
# The quickest way to get the triples out of the table as they lie there.
UNSORTED = """\
import polars as pl
from deltalake import DeltaTable
quads = pl.scan_parquet(DeltaTable(".quadflow/datasets/assets").file_uris())
quads.select("s", "p", "o", pl.lit(".")).sink_csv(
    "unsorted.nt", separator=" ", include_header=False, quote_style="never"
)
"""
SHAPES = """\
@prefix ex: <http://example.org/> . @prefix sh: <http://www.w3.org/ns/shacl#> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
ex:Shape sh:targetClass ex:Asset ; sh:property
    [ sh:path ex:name ; sh:minCount 1 ; sh:maxCount 1 ], [ sh:path ex:site ; sh:nodeKind sh:IRI ],
    [ sh:path ex:zip ; sh:pattern "^[0-9]+$" ], [ sh:path ex:count ; sh:datatype xsd:integer ],
    [ sh:path ex:weight ; sh:datatype xsd:double ], [ sh:path ex:installed ; sh:datatype xsd:date ],
    [ sh:path ex:note ; sh:maxCount 1 ] .
"""


def run(bench: Bench) -> Iterator[Row | Growth]:
    yield from _file(bench)
    yield from _store(bench)
    yield from _shacl(bench)
    yield from _push(bench)


def _project(bench: Bench, rows: int, **keys: object) -> Path:
    out = json.dumps({"kind": "publish", "datasets": "assets", **keys})
    files = {"include/specs/assets.yaml": SPEC, "include/specs/out.yaml": out, "shapes.ttl": SHAPES}
    project = bench.project("publish", files | {"assets.csv": bench.inputs("records", rows) / "assets.csv"})
    quadflow(project, "run", "assets")
    return project


def _first_publication(project: Path) -> Cost:
    for folder in ("out", ".quadflow/publications"):
        shutil.rmtree(project / folder, ignore_errors=True)
    return quadflow(project, "run", "out")


def _file(bench: Bench) -> Iterator[Row | Growth]:
    project = _project(bench, ROWS, to={"file": "out/all.nt"})

    def by_sort() -> Cost:
        for name in ("unsorted.nt", "sorted.nt"):
            (project / name).unlink(missing_ok=True)
        export = measure([sys.executable, "-c", UNSORTED], project)
        ordering = measure(["sort", "-u", "-o", "sorted.nt", "unsorted.nt"], project, environment={"LC_ALL": "C"})
        return Cost(export.seconds + ordering.seconds, max(export.peak_bytes, ordering.peak_bytes))

    peer, published = bench.median(by_sort), bench.median(lambda: _first_publication(project))
    ours, theirs = digest_of(project / "out/all.nt"), digest_of(project / "sorted.nt")
    yield Row("Unsorted export and `LC_ALL=C sort -u`, 7.75 million triples", peer)
    yield within("Publishing them to a file", published, 1.5)
    yield at_most("Publishing / export and `sort -u`", published.seconds / peer.seconds, 1)
    yield Row("SHA-256 of the file", f"{ours[:12]}…", f"{theirs[:12]}…", ours == theirs)
    yield Row("Publishing again, unchanged", bench.median(lambda: quadflow(project, "run", "out")))
    project = _project(bench, 10 * ROWS, to={"file": "out/all.nt"})
    yield Growth("Publishing to a file", ROWS, "rows", published, _first_publication(project))
    shutil.rmtree(project)


def _store(bench: Bench) -> Iterator[Row | Growth]:
    # The other size is a tenth: at ten times the rows, Oxigraph's one transaction takes it over seven minutes.
    smaller, usual = (_three_publications(bench, rows) for rows in (STORE_ROWS // 10, STORE_ROWS))
    (_, whole), (_, idle), (_, part) = usual
    writes, share = idle.count(b" /store") + idle.count(b" /update"), len(part) / len(whole)
    triples = whole.count(b" .\n")
    yield Row(f"Sent to Oxigraph for {triples:,} triples", f"{len(whole):,} bytes")
    yield Row("Unchanged", f"{writes} writes, a query of {len(idle):,} bytes", "0 writes", not writes)
    yield Row("After 1% of the rows were replaced", f"{share:.1%} of the bytes", "under 5%", share < 0.05)
    jobs = [
        "Publishing to Oxigraph",
        "Publishing to Oxigraph without a change",
        "Publishing to Oxigraph after a 1% change",
    ]
    for job, (smaller_cost, _), (cost, _) in zip(jobs, smaller, usual, strict=True):
        yield Growth(job, STORE_ROWS // 10, "rows", smaller_cost, cost)


def _three_publications(bench: Bench, rows: int) -> list[tuple[Cost, bytes]]:
    """The first, one without a change, and one after a small change; each with what the store was sent."""
    project = _project(bench, rows, to={"store": "store", "graph": GRAPH})
    with oxigraph(project / "store") as port, Meter(port) as meter:
        environment = {"AIRFLOW_CONN_STORE": json.dumps(_connection(meter.port))}

        def publish() -> tuple[Cost, bytes]:
            meter.received.clear()
            return measure([BIN / "quadflow", "run", "out"], project, environment=environment), bytes(meter.received)

        first, unchanged = publish(), publish()
        _replace_each_hundredth_row(project / "assets.csv")
        quadflow(project, "run", "assets")
        return [first, unchanged, publish()]


def _connection(port: int) -> dict:
    return {"conn_type": "triple_store", "host": f"http://127.0.0.1:{port}", "extra": {"product": "oxigraph"}}


def _replace_each_hundredth_row(path: Path) -> None:
    """A new id changes every triple of its row."""
    with path.open(newline="") as old:
        path.unlink()  # It is a link to the shared input.
        with path.open("w", newline="") as new:
            rows = enumerate(csv.reader(old))
            edited = ([f"{key}b" if number % 100 == 1 else key, *cells] for number, (key, *cells) in rows)
            csv.writer(new, lineterminator="\n").writerows(edited)


def _shacl(bench: Bench) -> Iterator[Row | Growth]:
    project = _project(bench, SHACL_ROWS, to={"file": "out/all.nt"})
    without = bench.median(lambda: _first_publication(project))
    project = _project(bench, SHACL_ROWS, to={"file": "out/all.nt"}, shapes="shapes.ttl")
    gated = bench.median(lambda: _first_publication(project))
    triples = (project / "out/all.nt").read_bytes().count(b"\n")
    yield Row(f"Publishing {triples:,} triples with a shape for every property", gated)
    yield Row("The same without the SHACL gate", without)
    project = _project(bench, 10 * SHACL_ROWS, to={"file": "out/all.nt"}, shapes="shapes.ttl")
    yield Growth("Publishing through the SHACL gate", SHACL_ROWS, "rows", gated, _first_publication(project))


def _push(bench: Bench) -> Iterator[Growth]:
    costs = (_push_to_store(bench, files) for files in (FILES, 10 * FILES))
    yield Growth("From a push to Oxigraph's answer, through Airflow", FILES, "files", *costs)


def _push_to_store(bench: Bench, files: int) -> Cost:
    out = {"kind": "publish", "datasets": f"files{files}", "to": {"store": "store", "graph": GRAPH}}
    project = bench.project("publish", {"include/specs/out.yaml": json.dumps(out)})
    source = Repository(project, files)
    with (
        oxigraph(project / "store") as port,
        airflow_for(project, {"store": _connection(port), "quadflow_webhook": WEBHOOK}) as airflow,
    ):

        def attempt() -> Cost:
            form, start = {"query": source.push(), "default-graph-uri": GRAPH}, time.perf_counter()
            source.deliver(airflow)
            until(lambda: requests.get(f"http://127.0.0.1:{port}/query", form, timeout=60).json()["boolean"], 0.1)
            cost = Cost(time.perf_counter() - start, airflow.peak_bytes())
            until(lambda: has_ended(airflow, "out"), 1)
            return cost

        until(lambda: has_ended(airflow, source.name) and has_ended(airflow, "out"), 1)
        return bench.warmed(attempt)
