"""Caches over a slow row-wise generator, and ingestion by a nodegroup beside the same mapping in YAML."""

import json
import statistics
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from benchmarks.support.harness import Bench, Cost, Growth, Row, at_least, at_most, fresh_run, quadflow, within
from quadflow.core.files import digest_of
from quadflow.semtk import envelopes

ROWS, MANY_ROWS = 10_000, 1_000_000
LATENCY_SECONDS = 0.05
EX = "http://example.org/assets#"
CACHE = """\
kind: cache
bootstrap: {file: include/ids.csv}
max_age: 1d
prefixes: {ex: "http://example.org/"}
steps:
  - generator: {url: "URL/bench/size", row_wise: {key: id, batch: BATCH, concurrency: CONCURRENCY}}
    ingest:
      transformations: [{node: "ex:{id}", properties: {ex:size: {field: size, type: xsd:integer}}}]
"""
MAPPING = f"""\
kind: map
sources: [assets.csv]
prefixes: {{ex: "{EX}"}}
mappings:
  - name: asset
    transformations:
      - node: "NODE"
        class: ex:Asset
        properties:
          ex:name: name
          ex:zip: zip
          ex:count: {{field: count, type: xsd:integer}}
          ex:installed: {{field: installed, type: xsd:date}}
          ex:note: note
          ex:site: {{iri: "ex:site_{{site}}"}}
      - {{node: "ex:site_{{site}}", class: ex:Site}}
"""
TYPES = {"name": "string", "zip": "string", "count": "int", "installed": "date", "note": "string"}


class Generator(ThreadingHTTPServer):
    """Takes the same time for every call, and notes what it is sent and when."""

    request_queue_size = 64

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.calls: list[tuple[float, float, list[str]]] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        started = time.perf_counter()
        tables = json.loads(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["tables"])
        ids = [row[0] for row in tables["1"]["rows"]]
        time.sleep(LATENCY_SECONDS)
        body = json.dumps(envelopes.table_success(["id", "size"], [[key, str(len(key))] for key in ids])).encode()
        self.server.calls.append((started, time.perf_counter(), ids))
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


def run(bench: Bench) -> Iterator[Row | Growth]:
    with Generator() as generator:
        yield from _batches(bench, generator, 100, whole_run_counts=False)
        yield from _batches(bench, generator, 10, whole_run_counts=True)
        yield from _refresh(bench, generator)
    yield from _ingestion(bench)


def _cache_project(bench: Bench, generator: Generator, batch: int, concurrency: int, rows: int = ROWS) -> Path:
    spec = CACHE.replace("URL", f"http://127.0.0.1:{generator.server_port}")
    spec = spec.replace("BATCH", str(batch)).replace("CONCURRENCY", str(concurrency))
    return bench.project("caches", {"include/specs/sizes.yaml": spec, "include/ids.csv": _ids(rows)})


def _ids(size: int) -> str:
    return "id\n" + "".join(f"k{number}\n" for number in range(size))


def _batches(bench: Bench, generator: Generator, batch: int, *, whole_run_counts: bool) -> Iterator[Row | Growth]:
    """With few calls, starting Python and committing are a large part of a run, however the calls are made."""
    whole, calling = {}, {}
    for concurrency in (1, 8):
        project, spans = _cache_project(bench, generator, batch, concurrency), []

        def attempt(project: Path = project, spans: list[float] = spans) -> Cost:
            generator.calls.clear()
            cost = fresh_run(project)
            spans.append(max(end for _, end, _ in generator.calls) - min(start for start, _, _ in generator.calls))
            return cost

        whole[concurrency], calling[concurrency] = bench.median(attempt).seconds, statistics.median(spans)
        times = f"{whole[concurrency]:.2f} s, of which {calling[concurrency]:.2f} s calling"
        yield Row(f"`run`, {ROWS:,} rows in batches of {batch}, {concurrency} at a time", times)
    yield at_least(f"One at a time / 8, batches of {batch}: calling", calling[1] / calling[8], 6)
    measure, ratio = f"One at a time / 8, batches of {batch}: whole run", whole[1] / whole[8]
    yield at_least(measure, ratio, 6) if whole_run_counts else Row(measure, f"{ratio:.2f}×")


def _refresh(bench: Bench, generator: Generator) -> Iterator[Row | Growth]:
    loads, refreshes = [], []
    for rows in (ROWS, 10 * ROWS):
        project = _cache_project(bench, generator, 100, 8, rows)
        loads.append(fresh_run(project))
        generator.calls.clear()
        quadflow(project, "run")
        yield Row(f"Calls for a fresh cache of {rows:,} rows", len(generator.calls), "0", not generator.calls)
        (project / "include/ids.csv").write_text(ids := _ids(rows + rows // 100))
        refreshes.append(quadflow(project, "run"))
        sent, new = sorted(key for *_, batch in generator.calls for key in batch), ids.split()[rows + 1 :]
        yield Row("Rows sent after 1% more", f"{len(sent):,}", f"the {len(new):,} new", sent == sorted(new))
    yield Growth("Filling a cache", ROWS, "rows", *loads)
    yield Growth("Refreshing a cache after 1% more rows", ROWS, "rows", *refreshes)


def _ingestion(bench: Bench) -> Iterator[Row | Growth]:
    data = bench.inputs("records", MANY_ROWS) / "assets.csv"
    for label, node, uri in [("IRIs from a column", "ex:asset_{id}", "id"), ("generated nodes", "_:{$row}", None)]:
        by_yaml = {"include/specs/assets.yaml": MAPPING.replace("NODE", node), "assets.csv": data}
        by_nodegroup = {
            "include/specs/assets.yaml": "{kind: map, sources: [assets.csv], nodegroup: assets.json}",
            "assets.json": json.dumps(_nodegroup(uri)),
            "assets.csv": data,
        }
        projects = [bench.project("caches-yaml", by_yaml), bench.project("caches-nodegroup", by_nodegroup)]
        plain, ours = (bench.median(lambda project=project: fresh_run(project)) for project in projects)
        yield Row(f"`run`, {MANY_ROWS:,} rows by YAML, {label}", plain)
        yield within(f"`run`, {MANY_ROWS:,} rows by a nodegroup, {label}", ours, 1.5)
        yield at_most(f"Nodegroup / YAML, {label}", ours.seconds / plain.seconds, 2)
        if uri:
            is_same = len(set(map(_checksum, projects))) == 1
            yield Row("Their exports", "the same" if is_same else "different", "the same", is_same)
        larger = by_nodegroup | {"assets.csv": bench.inputs("records", 10 * MANY_ROWS) / "assets.csv"}
        cost = fresh_run(bench.project("caches-nodegroup", larger))
        yield Growth(f"Mapping CSV by a nodegroup, {label}", MANY_ROWS, "rows", ours, cost)


def _nodegroup(uri: str | None) -> dict:
    def named(prefix: str, column: str) -> list[dict]:
        return [{"textId": prefix}, {"colId": column, "transformList": ["spaces"] if column == "site" else []}]

    asset = {
        "SparqlID": "?asset",
        "fullURIName": f"{EX}Asset",
        "propList": [{"UriRelationship": EX + name, "valueTypes": [datatype]} for name, datatype in TYPES.items()],
        "nodeList": [{"UriConnectBy": f"{EX}site", "SnodeSparqlIDs": ["?site"]}],
    }
    values = [{"URIRelation": EX + name, "mapping": [{"colId": name}]} for name in TYPES]
    import_spec = {
        "baseURI": EX,
        "columns": [{"colId": name, "colName": name} for name in ["id", "site", *TYPES]],
        "texts": [{"textId": text, "text": text} for text in ["asset_", "site_"]],
        "transforms": [{"transId": "spaces", "transType": "replaceAll", "arg1": " ", "arg2": "%20"}],
        "nodes": [
            {"sparqlID": "?asset", "mapping": named("asset_", uri) if uri else [], "props": values},
            {"sparqlID": "?site", "mapping": named("site_", "site")},
        ],
    }
    site = {"SparqlID": "?site", "fullURIName": f"{EX}Site"}
    return {"sNodeGroup": {"sNodeList": [asset, site]}, "importSpec": import_spec}


def _checksum(project: Path) -> str:
    quadflow(project, "export", "assets", output=project / "out.nt")
    return digest_of(project / "out.nt")
