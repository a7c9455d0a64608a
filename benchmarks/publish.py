"""Publishing to a file beside an unsorted export and `sort -u`; what a store gets, and how soon; the SHACL gate."""

import csv
import hashlib
import hmac
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import requests

from benchmarks import pushes
from benchmarks.harness import BIN, Bench, Cost, Row, at_most, measure, quadflow, within
from benchmarks.records import ROWS, SPEC
from quadflow.airflow.launcher import LocalAirflow
from quadflow.settings import Settings

STORE_ROWS, SHACL_ROWS = 50_000, 20_000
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


def run(bench: Bench) -> Iterator[Row]:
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


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _file(bench: Bench) -> Iterator[Row]:
    project = _project(bench, ROWS, to={"file": "out/all.nt"})

    def by_sort() -> Cost:
        for name in ("unsorted.nt", "sorted.nt"):
            (project / name).unlink(missing_ok=True)
        export = measure([sys.executable, "-c", UNSORTED], project)
        ordering = measure(["sort", "-u", "-o", "sorted.nt", "unsorted.nt"], project, environment={"LC_ALL": "C"})
        return Cost(export.seconds + ordering.seconds, max(export.peak_bytes, ordering.peak_bytes))

    peer, published = bench.median(by_sort), bench.median(lambda: _first_publication(project))
    ours, theirs = _digest(project / "out/all.nt"), _digest(project / "sorted.nt")
    yield Row("Unsorted export and `LC_ALL=C sort -u`, 7.75 million triples", peer)
    yield within("Publishing them to a file", published, 1.5)
    yield at_most("Publishing / export and `sort -u`", published.seconds / peer.seconds, 1)
    yield Row("SHA-256 of the file", f"{ours[:12]}…", f"{theirs[:12]}…", ours == theirs)
    yield Row("Publishing again, unchanged", bench.median(lambda: quadflow(project, "run", "out")))
    shutil.rmtree(project)


def _store(bench: Bench) -> Iterator[Row]:
    project = _project(bench, STORE_ROWS, to={"store": "store", "graph": GRAPH})
    with oxigraph(project / "store") as port, _Meter(port) as meter:
        connection = {"conn_type": "triple_store", "host": meter.url, "extra": {"product": "oxigraph"}}

        def publish() -> tuple[Cost, bytes]:
            meter.received.clear()
            environment = {"AIRFLOW_CONN_STORE": json.dumps(connection)}
            return measure([BIN / "quadflow", "run", "out"], project, environment=environment), bytes(meter.received)

        cost, whole = publish()
        triples = whole.count(b" .\n")
        yield Row(f"To Oxigraph, {triples:,} triples", f"{cost.seconds:.2f} s, {len(whole):,} bytes")
        cost, idle = publish()
        writes = idle.count(b" /store") + idle.count(b" /update")
        yield Row(
            "Unchanged",
            f"{cost.seconds:.2f} s, {writes} writes, a query of {len(idle):,} bytes",
            "0 writes",
            not writes,
        )
        _replace_each_hundredth_row(project / "assets.csv")
        quadflow(project, "run", "assets")
        cost, part = publish()
        share = len(part) / len(whole)
        yield Row(
            "After 1% of the rows were replaced",
            f"{cost.seconds:.2f} s, {share:.1%} of the bytes",
            "under 5%",
            share < 0.05,
        )


def _replace_each_hundredth_row(path: Path) -> None:
    """A new id changes every triple of its row."""
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    for row in rows[::100]:
        row["id"] += "b"
    path.unlink()  # It is a link to the shared input.
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def _shacl(bench: Bench) -> Iterator[Row]:
    project = _project(bench, SHACL_ROWS, to={"file": "out/all.nt"})
    without = bench.median(lambda: _first_publication(project))
    project = _project(bench, SHACL_ROWS, to={"file": "out/all.nt"}, shapes="shapes.ttl")
    gated = bench.median(lambda: _first_publication(project))
    triples = (project / "out/all.nt").read_bytes().count(b"\n")
    yield Row(f"Publishing {triples:,} triples with a shape for every property", gated)
    yield Row("The SHACL gate", f"{triples / (gated.seconds - without.seconds):,.0f} triples a second")


def _push(bench: Bench) -> Iterator[Row]:
    name = f"files{pushes.SMALL}"
    out = {"kind": "publish", "datasets": name, "to": {"store": "store", "graph": GRAPH}}
    specs = {f"include/specs/{name}.yaml": pushes.SPEC.format(f"{name}.git"), "include/specs/out.yaml": json.dumps(out)}
    project = bench.project("publish", specs)
    source, settings = pushes._Source(project, pushes.SMALL), Settings(project, str(project / ".quadflow"))
    with oxigraph(project / "store") as port:
        store = {"conn_type": "triple_store", "host": f"http://127.0.0.1:{port}", "extra": {"product": "oxigraph"}}
        webhook = {"conn_type": "generic", "password": pushes.SECRET}
        connections = {"AIRFLOW_CONN_STORE": json.dumps(store), "AIRFLOW_CONN_QUADFLOW_WEBHOOK": json.dumps(webhook)}
        body = json.dumps({"ref": "refs/heads/main", "repository": {"full_name": f"example/{name}"}}).encode()
        signature = hmac.new(pushes.SECRET.encode(), body, hashlib.sha256).hexdigest()
        headers = {"X-Hub-Signature-256": f"sha256={signature}", "X-GitHub-Event": "push"}

        def holds(query: str) -> bool:
            form = {"query": query, "default-graph-uri": GRAPH}
            return requests.get(f"{store['host']}/query", form, timeout=60).json()["boolean"]

        def push_to_answer() -> float:
            start = time.perf_counter()
            query = source.push()
            requests.post(f"{airflow.url}/quadflow/webhook", body, headers=headers, timeout=60).raise_for_status()
            pushes._until(lambda: holds(query), 0.1)
            seconds = time.perf_counter() - start
            pushes._until(lambda: pushes._has_ended(airflow, "out"), 1)
            return seconds

        with patch.dict(os.environ, connections), LocalAirflow(settings, _free_port()) as airflow:
            pushes._until(lambda: pushes._has_ended(airflow, name) and pushes._has_ended(airflow, "out"), 1)
            seconds = pushes._median_after_one(bench, push_to_answer)
    yield Row(f"From a push into {pushes.SMALL:,} files to Oxigraph's answer, through Airflow", f"{seconds:.1f} s")


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def oxigraph(folder: Path) -> Iterator[int]:
    """The loopback port of an Oxigraph server."""
    port = _free_port()
    command = [BIN / "oxigraph", "serve", "--location", folder, "--bind", f"127.0.0.1:{port}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as server:
        try:
            server.stderr.readline()  # It says that it is listening.
            yield port
        finally:
            server.kill()


class _Meter:
    """Relays connections to a port, and keeps every byte on its way there."""

    def __init__(self, port: int) -> None:
        self._port, self._listener = port, socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self.received = bytearray()

    def __enter__(self) -> "_Meter":
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client, store = self._listener.accept()[0], socket.create_connection(("127.0.0.1", self._port))
                for ends in [(client, store, self.received), (store, client, bytearray())]:
                    threading.Thread(target=self._relay, args=ends, daemon=True).start()

    def _relay(self, source: socket.socket, sink: socket.socket, copy: bytearray) -> None:
        with suppress(OSError):
            while data := source.recv(1 << 20):
                copy += data
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)
