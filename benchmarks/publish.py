"""Publishing to a file beside `sort -u` and, after a small change, beside `cp`; what a store gets, and how soon."""

import json
import os
import shutil
import sys
import time
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import requests

from benchmarks.records import SPEC
from benchmarks.support.harness import BIN, GB, Bench, Cost, Growth, Row, at_most, measure, quadflow, within
from benchmarks.support.repositories import WEBHOOK, Repository
from benchmarks.support.services import Meter, airflow_for, has_ended, oxigraph, until
from quadflow.core.files import digest_of

ORDERS = int(os.environ.get("BENCH_ORDERS", "3000000"))
ROWS, STORE_ORDERS, FILES = ORDERS // 3, ORDERS // 10, ORDERS // 3000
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
_EDITS = count()


def run(bench: Bench) -> Iterator[Row | Growth]:
    yield from _file(bench)
    yield from _changed_file(bench)
    yield from _store(bench)
    yield from _push(bench)


def _project(bench: Bench, rows: int, **keys: object) -> Path:
    out = json.dumps({"kind": "publish", "datasets": "assets", **keys})
    files = {"include/specs/assets.yaml": SPEC, "include/specs/out.yaml": out}
    project = bench.project("publish", files | {"assets.csv": bench.inputs("records", rows) / "assets.csv"})
    quadflow(project, "run", "assets")
    return project


def _shop(bench: Bench, orders: int, target: dict) -> Path:
    out = json.dumps({"kind": "publish", "datasets": "shop", "to": target})
    project = bench.project("publish", {"include/specs/out.yaml": out})
    shutil.copytree(bench.inputs("shop", orders) / "include", project / "include", dirs_exist_ok=True)
    quadflow(project, "run", "shop")
    return project


def _edit_one_order_and_insert_one(project: Path) -> None:
    path, number = project / "include/data/orders.csv", next(_EDITS)
    rows = path.read_bytes().split(b"\n")
    edited, copied = len(rows) // 3 + number, len(rows) * 2 // 3
    key, customer, product, quantity, *rest = rows[edited].split(b",")
    rows[edited] = b",".join([key, customer, product, b"%d" % (int(quantity) + 1), *rest])
    rows.insert(copied, rows[copied].replace(b",", b"n%d," % number, 1))
    path.write_bytes(b"\n".join(rows))
    quadflow(project, "run", "shop")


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
    yield Row(f"Unsorted export and `LC_ALL=C sort -u`, {ROWS:,} records", peer)
    yield within("Publishing them to a file", published, 1)
    yield at_most("Publishing / export and `sort -u`", published.seconds / peer.seconds, 1)
    yield Row("SHA-256 of the file", f"{ours[:12]}…", f"{theirs[:12]}…", ours == theirs)
    yield Row("Publishing again, unchanged", bench.median(lambda: quadflow(project, "run", "out")))
    project = _project(bench, 10 * ROWS, to={"file": "out/all.nt"})
    yield Growth("Publishing to a file", ROWS, "rows", published, _first_publication(project))
    shutil.rmtree(project)


def _changed_file(bench: Bench) -> Iterator[Row]:
    project = _shop(bench, ORDERS, {"file": "out/all.nt"})
    first = quadflow(project, "run", "out")

    def copy() -> Cost:
        cost = measure(["cp", "--reflink=never", "out/all.nt", "copy.nt"], project)
        (project / "copy.nt").unlink()
        return cost

    def publish_a_change() -> Cost:
        _edit_one_order_and_insert_one(project)
        return quadflow(project, "run", "out")

    copied, merged = bench.median(copy), bench.median(publish_a_change)
    yield Row(f"Publishing {ORDERS:,} orders, {(project / 'out/all.nt').stat().st_size / GB:.2f} GB", first)
    yield Row("A plain copy of that file", copied)
    yield Row("Publishing after one edited and one inserted row", merged)
    yield at_most("That / the copy", merged.seconds / copied.seconds, 2)
    yield Row("`diff` of that change", quadflow(project, "diff", "shop"))
    quadflow(project, "export", "shop", output=project / "fresh.nt")
    ours, fresh = (project / "out/all.nt.sha256").read_text().split()[0], digest_of(project / "fresh.nt")
    is_same = ours == fresh == digest_of(project / "out/all.nt")
    yield Row("SHA-256 of the file, beside that of an export", f"{ours[:12]}…", f"{fresh[:12]}…", is_same)
    shutil.rmtree(project)


def _store(bench: Bench) -> Iterator[Row]:
    project = _shop(bench, STORE_ORDERS, {"store": "store", "graph": GRAPH})
    with oxigraph(project / "store") as port, Meter(port) as meter:
        environment = {"AIRFLOW_CONN_STORE": json.dumps(_connection(meter.port))}

        def publish() -> tuple[Cost, int, int]:
            """With the number of writes, and of the triples in them."""
            sent = meter.received
            sent.clear()
            cost = measure([BIN / "quadflow", "run", "out"], project, environment=environment)
            return cost, sent.count(b" /store") + sent.count(b" /update"), sent.count(b" .\n")

        cost, writes, triples = publish()
        yield Row(f"A first publication to Oxigraph: {triples:,} triples in {writes} writes", cost)
        cost, writes, _ = publish()
        yield Row("Again, unchanged", f"{cost}, {writes} writes", "0 writes", not writes)
        _edit_one_order_and_insert_one(project)
        cost, _, triples = publish()
    quadflow(project, "diff", "shop", output=project / "diff.txt")
    changed = (project / "diff.txt").read_bytes().count(b"\n")
    result = f"{cost}, {triples} triples sent"
    yield Row("After one edited and one inserted row", result, f"the {changed} that changed", triples == changed)


def _connection(port: int) -> dict:
    return {"conn_type": "triple_store", "host": f"http://127.0.0.1:{port}", "extra": {"product": "oxigraph"}}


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
