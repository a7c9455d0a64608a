"""A dry run of the shop workload beside the real run that follows it. BENCH_ORDERS sets a smaller size."""

import shutil
import statistics
from collections.abc import Iterator
from pathlib import Path

from benchmarks.queries import ORDERS
from benchmarks.support.harness import Bench, Cost, Row, at_most, quadflow


def run(bench: Bench) -> Iterator[Row]:
    project = bench.project("dry-run", {})
    shutil.copytree(bench.inputs("shop", ORDERS) / "include/data", project / "include/data")
    shutil.copytree(bench.workloads / "shop/include", project / "include", dirs_exist_ok=True)
    for job, edit in [("The first build", forget), ("One edited row", edit_row), ("A renamed property", edit_mapping)]:
        pairs = []
        for attempt in range(bench.repeats):
            edit(project, attempt)
            pairs.append((quadflow(project, "run", "--dry-run"), quadflow(project, "run")))
        dry, real = (
            Cost(statistics.median(cost.seconds for cost in costs), max(cost.peak_bytes for cost in costs))
            for costs in zip(*pairs, strict=True)
        )
        yield Row(f"{job}, {ORDERS:,} orders mapped, derived, validated and published: dry; real", f"{dry}; {real}")
        yield at_most("Dry run / real run", dry.seconds / real.seconds, 1.3)


def forget(project: Path, attempt: int) -> None:
    for folder in (".quadflow", "out"):
        shutil.rmtree(project / folder, ignore_errors=True)


def edit_row(project: Path, attempt: int) -> None:
    """An order in the middle gets a new id."""
    file = project / "include/data/orders.csv"
    content = file.read_bytes()
    start = content.index(b"\n", len(content) // 2) + 1
    file.write_bytes(content[:start] + b"9999" + content[start:])


def edit_mapping(project: Path, attempt: int) -> None:
    """Every customer loses one statement and gains one."""
    file, names = project / "include/specs/shop.yaml", ["ex:joined:", "rdfs:comment:"]
    file.write_text(file.read_text().replace(names[attempt % 2], names[1 - attempt % 2]))
