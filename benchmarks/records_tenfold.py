"""Ten million records: the million of the workload, ten times with other ids."""

import re
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Bench, Row, fresh_run, quadflow, within
from benchmarks.records import ROWS, SPEC, json_spec


def run(bench: Bench) -> Iterator[Row]:
    inputs = bench.inputs("records", ROWS)
    project = bench.project("records-tenfold", {"include/specs/assets.yaml": SPEC})
    header, _, rows = (inputs / "assets.csv").read_bytes().partition(b"\n")
    with (project / "assets.csv").open("wb") as file:
        file.writelines([header, b"\n"])
        file.writelines(re.sub(rb"(?m)^A(?=[0-9]{8},)", b"%c" % letter, rows) for letter in b"ABCDEFGHIJ")
    yield within("`run`, 10,000,000 CSV rows (one run)", fresh_run(project), 2.5)
    yield within("`export` of those (one run)", quadflow(project, "export", "assets", output=Path("/dev/null")), 2.5)

    project = bench.project("records-tenfold", {"include/specs/assets.yaml": json_spec()})
    records = (inputs / "assets.json").read_bytes().strip()[1:-1]
    with (project / "assets.json").open("wb") as file:
        for opening, letter in zip(b"[,,,,,,,,,", b"ABCDEFGHIJ", strict=True):
            file.writelines([b"%c" % opening, records.replace(b'{"id": "A', b'{"id": "%c' % letter)])
        file.write(b"]")
    yield Row("`run`, 10,000,000 JSON records with a shape (one run)", fresh_run(project))
    (project / "assets.json").unlink()
