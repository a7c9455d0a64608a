"""SPARQL on the shop workload: as commands beside Oxigraph, warm beside maplib, at the endpoint, and at ten times the
size. BENCH_ORDERS sets a smaller size for a quick look, at which the targets mean little.
"""

import json
import os
import shutil
import statistics
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import requests

from benchmarks.support.harness import Bench, Cost, Growth, Row, at_least, at_most, measure, quadflow, within
from benchmarks.support.services import WebServer, airflow_for

ORDERS = int(os.environ.get("BENCH_ORDERS", "1000000"))
PEER = Path(__file__).parent / "peers" / "embedded.py"
MAPLIB = "maplib==0.20.26"
WARM_ROUNDS = 5
LOOKUPS = 50


def run(bench: Bench) -> Iterator[Row | Growth]:
    project = shop(bench, ORDERS)
    quadflow(project, "export", "shop", output=project / "shop.nt")
    queries = sorted(project.glob("include/queries/*.rq"))
    constructs = [file for file in queries if file.name.endswith(".construct.rq")]

    load = bench.median(partial(measure, [sys.executable, PEER, "oxigraph", "shop.nt", "1"], project))
    yield Row(f"Oxigraph's load of {ORDERS:,} orders", load)
    commands = {file.stem: bench.median(partial(command, project, file)) for file in queries}
    for name, cost in commands.items():
        yield within(f"The query `{name}` as a command", cost, 1.5)
    yield at_least(
        "Oxigraph's load / the slowest command", load.seconds / max(cost.seconds for cost in commands.values()), 8
    )

    theirs = bench.median(partial(measure, [sys.executable, PEER, "oxigraph", "shop.nt", "1", *constructs], project))
    habits = bench.median(partial(derive, project))
    yield Row("Deriving `habits`", habits)
    yield at_least("Oxigraph's load and two CONSTRUCTs / `habits`", theirs.seconds / habits.seconds, 8)

    yield from warm(bench, project, [file for file in queries if file not in constructs])
    yield from at_the_endpoint(project, commands["describe"])

    larger = shop(bench, 10 * ORDERS)
    grown = [
        Growth(f"The query `{file.stem}`", ORDERS, "orders", commands[file.stem], command(larger, file))
        for file in queries
    ]
    yield from grown
    largest = max((growth.larger for growth in grown), key=lambda cost: cost.peak_bytes)
    yield within(f"The largest query on {10 * ORDERS:,} orders", largest, 6)
    yield at_most("The most that a query's time grows", max(growth.ratios[0] for growth in grown), 15)


def shop(bench: Bench, orders: int) -> Path:
    project = bench.project(f"shop-{orders}", {"include/data": bench.inputs("shop", orders) / "include/data"})
    shutil.copytree(bench.workloads / "shop/include", project / "include", dirs_exist_ok=True)
    quadflow(project, "run", "shop")
    return project


def command(project: Path, query: Path) -> Cost:
    return quadflow(project, "query", "--dataset", "shop", query.read_text(), output=project / "answer")


def derive(project: Path) -> Cost:
    shutil.rmtree(project / ".quadflow/datasets/habits", ignore_errors=True)
    return quadflow(project, "run", "habits")


def warm(bench: Bench, project: Path, queries: list[Path]) -> Iterator[Row]:
    results = {}
    for engine, python in [("maplib", bench.peer(MAPLIB)), ("quadflow", sys.executable)]:
        measure([python, PEER, engine, "shop.nt", str(WARM_ROUNDS), *queries], project, project / "times.json")
        results[engine] = json.loads((project / "times.json").read_text())
    rows = {engine: {name: result["rows"] for name, result in found.items()} for engine, found in results.items()}
    assert rows["maplib"] == rows["quadflow"], rows
    seconds = {engine: sum(result["seconds"] for result in found.values()) for engine, found in results.items()}
    for engine, total in seconds.items():
        yield Row(f"The {len(queries)} SELECTs by {engine}, warm in one process", f"{total:.2f} s")
    yield at_least("maplib / quadflow, warm", seconds["maplib"] / seconds["quadflow"], 1.5)


def at_the_endpoint(project: Path, as_command: Cost) -> Iterator[Row]:
    spec = project / "include/specs/shop.yaml"
    spec.write_text(spec.read_text() + "public: true\n")
    with airflow_for(project, kind=WebServer) as airflow, requests.Session() as session:

        def ask(query: str) -> float:
            start = time.perf_counter()
            session.get(f"{airflow.url}/quadflow/sparql", params={"query": query}, timeout=600).raise_for_status()
            return time.perf_counter() - start

        def look_up(order: int) -> float:
            return ask(f"SELECT ?p ?o {{ <http://example.org/order/O{order}> ?p ?o }}")

        yield at_most("The endpoint's first lookup / the command", look_up(777) / as_command.seconds, 1)
        yield Row("Its second lookup, which fills the cache", f"{look_up(778):.2f} s")
        lookup = statistics.median(look_up(order) for order in range(LOOKUPS))
        empty = statistics.median(ask("ASK {}") for _ in range(LOOKUPS))
        yield Row("A warm lookup at the endpoint; an empty ASK", f"{lookup * 1000:.1f} ms; {empty * 1000:.1f} ms")
        yield at_most("The lookup / the ASK", lookup / empty, 2)
        spec.write_text(spec.read_text().replace("ex:status: status", "ex:status: id"))
        quadflow(project, "run", "shop")
        yield at_most(
            "The first lookup after a commit of all orders / the command", look_up(777) / as_command.seconds, 1
        )
