"""Mapping and deriving, the SHACL gate and inference after changes to the shop's orders, beside their first builds.

BENCH_ORDERS sets a smaller size for a quick look, at which the targets mean little. The larger size follows it.
"""

import os
import shutil
import statistics
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path

import polars as pl

from benchmarks.support.harness import Bench, Row, at_most, measure, quadflow

ORDERS = int(os.environ.get("BENCH_ORDERS", "3000000"))
FILE = "include/data/orders.csv"
# The step `check` of a publication, and the note that its data has passed. No target is written.
GATE = """\
from pathlib import Path
from quadflow.airflow.local_connections import local_connections
from quadflow.core.settings import Settings
from quadflow.kinds.publish.ledger import Ledger
from quadflow.kinds.publish.steps import check
from quadflow.runtime.workspace import Workspace
settings = Settings.from_environment(Path.cwd(), local=True)
workspace = Workspace(settings, local_connections(settings))
context = workspace.context(workspace.specs.compile("checked"))
checked, ledger = check(context), Ledger(context.storage, context.spec)
ledger.note_passed(ledger.turn(checked.turn), checked.passed)
"""
JOBS = ["`quadflow run shop habits`", "The gates", "OWL 2 RL"]
_row = pl.int_range(pl.len())
_edits = count(1)


def run(bench: Bench) -> Iterator[Row]:
    project = _shop(bench, ORDERS)
    first = _medians(bench.repeats, project, _empty_storage)
    yield from _one_row(bench, project, ORDERS, first, 1 / 4)
    for name, rows in [
        ("1% of the rows, all over", _row % 100 == 0),
        ("1% of the rows, side by side", _row < ORDERS // 100),
        ("50% of the rows", _row % 2 == 0),
    ]:
        later = _medians(bench.repeats, project, partial(_edit, rows=rows))
        for job, before, after in zip(JOBS, first, later, strict=True):
            yield at_most(f"{job} after a change to {name} ({after:.2f} s) / first build", after / before, 1.2)
    project = _shop(bench, larger := ORDERS * 10 // 3)
    yield from _one_row(bench, project, larger, _medians(1, project, _empty_storage), 1 / 6)
    shutil.rmtree(project)


def _one_row(bench: Bench, project: Path, orders: int, first: list[float], share: float) -> Iterator[Row]:
    later = _medians(bench.repeats, project, _edit_one_and_insert_one)
    for job, before, after in zip(JOBS, first, later, strict=True):
        times = f"{before:.2f} s; {after:.2f} s"
        yield Row(f"{job} on {orders:,} orders: first; after one edited and one inserted row", times)
        yield at_most("The second / the first", after / before, share)


def _shop(bench: Bench, orders: int) -> Path:
    project = bench.project("changes", {"include/specs/implied.yaml": "{kind: derive, datasets: shop, infer: owl-rl}"})
    shutil.copytree(bench.workloads / "shop/include", project / "include", dirs_exist_ok=True)
    shutil.copytree(bench.inputs("shop", orders) / "include/data", project / "include/data", dirs_exist_ok=True)
    return project


def _medians(repeats: int, project: Path, prepare: Callable[[Path], None]) -> list[float]:
    """The seconds that each of the jobs takes."""
    rounds = []
    for _ in range(repeats):
        prepare(project)
        built = quadflow(project, "run", "shop", "habits")
        rounds.append([built, measure([sys.executable, "-c", GATE], project), quadflow(project, "run", "implied")])
    return [statistics.median(cost.seconds for cost in costs) for costs in zip(*rounds, strict=True)]


def _empty_storage(project: Path) -> None:
    shutil.rmtree(project / ".quadflow", ignore_errors=True)


def _edit(project: Path, rows: pl.Expr) -> None:
    _edited(pl.read_csv(project / FILE, infer_schema=False), rows).write_csv(project / FILE)


def _edit_one_and_insert_one(project: Path) -> None:
    orders, number = pl.read_csv(project / FILE, infer_schema=False), next(_edits)
    edited, inserted = orders.height // 3 + 100 * number, 2 * orders.height // 3
    new = orders.slice(number, 1).with_columns(id=pl.lit(f"N{number}"))
    orders = _edited(orders, _row == edited)
    pl.concat([orders.head(inserted), new, orders.slice(inserted)]).write_csv(project / FILE)


def _edited(orders: pl.DataFrame, rows: pl.Expr) -> pl.DataFrame:
    """The rows take the customer, product and total of a later one, so that every job has work to do."""
    later = pl.col("customer", "product", "total").shift(-next(_edits))
    is_edited = rows & pl.col("id").shift(-1000).is_not_null()
    return orders.with_columns(pl.when(is_edited).then(later).otherwise(pl.col("customer", "product", "total")))
