"""Mapping a million records, beside Morph-KGC."""

import csv
import os
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from benchmarks.support.harness import (
    Bench,
    Cost,
    Growth,
    Row,
    at_least,
    at_most,
    fresh_run,
    measure,
    quadflow,
    within,
)
from quadflow.core.files import digest_of

ROWS = int(os.environ.get("BENCH_ROWS", "1000000"))
FILES = 100
TINY_FILES, TINY_ROWS = ROWS // 500, 20
WIDTH = 600
MORPH = "morph-kgc==2.10.0"
SPEC = """\
kind: map
sources: [assets*.csv]
prefixes: {ex: "http://example.org/"}
mappings:
  - name: asset
    transformations:
      - node: ex:asset/{id}
        class: ex:Asset
        properties:
          ex:name: name
          ex:site: {iri: "ex:site/{site}"}
          ex:zip: zip
          ex:count: {field: count, type: xsd:integer}
          ex:weight: {field: weight, type: xsd:double}
          ex:installed: {field: installed, type: xsd:date}
          ex:note: note
"""
SHAPE = """\
    shape: {id: string, name: string, site: string, zip: string, installed: string, note: string,
            spec.count: number, spec.weight: number}
"""


def csv_project(bench: Bench, rows: int = ROWS) -> Path:
    data = bench.inputs("records", rows) / "assets.csv"
    return bench.project("records", {"include/specs/assets.yaml": SPEC, "assets.csv": data})


def _rml_project(bench: Bench, rows: int = ROWS) -> Path:
    files = {
        "include/specs/assets.yaml": "{kind: map, rml: assets.ttl}",
        "assets.ttl": bench.workloads / "assets.rml.ttl",
        "assets.csv": bench.inputs("records", rows) / "assets.csv",
    }
    return bench.project("records", files)


def _json_project(bench: Bench, rows: int = ROWS) -> Path:
    spec = re.sub(r"field: (count|weight)", r"field: spec.\1", SPEC).replace("assets*.csv", "assets.json")
    spec = spec.replace("    transformations:", f"{SHAPE}    transformations:")
    data = bench.inputs("records", rows) / "assets.json"
    return bench.project("records", {"include/specs/assets.yaml": spec, "assets.json": data})


def run(bench: Bench) -> Iterator[Row | Growth]:
    inputs, rml = bench.inputs("records", ROWS), (bench.workloads / "assets.rml.ttl").read_text()
    stated = re.search(r"`([0-9a-f]{64})`", (bench.workloads / "README.md").read_text())[1]
    morph = _morph(bench, rml, inputs / "assets.csv")
    yield Row(f"Morph-KGC, {ROWS:,} CSV rows", morph)
    for form, project_of in [("YAML", csv_project), ("RML", _rml_project)]:
        project = project_of(bench)
        built, exported = bench.median(partial(fresh_run, project)), bench.median(partial(_export, project))
        yield within(f"`run`, {form}", built, 1)
        yield within(f"`export`, {form}", exported, 1)
        yield _checksum(form, project, stated)
        yield at_least(f"Morph-KGC / `run`, {form}", morph.seconds / built.seconds, 7)
        both = built.seconds + exported.seconds
        yield at_least(f"Morph-KGC / `run` and `export`, {form}", morph.seconds / both, 3.3)
        project = project_of(bench, 10 * ROWS)
        yield Growth(f"Mapping CSV by {form}", ROWS, "rows", built, larger := fresh_run(project))
        yield within(f"`run`, {form}, ten times the rows", larger, 2.5)
        if form == "YAML":
            yield Growth("Exporting", ROWS, "rows", exported, _export(project))
    yield from _json(bench, rml, inputs / "assets.json", stated)
    yield from _one_file_changed(bench)
    yield _tiny_files(bench)
    yield _wide_table(bench)


def _morph(bench: Bench, rml: str, data: Path) -> Cost:
    settings = "[CONFIGURATION]\noutput_file=out.nt\nnumber_of_processes=2\nna_values=\n[assets]\nmappings=assets.ttl\n"
    folder = bench.project("morph", {"settings.ini": settings, "assets.ttl": rml, data.name: data})
    python = bench.peer(MORPH)
    return bench.median(lambda: measure([python, "-m", "morph_kgc", "settings.ini"], folder))


def _export(project: Path) -> Cost:
    return quadflow(project, "export", "assets", output=project / "out.nt")


def _checksum(form: str, project: Path, stated: str) -> Row:
    found = digest_of(project / "out.nt")
    if ROWS != 1_000_000:  # No checksum is stated for another size.
        return Row(f"SHA-256 of the export, {form}", f"{found[:12]}…")
    return Row(f"SHA-256 of the export, {form}", f"{found[:12]}…", f"{stated[:12]}…", found == stated)


def _json(bench: Bench, rml: str, data: Path, stated: str) -> Iterator[Row | Growth]:
    nested = re.sub(r'reference "(count|weight)"', r'reference "spec.\1"', rml).replace("assets.csv", data.name)
    morph = _morph(bench, nested.replace("rml:CSV", 'rml:JSONPath ; rml:iterator "$[*]"'), data)
    project = _json_project(bench)
    built = bench.median(lambda: fresh_run(project))
    _export(project)
    yield Row(f"Morph-KGC, {ROWS:,} JSON records", morph)
    yield within("`run`, JSON with a shape", built, 1.5)
    yield _checksum("JSON", project, stated)
    yield at_least("Morph-KGC / `run`, JSON", morph.seconds / built.seconds, 3)
    yield Growth("Mapping one JSON file", ROWS, "records", built, fresh_run(_json_project(bench, 10 * ROWS)))


def _one_file_changed(bench: Bench) -> Iterator[Row | Growth]:
    project = _in_files(bench, FILES)
    full, changed = bench.median(lambda: fresh_run(project)), bench.median(lambda: _after_an_edit(project))
    yield at_most(f"One of {FILES} files changed / all of them", changed.seconds / full.seconds, 1 / 3)
    project = _in_files(bench, 10 * FILES)
    yield Growth(f"Mapping CSV files of {ROWS // FILES:,} rows", FILES, "files", full, fresh_run(project))
    yield Growth("Mapping again after one file has changed", FILES, "files", changed, _after_an_edit(project))


def _tiny_files(bench: Bench) -> Row:
    cost = bench.median(partial(fresh_run, _in_files(bench, TINY_FILES, TINY_ROWS)))
    return Row(f"`run`, {TINY_FILES:,} CSV files of {TINY_ROWS} rows", cost)


def _wide_table(bench: Bench) -> Row:
    """About as many cells as the CSV rows have."""
    names, rows = [f"c{number}" for number in range(WIDTH)], 8 * ROWS // WIDTH
    lines = [",".join(["id", *names])]
    lines += [",".join([f"r{row}", *(str(row * column % 9973) for column in range(WIDTH))]) for row in range(rows)]
    spec = SPEC.partition("          ex:name")[0] + "".join(f"          ex:{name}: {name}\n" for name in names)
    project = bench.project("records", {"include/specs/assets.yaml": spec, "assets.csv": "\n".join(lines)})
    return Row(f"`run`, {rows:,} CSV rows of {WIDTH} columns", bench.median(partial(fresh_run, project)))


def _in_files(bench: Bench, files: int, size: int = ROWS // FILES) -> Path:
    project = bench.project("records", {"include/specs/assets.yaml": SPEC})
    with (bench.inputs("records", max(size * files, ROWS)) / "assets.csv").open(newline="") as whole:
        rows = csv.reader(whole)
        header = next(rows)
        for number in range(files):
            with (project / f"assets{number}.csv").open("w", newline="") as part:
                csv.writer(part, lineterminator="\n").writerows([header, *islice(rows, size)])
    return project


def _after_an_edit(project: Path) -> Cost:
    edited = project / "assets50.csv"
    edited.write_text(edited.read_text().replace("spare", "spare part", 1))
    return quadflow(project, "run")
