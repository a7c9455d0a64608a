"""A dataset after many commits of one row each, beside a fresh build of the same file."""

import os
import random
import shutil
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from benchmarks.records import ROWS, SPEC
from benchmarks.support.harness import Bench, Cost, Row, at_most, fresh_run, quadflow
from quadflow import Project
from quadflow.core.storage import Storage
from quadflow.datasets import retention
from quadflow.datasets.dataset import Dataset

COMMITS = int(os.environ.get("BENCH_COMMITS", "1000"))
QUERIES = {
    "one node": "SELECT * { <http://example.org/asset/A00000100> ?p ?o }",
    "a sum by site": (
        "PREFIX ex: <http://example.org/> "
        "SELECT ?site (SUM(?count) AS ?sum) { ?asset ex:site ?site ; ex:count ?count } GROUP BY ?site"
    ),
}


def run(bench: Bench) -> Iterator[Row]:
    rng = random.Random(1)
    aged, fresh = (bench.project(name, {"include/specs/assets.yaml": SPEC}) for name in ("aged", "fresh"))
    shutil.copyfile(bench.inputs("records", ROWS) / "assets.csv", aged / "assets.csv")
    fresh_run(aged)
    project = Project(aged)
    for number in range(COMMITS):
        _change_a_row(aged / "assets.csv", rng, number)
        assert project.run("assets").version == number + 1
    # As when the days that versions are kept have passed.
    retention.sweep(Dataset(Storage.at(str(aged / ".quadflow")), "assets"), datetime.now(UTC))
    shutil.copyfile(aged / "assets.csv", fresh / "assets.csv")
    fresh_run(fresh)

    after = f"after {COMMITS:,} one-row commits / fresh"
    yield at_most(f"Storage {after}", _bytes_in(aged / ".quadflow") / _bytes_in(fresh / ".quadflow"), 1.5)

    def edited_run(root: Path) -> Cost:
        _change_a_row(root / "assets.csv", rng, 0)
        return quadflow(root, "run")

    jobs = {f"A query for {name}": partial(_query, query) for name, query in QUERIES.items()}
    jobs |= {"A run with nothing to do": lambda root: quadflow(root, "run"), "A run for one row": edited_run}
    for name, job in jobs.items():
        old, new = (bench.median(partial(job, root)) for root in (aged, fresh))
        yield at_most(f"{name} {after}", old.seconds / new.seconds, 1.5)


def _change_a_row(file: Path, rng: random.Random, number: int) -> None:
    """In turn edits, inserts and deletes one, anywhere in the file."""
    content = file.read_bytes()
    start = content.index(b"\nA", rng.randrange(len(content) - 1000)) + 1
    end = content.index(b"\nA", start) + 1
    row, cells = content[start:end], b",New,Dock 1,00501,%d,1.5,2024-01-13,\n" % rng.randrange(10**9)
    edited, inserted = row.partition(b",")[0] + cells, b"A-%d" % number + cells + row
    file.write_bytes(b"".join([content[:start], [edited, inserted, b""][number % 3], content[end:]]))


def _query(query: str, root: Path) -> Cost:
    return quadflow(root, "query", "--dataset", "assets", query, output=root / "answer.txt")


def _bytes_in(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
