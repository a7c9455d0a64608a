"""SHACL on the shop workload: beside pyshifty, with a million results, and at ten million orders.

BENCH_ORDERS sets a smaller size for a quick look, at which the targets mean little. The other sizes follow it.
"""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.queries import shop
from benchmarks.support.harness import Bench, Cost, Growth, Row, at_least, at_most, measure, quadflow, within

ORDERS = int(os.environ.get("BENCH_ORDERS", "300000"))
MANY_ORDERS = ORDERS * 10 // 3
SHAPES = "include/shapes/shop.ttl"
PYSHIFTY = "pyshifty[rdflib]==0.5.1"
PEER = f"import pathlib, shifty; print(shifty.validate(pathlib.Path('shop.nt'), pathlib.Path('{SHAPES}'))[0])"
# Warnings take the same work as violations, and let the command succeed.
SHORT_NAMES = """
@prefix sh: <http://www.w3.org/ns/shacl#> .
[] sh:targetClass <http://example.org/Order> ; sh:minLength {length} ; sh:severity sh:Warning .
"""


def run(bench: Bench) -> Iterator[Row | Growth]:
    yield from beside_the_peer(bench)

    project = shop(bench, MANY_ORDERS)
    smaller = bench.median(partial(validate, project, SHAPES))
    few = with_results(bench, project, len("http://example.org/order/O10"), 10)
    many = with_results(bench, project, 100, MANY_ORDERS)
    yield Row(f"Validating with 10 results; with {MANY_ORDERS:,}", f"{few}; {many}")
    yield at_most(f"The summary of {MANY_ORDERS:,} results / that of 10", many.seconds / few.seconds, 1.3)

    larger = validate(shop(bench, 10 * MANY_ORDERS), SHAPES)
    growth = Growth("Validating with SHACL", MANY_ORDERS, "orders", smaller, larger)
    yield growth
    yield within(f"Validating {10 * MANY_ORDERS:,} orders", larger, 6)
    yield at_most("Its time / that of a tenth of the orders", growth.ratios[0], 15)


def beside_the_peer(bench: Bench) -> Iterator[Row]:
    project = shop(bench, ORDERS)
    quadflow(project, "export", "shop", output=project / "shop.nt")
    theirs = bench.median(partial(measure, [bench.peer(PYSHIFTY), "-c", PEER], project, project / "verdict"))
    ours = bench.median(partial(validate, project, SHAPES))
    assert (project / "verdict").read_text() == "True\n"
    assert (project / "summary").read_text() == f"The data passes {SHAPES}.\n"
    yield Row(f"Validating {ORDERS:,} orders by pyshifty", theirs)
    yield Row("The same by `quadflow validate`", ours)
    yield at_least("pyshifty / quadflow", theirs.seconds / ours.seconds, 12)


def validate(project: Path, shapes: str) -> Cost:
    return quadflow(project, "validate", shapes, "--dataset", "shop", output=project / "summary")


def with_results(bench: Bench, project: Path, length: int, results: int) -> Cost:
    (project / "short.ttl").write_text(SHORT_NAMES.format(length=length))
    cost = bench.median(partial(validate, project, "short.ttl"))
    assert f"  {results:,} warnings of" in (project / "summary").read_text()
    return cost
