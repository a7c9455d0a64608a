"""Memory at ten million records."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Bench, Row, fresh_run, quadflow, within
from benchmarks.records import ROWS, csv_project


def run(bench: Bench) -> Iterator[Row]:
    project = csv_project(bench, 10 * ROWS)
    yield within("`run`, 10,000,000 CSV rows (one run)", fresh_run(project), 2.5)
    yield within("`export` of those (one run)", quadflow(project, "export", "assets", output=Path("/dev/null")), 2.5)
